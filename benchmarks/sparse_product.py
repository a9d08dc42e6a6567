"""The sparse product beside SciPy's, on one thread.

NUMBA_CPU_NAME=nehalem NUMBA_CPU_FEATURES=+sse4.2 stands in for a processor without masked loads.
"""

import os

os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np
from common import heading, row, step_time
from scipy import sparse

from nodewave.linalg.sparse_kernel import multiplier

WIDTHS = 1, 2, 7, 16, 19, 37, 64, 100

if __name__ == "__main__":
    heading("SciPy's time over ours, by columns", *WIDTHS)
    for n_nodes, degree in (3000, 5), (50_000, 20):
        shape, cells = (n_nodes, n_nodes), []
        links = sparse.random_array(shape, density=degree / n_nodes, format="csr", dtype="f", rng=0)
        for width in WIDTHS:
            x = np.random.default_rng(0).random((n_nodes, width), dtype="f")
            theirs, ours = (
                step_time(lambda f=f, x=x: f(x), 0.2) for f in (links.dot, multiplier(links))
            )
            cells.append(f"{theirs / ours:.1f}")
        row(f"{n_nodes:,} nodes, {degree} entries a row", *cells)
