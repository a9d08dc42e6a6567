"""Several kinds of node, each with ids and columns of its own."""

import numpy as np
import polars as pl
import pytest
import torch
from conftest import told
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import nodewave as nw

AREAS = np.array(["maths", "physics", "biology"])[np.arange(150) % 3]


@pytest.fixture
def tables(write):
    """Papers 0 to 149 and authors 0 to 89. An author writes in the area of paper ``id + 1``."""
    rng = np.random.default_rng(0)
    papers = np.arange(150).repeat(3)
    authors = 3 * rng.integers(30, size=450) + (papers + 2) % 3
    found = {
        "writes": pl.DataFrame({"paper_id": papers, "author_id": authors}),
        "cites": pl.DataFrame(
            {"citing": rng.integers(150, size=99), "cited": rng.integers(150, size=99)}
        ),
        "papers": pl.DataFrame(
            {
                "paper_id": range(150),
                "year": rng.integers(1990, 2020, 150),
                "label": [*AREAS[:45], *[None] * 105],
            }
        ),
        "authors": pl.DataFrame({"author_id": range(90), "year": rng.integers(1950, 1990, 90)}),
    }
    for name, frame in found.items():
        frame.write_csv(f"{name}.csv")
    return found


def test_ends_named_for_different_things_do_not_share_ids(cli, tables):
    run = cli("label", "writes.csv", "--nodes", "papers.csv")
    found = run.table()
    assert found["id"].to_list() == list(map(str, range(150)))
    assert (found["label"].to_numpy() == AREAS).mean() > 0.95
    assert "kinds that have no label ('author')" in run.err


def test_each_table_is_a_kind_and_each_list_a_relation(cli, tables):
    files = "writes.csv", "cites.csv", "--nodes", "authors.csv", "--nodes", "papers.csv"
    assert cli("pack", *files, "--save", "graph.nwg").code == 0
    packed = nw.read_graph("graph.nwg")
    given = nw.read_graph(
        {key: tables[key] for key in ("writes", "cites")}, [tables["papers"], tables["authors"]]
    )
    for graph, nodes, labels in packed, given:
        assert dict(zip(graph.kinds.names, graph.kinds.sizes())) == {"paper": 150, "author": 90}
        assert sorted(graph.feature_names) == ["author:year", "year"]
        assert {name.split()[0] for name in graph.relations} == {"writes", "cites"}
        assert list(map(int, nodes)) == list(range(45)) and list(labels) == list(AREAS[:45])
        row = graph.features[graph.locate(["author:7"])[0]]
        assert row[graph.feature_names.index("author:year")] == tables["authors"]["year"][7]
    assert (
        nw.read_graph("writes.csv", ["papers.csv", "authors.csv"], ignore="year").graph.features
        is None
    )


def test_a_saved_model_takes_new_nodes_of_any_kind(tables):
    graph, nodes, labels = nw.read_graph(tables["writes"], [tables["papers"], tables["authors"]])
    nw.NodeClassifier(graph, random_state=0).fit(nodes, labels).save("model.nw")
    model = nw.load("model.nw")
    assert model.predict_table()["id"].to_list() == list(range(150))
    assert model.predict_table(["author:7"]).row(0) == ("author:7", None, None, "other_kind")
    paper = pl.DataFrame({"paper_id": [150], "year": [2000]})
    grown = model.extend(paper, [(150, 2), (150, 5), (150, 8)])
    assert grown.graph_.n_nodes == 241 and grown.predict([150]).tolist() == ["maths"]
    author = pl.DataFrame({"author_id": [90], "year": [1960]})
    grown = model.extend([paper, author], {"author_id": [90, 2], "paper_id": [150, 150]})
    assert grown.graph_.kinds.sizes().tolist() == [151, 91]
    assert sorted(grown.graph_.ids[grown.graph_.adjacency[grown.graph_.locate([150])].indices]) == [
        "author:2",
        "author:90",
    ]


def test_hetero_data_is_read_as_its_tables(tables):
    data = HeteroData()
    data["author"].x, data["paper"].x = torch.rand(90, 2), torch.rand(150, 3)
    data["paper"].y = torch.tensor([*np.arange(45) % 3, *[-1] * 105])
    data["author", "writes", "paper"].edge_index = torch.tensor(
        tables["writes"].to_numpy().T[::-1].copy()
    )
    graph, nodes, _ = nw.read_graph(ToUndirected()(data), unlabelled=-1)
    assert graph.kinds.names == ["paper", "author"] and nodes.tolist() == list(range(45))
    assert graph.n_edges == tables["writes"].n_unique() and graph.features.shape == (240, 5)
    columns = [graph.feature_names.index(f"x[{i}]") for i in range(3)]
    np.testing.assert_allclose(
        graph.features[graph.locate(range(150))][:, columns], data["paper"].x
    )


@pytest.mark.parametrize(
    ("ends", "n_nodes"),
    [
        (("user_id", "friend_id"), 4),
        (("followerId", "followeeId"), 4),
        (("protein1", "protein2"), 4),
        (("gene_a", "gene_b"), 4),
        (("p", "q"), 4),
        (("userId", "movieId"), 6),
        (("customer", "product"), 6),
        (("doctor_id", "patient_id"), None),
        (("pilot_id", "glider_id"), None),
    ],
)
def test_names_settle_the_sides_or_are_asked_about(ends, n_nodes):
    frame = pl.DataFrame(dict(zip(ends, ([1, 2, 3], [2, 3, 4]))))
    if n_nodes:
        assert nw.Graph(frame).n_nodes == n_nodes
    else:
        with pytest.raises(nw.InputError, match="sides='same'"):
            nw.Graph(frame)
    assert [nw.Graph(frame, sides=sides).n_nodes for sides in ("same", "separate")] == [4, 6]


def test_ends_that_fit_two_tables_are_asked_about(tables):
    links = pl.DataFrame({"source": [1, 2], "target": [3, 4]})
    with pytest.raises(nw.InputError, match="'source' could hold the ids of 'paper', 'author'"):
        nw.read_graph(links, [tables["papers"], tables["authors"]])


def test_pieces_of_one_table_are_stacked(files):
    whole = nw.read_graph("edges.csv", "nodes.csv")
    (frame := pl.read_csv("nodes.csv"))[:18].write_csv("train.csv")
    frame[18:].drop("label").write_csv("test.csv")
    graph, nodes, _ = nw.read_graph("edges.csv", ["train.csv", "test.csv"])
    assert graph.kinds is None and nodes.tolist() == whole.nodes.tolist()
    np.testing.assert_array_equal(graph.features, whole.graph.features)


def test_a_column_names_kinds_only_if_the_edges_bear_it_out(tables, files):
    links = tables["writes"].select(source="paper_id", target=pl.col("author_id") + 150)
    nodes = {"id": range(240), "kind": ["paper"] * 150 + ["author"] * 90}
    graph, *labelled = nw.read_graph(links, nodes | {"label": [*AREAS[:45], *[None] * 195]})
    model = nw.NodeClassifier(graph, random_state=0).fit(*labelled)
    assert model.predict_table().height == 150 and "one_sided_columns" not in told(model.notes_)
    plain = pl.read_csv("nodes.csv").with_columns(type=np.where(np.arange(150) < 75, "old", "new"))
    assert nw.read_graph("edges.csv", plain).graph.kinds is None
