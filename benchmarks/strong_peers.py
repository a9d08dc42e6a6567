"""Four strong models of nodes, each tuned on a fifth of the known labels.

A peer is called as ``peer(inputs, known, y, seed)``, with the known nodes in random order and a row
of ``y`` for each: one-hot classes, 0/1 tags or a standardised number. It returns such rows for all.
"""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize, quantile_transform, scale
from torch import nn

LOSSES = {
    "class": F.cross_entropy,
    "number": F.mse_loss,
    "tags": F.binary_cross_entropy_with_logits,
}


def adjacencies(edges, ids, directed):
    """Return the undirected adjacency, and one adjacency for each direction and type of edge."""
    edges = edges[edges["source"] != edges["target"]]

    def adjacency(table):
        ends = tuple(ids.get_indexer(table[end]) for end in ("source", "target"))
        return sparse.csr_array((np.ones(len(table), "f"), ends), (len(ids),) * 2)

    groups = [edges]
    if "type" in edges:  # rare types have too few edges to learn from, so they are pooled
        is_common = edges["type"].isin(edges["type"].value_counts().index[:7])
        groups = [group for _, group in edges.groupby(edges["type"].where(is_common, ""))]
    typed = [adjacency(group) for group in groups]
    relations = typed + [a.T for a in typed] if directed else [a + a.T for a in typed]
    return sum(a + a.T for a in typed).sign(), [a.tocsr().sign() for a in relations]


def components(matrix, n_components, n_iter=5):
    if not matrix.shape[1]:
        return matrix.toarray()
    svd = TruncatedSVD(n_components, n_iter=n_iter, random_state=0)
    return svd.fit_transform(matrix).astype(float)


class Inputs:
    """What the peers derive from the tables alone, once for all draws of labels."""

    def __init__(self, edges, table, words, directed, task):
        self.n_nodes, self.task = len(table), task
        self.adjacency, relations = adjacencies(edges, pd.Index(table["id"]), directed)
        self.means = [normalize(relation, "l1") for relation in relations]
        self.looped = self.adjacency + sparse.eye_array(self.n_nodes, dtype="f")
        root = sparse.diags_array(self.looped.sum(axis=1) ** -0.5)
        self.symmetric = sparse.csr_array(root @ self.looped @ root)
        self.degrees = np.log1p([relation.sum(axis=1) for relation in relations]).T

        columns = table.drop(columns=["id", "label"])
        self.columns = (pd.get_dummies(columns) if columns.shape[1] else columns).to_numpy("f")
        self.has_words, nothing = words is not None, np.empty((self.n_nodes, 0), "f")
        self.words = normalize(words) if self.has_words else sparse.csr_array(nothing)
        self.topics = components(self.words, 128)
        self.spectral_embedding = (
            nothing if self.has_words else scale(normalize(components(self.symmetric, 64, 20)))
        )

        self.dense = np.hstack([self.columns, self.degrees])
        for column in self.dense.T:
            column[np.isnan(column)] = np.nanmedian(column)
            if len(np.unique(column)) > 2:  # heavy tails would swamp a network
                options = {"n_quantiles": 200, "output_distribution": "normal", "random_state": 0}
                column[:] = quantile_transform(column[:, None], **options)[:, 0].clip(-3, 3)
        if self.has_words:
            self.dense *= 0.1  # a row of words has length 1
        elif self.columns.shape[1] < 5:
            self.dense = np.hstack([self.dense, self.spectral_embedding])


def hold_out(known, y):
    cut = 4 * len(known) // 5
    return (known[:cut], y[:cut]), (known[cut:], y[cut:])


def scatter(inputs, nodes, values):
    """Put the values in their nodes' rows, with a last column that marks those rows."""
    placed = np.zeros((inputs.n_nodes, values.shape[1] + 1), "f")
    placed[nodes, :-1], placed[nodes, -1] = values, 1
    return placed


