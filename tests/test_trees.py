"""Boosted trees, the table that they read, and the residual network."""

import lightgbm
import numpy as np
import pytest
import torch
from conftest import plant, random_adjacency
from scipy import sparse

import nodewave as nw
from nodewave.ensemble.aggregates import Aggregates, Layout
from nodewave.ensemble.member import Folds, Problem
from nodewave.ensemble.node_inputs import prepare
from nodewave.graph_ops.aggregation import extremes
from nodewave.nn.residual_network import Messages, ResidualLayer
from nodewave.targets.classes import Classes
from nodewave.targets.target import Labels
from nodewave.trees.boosting import PENALTY, Booster


def descend(forest, tree, row):
    node = 1
    while node < forest.cuts.shape[1]:
        node = 2 * node + (row[forest.columns[tree, node]] > forest.cuts[tree, node])
    return node - forest.cuts.shape[1]


@pytest.mark.parametrize(("width", "n_outputs"), [(1, 1), (5, 2), (90, 9)])
def test_a_leaf_takes_a_newton_step_for_its_rows(width, n_outputs):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, width)).astype("f"), rng.normal(size=(300, n_outputs)).astype("f")
    booster = Booster(x, x[:40], np.zeros(n_outputs), lambda s: (s - y, np.ones_like(s)), 3, 0)
    booster.grow(5, 0.5)
    forest, expected = booster.forest(5), np.zeros_like(y)
    for tree in range(5):
        leaves = np.array([descend(forest, tree, row) for row in x])
        for rows in (leaves == leaf for leaf in set(leaves)):
            expected[rows] += 0.5 * (y - expected)[rows].sum(axis=0) / (rows.sum() + PENALTY)
    np.testing.assert_allclose(forest(x), expected, atol=1e-5)
    np.testing.assert_allclose(booster.other_scores, expected[:40], atol=1e-5)


def test_boosting_is_as_accurate_as_lightgbm():
    x = np.random.default_rng(0).normal(size=(4000, 12)).astype("f")
    y = (x[:, 0] * x[:, 1] > 0) + 2 * (abs(x[:, 2]) > 0.7) + 4 * (x[:, 3] + x[:, 4] > 0)
    target = Classes(np.arange(8))
    right = target.matrix(y[:2000]).astype("f")
    booster = Booster(x[:2000], x[2000:], np.zeros(8), lambda s: target.derivatives(s, right), 6, 0)
    booster.grow(400, 0.3)
    settings = {"objective": "multiclass", "num_class": 8, "verbose": -1, "num_threads": 1}
    peer = lightgbm.train(settings, lightgbm.Dataset(x[:2000], y[:2000]), 60).predict(x[2000:])
    ours, theirs = (
        (scores.argmax(1) == y[2000:]).mean() for scores in (booster.other_scores, peer)
    )
    assert ours > theirs - 0.01 > 0.8


def test_extremes_are_those_of_the_neighbours(adjacency):
    x = np.random.default_rng(0).normal(size=(adjacency.shape[0], 3)).astype("f")
    expected = [
        np.r_[x[row].max(0), x[row].min(0)] if row.any() else np.zeros(6)
        for row in adjacency.toarray() > 0
    ]
    np.testing.assert_array_equal(extremes(adjacency, x), expected)


def test_no_row_of_a_table_depends_on_its_own_label_or_on_a_hidden_one():
    planted, folds = plant(), Folds.of(np.arange(60) % 3, 3)
    inputs = prepare(planted.graph, "auto", [], 0, blended=True)

    def tables(codes):
        problem = Problem(inputs, Labels(Classes(np.arange(3)), np.arange(60), codes), folds)
        return np.stack(Aggregates(problem, Layout.of(problem)).training_tables(np.arange(60)))

    codes = np.arange(60) // 20
    before = tables(codes)
    for row in (0, 31, 59):
        after = tables(np.where(np.arange(60) == row, (codes + 1) % 3, codes))
        np.testing.assert_array_equal(after[:, row], before[:, row])
        np.testing.assert_array_equal(after[row % 3], before[row % 3])
        assert (after != before).any()


def test_a_residual_layer_follows_its_formula(device):
    means, *relations = (
        random_adjacency(20, density, seed) for seed, density in enumerate([0.3, 0.1, 0.02, 0])
    )
    relations = [sparse.csr_array(sparse.triu(relation)) for relation in relations]
    layer, x = ResidualLayer(4, 3, None).double().to(device), torch.randn(20, 4).double().to(device)
    torch.nn.init.normal_(layer.by_relation)
    whole, *own = (torch.tensor(m.toarray(), device=device) for m in (means, *relations))
    total = torch.cat([x, whole @ x], 1) @ layer.weight + sum(
        m @ x @ w for m, w in zip(own, layer.by_relation)
    )
    expected = torch.nn.functional.batch_norm(total, None, None, training=True).relu()
    torch.testing.assert_close(
        layer(x, Messages(means, relations), True), expected, atol=1e-5, rtol=0
    )


@pytest.fixture(scope="module")
def mines():
    """Half of the cells of a grid show how many mines are around them."""
    rng, links = np.random.default_rng(0), nw.grid_graph(34, 34).adjacency > 0.3
    is_mine = rng.random(34 * 34) < 0.2
    counts = np.where(rng.random(34 * 34) < 0.5, -1, links @ is_mine.astype(int))
    graph, order = nw.Graph(links, counts[:, None] == np.arange(-1, 6)), rng.permutation(34 * 34)
    model = nw.NodeClassifier(graph, random_state=0).fit(order[:700], is_mine[order[:700]])
    return model, order[700:], is_mine


def test_where_neighbours_differ_the_residual_network_runs_in_place_of_the_deep_one(mines):
    model, rest, is_mine = mines
    assert model.weights_["residual"] > 0.2 and "deep" not in model.weights_
    assert model.score(rest, is_mine[rest]) > 1 - is_mine[rest].mean() + 0.04


def test_the_new_members_are_saved_and_explained(mines, tmp_path):
    model, rest, _ = mines
    model.save(tmp_path / "model.nw")
    again = nw.load(tmp_path / "model.nw").extend()
    np.testing.assert_allclose(again.predict_proba(), model.predict_proba(), atol=1e-3)
    safest = rest[model.predict_proba(rest)[:, 0].argmax()]
    strongest = again.explain(safest).features.row(0, named=True)
    assert (
        strongest["feature"] in ("1", "2") and strongest["nearby"] > 0
    )  # few mines around a neighbour


def test_where_neighbours_agree_it_is_the_other_way_round():
    planted = plant(450)
    model = nw.NodeClassifier(planted.graph, random_state=0).fit(
        planted.graph.ids[:250], planted.labels[:250]
    )
    assert "deep" in model.weights_ and "residual" not in model.weights_


def test_isolated_nodes_get_the_shares_of_isolated_labels():
    graph = nw.Graph({"source": range(99), "target": range(1, 100)}, ids=range(150))
    labels = ["joined"] * 60 + ["alone"] * 30 + ["joined"] * 10
    model = nw.GCN(graph, epochs=1).fit([*range(60), *range(100, 140)], labels)
    assert model.predict_proba([149]).tolist() == [[0.75, 0.25]]
