"""A soft-structure in memory. The native layer reads and builds these two classes by name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import Floats, sigmoid
from congruo._errors import DataError, LimitError
from congruo._native import WideForm
from congruo._tabular import Columns, Tabulator
from congruo._theory import Theory

if TYPE_CHECKING:
    import pandas
    import polars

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
        self._theory: Theory | None = None

    def to_pandas(self, *relations: str, long: bool = False) -> pandas.DataFrame:
        """The listed atoms of these relations, or of all that are not `given`, as a pandas frame.

        It has a column for each argument and for each relation. A categorical variable is one column, with the label
        of its likeliest outcome. With `long`, or if the relations take different arguments, it has a row for each atom.
        """
        import pandas

        return pandas.DataFrame(self._columns(relations, long))

    def to_polars(self, *relations: str, long: bool = False) -> polars.DataFrame:
        """As `to_pandas`, as a Polars frame."""
        import polars

        return polars.DataFrame(self._columns(relations, long), nan_to_null=True)

    def _columns(self, relations: tuple[str, ...], long: bool) -> Columns:
        assert self._theory is not None, "beliefs that reach a user have been told their theory"
        self._sizes(self._theory, {})
        return Tabulator(self, self._theory).columns(relations, long)

    def _sizes(self, theory: Theory, embeddings: Mapping[str, Any]) -> dict[str, int]:
        """Each sort's size, on which the names, the embeddings and the arrays must agree."""
        claims = [(sort, len(rows), "the embeddings") for sort, rows in embeddings.items()]
        claims += [(sort, len(names), "the theory") for sort, names in theory.members.items()]
        claims += [(sort, n if isinstance(n, int) else len(n), "objects=") for sort, n in self.objects.items()]
        for relation in (relation for relation in theory.relations if relation.name in self):
            shape = self._tables[relation.name].shape
            if len(shape) != len(relation.sorts):
                arity = len(relation.sorts)
                raise DataError(f"`{relation.name}` has shape {shape}, but its arity in the theory is {arity}")
            claims += [(sort, size, f"`{relation.name}`") for sort, size in zip(relation.sorts, shape, strict=True)]
        first: dict[str, tuple[int, str]] = {}
        for sort, size, source in claims:
            known, known_from = first.setdefault(sort, (size, source))
            if size != known:
                raise DataError(f"`{sort}` has {known} objects by {known_from}, but {size} by {source}")
        return {sort: size for sort, (size, _) in first.items()}

    def _fill(self, relation: str) -> float:
        """The probability of the relation's unlisted atoms, or NaN."""
        plain = math.nan if self._missing is None else self._missing
        return 0.0 if relation in self._given else self._missing_for.get(relation, plain)

    def _at(self, relation: str, offsets: NDArray[np.int64]) -> Floats:
        """The probabilities of the atoms at these places of the flattened array."""
        table = self._tables[relation]
        if table.offsets is not None and not table.logits and np.array_equal(table.offsets.view(np.int64), offsets):
            return table.values
        return self[relation].reshape(-1)[offsets]

    def __getitem__(self, relation: str) -> Floats:
        table = self._tables[relation]
        values = sigmoid(table.values) if table.logits else table.values
        if table.offsets is None:
            return values.reshape(table.shape)
        if (cells := math.prod(table.shape)) > MOST_ATOMS:
            raise LimitError(f"as an array, {relation!r} would take {cells:,} numbers")
        array = np.full(cells, self._fill(relation))
        array[table.offsets.view(np.int64)] = values
        return array.reshape(table.shape)

    def __contains__(self, relation: object) -> bool:
        return relation in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"<Beliefs { ({name: tuple(table.shape) for name, table in self._tables.items()}) }>"