def diffuse(inputs, start, alpha, n_steps):
    """Return the sum of ``(alpha S)^k start`` for ``k`` up to ``n_steps``."""
    total, term = start.copy(), start
    for _ in range(n_steps):
        term = alpha * (inputs.symmetric @ term)
        total += term
    return total


def nearby_labels(inputs, nodes, y):
    """Return the labels' means, and the mass of labels, at one hop, two hops and further."""
    placed = scatter(inputs, nodes, y)
    masses = [mean @ placed for mean in inputs.means]
    masses += [inputs.symmetric @ (inputs.symmetric @ placed), diffuse(inputs, placed, 0.8, 10)]
    with np.errstate(invalid="ignore"):  # LightGBM reads 0 / 0 as missing, which it is
        for mass in masses:
            mass[:, :-1] /= mass[:, -1:]
    return np.hstack(masses)


def aggregates(inputs):
    own = np.hstack([inputs.columns, inputs.topics[:, :64]])
    mean, width = normalize(inputs.adjacency, "l1"), 256 // len(inputs.means)
    nodes, neighbors = inputs.adjacency.nonzero()
    around = pd.DataFrame(own[neighbors, :32]).groupby(nodes)
    extremes = (part.reindex(range(inputs.n_nodes)) for part in (around.min(), around.max()))
    by_relation = (relation @ own[:, :width] for relation in inputs.means)
    structure = inputs.degrees, mean @ inputs.degrees, inputs.spectral_embedding[:, :32]
    return np.hstack([own, *by_relation, mean @ (mean @ own), *extremes, *structure], dtype="f")


def boosted_trees(inputs, known, labels, seed):
    """LightGBM on a node's features, its neighbours' aggregates and its neighbours' labels."""
    (train, y), (valid, y_valid) = hold_out(known, labels)
    labels = nearby_labels(inputs, train, y)
    for others, fold in KFold(10).split(train):  # or a node's label would come back to it
        labels[train[fold]] = nearby_labels(inputs, train[others], y[others])[train[fold]]
    x = np.hstack([aggregates(inputs), labels])
    settings = {
        "num_iterations": 600,
        "early_stopping_round": 25,
        "learning_rate": 0.07,
        "min_data_in_leaf": 20 if len(train) >= 500 else 5,
        "feature_fraction": 0.3,
        "lambda_l2": 1,
        "max_bin": 63,
        "seed": seed,
        "verbose": -1,
    }

    def fit(y, y_valid, **objective):
        data, held = lightgbm.Dataset(x[train], y), lightgbm.Dataset(x[valid], y_valid)
        return lightgbm.train(settings | objective, data, valid_sets=[held]).predict(x)

    if inputs.task == "class":
        return fit(y.argmax(1), y_valid.argmax(1), objective="multiclass", num_class=y.shape[1])
    objective = "binary" if inputs.task == "tags" else "regression"
    return np.column_stack([fit(*pair, objective=objective) for pair in zip(y.T, y_valid.T)])


class SciPyProduct(torch.autograd.Function):
    """``matrix @ x`` for a SciPy matrix, whose transpose costs nothing."""

    @staticmethod
    def forward(ctx, matrix, x):
        ctx.transpose = matrix.T
        return torch.as_tensor(matrix @ x.numpy(force=True))

    @staticmethod
    def backward(ctx, grad):
        return None, torch.as_tensor(ctx.transpose @ grad.numpy())


