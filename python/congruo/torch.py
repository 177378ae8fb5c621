"""The losses and the conditioning layer as PyTorch modules."""

from __future__ import annotations

import contextlib
import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray

from congruo import _loss
from congruo._arrays import is_sparse, to_numpy
from congruo._errors import UsageError
from congruo._exact import Call, Exact, Group
from congruo._inputs import NO_SECOND_DERIVATIVE, Evaluator, Inputs, Reduction
from congruo._lengths import Ragged
from congruo._loss import Loss
from congruo._operations import Operations
from congruo._options import Objects
from congruo._theory import TheoryLike

__all__ = ["Conditioning", "ConsistencyLoss", "ExactLoss"]

_Callable = TypeVar("_Callable")


class ConsistencyLoss(torch.nn.Module):
    """Maps `{"G": logits, ...}` to the theory loss L, with its exact gradient.

    `given` relations go in the same mapping, as 0 and 1, dense or sparse. If the logits have a leading batch axis, each
    item is a structure of its own, and `reduction` combines their losses. With `labels`, the names of the columns, the
    input and the mask are tables with a row for each example. `only`, `joint`, `columns` and `objects` are as in
    `congruo.check`. There is no second derivative.

    Logits on the CPU go to Congruo's own code, and others through PyTorch's operations on their device. `native=True`
    or `False` takes the one or the other wherever they are.
    """

    def __init__(
        self,
        theory: TheoryLike,
        *,
        only: str | Iterable[str] = (),
        joint: bool = False,
        columns: bool = False,
        objects: Objects | None = None,
        labels: Sequence[str] | None = None,
        reduction: Reduction = "mean",
        native: bool | None = None,
    ) -> None:
        super().__init__()
        self._loss, self._native = Loss(theory, only, joint, columns, objects, labels, reduction), native
        self._register()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._register()

    def _register(self) -> None:
        self._number = next(_NUMBERS)
        _MODULES[self._number] = self

    def forward(
        self, logits: Mapping[str, Any] | torch.Tensor, mask: Any = None, *, lengths: Any = None
    ) -> torch.Tensor:
        """`mask` is false at the atoms that are unknown. A grounding that reads one is left out.

        `lengths` ends the theory's open range where each item ends. It is a number for each, or an attention mask.
        """
        if lengths is not None:
            ragged = _ragged(self._loss, logits, mask, lengths, _OPERATIONS)
            losses = _proxy(ragged.padded, ragged.logits, None, self._native)
        elif torch.compiler.is_compiling() and _suits_operator(logits, mask):
            names, tensors = _flattened(logits, mask)
            losses = _operator(self._number, names, tensors, _is_tracked(tensors))[0]
        elif self._native is not False and (learned := _plain_logits(self._loss, logits)):
            found: torch.Tensor = _Plain.apply((self._loss, logits, mask, _is_tracked(learned)), *learned)
            return found
        else:
            losses = _proxy(self._loss, logits, mask, self._native)
        reduced: torch.Tensor = self._loss.reduce(losses)
        return reduced

    def by_rule(self, logits: Mapping[str, Any] | torch.Tensor, mask: Any = None) -> dict[str, torch.Tensor]:
        """The loss of each sentence by itself."""
        if self._loss.labels is None:
            self._loss.mask_keys(mask or {})
        rules = self._loss.rules().items()
        return {name: rule.reduce(_proxy(rule, logits, rule.own(mask), self._native)) for name, rule in rules}

    def extra_repr(self) -> str:
        return f"{self._loss.theory!r}, reduction={self._loss.reduction!r}"


