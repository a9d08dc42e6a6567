"""New nodes one at a time, more labels, and what notebooks show."""

import io
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import told
from matplotlib.figure import Figure

import nodewave as nw
from nodewave.runtime import progress

MODELS = Path(__file__).parent / "models"
NEW = {"id": ["x", "y"], **{name: [2.0 * (name == "a"), 2.0 * (name == "b")] for name in "abcdef"}}
LINKS = [("x", "n30"), ("x", "n33"), ("x", "n36"), ("y", "n31"), ("y", "n34")]


@pytest.fixture(scope="module")
def model(planted):
    nodes = pl.DataFrame(planted.graph.features, schema=list("abcdef"))
    graph = nw.Graph(planted.graph.adjacency, nodes, planted.graph.ids)
    return nw.NodeClassifier(graph, random_state=0).fit(*planted.train)


def assert_alike(model, nodes, edges, tolerance):
    has_classes = hasattr(model, "classes_")
    found = model.predict_new(nodes, edges, probabilities=has_classes)
    expected = model.extend(nodes, edges).predict_table(found["id"], probabilities=has_classes)
    assert found.height and found["status"].equals(expected["status"])
    numbers = (table.select(pl.col(pl.Float64)).to_numpy() for table in (found, expected))
    np.testing.assert_allclose(*numbers, atol=tolerance, rtol=tolerance)


def test_new_nodes_get_nearly_the_answers_of_extend(model):
    assert_alike(model, NEW, LINKS, 0.05)
    assert model.predict_new(NEW, LINKS)["label"].to_list() == ["red", "green"]
    assert model.graph_.n_nodes == 150


def test_the_papers_models_answer_too(model, planted):
    one = nw.GCN(model.graph, hidden=(), epochs=5).fit(*planted.train)
    assert_alike(one, NEW, LINKS, 0.02)  # but for the neighbours' own degrees


@pytest.mark.parametrize("path", sorted(MODELS.glob("format-2/**/*.nw")), ids=lambda p: p.stem)
def test_every_member_answers_from_stored_states(path):
    if not hasattr(model := nw.load(path), "extend"):
        return
    if path.parent.name == "others":
        asked = json.loads(path.with_suffix(".json").read_text())[0]
    else:
        asked = json.loads(path.with_name("answers.json").read_text())[path.stem]["new"]
    assert_alike(model, *asked, 0.25)


def test_records_are_tables(model):
    records = pl.DataFrame(NEW).to_dicts()
    edges = [{"source": a, "target": b} for a, b in LINKS]
    assert model.predict_new(records, edges).equals(model.predict_new(NEW, LINKS))
    assert model.predict_new(records[0], edges[0])["id"].to_list() == ["x"]


def test_nodes_without_evidence_and_known_ids(model):
    assert model.predict_new(None, [("x", "y"), ("z", "n1")]).sort("id")["status"].to_list() == [
        "no_evidence",
        "no_evidence",
        "predicted",
    ]
    with pytest.raises(nw.InputError, match="in the graph already"):
        model.predict_new(NEW | {"id": ["x", "n5"]}, LINKS[:1])


def test_stored_states_are_not_carried_along(model):
    model.predict_new(NEW, LINKS)
    assert model.memo_ and not pickle.loads(pickle.dumps(model)).memo_
    assert model.extend(NEW, LINKS).predict_new(None, [("z", "x")])["label"].to_list() == ["red"]


def test_refit_adds_corrects_and_removes_labels(model):
    again = model.refit(["n0", "n1", "n40"], ["blue", None, "green"])
    given = dict(again.predict_table().filter(status="given")["id", "label"].rows())
    assert len(given) == 18 and "n1" not in given
    assert (given["n0"], given["n40"], given["n2"]) == ("blue", "green", "blue")
    assert model.predict_table(["n0"])["label"][0] == "red"


def test_the_command_line_grows_and_refits_a_model(cli, files, write):
    assert cli("label", *files, "--method", "gcn", "--save", "m.nw").code == 0
    write("new.csv", "id,label,a,b,c,d,e,f\nx,blue,0,0,2,0,0,0\n")
    run = cli("predict", "m.nw", "new.csv", "--save", "grown.nw", "--json").json()
    assert told(run["notes"])["unused_columns"] == 1
    table = cli("refit", "grown.nw", "new.csv", "--save", "again.nw").table()
    assert table.filter(status="given").height == 19 and nw.load("again.nw").graph_.n_nodes == 151


