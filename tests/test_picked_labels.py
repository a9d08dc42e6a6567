"""The estimate, when labels are not drawn at random."""

import numpy as np
import pytest
import scipy
from conftest import plant, told
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import nodewave as nw
from nodewave.evaluation.shift import extrapolate, fit_shift, importance_weights
from nodewave.report.wording import verdict


def fit(graph, nodes, labels):
    return nw.NodeClassifier(graph, folds=3, random_state=0).fit(nodes, labels)


def shifted(n_held, n_rest, gap, seed=0):
    """Descriptors of which only the second differs, by ``gap``."""
    x = np.random.default_rng(seed).normal(size=(n_held + n_rest, 5))
    x[n_held:, 1] += gap
    return x


def test_like_rows_are_hardly_ever_taken_for_shifted():
    found = [fit_shift(shifted(100, 500, 0, seed), 100, np.full(5, 3.2)) for seed in range(200)]
    assert sum(shift is not None for shift in found) <= 6


def test_novelty_is_the_log_odds_of_scikit_learn():
    shift = fit_shift(x := shifted(300, 900, 1), 300, np.full(5, 3.2))
    assert shift.columns.tolist() == [1]
    column, is_rest = scipy.stats.zscore(x[:, [1]]), np.arange(1200) >= 300
    peer = LogisticRegression(tol=1e-8).fit(column, is_rest, np.where(is_rest, 1 / 3, 1))
    np.testing.assert_allclose(shift.novelty(x), column @ peer.coef_[0], atol=1e-3)


def test_weighted_labels_resemble_the_rest():
    shift = fit_shift(x := shifted(3000, 3000, 1), 3000, np.full(5, 3.2))
    weights = importance_weights(shift.novelty(x[:3000]))
    assert np.average(x[:3000, 1], weights=weights) == pytest.approx(1, abs=0.15)
    assert weights.sum() == pytest.approx(3000 / np.e, rel=0.35)  # n / exp(gap²) for normals


def test_the_forecast_finds_the_accuracy_of_the_rest():
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        novelty = np.r_[rng.normal(size=1500), rng.normal(1.5, size=1500)]
        right = 0.25 + 0.75 * scipy.special.expit(1.5 - 0.5 * novelty)
        hits = rng.random(1500) < right[:1500]
        mean, worth = extrapolate(hits, novelty, np.full(3000, 0.8), 0.25)
        errors.append((mean - right[1500:].mean()) / np.sqrt(mean * (1 - mean) / worth))
    assert abs(np.mean(errors)) < 1 and 0.6 < np.std(errors) < 1.4


def test_random_labels_get_the_plain_estimate():
    graph, labels, *_ = plant(400)
    estimate = fit(graph, graph.ids[:60], labels[:60]).estimate()
    assert estimate["accuracy"] == estimate["baselines"]["both"] > 0.85
    assert (estimate["differs_in"], estimate["unlike"], estimate["label_next"]) == (None, 0, [])


def test_hubs_tell_nothing_about_the_other_nodes(tmp_path):
    """Hubs show their class in a feature. In the other nodes, that feature is noise."""
    rng, labels, is_hub = np.random.default_rng(0), np.arange(500) % 2, np.arange(500) < 60
    adjacency = rng.random((500, 500)) < np.where(is_hub[:, None], 0.08, 0.002)
    signs = np.where(is_hub, labels, rng.integers(2, size=500))
    graph = nw.Graph(adjacency, rng.normal(size=(500, 3)) + 5 * signs[:, None])
    model = fit(graph, range(60), labels[:60])
    estimate = model.estimate()
    assert estimate["baselines"]["both"] > 0.9 > 0.6 > model.score(range(60, 500), labels[60:])
    assert (estimate["accuracy"], estimate["interval"]) == (None, None)
    assert estimate["differs_in"] == "degree-" and min(estimate["label_next"]) >= 60
    assert "label some nodes with few edges" in " ".join(verdict({"estimate": estimate}))
    assert (model.predict_proba(range(60, 500)).max(axis=1) >= 0.9).mean() < 0.05

    assert fit(graph, range(8), labels[:8]).estimate()["interval"] is None

    model.save(tmp_path / "m.nw")
    grown = nw.load(tmp_path / "m.nw").extend(np.full((1, 3), 5.0), [(500, 100)])
    assert grown.estimate() == estimate and grown.predict_proba([500]).max() < 0.9
    nw.write_report(grown, tmp_path / "r.html")
    assert "The accuracy is unknown" in (tmp_path / "r.html").read_text()


def test_labels_in_one_of_two_parts_tell_nothing_about_the_other():
    part, labels, *_ = plant(features=False)
    estimate = fit(
        nw.Graph(sparse.block_diag([part.adjacency] * 2)), range(45), labels[:45]
    ).estimate()
    assert (estimate["accuracy"], estimate["differs_in"]) == (None, "path")
    assert min(estimate["label_next"]) >= 150


@pytest.mark.parametrize("all_have_twins", [False, True])
def test_near_copies_share_a_fold_unless_the_rest_has_them_too(all_have_twins):
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(300, 6)), rng.integers(2, size=300)
    rows = np.r_[np.tile(range(50), 4), np.tile(range(50), 4) if all_have_twins else range(50, 300)]
    table = dict(zip("abcdef", (points[rows] + rng.normal(0, 0.01, (len(rows), 6))).T))
    model = fit(nw.read_graph(nodes=table, knn=5).graph, range(200), classes[rows[:200]])
    low, high = model.estimate()["interval"]
    assert low <= model.score(range(200, len(rows)), classes[rows[200:]]) <= high + 1e-3
    assert told(model.notes_).get("twins") == (None if all_have_twins else 150)


def test_given_rows_have_held_out_probabilities():
    graph, noise = plant(300).graph, np.random.default_rng(0).integers(2, size=90)
    noise[0] = 2  # a class of one label, which nothing else can foretell
    model = fit(graph, graph.ids[:90], noise)
    table = model.predict_table(graph.ids[:90], probabilities=True)
    assert table["label"].to_list() == noise.tolist() and table[
        "p_0"
    ].is_null().arg_true().to_list() == [0]
    np.testing.assert_allclose(table[1:, -3:], model.predict_proba(graph.ids[1:90]), atol=1e-6)
    assert model.score(graph.ids[1:90], noise[1:]) < 0.65


@pytest.mark.parametrize("kind", [nw.GCN, nw.DGCN, nw.NodeClassifier])
def test_renaming_classes_changes_nothing(planted, kind, no_gpu):
    nodes, labels = planted.train[0][:9], planted.train[1][:9]
    renamed = np.where(labels == "blue", "white", labels)
    one, other = (kind(planted.graph, random_state=0).fit(nodes, y) for y in (labels, renamed))
    assert other.classes_.tolist() == ["green", "red", "white"]
    np.testing.assert_array_equal(one.predict_proba()[:, [1, 2, 0]], other.predict_proba())


def test_features_that_many_nodes_share_make_no_twins(planted):
    features = np.random.default_rng(0).normal(size=(12, 5))[np.arange(150) % 12]
    graph = nw.Graph(planted.graph.adjacency, features, planted.graph.ids)
    model = nw.NodeClassifier(graph, random_state=0).fit(graph.ids[:48], planted.labels[:48])
    assert model.estimate()["tested"] == 48
