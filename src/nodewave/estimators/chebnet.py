"""The network of Defferrard, Bresson & Vandergheynst (https://arxiv.org/abs/1606.09375)."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nodewave.estimators.base import checked_outputs, with_synonyms
from nodewave.estimators.signal_estimator import SignalEstimator, column_graph
from nodewave.estimators.tasks import Classifier
from nodewave.evaluation.splits import group_numbers, hold_out
from nodewave.features.scaling import fit_signal_scaler
from nodewave.features.signal_kinds import find_kind
from nodewave.runtime.errors import check_choice, check_number
from nodewave.runtime.files import PathLike
from nodewave.runtime.seeds import Seed
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.cheb_recipe import ChebRecipe, fit_network
from nodewave.training.loop import Progress
from nodewave.training.signal_task import Examples, logits_of

FEWEST_TO_CALIBRATE, MOST_TO_CALIBRATE = 200, 1000  # signals in all, and those held out for it


@stored("chebnet")
@dataclass(repr=False, eq=False)
class ChebNet(Classifier, SignalEstimator, ChebRecipe):
    """Classify signals on one graph with Chebyshev filters, Graclus pooling and dense layers.

    Each entry of ``filters`` is a layer with ``n_terms`` terms, followed by pooling over ``pool``
    nodes (a power of 2); either may be one number or one a layer. Without a ``graph``, the columns
    are joined by their correlation. Settings of None follow the data. ``weight_decay`` acts on the
    dense layers.

    >>> signals, labels = np.random.default_rng(0).random((40, 16)), [0, 1] * 20
    >>> nw.ChebNet(nw.grid_graph(4, 4), epochs=2).fit(signals, labels).predict_proba(signals).shape
    (40, 2)
    """

    STATE = (*SignalEstimator.STATE, "scaler", "history", "best_epoch", "network", "sharpness")

    graph: Any = None
    _: KW_ONLY
    scaling: str | None = "auto"
    class_weight: Any = None
    validation_fraction: float | None = None
    unlabelled: Any = ""  # signals come with labels, so -1 is a class
    device: str = "auto"
    random_state: Seed = None

    @with_synonyms
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        validation: Any = None,
        progress: Progress | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from signals of shape (samples, nodes) or (samples, nodes, channels), afresh.

        A validation set picks the best epoch: either ``validation=(signals, labels)``, or the share
        ``validation_fraction`` of the signals, cut along ``groups`` (by default 0.2, given those).
        The run is kept in the file ``checkpoint``, and ``resume`` goes on from there.
        """
        check_choice("scaling", self.scaling, ("auto", "max", None))
        given, labels, groups, graph = self._read(X, y, groups)
        held_out = None if validation is None else self._validation(validation)
        groups = None if groups is None or held_out else group_numbers(groups)
        data = [given.values, *labels[1:], *([graph.adjacency] if graph else [])]
        data += [held_out.values, *held_out.labels[1:]] if held_out else []
        with self._job(
            data + ([] if groups is None else [groups]), progress, checkpoint, resume
        ) as job:
            own, picks_epoch = labels, held_out is not None
            if held_out is None and (share := self._held_share(labels, groups)):
                held = hold_out(labels.values, groups, share, job.seed)
                held_out, own = Examples(given.values, labels.take(held)), labels.take(~held)
                picks_epoch = groups is not None or self.validation_fraction is not None
            # The scale and the graph come from the training signals alone.
            unused, signals = self._leaks(given, own, labels), given.take(own.positions)
            are_counts = self.scaling == "auto" and find_kind(*signals[:2]).are_counts
            self.scaler_ = fit_signal_scaler(signals.values, self.scaling, unused, are_counts)
            self.graph_ = graph or ranks.shared(column_graph(signals, self.scaler_))
            recipe = ChebRecipe(**{f.name: getattr(self, f.name) for f in fields(ChebRecipe)})
            task: Any = {"validation": held_out if picks_epoch else None}
            task["class_weights"] = self.target_.weights(self.class_weight, own.values)
            network, self.history_, self.best_epoch_ = fit_network(
                recipe.settled(len(own.values), are_counts),
                self.graph_,
                task,
                self.scaler_,
                Examples(given.values, own),
                job,
            )
            self.network_ = network
            self.sharpness_ = ranks.shared(self._sharpness(held_out))
        return self

    def _held_share(self, labels: Labels, groups: Any) -> float:
        if (share := self.validation_fraction) is not None:
            check_number("validation_fraction", share, below=1)
            return share
        n_signals = len(labels.values)
        has_enough = n_signals >= max(FEWEST_TO_CALIBRATE, 10 * self.target_.n_outputs)
        to_calibrate = min(0.1, MOST_TO_CALIBRATE / n_signals) * bool(
            has_enough and self.label_smoothing
        )
        return to_calibrate if groups is None else 0.2

    def _sharpness(self, held_out: Examples | None) -> float:
        """Return the factor on the logits that makes the confidence honest.

        Label smoothing holds them back. Without it, as in the paper, they are left as they are.
        """
        if not self.label_smoothing or held_out is None:
            return 1.25 if self.label_smoothing else 1.0
        values, labels = held_out
        logits = logits_of(self.network_, self.scaler_, values, labels.positions).cpu().numpy()
        return 1.25 * self.target_.calibrate(1.25 * logits, labels.values)

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = self._aligned(X).values
        logits = logits_of(self.network_, self.scaler_, values, np.arange(values.shape[0]))
        return checked_outputs((self.sharpness_ * logits.cpu().double()).softmax(1).numpy())
