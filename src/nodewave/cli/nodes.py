"""The work of the commands on nodes."""

from pathlib import Path
from typing import Any

import nodewave
from nodewave.cli.console import Console
from nodewave.errors import InputError
from nodewave.io.graphs import read_graph
from nodewave.io.summary import Summary, as_records, describe_graph

METHODS = {"dgcn": "DGCN", "gcn": "GCN"}
STATUSES = ("given", "predicted", "no_evidence")


def label_nodes(
    console: Console,
    files: dict[str, Any],
    reading: dict[str, Any],
    method: str,
    settings: dict[str, Any],
    out: Path | None,
    probabilities: bool = False,
) -> Summary:
    console.check_paths(out, [], list(files.values()))
    if files["edges"] is None:
        raise InputError("There are no edges. Name an edge list after 'label'.")
    graph, nodes, labels = read_graph(**files, **reading)
    if not len(nodes):
        hints = (told.text for told in graph.notes if told.kind == "no_target")
        raise InputError(next(hints, "No node has a label. Give some with --nodes or --labels."))
    summary = describe_graph(graph, nodes, labels)
    # Reading has settled which labels are classes.
    model = getattr(nodewave, METHODS[method])(graph, unlabelled="", **settings)
    with console.progress("Training") as progress:
        model.fit(nodes, labels, progress=progress)
    table = model.predict_table(probabilities=probabilities)
    summary["notes"] += as_records(model.notes_)
    summary["method"] = method
    summary["status"] = {status: int((table["status"] == status).sum()) for status in STATUSES}
    console.write(table, out, summary)
    return summary
