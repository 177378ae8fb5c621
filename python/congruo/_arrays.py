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


def is_on_accelerator(value: Any) -> bool:
    """Whether it is an array of JAX's that would have to be copied to the host to be read."""
    return is_from(value, "jax", "Array") and any(device.platform != "cpu" for device in value.devices())


def is_sparse(value: Any) -> bool:
    """Whether it is a sparse array of SciPy's or PyTorch's."""
    if is_from(value, "torch", "Tensor"):
        return bool(value.layout != sys.modules["torch"].strided)
    return hasattr(value, "tocoo")


def listed(value: Any) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
    """The ascending row-major offsets of the entries that are not 0, and their numbers."""
    if not is_sparse(value):
        flat = np.asarray(value).reshape(-1)
        offsets = np.flatnonzero(flat)
        return offsets.astype(np.uint64), floats(flat[offsets], "a `given` relation").astype(np.float64)

    if is_from(value, "torch", "Tensor"):
        entries = value.to_sparse_coo()
        indices, numbers = entries._indices().numpy(force=True), entries._values().double().numpy(force=True)
    else:
        entries = value.tocoo()
        indices, numbers = (entries.row, entries.col) if value.ndim == 2 else entries.coords, entries.data
    offsets = np.ravel_multi_index(tuple(indices), tuple(value.shape))
    if not (offsets[1:] > offsets[:-1]).all():
        # An entry that is listed twice is their sum, and for truth values either.
        is_truth = str(value.dtype).endswith("bool")
        offsets, places = np.unique(offsets, return_inverse=True)
        numbers = np.bincount(places, numbers)
        numbers = numbers > 0 if is_truth else numbers
    return offsets[numbers != 0].astype(np.uint64), numbers[numbers != 0].astype(np.float64)


def floats(array: NDArray[Any], what: str) -> Floats:
    """Row-major numbers in single or double precision, copied only if they are not that already."""
    # JAX's bfloat16 and float8 are of kind V.
    if array.dtype.kind not in "biufV" or not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DataError(f"{what} holds {array.dtype}, not real numbers")
    single = array.dtype.itemsize <= (4 if array.dtype.kind == "f" else 2)
    numbers: Floats = np.require(array, np.float32 if single else np.float64, ["C", "A"])
    return numbers


def sigmoid(logits: Floats) -> Floats:
    p: Floats = np.exp(-np.logaddexp(0, -logits))
    return p


def like(array: Floats, model: Any) -> Any:
    """The numbers in the framework, the precision and on the device of `model`."""
    if is_from(model, "torch", "Tensor"):
        tensor = sys.modules["torch"].from_numpy(array)
        return tensor.to(model) if model.is_floating_point() else tensor.float().to(model.device)
    dtype = np.asarray(model).dtype
    array = array.astype(dtype if dtype.kind in "fV" else np.float64, copy=False)
    return sys.modules["jax"].numpy.asarray(array) if is_from(model, "jax", "Array") else array
