import tracemalloc

import numpy as np
import pytest
from conftest import random_adjacency, told
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import nodewave as nw
from nodewave.linalg import nearest


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
@pytest.mark.parametrize("n_dimensions", [3, 40])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_knn_graph_matches_the_dense_formula(metric, n_dimensions, form):
    points = np.random.default_rng(0).normal(size=(90, n_dimensions))
    distances = cdist(points, points, metric) + np.diag([np.inf] * 90)
    reach = np.sort(distances, axis=1)[:, [4]]
    chosen = distances <= reach
    expected = (chosen | chosen.T) * np.exp(-((distances / reach.mean()) ** 2).clip(0, 64))
    np.testing.assert_allclose(
        nw.knn_graph(form(points), 5, metric).adjacency.toarray(), expected, atol=1e-7
    )


@pytest.mark.parametrize("first", [0, 290])
def test_nearest_points_are_exact_across_blocks_and_ties_go_to_the_first(monkeypatch, first):
    monkeypatch.setattr(nearest, "BLOCK", 1)
    half = np.random.default_rng(0).integers(-1, 2, size=(200, 12)).astype(np.float32)
    points = np.vstack([half, -half])  # centred already, so that ties stay exact
    distances = (cdist(points, points) + np.diag([np.inf] * 400))[first:]
    others, found = nearest.nearest(points, 7, first)
    np.testing.assert_array_equal(others, distances.argsort(axis=1, kind="stable")[:, :7])
    np.testing.assert_allclose(found, np.sort(distances)[:, :7])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("unit", [1e-25, 1e19])
def test_the_unit_of_the_points_changes_nothing(metric, unit):
    points = np.random.default_rng(0).standard_normal((50, 12), "f")
    found, expected = (nw.knn_graph(x, 3, metric).adjacency for x in (points * unit, points))
    np.testing.assert_allclose(found.toarray(), expected.toarray(), atol=1e-4)


def test_the_pixel_grid_has_the_papers_edges():
    assert nw.grid_graph(28, 28).n_edges == pytest.approx(3198, abs=4)


def test_many_points_need_no_array_of_all_pairs():
    points = np.random.default_rng(0).random((20_000, 12), dtype=np.float32)
    nw.knn_graph(points[:50])
    tracemalloc.start()
    nw.knn_graph(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 4


@pytest.mark.parametrize("n_dimensions", [2, 20])
def test_odd_points_give_a_finite_graph(n_dimensions):
    assert set(nw.knn_graph(np.full((30, n_dimensions), 0.3), 3).adjacency.data) == {1}
    assert nw.knn_graph(np.eye(3, n_dimensions), 8).n_edges == 3
    assert nw.knn_graph(np.ones((1, n_dimensions))).n_edges == 0
    ramp = np.arange(n_dimensions, dtype=float)
    graph = nw.knn_graph([ramp, -ramp, ramp * 0 + 0.1, ramp * np.nan], metric="correlation")
    assert graph.n_edges == 1 and 0 < graph.adjacency[0, 1] < 1
    assert told(graph.notes) == {"no_coordinates": 1, "constant_points": 1}


@given(st.integers(0, 999), st.integers(1, 40), st.floats(0, 0.4), st.integers(0, 7))
def test_coarsening_pairs_neighbours_sums_weights_and_orders_a_tree(seed, n_nodes, density, levels):
    coarsening = nw.coarsen(random_adjacency(n_nodes, density, seed), levels, random_state=seed)
    order = coarsening.order
    assert sorted(order[order >= 0]) == list(range(n_nodes))
    for level, parents in enumerate(coarsening.parents):
        fine, coarse = (graph.adjacency.toarray() for graph in coarsening.graphs[level : level + 2])
        members = np.eye(len(coarse))[parents]
        summed = members.T @ fine @ members
        np.testing.assert_allclose(coarse, summed - np.diag(summed.diagonal()))
        sizes = members.sum(0)
        assert sizes.max() <= 2 and (summed.diagonal()[sizes == 2] > 0).all()
        assert not summed[np.ix_(sizes == 1, sizes == 1)].any()  # no two neighbours are left over
        above = coarsening.clusters(level + 1, levels).ravel()
        assert (parents[order[order >= 0]] == above.repeat(2)[order >= 0]).all()
        order = above


def test_later_levels_follow_the_graclus_rule_with_inner_weights_in_the_degrees():
    adjacency = random_adjacency(40, 0.2, seed=5)
    coarsening = nw.coarsen(adjacency, 2, random_state=0)
    weights = coarsening.graphs[1].adjacency.toarray()
    degrees = np.bincount(coarsening.parents[0], adjacency.sum(axis=1))
    free, parents = set(range(len(weights))), coarsening.parents[1]
    for node in np.argsort(degrees):
        if node in free:
            free.remove(node)
            gains = {
                j: weights[node, j] * (1 / degrees[node] + 1 / degrees[j])
                for j in free
                if weights[node, j]
            }
            partner = max(gains, key=gains.get, default=node)
            free.discard(partner)
            assert set(np.flatnonzero(parents == parents[node])) == {node, partner}
