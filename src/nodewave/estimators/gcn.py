"""The graph convolutional network of Kipf & Welling (https://arxiv.org/abs/1609.02907)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch

from nodewave.ensemble.convolutions import Convolution
from nodewave.ensemble.member import Folds
from nodewave.ensemble.node_inputs import NodeInputs, prepare
from nodewave.estimators.explanation import Influences
from nodewave.estimators.node_estimator import NodeEstimator
from nodewave.estimators.tasks import Classifier
from nodewave.graph_ops.views import View
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import held
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.runtime.errors import (
    InputError,
    check_choice,
    check_count,
    check_counts,
    check_number,
)
from nodewave.runtime.limits import check_memory
from nodewave.runtime.seeds import Seed
from nodewave.storage.state import stored
from nodewave.training import ranks
from nodewave.training.loop import Job, train
from nodewave.training.node_batches import fits_at_once, node_outputs
from nodewave.training.node_task import NodeTask, Objective
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import Plan

BATCH_SIZE, N_STEPS = 256, 400


@stored("gcn")
@dataclass(repr=False, eq=False)
class GCN(Classifier, NodeEstimator):
    """Label nodes with layers ``H' = relu(norm(W + I) H A)``.

    ``hidden`` gives the width of each hidden layer. With ``hops``, the layers are a perceptron
    whose logits are averaged over that many steps. ``weight_decay`` is one L2 factor or one for
    each layer; by default it falls as labels and classes grow in number. Given a validation set,
    the most accurate epoch is kept, and training stops ``patience`` epochs after it.

    A step takes the whole graph, or ``batch_size`` labels with a sample of their neighbourhoods;
    ``"auto"`` goes by the memory. By default there are 200 epochs, or enough for 400 batches.

    >>> model = nw.GCN(nw.grid_graph(6, 6), random_state=0).fit([0, 35], ["top", "bottom"])
    >>> model.predict([1, 34]).tolist()
    ['top', 'bottom']
    """

    STATE = (*NodeEstimator.STATE, "network", "history", "best_epoch", "batch_size")
    n_views: ClassVar[int] = 1

    graph: Any
    _: KW_ONLY
    hidden: Sequence[int] = (64,)
    dropout: float = 0.6
    input_dropout: float | None = None
    node_dropout: float = 0.0
    hops: int | None = None
    bias: bool = True
    scaling: str | None = "auto"
    epochs: int | None = None
    batch_size: int | str | None = "auto"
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
        outputs = node_outputs(self.network_, inputs.full, inputs.view, layer % n_hidden + 1)
        return np.maximum(held(outputs)[rows], 0)

    def _views(self, inputs: NodeInputs) -> list[View]:
        return [inputs.view]

    def _objective(self, epochs: int) -> Objective:
        check_choice("loss", self.loss, ("cross_entropy", "squared_error"))
        weights = self.target_.weights(self.class_weight, self.labels_.values)
        return Objective(weights, is_squared=self.loss == "squared_error")

    def _prepare(self, seed: int) -> NodeInputs:
        check_choice("scaling", self.scaling, ("auto", "sum", None))
        return prepare(self.graph_, self.scaling, self.unused_columns_, seed, blended=False)

    def _learn(self, inputs: NodeInputs, job: Job) -> Matrix:
        generator = torch.Generator().manual_seed(job.seed)
        network = NodeNetwork(self._architecture(inputs.full.shape[1]), generator)
        self.network_ = network.to(job.device)
        self.batch_size_, epochs = self._length(inputs)
        plan = Plan(epochs, self.learning_rate, "constant", self.patience)
        if self.batch_size_:
            # A falling rate calms the noise of the samples, so it can start higher.
            plan.curve, plan.peak_rate = "one_cycle", 4 * self.learning_rate
        objective, optimizer = self._objective(epochs), self._optimizer()
        labels = self.labels_, self.validation_, self.batch_size_
        task = NodeTask(network, inputs.full, self._views(inputs), objective, *labels)
        self.history_, self.best_epoch_ = train(task, optimizer, plan, job)
        del task  # and with it a second view, which prediction does not need
        return self._infer(inputs)

    def _length(self, inputs: NodeInputs) -> tuple[int | None, int]:
        """Return the batch size, or None for the whole graph, and the epochs."""
        size: Any = self.batch_size
        if size == "auto":
            fits = fits_at_once(self.network_, inputs.full, self.graph_.adjacency.nnz, self.n_views)
            size = ranks.shared(None if fits else BATCH_SIZE)
        check_count("batch_size, unless 'auto' or None,", 1 if size is None else size)
        n_batches = -(-len(self.labels_.values) // size) if size else 1
        return size, min(max(N_STEPS // n_batches, 2), 200) if self.epochs is None else self.epochs

    def _infer(self, inputs: NodeInputs) -> Matrix:
        return node_outputs(self.network_, inputs.full, inputs.view)

    def _influences(self, position: int) -> Influences:
        return [(1.0, Convolution(self.network_), Folds(np.empty(0), [1.0]))]

    def _architecture(self, n_features: int) -> Architecture:
        sizes = (n_features, *check_counts("hidden", self.hidden), len(self.classes_))
        input_dropout = self.dropout if self.input_dropout is None else self.input_dropout
        check_number("dropout", self.dropout, below=1)
        check_number("input_dropout", input_dropout, below=1)
        check_number("node_dropout", self.node_dropout, below=1)
        if self.node_dropout and self.hops is None and len(sizes) == 2:
            raise InputError("node_dropout needs a hidden layer or hops to act on.")
        check_count("hops", self.hops or 0, least=0)
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise(sizes))
        n_bytes = 16 * n_weights + 4 * self.graph_.n_nodes * sum(sizes[1:])
        check_memory("Training", n_bytes, "Use narrower hidden layers.")
        rates = self.dropout, input_dropout
        return Architecture(sizes, *rates, self.bias, 1, self.hops, self.node_dropout)

    def _optimizer(self) -> Optimizer:
        layers, decay = self.network_.layers, self.weight_decay
        if decay is None:
            # A fixed prior counts for less as labels add up, and each of many classes pulls less.
            decay = min(3 / (len(self.labels_.values) * len(self.classes_)), 5e-3)
        decays = list(decay) if isinstance(decay, Sequence | np.ndarray) else [decay] * len(layers)
        check_choice("The number of entries of weight_decay", len(decays), [len(layers)])
        pairs = [(part, d) for layer, d in zip(layers, decays) for part in layer.parameters()]
        return Optimizer(self.optimizer, pairs)
