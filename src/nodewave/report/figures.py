"""The report's plots. Users' text never enters them: it stays in the HTML."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import sparse

BLUE, ORANGE, GREY = "#1f66b0", "#d9730d", "#8a8f98"
MOST_POINTS = 30_000


class Plot(Figure):
    """A figure that a notebook shows although pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
        return image.getvalue()


def class_colors(n_classes: int, are_ordered: bool) -> list[str]:
    """Return a colour for each class: ten strong ones, ten light ones, then a rainbow."""
    if are_ordered:
        return [to_hex(colormaps["viridis"](share)) for share in np.linspace(0, 1, n_classes)]
    if n_classes > 20:
        return [to_hex(colormaps["turbo"](code * 0.618 % 1)) for code in range(n_classes)]
    return [to_hex(colormaps["tab20"](2 * code % 20 + code // 10)) for code in range(n_classes)]


def calibration(confidence: np.ndarray, hits: np.ndarray) -> Figure:
    figure, axes = _plot("Confidence", "Share that is right")
    bins = np.array_split(np.argsort(confidence), int(np.clip(len(hits) // 25, 1, 10)))
    shares = np.array([hits[rows].mean() for rows in bins])
    errors = np.sqrt(shares * (1 - shares) / [len(rows) for rows in bins])
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.errorbar([confidence[rows].mean() for rows in bins], shares, errors, fmt="o-", color=BLUE)
    axes.set(xlim=(0, 1.03), ylim=(0, 1.03))
    return figure


def gains(hits: np.ndarray, rows: np.ndarray) -> Figure:
    figure, axes = _plot("Share of the ranking that is checked", "Share of the class that is found")
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.plot(np.append(0, rows / rows[-1]), np.append(0, hits / hits[-1]), color=BLUE)
    return figure


def predicted_against_true(truth: np.ndarray, answers: np.ndarray, is_skewed: bool) -> Figure:
    figure, axes = _plot("Predicted", "True")
    ends = [answers.min(), answers.max()]
    axes.scatter(
        answers, truth, s=np.clip(4000 / len(truth), 2, 25), c=BLUE, alpha=0.5, linewidths=0
    )
    axes.plot(ends, ends, "--", color=ORANGE, linewidth=1)
    axes.set(xscale="log" if is_skewed else "linear", yscale="log" if is_skewed else "linear")
    return figure


def training_curves(histories: dict[str, dict[str, list[float]]]) -> Figure:
    """Plot each model's loss as a share of its first, with λ(t) and validation accuracy if any."""
    figure, axes = _plot("Epoch", "Loss, as a share of the first")
    for name, history in histories.items():
        epochs = np.arange(1, len(history["loss"]) + 1)
        axes.plot(epochs, np.divide(history["loss"], history["loss"][0] or 1), label=name, lw=1.2)
        if accuracy := history.get("validation_accuracy"):
            axes.plot(epochs, accuracy, ":", color=ORANGE, label="validation accuracy")
        if "lambda" in history:
            other = axes.twinx()
            other.plot(epochs, history["lambda"], "--", color=GREY)
            other.set(ylabel="λ(t), dashed", ylim=(0, None))
            other.spines["top"].set_visible(False)
    axes.set_ylim(0, None)
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=7)
    return figure


def node_map(points: np.ndarray, colors: np.ndarray, labelled: np.ndarray) -> Figure:
    figure, axes = _canvas(7.5, 5)
    shown = np.random.default_rng(0).permutation(len(points))[:MOST_POINTS]
    size, given = float(np.clip(30_000 / len(shown), 2, 40)), shown[np.isin(shown, labelled)][:500]
    axes.scatter(*points[shown].T, s=size, c=colors[shown], alpha=0.75, linewidths=0)
    axes.scatter(*points[given].T, s=size + 14, c=colors[given], edgecolors="black", linewidths=0.7)
    return figure


def filter_responses(weight: np.ndarray) -> Figure:
    """Plot the gain of the strongest of a layer's filters, (n_terms, n_in, n_out), by frequency."""
    figure, axes = _plot("Graph frequency, from smooth (0) to alternating (2)", "Gain")
    frequencies = np.linspace(0, 2, 300)
    terms = np.polynomial.chebyshev.chebvander(frequencies - 1, len(weight) - 1)
    gains = terms @ weight.reshape(len(weight), -1)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.plot(frequencies, gains[:, np.argsort(-abs(gains).mean(axis=0))[:6]], linewidth=1.2)
    return figure


def graph_level(adjacency: sparse.csr_array, points: np.ndarray, sizes: np.ndarray) -> Figure:
    figure, axes = _edges(adjacency, points, 2.6)
    axes.scatter(points[:, 0], points[:, 1], s=sizes, c=BLUE, linewidths=0, zorder=2)
    return figure


def node_weights(adjacency: sparse.csr_array, points: np.ndarray, weights: np.ndarray) -> Figure:
    """Draw nodes larger and darker by their weight, and number the five weightiest."""
    (figure, axes), shares = _edges(adjacency, points, 4.4), weights / (abs(weights).max() or 1)
    size, order = min(6000 / len(points), 120), np.argsort(abs(weights), stable=True)
    sizes = (size * (0.4 + 1.6 * abs(shares)) + 20 * abs(shares))[order]
    colors = colormaps["RdBu"](0.5 + shares[order] / 2)
    axes.scatter(*points[order].T, s=sizes, c=colors, edgecolors=GREY, linewidths=0.3, zorder=2)
    for rank, node in enumerate(np.argsort(-abs(weights), stable=True)[:5], 1):
        axes.annotate(str(rank), points[node], (6, 5), textcoords="offset points", weight="bold")
    return figure


def time_weights(stretches: np.ndarray) -> Figure:
    figure, axes = _plot("Step of time", "What the stretch adds")
    start, stop, weights = stretches.T
    axes.bar(start, weights, 0.95 * (stop - start), align="edge", color=BLUE)
    return figure


def _edges(adjacency: sparse.csr_array, points: np.ndarray, side: float) -> tuple[Figure, Any]:
    (figure, axes), links = _canvas(side, side), sparse.triu(adjacency, format="coo")
    ends = np.stack(links.coords, axis=1)[:: links.nnz // MOST_POINTS + 1]
    axes.add_collection(LineCollection(list(points[ends]), colors=GREY, linewidths=0.4, alpha=0.6))
    return figure, axes


def _canvas(width: float, height: float) -> tuple[Figure, Any]:
    figure = Plot((width, height), layout="constrained")
    return figure, figure.add_subplot(frameon=False, xticks=[], yticks=[])


def _plot(across: str, up: str) -> tuple[Figure, Any]:
    figure = Plot((4.6, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def as_url(figure: Plot) -> str:
    return f"data:image/png;base64,{base64.b64encode(figure._repr_png_()).decode()}"
