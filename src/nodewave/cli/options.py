"""Groups of arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option
from typer.core import TyperCommand

from nodewave.runtime.errors import InputError


def option(kind: Any, metavar: str | None, text: str, *names: str, **limits: Any) -> Any:
    return Annotated[kind | None, Option(*names, metavar=metavar, help=text, **limits)]


def file(text: str, metavar: str = "FILE") -> Any:
    return option(Path, metavar, text)


def files(text: str, *names: str) -> Any:
    return option(list[Path], "FILE", text, *names)


def column(text: str) -> Any:
    return option(str, "COL", text)


def flag(name: str, text: str) -> Any:
    return Annotated[bool, Option(name, help=text)]


Model = Annotated[Path, Argument(help="The file of a saved model.")]
Edges = Annotated[list[Path] | None, Argument(help="Edge lists, or a matrix or graph file.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Device = Annotated[
    str, Option(metavar="NAME", help="Run on cpu or cuda; auto takes CUDA if it can.")
]
Features = file("Read more features from a table, id,feature rows, JSON or .npz.")
Json = flag("--json", "Print the summary as one JSON object on stdout.")
NamedEdges = files("Read these edges too. This is the same as naming them first.", "--edges")
Nodes = files("Read a table of ids, features and labels. Repeat it for each kind of node.")
Directed = option(bool, None, "Keep or drop the direction of edges.", "--directed/--undirected")
Sides = option(Literal["same", "separate"], None, "Say whether an edge's two ends share their ids.")
Repeats = option(Literal["max", "sum"], None, "Merge repeated edges so. The default is max.")
Case = option(Literal["merge", "keep"], None, "Merge or keep labels that differ only by case.")
Kinds = option(list[str], "COL=KIND", "Read a column as number, category, text, list or vector.")


class NodeFiles(NamedTuple):
    """Input"""

    edges: Edges = None
    more_edges: NamedEdges = None
    nodes: Nodes = None
    labels: file("Read the labels from a table of their own.") = None
    features: Features = None
    knn: option(int, "K", "Make edges from each node to its K most similar.", min=1) = None

    def sources(self) -> tuple[Any, ...]:
        """Return the first arguments of `read_graph`."""
        return (
            [*(self.edges or ()), *(self.more_edges or ())] or None,
            self.nodes or None,
            *self[3:],
        )

    def paths(self) -> list[Path]:
        return [*(self.sources()[0] or ()), *(self.nodes or ()), self.labels, self.features]


class SignalLayout(NamedTuple):
    """Signals"""

    coordinates: file("Join nodes that lie close, by this table or array of positions.") = None
    grid: option(str, "28x28", "Take the columns as pixels, row by row.") = None
    group: column("Keep these subjects or trials on one side of every split; '' for none.") = None
    time: column("Name the time, in a table with a row for each instant.") = None
    node: column("Name the sensor, in a table with a row for each reading.") = None


class Predictions(NamedTuple):
    """Output"""

    out: file("Write the predictions as .csv, .tsv or .parquet, and not to stdout.") = None
    probabilities: flag("--probabilities", "Add a column for each class or tag.") = False


class Ranking(NamedTuple):
    """Ranking"""

    rank: option(str, "CLASS", "List the nodes by how likely this class or tag is.") = None
    precision: option(float, "SHARE", "Cut that list where this share should be right.") = None
    recall: option(float, "SHARE", "Cut that list where it should hold this share.") = None


class Training(NamedTuple):
    """Training"""

    save: file("Save the model to this file.", "MODEL") = None
    report: file("Write a one-page report.", "FILE.html") = None
    epochs: option(int, "N", "Train the network so long. The default suits the data.", min=1) = None
    batch_size: option(int, "N", "Take so many labels a step, on all ranks together.", min=1) = None
    checkpoint: file("Keep the run here until it ends, and not beside its output.") = None
    resume: flag("--resume", "Go on from the checkpoint, if there is one.") = False
    seed: Seed = 0
    device: Device = "auto"

    def settings(self) -> dict[str, Any]:
        length = {"epochs": self.epochs, "batch_size": self.batch_size}
        given = {name: value for name, value in length.items() if value}
        return given | {"random_state": self.seed, "device": self.device, "unlabelled": ""}


class ReadingOptions(NamedTuple):
    """Reading, where the files leave a choice"""

    target: option(list[str], "COL", "Take the labels from this column; several are tags.") = None
    task: option(Literal["class", "number", "tags"], None, "Say what a label is.") = None
    tag_separator: option(str, "TEXT", "Cut a cell of tags here.") = None
    id: column("Take the ids from this column. Without a header, give its number.") = None
    name: column("Show the names in this column beside the ids.") = None
    ignore: option(list[str], "COL", "Leave a column out. Repeat it for more.") = None
    kind: Kinds = None
    unlabelled: option(list[str], "VALUE", "Take this label to mean none; '' if none does.") = None
    label_case: Case = None
    ends: option(tuple[str, str], "COL COL", "Take these columns as the ends of an edge.") = None
    weight: column("Take the weights of edges from this column; '' for none.") = None
    edge_type: column("Take the types of edges from this column; '' for none.") = None
    directed: Directed = None
    sides: Sides = None
    repeats: Repeats = None
    encoding: option(str, "NAME", "Read text in this encoding. The default is utf-8.") = None
    separator: option(str, "CHAR", "Cut rows at this character, or at tab or space.") = None
    decimal: option(str, "MARK", "Take . or , as the decimal mark.") = None
    header: files("Take this file's first row as a header.") = None
    no_header: files("Take this file's first row as data.") = None

    def given(self) -> dict[str, Any]:
        """Return those that were set, as `Reading` takes them."""
        found = {name: v for name, v in self._asdict().items() if v not in (None, [], ())}
        if len(targets := found.get("target", ())) == 1:
            found["target"] = targets[0]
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
    headings = {f: g.__doc__.split("\n")[0].rstrip(".") for g in groups.values() for f in g._fields}
    run.headings = headings  # type: ignore[attr-defined]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


class GroupedHelp(TyperCommand):
    """Lists the options under the heading of their group."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            heading = getattr(self.callback, "headings", {}).get(parameter.name, "Options")
            heading = "Arguments" if parameter.param_type_name == "argument" else heading
            sections.setdefault(heading, []).extend(filter(None, [parameter.get_help_record(ctx)]))
        for heading in filter(sections.get, sections):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])
