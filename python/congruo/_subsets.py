"""The weight of a linear order as a framework's own operations: a pass over the subsets of its objects, by size."""

from __future__ import annotations

from typing import Any

import numpy as np

from congruo._operations import Index, Operations


class Subsets:
    """Arrays here have a last axis for the items. Weights are logarithms."""

    def __init__(self, alone: Index, ahead: Index) -> None:
        """By object, or by pair of different objects, and then by state and atom: the place of a weight."""
        self.alone, self.ahead = alone, ahead
        size = len(alone)
        # Nothing reads the diagonal of the matrix of pairs, so any pair can stand there.
        self.pairs = np.maximum(np.cumsum(~np.eye(size, dtype=bool)) - 1, 0)

        sets = np.arange(1 << size)
        members = np.stack([sets >> own & 1 == 1 for own in range(size)], 1)
        counts = members.sum(1)
        ranks = np.zeros_like(sets)
        # For each size: the members of each set, and for each set of one more, the ways to reach it.
        self.levels: list[tuple[Any, Index]] = []
        for count in range(size):
            smaller, larger = sets[counts == count], sets[counts == count + 1]
            ranks[smaller] = np.arange(len(smaller))
            last = members[larger].nonzero()[1].reshape(len(larger), -1)
            self.levels.append((members[smaller].astype(np.float32), ranks[larger[:, None] ^ 1 << last] * size + last))

    def ln_weight(self, weights: Any, ops: Operations, copies: dict[object, Any]) -> Any:
        size, items = len(self.alone), weights.shape[-1]
        alone, ahead = (ops.ln_sum(ops.take(weights, own, copies).sum(2)) for own in (self.alone, self.ahead))
        ahead = ops.take(ahead, self.pairs, copies).reshape(size, size * items)

        # A set's weight is that of its orders. An object that comes next has all the set ahead of it.
        found = alone.sum(0)[None]
        for members, ways in self.levels:
            longer = found[:, None] + (ops.lasting(members, ahead, copies) @ ahead).reshape(-1, size, items)
            found = ops.ln_sum(ops.take(longer.reshape(-1, items), ways, copies))
        return found[0]
