"""Which labelled nodes and which features weighed most in one node's answer."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse.csgraph import dijkstra

from nodewave.ensemble.member import Folds, Member, Problem
from nodewave.linalg.matrices import dense
from nodewave.targets.target import Labels

Influences = list[tuple[float, Member, Folds]]


class Explanation(NamedTuple):
    """``labelled`` has ``id``, ``label``, ``steps`` away and ``weight``, its share of the pull.
    ``features`` has ``feature``, the node's own ``value``, and ``weight``: what the feature, here
    and nearby, adds to the log-odds of ``label``."""

    node: Any
    label: Any
    confidence: float | None
    status: str
    labelled: pl.DataFrame
    features: pl.DataFrame

    def as_dict(self) -> dict[str, Any]:
        tables = {"labelled": self.labelled.to_dicts(), "features": self.features.to_dicts()}
        return self._asdict() | tables

    def __str__(self) -> str:
        if self.label is None:
            return f"{self.node} has no features and no path to a label."
        lines = [f"{self.node} is {self.label} with a probability of {self.confidence:.0%}."]
        if self.status == "given":
            lines[0] += " It has a given label; this is the model's own view."
        lines += ["Labelled nodes that weighed most"] * (self.labelled.height > 0)
        for node, label, steps, weight in self.labelled.rows():
            where = "no path" if steps is None else f"{steps} step{'s' * (steps != 1)} away"
            lines.append(f"  {weight:5.0%}  {node} ({label}, {where})")
        if self.features.height:
            lines.append("Features that weighed most, here or nearby, in log-odds")
        for feature, value, weight in self.features.rows():
            lines.append(f"  {weight:+5.2f}  {feature} (here {value:g})")
        return "\n".join(lines)


def explain(parts: Influences, inputs: Any, labels: Labels, node: int, odds: Any, most: int) -> Any:
    """Name the labels and the features that pull most towards the node's most probable class."""
    # The class is set against its rivals, each weighted by its probability.
    rivals = np.where(is_top := np.arange(len(odds)) == odds.argmax(), 0, odds + 1e-12)
    contrast, graph = (is_top - rivals / rivals.sum()).astype(np.float32), inputs.graph
    pulls, effects = np.zeros(len(labels.values)), np.zeros(inputs.features.shape[1])
    for weight, member, folds in parts:
        own_pulls, own_effects = member.influence(Problem(inputs, labels, folds), node, contrast)
        pulls += weight * own_pulls / (np.abs(own_pulls).sum() or 1)
        effects += weight * own_effects
    rows, columns = (np.argsort(-w, stable=True)[: (w > 0).sum()][:most] for w in (pulls, effects))
    top = labels.take(rows)
    steps = dijkstra(graph.adjacency, indices=node, unweighted=True)[top.positions]
    labelled = {
        "id": graph.index.gather(top.positions),
        "label": labels.target.answers(top.matrix())["label"],
        "steps": pl.Series(steps).cast(pl.Int64, strict=False),
        "weight": pulls[rows] / (pulls.clip(0).sum() or 1),
    }
    features = {
        "feature": pl.Series(graph.feature_names, dtype=pl.String).gather(columns),
        "value": np.empty(0)
        if graph.features is None
        else dense(graph.features[[node]])[0, columns],
        "weight": effects[columns],
    }
    return pl.DataFrame(labelled), pl.DataFrame(features)