def test_ids_can_be_merged_with_the_table_that_they_came_from(cli, write):
    write("e.csv", "source,target\n1,2\n2,3\n3,4\n"), write("n.csv", "id,label\n1,a\n2,\n3,\n4,b\n")
    assert cli("label", "e.csv", "--nodes", "n.csv", "--method", "gcn", "--save", "m.nw").code == 0
    table = pd.read_csv("n.csv")
    assert len(nw.load("m.nw").predict_table().to_pandas().merge(table, on="id")) == 4
    graph, *train = nw.read_graph("e.csv", nodes="n.csv")
    assert nw.GCN(graph).fit(*train).predict_table(table["id"])["id"].to_list() == [1, 2, 3, 4]


def test_what_a_notebook_shows(model):
    assert "accuracy" in model._repr_mimebundle_()["text/html"]
    assert repr(model.estimate()).splitlines()[0].split() == ["tested", "18"]
    assert "n30 is red" in repr(model.explain("n30"))
    figures = nw.report_figures(model)
    assert {"calibration", "map"} <= set(figures) and isinstance(figures["map"], Figure)


def test_embeddings_set_the_classes_apart(model, planted):
    x = model.embed()
    centres = {name: x[planted.labels == name].mean(axis=0) for name in model.classes_}
    nearest = [min(centres, key=lambda name: np.linalg.norm(row - centres[name])) for row in x]
    assert x.shape == (150, 32) and np.mean(nearest == planted.labels) > 0.9


@pytest.mark.parametrize(("is_terminal", "given"), [(True, None), (False, None), (True, False)])
def test_a_bar_shows_only_where_someone_watches(planted, monkeypatch, is_terminal, given):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    monkeypatch.setattr(sys, "stderr", screen), monkeypatch.setattr(progress, "DELAY", 0)
    nw.GCN(planted.graph, epochs=3).fit(*planted.train, progress=given)
    assert ("Training" in screen.getvalue()) == (is_terminal and given is None)


def test_refit_keeps_tags_whole_and_classes_alike(planted, model):
    ids, places = planted.graph.ids[:18], [["Paris, France"], ["Rome, Italy"], []] * 6
    tagger = nw.NodeTagger(planted.graph, folds=2).fit(ids, places)
    assert tagger.refit(["n40"], ["a;b"]).classes_.tolist() == [
        "Paris, France",
        "Rome, Italy",
        "a",
        "b",
    ]
    numbered = nw.GCN(planted.graph, epochs=1).fit(ids, np.arange(18) % 3)
    assert numbered.refit(["n40", "n41"], ["1", "7"]).classes_.tolist() == [0, 1, 2, 7]
    with pytest.raises(nw.InputError, match="only by case"):
        model.refit("n40", "Red")


def test_refit_refuses_its_own_answers_and_options_for_the_graph(cli, files):
    assert cli("label", *files, "--method", "gcn", "--save", "m.nw", "--out", "out.csv").code == 0
    assert "own answers" in cli("refit", "m.nw", "out.csv").err
    assert "--ignore needs" in cli("refit", "m.nw", "nodes.csv", "--ignore", "a").err


def test_known_cases_are_refitted_from_a_bare_list(cli, files, write):
    write("bad.csv", "id\nn0\nn3\nn6\nn9\nn12\n"), write("more.csv", "id\nn15\nn18\n")
    assert (
        cli("label", "edges.csv", "--labels", "bad.csv", "--rank", "bad", "--save", "m.nw").code
        == 0
    )
    assert cli("refit", "m.nw", "more.csv").table().height == 143


def test_new_edges_go_by_the_names_of_their_ends():
    graph = nw.Graph({"follower": [*"bcad"], "followed": [*"aadc"]}, directed=True)
    model = nw.GCN(graph, epochs=1).fit(["a", "b"], [0, 1])
    grown = model.extend(None, {"followed": "a", "follower": "x"}).graph_
    assert grown.relations["edge (out)"][*grown.locate(["x", "a"])] == 1


def test_a_row_of_a_frame_is_one_record(model):
    found = model.predict_new(pd.DataFrame(NEW).iloc[0], LINKS[:3])
    assert found.equals(model.predict_new(pl.DataFrame(NEW)[:1], LINKS[:3]))
