"""Numbers in guards, closures, strengths and `entails`, at the sizes that they are meant for. It needs the wheel."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from harness import ROOT, agree, best

import congruo

TABLE = """
sort Image, Digit, Total
relation digit(Image, Digit), sum(Image, Image, Total)
given plus(Digit, Digit, Total)
exclusive d in digit(x, d)
exclusive t in sum(x, y, t)
adds: forall x, y, a, b, t where plus(a, b, t). digit(x, a) & digit(y, b) -> sum(x, y, t)
"""


def tasks() -> Iterator[tuple[str, Callable[[], Any]]]:
    random, people, images = np.random.default_rng(0), 20_000, 1000
    data = {name: random.random(people) for name in ("income", "debt", "approved")}
    yield "`monotonicity` on 20,000 people", functools.partial(congruo.check, "monotonicity", data)
    rule = (
        "number income/1 relation approved/1\nr: forall a, b where income(b) >= income(a). approved(a) -> approved(b)"
    )
    yield "The same by income alone", functools.partial(congruo.check, rule, data)

    data = {"digit": random.normal(size=(images, 10)), "sum": random.normal(size=(images, images, 19))}
    plus = np.add.outer(np.arange(10), np.arange(10))[..., None] == np.arange(19)
    written = functools.partial(congruo.check, "addition", data, logits=True)
    listed = functools.partial(congruo.check, TABLE, data | {"plus": plus}, logits=True)
    agree("addition", written().loss, listed().loss, 1e-6)
    yield "`addition` on 1,000 images", written
    yield "The same with a `given` table of sums", listed

    ends = np.sort(random.integers(300_000, size=(1_000_000, 2)), 1)
    ends[:20] = ends[20:40, ::-1]
    edges = pd.DataFrame({"relation": "R", "from": ends[:, 0], "to": ends[:, 1], "p": 1.0}).drop_duplicates()
    yield "`R is acyclic` on a million crisp edges", functools.partial(congruo.check, "R is acyclic", edges, missing=0)

    def tendency(number: int) -> str:
        (a, b), strength = random.choice(500, 2, replace=False), random.uniform(0.3, 0.99)
        return f"r{number} [strength {strength:.2f}]: l{a}(x) -> {'!' * (number % 2)}l{b}(x)"

    theory = congruo.Theory("\n".join(map(tendency, range(4060))))
    data = {f"l{label}": random.beta(0.3, 3, 20) for label in range(500)}
    yield "`repair` of 20 rows under 4,060 random tendencies", functools.partial(congruo.repair, theory, data)


def run() -> list[str]:
    lines = ["| Task | Seconds | Result |", "|---|--:|---|"]
    for name, work in tasks():
        seconds, found = best(work, 1)
        lines.append(f"| {name} | {seconds:.2f} | {str(found).splitlines()[0]} |")
    times = {}
    for path in sorted(set((ROOT / "theories").glob("*.thy")) - {ROOT / "theories" / "patterns.thy"}):
        # The last sentence may follow from the others or not, so both kinds of answer are timed.
        theory = congruo.Theory(path)
        *others, last = theory.sentences
        given = theory.only(*(own.name for own in others or [last]))
        times[path.stem] = best(functools.partial(congruo.entails, given, last.text, size=8), 1)
    name, (seconds, found) = max(times.items(), key=lambda pair: pair[1][0])
    lines.append(
        f"| `entails --size 8`, the slowest shipped theory: `{name}` | {seconds:.2f} | {str(found).splitlines()[0]} |"
    )
    return lines


if __name__ == "__main__":
    print("\n".join(run()))
