"""A deep residual network with weights for each relation, which also reads known labels.

After R-GCN (https://arxiv.org/abs/1703.06103) and UniMP (https://arxiv.org/abs/2009.03509).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from nodewave.graph_ops.states import ORDINARY, States
from nodewave.nn.dense import matmul
from nodewave.nn.dropout import Rng, draw_seed, dropout
from nodewave.nn.gcn_conv import GCNConv
from nodewave.nn.network import Network
from nodewave.nn.norm_relu import NormRelu
from nodewave.nn.operator import Operator
from nodewave.storage.state import stored


@stored("residual_architecture", "n_in n_outputs width depth n_relations dropout input_dropout")
class ResidualArchitecture(NamedTuple):
    n_in: int
    n_outputs: int
    width: int
    depth: int
    n_relations: int
    dropout: float
    input_dropout: float


class Messages:
    """The operators of a layer, from the means over all neighbours and over each relation.

    A relation costs only as much as the nodes that have it.
    """

    def __init__(
        self,
        means: sparse.csr_array,
        relations: Sequence[sparse.csr_array],
        states: States = ORDINARY,
    ) -> None:
        n_nodes, self.states = means.shape[0], states
        identity = sparse.eye_array(n_nodes, format="csr", dtype=np.float32)
        in_turn = np.arange(2 * n_nodes).reshape(2, -1).T.ravel()
        self.pairs = Operator(sparse.vstack([identity, means], "csr")[in_turn])
        rows = [np.flatnonzero(np.diff(relation.indptr)) for relation in relations]
        self.sizes = list(map(len, rows))
        if relations:
            self.gather = Operator(
                sparse.vstack([r[own] for r, own in zip(relations, rows)], "csr")
            )
            self.scatter = Operator(identity[np.concatenate(rows)].T.tocsr())


class ResidualLayer(nn.Module):
    """Compute ``relu(norm([H, M H] W + Σ_r M_r H W_r))``, where each ``M`` takes a mean."""

    def __init__(self, width: int, n_relations: int, generator: Any) -> None:
        super().__init__()
        weight = torch.empty(2 * width, width).normal_(0, (2 * width) ** -0.5, generator=generator)
        self.weight, self.activation = nn.Parameter(weight), NormRelu(width, normalize=True)
        self.by_relation = (
            nn.Parameter(torch.zeros(n_relations, width, width)) if n_relations else None
        )

    def forward(self, x: Tensor, messages: Messages, is_training: bool) -> Tensor:
        total = matmul((messages.pairs @ x).view(len(x), -1), self.weight)
        if self.by_relation is not None:
            means = (messages.gather @ x).split(messages.sizes)
            total = total + messages.scatter @ torch.cat(list(map(matmul, means, self.by_relation)))
        return self.activation(total[:, None], is_training).view(x.shape)


@stored("residual_network")
class ResidualNetwork(Network):
    def __init__(self, architecture: ResidualArchitecture, generator: torch.Generator) -> None:
        super().__init__(architecture)
        n_in, n_outputs, width, depth, n_relations, *_ = architecture
        self.first = GCNConv(n_in, width, generator=generator)
        self.labels = GCNConv(n_outputs + 1, width, bias=False, generator=generator)
        self.layers = nn.ModuleList(
            ResidualLayer(width, n_relations, generator) for _ in range(depth)
        )
        self.last = GCNConv(width, n_outputs, generator=generator)

    def forward(
        self, x: Any, known: Tensor, placed: Operator, messages: Messages, rng: Rng = None
    ) -> Tensor:
        """``known`` has a row for each label, which ``placed`` moves to its node."""
        return self.deepen(self.embed(x, known, placed, rng), messages, rng)

    def embed(self, x: Any, known: Tensor, placed: Operator, rng: Rng = None) -> Tensor:
        (x,) = self.first.convolve(x, [None], self.architecture.input_dropout, draw_seed(rng))
        return x + placed @ matmul(known, self.labels.weight)

    def deepen(self, x: Tensor, messages: Messages, rng: Rng = None) -> Tensor:
        rate = self.architecture.dropout
        for layer in self.layers:
            if messages.states.is_taped and layer is not self.layers[0]:
                x = torch.from_numpy(messages.states.pinned(x.cpu().numpy())).to(x.device)
            x = x + dropout(layer(x, messages, rng is not None), rate, draw_seed(rng))
        return self.last.convolve(x, [None])[0]
