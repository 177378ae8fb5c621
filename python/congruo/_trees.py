"""A junction tree, or the trace of a search, as a framework's own operations: one sum for each level of its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from congruo._operations import NEVER, Index, Operations


class Level(NamedTuple):
    """Nodes of a junction tree that can be found together. Each is a sum of terms."""

    sources: list[int]
    """The earlier levels that it reads, after the constants 0 and 1."""
    slots: Index
    """By node, term and row, the place of a weight."""
    children: Index
    """By node, term and factor, a place among those nodes."""

    @classmethod
    def of(cls, slots: Index, sources: list[int], terms: int, factors: int, values: Any, children: Any) -> Level:
        return cls(sources, slots[np.reshape(values, (-1, terms))], np.reshape(children, (-1, terms, factors)))


class Tree:
    """Arrays here have a last axis for the items. Weights are logarithms."""

    def __init__(self, slots: Index, levels: Sequence[Any]) -> None:
        """`slots` has the place of a weight, by value and row. The `levels` are as a circuit exports them."""
        self.levels = [Level.of(slots, *level) for level in levels]
        self.slots = np.concatenate([level.slots.reshape(-1) for level in self.levels])

    def gathered(self) -> int:
        """How many numbers a pass gathers for one item."""
        return sum(level.slots.size * level.children.shape[2] for level in self.levels)

    def ln_weight(self, weights: Any, ops: Operations, copies: dict[object, Any]) -> Any:
        """Of all its rows together."""
        xp, rows = ops.xp, self.levels[0].slots.shape[-1]
        constants = ops.like(np.array([NEVER, 0]).repeat(rows).reshape(2, rows, 1), weights) + xp.zeros_like(weights[0])
        by_level = ops.split(ops.take(weights, self.slots, copies), [level.slots.size for level in self.levels])

        found: list[Any] = []
        for (sources, slots, children), own in zip(self.levels, by_level, strict=True):
            pool = xp.concatenate([constants, *(found[source] for source in sources)])
            terms = own.reshape(*slots.shape, -1) + ops.take(pool, children, copies).sum(2)
            found.append(ops.ln_sum(terms))
        return found[-1][0].sum(0)


class Coins:
    """Variables as independent coins, one for each value but the last. The first true coin picks its value."""

    def __init__(self, variables: Sequence[Sequence[int]]) -> None:
        """By variable and value, the place of a weight."""
        width = max(map(len, variables))
        # Each value with those after it. Place -1 is padding.
        rows = [[*own[at:], *[-1] * (width - len(own) + at)] for own in variables for at in range(len(own))]
        self.rests = np.array(rows)
        self.places = self.rests[:, 0].copy()
        self.coins = np.flatnonzero(self.rests[:, 1] >= 0)
        self.after = self.coins + 1
        self.firsts = np.cumsum([0, *map(len, variables[:-1])])
        self.values = 1 + 2 * len(self.coins)

    def ln_sides(self, weights: Any, ops: Operations, copies: dict[object, Any]) -> tuple[Any, Any]:
        """The logarithms of 1 and of each coin's two chances, and of the weight of all the worlds."""
        xp, one = ops.xp, ops.xp.zeros_like(weights[:1])
        rests = ops.ln_sum(ops.take(xp.concatenate([weights, one + NEVER]), self.rests, copies))
        both = ops.take(rests, self.coins, copies)
        if_true = ops.take(ops.take(weights, self.places, copies), self.coins, copies)
        sides = xp.stack([ops.take(rests, self.after, copies) - both, if_true - both], 1)
        return xp.concatenate([one, sides.reshape(-1, weights.shape[-1])]), ops.take(rests, self.firsts, copies).sum(0)


class Trace:
    """The trace of a counting search, which is a tree over coins."""

    def __init__(self, variables: Sequence[Sequence[int]], levels: Sequence[Any]) -> None:
        self.coins = Coins(variables)
        self.tree = Tree(np.arange(self.coins.values)[:, None], levels)

    def ln_weight(self, weights: Any, ops: Operations, copies: dict[object, Any]) -> Any:
        sides, ln_total = self.coins.ln_sides(weights, ops, copies)
        return ln_total + self.tree.ln_weight(sides, ops, copies)
