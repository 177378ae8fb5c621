"""The training loss with its gradient, beside hand-written JAX, KLay and LTNtorch. It needs the wheel installed."""

from __future__ import annotations

import functools
import math
import operator
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import congruo
from congruo.torch import ConsistencyLoss, ExactLoss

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
        value, slopes = by_hand(logits)
        return float(value), np.asarray(slopes)

    # JAX's formula takes atoms that coincide as independent. So `columns` checks it, but the default is timed.
    logits, loss = normal(n, n), ConsistencyLoss("G is transitive", columns=True)
    (theirs, _) = race(step, torch_step(lambda x: loss({"G": x}), logits), rounds=3)
    (ours,) = race(transitivity(logits), rounds=3)
    return line(f"Transitivity, n = {n:,}", "JAX, `jit` and `grad` over rows", ours, theirs)


def beside_klay(rows: int, modes: tuple[bool, ...] = (False, True)) -> str:
    """KLay runs without and with `torch.compile`, and the faster counts."""
    import klay
    from pysdd.sdd import SddManager

    theory = congruo.Theory(ROAD_R)
    labels = [relation.name for relation in theory.relations]
    manager = SddManager(len(labels))
    sdd = manager.true()
    for clause in ROAD_R.read_text().splitlines()[1:]:
        sdd &= functools.reduce(operator.or_, (manager.literal(int(word)) for word in clause.split()[:-1]))
    sdd.ref()
    manager.minimize()
    circuit = klay.Circuit()
    circuit.add_sdd(sdd)
    logits, ln = normal(rows, len(labels)), torch.nn.functional.logsigmoid

    def peer(compiled: bool) -> Step:
        module = circuit.to_torch_module(semiring="log", compile=compiled)
        return torch_step(lambda x: -module(ln(x), ln(-x)).mean(), logits)

    ours = [torch_step(ExactLoss(theory, labels=labels, native=native), logits) for native in (True, False)]
    native, as_tensors, *theirs = race(*ours, *map(peer, modes))
    return "\n".join(
        line(f"ROAD-R, exact{how}, {rows:,} rows", f"KLay, an SDD of size {sdd.size()}", seconds, min(theirs))
        for how, seconds in (("", native), (" as tensors", as_tensors))
    )


def ltn_seconds(n: int) -> float:
    import ltn

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    both, implies = ltn.Connective(ltn.fuzzy_ops.AndProd()), ltn.Connective(ltn.fuzzy_ops.ImpliesReichenbach())
    forall = ltn.Quantifier(ltn.fuzzy_ops.AggregPMeanError(p=2), quantifier="f")
    i, j, k = (ltn.Variable(name, torch.arange(n)) for name in "ijk")

    def loss(x: torch.Tensor) -> torch.Tensor:
        g = ltn.Predicate(func=lambda a, b: torch.sigmoid(x[a[:, 0].long(), b[:, 0].long()]))
        return 1 - forall([i, j, k], implies(both(g(i, j), g(j, k)), g(i, k))).value

    return race(torch_step(loss, normal(n, n)), rounds=1)[0]


def beside_ltn() -> list[str]:
    """Each size runs in a process of its own, with a limit on its memory."""
    lines = []
    for n in range(384, 1025, 64):
        child = subprocess.run([sys.executable, __file__, str(n)], capture_output=True, text=True)
        if "can't allocate memory" in child.stderr:
            return [*lines, "", f"LTNtorch runs out of {MEMORY >> 30} GiB at n = {n}."]
        assert child.returncode == 0, child.stderr
        lines.append(
            line(f"Transitivity, n = {n}", "LTNtorch", race(transitivity(normal(n, n)))[0], float(child.stdout))
        )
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
