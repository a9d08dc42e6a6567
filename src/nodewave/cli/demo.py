"""Run both jobs on example tables that users can copy from."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context

from nodewave.cli.console import Console
from nodewave.cli.options import Seed
from nodewave.runtime.errors import InputError

COMMANDS = (
    "label /edges.csv --nodes /nodes.csv --target digit --out /labelled.csv --report /nodes.html",
    "label /edges.csv --labels /tags.csv --target tags --out /tagged.csv",
    "train /signals.csv --target digit --grid 8x8 --save /digits.nw --report /signals.html",
)


def demo(
    context: Context,
    console: Console,
    folder: Annotated[Path, Argument(help="Where the example tables go.")] = Path("nodewave-demo"),
    seed: Seed = 0,
) -> None:
    """Write example tables of handwritten digits, and run both jobs on them."""
    import polars as pl

    from nodewave.datasets.digits import digit_tables
    from nodewave.tables.output import as_csv, write_table

    tables = {folder / f"{name}.csv": table for name, table in digit_tables().items()}
    for path, table in tables.items():
        if path.exists() and path.read_bytes() != as_csv(table)[0]:
            raise InputError(f"{path} is not the demo's own. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, table in tables.items():
        write_table(table, path)

    def run(command: str) -> Any:
        words = [str(folder / word[1:]) if word[0] == "/" else word for word in command.split()]
        console.say()
        console.say(f"$ nodewave {shlex.join(words)}")
        words += ["--seed", str(seed), *["--quiet"] * console.quiet]
        return context.find_root().command.main(words, standalone_mode=False)

    nodes, tags, signals = map(run, COMMANDS)
    answers = pl.read_csv(nodes["out"], glob=False).filter(status="predicted")
    answers = answers.join(tables[folder / "truth.csv"], on="id")
    nodes["true_accuracy"] = accuracy = (answers["label"] == answers["digit"]).to_numpy().mean()
    if console.json:
        print(json.dumps({"nodes": nodes, "tags": tags, "signals": signals}))
    else:
        print(f"Nodes: {accuracy:.1%} of the images without a label are labelled right.")
        print(f"Tags: their F1 should be about {tags['estimate']['f1']:.2f}.")
        print(f"Signals: {signals['accuracy']:.1%} of the held-out images are classified right.")