class ExactLoss(torch.nn.Module):
    """Maps logits to −ln Γ, where Γ is the probability that a random world satisfies the whole theory.

    This is the semantic loss of Xu and others (2018). It needs a small circuit, and raises `LimitError` otherwise.
    Input, `mask` and `reduction` are as for `ConsistencyLoss`. With `labels`, the names of the columns, the input and
    the mask are tables with a row for each example. With `native=False` the circuit runs as PyTorch's own operations,
    which stay on the device of the logits and have derivatives of every order.

    With a `budget`, the native loss spends that many seconds of each call on an estimate where it has no circuit.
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
        budget: float | None = None,
    ) -> None:
        super().__init__()
        self._exact, self._native = Exact(theory, only, objects, labels, reduction, budget), native

    @property
    def was_exact(self) -> bool:
        """False if the last call gave an estimate."""
        return self._exact.was_exact

    def forward(
        self, logits: Mapping[str, torch.Tensor] | torch.Tensor, mask: Any = None, *, lengths: Any = None
    ) -> torch.Tensor:
        exact = self._exact
        if lengths is not None:
            ragged = _ragged(exact, logits, mask, lengths, _OPERATIONS)
            exact, logits = ragged.padded, ragged.logits

        exact.was_exact = True
        call, groups = _prepare(exact, logits, mask, self._native)
        losses = _run(call, call.arrays, True) if self._native else call.in_framework(groups, _OPERATIONS, False)
        self._exact.was_exact = exact.was_exact
        reduced: torch.Tensor = exact.reduce(losses)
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

    def forward(self, logits: Mapping[str, torch.Tensor] | torch.Tensor, *, lengths: Any = None) -> Any:
        if lengths is None:
            return _conditioned(self._exact, logits)
        ragged = _ragged(self._exact, logits, None, lengths, _OPERATIONS)
        return ragged.restored(_conditioned(ragged.padded, ragged.logits))


def _conditioned(exact: Exact, logits: Any) -> Any:
    call, groups = _prepare(exact, logits, None, False)
    return exact.unpack(logits, call, call.in_framework(groups, _OPERATIONS, True), _OPERATIONS)


def _eager(function: _Callable) -> _Callable:
    """Keeps `torch.compile` from tracing the work on NumPy arrays."""
    return cast(_Callable, torch.compiler.disable(function))


@_eager
def _ragged(inputs: Inputs, logits: Any, mask: Any, lengths: Any, ops: Operations) -> Ragged:
    return Ragged(inputs, logits, mask, lengths, ops)


@_eager
def _copy(constant: NDArray[Any], model: torch.Tensor) -> torch.Tensor:
    """A tensor that later calls can use too.

    One made in inference mode could never serve in training, and one made inside a transformation of
    `torch.func` dies with it. PyTorch has no public way to step outside those.
    """
    with torch.inference_mode(False), torch._C._DisableFuncTorch():
        tensor = torch.from_numpy(constant)
        return tensor.to(model.device, model.dtype if tensor.is_floating_point() else None)


def _lasting(constant: NDArray[Any], model: torch.Tensor, copies: dict[object, Any]) -> Any:
    key = id(constant), model.device, model.dtype
    if key not in copies:
        copies[key] = _copy(constant, model)
    return copies[key]


def _array(value: Any) -> torch.Tensor:
    if not is_sparse(value):
        return torch.as_tensor(value)
    return value.to_dense() if isinstance(value, torch.Tensor) else torch.as_tensor(value.toarray())


def _numbers(value: Any) -> torch.Tensor:
    """PyTorch would take a list in single precision."""
    return _array(value if isinstance(value, torch.Tensor) or is_sparse(value) else np.asarray(value))


def _in_double(model: torch.Tensor) -> contextlib.AbstractContextManager[torch.Tensor]:
    """Apple's GPUs have no double precision."""
    return contextlib.nullcontext(torch.zeros((), dtype=torch.float64, device="cpu" if model.is_mps else model.device))


