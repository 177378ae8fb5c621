"""Dense arrays in memory, beside hand-written JAX, PyTorch and LTNtorch. It needs the wheel installed."""

from __future__ import annotations

import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import THREADS, agree, peer, steady

import congruo

PEERS = str(Path(__file__).with_name("dense_peers.py"))
TRANSITIVE = "G(i,j) & G(j,k) -> G(i,k)"
TURNS = 2

# The peer's name for it, what the table calls it, the rule, its relations, n, and the largest belief.
CASES = [
    ("transitive", "Transitivity", TRANSITIVE, "G", 2000, 1.0),
    ("transitive", "Transitivity", TRANSITIVE, "G", 400, 1.0),
    ("transposed", "Three variables, transposed", "G(j,i) & E(k,j) -> L(k,i)", "GEL", 1200, 1.0),
    ("chain", "Four variables", "G(a,b) & G(b,c) & G(c,d) -> G(a,d)", "G", 200, 1.0),
    ("dense", "Forall-exists, three variables", "E(x,y) -> exists z. G(x,z) & G(z,y)", "GE", 1200, 0.08),
    ("serial", "Forall-exists, two variables", "forall x. exists y. G(x,y)", "G", 4000, 0.001),
    (
        "across",
        "Con-A table",
        "table(G(i,j), E(i,j), L(i,j), S(i,j), P(i,j)) { TFFFF, TFFTF, FTFFF, FFTFF, FFTFT }",
        "GELSP",
        4000,
        1.0,
    ),
    ("asymmetric", "Asymmetry", "G(x,y) -> !G(y,x)", "G", 4000, 1.0),
    ("composed", "Equivalence, three variables", "G(x,y) & E(y,z) <-> L(x,z)", "GEL", 800, 1.0),
    ("clause", "Clause of four atoms", "G(x,y) & E(x,z) & L(y,z) -> S(z,x)", "GELS", 1000, 1.0),
    ("subset", "Inner forall", "E(x,y) -> forall z. G(x,z) -> G(y,z)", "GE", 1000, 0.002),
    ("counting", "At most one of three", "atmost(1, G(x,y), E(x,y), L(x,y))", "GEL", 2000, 1.0),
]

warnings.simplefilter("ignore", congruo.CongruoWarning)

Arrays = dict[str, np.ndarray]


def uniform(path: Path, names: str, size: int, top: float = 1.0) -> Arrays:
    """Random beliefs, which are also written for the peers."""
    random = np.random.default_rng(0)
    arrays = {name: random.uniform(0.001 * top, 0.999 * top, (size, size)).astype(np.float32) for name in names}
    np.savez(path, allow_pickle=False, **arrays)
    return arrays


def reading_seconds(arrays: Arrays) -> float:
    """How long all the cores take just to read the arrays once."""
    parts = [part for array in arrays.values() for part in np.array_split(array.ravel().view(np.int32), THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        return steady(lambda: list(pool.map(np.max, parts)))[0]


def against_jax(path: Path, case: str, title: str, rule: str, names: str, size: int, top: float) -> str:
    arrays, theory = uniform(path, names, size, top), congruo.Theory(rule)
    program = congruo.Program(theory)
    works = [
        lambda: program.loss(arrays),
        lambda: congruo.check(theory, arrays, worst=0, unavoidable=False),
        lambda: congruo.check(theory, arrays),
    ]
    loss = program.loss(arrays)
    agree(title, loss, congruo.check(theory, arrays).loss, 1e-5)

    # A shared machine has slow spells, so each side gets several turns.
    turns = []
    for _ in range(TURNS):
        peers = peer(PEERS, "jax", case, path).result
        # The peers take atoms that coincide to be independent, which moves the loss a little.
        agree(title, loss, peers["loss"], 0.03)
        turns.append([reading_seconds(arrays), peers["seconds"], *(steady(work)[0] for work in works)])

    least = np.min(turns, axis=0)
    _, jax, alone, _, whole = least
    times = " | ".join(f"{1e3 * seconds:,.1f}" for seconds in least)
    return f"| {title} | {size:,} | {times} | {jax / alone:.1f} | {jax / whole:.1f} |"


def confident(path: Path) -> list[str]:
    size, random = 2000, np.random.default_rng(1)
    plain, order = uniform(path, "G", size), np.where(np.tri(size, k=-1, dtype=bool), 1, -1)
    base, _ = steady(lambda: congruo.check(TRANSITIVE, plain))
    lines = ["| Transitivity, n = 2,000 | Violations | Seconds | Cost against uniform |", "|---|---|---|---|"]
    for title, wrong in [("an order with 1% of signs wrong", 0.01), ("random signs", 0.5)]:
        signs = order * np.where(random.random((size, size)) < wrong, -1, 1)
        logits = {"G": (signs * random.uniform(40, 200, (size, size))).astype(np.float32)}
        seconds, report = steady(lambda logits=logits: congruo.check(TRANSITIVE, logits, logits=True))
        violations = report.sentences[0].violations
        lines.append(f"| Logits of ±40 to ±200, {title} | {violations:,} | {seconds:.2f} | {seconds / base:.1f} |")
    return lines


def against_torch(path: Path) -> list[str]:
    arrays = uniform(path, "G", 400)
    ours, report = steady(lambda: congruo.check(TRANSITIVE, arrays))
    lines = ["| Transitivity, n = 400 | ms | Ratio to `check` |", "|---|---|---|"]
    for title, library in [("PyTorch, by rows", "torch"), ("LTNtorch", "ltn")]:
        done = peer(PEERS, library, "transitive", path).result
        agree(title, report.loss, done["loss"], 0.03)
        lines.append(f"| {title} | {1e3 * done['seconds']:.0f} | {done['seconds'] / ours:.0f} |")
    return lines


def run(only: list[str] | None = None) -> list[str]:
    times = " | ".join(f"{name}, ms" for name in ["One read", "JAX", "Loss", "Counts", "`check`"])
    lines = [f"| Sentence | n | {times} | Ratio, loss | Ratio, `check` |", "|---" * 9 + "|"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "beliefs.npz")
        lines += [against_jax(path, *case) for case in CASES if not only or case[0] in only]
        return lines if only else [*lines, "", *confident(path), "", *against_torch(path)]


if __name__ == "__main__":
    print("\n".join(run(sys.argv[1:])))
