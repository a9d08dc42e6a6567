"""A normalised graph that is never copied: its rows and products are made as they are needed."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.graph_ops.states import ORDINARY, States
from nodewave.linalg.matrices import reciprocal
from nodewave.linalg.rows import LazyRows, aligned, column_blocks, held, strip_of
from nodewave.linalg.sparse_kernel import CSR, Product, kernel_arrays, multiplier
from nodewave.runtime.kernels import kernel


class View:
    """``norm(M + diag(loops))``, for a symmetric ``M``."""

    def __init__(
        self, links: sparse.csr_array, loops: np.ndarray | float, states: States = ORDINARY
    ) -> None:
        top, self.n_whole = states.constant(
            lambda: (links.data.max() if links.nnz else 1, links.shape[0])
        )
        if not 1e-15 < top < 1e15:  # too far for float32
            links, loops = links / top, loops / top
        self.links, self.n_nodes, self.states = links, links.shape[0], states
        self.loops = np.broadcast_to(np.asarray(loops, dtype=float), self.n_nodes)
        self.degrees = states.sums((links @ np.ones(self.n_nodes, dtype=links.dtype)).astype(float))
        self.scale = reciprocal(np.sqrt(self.degrees + self.loops))

    @classmethod
    def of_ppmi(cls, ppmi: sparse.csr_array) -> "View":
        """An empty row gets a loop, or its constant output would drag the others along."""
        return cls(ppmi, np.diff(ppmi.indptr) == 0)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return self.rows(np.arange(self.n_nodes))

    def rows(self, nodes: np.ndarray, most: Any = None, draws: Any = None) -> sparse.csr_array:
        """Return the rows of ``nodes``; that of -1 is empty.

        A row of more than ``most`` entries is sampled by weight, without bias, starting from its
        one of the ``draws`` between 0 and 1.
        """
        indptr = self._arrays[0]
        nodes, most = np.ascontiguousarray(nodes, dtype=np.int64), most or self.n_nodes + 1
        room = np.minimum(indptr[nodes + 1] - indptr[nodes] + 1, most)[nodes >= 0].sum()
        columns, values = np.empty(room, dtype=np.int32), np.empty(room)
        ends = np.zeros(len(nodes) + 1, dtype=np.int64)
        by_node, out = (self.loops[nodes], self.degrees, self.scale), (ends, columns, values)
        _fill_rows(self._arrays, by_node, nodes, most, np.empty(0) if draws is None else draws, out)
        ends = ends.astype(np.int32) if room < 2**31 else ends
        entries = values[: ends[-1]], columns[: ends[-1]], ends
        return sparse.csr_array(entries, (len(nodes), self.n_nodes))

    def strips(self, width: int) -> list[slice]:
        """Cut columns into as many as one product should take."""
        return column_blocks(self.n_whole, width)

    def times(self, x: np.ndarray, states: States | None = None) -> LazyRows:
        """Return the product with a float32 ``x``, to be read by slices. ``x`` is overwritten."""
        scale, loops = (part.astype(np.float32)[:, None] for part in (self.scale, self.loops))
        x *= scale
        sums = self._sums(x, states or self.states)

        def make(rows: slice) -> np.ndarray:
            out = sums(rows)
            out += loops[rows] * x[rows]
            out *= scale[rows]
            return out

        return LazyRows(self.n_nodes, make)

    def neighbor_means(self, x: np.ndarray) -> LazyRows:
        """Return ``D⁻¹ M x``, to be read by slices."""
        shares = reciprocal(self.degrees).clip(max=1e30).astype(np.float32)[:, None]
        sums = self._sums(x, self.states)
        return LazyRows(self.n_nodes, lambda rows: sums(rows) * shares[rows])

    def step(self, x: np.ndarray, states: States | None = None) -> np.ndarray:
        """Return the product with ``x``, which is overwritten."""
        return held(self.times(x, states))

    def hop_mean(self, x: np.ndarray, hops: int) -> np.ndarray:
        """Replace ``x`` by the mean of ``Sᵏ x`` over ``k = 0..hops``."""
        if self.states.is_patch:
            return self._continued(x / (hops + 1), hops / (hops + 1))
        for columns in self.strips(x.shape[1]):
            total = strip_of(x, columns)
            for _ in range(hops):
                total = self.step(total, ORDINARY)
                total += x[:, columns]
            x[:, columns] = total / (hops + 1)
        return self.states.pinned(x)

    def spread(self, nodes: np.ndarray, values: Any, damping: float, steps: int) -> np.ndarray:
        """Return ``Σ_k (damping · S)ᵏ X``, where ``X`` is ``values`` at ``nodes``, and else 0."""
        total = aligned((self.n_nodes, values.shape[1]))
        total.fill(0)
        if self.states.is_patch:
            return self._continued(total, damping)
        for power in range(steps, -1, -1):  # Horner's rule, with the damping on the few values
            total[nodes] += values * damping**power
            total = self.step(total, ORDINARY) if power else total
        return self.states.pinned(total)

    def _continued(self, source: np.ndarray, damping: float) -> np.ndarray:
        """Solve ``x = source + damping · S x`` for a patch's new nodes, by Jacobi's method.

        That nearly holds for a long series of steps, of which only the last must then be stored.
        """
        x = self.states.pinned(np.full_like(source, np.nan))
        is_new, scale = np.isnan(x), self.scale.astype(np.float32)[:, None]
        rest, x[is_new] = 1 - damping * self.loops[:, None] * scale**2, 0
        for _ in range(3):
            np.copyto(x, (source + damping * scale * self._product(scale * x)) / rest, where=is_new)
        return x

    def _sums(self, x: np.ndarray, states: States) -> Callable[[slice], np.ndarray]:
        if not states.is_taped:
            return partial(self._product, x)
        sums = states.sums(self._product(x))
        return lambda rows: sums[rows].copy()

    @cached_property
    def _arrays(self) -> CSR:
        return kernel_arrays(self.links, None)

    @cached_property
    def _product(self) -> Product:
        return multiplier(self.links)


@kernel
def _fill_rows(csr: CSR, by_node: Any, nodes: Any, most: int, draws: Any, out: CSR) -> None:
    """Lay a row's weights end to end, its loop among them, and pick at ``most`` even steps."""
    (indptr, indices, weights), (loops, degrees, scale), (ends, columns, values) = csr, by_node, out
    size = 0
    for row in range(nodes.size):
        node = nodes[row]
        if node >= 0:
            first, last = indptr[node], indptr[node + 1]
            is_sampled, stride = last - first >= most, (degrees[node] + loops[row]) / most
            covered, n_picks = 0.0, 0
            mark = stride * draws[row] if is_sampled else 0.0
            middle = first  # the place of the loop
            while middle < last and indices[middle] < node:
                middle += 1
            for step in range(first, last + 1):
                edge = step - (step > middle)
                weight = loops[row] if step == middle else np.float64(weights[edge])
                if is_sampled:
                    covered, weight = covered + weight, 0.0
                    while mark < covered and n_picks < most:
                        mark, n_picks, weight = mark + stride, n_picks + 1, weight + stride
                if weight > 0:
                    columns[size] = node if step == middle else indices[edge]
                    values[size] = weight * scale[node]
                    size += 1
        ends[row + 1] = size
    for entry in range(size):  # apart, so that these scattered reads overlap
        values[entry] *= scale[columns[entry]]
