"""The facts that every summary gives, as plain data."""

from collections import Counter
from typing import Any

import numpy as np

from nodewave.data.graph import BaseGraph
from nodewave.evaluation.evaluation import Evaluation
from nodewave.readers.labels import LabelColumn, labels_as_arrays
from nodewave.readers.signals import SignalFile
from nodewave.report.verdicts import Summary
from nodewave.runtime.errors import a_few
from nodewave.runtime.notes import Notes, note
from nodewave.tables.cells import text_of
from nodewave.targets.classes import REST
from nodewave.targets.labels import labelled_rows
from nodewave.targets.tags import find_separator, split_tags


def describe_files(graph: BaseGraph, labels: LabelColumn | None) -> Summary:
    positions, values = labels_as_arrays(labels)
    notes = graph.leaks(positions, values)[1]
    return _describe(graph, positions, values, labels.task if labels else "class", notes)


def describe_nodes(model: Any, nodes: Any = None) -> Summary:
    """Describe the graph and the labels of a fitted model, and its answers for the ``nodes``."""
    given, target = model._given(), model.target_
    if is_lone := hasattr(model, "rank") and model._is_lone():
        given = given.take(given.values != target.code(REST))
    labels = target.written(given.values).to_numpy()
    summary = _describe(model.graph_, given.positions, labels, target.task, model.notes_)
    if is_lone:
        return summary | {"status": {}}
    status, kinds = model.predict_table(nodes)["status"], ("given", "predicted", "no_evidence")
    return summary | {"status": {kind: int((status == kind).sum()) for kind in kinds}}


def describe_model(model: Any) -> Summary:
    """Also describe its training, and its own estimate."""
    summary = describe_nodes(model)
    if getattr(model, "batch_size_", None):
        summary["batch_size"], summary["epochs"] = model.batch_size_, len(model.history_["loss"])
    if hasattr(model, "estimate"):
        summary |= _describe_blend(model)
    return summary


def _describe_blend(model: Any) -> Summary:
    rows = [] if REST in model.target_.names else model.suspects(200).to_dicts()
    doubted = [row for row in rows if row["doubt"] > 0.5 and row["label"] != row["suggested"]]
    return {"estimate": model.estimate(), "weights": model.weights_, "suspects": doubted[:20]}


def describe_signal_model(model: Any, test: Evaluation | None) -> Summary:
    """Give the scores on test signals, or else the model's own estimate, also at the top level."""
    summary = _describe_blend(model) | ({"test": test.facts()} if test else {})
    return summary.get("test", summary["estimate"]) | summary


def _describe(graph: BaseGraph, positions: Any, labels: Any, task: str, notes: Notes) -> Summary:
    """Count what was read, what no label can reach, and how often labelled neighbours agree."""
    _, _, codes, sizes = np.unique_all(labels)
    asked, n_labels = graph.asked(positions), len(positions)
    unreached = graph.components[asked & (graph.labels_in_reach(positions) == 0)]
    if graph.kinds and not asked.all():
        others = a_few(graph.kinds.names[code] for code in np.unique(graph.kinds.codes[~asked]))
        text = f"nodes of kinds that have no label ({others}), which get no prediction"
        notes += note("other_kinds", (~asked).sum(), text)
    one, other = graph.adjacency[positions][:, positions].nonzero()
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "features": 0 if graph.features is None else graph.features.shape[1],
        "isolated_nodes": int((np.diff(graph.adjacency.indptr) == 0).sum()),
        **_describe_labels(labels, task),
        "parts_without_label": len(np.unique(unreached)),
        "nodes_without_path_to_label": len(unreached),
        "labelled_neighbour_pairs": len(one) // 2,
        "neighbour_agreement": float(np.mean(codes[one] == codes[other])) if len(one) else None,
        "chance_agreement": float(sizes @ (sizes - 1) / max(n_labels * (n_labels - 1), 1)),
        "notes": as_records(graph.notes + notes),
    }


def _describe_labels(labels: Any, task: str) -> Summary:
    facts = {"task": task, "labelled": len(labels)}
    if task == "number":
        return facts | {"range": np.quantile(labels.astype(float), [0, 0.5, 1]).tolist()}
    if task == "tags":
        separator = find_separator(labels) or ";"
        labels = [tag for cell in labels for tag in split_tags(cell, separator) or ()]
    sizes = sorted(Counter(np.asarray(labels).tolist()).items())
    return facts | {"tags" if task == "tags" else "classes": {text_of(k): n for k, n in sizes}}


def describe_signals(data: SignalFile, graph: BaseGraph | None, notes: Any = None) -> Summary:
    """Without the ``notes`` of a fit, add those that it would make."""
    signals, (rows, labels) = data.signals, labelled_rows(data.labels, "")
    if notes is None:
        others = np.delete(np.arange(len(data.labels)), rows)
        notes = (
            signals.notes
            + signals.gap_note()
            + signals.leaks(rows, np.array(labels.tolist()), others)[2]
        )
    return {
        "signals": signals.values.shape[0],
        "nodes": signals.n_nodes,
        "channels": signals.n_channels,
        "edges": None if graph is None else graph.n_edges,
        "groups": None if signals.groups is None else signals.groups.n_unique(),
        **_describe_labels(labels, data.task),
        "notes": as_records(notes + (graph.notes if graph else ())),
    }


def describe_contest(evaluation: Evaluation, tested_on: str) -> Summary:
    """Give a signal model's scores, and which won if a linear model ran beside it."""
    facts: Summary = evaluation.facts() | {"tested_on": tested_on}
    if "features" not in evaluation.scores:
        return facts
    lead, facts["is_clear"] = evaluation.contest("features")
    winner = "chebnet" if lead > 0 else "linear" if lead else "tie"
    return facts | {"linear_accuracy": facts["baselines"]["features"], "winner": winner}


def add_test(summary: Summary, model: Any, nodes: Any, labels: Any, read: Notes = ()) -> Evaluation:
    """Score a node model on test labels, and add the scores to its summary."""
    evaluation, notes = model._test(nodes, labels)
    summary |= {"test": evaluation.facts(), "notes": summary["notes"] + as_records(read + notes)}
    return evaluation


def as_records(notes: Notes) -> list[dict[str, Any]]:
    return [found._asdict() for found in notes]
