"""What speaks for and against a class at one node."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse.csgraph import breadth_first_order

from nodewave.data.graph import BaseGraph
from nodewave.ensemble.member import Folds, Member, Problem
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.matrices import dense
from nodewave.runtime.notes import counted, named, percent
from nodewave.targets.target import Labels

Influences = list[tuple[float, Member, Folds]]


class Explanation(NamedTuple):
    """Why a node is of the class ``label``, or is not.

    ``neighbours`` counts those labelled so, and all that are labelled. ``labelled`` has ``id``,
    ``label``, ``steps`` away and ``weight``, its share of the pull. ``features`` has ``feature``,
    the node's ``value``, and the ``weight`` that it adds to the log-odds: in part as the node's
    ``own``, and in part ``nearby``. The frames ``…_against`` hold what pulls the other way.
    ``relations`` has each ``relation`` of the node, its number of ``edges``, and their ``weight``.
    """

    node: Any
    label: Any
    confidence: float | None
    status: str
    labelled: pl.DataFrame
    features: pl.DataFrame
    labelled_against: pl.DataFrame
    features_against: pl.DataFrame
    neighbours: tuple[int, int]
    runner_up: Any
    runner_up_confidence: float | None
    name: str | None
    given: Any  # the label that the user gave it
    relations: pl.DataFrame

    def as_dict(self) -> dict[str, Any]:
        fields = self._asdict().items()
        return {key: v.to_dicts() if isinstance(v, pl.DataFrame) else v for key, v in fields}

    def __repr__(self) -> str:
        node, (alike, n_labelled) = named(self.node, self.name), self.neighbours
        if self.label is None:
            if self.status == "other_kind":
                return f"{node} is of a kind that has no labels."
            return f"{node} has no features and no path to a label."
        lines, side = (
            [f"{node} is about {self.label:.4g}."] if self.confidence is None else [],
            f"class {self.label}",
        )
        if self.confidence is not None:
            count = f"{alike:,} of {counted(n_labelled, 'labelled neighbour')}"
            opening = f"{count} {'is' if alike == 1 else 'are'} {self.label}."
            lines = [
                opening if n_labelled else "No neighbour is labelled.",
                self._claim(node, self.confidence),
            ]
        if self.status == "given":
            lines.append(f"Its given label is {self.given}, which is among the evidence.")
        titles = (
            ("Raising it", "Lowering it")
            if self.confidence is None
            else (f"For {side}", f"Against {side}")
        )
        for title, sign, labelled in zip(titles, (1, -1), (self.labelled, self.labelled_against)):
            if evidence := list(self._evidence(sign, labelled)):
                lines += [title, *evidence]
        return "\n".join(lines)

    def _claim(self, node: str, confidence: float) -> str:
        claim = f"{node} is {self.label} with a probability of {percent(min(confidence, 0.9999))}."
        if (rival := self.runner_up_confidence) is None:
            return claim
        place = "runner-up" if confidence >= rival else "likeliest class"
        return f"{claim} The {place} is {self.runner_up}, with {percent(min(rival, 0.9999))}."

    def _evidence(self, sign: int, labelled: pl.DataFrame) -> Iterator[str]:
        unit = "the target's units" if self.confidence is None else "log-odds"
        features = pl.concat([self.features, self.features_against])
        for part, title in ("own", "Its own features"), ("nearby", "Its neighbours' features"):
            rows = features.filter(sign * pl.col(part) >= 0.005).sort(-sign * pl.col(part))
            yield from [f"  {title}, in {unit} beside a usual value"] * (rows.height > 0)
            for row in rows.to_dicts():
                value = f" = {row['value']:g}" * (part == "own")
                yield f"    {row[part]:+5.2f}  {row['feature']}{value}"
        rows = self.relations.filter(sign * pl.col("weight") >= 0.005)
        yield from [f"  Its edges, in {unit}"] * (rows.height > 0)
        for relation, count, weight in rows.rows()[::sign]:
            yield f"    {weight:+5.2f}  {relation}: {count:,}"
        rows = labelled.filter(sign * pl.col("weight") >= 0.005)
        yield from ["  Labelled nodes, by their share of the pull this way"] * (rows.height > 0)
        for row in rows.to_dicts():
            steps, node = row["steps"], named(row["id"], row.get("name"))
            where = "no path" if steps is None else f"{steps} step{'s' * (steps != 1)} away"
            yield f"    {percent(sign * row['weight']):>5}  {node}: {row['label']}, {where}"


def evidence(
    parts: Influences, inputs: NodeInputs, labels: Labels, node: int, contrast: Any, most: int
) -> dict[str, Any]:
    """Return the labels and the features that raise a contrast most, and those that lower it."""
    pulls, effects = np.zeros(len(labels.values)), np.zeros((2, inputs.features.shape[1]))
    by_relation = defaultdict[str, float](float)
    for weight, member, folds in parts:
        own_pulls, own_effects, relations = member.influence(
            Problem(inputs, labels, folds), node, contrast
        )
        pulls += weight * own_pulls / (np.abs(own_pulls).sum() or 1)
        effects += weight * own_effects
        for name, effect in relations:
            by_relation[name] += weight * effect
    # The adjacency is symmetric, so a directed search spares its transpose.
    parents, frames = breadth_first_order(inputs.graph.adjacency, node)[1], {}
    for sign, side in (1, ""), (-1, "_against"):
        rows, columns = _top(sign * pulls, most), _top(sign * effects.sum(axis=0), most)
        top = labels.take(rows)
        labelled = inputs.graph.identities(top.positions) | {
            "label": labels.target.written(top.values),
            "steps": pl.Series(
                [_steps(parents, node, own) for own in top.positions], dtype=pl.Int64
            ),
            "weight": pulls[rows] / ((sign * pulls).clip(0).sum() or 1),
        }
        frames[f"labelled{side}"] = pl.DataFrame(labelled)
        frames[f"features{side}"] = _features(inputs.graph, node, columns, effects)
    return frames | {"relations": _relations(inputs.graph, node, by_relation)}


def _steps(parents: np.ndarray, root: int, node: int) -> int | None:
    count = 0
    while node != root and node >= 0:
        node, count = parents[node], count + 1
    return count if node == root else None


def _relations(graph: BaseGraph, node: int, effects: dict[str, float]) -> pl.DataFrame:
    counts = Counter[str]()
    if events := graph.events:
        for way, end in enumerate((events.sources, events.targets)):
            counts.update(
                events.relations(events.types[c])[-way] for c in events.codes[end == node]
            )
    rows = [(name, count, float(effects[name])) for name, count in counts.items()]
    schema = {"relation": pl.String, "edges": pl.Int64, "weight": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").sort("weight", descending=True)


def _top(weights: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-weights, stable=True)[: min(most, (weights > 0).sum())]


def _features(graph: BaseGraph, node: int, columns: np.ndarray, effects: Any) -> pl.DataFrame:
    values = np.empty(0) if graph.features is None else dense(graph.features[[node]])[0, columns]
    names, (own, nearby) = pl.Series(graph.feature_names, dtype=pl.String), effects[:, columns]
    weights = {"weight": own + nearby, "own": own, "nearby": nearby}
    return pl.DataFrame({"feature": names.gather(columns), "value": values, **weights})
