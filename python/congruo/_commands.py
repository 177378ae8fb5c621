"""The tasks that take a theory and beliefs."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, Unpack

from congruo import _native, _options
from congruo._beliefs import Beliefs
from congruo._decoders import Decoder
from congruo._errors import CongruoWarning, DataError, Error
from congruo._lengths import Batch
from congruo._options import Reading
from congruo._read import Data, fill_in, gather, read_tables, tabulated
from congruo._report import Report, printable
from congruo._request import accept, running
from congruo._theory import Theory, TheoryLike, choose, title_of
from congruo.results import Check, Coherence, Comparison, Explanation, Weight

Warned = TypeVar("Warned", bound=Report)


def set_threads(threads: int | None) -> None:
    """Sets how many threads this process works on. `None`, as at first, is one for each core."""
    _native.set_threads(0 if threads is None else _options.whole("threads", threads, 1, 1024))


def check(theory: TheoryLike, data: Data, **options: Unpack[_options.Checking]) -> Check:
    """Scores beliefs against a theory: the loss, the violations and the worst groundings.

    `congruo.read` lists the forms of `data` and the keywords for reading it. The other keywords are the flags of
    `congruo check`. The most used are:

    - `only`: the sentences and groups to use.
    - `sample`, `seed`: estimate from this many random groundings of each sentence, with 95% intervals.
    - `worst`: how many of each sentence's worst groundings to report.
    - `lengths`: the arrays are a padded batch of sequences, with these lengths or this attention mask.
    - `html`: also write a page with heat maps to this file.

    With a limit, here or in the theory, the result is a gate: it is true only if it `passed`. A gate that has no
    evidence raises `DataError`.

    - `epsilon`: the most that the proxy ε may be.
    - `max_violations`, `max_broken`, `max_incoherent`, `min_coverage`: limits for each sentence without its own.
    - `strict`: raise on any warning, on a sentence that nothing tests, and on a relation that the data lacks.
    - `junit`, `markdown`: also write the verdict to this file, for a CI system.
    """
    accept(options, _options.Checking)
    with running("check", options, title_of(theory), theory, data) as request:
        batch = Batch(choose(theory, options.get("only", ())), data, options)
        chosen = batch.theory
        beliefs, decoders = gather(chosen, batch.data, batch.options)

        # A decoder is asked for all its atoms unless the sample needs fewer. Facts must be known before it is drawn.
        sample = _native.lazy_sample(request) or math.inf
        lazy = {own.relation.name: own for own in decoders if own.atoms > sample and not own.relation.given}
        fill_in(beliefs, [own for own in decoders if own.relation.name not in lazy])
        if lazy:
            found = _check_lazily(request, chosen, beliefs, lazy, bool(options.get("logits")))
        else:
            found = _native.check(request, chosen._chosen, beliefs)
    return warn(Check._parse(found))


def _check_lazily(
    request: _native.Request, theory: Theory, beliefs: Beliefs, decoders: Mapping[str, Decoder], logits: bool
) -> str:
    for relation in theory.relations:
        is_absent = relation.name not in beliefs and relation.name not in decoders
        if is_absent and relation.used and not relation.given and math.isnan(beliefs._fill(relation.name)):
            raise DataError(f"the data has no beliefs for `{relation.name}`")
    shapes = {name: decoder.shape for name, decoder in decoders.items()}
    return _native.check_lazily(
        request, theory._chosen, beliefs, shapes, logits, lambda name, offsets: decoders[name].ask(offsets)
    )


def explain(theory: TheoryLike, data: Data, **options: Unpack[_options.Explaining]) -> Explanation:
    """Finds what carries the loss, how each rule fails, and the best change to one belief.

    With `object`, only the groundings that bind it count. Each list has `top` entries.
    """
    accept(options, _options.Explaining)
    with running("explain", options, title_of(theory), theory, data) as request:
        batch = Batch(choose(theory, options.get("only", ())), data, options)
        return Explanation._parse(_native.explain(request, batch.theory._chosen, batch.beliefs()))


def weight(theory: TheoryLike, data: Data, **options: Unpack[_options.Weighing]) -> Weight:
    """The probability Γ that a random world satisfies the whole theory, and the true ε = 1 − Γ.

    It is exact if `budget` seconds allow, and else bounded. With `epsilon`, `verdict` says if ε is at most that.
    `dimacs` names a file for the ground theory and its weights.
    """
    accept(options, _options.Weighing)
    with running("weight", options, title_of(theory), theory, data) as request:
        batch = Batch(choose(theory, options.get("only", ())), data, options)
        found = _native.weight(request, batch.theory._chosen, batch.beliefs())
    return warn(Weight._parse(found))


def coherence(theory: TheoryLike, structures: Data, **options: Unpack[_options.Cohering]) -> Coherence:
    """The consistency on the least consistent of several domains, by the proxy and by the true ε.

    `structures` maps each domain's name to its data, or is a list of data, or with `by` is one table. `embeddings` and
    `features` may map the same names to each domain's own.
    """
    accept(options, _options.Cohering)
    with running("coherence", options, title_of(theory), theory, structures) as request:
        chosen = choose(theory, options.get("only", ()))
        found = _native.coherence(request, chosen._chosen, _several(chosen, structures, options, options.get("by")))
    return warn(Coherence._parse(found))


def compare(theory: TheoryLike, models: Data, **options: Unpack[_options.Comparing]) -> Comparison:
    """Compares later models with the first. The result is true only if none is worse.

    `models` is as `structures` is for `coherence`. A rule is worse if its loss grew by more than the share `tolerance`.
    With `cluster`, the name of a sort, it is worse only if its broken share grew past the noise in a paired test.
    """
    accept(options, _options.Comparing)
    with running("compare", options, title_of(theory), theory, models) as request:
        chosen = choose(theory, options.get("only", ()))
        found = _native.compare(request, chosen._chosen, _several(chosen, models, options, options.get("by")))
    return warn(Comparison._parse(found))


def warn(report: Warned) -> Warned:
    """Raises the report's warnings at the user's line."""
    for message in report._warnings():
        warnings.warn(printable(message), CongruoWarning, stacklevel=3)
    return report


def _several(theory: Theory, all_data: Data, options: Reading, by: str | None) -> list[tuple[str, Beliefs]]:
    if by is not None:
        return list(read_tables(theory, all_data, options, by=by).items())
    if not isinstance(all_data, Mapping | list | tuple):
        raise TypeError(f"expected a mapping from names to data, or a list of data, not a {type(all_data).__name__}")

    named: Sequence[tuple[Any, Data]] = list(all_data.items() if isinstance(all_data, Mapping) else enumerate(all_data))

    def own_part(rows: Any, name: object) -> Any:
        return rows[name] if isinstance(rows, Mapping) and rows.keys() == {name for name, _ in named} else rows

    structures = []
    for name, data in named:
        own = options.copy()
        own["embeddings"] = own_part(options.get("embeddings"), name)
        own["features"] = own_part(options.get("features"), name)
        try:
            structures.append((str(name), tabulated(theory, data, own)))
        except Error as error:
            error.add_note(f"  note: in the data of {name!r}")
            raise
    return structures
