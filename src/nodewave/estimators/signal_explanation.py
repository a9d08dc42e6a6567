"""Which nodes and which stretch of time mattered, by taking them from other signals."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nodewave.data.signals import Signals
from nodewave.features.signal_kinds import find_kind
from nodewave.graph_ops.coarsen import coarsen
from nodewave.linalg.matrices import Matrix, dense
from nodewave.linalg.rows import LazyRows
from nodewave.runtime.kernels import spans
from nodewave.runtime.notes import percent

MOST_PARTS, MOST_VARIANTS, N_STRETCHES = 256, 2500, 10


class SignalExplanation(NamedTuple):
    """``nodes`` has the weightiest: ``node`` and ``weight``. ``times`` has ``start``, ``stop`` and
    ``weight`` for each stretch of steps, and ``weights`` those of all nodes.

    A weight is what the part adds to the log-odds of the ``label``, or to the number. For several
    signals it is the mean, each for its own answer.
    """

    label: Any
    confidence: float | None
    n_signals: int
    nodes: pl.DataFrame
    times: pl.DataFrame
    weights: np.ndarray

    def as_dict(self) -> dict[str, Any]:
        fields = (item for item in self._asdict().items() if item[0] != "weights")
        return {key: v.to_dicts() if isinstance(v, pl.DataFrame) else v for key, v in fields}

    def __repr__(self) -> str:
        sure = (
            "" if self.confidence is None else f", with a probability of {percent(self.confidence)}"
        )
        lines = [
            f"The answer is {self.label}{sure}."
            if self.n_signals == 1
            else f"Over {self.n_signals} signals:"
        ]
        lines += [
            "Nodes, by what they add",
            *(f"  {w:+.3g}  {node}" for node, w in self.nodes.rows()),
        ]
        lines += ["Steps of time, by what they add"] * (self.times.height > 0)
        return "\n".join(lines + [f"  {w:+.3g}  {a} to {b - 1}" for a, b, w in self.times.rows()])


def occlusion(model: Any, values: Matrix, most: int, label: Any) -> SignalExplanation:
    """Replace each part of each signal by that of the model's examples, and watch the answer."""
    (n_nodes, n_channels), x, donors = model.shape_, dense(values), dense(model.examples_)
    is_open = (x[:, None] != donors).any(axis=(0, 1)).reshape(n_nodes, n_channels).any(axis=1)
    parts = _parts(model.graph_, is_open, min(MOST_PARTS, max(MOST_VARIANTS // len(x), 64)))
    course = find_kind(donors, n_nodes).course
    stretches = spans(course[1], min(N_STRETCHES, course[1])) if course else []
    steps = np.arange(x.shape[1]) % (course[1] if course else 1)
    masks: Any = [parts.repeat(n_channels) == part for part in range(parts.max() + 1)]
    masks = np.array(
        masks + [(start <= steps) & (steps < stop) for start, stop in stretches], bool
    ).reshape(-1, x.shape[1])
    n_donors = int(np.clip(MOST_VARIANTS // len(x) // max(len(masks), 1), 1, len(donors)))
    shape = len(x), n_donors, len(masks)

    def variants(rows: Any) -> np.ndarray:
        signal, donor, mask = np.unravel_index(np.arange(np.prod(shape))[rows], shape)
        return np.where(masks[mask], donors[(signal + donor + 1) % len(donors)], x[signal])

    target, outputs = model.target_, model._outputs(Signals(x, n_nodes, n_channels))
    effects = np.zeros(len(masks))
    if len(masks):
        changed = model._outputs(
            Signals(LazyRows(int(np.prod(shape)), variants), n_nodes, n_channels)
        )
        changed = changed.reshape(len(x), -1, outputs.shape[1])
        lost = [
            target.support(own[None], own, label) - target.support(rest, own, label)
            for own, rest in zip(outputs, changed)
        ]
        effects = np.reshape(lost, shape).mean(axis=(0, 1))
    by_part, by_time = np.split(effects, [parts.max() + 1])
    weights = np.append(by_part / np.bincount(parts[parts >= 0]), 0)[parts]
    top = np.argsort(-abs(weights), stable=True)[: min(most, np.count_nonzero(weights))]
    nodes = pl.DataFrame({"node": model.graph_.index.gather(top), "weight": weights[top]})
    schema = {"start": pl.Int64, "stop": pl.Int64, "weight": pl.Float64}
    times = pl.DataFrame([(*s, w) for s, w in zip(stretches, by_time)], schema, orient="row")
    name, confidence = target.claim(outputs[0], label) if len(x) == 1 else (label, None)
    return SignalExplanation(name, confidence, len(x), nodes, times, weights)


def _parts(graph: Any, is_open: np.ndarray, most: int) -> np.ndarray:
    """Number the nodes that can matter, or clusters of them if they are many; the rest get -1."""
    parts = np.arange(graph.n_nodes)
    for parents in coarsen(graph, 12, 0).parents if is_open.sum() > most else ():
        parts = parents[parts] if len(np.unique(parts[is_open])) > most else parts
    numbers = np.full(graph.n_nodes, -1)
    numbers[is_open] = np.unique(parts[is_open], return_inverse=True)[1] % most
    return numbers
