"""Time every public feature at a small and a ten times larger size, beside a peer.

Name the parts to run, or none for all; ``commands`` is the command line. In the API, a time is the
best of up to five warm calls, and memory is the rise of the process's peak (Linux only).
"""

import os
import re
import time
from functools import cache
from pathlib import Path

import baselines
import numpy as np
import polars as pl
import pyg_nodes
import signal_peers
import torch
from common import PARTS, SCRATCH, heading, process, row
from planted import planted, write_planted
from scipy import sparse

import nodewave as nw
from nodewave.graph_ops.views import View

SHAPE = {"n_features": 37, "n_classes": 45, "degree": 14, "agreement": 0.6, "signal": 0.5}
SIGNAL_NETWORK = {"filters": (21, 13), "n_terms": 7, "pool": 2, "hidden": (50,)}
FEATURES = {}


def feature(title, peer):
    """Register ``make(size)``, which returns our call and the peer's for the size 1 or 10."""
    return lambda make: FEATURES.setdefault(make.__name__, (title, peer, make))


@cache
def nodes(size):
    ends, features, classes = planted(n_nodes := 5000 * size, seed=3, **SHAPE)
    graph = nw.Graph(sparse.coo_array((np.ones(len(ends[0])), ends), (n_nodes,) * 2), features)
    return graph, (np.arange(n_nodes // 10), classes[: n_nodes // 10])


@cache
def fitted(size, kind=nw.GCN):
    return kind(nodes(size)[0], random_state=0).fit(*nodes(size)[1])


def pyg(graph, train, epochs, more_views=()):
    views = [baselines.normalized(graph.adjacency), *more_views]
    net, views, step = pyg_nodes.training_step(
        graph.features.copy(), views, train, 64, "dense", "csr"
    )
    for _ in range(epochs):
        step()
    with torch.no_grad():
        net.eval()(views[:1])[0].softmax(1)
    return net, views


@feature("Read 1M, 10M edges with text ids", "pandas")
def read(size):
    rng, path = np.random.default_rng(0), SCRATCH / "edges.csv"
    ids = "user" + pl.Series(rng.permutation(10**7)[: 10**5 * size]).cast(pl.String).str.zfill(9)
    ends = (rng.random((2, 10**6 * size)) ** 2 * len(ids)).astype(int)  # some nodes are hubs
    pl.DataFrame({"source": ids.gather(ends[0]), "target": ids.gather(ends[1])}).write_csv(path)
    return lambda: nw.read_graph(path), lambda: baselines.read_edges(path)


@feature("Encode 20k, 200k rows of numbers, categories and text", "pandas, scikit-learn")
def encode(size):
    rng, n_rows, path = np.random.default_rng(0), 20_000 * size, SCRATCH / "people.csv"
    words = pl.DataFrame(rng.zipf(1.3, (n_rows, 12)) % 9000).select(
        ("w" + pl.all().cast(pl.String)).name.keep()
    )
    table = pl.DataFrame(rng.normal(size=(n_rows, 11)).round(3)).with_columns(
        id=pl.int_range(n_rows),
        town=words.to_series(0).str.head(4),
        job=words.to_series(1).str.head(2),
        about=words.select(pl.concat_str(pl.all(), separator=" ")).to_series(),
    )
    table.write_csv(path)
    return lambda: nw.read_graph(nodes=path), lambda: baselines.encode(path)


@feature("`knn_graph`, 20k, 200k points in 3 dimensions", "scikit-learn")
def knn_narrow(size):
    points = np.random.default_rng(0).normal(size=(20_000 * size, 3))
    return lambda: nw.knn_graph(points, 11), lambda: baselines.knn_graph(points, 11)


@feature("`knn_graph`, 4k, 40k points in 45 dimensions (all pairs)", "scikit-learn")
def knn_wide(size):
    points = np.random.default_rng(0).standard_normal((4000 * size, 45), "f")
    return lambda: nw.knn_graph(points, 11), lambda: baselines.knn_graph(points, 11)


@feature("`ppmi`, 5k, 50k nodes", "NumPy")
def ppmi(size):
    graph = nodes(size)[0]
    return lambda: nw.ppmi(graph), lambda: baselines.ppmi(graph.adjacency, 100)


@feature("`coarsen`, 4 levels", "SciPy")
def coarsen(size):
    graph = nodes(size)[0]
    return lambda: nw.coarsen(graph, 4), lambda: baselines.coarsen(graph.adjacency, 4)


@feature("Fit `GCN`, 20 epochs", "PyG")
def gcn(size):
    graph, train = nodes(size)
    return lambda: nw.GCN(graph, epochs=20).fit(*train), lambda: pyg(graph, train, 20)


@feature("Fit `DGCN`, 5 epochs", "PyG, NumPy")
def dgcn(size):
    graph, train = nodes(size)

    def peer():
        return pyg(graph, train, 5, [View.of_ppmi(baselines.ppmi(graph.adjacency, 100)).matrix])

    return lambda: nw.DGCN(graph, epochs=5).fit(*train), peer


@feature("Fit `NodeClassifier`", "PyG's one GCN, 200 epochs")
def default(size):
    graph, train = nodes(size)
    return lambda: nw.NodeClassifier(graph).fit(*train), lambda: pyg(graph, train, 200)


@feature("`predict_table`", "PyG")
def predict(size):
    net, views = pyg(*nodes(size), 0)
    return fitted(size).predict_table, torch.no_grad()(lambda: net(views)[0].softmax(1).max(1))


@feature("`extend` by 100 nodes", "SciPy, PyG")
def extend(size):
    (graph, train), rng, model = nodes(size), np.random.default_rng(0), fitted(size)
    features, n_nodes = rng.standard_normal((100, 37), "f"), graph.n_nodes + 100
    ends = np.arange(graph.n_nodes, n_nodes).repeat(5), rng.integers(graph.n_nodes, size=500)

    def peer():
        old, new = graph.adjacency.copy(), sparse.csr_array((np.ones(500), ends), (n_nodes,) * 2)
        old.resize(new.shape)
        grown = {"adjacency": old + new + new.T, "features": np.vstack([graph.features, features])}
        return pyg(type("Grown", (), grown), train, 0)

    return lambda: model.extend(features, np.transpose(ends)).predict_table(), peer


@feature("`explain`", "PyG, a gradient by the features")
def explain(size):
    (net, views), model = pyg(*nodes(size), 0), fitted(size)
    x = net.x.requires_grad_()
    return lambda: model.explain(4000), lambda: torch.autograd.grad(net(views)[0][4000].max(), x)


@feature("`write_report`", None)
def report(size):
    model = fitted(size, nw.NodeClassifier)
    return lambda: nw.write_report(model, SCRATCH / "report.html"), None


def save_arrays(model):
    graph, weights = model.graph_, (part.detach() for part in model.network_.parameters())
    links = graph.adjacency.data, graph.adjacency.indices, graph.adjacency.indptr
    with (SCRATCH / "model.npz").open("wb") as file:
        np.savez(file, *links, graph.features, graph.ids, model.probabilities_, *weights)
        os.fsync(file)


@feature("`save`", "`numpy.savez`")
def save(size):
    model = fitted(size)
    return lambda: model.save(SCRATCH / "model.nw"), lambda: save_arrays(model)


@feature("`load`", "`numpy.load`")
def load(size):
    fitted(size).save(SCRATCH / "model.nw"), save_arrays(fitted(size))
    return lambda: nw.load(SCRATCH / "model.nw"), lambda: dict(np.load(SCRATCH / "model.npz"))


def signals(size):
    rng = np.random.default_rng(0)
    graph = nw.knn_graph(rng.random((150 * size, 2)), 6)
    return graph, rng.standard_normal((740, graph.n_nodes, 19), "f"), np.arange(740) % 10


def csr_network(graph):
    return signal_peers.GraphNet(signal_peers.CsrFilter, graph, **SIGNAL_NETWORK, n_channels=19)


@feature("Fit `ChebNet`, 150, 1,500 nodes, 19 channels, 40 steps", "torch CSR")
def chebnet(size):
    graph, x, y = signals(size)

    def peer():
        scaled, labels = torch.tensor((x - x.mean(axis=0)) / x.std(axis=0)), torch.tensor(y)
        network = csr_network(graph)
        optimizer = torch.optim.AdamW(network.parameters(), fused=True)
        for batch in (torch.randperm(2 * 740) % 740).split(37):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(scaled[batch]), labels[batch]).backward()
            optimizer.step()

    return lambda: nw.ChebNet(graph, **SIGNAL_NETWORK, epochs=2, batch_size=37).fit(x, y), peer


def classifying(size, n_signals):
    graph, x, y = signals(size)
    model, network = nw.ChebNet(graph, **SIGNAL_NETWORK, epochs=1).fit(x, y), csr_network(graph)
    batches = torch.tensor(x[:n_signals]).split(37)
    peer = torch.no_grad()(lambda: [network(batch).softmax(1) for batch in batches])
    return lambda: model.predict_proba(x[:n_signals]), peer


@feature("Classify 740 signals", "torch CSR")
def classify(size):
    return classifying(size, 740)


@feature("Classify 1 signal", "torch CSR")
def classify_one(size):
    return classifying(size, 1)


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(call):
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before, times = peak_megabytes(), []
    while len(times) < 5 and sum(times) < 4:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times), max(peak_megabytes() - before, 0)


