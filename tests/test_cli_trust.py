"""Test labels, display names and explanations, as the command line shows them."""

from pathlib import Path

import polars as pl
import pytest
import scipy
from conftest import told

import nodewave as nw
from nodewave.runtime.notes import percent


@pytest.fixture
def truth(files, planted):
    """All labels, of which 20 of the unlabelled nodes' are wrong."""
    labels = [*planted.labels[:-20], *planted.labels[-21:-1]]
    pl.DataFrame({"id": planted.graph.ids, "label": labels}).write_csv("truth.csv")
    return pl.Series(labels)


def test_test_labels_are_scored_and_steer_nothing(cli, files, truth):
    quick = *files, "--method", "gcn"
    options = "--test", "truth.csv", "--save", "m.nw", "--report", "r.html", "--out", "o.csv"
    summary = cli("label", *quick, *options, "--json").json()
    assert cli("label", *quick).out == Path("o.csv").read_text()
    n_right = (pl.read_csv("o.csv")["label"] == truth)[18:].sum()
    interval = scipy.stats.binomtest(n_right, 132).proportion_ci(0.9, "wilson")
    test = summary["test"]
    assert (test["tested"], test["accuracy"]) == (132, pytest.approx(n_right / 132))
    assert test["interval"] == pytest.approx(interval, abs=1e-3)
    assert told(summary["notes"])["test_given"] == 18

    assert cli("predict", "m.nw", "truth.csv", "--target", "label", "--json").json()["test"] == test
    nw.write_report(nw.load("m.nw"), "api.html", test=(pl.read_csv("truth.csv")["id"], truth))
    for page in "r.html", "api.html":
        assert f"{percent(n_right / 132)} of the 132 test labels" in Path(page).read_text()


def test_a_node_is_tested_once_and_must_be_known(cli, files, truth, planted):
    cli("label", *files, "--method", "gcn", "--save", "m.nw").table()
    model, (nodes, labels) = nw.load("m.nw"), planted.rest
    nw.write_report(model, "r.html", test=([*nodes] * 3, [*labels] * 3))
    assert "of the 132 test labels" in Path("r.html").read_text()
    with pytest.raises(nw.InputError, match="two labels"):
        nw.write_report(model, "r.html", test=(["n20", "n20"], ["red", "pink"]))
    nw.write_report(model, "r.html", test=(["n20", "n21"], ["blue", "pink"]))
    assert "counted as wrong" in Path("r.html").read_text()
    assert "no column 'lable'" in cli("predict", "m.nw", "truth.csv", "--target", "lable").err
    Path("typo.csv").write_text(Path("truth.csv").read_text() + "zz,red\n")
    assert "no node 'zz'" in cli("predict", "m.nw", "typo.csv", "--target", "label").err


def test_training_labels_are_no_test(cli, files):
    run = cli("label", *files, "--method", "gcn", "--test", "nodes.csv")
    assert run.code == 2 and "Keep some labels apart" in run.err


def test_names_stand_beside_the_ids(cli, files):
    table = pl.read_csv("nodes.csv")
    who = pl.when(pl.col("id") != "n19").then(pl.format("<Dr {}>", "id"))
    table.with_columns(who=who).write_csv("nodes.csv")
    run = cli("label", *files, "--name", "who", "--save", "m.nw", "--report", "r.html")
    assert run.table().row(20)[:2] == ("n20", "<Dr n20>")
    model = nw.load("m.nw")
    assert model.predict_table()["name"][19:21].to_list() == [None, "<Dr n20>"]
    assert model.graph_.feature_names == list("abcdef")
    assert (model.suspects()["name"] == "<Dr " + model.suspects()["id"] + ">").all()
    assert "<Dr n20>" in cli("explain", "m.nw", "n20").out
    assert "<Dr" not in Path("r.html").read_text()


def test_an_explanation_weighs_both_sides_of_any_class(planted):
    graph, labels, *_ = planted
    model = nw.GCN(graph, random_state=0).fit(graph.ids[:90], labels[:90])
    near = [labels[n] for n in graph.adjacency[[100]].indices if n < 90]
    probabilities = dict(zip(model.classes_, model.predict_proba(["n100"])[0]))
    best, second, worst = sorted(probabilities, key=probabilities.get, reverse=True)
    found, other = model.explain("n100"), model.explain("n100", label=worst)
    assert str(found).startswith(
        f"{near.count(best)} of {len(near)} labelled neighbours are {best}."
    )
    assert (found.label, found.runner_up, other.label, other.runner_up) == (
        best,
        second,
        worst,
        best,
    )
    assert other.confidence == pytest.approx(probabilities[worst], abs=1e-6)
    assert other.labelled_against["label"][0] == best and other.features_against["weight"].max() < 0
    assert found.features["weight"].to_list() == pytest.approx(
        found.features["own"] + found.features["nearby"]
    )
    with pytest.raises(nw.InputError, match="no class 'pink'"):
        model.explain("n100", label="pink")


def test_only_certainty_is_printed_as_certain():
    assert [percent(p) for p in (0.5, 0.997, 1, 0)] == ["50%", "99.7%", "100%", "0%"]
    assert "100" not in percent(0.99999)
