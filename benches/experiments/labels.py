"""What a theory's loss on unlabelled images adds, when few of the images have labels.

python labels.py FOLDER MNIST writes 5,500 digits to FOLDER, and learns the five ordinal relations from them.
"""

from __future__ import annotations

import gzip
import itertools
import sys
from pathlib import Path

import numpy as np
from common import Row, congruo, learn, save, show, spread, student
from PIL import Image

SPLITS = {"train": 400, "validation": 50, "test": 100}  # images of each digit
PERCENTS = [1, 10, 100]
SEEDS = range(1, 4)
WEIGHTS, TUNING_SEED = [30, 300], 100
SETTINGS = "--decoder nn --size 28 --batch 32 --ratio 20 --steps 600 --restarts 0 --theory-objects 16"


def prepare(folder: Path, mnist: Path) -> None:
    def idx(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((mnist / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    images, digits = idx("images-idx3", 16).reshape(-1, 28, 28), idx("labels-idx1", 8)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    splits = [split for split, count in SPLITS.items() for _ in range(count)]
    for digit in range(10):
        for number, image in enumerate(images[digits == digit][: len(splits)]):
            Image.fromarray(image).save(folder / "images" / f"{digit}-{number}.png")
    rows = ["relation,a,b,p"]
    for a, b in itertools.product(range(10), repeat=2):
        truths = {"G": a > b, "E": a == b, "L": a < b, "S": a == b + 1, "P": a == b - 1}
        rows += [f"{name},{a},{b},{int(truth)}" for name, truth in truths.items()]
    (folder / "facts.csv").write_text("\n".join(rows))


def measure(folder: Path, percent: int, seed: int, weight: int) -> Row:
    """The seed also chooses which images keep their labels."""
    kept = np.random.default_rng(seed).permutation(SPLITS["train"])[: SPLITS["train"] * percent // 100]
    splits = [split for split, count in SPLITS.items() for _ in range(count)]
    rows = [
        f"{digit}-{number}.png,{digit if split != 'train' or number in kept else 'unknown'},{split}"
        for digit in range(10)
        for number, split in enumerate(splits)
    ]
    (folder / "images" / "labels.csv").write_text("\n".join(["file,label,split", *rows]))
    name, theory = f"{percent}-{seed}-{weight}", f"--theory ordinality --theory-weight {weight}"
    report = learn(folder, name, f"train --images images --facts facts.csv --seed {seed}", theory, SETTINGS)
    return {
        "percent": percent,
        "seed": seed,
        "weight": weight,
        "validation": report["validation"],
        "accuracy": float(np.mean(list(report["accuracy"].values()))),
        "loss": congruo(folder, f"check ordinality {name}.safetensors --points 150")["loss"],
    }


def main(folder: Path, mnist: Path) -> None:
    if not (folder / "facts.csv").exists():
        prepare(folder, mnist)
    rows = [measure(folder, 10, TUNING_SEED, weight) for weight in WEIGHTS]
    chosen = max(rows, key=lambda row: row["validation"])["weight"]
    for percent in PERCENTS:
        plain, helped = ([measure(folder, percent, seed, weight) for seed in SEEDS] for weight in (0, chosen))
        gain = student([b["accuracy"] - a["accuracy"] for a, b in zip(plain, helped, strict=True)])
        accuracy, loss = ([spread(row[key] for row in own) for own in (plain, helped)] for key in ("accuracy", "loss"))
        show(f"{percent}%", *accuracy, gain, *loss)
        rows += plain + helped
    save(folder / "labels.csv", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
