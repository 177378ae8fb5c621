"""ONNX files as decoders."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from congruo import _native
from congruo._arrays import floats, to_numpy
from congruo._errors import DataError
from congruo._theory import Theory


def is_onnx(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.fspath(value).lower().endswith(".onnx")


def singles(rows: Any) -> tuple[NDArray[np.float32], int]:
    """A matrix of embeddings as flat numbers, and its width."""
    array = floats(to_numpy(rows, "the embeddings"), "the embeddings")
    if array.ndim != 2:
        raise DataError("an ONNX decoder reads a matrix\n  help: pass embeddings=, with a row for each object")
    return array.astype(np.float32, copy=False).reshape(-1), array.shape[1]


def as_callables(theory: Theory, data: Any) -> Any:
    """The same data, with a callable for each relation that an ONNX file decodes."""

    def call(model: _native.Onnx, relation: int, *arguments: Any) -> NDArray[np.float32]:
        return model.run(theory._whole, relation, [singles(rows)[0] for rows in arguments], len(arguments[0]))

    def decoders(name: str | None, path: Any) -> dict[str, Any]:
        model, places = _native.Onnx([(name, path)]), {n: at for at, r in enumerate(theory.relations) for n in r.names}
        return {own: functools.partial(call, model, places.get(own, 0)) for own in model.outputs()}

    if isinstance(data, Mapping) and any(map(is_onnx, data.values())):
        return {name: decoders(name, own)[name] if is_onnx(own) else own for name, own in data.items()}
    return decoders(None, data) if is_onnx(data) else data
