"""The losses and the conditioning layer as JAX functions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from congruo import _loss
from congruo._arrays import to_numpy
from congruo._errors import UsageError
from congruo._exact import Call, Exact
from congruo._inputs import NO_SECOND_DERIVATIVE, Reduction
from congruo._lengths import Ragged
from congruo._loss import Loss
from congruo._operations import Operations
from congruo._options import Objects
from congruo._theory import TheoryLike

__all__ = ["Conditioning", "ConsistencyLoss", "ExactLoss"]


class ConsistencyLoss:
    """Maps `{"G": logits, ...}` to the theory loss L. It works under `grad`, `jvp`, `jit` and `vmap`.

    `given` relations go in the same mapping, as 0 and 1, dense or in SciPy's sparse form. If the logits have a leading
    batch axis, each item is a structure of its own, and `reduction` combines their losses. With `labels`, the names of
    the columns, the input and the mask are tables with a row for each example. `only`, `joint`, `columns` and `objects`
    are as in `congruo.check`. There is no second derivative.

    If JAX runs on the CPU, the work goes to Congruo's own code, and else through JAX's operations on their device.
    `native=True` or `False` takes the one or the other wherever it runs.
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
        self._loss, self._native = Loss(theory, only, joint, columns, objects, labels, reduction), native

    def __call__(self, logits: Mapping[str, Any] | ArrayLike, mask: Any = None, *, lengths: Any = None) -> jax.Array:
        """`mask` is false at the atoms that are unknown. A grounding that reads one is left out.

        `lengths` ends the theory's open range where each item ends. It is a number for each, or an attention mask.
        """
        if lengths is None:
            losses = _proxy(self._loss, logits, mask, self._native)
        else:
            ragged = Ragged(self._loss, logits, mask, lengths, _OPERATIONS)
            losses = _proxy(ragged.padded, ragged.logits, None, self._native)
        reduced: jax.Array = self._loss.reduce(losses)
        return reduced

    def by_rule(self, logits: Mapping[str, Any] | ArrayLike, mask: Any = None) -> dict[str, jax.Array]:
        """The loss of each sentence by itself."""
        if self._loss.labels is None:
            self._loss.mask_keys(mask or {})
        rules = self._loss.rules().items()
        return {name: rule.reduce(_proxy(rule, logits, rule.own(mask), self._native)) for name, rule in rules}


