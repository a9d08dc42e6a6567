"""Direction, types, signs and repeats of edges, from every source and through every use."""

from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from conftest import told
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

import nodewave as nw


def edges(*rows, third="weight"):
    return pl.DataFrame(rows, ["source", "target", third][: len(rows[0])], orient="row")


def entries(graph):
    found = {name: matrix.tocoo() for name, matrix in graph.relations.items()}
    return {
        name: {(graph.ids[i], graph.ids[j]): w for i, j, w in zip(m.row, m.col, m.data)}
        for name, m in found.items()
    }


@given(
    st.lists(
        st.tuples(*[st.integers(0, 5)] * 2, st.integers(-3, 3), st.sampled_from("ab")), min_size=1
    )
)
def test_relations_hold_the_total_of_each_type_sign_and_direction(rows):
    frame = pl.DataFrame(rows, ["source", "target", "weight", "type"], orient="row")
    graph = nw.Graph(frame, ids=range(6), directed=True)
    expected = {}
    for one, other, weight, kind in rows:
        if one != other and weight:
            name = kind + " (negative)" * (weight < 0)
            expected.setdefault(name, np.zeros((6, 6)))[one, other] += abs(weight)
    for name, totals in expected.items() if graph.events else ():
        is_mutual = (totals == totals.T).all() and name in graph.relations
        found = graph.relations[name if is_mutual else f"{name} (out)"]
        np.testing.assert_array_equal(found.toarray(), totals)
        assert is_mutual or (graph.relations[f"{name} (in)"].toarray() == totals.T).all()
    positive = sum((t for name, t in expected.items() if len(name) == 1), np.zeros((6, 6)))
    assert ((graph.adjacency.toarray() > 0) == (positive + positive.T > 0)).all()


@pytest.mark.parametrize(
    ("rows", "options", "relations", "kind"),
    [
        ([(1, 2), (3, 2), (3, 1)], {}, ["edge (out)", "edge (in)"], "directed_edges"),
        ([(1, 2), (2, 3), (2, 10)], {}, ["edge"], "undirected_edges"),
        ([("9", "2"), ("10", "9")], {}, ["edge"], "undirected_edges"),
        ([(1, 2), (2, 3)], {"directed": True}, ["edge (out)", "edge (in)"], "directed_edges"),
        ([(1, 2), (3, 2)], {"directed": False}, ["edge"], "undirected_edges"),
        ([(1, 2), (2, 1), (3, 2), (2, 3)], {}, ["edge"], "repeated_edges"),
        ([(1, 2, 5.0), (2, 1, 7.0)], {}, ["edge (out)", "edge (in)"], "directed_edges"),
    ],
)
def test_direction_is_kept_where_it_could_tell_and_never_dropped_unsaid(
    rows, options, relations, kind
):
    graph = nw.Graph(edges(*rows), **options)
    assert list(graph.relations) == relations
    assert kind in told(graph.notes)


def test_repeats_add_up_but_an_edge_named_both_ways_is_one():
    payments = nw.Graph(edges(*[("a", "b", 10.0)] * 50, ("c", "b", 10.0)))
    assert entries(payments)["edge (out)"] == {("a", "b"): 500, ("c", "b"): 10}
    assert set(payments.adjacency.data) == {10}
    mutual = nw.Graph(edges(("a", "b", 10.0), ("b", "a", 10.0)))
    assert entries(mutual) == {"edge": {("a", "b"): 10, ("b", "a"): 10}}


def test_every_source_gives_the_same_relations(write):
    rows = [(0, 1, "x"), (2, 1, "x"), (2, 0, "y"), (1, 3, "y")]
    expected = entries(nw.Graph(frame := edges(*rows, third="type")))
    assert list(expected) == ["x (out)", "x (in)", "y (out)", "y (in)"]
    network = nx.MultiDiGraph([(a, b, {"relation": kind}) for a, b, kind in rows])
    assert entries(nw.Graph(network)) == expected
    by_type = {kind: part.drop("type") for (kind,), part in frame.group_by("type")}
    assert entries(nw.Graph(by_type)) == expected
    for kind, part in by_type.items():
        part.write_parquet(f"{kind}.parquet")
    assert entries(nw.Graph(["x.parquet", "y.parquet"])) == expected
    assert entries(nw.Graph(frame.rename({"type": "how"}), edge_type="how")) == expected
    nw.Graph(frame).save("graph.nwg")
    assert entries(nw.Graph("graph.nwg")) == expected
    index = torch.tensor([row[:2] for row in rows]).T
    data = Data(edge_index=index, edge_type=torch.tensor([0, 0, 1, 1]), num_nodes=4)
    assert list(entries(nw.Graph(data)).values()) == list(expected.values())
    assert list(nw.Graph(nx.Graph(network)).relations) == ["x", "y"]


