"""The work of the commands on nodes."""

from pathlib import Path
from typing import Any

import polars as pl

import nodewave
from nodewave.cli.console import Console, Outputs
from nodewave.errors import InputError
from nodewave.io.graphs import read_graph
from nodewave.io.summary import Summary, as_records, describe_graph

METHODS = {"dgcn": "DGCN", "gcn": "GCN"}
STATUSES = ("given", "predicted", "no_evidence")


def label_nodes(
    console: Console,
    files: dict[str, Any],
    options: dict[str, Any],
    settings: dict[str, Any],
    outputs: Outputs,
) -> Summary:
    outputs.check(files.values())
    if files["edges"] is None and options.get("knn") is None:
        raise InputError("There are no edges. Name an edge list, or make edges with --knn 10.")
    graph, nodes, labels = read_graph(**files, **options)
    if not len(nodes):
        hints = (told.text for told in graph.notes if told.kind == "no_target")
        raise InputError(next(hints, "No node has a label. Give some with --nodes or --labels."))
    summary = describe_graph(graph, nodes, labels)
    summary["method"] = settings.pop("method")
    # Reading has settled which labels are classes.
    model = getattr(nodewave, METHODS[summary["method"]])(graph, unlabelled="", **settings)
    with console.progress("Training") as progress:
        model.fit(nodes, labels, progress=progress)
    summary["notes"] += as_records(model.notes_)
    _write(console, model.predict_table(probabilities=outputs.probabilities), outputs, summary)
    console.keep(model, outputs, summary)
    return summary


def predict_nodes(
    console: Console,
    model: Any,
    files: dict[str, Path | None],
    options: dict[str, Any],
    outputs: Outputs,
) -> Summary:
    """Label the new nodes or, if there are none, all."""
    grown = model.extend(**files, **options) if any(files.values()) else model
    graph, known = grown.graph_, model.labelled_
    summary = describe_graph(graph, graph.ids[known.positions], model.classes_[known.codes])
    new = graph.ids[model.graph_.n_nodes :]
    table = grown.predict_table(new if len(new) else None, probabilities=outputs.probabilities)
    _write(console, table, outputs, summary)
    return summary


def _write(console: Console, table: pl.DataFrame, outputs: Outputs, summary: Summary) -> None:
    summary["status"] = {status: int((table["status"] == status).sum()) for status in STATUSES}
    console.write(table, outputs, summary)
