import mmap
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import told

import nodewave as nw
from nodewave.data import signals
from nodewave.tables import arrays

QUICK = "--method", "gcn", "--epochs", 20, "--device", "cpu"


def is_mapped(array):
    while (inner := getattr(array, "base", getattr(array, "obj", None))) is not None:
        array = inner
    return isinstance(array, mmap.mmap)


@pytest.fixture
def packed(cli, files):
    assert cli("pack", *files, "--save", "g.nwg").code == 0
    return "g.nwg"


def test_it_opens_whole_and_without_copies(packed, files):
    (graph, *labels), (saved, *kept) = nw.read_graph(files[0], files[2]), nw.read_graph(packed)
    assert (saved.adjacency != graph.adjacency).nnz == 0
    np.testing.assert_equal([saved.features, saved.ids, kept], [graph.features, graph.ids, labels])
    assert saved.feature_names == graph.feature_names
    assert all(map(is_mapped, [saved.features, saved.adjacency.indices, saved.adjacency.data]))
    assert is_mapped(nw.Graph(packed).features)


@pytest.mark.parametrize("more", [(), ("--target", "label"), ("--nodes", "nodes.csv")])
def test_it_gives_the_answers_of_its_files(cli, files, packed, more):
    assert cli("label", packed, *more, *QUICK).table().equals(cli("label", *files, *QUICK).table())


def test_other_labels_replace_the_saved_ones_and_may_add_nodes(cli, write, packed):
    write("other.csv", "id,side\nn0,left\nn1,right\nn2,left\nnew,right\n")
    table = cli("label", packed, "--labels", "other.csv", *QUICK).table()
    assert table.height == 151 and set(table["label"]) == {"left", "right"}
    assert cli("inspect", packed, "--labels", "other.csv", "--json").json()["features"] == 6


def test_a_column_named_like_the_saved_target_is_never_a_feature(cli, files):
    table = pl.read_csv("nodes.csv").rename({"label": "topic"})
    table.write_csv("nodes.csv")
    cli("pack", *files, "--target", "topic", "--save", "first.nwg")
    cli("pack", "first.nwg", "--save", "second.nwg")
    graph, _, labels = nw.read_graph("second.nwg", table.with_columns(pl.col("topic") + "s"))
    assert graph.feature_names == list("abcdef") and "reds" in labels
    with pytest.raises(nw.InputError, match="as a feature"):
        nw.read_graph("second.nwg", features=table)


def test_given_features_replace_the_saved_ones(packed, planted):
    table = pl.DataFrame({"id": planted.graph.ids, "size": np.arange(150.0)})
    graph, nodes, _ = nw.read_graph(packed, table, target="label")
    assert graph.feature_names == ["size"] and len(nodes) == 18
    assert told(graph.notes)["unused_columns"] == 6


def test_what_cannot_be_changed_is_refused(cli, write, packed):
    write("leak.csv", "id,a\nn0,x\nn1,y\n")
    for options, message in [
        (["--ignore", "a"], "settled"),
        (["--weight", "w"], "settled"),
        (["--target", "topic"], "'topic'"),
        (["--unlabelled", "red"], "settled"),
        (["--labels", "leak.csv"], "as a feature"),
    ]:
        run = cli("inspect", packed, *options)
        assert run.code == 2 and message in run.err
    assert "End it in .nwg" in cli("pack", packed, "--save", "g.bin").err
    assert "also an input" in cli("pack", packed, "--save", packed).err
    assert "holds a graph, not a model" in cli("predict", packed).err


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:-1] + b"!", lambda b: b""])
def test_a_damaged_one_is_refused(packed, damage):
    Path(packed).write_bytes(damage(Path(packed).read_bytes()))
    with pytest.raises(nw.InputError, match="damaged|altered"):
        nw.read_graph(packed)


def test_it_serves_as_new_edges_and_as_the_graph_of_signals(cli, write, files):
    cli("label", *files, *QUICK, "--save", "m.nw")
    write("more.csv", "source,target,weight\nx,n0,2\ny,x,1\ny,n1,3\n")
    write("signals.csv", "x,y,n0,n1,label\n" + "1,0,2,0,a\n0,2,0,1,b\n" * 10)
    cli("pack", "more.csv", "--save", "more.nwg")
    listed, saved = (cli("predict", "m.nw", "--edges", f"more.{end}") for end in ("csv", "nwg"))
    assert listed.table().equals(saved.table()) and saved.table().height == 2
    assert cli("inspect", "more.nwg", "--signals", "signals.csv", "--json").json()["edges"] == 3


def test_neighbours_are_still_found_for_new_nodes(cli, files):
    cli("pack", "--nodes", "nodes.csv", "--knn", 4, "--save", "near.nwg")
    graph, *train = nw.read_graph("near.nwg")
    grown = nw.GCN(graph, epochs=2).fit(*train).extend(np.ones((1, 6)), ids=["new"])
    assert grown.graph_.n_edges == graph.n_edges + 4


@pytest.mark.parametrize("order", "CF")
def test_large_signals_stay_in_their_file(cli, monkeypatch, order):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    x = np.asarray(rng.normal(size=(60, 9)) + labels[:, None], order=order)
    np.savez("signals.npz", y=labels, X=x)
    command = "train", "signals.npz", "--epochs", 2, "--device", "cpu", "--save"
    cli(*command, "read.nw")
    monkeypatch.setattr(arrays, "MAPPED_FROM", 1000)
    monkeypatch.setattr(signals, "BLOCK", 1)
    assert is_mapped(arrays.read_arrays("signals.npz")["X"])
    assert cli(*command, "mapped.nw").code == 0
    assert Path("read.nw").read_bytes() == Path("mapped.nw").read_bytes()
