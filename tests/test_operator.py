import copy
import threading
import time

import numpy as np
import pytest
import torch
from conftest import random_adjacency
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nodewave as nw
from nodewave.linalg.sparse_kernel import multiply_rows
from nodewave.nn import Operator, backend
from nodewave.nn.dropout import draw_seed, dropout


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 150), st.sampled_from(["f", "d"]))
def test_product_and_gradient_match_dense_at_any_width(n_rows, n_columns, width, dtype):
    matrix = sparse.random_array((n_rows, n_columns), density=0.3, rng=width)
    rng = np.random.default_rng(0)
    x = torch.tensor(rng.normal(size=(n_columns, width)).astype(dtype), requires_grad=True)
    grad = rng.normal(size=(n_rows, width)).astype(dtype)

    out = Operator(matrix) @ x
    out.backward(torch.tensor(grad))

    atol = 1e-5 if dtype == "f" else 1e-12
    np.testing.assert_allclose(out.detach(), matrix.toarray() @ x.detach().numpy(), atol=atol)
    np.testing.assert_allclose(x.grad, matrix.toarray().T @ grad, atol=atol)


def test_first_and_second_gradients_match_finite_differences(adjacency, device):
    operator = Operator(sparse.triu(adjacency)).to(device)
    x = torch.rand(3, 2, adjacency.shape[0], dtype=torch.float64, device=device).permute(2, 0, 1)
    assert torch.autograd.gradcheck(lambda x: operator @ x, x.requires_grad_())
    assert torch.autograd.gradgradcheck(lambda x: (operator @ x) ** 2, x)


@pytest.mark.parametrize("shares_threads", [True, False])
def test_threads_change_nothing(monkeypatch, shares_threads):
    matrix, calls = random_adjacency(500, 0.05, seed=0), []

    def noting(*arguments):
        calls.append(threading.get_ident())
        time.sleep(0.02)  # so that the other thread gets its turn
        multiply_rows(*arguments)

    monkeypatch.setattr("nodewave.nn.operator.multiply_rows", noting)
    x, found = torch.rand(500, 40), torch.full((500, 40), torch.nan)
    alone = Operator(matrix) @ x
    monkeypatch.setattr(backend, "SMALL_WORK", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    if not shares_threads:
        monkeypatch.setattr(backend, "openmp_team", lambda: None)
    assert torch.equal(Operator(matrix).multiply(x, out=found), alone)
    assert len(calls) == 3 and len(set(calls[1:])) == 2
    np.testing.assert_allclose(found, matrix @ x.numpy(), atol=1e-5)


def test_sparse_dropout_uses_one_mask_forward_and_backward(device):
    matrix = sparse.random_array((60, 50), density=0.5, rng=0)
    identity = torch.eye(50, dtype=torch.float64, device=device, requires_grad=True)
    grad = torch.rand(60, 50, dtype=torch.float64, device=device)

    dropped = Operator(matrix).dropped_product(identity, 0.3, seed=0)
    dropped.backward(grad)

    kept = dropped.detach().cpu().numpy()
    assert np.count_nonzero(kept) / matrix.nnz == pytest.approx(0.7, abs=0.04)
    np.testing.assert_allclose(kept[kept != 0], matrix.toarray()[kept != 0] / 0.7)
    np.testing.assert_allclose(identity.grad.cpu(), kept.T @ grad.cpu().numpy())


@pytest.mark.parametrize("relu", [False, True])
def test_dropout_gradient_matches_finite_differences(device, relu):
    x = torch.linspace(-1, 1, 40, dtype=torch.float64, device=device).view(8, 5).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: dropout(x, 0.4, 1, relu=relu), x)


def test_dropout_masks_are_independent_across_places_and_calls():
    rng = np.random.default_rng(0)
    masks = np.array(
        [dropout(torch.ones(64), 0.25, draw_seed(rng)).numpy() > 0 for _ in range(4000)]
    )
    np.testing.assert_allclose(masks.mean(axis=0), 0.75, atol=0.03)
    np.testing.assert_allclose(np.corrcoef(masks.T), np.eye(64), atol=0.08)


def test_wrong_shapes_and_bad_indices_are_refused():
    with pytest.raises(nw.InputError, match="3 nodes"):
        Operator(np.eye(3)) @ torch.ones(4, 2)
    broken = sparse.csr_array(np.eye(3))
    broken.indices[0] = 99
    for make in (Operator, nw.Graph):
        with pytest.raises(nw.InputError, match="not a valid sparse matrix"):
            make(broken)


def test_a_used_operator_can_be_copied(device):
    operator, x = Operator(np.eye(3) * 2), torch.ones(3, device=device)
    assert torch.equal(operator @ x, copy.deepcopy(operator) @ x)


def test_an_unsorted_matrix_is_left_as_it_is_and_gives_the_right_gradient(device):
    matrix = sparse.csr_array(([2.0, 1, 4, 3], [1, 0, 1, 0], [0, 2, 4]))
    operator, x = Operator(matrix), torch.eye(2, device=device, requires_grad=True)
    assert not operator.T.is_symmetric and not operator.is_symmetric
    (grad,) = torch.autograd.grad(operator.dropped_product(x, 1e-9, 5), x, x.detach())
    assert grad.tolist() == [[1, 3], [2, 4]] and matrix.indices.tolist() == [1, 0, 1, 0]


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("form", [{}, {"layout": torch.sparse_csr}, {"dense_dim": 1}])
def test_sparse_tensors_serve_as_matrices(adjacency, form):
    matrix = torch.tensor(adjacency.toarray())
    tensor = matrix.to_sparse(**form)
    graph = nw.Graph(tensor, tensor)
    assert torch.equal(Operator(tensor) @ torch.eye(len(matrix)).double(), matrix)
    np.testing.assert_array_equal(graph.adjacency.toarray(), matrix)
    np.testing.assert_allclose(sparse.csr_array(graph.features).toarray(), matrix, rtol=1e-6)
