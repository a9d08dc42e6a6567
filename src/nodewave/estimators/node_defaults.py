"""The default method for nodes, for each kind of label."""

from typing import Any, Self

import numpy as np
import polars as pl

from nodewave.estimators.base import with_synonyms
from nodewave.estimators.node_blend import NodeBlend
from nodewave.estimators.tasks import Classifier, Regressor, Tagger
from nodewave.evaluation.evaluation import INTERVAL_Z
from nodewave.readers.api import as_graph
from nodewave.runtime.errors import InputError, check_count, check_number
from nodewave.runtime.notes import note
from nodewave.runtime.seeds import as_seed
from nodewave.storage.state import stored
from nodewave.tables.cells import text_of
from nodewave.targets.classes import REST
from nodewave.targets.labels import label_array, labelled_rows
from nodewave.targets.metrics import Ranking

FIRST, FEWEST_KNOWN = (10, 100, 1000), 5


class Ranks(NodeBlend):
    """Lists of the likeliest nodes, and where to cut them."""

    def rank(self, label: Any, most: int | None = None) -> pl.DataFrame:
        """Return the unlabelled nodes, the likeliest to have the ``label`` first."""
        check_count("most", 1 if most is None else most)
        rows, code = self._candidates(), self.target_.code(label)
        scores = self.probabilities_[rows, code].astype(float)
        order = np.argsort(-scores, stable=True)[:most]
        name = "score" if self._is_lone() else "probability"
        ranks = {"rank": np.arange(1, len(order) + 1), name: scores[order]}
        return pl.DataFrame(self.graph_.identities(rows[order]) | ranks)

    def threshold(
        self, label: Any, *, precision: float | None = None, recall: float | None = None
    ) -> float:
        """Return the probability from which nodes have the ``label`` with a wanted ``precision``
        or ``recall``, as the held-out labels show."""
        if (precision is None) == (recall is None):
            raise InputError("Give either --precision or --recall.")
        if precision is not None and self._is_lone():
            raise InputError("Precision cannot be known without examples of the other nodes.")
        wanted: Any = recall if precision is None else precision
        check_number("The wanted share", wanted, below=1 + 1e-9, zero=False)

        def choose(precisions: Any, recalls: Any, counts: Any) -> Any:
            if precision is None:
                return np.argmax(recalls >= wanted - 1e-12)
            if not (fits := np.flatnonzero((precisions >= wanted) & (counts >= 10))).size:
                best = precisions[counts >= min(10, counts[-1])].max()
                raise InputError(f"No threshold gives that precision. The most is {best:.0%}.")
            return fits[-1]

        return self._ranking(label).cut(choose)[0]

    def _ranking(self, label: Any) -> Ranking:
        found, code = self.blend_.evaluation, self.target_.code(label)
        return Ranking(
            self.target_.link(found.scores["both"])[:, code], found.labels.matrix()[:, code]
        )

    def _candidates(self) -> np.ndarray:
        self._locate(None)
        is_open, given = ~self.no_evidence_, self._given()
        known = given.values != self.target_.code(REST) if self._is_lone() else slice(None)
        is_open[given.positions[known]] = False
        return np.flatnonzero(is_open)

    def _is_lone(self) -> bool:
        return REST in self.target_.names


