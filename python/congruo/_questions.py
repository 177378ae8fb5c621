"""Questions about a theory alone."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from congruo import _native
from congruo._beliefs import Beliefs
from congruo._options import seconds, whole
from congruo._read import Data, tabulated, with_facts
from congruo._report import Report
from congruo._theory import Theory, TheoryLike, choose
from congruo.results import Lint


@dataclass(frozen=True)
class Fact:
    """A true atom, or an atom of a `number` relation with its `value`."""

    relation: str
    args: list[str]
    value: float | None


@dataclass(frozen=True)
class Counterexample:
    """A model of the theory that `breaks` a sentence of the claim, or if `reversed` the other way round."""

    size: int
    sizes: dict[str, int]
    breaks: str
    reversed: bool
    true_atoms: list[Fact]
    numbers: list[Fact] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Entailment(Report):
    """What `entails` finds. `world` is the counterexample as data. As a table it has a row for each of its atoms."""

    format: int
    holds: bool | None
    counterexample: Counterexample | None
    size: int
    every_size: bool
    notes: list[str]
    world: Beliefs | None

    def __bool__(self) -> bool:
        """Whether the claim is known to hold."""
        return self.holds is True

    def to_records(self) -> list[dict[str, Any]]:
        facts = [*self.counterexample.numbers, *self.counterexample.true_atoms] if self.counterexample else []
        return [{"atom": f"{fact.relation}({', '.join(fact.args)})", "value": fact.value} for fact in facts]

    def _headline(self) -> str:
        if self.counterexample:
            return f"does not hold: `{self.counterexample.breaks}` fails at size {self.counterexample.size}"
        reach = "at every size" if self.every_size else f"up to size {self.size}"
        return f"holds {reach}" if self.holds else f"undecided, with no counterexample {reach}"


@dataclass(frozen=True, repr=False)
class Models(Report):
    """What `models` finds. As a table it has a row for each sort."""

    format: int
    count: int
    sizes: dict[str, int]
    notes: list[str]
    drawn: list[Beliefs]

    def to_records(self) -> list[dict[str, Any]]:
        return [{"sort": sort, "size": size} for sort, size in self.sizes.items()]

    def _headline(self) -> str:
        return f"{self._json['count']} {'model' if self.count == 1 else 'models'}"


@dataclass(frozen=True)
class Outcome:
    """How one test came out. `passed` is `None` if it could not be decided."""

    name: str
    place: str
    passed: bool | None
    found: str

    def __bool__(self) -> bool:
        return self.passed is True


@dataclass(frozen=True, repr=False)
class Outcomes(Report):
    """What `run_tests` finds. As a table it has a row for each test."""

    format: int
    passed: bool | None
    tests: list[Outcome]

    def __bool__(self) -> bool:
        """Whether every test is known to pass."""
        return self.passed is True

    def to_records(self) -> list[dict[str, Any]]:
        return [{"name": test.name, "passed": test.passed, "found": test.found} for test in self.tests]

    def _headline(self) -> str:
        return f"{sum(test.passed is True for test in self.tests)} of {len(self.tests)} passed"


def lint(
    theory: TheoryLike,
    *,
    size: int = 3,
    sizes: Mapping[str, int] | None = None,
    given: Data = None,
    budget: float = 10.0,
    only: str | Iterable[str] = (),
) -> Lint:
    """Examines a theory with no beliefs: can it hold, and does every sentence add something?

    Each sort has `size` objects, unless `sizes` gives it another number. The data `given` fixes the `given` and
    `number` relations that it has, and the objects of their sorts.
    """
    chosen = choose(theory, only)
    found = _native.lint(chosen._chosen, _sizes(size, sizes), _facts(chosen, given), seconds("budget", budget))
    return Lint._parse(found)


def entails(
    theory: TheoryLike,
    claim: TheoryLike,
    *,
    size: int = 6,
    equivalent: bool = False,
    given: Data = None,
    budget: float = 60.0,
    only: str | Iterable[str] = (),
) -> Entailment:
    """Whether `claim` holds in every model with at most `size` objects in each open sort.

    The claim may use the theory's declarations. `equivalent` asks both ways, and `given` is as for `lint`.
    """
    chosen = choose(theory, only)
    asked = claim._chosen if isinstance(claim, Theory) else chosen._whole.claim(os.fspath(claim))
    facts, budget = _facts(chosen, given), seconds("budget", budget)
    found, world = _native.entails(chosen._chosen, asked, whole("size", size), equivalent, facts, budget)
    return Entailment._parse(found, world=None if world is None else with_facts(world, chosen))


def models(
    theory: TheoryLike,
    *,
    size: int = 3,
    sizes: Mapping[str, int] | None = None,
    given: Data = None,
    draw: int = 0,
    seed: int = 0,
    budget: float = 60.0,
    only: str | Iterable[str] = (),
) -> Models:
    """Counts the models exactly, and draws `draw` of them with equal chances. The other keywords are `lint`'s."""
    chosen, draws = choose(theory, only), (whole("draw", draw), whole("seed", seed))
    facts, budget = _facts(chosen, given), seconds("budget", budget)
    found, drawn = _native.models(chosen._chosen, _sizes(size, sizes), facts, *draws, budget)
    report = Models._parse(found, drawn=[with_facts(model, chosen) for model in drawn])
    vars(report)["count"] = _integer(report._json["count"])
    return report


def run_tests(theory: TheoryLike, *, filter: str = "", budget: float = 60.0) -> Outcomes:
    """Runs the theory's `test` lines whose names contain `filter`, each for `budget` seconds at most."""
    return Outcomes._parse(_native.test(choose(theory)._whole, filter, seconds("budget", budget)))


def _integer(digits: str) -> int:
    """`int` refuses more than 4,300 digits at once."""
    half = len(digits) // 2
    return int(digits) if half < 300 else _integer(digits[:-half]) * pow(10, half) + _integer(digits[-half:])


def _sizes(size: int, sizes: Mapping[str, int] | None) -> tuple[int, list[tuple[str, int]]]:
    return whole("size", size), [(sort, whole("size", count)) for sort, count in (sizes or {}).items()]


def _facts(theory: Theory, given: Data) -> Beliefs | None:
    return None if given is None else tabulated(theory, given, {})
