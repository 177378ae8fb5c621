"""Does the true ε, the divergence from coherence or a proved bound predict transfer better than the proxy?

python predictors.py STUDY reads the source models of the study's arm confirm.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
from common import Row, congruo, read, resampled, rho, run, save, show

# The true ε is exact only on a few points, so every measure but the bound is a mean over the same small structures.
STRUCTURES, POINTS = 20, 4
MEASURES = ["proxy", "minus_ln_weight", "divergence", "bound"]


def measure(study: Path, name: str) -> Row:
    model, folder, found = study / "models" / f"{name}.safetensors", study / "predictors", []
    drawn = folder / "points.npz"
    run(folder, "export", model, f"--beliefs {drawn.name} --region interpolation --points {STRUCTURES * POINTS}")
    logits = dict(np.load(drawn))
    for start in range(0, STRUCTURES * POINTS, POINTS):
        own = slice(start, start + POINTS)
        np.savez(folder / "part.npz", **{relation: logits[relation][own, own] for relation in "GELSP"})
        proxy, weight, nearest = (
            congruo(folder, command, "ordinality part.npz --logits") for command in ("check", "weight", "repair --soft")
        )
        found.append([proxy["loss"], -weight["ln_weight"], nearest["divergence"], nearest["gap"]])
    proof = congruo(folder, "prove ordinality", model, "--epsilon 0.5 --budget 4")
    means = dict(zip(MEASURES[:3], np.mean(found, 0)[:3], strict=True))
    return {
        **means,
        "bound": np.mean([one["worst_q_bounds"][1] for one in proof["sentences"]]),
        "gap": np.max(found, 0)[3],
    }


def main(study: Path) -> None:
    (study / "predictors").mkdir(exist_ok=True)
    rows = []
    for cell in read(study / "confirm.csv"):
        name = "source-{decoder}-beta{beta}-seed{seed}".format(**cell)
        kept = study / "predictors" / f"{name}.json"
        if not kept.exists():
            kept.write_text(json.dumps(measure(study, name)))
        own = {key: cell[key] for key in ("decoder", "beta", "seed")}
        rows.append({**own, "held_out": float(cell["held_out"]), **json.loads(kept.read_text())})
    save(study / "predictors.csv", rows)

    survey = [row for row in rows if row["seed"] in ("3", "4")]
    settings = [[row for row in rows if (row["decoder"], row["beta"]) == own] for own in [("dc", "1"), ("nn", "12")]]
    for key in MEASURES:
        columns = [[[row[name] for row in own] for name in (key, "held_out")] for own in (survey, *settings)]
        gain = resampled(lambda x, y, proxy: rho(x, y) - rho(proxy, y), *columns[0], [row["proxy"] for row in survey])
        show(key, resampled(rho, *columns[0]), gain, *(resampled(rho, *own) for own in columns[1:]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
