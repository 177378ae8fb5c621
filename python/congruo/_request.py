"""Keywords as a request. Rust declares each option, with its default and its checks."""

from __future__ import annotations

import contextlib
import difflib
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from congruo import _frames, _generated, _native
from congruo._beliefs import Beliefs
from congruo._errors import Error
from congruo._theory import Theory

KEY_END = "\0"
"""Joins a mapping's key to its value."""


def accept(options: Mapping[str, object], kind: Any) -> None:
    """Refuses a keyword that the `TypedDict` called `kind` lacks, as Python would."""
    known = sorted(kind.__optional_keys__)
    for name in options.keys() - set(known):
        near = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
        raise TypeError(f"unexpected keyword argument {name!r}{near}")


def keywords(task: str, options: Mapping[str, Any]) -> dict[str, list[str]]:
    """Those of the options that the task's request has, each with its values as text."""
    own = getattr(_generated, f"{task.capitalize()}Keywords").__optional_keys__
    found = {name: _texts(value) for name, value in options.items() if name in own}
    # A list may name columns that have commas. Text is split at them, as a flag's is.
    if "args" in found and isinstance(options["args"], str):
        found["args"] = options["args"].split(",")
    return found


def _texts(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, Mapping):
        pairs = [(key, item) for key, own in value.items() for item in (own if _is_list(own) else [own])]
        return [f"{_frames.text(key)}{KEY_END}{_frames.text(item)}" for key, item in pairs]
    if _is_list(value):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return [_frames.text(float(value))]
    return [_frames.text(value)]


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def request(task: str, options: Mapping[str, Any], title: str = "") -> _native.Request:
    return _native.Request(task, keywords(task, options), title)


@contextlib.contextmanager
def running(task: str, options: Mapping[str, Any], title: str, *inputs: object) -> Iterator[_native.Request]:
    """A request whose outputs are known to be none of the files among `inputs` and `options`.

    If the block ends in an error, the request's reports for CI say so.
    """
    made = request(task, options, title)
    if made.writes():
        made.protect([path for own in (*inputs, options.get("labels")) for path in _paths(own)])
    try:
        yield made
    except Error as error:
        made.report_error(str(error))
        raise


def _paths(value: object) -> Iterator[str]:
    """Every path within a theory or some data."""
    if isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Theory | Beliefs):
        yield from map(os.fspath, value._files)
    elif isinstance(value, Mapping):
        yield from _paths(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            # The rows of an array may be lists too, and are not worth going through.
            if isinstance(item, numbers.Number):
                return
            yield from _paths(item)
