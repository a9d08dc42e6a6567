import numpy as np
import pytest
import torch
import torch_geometric
from conftest import dense_norm, random_adjacency
from scipy import sparse

import nodewave as nw
from nodewave.graph_ops.views import View
from nodewave.nn import GCNConv, Operator
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.targets.classes import Classes
from nodewave.targets.target import Labels
from nodewave.training.node_task import NodeTask, Objective
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import ramp


@pytest.mark.parametrize("n_out", [2, 9])
def test_layer_matches_the_dense_formula_and_pyg(adjacency, device, n_out):
    n_nodes = adjacency.shape[0]
    ours, theirs = GCNConv(5, n_out).double(), torch_geometric.nn.GCNConv(5, n_out).double()
    with torch.no_grad():
        theirs.lin.weight.copy_(ours.weight.T)
        theirs.bias.copy_(ours.bias.normal_())
    x = torch.rand(n_nodes, 5, dtype=torch.float64, requires_grad=True)
    grad, edges = torch.rand(n_nodes, n_out, dtype=torch.float64), adjacency.tocoo()

    def results(out, weight, bias):
        return [
            out.cpu(),
            *(g.cpu() for g in torch.autograd.grad(out.cpu(), [x, weight, bias], grad)),
        ]

    view = torch.tensor(dense_norm(adjacency.toarray() + np.eye(n_nodes)))
    formula = results(view @ x @ ours.weight + ours.bias, ours.weight, ours.bias)
    out = theirs(x, torch.tensor(np.array(edges.coords)).long(), torch.tensor(edges.data))
    peer = results(out, theirs.lin.weight, theirs.bias)
    peer[2] = peer[2].T
    ours.to(device)
    found = results(ours(x.to(device), Operator(nw.local_view(adjacency))), ours.weight, ours.bias)

    torch.testing.assert_close(found, formula)
    torch.testing.assert_close(found, peer)


@pytest.mark.parametrize("hidden", [(), (4,), (12, 3)])
@pytest.mark.parametrize("n_views", [1, 2])
@pytest.mark.parametrize("loss", ["cross_entropy", "squared_error"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_loss_and_gradients_match_the_dense_formula(device, hidden, n_views, loss, form):
    adjacency = random_adjacency(40, 0.05, seed=3)
    x = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
    information = nw.ppmi(adjacency, exact=True)
    labelled, weights = (
        Labels(Classes(np.arange(3)), np.array([3, 7, 8, 30]), np.array([0, 1, 2, 1])),
        np.array([1, 2, 3.0]),
    )
    network = NodeNetwork(Architecture((6, *hidden, 3), 0, 0), torch.Generator().manual_seed(0))
    for layer in network.layers:
        layer.bias.data += 0.1
    views = [View(adjacency, 1), View.of_ppmi(information)][:n_views]
    objective = Objective(
        weights,
        is_squared=loss == "squared_error",
        consistency=(lambda _: 2.5) if n_views == 2 else None,
    )
    task = NodeTask(network.to(device), form(x), views, objective, labelled)
    found = task.loss(network, None, *next(task.batches(0, np.random.default_rng(0))))

    def forward(matrix):
        h = torch.tensor(x).double()
        for layer in network.layers:
            logits = (
                torch.tensor(dense_norm(matrix)) @ h @ layer.weight.cpu().double()
                + layer.bias.cpu()
            )
            h = logits.relu()
        return logits.softmax(1)

    z, p = forward(adjacency.toarray() + np.eye(40)), information.toarray()
    shares = torch.tensor(weights[labelled.values] / weights[labelled.values].sum())
    if loss == "cross_entropy":
        expected = -shares @ z[labelled.positions, labelled.values].log()
    else:
        expected = (
            4 * shares @ (z[labelled.positions] - torch.eye(3)[labelled.values]).square().sum(1)
        )
    if n_views == 2:
        expected = expected + 2.5 * (z - forward(p + np.diag(p.sum(1) == 0))).square().sum() / 40

    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = (
        torch.autograd.grad(value, list(network.parameters())) for value in (found, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_copies_are_independent_layers():
    layer, operator = GCNConv(4, 3, copies=2), Operator(random_adjacency(9, 0.5, seed=0))
    x = torch.rand(9, 8)
    apart = [
        operator @ (x[:, 4 * i : 4 * i + 4] @ layer.weight[:, 3 * i : 3 * i + 3]) for i in range(2)
    ]
    torch.testing.assert_close(layer(x, operator), torch.cat(apart, 1))


@pytest.mark.parametrize(
    ("name", "peer"),
    [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW), ("sgd", torch.optim.SGD)],
)
def test_optimizers_match_torch(name, peer):
    ours, theirs = (torch.linspace(-1, 1, 6).view(2, 3).requires_grad_() for _ in range(2))
    extra = {"momentum": 0.9} if name == "sgd" else {}
    optimizer, other = (
        Optimizer(name, [(ours, 0.1)], **extra),
        peer([theirs], 0.05, weight_decay=0.1, **extra),
    )
    for _ in range(5):
        optimizer.step(ours.T.contiguous().sin().sum(), 0.05)
        other.zero_grad()
        theirs.sin().sum().backward()
        other.step()
    torch.testing.assert_close(ours, theirs)


def test_the_gaussian_ramp_is_the_authors():
    weight = ramp("gaussian", 15, 120)
    assert [weight(t) for t in (0, 60, 120, 299)] == pytest.approx([0.101, 4.298, 15, 15], abs=1e-3)


@pytest.mark.parametrize("curve", ["gaussian", "linear", "sigmoid"])
def test_ramps_rise_from_about_zero_to_their_height(curve):
    values = np.array([ramp(curve, 3, 50)(epoch) for epoch in range(80)])
    assert values[0] < 0.03 and values[-1] == 3 and (np.diff(values) >= 0).all()
