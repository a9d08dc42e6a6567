import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import plant, told
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict

import nodewave as nw


@pytest.fixture(params=["GCN", "DGCN"])
def make(request):
    def make(graph, **settings):
        return getattr(nw, request.param)(graph, **{"epochs": 60, "random_state": 0} | settings)

    return make


@pytest.mark.parametrize("features", [True, False])
def test_communities_are_found(make, device, features):
    graph, _, train, rest = plant(features=features)
    assert make(graph, device=device).fit(*train).score(*rest) > 0.93


@pytest.mark.usefixtures("no_gpu")
def test_a_second_fit_starts_afresh(make, planted):
    fresh = make(planted.graph).fit(*planted.train)
    used = make(planted.graph).fit(planted.rest[0], np.arange(132) % 4).fit(*planted.train)
    np.testing.assert_array_equal(used.predict_proba(), fresh.predict_proba())


def test_clones_share_the_graph_and_pickles_predict_alike(make, planted):
    model = make(planted.graph).fit(*planted.train)
    assert clone(model).graph is planted.graph
    assert pickle.loads(pickle.dumps(model)).predict_table().equals(model.predict_table())
    with pytest.raises(NotFittedError):
        clone(model).predict(["n0"])


def test_model_selection_works(make, planted):
    nodes, labels = planted.rest
    search = GridSearchCV(make(planted.graph), {"learning_rate": [1e-9, 0.01]}, cv=2, n_jobs=2)
    assert search.fit(nodes, labels).best_params_ == {"learning_rate": 0.01}
    odds = cross_val_predict(make(planted.graph), nodes, labels, cv=2, method="predict_proba")
    assert (np.unique(labels)[odds.argmax(1)] == labels).mean() > 0.9


def test_validation_selects_and_is_never_trained_on(make, planted):
    nodes, labels = planted.rest
    plain = make(planted.graph).fit(*planted.train)
    checked = make(planted.graph).fit(*planted.train, validation=(nodes, np.roll(labels, 1)))
    assert checked.history_["loss"] == plain.history_["loss"] and len(plain.history_["loss"]) == 60
    best = max(checked.history_["validation_accuracy"])
    assert checked.score(nodes, np.roll(labels, 1)) == pytest.approx(best, abs=1e-5)
    with pytest.raises(nw.InputError, match="both trained on"):
        plain.fit(*planted.train, validation=planted.train)


def test_patience_stops_after_the_best_epoch(make, planted):
    nodes, labels = planted.rest
    model = make(planted.graph, patience=5).fit(
        *planted.train, validation=(nodes, np.roll(labels, 1))
    )
    assert len(model.history_["loss"]) == model.best_epoch_ + 6


def test_class_weights_shift_the_odds(make, planted):
    plain, heavy = (
        make(planted.graph, class_weight=w).fit(*planted.train) for w in (None, {"red": 30})
    )
    assert heavy.predict_proba()[:, 2].mean() > plain.predict_proba()[:, 2].mean() + 0.05


def test_edge_weights_decide(make):
    weights = np.zeros((6, 6))
    weights[[0, 1, 2, 3, 2, 3], [2, 2, 4, 5, 3, 0]] = 50, 1, 5, 5, 0, 1
    weights[1, 3] = 50
    assert make(nw.Graph(weights)).fit([0, 1], ["a", "b"]).predict([4, 5]).tolist() == ["a", "b"]


def test_embeddings_views_and_lambda(planted):
    model = nw.DGCN(planted.graph, hidden=(8, 5), epochs=20, schedule=lambda t: t / 10).fit(
        *planted.train
    )
    assert model.embed().shape == (150, 5) and model.embed(["n3"], layer=0).shape == (1, 8)
    local, other = model.predict_views()
    np.testing.assert_allclose(local, model.predict_proba(), atol=1e-6)
    assert 0 < abs(local - other).mean() < 0.2
    assert model.history_["lambda"] == [t / 10 for t in range(20)]


def test_ids_are_never_positions(make):
    graph = nw.Graph(np.eye(4, k=1) * [0, 1, 0, 1], ids=["3", "2", "7", "007"])
    model = make(graph).fit([3, 7.0], ["a", "b"])
    assert model.predict([2, "007"]).tolist() == ["a", "b"]
    with pytest.raises(nw.InputError, match="no node '0'"):
        model.predict([0])


def test_nodes_that_nothing_speaks_for_get_the_prior_and_no_label(make):
    model = make(nw.Graph(np.eye(6, k=1) * [0, 1, 1, 1, 0, 0])).fit([0, 1, 3], ["b", "b", "a"])
    np.testing.assert_allclose(model.predict_proba([4, 5]), [[1 / 3, 2 / 3]] * 2)
    table = model.predict_table()
    assert table["status"].to_list()[1:5] == ["given", "predicted", "given", "no_evidence"]
    assert table["label"][4] is None


