"""What all estimators share."""

import html
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache, wraps
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nodewave.evaluation.evaluation import Evaluation
from nodewave.linalg.matrices import Matrix
from nodewave.readers.api import Graph
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import PathLike
from nodewave.runtime.notes import Notes
from nodewave.runtime.progress import progress_bar
from nodewave.runtime.seeds import as_seed
from nodewave.storage.archive import read_archive, write_archive
from nodewave.training import ranks
from nodewave.training.checkpoints import Checkpoint, fingerprint
from nodewave.training.devices import find_device, fitting_memory
from nodewave.training.loop import Job

SYNONYMS = {"nodes": "X", "signals": "X", "labels": "y"}


def with_synonyms(method: Callable[..., Any]) -> Any:
    """Let scikit-learn's ``X`` and ``y`` also be passed under the names of what they are."""

    @wraps(method)
    def run(*arguments: Any, **named: Any) -> Any:
        renamed = {SYNONYMS.get(key, key): value for key, value in named.items()}
        if len(renamed) < len(named):
            raise TypeError(f"{method.__name__}() got one argument twice, among {', '.join(named)}")
        return method(*arguments, **renamed)

    return run


class Estimator(BaseEstimator):
    """A dataclass of settings. Each key of ``STATE`` is saved from the attribute ``key_``."""

    STATE: ClassVar[tuple[str, ...]] = "graph", "target", "seed", "notes"
    TARGET: ClassVar[Any]
    graph: Any
    unlabelled: Any
    device: str
    random_state: Any
    graph_: Graph
    target_: Any
    notes_: Notes

    @with_synonyms
    def predict(self, X: Any = None) -> np.ndarray:
        """Return the answer for each of ``X``. For a model of nodes, that is by default all."""
        outputs = self._outputs(X)
        return self.target_.decode(outputs)

    @with_synonyms
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, R² or average precision on those of ``X`` that have a label."""
        found = self._evaluate(X, y)
        if sample_weight is not None and np.shape(sample_weight) != (
            len(self.TARGET.as_labels(y)),
        ):
            raise InputError("sample_weight needs one number for each label.")
        weights = None if sample_weight is None else np.take(sample_weight, found.labels.positions)
        return found.labels.target.measure(found.scores["both"], found.labels.values, weights)

    def save(self, path: PathLike) -> None:
        """Write all that prediction needs to one file, for `nodewave.load`.

        The file of a node model holds the graph with its ids, features and given labels. Of
        several ranks, only the first writes.
        """
        check_is_fitted(self)
        if launch.is_lead():
            write_archive(path, "model", self)

    def to_state(self) -> dict[str, Any]:
        own = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("nodewave."))
        settings = {
            part.name: getattr(self, part.name) for part in fields(own) if part.name != "graph"
        }
        # Code is never saved. Fitting again then asks for a schedule.
        settings |= {name: "a function" for name, value in settings.items() if callable(value)}
        seed = None if self.random_state is None else self.seed_
        settings |= {"device": "auto", "random_state": seed}
        fitted = {key: getattr(self, f"{key}_") for key in self.STATE}
        return {"settings": settings, "given_graph": self.graph is not None, **fitted}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        graph = state["graph"] = Graph.of(state["graph"])
        model = cls(graph if state["given_graph"] else None, **state["settings"])
        for key in cls.STATE:
            setattr(model, f"{key}_", state[key])
        return model

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """In a notebook, say what was learned, in place of scikit-learn's diagram."""
        state = self._state_line() if self.__sklearn_is_fitted__() else "Not fitted yet."
        text = f"{self!r}\n{state}"
        return {"text/plain": text, "text/html": f"<pre>{html.escape(text)}</pre>"}

    def _state_line(self) -> str:
        return f"Fitted to {a_few(sorted(self.target_.names), 10) or 'a number'}."

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, f"{key}_") for key in self.STATE)

    def _outputs(self, X: Any) -> np.ndarray:
        """Return the probabilities in the target's own order of the classes."""
        raise NotImplementedError

    def _networks(self) -> list[torch.nn.Module]:
        return [self.network_]

    def _begin(self, labels: Any, n_rows: int, what: str, unlabelled: Any, order: Any = ...) -> Any:
        """Forget any earlier fit, find the classes, and return the encoded labels."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        labels = self.TARGET.as_labels(labels, n_rows, what)
        self.target_ = self.TARGET.of(labels[order], unlabelled)
        return self.target_.encode(labels, unlabelled)

    @contextmanager
    def _job(self, data: list[Matrix], progress: Any, path: Any, resume: bool) -> Iterator[Job]:
        """Settle ``seed_`` with the other ranks and with a checkpoint, for a fit to ``data``."""
        if progress and not callable(progress):
            raise InputError(f"progress is a function of the share that is done, not {progress!r}.")
        if resume and path is None:
            raise InputError("resume=True needs the checkpoint= to go on from.")
        settings = self.get_params(deep=False) | {"graph": None, "device": None}
        plain = {name: value for name, value in settings.items() if not callable(value)}
        title = re.sub(r"0x\w+", "", f"{type(self).__name__} {plain} {self.target_.names}")
        job, device = cache(lambda: fingerprint(title, *data)), find_device(self.device)
        with ranks.joined(), fitting_memory(), progress_bar(progress is None) as bar:
            ranks.check_same_job(job)
            seed = ranks.shared(as_seed(self.random_state))
            checkpoint = None if path is None else Checkpoint(path, resume, job, seed)
            self.seed_ = checkpoint.seed if checkpoint else seed
            yield Job(self.seed_, device, progress or bar, checkpoint)
            if checkpoint:
                checkpoint.finish()

    def _unlabelled(self, graph: Graph) -> Any:
        """Return the mark for no label. What reading the graph has settled is not asked again."""
        read_with = (graph.options or {}).get("unlabelled")
        return read_with if self.unlabelled is None else self.unlabelled

    def _evaluate(self, X: Any, y: Any) -> Evaluation:
        check_is_fitted(self)
        unlabelled = "" if (mark := self._unlabelled(self.graph_)) is None else mark
        y = self.TARGET.as_labels(y, len(outputs := self._outputs(X)), "predictions")
        labels = self.target_.including(y, unlabelled).encode(y, unlabelled)
        return Evaluation.of(labels, both=labels.target.scores_of(outputs[labels.positions]))

    def _table(self, outputs: np.ndarray, probabilities: bool, **columns: Any) -> pl.DataFrame:
        """Return the ``columns`` and, if asked for, one with the probabilities of each class."""
        if probabilities and not self.target_.names:
            raise InputError(
                "A number has an interval, and no probabilities. Leave out --probabilities."
            )
        for code in self.target_.order if probabilities else ():
            columns[f"p_{self.target_.names[code]}"] = outputs[:, code].astype(float)
        return pl.DataFrame(columns, nan_to_null=True)


def checked_outputs(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs.sum()):
        raise InputError(
            "Some answers are not numbers, so none is given. The input may lie far outside the "
            "range of the training data: check its units, and leave scaling on 'auto'."
        )
    return outputs


def validation_pair(validation: Any, what: str) -> tuple[Any, Any]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError(f"validation must be a pair: ({what}, labels).")
    return validation[0], validation[1]


def load(path: PathLike, device: str = "auto") -> Any:
    """Open a saved model. No code from the file is run.

    >>> nw.NodeClassifier(nw.grid_graph(3, 3)).fit([0, 8], ["top", "bottom"]).save("sides.nw")
    >>> nw.load("sides.nw").predict([0]).tolist()
    ['top']
    """
    model, place = read_archive(path, "model"), find_device(device)
    for network in model._networks():
        network.to(place)
    return model
