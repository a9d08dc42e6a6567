"""Turn a model into JSON and plain arrays, and back. Only the types listed here can be built."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse

from nodewave.algorithms.neighbors import Similarity
from nodewave.algorithms.scaling import Scaler
from nodewave.estimators.assessment import Assessment
from nodewave.estimators.chebnet import ChebNet
from nodewave.estimators.dgcn import DGCN
from nodewave.estimators.gcn import GCN
from nodewave.estimators.members import Folds
from nodewave.estimators.node_classifier import NodeClassifier
from nodewave.estimators.node_inputs import Preparation
from nodewave.graph import Graph
from nodewave.graph.assemble import Contents
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.nn.signal_network import SignalArchitecture, SignalNetwork, Stage
from nodewave.notes import Note
from nodewave.tables.encoders import Encoder
from nodewave.tables.features import Features
from nodewave.tables.matrices import checked_csr
from nodewave.training.node_task import Labelled


def _by_name(*kinds: type) -> dict[str, Any]:
    return {kind.__name__: kind for kind in kinds}


# These names and those of their fields are the file format: a change needs a migration.
ESTIMATORS = _by_name(GCN, DGCN, NodeClassifier, ChebNet)
NETWORKS = _by_name(NodeNetwork, SignalNetwork)
RECORDS = _by_name(
    Architecture, Assessment, Contents, Encoder, Features, Folds, Labelled, Note, Preparation,
    Scaler, SignalArchitecture, Similarity, Stage,
)  # fmt: skip


class Packer:
    """Write a value as JSON: a scalar, a list, or ``{type: content}``. Arrays are set aside."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._graphs: list[Graph] = []  # written once, however many models share them

    def pack(self, value: Any) -> Any:
        name = type(value).__name__
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            return {"csr": self.pack([value.data, value.indices, value.indptr, value.shape])}
        if isinstance(value, pl.Series):
            return {"ids": self.pack(value.to_numpy())}
        if isinstance(value, Graph):
            if value in self._graphs:
                return {"same_graph": self._graphs.index(value)}
            self._graphs.append(value)
            return {"graph": self.pack(value.contents)}
        if name in RECORDS:
            return {name: self._fields(value._asdict())}
        if name in NETWORKS:
            state = {key: part.cpu().numpy() for key, part in value.state_dict().items()}
            return {name: self._fields({"architecture": value.architecture, "state": state})}
        for kind in type(value).__mro__:
            if kind.__name__ in ESTIMATORS:
                return {kind.__name__: self._fields(_state(value, kind))}
        if isinstance(value, Mapping):
            return {"dict": [self.pack(list(pair)) for pair in value.items()]}
        items = [self.pack(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}

    def _fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.pack(value) for name, value in fields.items()}

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind in "biuf":
            self.arrays[name := str(len(self.arrays))] = np.require(array, requirements="C")
            return {"array": name}
        # As arrays, since a header cannot hold millions of ids.
        items = list(map(str, array.tolist()))
        text = np.frombuffer("".join(items).encode(), dtype=np.uint8)
        lengths = np.array(list(map(len, items)), dtype=np.int64)
        return {"text": [self._array(text), self._array(lengths), array.dtype == object]}


class Unpacker:
    def __init__(self, arrays: Mapping[str, np.ndarray], device: torch.device) -> None:
        self.arrays, self.device, self._graphs = arrays, device, list[Graph]()

    def unpack(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return [self.unpack(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        ((kind, content),) = tree.items()
        if kind in RECORDS | NETWORKS | ESTIMATORS:
            built = _build(kind, {name: self.unpack(value) for name, value in content.items()})
            return built.to(self.device) if kind in NETWORKS else built
        content = self.unpack(content)
        match kind:
            case "array":
                return self.arrays[content]
            case "csr":
                return checked_csr(sparse.csr_array(tuple(content[:3]), content[3]), "A matrix")
            case "text":
                text, ends = content[0].tobytes().decode(), content[1].cumsum().tolist()
                items = [text[start:stop] for start, stop in zip([0, *ends], ends)]
                return np.array(items, dtype=object if content[2] else str)
            case "ids":
                return pl.Series("id", content.tolist() if content.dtype == object else content)
            case "graph":
                self._graphs.append(Graph.of(content))
                return self._graphs[-1]
            case "same_graph":
                return self._graphs[content]
            case "dict":
                return dict(content)
            case "tuple":
                return tuple(content)
        raise ValueError(f"it holds a {kind!r}")


def _state(model: Any, kind: Any) -> dict[str, Any]:
    settings = {name: getattr(model, name) for name in kind._get_param_names()}
    # Code is never saved. Fitting again then asks for a schedule.
    settings |= {name: "a function" for name, value in settings.items() if callable(value)}
    settings["graph"] = None if model.graph is None else model.graph_
    settings["random_state"] = None if model.random_state is None else model.seed_
    settings["device"] = "auto"
    return settings | {name: value for name, value in vars(model).items() if name.endswith("_")}


def _build(kind: str, fields: dict[str, Any]) -> Any:
    if kind in RECORDS:
        return RECORDS[kind](**fields)
    if kind in NETWORKS:
        network = NETWORKS[kind](fields["architecture"], torch.Generator())
        network.load_state_dict(
            {name: torch.from_numpy(part) for name, part in fields["state"].items()}
        )
        return network
    fitted = {
        name: fields.pop(name) for name in list(fields) if name.endswith("_") and name[0] != "_"
    }
    model = ESTIMATORS[kind](**fields)
    vars(model).update(fitted)
    return model
