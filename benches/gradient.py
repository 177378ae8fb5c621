"""The training loss with its gradient, beside hand-written JAX, KLay and LTNtorch. It needs the wheel installed."""

from __future__ import annotations

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import congruo
from congruo.torch import ConsistencyLoss

ROAD_R = Path(__file__).resolve().parents[2] / "shared" / "data" / "road-r" / "requirements_dimacs.txt"
MEMORY = 8 << 30

Step = Callable[[], tuple[float, np.ndarray]]


def race(*steps: Step, rounds: int = 5) -> list[float]:
    """The least seconds of each step, in turns, after a first call that also shows them to agree."""
    (loss, slopes), *others = (step() for step in steps)
    for other_loss, other_slopes in others:
        assert math.isclose(loss, other_loss, rel_tol=1e-3), (loss, other_loss)
        assert np.linalg.norm(slopes - other_slopes) < 1e-2 * np.linalg.norm(slopes)
    times = [math.inf] * len(steps)
    for _ in range(rounds):
        for index, step in enumerate(steps):
            start = time.perf_counter()
            step()
            times[index] = min(times[index], time.perf_counter() - start)
    return times


def torch_step(loss: Callable[[torch.Tensor], torch.Tensor], logits: np.ndarray) -> Step:
    def step() -> tuple[float, np.ndarray]:
        x = torch.from_numpy(logits).requires_grad_()
        value = loss(x)
        value.backward()
        return value.item(), np.asarray(x.grad)

    return step


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def transitivity(logits: np.ndarray) -> Step:
    loss = ConsistencyLoss("G is transitive")
    return torch_step(lambda x: loss({"G": x}), logits)


def beside_jax(n: int) -> str:
    import jax
    import jax.numpy as jnp

    @jax.jit
    @jax.value_and_grad
    def by_hand(x: jax.Array) -> jax.Array:
        p, q = jax.nn.sigmoid(x), jax.nn.sigmoid(-x)

        # Without the checkpoint, the backward pass would keep n³ numbers.
        @jax.checkpoint
        def row(own: tuple[jax.Array, jax.Array]) -> jax.Array:
            return -jnp.log1p(-own[0][:, None] * p * own[1]).sum()

        return jax.lax.map(row, (p, q)).sum() / float(n) ** 3

    def step() -> tuple[float, np.ndarray]:
        # JAX's formula takes atoms that coincide as independent, which matters for 2 groundings in n.
        value, slopes = by_hand(logits)
        return float(value), np.asarray(slopes)

    logits, loss = normal(n, n), ConsistencyLoss("G is transitive", columns=True)
    (theirs, _) = race(step, torch_step(lambda x: loss({"G": x}), logits), rounds=3)
    (ours,) = race(transitivity(logits), rounds=3)
    return line(f"Transitivity, n = {n:,}", "JAX, `jit` and `grad` over rows", ours, theirs)


def beside_klay(rows: int) -> str:
    import klay
    from pysdd.sdd import SddManager

    _manager, sdd = SddManager.from_cnf_file(bytes(ROAD_R))
    sdd.ref()
    _manager.minimize()
    circuit = klay.Circuit()
    circuit.add_sdd(sdd)
    module = circuit.to_torch_module(semiring="log")
    theory = congruo.Theory(ROAD_R)
    loss, labels = ConsistencyLoss(theory, joint=True), [relation.name for relation in theory.relations]
    logits, ln = normal(len(labels), rows), torch.nn.functional.logsigmoid
    ours, theirs = race(
        torch_step(lambda x: loss(dict(zip(labels, x, strict=True))), logits),
        torch_step(lambda x: -module(ln(x), ln(-x)).mean(), logits),
    )
    return line(f"ROAD-R jointly, {rows:,} rows", f"KLay, an SDD of size {sdd.size()}", ours, theirs)


def ltn_seconds(n: int) -> float:
    import ltn

    both, implies = ltn.Connective(ltn.fuzzy_ops.AndProd()), ltn.Connective(ltn.fuzzy_ops.ImpliesReichenbach())
    forall = ltn.Quantifier(ltn.fuzzy_ops.AggregPMeanError(p=2), quantifier="f")
    i, j, k = (ltn.Variable(name, torch.arange(n)) for name in "ijk")

    def loss(x: torch.Tensor) -> torch.Tensor:
        g = ltn.Predicate(func=lambda a, b: torch.sigmoid(x[a[:, 0].long(), b[:, 0].long()]))
        return 1 - forall([i, j, k], implies(both(g(i, j), g(j, k)), g(i, k))).value

    return race(torch_step(loss, normal(n, n)), rounds=1)[0]


def beside_ltn() -> list[str]:
    """Each size runs in a process of its own, whose peak resident memory is then known."""
    lines = []
    for n in range(256, 1025, 128):
        with subprocess.Popen([sys.executable, __file__, str(n)], stdout=subprocess.PIPE) as child:
            assert child.stdout is not None
            output = child.stdout.read()
            peak = os.wait4(child.pid, 0)[2].ru_maxrss * 1024
        peer = f"LTNtorch, in {peak / 2**30:.1f} GiB"
        lines.append(line(f"Transitivity, n = {n}", peer, race(transitivity(normal(n, n)))[0], float(output)))
        if peak > MEMORY:
            return [*lines, "", f"LTNtorch passes {MEMORY >> 30} GiB between n = {n - 128} and {n}."]
    return lines


def line(task: str, peer: str, ours: float, theirs: float) -> str:
    return f"| {task} | {ours * 1e3:,.1f} | {peer} | {theirs * 1e3:,.1f} | {theirs / ours:.1f} |"


def run() -> list[str]:
    lines = ["| Loss and gradient | Congruo, ms | Peer | ms | Ratio |", "|---|---:|---|---:|---:|", beside_jax(1000)]
    if ROAD_R.exists():
        lines += [beside_klay(rows) for rows in (256, 4096, 65536)]
    return lines + beside_ltn()


if __name__ == "__main__":
    print(ltn_seconds(int(sys.argv[1])) if len(sys.argv) > 1 else "\n".join(run()))
