"""Time turning an edge list with text ids into a graph, beside pandas and SciPy."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import heading, process, row


def write_edges(path, n_edges):
    import polars as pl

    rng = np.random.default_rng(0)
    ids = pl.Series(rng.permutation(n_edges)[: n_edges // 10]).cast(pl.String).str.zfill(9)
    ends = (rng.random((2, n_edges)) ** 2 * len(ids)).astype(int)  # some nodes are hubs
    pl.DataFrame(
        {"source": "user" + ids.gather(ends[0]), "target": "user" + ids.gather(ends[1])}
    ).write_csv(path)


def with_nodewave():
    import nodewave as nw
    from nodewave.io.summary import describe_graph

    read_graph = nw.read_graph
    return lambda path: describe_graph(*read_graph(path))


def with_pandas():
    import pandas as pd
    from scipy import sparse

    def read(path):
        edges = pd.read_csv(path)
        codes, ids = pd.factorize(pd.concat([edges["source"], edges["target"]]))
        shape = len(ids), len(ids)
        matrix = sparse.csr_array((np.ones(len(edges)), tuple(codes.reshape(2, -1))), shape)
        return matrix.maximum(matrix.T)

    return read


if __name__ == "__main__" and sys.argv[1:]:
    read, start = globals()[sys.argv[1]](), time.perf_counter()
    read(sys.argv[2])
    print(time.perf_counter() - start)
elif __name__ == "__main__":
    heading("Edges; best of 3, without imports", "nodewave, with the summary", "pandas + SciPy")
    with tempfile.TemporaryDirectory() as folder:
        for n_edges in 1_000_000, 10_000_000:
            write_edges(path := Path(folder, "edges.csv"), n_edges)
            runs = [
                min(
                    (float(out), peak)
                    for _, peak, out in (process(__file__, who, path) for _ in range(3))
                )
                for who in ("with_nodewave", "with_pandas")
            ]
            row(
                f"{n_edges:,}",
                *(f"{t:.2f} s ({t / runs[0][0]:.1f}×), {peak:.2f} GB" for t, peak in runs),
            )
