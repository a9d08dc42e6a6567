"""Grow and apply complete binary trees. The children of node ``i`` are ``2i`` and ``2i + 1``."""

from typing import Any

import numpy as np

from nodewave.runtime.kernels import kernel, lean_kernel

WINDOW = 64  # neighbouring columns that a split chooses from


@kernel
def grow(x: Any, pulls: Any, draws: Any, penalty: float, columns: Any, cuts: Any) -> np.ndarray:
    """Fill a tree's ``columns`` and ``cuts``, and return each row's leaf.

    ``pulls`` holds each row's weight, and then its gradients. A node tries one cut in each column
    of a window, between the values of two of its rows, as extremely randomised trees do (Geurts,
    Ernst & Wehenkel 2006). ``draws`` has random numbers from 0 to 1 for each node.
    """
    n_rows, width, n_sums = len(x), min(WINDOW, x.shape[1]), pulls.shape[1]
    order, spare = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    starts, stops = np.empty(2 * len(cuts), np.int64), np.empty(2 * len(cuts), np.int64)
    starts[1], stops[1] = 0, n_rows
    for row in range(n_rows):  # each of NumPy's functions would take time to compile
        order[row] = row
    tried, is_above = np.empty(width, np.float32), np.empty(width, np.float32)
    above, total = np.empty((n_sums, width), np.float32), np.empty(n_sums, np.float32)
    for node in range(1, len(cuts)):
        start, stop, luck = starts[node], stops[node], draws[node]
        first = min(max(int(luck[0] * (x.shape[1] + width)) - width, 0), x.shape[1] - width)
        columns[node], cuts[node], middle = 0, np.inf, stop
        if stop - start > 1:
            for c in range(width):
                one = x[order[start + int(luck[1 + c] * (stop - start))], first + c]
                other = x[order[start + int(luck[2 + c] * (stop - start))], first + c]
                tried[c] = one + (other - one) * np.float32(luck[3 + c])
                # A cut right on a value would leave its side to each processor's rounding.
                tried[c] += 1e-4 * abs(tried[c]) + 1e-6
            above[:], total[:] = 0, 0
            for place in range(start, stop):
                values, pull = x[order[place], first : first + width], pulls[order[place]]
                for c in range(width):
                    is_above[c] = values[c] > tried[c]
                for k in range(n_sums):
                    sums, amount = above[k], pull[k]
                    total[k] += amount
                    for c in range(width):
                        sums[c] += amount * is_above[c]
            best = 0.0
            for c in range(width):
                gain, right, left = 0.0, above[0, c], total[0] - above[0, c]
                for k in range(1, n_sums):
                    gain += above[k, c] ** 2 / (right + penalty) - total[k] ** 2 / (
                        total[0] + penalty
                    )
                    gain += (total[k] - above[k, c]) ** 2 / (left + penalty)
                if gain > best and min(left, right) > 0.1 * penalty:
                    best, columns[node], cuts[node] = gain, first + c, tried[c]
            middle, n_spare = start, 0
            for place in range(start, stop):
                row = order[middle] = spare[n_spare] = order[place]
                goes_right = x[row, columns[node]] > cuts[node]
                middle, n_spare = middle + 1 - goes_right, n_spare + goes_right
            for place in range(n_spare):
                order[middle + place] = spare[place]
        starts[2 * node], stops[2 * node] = start, middle
        starts[2 * node + 1], stops[2 * node + 1] = middle, stop
    for leaf in range(len(cuts)):
        for place in range(starts[len(cuts) + leaf], stops[len(cuts) + leaf]):
            spare[order[place]] = leaf
    return spare


@lean_kernel
def add_by_leaf(leaves: Any, values: Any, out: Any) -> None:
    for row in range(len(leaves)):
        sums, own = out[leaves[row]], values[row]
        for output in range(len(own)):
            sums[output] += own[output]


@lean_kernel
def add_leaves(x: Any, columns: Any, cuts: Any, values: Any, nodes: Any, out: Any) -> None:
    """Add each tree's leaf to each row of ``out``. ``nodes`` is room for a few rows at a time,
    which descend together so that their waits for memory overlap."""
    n_leaves = cuts.shape[1]
    for start in range(0, len(x), len(nodes)):
        n_rows = min(len(nodes), len(x) - start)
        for tree in range(len(cuts)):
            own_columns, own_cuts = columns[tree], cuts[tree]
            for row in range(n_rows):
                nodes[row] = 1
            while nodes[0] < n_leaves:
                for row in range(n_rows):
                    node = nodes[row]
                    nodes[row] = 2 * node + (x[start + row, own_columns[node]] > own_cuts[node])
            for row in range(n_rows):
                sums, leaf = out[start + row], values[tree, nodes[row] - n_leaves]
                for output in range(len(leaf)):
                    sums[output] += leaf[output]
