"""Property tests against a theory, with Hypothesis."""

from __future__ import annotations

import contextlib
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
from congruo._read import by_sort, read
from congruo._sampled import Interpretation, Objects, distinct
from congruo._theory import Theory, TheoryLike, choose
from congruo.results import SentenceCheck

__all__ = ["assert_consistent", "models", "near_models"]

_SEEDS = strategies.integers(0, 2**32)
# What operations make of a sample is cut off here, as it may have no end.
_MOST_GENERATED = 16
# With no more objects than this in all, a rule that needs all of them can be tested.
_MOST_OBJECTS = 64


def models(theory: TheoryLike, *, min_size: int = 1, max_size: int = 4) -> strategies.SearchStrategy[Beliefs]:
    """Solutions of the theory, as arrays of 0 and 1 by relation. They shrink to fewer objects."""
    chosen = choose(theory)
    sizes = [size for size in range(min_size, max_size + 1) if _questions.models(chosen, size=size).count]
    if not sizes:
        raise UsageError(f"the theory has no solution with {min_size} to {max_size} objects")

    def draw(size: int, seed: int) -> Beliefs:
        return _questions.models(chosen, size=size, draw=1, seed=seed).drawn[0]

    return strategies.builds(draw, strategies.sampled_from(sizes), _SEEDS)


def near_models(theory: TheoryLike, *, min_size: int = 1, max_size: int = 4) -> strategies.SearchStrategy[Beliefs]:
    """Worlds that break a hard rule, and that one change turns into a solution: of an atom, or of an outcome."""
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
                # A categorical variable was left without an outcome.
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
    operations: str | Iterable[str] = (),
) -> None:
    """Searches for objects on which the functions break a hard rule, and raises `AssertionError` with the fewest found.

    There is a function for each relation. It takes objects, and returns a truth value, a probability or, for a
    `number` relation, a number. One that takes an argument fewer is an operation, and returns the last; `operations`
    names those that could take more, as `max` can. `objects` draws one object; with several open sorts it is a mapping
    by sort. The objects of a listed sort are its names, and those of a range are integers. Values that are equal are
    one object.
    """
    chosen = choose(theory, only)
    interpretation = Interpretation(chosen, functions, [operations] if isinstance(operations, str) else operations)
    samples = _samples(chosen, objects, max_size)
    settings = hypothesis.settings(max_examples=examples, database=None, deadline=None, derandomize=True)

    if interpretation.operations:
        # A sample may lack the identity that a rule asks for, through no fault of the code.
        is_universal = dict(zip(chosen.sentences, chosen._chosen.universal(), strict=True))
        hard = [rule for rule in is_universal if rule.strength == 1]
        if existential := [rule.name for rule in hard if not is_universal[rule]]:
            everything = _all_objects(interpretation, samples, settings, existential)
            _assert_holds(chosen.only(*existential), interpretation, everything)
        if len(existential) == len(hard):
            return
        chosen = chosen.only(*[rule.name for rule in hard if is_universal[rule]])

    def generated(sample: Objects) -> Objects:
        return interpretation.closure(sample, max(_MOST_GENERATED, max_size))[0]

    def is_broken(sample: Objects) -> bool:
        return bool(_broken(chosen, interpretation.world(generated(sample))))

    try:
        smallest = hypothesis.find(samples, is_broken, settings=settings)
    except NoSuchExample:
        return
    _assert_holds(chosen, interpretation, generated(smallest))


def _samples(theory: Theory, objects: Any, max_size: int) -> strategies.SearchStrategy[Objects]:
    open_sorts = [sort for sort in theory.sorts if sort not in theory.members]
    single = len(open_sorts) == 1 and not isinstance(objects, Mapping)
    drawn = {open_sorts[0]: objects} if single else by_sort(theory, objects, "objects")
    if absent := [sort for sort in open_sorts if sort not in drawn]:
        raise UsageError(f"objects= has no strategy for {', '.join(absent)}")

    lists = {sort: strategies.lists(cast(Any, drawn[sort]), min_size=1, max_size=max_size) for sort in open_sorts}
    return strategies.fixed_dictionaries({sort: own.map(distinct) for sort, own in lists.items()})


def _all_objects(
    interpretation: Interpretation,
    samples: strategies.SearchStrategy[Objects],
    settings: hypothesis.settings,
    rules: list[str],
) -> Objects:
    """All that is ever drawn, and that the operations make of it. `rules` are those that need it."""
    seen: Objects = {}

    def record(sample: Objects) -> bool:
        for sort, objects in sample.items():
            seen[sort] = distinct(seen.get(sort, []) + objects)[: _MOST_OBJECTS + 1]
        return False

    with contextlib.suppress(NoSuchExample):
        hypothesis.find(samples, record, settings=settings)

    everything, is_closed = interpretation.closure(seen, _MOST_OBJECTS)
    if not is_closed or any(len(objects) > _MOST_OBJECTS for objects in everything.values()):
        raise UsageError(
            f"there are over {_MOST_OBJECTS} objects, so a sample cannot show whether one exists as these rules ask: "
            f"{', '.join(rules)}\n  help: leave them out with only=, or name that object by an operation, as in "
            "`identity(e) -> mul(e, a, a)` with `lambda: 0`"
        )
    return everything


def _assert_holds(theory: Theory, interpretation: Interpretation, objects: Objects) -> None:
    broken = _broken(theory, interpretation.world(objects))
    if not broken:
        return

    sentence = broken[0]
    lines = [f"`{sentence.name}` is broken: {sentence.text}"]
    lines += [f"  {sort} {place}: {own!r}" for sort, all_own in objects.items() for place, own in enumerate(all_own)]
    worst = next((worst for worst in sentence.worst if worst.violated), None)
    if worst is not None:
        bindings = [f"{variable} = {name}" for variable, name in worst.bindings.items()]
        values = [f"{atom} is {belief:g}" for atom, belief in worst.atoms.items()]
        values += [f"{atom} is {number!r}" for atom, number in (worst.numbers or {}).items()]
        lines += [f"  {word} {', '.join(parts)}" for word, parts in [("at", bindings), ("where", values)] if parts]
    raise AssertionError("\n".join(lines))


def _broken(theory: Theory, world: Beliefs) -> list[SentenceCheck]:
    with warnings.catch_warnings(action="ignore", category=CongruoWarning):
        found = check(theory, world, unavoidable=False).sentences
    return [own for own, rule in zip(found, theory.sentences, strict=True) if own.violations and rule.strength == 1]
