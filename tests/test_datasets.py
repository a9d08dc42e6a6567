import io
import pickle
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import nodewave as nw
from nodewave.datasets import planetoid


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("cora", (2708, 5278, 1433, 140)),
        ("citeseer", (3327, 4552, 3703, 120)),
        ("pubmed", (19717, 44324, 500, 60)),
    ],
)
def test_citation_graphs_have_their_published_sizes(data, name, sizes):
    graph, _, train, validation, test = getattr(nw.datasets, f"load_{name}")()
    assert (graph.n_nodes, graph.n_edges, graph.features.shape[1], len(train[0])) == sizes
    assert (len(validation[0]), len(test[0])) == (500, 1000) and test[1].min() == 0


def test_an_altered_file_is_refused(data, tmp_path, monkeypatch):
    shutil.copytree(data / "planetoid", tmp_path / "planetoid", copy_function=shutil.copyfile)
    (tmp_path / "planetoid/ind.cora.y").write_bytes(b"other")
    monkeypatch.setenv("NODEWAVE_DATA", str(tmp_path))
    with pytest.raises(nw.InputError, match="checksum"):
        nw.datasets.load_cora()


def test_a_download_is_kept_for_the_next_time(data, tmp_path, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=data / "planetoid")
    monkeypatch.delenv("NODEWAVE_DATA")
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(planetoid, "URL", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever).start()
        try:
            downloaded = nw.datasets.load_cora()
        finally:
            server.shutdown()
    assert downloaded.graph.n_edges == nw.datasets.load_cora().graph.n_edges == 5278


def test_pickles_may_build_only_known_types():
    with pytest.raises(pickle.UnpicklingError, match="print"):
        planetoid._Unpickler(io.BytesIO(pickle.dumps(print))).load()
