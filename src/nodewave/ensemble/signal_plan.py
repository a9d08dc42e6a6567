"""The members for signals, in the order in which they are tried.

Each does its own cross-validation: fitting gives its answers for signals that it has not seen.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.chebyshev import Chebyshev
from nodewave.ensemble.kernel_machines import KernelMachine
from nodewave.ensemble.member import Member, Problem
from nodewave.ensemble.nearest_signals import NearestSignals
from nodewave.ensemble.signal_trees import SignalTrees
from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored
from nodewave.training.loop import Job


@stored("signal_prior_member", "scores")
@dataclass
class Prior(Member):
    name, title, sees, start = "prior", "The labels alone", "nothing", 0.0
    scores: Any = None

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        fitted = replace(self, scores=problem.labels.target.prior(problem.labels.values))
        return fitted, fitted.predict(problem)

    def predict(self, problem: Problem) -> Matrix:
        return np.tile(self.scores, (problem.inputs.values.shape[0], 1))


MEMBERS: list[Member] = [
    Prior(),
    KernelMachine("scaled", None),
    KernelMachine("scaled", 1.0),
    KernelMachine("standard", None),
    KernelMachine("standard", 2.0),
    KernelMachine("peaks", 1.0),
    KernelMachine("filtered", 1.0),
    KernelMachine("temporal", None),
    KernelMachine("stretches", 1.0),
    KernelMachine("covariance", None),
    KernelMachine("band_power", None),
    NearestSignals(),
    SignalTrees(),
    Chebyshev(),
]
SHUFFLED = KernelMachine("shuffled", 1.0)  # the filtered member's twin, to tell if the graph helps
