"""Reproduce the papers on GCN and DGCN. Name the parts to run, or none for all."""

import sys

import graphs
import numpy as np
from common import CITATIONS, citation, heading, percent, row
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import nodewave as nw

KIPF = {
    "hidden": (16,), "dropout": 0.5, "weight_decay": (5e-4, 0), "scaling": "sum", "bias": False,
}  # fmt: skip
ZHUANG = {
    "hidden": (32,), "dropout": 0.1, "weight_decay": 0, "scaling": None, "bias": False,
    "epochs": 300, "optimizer": "sgd", "learning_rate": 0.05, "loss": "squared_error",
    "consistency": 15, "walk_length": 2, "max_per_row": None,
}  # fmt: skip
KIPF_NELL = KIPF | {"hidden": (64,), "dropout": 0.1, "weight_decay": (1e-5, 0)}
SHARES = (0.01, 0.05, 0.10, 0.15, 0.20, 0.25)


def scores(kind, graph, train, validation, test, seeds, **settings):
    models = (kind(graph, random_state=seed, **settings) for seed in range(seeds))
    return percent([model.fit(*train, validation).score(*test) for model in models])


def public_line(title, kind, seeds, names=CITATIONS, **settings):
    data = map(citation, names)
    row(title, *(scores(kind, d.graph, *d[2:], seeds, **settings) for d in data))


def recipes():
    heading("The authors' recipes, 10 seeds, %", *CITATIONS)
    public_line("GCN", nw.GCN, 10, **KIPF)
    public_line("DGCN", nw.DGCN, 10, **ZHUANG)


def nell():
    """As in the papers, each node that is no entity gets a feature of its own."""
    arrays, (graph, *_) = np.load(graphs.path(graphs.FILES["nell"]["edges"])), graphs.load("nell")
    relations = np.setdiff1d(graph.ids, arrays["entity_nodes"])
    own = sparse.eye_array(graph.n_nodes, format="csr")[:, relations]
    graph = nw.Graph(graph.adjacency, sparse.hstack([graph.features, own]))
    splits = (arrays[f"idx_{name}"] for name in ("train", "val", "test"))
    data = graph, *((nodes, arrays["labels"][nodes]) for nodes in splits)
    heading("NELL, 3 seeds", "%")
    row("GCN, the authors' recipe", scores(nw.GCN, *data, 3, **KIPF_NELL))
    row("GCN", scores(nw.GCN, *data, 3))
    row("DGCN", scores(nw.DGCN, *data, 3))


def features_alone(graph, train, test):
    x = normalize(graph.features)
    model = LogisticRegression(C=100, max_iter=300).fit(x[graph.locate(train[0])], train[1])
    return model.score(x[graph.locate(test[0])], test[1])


def shares():
    """A share is of all nodes; the other labels are scored."""
    for name, n_draws in ("cora", 10), ("simplified_nell", 3):
        graph, nodes, labels = graphs.load(name)
        heading(f"{name}, {n_draws} draws", "Features alone", "GCN", "DGCN", "Its lead")
        for share in SHARES:
            found = []
            for seed in range(n_draws):
                train, test = graphs.draw(nodes, labels, seed, round(share * graph.n_nodes))
                models = (k(graph, random_state=0) for k in (nw.GCN, nw.DGCN))
                gcn, dgcn = (model.fit(*train).score(*test) for model in models)
                found.append([features_alone(graph, train, test), gcn, dgcn, dgcn - gcn])
            row(f"{share:.0%}", *map(percent, np.transpose(found)))


def settings():
    heading("DGCN with one change, 5 seeds, %", *CITATIONS[:2])
    changes = [{}, {"consistency": 0}]
    changes += [{"schedule": name} for name in ("linear", "sigmoid", "constant")]
    changes += [{"consistency": 15, "schedule": name} for name in ("gaussian", "constant")]
    changes += [{"walk_length": length} for length in (2, 5, 10)]
    changes += [{"walk_length": 10, "window": window} for window in (1, 5)]
    changes += [{"shift": shift} for shift in (5, 25)]
    for change in changes:
        public_line(change or "None", nw.DGCN, 5, CITATIONS[:2], **change)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("recipes", "nell", "shares", "settings"):
        globals()[part]()
