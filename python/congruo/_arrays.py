"""Arrays of any framework as NumPy's. No framework is imported: a user who has its arrays has done that."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from congruo._errors import DataError

Floats: TypeAlias = NDArray[np.floating[Any]]


def is_from(value: object, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def to_numpy(value: Any, what: str) -> NDArray[Any]:
    """The same memory, unless that is on another device or of a type that NumPy lacks."""
    if is_from(value, "torch", "Tensor"):
        narrow = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if narrow else value).to_dense().numpy(force=True)
    elif hasattr(value, "toarray"):
        value = value.toarray()
    try:
        return np.asarray(value)
    except ValueError as error:
        raise DataError(f"{what} is not an array: {error}") from None


def floats(array: NDArray[Any], what: str) -> Floats:
    """Row-major numbers in single or double precision, copied only if they are not that already."""
    # JAX's bfloat16 and float8 are of kind V.
    if array.dtype.kind not in "biufV" or not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DataError(f"{what} holds {array.dtype}, not real numbers")
    single = array.dtype.itemsize <= (4 if array.dtype.kind == "f" else 2)
    numbers: Floats = np.require(array, np.float32 if single else np.float64, ["C", "A"])
    return numbers


def like(array: Floats, model: Any) -> Any:
    """The numbers in the framework, the precision and on the device of `model`."""
    if is_from(model, "torch", "Tensor"):
        tensor = sys.modules["torch"].from_numpy(array)
        return tensor.to(model) if model.is_floating_point() else tensor.float().to(model.device)
    dtype = np.asarray(model).dtype
    array = array.astype(dtype if dtype.kind in "fV" else np.float64, copy=False)
    return sys.modules["jax"].numpy.asarray(array) if is_from(model, "jax", "Array") else array
