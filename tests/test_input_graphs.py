"""What each kind of graph input gets."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from conftest import random_adjacency, told
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.data import Data

import nodewave as nw
from nodewave.tables import ids as numbering


def links(graph):
    edges = sparse.triu(graph.adjacency)
    ends = (tuple(sorted(map(str, graph.ids[list(pair)]))) for pair in zip(*edges.coords))
    return dict(zip(ends, edges.data))


def test_awkward_ids_stay_as_written(write):
    ids = ["007", "7", "NA", "Ωmega", "12345678901234567890", "12345678901234567891", "7.0", "nan"]
    edges = "source,target\n" + "".join(f"{a},{b}\n" for a, b in zip(ids[::2], ids[1::2]))
    assert sorted(nw.read_graph(write("e.csv", edges)).graph.ids) == sorted(ids)


def test_huge_gaps_between_integers_make_no_extra_nodes():
    graph = nw.Graph(pl.DataFrame({"from": [1, 10**15], "to": [10**15, 5]}))
    assert graph.ids.tolist() == [1, 10**15, 5]


def test_tables_are_joined_by_id_and_a_typed_float_is_an_integer(write):
    nodes = pd.DataFrame({"id": [9.0, 7.0, 8.0], "x": [90, 70, 80], "label": ["b", "a", None]})
    graph, known, labels = nw.read_graph(write("e.csv", "source,target\n7,8\n8,9\n"), nodes)
    assert graph.features[graph.locate([7, 8, 9]), 0].tolist() == [70, 80, 90]
    assert dict(zip(known, labels)) == {"7": "a", "9": "b"}


def test_row_order_and_class_names_do_not_matter(files):
    edges, nodes = pl.read_csv("edges.csv"), pl.read_csv("nodes.csv")
    other = nodes.reverse().with_columns(pl.col("label").str.reverse())
    answers = []
    for tables in (edges, nodes), (edges.reverse(), other):
        graph, *train = nw.read_graph(*tables)
        answers.append(nw.GCN(graph, random_state=0).fit(*train).predict(nodes["id"]))
    assert np.mean([a == b[::-1] for a, b in zip(*answers)]) > 0.97


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 3)), min_size=1),
    st.sampled_from([max, sum]),
)
def test_edges_merge_into_one_and_loops_go(rows, merge):
    weights = {}
    for a, b, weight in rows:
        if a != b and weight:
            weights.setdefault((str(min(a, b)), str(max(a, b))), []).append(weight)
    frame = pl.DataFrame(rows, schema=["source", "target", "weight"], orient="row")
    graph = nw.Graph(frame, repeats=merge.__name__)
    assert links(graph) == {ends: merge(values) for ends, values in weights.items()}
    assert (graph.adjacency != graph.adjacency.T).nnz == 0
    assert told(graph.notes).get("self_loops", 0) == sum(a == b for a, b, _ in rows)
    assert told(graph.notes).get("repeated_edges", 0) == sum(len(v) - 1 for v in weights.values())


@pytest.mark.parametrize("weight", ["-inf", "nan", "inf", "", "heavy"])
def test_bad_weights_are_refused_with_the_row(write, weight):
    with pytest.raises(nw.InputError, match=r"e\.csv, row 5.*weight=''"):
        nw.read_graph(write("e.csv", f"# note\nsource,target,weight\n\na,b,1\nb,c,{weight}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "source,target,time\n1,2,1700000000\n2,3,1700000500\n",
        "1,2,2024-01-05\n2,3,2024-02-06\n",
    ],
)
def test_a_third_column_is_not_taken_for_a_weight(write, text):
    graph = nw.read_graph(write("e.csv", text)).graph
    assert set(links(graph).values()) == {1} and told(graph.notes)["unused_edge_columns"] == 1


@pytest.mark.parametrize("value", ["3", "1700000000", "1700000000.25"])
def test_unnamed_numbers_that_may_be_no_weights_are_asked_about(write, value):
    name = write("e.txt", f"1 2 {value}\n2 3 {value}\n")
    with pytest.raises(nw.InputError, match="weight=3"):
        nw.read_graph(name)
    assert set(links(nw.read_graph(name, weight=3).graph).values()) == {float(value)}


def test_unclear_ends_list_the_candidates(write):
    name = write("e.csv", "year,citing,cited\n2001,1,2\n")
    with pytest.raises(nw.InputError, match="'year', 'citing', 'cited'.*ends="):
        nw.read_graph(name)
    assert links(nw.read_graph(name, ends=("Citing", "cited")).graph) == {("1", "2"): 1}


def test_ids_on_one_side_only_are_kept_and_told(write):
    edges = write("e.csv", "source,target\na,b\nb,c\n")
    graph = nw.read_graph(edges, write("n.csv", "id,x,label\na,1,p\nb,2,q\nd,3,\n")).graph
    assert sorted(graph.ids) == list("abcd") and told(graph.notes)["unmatched_ids"] == 2
    with pytest.raises(nw.InputError, match=r"Only 0 ids.*'a'.*'A1'"):
        nw.read_graph(edges, write("n.csv", "id,label\nA1,p\nB1,q\n"))


def test_one_id_with_two_labels_is_refused_with_both_rows(write):
    edges = write("e.csv", "source,target\na,b\n")
    with pytest.raises(nw.InputError, match=r"row 2 \('p'\) and row 4 \('q'\)"):
        nw.read_graph(edges, labels=write("l.csv", "id,label\na,p\nb,q\na,q\n"))
    _, nodes, labels = nw.read_graph(
        edges, write("l.csv", "id,x,label\na,,\nb,1,q\na,2,p\nb,1,q\n")
    )
    assert dict(zip(nodes, labels)) == {"a": "p", "b": "q"}


def test_no_edges_at_all_leave_nodes_without_evidence(cli, write):
    labels = write("l.csv", "id,label\na,p\nb,q\nc,\n")
    table = cli("label", write("e.csv", "source,target\n"), "--labels", labels).table()
    assert table.row(2) == ("c", None, None, "no_evidence")


def test_a_graph_cannot_be_changed_and_leaves_its_input_alone():
    matrix, features = sparse.csr_array(np.ones((3, 3))), np.ones((3, 2))
    graph = nw.Graph(matrix, features)
    matrix.data[:] = features[:] = 5
    assert graph.adjacency.max() == graph.features.max() == 1
    with pytest.raises(AttributeError):
        graph.adjacency = matrix
    with pytest.raises(ValueError, match="read-only"):
        graph.adjacency.data[0] = 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)),), "square"),
        ((np.inf * np.ones((2, 2)),), "weight inf"),
        ((np.ones((2, 2)), np.ones((3, 1))), "3 rows"),
        ((np.ones((2, 2)), [[1.0], [np.inf]]), "infinite"),
        ((np.ones((2, 2)), None, ["a", "a"]), "repeat"),
        ((np.ones((2, 2)), None, [7, "7"]), "repeat"),
        ((np.ones((2, 2)), None, ["a"]), "1 ids for 2"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(nw.InputError, match=message):
        nw.Graph(*arguments)


@pytest.mark.parametrize("index", ["id column", "index", "rows"])
def test_a_feature_frame_follows_its_ids(index):
    frame = pd.DataFrame({"id": ["c", "a", "b"], "x": [3, 1, 2]})
    frames = {
        "id column": frame,
        "index": frame.set_index("id").rename_axis(None),
        "rows": {"x": [1, 2, 3]},
    }
    graph = nw.Graph(np.ones((3, 3)), frames[index], ids=list("abc"))
    assert graph.features.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_of_edges_and_nodes(library):
    edges = library.DataFrame({"Source": ["a", "b"], "Target": ["b", "c"], "weight": [2.0, 3.0]})
    graph = nw.Graph(edges, library.DataFrame({"id": ["c", "b", "a"], "x": [3.0, None, 1.0]}))
    assert links(graph) == {("a", "b"): 2, ("b", "c"): 3}
    assert graph.features[graph.locate(list("abc")), 0].tolist() == [1, 2, 3]


def test_networkx_graphs_keep_ids_weights_and_attributes():
    club = nx.karate_club_graph()
    club.add_node(99)
    graph, nodes, labels = nw.read_graph(club, target="club")
    np.testing.assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(club))
    assert (
        dict(zip(nodes, labels)) == nx.get_node_attributes(club, "club") and graph.features is None
    )
    assert nw.Graph(nx.grid_2d_graph(2, 2)).ids[0] == "(0, 0)"


def test_pyg_data_keeps_isolated_nodes_features_and_labels():
    data = Data(torch.rand(4, 3), torch.tensor([[0, 1], [1, 2]]), y=torch.tensor([0, 1, 0, 1]))
    data.edge_weight = torch.tensor([2.0, 3.0])
    graph, _, labels = nw.read_graph(data)
    assert links(graph) == {("0", "1"): 2, ("1", "2"): 3} and labels.tolist() == [0, 1, 0, 1]
    np.testing.assert_array_equal(nw.Graph(data).features, data.x)


@given(st.lists(st.lists(st.text("ab0", max_size=14), max_size=40), min_size=1, max_size=3))
def test_ids_are_numbered_in_order_of_appearance(monkeypatch, lists):
    monkeypatch.setattr(numbering, "CHUNK", 7)
    distinct, positions = numbering.number_ids([pl.Series(ids, dtype=pl.String) for ids in lists])
    assert distinct.to_list() == list(dict.fromkeys(name for ids in lists for name in ids))
    assert [distinct.gather(rows).to_list() for rows in positions] == lists


@given(st.integers(0, 999), st.floats(0, 0.08))
def test_labels_in_reach_are_those_that_walks_find(seed, density):
    graph = nw.Graph(random_adjacency(40, density, seed))
    reach = np.linalg.matrix_power(graph.adjacency.toarray() + np.eye(40) > 0, 40)
    np.testing.assert_array_equal(graph.labels_in_reach(np.arange(9)), reach[:, :9].sum(axis=1))
