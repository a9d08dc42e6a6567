import numpy as np
import polars as pl
import pytest
from conftest import plant, told

import nodewave as nw
from nodewave.linalg.matrices import dense

KINDS = ["GCN", "DGCN", "NodeClassifier"]


@pytest.fixture
def split(files, planted):
    """Move the last 30 nodes, with their edges, to files of their own."""
    new = planted.graph.ids[120:].tolist()
    for name, columns in ("edges", ["source", "target"]), ("nodes", ["id"]):
        table = pl.read_csv(f"{name}.csv")
        is_new = pl.any_horizontal(pl.col(columns).is_in(new))
        table.filter(is_new).select(reversed(table.columns)).write_csv(f"new_{name}.csv")
        table.filter(~is_new).write_csv(f"{name}.csv")
    return files


@pytest.mark.parametrize("featureless", [False, True])
def test_predict_labels_new_nodes(cli, split, planted, featureless):
    ignored = [part for name in "abcdef" for part in ("--ignore", name)] * featureless
    assert cli("label", *split, *ignored, "--save", "m.nw").code == 0
    table = cli("predict", "m.nw", "new_nodes.csv", "--edges", "new_edges.csv").table()
    assert table["id"].to_list() == planted.graph.ids[120:].tolist()
    assert (table["label"].to_numpy() == planted.labels[120:]).mean() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_extending_by_nothing_changes_nothing_and_the_model_stays(kind, planted):
    model = getattr(nw, kind)(planted.graph, random_state=0).fit(*planted.train)
    before = model.predict_proba()
    grown = model.extend(np.zeros((1, 6)), ids=["alone"])
    np.testing.assert_allclose(grown.predict_proba()[:150], before, atol=1e-5)
    assert model.graph.n_nodes == 150 and grown.graph.n_nodes == 151


def test_the_grown_graph_is_the_whole_graph(split, planted):
    graph, *train = nw.read_graph("edges.csv", "nodes.csv")
    grown = nw.GCN(graph, epochs=1).fit(*train).extend("new_nodes.csv", "new_edges.csv").graph
    assert (grown.adjacency != planted.graph.adjacency).nnz == 0
    np.testing.assert_allclose(grown.features, planted.graph.features, atol=1e-3)


def test_unseen_categories_and_words_are_zeros_after_saving(write):
    bio = ["we like the red graph a lot", "they like no graph at all of ours"]
    table = pl.DataFrame(
        {"id": ["a", "b"], "city": ["Oslo", "Rome"], "bio": bio, "n": [1, 3], "label": ["p", "q"]}
    )
    graph, *train = nw.read_graph(nodes=table)
    nw.GCN(graph, epochs=1).fit(*train).save("m.nw")
    new = write("n.csv", "ID,N,Bio,City\nc,,unheard graph,Lima\nd,7,,Rome\n")
    grown = nw.load("m.nw").extend(new).graph
    assert grown.feature_names == ["city=Oslo", "city=Rome", "bio: graph", "bio: like", "n"]
    assert dense(grown.features)[2:].tolist() == [[0, 0, 1, 0, 2], [0, 1, 0, 0, 7]]


def test_new_edges_are_read_as_the_first_were(write):
    edges = write("e.csv", "year,a,b,calls\n2020,x,y,5\n")
    model = nw.GCN(nw.read_graph(edges, ends=("a", "b"), weight="calls").graph, epochs=1).fit(
        ["x", "y"], [0, 1]
    )
    assert (
        model.extend(edges=write("m.csv", "year,a,b,calls\n2021,z,y,7\n")).graph.adjacency[2, 1]
        == 7
    )
    assert model.extend(edges=[("z", "y", 2)]).graph.adjacency[2, 1] == 2


def test_mistakes_with_new_nodes_are_refused(split):
    graph, *train = nw.read_graph("edges.csv", "nodes.csv")
    model, new = nw.GCN(graph, epochs=1).fit(*train), pl.read_csv("new_nodes.csv")
    with pytest.raises(nw.InputError, match="lack the column 'c'"):
        model.extend(new.drop("c"))
    with pytest.raises(nw.InputError, match="'n0' is in the graph already"):
        model.extend("nodes.csv")
    with pytest.raises(nw.InputError, match="Only 0 ids"):
        model.extend(new, [("x", "y")])


def test_a_new_node_with_nothing_has_no_evidence():
    graph, _, train, _ = plant(features=False)
    grown = nw.GCN(graph, epochs=30).fit(*train).extend(["alone", "linked"], [("linked", "n0")])
    assert grown.predict_table(["alone", "linked"])["status"].to_list() == [
        "no_evidence",
        "predicted",
    ]


def test_knn_makes_edges_for_a_table_and_for_its_new_rows(cli, split, planted):
    run = cli("label", "--knn", 5, "--nodes", "nodes.csv", "--save", "m.nw", "--json")
    assert told(run.json()["notes"])["knn_edges"] == run.json()["edges"] >= 300
    grown = nw.load("m.nw").extend("new_nodes.csv")
    assert np.diff(grown.graph.adjacency.indptr)[120:].min() >= 5
    assert grown.score(planted.graph.ids[120:], planted.labels[120:]) > 0.6


