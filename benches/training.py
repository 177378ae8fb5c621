"""A training step's loss with its gradient through `congruo.torch`, beside the same in hand-written PyTorch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import torch
from harness import best
from torch import Tensor

from congruo.torch import ConsistencyLoss

# Each takes the logits, and what changes from step to step.
Loss = Callable[[Tensor, Any], Tensor]
Race = tuple[str, Tensor, list[Any], Loss, Loss]

STEPS = 8


def tagging() -> Iterator[Race]:
    loss = ConsistencyLoss("""
        sort Position = 0..23, Tag = 0..4
        relation tag(Position, Tag)
        exclusive t in tag(i, t)
        continues: forall i, t where i > 0 & t > 0 & t mod 2 = 0. tag(i, t) -> tag(i - 1, t) | tag(i - 1, t - 1)
    """)

    def by_hand(logits: Tensor, mask: Tensor) -> Tensor:
        p = logits.softmax(-1)
        q = p[:, 1:, 2::2] * (1 - p[:, :-1, 2::2] - p[:, :-1, 1::2])
        kept = mask[:, 1:]
        return ((-torch.log1p(-q) * kept).sum((1, 2)) / (2 * kept.sum((1, 2)))).mean()

    masks = [(torch.arange(24) < torch.randint(2, 25, (32, 1)))[..., None] for _ in range(STEPS)]
    title = "Tags, 32 × 24 × 5, a new mask at each step"
    yield title, torch.randn(32, 24, 5), masks, lambda x, mask: loss({"tag": x}, {"tag": mask}), by_hand


def sudoku() -> Iterator[Race]:
    loss = ConsistencyLoss("sudoku")

    def by_hand(logits: Tensor, _: None) -> Tensor:
        p = logits.softmax(-1)
        none = torch.log1p(-p)
        odds = p / (1 - p)

        def exactly_one(total: Callable[[Tensor], Tensor]) -> Tensor:
            return -(total(none) + total(odds).log()).mean()

        boxes = exactly_one(lambda own: own.view(-1, 3, 3, 3, 3, 9).sum((2, 4)))
        return exactly_one(lambda own: own.sum(1)) + exactly_one(lambda own: own.sum(2)) + boxes

    yield "64 Sudokus", torch.randn(64, 9, 9, 9), [None], lambda x, _: loss({"cell": x}), by_hand


def colouring(nodes: int = 2000) -> Iterator[Race]:
    loss = ConsistencyLoss("""
        sort Node, Colour
        relation colour(Node, Colour)
        given edge(Node, Node)
        exclusive c in colour(n, c)
        proper: forall a, b, c where edge(a, b). !(colour(a, c) & colour(b, c))
    """)

    def graph(seed: int) -> tuple[Any, Tensor]:
        ends = np.unique(np.random.default_rng(seed).integers(0, nodes, (5 * nodes, 2)), axis=0)
        ends = ends[ends[:, 0] != ends[:, 1]].T
        return scipy.sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (nodes, nodes)), torch.tensor(ends)

    def by_hand(logits: Tensor, edges: tuple[Any, Tensor]) -> Tensor:
        p = logits.softmax(-1)
        return -torch.log1p(-p.index_select(0, edges[1][0]) * p.index_select(0, edges[1][1])).mean()

    def ours(logits: Tensor, edges: tuple[Any, Tensor]) -> Tensor:
        return loss({"colour": logits, "edge": edges[0]})

    logits, (in_scipy, ends) = torch.randn(nodes, 3), graph(0)
    in_torch = torch.sparse_coo_tensor(ends, torch.ones(ends.shape[1]), (nodes, nodes), check_invariants=True)
    yield "Three colours, 2,000 nodes, SciPy's edges", logits, [(in_scipy, ends)], ours, by_hand
    yield "The same, PyTorch's edges", logits, [(in_torch, ends)], ours, by_hand
    # More graphs than the loss keeps programs for.
    yield "The same, a new graph at each step", logits, [graph(seed) for seed in range(70)], ours, by_hand


def addition(digits: int) -> Iterator[Race]:
    places = [f"d{place}" for place in range(2 * digits)]
    atoms = " & ".join(f"digit({place}, {name})" for place, name in enumerate(places))
    total = " + ".join(f"{10 ** (place // 2)} * {name}" for place, name in enumerate(places))
    loss = ConsistencyLoss(f"""
        sort Image = 0..{2 * digits - 1}, Digit = 0..9
        relation digit(Image, Digit)
        exclusive d in digit(i, d)
        number total/0
        adds: exists {", ".join(places)}. {atoms} & {total} = total
    """)
    values = torch.arange(10**digits)

    def by_hand(logits: Tensor, totals: Tensor) -> Tensor:
        p = logits.softmax(-1)
        numbers = p if digits == 1 else (p[:, 2:, :, None] * p[:, :2, None, :]).flatten(2)
        rest = totals[:, None] - values
        fits = (rest >= 0) & (rest < len(values))
        return -(numbers[:, 0] * numbers[:, 1].gather(1, rest.clamp(0, len(values) - 1)) * fits).sum(1).log().mean()

    totals = [torch.randint(0, 2 * 10**digits - 1, (32,)) for _ in range(STEPS)]
    title = f"Adding numbers of {digits} digit{'s' * (digits > 1)}, 32 pairs"
    yield title, torch.randn(32, 2 * digits, 10), totals, lambda x, own: loss({"digit": x, "total": own}), by_hand


def hierarchy(labels: int = 4000) -> Iterator[Race]:
    parents = torch.tensor([np.random.default_rng(child).integers(child) for child in range(1, labels)])
    rules = "\n".join(f"r{child}: l{child}(x) -> l{parent}(x)" for child, parent in enumerate(parents.tolist(), 1))
    loss = ConsistencyLoss(rules, labels=[f"l{label}" for label in range(labels)])

    def by_hand(logits: Tensor, _: None) -> Tensor:
        p = logits.sigmoid()
        return -torch.log1p(-p[:, 1:] * (1 - p.index_select(1, parents))).mean(0).sum()

    yield "A hierarchy of 4,000 labels, 256 rows", torch.randn(256, labels), [None], lambda x, _: loss(x), by_hand


def line(title: str, logits: Tensor, steps: list[Any], ours: Loss, by_hand: Loss) -> str:
    def step(loss: Loss, given: Any) -> tuple[float, Tensor]:
        own = logits.detach().requires_grad_()
        value = loss(own, given)
        value.backward()
        return value.item(), own.grad

    first, (value, slopes) = best(lambda: step(ours, steps[0]), 1)
    expected, expected_slopes = step(by_hand, steps[0])
    assert math.isclose(value, expected, rel_tol=1e-4), (title, value, expected)
    assert (slopes - expected_slopes).norm() < 1e-4 * slopes.norm(), title

    # In turns, so that both meet the same load on the machine.
    times = [math.inf, math.inf]
    givens = [itertools.cycle(steps), itertools.cycle(steps)]
    for _, (side, loss) in itertools.product(range(12), enumerate((ours, by_hand))):
        seconds, _ = best(lambda loss=loss, side=side: [step(loss, next(givens[side])) for _ in range(STEPS)], 2)
        times[side] = min(times[side], seconds / STEPS)
    return f"| {title} | {1e3 * first:,.0f} | {1e3 * times[0]:.2f} | {1e3 * times[1]:.2f} | {times[1] / times[0]:.2f} |"


def run() -> list[str]:
    torch.manual_seed(0)
    races = itertools.chain(tagging(), sudoku(), colouring(), addition(1), addition(2), hierarchy())
    header = ["| Loss and gradient | First call, ms | Congruo, ms | PyTorch, ms | Ratio |", "|---|--:|--:|--:|--:|"]
    return header + [line(*race) for race in races]