def _loop(count: int, step: Callable[[Any, Any], Any], state: Any) -> Any:
    for number in range(count):
        state = step(number, state)
    return state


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
    array=_array,
    numbers=_numbers,
    in_double=_in_double,
    widen=lambda tensor, double: tensor.to(torch.float64 if double else torch.float32),
    like=lambda numbers, model: torch.as_tensor(numbers, dtype=model.dtype, device=model.device),
    truths=lambda numbers, model: torch.as_tensor(numbers, dtype=torch.bool, device=model.device),
    lasting=_lasting,
    arange=lambda count, model: torch.arange(count, device=model.device),
    add_at=lambda tensor, index, rows: tensor.index_add_(0, index, rows),
    split=torch.split,
    loop=_loop,
    ln_sigmoid=torch.nn.functional.logsigmoid,
    ln_softmax=lambda tensor: tensor.log_softmax(1),
    sort=lambda tensor: tensor.sort().values,
    fixed=lambda tensor: tensor.detach(),
    grad=_grad,
)


@_eager
def _prepare(exact: Exact, logits: Any, mask: Any, native: bool) -> tuple[Call, list[Group]]:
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
def _proxy(loss: Loss, logits: Any, mask: Any, native: bool | None) -> Any:
    call = loss.call(logits, mask, _OPERATIONS)
    return _Function.apply((call, native), _is_tracked(call.arrays), *call.arrays)[0]


@_eager
def _run(loss: Evaluator, tensors: Sequence[torch.Tensor], native: bool) -> Any:
    return _Function.apply((loss, native), _is_tracked(tensors), *tensors)[0]


def _evaluate(
    loss: Evaluator, native: bool | None, tensors: Sequence[torch.Tensor], derivatives: bool
) -> tuple[torch.Tensor, ...]:
    """The losses, and then their slopes if these are asked for."""
    logits = tensors[0]
    if isinstance(loss, _loss.Call) and not (logits.is_cpu if native is None else native):
        on_host = [to_numpy(own, "a tensor") if own.is_cpu else None for own in tensors[1:]]
        found = loss.lowered(tensors, [None, *on_host], derivatives)
        if found is not None:
            return found[0], *found[1]

    losses, gradients = loss.evaluate([to_numpy(tensor, "a tensor") for tensor in tensors], derivatives)
    return torch.from_numpy(losses).to(logits), *(torch.from_numpy(own).to(logits.device) for own in gradients)


