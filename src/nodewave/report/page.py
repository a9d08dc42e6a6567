"""One self-contained HTML page that leads with the verdict."""

from itertools import pairwise
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from nodewave.estimators.signal_estimator import SignalEstimator
from nodewave.evaluation.evaluation import Evaluation
from nodewave.graph_ops.coarsen import coarsen
from nodewave.graph_ops.layout import force_layout, spectral_layout
from nodewave.report import figures, wording
from nodewave.report.summary import (
    add_test,
    as_records,
    describe_contest,
    describe_model,
    describe_signal_model,
)
from nodewave.report.verdicts import Summary, by_ranking, compared, number, verdict
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import PathLike, whole_file
from nodewave.runtime.notes import named, percent
from nodewave.targets.metrics import Ranking

MOST_CLASSES = 25  # in the confusion matrix; the rarest are left out
Page = dict[str, Any]


def write_report(model: Any, path: PathLike, test: Any = None) -> None:
    """Write what a fitted model read and learned, and how far it can be trusted.

    It is also scored on ``test``: (nodes, labels) or (signals, labels) that it was not trained on.

    >>> model = nw.GCN(nw.grid_graph(3, 3)).fit([0, 8], ["top", "bottom"])
    >>> nw.write_report(model, "report.html")
    """
    summary, evaluation = _described(model, test)
    if launch.is_lead():
        write_page(model, path, summary, evaluation)


def report_figures(model: Any, test: Any = None) -> dict[str, Figure]:
    """Return the plots of the report by name, as Matplotlib figures.

    >>> sorted(nw.report_figures(nw.GCN(nw.grid_graph(3, 3)).fit([0, 8], ["top", "bottom"])))
    ['curves', 'map']
    """
    page = _page(model, *_described(model, test))
    page |= {f"filters_{n}": figure for n, figure in enumerate(page.get("responses", ()), 1)}
    page |= {f"level_{n}": level[0] for n, level in enumerate(page.get("levels", ()))}
    return {name: part for name, part in page.items() if isinstance(part, Figure)}


def _described(model: Any, test: Any) -> tuple[Summary, Evaluation | None]:
    check_is_fitted(model)
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test must be a pair: (nodes, labels) or (signals, labels).")
    if isinstance(model, SignalEstimator):
        evaluation = model._evaluate(*test) if test else None
        summary = describe_contest(evaluation, "test file") if evaluation else {}
        summary = describe_signal_model(model, evaluation) if hasattr(model, "blend_") else summary
        summary["notes"] = as_records(model.graph_.notes + model.notes_)
    else:
        summary = describe_model(model)
        evaluation = add_test(summary, model, *test) if test else None
    return summary, evaluation


def write_page(model: Any, path: PathLike, summary: Summary, evaluation: Evaluation | None) -> None:
    loader = jinja2.PackageLoader("nodewave.report", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"percent": percent, "url": figures.as_url}
    html = pages.get_template("page.html").render(
        _page(model, summary, evaluation),
        method=type(model).__name__,
        named=named,
        cell=wording.cell,
    )
    with whole_file(path) as draft:
        draft.write_text(html, encoding="utf-8")


def _page(model: Any, summary: Summary, evaluation: Evaluation | None) -> Page:
    page = _signal_parts(model) if isinstance(model, SignalEstimator) else _node_parts(model)
    histories = {type(model).__name__: model.history_}
    if blend := getattr(model, "blend_", None):
        evaluation, total = evaluation or blend.evaluation, sum(blend.weights.values()) or 1
        page["members"] = [(m.title, blend.weights[m.name] / total, m.about) for m in blend.members]
        histories = {m.title: m.history for m in blend.members if m.name in model.history_}
    if evaluation and evaluation.has_enough_labels():
        scores = summary.get("test") or summary.get("estimate") or summary
        page |= ANSWERS[evaluation.labels.target.task](evaluation, scores)
        page |= {
            "baselines": wording.baselines(summary),
            "measure": compared(summary.get("estimate") or scores)[0],
        }
        page |= {"suspects": summary["suspects"]} if blend else {}
        page["is_test"] = "test" in summary or "tested_on" in summary
    page |= {"verdict": verdict(summary), "facts": wording.input_facts(summary)}
    page |= {"curves": histories and figures.training_curves(histories), "notes": summary["notes"]}
    page["has_lambda"] = any("lambda" in history for history in histories.values())
    page["by_group"] = wording.groups(summary)[:60]
    return page