def test_a_graph_with_no_edges_uses_the_features(make, planted):
    graph = nw.Graph(np.zeros((150, 150)), planted.graph.features, planted.graph.ids)
    assert make(graph).fit(*planted.train).score(*planted.rest) > 0.55


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("copy", ["codes", "one-hot"])
def test_a_copy_of_the_target_is_not_used(make, planted, form, copy):
    codes = np.unique(planted.labels, return_inverse=True)[1]
    columns = codes[:, None] if copy == "codes" else np.eye(3)[codes]
    noise = np.random.default_rng(0).normal(size=(150, 2))
    graph = nw.Graph(np.zeros((150, 150)), form(np.hstack([noise, columns])), planted.graph.ids)
    model = make(graph).fit(*planted.train)
    assert told(model.notes_) == {"target_copies": columns.shape[1]}
    assert model.score(*planted.rest) < 0.5


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([None] * 4, "no label"),
        (["a"] * 4, "only the class 'a'"),
        ([0.1, 0.7, 2.5, 3.3], "continuous"),
        (np.eye(4), "several labels"),
        ([["a"], ["a", "b"], ["b"], ["b"]], "several labels"),
        (["a", "b", "a;b", "a"], "several labels"),
        ([0, 1, -1, -1], "unlabelled=-1"),
        (["a", 1, "a", 1], "mix text and numbers"),
        (["a", "b"], "4 nodes and 2 labels"),
    ],
)
def test_labels_that_are_no_classes_are_refused(make, labels, message):
    with pytest.raises(nw.InputError, match=message):
        make(nw.Graph(np.ones((4, 4)))).fit(range(4), labels)


@pytest.mark.parametrize(
    ("labels", "unlabelled", "classes"),
    [
        ([0, 1, -1, -1], -1, [0, 1]),
        ([0, 1, -1, -1], "", [-1, 0, 1]),
        ([1, 1, -1, -1], None, [-1, 1]),
        (["a", float("nan"), "a ", None], None, ["a", "a "]),
    ],
)
def test_which_labels_are_classes(make, labels, unlabelled, classes):
    model = make(nw.Graph(np.ones((4, 4))), unlabelled=unlabelled).fit(range(4), labels)
    assert model.classes_.tolist() == classes


def test_one_node_with_two_labels_is_refused(make, planted):
    with pytest.raises(nw.InputError, match="positions 0 and 2"):
        make(planted.graph).fit(["n0", "n1", "n0"], ["a", "b", "b"])


@pytest.mark.parametrize(
    "settings",
    [
        {"dropout": 1},
        {"epochs": 0},
        {"hidden": (0,)},
        {"loss": "x"},
        {"device": "x"},
        {"hidden": 10**9},
    ],
)
def test_bad_settings_are_refused(make, planted, settings):
    with pytest.raises(nw.InputError, match=next(iter(settings))):
        make(planted.graph, **settings).fit(*planted.train)


@pytest.mark.usefixtures("no_gpu")
def test_two_threads_fit_at_once_and_leave_global_state_alone(make, planted):
    def state():
        legacy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return torch.get_num_threads(), torch.get_rng_state().tolist(), legacy, random.getstate()

    def fit(_):
        return make(planted.graph).fit(*planted.train).predict_proba()

    before, alone = state(), fit(0)
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(odds, alone) for odds in pool.map(fit, range(2)))
    assert state() == before


def test_cora_reaches_the_published_range(cora):
    for model in (nw.GCN(cora.graph, random_state=0), nw.DGCN(cora.graph, random_state=0)):
        assert model.fit(*cora.train).score(*cora.validation) > 0.785


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda p: nw.DGCN(p.graph, second_view="adjacency").fit(*p.train), "would be the same"),
        (lambda p: nw.GCN(p.graph, hidden=(), node_dropout=0.5).fit(*p.train), "node_dropout"),
        (lambda p: nw.GCN(p.graph, class_weight=np.ones(3)).fit(*p.train), "class_weight"),
        (lambda p: nw.GCN(p.graph, epochs=1).fit(*p.train).score(["n1"], [None]), "no label"),
        (lambda p: nw.Graph(p.graph), "already"),
        (lambda p: nw.Graph(p.graph.adjacency, target="topic"), "read_graph"),
        (lambda p: nw.Graph({"source": [0], "target": [1]}, ids=["a", "b"]), "not by position"),
        (lambda p: nw.read_graph(p.graph.adjacency, kind={}), "no option 'kind'"),
        (lambda p: p.graph.save("never.nwg", ["n0", "n0"], ["a", "b"]), "two different labels"),
    ],
)
def test_what_would_do_nothing_or_mislead_is_refused(planted, misuse, message):
    with pytest.raises(nw.InputError, match=message):
        misuse(planted)


def test_score_follows_the_mark_that_the_graph_was_read_with(planted):
    codes = np.where(np.arange(150) < 30, np.arange(150) % 3, -1)
    table = dict(zip("abcdef", planted.graph.features.T), id=np.arange(150), label=codes)
    graph, nodes, labels = nw.read_graph(nodes=table, knn=4, unlabelled=-1)
    model = nw.GCN(graph, epochs=20, random_state=0).fit(table["id"], codes)
    assert model.score(table["id"], codes) == model.score(nodes, labels)
    with pytest.raises(nw.InputError, match="one number for each label"):
        model.score(nodes, labels, sample_weight=np.ones(99))
    with pytest.raises(TypeError, match="twice"):
        model.predict(X=[1], nodes=[2])


def test_an_error_of_the_callback_ends_the_fit(planted):
    errors = [RuntimeError("cancelled")]

    def progress(share):
        if share > 0.01 and errors:
            raise errors.pop()

    with pytest.raises(RuntimeError, match="cancelled"):
        nw.NodeClassifier(planted.graph).fit(*planted.train, progress=progress)
