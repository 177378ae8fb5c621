"""How fast `congruo weight` counts, beside Ganak on the same ground theory, and how good its bounds are."""

from __future__ import annotations

import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import BINARY
from numpy.typing import NDArray
from pyganak import WeightedCounter

TRANSITIVE = "transitive: G(i,j) & G(j,k) -> G(i,k)\n"
TOTAL_ORDER = TRANSITIVE + "asymmetric: G(i,j) -> !G(j,i)\ntotal: i != j -> G(i,j) | G(j,i)\n"
REGULAR = "symmetric: G(i,j) -> G(j,i)\nsimple: !G(i,i)\nregular: forall i. exists exactly 3 j. G(i,j)\n"
PAIRS = "across: table(G(i,j), E(i,j), L(i,j), S(i,j), P(i,j)) { TFFFF, TFFTF, FTFFF, FFTFF, FFTFT }\n" + "".join(
    f"{name}_asymmetric: {name}(i,j) -> !{name}(j,i)\n" for name in "GLSP"
)

# A child starts with its parent's peak memory, so the command is run by a small process.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
"""

Logits = dict[str, NDArray[Any]]


@dataclass
class Run:
    """One run of the command, from its start to its exit."""

    result: dict[str, Any]
    seconds: float
    cpu_seconds: float
    mebibytes: float


def congruo(command: str, theory: str, logits: Logits, *flags: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.thy").write_text(theory)
        np.savez(Path(folder, "b.npz"), allow_pickle=False, **logits)
        args = [str(BINARY), command, "t.thy", "b.npz", "--logits", "--json", *flags]
        done = subprocess.run([sys.executable, "-c", MEASURE, *args], cwd=folder, capture_output=True, check=True)
        return Run(json.loads(done.stdout), *map(float, done.stderr.split()))


def ganak(dimacs: str) -> tuple[float, float]:
    """ln Γ, and the processor seconds that the count alone took."""
    counter = WeightedCounter()
    for words in map(str.split, dimacs.splitlines()):
        if words[0] == "p":
            counter.new_vars(int(words[2]))
        elif words[:3] == ["c", "p", "weight"]:
            counter.set_lit_weight(int(words[3]), float(words[4]))
        elif words[0] != "c":
            counter.add_clause([int(word) for word in words[:-1]])
    start = time.process_time()
    weight = counter.count()
    return math.log(weight), time.process_time() - start


def uniform(size: int, names: str = "G") -> Logits:
    """Beliefs that are uniform on [0, 1]."""
    random = np.random.default_rng(size)
    return {name: random.logistic(size=(size, size)).astype(np.float32) for name in names}


def ordered(size: int, logit: float) -> Logits:
    """Beliefs in one total order, with logits within 0.5 of ± `logit`."""
    signs = np.where(np.tri(size, k=-1, dtype=bool), 1.0, -1.0)
    return {"G": signs * (logit + np.random.default_rng(size).uniform(-0.5, 0.5, (size, size)))}


def span(ends: list[Any]) -> str:
    low, high = (f"{float(end):.4g}" for end in ends)
    return low if low == high else f"{low} to {high}"


def against_ganak() -> list[str]:
    lines = ["| Exact, one thread | Congruo, CPU s | Ganak, CPU s | Ganak / Congruo |", "|---|---|---|---|"]
    for name, theory, size in [
        ("transitivity", TRANSITIVE, 7),
        ("strict total orders", TOTAL_ORDER, 10),
        ("3-regular graphs", REGULAR, 8),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "t.cnf")
            ours = congruo("weight", theory, uniform(size), "--threads", "1", "--budget", "60", "--dimacs", str(path))
            theirs, seconds = ganak(path.read_text())
        if not math.isclose(ours.result["ln_weight"], theirs, rel_tol=1e-9):
            raise AssertionError(f"{name}: ln Γ is {ours.result['ln_weight']}, but {theirs} by Ganak")
        ratio = seconds / ours.cpu_seconds
        lines.append(f"| {name}, n = {size} | {ours.cpu_seconds:.3f} | {seconds:.2f} | {ratio:.1f} |")
    return lines


def within_budgets() -> list[str]:
    lines = ["| Case | Budget, s | Took, s | MiB | Answer | ln Γ | Estimate of ε |", "|---|---|---|---|---|---|---|"]
    for name, theory, logits, budget in [
        ("Con-A with asymmetry, n = 2,000", PAIRS, uniform(2000, "GELSP"), 5),
        ("transitivity, n = 43", TRANSITIVE, uniform(43), 0.2),
        ("transitivity, n = 43", TRANSITIVE, uniform(43), 1),
        ("transitivity, n = 43", TRANSITIVE, uniform(43), 10),
        ("transitivity, n = 150, logits near ±16", TRANSITIVE, ordered(150, 16), 10),
        ("transitivity, n = 1,000, logits near ±20", TRANSITIVE, ordered(1000, 20), 10),
    ]:
        done = congruo("weight", theory, logits, "--budget", str(budget))
        estimate = span(done.result["estimate"]["interval"]) if done.result["estimate"] else ""
        answer = f"{done.result['method']} | {span(done.result['ln_weight_bounds'])} | {estimate}"
        lines.append(f"| {name} | {budget} | {done.seconds:.2f} | {done.mebibytes:.0f} | {answer} |")
    return lines


def proxy_and_truth() -> list[str]:
    kinds = {"coin flips": 0.0, "logits ±4": 4.0, "logits ±10": 10.0}
    lines = ["| n | " + " | ".join(f"{kind}: proxy ε | true ε" for kind in kinds) + " |", "|---" * 7 + "|"]
    for size in [3, 5, 7, 20, 150]:
        cells = []
        for logit in kinds.values():
            logits: Logits = {"G": logit * np.sign(ordered(size, 1)["G"])}
            cells.append(f"{congruo('check', TRANSITIVE, logits).result['proxy_epsilon']:.2g}")
            bounds = congruo("weight", TRANSITIVE, logits, "--budget", "10").result["epsilon_bounds"]
            cells.append(span([f"{end:.2g}" for end in bounds]))
        lines.append(f"| {size} | " + " | ".join(cells) + " |")
    return lines


def run() -> list[str]:
    return [*against_ganak(), "", *within_budgets(), "", *proxy_and_truth()]


if __name__ == "__main__":
    print("\n".join(run()))
