"""Beliefs that no longer contradict the rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, Unpack

from congruo import _native, _options
from congruo._beliefs import Beliefs
from congruo._commands import warn
from congruo._lengths import Batch
from congruo._read import Data
from congruo._request import accept, running
from congruo._theory import TheoryLike, choose, title_of
from congruo.results import Posterior, Projection, Repair

Found = TypeVar("Found")


def repair(theory: TheoryLike, data: Data, **options: Unpack[_options.Repairing]) -> Repair:
    """The most probable world that satisfies the theory, or the best found in `budget` seconds.

    `out` names a .csv, .parquet or .npz file to write it to. If the data is one table, that is written back with its
    other columns, unless `long` is true. `clusters` names a table to write the classes of an equivalence to.
    `gold` names a file of true values, against which the result's `gold` scores the beliefs before and after.
    """
    accept(options, _options.Repairing)
    batch, (found, world) = _revise("repair", _native.repair, theory, data, options)
    return Repair._parse(found, world=batch.restored(world))


def project(theory: TheoryLike, data: Data, **options: Unpack[_options.Projecting]) -> Projection:
    """The nearest coherent beliefs, or the best found in `budget` seconds, with their divergence and a certain gap.

    `pin` names relations, or atoms such as `likes(ann, bo)`, that must not move. `out` is as for `repair`.
    With `upward`, nothing falls: each conclusion is raised to its premises, as a parent to its children.

    >>> import congruo
    >>> round(float(congruo.project("dog -> animal", {"dog": 0.8, "animal": 0.2}).beliefs["dog"]), 6)
    0.5
    """
    accept(options, _options.Projecting)
    batch, (found, moved) = _revise("project", _native.project, theory, data, options)
    return warn(Projection._parse(found, beliefs=batch.restored(moved)))


def condition(theory: TheoryLike, data: Data, **options: Unpack[_options.Revising]) -> Beliefs:
    """Each atom's probability given that the theory holds. It takes an exact count within `budget` seconds."""
    accept(options, _options.Revising)
    batch, given = _revise("condition", _native.condition, theory, data, options)
    return batch.restored(given)


def posterior(theory: TheoryLike, data: Data, **options: Unpack[_options.Conditioning]) -> Posterior:
    """As `condition`, but it samples where it cannot count, and leaves alone a row that has no solution."""
    accept(options, _options.Conditioning)
    batch, (found, given) = _revise("posterior", _native.posterior, theory, data, options)
    return warn(Posterior._parse(found, beliefs=batch.restored(given)))


def _revise(
    task: str,
    work: Callable[[_native.Request, _native.Theory, Beliefs], Found],
    theory: TheoryLike,
    data: Data,
    options: _options.Revising,
) -> tuple[Batch, Found]:
    with running(task, options, title_of(theory), theory, data) as request:
        batch = Batch(choose(theory, options.get("only", ())), data, options)
        keep_wide = request.writes() and not options.get("long")
        return batch, work(request, batch.theory._chosen, batch.beliefs(keep_wide=keep_wide))
