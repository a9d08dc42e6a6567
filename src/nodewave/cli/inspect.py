"""Read files as the other commands would, and stop there."""

from pathlib import Path
from typing import Any

import numpy as np

from nodewave.algorithms.leaks import copied_columns
from nodewave.cli.console import SignalFiles
from nodewave.io.graphs import read_graph
from nodewave.io.signals import read_signals
from nodewave.io.summary import Summary, as_records, describe_graph, describe_signals
from nodewave.tables.table import Reading


def inspect_nodes(*files: Path | None, **options: Any) -> Summary:
    graph, nodes, labels = read_graph(*files, **options)
    summary = describe_graph(graph, nodes, labels)
    classes, codes = np.unique(labels, return_inverse=True)
    copies = copied_columns(graph.contents.features, graph.locate(nodes), codes, classes)
    summary["notes"] += as_records(copies[1])
    return summary


def inspect_signals(files: SignalFiles, options: dict[str, Any]) -> Summary:
    from nodewave.io.signal_graphs import signal_graph

    reading = Reading(**options)
    data = read_signals(files.signals, reading, files.group)
    data = data._replace(notes=data.notes + data.signals.gap_note())
    return describe_signals(
        data, signal_graph(data, reading, files.graph, files.coordinates, files.grid)
    )