def _is_tracked(tensors: Sequence[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def _scaled(slopes: Any, seed: Any) -> Any:
    return slopes * seed.reshape(seed.shape + (1,) * (slopes.ndim - seed.ndim))


class _Function(torch.autograd.Function):
    """Gives the losses, and then their slopes if these are asked for."""

    @staticmethod
    def forward(how: tuple[Evaluator, bool | None], derivatives: bool, *tensors: torch.Tensor) -> tuple[Any, ...]:
        return _evaluate(*how, tensors, derivatives)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.set_materialize_grads(False)
        ctx.how, _, *tensors = inputs
        ctx.unlearned = len(tensors) - ctx.how[0].learned
        # Under nested transformations a tensor can hide that an outer one tracks it, and then the
        # slopes were not asked for. The inputs are kept in their place.
        ctx.has_slopes = len(output) > 1
        ctx.save_for_backward(*(output[1:] if ctx.has_slopes else tensors))

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[torch.Tensor | None, ...]:
        seed, *by_slopes = seeds
        if any(own is not None for own in by_slopes):
            raise RuntimeError(NO_SECOND_DERIVATIVE)
        slopes = ctx.saved_tensors if ctx.has_slopes else _Function.apply(ctx.how, True, *ctx.saved_tensors)[1:]
        gradients = [None if seed is None else _scaled(own, seed) for own in slopes]
        return None, None, *gradients, *[None] * ctx.unlearned

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        raise NotImplementedError(
            "this loss has no forward mode and no second derivative: ExactLoss has both with native=False"
        )

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *args: Any) -> tuple[tuple[torch.Tensor, ...], tuple[int, ...]]:
        """Folds the mapped axis into the batch axis."""
        how, derivatives, *tensors = args
        loss = how[0]
        mapped = [t[None] if dim is None else t.movedim(dim, 0) for t, dim in zip(tensors, in_dims[2:], strict=True)]
        batch = (info.batch_size, *loss.batch([tensor.shape[1:] for tensor in mapped]))

        def folded(tensor: torch.Tensor, rank: int) -> torch.Tensor:
            tensor = tensor[:, None] if tensor.ndim - rank < len(batch) else tensor
            return tensor.expand(*batch, *[-1] * rank).flatten(0, len(batch) - 1)

        flat = [folded(tensor, rank) for tensor, rank in zip(mapped, loss.ranks(), strict=False)]
        found = _Function.apply(how, derivatives or _is_tracked(tensors), *flat)
        return tuple(tensor.unflatten(0, batch) for tensor in found), (0,) * len(found)


_ON_HOST = _OPERATIONS._replace(
    xp=np,
    array=lambda value: to_numpy(value, "an input"),
    numbers=lambda value: to_numpy(value, "an input"),
    widen=lambda array, double: array.astype(np.float64 if double else np.float32, copy=False),
    truths=lambda numbers, _: to_numpy(numbers, "the mask").astype(bool, copy=False),
)


def _plain_logits(loss: Loss, logits: Any) -> list[torch.Tensor]:
    """The tensors of logits, if they are on the CPU and nothing is tracing them; else none."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return []
    learned = [logits] if loss.labels is not None else loss.order(logits)[: loss.learned]
    is_plain = all(isinstance(own, torch.Tensor) and own.is_cpu and not is_sparse(own) for own in learned)
    return learned if is_plain else []


class _Plain(torch.autograd.Function):
    """The reduced loss in one step, with all its work in NumPy.

    A small loss takes less time than PyTorch does to record a few operations, and a large operation leaves PyTorch's
    threads spinning on the cores that the next loss needs.
    """

    @staticmethod
    def forward(ctx: Any, given: tuple[Loss, Any, Any, bool], *learned: torch.Tensor) -> torch.Tensor:
        loss, logits, mask, derivatives = given
        call = loss.call(logits, mask, _ON_HOST)
        losses, slopes = call.evaluate(call.arrays, derivatives)

        if derivatives:
            ctx.given = given
            if loss.reduction == "mean" and losses.ndim:
                slopes[0] /= len(losses)
            parts = np.split(slopes[0], call.rows.starts[1:], -1) if len(learned) > 1 else slopes
            ctx.slopes = [part.reshape(own.shape) for part, own in zip(parts, learned, strict=True)]
        return torch.from_numpy(np.asarray(loss.reduce(losses), call.arrays[0].dtype))

    @staticmethod
    def backward(ctx: Any, seed: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        # A graph of the gradient takes the general function, which refuses to be differentiated again.
        if torch.is_grad_enabled():
            loss, logits, mask, _ = ctx.given
            learned = [logits] if loss.labels is not None else loss.order(logits)[: loss.learned]
            again = loss.reduce(_proxy(loss, logits, mask, True))
            wanted = [own for own in learned if own.requires_grad]
            # One tensor may stand for several relations, and its gradient is then given once.
            found = dict(zip(map(id, wanted), torch.autograd.grad(again, wanted, seed, create_graph=True), strict=True))
            return None, *(found.pop(id(own), None) for own in learned)
        if torch._C._functorch.is_legacy_batchedtensor(seed) or torch._C._are_functorch_transforms_active():
            return None, *(_scaled(torch.from_numpy(own), seed) for own in ctx.slopes)

        numbers = seed.numpy(force=True)
        return None, *(torch.from_numpy(np.asarray(_scaled(own, numbers))) for own in ctx.slopes)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        _Function.jvp(ctx, *tangents)


# To `torch.compile` the loss is one operator, which finds its module by a number. So a loop over blocks, which may be
# long, is not unrolled into the graph.
_MODULES: weakref.WeakValueDictionary[int, ConsistencyLoss] = weakref.WeakValueDictionary()
_NUMBERS = itertools.count()


def _suits_operator(logits: Any, mask: Any) -> bool:
    """An operator takes only dense tensors, and cannot be transformed by `torch.func`."""
    values = [value for own in (logits, mask) for value in (own.values() if isinstance(own, dict) else [own])]
    are_dense = all(own is None or (isinstance(own, torch.Tensor) and own.layout == torch.strided) for own in values)
    return are_dense and not torch._C._are_functorch_transforms_active()


def _flattened(logits: Any, mask: Any) -> tuple[str, list[torch.Tensor]]:
    """The tensors, and a line for each: `0` for the logits or `1` for the mask, and its name unless it is a table."""
    lines, tensors = [], []
    for side, own in enumerate((logits, mask)):
        for name, tensor in own.items() if isinstance(own, dict) else [("", own)] * (own is not None):
            lines.append(f"{side}{name}")
            tensors.append(tensor)
    return "\n".join(lines), tensors


def _unflattened(number: int, names: str, tensors: Sequence[torch.Tensor]) -> tuple[Loss, Any, Any]:
    sides: list[dict[str, torch.Tensor]] = [{}, {}]
    for line, tensor in zip(names.split("\n"), tensors, strict=True):
        sides[int(line[0])][line[1:]] = tensor
    logits, mask = (own.get("", own) if own else None for own in sides)
    return _MODULES[number]._loss, logits, mask


def _learned(loss: Loss, logits: Any, names: str) -> list[int]:
    """The places of the tensors that have slopes, in the order of a row."""
    if loss.labels is not None:
        return [0]
    keys, lines = loss.keys(logits), names.split("\n")
    return [lines.index(f"0{keys[relation.name]}") for relation in loss.relations[: loss.learned]]


@torch.library.custom_op("congruo::consistency_loss", mutates_args=())
def _operator(number: int, names: str, tensors: list[torch.Tensor], derivatives: bool) -> list[torch.Tensor]:
    """The losses, and then the slopes of each tensor of logits if these are asked for."""
    loss, logits, mask = _unflattened(number, names, tensors)
    call = loss.call(logits, mask, _OPERATIONS)
    losses, *slopes = _evaluate(call, _MODULES[number]._native, call.arrays, derivatives)
    if not derivatives:
        return [losses.clone()]

    shapes = [tensors[place].shape for place in _learned(loss, logits, names)]
    parts = slopes[0].split([math.prod(shape[losses.ndim :]) for shape in shapes], -1)
    whole = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    return [own.clone(memory_format=torch.contiguous_format) for own in (losses, *whole)]


@_operator.register_fake
def _operator_shapes(number: int, names: str, tensors: list[torch.Tensor], derivatives: bool) -> list[torch.Tensor]:
    loss, logits, _ = _unflattened(number, names, tensors)
    batch = logits.shape[:-1] if loss.labels is not None else loss.batch([own.shape for own in loss.order(logits)])
    learned = [tensors[place] for place in _learned(loss, logits, names)]
    dtype = torch.float64 if any(own.dtype == torch.float64 for own in learned) else torch.float32
    shapes = [batch, *(own.shape for own in learned if derivatives)]
    return [learned[0].new_empty(shape, dtype=dtype) for shape in shapes]


def _keep_slopes(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    number, names, tensors, _ = inputs
    loss, logits, _ = _unflattened(number, names, tensors)
    ctx.count, ctx.places = len(tensors), _learned(loss, logits, names)
    ctx.save_for_backward(*output[1:])


def _operator_backward(ctx: Any, seeds: list[torch.Tensor]) -> tuple[Any, ...]:
    gradients: list[torch.Tensor | None] = [None] * ctx.count
    for place, slopes in zip(ctx.places, ctx.saved_tensors, strict=False):
        gradients[place] = _scaled(slopes, seeds[0])
    return None, None, gradients, None


_operator.register_autograd(_operator_backward, setup_context=_keep_slopes)
