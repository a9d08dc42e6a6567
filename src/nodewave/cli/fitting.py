"""The commands that train."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import nodewave
from nodewave.cli import options
from nodewave.cli.console import Console, check_paths
from nodewave.cli.options import NodeFiles, Predictions, ReadingOptions, SignalLayout, Training
from nodewave.report.wording import Summary
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError

METHODS = {"auto": "NodeClassifier", "dgcn": "DGCN", "gcn": "GCN"}
SIGNAL_METHODS = {"auto": "SignalClassifier", "chebnet": "ChebNet"}


def label(
    files: NodeFiles,
    wanted: Predictions,
    training: Training,
    console: Console,
    reading: ReadingOptions,
    method: Annotated[Literal["auto", "dgcn", "gcn"], Option(help="Choose the model.")] = "auto",
    test: options.file("Score on this table of ids and labels, and never train on it.") = None,
) -> Summary:
    """Label every node of a graph from a few labelled ones."""
    from nodewave.readers.labels import read_labels
    from nodewave.report.summary import add_test, describe_model
    from nodewave.targets.classes import Classes

    if method == "auto" and (training.epochs or training.batch_size):
        raise InputError("--epochs and --batch-size are for --method gcn or dgcn.")
    (kept,) = _checkpoints(training, wanted.out, [*files.paths(), test], [""])
    if files.sources()[0] is None and files.knn is None:
        raise InputError("There are no edges. Name an edge list, or make edges with --knn 10.")
    graph, nodes, labels = nodewave.read_graph(
        *files.sources()[:4], knn=files.knn, **reading.given()
    )
    if not len(nodes):
        hints = (found.text for found in graph.notes if found.kind == "no_target")
        raise InputError(next(hints, "No node has a label. Give some with --nodes or --labels."))
    if test:  # which is checked before training starts
        truth = read_labels(test, reading.given(), graph.index, is_strict=False)
        if set(graph.locate(truth.nodes)) <= set(graph.locate(nodes)):
            raise InputError(f"All labels in {test} are trained on. Keep some labels apart.")
        Classes.of(labels, "").encode(truth.labels, "")
    model = getattr(nodewave, METHODS[method])(graph, **training.settings())
    _check_leftovers(console, training.resume, [kept])
    with console.working() as progress:
        model.fit(nodes, labels, progress=progress, checkpoint=kept, resume=training.resume)
    summary = describe_model(model) | {"method": method}
    evaluation = test and add_test(summary, model, *truth[:3])
    console.write(model, None, wanted, summary)
    return console.summary(_save_outputs(model, training, summary, evaluation, [kept]))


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
    data, links, other = read_with_graph(signals, graph, layout, test, given := reading.given())
    model = getattr(nodewave, SIGNAL_METHODS[method])(links, **training.settings())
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
    model.options_["layout"] = list(data.layout)
    notes = model.notes_ + (other.signals.notes if other else ())
    summary = describe_signals(data, model.graph_, notes) | scores | {"method": method}
    return console.summary(_save_outputs(model, training, summary, evaluation, kept))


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
        model.save(training.save)
        summary["model"] = str(training.save)
    if training.report is not None and launch.is_lead():
        from nodewave.report.page import write_page

        write_page(model, training.report, summary, evaluation)
        summary["report"] = str(training.report)
    for path in filter(None, kept if launch.is_lead() else ()):
        path.unlink(missing_ok=True)
    return summary
