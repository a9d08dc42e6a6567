"""The dual graph convolutional network of Zhuang & Ma (WWW 2018)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.estimators.gcn import GCN
from nodewave.graph_ops.ppmi import ppmi
from nodewave.graph_ops.views import View
from nodewave.runtime.errors import InputError, check_choice, check_number
from nodewave.storage.state import stored
from nodewave.training.node_batches import node_outputs
from nodewave.training.node_task import Objective
from nodewave.training.schedules import Schedule, ramp

MOST_WALKS = 10_000_000  # by default, from all nodes together


@stored("dgcn")
@dataclass(repr=False, eq=False)
class DGCN(GCN):
    """A `GCN` whose weights also run over ``norm(P)``, the graph's `ppmi` matrix.

    The loss is ``L0 + λ(t) (1/N) Σ_i ‖Z_i − Q_i‖²``, for the outputs ``Z`` of the local view and
    ``Q`` of the global one. λ rises along ``schedule`` to ``consistency`` over the share ``ramp``
    of the epochs; a callable ``schedule`` maps the epoch to λ itself. Predictions come from ``Z``.

    With a ``temperature``, both views learn the labels, and λ weighs their cross-entropy towards
    their sharpened mean.

    >>> model = nw.DGCN(nw.grid_graph(6, 6), random_state=0).fit([0, 35], ["top", "bottom"])
    >>> model.predict([1, 34]).tolist()
    ['top', 'bottom']
    """

    n_views: ClassVar[int] = 2

    _: KW_ONLY
    consistency: float = 1.0
    schedule: str | Schedule = "gaussian"
    ramp: float = 0.4
    temperature: float | None = None
    second_view: str = "ppmi"
    walk_length: int = 3
    window: int = 2
    walks_per_node: int | None = None
    shift: float = 1.0
    self_loops: bool = True
    exact: bool = False
    max_per_row: int | None = 64

    def predict_views(self, nodes: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the class probabilities of the local view and of the global one."""
        rows, inputs = self._locate(nodes), self._inputs()
        logits = (node_outputs(self.network_, inputs.full, view) for view in self._views(inputs))
        local, other = map(self._link, logits)
        return local[rows][:, self.target_.order], other[rows][:, self.target_.order]

    def _views(self, inputs: NodeInputs) -> list[View]:
        check_choice("second_view", self.second_view, ("ppmi", "adjacency"))
        if self.second_view == "adjacency":
            if self.hops is None and not self.node_dropout and self.temperature is None:
                raise InputError(
                    "With second_view='adjacency', the views would be the same. Set hops, "
                    "node_dropout or temperature."
                )
            return [inputs.view] * 2
        n_walks = int(np.clip(MOST_WALKS // self.graph_.n_nodes, 2, 100))
        n_walks = n_walks if self.walks_per_node is None else self.walks_per_node
        names = "walk_length", "window", "shift", "self_loops", "exact", "max_per_row"
        settings = {name: getattr(self, name) for name in names}
        matrix = ppmi(self.graph_, walks_per_node=n_walks, random_state=self.seed_, **settings)
        return [inputs.view, View.of_ppmi(matrix)]

    def _objective(self, epochs: int) -> Objective:
        if self.temperature is not None:
            check_number("temperature", self.temperature, zero=False)
        check_number("consistency", self.consistency)
        check_number("ramp", self.ramp)
        weight = ramp(self.schedule, self.consistency, self.ramp * epochs)
        return super()._objective(epochs)._replace(consistency=weight, temperature=self.temperature)
