"""The proxy loss and its gradient as a framework's own operations, which stay on the device of the logits.

The native layer lists a theory's groundings by the circuit that they share. Here they are taken in blocks, forwards and
backwards, so that memory follows the input. Probabilities are kept as logarithms, of p and of q apart: nothing
underflows, and nothing cancels. The last axis of every array is the batch.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from congruo._operations import Operations

BLOCK = 2**25
"""About how many numbers the arrays of one block have in all."""
DEPTH = 128
"""The most layers of a circuit. Each takes a few operations, however narrow it is."""
HUGE = 1e30
"""Finite logits are cut off here, so that sums of them stay finite."""
SURE = 1e34
"""What stands for an infinite logit. No sum of finite ones comes near it."""
LN_HALF = -math.log(2)


class Device(NamedTuple):
    """The framework, an array that says where to work and in what precision, and the constants that are there."""

    ops: Operations
    model: Any
    copies: dict[object, Any]

    def __call__(self, constant: Any) -> Any:
        return self.ops.lasting(constant, self.model, self.copies)


def ln_sum(xp: Any, terms: Any) -> tuple[Any, Any]:
    """The logarithm of a sum over the second axis, and each term's share of it."""
    top = xp.amax(terms, 1)
    top = xp.where(top == -math.inf, 0.0, top)
    powers = xp.exp(terms - top[:, None])
    total = powers.sum(1)
    return top + xp.log(total), powers / xp.clip(total, 1, None)[:, None]


