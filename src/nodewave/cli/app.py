"""The commands. Each imports its work when it runs, so that ``--help`` stays quick."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from nodewave import __version__
from nodewave.cli import options
from nodewave.cli.options import with_reading_options
from nodewave.errors import InputError

app = typer.Typer(
    help="Label the nodes of a graph, and classify signals on one.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts twice as fast
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"nodewave {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
@with_reading_options
def label(
    edges: options.Edges = None,
    nodes: options.Nodes = None,
    labels: options.Labels = None,
    features: options.Features = None,
    method: Annotated[Literal["dgcn", "gcn"], Option(help="The model.")] = "dgcn",
    out: options.Out = None,
    probabilities: options.Probabilities = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    json: options.Json = False,
    **reading: Any,
) -> None:
    """Label every node of a graph from a few labelled ones."""
    from nodewave.cli.console import Console
    from nodewave.cli.nodes import label_nodes

    console = Console(quiet, json)
    settings = {"random_state": seed, "device": device}
    files = {"edges": edges, "nodes": nodes, "labels": labels, "features": features}
    console.summary(label_nodes(console, files, reading, method, settings, out, probabilities))


@app.command()
def demo(
    folder: Annotated[Path, Argument(help="Where the example tables go.")] = Path("nodewave-demo"),
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
    json: options.Json = False,
) -> None:
    """Write example tables of handwritten digits, label them, and score the result."""
    from nodewave.cli.console import Console
    from nodewave.cli.demo import run_demo

    run_demo(Console(quiet, json), folder, seed)


def main() -> None:
    try:
        app(prog_name="nodewave")
    except BrokenPipeError:  # the reader of stdout, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
