"""Answer for new nodes from what the model found at their neighbours."""

import copy
from typing import Any

from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.graph_ops.states import Playback, Recording
from nodewave.readers.api import patch_graph


class StoredStates:
    """One recorded pass of a model over its whole graph."""

    def __init__(self, model: Any) -> None:
        graph, self.recording = model.graph_, Recording()
        inputs = NodeInputs(graph, model.preparation_, self.recording)
        copy.copy(model)._store_probabilities(inputs, model._infer(inputs))
        self.positional = inputs.positional if inputs.has_positions else None
        self.asked_kinds = graph.kinds and graph.kinds.with_labels(model._given().positions)

    def on_patch(self, model: Any, nodes: Any, edges: Any, options: Any) -> tuple[Any, int]:
        """Return the model on the new nodes and their neighbours, and the number of the latter."""
        anchor = model.labels_.positions[:1]  # members expect at least one label
        graph, old = patch_graph(model.graph_, anchor, model.unused_columns_, nodes, edges, options)
        local = model._among(old)
        local.graph_, local.asked_kinds = graph, self.asked_kinds
        positional = None if self.positional is None else self.positional[old]
        preparation = model.preparation_._replace(positional=positional)
        inputs = NodeInputs(graph, preparation, Playback(self.recording, old))
        return local._store_probabilities(inputs, local._infer(inputs)), len(old)
