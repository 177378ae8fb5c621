"""A soft-structure in memory. The native layer reads and builds these two classes by name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import Floats
from congruo._errors import LimitError
from congruo._native import WideForm

MOST_ATOMS = 2**29
"""The most atoms of one relation that are spelled out."""


class Table(NamedTuple):
    shape: list[int]
    values: Floats
    """Flat, in row-major order."""
    offsets: NDArray[np.uint64] | None
    """Where the values lie, unless every atom is listed."""
    logits: bool
    origin: str = ""


class Beliefs(Mapping[str, Floats]):
    """Beliefs that `congruo.read`, `repair` or `condition` made, to pass as data to any function.

    It maps each relation to an array of its probabilities, before any clamp or softmax. An atom that the data does not
    list has the belief given as `missing`, or else NaN.
    """

    objects: dict[str, int | list[str]]
    """By sort, the names of its objects or their number, where these were stated."""
    notes: list[str]
    """What reading left out or assumed."""

    def __init__(
        self,
        tables: dict[str, Table],
        objects: dict[str, int | list[str]],
        missing: float | None,
        clamp: float | None,
        notes: list[str],
    ) -> None:
        self._tables, self.objects, self.notes = tables, objects, notes
        self._missing, self._clamp = missing, clamp
        self._given: frozenset[str] = frozenset()
        self._missing_for: dict[str, float] = {}
        self._unused: list[str] = []
        self._unmapped: list[str] = []
        self._mirrored: dict[str, NDArray[np.uint64]] = {}
        self._states_scale = False
        self._files: list[Path] = []
        self._form: WideForm | None = None

    def _fill(self, relation: str) -> float:
        """The probability of the relation's unlisted atoms, or NaN."""
        plain = math.nan if self._missing is None else self._missing
        return 0.0 if relation in self._given else self._missing_for.get(relation, plain)

    def __getitem__(self, relation: str) -> Floats:
        table = self._tables[relation]
        values = np.exp(-np.logaddexp(0, -table.values)) if table.logits else table.values
        if table.offsets is None:
            return values.reshape(table.shape)
        if (cells := math.prod(table.shape)) > MOST_ATOMS:
            raise LimitError(f"as an array, {relation!r} would take {cells:,} numbers")
        array = np.full(cells, self._fill(relation))
        array[table.offsets] = values
        return array.reshape(table.shape)

    def __contains__(self, relation: object) -> bool:
        return relation in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"<Beliefs { ({name: tuple(table.shape) for name, table in self._tables.items()}) }>"
