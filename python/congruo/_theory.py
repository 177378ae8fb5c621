"""Theories, and their signatures."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from congruo import _native
from congruo._errors import TheoryError
from congruo._report import counted
from congruo._tags import tagging_rules

Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Relation:
    """A relation of a theory. Data may call it by any of its `names`."""

    name: str
    names: tuple[str, ...]
    sorts: tuple[str, ...]
    given: bool
    used: bool
    """Whether a sentence reads it, or reads another outcome of its draw."""
    number: bool = False
    """Whether it holds known numbers. It is then `given` too."""
    listed: bool = False
    """Whether the theory lists its facts, so that the data must not."""


@dataclass(frozen=True)
class Sentence:
    """A rule of a theory, as its author wrote it."""

    name: str
    group: str
    text: str
    strength: float = 1.0


class Theory:
    """A parsed theory: from a path, the name of a shipped theory, or text.

    `labels` is a file that names the variables of a DIMACS file.
    """

    def __init__(self, source: Path, *, labels: Path | None = None) -> None:
        if labels is not None or not isinstance(source, str):
            whole = _native.Theory.load(source, labels)
        elif "\n" in source:
            whole = _native.Theory.parse(source)
        else:
            whole = _native.Theory.resolve(source)
        self._title = title_of(source)
        self._files = [os.path.abspath(path) for path in (source, labels) if path and os.path.isfile(path)]
        if not whole.sentences():
            raise TheoryError("the theory has no sentences")
        # Data is read against the whole, so that choosing sentences never changes a domain.
        self._whole = self._chosen = whole

    @classmethod
    def of_tags(cls, labels: Mapping[int, str] | Sequence[str]) -> Theory:
        """The rules of BIO, BIOES or BILOU tags for `tag(Position, Tag)`, from a model's `id2label`.

        >>> import congruo
        >>> [own.name for own in congruo.Theory.of_tags(["O", "B-PER", "I-PER"]).sentences]
        ['I-PER']
        """
        return cls(tagging_rules(labels))

    def only(self, *names: str) -> Theory:
        """The theory with just these sentences and groups."""
        return self._with(self._chosen.only(names))

    def joint(self) -> Theory:
        """The theory with its sentences conjoined on their variables' names into one."""
        return self._with(self._chosen.joint())

    def _with_lengths(self) -> Theory:
        """With a last relation, whose facts say which positions of the open range are present."""
        return self._with(self._chosen.with_lengths())

    def _with_items(self) -> Theory:
        """With a first argument for the item of a batch."""
        return self._with(self._chosen.with_items())

    def _with(self, chosen: _native.Theory) -> Theory:
        theory = copy.copy(self)
        theory._chosen = chosen
        for cached in ("relations", "sorts", "members"):
            vars(theory).pop(cached, None)
        return theory

    @cached_property
    def sorts(self) -> tuple[str, ...]:
        """The sorts; `objects` alone where none is declared."""
        return tuple(self._chosen.sorts())

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The objects of the sorts that the theory lists, or gives as a range."""
        return {sort: names for sort, names in zip(self.sorts, self._chosen.members(), strict=True) if names}

    @cached_property
    def open_ranges(self) -> frozenset[str]:
        """The sorts declared as `0..`, which end where each example does."""
        return frozenset(self.sorts[sort] for sort in self._chosen.open_ranges())

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        """The relations, in the order declared or first used."""
        return tuple(
            Relation(names[-1], tuple(names), tuple(self.sorts[sort] for sort in sorts), given, used, number, listed)
            for names, sorts, given, used, number, listed in self._chosen.relations()
        )

    @property
    def sentences(self) -> tuple[Sentence, ...]:
        """The sentences, in the file's order."""
        return tuple(Sentence(*sentence) for sentence in self._chosen.sentences())

    @property
    def warnings(self) -> list[str]:
        """What is legal but probably not meant."""
        return self._chosen.warnings()

    def to_tptp(self, conjecture: TheoryLike | None = None) -> str:
        """The theory as TPTP axioms, for a prover. The conjecture may use the theory's declarations."""
        return self._chosen.to_tptp(None if conjecture is None else self._claim(conjecture))

    def _claim(self, claim: TheoryLike) -> _native.Theory:
        return claim._chosen if isinstance(claim, Theory) else self._whole.claim(os.fspath(claim))

    def __str__(self) -> str:
        return str(self._chosen)

    def __repr__(self) -> str:
        return f"<Theory {self._title!r} of {counted(len(self.sentences), 'sentence')}>"


TheoryLike: TypeAlias = Theory | Path


def title_of(theory: TheoryLike) -> str:
    """What pages and CI reports call it."""
    if isinstance(theory, Theory):
        return theory._title
    text = os.fspath(theory)
    return "<theory>" if "\n" in text else text


def choose(theory: TheoryLike, only: str | Iterable[str] = (), joint: bool = False) -> Theory:
    chosen = theory if isinstance(theory, Theory) else Theory(theory)
    if names := (only,) if isinstance(only, str) else tuple(only):
        chosen = chosen.only(*names)
    return chosen.joint() if joint else chosen
