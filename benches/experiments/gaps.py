"""Why the study differs from the paper in TransR's Con-A, and in the rank correlation between consistency and transfer.

python gaps.py STUDY reads the grid's rows and the TransR models of the arm confirm, and transfers those again.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from common import Row, congruo, learn, read, resampled, rho, run, save, show
from safetensors.numpy import load_file
from scipy.special import log_expit, logsumexp

# The rows of Con-A that hold, over G, E, L, S and P.
ALLOWED = np.array([[1, 0, 0, 0, 0], [1, 0, 0, 1, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 1, 0, 1]])
STUDY = "--steps 1000 --learning-rate 0.003 --warm-up 0 --restarts 0"
PRIORS = [0.1, 1.0]


def con_a(weights: Row, points: np.ndarray, floor: float = -np.inf) -> float:
    """From the paper's formulas, with none of Congruo's code. `floor` is the least logarithm that a belief may have."""
    gaps = points[:, None].astype(float) - points
    moved = [gaps @ weights[f"relations.{r}.projection"].T + weights[f"relations.{r}.translation"] for r in "GELSP"]
    logits = 10 - np.square(np.stack(moved, 2)).sum(3)
    true, false = (np.maximum(log_expit(side), floor) for side in (logits, -logits))
    return float(-logsumexp(true @ ALLOWED.T + false @ (1 - ALLOWED).T, 2).mean())


def measure(folder: Path, model: Path) -> Row:
    run(folder, "export", model, "--beliefs drawn.npz")
    points, weights = np.load(folder / "drawn.npz")["points"], load_file(model)
    return {
        "spread": float(np.sqrt(points.var(0).sum())),
        "con_a": congruo(folder, "check ordinality", model, "--only con_a")["loss"],
        "in_numpy": con_a(weights, points),
        "clamped": con_a(weights, points, np.log(1e-7)),
    }


def transr(study: Path) -> list[Row]:
    rows, folder = [], study / "gaps"
    folder.mkdir(exist_ok=True)
    for cell in (cell for cell in read(study / "confirm.csv") if cell["decoder"] == "transr"):
        name = "transr-beta{beta}-seed{seed}".format(**cell)
        source, target = (study / "models" / f"{kind}-{name}.safetensors" for kind in ("source", "confirm"))
        own = np.mean([float(cell[f"source_accuracy_{r}"]) for r in "GELP"])
        runs = [("source", cell["beta"], source, cell["source_accuracy_S"], own)]
        runs.append(("target", 0.0001, target, cell["target_accuracy_S"], cell["held_out"]))
        for prior in PRIORS:
            report = learn(
                folder, f"{name}-{prior}", "transfer", source, STUDY, f"--seed {cell['seed']} --beta {prior}"
            )
            again = folder / f"{name}-{prior}.safetensors"
            runs.append(("target", prior, again, report["accuracy"]["S"], report["held_out"]))
        for domain, beta, model, guide, held_out in runs:
            row = {"source": name, "domain": domain, "beta": beta, "guide": float(guide), "held_out": float(held_out)}
            rows.append(row | measure(folder, model))
            show(*(f"{x:.4g}" if isinstance(x, float) else x for x in rows[-1].values()))
    return rows


def correlations(grid: list[Row]) -> None:
    """The bootstrap is over the means of the settings, of which there are 20."""
    settings = sorted({(row["decoder"], row["beta"]) for row in grid})

    def means(*keys: str) -> np.ndarray:
        own = ([row for row in grid if (row["decoder"], row["beta"]) == setting] for setting in settings)
        return np.array([np.mean([float(row[key]) for row in rows for key in keys]) for rows in own])

    losses = [f"source_interpolation_{name}" for name in ("con_a", "con_i_t", "con_i_a")]
    held_out, others = means("held_out"), np.array([decoder != "transr" for decoder, _ in settings])
    kept = np.where(others, held_out, means(*(f"source_accuracy_{r}" for r in "GELP")))
    runs = [float(row["held_out"]) for row in grid]
    show("Single runs", *(f"{rho([float(row[loss]) for row in grid], runs):.2f}" for loss in losses))
    show("Means of settings", *(resampled(rho, means(loss), held_out) for loss in losses))
    show("Without TransR", *(resampled(rho, means(loss)[others], held_out[others]) for loss in losses))
    show("TransR at its source accuracy", *(resampled(rho, means(loss), kept) for loss in losses))


if __name__ == "__main__":
    study = Path(sys.argv[1])
    correlations(read(study / "runs.csv"))
    save(study / "gaps.csv", transr(study))
