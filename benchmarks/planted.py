"""A generated graph with heavy-tailed degrees, planted classes and noisy features."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse


def planted(n_nodes, n_features=64, n_classes=20, degree=20, agreement=0.3, signal=0.2, seed=0):
    """Return the edges' ends, the features and the classes.

    An edge stays in its class with the odds ``agreement``. The classes' centres are ``signal``
    times as widely spread as the noise.
    """
    rng = np.random.default_rng(seed)
    classes = rng.integers(n_classes, size=n_nodes)
    order = np.argsort(classes, kind="stable")
    reach = np.append(0, (1 + rng.pareto(1.5, n_nodes)).clip(max=n_nodes**0.5).cumsum())
    bounds = reach[np.searchsorted(classes[order], range(n_classes + 1))]
    sources = np.sort(rng.uniform(0, reach[-1], n_nodes * degree // 2))
    own = np.searchsorted(bounds, sources, "right") - 1
    within = rng.uniform(bounds[own], bounds[own + 1])
    targets = np.where(
        rng.random(len(own)) < agreement, within, rng.uniform(0, reach[-1], len(own))
    )
    mixed = rng.permutation(len(own))
    ends = [order[np.searchsorted(reach, end, "right") - 1][mixed] for end in (sources, targets)]
    centres = signal * np.random.default_rng(seed).standard_normal((n_classes, n_features), "f")
    return ends, centres[classes] + rng.standard_normal((n_nodes, n_features), "f"), classes


def write_planted(folder, n_nodes, share=0.01, suffix="parquet", **shape):
    """Write the edges, the nodes with a ``share`` of their labels, and ``truth.npy``, once."""
    folder = Path(folder)
    edges, nodes, truth = (folder / n for n in (f"edges.{suffix}", f"nodes.{suffix}", "truth.npy"))
    if not truth.exists():
        folder.mkdir(parents=True, exist_ok=True)
        ends, features, classes = planted(n_nodes, **shape)
        table = pl.DataFrame(features, schema=[f"x{i}" for i in range(features.shape[1])])
        table = table.with_columns(id=np.arange(n_nodes), label=classes)
        table = table.with_columns(pl.when(pl.col("id") < share * n_nodes).then("label"))
        getattr(table, f"write_{suffix}")(nodes)
        getattr(pl.DataFrame(ends, ["source", "target"]), f"write_{suffix}")(edges)
        np.save(truth, classes)
    return edges, nodes, np.load(truth)


def read_planted(edges, nodes):
    """Return, for the peers: ``D⁻¹(A + I)``, the features, the labelled nodes and their labels."""
    labels = pl.read_parquet(nodes, columns=["label"]).to_series()
    ends, n_nodes = pl.read_parquet(edges).cast(pl.Int32).to_numpy().T, len(labels)
    mean = sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (n_nodes, n_nodes))
    mean = mean + mean.T + sparse.eye_array(n_nodes, dtype=bool)
    degrees = np.diff(mean.indptr)
    mean.data = (1 / degrees).astype("f").repeat(degrees)
    features = pl.scan_parquet(nodes).drop("id", "label").collect().to_numpy(order="c")
    return mean, features, np.flatnonzero(labels.is_not_null()), labels.drop_nulls().to_numpy()
