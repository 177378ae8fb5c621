"""The losses and the conditioning layer as PyTorch modules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, cast

import torch

from congruo._arrays import to_numpy
from congruo._errors import UsageError
from congruo._exact import Call, Compiled, Exact
from congruo._layered import Index, Operations
from congruo._loss import NO_SECOND_DERIVATIVE, Evaluator, Loss, Reduction
from congruo._options import Objects
from congruo._theory import TheoryLike

__all__ = ["Conditioning", "ConsistencyLoss", "ExactLoss"]

_Callable = TypeVar("_Callable")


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

    def forward(self, logits: Mapping[str, torch.Tensor], mask: Mapping[str, Any] | None = None) -> torch.Tensor:
        """`mask` is false at the atoms that are padding or unknown. A grounding that reads one is left out."""
        reduced: torch.Tensor = _proxy(self._loss, logits, mask)
        return reduced

    def by_rule(
        self, logits: Mapping[str, torch.Tensor], mask: Mapping[str, Any] | None = None
    ) -> dict[str, torch.Tensor]:
        """The loss of each sentence by itself."""
        self._loss.mask_keys(mask or {})
        return {name: _proxy(rule, logits, rule.own(mask)) for name, rule in self._loss.rules().items()}

    def extra_repr(self) -> str:
        return f"{self._loss.theory!r}, reduction={self._loss.reduction!r}"


class ExactLoss(torch.nn.Module):
    """Maps logits to −ln Γ, where Γ is the probability that a random world satisfies the whole theory.

    This is the semantic loss of Xu and others (2018). It needs a small circuit, and raises `LimitError` otherwise.
    Input, `mask` and `reduction` are as for `ConsistencyLoss`. With `labels`, the names of the columns, the input and
    the mask are tables with a row for each example. With `native=False` the circuit runs as PyTorch's own operations,
    which stay on the device of the logits and have derivatives of every order.
    """

    def __init__(
        self,
        theory: TheoryLike,
        *,
        only: str | Iterable[str] = (),
        objects: Objects | None = None,
        labels: Sequence[str] | None = None,
        reduction: Reduction = "mean",
        native: bool = True,
    ) -> None:
        super().__init__()
        self._exact, self._native = Exact(theory, only, objects, labels, reduction), native

    def forward(self, logits: Mapping[str, torch.Tensor] | torch.Tensor, mask: Any = None) -> torch.Tensor:
        call, groups = _prepare(self._exact, logits, mask, self._native)
        losses = _run(call, call.arrays) if self._native else call.in_framework(groups, _OPERATIONS, False)
        reduced: torch.Tensor = self._exact.reduce(losses)
        return reduced


class Conditioning(torch.nn.Module):
    """Maps logits to each atom's probability given that the theory holds, so its output is always coherent.

    The output has the form of the input, which is as for `ExactLoss`, less the relations that are `given` or unused. It
    runs as PyTorch's own operations, and is differentiable.
    """

    def __init__(
        self,
        theory: TheoryLike,
        *,
        only: str | Iterable[str] = (),
        objects: Objects | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self._exact = Exact(theory, only, objects, labels, "none")

    def forward(self, logits: Mapping[str, torch.Tensor] | torch.Tensor) -> Any:
        call, groups = _prepare(self._exact, logits, None, False)
        return self._exact.unpack(logits, call, call.in_framework(groups, _OPERATIONS, True), _OPERATIONS)


def _eager(function: _Callable) -> _Callable:
    """Keeps `torch.compile` from tracing the work on NumPy arrays."""
    return cast(_Callable, torch.compiler.disable(function))


@_eager
def _lasting(index: Index, device: torch.device) -> torch.Tensor:
    """A tensor that later calls can use too.

    One made in inference mode could never serve in training, and one made inside a transformation of
    `torch.func` dies with it. PyTorch has no public way to step outside those.
    """
    with torch.inference_mode(False), torch._C._DisableFuncTorch():
        return torch.from_numpy(index).to(device)


def _take(tensor: torch.Tensor, index: Index, copies: dict[object, Any]) -> torch.Tensor:
    key = id(index), tensor.device
    if key not in copies:
        copies[key] = _lasting(index, tensor.device)
    return tensor.index_select(0, copies[key])


def _grad(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[torch.Tensor], Any]:
    """`torch.func.grad`, which by itself gives zeros in inference mode in PyTorch 2.6."""

    def gradient(tensor: torch.Tensor) -> Any:
        if not torch.is_inference_mode_enabled():
            return torch.func.grad(function)(tensor)
        with torch.inference_mode(False):
            return torch.func.grad(function)(tensor.clone())

    return gradient


_OPERATIONS = Operations(
    xp=torch,
    array=torch.as_tensor,
    widen=lambda tensor, double: tensor.to(torch.float64 if double else torch.float32),
    constant=lambda numbers, model: torch.as_tensor(numbers, dtype=model.dtype, device=model.device),
    take=_take,
    ln_sigmoid=torch.nn.functional.logsigmoid,
    ln_softmax=lambda tensor: tensor.log_softmax(1),
    fixed=lambda tensor: tensor.detach(),
    grad=_grad,
)


@_eager
def _prepare(exact: Exact, logits: Any, mask: Any, native: bool) -> tuple[Call, list[tuple[Compiled, Any]]]:
    call = exact.call(logits, mask, _OPERATIONS)
    if native:
        return call, []
    known: list[Any] = []
    for tensor in call.arrays[1:]:
        _Constant.apply(known.append, tensor.detach())
    return call, list(call.groups(known))


class _Constant(torch.autograd.Function):
    """Hands a tensor's numbers to a callback. Inside `torch.func`, only a `forward` can read them."""

    @staticmethod
    def forward(receive: Callable[[Any], None], tensor: torch.Tensor) -> torch.Tensor:
        receive(to_numpy(tensor, "a tensor"))
        return torch.zeros(())

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *args: Any) -> NoReturn:
        raise UsageError(
            "the circuit depends on the facts and the mask, so they cannot be mapped"
            "\n  help: give them a batch axis, or use the native ExactLoss"
        )


