"""Example tables from the handwritten digits that scikit-learn ships (Alpaydin & Kaynak, UCI)."""

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TAGS = {"even": (0, 2, 4, 6, 8), "loop": (0, 6, 8, 9), "prime": (2, 3, 5, 7)}
LABELS_A_CLASS = 5


def digit_tables() -> dict[str, pl.DataFrame]:
    """Return ``edges`` between similar images, ``nodes`` with a few labels, ``tags`` for the same,
    the ``truth``, and all images as ``signals``."""
    images, digits = load_digits(return_X_y=True)
    ids = pl.Series("id", [f"image-{number:04}" for number in range(len(digits))])
    truth = pl.DataFrame({"id": ids, "digit": pl.Series(WORDS).gather(digits)})
    rng = np.random.default_rng(0)
    kept = [rng.choice(np.flatnonzero(digits == d), LABELS_A_CLASS, False) for d in range(10)]
    is_kept = pl.Series(np.isin(np.arange(len(digits)), kept))
    pixels = pl.DataFrame(images.astype(int), schema=[f"pixel_{number}" for number in range(64)])
    sources, targets = kneighbors_graph(images, 8).nonzero()
    tags = [";".join(tag for tag in TAGS if digit in TAGS[tag]) or "[]" for digit in digits]
    return {
        "edges": pl.DataFrame({"source": ids.gather(sources), "target": ids.gather(targets)}),
        "nodes": truth.with_columns(pl.when(is_kept).then("digit")).hstack(pixels),
        "tags": pl.DataFrame({"id": ids, "tags": tags}).filter(is_kept),
        "truth": truth,
        "signals": truth.hstack(pixels),
    }
