"""The proxy loss under the PyTorch and JAX wrappers: which program serves a call, and running it."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from congruo import _native
from congruo._arrays import Floats, floats, is_on_accelerator, is_sparse, listed
from congruo._beliefs import Beliefs, Table
from congruo._errors import CongruoWarning
from congruo._inputs import Inputs, Reduction, Rows, Shape
from congruo._lowered import Lowered
from congruo._operations import Operations
from congruo._options import Objects
from congruo._program import Program
from congruo._theory import Relation, Theory, TheoryLike

KEPT = 64
"""How many programs are kept: one for each set of shapes, and of facts that are no inputs."""
LISTED = 2**21
"""The most atoms that a program's groundings may mention. A larger structure is quicker by itself."""
SMALL = 2**18
"""Up to this many, it is cheap to list even the groundings that the facts of the moment rule out."""


class Compiled:
    """A program, and which of the theory's facts are its inputs."""

    def __init__(self, program: _native.Batched, inputs: Sequence[int]) -> None:
        self.program, self.inputs = program, inputs
        self.lowered: Lowered | None = None


class Fact(NamedTuple):
    """A `given` relation in one call."""

    relation: Relation
    shape: Shape
    """Without a batch axis."""
    known: Any
    """Its numbers, if they are on the host and serve the whole batch; else None."""

    def is_valid(self) -> bool:
        """As far as the host can see."""
        if self.known is None or is_on_accelerator(self.known):
            return True
        _, values = listed(self.known)
        return bool((np.isfinite(values) if self.relation.number else values == 1).all())


Known: TypeAlias = tuple[list[Fact], dict[int, Any], NDArray[np.bool_] | None]
"""The facts, the arrays that they came as, and the flat mask."""
Found: TypeAlias = tuple[NDArray[np.float64], Floats]
"""The losses, and their derivatives."""


