"""The theory loss as a JAX function."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from congruo._loss import Loss, Reduction
from congruo._options import Objects
from congruo._theory import TheoryLike

__all__ = ["ConsistencyLoss"]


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

    def __call__(self, logits: Mapping[str, ArrayLike]) -> jax.Array:
        arrays = [jnp.asarray(value) for value in self._loss.order(logits)]
        dtype = jnp.result_type(jnp.float32, *arrays[: self._loss.learned])
        reduced: jax.Array = self._loss.reduce(_losses(self._loss, [array.astype(dtype) for array in arrays]))
        return reduced


def _evaluate(loss: Loss, arrays: Sequence[jax.Array], derivatives: bool) -> tuple[jax.Array, list[jax.Array]]:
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
def _losses(loss: Loss, arrays: list[jax.Array]) -> jax.Array:
    return _evaluate(loss, arrays, False)[0]


@_losses.defjvp
def _forward(loss: Loss, primals: Any, tangents: Any) -> tuple[jax.Array, Any]:
    losses, gradients = _evaluate(loss, primals[0], True)
    pairs = zip(gradients, tangents[0], strict=False)
    return losses, sum((gradient * tangent).reshape(*losses.shape, -1).sum(-1) for gradient, tangent in pairs)
