"""The commands that train nothing: they read files, or use a saved model."""

import copy
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import nodewave
from nodewave.cli import options
from nodewave.cli.console import Console, check_paths, harmless
from nodewave.runtime.errors import InputError


def inspect(
    files: options.NodeFiles,
    layout: options.SignalLayout,
    console: Console,
    reading: options.ReadingOptions,
    signals: options.file("Read these signals, with EDGES as their graph.") = None,
) -> None:
    """Show how files are read, without training anything."""
    from nodewave.readers.signal_graphs import read_with_graph
    from nodewave.report.summary import describe_files, describe_signals

    for name, value in (
        (files._replace(edges=None, more_edges=None) if signals else layout)._asdict().items()
    ):
        if value is not None:
            raise InputError(f"--{name} {'does not go with' if signals else 'needs'} --signals.")
    if signals is None:
        console.summary(describe_files(*_read(files, reading)))
    else:
        data, graph, _ = read_with_graph(
            signals,
            (files.sources()[0] or [None])[0],
            layout,
            None,
            {"task": "ask"} | reading.given(),
        )
        console.summary(describe_signals(data, graph))


def pack(
    save: Annotated[Path, Option(metavar="FILE.nwg", help="Save the graph to this file.")],
    files: options.NodeFiles,
    console: Console,
    reading: options.ReadingOptions,
) -> None:
    """Read a graph once, and save it as one file that every command takes for its edges."""
    from nodewave.readers.labels import check_graph_name
    from nodewave.report.summary import describe_files

    check_graph_name(save)
    check_paths(None, [save], files.paths())
    (found := _read(files, reading)).save(save)
    console.summary(describe_files(*found) | {"out": str(save)})


def _read(files: options.NodeFiles, reading: options.ReadingOptions) -> Any:
    from nodewave.readers.api import Sources, read

    return read(Sources(*files.sources()), {"task": "ask"} | reading.given())


def predict(
    model: options.Model,
    wanted: options.Predictions,
    ranking: options.Ranking,
    console: Console,
    reading: options.ReadingOptions,
    files: Annotated[
        list[Path] | None, Argument(help="New signals, or tables of new nodes.")
    ] = None,
    edges: options.files("Read the edges of the new nodes. Repeat it for each type.") = None,
    features: options.Features = None,
    save: options.file("Save the model with the new nodes in its graph.", "MODEL") = None,
    device: options.Device = "auto",
) -> None:
    """Label new signals, or new nodes with their edges, without training again."""
    import numpy as np

    from nodewave.readers.labels import read_labels
    from nodewave.report.summary import add_test, as_records, describe_nodes

    check_paths(wanted.out, [save], [model, *(files or ()), *(edges or ()), features])
    loaded, given = nodewave.load(model, device), reading.given()
    rows: Any
    metric = loaded.target_.metric
    if hasattr(loaded, "extend"):
        n_old, truth = (graph := loaded.graph_).n_nodes, None
        if "target" in given:
            if not files:
                raise InputError("--target names a column of a table of nodes. Give one.")
            truth = read_labels(
                files[0],
                (graph.options or {}) | {"task": loaded.target_.task} | given,
                graph.index,
                is_strict=True,
            )
            files = files if truth.are_new else None
        if files or edges or features:
            loaded = loaded.extend(files, edges, features=features, **given)
        is_new = (np.arange(loaded.graph_.n_nodes) >= n_old) & loaded._asked()
        rows = loaded.graph_.index.filter(is_new) if is_new.any() else None
        summary = describe_nodes(loaded, rows)
        if truth:
            add_test(summary, loaded, *truth[:3])
            summary[metric] = summary["test"][metric]
    elif not files or files[1:] or edges or features or save:
        raise InputError(f"{model} classifies signals: give one file of them, and no other.")
    else:
        _, rows, labels, *_ = _later_signals(loaded, files[0], given)
        rows = loaded._aligned(rows)
        summary = {
            "predicted": rows.values.shape[0],
            "notes": as_records(rows.notes + rows.gap_note()),
        }
        summary |= {} if labels is None else {metric: loaded.score(rows, labels)}
    console.write(loaded, rows, wanted, summary, ranked(loaded, ranking, summary, rows))
    if save is not None:
        with_number_ids(loaded).save(save)
        summary["model"] = str(save)
    console.summary(summary)


def with_number_ids(model: Any) -> Any:
    """Give a model of nodes whole numbers as ids if a data frame would read them so."""
    if not hasattr(model, "extend"):
        return model
    numbers = (ids := model.graph_.index).cast(int, strict=False)
    if numbers.cast(ids.dtype).equals(ids):
        model = copy.copy(model)
        model.graph = model.graph_ = model.graph_.of(model.graph_, index=numbers)
    return model


def ranked(model: Any, ranking: options.Ranking, summary: Any, nodes: Any = None) -> Any:
    """Return the list that --rank asks for, of some nodes or all, and note where it was cut."""
    if ranking.rank is None:
        return None
    if not hasattr(model, "rank"):
        raise InputError("--rank is for the classes and tags of nodes, with the default method.")
    table = model.rank(ranking.rank)
    if nodes is not None:
        table = table.filter(table["id"].cast(nodes.dtype).is_in(nodes.implode()))
    summary["ranked"] = {"label": ranking.rank}
    if ranking.precision is not None or ranking.recall is not None:
        least = model.threshold(ranking.rank, precision=ranking.precision, recall=ranking.recall)
        table, summary["ranked"]["threshold"] = table.filter(table[:, -1] >= least), least
    summary["ranked"]["nodes"] = table.height
    return table


def _later_signals(model: Any, path: Any, given: dict[str, Any]) -> Any:
    """Read signals as the model's own were read."""
    from nodewave.readers.signal_roles import Layout
    from nodewave.readers.signals import read_signal_file
    from nodewave.tables.table import Reading

    settled = {"target": ""} | model.options_ | given
    layout = settled.pop("layout", ["", None if model.shape_[1] > 1 else "", None])
    return read_signal_file(path, Reading(**settled), Layout(*layout), model.columns_, later=True)


def explain(
    model: options.Model,
    node: Annotated[str | None, Argument(help="A node's id, or a file of signals.")] = None,
    signal: options.option(str, "ID", "Explain just this signal of that file.") = None,
    most: Annotated[int, Option(min=1, metavar="N", help="List so many of each.")] = 10,
    label: options.option(str, "CLASS", "Explain this class, and not the likeliest.") = None,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Show what speaks for and against the answer for a node, or which nodes of signals matter."""
    subject: Any = node
    if hasattr(loaded := nodewave.load(model, device), "extend"):
        if node is None or signal:
            raise InputError(f"{model} labels nodes. Name the one to explain, after the model.")
    elif node is not None:
        subject = _later_signals(loaded, node, {}).signals
        subject = subject if signal is None else subject.named(signal)
    elif signal:
        raise InputError("--signal names one of a file of signals. Give that file after the model.")
    found = loaded.explain(subject, most, label)
    print(dumps(found.as_dict()) if json else "\n".join(map(harmless, str(found).split("\n"))))
