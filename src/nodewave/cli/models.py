"""The commands that use a saved model."""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import nodewave
from nodewave.cli.console import Console, check_paths, harmless
from nodewave.cli.options import Device, Features, Json, Model, Predictions, ReadingOptions, file
from nodewave.runtime.errors import InputError


def predict(
    model: Model,
    wanted: Predictions,
    console: Console,
    reading: ReadingOptions,
    file: Annotated[Path | None, Argument(help="New signals, or a table of new nodes.")] = None,
    edges: file("The edges of the new nodes.") = None,
    features: Features = None,
    device: Device = "auto",
) -> None:
    """Label new signals, or new nodes with their edges, without training again."""
    from nodewave.readers.signals import read_signals
    from nodewave.report.summary import as_records, describe_nodes
    from nodewave.tables.table import Reading

    check_paths(wanted.out, [], [model, file, edges, features])
    loaded, options = nodewave.load(model, device), reading.given()
    rows: Any
    if hasattr(loaded, "extend"):
        if "target" in options:
            raise InputError(f"{model} labels nodes: only signals are scored against --target.")
        n_old = loaded.graph_.n_nodes
        if file or edges or features:
            loaded = loaded.extend(file, edges, features=features, **options)
        rows = loaded.graph_.index[n_old:] if loaded.graph_.n_nodes > n_old else None
        summary = describe_nodes(loaded, rows)
    elif file is None or edges or features:
        raise InputError(f"{model} classifies signals: give one file of them, and no other.")
    else:
        settled = Reading(**{"target": ""} | loaded.options_ | options)
        _, rows, labels, _, notes = read_signals(file, settled, wanted=loaded.columns_, later=True)
        summary = {"predicted": rows.values.shape[0], "notes": as_records(notes + rows.gap_note())}
        summary |= {} if labels is None else {"accuracy": loaded.score(rows, labels)}
    console.write(loaded, rows, wanted, summary)
    console.summary(summary)


def explain(
    model: Model,
    node: Annotated[str, Argument(help="The node's id.")],
    most: Annotated[int, Option(min=1, metavar="N", help="How many of each to list.")] = 10,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Show which labelled nodes and which features weighed most for one node."""
    if not hasattr(loaded := nodewave.load(model, device), "explain"):
        raise InputError(f"{model} classifies signals; only a model of nodes can explain one.")
    found = loaded.explain(node, most)
    print(dumps(found.as_dict()) if json else "\n".join(map(harmless, str(found).split("\n"))))
