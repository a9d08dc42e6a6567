"""Run the main job on example tables that users can copy from."""

import shlex
from pathlib import Path

import polars as pl

from nodewave.cli.console import Console
from nodewave.cli.nodes import label_nodes
from nodewave.datasets.digits import digit_tables
from nodewave.errors import InputError
from nodewave.io.output import as_csv, write_table


def run_demo(console: Console, folder: Path, seed: int) -> None:
    tables = digit_tables()
    _write_examples(tables, folder)
    files, out = (
        {name: folder / f"{name}.csv" for name in ("edges", "nodes")},
        folder / "labelled.csv",
    )
    command = [
        "label",
        files["edges"],
        "--nodes",
        files["nodes"],
        "--target",
        "digit",
        "--out",
        out,
    ]
    console.say(f"$ nodewave {shlex.join(map(str, command))}")
    summary = label_nodes(console, files, {"target": "digit"}, "dgcn", {"random_state": seed}, out)
    answers = pl.read_csv(out).filter(status="predicted").join(tables["truth"], on="id")
    summary["accuracy"] = (answers["label"] == answers["digit"]).mean()
    console.summary(summary)
    if not console.as_json:
        print(
            f"Accuracy on the {answers.height:,} images without a label: {summary['accuracy']:.1%}"
        )


def _write_examples(tables: dict[str, pl.DataFrame], folder: Path) -> None:
    """Write the tables, but never over files that the user has changed or put there."""
    paths = {name: folder / f"{name}.csv" for name in tables}
    for name, path in paths.items():
        if path.exists() and path.read_bytes() != as_csv(tables[name])[0]:
            raise InputError(
                f"{path} is not the demo's own. Name another folder: nodewave demo FOLDER"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in paths.items():
        write_table(tables[name], path)
