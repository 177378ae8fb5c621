"""What the experiments share: running `congruo`, keeping each result, and intervals."""

from __future__ import annotations

import csv
import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

Row = dict[str, Any]


def run(folder: Path, *words: object) -> str:
    """What a command prints. A word that is not a path is split at its spaces."""
    args = [part for word in words for part in ([str(word.resolve())] if isinstance(word, Path) else str(word).split())]
    done = subprocess.run(["congruo", *args], cwd=folder, capture_output=True, text=True)
    # 1 and 3 are verdicts.
    if done.returncode not in (0, 1, 3):
        raise SystemExit(done.stderr)
    return done.stdout


def congruo(folder: Path, *words: object) -> Row:
    return json.loads(run(folder, *words, "--json"))


def learn(folder: Path, name: str, *words: object) -> Row:
    """The report of `train` or `transfer`, which writes NAME.safetensors. A run that is done is not repeated."""
    report = folder / f"{name}.json"
    if not report.exists():
        report.write_text(json.dumps(congruo(folder, *words, f"--out {name}.safetensors")))
    return json.loads(report.read_text())


def read(path: Path) -> list[Row]:
    with path.open() as file:
        return list(csv.DictReader(file))


def save(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: f"{x:.6g}" if isinstance(x, float) else x for key, x in row.items()} for row in rows)


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)).replace("-0.", "−0.").replace("-1.", "−1."), "|", flush=True)


def spread(values: Iterable[float], places: int = 3) -> str:
    values = list(values)
    return f"{np.mean(values):.{places}f} ({min(values):.{places}f} to {max(values):.{places}f})"


def student(values: Sequence[float]) -> str:
    """A mean with its 95% interval."""
    low, high = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    return f"{np.mean(values):.3f} [{low:.3f}, {high:.3f}]"


def rho(first: ArrayLike, second: ArrayLike) -> float:
    """Spearman's ρ. A constant ranks nothing, so it gets 0."""
    return float(stats.spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0


def resampled(statistic: Any, *columns: ArrayLike) -> str:
    """A statistic of paired columns, with the middle 95% of a bootstrap over their rows."""
    table = np.array(columns, float)
    draws = np.random.default_rng(0).integers(table.shape[1], size=(1000, table.shape[1]))
    low, high = np.quantile([statistic(*table[:, draw]) for draw in draws], [0.025, 0.975])
    return f"{statistic(*table):.2f} [{low:.2f}, {high:.2f}]"
