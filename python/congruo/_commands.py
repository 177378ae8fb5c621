"""The commands, as functions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import TypeVar, Unpack

from congruo import _native, _options
from congruo._beliefs import Beliefs
from congruo._errors import CongruoWarning, DataError, Error
from congruo._frames import text
from congruo._options import Choosing, Gating, Reading, Scoring, seconds, whole
from congruo._read import Data, fill_in, gather, tabulated, with_facts
from congruo._report import Report, printable
from congruo._theory import Path, Theory, TheoryLike, choose
from congruo.results import Check, Coherence, Comparison, Explanation, Repair, Weight

Warned = TypeVar("Warned", bound=Report)


def set_threads(threads: int | None) -> None:
    """Sets how many threads this process works on. `None`, as at first, is one for each core."""
    _native.set_threads(0 if threads is None else whole("threads", threads, 1, 1024))


def check(
    theory: TheoryLike,
    data: Data,
    *,
    epsilon: float | None = None,
    html: Path | None = None,
    **options: Unpack[Scoring],
) -> Check:
    """Scores beliefs against a theory: the loss, the violations and the worst groundings.

    `congruo.read` lists the forms of `data` and the keywords for reading it. The others are:

    - `only`: the sentences and groups to use.
    - `joint`: conjoin the sentences on their variables' names, and score that one sentence.
    - `columns`: treat atoms that are written differently as independent, as the paper's equations do.
    - `sample`, `seed`: estimate from this many random groundings of each sentence, with 95% intervals.
    - `worst`: how many of each sentence's worst groundings to report, 5 by default.
    - `unavoidable`: whether to find the violation that no dependence between atoms could avoid; by default, if cheap.
    - `baseline`: also score the same beliefs, shuffled.
    - `cluster`: also count the violations by the objects of this sort, with intervals clustered on them.
    - `limit`: refuse work that would take one core more seconds than this, 3,600 by default.
    - `html`: also write a page with heat maps to this file. It needs every atom, even for a sample.

    With a limit, here or in the theory, the result has a `gate` and tells whether it `passed`. A gate that has no
    evidence raises `DataError`.

    - `epsilon`: the most that the proxy ε may be.
    - `max_violations`, `max_broken`, `min_coverage`: limits for each sentence without its own.
    - `strict`: raise on any warning, on a sentence that nothing tests, and on a relation that the data lacks.
    - `junit`, `markdown`: also write the verdict to this file, for a CI system.
    """
    chosen = scored(theory, options)
    scoring = _options.scoring(options, chosen._title, epsilon)
    beliefs, decoders = gather(chosen, data, options)
    # A decoder is asked for all its atoms unless the sample would need fewer. Guards must be known before the draws.
    lazy = {
        decoder.relation.name: decoder
        for decoder in decoders
        if scoring["sample"] and decoder.atoms > scoring["sample"] and not decoder.relation.given and html is None
    }
    fill_in(beliefs, [decoder for decoder in decoders if decoder.relation.name not in lazy])
    if not lazy:
        return warn(Check._parse(_native.check(chosen._chosen, beliefs, scoring, _page(html, chosen))))
    for relation in chosen.relations:
        absent = relation.name not in beliefs and relation.name not in lazy
        fill = beliefs._fill(relation.name)
        if absent and relation.used and not relation.given and math.isnan(fill):
            raise DataError(f"the data has no beliefs for `{relation.name}`")
    shapes, logits = {name: decoder.shape for name, decoder in lazy.items()}, options.get("logits", False)
    found = _native.check_lazily(chosen._chosen, beliefs, scoring, shapes, logits, lambda name, at: lazy[name].ask(at))
    return warn(Check._parse(found))


def explain(
    theory: TheoryLike,
    data: Data,
    *,
    object: str | int | None = None,
    top: int = 5,
    limit: float = _options.LIMIT,
    **options: Unpack[Choosing],
) -> Explanation:
    """Finds what carries the loss, how each rule fails, and the best change to one belief.

    With `object`, only the groundings that bind it count. Each list has `top` entries.
    """
    chosen, beliefs = _one(theory, data, options)
    name = None if object is None else text(object)
    return Explanation._parse(
        _native.explain(chosen._chosen, beliefs, name, whole("top", top), seconds("limit", limit))
    )


def weight(
    theory: TheoryLike,
    data: Data,
    *,
    epsilon: float | None = None,
    budget: float = 5.0,
    seed: int = 0,
    **options: Unpack[Gating],
) -> Weight:
    """The probability Γ that a random world satisfies the whole theory, and the true ε = 1 − Γ.

    It is exact if `budget` seconds allow, and else bounded. With `epsilon`, `verdict` says if ε is at most that.
    """
    chosen, beliefs = _one(theory, data, options, Gating)
    gate = _options.gating(options, chosen._title)
    found = _native.weight(chosen._chosen, beliefs, seconds("budget", budget), epsilon, whole("seed", seed), gate)
    return warn(Weight._parse(found))


def coherence(
    theory: TheoryLike,
    structures: Mapping[str, Data] | Sequence[Data],
    *,
    epsilon: float | None = None,
    budget: float = 5.0,
    **options: Unpack[Scoring],
) -> Coherence:
    """The consistency of the least consistent of several structures, by the proxy and by the true ε.

    Where structures need different keywords, such as `embeddings`, pass each through `congruo.read` first.
    """
    chosen, budget = scored(theory, options), seconds("budget", budget)
    scoring = _options.scoring(options, chosen._title)
    found = _native.coherence(chosen._chosen, _several(chosen, structures, options), scoring, budget, epsilon)
    return warn(Coherence._parse(found))


def compare(
    theory: TheoryLike,
    models: Mapping[str, Data] | Sequence[Data],
    *,
    tolerance: float = 0.0,
    html: Path | None = None,
    **options: Unpack[Scoring],
) -> Comparison:
    """Compares later models with the first. A rule is worse if its loss grew by more than the share `tolerance`.

    With `cluster`, the name of a sort, it is worse only if its broken share grew past the noise in a paired test.
    """
    chosen = scored(theory, options)
    scoring = _options.scoring(options, chosen._title)
    found = _native.compare(chosen._chosen, _several(chosen, models, options), scoring, tolerance, _page(html, chosen))
    return warn(Comparison._parse(found))


def repair(
    theory: TheoryLike, data: Data, *, budget: float = 30.0, out: Path | None = None, **options: Unpack[Choosing]
) -> Repair:
    """The most probable world that satisfies the theory, or the best found in `budget` seconds.

    `out` names a .csv, .parquet or .npz file to write it to.
    """
    chosen, beliefs = _one(theory, data, options)
    found, world = _native.repair(chosen._chosen, beliefs, seconds("budget", budget), out)
    return Repair._parse(found, world=with_facts(world, chosen))


def condition(theory: TheoryLike, data: Data, *, budget: float = 30.0, **options: Unpack[Choosing]) -> Beliefs:
    """Each atom's probability given that the theory holds. It takes an exact count within `budget` seconds."""
    chosen, beliefs = _one(theory, data, options)
    return with_facts(_native.condition(chosen._chosen, beliefs, seconds("budget", budget)), chosen)


