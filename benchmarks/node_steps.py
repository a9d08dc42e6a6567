"""Time a training step of GCN and DGCN beside the fastest PyG set-up.

``--compile`` also tries torch.compile on GCN-16, and ``--cuda`` runs both sides on a GPU.
"""

import sys

import graphs
import numpy as np
import pyg_nodes
import torch
from common import CITATIONS, DEVICE, citation, fit_step_time, heading, row, step_time

import nodewave as nw
from nodewave.graph_ops.views import View


def peer_time(graph, views, train, hidden):
    times, most = {}, torch.get_num_threads()
    compiled = "--compile" in sys.argv and hidden == 16
    for set_up in pyg_nodes.set_ups(graph.features, len(views), compiled):
        *_, step = pyg_nodes.training_step(graph.features, views, train, hidden, *set_up)
        for n_threads in {1, most} if DEVICE == "cpu" else [most]:
            torch.set_num_threads(n_threads)
            times[*set_up, n_threads] = step_time(step, 0.5)
        torch.set_num_threads(most)
    best = min(times, key=times.get)
    return times[best], "{} features, {} edges, trimmed: {}, compiled: {}, threads: {}".format(
        *best
    )


def compare(name, model, train):
    graph, hidden = model.graph, model.hidden[0]
    views = [nw.local_view(graph)]
    if isinstance(model, nw.DGCN):
        views.append(
            View.of_ppmi(nw.ppmi(graph, self_loops=True, max_per_row=model.max_per_row)).matrix
        )
    ours, (theirs, set_up) = fit_step_time(model, *train), peer_time(graph, views, train, hidden)
    title = f"{type(model).__name__}-{hidden}, {name}"
    row(title, f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", f"{theirs / ours:.1f}×", set_up)


if __name__ == "__main__":
    heading("Step, ms", "nodewave", "PyG", "Ratio", "PyG's fastest set-up")
    for name in CITATIONS:
        data = citation(name)
        compare(name, nw.GCN(data.graph, hidden=(16,), epochs=600), data.train)
        compare(name, nw.DGCN(data.graph, hidden=(32,), epochs=100), data.train)
    arxiv, nodes, labels = graphs.load("arxiv")
    train = np.load(graphs.path(graphs.FILES["arxiv"]["edges"]))["idx_train"]
    features = np.random.default_rng(0).standard_normal((arxiv.n_nodes, 128), "f")
    model = nw.GCN(nw.Graph(arxiv.adjacency, features), epochs=100 if DEVICE == "cuda" else 15)
    compare("ogbn-arxiv, 128 random features", model, (nodes[train], labels[train].astype(int)))