def compare(ours, peer):
    seconds, megabytes = measure(ours)
    cell = f"{1e3 * seconds:,.{int(seconds < 0.01)}f} ms, {megabytes:,.0f} MB"
    if peer is None:
        return cell, ""
    theirs, megabytes = measure(peer)
    return cell, f"{theirs / seconds:.1f}×, {megabytes:,.0f} MB"


def commands():
    heading("Whole process", "Small", "Large")
    folders = [SCRATCH / f"commands{size}" for size in (1, 10)]
    for size, folder in zip((1, 10), folders):
        write_planted(folder, 5000 * size, 0.1, "csv", seed=3, **SHAPE)
        table = pl.read_csv(folder / "nodes.csv", n_rows=100).drop("label")
        table.with_columns(id=-1 - pl.col("id")).write_csv(folder / "new.csv")
        np.savez(folder / "signals.npz", **dict(zip("Xy", signals(size)[1:])))
    graph = "{0}/edges.csv --nodes {0}/nodes.csv"
    for line in (
        "--help",
        f"inspect {graph} --quiet",
        f"pack {graph} --quiet --save {{0}}/graph.nwg",
        f"label {graph} --quiet --method gcn",
        f"label {graph} --quiet --save {{0}}/nodes.nw --report {{0}}/report.html",
        "predict {0}/nodes.nw {0}/new.csv --quiet",
        "explain {0}/nodes.nw 4000",
        "train {0}/signals.npz --epochs 2 --quiet --save {0}/signals.nw",
        "predict {0}/signals.nw {0}/signals.npz --quiet",
    ):
        runs = (process("-m", "nodewave", *line.format(folder).split()) for folder in folders)
        title = line.replace(graph, "…").replace("{0}/", "").replace(" --quiet", "")
        row(f"`{title}`", *(f"{seconds:.1f} s, {peak:.2f} GB" for seconds, peak, _ in runs))


if __name__ == "__main__":
    SCRATCH.mkdir(exist_ok=True)
    heading("Feature", "Small", "The peer's", "Large", "The peer's", "Peer")
    for name, (title, peer, make) in FEATURES.items():
        if name in PARTS or not PARTS:
            row(title, *compare(*make(1)), *compare(*make(10)), peer or "")
    if "commands" in PARTS or not PARTS:
        commands()
