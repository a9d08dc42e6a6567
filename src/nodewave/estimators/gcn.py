"""The graph convolutional network of Kipf & Welling (https://arxiv.org/abs/1609.02907)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nodewave.algorithms.seeds import Seed
from nodewave.errors import InputError, check_choice, check_count, check_counts, check_number
from nodewave.estimators.explanation import Voice
from nodewave.estimators.node_estimator import NodeEstimator
from nodewave.estimators.node_inputs import NodeInputs, prepare
from nodewave.estimators.targets import class_weights
from nodewave.limits import check_memory
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.training.devices import find_device
from nodewave.training.loop import Progress, make_plan, train
from nodewave.training.losses import LOSSES
from nodewave.training.node_task import NodeTask, Objective, network_inputs
from nodewave.training.optimizers import Optimizer


@dataclass(repr=False, eq=False)
class GCN(NodeEstimator):
    """Label nodes with layers ``H' = relu(norm(W + I) H A)``.

    ``hidden`` gives the width of each hidden layer. ``input_dropout`` is ``dropout`` unless set.
    With ``hops``, the layers are a perceptron whose logits are averaged over that many steps.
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
    node_dropout: float = 0.0
    hops: int | None = None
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
        inputs = self._inputs()
        return self._activations(inputs, [inputs.view])[0][:-1][layer].relu().cpu().numpy()[rows]

    def _views(self, inputs: NodeInputs) -> list[sparse.csr_array]:
        return [inputs.view]

    def _objective(self) -> Objective:
        check_choice("loss", self.loss, LOSSES)
        weights = class_weights(self.class_weight, self.classes_, self.labelled_.codes)
        return Objective(weights, loss=self.loss)

    def _learn(self, progress: Progress | None) -> np.ndarray:
        check_choice("scaling", self.scaling, ("auto", "sum", None))
        plan = make_plan(self.epochs, self.learning_rate, "constant", self.patience)
        objective, device = self._objective(), find_device(self.device)
        inputs = prepare(self.graph_, self.scaling, self.unused_columns_, self.seed_)
        self.preparation_, generator = inputs.preparation, torch.Generator().manual_seed(self.seed_)
        self.network_ = NodeNetwork(self._architecture(inputs.full.shape[1]), generator).to(device)
        optimizer, views = self._optimizer(), self._views(inputs)
        task = NodeTask(
            self.network_, inputs.full, views, objective, self.labelled_, self.validation_
        )
        self.history_, self.best_epoch_ = train(task, optimizer, plan, self.seed_, progress)
        return self._infer(inputs)

    def _infer(self, inputs: NodeInputs) -> np.ndarray:
        return self._probabilities(inputs, [inputs.view])[0]

    def _voices(self, position: int) -> list[Voice]:
        return [Voice(1.0, "full", self.network_, np.ones(1, dtype=np.float32))]

    def _probabilities(self, inputs: NodeInputs, views: list[sparse.csr_array]) -> list[np.ndarray]:
        return [layers[-1].softmax(1).cpu().numpy() for layers in self._activations(inputs, views)]

    @torch.no_grad()
    def _activations(self, inputs: NodeInputs, views: list[sparse.csr_array]) -> list[list[Tensor]]:
        given = network_inputs(self.network_, inputs.full, views)
        return self.network_.activations(given.features, given.views)

    def _architecture(self, n_features: int) -> Architecture:
        sizes = (n_features, *check_counts("hidden", self.hidden), len(self.classes_))
        input_dropout = self.dropout if self.input_dropout is None else self.input_dropout
        check_number("dropout", self.dropout, below=1)
        check_number("input_dropout", input_dropout, below=1)
        check_number("node_dropout", self.node_dropout, below=1)
        if self.hops is not None:
            check_count("hops", self.hops, least=0)
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise(sizes))
        n_bytes = 16 * n_weights + 24 * self.graph_.n_nodes * sum(sizes[1:])
        check_memory("Training", n_bytes, "Use narrower hidden layers (hidden=, --hidden).")
        return Architecture(
            sizes, self.dropout, input_dropout, self.bias, 1, self.hops, self.node_dropout
        )

    def _optimizer(self) -> Optimizer:
        layers, decay = self.network_.layers, self.weight_decay
        if decay is None:
            # A fixed prior counts for less as labels add up, and each of many classes pulls less.
            decay = min(3 / (len(self.labelled_.codes) * len(self.classes_)), 5e-3)
        decays = list(decay) if isinstance(decay, Sequence | np.ndarray) else [decay] * len(layers)
        check_choice("The number of entries of weight_decay", len(decays), [len(layers)])
        pairs = [
            (part, decay) for layer, decay in zip(layers, decays) for part in layer.parameters()
        ]
        return Optimizer(self.optimizer, pairs)
