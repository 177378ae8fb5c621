"""A padded batch of sequences, as the input of one theory whose facts say which positions are present."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import to_numpy
from congruo._beliefs import Beliefs, Table
from congruo._errors import DataError, UsageError
from congruo._inputs import Inputs, Shape, dense
from congruo._operations import NEVER, Index, Operations
from congruo._options import Padding
from congruo._read import Data, Listed, by_relation, tabulated, with_facts
from congruo._theory import Relation, Theory

STEP = 8
"""A loss pads to a multiple of this, so that batches of about one length share a program."""


class Alignment:
    """Where the positions of each item lie in the arrays as given, and in arrays where they come first."""

    def __init__(self, theory: Theory, shapes: Mapping[Relation, Shape], lengths: Any, step: int) -> None:
        (self.sort,) = theory.open_ranges
        self.shapes = shapes
        batches = {shape[0] for relation, shape in shapes.items() if len(shape) > len(relation.sorts)}
        padded = {
            size
            for relation, shape in shapes.items()
            for sort, size in zip(relation.sorts[::-1], shape[::-1], strict=False)
            if sort == self.sort
        }
        fits = all(len(shape) - len(own.sorts) in (1, 1 - own.given) for own, shape in shapes.items())
        if not fits or len(batches) != 1 or len(padded) != 1:
            raise DataError(
                f"`lengths` needs a batch axis, and one padded length along `{self.sort}`"
                f"\n  help: the shapes are { ({own.name: list(shape) for own, shape in shapes.items()}) }. The batch is"
                " an axis before the arguments, and has no sort in the theory"
            )

        kept = _positions(to_numpy(lengths, "`lengths`"), batches.pop(), padded.pop())
        counts = kept.sum(1)
        self.present = np.arange(math.ceil(counts.max() / step) * step) < counts[:, None]
        self.positions = np.zeros(self.present.shape, np.int64)
        self.positions[self.present] = kept.nonzero()[1]

    def places(self, relation: Relation) -> tuple[Index, NDArray[np.bool_]]:
        """For each atom of the aligned array: its place in the flattened input, and whether it is present."""
        shape = self.shapes[relation]
        is_batched = len(shape) > len(relation.sorts)
        places: Index = np.arange(len(self.present)) * is_batched
        present = np.ones(len(self.present), np.bool_)
        for sort, size in zip(relation.sorts, shape[is_batched:], strict=True):
            between = tuple(range(1, places.ndim))
            along = self.positions if sort == self.sort else np.arange(size)[None]
            places = places[..., None] * size + np.expand_dims(along, between)
            present = present[..., None] & (np.expand_dims(self.present, between) if sort == self.sort else True)
        return places, np.broadcast_to(present, places.shape)

    def listed(self, relation: Relation) -> tuple[Index, Index]:
        """For each atom that is present: its place in the flattened input, and in the flattened aligned array."""
        shape = self.shapes[relation]
        is_batched = len(shape) > len(relation.sorts)
        items = np.arange(len(self.present))
        sources, targets = items * is_batched, items
        for sort, size in zip(relation.sorts, shape[is_batched:], strict=True):
            if sort == self.sort:
                parents, places = self.present[items].nonzero()
                items = items[parents]
                sources = sources[parents] * size + self.positions[items, places]
                targets = targets[parents] * self.present.shape[1] + places
            else:
                items = items.repeat(size)
                sources, targets = ((own[:, None] * size + np.arange(size)).reshape(-1) for own in (sources, targets))
        return sources, targets

    def aligned_shape(self, relation: Relation) -> list[int]:
        items, length = self.present.shape
        sizes = self.shapes[relation][::-1]
        inner = [length if sort == self.sort else size for sort, size in zip(relation.sorts[::-1], sizes, strict=False)]
        return [items, *inner[::-1]]

    def sources(self, relation: Relation) -> Index:
        """For each atom of the input, its place in the flattened aligned array. The padding has one past the end."""
        places, targets = self.listed(relation)
        sources = np.full(math.prod(self.shapes[relation]), math.prod(self.aligned_shape(relation)))
        sources[places] = targets
        return sources.reshape(self.shapes[relation])


class Ragged:
    """The input of a loss with `lengths`, as `logits` for the loss `padded`."""

    def __init__(self, inputs: Inputs, logits: Any, mask: Any, lengths: Any, ops: Operations) -> None:
        if inputs.labels is not None or mask is not None:
            raise UsageError("`lengths` does not go with `labels` or `mask`\n  help: give one of them")
        self.padded: Any = inputs.padded()
        self.ops, self.keys = ops, inputs.keys(logits)
        self.learned = inputs.relations[: inputs.learned]

        arrays = {
            own: dense(own, array, ops) for own, array in zip(inputs.relations, inputs.order(logits), strict=True)
        }
        shapes = {own: tuple(array.shape) for own, array in arrays.items()}
        self.alignment = Alignment(inputs.theory, shapes, lengths, STEP)

        self.logits = {self.padded.theory.relations[-1].name: self.alignment.present}
        for relation, array in arrays.items():
            places, present = self.alignment.places(relation)
            taken = array.reshape(-1)[places]
            if isinstance(taken, np.ndarray):
                self.logits[self.keys[relation.name]] = np.where(present, taken, 0)
                continue
            # Whatever stood at the padding, NaN included, must reach neither the loss nor the gradient.
            filler = NEVER if inputs.theory._chosen.reads_padding(relation.name) and not relation.given else 0
            taken = taken if relation.given else ops.real(taken)
            kept = ops.truths(present.copy(), taken)
            self.logits[self.keys[relation.name]] = ops.xp.where(kept, taken, ops.like(np.array(filler), taken))

    def restored(self, beliefs: Mapping[str, Any]) -> dict[str, Any]:
        """Padded as the logits were, with 0."""
        found = {}
        for relation in self.learned:
            flat = beliefs[self.keys[relation.name]].reshape(-1)
            flat = self.ops.xp.concatenate([flat, self.ops.like(np.zeros(1), flat)])
            found[self.keys[relation.name]] = flat[self.alignment.sources(relation)]
        return found


class Batch:
    """The theory, data and keywords of a task. With `lengths`, those of one structure that has every sequence."""

    def __init__(self, theory: Theory, data: Data, options: Padding) -> None:
        self.theory, self.data, self.options = theory, data, options
        self.alignment: Alignment | None = None
        # By relation of beliefs, where its atoms that are present lie in the flattened input.
        self.places: dict[Relation, Index] = {}
        if options.get("lengths") is None:
            return

        self.theory = theory._with_lengths()._with_items()
        if (
            not isinstance(data, Mapping)
            or any(map(callable, data.values()))
            or {"missing", "missing_for"} & {*options}
        ):
            raise UsageError(
                "lengths= is for a mapping of padded arrays, without missing="
                "\n  help: split a table into its sequences with `congruo.read_split`"
            )
        arrays = {own: to_numpy(data[key], f"`{own.name}`") for own, key in by_relation(theory, data)}
        shapes = {own: array.shape for own, array in arrays.items()}
        self.alignment = Alignment(theory, shapes, options["lengths"], 1)

        # The atoms at the padding are skipped. No grounding mentions them, so none is dropped.
        self.options = {**options, "missing": "skip"}
        self.data = {key: value for key, value in data.items() if not any(key in own.names for own in arrays)}
        self.data[self.theory.relations[-1].name] = self.alignment.present
        for relation, array in arrays.items():
            if relation.given:
                places, present = self.alignment.places(relation)
                self.data[relation.name] = np.where(present, array.reshape(-1)[places], 0)
            else:
                self.places[relation], offsets = self.alignment.listed(relation)
                values = array.reshape(-1)[self.places[relation]]
                self.data[relation.name] = Listed(self.alignment.aligned_shape(relation), values, offsets)

    def beliefs(self, *, keep_wide: bool = False) -> Beliefs:
        return tabulated(self.theory, self.data, self.options, keep_wide=keep_wide)

    def restored(self, beliefs: Beliefs) -> Beliefs:
        """Padded as the data was, with 0."""
        if self.alignment is None:
            return with_facts(beliefs, self.theory)
        tables = {}
        for relation in (own for own in self.places if own.name in beliefs):
            values = beliefs._at(relation.name, self.data[relation.name].offsets)
            offsets = self.places[relation].view(np.uint64)
            tables[relation.name] = Table(list(self.alignment.shapes[relation]), values, offsets, False)

        # The padding is unlisted, so a frame has no rows for it.
        objects = {sort: names for sort, names in beliefs.objects.items() if sort != self.alignment.sort}
        return with_facts(Beliefs(tables, objects, 0.0, None, beliefs.notes), self.theory)


def _positions(lengths: Any, items: int, padded: int) -> Any:
    """By item and position, whether the item has it."""
    if lengths.shape == (items,) and np.isin(lengths, range(1, padded + 1)).all():
        return np.arange(padded) < lengths[:, None]
    if lengths.shape == (items, padded) and np.isin(lengths, (0, 1)).all() and lengths.any(1).all():
        return lengths != 0
    raise DataError(
        f"`lengths` of shape {list(lengths.shape)} do not fit {items} items that are padded to {padded}"
        f"\n  help: give each item a length from 1 to {padded}, or a row of 0 and 1 with at least one 1"
    )
