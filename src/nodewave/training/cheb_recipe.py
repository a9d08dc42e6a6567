"""The shape of a ChebNet and how it is trained, with the defaults that suit the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch

from nodewave.data.graph import BaseGraph
from nodewave.features.scaling import Scaler
from nodewave.graph_ops.coarsen import coarsen
from nodewave.graph_ops.normalize import scaled_laplacian
from nodewave.nn.signal_network import SignalArchitecture, SignalNetwork, Stage
from nodewave.runtime.errors import (
    InputError,
    check_choice,
    check_count,
    check_counts,
    check_number,
)
from nodewave.runtime.limits import check_memory
from nodewave.training import ranks
from nodewave.training.loop import History, Job, train
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import Plan
from nodewave.training.signal_task import Examples, SignalTask

USUAL = {
    "filters": (32, 64),
    "n_terms": 10,
    "pool": 4,
    "hidden": (512,),
    "batch_norm": True,
    "learning_rate": 6e-3,
}
# Which word occurs is what counts, so pooling and depth only blur it.
FOR_COUNTS = {
    "filters": (4,),
    "n_terms": 3,
    "pool": 1,
    "hidden": (),
    "batch_norm": False,
    "learning_rate": 3e-3,
}


@dataclass(kw_only=True, repr=False, eq=False)
class ChebRecipe:
    """A setting of None follows the data."""

    filters: Sequence[int] | None = None
    n_terms: int | Sequence[int] | None = None
    pool: int | Sequence[int] | None = None
    hidden: Sequence[int] | None = None
    pooling: str = "max"
    lambda_max: float | str = 2.0
    batch_norm: bool | None = None
    dropout: float = 0.5
    filter_dropout: float = 0.25
    init: str = "uniform"
    epochs: int | None = None
    batch_size: int | None = None
    optimizer: str = "adamw"
    learning_rate: float | None = None
    rate_schedule: str = "one_cycle"
    momentum: float = 0.9
    weight_decay: float = 0.05
    label_smoothing: float = 0.1
    patience: int | None = None

    def settled(self, n_signals: int, are_counts: bool) -> Self:
        """Fill in the defaults. Few signals get more epochs, for about 1,000 steps."""
        size = int(np.clip(n_signals // 10, 16, 100))
        if ranks.count() > 1:  # larger batches save exchanges, down to 150 steps an epoch
            size = max(size, min(200 * ranks.count(), n_signals // 150))
        check_count("batch_size", size := size if self.batch_size is None else self.batch_size)
        found: Any = {"epochs": int(np.clip(1000 * size // n_signals, 10, 60))}
        # A network that the user has shaped keeps the usual defaults for the rest.
        found |= FOR_COUNTS if are_counts and self.filters is None else USUAL
        found = {name: value for name, value in found.items() if getattr(self, name) is None}
        return replace(self, batch_size=min(size, n_signals), **found)


def fit_network(
    recipe: Any,
    graph: BaseGraph,
    task: dict[str, Any],
    scaler: Scaler,
    examples: Examples,
    job: Job,
) -> tuple[SignalNetwork, History, int]:
    """Train by a settled recipe, and return the network, its history and its best epoch.

    ``task`` holds further fields of the `SignalTask`.
    """
    plan = Plan(recipe.epochs, recipe.learning_rate, recipe.rate_schedule, recipe.patience)
    for name in ("dropout", "filter_dropout", "momentum", "label_smoothing"):
        check_number(name, getattr(recipe, name), below=1)
    check_choice("init", recipe.init, ("uniform", "paper"))
    generator = torch.Generator().manual_seed(job.seed)
    network = SignalNetwork(_architecture(recipe, graph, examples, job.seed), generator)
    if recipe.init == "paper":
        network.start_as_published(generator)
    parts = network.to(job.device).named_parameters()
    decays = [(part, 0 if "blocks" in name else recipe.weight_decay) for name, part in parts]
    steps = SignalTask(network, scaler, examples, recipe.batch_size, recipe.label_smoothing, **task)
    return network, *train(steps, Optimizer(recipe.optimizer, decays, recipe.momentum), plan, job)


def _architecture(
    recipe: Any, graph: BaseGraph, examples: Examples, seed: int
) -> SignalArchitecture:
    stages = ranks.shared(_stages(recipe, graph, seed))
    sizes = (*check_counts("hidden", recipe.hidden), examples.labels.target.n_outputs)
    n_values = n_flat = float(width := examples.values.shape[1])
    for laplacian, n_filters, _, clusters in stages:
        n_values += laplacian.shape[0] * n_filters
        n_flat = (laplacian if clusters is None else clusters).shape[0] * n_filters
    n_weights = sum(n_in * n_out for n_in, n_out in pairwise([n_flat, *sizes]))
    advice = "Use a smaller batch_size, more pooling, or narrower layers."
    check_memory("Training", 16.0 * (n_weights + n_values * recipe.batch_size), advice)
    settings = recipe.pooling, recipe.batch_norm, recipe.dropout, recipe.filter_dropout
    return SignalArchitecture(graph.n_nodes, width // graph.n_nodes, stages, sizes, *settings)


def _stages(recipe: Any, graph: BaseGraph, seed: int) -> list[Stage]:
    widths = check_counts("filters", recipe.filters)
    terms, pools = (_for_each(n, getattr(recipe, n), len(widths)) for n in ("n_terms", "pool"))
    if any(size & (size - 1) or size > 1024 for size in pools):
        raise InputError(f"pool must be 1, 2, 4, 8 and so on up to 1024, not {recipe.pool!r}.")
    levels = np.cumsum([0, *(size.bit_length() - 1 for size in pools)]).tolist()
    coarsening, stages = coarsen(graph, levels[-1], seed), []
    for width, n_terms, (fine, coarse) in zip(widths, terms, pairwise(levels)):
        laplacian = scaled_laplacian(coarsening.graphs[fine], recipe.lambda_max)
        clusters = coarsening.clusters(fine, coarse) if coarse > fine else None
        stages.append(Stage(laplacian, width, n_terms, clusters))
    return stages


def _for_each(name: str, value: Any, n_layers: int) -> tuple[int, ...]:
    if len(values := check_counts(name, value)) not in (1, n_layers):
        raise InputError(f"{name} must be one number, or one for each of the {n_layers} filters.")
    return values * n_layers if len(values) == 1 else values
