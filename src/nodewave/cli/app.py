"""The commands and their exit codes. Each imports its work when it runs, so ``--help`` is quick."""

import io
import os
import sys
from typing import Annotated, Any

import typer

from nodewave import __version__
from nodewave.cli.demo import demo
from nodewave.cli.fitting import label, refit, train
from nodewave.cli.options import GroupedHelp, flattened
from nodewave.cli.reading import explain, inspect, pack, predict
from nodewave.runtime.errors import InputError

app = typer.Typer(
    help="Label the nodes of a graph, and classify signals on one.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts twice as fast
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
EXAMPLES: dict[Any, str] = {
    label: "edges.csv --nodes nodes.csv --target topic --out labelled.csv",
    train: "signals.csv --target digit --grid 8x8 --save digits.nw",
    predict: "topics.nw new_nodes.csv --edges new_edges.csv",
    refit: "topics.nw corrections.csv --save topics-2.nw --out labelled.csv",
    inspect: "edges.csv --nodes nodes.csv --target topic",
    pack: "edges.csv --nodes nodes.csv --target topic --save graph.nwg",
    explain: "topics.nw n40",
    demo: "examples",
}
for command in EXAMPLES:
    example = f"\b\nExample:\n  nodewave {command.__name__} {EXAMPLES[command]}"
    app.command(cls=GroupedHelp, epilog=example)(flattened(command))

Version = Annotated[bool, typer.Option("--version", help="Print the version.")]


@app.callback(invoke_without_command=True)
def _root(version: Version = False) -> None:
    if version:
        print(f"nodewave {__version__}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows would get a code page
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="nodewave")
    except BrokenPipeError:  # the reader of stdout, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (InputError, OSError) as error:
        print(
            f"Error: {error.args[0] if isinstance(error, InputError) else error}", file=sys.stderr
        )
        sys.exit(1 if isinstance(error, ConnectionError) else 2)
    except MemoryError:
        print("Error: this machine ran out of memory. Try a part of the input.", file=sys.stderr)
        sys.exit(2)
