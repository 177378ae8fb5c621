"""Ordinary rules on awkward inputs, and refusals: whole commands, each with its time and memory."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from harness import BINARY, congruo

COMMANDS = """
check '(exists z. R(x,z) & R(z,y)) -> R(x,y)' sparse.tsv --missing 0
check 'R is total' sparse.tsv --missing 0
check 'R is transitive' sparse.tsv --missing 0.001
check 'R is functional' sparse.tsv --missing 0.001
check 'R is transitive' hub.tsv --missing 0
check 'R(x,y) & R(x,z) -> y = z' hub.tsv --missing 0
check softmax.thy softmax.npz --logits --only one
check softmax.thy softmax.npz --logits --only stable
check softmax.thy softmax.npz --logits --only coarse
check tree.thy tree.npz --joint
repair tree.thy tree.npz --out repaired.npz
lint tree.thy
"""
ROWS = 1000


def write_graph(name: str, edges: Iterable[tuple[int, int]], random: np.random.Generator) -> None:
    with Path(name).open("w") as file:
        for head, tail in dict.fromkeys(edges):
            print(f"n{head}", "R", f"n{tail}", round(random.uniform(0.01, 0.99), 4), sep="\t", file=file)


def write_graphs(random: np.random.Generator) -> None:
    """A large graph of low degree, and a star."""
    entities = 100_000
    tails = random.integers(entities, size=(entities, 3)).tolist()
    write_graph("sparse.tsv", ((head, tail) for head in range(entities) for tail in tails[head]), random)

    outward = [(0, leaf) for leaf in range(1, 50_001)]
    write_graph("hub.tsv", outward + [(leaf, hub) for hub, leaf in outward], random)


def write_softmax(random: np.random.Generator) -> None:
    """Many classes, of which some make up one coarse label. Each image has an augmented copy."""
    classes = 10_000
    theory = [
        "sort Image, Class",
        "relation label(Image, Class), living(Image)",
        "given copy(Image, Image), alive(Class)",
        "exclusive k in label(i, k)",
        "one: exists exactly 1 k. label(i, k)",
        "stable: forall i, j where copy(i, j). exists k. label(i, k) & label(j, k)",
        "coarse: forall i. living(i) <-> exists k where alive(k). label(i, k)",
    ]
    Path("softmax.thy").write_text("\n".join(theory))

    images = np.arange(ROWS)
    np.savez(
        "softmax.npz",
        label=3 * random.standard_normal((ROWS, classes), np.float32),
        living=3 * random.standard_normal(ROWS, np.float32),
        copy=(images[:, None] + 1) % ROWS == images,
        alive=np.arange(classes) < 0.4 * classes,
    )


def write_tree(random: np.random.Generator) -> None:
    """A hierarchy in which a label has eight children, and at most one of them holds."""
    labels = [f"L{number}" for number in range(4000)]
    theory = []
    for parent, first in zip(labels, range(1, len(labels), 8), strict=False):
        children = labels[first : first + 8]
        theory += [f"under_{child}: {child}(x) -> {parent}(x)" for child in children]
        theory.append(f"one_of_{parent}: atmost(1, {'(x), '.join(children)}(x))")
    Path("tree.thy").write_text("\n".join(theory))

    scores = np.clip(random.beta(0.3, 3, (ROWS, len(labels))), 1e-6, 1 - 1e-6)
    np.savez("tree.npz", scores=scores.astype(np.float32), labels=labels)


def cliffs() -> list[str]:
    random = np.random.default_rng(0)
    write_graphs(random)
    write_softmax(random)
    write_tree(random)

    lines = ["| Command | Seconds | MiB |", "|---|---|---|"]
    for command in COMMANDS.strip().splitlines():
        done = congruo(*shlex.split(command), repeats=2)
        lines.append(f"| `{command}` | {done.seconds:.1f} | {done.mebibytes:.0f} |")
    return lines


def write_inputs() -> None:
    random = np.random.default_rng(0)
    for size in (60, 2000):
        np.savez(f"g{size}.npz", G=random.uniform(0.01, 0.99, (size, size)).astype(np.float32))
    triples = enumerate(random.integers(0, 1000, (5000, 3)))
    Path("many.thy").write_text("".join(f"s{at}: L{a}(x) & L{b}(x) -> L{c}(x)\n" for at, (a, b, c) in triples))
    scores = random.uniform(0.01, 0.3, (1000, 1000)).astype(np.float32)
    np.savez("many.npz", scores=scores, labels=np.array([f"L{label}" for label in range(1000)]))


def timed(status: int, *args: str) -> str:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        done = subprocess.run([BINARY, *args], capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        assert done.returncode == status, done.stderr
    return f"| `{shlex.join(args)}` | {min(times):.2f} |"


def run() -> list[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        refusals = [
            timed(2, "check", "G(a,b) & G(b,c) & G(c,d) & G(d,e) -> G(a,e)", "g2000.npz"),
            timed(2, "check", "forall x. exists y, z. G(x,y) & G(y,z) & G(z,x)", "g2000.npz"),
            timed(2, "check", "many.thy", "many.npz", "--joint"),
            timed(2, "check", "exists x, y, z. G(x,y) & G(y,z) & G(z,x)", "g60.npz"),
        ]
        return [*cliffs(), "", "| Refused | Seconds |", "|---|---|", *refusals]


if __name__ == "__main__":
    print("\n".join(run()))