class Diagram:
    """A circuit in layers. Its values are 0, 1, and then each layer's nodes; its weights are two for each leaf."""

    def __init__(self, nodes: Sequence[Sequence[Sequence[int]]], roots: Sequence[int]) -> None:
        depths = [0, 0]
        for edges in nodes:
            depths.append(1 + max(depths[child] for _, child in edges))
        places = np.argsort(np.argsort(depths, kind="stable"))
        by_depth: list[list[Sequence[Sequence[int]]]] = [[] for _ in range(max(depths))]
        for edges, depth in zip(nodes, depths[2:], strict=True):
            by_depth[depth - 1].append(edges)

        self.roots = places[list(roots)]
        self.leaves = np.array(sorted({weight // 2 for edges in nodes for weight, _ in edges}), np.int64)
        self.layers = []
        for layer in by_depth:
            # The spare edges lead to 0.
            width = max(map(len, layer))
            padded = np.array([[*edges, *[(edges[0][0], 0)] * (width - len(edges))] for edges in layer])
            weights = 2 * np.searchsorted(self.leaves, padded[..., 0] // 2) + padded[..., 0] % 2
            self.layers.append((weights, places[padded[..., 1]]))
        self.size = 4 * len(self.leaves) + 2 * len(depths) + sum(3 * weights.size for weights, _ in self.layers)

    def forwards(self, weights: Any, zeros: Any, on: Device) -> tuple[Any, list[Any]]:
        """The logarithms of the roots, and by layer each edge's share of its node."""
        xp = on.ops.xp
        values, shares = xp.stack([zeros - math.inf, zeros]), []
        for own, children in self.layers:
            layer, share = ln_sum(xp, weights[on(own)] + values[on(children)])
            values = xp.concatenate([values, layer])
            shares.append(share)
        return values[on(self.roots)], shares

    def backwards(self, seeds: Any, shares: Sequence[Any], weights: Any, on: Device) -> Any:
        """From the derivatives by the logarithms of the roots to those by the logarithms of the weights."""
        ops, shape = on.ops, tuple(seeds.shape[1:])
        end = 2 + sum(len(own) for own, _ in self.layers)
        flows = ops.xp.zeros_like(ops.xp.broadcast_to(seeds[:1], (end, *shape)))
        flows, by_weight = ops.add_at(flows, on(self.roots), seeds), ops.xp.zeros_like(weights)
        for (own, children), share in zip(self.layers[::-1], shares[::-1], strict=True):
            along = (flows[end - len(own) : end, None] * share).reshape(-1, *shape)
            by_weight = ops.add_at(by_weight, on(own).reshape(-1), along)
            flows = ops.add_at(flows, on(children).reshape(-1), along)
            end -= len(own)
        return by_weight


class Term:
    """The groundings of one form: an array of them, with an axis for each variable or else one for the list."""

    sizes: Sequence[int]

    def __init__(self, form: tuple[Any, Any, float]) -> None:
        self.counted, self.body, self.strength = Diagram(*form[0]), Diagram(*form[1]), form[2]

    def gather(self, table: Any, diagram: Diagram, objects: Sequence[Any], zeros: Any, on: Device) -> Any:
        """The rows of `table` that are the diagram's weights at these groundings."""
        raise NotImplementedError

    def scatter(self, table: Any, by_weight: Any, objects: Sequence[Any], on: Device) -> Any:
        """Adds to the rows that `gather` reads for the body."""
        raise NotImplementedError

    def sentences(self, objects: Sequence[Any], on: Device) -> Any:
        """By the first axis."""
        raise NotImplementedError

    def left_out(self, objects: Sequence[Any]) -> list[Any]:
        return []

    def each_block(self, step: Any, state: Any, on: Device) -> Any:
        """Calls `step` with the state, each variable's objects, zeros in the block's shape, and where it counts."""
        xp, items = on.ops.xp, on.model.shape[-1]
        room, block = max(1, BLOCK // (items * (self.body.size + self.counted.size))), [1] * len(self.sizes)
        for place, axis in enumerate(np.argsort(self.sizes)):
            block[axis] = max(1, min(self.sizes[axis], int(room ** (1 / (len(block) - place)) + 1e-9)))
            room //= block[axis]
        counts = [-(-size // own) for size, own in zip(self.sizes, block, strict=True)]

        def one(number: Any, state: Any) -> Any:
            objects, outside = [], []
            for axis, (size, own) in enumerate(zip(self.sizes, block, strict=True)):
                first = number // math.prod(counts[axis + 1 :]) % counts[axis] * own
                along = (on.ops.arange(own, on.model) + first).reshape(
                    [own if at == axis else 1 for at in range(len(block))]
                )
                objects.append(xp.clip(along, 0, size - 1))
                outside.append(along >= size)

            zeros = xp.broadcast_to(xp.zeros_like(on.model[0]), (*block, items))
            counts_here = ~functools.reduce(xp.logical_or, outside + self.left_out(objects))[..., None]
            if self.counted.layers:
                weights = self.gather(state.table, self.counted, objects, zeros, on)
                counts_here = counts_here & (self.counted.forwards(weights, zeros, on)[0][0] > LN_HALF)
            return step(state, objects, zeros, counts_here)

        return on.ops.loop(math.prod(counts), one, state)

    def count(self, state: State, on: Device) -> State:
        def step(state: State, objects: Sequence[Any], zeros: Any, counts: Any) -> State:
            by_first = on.ops.xp.where(counts, zeros + 1, zeros).reshape(len(zeros), -1, zeros.shape[-1]).sum(1)
            own = on.ops.add_at(on.ops.xp.zeros_like(state.total), self.sentences(objects, on), by_first)
            return state.plus(own, on.ops.xp)

        counted: State = self.each_block(step, state, on)
        return counted

    def score(self, state: State, scales: Any, on: Device) -> State:
        """`scales` has the weight in the loss of each sentence's groundings."""
        xp = on.ops.xp

        def step(state: State, objects: Sequence[Any], zeros: Any, counts: Any) -> State:
            weights = self.gather(state.table, self.body, objects, zeros, on)
            (holds, fails), shares = self.body.forwards(weights, zeros, on)
            holds = xp.where(holds < -SURE / 2, -math.inf, holds)
            ln_p, ln_q = holds, fails + math.log(self.strength)
            if self.strength < 1:
                ln_p = xp.logaddexp(holds + math.log(self.strength), zeros + math.log1p(-self.strength))
            losses = xp.where(ln_q < LN_HALF, -xp.log1p(-xp.exp(xp.clip(ln_q, None, LN_HALF))), -ln_p)

            scale = scales[self.sentences(objects, on)].reshape(len(zeros), *[1] * (zeros.ndim - 2), -1)
            state = state.plus(xp.where(counts, scale * losses, zeros).reshape(-1, zeros.shape[-1]).sum(0), xp)
            if state.slopes is None or not self.body.layers:
                return state

            # The derivatives of the larger of p and q would nearly cancel, so each goes back through the smaller.
            by_p, counts = holds < LN_HALF, counts & (ln_p != -math.inf)
            seed = xp.where(counts, scale * self.strength * xp.exp(xp.where(by_p, holds, fails) - ln_p), zeros)
            seeds = xp.stack([xp.where(by_p, -seed, zeros), xp.where(by_p, zeros, seed)])
            by_weight = self.body.backwards(seeds, shares, weights, on)
            return state._replace(slopes=self.scatter(state.slopes, by_weight, objects, on))

        scored: State = self.each_block(step, state, on)
        return scored


class State(NamedTuple):
    """What the blocks read and add to."""

    table: Any
    """By slot, the logarithms of the belief and of the disbelief."""
    slopes: Any
    """The derivatives by those, if they are wanted."""
    total: Any
    error: Any
    """What rounding has added to the total. There may be too many blocks to ignore it."""

    def plus(self, term: Any, xp: Any) -> State:
        """Kahan's summation."""
        term = term - self.error
        total = self.total + term
        return self._replace(total=total, error=xp.where(xp.isfinite(total), (total - self.total) - term, 0.0))


class Listed(Term):
    def __init__(self, form: tuple[Any, Any, float], slots: Any, sentences: Any) -> None:
        super().__init__(form)
        self.sizes, self.owners = [len(sentences)], sentences.astype(np.int64)
        by_leaf = slots.astype(np.int64).reshape(len(sentences), -1).T
        self.slots = {id(own): by_leaf[own.leaves] for own in (self.counted, self.body)}

    def gather(self, table: Any, diagram: Diagram, objects: Sequence[Any], zeros: Any, on: Device) -> Any:
        pairs = table[on(self.slots[id(diagram)])[:, objects[0]]]
        return on.ops.xp.swapaxes(pairs, 1, 2).reshape(2 * len(diagram.leaves), *zeros.shape)

    def scatter(self, table: Any, by_weight: Any, objects: Sequence[Any], on: Device) -> Any:
        pairs = on.ops.xp.swapaxes(by_weight.reshape(-1, 2, *by_weight.shape[1:]), 1, 2)
        slots = on(self.slots[id(self.body)])[:, objects[0]]
        return on.ops.add_at(table, slots.reshape(-1), pairs.reshape(-1, *table.shape[1:]))

    def sentences(self, objects: Sequence[Any], on: Device) -> Any:
        return on(self.owners)[objects[0]]


class Box(Term):
    """Every assignment of some variables. An atom is read once for a block, and broadcast along the others."""

    def __init__(self, form: tuple[Any, Any, float], sentence: int, sizes: list[int], slots: Any, unequal: Any) -> None:
        super().__init__(form)
        self.sentence, self.sizes, self.slots, self.unequal = sentence, sizes or [1], slots, unequal

    def _slots(self, leaf: int, objects: Sequence[Any]) -> Any:
        first, strides = self.slots[leaf]
        constant = objects[0][:1] * 0 + first
        return sum((stride * own for stride, own in zip(strides, objects, strict=False) if stride), constant)

    def gather(self, table: Any, diagram: Diagram, objects: Sequence[Any], zeros: Any, on: Device) -> Any:
        pairs = [table[self._slots(leaf, objects)] for leaf in diagram.leaves]
        rows = [on.ops.xp.broadcast_to(pair[..., side, :], zeros.shape) for pair in pairs for side in (0, 1)]
        return on.ops.xp.stack(rows) if rows else None

    def scatter(self, table: Any, by_weight: Any, objects: Sequence[Any], on: Device) -> Any:
        for place, leaf in enumerate(self.body.leaves):
            slots, pair = self._slots(leaf, objects), by_weight[2 * place : 2 * place + 2]
            if unread := tuple(1 + axis for axis, size in enumerate(slots.shape) if size == 1):
                pair = pair.sum(unread)
            rows = on.ops.xp.swapaxes(pair.reshape(2, -1, table.shape[-1]), 0, 1)
            table = on.ops.add_at(table, slots.reshape(-1), rows)
        return table

    def sentences(self, objects: Sequence[Any], on: Device) -> Any:
        return objects[0].reshape(-1) * 0 + self.sentence

    def left_out(self, objects: Sequence[Any]) -> list[Any]:
        variables, constants = self.unequal
        return [objects[a] == objects[b] for a, b in variables] + [objects[a] == own for a, own in constants]


class Comparisons:
    """The atoms of one comparison of numbers."""

    def __init__(self, allows: Sequence[bool], tokens: Sequence[str], constants: Sequence[float], places: Any) -> None:
        self.allows, self.tokens, self.places = allows, tokens, places
        taking = [token for token in tokens if token in ("constant", "fact")]
        columns = np.reshape(constants, (len(places), len(taking))).T
        self.operands = [
            column.astype(np.int64) if token == "fact" else column[:, None].copy()
            for token, column in zip(taking, columns, strict=True)
        ]

    def evaluate(self, facts: Any, on: Device) -> Any:
        xp, operands = on.ops.xp, iter(self.operands)
        operators = {
            "+": xp.add,
            "-": xp.subtract,
            "*": xp.multiply,
            "div": lambda a, b: xp.round((a - xp.remainder(a, b)) / b),
            "mod": xp.remainder,
        }
        stack: list[Any] = []
        for token in self.tokens:
            if token in operators:
                stack[-2:] = [operators[token](*stack[-2:])]
            elif token == "abs":
                stack[-1] = abs(stack[-1])
            else:
                stack.append(facts[on(next(operands))] if token == "fact" else on(next(operands)))

        a, b = stack
        orders = [own for own, is_allowed in zip((a < b, a == b, a > b), self.allows, strict=True) if is_allowed]
        return functools.reduce(xp.logical_or, orders)


class Lowered:
    """From `congruo._native.Batched.export`."""

    def __init__(self, lists: Mapping[str, Any], width: int) -> None:
        self.terms = [*(Listed(*term) for term in lists["terms"]), *(Box(*box) for box in lists["boxes"])]
        self.is_too_deep = any(max(len(own.body.layers), len(own.counted.layers)) > DEPTH for own in self.terms)
        self.weights = np.array(lists["weights"])[:, None]
        self.fixed_counts = np.array(lists["fixed_counts"])[:, None]

        self.comparisons = [Comparisons(*own) for own in lists["comparisons"] if len(own[-1])]
        self.compared = np.argsort(np.concatenate([np.zeros(0, np.int64), *(own.places for own in self.comparisons)]))

        # Values are found for every logit as if it stood alone, and then for each softmax. These rows are the ones.
        self.softmaxes = [slots.astype(np.int64).reshape(-1, outcomes) for outcomes, slots in lists["softmaxes"]]
        outcomes = np.concatenate([np.zeros(0, np.int64), *(slots.reshape(-1) for slots in self.softmaxes)])
        self.rows = np.arange(width)
        self.rows[outcomes] = width + np.arange(len(outcomes))
        self.copies: dict[object, Any] = {}

    def truths(self, facts: Any, model: Any, ops: Operations) -> list[Any]:
        """The slots that follow the logits, up to those of the mask. `facts` are in the precision of `model`."""
        on = Device(ops, model, self.copies)
        truths = [] if facts is None else [facts != 0]
        if self.comparisons:
            truths.append(ops.xp.concatenate([own.evaluate(facts, on) for own in self.comparisons])[on(self.compared)])
        return truths

    def run(self, logits: Any, truths: list[Any], mask: Any, ops: Operations, derivatives: bool) -> tuple[Any, Any]:
        """Each item's loss, and its derivatives by the logits if they are wanted."""
        xp, on = ops.xp, Device(ops, logits, self.copies)
        logits = xp.where(xp.isinf(logits), xp.clip(logits, -SURE, SURE), xp.clip(logits, -HUGE, HUGE))
        # An outcome that is masked takes no share of its softmax.
        logits = logits if mask is None else xp.where(mask, logits, -4 * SURE)
        softmaxes = [Softmax(logits[on(slots)], on) for slots in self.softmaxes]
        beliefs = xp.stack([ops.ln_sigmoid(logits), ops.ln_sigmoid(-logits)], 1)
        beliefs = self._by_slot(beliefs, [own.logarithms() for own in softmaxes], on)

        truths = truths if mask is None else [*truths, mask]
        table = xp.concatenate([beliefs, *(self._crisp(ops.truths(own, logits), on) for own in truths)])
        zeros = xp.zeros_like(logits[0])
        counts = on(self.fixed_counts) + zeros
        state = State(table, None, counts, xp.zeros_like(counts))
        for term in self.terms:
            state = term.count(state, on) if term.counted.layers else state

        scales = on(self.weights) / xp.clip(state.total, 1, None)
        state = State(table, xp.zeros_like(table) if derivatives else None, zeros, zeros)
        for term in self.terms:
            state = term.score(state, scales, on)
        if not derivatives:
            return state.total, None

        by_belief, by_disbelief = state.slopes[: len(logits), 0], state.slopes[: len(logits), 1]
        slopes = by_belief * xp.exp(beliefs[:, 1]) - by_disbelief * xp.exp(beliefs[:, 0])
        pairs = zip(softmaxes, self.softmaxes, strict=True)
        slopes = self._by_slot(slopes, [own.slopes(by_belief[on(at)], by_disbelief[on(at)]) for own, at in pairs], on)
        return state.total, slopes if mask is None else xp.where(mask, slopes, 0.0)

    def _by_slot(self, alone: Any, by_softmax: Sequence[Any], on: Device) -> Any:
        flat = [own.reshape(-1, *alone.shape[1:]) for own in by_softmax]
        return on.ops.xp.concatenate([alone, *flat])[on(self.rows)] if flat else alone

    @staticmethod
    def _crisp(truths: Any, on: Device) -> Any:
        xp, zeros = on.ops.xp, on.ops.xp.zeros_like(on.model[0])
        return xp.stack([xp.where(truths, zeros, zeros - math.inf), xp.where(truths, zeros - math.inf, zeros)], 1)


class Softmax:
    """Categorical variables, with their outcomes along the second axis.

    The likeliest outcome is kept apart from its rivals, so that its disbelief keeps its digits.
    """

    def __init__(self, logits: Any, on: Device) -> None:
        xp = self.xp = on.ops.xp
        self.is_top = on.ops.arange(logits.shape[1], logits)[:, None] == xp.argmax(logits, 1)[:, None]
        shifted = logits - xp.amax(logits, 1)[:, None]
        rivals, self.among_rivals = ln_sum(xp, xp.where(self.is_top, -math.inf, shifted))
        total = xp.log1p(xp.exp(rivals))[:, None]

        self.ln_p = shifted - total
        self.p = xp.exp(self.ln_p)
        self.ln_q = xp.where(self.is_top, rivals[:, None] - total, xp.log1p(-xp.clip(self.p, None, 0.5)))

    def logarithms(self) -> Any:
        return self.xp.stack([self.ln_p, self.ln_q], 2)

    def slopes(self, by_ln_p: Any, by_ln_q: Any) -> Any:
        """The derivatives by the logits."""
        xp, p, q = self.xp, self.p, self.xp.exp(self.ln_q)

        def of_top(values: Any) -> Any:
            return xp.where(self.is_top, values, 0.0).sum(1)[:, None]

        pulls = xp.where(self.is_top, 0.0, by_ln_q * p / xp.clip(q, 0.5, None) - by_ln_p)
        from_top = of_top(by_ln_q * p) * self.among_rivals - of_top(by_ln_p) * xp.where(self.is_top, 0.0, p)
        return by_ln_p * q - by_ln_q * p + p * (pulls.sum(1)[:, None] - pulls) + from_top
