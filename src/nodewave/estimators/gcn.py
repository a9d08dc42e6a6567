"""The graph convolutional network of Kipf & Welling (https://arxiv.org/abs/1609.02907)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nodewave.algorithms.normalize import local_view
from nodewave.algorithms.scaling import fit_scaler
from nodewave.algorithms.seeds import Seed
from nodewave.errors import InputError, check_choice, check_counts, check_number
from nodewave.estimators.node_estimator import NodeEstimator
from nodewave.estimators.targets import class_weights
from nodewave.limits import check_memory
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.tables.matrices import Matrix
from nodewave.training.devices import find_device
from nodewave.training.loop import Progress, make_plan, train
from nodewave.training.losses import LOSSES
from nodewave.training.node_task import NodeTask, Objective, network_inputs
from nodewave.training.optimizers import Optimizer


@dataclass(repr=False, eq=False)
class GCN(NodeEstimator):
    """Label nodes with layers ``H' = relu(norm(W + I) H A)``.

    ``hidden`` gives the width of each hidden layer. ``input_dropout`` is ``dropout`` unless set.
    ``weight_decay`` is one L2 factor or one for each layer; by default it falls as labels and
    classes grow in number. ``scaling`` is ``"auto"``, ``"sum"``
    (rows sum to 1) or ``None``. Given a validation set, the most accurate epoch is kept, and
    training stops ``patience`` epochs after it. ``unlabelled`` is a label that means none.
    """

    graph: Any
    _: KW_ONLY
    hidden: Sequence[int] = (64,)
    dropout: float = 0.6
    input_dropout: float | None = None
    bias: bool = True
    scaling: str | None = "auto"
    epochs: int = 200
    patience: int | None = None
    optimizer: str = "adam"
    learning_rate: float = 0.01
    weight_decay: float | Sequence[float] | None = None
    loss: str = "cross_entropy"
    class_weight: Any = None
    unlabelled: Any = None
    device: str = "auto"
    random_state: Seed = None

    def embed(self, nodes: Any = None, layer: int = -1) -> np.ndarray:
        """Return the output of a hidden layer, by default the last: (n_nodes, width)."""
        rows, n_hidden = self._locate(nodes), len(self.network_.layers) - 1
        if not n_hidden:
            raise InputError("This model has no hidden layer to embed with.")
        check_choice("layer", layer, range(-n_hidden, n_hidden))
        hidden = self._activations([local_view(self.graph_)])[0][:-1]
        return hidden[layer].relu().cpu().numpy()[rows]

    def _views(self) -> list[sparse.csr_array]:
        return [local_view(self.graph_)]

    def _objective(self) -> Objective:
        check_choice("loss", self.loss, LOSSES)
        weights = class_weights(self.class_weight, self.classes_, self.labelled_.codes)
        return Objective(weights, loss=self.loss)

    def _learn(self, progress: Progress | None) -> None:
        check_choice("scaling", self.scaling, ("auto", "sum", None))
        plan = make_plan(self.epochs, self.learning_rate, "constant", self.patience)
        objective = self._objective()
        features: Matrix = self.graph_.features
        is_usable = features is not None and features.shape[1] > len(self.unused_columns_)
        self.scaler_ = (
            fit_scaler(features, self.scaling, self.unused_columns_) if is_usable else None
        )
        architecture = self._architecture(features.shape[1] if is_usable else self.graph_.n_nodes)
        generator = torch.Generator().manual_seed(self.seed_)
        self.network_ = NodeNetwork(architecture, generator).to(find_device(self.device))
        optimizer = self._optimizer()
        task = NodeTask(
            self.network_,
            self._features(),
            self._views(),
            objective,
            self.labelled_,
            self.validation_,
        )
        self.history_, self.best_epoch_ = train(task, optimizer, plan, self.seed_, progress)

    def _infer(self) -> np.ndarray:
        return self._probabilities([local_view(self.graph_)])[0]

    def _probabilities(self, views: list[sparse.csr_array]) -> list[np.ndarray]:
        return [layers[-1].softmax(1).cpu().numpy() for layers in self._activations(views)]

    @torch.no_grad()
    def _activations(self, views: list[sparse.csr_array]) -> list[list[Tensor]]:
        inputs = network_inputs(self.network_, self._features(), views)
        return self.network_.activations(inputs.features, inputs.views)

    def _features(self) -> Matrix:
        if self.scaler_ is not None:
            return self.scaler_(self.graph_.features)
        # Each node that was trained on is its own feature; later ones rely on their neighbours.
        shape = self.graph_.n_nodes, self.network_.architecture.sizes[0]
        return sparse.eye_array(*shape, dtype=np.float32, format="csr")

    def _architecture(self, n_features: int) -> Architecture:
        sizes = (n_features, *check_counts("hidden", self.hidden), len(self.classes_))
        input_dropout = self.dropout if self.input_dropout is None else self.input_dropout
        check_number("dropout", self.dropout, below=1)
        check_number("input_dropout", input_dropout, below=1)
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise(sizes))
        n_bytes = 16 * n_weights + 24 * self.graph_.n_nodes * sum(sizes[1:])
        check_memory("Training", n_bytes, "Use narrower hidden layers (hidden=, --hidden).")
        return Architecture(sizes, self.dropout, input_dropout, self.bias)

    def _optimizer(self) -> Optimizer:
        layers, decay = self.network_.layers, self.weight_decay
        if decay is None:
            # A fixed prior counts for less as labels add up, and each of many classes pulls less.
            decay = min(3 / (len(self.labelled_.codes) * len(self.classes_)), 5e-3)
            decay /= 30 if self.scaler_ is None else 1  # a node's own weights get few pulls
        decays = list(decay) if isinstance(decay, Sequence | np.ndarray) else [decay] * len(layers)
        check_choice("The number of entries of weight_decay", len(decays), [len(layers)])
        pairs = [
            (part, decay) for layer, decay in zip(layers, decays) for part in layer.parameters()
        ]
        return Optimizer(self.optimizer, pairs)
