"""Groups of arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from nodewave.runtime.errors import InputError


def option(kind: Any, metavar: str | None, text: str, **limits: Any) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text, **limits)]


def file(text: str, metavar: str = "FILE") -> Any:
    return option(Path, metavar, text)


def files(text: str) -> Any:
    return option(list[Path], "FILE", text)


def flag(name: str, text: str) -> Any:
    return Annotated[bool, Option(name, help=text)]


Model = Annotated[Path, Argument(help="A saved model.")]
Edges = Annotated[
    list[Path] | None, Argument(help="Edge lists, a matrix, a graph file or an .nwg.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda, or auto for CUDA if there is one.")]
Features = file("More features: a table, id,feature rows, JSON or .npz.")
Json = flag("--json", "Print the summary as one JSON object on stdout.")


class NodeFiles(NamedTuple):
    edges: Edges = None
    nodes: files("A table with a row a node: id, features, labels. Repeat it for each kind.") = None
    labels: file("A table of ids and labels.") = None
    features: Features = None
    knn: option(int, "K", "Join each node to its K most similar.", min=1) = None

    def paths(self) -> list[Path]:
        return [*(self.edges or ()), *(self.nodes or ()), self.labels, self.features]


class SignalLayout(NamedTuple):
    coordinates: file("Each node's position, or an array of the signals' file.") = None
    grid: option(str, "28x28", "The columns are pixels, row by row.") = None
    group: option(str, "COL", "Subjects or trials, never on both sides of a split, or ''.") = None
    time: option(str, "COL", "The time, in a table with a row an instant.") = None
    node: option(str, "COL", "The sensor, in a table with a row a reading.") = None


class Predictions(NamedTuple):
    out: file("Predictions as .csv, .tsv or .parquet. By default, CSV on stdout.") = None
    probabilities: flag("--probabilities", "Add a column for each class.") = False


class Training(NamedTuple):
    save: file("Save the model to this file.", "MODEL") = None
    report: file("Write a one-page report.", "FILE.html") = None
    epochs: option(int, "N", "By default, to suit the data.", min=1) = None
    batch_size: option(int, "N", "Labels a step, on all ranks together.", min=1) = None
    checkpoint: file("Where a run is kept until it ends. By default, beside its output.") = None
    resume: flag("--resume", "Go on from the checkpoint, if there is one.") = False
    seed: Seed = 0
    device: Device = "auto"

    def settings(self) -> dict[str, Any]:
        length = {"epochs": self.epochs, "batch_size": self.batch_size}
        given = {name: value for name, value in length.items() if value}
        return given | {"random_state": self.seed, "device": self.device, "unlabelled": ""}


class ReadingOptions(NamedTuple):
    id: option(str, "COL", "The column of ids. Without a header, its number.") = None
    target: option(str, "COL", "The column of labels.") = None
    name: option(str, "COL", "A column of names to show beside the ids.") = None
    ignore: option(list[str], "COL", "A column that is no feature. Repeatable.") = None
    ends: option(tuple[str, str], "COL COL", "The ends of an edge.") = None
    weight: option(str, "COL", "The column of edge weights, or '' for none.") = None
    edge_type: option(str, "COL", "The column of edge types, or '' for none.") = None
    directed: Annotated[
        bool | None,
        Option(
            "--directed/--undirected",
            help="Whether edges have a direction. By default, the list shows it.",
        ),
    ] = None
    sides: option(
        Literal["same", "separate"], None, "Whether an edge's two ends share their ids."
    ) = None
    repeats: option(Literal["max", "sum"], None, "How repeated edges merge: by default, max.") = (
        None
    )
    unlabelled: option(list[str], "VALUE", "A label that means none, or '' if none does.") = None
    label_case: option(Literal["merge", "keep"], None, "For labels that differ by case.") = None
    kind: option(list[str], "COL=KIND", "number, category, text, list, vector, or a date.") = None
    encoding: option(str, "NAME", "Of text files: by default, utf-8.") = None
    separator: option(str, "CHAR", "Of text files: a character, tab or space.") = None
    decimal: option(str, "MARK", "The decimal mark: . or ,") = None
    header: option(list[Path], "FILE", "This file starts with a header. Repeatable.") = None
    no_header: option(list[Path], "FILE", "This file has no header. Repeatable.") = None

    def given(self) -> dict[str, Any]:
        """Return those that were set, as `Reading` takes them."""
        found = {name: v for name, v in self._asdict().items() if v not in (None, [], ())}
        if pairs := found.pop("kind", None):
            if not all("=" in pair for pair in pairs):
                raise InputError("--kind takes a column and its kind, such as --kind zip=category.")
            found["kinds"] = dict(pair.rsplit("=", 1) for pair in pairs)
        return found


def flattened(command: Callable[..., Any]) -> Callable[..., Any]:
    """Offer each field of a command's groups as an argument of its own."""
    own = inspect.signature(command).parameters
    groups = {n: p.annotation for n, p in own.items() if hasattr(p.annotation, "_fields")}

    @functools.wraps(command)
    def run(**arguments: Any) -> Any:
        for name, group in groups.items():
            arguments[name] = group(*map(arguments.pop, group._fields))
        return command(**arguments)

    parts = (inspect.signature(groups[n]).parameters if n in groups else {n: own[n]} for n in own)
    flat = [p.replace(kind=p.KEYWORD_ONLY) for part in parts for p in part.values()]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
