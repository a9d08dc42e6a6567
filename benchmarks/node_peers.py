"""The four peers of the default method. Each returns its labels for the ``rest``."""

import numpy as np
import torch
import torch.nn.functional as F
from pyg_nodes import SymmetricProduct, csr_tensor
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sknetwork.classification import DiffusionClassifier, PageRankClassifier
from torch_geometric.nn import GCNConv

import nodewave as nw


class SparseInput(torch.autograd.Function):
    """Dropout on sparse features, times a weight. Torch's own backward pass sorts on every step."""

    @staticmethod
    def forward(ctx, weight, x, mirror, order):
        values = x.values() * (torch.rand(len(order)) < 0.5) * 2
        ctx.mirror = torch.sparse_csr_tensor(
            mirror.crow_indices(), mirror.col_indices(), values[order], mirror.shape
        )
        return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape) @ weight

    @staticmethod
    def backward(ctx, grad):
        return ctx.mirror @ grad, None, None, None


class QuickGCNConv(GCNConv):
    def message_and_aggregate(self, adj_t, x):
        return SymmetricProduct.apply(adj_t, x)


def pyg_gcn(graph, train, rest, seed):
    """GCN-64 for 200 epochs, as in PyG's example; without features, on the identity."""
    torch.manual_seed(seed)
    features = sparse.eye_array(graph.n_nodes) if graph.features is None else graph.features
    features = sparse.csr_array(features, dtype=np.float32)
    numbered = sparse.csr_array(
        (np.arange(features.nnz), features.indices, features.indptr), features.shape
    ).T.tocsr()
    x, mirror, order = csr_tensor(features), csr_tensor(numbered), torch.tensor(numbered.data)
    view, (classes, codes) = (
        csr_tensor(nw.local_view(graph.adjacency)),
        np.unique(train[1], return_inverse=True),
    )
    first = QuickGCNConv(features.shape[1], 64, normalize=False)
    second = QuickGCNConv(64, len(classes), normalize=False)
    optimizer = torch.optim.Adam(
        [*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4, fused=True
    )
    rows = torch.tensor(graph.locate(train[0]))

    def forward(training):
        weight = first.lin.weight.T.contiguous()
        projected = SparseInput.apply(weight, x, mirror, order) if training else x @ weight
        hidden = (first.message_and_aggregate(view, projected) + first.bias).relu()
        return second(hidden * (torch.rand(hidden.shape) < 0.5) * 2 if training else hidden, view)

    for _ in range(200):
        optimizer.zero_grad()
        F.cross_entropy(forward(True)[rows], torch.tensor(codes)).backward()
        optimizer.step()
    return classes[forward(False).argmax(1).numpy()[graph.locate(rest)]]


def logistic(graph, train, rest, seed):
    """Without features, on log degree."""
    degrees = np.log1p(np.diff(graph.adjacency.indptr))[:, None]
    x = degrees if graph.features is None else graph.features
    model = LogisticRegression(max_iter=1000).fit(x[graph.locate(train[0])], train[1])
    return model.predict(x[graph.locate(rest)])


def _spreading(kind):
    def peer(graph, train, rest, seed):
        classes, codes = np.unique(train[1], return_inverse=True)
        known = dict(zip(graph.locate(train[0]).tolist(), codes.tolist()))
        found = kind().fit_predict(sparse.csr_matrix(graph.adjacency, copy=True), known)
        return classes[np.where(found < 0, np.bincount(codes).argmax(), found)[graph.locate(rest)]]

    return peer


PEERS = {
    "PyG GCN-64": pyg_gcn,
    "Logistic": logistic,
    "PageRank": _spreading(PageRankClassifier),
    "Diffusion": _spreading(DiffusionClassifier),
}
