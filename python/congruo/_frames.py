"""pandas and Polars frames as the columns that the native reader takes."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import is_from
from congruo._errors import DataError

Column: TypeAlias = tuple[NDArray[np.float64], NDArray[np.bool_]] | list[str | None]
"""Numbers and which of them are empty cells, or text."""

GAME_LISTS = {"games": "score", "judgments": "decision"}
"""The lists in which Arena-Hard and JudgeBench keep a record for each order, and the key of its verdict."""


def is_frame(value: object) -> bool:
    return is_from(value, "pandas", "DataFrame") or is_from(value, "polars", "DataFrame")


def is_bare_matrix(value: Any) -> bool:
    """Whether it is a pandas frame that only wraps an array, and names neither its rows nor its columns."""
    return is_from(value, "pandas", "DataFrame") and all(is_from(axis, "pandas", "RangeIndex") for axis in value.axes)


def columns(frame: Any, lists: Collection[str]) -> list[tuple[str, str, Column]]:
    """Each column's name, type and cells. One that holds lists and is named in `lists` is a column for each item."""
    if is_from(frame, "polars", "DataFrame"):
        named, convert = [(series.name, series) for series in frame.iter_columns()], _polars
    else:
        named, convert = [*_index(frame), *((str(name), series) for name, series in frame.items())], _pandas
    found = []
    for name, series in named:
        rows = series.to_list() if name in lists else []
        if any(isinstance(row, list | tuple | np.ndarray) for row in rows):
            items = itertools.zip_longest(*(row if isinstance(row, list | tuple | np.ndarray) else () for row in rows))
            found += [(f"{name}{place}", "", _items(cells, name)) for place, cells in enumerate(items, 1)]
        else:
            found.append((name, _type_name(series), convert(series)))
    return found


def _type_name(series: Any) -> str:
    """The Python type of the first value, if it is one that a table is written back in."""
    is_polars = is_from(series, "polars", "Series")
    # A wide table has thousands of such columns, which need not be copied.
    if series.dtype.is_float() if is_polars else series.dtype.kind == "f":
        return ""

    known = series.drop_nulls() if is_polars else series.dropna()
    first = next(iter(known), None)
    if isinstance(first, np.bool_ | np.integer):
        first = first.item()
    # A `bool` is an `int` too, and a `datetime` a `date`.
    kinds = (str, bool, int, datetime.datetime, datetime.date)
    return next((kind.__name__ for kind in kinds if isinstance(first, kind)), "")


def numbers(series: Any) -> NDArray[np.float64]:
    """A column of numbers or truth values, none of which is empty."""
    column = _polars(series) if is_from(series, "polars", "Series") else _pandas(series)
    if isinstance(column, list):
        raise DataError(f"the column `{series.name}` does not hold numbers\n  help: give each of its values a number")
    values, empty = column
    if empty.any():
        raise DataError(f"the column `{series.name}` is empty in row {empty.argmax()}\n  help: fill or drop such rows")
    return values


def _index(frame: Any) -> list[tuple[str, Any]]:
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    # An unnamed index of whole numbers only counts rows, unless it has several levels or is the edge of a matrix.
    first = levels[0]
    is_edge = len(first) == len(frame.columns) and set(first) == set(frame.columns)
    if len(levels) == 1 and first.name is None and first.dtype.kind in "iu" and not is_edge:
        return []
    return [
        (f"__index_level_{n}__" if level.name is None else str(level.name), level) for n, level in enumerate(levels)
    ]


def _items(cells: Sequence[object], name: str) -> Column:
    if name in GAME_LISTS:
        cells = [cell.get(GAME_LISTS[name]) if isinstance(cell, dict) else cell for cell in cells]
    return [None if cell is None else text(cell) for cell in cells]


def _pandas(series: Any) -> Column:
    numbers = series.to_numpy(dtype=float, na_value=np.nan) if series.dtype.kind in "biuf" else None
    return _column(series, numbers, series.dtype.kind in "iu", np.asarray(series.isna()))


def _polars(series: Any) -> Column:
    numeric = series.dtype.is_numeric() or series.dtype.to_python() is bool
    numbers = series.cast(float).to_numpy() if numeric else None
    return _column(series, numbers, series.dtype.is_integer(), series.is_null().to_numpy())


def _column(series: Any, numbers: NDArray[np.float64] | None, integers: bool, empty: NDArray[np.bool_]) -> Column:
    # Identifiers past 2^53 would be rounded, and so confused with each other.
    if numbers is not None and not (integers and (np.abs(numbers) >= 2**53).any()):
        return np.require(numbers, np.float64, ["C", "A"]), np.ascontiguousarray(empty)
    return [None if blank else text(cell) for cell, blank in zip(series.to_list(), empty.tolist(), strict=True)]


def text(cell: object) -> str:
    """A value as the reader names it."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, bool | np.bool_) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return str(cell)
