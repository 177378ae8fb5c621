"""Whether `--budget` holds: each task that takes one, on problems too large for it, as whole commands."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from cliffs import write_graph, write_inputs
from harness import BINARY

BUDGET = 2
TASKS = {
    "`weight`": "weight",
    "`repair`": "repair --out out.{kind}",
    "`--soft`": "repair --soft",
    "`--conditioned`": "repair --conditioned out.{kind}",
}
PROBLEMS = {
    "An order of 60": "'G is strict_total_order' g60.npz",
    "An order of 2,000": "'G is strict_total_order' g2000.npz",
    "A partial order of 300": "'G is strict_order' g300.npz",
    "An equivalence on 2,000": "'G is equivalence' g2000.npz",
    "No cycle in 60": "'G is acyclic' g60.npz",
    "One-to-one links, 2,000 × 2,000": "'G is functional, injective' g2000.npz",
    "`ordinality` on 150": "ordinality five.npz",
    "5,000 clauses on 1,000 rows": "many.thy many.npz",
    "Transitivity on 60,000 edges": "'R is transitive' sparse.tsv --missing 0",
    "The same, with `--missing 0.001`": "'R is transitive' sparse.tsv --missing 0.001",
    "One tail for a head, on those": "'R is functional' sparse.tsv --missing 0",
    "Three colours on 5,000 nodes": "colours.thy colours.npz --logits",
    "One count over 4 million atoms": "'exists atmost 1000 x, y. G(x, y)' g2000.npz",
    "One count that reads 90,000 atoms twice": "'exists atmost 1000 x, y. G(x, y) & G(y, x)' g300.npz",
    "A count beside a rule for each of 4,000 objects": "'a: exists atmost 900 x. P(x)  b: P(x) -> Q(x)' two.npz",
    "A count for each of 2,000 rows": "'forall x. exists atmost 100 y. G(x, y)' g2000.npz",
    "The same for 3,000 rows": "'forall x. exists atmost 100 y. G(x, y)' g3000.npz",
    "Asymmetry on 9 million atoms": "'G is asymmetric' g3000.npz",
    "200 empty Sudokus": "sudoku sudoku.npz --logits",
}


def write_more() -> None:
    random = np.random.default_rng(0)
    np.savez("g300.npz", G=random.uniform(0.01, 0.99, (300, 300)))
    np.savez("g3000.npz", G=random.uniform(0.01, 0.99, (3000, 3000)).astype(np.float32))
    np.savez("five.npz", **{name: random.uniform(0.01, 0.99, (150, 150)) for name in "GELSP"})
    write_graph("sparse.tsv", map(tuple, random.integers(20_000, size=(60_000, 2)).tolist()), random)
    np.savez("sudoku.npz", cell=random.normal(size=(200, 9, 9, 9)))

    Path("colours.thy").write_text(
        "sort Node, Colour  relation has(Node, Colour)  given edge(Node, Node)  exclusive c in has(n, c)\n"
        "differ: edge(a, b) & has(a, c) -> !has(b, c)"
    )
    hidden = random.integers(0, 3, 5000)
    edge = np.triu((random.random((5000, 5000), np.float32) < 0.001) & (hidden[:, None] != hidden))
    np.savez("colours.npz", has=random.normal(size=(5000, 3)), edge=edge)
    np.savez("two.npz", P=random.uniform(0.01, 0.99, 4000), Q=random.uniform(0.01, 0.99, 4000))


def share(task: str, problem: str) -> str:
    """The time over the budget. It is in brackets if the command gave up, and said so."""
    task, times = task.format(kind="parquet" if ".tsv" in problem else "npz"), []
    for _ in range(2):
        start = time.perf_counter()
        done = subprocess.run([BINARY, *shlex.split(f"{task} {problem} --budget {BUDGET}")], capture_output=True)
        times.append((time.perf_counter() - start) / BUDGET)
        if times[-1] <= 1.2:
            break
    if done.returncode and not any(word in done.stderr for word in (b"budget", b"limit")):
        raise AssertionError(done.stderr.decode())
    return f"({min(times):.2f})" if done.returncode else f"{min(times):.2f}"


def run() -> list[str]:
    lines = [f"| Problem | {' | '.join(TASKS)} |", "|---" + "|--:" * len(TASKS) + "|"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        write_more()
        for name, problem in PROBLEMS.items():
            lines.append(f"| {name} | {' | '.join(share(task, problem) for task in TASKS.values())} |")
        return [*lines, "", f"`lint` on the 5,000 clauses: {share('lint', 'many.thy')}"]


if __name__ == "__main__":
    print("\n".join(run()))
