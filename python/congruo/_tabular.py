"""Beliefs as the columns of a data frame."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import Floats, sigmoid
from congruo._errors import UsageError
from congruo._theory import Relation, Theory

if TYPE_CHECKING:
    from congruo._beliefs import Beliefs

Offsets = NDArray[np.uint64]
Columns = dict[str, NDArray[Any] | list[Any]]
"""A column with empty cells is a list, which pandas and Polars both take."""

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Variables(NamedTuple):
    """The atoms of a relation, or the outcomes of some categorical variables."""

    relations: list[Relation]
    sorts: tuple[str, ...]
    shape: list[int]
    """The sorts and the shape of the arguments that tell one variable from another."""
    rows: Offsets
    """For each listed atom, its variable's row-major offset."""
    p: Floats
    labels: NDArray[Any] | None = None
    """For each listed atom, the outcome that it is."""


class Tabulator:
    def __init__(self, beliefs: Beliefs, theory: Theory) -> None:
        self.beliefs, self.theory = beliefs, theory
        self.relations = {name: own for own in theory.relations if own.name in beliefs for name in own.names}

    def columns(self, names: Sequence[str], long: bool) -> Columns:
        if absent := [name for name in names if name not in self.relations]:
            raise UsageError(f"the beliefs have no relation {absent[0]!r}\n  help: they have {list(self.beliefs)}")
        chosen = list(dict.fromkeys(self.relations[name] for name in names or self.relations))
        if not names:
            chosen = [relation for relation in chosen if not relation.given] or chosen

        groups = [] if long else self._groups(chosen)
        return self._wide(groups) if len({group.sorts for group in groups}) == 1 else self._long(chosen)

    def _groups(self, chosen: Sequence[Relation]) -> list[Variables]:
        """A categorical variable is kept whole if all its outcomes are chosen."""
        groups, left = [], dict.fromkeys(chosen)
        for relation in (relation for relation in chosen if relation in left):
            group = self._categorical(relation)
            if group is None or not left.keys() >= set(group.relations):
                group = self._atoms(relation)
            groups.append(group)
            for own in group.relations:
                del left[own]
        return groups

    def _offsets(self, relation: Relation) -> Offsets:
        table = self.beliefs._tables[relation.name]
        return np.arange(len(table.values), dtype=np.uint64) if table.offsets is None else table.offsets

    def _atoms(self, relation: Relation) -> Variables:
        table = self.beliefs._tables[relation.name]
        if not table.logits:
            p = table.values
        elif (whole := self._categorical(relation)) is None:
            p = sigmoid(table.values)
        else:
            p = whole.p if len(whole.relations) == 1 else whole.p[whole.labels == relation.name]
        return Variables([relation], relation.sorts, table.shape, self._offsets(relation), p)

    def _categorical(self, relation: Relation) -> Variables | None:
        table, arity = self.beliefs._tables[relation.name], len(relation.sorts)
        rivals = self.theory._chosen.rivals(relation.name, [2] * arity, [0] * arity)
        if not rivals:
            return None

        sorts, shape = list(relation.sorts), list(table.shape)
        relations = list(dict.fromkeys(self.relations[name] for name, _ in rivals if name in self.relations))
        if 1 in rivals[-1][1]:
            # The outcomes lie along one argument.
            axis = rivals[-1][1].index(1)
            places = _places(self._offsets(relation), shape)
            labels = self._objects(sorts.pop(axis), places.pop(axis))
            del shape[axis]
            rows = np.zeros(len(labels), np.uint64)
            for size, place in zip(shape, places, strict=True):
                rows = rows * np.uint64(size) + place
        else:
            offsets = [self._offsets(own) for own in relations]
            labels = np.repeat(np.array([own.name for own in relations], object), list(map(len, offsets)))
            rows = np.concatenate(offsets)

        values = np.concatenate([self.beliefs._tables[own.name].values for own in relations])
        p = _softmax(values, rows) if table.logits else values
        return Variables(relations, tuple(sorts), shape, rows, p, labels)

    def _objects(self, sort: str, places: Offsets) -> NDArray[Any]:
        """Names that are all whole numbers come back as numbers, so that they join with the frame they came from."""
        names = self.beliefs.objects.get(sort)
        names = names if isinstance(names, list) else self.theory.members.get(sort)
        if names is None:
            return places.astype(np.int64)
        return np.array(names, np.int64 if all(map(_INTEGER.fullmatch, names)) else object)[places]

    def _arguments(self, group: Variables, rows: Offsets) -> list[NDArray[Any]]:
        return list(map(self._objects, group.sorts, _places(rows, group.shape)))

    def _wide(self, groups: Sequence[Variables]) -> Columns:
        rows = np.unique(np.concatenate([group.rows for group in groups]))
        families = sum(len(group.relations) > 1 for group in groups)

        columns: Columns = {}
        for group in groups:
            name = "/".join(relation.name for relation in group.relations)
            at = np.searchsorted(rows, group.rows)
            if group.labels is None:
                p = np.full(len(rows), self.beliefs._fill(name))
                p[at] = group.p
                columns[name] = p
            else:
                is_only_family = families == 1 and len(group.relations) > 1 and "outcome" not in self.relations
                columns |= _likeliest("outcome" if is_only_family else name, at, group.p, group.labels, len(rows))

        titles = _titles(groups[0].sorts, columns)
        return dict(zip(titles, self._arguments(groups[0], rows), strict=True)) | columns

    def _long(self, chosen: Sequence[Relation]) -> Columns:
        arity = max((len(relation.sorts) for relation in chosen), default=0)
        names: list[str] = []
        arguments: list[list[str | None]] = [[] for _ in range(arity)]
        p: list[float] = []
        for relation in chosen:
            atoms = self._atoms(relation)
            names += [relation.name] * len(atoms.p)
            p += atoms.p.tolist()

            # One column holds objects of several sorts, so they are all text.
            own = self._arguments(atoms, atoms.rows)
            for place, column in enumerate(arguments):
                column += map(str, own[place]) if place < len(own) else [None] * len(atoms.p)
        return {"relation": names, **{f"arg{n}": column for n, column in enumerate(arguments, 1)}, "p": p}