def _node_parts(model: Any) -> Page:
    target, outputs, given = model.target_, model.probabilities_, model._given()
    names, own = target.names, given.values
    if target.has_spread:  # numbers are shown by their fifths
        edges = np.quantile(outputs[:, 0], np.linspace(0, 1, 6))
        names = [f"{number(low)} to {number(high)}" for low, high in pairwise(edges)]
        own, outputs = (
            np.digitize(own, edges[1:-1]),
            np.eye(5)[np.digitize(outputs[:, 0], edges[1:-1])],
        )
    codes = np.where(model.no_evidence_, n_classes := len(names), outputs.argmax(axis=1))
    codes[given.positions] = own if own.ndim == 1 else codes[given.positions]
    # Each class starts in a direction of its own, and the edges do the rest.
    angles = 2 * np.pi * np.arange(n_classes) / n_classes
    points = force_layout(model.graph_, outputs @ np.column_stack([np.cos(angles), np.sin(angles)]))
    names = [*names, "no evidence"]
    colors, counts = (
        np.array([*figures.class_colors(n_classes, target.has_spread), "#d0d3d8"]),
        np.bincount(codes),
    )
    shown = np.argsort(-counts, kind="stable")[:60]
    legend = [(names[code], colors[code], counts[code]) for code in shown if counts[code]]
    image = figures.node_map(points, colors[codes], given.positions)
    return {"title": "Node labels", "map": image, "legend": legend}


def _signal_parts(model: Any) -> Page:
    page: Page = {"title": "Signals"}
    points = spectral_layout(model.graph_)
    if model.examples_ is not None:
        found = model.explain()
        page["importance"] = figures.node_weights(model.graph_.adjacency, points, found.weights)
        page["weightiest"] = found.nodes.rows()
        page["times"] = found.times.height and figures.time_weights(found.times.to_numpy())
    return page | (
        _filter_parts(model, networks[0], points) if (networks := model._networks()) else {}
    )


def _filter_parts(model: Any, network: Any, points: np.ndarray) -> Page:
    weights = (block.filter.weight.detach().cpu().numpy() for block in network.blocks)
    tables = (stage.clusters for stage in network.architecture.stages)
    n_levels = sum(table.shape[1].bit_length() - 1 for table in tables if table is not None)
    coarsening = coarsen(model.graph_, n_levels, model.seed_)
    sizes: Any = np.ones(len(points))
    levels = []
    for graph, parents in zip(coarsening.graphs, [np.arange(len(points)), *coarsening.parents]):
        sums = np.column_stack([np.bincount(parents, axis * sizes) for axis in points.T])
        points = sums / (sizes := np.bincount(parents, sizes))[:, None]
        image = figures.graph_level(graph.adjacency, points, sizes * min(1500 / sizes.sum(), 14))
        levels.append((image, graph.n_nodes, graph.n_edges))
    responses = list(map(figures.filter_responses, weights))
    return {"responses": responses, "levels": levels}


def _classes(evaluation: Any, facts: Summary) -> Page:
    """Return the confusion matrix and the calibration plot of held-out answers."""
    (target, _, truth), scores = evaluation.labels, evaluation.scores["both"]
    answers, sizes = scores.argmax(axis=1), np.bincount(truth, minlength=target.n_outputs)
    shown = target.order[np.sort(np.argsort(-sizes[target.order], stable=True)[:MOST_CLASSES])]
    counts = [np.bincount(answers[truth == code], minlength=len(sizes))[shown] for code in shown]
    rows = [(target.names[code], sizes[code], row) for code, row in zip(shown, counts)]
    calibration = figures.calibration(target.link(scores).max(axis=1), answers == truth)
    page = {"confusion": rows, "n_hidden": len(sizes) - len(shown), "calibration": calibration}
    if by_ranking(facts):
        code, page["rare"] = target.code(facts["ranking"]["label"]), facts["ranking"]["label"]
        page = page if "share" in facts["ranking"] else {"rare": page["rare"]}
        page["gains"] = figures.gains(
            *Ranking(target.link(scores)[:, code], truth == code).counts()
        )
    return page


def _numbers(evaluation: Any, facts: Summary) -> Page:
    (target, _, truth), scores = evaluation.labels, evaluation.scores["both"]
    image = figures.predicted_against_true(truth, target.link(scores)[:, 0], target.offset == 0)
    return {"scatter": image, "coverage": facts["coverage"]}


def _tags(evaluation: Any, facts: Summary) -> Page:
    return {"by_tag": sorted(facts["by_tag"].items(), key=lambda item: -item[1]["labels"])[:60]}


ANSWERS = {"class": _classes, "number": _numbers, "tags": _tags}
