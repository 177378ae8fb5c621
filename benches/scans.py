"""Random rules of two variables beside JAX, a pass that sentences share, and the whole command beside reading."""

from __future__ import annotations

import itertools
import math
import random
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from dense import reading_seconds
from harness import agree, best
from harness import congruo as command

import congruo

SIZE = 2000
CON_A = "table(G(i,j), E(i,j), L(i,j), S(i,j), P(i,j)) { TFFFF, TFFTF, FTFFF, FFTFF, FFTFT }"
CONNECTIVES: dict[str, Callable[[Any, Any], Any]] = {
    "&": lambda a, b: a * b,
    "|": lambda a, b: a + b - a * b,
    "->": lambda a, b: 1 - a + a * b,
    "xor": lambda a, b: a + b - 2 * a * b,
}

warnings.simplefilter("ignore", congruo.CongruoWarning)


def random_rule(draw: random.Random, names: str) -> tuple[str, Callable[[dict[str, Any]], Any]]:
    """A rule that reads each relation once, and its p by hand."""
    if len(names) == 1:
        if draw.random() < 0.15:
            return f"{names}(y, x)", lambda arrays: arrays[names].T
        return f"{names}(x, y)", lambda arrays: arrays[names]
    cut = draw.randrange(1, len(names))
    (left, of_left), (right, of_right) = random_rule(draw, names[:cut]), random_rule(draw, names[cut:])
    word, combine = draw.choice(list(CONNECTIVES.items()))
    return f"({left} {word} {right})", lambda arrays: combine(of_left(arrays), of_right(arrays))


def in_turns(*works: Callable[[], Any]) -> list[float]:
    times = [math.inf] * len(works)
    for _, (place, work) in itertools.product(range(4), enumerate(works)):
        times[place] = min(times[place], best(work)[0])
    return times


def beside_jax(seed: int, atoms: int) -> str:
    import jax
    import jax.numpy as jnp

    def grouped(p: Any) -> Any:
        rows = p.reshape(4, -1, SIZE)
        return -jnp.log((rows[0] * rows[1]) * (rows[2] * rows[3])).sum() / p.size

    names = "ABCDEFGH"[:atoms]
    rule, by_hand = random_rule(random.Random(seed), names)
    program, cells = congruo.Program(rule), []
    for logits in (False, True):
        numbers = np.random.default_rng(seed).uniform(0.001, 0.999, (atoms, SIZE, SIZE)).astype(np.float32)
        arrays = dict(zip(names, np.log(numbers / (1 - numbers)) if logits else numbers, strict=True))
        held = jax.tree.map(jnp.asarray, arrays)
        read = jax.nn.sigmoid if logits else jnp.asarray
        peers = [
            jax.jit(lambda own, mean=mean, read=read: mean(by_hand(jax.tree.map(read, own))))
            for mean in (lambda p: -jnp.log(p).mean(), grouped)
        ]

        def ours(arrays: dict[str, Any] = arrays, logits: bool = logits) -> float:
            return program.loss(arrays, logits=logits)

        agree(rule, ours(), float(peers[0](held)), 1e-3)
        own, *theirs = in_turns(ours, *(lambda peer=peer, held=held: float(peer(held)) for peer in peers))
        cells.append(f"{1e3 * own:.1f} | {min(theirs) / own:.1f}")
    return f"| {atoms} | {rule.count('(y, x)')} | {1e3 * reading_seconds(arrays):.1f} | {' | '.join(cells)} |"


def shared_pass(arrays: dict[str, Any]) -> list[str]:
    rules = [CON_A, "S(i,j) -> G(i,j)", "P(i,j) -> L(i,j)", "!(E(i,j) & G(i,j))"]
    together = congruo.Program("\n".join(f"r{number}: {rule}" for number, rule in enumerate(rules)))
    apart = [congruo.Program(rule) for rule in rules]
    times = in_turns(lambda: together.loss(arrays), lambda: [program.loss(arrays) for program in apart])
    return [
        f"Four sentences over five arrays take {1e3 * times[0]:.0f} ms together, and {1e3 * times[1]:.0f} ms apart."
    ]


def from_files(arrays: dict[str, Any]) -> list[str]:
    lines = ["| File | MiB | `np.load`, ms | The command, ms | Ratio |", "|---|--:|--:|--:|--:|"]
    with tempfile.TemporaryDirectory() as folder:
        archive, single, large = (Path(folder, name) for name in ["all.npz", "G.npy", "large.npy"])
        np.savez(archive, allow_pickle=False, **arrays)
        np.save(single, arrays["G"])
        np.save(large, np.tile(arrays["G"], (4, 4)))
        for title, path, load, arguments in [
            ("Con-A, `.npz`", archive, lambda: dict(np.load(archive)), (CON_A, archive)),
            ("Asymmetry, `.npy`", single, lambda: np.load(single), ("G is asymmetric", f"G={single}")),
            ("Asymmetry, `.npy`", large, lambda: np.load(large), ("G is asymmetric", f"G={large}")),
        ]:
            reading, ours = best(load, 5)[0], command("check", *arguments, repeats=5).seconds
            size = path.stat().st_size / 2**20
            lines.append(f"| {title} | {size:.0f} | {1e3 * reading:.0f} | {1e3 * ours:.0f} | {reading / ours:.1f} |")
    return lines


def run() -> list[str]:
    lines = ["| Atoms | Transposed | One read, ms | Probabilities, ms | Ratio | Logits, ms | Ratio |", "|--:" * 7 + "|"]
    lines += [beside_jax(seed, atoms) for seed, atoms in enumerate([2, 2, 3, 3, 4, 5, 5, 6, 7, 8])]
    numbers = np.random.default_rng(0)
    arrays = {name: numbers.uniform(0.001, 0.999, (4000, 4000)).astype(np.float32) for name in "GELSP"}
    return [*lines, "", *shared_pass(arrays), "", *from_files(arrays)]
