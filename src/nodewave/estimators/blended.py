"""What the default methods for nodes and for signals share."""

from typing import Any

import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.ensemble.blend import Blend
from nodewave.estimators.base import Estimator
from nodewave.evaluation.estimate import Estimate
from nodewave.runtime.errors import check_count
from nodewave.training.loop import History


class Blended(Estimator):
    blend_: Blend

    @property
    def weights_(self) -> dict[str, float]:
        return self.blend_.weights

    @property
    def history_(self) -> dict[str, History]:
        histories = {m.name: getattr(m, "history", None) for m in self.blend_.members}
        return {name: history for name, history in histories.items() if history}

    def suspects(self, most: int | None = None) -> pl.DataFrame:
        """Return the given labels, those most likely to be wrong first, each with the answer of
        models which had not seen it, and the ``doubt`` in it from 0 to 1."""
        check_is_fitted(self)
        check_count("most", 1 if most is None else most)
        found = self.blend_.evaluation
        target, positions, values = found.labels
        columns = {
            **self._identities(positions),
            "label": target.written(values),
            "suggested": next(iter(target.answers(target.link(found.scores["both"])).values())),
            "doubt": found.doubts(),
        }
        return pl.DataFrame(columns).sort("doubt", descending=True, maintain_order=True)[:most]

    def _state_line(self) -> str:
        facts, metric = self.estimate(), self.target_.metric
        claim = {key: facts[key] for key in (metric, "interval") if facts[metric] is not None}
        return "\n".join(filter(None, [super()._state_line(), repr(Estimate(claim))]))

    def estimate(self) -> dict[str, Any]:
        raise NotImplementedError

    def _identities(self, positions: Any) -> dict[str, pl.Series]:
        """Return the columns that name the held-out labels."""
        raise NotImplementedError

    def _networks(self) -> list[Any]:
        return [network for member in self.blend_.members for network in member.modules()]
