"""The commands that only read files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nodewave.cli.console import Console, check_paths
from nodewave.cli.options import NodeFiles, ReadingOptions, SignalLayout, file
from nodewave.runtime.errors import InputError


def inspect(
    files: NodeFiles,
    layout: SignalLayout,
    console: Console,
    reading: ReadingOptions,
    signals: file("Signals, with EDGES as their graph.") = None,
) -> None:
    """Show how files are read, without training anything."""
    from nodewave.readers.signal_graphs import read_with_graph
    from nodewave.report.summary import describe_files, describe_signals

    for name, value in (files._replace(edges=None) if signals else layout)._asdict().items():
        if value is not None:
            raise InputError(f"--{name} {'does not go with' if signals else 'needs'} --signals.")
    if signals is None:
        console.summary(describe_files(*_read(files, reading)))
    else:
        data, graph, _ = read_with_graph(signals, files.edges, *layout, None, reading.given())
        console.summary(describe_signals(data, graph))


def pack(
    save: Annotated[Path, Option(metavar="FILE.nwg", help="The saved graph.")],
    files: NodeFiles,
    console: Console,
    reading: ReadingOptions,
) -> None:
    """Read a graph once, and save it as one file that every command takes for its edges."""
    from nodewave.readers.saved import check_graph_name
    from nodewave.report.summary import describe_files

    check_graph_name(save)
    check_paths(None, [save], files[:4])
    (found := _read(files, reading)).save(save)
    console.summary(describe_files(*found) | {"out": str(save)})


def _read(files: NodeFiles, reading: ReadingOptions) -> Any:
    from nodewave.readers.api import Sources, read

    return read(Sources(*files), reading.given())
