"""What users call to get a graph. After a fork, tables are read in a helper process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from nodewave.data.graph import BaseGraph
from nodewave.data.signals import Signals
from nodewave.graph_ops import coarsen as coarsening
from nodewave.graph_ops import normalize
from nodewave.graph_ops import ppmi as information
from nodewave.graph_ops.neighbors import link_points
from nodewave.readers.additions import extended, patched
from nodewave.readers.graphs import Sources, read_sources
from nodewave.readers.labels import SAVED_GRAPH, GraphWithLabels, LabelColumn
from nodewave.readers.signal_roles import Layout
from nodewave.readers.signals import read_signal_file, signals_of_array, signals_of_frame
from nodewave.readers.targets import target_column
from nodewave.runtime.errors import InputError, a_few, check_count
from nodewave.runtime.files import file_kind
from nodewave.runtime.forks import unforked
from nodewave.tables.cells import series_of
from nodewave.tables.ids import given_ids
from nodewave.tables.read import is_frame
from nodewave.tables.table import Reading, Table
from nodewave.targets.tags import Tags


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Graph(BaseGraph):
    """A weighted graph with its nodes' ids and features. It never changes.

    ``adjacency`` is a square SciPy or NumPy matrix, a data frame of edges, a NetworkX graph, a PyG
    ``Data`` or ``HeteroData``, or the path of a saved graph. ``features`` is a matrix with a row a
    node, or a data frame, which is joined by its id column if it has one. ``ids`` name the rows of
    a matrix, and are ``0..N-1`` by default. ``options`` are those of `read_graph`.

    >>> nw.Graph({"source": ["ann", "bob"], "target": ["bob", "cy"]})
    Graph(3 nodes, 2 edges, 0 features)
    """

    def __init__(self, adjacency: Any, features: Any = None, ids: Any = None, **options: Any):
        if isinstance(adjacency, Graph):
            raise InputError("This is a Graph already. For a new one, pass its adjacency and ids.")
        if labelling := {"target", "task", "unlabelled", "label_case"} & options.keys():
            raise InputError(f"A Graph has no labels. Give {a_few(labelling)} to read_graph.")
        sources = Sources(adjacency, features=features, ids=ids)
        self.__setstate__(read(sources, options, has_labels=False).graph.__getstate__())

    def save(self, path: Any, nodes: Any = (), labels: Any = (), target: str = "label") -> None:
        """Write the graph, and any labels, to an ``.nwg`` file that stands in for an edge list.

        It opens as memory-mapped arrays. ``target`` is the name under which the labels are found.
        """
        positions = self.locate(nodes)
        cells = Tags.as_labels(np.fromiter(labels, dtype=object), len(positions), "nodes")
        table = Table("The labels", series_of(cells.tolist(), target).to_frame())
        values, task, _ = target_column(table, target, Reading(unlabelled="", label_case="keep"))
        rows = np.flatnonzero(values.is_not_null())
        given = LabelColumn(target, positions[rows], values.drop_nulls(), task)
        if len(set(zip(given.positions, given.values))) > len(set(given.positions)):
            raise InputError("A node has two different labels. Keep one.")
        GraphWithLabels(self, given if len(rows) else None).save(path)


class LabelledGraph(NamedTuple):
    """A graph, the ids of its labelled nodes, and their labels."""

    graph: Graph
    nodes: np.ndarray
    labels: np.ndarray


def read_graph(
    edges: Any = None,
    nodes: Any = None,
    labels: Any = None,
    features: Any = None,
    *,
    knn: int | None = None,
    **options: Any,
) -> LabelledGraph:
    """Join edges, a node table, a table of labels and features, all by id.

    Each is a path or a data frame; ``edges`` may be anything that `Graph` takes. The labels are
    the column ``target`` of ``labels``, or else of ``nodes`` or the graph file, and are never a
    feature. ``knn`` makes the edges of a table that has none from each node's most similar others.
    A list or dict of edge lists gives a relation each, and one of node tables a kind of node each.
    ``options`` are the fields of `Reading`, such as ``id``, ``target`` and ``ignore``.

    >>> edges = {"source": ["ann", "bob"], "target": ["bob", "cy"]}
    >>> graph, nodes, labels = nw.read_graph(edges, labels={"ann": "red", "cy": "blue"})
    >>> nodes.tolist(), labels.tolist()
    (['ann', 'cy'], ['red', 'blue'])
    """
    graph, found = read(Sources(edges, nodes, labels, features, knn), options)
    ids = graph.identities(found.positions if found else [])["id"].to_numpy(writable=True)
    values = found.for_fit(graph.options) if found else np.empty(0)
    return LabelledGraph(Graph.of(graph), ids, values)


def read_signals(
    source: Any, *, group: Any = None, time: Any = None, node: Any = None, **options: Any
) -> tuple[Signals, Any]:
    """Return the signals of a file or a frame, with their groups, and their labels.

    A long table, with a row an instant or a reading, is gathered into a row a signal. ``group``,
    ``time`` and ``node`` name such columns. ``target=""`` reads no labels.

    >>> table = {"trial": [*"111222"], "time": [0, 1, 2] * 2, "Cz": range(6), "label": [*"aaabbb"]}
    >>> signals, labels = nw.read_signals(table)
    >>> signals.values.shape, labels.tolist()
    ((2, 3), ['a', 'b'])
    """
    given = (
        source,
        Reading.of(options),
        Layout(group, time, node),
        None,
        options.get("target") == "",
    )
    return unforked(read_signal_file, *given)[1:3]


def knn_graph(points: Any, k: int = 8, metric: str = "euclidean", ids: Any = None) -> Graph:
    """Join each row of ``points`` to its ``k`` nearest others, with weight ``exp(−d² / σ²)``.

    ``σ`` is the mean distance to the ``k``-th neighbour. For ``cosine`` and ``correlation``, the
    distance is 1 minus the similarity. A point with a missing value, or with no direction under
    those two metrics, stays isolated.

    >>> nw.knn_graph([[0, 0], [0, 1], [5, 5], [5, 6]], k=1)
    Graph(4 nodes, 2 edges, 0 features)
    """
    adjacency, notes = link_points(points, k, metric)
    n_nodes = adjacency.shape[0]
    index = given_ids(None, n_nodes) if ids is None else unforked(given_ids, ids, n_nodes)
    return Graph.of(BaseGraph(index, adjacency, notes=notes))


def grid_graph(height: int, width: int, k: int = 8, ids: Any = None) -> Graph:
    """Return the `knn_graph` of an image's pixels, numbered row by row.

    >>> nw.grid_graph(28, 28).n_nodes
    784
    """
    check_count("height", height)
    check_count("width", width)
    return knn_graph(np.indices((height, width)).reshape(2, -1).T, k, ids=ids)


def read(sources: Sources, options: dict[str, Any], has_labels: bool = True) -> GraphWithLabels:
    arguments = sources, Reading.of(options), has_labels
    if file_kind(sources.edges) == SAVED_GRAPH and all(source is None for source in sources[1:]):
        return read_sources(*arguments)  # which parses no table, and so can stay mapped
    return unforked(read_sources, *arguments)


def extend_graph(graph: Graph, unused: Any, nodes: Any, edges: Any, options: Any) -> Graph:
    return Graph.of(unforked(extended, graph, unused, nodes, edges, options))


def patch_graph(graph: Graph, *arguments: Any) -> tuple[Graph, np.ndarray]:
    patch, old = unforked(patched, graph, *arguments)
    return Graph.of(patch), old


def as_graph(graph: Any) -> Graph:
    if graph is None:
        raise InputError("There is no graph. Pass a Graph as the first argument.")
    return graph if isinstance(graph, Graph) else Graph(graph)


def as_signals(data: Any, wanted: Any = None, labels: Any = None, nodes: Any = None) -> Signals:
    """Check signals of any form. Of a frame, only the ``wanted`` columns are read, if given."""
    if isinstance(data, Signals):
        return data
    return (
        unforked(signals_of_frame, data, wanted, labels, nodes)
        if is_frame(data)
        else signals_of_array(data)
    )


def _on_any_graph(operation: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(operation, ("__name__", "__qualname__", "__doc__"))
    def run(graph: Any, *arguments: Any, **settings: Any) -> Any:
        return operation(as_graph(graph), *arguments, **settings)

    return run


coarsen, ppmi = _on_any_graph(coarsening.coarsen), _on_any_graph(information.ppmi)
local_view = _on_any_graph(normalize.local_view)
scaled_laplacian = _on_any_graph(normalize.scaled_laplacian)
