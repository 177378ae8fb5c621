"""The keywords of each function: those of its request, and those that are about data in memory."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from congruo import _generated
from congruo._errors import UsageError
from congruo._theory import Path

Names: TypeAlias = int | Iterable[object]
Objects: TypeAlias = Names | Mapping[str, Names]

Missing: TypeAlias = float | Literal["skip"]


class Reading(_generated.ReadKeywords, total=False):
    """How to read data. See `congruo.read`."""

    missing_for: Mapping[str, Missing]
    objects: Objects | None
    embeddings: Any
    features: Any
    batch_size: int
    labels: Sequence[str] | Path


class Selecting(TypedDict, total=False):
    only: str | Iterable[str]
    """The sentences and groups to use."""


class Choosing(Reading, Selecting, total=False):
    """Which sentences to use, and how to read data."""


class Padding(Choosing, total=False):
    """The same, for the tasks that take a batch of sequences."""

    lengths: Any
    """Each item's number of positions in the theory's open range, or a mask of those that it has."""


class Checking(_generated.CheckKeywords, Padding, total=False):
    """The keywords of `congruo.check`."""


class Explaining(_generated.ExplainKeywords, Padding, total=False):
    """The keywords of `congruo.explain`."""


class Comparing(_generated.CompareKeywords, Choosing, total=False):
    """The keywords of `congruo.compare`."""


class Weighing(_generated.WeightKeywords, Padding, total=False):
    """The keywords of `congruo.weight`."""


class Cohering(_generated.CoherenceKeywords, Choosing, total=False):
    """The keywords of `congruo.coherence`."""


class Repairing(_generated.RepairKeywords, Padding, total=False):
    """The keywords of `congruo.repair`."""


class Revising(_generated.ConditionKeywords, Padding, total=False):
    """The keywords of `congruo.condition`, which every kind of repair has."""


class Projecting(_generated.ProjectKeywords, Padding, total=False):
    """The keywords of `congruo.project`."""


class Conditioning(_generated.PosteriorKeywords, Padding, total=False):
    """The keywords of `congruo.posterior`."""


class Asking(Selecting, total=False):
    """What every question about a theory alone takes."""

    given: Any
    """Data that fixes the `given` and `number` relations that it has, and the objects of their sorts."""
    encoding: str | None
    max_inflated: float | None


class Linting(_generated.LintKeywords, Asking, total=False):
    """The keywords of `congruo.lint`."""

    sizes: Mapping[str, int] | None


class Entailing(_generated.EntailsKeywords, Asking, total=False):
    """The keywords of `congruo.entails`."""


class Counting(_generated.ModelsKeywords, Asking, total=False):
    """The keywords of `congruo.models`."""

    sizes: Mapping[str, int] | None


class Proving(_generated.ProveKeywords, Selecting, total=False):
    """The keywords of `congruo.prove`."""


def whole(name: str, value: float, least: int = 0, most: int = 2**63) -> int:
    """A count, which may be written as `1e6`."""
    if isinstance(value, str) or not least <= value <= most or value != int(value):
        ceiling = f" to {most:,}" if most < 2**63 else ""
        raise UsageError(f"{name} is {value!r}\n  help: give a whole number from {least}{ceiling}")
    return int(value)


def missing(options: Reading) -> float | None:
    """The belief of an unlisted atom of an array: None if there must be none, and NaN if it is skipped."""
    value = options.get("missing")
    return None if value is None or isinstance(value, Mapping) else _code(value)


def missing_for(options: Reading) -> dict[str, float]:
    """The same for the relations that are set apart."""
    plain = options.get("missing")
    named = {**(plain if isinstance(plain, Mapping) else {}), **options.get("missing_for", {})}
    return {name: _code(value) for name, value in named.items()}


def _code(value: Missing) -> float:
    if value == "skip":
        return math.nan
    if isinstance(value, str) or not 0 <= value <= 1:
        raise UsageError(f"missing is {value!r}\n  help: give a probability from 0 to 1, or 'skip'")
    return value
