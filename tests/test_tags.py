import numpy as np
import polars as pl
import pytest
import torch
from conftest import plant
from sklearn.metrics import average_precision_score, f1_score

import nodewave as nw
from nodewave.targets.tags import Tags

NAMES = np.array(["big", "blue", "red"])


def tagged(n_nodes):
    """Two tags follow the communities, and one a feature. Some nodes have none."""
    graph, colours, *_ = plant(n_nodes)
    return graph, np.c_[graph.features[:, 5] > 0.5, colours == "blue", colours == "red"]


@pytest.fixture(scope="module")
def fitted():
    graph, marks = tagged(450)
    lists = [NAMES[row].tolist() for row in marks[:200]]
    return (
        nw.NodeTagger(graph, random_state=0).fit(graph.ids[:200], lists),
        graph.ids[200:],
        marks[200:],
    )


def test_tags_are_found_and_the_estimate_is_near_the_truth(fitted):
    model, rest, marks = fitted
    estimate, found = model.estimate(), [np.isin(NAMES, own) for own in model.predict(rest)]
    precision = average_precision_score(marks, model.predict_proba(rest))
    assert model.classes_.tolist() == list(estimate["by_tag"]) == NAMES.tolist()
    assert model.score(rest, [NAMES[row] for row in marks]) == pytest.approx(precision)
    assert precision > 0.95 and estimate["average_precision"] == pytest.approx(precision, abs=0.04)
    assert estimate["f1"] == pytest.approx(f1_score(marks, found, average="micro"), abs=0.06)
    assert "[]" in model.predict_table(rest)["tags"]


def test_a_tagger_is_saved_extended_explained_and_reported(fitted, tmp_path):
    model, rest, marks = fitted
    model.save(tmp_path / "m.nw")
    loaded = nw.load(tmp_path / "m.nw")
    assert loaded.predict_table().equals(model.predict_table())
    grown = loaded.extend([[2, 0, 0, 0, 0, 2]], [("new", f"n{n}") for n in (0, 3, 6)], ids=["new"])
    assert grown.predict(["new"]).tolist() == [["big", "red"]]
    first = model.rank("big", 1)["id"][0]
    assert model.explain(first, label="big").features["feature"][0] == model.graph_.feature_names[5]
    nw.write_report(model, tmp_path / "r.html", test=(rest, [NAMES[row] for row in marks]))
    assert "average precision" in (tmp_path / "r.html").read_text()


def test_the_loss_is_binary_cross_entropy():
    rng = np.random.default_rng(0)
    marks, scores = rng.random((9, 3)) < 0.4, rng.normal(size=(9, 3))
    target = Tags(NAMES, np.array([-1, 0, 2], "f"), ";")
    logits = torch.tensor(scores + target.offsets)
    right = torch.nn.functional.binary_cross_entropy_with_logits(
        logits, torch.tensor(marks * 1.0), reduction="sum"
    )
    truth = torch.from_numpy(target.truth(marks, np.ones((1, 9))))
    assert float(target.loss(torch.tensor(scores.T)[None], truth)) == pytest.approx(float(right))
    assert target.losses(scores, marks).sum() == pytest.approx(float(right))


FORMS = {
    "cells": ("id,tags\na,x;y\nb,y\nc,[]\nd,\ne,x\n", {"target": "tags"}),
    "bars": ("id,tags\na,y | x\nb,y\nc,[]\nd,\ne,x\n", {"target": "tags"}),
    "lists": ("id,tags\na,\"['x', 'y']\"\nb,['y']\nc,[]\nd,\ne,['x']\n", {"target": "tags"}),
    "rows": ("id,tag\na,x\nb,y\na,y\nc,[]\ne,x\n", {"target": "tag"}),
    "columns": ("id,x,y\na,1,1\nb,0,1\nc,0,0\nd,,\ne,1,0\n", {"target": ["x", "y"]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tags(write, form):
    edges, (text, options) = write("e.csv", "source,target\na,b\nb,c\nc,d\nd,e\n"), FORMS[form]
    _, nodes, labels = nw.read_graph(edges, labels=write("l.csv", text), task="tags", **options)
    assert dict(zip(nodes, labels)) == {"a": ["x", "y"], "b": ["y"], "c": [], "e": ["x"]}


def test_the_command_line_joins_tags_as_they_came(cli, files):
    nodes = pl.read_csv("nodes.csv").with_columns(
        pl.col("label").replace({"red": "red|warm", "green": "warm"})
    )
    nodes.write_csv("nodes.csv")
    run = cli("label", *files, "--probabilities")
    table = run.table().filter(status="predicted")
    assert "tags" in run.err and table.columns[-3:] == ["p_blue", "p_red", "p_warm"]
    assert (table["tags"][::3] == "red|warm").mean() > 0.8


def test_the_wrong_estimator_names_the_right_one(planted):
    with pytest.raises(nw.InputError, match="NodeTagger"):
        nw.NodeClassifier(planted.graph).fit(["n0", "n1", "n2"], [["a", "b"], ["b"], []])
    with pytest.raises(nw.InputError, match="NodeRegressor"):
        nw.NodeClassifier(planted.graph).fit(planted.graph.ids[:40], np.linspace(0, 1, 40))


def test_a_matrix_of_tags_keeps_its_order_in_any_form(planted):
    marks = np.random.default_rng(0).random((30, 12)) < 0.3
    model = nw.NodeTagger(planted.graph, folds=2).fit(planted.graph.ids[:30], (marks * 1).tolist())
    assert model.classes_.tolist() == list(map(str, range(12)))


def test_tags_that_were_never_seen_count_as_misses(fitted):
    model, rest, marks = fitted
    lists = [[*NAMES[row], *["new"] * (n < 25)] for n, row in enumerate(marks)]
    known = average_precision_score(marks, model.predict_proba(rest))
    assert model.score(rest, lists) == pytest.approx((3 * known + 0.1) / 4)


def test_a_tag_that_every_label_has_is_refused(planted):
    with pytest.raises(nw.InputError, match="Every labelled node"):
        nw.NodeTagger(planted.graph).fit(planted.train[0], [["x"]] * 18)


def test_any_separator_can_be_named(cli, files):
    pl.read_csv("nodes.csv").with_columns(pl.col("label").replace("red", "a/b")).write_csv(
        "nodes.csv"
    )
    table = cli(
        "label", *files, "--task", "tags", "--tag-separator", "/", "--probabilities"
    ).table()
    assert {"p_a", "p_b"} < set(table.columns) and table["tags"][0] == "a/b"
