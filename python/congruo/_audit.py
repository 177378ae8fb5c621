"""The audit of pairwise judges, and the types of its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from congruo import _frames, _native, _options
from congruo._commands import warn
from congruo._read import Data, reading, sources
from congruo._report import counted
from congruo._theory import Path
from congruo.results import Gate, Interval, Rate, _Gated


class Auditing(_options.Limiting, total=False):
    """The keywords of `congruo.audit` that `congruo.check` has too."""

    question: str | None
    args: str | Sequence[str]
    outcome: str | None
    map: Mapping[Any, str]
    filter: Mapping[str, Any]
    encoding: str | None


@dataclass(frozen=True)
class Directions:
    """The pairs that change with their order: the first wins both times, the second does, or one order is a tie."""

    first: Rate
    second: Rate
    with_tie: int


@dataclass(frozen=True)
class Question:
    """A question with `cycles` cyclic triangles, and a short cycle: each answer beats the next."""

    question: str
    cycles: int
    cycle: list[str]


@dataclass(frozen=True)
class Circles:
    """The questions that have a cycle of any length. `longer` of them have none of three."""

    questions: Rate
    longer: int
    worst: list[Question]


@dataclass(frozen=True)
class Ranked:
    """An answer's Bradley–Terry score. Scores of different pieces of the graph cannot be compared."""

    name: str
    score: float | None
    interval: Interval
    piece: int
    verdicts: int
    place_if_consistent: int | None


@dataclass(frozen=True)
class ConsistentOrder:
    """The order of the answers that overturns the fewest verdicts."""

    answers: list[str]
    overturned: Rate
    optimal: bool


@dataclass(frozen=True)
class Next:
    """A comparison that is worth asking."""

    first: str
    second: str
    reason: str


@dataclass(frozen=True)
class JudgeAudit:
    """One judge's figures."""

    name: str
    verdicts: int
    ties: int
    failed: int
    questions: int
    first_wins: Rate
    position_bias: Rate
    """The first position's wins where the order is known and varied. Out of 0 if the log cannot show a bias."""
    swaps: Rate
    directions: Directions
    cycles: Rate
    circles: Circles
    ranking: list[Ranked]
    inconsistent: int
    order: ConsistentOrder
    next: list[Next]
    commands: dict[str, str] | None
    warnings: list[str]


@dataclass(frozen=True)
class Agreement:
    """How often two judges prefer the same answer, among the pairs that both judged."""

    judges: list[str]
    pairs: Rate
    without_ties: Rate


@dataclass(frozen=True, repr=False)
class Audit(_Gated):
    """What `audit` finds. As a table it has a row for each judge."""

    format: int
    judges: list[JudgeAudit]
    agreement: list[Agreement]
    warnings: list[str]
    notes: list[str]
    gate: Gate | None = None

    def judge(self, name: str) -> JudgeAudit:
        """The judge of this name."""
        return {judge.name: judge for judge in self.judges}[name]

    def to_records(self) -> list[dict[str, Any]]:
        def columns(name: str, rate: Rate) -> dict[str, Any]:
            low, high = rate.interval
            return {name: rate.share, f"{name}_of": rate.of, f"{name}_low": low, f"{name}_high": high}

        return [
            {"name": judge.name, "verdicts": judge.verdicts, "failed": judge.failed}
            | columns("first_wins", judge.first_wins)
            | columns("position_bias", judge.position_bias)
            | columns("swaps", judge.swaps)
            | columns("cycles", judge.cycles)
            | {"best": judge.ranking[0].name if judge.ranking else None}
            for judge in self.judges
        ]

    def _headline(self) -> str:
        verdicts = sum(judge.verdicts for judge in self.judges)
        return f"{counted(verdicts, 'verdict')} of {counted(len(self.judges), 'judge')}"

    def _shown_columns(self) -> list[str]:
        return ["name", "verdicts", "failed", "position_bias", "swaps", "swaps_of", "cycles", "cycles_of", "best"]

    def _warnings(self) -> list[str]:
        return self.warnings


def audit(
    log: Data,
    *,
    by: str | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    max_swaps: float | None = None,
    max_cycles: float | None = None,
    max_bias: float | None = None,
    html: Path | None = None,
    **options: Unpack[Auditing],
) -> Audit:
    """Audits pairwise judges: position bias, cycles, the ranking that they imply, and their agreement.

    `log` is a pandas or Polars frame, a path, or a list of these. The keywords are the flags of `congruo audit`.
    """
    _options.accept(options, Auditing)
    logs = list(log) if isinstance(log, list | tuple) else [log]
    shared: Any = options
    gate = _options.gating(shared, ", ".join("a data frame" if _frames.is_frame(own) else str(own) for own in logs))
    own = {"by": by, "max_swaps": max_swaps, "max_cycles": max_cycles, "max_bias": max_bias, "html": html, "gate": gate}
    own |= {"bootstrap": _options.whole("bootstrap", bootstrap), "seed": _options.whole("seed", seed)}
    return warn(Audit._parse(_native.audit(sources(logs), reading(shared), own)))
