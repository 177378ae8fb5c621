"""`project` beside CVXPY and PiShield, and what each kind of repair does to MNIST predictions. It needs the wheel."""

from __future__ import annotations

import contextlib
import io
import itertools
import tempfile
from pathlib import Path
from typing import Any

import cvxpy
import numpy as np
import torch
from harness import ROOT, agree, best
from numpy.typing import NDArray
from pishield.shield_layer import build_shield_layer
from scipy.special import rel_entr

import congruo

ROAD_R = ROOT.parent / "shared" / "data" / "road-r" / "requirements_dimacs.txt"
Array = NDArray[Any]


def uniform(*shape: int) -> Array:
    return np.random.default_rng(shape[-1]).uniform(0.01, 0.99, shape)


def divergence(m: Array, p: Array) -> float:
    return float((rel_entr(m, p) + rel_entr(1 - m, 1 - p)).sum())


def solve(m: Any, p: Array, constraints: list[Any]) -> tuple[float, float]:
    """The least divergence by Clarabel, and the seconds of the solver alone."""
    objective = cvxpy.sum(cvxpy.rel_entr(m, p) + cvxpy.rel_entr(1 - m, 1 - p))
    problem = cvxpy.Problem(cvxpy.Minimize(objective), constraints)
    return problem.solve(solver=cvxpy.CLARABEL), problem.solver_stats.solve_time


def line(problem: str, seconds: float, found: congruo.Projection, peer: float | None) -> str:
    theirs = "| |" if peer is None else f"{peer:.3g} | {peer / seconds:.3g} |"
    return f"| {problem} | {seconds:.3g} | {found.divergence:.4g} | {found.gap:.1g} | {theirs}"


def hierarchy(rows: int, labels: int, sampled: int = 5) -> str:
    parents, p = [(label - 1) // 5 for label in range(1, labels)], uniform(rows, labels)
    theory = congruo.Theory("\n".join(f"r{at}: l{at}(x) -> l{parent}(x)" for at, parent in enumerate(parents, 1)))
    data = {f"l{label}": column for label, column in enumerate(p.T.copy())}
    seconds, found = best(lambda: congruo.project(theory, data), 2)
    ours, peer = {row.name: row.divergence for row in found.rows}, 0.0
    for row in range(sampled):
        m = cvxpy.Variable(labels)
        least, spent = solve(m, p[row], [m[1:] <= m[parents]])
        agree("a hierarchy", ours[str(row)], least, 1e-5)
        peer += spent * rows / sampled
    return line(f"A tree of {labels:,} labels, {rows:,} rows (CVXPY scaled up from {sampled})", seconds, found, peer)


def order(size: int) -> str:
    """CVXPY is given every order, since few facets of their hull are known."""
    p = uniform(size, size)
    seconds, found = best(lambda: congruo.project("total_order", {"before": p}), 1)
    peer = None
    if size <= 8:
        ranks = np.array(list(itertools.permutations(range(size))))
        others = ~np.eye(size, dtype=bool)
        shares, m = cvxpy.Variable(len(ranks), nonneg=True), cvxpy.Variable(size * (size - 1))
        models = (ranks[:, :, None] < ranks[:, None, :])[:, others].T.astype(float)
        least, peer = solve(m, p[others], [m == models @ shares, cvxpy.sum(shares) == 1])
        agree("an order", found.divergence, least - np.log1p(-p.diagonal()).sum(), 1e-5)
    return line(f"A total order on {size}", seconds, found, peer)


def road_r(rows: int) -> list[str]:
    theory = congruo.Theory(ROAD_R)
    p, labels = uniform(rows, 41), [relation.name for relation in theory.relations]
    seconds, found = best(lambda: congruo.project(theory, dict(zip(labels, p.T.copy(), strict=True))), 2)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        clauses = [[int(word) for word in text.split()[:-1]] for text in ROAD_R.read_text().splitlines()[1:] if text]
        rules = [
            " ".join(
                [
                    "0.0",
                    "n" * (head < 0) + str(abs(head) - 1),
                    ":-",
                    *("n" * (at > 0) + str(abs(at) - 1) for at in body),
                ]
            )
            for head, *body in clauses
        ]
        Path(folder, "rules.txt").write_text("\n".join(rules))
        ordering = ",".join(map(str, range(41)))
        layer = build_shield_layer(41, f"{folder}/rules.txt", "custom", ordering, "propositional")
    peer, shielded = best(lambda: layer(torch.tensor(p, dtype=torch.float32)).double().numpy(), 2)
    left = congruo.project(theory, dict(zip(labels, shielded.T.copy(), strict=True)))
    incoherent = sum(row.divergence > 1e-3 for row in left.rows)
    if congruo.check(theory, shielded, labels=labels).violations:
        raise AssertionError("PiShield's rows break the rules when rounded, so it was given other rules")
    return [
        line(f"ROAD-R, {rows:,} rows", seconds, found, None),
        "",
        f"PiShield takes {peer:.3g} s on those rows, a ratio of {peer / seconds:.2g}. It moves them by a divergence of "
        f"{divergence(shielded, p):.4g}, and {incoherent:,} of its rows are not coherent.",
    ]


def quality(name: str, size: int, seeds: int) -> list[str]:
    """Each seed deals the 150 images into structures of `size`. Pairs of an image with itself are not scored."""
    data = dict(np.load(ROOT / "examples" / "mnist" / f"{name}.npz"))
    digits = np.array([int(str(image)[-1]) for image in data["objects"]])
    kinds: dict[str, Any] = {
        "as predicted": lambda own: own,
        "repaired": lambda own: congruo.repair("ordinality", own).world,
        "projected": lambda own: congruo.project("ordinality", own, budget=20).beliefs,
    }
    if size < 10:
        kinds["conditioned"] = lambda own: congruo.condition("ordinality", own)
    errors: dict[str, list[Array]] = {kind: [] for kind in kinds}
    for seed in range(seeds):
        for images in np.random.default_rng(seed).permutation(150).reshape(-1, size):
            gap = digits[images, None] - digits[images]
            truth = {"G": gap > 0, "E": gap == 0, "L": gap < 0, "S": gap == 1, "P": gap == -1}
            own = congruo.read("ordinality", {key: data[key][images][:, images] for key in truth}, logits=True)
            for kind, revise in kinds.items():
                found = revise(own)
                errors[kind] += [(found[key] - holds)[~np.eye(size, dtype=bool)] for key, holds in truth.items()]
    return [
        f"| `{name}` | {size} | {kind} | {np.mean(np.square(own)):.5f} | {np.mean(np.abs(own) < 0.5):.2%} |"
        for kind, own in errors.items()
    ]


def qualities() -> list[str]:
    lines = ["", "| Decoder | Images | Beliefs | Brier score | Accuracy |", "|---|--:|---|--:|--:|"]
    return lines + [own for name in ("dc", "nn") for own in quality(name, 3, 5) + quality(name, 150, 1)]


def run() -> list[str]:
    lines = ["| Problem | Congruo, s | Divergence | Gap | CVXPY, s | Ratio |", "|---|--:|--:|--:|--:|--:|"]
    lines += [hierarchy(1000, 4000), order(6), order(8), order(10)]
    return lines + (road_r(10_000) if ROAD_R.exists() else []) + qualities()


if __name__ == "__main__":
    print("\n".join(run()))
