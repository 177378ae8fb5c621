"""Transfers a cyclic order from digits to clock faces, and categories from digits to shapes.

python structures.py FOLDER MNIST draws the images and writes the facts in FOLDER, and runs every decoder on both.
"""

from __future__ import annotations

import itertools
import math
import random
import sys
from collections.abc import Callable
from pathlib import Path

from common import Row, congruo, learn, resampled, rho, save, show, spread
from PIL import Image, ImageDraw

SETTINGS, SOURCE, TARGET = "--batch 32 --ratio 24 --restarts 0", "--steps 1200", "--steps 600 --warm-up 0"
OTHERS = ["nn", "ntn", "hole", "transr", "dc"]
# Tuning had the seeds from 100.
SEEDS = range(11, 16)

CYCLE = """relation next/2, same/2, cyclic/3
one_way:  next(a, b) -> !next(b, a) & !same(a, b)
rotation: cyclic(a, b, c) -> cyclic(b, c, a)
steps:    next(a, b) & next(b, c) -> cyclic(a, b, c)
"""
KINDS = """relation same/2, different/2, alike/3
opposite: same(a, b) xor different(a, b)
all_same: alike(a, b, c) <-> same(a, b) & same(b, c)
"""
TRUTHS: dict[str, tuple[int, Callable[..., bool]]] = {
    "next": (2, lambda a, b: (b - a) % 10 == 1),
    "same": (2, lambda a, b: a == b),
    "cyclic": (3, lambda a, b, c: 0 < (b - a) % 10 < (c - a) % 10),
    "different": (2, lambda a, b: a != b),
    "alike": (3, lambda a, b, c: a == b == c),
}


def clock(draw: ImageDraw.ImageDraw, label: int, x: float, y: float, radius: float) -> None:
    """A face of ten hours, whose hand is a little fast or slow."""
    angle = (label + random.uniform(-0.15, 0.15)) * math.tau / 10
    draw.circle((x, y), radius, outline=255, width=5)
    draw.line((x, y, x + 0.85 * radius * math.sin(angle), y - 0.85 * radius * math.cos(angle)), 255, 9)


def shape(draw: ImageDraw.ImageDraw, label: int, x: float, y: float, radius: float) -> None:
    """A triangle, a square or a disc, filled or not, and slightly turned."""
    sides, fill = (3, 4, 40)[label % 3], 255 * (label // 3)
    draw.regular_polygon((x, y, radius), sides, random.uniform(-20, 20) % 360, fill, outline=255, width=7)


TASKS = {
    "clocks": (CYCLE, ["next", "same", "cyclic"], clock, 10, ["rotation", "cycle"]),
    "shapes": (KINDS, ["same", "different", "alike"], shape, 6, ["partition"]),
}


def write_facts(path: Path, relations: list[str], classes: int) -> None:
    rows = ["relation,a,b,c,p"]
    for name in relations:
        arity, holds = TRUTHS[name]
        for args in itertools.product(range(classes), repeat=arity):
            rows.append(",".join(map(str, [name, *args, *[""] * (3 - arity), int(holds(*args))])))
    path.write_text("\n".join(rows))


def prepare(folder: Path, task: str) -> None:
    theory, relations, paint, classes, _ = TASKS[task]
    random.seed(0)
    for number in range(4000):
        image, path = Image.new("L", (112, 112)), folder / "images" / str(number % classes) / f"{number}.png"
        paint(
            ImageDraw.Draw(image),
            number % classes,
            random.uniform(48, 64),
            random.uniform(48, 64),
            random.uniform(32, 46),
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        image.resize((28, 28)).save(path)
    write_facts(folder / "source.csv", relations, 10)
    write_facts(folder / "target.csv", relations, classes)
    (folder / "rules.thy").write_text(theory)


def measure(folder: Path, mnist: Path, task: str, decoder: str, seed: int) -> Row:
    name, shared = f"{decoder}-{seed}", f"--seed {seed} {SETTINGS}"
    facts = "--theory rules.thy --theory-weight 0 --facts source.csv"
    source = learn(folder, name, f"train --decoder {decoder}", facts, shared, SOURCE, "--mnist", mnist)
    images = f"--images images --size 28 --facts target.csv --guide {TASKS[task][1][0]}"
    target = learn(folder, f"{name}-target", f"transfer {name}.safetensors", images, shared, TARGET)

    def loss(model: str, region: str) -> float:
        return congruo(folder, f"check rules.thy {model}.safetensors --points 40 --region {region}")["loss"]

    return {
        "task": task,
        "decoder": decoder,
        "seed": seed,
        "source": sum(source["accuracy"].values()) / len(source["accuracy"]),
        "guide": target["accuracy"][TASKS[task][1][0]],
        "held_out": target["held_out"],
        "source_interpolation_loss": loss(name, "interpolation"),
        "source_extrapolation_loss": loss(name, "extrapolation"),
        "target_data_loss": loss(f"{name}-target", "data"),
    }


def main(root: Path, mnist: Path) -> None:
    rows = []
    for task, (*_, shaped) in TASKS.items():
        folder, found = root / task, []
        if not (folder / "rules.thy").exists():
            prepare(folder, task)
        for decoder in (*shaped, *OTHERS):
            own = [measure(folder, mnist, task, decoder, seed) for seed in SEEDS]
            show(task, decoder, len(own), *(spread(row[key] for row in own) for key in ("source", "guide", "held_out")))
            found += own
        held_out = [row["held_out"] for row in found]
        for key in ("source", "source_interpolation_loss", "source_extrapolation_loss", "target_data_loss"):
            show(task, key, resampled(rho, [row[key] for row in found], held_out))
        rows += found
    save(root / "structures.csv", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
