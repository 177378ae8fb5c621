"""How fast `congruo repair` is beside HiGHS on the same problems, and whether repair raises accuracy on MNIST."""

from __future__ import annotations

import itertools
import json
import math
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import BINARY, ROOT
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

MNIST = ROOT / "tests" / "cases" / "mnist-ordinality"
ROAD_R = ROOT.parent / "shared" / "data" / "road-r" / "requirements_dimacs.txt"
TOTAL_ORDER = "t: G(i,j) & G(j,k) -> G(i,k); a: G(i,j) -> !G(j,i); c: i != j -> G(i,j) | G(j,i)"

Arrays = dict[str, NDArray[Any]]
Clause = list[int]
"""As in DIMACS: variables count from 1, and a negative one is negated."""


@dataclass
class Run:
    """One run of the command, from its start to its exit."""

    result: dict[str, Any]
    world: Arrays
    seconds: float


def congruo(theory: str, logits: Arrays, *flags: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), allow_pickle=False, **logits)
        if ":" in theory:
            Path(folder, "t.thy").write_text(theory)
            theory = "t.thy"
        args = [str(BINARY), "repair", theory, "in.npz", "--logits", "--out", "out.npz", "--json", *flags]
        start = time.perf_counter()
        output = subprocess.run(args, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
        seconds = time.perf_counter() - start
        return Run(json.loads(output), dict(np.load(Path(folder, "out.npz"))), seconds)


def highs(logits: NDArray[Any], clauses: list[Clause], exclusive: list[Clause]) -> tuple[NDArray[np.bool_], float]:
    """The most probable model, and the seconds that the solver alone took.

    Exactly one variable of each `exclusive` list is true. The linear relaxation is tried first, as it often suffices.
    """
    rows = [row for row, clause in enumerate(clauses + exclusive) for _ in clause]
    literals = np.array([literal for clause in clauses + exclusive for literal in clause])
    matrix = coo_array((np.sign(literals), (rows, abs(literals) - 1)), shape=(rows[-1] + 1, logits.size))
    least = [1 - sum(literal < 0 for literal in clause) for clause in clauses + exclusive]
    constraints = LinearConstraint(matrix.tocsr(), least, [np.inf] * len(clauses) + [1] * len(exclusive))
    costs, options = -logits.astype(float).ravel(), {"mip_rel_gap": 0}
    start = time.perf_counter()
    for whole in (0, 1):
        x = milp(costs, integrality=whole, bounds=Bounds(0, 1), constraints=constraints, options=options).x
        if np.allclose(x, x.round()):
            break
    return x.reshape(logits.shape) > 0.5, time.perf_counter() - start


def ln_probability(logits: NDArray[Any], world: NDArray[Any]) -> float:
    return -float(np.logaddexp(0, np.where(world, -1.0, 1.0) * logits.astype(float)).sum())


def agree(ours: float, theirs: float) -> None:
    if not math.isclose(ours, theirs, rel_tol=1e-8):
        raise AssertionError(f"congruo's optimum is {ours}, and that of HiGHS {theirs}")


def line(problem: str, ours: Run, peer: float) -> str:
    proof = "yes" if ours.result["optimal"] else "no"
    return f"| {problem} | {proof} | {ours.seconds:.3f} | {peer:.3f} | {peer / ours.seconds:.1f} |"


def random_logits(*shape: int) -> NDArray[Any]:
    """The logits of beliefs that are uniform on [0, 1]."""
    return np.random.default_rng(shape[0]).logistic(size=shape)


def total_order(size: int) -> str:
    logits = random_logits(size, size)
    g = (1 + np.arange(size * size).reshape(size, size)).tolist()
    clauses = [[-g[i][j], -g[j][k], g[i][k]] for i, j, k in itertools.permutations(range(size), 3)]
    pairs = [[g[i][j], g[j][i]] for i, j in itertools.combinations(range(size), 2)]
    world, seconds = highs(logits, clauses + [[-g[i][i]] for i in range(size)], pairs)
    ours = congruo(TOTAL_ORDER, {"G": logits})
    agree(ours.result["ln_probability"], ln_probability(logits, world))
    return line(f"Strict total order, n = {size}", ours, seconds)


def road_r(rows: int = 100_000, sampled: int = 200) -> str:
    clauses = [[int(word) for word in text.split()[:-1]] for text in ROAD_R.read_text().splitlines()[1:] if text]
    rules = (" | ".join(f"{'!' * (literal < 0)}v{abs(literal)}(x)" for literal in clause) for clause in clauses)
    logits = random_logits(rows, 41)
    names = [f"v{label + 1}" for label in range(41)]
    theory = "\n".join(f"c{number}: {rule}" for number, rule in enumerate(rules))
    ours = congruo(theory, dict(zip(names, logits.T.copy(), strict=True)))
    seconds = 0.0
    for row in range(sampled):
        world, spent = highs(logits[row], clauses, [])
        ours_row = np.array([ours.world[name][row] for name in names])
        agree(ln_probability(logits[row], ours_row), ln_probability(logits[row], world))
        seconds += spent
    problem = f"ROAD-R, {rows:,} rows ({rows / ours.seconds:,.0f} a second; HiGHS scaled up from {sampled})"
    return line(problem, ours, seconds * rows / sampled)


def ordinality(name: str) -> str:
    """HiGHS is given the violated groundings of transitivity round by round, since there are ten million in all."""
    data = dict(np.load(MNIST / f"{name}.npz"))
    logits = np.stack([data[relation] for relation in "GELSP"])
    size = logits.shape[1]
    variables = 1 + np.arange(logits.size).reshape(logits.shape)
    clauses = [[int(variables[1, i, i])] for i in range(size)]
    for i, j in itertools.product(range(size), repeat=2):
        (g, _, less, s, p), back = variables[:, i, j].tolist(), variables[:, j, i].tolist()
        clauses += [[-s, g], [-p, less]]
        clauses += [[-g, -back[0]], [-less, -back[2]], [-s, -back[3]], [-p, -back[4]]] if i <= j else []
    exclusive = variables[:3].reshape(3, -1).T.tolist()
    seconds = 0.0
    while True:
        world, spent = highs(logits, clauses, exclusive)
        seconds, before = seconds + spent, len(clauses)
        for held, v in zip(world[:3], variables[:3], strict=True):
            broken = np.argwhere(held[:, :, None] & held[None, :, :] & ~held[:, None, :])
            clauses += [[-v[i, j], -v[j, k], v[i, k]] for i, j, k in broken]
        if len(clauses) == before:
            break
    ours = congruo("ordinality", data)
    agree(ours.result["ln_probability"], ln_probability(logits, world))
    return line(f"MNIST, 150 objects, `{name}` decoder", ours, seconds)


def unproved(size: int, budget: int) -> str:
    ours = congruo(TOTAL_ORDER, {"G": random_logits(size, size)}, "--budget", str(budget))
    least, most = ours.result["ln_probability_bounds"]
    return f"| {size} | {budget} | {ours.seconds:.1f} | {least:,.0f} | {most:,.0f} |"


def accuracy(name: str) -> list[str]:
    data = dict(np.load(MNIST / f"{name}.npz"))
    digits = np.array([int(str(image)[-1]) for image in data["objects"]])
    gap = digits[:, None] - digits
    truth = {"G": gap > 0, "E": gap == 0, "L": gap < 0, "S": gap == 1, "P": gap == -1}
    worlds = {"as predicted": {relation: data[relation] >= 0 for relation in truth}}
    worlds |= {f"`{theory}`": congruo(theory, data).world for theory in ("ordinality", "ordinality_full")}
    lines = []
    for title, world in worlds.items():
        right = {relation: (world[relation] > 0.5) == holds for relation, holds in truth.items()}
        shares = " | ".join(f"{100 * marks.mean():.2f}" for marks in right.values())
        lines.append(f"| `{name}` | {title} | {shares} | {sum(int((~marks).sum()) for marks in right.values()):,} |")
    return lines


def run() -> list[str]:
    lines = ["| Problem | Proved | Congruo, s | HiGHS, s | Ratio |", "|---|---|--:|--:|--:|"]
    lines += [total_order(size) for size in (10, 20)] + [ordinality(name) for name in ("dc", "nn")]
    lines += [road_r()] if ROAD_R.exists() else []
    lines += ["", "| Total order, n | Budget, s | Took, s | ln probability | Bound |", "|--:|--:|--:|--:|--:|"]
    lines += [unproved(60, 5), unproved(150, 5), unproved(1000, 5)]
    lines += ["", "| Decoder | Repaired under | G | E | L | S | P | Wrong atoms |", "|---|---|" + "--:|" * 6]
    return lines + accuracy("dc") + accuracy("nn")


if __name__ == "__main__":
    print("\n".join(run()))