def test_gephis_type_column_is_a_direction():
    frame = edges((1, 2, "Undirected"), (3, 2, "Undirected"), third="Type")
    assert list(nw.Graph(frame).relations) == ["edge"]


def planted_by(evidence, n_nodes=600):
    """A random graph in which only one thing about the edges tells the two classes apart."""
    rng = np.random.default_rng(0)
    labels, (one, other) = np.arange(n_nodes) % 2, rng.integers(n_nodes, size=(2, 5 * n_nodes))
    frame = pl.DataFrame({"source": one, "target": other})
    if evidence == "direction":
        turn = labels[one] < labels[other]
        frame = pl.DataFrame(
            {"source": np.where(turn, other, one), "target": np.where(turn, one, other)}
        )
    elif evidence == "type":
        frame = frame.with_columns(type=np.where(labels[one] == labels[other], "friend", "foe"))
    elif evidence == "sign":
        is_foe = (labels[one] != labels[other]) & (rng.random(len(one)) < 0.8)
        noise = pl.DataFrame(rng.integers(n_nodes, size=(900, 2)), frame.columns)
        frame = frame.filter(is_foe).with_columns(weight=-1).vstack(noise.with_columns(weight=1))
    elif evidence == "repeats":
        frame = frame[np.repeat(np.arange(len(one)), 1 + 4 * labels[one])].with_columns(weight=10.0)
    return frame, labels


@pytest.mark.parametrize("evidence", ["direction", "type", "sign", "repeats"])
def test_the_default_learns_from_it_and_says_so(evidence):
    frame, labels = planted_by(evidence)
    model = nw.NodeClassifier(nw.Graph(frame, ids=range(600)), random_state=0)
    estimate = model.fit(range(180), labels[:180]).estimate()
    assert model.score(range(180, 600), labels[180:]) > 0.8
    assert not model.notes_
    assert estimate["direction_helps"] == (evidence in ("direction", "repeats"))
    assert list(estimate["types_help"].values()) == {"type": [True] * 2, "sign": [True]}.get(
        evidence, []
    )


def test_random_direction_and_types_are_said_not_to_help(cli, files):
    frame, rng = pl.read_csv("edges.csv"), np.random.default_rng(0)
    frame.with_columns(type=rng.choice(["a", "b"], frame.height)).write_csv("edges.csv")
    labels = np.array(["red", "green", "blue"])[np.arange(150) % 3]
    nodes = pl.read_csv("nodes.csv").with_columns(label=labels)
    nodes[:110].vstack(nodes[110:].with_columns(label=pl.lit(None, pl.String))).write_csv(
        "nodes.csv"
    )
    run = cli("label", *files, "--directed", "--report", "report.html")
    for text in run.err, Path("report.html").read_text():
        assert "The direction of the edges did not help." in text
        assert "the type of an edge did not help for" in text and "edge helped" not in text


def test_relations_go_through_the_model_file_extend_and_explain(tmp_path):
    frame, labels = planted_by("type")
    is_old = (frame["source"] < 560) & (frame["target"] < 560)
    model = nw.NodeClassifier(nw.Graph(frame.filter(is_old), ids=range(560)), random_state=0)
    model.fit(range(300), labels[:300]).save(tmp_path / "model.nw")
    again = nw.load(tmp_path / "model.nw")
    np.testing.assert_allclose(again.extend().predict_proba(), model.predict_proba(), atol=1e-4)
    grown = again.extend(edges=frame.filter(~is_old))
    assert grown.score(range(560, 600), labels[560:]) > 0.9
    found = grown.explain(580)
    assert (
        found.relations["edges"].sum()
        == (frame["source"] == 580).sum() + (frame["target"] == 580).sum()
    )
    assert found.relations["weight"].sum() > 0 and "Its edges" in str(found)
    with pytest.raises(nw.InputError, match="of which type"):
        again.extend(edges=[(600, 1)])
    assert "unseen_types" in told(again.extend(edges=[(600, 1, "cousin")]).graph_.notes)


def test_labels_reach_along_a_long_path():
    labels, known = np.arange(2000) // 500, np.random.default_rng(0).permutation(2000)[:60]
    graph = nw.Graph({"source": np.arange(1999), "target": np.arange(1, 2000)})
    model = nw.NodeClassifier(graph, random_state=0).fit(known, labels[known])
    nearest = labels[known][abs(np.arange(2000)[:, None] - known).argmin(axis=1)]
    assert model.score(range(2000), labels) > (nearest == labels).mean() - 0.02