@stored("node_blend")
class NodeClassifier(Classifier, Ranks):
    """Label nodes with no tuning, and say how far the answer can be trusted.

    Each of several unlike models trains on the same ``folds`` (by default fewer as labels and
    graph grow), whose held-out answers give the ``weights_`` of the blend, its calibration, its
    `estimate` and its `suspects`. Validation labels join those. With one class alone, it can
    only `rank`.

    >>> model = nw.NodeClassifier(nw.grid_graph(6, 6), random_state=0)
    >>> model.fit([0, 2, 5, 30, 32, 35], ["top"] * 3 + ["bottom"] * 3).predict([7, 28]).tolist()
    ['top', 'bottom']
    """

    @with_synonyms
    def fit(self, X: Any, y: Any, validation: Any = None, *arguments: Any, **named: Any) -> Self:
        graph = as_graph(self.graph)
        positions = graph.locate(X)
        rows, known = labelled_rows(
            label_array(y, len(positions), "nodes"), self._unlabelled(graph)
        )
        others: Any = []
        if len(set(map(text_of, known))) == 1:
            others = np.setdiff1d(np.flatnonzero(graph.asked(positions[rows])), positions[rows])
        if len(others) < 2 or len(rows) < 2:
            return super().fit(X, y, validation, *arguments, **named)
        if len(rows) < FEWEST_KNOWN:
            raise InputError(
                f"There is only the class {text_of(known[0])!r}, with {len(rows)} labels. Give "
                f"examples of a second, or at least {FEWEST_KNOWN} to rank the other nodes by."
            )
        # Most unlabelled nodes are of other classes, so a sample of them stands for those.
        order = np.random.default_rng(as_seed(self.random_state or 0)).permutation(others)
        sample = order[: min(max(5 * len(rows), 500), 4000)]
        nodes, labels = (
            graph.index.gather(np.r_[positions[rows], sample]),
            [*map(text_of, known), *[REST] * len(sample)],
        )
        super().fit(nodes, labels, validation, *arguments, **named)
        self.notes_ += note("lone_class", len(sample), "unlabelled nodes that stand for the rest")
        return self

    fit.__doc__ = NodeBlend.fit.__doc__

    def estimate(self) -> dict[str, Any]:
        """Return the ``accuracy`` to expect on the unlabelled nodes, and its 90% ``interval``.

        Both are None where the labels are too few, or too ``unlike`` those nodes: ``differs_in``
        then says how, and ``label_next`` which nodes would help. There are also ``recall`` by
        class, the ``baselines``, ``graph_helps``, ``direction_helps`` and ``types_help``. With two
        classes or a rare one, ``ranking`` says how well the rarest is found.
        """
        facts, found = super().estimate(), self.blend_.evaluation
        if self._is_lone():
            lone = next(name for name in self.target_.names if name != REST)
            ranking = self.target_.ranking(
                found.scores["both"],
                found.labels.values,
                self.target_.code(lone),
                len(found.usable),
                INTERVAL_Z,
            )
            known = {key: ranking[key] for key in ("label", "auc", "auc_interval")} | {
                "leads": True
            }
            facts.update(accuracy=None, interval=None, recall={}, baselines={}, ranking=known)
            return facts
        if ranking := facts.get("ranking"):
            own, n_open = self._ranking(ranking["label"]), len(self._candidates())
            ranking["precision_in_first"] = {
                k: own.precision_in(k / n_open) for k in FIRST if 2 * k <= n_open
            }
        return facts

    def _outputs(self, X: Any) -> np.ndarray:
        self._check_classes()
        return super()._outputs(X)

    def _table_of(self, rows: Any, probabilities: bool) -> pl.DataFrame:
        self._check_classes()
        return super()._table_of(rows, probabilities)

    def _check_classes(self) -> None:
        if self._locate(None) and self._is_lone():
            raise InputError(
                "The labels are of only one class, so there are no probabilities, and nodes can "
                "only be ranked: use model.rank. Or give examples of a second class."
            )


@stored("node_regressor")
class NodeRegressor(Regressor, NodeBlend):
    """Predict a number for each node, with a 90% interval. It is used like `NodeClassifier`.

    >>> model = nw.NodeRegressor(nw.grid_graph(1, 40, k=2), random_state=0)
    >>> model.fit(range(0, 40, 2), range(0, 400, 20)).predict_table([11]).columns
    ['id', 'value', 'low', 'high', 'status']
    """


@stored("node_tagger")
class NodeTagger(Tagger, Ranks):
    """Give each node any number of tags. It is used like `NodeClassifier`.

    A label is a list of tags, or text such as ``"a;b"``. None is unlabelled, and ``[]`` no tags.

    >>> labels = [["top"]] * 6 + [["low", "wet"]] * 6
    >>> model = nw.NodeTagger(nw.grid_graph(6, 6), random_state=0)
    >>> model.fit([*range(6), *range(30, 36)], labels).predict([27]).tolist()
    [['low', 'wet']]
    """