class ExactLoss:
    """Maps logits to −ln Γ, where Γ is the probability that a random world satisfies the whole theory.

    This is the semantic loss of Xu and others (2018). It needs a small circuit, and raises `LimitError` otherwise.
    Input, `mask` and `reduction` are as for `ConsistencyLoss`. With `labels`, the names of the columns, the input and
    the mask are tables with a row for each example. With `native=False` the circuit runs as JAX's own operations, which
    stay on the device of the logits and have derivatives of every order.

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
        self._exact, self._native = Exact(theory, only, objects, labels, reduction, budget), native

    @property
    def was_exact(self) -> bool:
        """False if the last call gave an estimate."""
        return self._exact.was_exact

    def __call__(
        self, logits: Mapping[str, ArrayLike] | ArrayLike, mask: Any = None, *, lengths: Any = None
    ) -> jax.Array:
        exact = self._exact
        if lengths is not None:
            ragged = Ragged(exact, logits, mask, lengths, _OPERATIONS)
            exact, logits = ragged.padded, ragged.logits

        exact.was_exact = True
        call = _prepare(exact, logits, mask)
        losses = _Work(call, False).losses() if self._native else _in_framework(call, False)
        self._exact.was_exact = exact.was_exact
        reduced: jax.Array = exact.reduce(losses)
        return reduced


class Conditioning:
    """Maps logits to each atom's probability given that the theory holds, so its output is always coherent.

    The output has the form of the input, which is as for `ExactLoss`, less the relations that are `given` or unused. It
    runs as JAX's own operations, and is differentiable.
    """

    def __init__(
        self,
        theory: TheoryLike,
        *,
        only: str | Iterable[str] = (),
        objects: Objects | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        self._exact = Exact(theory, only, objects, labels, "none")

    def __call__(self, logits: Mapping[str, ArrayLike] | ArrayLike, *, lengths: Any = None) -> Any:
        if lengths is None:
            return _conditioned(self._exact, logits)
        ragged = Ragged(self._exact, logits, None, lengths, _OPERATIONS)
        return ragged.restored(_conditioned(ragged.padded, ragged.logits))


def _conditioned(exact: Exact, logits: Any) -> Any:
    call = _prepare(exact, logits, None)
    return exact.unpack(logits, call, _in_framework(call, True), _OPERATIONS)


@contextlib.contextmanager
def _in_double(_: Any) -> Iterator[jax.Array]:
    # Before JAX 0.8 the switch is experimental.
    switches: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    with switches.enable_x64(True):
        yield jnp.zeros((), jnp.float64)


_OPERATIONS = Operations(
    xp=jnp,
    array=lambda value: jnp.asarray(value.toarray() if hasattr(value, "toarray") else value),
    numbers=lambda value: value if isinstance(value, jax.Array) else to_numpy(value, "a `number` relation"),
    in_double=_in_double,
    widen=lambda array, double: array.astype(jnp.float64 if double else jnp.float32),
    like=lambda numbers, model: jnp.asarray(numbers).astype(model.dtype),
    truths=lambda numbers, _: jnp.asarray(numbers).astype(bool),
    lasting=lambda constant, model, _: jnp.asarray(constant, model.dtype if constant.dtype.kind == "f" else jnp.int32),
    arange=lambda count, _: jnp.arange(count, dtype=jnp.int32),
    add_at=lambda array, index, rows: array.at[index].add(rows),
    split=lambda array, sizes: jnp.split(array, np.cumsum(sizes[:-1], dtype=int)),
    loop=lambda count, step, state: step(0, state) if count == 1 else jax.lax.fori_loop(0, count, step, state),
    ln_sigmoid=jax.nn.log_sigmoid,
    ln_softmax=lambda array: jax.nn.log_softmax(array, 1),
    sort=jnp.sort,
    fixed=jax.lax.stop_gradient,
    grad=jax.grad,
)


def _prepare(exact: Exact, logits: Any, mask: Any) -> Call:
    # Facts and masks that are constants stay so under `jit`.
    with jax.ensure_compile_time_eval():
        return exact.call(logits, mask, _OPERATIONS)


def _in_framework(call: Call, conditioned: bool) -> Any:
    if any(isinstance(array, jax.core.Tracer) for array in call.arrays[1:]):
        raise UsageError(
            "the circuit depends on the facts and the mask, so they cannot be traced"
            "\n  help: close over them as constants, or use the native ExactLoss"
        )
    return call.in_framework(list(call.groups([np.asarray(own) for own in call.arrays[1:]])), _OPERATIONS, conditioned)


class _Work:
    """A call, and whether it goes through JAX's own operations."""

    def __init__(self, call: _loss.Call | Call, is_lowered: bool) -> None:
        self.call, self.is_lowered = call, is_lowered
        # The facts that were constants when it was made.
        self.on_host = [None if isinstance(own, jax.core.Tracer) else own for own in call.arrays]

    def losses(self) -> jax.Array:
        """JAX is not shown the NumPy arrays, which it would round to 32 bits."""
        shown = [None if isinstance(own, np.ndarray) else own for own in self.call.arrays]
        losses: jax.Array = _differentiable(self, shown)
        return losses

    def restored(self, shown: Sequence[Any]) -> list[Any]:
        return [constant if own is None else own for own, constant in zip(shown, self.on_host, strict=True)]


def _proxy(loss: Loss, logits: Any, mask: Any, native: bool | None) -> jax.Array:
    # Facts that are constants stay so under `jit`.
    with jax.ensure_compile_time_eval():
        call = loss.call(logits, mask, _OPERATIONS)
    is_native = jax.default_backend() == "cpu" if native is None else native
    return _Work(call, not is_native).losses()


def _evaluate(work: _Work, arrays: Sequence[Any], derivatives: bool) -> tuple[jax.Array, list[jax.Array]]:
    call, logits = work.call, arrays[0]
    if isinstance(call, _loss.Call) and work.is_lowered:
        lowered = call.lowered(work.restored(arrays), work.on_host, derivatives)
        if lowered is not None:
            return lowered
    dtype = logits.dtype

    def on_host(*values: Any) -> Any:
        losses, gradients = call.evaluate([np.asarray(value) for value in work.restored(values)], derivatives)
        return losses.astype(dtype), gradients

    if any(isinstance(array, jax.core.Tracer) for array in arrays):
        losses = jax.ShapeDtypeStruct(call.batch([logits.shape]), dtype)
        gradients = [jax.ShapeDtypeStruct(logits.shape, dtype)] * derivatives
        found = jax.pure_callback(on_host, (losses, gradients), *arrays, vmap_method="sequential")
    else:
        # A callback would wrap an exception in one of JAX's own.
        found = jax.tree.map(jnp.asarray, on_host(*arrays))
    return found[0], found[1]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _differentiable(work: _Work, arrays: list[Any]) -> jax.Array:
    return _evaluate(work, arrays, False)[0]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _gradients(work: _Work, arrays: list[Any]) -> tuple[jax.Array, list[jax.Array]]:
    return _evaluate(work, arrays, True)


@_gradients.defjvp
def _refuse(work: _Work, primals: Any, tangents: Any) -> NoReturn:
    raise RuntimeError(NO_SECOND_DERIVATIVE)


@_differentiable.defjvp
def _forward(work: _Work, primals: Any, tangents: Any) -> tuple[jax.Array, Any]:
    losses, gradients = _gradients(work, primals[0])
    pairs = zip(gradients, tangents[0], strict=False)
    return losses, sum((gradient * tangent).reshape(*losses.shape, -1).sum(-1) for gradient, tangent in pairs)
