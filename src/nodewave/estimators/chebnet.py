"""The network of Defferrard, Bresson & Vandergheynst (https://arxiv.org/abs/1606.09375)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nodewave.data.signals import Signals
from nodewave.estimators.base import Estimator, checked_outputs, validation_pair, with_synonyms
from nodewave.evaluation.splits import group_numbers, hold_out
from nodewave.features.scaling import MOST_CELLS, fit_signal_scaler
from nodewave.graph_ops.coarsen import coarsen
from nodewave.graph_ops.normalize import scaled_laplacian
from nodewave.nn.signal_network import SignalArchitecture, SignalNetwork, Stage
from nodewave.readers.api import Graph, as_graph, as_signals, knn_graph
from nodewave.readers.signal_graphs import match_graph
from nodewave.runtime.errors import (
    InputError,
    check_choice,
    check_count,
    check_counts,
    check_number,
)
from nodewave.runtime.files import PathLike
from nodewave.runtime.limits import check_memory
from nodewave.runtime.seeds import Seed
from nodewave.storage.state import stored
from nodewave.targets.labels import label_array
from nodewave.training import ranks
from nodewave.training.loop import Job, Progress, train
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import Plan
from nodewave.training.signal_task import Examples, SignalTask, logits_of


@stored("chebnet")
@dataclass(repr=False, eq=False)
class ChebNet(Estimator):
    """Classify signals on one graph with Chebyshev filters, Graclus pooling and dense layers.

    Each entry of ``filters`` is a layer with ``n_terms`` terms, followed by pooling over ``pool``
    nodes (a power of 2); either may be one number or one a layer. Without a ``graph``, the columns
    are joined by their correlation. ``epochs`` and ``batch_size`` follow the number of signals
    unless set. ``weight_decay`` acts on the dense layers.

    >>> signals, labels = np.random.default_rng(0).random((40, 16)), [0, 1] * 20
    >>> nw.ChebNet(nw.grid_graph(4, 4), epochs=2).fit(signals, labels).predict_proba(signals).shape
    (40, 2)
    """

    STATE = (*Estimator.STATE, "columns", "shape", "unused_nodes", "options", "scaler")
    STATE += ("history", "best_epoch", "network")

    graph: Any = None
    _: KW_ONLY
    filters: Sequence[int] = (32, 64)
    n_terms: int | Sequence[int] = 10
    pool: int | Sequence[int] = 4
    hidden: Sequence[int] = (512,)
    pooling: str = "max"
    lambda_max: float | str = 2.0
    batch_norm: bool = True
    dropout: float = 0.5
    filter_dropout: float = 0.25
    init: str = "uniform"
    scaling: str | None = "auto"
    epochs: int | None = None
    batch_size: int | None = None
    optimizer: str = "adamw"
    learning_rate: float = 6e-3
    rate_schedule: str = "one_cycle"
    momentum: float = 0.9
    weight_decay: float = 0.05
    label_smoothing: float = 0.1
    class_weight: Any = None
    validation_fraction: float | None = None
    patience: int | None = None
    unlabelled: Any = ""  # signals come with labels, so -1 is a class
    device: str = "auto"
    random_state: Seed = None

    @with_synonyms
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        validation: Any = None,
        progress: Progress | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from signals of shape (samples, nodes) or (samples, nodes, channels), afresh.

        A validation set picks the best epoch: either ``validation=(signals, labels)``, or the share
        ``validation_fraction`` of the signals, cut along ``groups`` (by default 0.2, given those).
        The run is kept in the file ``checkpoint``, and ``resume`` goes on from there.
        """
        given = as_signals(X)
        labels = self._begin(y, given.values.shape[0], "signals", self.unlabelled)
        self.columns_, self.shape_, graph = given.columns, (given.n_nodes, given.n_channels), None
        if self.graph is not None:
            graph, self.columns_ = match_graph(given, as_graph(self.graph))
        self.unused_nodes_: tuple[str, ...] = ()
        self.options_: dict[str, Any] = {}  # how the command line read the training file
        data, held_out = [given.values, *labels[1:], *([graph.adjacency] if graph else [])], None
        if validation is not None:
            values, more = validation_pair(validation, "signals")
            more = label_array(more, (values := self._aligned(values).values).shape[0], "signals")
            held_out = Examples(values, self.target_.encode(more, self.unlabelled))
            data += [values, *held_out.labels[1:]]
        elif groups is not None:
            groups = label_array(groups, given.values.shape[0], "groups")[labels.positions]
            data.append(groups := group_numbers(groups))
        unlabelled = np.delete(np.arange(given.values.shape[0]), labels.positions)
        share = self.validation_fraction
        share = 0.2 if share is None and groups is not None else share
        with self._job(data, progress, checkpoint, resume) as job:
            if share and held_out is None:
                check_number("validation_fraction", share, below=1)
                held = hold_out(labels.values, groups, share, job.seed)
                held_out, labels = Examples(given.values, labels.take(held)), labels.take(~held)
            self._prepare(given._replace(columns=self.columns_), labels, unlabelled, graph)
            self._learn(Examples(given.values, labels), held_out, job)
        return self

    @with_synonyms
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (n_signals, n_classes). The columns of a frame are matched by name."""
        return self._outputs(X)[:, self.target_.order]

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = self._aligned(X).values
        logits = logits_of(self.network_, self.scaler_, values, np.arange(values.shape[0]))
        return checked_outputs(logits.cpu().double().softmax(1).numpy())

    @with_synonyms
    def predict(self, X: Any) -> np.ndarray:
        codes = self._outputs(X).argmax(axis=1)
        return self.target_.classes[codes]

    def predict_table(self, signals: Any, *, probabilities: bool = False) -> pl.DataFrame:
        """Return ``id`` (a frame's, or the row from 0), ``label`` and ``confidence``."""
        check_is_fitted(self)
        outputs = self._outputs(given := self._aligned(signals))
        ids = pl.int_range(len(outputs), eager=True) if given.ids is None else given.ids
        return self._table(outputs, probabilities, id=ids, **self.target_.answers(outputs))

    @property
    def n_features_in_(self) -> int:
        return self.shape_[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _aligned(self, signals: Any) -> Signals:
        given = as_signals(signals, self.columns_)
        return given.like(self.columns_, self.shape_, self.unused_nodes_)

    def _prepare(self, given: Signals, labels: Any, unlabelled: Any, graph: Graph | None) -> None:
        """Learn the scale and, if none is given, the graph, from the training signals alone."""
        check_choice("scaling", self.scaling, ("auto", "max", None))
        unused, self.unused_nodes_, notes = given.leaks(labels.positions, labels.values, unlabelled)
        signals = given.take(labels.positions)
        self.scaler_ = fit_signal_scaler(signals.values, self.scaling, unused)
        self.graph_ = graph or ranks.shared(self._column_graph(signals))
        self.notes_ = notes + signals.gap_note()

    def _column_graph(self, signals: Signals) -> Graph:
        """Join each node to the eight whose values go most closely with its own."""
        values, n_nodes, n_channels, columns, _ = signals
        if sparse.issparse(values):  # centring would fill it in
            return knn_graph(self.scaler_.apply(values).T.tocsr(), metric="cosine", ids=columns)
        sample = self.scaler_.apply(values[:: -(-np.prod(values.shape) // (4 * MOST_CELLS))])
        courses = sample.reshape(-1, n_nodes, n_channels).transpose(1, 0, 2)
        return knn_graph(courses.reshape(n_nodes, -1), metric="correlation", ids=columns)

    def _learn(self, examples: Examples, held_out: Examples | None, job: Job) -> None:
        size, epochs = self._length(len(examples.labels.values))
        plan = Plan(epochs, self.learning_rate, self.rate_schedule, self.patience)
        for name in ("dropout", "filter_dropout", "momentum", "label_smoothing"):
            check_number(name, getattr(self, name), below=1)
        check_choice("init", self.init, ("uniform", "paper"))
        generator = torch.Generator().manual_seed(job.seed)
        network = SignalNetwork(self._architecture(size), generator)
        if self.init == "paper":
            network.start_as_published(generator)
        parts = network.to(job.device).named_parameters()
        decays = [(part, 0 if "blocks" in name else self.weight_decay) for name, part in parts]
        weights = self.target_.weights(self.class_weight, examples.labels.values)
        settings = size, weights, self.label_smoothing
        task = SignalTask(network, self.scaler_, examples, held_out, *settings)
        optimizer = Optimizer(self.optimizer, decays, self.momentum)
        self.history_, self.best_epoch_ = train(task, optimizer, plan, job)
        self.network_ = network

    def _length(self, n_signals: int) -> tuple[int, int]:
        """Return the batch size and the epochs; few signals get more, for about 1,000 steps."""
        size = int(np.clip(n_signals // 10, 16, 100))
        if ranks.count() > 1:  # larger batches save exchanges, down to 150 steps an epoch
            size = max(size, min(200 * ranks.count(), n_signals // 150))
        size = size if self.batch_size is None else self.batch_size
        check_count("batch_size", size)
        epochs = int(np.clip(1000 * size // n_signals, 10, 60))
        return min(size, n_signals), epochs if self.epochs is None else self.epochs

    def _architecture(self, batch_size: int) -> SignalArchitecture:
        stages = ranks.shared(self._stages())
        sizes = (*check_counts("hidden", self.hidden), len(self.classes_))
        n_values = n_flat = np.prod(self.shape_, dtype=float)
        for laplacian, width, _, clusters in stages:
            n_values += laplacian.shape[0] * width
            n_flat = (laplacian if clusters is None else clusters).shape[0] * width
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise([n_flat, *sizes]))
        advice = "Use a smaller batch_size, more pooling, or narrower layers."
        check_memory("Training", 16.0 * (n_weights + n_values * batch_size), advice)
        settings: Any = self.pooling, self.batch_norm, self.dropout, self.filter_dropout
        return SignalArchitecture(*self.shape_, stages, sizes, *settings)

    def _stages(self) -> list[Stage]:
        widths = check_counts("filters", self.filters)
        terms, pools = (_for_each(n, getattr(self, n), len(widths)) for n in ("n_terms", "pool"))
        if any(size & (size - 1) or size > 1024 for size in pools):
            raise InputError(f"pool must be 1, 2, 4, 8 and so on up to 1024, not {self.pool!r}.")
        levels = np.cumsum([0, *(size.bit_length() - 1 for size in pools)]).tolist()
        coarsening, stages = coarsen(self.graph_, levels[-1], self.seed_), []
        for width, n_terms, (fine, coarse) in zip(widths, terms, pairwise(levels)):
            laplacian = scaled_laplacian(coarsening.graphs[fine], self.lambda_max)
            clusters = coarsening.clusters(fine, coarse) if coarse > fine else None
            stages.append(Stage(laplacian, width, n_terms, clusters))
        return stages


def _for_each(name: str, value: Any, n_layers: int) -> tuple[int, ...]:
    if len(values := check_counts(name, value)) not in (1, n_layers):
        raise InputError(f"{name} must be one number, or one for each of the {n_layers} filters.")
    return values * n_layers if len(values) == 1 else values