def scored(theory: TheoryLike, options: Scoring) -> Theory:
    return choose(theory, options.get("only", ()), options.get("joint", False))


def warn(report: Warned) -> Warned:
    """Raises the report's warnings at the user's line."""
    for message in report._warnings():
        warnings.warn(printable(message), CongruoWarning, stacklevel=3)
    return report


def _page(path: Path | None, theory: Theory) -> tuple[Path, str] | None:
    return None if path is None else (path, theory._title)


def _one(theory: TheoryLike, data: Data, options: Choosing, kind: object = Choosing) -> tuple[Theory, Beliefs]:
    _options.accept(options, kind)
    chosen = choose(theory, options.get("only", ()))
    return chosen, tabulated(chosen, data, options)


def _several(
    theory: Theory, all_data: Mapping[str, Data] | Sequence[Data], options: Reading
) -> list[tuple[str, Beliefs]]:
    if not isinstance(all_data, Mapping | list | tuple):
        raise TypeError(f"expected a mapping from names to data, or a list of data, not a {type(all_data).__name__}")
    structures = []
    for name, data in all_data.items() if isinstance(all_data, Mapping) else enumerate(all_data):
        try:
            structures.append((str(name), tabulated(theory, data, options)))
        except Error as error:
            error.add_note(f"  note: in the structure {name!r}")
            raise
    return structures
