"""Reproduce the paper on ChebNet: the model after its last epoch.

Name the parts to run, or none for all. ``--cuda`` takes minutes for five seeds; two cores take an
hour for two.
"""

import sys

import numpy as np
import torch
from common import DEVICE, PARTS, heading, row
from scipy import sparse
from signal_peers import cnn
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

import nodewave as nw
from nodewave.training.schedules import Plan

SEEDS = range(5 if DEVICE == "cuda" else 2)
FULL = {"filters": (32, 64), "n_terms": 25, "pool": 4, "hidden": (512,), "batch_size": 100}
GC10 = FULL | {"filters": (10,), "pool": 1, "hidden": ()}
PAPER = {
    "epochs": 20, "optimizer": "sgd", "learning_rate": 0.03, "rate_schedule": "exponential",
    "weight_decay": 5e-4, "batch_norm": False, "label_smoothing": 0, "init": "paper",
    "scaling": "max", "filter_dropout": 0,
}  # fmt: skip


def cell(score):
    scores = []
    for seed in SEEDS:
        scores.append(100 * score(seed))
        print(f"seed {seed}: {scores[-1]:.2f}", file=sys.stderr, flush=True)
    return f"{np.mean(scores):.2f} ± {np.std(scores):.2f}"


def chebnet(graph, train, test, **settings):
    model = nw.ChebNet(graph, device=DEVICE, validation_fraction=0, **settings)
    return cell(lambda seed: model.set_params(random_state=seed).fit(*train).score(*test))


def on_mnist(title, shape, rewire=None):
    """The paper's recipe has 55,000 training images, and ours all 60,000."""
    graph, train, test = nw.datasets.load_mnist()
    graph, fewer = rewire(graph) if rewire else graph, [part[5000:] for part in train]
    row(title, chebnet(graph, fewer, test, **shape, **PAPER), chebnet(graph, train, test, **shape))


def gc10():
    on_mnist("MNIST, GC10", GC10)


def full():
    on_mnist("MNIST, GC32-P4-GC64-P4-FC512", FULL)


def random():
    def rewire(graph):
        ends = np.random.default_rng(0).integers(784, size=(2, graph.n_edges))
        return nw.Graph(sparse.coo_array((sparse.triu(graph.adjacency).data, ends), (784, 784)))

    on_mnist("The same on a random graph", FULL, rewire)


def cnn_score(seed, as_published):
    _, train, test = nw.datasets.load_mnist()
    x, y, x_test, y_test = (torch.tensor(part, device=DEVICE) for part in (*train, *test))
    torch.manual_seed(seed)
    network = cnn(batch_norm=not as_published, dropout=0.25 * (not as_published)).to(DEVICE)
    dense = list(network[-1].parameters())
    groups = [{"params": dense}, {"params": network[:-1].parameters(), "weight_decay": 0}]
    if as_published:
        for part in network.parameters():
            if part.ndim > 1:
                torch.nn.init.trunc_normal_(part, std=0.1, a=-0.2, b=0.2)
            else:
                torch.nn.init.constant_(part, 0.1)
        x, y, epochs, rate = x[5000:], y[5000:], 20, Plan(20, 0.03, "exponential").rate
        optimizer = torch.optim.SGD(groups, momentum=0.9, weight_decay=5e-4, fused=True)
    else:
        epochs, rate = 10, Plan(10, 6e-3, "one_cycle").rate
        optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    loss = torch.nn.CrossEntropyLoss(label_smoothing=0.1 * (not as_published))
    for epoch in range(epochs):
        for index, batch in enumerate(torch.randperm(len(x), device=DEVICE).split(100)):
            for group in optimizer.param_groups:
                group["lr"] = rate(epoch + 100 * index / len(x))
            optimizer.zero_grad()
            loss(network(x[batch] / 255), y[batch]).backward()
            optimizer.step()
    with torch.no_grad():
        return (network.eval()(x_test / 255).argmax(1) == y_test).double().mean().item()


def ordinary():
    recipes = (cell(lambda seed, p=published: cnn_score(seed, p)) for published in (True, False))
    row("MNIST, the ordinary CNN", *recipes)


def news():
    graph, (x, y), (x_test, y_test) = nw.datasets.load_20news()
    shares = TfidfTransformer(norm="l1", use_idf=False).fit(x)
    shape = {"filters": (32,), "n_terms": 5, "pool": 1, "hidden": (), "batch_size": 100}
    paper = PAPER | {"optimizer": "adam", "learning_rate": 1e-3, "rate_schedule": "constant"}
    paper |= {"weight_decay": 0, "scaling": None, "init": "uniform"}
    scaled = (shares.transform(x), y), (shares.transform(x_test), y_test)
    published = chebnet(graph, *scaled, **shape, **paper)
    row("20 Newsgroups, GC32", published, chebnet(graph, (x, y), (x_test, y_test), **shape))
    row("The same, naive Bayes", f"{100 * MultinomialNB().fit(x, y).score(x_test, y_test):.2f}", "")


if __name__ == "__main__":
    heading(f"{len(SEEDS)} seeds, %", "The paper's recipe", "Ours")
    for part in PARTS or ("gc10", "full", "random", "ordinary", "news"):
        globals()[part]()
