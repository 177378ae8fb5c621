"""The weight of formulas that read no atom twice, as a framework's own operations.

Each gate asks how many of its parts hold. The distribution of that count is a product of polynomials, found by Fourier
transforms. These round away a tail, so the odds are first tilted until the wanted counts are the likely ones.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from congruo._operations import NEVER, Index, Operations

Gate = tuple[int, int, int, list[int]]
"""A node, the least and the most of its parts that may hold, and those parts.

A part is a literal: twice a node's number, and one more if the node must be true.
"""

PADDING = 0
"""A literal that never holds."""
ABSENT = 1e7 * NEVER
"""The weight of a term that is not there. It is below that of a count which infinite logits rule out."""


class Range(NamedTuple):
    """Consecutive counts that give a gate one value. A false gate may have two such."""

    literal: int
    is_second: bool
    least: int
    most: int
    parts: list[int]


class Layer(NamedTuple):
    """Ranges that can be weighed together."""

    terms: Index
    """By truth, range and part: the places of the two weights whose sum is that of the part."""
    least: Any
    most: Any


class Counts:
    """Weights are logarithms, with a last axis for the items."""

    def __init__(self, nodes: Index, places: Index, gates: Sequence[Gate], roots: Sequence[int]) -> None:
        """`nodes` are the atoms' nodes, and `places` those of their weights when false and when true."""
        self.places = places.reshape(-1)
        # The known weights are 0, 1, those of the atoms, and then those of each layer.
        terms = np.zeros((2 * max([nodes.max(), *(gate[0] for gate in gates)]) + 2, 2), np.int64)
        terms[PADDING ^ 1, 0] = 1
        terms[np.stack([2 * nodes, 2 * nodes + 1], 1).reshape(-1), 0] = 2 + np.arange(places.size)
        known = 2 + places.size

        self.layers = []
        for (_, width), ranges in sorted(_ranges(gates, set(roots)).items()):
            parts = np.array([own.parts + [PADDING] * (width - len(own.parts)) for own in ranges])
            ends = np.array([(own.least, own.most) for own in ranges], np.float64)[..., None, None]
            self.layers.append(Layer(terms[np.stack([parts ^ 1, parts])].reshape(-1, 2), ends[:, 0], ends[:, 1]))
            for place, own in enumerate(ranges, known):
                terms[own.literal, int(own.is_second)] = place
            known += len(ranges)
        self.roots = terms[list(roots)]

    def cost(self) -> tuple[int, int]:
        """About how many steps follow one another, and how many numbers they take for each item."""
        sizes = [(len(own.terms), (len(own.terms) // len(own.least)).bit_length()) for own in self.layers]
        return sum(10 + 2 * levels for _, levels in sizes), sum(2 * size * levels for size, levels in sizes)

    def ln_weight(self, weights: Any, ops: Operations, copies: dict[object, Any]) -> Any:
        xp = ops.xp
        constants = ops.like(np.array([[ABSENT], [0]]), weights) + xp.zeros_like(weights[0])
        known = xp.concatenate([constants, ops.take(weights, self.places, copies)])
        for terms, least, most in self.layers:
            parts = ops.ln_sum(ops.take(known, terms, copies)).reshape(2, len(least), -1, weights.shape[-1])
            low, high = xp.swapaxes(parts, 2, 3)
            ends = (ops.lasting(own, weights, copies) for own in (least, most))
            known = xp.concatenate([known, _ln_between(low, high, *ends, ops=ops)])
        return ops.ln_sum(ops.take(known, self.roots, copies)).sum(0)


def _ranges(gates: Sequence[Gate], roots: set[int]) -> dict[tuple[int, int], list[Range]]:
    """By height above the atoms, and by number of parts, which is padded to a power of two."""
    heights: dict[int, int] = {}
    found = defaultdict(list)
    for node, least, most, parts in gates:
        heights[node] = 1 + max(heights.get(part // 2, 0) for part in parts)
        width = 1 << (len(parts) - 1).bit_length()
        for own in (
            Range(2 * node + 1, False, least, most, parts),
            Range(2 * node, False, 0, least - 1, parts),
            Range(2 * node, True, most + 1, len(parts), parts),
        ):
            if own.least <= own.most and own.literal ^ 1 not in roots:
                found[heights[node], width].append(own)
    return found


def _ln_between(low: Any, high: Any, least: Any, most: Any, *, ops: Operations) -> Any:
    """The weight of the counts from `least` to `most`. `low` and `high` are by range, item and part."""
    xp = ops.xp
    pivot, shift = _tilt(ops.fixed(high - low), least, most, ops)
    logits, tilt = high - low - pivot + shift, shift - pivot
    chances = _distribution(logits, ops)

    counts = ops.like(ops.arange(chances.shape[-1], chances), chances)
    edge = xp.where(tilt > 0, least, most)
    untilted = xp.exp(xp.where((least <= counts) & (counts <= most), tilt * (edge - counts), NEVER))
    share = (chances * untilted).sum(-1) / chances.sum(-1)

    # The tilt is undone from each part's likelier side, so that a large one does not swamp the other terms.
    is_likely = logits > 0
    totals = xp.where(is_likely, high, low) - ops.ln_sigmoid(xp.where(is_likely, logits, -logits))
    excess = is_likely.sum(-1) - edge[..., 0]
    return totals.sum(-1) + tilt[..., 0] * excess + xp.log(share)


def _tilt(logits: Any, least: Any, most: Any, ops: Operations) -> tuple[Any, Any]:
    """A logit to take from all, and a small shift to add, after which the mean count is within a half of the range."""
    xp, width = ops.xp, logits.shape[-1]

    def mean(own: Any) -> Any:
        return xp.exp(ops.ln_sigmoid(own)).sum(-1)[..., None]

    start = mean(logits)
    target = xp.clip(start, least - 0.5, most + 0.5)
    # The mean passes k + ½ near the tilt that gives even odds to the part with k others above it.
    above = width - 1 - ops.arange(width, logits)
    pivot = xp.where(above + 0.5 == target, ops.sort(logits), 0).sum(-1)[..., None]

    shift, step = xp.zeros_like(pivot), math.log(width) + 1
    # Each unit of the shift moves the mean by at most a quarter of the width.
    while step * math.sqrt(width) > 0.5:
        step /= 2
        shift = xp.where(mean(logits - pivot + shift) < target, shift + step, shift - step)

    # A tilt away from the range would magnify the rounding in its far counts.
    is_towards = (shift - pivot) * xp.sign(target - start) > 0
    return xp.where(is_towards, pivot, 0), xp.where(is_towards, shift, 0)


def _distribution(logits: Any, ops: Operations) -> Any:
    """Of the number of true parts, along the last axis, whose length must be a power of two."""
    xp = ops.xp
    factors = xp.exp(ops.ln_sigmoid(xp.stack([-logits, logits], -1)))
    while factors.shape[-2] > 1:
        size = 2 * factors.shape[-1]
        spectra = xp.fft.rfft(factors, size)
        factors = xp.fft.irfft(spectra[..., ::2, :] * spectra[..., 1::2, :], size)
    return factors[..., 0, :]
