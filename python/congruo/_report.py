"""What all results can do: load from the engine's JSON, become a data frame, and show themselves."""

from __future__ import annotations

import dataclasses
import functools
import html
import json
import sys
import types
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from congruo._errors import UsageError

if TYPE_CHECKING:
    import pandas
    import polars

SHOWN = 30
"""The most rows that a result shows."""


def printable(text: str) -> str:
    """Users' text with its control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    """A count with its noun, which must have a regular plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value)
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4g}"
        case tuple():
            return " to ".join(map(figure, value))
        case _:
            return printable(str(value))


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    # The generated fields name the classes that are built on them.
    hints = typing.get_type_hints(kind, localns={"results": sys.modules["congruo.results"]})
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _load(kind: Any, value: Any) -> Any:
    """A piece of JSON as the type `kind`."""
    return None if value is None else _loader(kind)(value)


@functools.cache
def _loader(kind: Any) -> Callable[[Any], Any]:
    """It is made once for a type, since looking into types takes longer than a small check does."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    # Infinity comes as a string, and so may a large count.
    if kind is float:
        return float
    if kind is int:
        return lambda value: _integer(value) if isinstance(value, str) else value
    if origin in (types.UnionType, typing.Union):
        return _loader(parts[0])
    if origin in (list, tuple):
        return lambda items: origin([_load(parts[0], item) for item in items])
    if origin is dict:
        return lambda items: {key: _load(parts[1], item) for key, item in items.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return functools.partial(_load_fields, kind)
    return lambda value: value


def _load_fields(kind: Any, value: dict[str, Any]) -> Any:
    # `from` is a keyword, so its field is `from_`. A field that is missing or unknown raises an error.
    hints = _fields(kind)
    names = {key: key if key in hints else f"{key}_" for key in value}
    loaded = kind(**{name: _load(hints[name], value[key]) for key, name in names.items()})
    vars(loaded)["_json"] = value
    return loaded


def _integer(digits: str) -> int:
    """`int` refuses more than 4,300 digits at once."""
    half = len(digits) // 2
    return int(digits) if half < 300 else _integer(digits[:-half]) * pow(10, half) + _integer(digits[-half:])


class Record:
    """A part of a result that has methods. It shows its fields, as a dataclass does."""

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if name != "_json")
        return f"{type(self).__name__}({fields})"


class Report(ABC):
    """The result of a command. Its fields are those of the command's JSON."""

    _json: dict[str, Any]

    @classmethod
    def _parse(cls, text: str, **others: object) -> Self:
        report: Self = _load(cls, json.loads(text))
        vars(report).update(others)
        return report

    def __bool__(self) -> bool:
        """The verdict. An object is true by default, so without this `assert` would pass any result."""
        raise UsageError(
            f"a result of type {type(self).__name__} has no verdict, so it is neither true nor false"
            "\n  help: test one of its fields, or write `is not None`"
        )

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def to_records(self) -> list[dict[str, Any]]:
        """The result as a table: a mapping from columns to values for each row."""

    def _shown_columns(self) -> list[str] | None:
        """The columns to show, where all would be too many."""
        return None

    def _warnings(self) -> list[str]:
        return []

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return json.dumps(self._json, ensure_ascii=False, indent=2)

    def to_pandas(self) -> pandas.DataFrame:
        """The table of `to_records`, as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.to_records())

    def to_polars(self) -> polars.DataFrame:
        """The table of `to_records`, as a Polars frame."""
        import polars

        return polars.DataFrame(self.to_records(), infer_schema_length=None)

    def _remarks(self) -> list[str]:
        return []

    def _cells(self) -> tuple[list[list[str]], list[str]]:
        """The table with its header, and the remarks that go below it."""
        records = self.to_records()
        columns = self._shown_columns() or list(records[0] if records else ())
        columns = [column for column in columns if any(record[column] is not None for record in records)]
        rows = [[figure(record[column]) for column in columns] for record in records[:SHOWN]]
        remarks = [f"and {len(records) - SHOWN:,} more rows: see to_records()"] if len(records) > SHOWN else []
        remarks += map(printable, self._remarks())
        remarks += [f"note: {printable(note)}" for note in getattr(self, "notes", ())]
        remarks += [f"warning: {printable(warning)}" for warning in self._warnings()]
        return [columns, *rows] if rows else [], remarks

    def __repr__(self) -> str:
        rows, remarks = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]
        return "\n".join([printable(self._headline()), *lines, *remarks])

    def _repr_html_(self) -> str:
        rows, remarks = self._cells()

        def line(row: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"

        body = "".join(line(row, "td") for row in rows[1:])
        table = f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>" if rows else ""
        below = "".join(f"<p>{html.escape(remark)}</p>" for remark in remarks)
        return f"<div><p><b>{html.escape(printable(self._headline()))}</b></p>{table}{below}</div>"
