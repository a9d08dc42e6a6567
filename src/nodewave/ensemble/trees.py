"""Boosted trees on what a node and its neighbours are like, and on the neighbours' labels."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.aggregates import Aggregates, Layout
from nodewave.ensemble.convolutions import ENOUGH_LABELS
from nodewave.ensemble.forests import Forests, fit_forests, some_labels, trees_apply
from nodewave.ensemble.member import Influence, Member, Problem, Useless
from nodewave.ensemble.node_inputs import RANK
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import LazyRows
from nodewave.storage.state import stored
from nodewave.training.loop import Job


@stored("trees_member", "layout forests")
@dataclass
class Trees(Member):
    name, title, sees, start, cost = "trees", "Boosted trees on aggregates", "both", 0.1, 3
    about = "finds rules in the features and labels of a node's neighbours, by relation"
    reads_relations = True
    layout: Any = None
    forests: Forests = field(default=None)  # type: ignore[assignment]

    def applies(self, problem: Problem) -> bool:
        # With many features, a few labels suit the networks better, but those see no relations.
        is_wide = problem.inputs.features.shape[1] > RANK and not problem.inputs.graph.events
        return trees_apply(problem) and not (is_wide and len(problem.labels.values) < ENOUGH_LABELS)

    def needs_path(self, problem: Problem) -> bool:
        return super().needs_path(problem) and not problem.inputs.has_lone_labels(
            problem.labels.positions
        )

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        aggregates, rows = Aggregates(problem, Layout.of(problem)), some_labels(problem)
        forests = fit_forests(aggregates.training_tables(rows), rows, problem, job)
        fitted = replace(self, layout=aggregates.layout, forests=forests)
        scores, standing = fitted.run(aggregates), problem.standing
        if problem.inputs.is_large:  # where answering for every node takes longer than the fit
            first = LazyRows(scores.shape[0], lambda r: problem.folds.by_copy(scores[r])[:, 0])
            if not standing.gains_from(first, standing.copies == 0):
                raise Useless
        return fitted, scores

    def predict(self, problem: Problem) -> Matrix:
        return self.run(Aggregates(problem, self.layout))

    def run(self, aggregates: Aggregates) -> LazyRows:
        return LazyRows(
            aggregates.inputs.graph.n_nodes, lambda rows: self.forests(aggregates.tables(rows))
        )

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        """Trace the effect of each column of the table back to features, labels and relations."""
        inputs, aggregates = problem.inputs, Aggregates(problem, self.layout)
        *_, table = aggregates.tables([row])
        effects, n_own = self.forests.effects(table[0], contrast), inputs.structure.shape[1]
        # By the node itself, all its edges and each relation. The last column takes the rest.
        totals = np.zeros((1 + len(aggregates.means), n_own + inputs.projected.shape[1] + 1))
        for _, columns, relation in aggregates.blocks([row]):
            own, effects = np.split(effects, [len(columns)])
            np.add.at(totals[0 if relation is None else 1 + relation], columns, own)
        known, links = aggregates.known[-1], aggregates.label_means
        by_class = effects.reshape(-1, known.shape[1])[: len(links)]
        pulls = sum(means[[row]].toarray()[0] * (known @ e) for means, e in zip(links, by_class))
        by_component = np.stack([totals[0], totals[1:].sum(axis=0)])[:, n_own:-1]
        names = [*inputs.structure_names, *(r.name for r in inputs.preparation.relations)]
        amounts = [*totals[0, :n_own], *(totals[2:].sum(axis=1) + by_class[1:].sum(axis=1))]
        return Influence(pulls, inputs.shared_out(row, by_component), list(zip(names, amounts)))
