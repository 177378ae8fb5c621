"""What differs between PyTorch and JAX."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Index = NDArray[np.int64]

NEVER = -1e30
"""The logarithm of 0. Minus infinity would make derivatives NaN."""


class Operations(NamedTuple):
    """`xp` is the framework's module, for the functions that the two spell alike."""

    xp: Any
    array: Callable[[Any], Any]
    numbers: Callable[[Any], Any]
    """As `array`, with all their digits. Where the framework might round them, they stay in NumPy."""
    in_double: Callable[[Any], AbstractContextManager[Any]]
    """Allows double precision, and gives an array that has it, as near as can be to the device of another."""
    widen: Callable[[Any, bool], Any]
    """In double precision if the flag is set, and else in single."""
    like: Callable[[Any, Any], Any]
    """The numbers in the precision and on the device of an array."""
    truths: Callable[[Any, Any], Any]
    """The numbers as truth values, on the device of an array."""
    lasting: Callable[[NDArray[Any], Any, dict[object, Any]], Any]
    """A constant on the device of an array, and in its precision if it is real. The mapping keeps a copy."""
    arange: Callable[[int, Any], Any]
    """On the device of an array."""
    add_at: Callable[[Any, Any, Any], Any]
    """The array with some rows added to those at an index. It may be changed in place."""
    split: Callable[[Any, list[int]], Any]
    """The array in runs of so many rows."""
    loop: Callable[[int, Callable[[Any, Any], Any], Any], Any]
    """The state after so many steps, each of which takes its number and the state."""
    ln_sigmoid: Callable[[Any], Any]
    ln_softmax: Callable[[Any], Any]
    """Along the second axis."""
    sort: Callable[[Any], Any]
    """Along the last axis."""
    fixed: Callable[[Any], Any]
    """Without a gradient."""
    grad: Callable[[Callable[[Any], Any]], Callable[[Any], Any]]

    def real(self, array: Any) -> Any:
        return self.widen(array, array.dtype == self.xp.float64)

    def take(self, array: Any, index: Index, copies: dict[object, Any]) -> Any:
        """Rows of an array."""
        return array[self.lasting(index, array, copies)]

    def ln_sum(self, terms: Any) -> Any:
        """The log-sum-exp along the second axis, with second derivatives that stay finite."""
        top = self.fixed(self.xp.amax(terms, 1))
        return top + self.xp.log(self.xp.exp(terms - top[:, None]).sum(1))
