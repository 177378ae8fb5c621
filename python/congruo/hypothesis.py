"""Property tests against a theory, with Hypothesis."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import hypothesis
import numpy as np
from hypothesis import strategies
from hypothesis.errors import NoSuchExample

from congruo import _questions
from congruo._beliefs import Beliefs
from congruo._commands import check
from congruo._errors import CongruoWarning, DataError, UsageError
from congruo._read import by_relation, by_sort, read
from congruo._theory import Theory, TheoryLike, choose
from congruo.results import SentenceCheck

__all__ = ["assert_consistent", "models", "near_models"]

_SEEDS = strategies.integers(0, 2**32)


def models(theory: TheoryLike, *, min_size: int = 1, max_size: int = 4) -> strategies.SearchStrategy[Beliefs]:
    """Models of the theory, as arrays of 0 and 1 by relation. They shrink to fewer objects."""
    chosen = choose(theory)
    sizes = [size for size in range(min_size, max_size + 1) if _questions.models(chosen, size=size).count]
    if not sizes:
        raise UsageError(f"the theory has no solution with {min_size} to {max_size} objects")

    def draw(size: int, seed: int) -> Beliefs:
        return _questions.models(chosen, size=size, draw=1, seed=seed).drawn[0]

    return strategies.builds(draw, strategies.sampled_from(sizes), _SEEDS)


def near_models(theory: TheoryLike, *, min_size: int = 1, max_size: int = 4) -> strategies.SearchStrategy[Beliefs]:
    """Worlds that break a law, and that one change turns into a model: of an atom, or of a draw's outcome."""
    chosen = choose(theory)

    def spoil(model: Beliefs, seed: int) -> Beliefs | None:
        atoms = [(name, place) for name in model for place in np.ndindex(model[name].shape)]
        atoms = [atom for atom in atoms if atom[0] not in model._given]
        for index in np.random.default_rng(seed).permutation(len(atoms)):
            name, place = atoms[index]
            arrays = {own: model[own].copy() for own in model}
            was = arrays[name][place]
            for rival, own in chosen._chosen.rivals(name, list(arrays[name].shape), list(place)):
                arrays[rival][tuple(own)] = 0
            arrays[name][place] = 1 - was
            world = read(chosen, arrays, objects=model.objects)
            try:
                if _broken(chosen, world):
                    return world
            except DataError:
                # A draw was left without an outcome.
                continue
        return None

    worlds = strategies.builds(spoil, models(chosen, min_size=min_size, max_size=max_size), _SEEDS)
    return worlds.flatmap(lambda world: strategies.nothing() if world is None else strategies.just(world))


def assert_consistent(
    theory: TheoryLike,
    functions: Mapping[str, Callable[..., Any]],
    objects: strategies.SearchStrategy[Any] | Mapping[str, strategies.SearchStrategy[Any]],
    *,
    max_size: int = 6,
    examples: int = 300,
    only: str | Iterable[str] = (),
) -> None:
    """Searches for objects on which the functions break a law, and raises `AssertionError` with the fewest found.

    There is a function for each relation. It takes objects, and returns a truth value, a probability or, for a
    `number` relation, a number. `objects` draws one object; with several open sorts it is a mapping by sort. The
    objects of a listed sort are its names, and those of a range are integers. Values that are equal
    are one object.
    """
    chosen = choose(theory, only)
    open_sorts = [sort for sort in chosen.sorts if sort not in chosen.members]
    single = len(open_sorts) == 1 and not isinstance(objects, Mapping)
    drawn = {open_sorts[0]: objects} if single else by_sort(chosen, objects, "objects")
    if absent := [sort for sort in open_sorts if sort not in drawn]:
        raise UsageError(f"objects= has no strategy for {', '.join(absent)}")
    fixed = {sort: [_member(name) for name in names] for sort, names in chosen.members.items()}

    def broken(picked: dict[str, list[Any]]) -> list[SentenceCheck]:
        domains, arrays = picked | fixed, {}
        for relation, key in by_relation(chosen, functions):
            axes = [domains[sort] for sort in relation.sorts]
            values = [functions[key](*args) for args in itertools.product(*axes)]
            arrays[key] = np.array(values, dtype=float).reshape([len(axis) for axis in axes])
        return _broken(chosen, read(chosen, arrays, objects={sort: len(own) for sort, own in picked.items()}))

    lists = {
        sort: strategies.lists(cast(Any, drawn[sort]), min_size=1, max_size=max_size).map(_distinct)
        for sort in open_sorts
    }
    settings = hypothesis.settings(max_examples=examples, database=None, deadline=None, derandomize=True)
    try:
        picked = hypothesis.find(strategies.fixed_dictionaries(lists), lambda own: bool(broken(own)), settings=settings)
    except NoSuchExample:
        return
    sentence = broken(picked)[0]
    lines = [f"`{sentence.name}` is broken: {sentence.text}"]
    lines += [f"  {sort} {place}: {own!r}" for sort, all_own in picked.items() for place, own in enumerate(all_own)]
    for worst in [worst for worst in sentence.worst if worst.violated][:1]:
        lines.append("  at " + ", ".join(f"{variable} = {name}" for variable, name in worst.bindings.items()))
        lines.append("  where " + ", ".join(f"{atom} is {belief:g}" for atom, belief in worst.atoms.items()))
    raise AssertionError("\n".join(lines))


def _distinct(values: list[Any]) -> list[Any]:
    """The first of each set of equal values. They need not be hashable."""
    kept: list[Any] = []
    for value in values:
        if not any(_equal(value, other) for other in kept):
            kept.append(value)
    return kept


def _equal(a: Any, b: Any) -> bool:
    """As a list's `in` has it, but arrays are compared whole, also inside containers."""
    if a is b:
        return True
    if hasattr(a, "__array__") and hasattr(b, "__array__"):
        return np.array_equal(a, b)
    if type(a) is type(b) and type(a) in (list, tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if type(a) is type(b) is dict:
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return bool(a == b)


def _member(name: str) -> int | str:
    return int(name) if name.removeprefix("-").isdecimal() else name


def _broken(theory: Theory, world: Beliefs) -> list[SentenceCheck]:
    with warnings.catch_warnings(action="ignore", category=CongruoWarning):
        found = check(theory, world, unavoidable=False).sentences
    return [own for own, rule in zip(found, theory.sentences, strict=True) if own.violations and rule.strength == 1]
