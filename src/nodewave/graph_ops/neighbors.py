"""Graphs that join each point to its nearest others."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nodewave.data.adjacency import merge_edges
from nodewave.data.graph import BaseGraph
from nodewave.features.scaling import Scaler, fit_scaler
from nodewave.linalg.matrices import Matrix, as_matrix, dense, entries, reciprocal, scale_rows
from nodewave.linalg.nearest import nearest
from nodewave.runtime.errors import InputError, check_choice, check_count
from nodewave.runtime.limits import check_memory
from nodewave.runtime.notes import Notes, note
from nodewave.storage.state import stored


@stored("similarity", "k sigma scaler reach")
class Similarity(NamedTuple):
    """How edges are made from points. A graph keeps it, so that new nodes can get theirs."""

    k: int
    sigma: float | None = None  # by default, the mean distance to the k-th neighbour
    scaler: Scaler | None = None
    reach: float = 8  # sigmas, beyond which a weight falls no further: it would round to nothing

    def link(
        self, points: Matrix, usable: np.ndarray, first: int = 0, is_angle: bool = False
    ) -> tuple[sparse.csr_array, "Similarity"]:
        """Return the edges of the ``usable`` points from ``first`` on, and how they were made."""
        check_count("k", self.k)
        rows, n_nodes = np.flatnonzero(usable), len(usable)
        k, first = min(self.k, len(rows) - 1), int(np.searchsorted(rows, first))
        if k < 1 or first == len(rows):
            return sparse.csr_array((n_nodes, n_nodes)), self._replace(sigma=0.0)
        check_memory("The neighbour graph", 100.0 * k * len(rows), "Use a smaller k.")
        points = points if self.scaler is None else self.scaler(points)
        others, distances = nearest(points if usable.all() else points[rows], k, first)
        if is_angle:
            distances = distances**2 / 2  # between rows of length 1, this is 1 − cos
        sigma = float(distances[:, -1].mean()) if self.sigma is None else self.sigma
        weights = np.exp(-(np.minimum(distances.ravel() / (sigma or np.inf), self.reach) ** 2))
        adjacency, _ = merge_edges(rows[first:].repeat(k), rows[others.ravel()], weights, n_nodes)
        return adjacency, self._replace(sigma=sigma)


def link_points(points: Any, k: int, metric: str) -> tuple[sparse.csr_array, Notes]:
    check_choice("metric", metric, ("euclidean", "cosine", "correlation"))
    points = np.reshape(points, (-1, 1)) if np.ndim(points) == 1 else points
    matrix = as_matrix(points, "The points")
    if not all(matrix.shape) or np.isinf(entries(matrix)).any():
        raise InputError("The points must be finite numbers, with a row for each node.")
    top = float(np.nanmax(abs(entries(matrix)), initial=0))
    if top and not 1e-10 < top < 1e10:  # the squares would leave the range of floats
        matrix = matrix.astype(float) / top
    usable = ~np.isnan(matrix.sum(axis=1))
    notes = note("no_coordinates", (~usable).sum(), "nodes with missing coordinates, left isolated")
    if metric != "euclidean":
        matrix, varies = _directions(matrix, metric == "correlation")
        notes += note("constant_points", (usable & ~varies).sum(), "constant nodes, left isolated")
        usable &= varies
    return Similarity(k).link(matrix, usable, is_angle=metric != "euclidean")[0], notes


def link_similar(graph: BaseGraph, k: int, unused: np.ndarray) -> BaseGraph:
    """Give a table of nodes the edges of its scaled features' nearest neighbours."""
    if graph.features is None:
        raise InputError("--knn joins nodes with similar features, and there are none that vary.")
    similarity = Similarity(k, scaler=fit_scaler(graph.features, "auto", unused))
    adjacency, similarity = similarity.link(graph.features, graph.described)
    notes = note("knn_edges", adjacency.nnz // 2, f"edges made from the {k} most similar nodes")
    return graph.of(graph, adjacency=adjacency, similarity=similarity, notes=graph.notes + notes)


def _directions(matrix: Matrix, centered: bool) -> tuple[Matrix, np.ndarray]:
    """Return rows of length 1, and which rows have a direction at all."""
    if centered:
        check_memory("The correlation", 16 * np.prod(matrix.shape), "Use metric='cosine'.")
        matrix = dense(matrix)
        varies = np.ptp(matrix, axis=1, keepdims=True) > 0
        matrix = (matrix - matrix.mean(axis=1, keepdims=True)) * varies
    scale = reciprocal(np.sqrt((matrix * matrix).sum(axis=1)))
    return scale_rows(matrix, scale), scale > 0