class ResidualNet(nn.Module):
    """Blocks ``H + relu(norm([H, A₁ H, A₂ H, …] W))`` over the operators ``Aᵢ``."""

    def __init__(self, inputs, n_outputs, operators, n_blocks, first_operator=None, hidden=64):
        super().__init__()
        self.operators, self.first_operator = operators, first_operator
        self.dense, self.words = torch.tensor(inputs.dense, dtype=torch.float32), inputs.words
        self.keep = 0.5 if inputs.has_words else 0.8
        self.embedding = nn.Parameter(torch.randn(self.words.shape[1], hidden) / 10)
        self.encoder = nn.Linear(self.dense.shape[1], hidden)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Linear((len(operators) + 1) * hidden, hidden), nn.LayerNorm(hidden), nn.ReLU()
            )
            for _ in range(n_blocks)
        )
        self.head = nn.Linear(hidden, n_outputs)

    def dropout(self, x):
        return x * (torch.rand(x.shape) < self.keep) / self.keep if self.training else x

    def forward(self):
        words = self.words.copy()
        words.data = self.dropout(torch.as_tensor(words.data)).numpy()
        x = self.encoder(self.dense) + SciPyProduct.apply(words, self.embedding)
        if self.first_operator is not None:
            x = SciPyProduct.apply(self.first_operator, x)
        for block in self.blocks:
            messages = [SciPyProduct.apply(operator, x) for operator in self.operators]
            x = x + self.dropout(block(torch.hstack([x, *messages])))
        return self.head(x)


def fit_network(inputs, known, labels, seed, *architecture):
    """Return the answers of the epoch with the least loss on the held-out labels."""
    torch.manual_seed(seed)
    net = ResidualNet(inputs, labels.shape[1], *architecture)
    loss = LOSSES[inputs.task]
    (train, y), (valid, y_valid) = hold_out(
        torch.tensor(known), torch.tensor(labels, dtype=torch.float32)
    )
    decay = 5e-4 if inputs.has_words else 1e-5
    optimizer = torch.optim.Adam(net.parameters(), 0.01, weight_decay=decay, fused=True)
    losses = []
    while len(losses) < 133 and (not losses or len(losses) - np.argmin(losses) < 15):
        for _ in range(3):
            optimizer.zero_grad()
            loss(net.train()()[train], y).backward()
            optimizer.step()
        with torch.no_grad():
            logits = net.eval()()
        losses.append(loss(logits[valid], y_valid).item())
        if losses[-1] == min(losses):
            best = logits
    return (best.softmax(1) if inputs.task == "class" else best).numpy()


def residual_gcn(inputs, *draw):
    return fit_network(inputs, *draw, [inputs.symmetric], 2, inputs.symmetric)


def relational_sage(inputs, *draw):
    """GraphSAGE (Hamilton et al. 2017), with separate weights by direction and type of edge."""
    return fit_network(inputs, *draw, inputs.means, 2 if inputs.has_words else 4)


def correct_and_smooth(inputs, known, labels, seed):
    """Correct and Smooth (Huang et al. 2021) over ridge regression on ``[X, S² X]``."""
    x = scale(np.hstack([inputs.dense, inputs.topics, inputs.spectral_embedding], dtype=float))
    x = np.hstack([x, inputs.symmetric @ (inputs.symmetric @ x)])
    mean = normalize(inputs.looped, "l1")

    def predict(nodes, y, penalty, alpha, smoothing):
        scores = Ridge(penalty * len(nodes)).fit(x[nodes], y).predict(x).reshape(len(x), -1)
        if alpha:
            errors = diffuse(inputs, scatter(inputs, nodes, y - scores[nodes]), alpha, 20)
            scores += errors[:, :-1] / (0.05 + errors[:, -1:])  # less, far from any label
        scores[nodes] = y
        return scores + smoothing * (mean @ scores - scores)

    train, (valid, y_valid) = hold_out(known, labels)
    best = min(
        itertools.product((0.003, 0.1, 1, 10), (0, 0.5, 0.9), (0, 0.6)),
        key=lambda settings: np.square(predict(*train, *settings)[valid] - y_valid).sum(),
    )
    return predict(known, labels, *best)


PEERS = {
    "LightGBM": boosted_trees,
    "Residual GCN": residual_gcn,
    "GraphSAGE": relational_sage,
    "Correct and Smooth": correct_and_smooth,
}
