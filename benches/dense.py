"""`congruo check` on dense arrays, beside hand-written JAX, PyTorch and LTNtorch."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import agree, congruo, peer

PEERS = str(Path(__file__).with_name("dense_peers.py"))
TRANSITIVE = "G(i,j) & G(j,k) -> G(i,k)"

# The peer's name for it, what the table calls it, the rule, its relations, n, and the largest belief.
CASES = [
    ("transitive", "Transitivity", TRANSITIVE, "G", 2000, 1.0),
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
]


def uniform(path: Path, names: str, size: int, top: float = 1.0) -> Path:
    random = np.random.default_rng(0)
    arrays = {name: random.uniform(0.001 * top, 0.999 * top, (size, size)).astype(np.float32) for name in names}
    np.savez(path, allow_pickle=False, **arrays)
    return path


def against_jax(path: Path, only: list[str]) -> list[str]:
    lines = [
        "| Sentence | n | Congruo, s | MiB | JAX with reading, s | JAX in memory, s | MiB | Ratio | Ratio, in memory |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for case, title, rule, names, size, top in CASES:
        if only and case not in only:
            continue
        uniform(path, names, size, top)
        ours, jax = congruo("check", rule, path, repeats=5), peer(PEERS, "jax", case, path)
        # The peers take atoms that coincide to be independent, which moves the loss a little.
        agree(title, ours.result["loss"], jax.result["loss"], 0.03)
        reading, seconds = jax.result["reading"], jax.result["seconds"]
        lines.append(
            f"| {title} | {size:,} | {ours.seconds:.3f} | {ours.mebibytes:.0f} | {reading:.3f} | {seconds:.3f} "
            f"| {jax.mebibytes:.0f} | {reading / ours.seconds:.1f} | {seconds / ours.seconds:.1f} |"
        )
    return lines


def confident(path: Path) -> list[str]:
    size, random = 2000, np.random.default_rng(1)
    base = congruo("check", TRANSITIVE, uniform(path, "G", size)).seconds
    order = np.where(np.tri(size, k=-1, dtype=bool), 1, -1)
    lines = ["| Transitivity, n = 2,000 | Violations | Seconds | Cost against uniform |", "|---|---|---|---|"]
    for title, wrong in [("an order with 1% of signs wrong", 0.01), ("random signs", 0.5)]:
        signs = order * np.where(random.random((size, size)) < wrong, -1, 1)
        np.savez(path, G=(signs * random.uniform(40, 200, (size, size))).astype(np.float32))
        done = congruo("check", TRANSITIVE, path, "--logits")
        violations = done.result["sentences"][0]["violations"]
        lines.append(
            f"| Logits of ±40 to ±200, {title} | {violations:,} | {done.seconds:.2f} | {done.seconds / base:.1f} |"
        )
    return lines


def against_torch(path: Path) -> list[str]:
    size = 400
    ours = congruo("check", TRANSITIVE, uniform(path, "G", size))
    lines = [f"| Transitivity, n = {size} | Seconds | MiB | Ratio |", "|---|---|---|---|"]
    lines.append(f"| Congruo | {ours.seconds:.3f} | {ours.mebibytes:.0f} | |")
    for title, library in [("JAX", "jax"), ("PyTorch, by rows", "torch"), ("LTNtorch", "ltn")]:
        done = peer(PEERS, library, "transitive", path)
        agree(title, ours.result["loss"], done.result["loss"], 0.03)
        seconds = done.result["seconds"]
        lines.append(f"| {title} | {seconds:.3f} | {done.mebibytes:.0f} | {seconds / ours.seconds:.1f} |")
    return lines


def run(only: list[str] | None = None) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "beliefs.npz")
        lines = against_jax(path, only or [])
        return lines if only else [*lines, "", *confident(path), "", *against_torch(path)]


if __name__ == "__main__":
    print("\n".join(run(sys.argv[1:])))