class Loss(Inputs):
    """A theory, with its programs."""

    def __init__(
        self,
        theory: TheoryLike,
        only: str | Iterable[str],
        joint: bool,
        columns: bool,
        objects: Objects | None,
        labels: Sequence[str] | None,
        reduction: Reduction,
    ) -> None:
        self.program, self.by_columns = Program(theory, only=only, joint=joint, columns=columns), columns
        super().__init__(self.program.theory, objects, labels, reduction)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        derived = ("compiler", "compiled", "_rules", "_padded")
        return {key: value for key, value in vars(self).items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy compiles for itself."""
        vars(self).update(state)
        self.compiler = _native.Compiler(self.theory._chosen, self.by_columns)
        self.compiled: dict[tuple[object, object], Compiled | str] = {}
        self.has_warned = False
        row_sort = self.compiler.row_sort()
        self.has_rows = row_sort is not None and row_sort not in self.objects and self.labels is None

    def _of(self, theory: Theory) -> Self:
        return type(self)(theory, (), False, self.by_columns, self.objects, self.labels, self.reduction)

    def rules(self) -> dict[str, Loss]:
        """The loss of each sentence that reads a belief. They are compiled when first asked for."""
        if "_rules" not in vars(self):
            alone = {sentence.name: self.theory.only(sentence.name) for sentence in self.theory.sentences}
            self._rules = {
                name: self._of(theory)
                for name, theory in alone.items()
                if any(relation.used and not relation.given for relation in theory.relations)
            }
        return self._rules

    def own(self, mask: Any) -> Any:
        """The part of a mask for the whole theory that this loss reads."""
        if self.labels is not None or not mask:
            return mask
        keys = self.keys(mask)
        return {keys[r.name]: mask[keys[r.name]] for r in self.relations if r.name in keys}

    def compile(self, rows: Rows, facts: Sequence[Fact], lowered: bool) -> Compiled | str:
        """The program for a call, or else what stands in the way of one.

        Every fact is an input if the program is small even so. If not, those that are known choose the groundings,
        which are listed again when they change. The circuits are kept either way.
        """
        everything = range(len(facts))
        unknown = [place for place in everything if facts[place].known is None]
        attempts: list[tuple[Sequence[int], int, bool]] = [(unknown, LISTED, lowered)]
        if len(unknown) < len(facts):
            attempts.insert(0, (everything, SMALL, False))
            attempts += [(everything, LISTED, True)] * lowered

        found: Compiled | str = ""
        for inputs, limit, boxes in attempts:
            constants = {place: listed(facts[place].known) for place in everything if place not in inputs}
            shapes = tuple(fact.shape for fact in facts)
            contents = tuple((place, *(own.tobytes() for own in pair)) for place, pair in constants.items())
            kind = (rows.key, shapes, tuple(constants), limit, boxes)

            found = (
                self.compiled.pop((kind, contents), None)
                or self._relist(kind, facts, constants)
                or self._compile(rows, facts, constants, limit, boxes)
            )
            self.compiled[kind, contents] = found
            if len(self.compiled) > KEPT:
                del self.compiled[next(iter(self.compiled))]
            if isinstance(found, Compiled):
                break
        return found

    def _relist(self, kind: object, facts: Sequence[Fact], constants: Mapping[int, Any]) -> Compiled | None:
        """From the last program that differs only in its constant facts, if it can take these."""
        alike = (found for (own, _), found in reversed(self.compiled.items()) if own == kind)
        earlier = next(alike, None)
        # A number that is no truth value is left for the compiler to name.
        if not isinstance(earlier, Compiled) or not all((values == 1).all() for _, values in constants.values()):
            return None
        offsets = {facts[place].relation.name: own for place, (own, _) in constants.items()}
        program = earlier.program.relisted([offsets.get(relation.name) for relation in self.theory.relations])
        return None if program is None else Compiled(program, earlier.inputs)

    def _compile(
        self, rows: Rows, facts: Sequence[Fact], constants: Mapping[int, Any], limit: int, boxes: bool
    ) -> Compiled | str:
        inputs = [place for place in range(len(facts)) if place not in constants]
        ends = [0, *itertools.accumulate(math.prod(facts[place].shape) for place in inputs)]
        # A slot's number has 31 bits, and facts that are inputs are held whole.
        if 2 * rows.width + ends[-1] >= 2**30 or (not boxes and rows.width + ends[-1] > 8 * limit):
            return "an input too large to unroll"

        tables = {}
        starts = {}
        for relation, shape, start in zip(self.relations, rows.shapes, rows.starts, strict=False):
            tables[relation.name] = Table(list(shape), np.zeros(math.prod(shape), np.float32), None, True)
            starts[relation.name] = start
        for place, start in zip(inputs, ends, strict=False):
            relation, shape, _ = facts[place]
            tables[relation.name] = Table(list(shape), np.zeros(math.prod(shape), np.float32), None, False)
            starts[relation.name] = start
        for place, (offsets, values) in constants.items():
            tables[facts[place].relation.name] = facts_table(facts[place], offsets, values)

        example = Beliefs(tables, self.objects, None, None, [])
        by_relation = [starts.get(relation.name) for relation in self.theory.relations]
        found = self.compiler.compile(example, by_relation, (rows.width, ends[-1]), rows.masked, limit, boxes)
        return found if isinstance(found, str) else Compiled(found, inputs)

    def call(self, logits: Any, mask: Any, ops: Operations) -> Call:
        return Call(self, self.rows(logits, mask, ops), ops)


def facts_table(fact: Fact, offsets: NDArray[np.uint64], values: Floats) -> Table:
    """From its atoms that are not 0. A `number` has to list them all."""
    if fact.relation.number:
        return Table(list(fact.shape), spelled_out(fact.shape, offsets, values), None, False)
    return Table(list(fact.shape), values, offsets, False)


def spelled_out(shape: Shape, offsets: NDArray[np.uint64], values: Floats) -> Floats:
    whole = np.zeros(math.prod(shape))
    whole[offsets] = values
    return whole


class Call:
    """One call's arrays: the rows of logits, the facts that are not sparse, and those of any mask."""

    learned = 1

    def __init__(self, loss: Loss, rows: Rows, ops: Operations) -> None:
        self.loss, self.rows, self.ops = loss, rows, ops
        self.given = loss.relations[loss.learned :]
        self.sparse = {place: fact for place, fact in enumerate(rows.facts) if is_sparse(fact)}
        self.dense = [place for place in range(len(self.given)) if place not in self.sparse]
        self.arrays = [rows.logits, *(rows.facts[place] for place in self.dense), *rows.masks]

    def ranks(self) -> list[int]:
        return [1, *(len(self.given[place].sorts) for place in self.dense), 1]

    def batch(self, shapes: Sequence[Sequence[int]]) -> Shape:
        return tuple(shapes[0][:-1])

    def facts(self, arrays: Sequence[Any], on_host: Sequence[Any]) -> tuple[list[Fact], dict[int, Any]]:
        """Each fact, and by its place the array that it came as. `on_host` has None for an array on a device."""
        found = dict(zip(self.dense, arrays[1:], strict=False)) | self.sparse
        known = dict(zip(self.dense, on_host[1:], strict=False)) | self.sparse
        facts = []
        for place, relation in enumerate(self.given):
            shape = tuple(found[place].shape)
            is_shared = len(shape) == len(relation.sorts)
            facts.append(Fact(relation, shape[not is_shared :], known[place] if is_shared else None))
        return facts, found

    def evaluate(self, arrays: Sequence[NDArray[Any]], derivatives: bool) -> tuple[NDArray[np.float64], list[Floats]]:
        logits = floats(arrays[0], "the logits")
        facts, values = self.facts(arrays, arrays)
        mask = np.ascontiguousarray(arrays[-1], bool).reshape(-1) if self.rows.masked else None

        items = logits.reshape(math.prod(logits.shape[:-1]), logits.shape[-1])
        if logits.ndim == 1 and mask is None and self._are_rows():
            found = self._by_rows(logits, facts, values, derivatives)
        else:
            found = self._batched(self.rows, items, (facts, values, mask), derivatives)
        losses, slopes = found or self._item_by_item(items, facts, values, mask, derivatives)
        return losses.reshape(logits.shape[:-1]), [slopes.reshape(logits.shape)] if derivatives else []

    def _batched(self, rows: Rows, logits: Floats, known: Known, derivatives: bool) -> Found | None:
        facts, values, mask = known
        compiled = self.loss.compile(rows, facts, False)
        if isinstance(compiled, str):
            return None
        parts = [self._flat(values[place], facts[place], np) for place in compiled.inputs]
        row = self._joined(parts, np).astype(np.float64, copy=False).reshape(-1) if parts else np.zeros(0)
        return compiled.program.run(logits.reshape(-1), row, mask, len(logits), derivatives)

    def _are_rows(self) -> bool:
        return self.loss.has_rows and all(shape[0] == self.rows.shapes[0][0] > 0 for shape in self.rows.shapes)

    def _by_rows(self, logits: Floats, facts: list[Fact], values: dict[int, Any], derivatives: bool) -> Found | None:
        """Where the rules speak of each object of a sort by itself, those are a batch, and one program serves all."""
        count = self.rows.shapes[0][0]
        shapes = tuple((1, *shape[1:]) for shape in self.rows.shapes)
        starts = [start // count for start in self.rows.starts]
        parts = [part.reshape(count, -1) for part in np.split(logits, self.rows.starts[1:])]
        table = parts[0] if len(parts) == 1 else np.concatenate(parts, 1)

        rows = Rows(table, [], [], shapes, starts, (shapes, False))
        found = self._batched(rows, table, (facts, values, None), derivatives)
        if found is None:
            return None
        losses, slopes = found
        slopes /= count
        if derivatives and len(parts) > 1:
            slopes = np.concatenate([part.reshape(-1) for part in np.split(slopes.reshape(count, -1), starts[1:], 1)])
        return losses.mean(keepdims=True), slopes

    def _flat(self, value: Any, fact: Fact, xp: Any) -> Any:
        """A row for each item, or one for all."""
        if is_sparse(value):
            value = spelled_out(fact.shape, *listed(value))
        elif xp is np:
            value = floats(value, f"`{fact.relation.name}`")
        return value.reshape(-1, math.prod(fact.shape)) if math.prod(fact.shape) else value.reshape(1, 0)

    @staticmethod
    def _joined(parts: Sequence[Any], xp: Any) -> Any:
        items = max(len(part) for part in parts)
        if len(parts) == 1:
            return parts[0]
        return xp.concatenate([xp.broadcast_to(part, (items, part.shape[1])) for part in parts], 1)

    def _item_by_item(
        self,
        logits: Floats,
        facts: Sequence[Fact],
        values: Mapping[int, Any],
        mask: NDArray[np.bool_] | None,
        derivatives: bool,
    ) -> Found:
        """By a plan for each structure, which suits large ones."""
        rows, loss = self.rows, self.loss
        places = [slice(start, start + math.prod(shape)) for start, shape in zip(rows.starts, rows.shapes, strict=True)]
        kept = None if mask is None else mask.reshape(logits.shape)
        shared = {
            fact.relation.name: facts_table(fact, *listed(fact.known)) for fact in facts if fact.known is not None
        }

        def item(index: int) -> Beliefs:
            tables = dict(shared)
            for place, fact in enumerate(facts):
                if fact.known is None:
                    tables[fact.relation.name] = facts_table(fact, *listed(values[place][index, ...]))
            for relation, shape, own in zip(loss.relations, rows.shapes, places, strict=False):
                numbers, offsets = logits[index, own], None
                if kept is not None and not kept[index, own].all():
                    offsets = np.flatnonzero(kept[index, own]).astype(np.uint64)
                    numbers = numbers[offsets]
                tables[relation.name] = Table(list(shape), numbers, offsets, True)
            return Beliefs(tables, loss.objects, None if kept is None else math.nan, None, [])

        found = loss.program._run([item(index) for index in range(len(logits))], derivatives)
        slopes = np.zeros_like(logits) if derivatives else logits[:0]
        for index, (_, by_relation) in enumerate(found if derivatives else ()):
            for relation, own in zip(loss.relations, places, strict=False):
                slopes[index, own][... if kept is None else kept[index, own]] = by_relation[relation.name]
        return np.array([own for own, _ in found]), slopes

    def lowered(self, arrays: Sequence[Any], on_host: Sequence[Any], derivatives: bool) -> tuple[Any, list[Any]] | None:
        """As `evaluate`, by the framework's own operations. None, with a warning the first time, if it cannot be."""
        facts, values = self.facts(arrays, on_host)
        # A bad number is left for the native code to name.
        if not all(fact.is_valid() for fact in facts):
            return None

        compiled = self.loss.compile(self.rows, facts, True)
        if isinstance(compiled, Compiled) and compiled.lowered is None:
            compiled.lowered = Lowered(compiled.program.export(), self.rows.width)
        if isinstance(compiled, str) or compiled.lowered is None or compiled.lowered.is_too_deep:
            if not self.loss.has_warned:
                self.loss.has_warned = True
                cause = compiled if isinstance(compiled, str) else "a long quantifier"
                message = f"the theory has {cause}, so its loss is computed on the CPU, with a copy each way"
                warnings.warn(message, CongruoWarning, stacklevel=2)
            return None

        ops, logits = self.ops, arrays[0]
        # Single precision cannot tell apart two times that are a minute apart, say.
        with ops.in_double(logits) if compiled.lowered.comparisons else contextlib.nullcontext(logits) as model:
            parts = [ops.like(self._flat(values[place], facts[place], ops.xp), model) for place in compiled.inputs]
            known = compiled.lowered.truths(self._joined(parts, ops.xp).T if parts else None, model, ops)

        rows = logits.reshape(-1, logits.shape[-1])
        mask = arrays[-1].reshape(rows.shape).T if self.rows.masked else None
        losses, slopes = compiled.lowered.run(rows.T, known, mask, ops, derivatives)
        return losses.reshape(logits.shape[:-1]), [slopes.T.reshape(logits.shape)] if derivatives else []
