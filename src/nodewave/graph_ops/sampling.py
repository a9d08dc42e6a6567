"""The parts of a graph that a few nodes' outputs depend on: whole, or as a sample."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nodewave.graph_ops.views import View

REACH = 1024  # about as many nodes are sampled for one output, however deep the network is

Blocks = list[list[sparse.csr_array]]  # by view and by layer, the first layer first


def layer_blocks(
    views: Sequence[View], nodes: np.ndarray, depth: int, seed: int | None = None
) -> tuple[Blocks, np.ndarray]:
    """Return the matrices that lead to ``nodes`` in ``depth`` steps, and the nodes they start at.

    With a ``seed``, neighbours are sampled. All views share each layer's nodes.
    """
    most = None if seed is None else max(round(REACH ** (1 / max(depth, 2))), 3)
    blocks: Blocks = [[] for _ in views]
    wanted = [nodes] * len(views)
    for layer in range(depth):
        draws = None if seed is None else _draws(nodes, seed + layer)
        found, nodes = _narrowed([view.rows(own, most, draws) for view, own in zip(views, wanted)])
        for index, block in enumerate(found):
            blocks[index].insert(0, block)
            wanted[index] = np.where(np.bincount(block.indices, minlength=len(nodes)), nodes, -1)
    return blocks, nodes


def walk_blocks(
    views: Sequence[View], nodes: np.ndarray, hops: int, seed: int
) -> tuple[Blocks, np.ndarray]:
    """Estimate the rows of ``nodes`` in the mean of ``S⁰ … S^hops``, from random walks."""
    n_walks, means = max(REACH // 4 // hops, 8), []
    owners, repeats = np.divmod(np.arange(len(nodes) * n_walks), n_walks)
    for view in views:
        places, weights = [nodes[owners]], [np.full(len(owners), 1 / n_walks / (hops + 1))]
        for hop in range(hops):
            # A node's walks start evenly spread over its edges.
            draws = (_draws(places[-1], seed + hop) + repeats / n_walks) % 1
            step = view.rows(places[-1], 1, draws)
            moved = np.diff(step.indptr) > 0  # rounding may, very rarely, pick nothing
            places.append(places[-1].copy())
            weights.append(weights[-1] * moved)
            places[-1][moved] = step.indices
            weights[-1][moved] *= step.data
        entries = np.concatenate(weights), (np.tile(owners, hops + 1), np.concatenate(places))
        means.append(sparse.csr_array(entries, (len(nodes), view.n_nodes)))
    found, nodes = _narrowed(means)
    return [[block] for block in found], nodes


def _narrowed(blocks: list[sparse.csr_array]) -> tuple[list[sparse.csr_array], np.ndarray]:
    """Keep only the columns that any block uses, and return those too."""
    n_nodes, columns = blocks[0].shape[1], np.concatenate([block.indices for block in blocks])
    numbers = np.empty(n_nodes, dtype=np.int32)  # only the touched pages of it ever exist
    numbers[columns] = np.arange(len(columns))
    nodes = np.sort(columns[numbers[columns] == np.arange(len(columns))])
    numbers[nodes] = np.arange(len(nodes))
    return [
        sparse.csr_array((b.data, numbers[b.indices], b.indptr), (b.shape[0], len(nodes)))
        for b in blocks
    ], nodes


def _draws(nodes: np.ndarray, seed: int) -> np.ndarray:
    """Hash each node to a number below 1, so that its sample does not depend on its batch."""
    bits = nodes.astype(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for factor in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(factor)
    return (bits >> np.uint64(11)) * 2.0**-53
