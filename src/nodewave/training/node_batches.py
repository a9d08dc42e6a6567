"""What the node network is fed for some nodes' outputs or all, and the memory it takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodewave.graph_ops.sampling import layer_blocks, walk_blocks
from nodewave.graph_ops.views import View
from nodewave.linalg.matrices import Matrix, entries
from nodewave.linalg.rows import LazyRows, held
from nodewave.nn.backend import on_device
from nodewave.nn.node_network import NodeNetwork
from nodewave.nn.operator import Operator, as_input
from nodewave.runtime.limits import memory
from nodewave.training.devices import free_memory

MOST_BYTES = 1.5e9  # of a step on the whole graph; beyond that, samples are also the faster


class Inputs(NamedTuple):
    features: Tensor | Operator
    views: list[list[Operator]]
    rows: Tensor | None = None  # of the outputs that are wanted, unless all are

    def pick(self, logits: Tensor) -> Tensor:
        return logits if self.rows is None else logits.index_select(0, self.rows)


class HopMean(Operator):
    """Rows of the mean of ``S⁰ … S^hops``, in place of ``S``."""

    def hop_mean(self, x: Tensor, hops: int) -> Tensor:
        return self @ x


class BlockOperator(NamedTuple):
    """A view that holds only what its next product reads, and leaves the result to be made."""

    view: View

    def __matmul__(self, x: LazyRows) -> LazyRows:
        return self.view.times(held(x))

    def hop_mean(self, x: LazyRows, hops: int) -> np.ndarray:
        return self.view.hop_mean(held(x), hops)


def fits_at_once(network: NodeNetwork, features: Matrix, n_links: int, n_views: int = 1) -> bool:
    """Say whether the estimated memory of a step on the whole graph is at hand."""
    shape, sample = network.architecture, features[:: features.shape[0] // 1000 + 1]
    a_node = 12 * entries(sample).size / sample.shape[0]
    a_node += 24 * n_views * shape.copies * sum(shape.sizes[1:])
    room = min(MOST_BYTES, memory() / 4)
    if network.device.type == "cuda":
        room = min(free_memory(network.device), memory()) / 3
    return a_node * features.shape[0] + 40 * n_views * n_links <= room


def network_inputs(
    network: NodeNetwork,
    features: Matrix,
    views: Sequence[View],
    nodes: Any = None,
    seed: Any = None,
) -> Inputs:
    """Prepare what can reach the outputs of ``nodes``, or of all; with a ``seed``, a sample."""
    depth, hops, device = len(network.layers), network.architecture.hops, network.device
    if nodes is not None and hops == 0:
        return Inputs(as_input(features[nodes], device), [[]] * len(views))
    if nodes is None or (seed is None and (hops or len(views) > 1)):
        whole = {view: [Operator(view.matrix, symmetric=True)] * depth for view in views}
        rows = None if nodes is None else on_device(nodes, device)
        return Inputs(as_input(features[:], device), [whole[view] for view in views], rows)
    if hops and seed is not None:
        (blocks, nodes), kind = walk_blocks(views, nodes, hops, seed), HopMean
    else:
        (blocks, nodes), kind = layer_blocks(views, nodes, depth, seed), Operator  # type: ignore[assignment]
    return Inputs(as_input(features[nodes], device), [list(map(kind, own)) for own in blocks])


@torch.no_grad()
def node_outputs(network: NodeNetwork, features: Matrix, view: View, depth: Any = None) -> Matrix:
    """Run the network on every node: at once if that fits, or else as the rows are read."""
    is_by_rows = network.architecture.hops == 0 or view.states.is_taped
    if is_by_rows or not fits_at_once(network, features, view.links.nnz):
        rows = LazyRows(view.n_nodes, features.__getitem__)
        return network(rows, [[BlockOperator(view)] * len(network.layers)], depth=depth)[0]
    given = network_inputs(network, features, [view])
    return network(given.features, given.views, depth=depth)[0].cpu().numpy()
