"""Three ways to train GCN-64 in batches, with one loop and 400 steps of 256 labels or so.

All predict with the whole graph. nodewave ships the first.
"""

import time

import graphs
import numpy as np
import torch
from common import heading, row
from nodewave.training.node_outputs import node_outputs
from planted import planted
from scipy import sparse

import nodewave as nw
from nodewave.graph_ops.sampling import layer_blocks
from nodewave.graph_ops.views import View
from nodewave.linalg.rows import held
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.nn.operator import as_input
from nodewave.training.schedules import one_cycle


def neighbourhoods(graph, view, labelled, rng):
    while True:
        batch = rng.permutation(labelled)[:256]
        (blocks,), nodes = layer_blocks([view], batch, 2, int(rng.integers(2**62)))
        yield batch, blocks, nodes


def clusters(graph, view, labelled, rng):
    """A batch is a quarter of the clusters of about 100 nodes that Graclus finds."""
    parts = np.arange(graph.n_nodes)
    for parents in nw.coarsen(graph, 7, 0).parents:
        parts = parents[parts]
    while True:
        nodes = np.flatnonzero((rng.random(parts.max() + 1) < 0.25)[parts])
        block, is_known = View(graph.adjacency[nodes][:, nodes], 1).matrix, np.isin(nodes, labelled)
        yield nodes[is_known], [block, block[is_known]], nodes


def top_rows(graph, view, labelled, rng):
    """Each row of the view is cut, once, to its 32 largest entries and scaled back to its sum."""
    whole = view.matrix
    owners = np.repeat(np.arange(graph.n_nodes), np.diff(whole.indptr))
    order = np.lexsort((-whole.data, owners))
    kept = order[np.arange(whole.nnz) - whole.indptr[owners] < 32]
    top = sparse.csr_array((whole.data[kept], (owners[kept], whole.indices[kept])), whole.shape)
    top = sparse.csr_array(sparse.diags_array(whole.sum(axis=1) / top.sum(axis=1)) @ top)
    while True:
        nodes = batch = rng.permutation(labelled)[:256]
        blocks = []
        for _ in range(2):
            block = top[nodes]
            blocks.insert(0, block[:, nodes := np.unique(block.indices)])
        yield batch, blocks, nodes


def fit(kind, graph, codes, labelled):
    model = nw.GCN(graph, epochs=1).fit(graph.ids[labelled], codes[labelled])
    x, view, start = model._inputs().full, View(graph.adjacency, 1), time.perf_counter()
    shape = Architecture((x.shape[1], 64, codes.max() + 1), 0.6, 0.6)
    network, rng = NodeNetwork(shape, torch.Generator().manual_seed(0)), np.random.default_rng(0)
    decay = 3 / len(labelled) / shape.sizes[-1]
    optimizer = torch.optim.Adam(network.parameters(), weight_decay=decay, fused=True)
    for step, (batch, blocks, nodes) in zip(range(400), kind(graph, view, labelled, rng)):
        optimizer.param_groups[0]["lr"] = 0.04 * one_cycle(step / 400)
        optimizer.zero_grad()
        operators = [list(map(nw.nn.Operator, blocks))]
        (logits,) = network(as_input(x[nodes], network.device), operators, rng)
        torch.nn.functional.cross_entropy(logits, torch.tensor(codes[batch])).backward()
        optimizer.step()
    is_right = held(node_outputs(network, x, view)).argmax(axis=1) == codes
    return f"{100 * np.delete(is_right, labelled).mean():.1f} ({time.perf_counter() - start:.0f} s)"


def cases():
    for name in "pubmed", "coauthor":
        graph, _, labels = graphs.load(name)
        yield (
            name,
            graph,
            labels.astype(int),
            np.random.default_rng(9).permutation(len(labels))[:500],
        )
    ends, features, codes = planted(300_000, seed=9)
    adjacency = sparse.coo_array((np.ones(len(ends[0])), ends), (len(codes),) * 2)
    yield "300,000 planted nodes", nw.Graph(adjacency, features), codes, np.arange(3000)


if __name__ == "__main__":
    heading("%; seconds", "Sampled neighbourhoods", "Clusters", "Top-32 rows")
    for name, *data in cases():
        row(name, *(fit(kind, *data) for kind in (neighbourhoods, clusters, top_rows)))
