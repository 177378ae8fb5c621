"""A circuit as gathers and sums of whole layers, so that a framework can run it on any device and differentiate it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from congruo import _native
from congruo._counts import Counts
from congruo._operations import NEVER, Index, Operations
from congruo._subsets import Subsets

LAYER_COST = 300
"""A rough price for starting a layer's operations, in numbers gathered for each item of a batch."""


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


class Layered:
    """Arrays here have a row for each input or node, and a column for each item. Weights are logarithms."""

    def __init__(self, exported: _native._Exported, inputs: int, draws: Sequence[Sequence[int]]) -> None:
        constants, blocks, trees, orders, (counted, gates, roots), trace = exported
        logits = np.array(constants)
        # The first constant stands for the variables that are no atoms, which weigh 1 either way.
        self.constants = [np.maximum(-np.logaddexp(0, sign * logits), NEVER)[:, None] for sign in (1, -1)]
        self.constants[0][0] = self.constants[1][0] = 0
        self.draws = [np.array([draw for draw in draws if len(draw) == size]) for size in sorted(set(map(len, draws)))]
        self.outcomes = [draw.reshape(-1) for draw in self.draws]
        # The weights are those of the inputs as coins, of the constants, and of the outcomes of draws.
        source = np.arange(inputs + len(constants))
        outcomes = np.concatenate([np.zeros(0, np.int64), *self.outcomes])
        source[outcomes] = len(source) + np.arange(len(outcomes))
        self.source, self.blocks = source[:inputs], []
        free = np.ones(len(source) + len(outcomes))
        for count, slots, layers in blocks:
            free[source[slots]] = 0
            by_var = source[np.reshape(slots, (-1, count)).T]
            tested = by_var[[var for var, _, _ in layers]]
            self.blocks.append((tested, [(np.array(low), np.array(high)) for _, low, high in layers]))
        self.trees = []
        for is_false, slots, levels in trees:
            free[source[slots]] = 0
            # The weights when false come before those when true.
            by_value = source[np.reshape(slots, (-1, len(is_false))).T] + len(free) * ~np.array(is_false)[:, None]
            tree = [Level.of(by_value, *level) for level in levels]
            self.trees.append((np.concatenate([level.slots.reshape(-1) for level in tree]), tree))
        self.orders = []
        for order in orders:
            # By object or pair, state and atom: a slot, and whether the atom is true.
            states = [np.array(own, np.int64).reshape(len(own), len(own[0]), -1, 2) for own in order]
            for own in states:
                free[source[own[..., 0]]] = 0
            self.orders.append(Subsets(*(source[own[..., 0]] + len(free) * own[..., 1] for own in states)))
        self.counts = None
        if roots:
            nodes, read = np.array(counted).T
            free[source[read]] = 0
            self.counts = Counts(nodes, np.stack([source[read], source[read] + len(free)], 1), gates, roots)
        self.trace = None
        if trace and trace[1]:
            variables = [[source[slot] + len(free) * (not is_false) for slot, is_false in own] for own in trace[0]]
            free[np.concatenate(variables) % len(free)] = 0
            coins = Coins(variables)
            tree = [Level.of(np.arange(coins.values)[:, None], *level) for level in trace[1]]
            self.trace = coins, np.concatenate([level.slots.reshape(-1) for level in tree]), tree
        self.free = free[self.source, None]
        self.copies: dict[object, Any] = {}

    @property
    def depth(self) -> int:
        return sum(len(layers) for _, layers in self.blocks) + sum(len(levels) for _, levels in self.trees)

    def cost(self) -> int:
        """Of a pass over a usual batch, in numbers gathered for one item."""
        in_blocks = sum(2 * len(low) * slots.shape[1] for slots, layers in self.blocks for low, _ in layers)
        in_trees = sum(own.slots.size * own.children.shape[2] for _, levels in self.trees for own in levels)
        steps, in_counts = self.counts.cost() if self.counts else (0, 0)
        return LAYER_COST * (self.depth + steps) + in_blocks + in_trees + in_counts

    def _weights(self, logits: Any, ops: Operations) -> tuple[Any, Any]:
        """When false, and when true."""
        xp, logits = ops.xp, ops.xp.clip(logits, NEVER, -NEVER)
        low, high = (ops.like(own, logits) + xp.zeros_like(logits.sum(0)) for own in self.constants)
        shares = [
            ops.ln_softmax(ops.take(logits, flat, self.copies).reshape(*draw.shape, -1)).reshape(draw.size, -1)
            for draw, flat in zip(self.draws, self.outcomes, strict=True)
        ]
        return (
            xp.concatenate([ops.ln_sigmoid(-logits), low, *map(xp.zeros_like, shares)]),
            xp.concatenate([ops.ln_sigmoid(logits), high, *shares]),
        )

    def _ln_chance(self, low: Any, high: Any, ops: Operations) -> Any:
        xp, total = ops.xp, low[0] * 0
        for slots, layers in self.blocks:
            nodes = ops.like(np.array([NEVER, 0]).reshape(2, 1, 1), low)
            # One gather serves all the layers, since the gradient of each gather is as large as all the weights.
            lows, highs = ops.take(low, slots, self.copies), ops.take(high, slots, self.copies)
            for (when_false, when_true), if_false, if_true in zip(layers, lows, highs, strict=True):
                a = ops.take(nodes, when_false, self.copies) + if_false
                b = ops.take(nodes, when_true, self.copies) + if_true
                # The second derivative of `logaddexp` is NaN where one side is far the smaller.
                top = ops.fixed(xp.maximum(a, b))
                nodes = top + xp.log(xp.exp(a - top) + xp.exp(b - top))
            total = total + nodes[1].sum(0)
        for slots, levels in self.trees:
            weights = ops.take(xp.concatenate([low, high]), slots, self.copies)
            total = total + self._ln_weight(levels, weights, ops).sum(0)
        if self.trace:
            coins, slots, levels = self.trace
            sides, ln_total = coins.ln_sides(xp.concatenate([low, high]), ops, self.copies)
            total = total + ln_total + self._ln_weight(levels, ops.take(sides, slots, self.copies), ops)[0]
        for special in filter(None, [*self.orders, self.counts]):
            total = total + special.ln_weight(xp.concatenate([low, high]), ops, self.copies)
        return total

    def _ln_weight(self, levels: Sequence[Level], weights: Any, ops: Operations) -> Any:
        """Of a junction tree, in each row. `weights` are those of one level's slots after another."""
        xp, rows = ops.xp, levels[0].slots.shape[-1]
        constants = ops.like(np.array([NEVER, 0]).repeat(rows).reshape(2, rows, 1), weights) + xp.zeros_like(weights[0])
        found: list[Any] = []
        by_level = ops.split(weights, [level.slots.size for level in levels])
        for (sources, slots, children), own in zip(levels, by_level, strict=True):
            pool = xp.concatenate([constants, *(found[source] for source in sources)])
            terms = own.reshape(*slots.shape, -1) + ops.take(pool, children, self.copies).sum(2)
            found.append(ops.ln_sum(terms))
        return found[-1][0]

    def losses(self, logits: Any, ops: Operations) -> Any:
        return -self._ln_chance(*self._weights(logits, ops), ops)

    def marginals(self, logits: Any, ops: Operations) -> Any:
        """Every path tests every variable, so the slope of ln Γ by a true side's weight is that side's probability."""
        low, high = self._weights(logits, ops)
        slopes = ops.grad(lambda high: self._ln_chance(low, high, ops).sum())(high)
        own, tested = (ops.take(array, self.source, self.copies) for array in (high, slopes))
        return ops.xp.clip(tested + ops.like(self.free, own) * ops.xp.exp(own), 0, 1)