@_eager
def _proxy(loss: Loss, logits: Mapping[str, torch.Tensor], mask: Mapping[str, Any] | None) -> Any:
    tensors = [torch.as_tensor(value) for value in loss.order(logits)]
    return loss.reduce(_run(loss, tensors + loss.masks(mask, tensors, torch)))


@_eager
def _run(loss: Evaluator, tensors: Sequence[torch.Tensor]) -> Any:
    return _Function.apply(loss, _is_tracked(tensors), *tensors)[0]


def _is_tracked(tensors: Sequence[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


class _Function(torch.autograd.Function):
    """Gives the losses, and then their slopes if these are asked for."""

    @staticmethod
    def forward(loss: Evaluator, derivatives: bool, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        losses, gradients = loss.evaluate([to_numpy(tensor, "a tensor") for tensor in tensors], derivatives)
        # They stay in single precision at least: a mean over many groundings has slopes too small for half.
        slopes = [torch.from_numpy(g).to(t.device) for g, t in zip(gradients, tensors, strict=False)]
        dtype = torch.promote_types(tensors[0].dtype, torch.float32)
        return torch.from_numpy(losses).to(tensors[0].device, dtype), *slopes

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.set_materialize_grads(False)
        ctx.loss, _, *tensors = inputs
        ctx.unlearned = len(tensors) - ctx.loss.learned
        # Under nested transformations a tensor can hide that an outer one tracks it, and then the
        # slopes were not asked for. The inputs are kept in their place.
        ctx.has_slopes = len(output) > 1
        ctx.save_for_backward(*(output[1:] if ctx.has_slopes else tensors))

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[torch.Tensor | None, ...]:
        seed, *by_slopes = seeds
        if any(own is not None for own in by_slopes):
            raise RuntimeError(NO_SECOND_DERIVATIVE)
        slopes = ctx.saved_tensors if ctx.has_slopes else _Function.apply(ctx.loss, True, *ctx.saved_tensors)[1:]
        gradients = [
            None if seed is None else g * seed.to(g.device).reshape(seed.shape + (1,) * (g.ndim - seed.ndim))
            for g in slopes
        ]
        return None, None, *gradients, *[None] * ctx.unlearned

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        raise NotImplementedError(
            "this loss has no forward mode and no second derivative: ExactLoss has both with native=False"
        )

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *args: Any) -> tuple[tuple[torch.Tensor, ...], tuple[int, ...]]:
        """Folds the mapped axis into the batch axis."""
        loss, derivatives, *tensors = args
        mapped = [t[None] if dim is None else t.movedim(dim, 0) for t, dim in zip(tensors, in_dims[2:], strict=True)]
        batch = (info.batch_size, *loss.batch([tensor.shape[1:] for tensor in mapped]))

        def folded(tensor: torch.Tensor, rank: int) -> torch.Tensor:
            tensor = tensor[:, None] if tensor.ndim - rank < len(batch) else tensor
            return tensor.expand(*batch, *[-1] * rank).flatten(0, len(batch) - 1)

        flat = [folded(tensor, rank) for tensor, rank in zip(mapped, loss.ranks(), strict=False)]
        found = _Function.apply(loss, derivatives or _is_tracked(tensors), *flat)
        return tuple(tensor.unflatten(0, batch) for tensor in found), (0,) * len(found)
