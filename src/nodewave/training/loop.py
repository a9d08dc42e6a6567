"""The one training loop. A full graph is one batch."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from nodewave.errors import InputError, check_count, check_number
from nodewave.training.devices import threads_for
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import rate_curve

Progress = Callable[[float], None]  # is told the share of the work that is done
History = dict[str, list[float]]


class Score(NamedTuple):
    accuracy: float
    loss: float


class Task(Protocol):
    """What a model tells the loop."""

    n_batches: int
    work: float  # rough multiplications a step

    @property
    def network(self) -> nn.Module: ...

    def losses(self, epoch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """Yield the loss of each batch of one epoch."""

    def settings(self, epoch: int) -> dict[str, float]:
        """Return what else the history should note for this epoch."""

    def validate(self) -> Score | None:
        """Score the validation set, if there is one."""


class Plan(NamedTuple):
    """How long and how fast to train; ``rate`` maps the epochs done (a fraction) to a rate."""

    epochs: int
    rate: Callable[[float], float]
    patience: int | None = None


def make_plan(epochs: int, rate: float, curve: str, patience: int | None) -> Plan:
    check_count("epochs", epochs)
    check_number("learning_rate", rate, zero=False)
    if patience is not None:
        check_count("patience", patience)
    return Plan(epochs, rate_curve(curve, rate, epochs), patience)


def part_of(progress: Progress | None, start: float, stop: float) -> Progress | None:
    """Report one stage of a longer job."""
    return progress and (lambda share: progress(start + share * (stop - start)))


def train(
    task: Task, optimizer: Optimizer, plan: Plan, seed: int, progress: Progress | None = None
) -> tuple[History, int]:
    """Train, and return the history and the epoch whose weights the network is left with.

    That is the last epoch or, given a validation set, the most accurate one.
    """
    rng, network = np.random.default_rng(seed), task.network
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then, each
    # step would get its memory anew from the system, which takes a quarter of its time.
    np.empty(31 * 2**20, dtype=np.uint8)
    history: History = defaultdict(list)
    losses, best, best_epoch, best_state = [], (-np.inf, 0.0), plan.epochs - 1, None
    with threads_for(task.work), torch.enable_grad():
        for epoch in range(plan.epochs):
            total: Tensor | float = 0.0
            for batch, loss in enumerate(task.losses(epoch, rng)):
                optimizer.step(loss, plan.rate(epoch + batch / task.n_batches))
                total = total + loss.detach()  # stays on the device: reading it would wait
                if progress:
                    progress((epoch + (batch + 1) / task.n_batches) / plan.epochs)
            losses.append(total)
            for name, value in task.settings(epoch).items():
                history[name].append(value)
            if (score := task.validate()) is None:
                continue
            history["validation_accuracy"].append(score.accuracy)
            history["validation_loss"].append(score.loss)
            if (score.accuracy, -score.loss) > best:
                best, best_epoch = (score.accuracy, -score.loss), epoch
                best_state = {name: part.clone() for name, part in network.state_dict().items()}
            elif plan.patience is not None and epoch - best_epoch >= plan.patience:
                break
    if best_state is not None:
        network.load_state_dict(best_state)
    history["loss"] = [float(total) / task.n_batches for total in losses]
    if not np.isfinite(history["loss"]).all():
        raise InputError("Training diverged. Lower learning_rate, or leave the scaling on 'auto'.")
    return dict(history), best_epoch
