"""Example tables from the handwritten digits that scikit-learn ships (Alpaydin & Kaynak, UCI)."""

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
LABELS_A_CLASS = 5


def digit_tables() -> dict[str, pl.DataFrame]:
    """Return ``edges`` between similar images, ``nodes`` with a few labels, the ``truth``, and
    all images as ``signals``."""
    images, digits = load_digits(return_X_y=True)
    ids = pl.Series("id", [f"image-{number:04}" for number in range(len(digits))])
    truth = pl.DataFrame({"id": ids, "digit": pl.Series(WORDS).gather(digits)})
    rng = np.random.default_rng(0)
    kept = [rng.choice(np.flatnonzero(digits == d), LABELS_A_CLASS, False) for d in range(10)]
    is_kept = pl.Series(np.isin(np.arange(len(digits)), kept))
    pixels = pl.DataFrame(images.astype(int), schema=[f"pixel_{number}" for number in range(64)])
    sources, targets = kneighbors_graph(images, 8).nonzero()
    return {
        "edges": pl.DataFrame({"source": ids.gather(sources), "target": ids.gather(targets)}),
        "nodes": truth.with_columns(pl.when(is_kept).then("digit")).hstack(pixels),
        "truth": truth,
        "signals": truth.hstack(pixels),
    }
