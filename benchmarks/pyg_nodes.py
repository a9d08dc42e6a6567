"""GCN and DGCN on PyTorch Geometric, in every set-up that may be the fastest.

The form ``"index"`` is PyG's own message passing. The form ``"csr"`` keeps PyG's layers, but
multiplies by matrices whose transposes are cached. With ``trim``, a GCN trains on the labelled
nodes' receptive field alone, which gives the same gradients.
"""

import warnings
from functools import cache, cached_property

import numpy as np
import torch
import torch.nn.functional as F
from common import DEVICE
from scipy import sparse
from torch_geometric.nn import GCNConv

warnings.simplefilter("ignore", UserWarning)


def csr_tensor(matrix):
    values = torch.tensor(matrix.data, dtype=torch.float32)
    return torch.sparse_csr_tensor(
        torch.tensor(matrix.indptr), torch.tensor(matrix.indices), values, matrix.shape
    )


def edge_index(matrix):
    entries = matrix.tocoo()
    index = torch.tensor(np.array(entries.coords), dtype=torch.int64)
    return index, torch.tensor(entries.data, dtype=torch.float32)


def dropout(x):
    """Drop half of the entries. A CPU draws random numbers slowly, so each one serves 64."""
    if x.is_cuda or torch.compiler.is_compiling():
        return F.dropout(x, 0.5)
    words = torch.empty(x.numel() // 64 + 1, dtype=torch.int64).random_(-(2**63), None)
    bits = np.unpackbits(words.numpy().view(np.uint8), count=x.numel())
    return x * torch.from_numpy(bits).view(x.shape).float().mul_(2)


class Sparse:
    """A CSR matrix that is transposed once. Torch's own backward pass sorts on every step."""

    def __init__(self, matrix, is_symmetric=False):
        self.matrix, self.is_symmetric = matrix, is_symmetric
        self.values = torch.tensor(matrix.data, dtype=torch.float32, device=DEVICE)
        self.indptr = torch.tensor(matrix.indptr, device=DEVICE)
        self.indices = torch.tensor(matrix.indices, device=DEVICE)

    @cached_property
    def transposed(self):
        """The transpose, and where each of its entries lies in the matrix."""
        pattern = self.matrix.indices, self.matrix.indptr
        numbered = sparse.csr_array((np.arange(self.matrix.nnz), *pattern), self.matrix.shape)
        order = (transpose := numbered.T.tocsr()).data
        transpose.data = self.matrix.data[order]
        return Sparse(transpose), torch.tensor(order, device=DEVICE)

    def times(self, x, values=None):
        values, x = self.values if values is None else values, x.detach().contiguous()
        if x.is_cuda:
            return torch.sparse_csr_tensor(self.indptr, self.indices, values, self.matrix.shape) @ x
        # The same product, but on a CPU several times as fast as torch's sparse tensors.
        return F.embedding_bag(
            self.indices,
            x,
            self.indptr,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )


class Product(torch.autograd.Function):
    """``matrix @ x``, with other ``values`` in the matrix if they are given."""

    @staticmethod
    def forward(ctx, matrix, x, values=None):
        ctx.matrix, ctx.values = matrix, values
        return matrix.times(x, values)

    @staticmethod
    def backward(ctx, grad):
        if ctx.matrix.is_symmetric:
            return None, ctx.matrix.times(grad), None
        transpose, order = ctx.matrix.transposed
        values = None if ctx.values is None else ctx.values.index_select(0, order)
        return None, transpose.times(grad, values), None


def inputs(features, layout):
    if layout == "csr":
        return Sparse(features)
    return torch.tensor(
        features.toarray() if sparse.issparse(features) else features, device=DEVICE
    )


def receptive_field(view, nodes):
    """Return the nodes within two hops, and the block of the view that each layer needs.

    This is ``k_hop_subgraph`` with ``trim_to_layer``, but keeps the whole graph's normalisation.
    """
    blocks = []
    for _ in range(2):
        rows = view[nodes]
        nodes = np.flatnonzero(np.bincount(rows.indices))
        blocks.insert(0, Sparse(rows[:, nodes]))
    return nodes, blocks


def aggregate(layer, edges, x):
    if isinstance(edges, Sparse):
        return Product.apply(edges, x) + layer.bias
    return layer.propagate(edges[0], x=x, edge_weight=edges[1]) + layer.bias


class Net(torch.nn.Module):
    """Two layers over views that were normalised beforehand, which is what ``cached`` does."""

    def __init__(self, features, hidden, n_classes, layout):
        super().__init__()
        self.first = GCNConv(features.shape[1], hidden, normalize=False)
        self.second = GCNConv(hidden, n_classes, normalize=False)
        self.x = inputs(features, layout)

    def dropped(self, x):
        return dropout(x) if self.training else x

    def forward(self, views, x=None):
        """Return the logits of each view, which is a pair: the edges of either layer."""
        x, outputs = self.x if x is None else x, []
        # As in nodewave, the views share the features' dropout and projection.
        if isinstance(x, Sparse):
            projected = Product.apply(x, self.first.lin.weight.T, self.dropped(x.values))
        else:
            projected = self.first.lin(self.dropped(x))
        for lower, upper in views:
            hidden = self.dropped(aggregate(self.first, lower, projected).relu_())
            outputs.append(aggregate(self.second, upper, self.second.lin(hidden)))
        return outputs


def training_step(features, views, train, hidden, layout, form, trim=True, compiled=False):
    """Return the network, its views of the whole graph, and a function that takes one step."""
    trim = trim and form == "csr" and len(views) == 1  # DGCN's loss reads every node
    with torch.device(DEVICE):
        nodes, labels = map(torch.tensor, train)
        net = Net(features, hidden, int(labels.max()) + 1, layout)
        whole = [
            (Sparse(view, is_symmetric=True) if form == "csr" else edge_index(view),) * 2
            for view in views
        ]
    optimizer = torch.optim.Adam(net.parameters(), 0.01, weight_decay=5e-4, fused=True)
    forward = (
        torch.compile(net, mode="reduce-overhead" if DEVICE == "cuda" else None)
        if compiled
        else net
    )

    @cache  # on the first step, so that a network that only predicts does not pay for it
    def trimmed():
        field, blocks = receptive_field(views[0], train[0])
        return [blocks], inputs(features[field], layout)

    def step():
        if compiled:
            torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        outputs = forward(*trimmed()) if trim else forward(whole)
        loss = F.cross_entropy(outputs[0] if trim else outputs[0][nodes], labels)
        if len(outputs) == 2:
            loss = loss + (outputs[0].softmax(1) - outputs[1].softmax(1)).square().sum(1).mean()
        loss.backward()
        optimizer.step()

    return net, whole, step


def set_ups(features, n_views, compiled):
    """Return the choices of layout, form, trimming and compiling that are worth timing."""
    layouts = ["csr"] * sparse.issparse(features)
    layouts += ["dense"] * (DEVICE == "cuda" or not layouts)
    forms = [("index", False), ("csr", False)] + [("csr", True)] * (n_views == 1)
    plain = [(layout, *form, False) for layout in layouts for form in forms]
    return plain + [(layouts[-1], "index", False, True)] * compiled
