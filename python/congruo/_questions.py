"""Questions about a theory alone."""

from __future__ import annotations

from typing import Unpack

from congruo import _generated, _native, _options
from congruo._beliefs import Beliefs
from congruo._read import tabulated, with_facts
from congruo._request import accept, request, running
from congruo._theory import Theory, TheoryLike, choose, title_of
from congruo.results import Entailment, Lint, Models, Outcomes


def lint(theory: TheoryLike, **options: Unpack[_options.Linting]) -> Lint:
    """Examines a theory with no beliefs: can it hold, and does every sentence add something?

    Each sort has `size` objects, 3 by default, unless `sizes` gives it another number. The data `given` fixes the
    `given` and `number` relations that it has, and the objects of their sorts. With `observed`, a list of
    relations, it names those that these leave `undetermined`.
    """
    accept(options, _options.Linting)
    made = request("lint", {**options, "size": [options.get("size"), options.get("sizes")]})
    chosen = choose(theory, options.get("only", ()))
    return Lint._parse(_native.lint(made, chosen._chosen, _facts(chosen, options)))


def entails(theory: TheoryLike, claim: TheoryLike, **options: Unpack[_options.Entailing]) -> Entailment:
    """Whether `claim` holds in every solution with at most `size` objects in each open sort, 6 by default.

    The claim may use the theory's declarations. `equivalent` asks both ways, `out` names a file for a counterexample,
    and `given` is as for `lint`.
    """
    accept(options, _options.Entailing)
    with running("entails", options, title_of(theory), theory, claim, options.get("given")) as made:
        chosen = choose(theory, options.get("only", ()))
        asked = chosen._claim(claim)
        found, world = _native.entails(made, chosen._chosen, asked, _facts(chosen, options))
    return Entailment._parse(found, world=None if world is None else with_facts(world, chosen))


def models(theory: TheoryLike, **options: Unpack[_options.Counting]) -> Models:
    """Counts the solutions exactly, and draws `draw` of them with equal chances, into the folder `out` if there is one.

    The other keywords are `lint`'s.
    """
    accept(options, _options.Counting)
    made = request("models", {**options, "size": [options.get("size"), options.get("sizes")]})
    chosen = choose(theory, options.get("only", ()))
    found, drawn = _native.models(made, chosen._chosen, _facts(chosen, options))
    return Models._parse(found, drawn=[with_facts(solution, chosen) for solution in drawn])


def run_tests(theory: TheoryLike, **options: Unpack[_generated.TestKeywords]) -> Outcomes:
    """Runs the theory's `test` lines whose names contain `filter`, each for `budget` seconds at most."""
    accept(options, _generated.TestKeywords)
    return Outcomes._parse(_native.test(request("test", options), choose(theory)._whole))


def _facts(theory: Theory, options: _options.Asking) -> Beliefs | None:
    if options.get("given") is None:
        return None
    reading: _options.Reading = {"encoding": options.get("encoding"), "max_inflated": options.get("max_inflated")}
    return tabulated(theory, options["given"], reading)
