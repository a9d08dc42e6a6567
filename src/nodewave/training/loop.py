"""The one training loop. A full graph is one batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodewave.runtime.errors import InputError
from nodewave.training import ranks
from nodewave.training.checkpoints import Checkpoint
from nodewave.training.devices import threads_for
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import Plan
from nodewave.training.steps import Steps, Task

Progress = Callable[[float], None]  # is called with the share of the work that is done
History = dict[str, list[float]]


class Diverged(InputError, ArithmeticError):
    """The loss is no longer a number."""


class Job(NamedTuple):
    """What a fit needs besides its data."""

    seed: int
    device: torch.device
    progress: Progress = lambda share: None
    checkpoint: Checkpoint | None = None


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    """Report one stage of a longer job."""
    return lambda share: progress(start + share * (stop - start))


def train(task: Task, optimizer: Optimizer, plan: Plan, job: Job) -> tuple[History, int]:
    """Train, and return the history and the epoch whose weights the network is left with.

    That is the last epoch or, given a validation set, the most accurate one.
    """
    run = Run(task, optimizer, np.random.default_rng(job.seed))
    outline = task.n_batches, list(map(task.settings, range(plan.epochs)))
    if (checkpoint := job.checkpoint) and (state := checkpoint.next_run(outline)):
        run.restore(state)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then, each
    # step would get its memory anew from the system, which takes a quarter of its time.
    np.empty(31 * 2**20, dtype=np.uint8)
    with threads_for(task.work), torch.enable_grad():
        steps = Steps(task, optimizer, run.rng)
        while not run.is_over(plan):
            epoch, total = len(run.losses), torch.zeros((), device=optimizer.parameters[0].device)
            for index, batch in enumerate(task.batches(epoch, run.rng)):
                # The total stays on the device: reading it would wait for the step.
                total += steps.take(plan.rate(epoch + index / task.n_batches), batch)
                job.progress((epoch + (index + 1) / task.n_batches) / plan.epochs)
            run.end_epoch(total)
            if checkpoint:
                checkpoint.offer(run.state, run.is_over(plan))
    return run.finish()


@dataclass
class Run:
    """All that changes during training. After each epoch, it is the same on every rank."""

    task: Task
    optimizer: Optimizer
    rng: np.random.Generator
    losses: list[Tensor] = field(default_factory=list)
    history: History = field(default_factory=dict)
    best_epoch: int = -1
    best_weights: list[Tensor] = field(default_factory=list)

    @cached_property
    def buffers(self) -> list[Tensor]:
        return list(self.task.network.buffers())

    def is_over(self, plan: Plan) -> bool:
        waited = len(self.losses) - 1 - self.best_epoch
        return len(self.losses) >= plan.epochs or waited == plan.patience

    def end_epoch(self, loss: Tensor) -> None:
        ranks.average([loss, *self.buffers])
        epoch, facts = len(self.losses), self.task.settings(len(self.losses))
        self.losses.append(loss)
        if (score := self.task.validate()) is not None:
            facts["validation_accuracy"], facts["validation_loss"] = ranks.shared(score)
        for name, value in facts.items():
            self.history.setdefault(name, []).append(value)
        if score is None:
            self.best_epoch = epoch
        elif epoch == 0 or self._merit(epoch) > self._merit(self.best_epoch):
            self.best_epoch, self.best_weights = epoch, [part.clone() for part in self._weights()]

    def finish(self) -> tuple[History, int]:
        _fill(self._weights(), self.best_weights)
        self.task.network.zero_grad()
        losses = (torch.stack(self.losses).double() / self.task.n_batches).tolist()
        if not np.isfinite(losses).all():
            raise Diverged("Training diverged. Lower learning_rate, or leave scaling on 'auto'.")
        return self.history | {"loss": losses}, self.best_epoch

    def state(self) -> dict[str, Any]:
        tensors = self._weights() + self.optimizer.tensors(), self.best_weights
        live, best = ([part.cpu().numpy().copy() for part in parts] for parts in tensors)
        return {
            "live": live,
            "best": best,
            "best_epoch": self.best_epoch,
            "losses": torch.stack(self.losses).cpu().numpy(),
            "history": self.history,
            "rng": self.rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        _fill(self._weights() + self.optimizer.tensors(), state["live"])
        self.best_weights = list(map(torch.tensor, state["best"]))
        self.losses = list(torch.tensor(state["losses"], device=self._weights()[0].device))
        self.best_epoch, self.history = state["best_epoch"], state["history"]
        self.rng.bit_generator.state = state["rng"]

    def _merit(self, epoch: int) -> tuple[float, float]:
        return self.history["validation_accuracy"][epoch], -self.history["validation_loss"][epoch]

    def _weights(self) -> list[Tensor]:
        return list(self.task.network.state_dict().values())


def _fill(tensors: list[Tensor], values: list[Any]) -> None:
    for tensor, value in zip(tensors, values):
        tensor.copy_(torch.as_tensor(value))
