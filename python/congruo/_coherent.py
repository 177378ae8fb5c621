"""Probabilities that no longer contradict each other."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Unpack

from congruo import _native
from congruo._beliefs import Beliefs
from congruo._commands import _one
from congruo._options import Choosing, seconds, whole
from congruo._read import Data, with_facts
from congruo._report import Report, figure
from congruo._theory import Path, TheoryLike


@dataclass(frozen=True)
class Divergence:
    """The part of the divergence that falls on a row, or on a component, which is named by its first atom."""

    name: str
    divergence: float
    gap: float


@dataclass(frozen=True)
class Move:
    """A belief that moved."""

    atom: str
    from_: float
    to: float
    is_outcome: bool


@dataclass(frozen=True, repr=False)
class Projection(Report):
    """What `project` finds. As a table it has the rows that moved, or else the components, the most divergent first."""

    format: int
    divergence: float
    gap: float
    moved: int
    moves: list[Move]
    rows: list[Divergence]
    components: list[Divergence]
    impossible: list[str]
    notes: list[str]
    beliefs: Beliefs

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(own) for own in self.rows or self.components]

    def _headline(self) -> str:
        left = f", {len(self.impossible):,} left incoherent" if self.impossible else ""
        return f"{self.moved:,} moved, divergence {figure(self.divergence)} with a gap of {figure(self.gap)}{left}"


@dataclass(frozen=True)
class Estimated:
    """An atom's probability given the theory, by sampling, with its 95% interval."""

    atom: str
    probability: float
    interval: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Posterior(Report):
    """What `posterior` finds. As a table it has the atoms whose probabilities are estimates."""

    format: int
    impossible: list[str]
    estimated: list[Estimated]
    notes: list[str]
    beliefs: Beliefs

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(own) for own in self.estimated]

    def _headline(self) -> str:
        return f"{len(self.estimated):,} estimated, {len(self.impossible):,} left as they were"


def project(
    theory: TheoryLike,
    data: Data,
    *,
    pin: str | Iterable[str] = (),
    budget: float = 30.0,
    out: Path | None = None,
    **options: Unpack[Choosing],
) -> Projection:
    """The nearest coherent beliefs, or the best found in `budget` seconds, with their divergence and a certain gap.

    `pin` names relations, or atoms such as `likes(ann, bo)`, that must not move. `out` is as for `repair`.

    >>> import congruo
    >>> round(float(congruo.project("dog -> animal", {"dog": 0.8, "animal": 0.2}).beliefs["dog"]), 6)
    0.5
    """
    chosen, beliefs = _one(theory, data, options)
    pinned = [pin] if isinstance(pin, str) else list(pin)
    found, moved = _native.project(chosen._chosen, beliefs, seconds("budget", budget), pinned, out)
    return Projection._parse(found, beliefs=with_facts(moved, chosen))


def posterior(
    theory: TheoryLike, data: Data, *, budget: float = 30.0, seed: int = 0, **options: Unpack[Choosing]
) -> Posterior:
    """As `condition`, but it samples where it cannot count, and leaves alone a row that has no model."""
    chosen, beliefs = _one(theory, data, options)
    found, given = _native.posterior(chosen._chosen, beliefs, seconds("budget", budget), whole("seed", seed))
    return Posterior._parse(found, beliefs=with_facts(given, chosen))
