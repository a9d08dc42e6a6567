"""Tables as pandas, NumPy and NetworkX write them, and frames with and without ids."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from conftest import told
from test_input_graphs import links

import nodewave as nw

IDS = np.arange(30)
LABELS = ["a", "b", "c"] * 10
EDGES = pd.DataFrame({"source": IDS, "target": (IDS + 3) % 30})


def test_an_index_does_not_pass_for_the_id(write):
    pd.DataFrame({"user": IDS[::-1], "label": LABELS}).to_csv("n.csv")
    with pytest.raises(nw.InputError, match="could each be the id"):
        nw.read_graph(EDGES, "n.csv")
    pd.DataFrame({"user": IDS + 100, "label": LABELS}).to_csv("n.csv")
    graph, nodes, _ = nw.read_graph(EDGES + 100, "n.csv")
    assert nodes[0] == "100" and graph.features is None


@pytest.mark.parametrize("writer", ["floats", "savetxt", "edgelist", "adjacency", "comments"])
def test_common_writers(write, writer):
    graph = nx.from_pandas_edgelist(EDGES)
    {
        "floats": lambda: EDGES.astype({"source": float}).to_csv("e.txt", index=False),
        "savetxt": lambda: np.savetxt("e.txt", EDGES),
        "edgelist": lambda: nx.write_edgelist(graph, "e.txt"),
        "adjacency": lambda: nx.to_pandas_adjacency(graph).to_csv("e.txt"),
        "comments": lambda: write(
            "e.txt", f"#my edges\n{EDGES.to_csv(sep=' ', header=False, index=False)}# end"
        ),
    }[writer]()
    assert links(nw.read_graph("e.txt").graph) == links(nw.Graph(EDGES))


def test_numbered_column_names_are_a_header_above_text(write):
    assert nw.read_graph(write("e.csv", "0,1\nann,bob\nbob,cy\n")).graph.n_nodes == 3


def test_usual_names_among_the_data_are_data(write):
    assert (
        nw.read_graph(write("e.csv", "cat,dog\ndog,cow\nword,term\ncow,cat\n")).graph.n_edges == 4
    )


def test_rows_without_ids():
    frame = pd.DataFrame({"age": IDS % 7, "height": IDS * 1.5})
    assert nw.read_graph(EDGES, features=frame).graph.feature_names == ["age", "height"]
    graph = nw.read_graph(EDGES + 1, features=IDS[:, None] * 1.0).graph
    assert graph.features[graph.locate([1, 30]), 0].tolist() == [0, 29]
    with pytest.raises(nw.InputError, match="have no ids"):
        nw.Graph(EDGES + 50, frame)
    with pytest.raises(nw.InputError, match="is row 0 for node 0"):
        nw.Graph(nx.Graph([(2, 0), (0, 1)]), np.ones((3, 1)))


def test_a_key_column_joins_a_frame():
    frame = pd.DataFrame({"f": [3, 2, 1], "user_id": [30, 20, 10]})
    assert nw.Graph(np.ones((3, 3)), frame, ids=[10, 20, 30]).features.tolist() == [[1], [2], [3]]


def test_the_target_is_dropped_from_every_table():
    table = pd.DataFrame({"id": IDS, "topic": IDS % 3, "f": IDS % 4})
    graph = nw.read_graph(EDGES, labels=table[["id", "topic"]][:4], features=table).graph
    assert graph.feature_names == ["f"] and told(graph.notes)["target_copies"] == 1


def test_y_beside_x_is_a_coordinate():
    table = pd.DataFrame({"id": IDS, "x": IDS % 4, "y": IDS % 5, "label": LABELS})
    assert nw.read_graph(EDGES, table).graph.feature_names == ["x", "y"]


def test_options_name_columns_as_they_stand_in_the_file():
    table = pd.DataFrame({"id": IDS, "label": LABELS, "a": IDS % 2, "b": IDS % 4, "c": "same"})
    assert nw.read_graph(EDGES, table, ignore=3).graph.feature_names == ["b"]
    with pytest.raises(nw.InputError, match="no column 'usr'"):
        nw.read_graph(EDGES, table, id="usr")


def test_units_tuples_and_declared_categories():
    table = pd.DataFrame(
        {
            "mass": [f"{50 + i} kg" for i in IDS],
            "spot": [f"(0.{i}, 1.5)" for i in IDS],
            "zone": pd.Categorical([10, 20] * 15),
            "pay": [f"{i + 1} 200,50" for i in IDS],
        }
    )
    graph = nw.Graph(np.ones((30, 30)), table)
    assert graph.feature_names == ["mass", "spot[0]", "spot[1]", "zone=10", "zone=20", "pay"]
    assert graph.features[[1]].toarray().tolist() == [[51, 0.1, 1.5, 0, 1, 2200.5]]


@pytest.mark.parametrize("labels", [pd.Series(LABELS), dict(enumerate(LABELS))])
def test_labels_as_a_series_or_a_dict(labels):
    _, nodes, found = nw.read_graph(EDGES, labels=labels)
    assert dict(zip(nodes, found)) == dict(enumerate(LABELS))


def test_score_skips_the_unlabelled():
    labels = np.where(IDS < 15, IDS % 3, -1)
    assert (
        nw.GCN(nw.Graph(EDGES), unlabelled=-1, random_state=0).fit(IDS, labels).score(IDS, labels)
        == 1
    )


def test_whole_labels_that_pandas_wrote_as_floats_match_in_any_form(write):
    pd.DataFrame({"id": IDS, "label": np.where(IDS < 12, IDS % 3, np.nan)}).to_csv("n.csv")
    graph, nodes, labels = nw.read_graph(EDGES, "n.csv")
    assert labels[:3].tolist() == ["0", "1", "2"]
    for given in labels, [f"{label}.0" for label in labels]:
        model = nw.GCN(graph, random_state=0).fit(nodes, given)
        for truth in IDS % 3, IDS % 3 * 1.0, (IDS % 3).astype(str), (IDS % 3 * 1.0).astype(str):
            assert model.score(IDS, truth) == 1
    assert model.score(IDS, np.where(IDS < 15, IDS % 3, 7)) == 0.5
    with pytest.raises(nw.InputError, match="No held-out label .'a'"):
        model.score(IDS, LABELS)


def test_what_reading_has_settled_about_labels_is_not_asked_again():
    graph, *train = nw.read_graph(EDGES, labels=dict(enumerate([-1, 0, 1])), unlabelled="")
    assert nw.GCN(graph, epochs=1).fit(*train).classes_.tolist() == [-1, 0, 1]
