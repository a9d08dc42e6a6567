"""Losses. Logits are (n_nodes, copies * n_classes), and the copies' losses add up."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def by_class(logits: Tensor, n_classes: int) -> Tensor:
    """Rearrange to (copies, n_classes, n_nodes): softmax is slow along a short last axis."""
    return logits.T.contiguous().view(-1, n_classes, logits.shape[0])


def squared_error(scores: Tensor, truth: Tensor) -> Tensor:
    """Return the weighted squared errors of the probabilities, in place of `Target.loss`."""
    errors = scores.softmax(1) - (truth > 0).to(scores.dtype)
    return (errors.square() * truth.sum(1, keepdim=True)).sum()


def validation_score(logits: Tensor, truth: Tensor) -> tuple[float, float]:
    """Return the weighted accuracy and cross-entropy."""
    scores, truth = by_class(logits, truth.shape[1]).log_softmax(1)[0], truth[0]
    hits = truth.gather(0, scores.max(0, keepdim=True).indices)
    return round(hits.sum().item(), 6), -(scores * truth).sum().item()


def disagreement(views: Sequence[Tensor], n_classes: int) -> Tensor:
    """Return ``(1/N) Σ_i ‖Z_i − Q_i‖²``, which sums over the classes."""
    local, other = (by_class(logits, n_classes).softmax(1) for logits in views)
    gap = (local - other).view(-1)
    return torch.dot(gap, gap) / local.shape[2]


class SharpenedLoss(torch.autograd.Function):
    """The views' mean cross-entropy towards their sharpened mean, where that is over 0.5.

    First, the mean's classes are reweighted towards ``prior``, (n_classes, 1): all the way if
    ``pull`` is 1. The target is a constant, so the gradient is ``softmax − target``.
    """

    @staticmethod
    def forward(ctx: Any, temperature: float, prior: Tensor, pull: float, *views: Tensor) -> Tensor:
        probabilities = [by_class(logits, len(prior)).softmax(1) for logits in views]
        mean = (probabilities[0] + probabilities[1]).clamp_(min=1e-30)  # twice the mean
        if pull:
            mean *= (prior / mean.mean(2, keepdim=True)) ** pull
            mean *= 2 / mean.sum(1, keepdim=True)
        weights = (mean.amax(1, keepdim=True) > 1) / (2 * mean.shape[2])
        target = mean.log_().div_(temperature).softmax(1).mul_(weights)
        ctx.slopes = [(own * weights).sub_(target).flatten(0, 1).T for own in probabilities]
        logs = probabilities[0].mul_(probabilities[1]).clamp_(min=1e-30).log_()
        return -torch.dot(logs.view(-1), target.view(-1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *(slope.mul(grad).contiguous() for slope in ctx.slopes)
