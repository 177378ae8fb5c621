"""The losses and the conditioning layer as JAX functions."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from congruo._errors import UsageError
from congruo._exact import Call, Exact
from congruo._layered import Operations
from congruo._loss import NO_SECOND_DERIVATIVE, Evaluator, Loss, Reduction
from congruo._options import Objects
from congruo._theory import TheoryLike

__all__ = ["Conditioning", "ConsistencyLoss", "ExactLoss"]


class ConsistencyLoss:
    """Maps `{"G": logits, ...}` to the theory loss L. It works under `grad`, `jvp`, `jit` and `vmap`.

    `given` relations go in the same mapping, as 0 and 1. If the logits have a leading batch axis, each item is a
    structure of its own, and `reduction` combines their losses. `only`, `joint`, `columns` and `objects` are as in
    `congruo.check`. The work is done on the CPU: arrays on a GPU are copied there, and the results back. There is no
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
        self._loss = Loss(theory, only, joint, columns, objects, reduction)

    def __call__(self, logits: Mapping[str, ArrayLike], mask: Mapping[str, ArrayLike] | None = None) -> jax.Array:
        """`mask` is false at the atoms that are padding or unknown. A grounding that reads one is left out."""
        return _proxy(self._loss, logits, mask)

    def by_rule(
        self, logits: Mapping[str, ArrayLike], mask: Mapping[str, ArrayLike] | None = None
    ) -> dict[str, jax.Array]:
        """The loss of each sentence by itself."""
        self._loss.mask_keys(mask or {})
        return {name: _proxy(rule, logits, rule.own(mask)) for name, rule in self._loss.rules().items()}


class ExactLoss:
    """Maps logits to −ln Γ, where Γ is the probability that a random world satisfies the whole theory.

    This is the semantic loss of Xu and others (2018). It needs a small circuit, and raises `LimitError` otherwise.
    Input, `mask` and `reduction` are as for `ConsistencyLoss`. With `labels`, the names of the columns, the input and
    the mask are tables with a row for each example. With `native=False` the circuit runs as JAX's own operations, which
    stay on the device of the logits and have derivatives of every order.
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
        self._exact, self._native = Exact(theory, only, objects, labels, reduction), native

    def __call__(self, logits: Mapping[str, ArrayLike] | ArrayLike, mask: Any = None) -> jax.Array:
        call = _prepare(self._exact, logits, mask)
        losses = _differentiable(call, call.arrays) if self._native else _in_framework(call, False)
        reduced: jax.Array = self._exact.reduce(losses)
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

    def __call__(self, logits: Mapping[str, ArrayLike] | ArrayLike) -> Any:
        call = _prepare(self._exact, logits, None)
        return self._exact.unpack(logits, call, _in_framework(call, True), _OPERATIONS)


_OPERATIONS = Operations(
    xp=jnp,
    array=jnp.asarray,
    widen=lambda array, double: array.astype(jnp.float64 if double else jnp.float32),
    constant=lambda numbers, model: jnp.asarray(numbers, model.dtype),
    take=lambda array, index, _: array[index],
    ln_sigmoid=jax.nn.log_sigmoid,
    ln_softmax=lambda array: jax.nn.log_softmax(array, 1),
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


def _proxy(loss: Loss, logits: Mapping[str, ArrayLike], mask: Mapping[str, ArrayLike] | None) -> jax.Array:
    arrays = [jnp.asarray(value) for value in loss.order(logits)]
    learned, masks = arrays[: loss.learned], loss.masks(mask, arrays, jnp)
    arrays[: loss.learned] = [_OPERATIONS.real(array, learned) for array in learned]
    reduced: jax.Array = loss.reduce(_differentiable(loss, arrays + masks))
    return reduced


def _evaluate(loss: Evaluator, arrays: Sequence[jax.Array], derivatives: bool) -> tuple[jax.Array, list[jax.Array]]:
    dtype = arrays[0].dtype

    def on_host(*values: Any) -> Any:
        losses, gradients = loss.evaluate([np.asarray(value) for value in values], derivatives)
        return losses.astype(dtype), gradients

    if any(isinstance(array, jax.core.Tracer) for array in arrays):
        losses = jax.ShapeDtypeStruct(loss.batch([array.shape for array in arrays]), dtype)
        gradients = [jax.ShapeDtypeStruct(array.shape, dtype) for array in arrays[: loss.learned] if derivatives]
        found = jax.pure_callback(on_host, (losses, gradients), *arrays, vmap_method="sequential")
    else:
        # A callback would wrap an exception in one of JAX's own.
        found = jax.tree.map(jnp.asarray, on_host(*arrays))
    return found[0], found[1]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _differentiable(loss: Evaluator, arrays: list[jax.Array]) -> jax.Array:
    return _evaluate(loss, arrays, False)[0]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _gradients(loss: Evaluator, arrays: list[jax.Array]) -> tuple[jax.Array, list[jax.Array]]:
    return _evaluate(loss, arrays, True)


@_gradients.defjvp
def _refuse(loss: Evaluator, primals: Any, tangents: Any) -> NoReturn:
    raise RuntimeError(NO_SECOND_DERIVATIVE)


@_differentiable.defjvp
def _forward(loss: Evaluator, primals: Any, tangents: Any) -> tuple[jax.Array, Any]:
    losses, gradients = _gradients(loss, primals[0])
    pairs = zip(gradients, tangents[0], strict=False)
    return losses, sum((gradient * tangent).reshape(*losses.shape, -1).sum(-1) for gradient, tangent in pairs)
