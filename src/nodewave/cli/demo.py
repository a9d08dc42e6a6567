"""Run both jobs on example tables that users can copy from."""

import json
import shlex
from pathlib import Path

import polars as pl

from nodewave.cli.console import Console, Outputs, SignalFiles
from nodewave.cli.nodes import label_nodes
from nodewave.cli.signals import train_signals
from nodewave.datasets.digits import digit_tables
from nodewave.errors import InputError
from nodewave.io.output import as_csv, write_table
from nodewave.io.summary import Summary


def run_demo(console: Console, folder: Path, seed: int) -> None:
    tables = digit_tables()
    _write_examples(tables, folder)
    steps = Console(console.quiet, as_json=False)
    nodes, signals = _label(steps, folder, seed, tables["truth"]), _train(steps, folder, seed)
    if console.as_json:
        print(json.dumps({"nodes": nodes, "signals": signals}))
    else:
        print(
            f"Nodes: {nodes['true_accuracy']:.1%} of the images without a label are labelled right."
        )
        print(f"Signals: {signals['accuracy']:.1%} of the held-out images are classified right.")


def _label(console: Console, folder: Path, seed: int, truth: pl.DataFrame) -> Summary:
    files = {name: folder / f"{name}.csv" for name in ("edges", "nodes")}
    outputs = Outputs(out=folder / "labelled.csv", report=folder / "nodes.html")
    _show(
        console,
        "label",
        files["edges"],
        "--nodes",
        files["nodes"],
        "--target",
        "digit",
        outputs=outputs,
    )
    settings = {"method": "auto", "random_state": seed}
    summary = label_nodes(console, files, {"target": "digit"}, settings, outputs)
    console.summary(summary)
    answers = (
        pl.read_csv(summary["out"], glob=False).filter(status="predicted").join(truth, on="id")
    )
    return summary | {"true_accuracy": (answers["label"] == answers["digit"]).mean()}


def _train(console: Console, folder: Path, seed: int) -> Summary:
    files, outputs = (
        SignalFiles(folder / "signals.csv", grid="8x8"),
        Outputs(save=folder / "digits.nw", report=folder / "signals.html"),
    )
    _show(
        console,
        "train",
        files.signals,
        "--target",
        "digit",
        "--grid",
        "8x8",
        "--epochs",
        15,
        outputs=outputs,
    )
    summary = train_signals(
        console, files, {"target": "digit"}, {"epochs": 15, "random_state": seed}, outputs
    )
    console.summary(summary)
    return summary


def _show(console: Console, *arguments: object, outputs: Outputs) -> None:
    for name, path in outputs._asdict().items():
        arguments += (f"--{name}", path) if path else ()
    console.say()
    console.say(f"$ nodewave {shlex.join(map(str, arguments))}")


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
