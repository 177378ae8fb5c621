"""Callables as beliefs, and the regions of latent space on which to try them."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from congruo import _native
from congruo._arrays import Floats, floats, is_from, like, to_numpy
from congruo._beliefs import MOST_ATOMS, Table
from congruo._errors import DataError, LimitError
from congruo._request import request
from congruo._theory import Relation

Array = TypeVar("Array")
Region = Literal["data", "interpolation", "extrapolation"]

REGIONS: tuple[Region, ...] = ("data", "interpolation", "extrapolation")
"""Every region, nearest to the data first."""


def region(embeddings: Array, name: Region, *, points: int = 300, reach: float = 0.5, seed: int = 0) -> Array:
    """Points of latent space, as an array of the same kind as `embeddings`, which has a row for each object.

    `data` gives at most `points` of the embeddings themselves. `interpolation` draws from a Gaussian with their mean
    and variance on each axis. `extrapolation` draws from a shell outside their bounding box, `reach` widths deep.
    """
    reaching = {"reach": reach} if name == "extrapolation" else {}
    return draw_points(embeddings, {"region": name, "points": points, "region_seed": seed, **reaching})


def draw_points(embeddings: Array, options: Mapping[str, Any]) -> Array:
    """As `region`, from the keywords of `congruo.read`."""
    array = floats(to_numpy(embeddings, "embeddings"), "embeddings")
    if array.ndim == 0:
        raise DataError("the embeddings are one number\n  help: give a row for each object")
    row = array.shape[1:]
    flat = array.astype(np.float64, copy=False).reshape(-1)
    drawn = _native.region(request("read", options), flat, math.prod(row))
    return cast(Array, like(drawn.reshape(-1, *row), embeddings))


@dataclass(frozen=True)
class Decoder:
    """One relation's callable, and what it is called with."""

    relation: Relation
    function: Callable[..., Any]
    shape: list[int]
    embeddings: Mapping[str, Any]
    """By sort. For a sort that has none, the callable gets the objects' numbers."""
    batch_size: int
    logits: bool

    @property
    def atoms(self) -> int:
        return math.prod(self.shape)

    def tabulate(self) -> Table:
        """Asks for every atom, once."""
        if self.atoms > MOST_ATOMS:
            cure = "give it as an array or a table" if self.relation.given else "estimate the loss with sample=100_000"
            raise LimitError(
                f"`{self.relation.name}` has {self.atoms:,} atoms, past the size limit of {MOST_ATOMS:,} for a decoder"
                f"\n  help: {cure}"
            )
        values: Floats = np.zeros(self.atoms, np.float32)
        for start in range(0, self.atoms, self.batch_size):
            batch = self._call(np.arange(start, min(start + self.batch_size, self.atoms), dtype=np.uint64))
            values = values.astype(np.result_type(values, batch), copy=False)
            values[start : start + len(batch)] = batch
        return Table(self.shape, values, None, self.logits)

    def ask(self, offsets: NDArray[np.uint64]) -> NDArray[np.float64]:
        """The numbers of the atoms at these row-major offsets."""
        values = np.empty(len(offsets))
        for start in range(0, len(offsets), self.batch_size):
            values[start : start + self.batch_size] = self._call(offsets[start : start + self.batch_size])
        return values

    def _call(self, offsets: NDArray[np.uint64]) -> Floats:
        count, arguments = len(offsets), list[Any]()
        for sort, size in zip(reversed(self.relation.sorts), reversed(self.shape), strict=True):
            offsets, places = np.divmod(offsets, np.uint64(size))
            ids = places.astype(np.int64)
            arguments.insert(0, self.embeddings[sort][ids] if sort in self.embeddings else ids)
        with inference(self.function):
            return answered(self.function(*arguments), self.relation.name, count, self.logits)


def answered(answer: Any, relation: str, count: int, logits: bool) -> Floats:
    """A decoder's answer for `count` atoms, as a number for each."""
    what = f"the answer of the decoder of `{relation}`"
    array = to_numpy(answer, what)
    if array.shape not in ((count,), (count, 1)) and not (array.shape == () and count == 1):
        raise DataError(f"{what} has shape {array.shape}, for {count} atoms\n  help: return one number for each")
    if array.dtype == np.bool_ and logits:
        array = np.where(array, np.inf, -np.inf)
    return floats(array, what).reshape(-1)


@contextlib.contextmanager
def inference(function: Callable[..., Any]) -> Iterator[None]:
    """Turns off PyTorch's gradients, and the training mode of a module or of a method's module.

    In training mode dropout would make the beliefs random, and batch normalisation would make them
    depend on the batch and change the module's running statistics.
    """
    torch = sys.modules.get("torch")
    owner: Any = getattr(function, "__self__", function)
    parts = owner.modules() if is_from(owner, "torch.nn", "Module") else ()
    training = [part for part in parts if part.training]
    try:
        for part in training:
            part.training = False
        with torch.no_grad() if torch else contextlib.nullcontext():
            yield
    finally:
        for part in training:
            part.training = True
