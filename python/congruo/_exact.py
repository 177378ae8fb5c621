"""The exact loss and the conditioning layer, for any framework: which circuit serves which items of a batch."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from congruo import _native
from congruo._arrays import Floats, floats
from congruo._beliefs import Beliefs, Table
from congruo._errors import UsageError
from congruo._inputs import Inputs, Reduction, Shape
from congruo._layered import Layered
from congruo._operations import Operations
from congruo._options import Objects
from congruo._theory import TheoryLike, choose

KEPT = 256
"""How many circuits are kept: one for each set of shapes, given facts and masks."""


class Compiled:
    """The circuit for one item's shapes, facts and mask."""

    def __init__(self, exact: Exact, shapes: Sequence[Shape], facts: Sequence[Floats], kept: NDArray[np.bool_]) -> None:
        self.exact, self.shapes, self.size = exact, shapes, len(kept)
        self.starts = [0, *itertools.accumulate(math.prod(shape) for shape in shapes)]
        self.kept = None if kept.all() else np.flatnonzero(kept)
        masks = [] if self.kept is None else np.split(kept, self.starts[1:-1])
        example = exact.beliefs([*(np.zeros(shape) for shape in shapes), *facts], masks)
        self.circuit = _native.Circuit(exact.theory._chosen, example, exact.budget is not None)

    @functools.cached_property
    def layered(self) -> Layered:
        return Layered(self.circuit, self.size if self.kept is None else len(self.kept), self._draws())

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
        self.compiled: dict[object, Compiled] = {}
        self.budget = budget
        self.was_exact = True

    def __getstate__(self) -> dict[str, Any]:
        """A copy compiles for itself."""
        return vars(self) | {"compiled": {}}

    def call(self, logits: Any, mask: Any, ops: Operations) -> Call:
        rows = self.rows(logits, mask, ops)
        arrays = [rows.logits, *rows.masks]
        if self.labels is not None and self.columns != list(range(len(self.labels))):
            arrays = [own[..., np.array(self.columns)] for own in arrays]
        return Call(self, list(rows.shapes), arrays[0], [ops.array(fact) for fact in rows.facts], arrays[1:])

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

    def groups(self, known: Sequence[NDArray[Any]]) -> Iterator[tuple[Compiled, Any]]:
        """Each circuit, and the items that it serves. `known` are the arrays after the logits."""
        ranks, given = self.ranks()[1:], self.exact.relations[self.exact.learned :]
        varying = [array for array, rank in zip(known, ranks, strict=False) if array.ndim > rank]
        items: dict[bytes, list[int]] = {}
        for item in range(len(varying[0]) if varying else 1):
            items.setdefault(b"".join(array[item].tobytes() for array in varying), []).append(item)
        for served in items.values():
            own = [
                array[served[0], ...] if array.ndim > rank else array for array, rank in zip(known, ranks, strict=False)
            ]
            key = (*self.shapes, *((array.shape, array.dtype, array.tobytes()) for array in own))
            compiled = self.exact.compiled.pop(key, None)
            if compiled is None:
                facts = [floats(array, f"`{relation.name}`") for relation, array in zip(given, own, strict=False)]
                kept = own[-1] if len(own) > len(given) else np.ones(sum(map(math.prod, self.shapes)))
                compiled = Compiled(self.exact, self.shapes, facts, kept.astype(bool))
            self.exact.compiled[key] = compiled
            if len(self.exact.compiled) > KEPT:
                del self.exact.compiled[next(iter(self.exact.compiled))]
            yield compiled, slice(None) if len(items) == 1 else np.array(served)

    def evaluate(self, arrays: Sequence[NDArray[Any]], derivatives: bool) -> tuple[NDArray[np.float64], list[Floats]]:
        logits = floats(arrays[0], "the logits")
        rows = logits.reshape(-1, logits.shape[-1])
        losses, slopes = np.empty(len(rows)), np.zeros_like(rows)
        groups = list(self.groups(arrays[1:]))
        self.exact.was_exact &= all(compiled.circuit.is_exact() for compiled, _ in groups)
        for compiled, items in groups:
            own = rows[items] if compiled.kept is None else rows[items][:, compiled.kept]
            seconds = (self.exact.budget or 0) * len(own) / max(len(rows), 1)
            flat = own.astype(np.float64).reshape(-1)
            losses[items], found = compiled.circuit.run(flat, len(own), derivatives, seconds)
            if derivatives and compiled.kept is None:
                slopes[items] = found.reshape(own.shape)
            elif derivatives:
                slopes[np.arange(len(rows))[items, None], compiled.kept] = found.reshape(own.shape)
        return losses.reshape(logits.shape[:-1]), [slopes.reshape(logits.shape)] * derivatives

    def in_framework(self, groups: Sequence[tuple[Compiled, Any]], ops: Operations, conditioned: bool) -> Any:
        """The losses, or else the rows of conditioned probabilities, by the framework's own operations."""
        logits = self.arrays[0]
        rows, found = logits.reshape(-1, logits.shape[-1]), []
        for compiled, items in groups:
            own = (rows[items] if compiled.kept is None else rows[items][:, compiled.kept]).T
            found.append(compiled.layered.marginals(own, ops).T if conditioned else compiled.layered.losses(own, ops))
        if len(found) > 1:
            found = [ops.xp.concatenate(found)[np.argsort(np.concatenate([items for _, items in groups]))]]
        return found[0].reshape(logits.shape if conditioned else logits.shape[:-1])
