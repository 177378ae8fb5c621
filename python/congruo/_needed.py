"""Asking a knowledge-graph model for just the triples that a theory needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from congruo import _native, _options
from congruo._arrays import floats, to_numpy
from congruo._beliefs import Beliefs
from congruo._read import with_facts
from congruo._theory import TheoryLike, choose

Triple: TypeAlias = tuple[str, str, str]


def score_needed(
    theory: TheoryLike,
    facts: Iterable[Sequence[str]],
    score: Callable[[list[Triple]], Any],
    *,
    also: Iterable[Sequence[str]] = (),
    missing: float = 0.0,
    limit: int = 1_000_000,
    batch_size: int = 4096,
) -> Beliefs:
    """Beliefs in the triples that the rules need, without an array of all of them.

    `facts` are known triples of head, relation and tail, and get belief 1. `score` takes a list of triples and gives
    the model's probability of each. It is asked for the triples in `also`, such as the model's best guesses. Then it is
    asked for those that a rule concludes from the believed ones, until no more are concluded. So no violation comes
    from a triple that was not scored. A rule that concludes `exists z. R(x,z)` needs every such triple, for each x
    where it fails.

    Every other triple has the belief `missing`. Past `limit` triples to score, it is an error.
    """
    chosen = choose(theory)
    size = _options.whole("batch_size", batch_size, 1)

    def ask(triples: list[Triple]) -> NDArray[np.float64]:
        answers = [score(triples[start : start + size]) for start in range(0, len(triples), size)]
        batches = [floats(to_numpy(answer, "the scores"), "the scores").reshape(-1) for answer in answers]
        return np.concatenate(batches, dtype=np.float64)

    most = _options.whole("limit", limit)
    return with_facts(_native.score_needed(chosen._chosen, _triples(facts), _triples(also), missing, most, ask), chosen)


def _triples(rows: Iterable[Sequence[str]]) -> list[Triple]:
    return [(str(head), str(relation), str(tail)) for head, relation, tail in rows]
