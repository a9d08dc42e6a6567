"""The commands that train."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import nodewave
from nodewave.cli import options
from nodewave.cli.console import Console, check_paths
from nodewave.cli.options import NodeFiles, Predictions, ReadingOptions, SignalLayout, Training
from nodewave.cli.reading import ranked, with_number_ids
from nodewave.report.verdicts import Summary
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError

NODE_MODELS = {"class": "NodeClassifier", "number": "NodeRegressor", "tags": "NodeTagger"}
SIGNAL_MODELS = {"class": "SignalClassifier", "number": "SignalRegressor"}
OF_THE_GRAPH = [
    "name",
    "ignore",
    "kinds",
    "ends",
    "weight",
    "edge_type",
    "directed",
    "sides",
    "repeats",
]
PAPERS = {"dgcn": "DGCN", "gcn": "GCN", "chebnet": "ChebNet"}


def label(
    files: NodeFiles,
    wanted: Predictions,
    ranking: options.Ranking,
    training: Training,
    console: Console,
    reading: ReadingOptions,
    method: Annotated[Literal["auto", "dgcn", "gcn"], Option(help="Choose the model.")] = "auto",
    test: options.file("Score on this table of ids and labels, and never train on it.") = None,
) -> Summary:
    """Label every node of a graph from a few labelled ones."""
    from nodewave.readers.api import Graph, Sources, read
    from nodewave.readers.labels import read_labels
    from nodewave.report.summary import add_test, describe_model

    if method == "auto" and (training.epochs or training.batch_size):
        raise InputError("--epochs and --batch-size are for --method gcn or dgcn.")
    (kept,) = _checkpoints(training, wanted.out, [*files.paths(), test], [""])
    if files.sources()[0] is None and files.knn is None:
        raise InputError("There are no edges. Name an edge list, or make edges with --knn 10.")
    graph, found = read(Sources(*files.sources()), {"task": "ask"} | reading.given())
    if found is None:
        hints = (found.text for found in graph.notes if found.kind == "no_target")
        raise InputError(next(hints, "No node has a label. Give some with --nodes or --labels."))
    nodes, labels = graph.index.gather(found.positions), found.for_fit(graph.options)
    model = _model(method, found.task, NODE_MODELS)(Graph.of(graph), **training.settings())
    labels = _checked_for_ranking(ranking, model, labels, found.task)
    if test and found.task == "class" and len(set(labels)) == 1:
        raise InputError("--test needs a model of two classes or more. Leave it out.")
    if test:  # which is checked before training starts
        truth = read_labels(
            test, reading.given() | {"task": found.task}, graph.index, is_strict=False
        )
        if set(graph.locate(truth.nodes)) <= set(graph.locate(nodes)):
            raise InputError(f"All labels in {test} are trained on. Keep some labels apart.")
        model.TARGET.of(labels, "").encode(truth.labels, "")
    _check_leftovers(console, training.resume, [kept])
    with console.working() as progress:
        model.fit(nodes, labels, progress=progress, checkpoint=kept, resume=training.resume)
    summary = describe_model(model) | {"method": method}
    evaluation = test and add_test(summary, model, *truth[:3])
    console.write(model, None, wanted, summary, ranked(model, ranking, summary))
    return console.summary(_save_outputs(model, training, summary, evaluation, [kept]))


def refit(
    model: options.Model,
    labels: Annotated[Path, Argument(help="A table of ids and their added or corrected labels.")],
    wanted: Predictions,
    ranking: options.Ranking,
    console: Console,
    reading: ReadingOptions,
    save: options.file("Save the new model to this file.", "MODEL") = None,
    report: options.file("Write a one-page report.", "FILE.html") = None,
    device: options.Device = "auto",
) -> Summary:
    """Train a saved model of nodes again, on its own labels and some more."""
    from nodewave.readers.labels import LISTED, read_labels
    from nodewave.report.summary import as_records, describe_model
    from nodewave.targets.classes import REST

    check_paths(wanted.out, [save, report], [model, labels])
    if not hasattr(old := nodewave.load(model, device), "refit"):
        raise InputError(f"{model} is for signals, and holds too few of them. Run train again.")
    if settled := [name for name in reading.given() if name in OF_THE_GRAPH]:
        option = "--" + settled[0].replace("_", "-").replace("kinds", "kind")
        raise InputError(f"The model's graph is settled, so {option} needs nodewave label.")
    given, names = {"task": old.target_.task} | reading.given(), old.target_.names
    if old.target_.task == "tags" and given.get("target") in names:
        given["target"] = [given["target"]]  # a 0/1 column for one tag
    if is_lone := REST in names:
        ranking = ranking._replace(rank=ranking.rank or next(n for n in names if n != REST))
    more = read_labels(labels, (old.graph_.options or {}) | given, old.graph_.index, True, is_lone)
    found = [ranking.rank if is_lone and own == LISTED else own for own in more.labels]
    with console.working() as progress:
        new = old.set_params(device=device).refit(more.nodes, found, progress)
    summary = describe_model(new)
    summary["notes"] += as_records(more.notes)
    console.write(new, None, wanted, summary, ranked(new, ranking, summary))
    return console.summary(_save_outputs(new, Training(save, report), summary, None, []))


def train(
    signals: Annotated[Path, Argument(help="A table with a column a node, or an .npz with X.")],
    layout: SignalLayout,
    training: Training,
    console: Console,
    reading: ReadingOptions,
    graph: options.file("Read the edges between the columns.") = None,
    test: options.file("Score on these signals, and never train on them.") = None,
    nodes: Annotated[Path | None, Option(hidden=True)] = None,
    method: Annotated[Literal["auto", "chebnet"], Option(help="Choose the model.")] = "auto",
) -> Summary:
    """Learn to classify signals, and say how well that works on new ones."""
    from nodewave.estimators.comparison import check_test, fit_and_test
    from nodewave.readers.signal_graphs import read_with_graph
    from nodewave.report.summary import describe_contest, describe_signal_model, describe_signals

    if nodes:
        raise InputError(f"train is for signals. Run: nodewave label {signals} --nodes {nodes}")
    kept = _checkpoints(training, None, [signals, graph, layout.coordinates, test], ["", "-twin"])
    data, links, other = read_with_graph(
        signals, graph, layout, test, given := {"task": "ask"} | reading.given()
    )
    model = _model(method, data.task, SIGNAL_MODELS)(links, **training.settings())
    if other:
        check_test(model, data, other)
    _check_leftovers(console, training.resume, kept)
    with console.working() as progress:
        if method == "chebnet":
            evaluation: Any = fit_and_test(model, data, other, progress, kept, training.resume)
            scores = describe_contest(evaluation, "test file" if test else "held-out part")
        else:
            model.fit(data.signals, data.labels, None, progress, kept[0], training.resume)
            evaluation = other and model._evaluate(other.signals, other.labels)
            scores = describe_signal_model(model, evaluation)
    model.options_ = {name: given[name] for name in ("id", "decimal") if name in given}
    model.options_ |= {"layout": list(data.layout), "task": data.task}
    notes = model.notes_ + (other.signals.notes if other else ())
    summary = describe_signals(data, model.graph_, notes) | scores | {"method": method}
    return console.summary(_save_outputs(model, training, summary, evaluation, kept))


def _model(method: str, task: str, defaults: dict[str, str]) -> Any:
    if task not in defaults:
        raise InputError("A signal has one class or one number. Tags are for nodes.")
    if method != "auto" and task != "class":
        raise InputError(f"--method {method} is for classes. Leave it out, or add --task class.")
    return getattr(nodewave, PAPERS.get(method, defaults[task]))


def _checked_for_ranking(ranking: options.Ranking, model: Any, labels: Any, task: str) -> Any:
    """Refuse before training what cannot be ranked. A bare list of ids gets the class asked for."""
    from nodewave.readers.labels import LISTED

    is_lone = task == "class" and len(set(labels)) == 1
    if ranking.rank is None and (ranking.precision or ranking.recall):
        raise InputError("--precision and --recall cut the list of --rank.")
    if ranking.rank is None and is_lone:
        raise InputError(
            f"There is only the class {str(labels[0])!r}. Give examples of a second, or add --rank "
            "with its name to list the nodes that are most like these."
        )
    if ranking.rank is not None and not hasattr(model, "rank"):
        raise InputError("--rank is for classes and tags, with the default method.")
    if is_lone and str(labels[0]) in (LISTED, ranking.rank):
        return [ranking.rank] * len(labels)
    if ranking.rank is not None:
        model.TARGET.of(labels, "").code(ranking.rank)
    return labels


def _checkpoints(training: Training, out: Any, inputs: Any, suffixes: list[str]) -> list[Any]:
    """Check all paths, and return where the run is kept: as named, or else beside its output."""
    beside = training.save or out
    path = training.checkpoint or (beside and f"{beside}.checkpoint")
    if training.resume and not path:
        raise InputError("--resume needs the --checkpoint, --save or --out of the broken run.")
    paths = [path and Path(f"{path}{suffix}") for suffix in suffixes]
    check_paths(out, [training.save, training.report, *paths], inputs)
    return paths


def _check_leftovers(console: Console, resume: bool, checkpoints: list[Any]) -> None:
    """Look at what a broken run has left, before any training."""
    from nodewave.training.checkpoints import check_replaceable

    found = [path for path in checkpoints if path and launch.is_lead() and path.exists()]
    if resume:
        console.say(f"Found the checkpoint {found[0]}." if found else "There is no checkpoint yet.")
    for path in () if resume else found:
        check_replaceable(path, finished_too=True)


def _save_outputs(
    model: Any, training: Training, summary: Summary, evaluation: Any, kept: Any
) -> Summary:
    """Save the model and write the report, if asked, and then delete the checkpoints."""
    if training.save is not None:
        with_number_ids(model).save(training.save)
        summary["model"] = str(training.save)
    if training.report is not None and launch.is_lead():
        from nodewave.report.page import write_page

        write_page(model, training.report, summary, evaluation)
        summary["report"] = str(training.report)
    for path in filter(None, kept if launch.is_lead() else ()):
        path.unlink(missing_ok=True)
    return summary
