"""The dual graph convolutional network of Zhuang & Ma (WWW 2018)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.algorithms.normalize import global_view
from nodewave.algorithms.ppmi import ppmi
from nodewave.errors import check_choice, check_number
from nodewave.estimators.gcn import GCN
from nodewave.estimators.node_inputs import NodeInputs
from nodewave.training.node_task import Objective
from nodewave.training.schedules import Schedule, ramp


@dataclass(repr=False, eq=False)
class DGCN(GCN):
    """A `GCN` whose weights also run over ``norm(P)``, the graph's `ppmi` matrix.

    The loss is ``L0 + λ(t) (1/N) Σ_i ‖Z_i − Q_i‖²``, for the outputs ``Z`` of the local view and
    ``Q`` of the global one. λ rises along ``schedule`` to ``consistency`` over the share ``ramp``
    of the epochs; a callable ``schedule`` maps the epoch to λ itself. Predictions come from ``Z``.

    With a ``temperature``, both views learn the labels, and λ weighs their cross-entropy towards
    their sharpened mean.
    """

    _: KW_ONLY
    consistency: float = 1.0
    schedule: str | Schedule = "gaussian"
    ramp: float = 0.4
    temperature: float | None = None
    second_view: str = "ppmi"
    walk_length: int = 3
    window: int = 2
    walks_per_node: int = 100
    shift: float = 1.0
    self_loops: bool = True
    exact: bool = False
    max_per_row: int | None = 64

    def predict_views(self, nodes: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the class probabilities of the local view and of the global one."""
        rows = self._locate(nodes)
        inputs = self._inputs()
        local, other = self._probabilities(inputs, self._views(inputs))
        return local[rows], other[rows]

    def _views(self, inputs: NodeInputs) -> list[sparse.csr_array]:
        check_choice("second_view", self.second_view, ("ppmi", "adjacency"))
        if self.second_view == "adjacency":
            return [inputs.view] * 2
        matrix = ppmi(
            self.graph_,
            self.walk_length,
            self.window,
            self.walks_per_node,
            shift=self.shift,
            self_loops=self.self_loops,
            exact=self.exact,
            max_per_row=self.max_per_row,
            random_state=self.seed_,
        )
        return [inputs.view, global_view(matrix)]

    def _objective(self) -> Objective:
        if self.temperature is not None:
            check_number("temperature", self.temperature, zero=False)
        return (
            super()._objective()._replace(consistency=self._lambda(), temperature=self.temperature)
        )

    def _lambda(self) -> Schedule:
        check_number("consistency", self.consistency)
        check_number("ramp", self.ramp)
        return ramp(self.schedule, self.consistency, self.ramp * self.epochs)
