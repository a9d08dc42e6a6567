import itertools

import numpy as np
import pytest
from conftest import random_adjacency
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nodewave as nw
from nodewave.graph_ops import walks
from nodewave.graph_ops.walks import Walks, expected_counts, sampled_counts


def as_array(counts):
    return sparse.vstack([block for blocks in counts.blocks for block in blocks]).toarray()


def counts_by_listing_all_walks(adjacency, length, window):
    weights = adjacency.toarray()
    counts = np.zeros_like(weights)
    for walk in itertools.product(range(len(weights)), repeat=length):
        odds = np.prod(
            [weights[a, b] / (weights[a].sum() or 1) for a, b in itertools.pairwise(walk)]
        )
        for i, j in itertools.permutations(range(length), 2):
            counts[walk[i], walk[j]] += odds * (abs(i - j) <= window)
    return counts


@pytest.mark.parametrize(("length", "window"), [(2, 1), (3, 5), (4, 2)])
def test_expected_counts_are_the_sum_over_all_walks(length, window):
    adjacency = random_adjacency(6, 0.5, seed=2)
    found = as_array(expected_counts(adjacency, Walks(length, window, 7)))
    np.testing.assert_allclose(found, 7 * counts_by_listing_all_walks(adjacency, length, window))


def test_sampled_counts_converge_to_the_expected_ones(adjacency):
    errors = []
    for per_node in (100, 40_000):
        settings = Walks(4, 2, per_node)
        exact = as_array(expected_counts(adjacency, settings))
        errors.append(
            abs(as_array(sampled_counts(adjacency, settings, 0)) - exact).sum() / exact.sum()
        )
    assert errors[1] < min(0.01, errors[0] / 4)


@pytest.mark.parametrize("shift", [1, 1.5])
@pytest.mark.parametrize("loops", [False, True])
def test_ppmi_matches_the_dense_formula(adjacency, shift, loops):
    walked = adjacency + loops * sparse.eye_array(adjacency.shape[0])
    p = counts_by_listing_all_walks(walked, 3, 2)
    p /= p.sum()
    with np.errstate(all="ignore"):
        expected = np.nan_to_num(np.log(p / np.outer(p.sum(1), p.sum(0)) / shift)).clip(0)
    found = nw.ppmi(adjacency, exact=True, shift=shift, self_loops=loops)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-10)


def test_walks_do_not_depend_on_threads_or_blocks(monkeypatch):
    adjacency, results = random_adjacency(900, 0.01, seed=0), []
    for n_threads, at_once in [(1, 2**28), (2, 2**28), (5, 2**28), (3, 50_000)]:
        monkeypatch.setattr(walks, "n_threads", lambda n=n_threads: n)
        monkeypatch.setattr(walks, "PAIRS_AT_ONCE", at_once)
        results.append(nw.ppmi(adjacency, max_per_row=20, random_state=4).toarray())
    assert all(np.array_equal(results[0], other) for other in results)
    assert not np.array_equal(
        results[0], nw.ppmi(adjacency, max_per_row=20, random_state=5).toarray()
    )


@given(st.integers(0, 99), st.integers(1, 12))
def test_the_cap_keeps_what_is_largest_in_both_row_and_column(seed, most):
    adjacency = random_adjacency(25, 0.3, seed)
    full = nw.ppmi(adjacency, exact=True, max_per_row=None).toarray()
    strong = full >= np.sort(full, axis=1)[:, [-most]]
    capped = nw.ppmi(adjacency, exact=True, max_per_row=most).toarray()
    np.testing.assert_allclose(capped, full * strong * strong.T)


def test_a_hub_stays_within_the_cap_and_its_exact_matrix_is_refused():
    n_nodes = 1_000_001
    ends = np.zeros(n_nodes - 1, dtype=int), np.arange(1, n_nodes)
    star = nw.Graph(sparse.coo_array((np.ones(n_nodes - 1), ends), (n_nodes, n_nodes)))
    found = nw.ppmi(star, walks_per_node=2, random_state=0)
    assert 0 < np.diff(found.indptr).max() <= 256
    with pytest.raises(nw.InputError, match=r"GB.*exact=False"):
        nw.ppmi(star, exact=True)


@pytest.mark.parametrize("exact", [False, True])
def test_no_edges_give_an_empty_matrix(exact):
    assert nw.ppmi(np.zeros((4, 4)), exact=exact).nnz == 0
