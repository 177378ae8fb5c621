"""A circuit as gathers and sums of whole layers, so that a framework can run it on any device and differentiate it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from congruo import _native
from congruo._counts import Counts
from congruo._operations import NEVER, Operations
from congruo._subsets import Subsets
from congruo._trees import Trace, Tree

LAYER_COST = 300
"""A rough price for starting a layer's operations, in numbers gathered for each item of a batch."""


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
            self.trees.append(Tree(by_value, levels))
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
            self.trace = Trace(variables, trace[1])
        self.free = free[self.source, None]
        self.copies: dict[object, Any] = {}

    @property
    def depth(self) -> int:
        """Of the diagrams and the trees. A trace is left out, since it is made only where there is no other circuit."""
        return sum(len(layers) for _, layers in self.blocks) + sum(len(tree.levels) for tree in self.trees)

    def cost(self) -> int:
        """Of a pass over a usual batch, in numbers gathered for one item."""
        in_blocks = sum(2 * len(low) * slots.shape[1] for slots, layers in self.blocks for low, _ in layers)
        in_trees = sum(tree.gathered() for tree in self.trees)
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
        for part in filter(None, [*self.trees, self.trace, *self.orders, self.counts]):
            total = total + part.ln_weight(xp.concatenate([low, high]), ops, self.copies)
        return total

    def losses(self, logits: Any, ops: Operations) -> Any:
        losses = -self._ln_chance(*self._weights(logits, ops), ops)
        # Rounding may have taken a loss of 0 below it. Its gradient still holds.
        return losses - ops.fixed(ops.xp.clip(losses, None, 0))

    def marginals(self, logits: Any, ops: Operations) -> Any:
        """Every path tests every variable, so the slope of ln Γ by a true side's weight is that side's probability."""
        low, high = self._weights(logits, ops)
        slopes = ops.grad(lambda high: self._ln_chance(low, high, ops).sum())(high)
        own, tested = (ops.take(array, self.source, self.copies) for array in (high, slopes))
        return ops.xp.clip(tested + ops.like(self.free, own) * ops.xp.exp(own), 0, 1)
