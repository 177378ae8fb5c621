"""The theory loss as a PyTorch module."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from congruo._arrays import to_numpy
from congruo._loss import Loss, Reduction
from congruo._options import Objects
from congruo._theory import TheoryLike

__all__ = ["ConsistencyLoss"]


class ConsistencyLoss(torch.nn.Module):
    """Maps `{"G": logits, ...}` to the theory loss L, with its exact gradient.

    `given` relations go in the same mapping, as 0 and 1. If the logits have a leading batch axis, each item is a
    structure of its own, and `reduction` combines their losses. `only`, `joint`, `columns` and `objects` are as in
    `congruo.check`. The work is done on the CPU: tensors on a GPU are copied there, and the results back. There is no
    second derivative.
    """

    def __init__(
        self,
        theory: TheoryLike,
        *,
        only: str | Iterable[str] = (),
        joint: bool = False,
        columns: bool = False,
        objects: Objects | None = None,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__()
        self._loss = Loss(theory, only, joint, columns, objects, reduction)

    def forward(self, logits: Mapping[str, torch.Tensor]) -> torch.Tensor:
        tensors = [torch.as_tensor(value) for value in self._loss.order(logits)]
        derivatives = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        losses = _Function.apply(self._loss, derivatives, *tensors)
        reduced: torch.Tensor = self._loss.reduce(losses)
        return reduced

    def extra_repr(self) -> str:
        return f"{self._loss.theory!r}, reduction={self._loss.reduction!r}"


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loss: Loss, derivatives: bool, *tensors: torch.Tensor) -> torch.Tensor:
        losses, gradients = loss.evaluate([to_numpy(tensor, "a tensor") for tensor in tensors], derivatives)
        # They stay in single precision at least: a mean over many groundings has slopes too small for half.
        ctx.save_for_backward(*(torch.from_numpy(g).to(t.device) for g, t in zip(gradients, tensors, strict=False)))
        ctx.facts = len(tensors) - loss.learned
        return torch.from_numpy(losses).to(tensors[0].device, torch.promote_types(tensors[0].dtype, torch.float32))

    @staticmethod
    def backward(ctx: Any, *by_losses: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("ConsistencyLoss has no second derivative: leave out create_graph=True")
        (seed,) = by_losses
        slopes = [g * seed.to(g.device).reshape(seed.shape + (1,) * (g.ndim - seed.ndim)) for g in ctx.saved_tensors]
        return None, None, *slopes, *[None] * ctx.facts
