"""The signal network on PyG's ChebConv and on torch's CSR product, and the ordinary CNN."""

from itertools import pairwise

import numpy as np
import torch
from pyg_nodes import csr_tensor, edge_index
from torch import nn
from torch_geometric.nn import ChebConv

import nodewave as nw


class PygFilter(nn.Module):
    """Signals are (batch, nodes, channels)."""

    node_axis = 1

    def __init__(self, adjacency, n_in, n_out, n_terms):
        super().__init__()
        self.conv, self.edges = ChebConv(n_in, n_out, n_terms), edge_index(adjacency)

    def forward(self, x):
        return self.conv(x, *self.edges, lambda_max=2.0)


class SymmetricProduct(torch.autograd.Function):
    """Spares torch from transposing the matrix on every backward pass."""

    @staticmethod
    def forward(ctx, matrix, x):
        ctx.matrix = matrix
        return matrix @ x

    @staticmethod
    def backward(ctx, grad):
        return None, ctx.matrix @ grad.contiguous()


class CsrFilter(nn.Module):
    """Signals are (nodes, batch, channels)."""

    node_axis = 0

    def __init__(self, adjacency, n_in, n_out, n_terms):
        super().__init__()
        self.laplacian, self.n_terms = csr_tensor(nw.scaled_laplacian(adjacency)), n_terms
        self.linear = nn.Linear(n_terms * n_in, n_out)

    def forward(self, x):
        terms = [x.flatten(1), SymmetricProduct.apply(self.laplacian, x.flatten(1))]
        while len(terms) < self.n_terms:
            terms.append(2 * SymmetricProduct.apply(self.laplacian, terms[-1]) - terms[-2])
        return self.linear(torch.cat([term.view_as(x) for term in terms], dim=2))


class GraphNet(nn.Module):
    """Filters on the real nodes only, pooled through a gather table."""

    def __init__(self, kind, graph, filters, n_terms, pool, hidden, n_channels=1, n_classes=10):
        super().__init__()
        step = pool.bit_length() - 1
        coarsening, self.axis = nw.coarsen(graph, step * len(filters), 0), kind.node_axis
        self.filters, self.tables = nn.ModuleList(), []
        for depth, widths in enumerate(pairwise([n_channels, *filters])):
            self.filters.append(kind(coarsening.graphs[depth * step].adjacency, *widths, n_terms))
            table = coarsening.clusters(depth * step, (depth + 1) * step)
            self.tables.append(torch.tensor(np.where(table < 0, table[:, :1], table)))
        self.head = head([coarsening.graphs[-1].n_nodes * filters[-1], *hidden, n_classes])

    def forward(self, x):
        x = x.transpose(0, 1).contiguous() if self.axis == 0 else x
        for layer, table in zip(self.filters, self.tables):
            x = layer(x)
            if table.shape[1] > 1:
                x = x.index_select(self.axis, table.flatten()).unflatten(self.axis, table.shape)
                x = x.max(self.axis + 1).values
            x = x.relu()
        return self.head((x.transpose(0, 1) if self.axis == 0 else x).flatten(1))


def head(sizes):
    layers = [nn.Linear(*sizes[:2])]
    for pair in pairwise(sizes[1:]):
        layers += [nn.ReLU(), nn.Dropout(0.5), nn.Linear(*pair)]
    return nn.Sequential(*layers)


def cnn(batch_norm=False, dropout=0):
    """C32-P4-C64-P4-FC512, in the faster memory layout. It takes (batch, 784, 1)."""
    layers = [nn.Flatten(), nn.Unflatten(1, (1, 28, 28))]
    for n_in, n_out in (1, 32), (32, 64):
        layers += [nn.Conv2d(n_in, n_out, 5, padding=2), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(n_out)] * batch_norm + [nn.ReLU()]
    layers += [nn.Dropout(dropout)] if dropout else []
    network = nn.Sequential(*layers, nn.Flatten(), head([49 * 64, 512, 10]))
    return network.to(memory_format=torch.channels_last)


def training_step(network, signals, labels):
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    x, y = torch.tensor(signals).view(*signals.shape[:2], -1), torch.tensor(labels)

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        optimizer.step()

    return step
