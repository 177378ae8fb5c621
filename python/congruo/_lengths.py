"""A padded batch of sequences, as one batch for each length."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from congruo._arrays import to_numpy
from congruo._errors import DataError, UsageError
from congruo._inputs import Inputs
from congruo._operations import Index, Operations


class Ragged:
    """The input of a call with `lengths`: each item's number of positions, or a mask of those that it has."""

    def __init__(self, inputs: Inputs, logits: Any, mask: Any, lengths: Any, ops: Operations) -> None:
        if len(inputs.theory.open_ranges) != 1 or inputs.labels is not None:
            raise UsageError("`lengths` needs a theory with one open range\n  help: declare `sort Position = 0..`")
        if mask is not None:
            raise UsageError("`lengths` and `mask` do not go together\n  help: give one of them")
        (self.sort,) = inputs.theory.open_ranges
        self.inputs, self.ops = inputs, ops
        self.keys = inputs.keys(logits)
        self.arrays = [ops.array(own) for own in inputs.order(logits)]

        batch = inputs.batch([own.shape for own in self.arrays])
        axes = [
            size
            for relation, array in zip(inputs.relations, self.arrays, strict=True)
            for sort, size in zip(relation.sorts, array.shape[array.ndim - len(relation.sorts) :], strict=True)
            if sort == self.sort
        ]
        if not batch or len(set(axes)) != 1:
            raise DataError(f"`lengths` needs a batch axis, and one padded length along `{self.sort}`")
        self.kept = _positions(to_numpy(lengths, "`lengths`"), batch[0], axes[0])

    def groups(self) -> Iterator[tuple[Index, dict[str, Index]]]:
        """For each length, its items and where each relation's atoms lie in the flattened input."""
        lengths = self.kept.sum(1)
        for length in np.unique(lengths):
            items = np.flatnonzero(lengths == length)
            positions = self.kept[items].nonzero()[1].reshape(len(items), length)
            pairs = zip(self.inputs.relations, self.arrays, strict=True)
            yield items, {self.keys[own.name]: self._places(own.sorts, array, items, positions) for own, array in pairs}

    def _places(self, sorts: tuple[str, ...], array: Any, items: Index, positions: Index) -> Index:
        is_batched = array.ndim > len(sorts)
        places: Index = items * is_batched
        for sort, size in zip(sorts, array.shape[is_batched:], strict=True):
            along = positions if sort == self.sort else np.arange(size)[None]
            places = places[..., None] * size + np.expand_dims(along, tuple(range(1, places.ndim)))
        return places

    def _taken(self, places: Mapping[str, Index]) -> dict[str, Any]:
        pairs = zip(places.items(), self.arrays, strict=True)
        return {key: array.reshape(-1)[own] for (key, own), array in pairs}

    def losses(self, unreduced: Callable[[dict[str, Any]], Any]) -> Any:
        """Each item's loss."""
        groups = list(self.groups())
        losses = self.ops.xp.concatenate([unreduced(self._taken(places)) for _, places in groups])
        return losses[np.argsort(np.concatenate([items for items, _ in groups]))]

    def beliefs(self, conditioned: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
        """Padded as the logits were, with 0."""
        places = [own for _, own in self.groups()]
        found = [conditioned(self._taken(own)) for own in places]
        padded = {}
        for key, array in zip(places[0], self.arrays[: self.inputs.learned], strict=False):
            filled = np.concatenate([own[key].reshape(-1) for own in places])
            sources = np.full(math.prod(array.shape), len(filled))
            sources[filled] = np.arange(len(filled))
            parts = [own[key].reshape(-1) for own in found]
            flat = self.ops.xp.concatenate([*parts, self.ops.like(np.zeros(1), parts[0])])
            padded[key] = flat[sources].reshape(array.shape)
        return padded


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
