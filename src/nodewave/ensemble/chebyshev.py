"""ChebNet as a member. It comes last, and goes on only if its first fold adds to the blend."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.member import Member, Problem, Useless
from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training.cheb_recipe import ChebRecipe, fit_network
from nodewave.training.loop import History, Job, part_of
from nodewave.training.signal_task import Examples, logits_of

FEWEST_SIGNALS = 300
WIDE = {"filters": (8,), "n_terms": 4, "hidden": (64,)}  # for more nodes than signals


@stored("chebnet_member", "scaler networks history")
@dataclass
class Chebyshev(Member):
    """A network for each fold, whose answers are averaged."""

    name, title, sees, start, cost = "chebnet", "ChebNet", "both", 0.2, 20
    scaler: Any = None
    networks: list[Any] = field(default_factory=list)
    history: History = field(default_factory=dict)

    def applies(self, problem: Problem) -> bool:
        has_enough = len(problem.labels.values) >= FEWEST_SIGNALS
        return bool(problem.inputs.settings) or (has_enough and not problem.standing.is_flawless())

    def modules(self) -> list[Any]:
        return self.networks

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        inputs, labels, folds = problem.inputs, problem.labels, problem.inputs.few_folds
        fitted, n_folds = replace(self, scaler=inputs.scaled.scaler, networks=[]), folds.max() + 1
        scores = np.zeros((len(folds), labels.target.n_outputs), np.float32)
        for fold in range(n_folds):
            examples, unseen = Examples(inputs.values, labels.take(folds != fold)), folds == fold
            part = job._replace(
                progress=part_of(job.progress, fold / n_folds, (fold + 1) / n_folds)
            )
            recipe, task = (
                _recipe(inputs, examples.labels),
                {"picture": inputs.kind.picture},
            )
            network, fitted.history, _ = fit_network(
                recipe, inputs.graph, task, fitted.scaler, examples, part
            )
            scores[unseen] = logits_of(
                network, fitted.scaler, inputs.values, np.flatnonzero(unseen)
            ).cpu()
            is_on_trial = fold == 0 < n_folds - 1 and not inputs.settings
            if is_on_trial and not problem.standing.gains_from(scores, unseen):
                raise Useless
            fitted.networks.append(network)
        return fitted, scores

    def predict(self, problem: Problem) -> Matrix:
        values = problem.inputs.values
        answers = (
            logits_of(n, self.scaler, values, np.arange(values.shape[0])) for n in self.networks
        )
        return np.mean([logits.cpu().numpy() for logits in answers], axis=0)


def _recipe(inputs: Any, labels: Labels) -> ChebRecipe:
    n_signals = len(labels.values)
    kind, is_wide = inputs.kind, inputs.graph.n_nodes > n_signals
    shape: Any = WIDE if is_wide and not (kind.are_counts or kind.picture) else {}
    shape = shape | (
        {}
        if labels.target.competes
        else {"label_smoothing": 0, "dropout": 0.1, "filter_dropout": 0}
    )
    recipe: Any = ChebRecipe(**shape, **inputs.settings).settled(n_signals, kind.are_counts)
    # Shifted pictures take longer to learn. Small sets share the time out among their folds.
    share = 1 / 5 if not inputs.is_large else 1.5 if kind.picture else 0.5 if kind.are_counts else 1
    return (
        recipe
        if "epochs" in inputs.settings
        else replace(recipe, epochs=round(recipe.epochs * share))
    )