def test_inspect_counts_and_trains_nothing(cli, write):
    edges = write("e.csv", "source,target\na,b\nb,a\nb,c\nc,c\nx,y\n")
    summary = cli(
        "inspect", edges, "--labels", write("l.csv", "id,label\na,p\nb,p\nc,q\n"), "--json"
    ).json()
    expected = {
        "nodes": 5,
        "edges": 3,
        "classes": {"p": 2, "q": 1},
        "parts_without_label": 1,
        "neighbour_agreement": 0.5,
    }
    assert summary.items() >= expected.items()
    assert told(summary["notes"]).items() >= {"self_loops": 1, "repeated_edges": 1}.items()


PUBLIC = {
    "cora_linqs/cora.cites --nodes cora_linqs/cora.content.gz": (2708, 5278, 7),
    "facebook_pages/facebook_edges.csv --nodes facebook_pages/facebook_target.csv "
    "--features facebook_pages/facebook.json --target page_type": (22470, 170823, 4),
    "lastfm_asia/edges.csv --labels lastfm_asia/target.csv": (7624, 27806, 18),
    "email_eu_core/email-Eu-core.txt --labels email_eu_core/email-Eu-core-department-labels.txt": (
        1005,
        16064,
        42,
    ),
    "actor/out1_graph_edges.txt --nodes actor/out1_node_feature_label.txt": (7600, 26659, 5),
    "airports/usa-airports.edgelist --labels airports/labels-usa-airports.txt": (1190, 13599, 4),
    "formats/football.graphml --target partition": (115, 613, 12),
    "formats/polblogs.gml --target value": (1490, 16715, 2),
    "formats/polbooks.gml --target value": (105, 441, 3),
    "formats/polbooks.mtx": (105, 441, 0),
    "formats/sp_data_school_day_1_g.gexf --target classname": (236, 5899, 11),
}


@pytest.mark.parametrize("arguments", PUBLIC)
def test_public_files_are_read_as_they_lie(data, cli, arguments):
    summary = cli(
        "inspect", *(data / a if "/" in a else a for a in arguments.split()), "--json"
    ).json()
    assert (summary["nodes"], summary["edges"], len(summary["classes"])) == PUBLIC[arguments]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["01", "A2", "B"], "01", [1, 0, 0]),
        (["1.234,50", "12,5", "2.500"], "2.500", [2500]),
        (["['New York', 'Paris']", "['Paris']", "[]"], "['New York']", [1, 0]),
        (["50 kg", "60 kg", "70 kg"], "900 g", "not a number"),
        (["13/03/1970", "14/03/1970", "15/03/1970"], "1970-01-02", [1]),
    ],
)
def test_new_cells_are_read_as_the_first_were(write, old, new, expected):
    rows = "".join(f'n{number};{"pq"[number % 2]};"{cell}"\n' for number, cell in enumerate(old))
    graph, *train = nw.read_graph(nodes=write("n.csv", "id;label;x\n" + rows))
    model, later = nw.GCN(graph, epochs=1).fit(*train), write("m.csv", f'id;x\nz;"{new}"\n')
    if isinstance(expected, str):
        with pytest.raises(nw.InputError, match=expected):
            model.extend(later)
    else:
        assert dense(model.extend(later).graph.features)[-1].tolist() == expected


def test_a_copy_of_the_target_is_not_asked_of_new_nodes(split):
    nodes = pl.read_csv("nodes.csv").with_columns(code=pl.int_range(120) % 3)
    graph, *train = nw.read_graph("edges.csv", nodes)
    model = nw.GCN(graph, epochs=1).fit(*train)
    assert told(model.notes_) == {"target_copies": 1}
    assert model.extend("new_nodes.csv", "new_edges.csv").graph.n_nodes == 150


def test_frames_and_matrices_stand_for_each_other():
    frame = pl.DataFrame({"age": [20.0, 30, 45], "pay": [1.0, 2, 4]})
    for features in (frame, frame.to_numpy()):
        model = nw.GCN(nw.Graph(np.ones((3, 3)) * 500, features), epochs=1).fit([0, 1], ["p", "q"])
        for new in (frame[2:], frame[2:].to_numpy()):
            grown = model.extend(new, [(3, 0)]).graph
            assert grown.features[3].tolist() == [45, 4] and grown.adjacency[3, 0] == 500
    with pytest.raises(nw.InputError, match="list of pairs"):
        model.extend(frame[2:], np.array([[3, 3, 3], [0, 1, 2]]))


def test_a_table_without_ids_is_numbered(write):
    rows = "".join(f"{number / 7:.2f},{number % 4},{'pq'[number % 2]}\n" for number in range(12))
    graph = nw.read_graph(nodes=write("n.csv", "length,width,label\n" + rows), knn=2).graph
    assert graph.feature_names == ["length", "width"] and graph.is_numbered
