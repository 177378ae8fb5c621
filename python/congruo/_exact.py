"""The exact loss and the conditioning layer, for any framework: which circuit serves which items of a batch."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from congruo import _native
from congruo._arrays import Floats, floats
from congruo._beliefs import Beliefs, Table
from congruo._errors import LimitError, TheoryError, UsageError
from congruo._inputs import Inputs, Reduction, Shape, dense
from congruo._layered import Layered
from congruo._operations import Index, Operations
from congruo._options import Objects
from congruo._theory import Theory, TheoryLike, choose

KEPT = 256
"""How many circuits are kept: one for each set of shapes, given facts and masks."""

SHALLOW = 32
"""With up to so many layers, no other circuit is tried for a framework."""

Built = TypeVar("Built")
Source = tuple[_native.Theory, Beliefs]
"""What a circuit is compiled from: the theory, and beliefs of one item's shapes."""


class Compiled:
    """The circuit for one item's shapes, and for its facts and mask unless these are inputs."""

    def __init__(
        self, exact: Exact, shapes: Sequence[Shape], source: Source, circuit: _native.Circuit, kept: Index, size: int
    ) -> None:
        """`kept` are the circuit's inputs, as places among `size` numbers: the logits, and then the facts."""
        self.exact, self.shapes, self.circuit, self.size = exact, shapes, circuit, size
        self.source = source
        self.starts = [0, *itertools.accumulate(math.prod(shape) for shape in shapes)]
        self.kept = None if np.array_equal(kept, np.arange(size)) else kept

    @classmethod
    def for_facts(cls, exact: Exact, shapes: Sequence[Shape], facts: Sequence[Floats], mask: NDArray[np.bool_]) -> Self:
        ends = list(itertools.accumulate(math.prod(shape) for shape in shapes))
        masks = [] if mask.all() else np.split(mask, ends[:-1])
        example = exact.beliefs([*(np.zeros(shape) for shape in shapes), *facts], masks)
        circuit = _native.Circuit(exact.theory._chosen, example, exact.budget is not None)
        return cls(exact, shapes, (exact.theory._chosen, example), circuit, np.flatnonzero(mask), len(mask))

    @classmethod
    def for_any(cls, exact: Exact, shapes: Sequence[Shape], facts: Sequence[Floats], inputs: list[str]) -> Self | None:
        """With the facts named in `inputs` as beliefs that will be certain. None if that circuit is not small."""
        theory = exact.theory._chosen.opened(inputs)
        if theory is None:
            return None
        example = exact.beliefs([*(np.zeros(shape) for shape in shapes), *facts], [])
        for name in inputs:
            table = example._tables[name]
            example._tables[name] = table._replace(values=np.zeros(len(table.values)), logits=True)
        try:
            circuit = _native.Circuit.small(theory, example)
        except (LimitError, TheoryError):
            return None

        # The circuit takes the relations in the theory's order.
        names = [own.name for own in exact.relations[: len(shapes)]] + inputs
        ends = list(itertools.accumulate(len(example._tables[name].values) for name in names))
        places = dict(zip(names, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        kept = np.concatenate([places[own.name] for own in exact.theory.relations if own.name in places])
        return cls(exact, shapes, (theory, example), circuit, kept, ends[-1])

    @functools.cached_property
    def layered(self) -> Layered:
        """A framework pays for each layer. A diagram has one for each atom, and a tree about one for each position."""
        inputs, draws = self.size if self.kept is None else len(self.kept), self._draws()
        found = [Layered(own, inputs, draws)] if (own := self.circuit.export()) else []
        if not found or found[0].depth > SHALLOW:
            with contextlib.suppress(LimitError):
                if own := _native.Circuit.shallow(*self.source).export():
                    found.append(Layered(own, inputs, draws))
        if not found:
            raise LimitError("the circuit is too large to run as tensors\n  help: use the native loss")
        return min(found, key=Layered.cost)

    def _draws(self) -> list[list[int]]:
        """Every softmax among the inputs, also those that no sentence reads."""
        names = [relation.name for relation in self.exact.relations[: len(self.shapes)]]
        starts, draws = dict(zip(names, self.starts, strict=False)), set()
        rivals = self.exact.theory._chosen.rivals
        for name, shape in zip(names, self.shapes, strict=True):
            for args in np.ndindex(shape) if rivals(name, list(shape), [0] * len(shape)) else ():
                outcomes = rivals(name, list(shape), list(args))
                draws.add(
                    tuple(starts[own] + int(np.ravel_multi_index(at, shape) if at else 0) for own, at in outcomes)
                )
        places = {at: place for place, at in enumerate(range(self.size) if self.kept is None else self.kept.tolist())}
        return [own for draw in sorted(draws) if (own := [places[at] for at in draw if at in places])]


class Group(NamedTuple):
    """A circuit, and the items of a batch that it serves."""

    compiled: Compiled
    items: Any
    facts: NDArray[np.float64] | None
    """A row of infinite logits for each item, if the circuit takes facts as inputs."""

    def _inputs(self, rows: Any, ops: Operations | None) -> Any:
        if self.facts is not None and ops is not None:
            rows = ops.xp.concatenate([rows, ops.like(self.facts, rows)], 1)
        elif self.facts is not None:
            rows = np.concatenate([rows, self.facts], 1)
        return rows if self.compiled.kept is None else rows[:, self.compiled.kept]

    def run(self, rows: Floats, derivatives: bool, seconds: float) -> tuple[NDArray[np.float64], Floats]:
        """The losses, and if asked their slopes."""
        inputs = self._inputs(rows, None).astype(np.float64, copy=False)
        losses, found = self.compiled.circuit.run(inputs.reshape(-1), len(rows), derivatives, seconds)
        if not derivatives:
            return losses, found

        slopes = found.reshape(inputs.shape)
        if self.compiled.kept is not None:
            slopes = np.zeros((len(rows), self.compiled.size))
            slopes[:, self.compiled.kept] = found.reshape(inputs.shape)
        return losses, slopes[:, : rows.shape[1]]

    def has_solutions(self) -> bool:
        even = np.zeros((0 if self.facts is None else len(self.facts), self.compiled.starts[-1]))
        return bool(np.isfinite(self.run(even, False, 0)[0]).all())

    def in_framework(self, rows: Any, ops: Operations, conditioned: bool) -> Any:
        inputs, layered = self._inputs(rows, ops).T, self.compiled.layered
        if not conditioned:
            return layered.losses(inputs, ops)
        beliefs = layered.marginals(inputs, ops).T
        if self.compiled.kept is not None:
            beliefs = beliefs[:, np.argsort(self.compiled.kept)]
        return beliefs[:, : rows.shape[1]]


class Exact(Inputs):
    """A theory, with its circuits."""

    budget: float | None = None
    """The seconds that a call may spend on estimates. Without it, there are none."""

    def __init__(
        self,
        theory: TheoryLike,
        only: str | Iterable[str],
        objects: Objects | None,
        labels: Sequence[str] | None,
        reduction: Reduction,
        budget: float | None = None,
    ) -> None:
        if budget is not None and not 0 < budget < math.inf:
            raise UsageError(f"budget={budget!r} is no length of time\n  help: give a positive number of seconds")
        super().__init__(choose(theory, only), objects, labels, reduction)
        self.compiled: dict[object, Any] = {}
        self.budget = budget
        self.was_exact = True

    def __getstate__(self) -> dict[str, Any]:
        """A copy compiles for itself."""
        return {key: value for key, value in vars(self).items() if key != "_padded"} | {"compiled": {}}

    def _of(self, theory: Theory) -> Self:
        return type(self)(theory, (), self.objects, self.labels, self.reduction, self.budget)

    def cached(self, key: object, build: Callable[[], Built]) -> Built:
        built: Built = self.compiled.pop(key) if key in self.compiled else build()
        self.compiled[key] = built
        if len(self.compiled) > KEPT:
            del self.compiled[next(iter(self.compiled))]
        return built

    def call(self, logits: Any, mask: Any, ops: Operations) -> Call:
        rows = self.rows(logits, mask, ops)
        arrays = [rows.logits, *rows.masks]
        if self.labels is not None and self.columns != list(range(len(self.labels))):
            arrays = [own[..., np.array(self.columns)] for own in arrays]
        facts = [dense(*pair, ops) for pair in zip(self.relations[self.learned :], rows.facts, strict=True)]
        return Call(self, list(rows.shapes), arrays[0], facts, arrays[1:])

    def beliefs(self, numbers: Sequence[Floats], masks: Sequence[NDArray[Any]]) -> Beliefs:
        """One item. The atoms that its masks leave out are skipped."""
        tables = {}
        for place, (relation, array) in enumerate(zip(self.relations, numbers, strict=True)):
            values, offsets = array.reshape(-1), None
            if place < len(masks) and not masks[place].all():
                offsets = np.flatnonzero(masks[place]).astype(np.uint64)
                values = values[offsets]
            tables[relation.name] = Table(list(array.shape), values, offsets, not relation.given)
        return Beliefs(tables, self.objects, math.nan if masks else None, None, [])

    def unpack(self, logits: Any, call: Call, beliefs: Any, ops: Operations) -> Any:
        """Rows of probabilities, in the form that the logits had."""
        if self.labels is not None:
            # A label that no rule reads keeps its probability.
            source = np.arange(len(self.labels)) + len(self.columns)
            source[self.columns] = np.arange(len(self.columns))
            return ops.xp.concatenate([beliefs, ops.xp.exp(ops.ln_sigmoid(ops.real(ops.array(logits))))], -1)[
                ..., source
            ]
        keys, ends = self.keys(logits), list(itertools.accumulate(math.prod(shape) for shape in call.shapes))
        return {
            keys[relation.name]: beliefs[..., end - math.prod(shape) : end].reshape((*beliefs.shape[:-1], *shape))
            for relation, shape, end in zip(self.relations, call.shapes, ends, strict=False)
        }


class Call:
    """One call's arrays: the rows of logits, the given facts, and the rows of the mask if there is one."""

    learned = 1

    def __init__(self, exact: Exact, shapes: list[Shape], rows: Any, facts: list[Any], masks: list[Any]) -> None:
        self.exact, self.shapes, self.arrays = exact, shapes, [rows, *facts, *masks]

    def ranks(self) -> list[int]:
        return [1, *(len(relation.sorts) for relation in self.exact.relations[self.exact.learned :]), 1]

    def batch(self, shapes: Sequence[Sequence[int]]) -> Shape:
        return tuple(shapes[0][:-1])

    def groups(self, known: Sequence[NDArray[Any]]) -> Iterator[Group]:
        """Each circuit, and the items that it serves. `known` are the arrays after the logits."""
        if (group := self._all_at_once(known)) is not None:
            yield group
            return

        ranks, given = self.ranks()[1:], self.exact.relations[self.exact.learned :]
        varying = [array for array, rank in zip(known, ranks, strict=False) if array.ndim > rank]
        items: dict[bytes, list[int]] = {}
        for item in range(len(varying[0]) if varying else 1):
            items.setdefault(b"".join(array[item].tobytes() for array in varying), []).append(item)

        for served in items.values():
            own = [
                array[served[0], ...] if array.ndim > rank else array for array, rank in zip(known, ranks, strict=False)
            ]
            mask = own[-1] if len(own) > len(given) else np.ones(sum(map(math.prod, self.shapes)))
            build = functools.partial(Compiled.for_facts, self.exact, self.shapes, self._facts(own), mask.astype(bool))
            compiled = self.exact.cached((*self.shapes, *map(_contents, own)), build)
            yield Group(compiled, slice(None) if len(items) == 1 else np.array(served), None)

    def _facts(self, arrays: Sequence[NDArray[Any]]) -> list[Floats]:
        given = self.exact.relations[self.exact.learned :]
        return [floats(array, f"`{relation.name}`") for relation, array in zip(given, arrays, strict=False)]

    def _all_at_once(self, known: Sequence[NDArray[Any]]) -> Group | None:
        """One circuit that takes the facts which differ from item to item as inputs, if there is a small one."""
        given = self.exact.relations[self.exact.learned :]
        varying = {own: array for own, array in zip(given, known, strict=False) if array.ndim > len(own.sorts)}
        are_facts = all(not own.number and np.isin(array, (0, 1)).all() for own, array in varying.items())
        if not varying or not are_facts or len(known) > len(given):
            return None

        first = [array[0, ...] if own in varying else array for own, array in zip(given, known, strict=True)]
        key = [array.shape if own in varying else _contents(array) for own, array in zip(given, first, strict=True)]
        names = [own.name for own in varying]
        build = functools.partial(Compiled.for_any, self.exact, self.shapes, self._facts(first), names)
        compiled = self.exact.cached((*self.shapes, *names, *key), build)
        if compiled is None:
            return None

        facts = np.concatenate([array.reshape(len(array), -1) for array in varying.values()], 1)
        group = Group(compiled, slice(None), np.where(facts != 0, np.inf, -np.inf))
        # Facts that leave an item no solution get their error from a circuit of their own.
        return group if group.has_solutions() else None

    def evaluate(self, arrays: Sequence[NDArray[Any]], derivatives: bool) -> tuple[NDArray[np.float64], list[Floats]]:
        logits = floats(arrays[0], "the logits")
        rows = logits.reshape(-1, logits.shape[-1])
        losses, slopes = np.empty(len(rows)), np.zeros_like(rows)
        groups = list(self.groups(arrays[1:]))
        self.exact.was_exact &= all(group.compiled.circuit.is_exact() for group in groups)
        for group in groups:
            own = rows[group.items]
            seconds = (self.exact.budget or 0) * len(own) / max(len(rows), 1)
            losses[group.items], found = group.run(own, derivatives, seconds)
            if derivatives:
                slopes[group.items] = found
        return losses.reshape(logits.shape[:-1]), [slopes.reshape(logits.shape)] * derivatives

    def in_framework(self, groups: Sequence[Group], ops: Operations, conditioned: bool) -> Any:
        """The losses, or else the rows of conditioned probabilities, by the framework's own operations."""
        logits = self.arrays[0]
        rows = logits.reshape(-1, logits.shape[-1])
        found = [group.in_framework(rows[group.items], ops, conditioned) for group in groups]
        if len(found) > 1:
            found = [ops.xp.concatenate(found)[np.argsort(np.concatenate([group.items for group in groups]))]]
        return found[0].reshape(logits.shape if conditioned else logits.shape[:-1])


def _contents(array: NDArray[Any]) -> object:
    return array.shape, array.dtype, array.tobytes()
