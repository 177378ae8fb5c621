"""The world that a user's functions make of some sampled objects."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from congruo._beliefs import Beliefs
from congruo._errors import UsageError
from congruo._read import by_relation, read
from congruo._theory import Relation, Theory

Objects = dict[str, list[Any]]
"""By open sort, its objects."""


class Interpretation:
    """A function for each relation.

    An *operation* takes one argument fewer than its relation, and returns the last: `mul(a, b, c)` then says that
    `mul(a, b) == c`.
    """

    def __init__(self, theory: Theory, functions: Mapping[str, Callable[..., Any]], operations: Iterable[str]) -> None:
        self._theory = theory
        self._listed = {sort: [_member(name) for name in names] for sort, names in theory.members.items()}
        self._functions = [(relation, key, functions[key]) for relation, key in by_relation(theory, functions)]
        self.operations = {key for relation, key, own in self._functions if _is_operation(relation, own)}
        self.operations.update(operations)
        if unknown := sorted(self.operations - set(functions)):
            raise UsageError(f"operations= names {', '.join(unknown)}, for which there is no function")

    def closure(self, objects: Objects, limit: int) -> tuple[Objects, bool]:
        """The objects with all that the operations make of them, and whether that is within `limit` for each sort."""
        domains = {sort: list(own) for sort, own in objects.items()}
        while True:
            size = sum(map(len, domains.values()))
            for relation, key, function in self._functions:
                if key not in self.operations or relation.sorts[-1] not in domains:
                    continue
                results = domains[relation.sorts[-1]]
                for args in itertools.product(*self._axes(relation, domains)[:-1]):
                    result = function(*args)
                    if any(_equal(result, known) for known in results):
                        continue
                    if len(results) >= limit:
                        return domains, False
                    results.append(result)

            if size == sum(map(len, domains.values())):
                return domains, True

    def world(self, objects: Objects) -> Beliefs:
        arrays = {}
        for relation, key, function in self._functions:
            axes = self._axes(relation, objects)
            if key in self.operations:
                results = (self._result(relation, function, args) for args in itertools.product(*axes[:-1]))
                values = [_equal(result, last) for result in results for last in axes[-1]]
            else:
                values = [function(*args) for args in itertools.product(*axes)]
            arrays[key] = np.array(values, dtype=float).reshape([len(axis) for axis in axes])
        world = read(self._theory, arrays, objects={sort: len(own) for sort, own in objects.items()})

        # Listed by its true atoms, an operation lets a rule of six variables follow just three.
        for relation, key, _ in self._functions:
            if key in self.operations:
                offsets = np.flatnonzero(arrays[key]).astype(np.uint64)
                table = world._tables[relation.name]
                world._tables[relation.name] = table._replace(values=np.ones(len(offsets)), offsets=offsets)
                world._missing_for[relation.name] = 0.0
        return world

    def _result(self, relation: Relation, operation: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """A result outside its sort would make no atom true, and so satisfy many rules for nothing."""
        result, sort = operation(*args), relation.sorts[-1]
        if sort in self._listed and not any(_equal(result, member) for member in self._listed[sort]):
            call = f"{relation.name}({', '.join(map(repr, args))})"
            raise AssertionError(f"{call} gives {result!r}, which is not of the sort {sort}")
        return result

    def _axes(self, relation: Relation, objects: Objects) -> list[list[Any]]:
        domains = objects | self._listed
        return [domains[sort] for sort in relation.sorts]


def _is_operation(relation: Relation, function: Callable[..., Any]) -> bool:
    arity = len(relation.sorts)
    return arity > 0 and not relation.number and not _takes(function, arity) and _takes(function, arity - 1)


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


def distinct(values: list[Any]) -> list[Any]:
    """The first of each set of equal values. They need not be hashable."""
    kept: list[Any] = []
    for value in values:
        if not any(_equal(value, other) for other in kept):
            kept.append(value)
    return kept


def _equal(a: Any, b: Any) -> bool:
    """As a list's `in` has it, but arrays are compared whole, also inside containers."""
    if a is b:
        return True
    if hasattr(a, "__array__") and hasattr(b, "__array__"):
        return np.array_equal(a, b)
    if type(a) is type(b) and type(a) in (list, tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if type(a) is type(b) is dict:
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return bool(a == b)


def _member(name: str) -> int | str:
    return int(name) if name.removeprefix("-").isdecimal() else name
