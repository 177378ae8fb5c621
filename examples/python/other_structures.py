"""Transfers a cyclic order from digits to clock faces, and categories from digits to shapes.

python other_structures.py FOLDER MNIST [SEED ...] draws the images and writes the facts in FOLDER. It needs Pillow, and
`congruo` with its neural backend on the path. Runs that are done are kept, so it may be stopped and started again.
"""

import itertools
import json
import math
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from PIL import Image, ImageDraw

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
    "clocks": (CYCLE, ["next", "same", "cyclic"], clock, 10, "cycle"),
    "shapes": (KINDS, ["same", "different", "alike"], shape, 6, "partition"),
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


def congruo(folder: Path, name: str, line: str, *more: object) -> dict:
    report = folder / f"{name}.json"
    if not report.exists():
        args = ["congruo", *line.split(), *map(str, more), "--out", f"{name}.safetensors", "--json"]
        report.write_bytes(subprocess.run(args, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
    return json.loads(report.read_text())


def main(root: Path, mnist: Path, seeds: list[str]) -> None:
    for task, (_, (guide, *_), _, _, fitting) in TASKS.items():
        folder = root / task
        if not (folder / "rules.thy").exists():
            prepare(folder, task)
        for decoder in (fitting, "nn"):
            found = []
            for seed in seeds:
                name, brief = f"{decoder}-{seed}", f"--seed {seed} --steps 600 --trial 300"
                source = f"train --decoder {decoder} --theory rules.thy --theory-weight 0 --facts source.csv {brief}"
                congruo(folder, name, source, "--mnist", mnist.resolve())
                target = f"transfer {name}.safetensors --images images --size 28 --facts target.csv --guide {guide}"
                found.append(congruo(folder, f"{name}-target", f"{target} {brief}")["held_out"])
            print(f"{task}, {decoder}: held-out accuracy {mean(found):.3f} ({min(found):.3f} to {max(found):.3f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list("12345"))
