"""Untuned peers of the default method. Each returns its labels for the ``rest``."""

import numpy as np
import torch
from pyg_nodes import training_step
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import nodewave as nw


def pyg_gcn(graph, train, rest, seed):
    """GCN-64 for 200 epochs, as in PyG's example; without features, on the identity."""
    torch.manual_seed(seed)
    features = sparse.eye_array(graph.n_nodes) if graph.features is None else graph.features
    features = sparse.csr_array(features, dtype=np.float32)
    classes, codes = np.unique(train[1], return_inverse=True)
    views, known = [nw.local_view(graph.adjacency)], (graph.locate(train[0]), codes)
    net, views, step = training_step(features, views, known, 64, "csr", "csr")
    for _ in range(200):
        step()
    return classes[net.eval()(views)[0].argmax(1).cpu().numpy()[graph.locate(rest)]]


def logistic(graph, train, rest, seed):
    """Without features, on log degree."""
    degrees = np.log1p(np.diff(graph.adjacency.indptr))[:, None]
    x = degrees if graph.features is None else graph.features
    model = LogisticRegression(max_iter=1000).fit(x[graph.locate(train[0])], train[1])
    return model.predict(x[graph.locate(rest)])


PEERS = {"PyG GCN-64": pyg_gcn, "Logistic": logistic}