def _places(offsets: Offsets, shape: Sequence[int]) -> list[Offsets]:
    """As `np.unravel_index`, which refuses the largest sparse shapes."""
    places: list[Offsets] = []
    for size in reversed(shape):
        offsets, place = np.divmod(offsets, np.uint64(size))
        places.insert(0, place)
    return places


def _softmax(logits: Floats, rows: Offsets) -> Floats:
    variables, at = np.unique(rows, return_inverse=True)
    ln_totals = np.full(len(variables), -np.inf)
    np.logaddexp.at(ln_totals, at, logits)
    p: Floats = np.exp(logits - ln_totals[at])
    return p


def _likeliest(name: str, at: NDArray[np.intp], p: Floats, labels: NDArray[Any], count: int) -> Columns:
    """Each row's label, and its probability unless all are certain. A row with no possible outcome has no label."""
    order = np.lexsort((-p, at))
    best = order[np.unique(at[order], return_index=True)[1]]
    best = best[p[best] > 0]

    found = np.full(count, None)
    found[at[best]] = labels[best]
    if np.isin(p, (0, 1)).all():
        return {name: found.tolist()}

    # Under a parent the outcomes sum to its belief.
    shares = np.full(count, np.nan)
    shares[at[best]] = p[best] / np.bincount(at, p)[at[best]]
    return {name: found.tolist(), f"{name}_p": shares}


def _titles(sorts: Sequence[str], taken: Columns) -> list[str]:
    """The arguments are called after their sorts, with their place where that is needed to tell them apart."""
    names = ["object" if sort == "objects" else sort for sort in sorts]
    return [f"{name}_{n}" if names.count(name) > 1 or name in taken else name for n, name in enumerate(names, 1)]
