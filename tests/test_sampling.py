"""Views, sampled neighbourhoods, and the paths that large graphs take."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import dense_norm, plant, random_adjacency
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nodewave as nw
from nodewave.ensemble import network as network_members
from nodewave.ensemble import node_inputs
from nodewave.ensemble.member import Folds, Problem
from nodewave.ensemble.propagation import Smoothing
from nodewave.graph_ops import sampling
from nodewave.graph_ops.views import View
from nodewave.linalg import rows
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.targets.classes import Classes
from nodewave.targets.target import Labels
from nodewave.training import node_batches


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(node_inputs, "MOST_HELD", 0)
    for module in "estimators.gcn", "training.node_batches":
        monkeypatch.setattr(f"nodewave.{module}.fits_at_once", lambda *_: False)
    monkeypatch.setattr(rows, "BLOCK", 1)


@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_a_view_is_the_normalised_matrix(adjacency, unit):
    view, n_nodes = View(adjacency * unit, 0.5 * unit), adjacency.shape[0]
    expected = dense_norm(adjacency.toarray() + 0.5 * np.eye(n_nodes))
    x = np.random.default_rng(0).random((n_nodes, 19), dtype="f")
    np.testing.assert_allclose(view.matrix.toarray(), expected, atol=1e-12)
    np.testing.assert_allclose(view.times(x.copy())[2:5], expected[2:5] @ x, atol=1e-5)
    np.testing.assert_allclose(view.rows(np.array([3, -1])).toarray(), expected[3] * [[1], [0]])


@given(seed=st.integers(0, 1000), most=st.integers(1, 8))
def test_sampled_rows_are_short_and_unbiased(seed, most):
    view = View(random_adjacency(12, 0.6, seed), 1.0)
    draws = (np.arange(2000) + 0.5) / 2000
    found = view.rows(np.full(2000, seed % 12), most, draws)
    assert np.diff(found.indptr).max() <= most
    np.testing.assert_allclose(found.mean(axis=0), view.matrix.toarray()[seed % 12], atol=2e-3)


@pytest.mark.parametrize("hops", [None, 3])
def test_samples_average_to_the_whole_product(monkeypatch, hops):
    monkeypatch.setattr(sampling, "REACH", 9)
    views = [View(random_adjacency(25, 0.3, seed), 1.0) for seed in range(2)]
    nodes, totals = np.array([4, 9, 4]), np.zeros((2, 3, 25))
    for seed in range(0, 6000, 10):
        if hops:
            blocks, inputs = sampling.walk_blocks(views, nodes, hops, seed)
        else:
            blocks, inputs = sampling.layer_blocks(views, nodes, 2, seed)
        for total, own in zip(totals, blocks):
            total[:, inputs] += (own[0] if hops else own[1] @ own[0]).toarray() / 600
    for total, view in zip(totals, views):
        powers = [np.linalg.matrix_power(view.matrix.toarray(), k) for k in range(4)]
        np.testing.assert_allclose(
            total, (sum(powers) / 4 if hops else powers[2])[nodes], atol=0.02
        )


@pytest.mark.parametrize("hops", [None, 0, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_blocks_of_rows_match_the_dense_formula(as_if_large, device, hops, form):
    view = View(random_adjacency(1300, 0.004, seed=0), 1.0)
    x = form(np.random.default_rng(0).normal(size=(1300, 5)).astype("f"))
    shape = Architecture((5, 20, 7, 9), 0.5, 0.5, copies=2, hops=hops)
    network = NodeNetwork(shape, torch.Generator().manual_seed(0)).to(device)
    for layer in network.layers:
        layer.bias.data.normal_()
    step, h = view.matrix.toarray(), sparse.csr_array(x).toarray()[None].repeat(2, 0)
    for depth, layer in enumerate(network.layers, 1):
        weight, bias = (part.detach().cpu().numpy() for part in (layer.weight, layer.bias))
        h = (h if depth == 1 else h.clip(0)) @ np.stack(np.split(weight, 2, axis=1))
        h = (step @ h if hops is None else h) + bias.reshape(2, 1, -1)
        found = rows.held(node_batches.node_outputs(network, x, view, depth))
        np.testing.assert_allclose(found, np.hstack(h), atol=2e-5)
    expected = np.mean([np.linalg.matrix_power(step, k) @ h for k in range((hops or 0) + 1)], 0)
    found = rows.held(node_batches.node_outputs(network, x, view))
    np.testing.assert_allclose(found, np.hstack(expected), atol=2e-5)


def test_spreading_and_smoothing_match_their_formulas(as_if_large):
    adjacency, rng = random_adjacency(30, 0.2, seed=0), np.random.default_rng(0)
    view, nodes = View(adjacency, 1.0), np.array([2, 11])
    seeds, start = rng.random((2, 20)), np.zeros((30, 20))
    start[nodes], step = seeds, 0.9 * view.matrix.toarray()
    expected = sum(np.linalg.matrix_power(step, k) for k in range(10 + 1)) @ start
    np.testing.assert_allclose(view.spread(nodes, seeds, 0.9, 10), expected, atol=1e-5)

    logits = rng.normal(size=(30, 2, 10)).astype("f")
    labels, folds = Labels(Classes(np.arange(10)), nodes, np.array([3, 5])), np.array([0, -1])
    odds = torch.tensor(4 * logits).softmax(2).numpy()
    odds[2, 1], odds[11] = np.eye(10)[3], np.eye(10)[5]
    means = adjacency @ odds.reshape(30, 20) / adjacency.sum(axis=1)[:, None]
    problem = Problem(
        SimpleNamespace(view=view), labels, Folds.of(folds, 1), logits.reshape(30, 20)
    )
    found = Smoothing("echo").predict(problem)
    np.testing.assert_allclose(found, np.log(means + 0.04), atol=1e-4)


@pytest.mark.parametrize("kind", [nw.GCN, nw.DGCN])
@pytest.mark.parametrize("more", [{}, {"hops": 3}, {"hidden": (8, 8)}])
def test_batches_learn_as_well_as_the_whole_graph(planted, device, kind, more):
    settings = {"device": device, "random_state": 0, **more}
    whole = kind(planted.graph, epochs=60, **settings).fit(*planted.train)
    sampled = kind(planted.graph, epochs=30, batch_size=8, **settings)
    sampled.fit(*planted.train, [part[:30] for part in planted.rest])
    assert (whole.batch_size_, sampled.batch_size_) == (None, 8)
    assert sampled.score(*planted.rest) > whole.score(*planted.rest) - 0.05


def test_batches_switch_on_by_the_estimate_of_memory(planted, monkeypatch):
    monkeypatch.setattr(node_batches, "MOST_BYTES", 1e5)
    model = nw.GCN(planted.graph, epochs=3, device="cpu").fit(*planted.train)
    assert model.batch_size_ == 256
    assert model.set_params(batch_size=None).fit(*planted.train).batch_size_ is None
    with pytest.raises(nw.InputError, match="batch_size"):
        model.set_params(batch_size="all").fit(*planted.train)


@pytest.mark.parametrize("features", [True, False])
def test_the_default_method_scales_and_keeps_its_answers(request, monkeypatch, tmp_path, features):
    graph, _, train, rest = plant(1200, features=features)
    monkeypatch.setattr(node_inputs, "LARGE_STEP", 0)
    small = nw.NodeClassifier(graph, random_state=0).fit(*train)
    request.getfixturevalue("as_if_large")
    large = nw.NodeClassifier(graph, random_state=0).fit(*train)
    assert {"echo", "neighborhood"} <= set(large.weights_) and "deep" not in large.weights_
    np.testing.assert_allclose(large.predict_proba(), small.predict_proba(), atol=0.02)
    assert large.score(*rest) > 0.9
    large.save(tmp_path / "large.nw")
    grown = nw.load(tmp_path / "large.nw").extend(["new"], [("new", "n0"), ("new", "n3")])
    assert grown.predict(["new"]) == ["red"] and large.explain("n30").labelled.height


def test_many_labels_are_learned_in_batches_with_one_hold_out(monkeypatch):
    graph, labels, *_ = plant(1500)
    monkeypatch.setattr(node_inputs, "LARGE_STEP", 0)
    monkeypatch.setattr(network_members, "MOST_AT_ONCE", 800)
    model = nw.NodeClassifier(graph, random_state=0).fit(graph.ids[:1100], labels[:1100])
    assert len(model.blend_.folds.shares) == 2 and model.estimate()["tested"] == 220
    assert model.score(graph.ids[1100:], labels[1100:]) > 0.95


def test_many_classes_get_smoothing_in_place_of_the_deep_member(planted, monkeypatch):
    monkeypatch.setattr(node_inputs, "MANY_CLASSES", 2)
    monkeypatch.setattr(node_inputs, "LARGE_STEP", 5e6)
    model = nw.NodeClassifier(planted.graph, random_state=0).fit(*planted.train)
    assert {"gcn", "echo"} <= set(model.weights_) and "deep" not in model.weights_
    assert model.score(*planted.rest) > 0.9
