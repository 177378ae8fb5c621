"""Proofs that a decoder keeps a theory everywhere in a region."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from congruo import _native, _options
from congruo._arrays import is_from, to_numpy
from congruo._errors import UsageError
from congruo._export import export
from congruo._functions import Function, Singles
from congruo._onnx import singles
from congruo._read import by_relation, by_sort
from congruo._request import KEY_END, accept, running
from congruo._theory import Relation, Theory, TheoryLike, choose, title_of
from congruo.results import Proof

_SAMPLE = 16
"""How many tuples a callable is tried on before the search."""


def prove(
    theory: TheoryLike,
    model: Any,
    *,
    embeddings: Any = None,
    width: int | None = None,
    **options: Unpack[_options.Proving],
) -> Proof:
    """Bounds each sentence's worst violation over all the points of a region, within `budget` seconds.

    The result is true only if every bound is at most `epsilon`, which must be given.

    `model` is an ONNX file, a checkpoint or a callable, or maps relations to ONNX files or callables. One that is
    written in PyTorch is exported in evaluation mode, which needs the extra `congruo[onnx]`. Any other is only searched
    for a witness. With `box`, `width` says how many numbers a callable's arguments have, unless the theory names them.

    The region is `box`, which is a range for every axis or maps columns to ranges; or the box round `embeddings`, with
    each face moved out by `reach` widths; or the points within `radius` of some embedding on every axis. A checkpoint
    has embeddings of its own.
    """
    accept(options, _options.Proving)
    box = options.get("box")
    # A reach of 0 moves nothing, and so goes with any region.
    keywords = {**options, "reach": options.get("reach") or None, "box": _ranges(box)}
    with (
        running("prove", keywords, title_of(theory), theory, model) as request,
        tempfile.TemporaryDirectory() as folder,
    ):
        chosen = choose(theory, options.get("only", ()))
        given = by_sort(chosen, embeddings, "embeddings")
        sorts = [(sort, *singles(_flat(rows))) for sort, rows in given.items()]

        files: list[tuple[str | None, Any]] = []
        functions = []
        for relation, own in _decoders(chosen, model):
            if relation is None or not callable(own):
                files.append((relation.name if relation else None, own))
                continue
            points = [given[sort] if sort in given else _points(chosen, sort, box, width) for sort in relation.sorts]
            function, sample = _function(relation.name, own, points, bool(options.get("logits")))
            path = os.path.join(folder, f"{len(files)}.onnx")
            if obstacle := export(chosen, function, sample, path):
                functions.append((relation.name, function, [math.prod(own) for own in function.shapes], obstacle))
            else:
                files.append((relation.name, path))
        return Proof._parse(_native.prove(request, chosen._chosen, files, functions, sorts))


def _ranges(box: Any) -> list[str]:
    """As the command would be given them."""
    if isinstance(box, Mapping):
        return [f"{name}{KEY_END}{text}" for name, ends in box.items() for text in _ranges(ends)]
    return [] if box is None else [",".join(map(str, np.ravel(box).tolist()))]


def _flat(rows: Any) -> Any:
    """Embeddings of any shape, as a matrix."""
    array = to_numpy(rows, "the embeddings")
    return array.reshape(len(array), -1) if array.ndim and array.size else array


def _decoders(theory: Theory, model: Any) -> list[tuple[Relation | None, Any]]:
    """Each file or callable, with the relation that it decodes if its outputs do not say."""
    if callable(model):
        used = [relation.name for relation in theory.relations if relation.used and not relation.given]
        if len(used) != 1:
            raise UsageError("a callable decodes one relation\n  help: pass a mapping from relations to callables")
        model = {used[0]: model}
    if not isinstance(model, Mapping):
        return [(None, model)]
    return [(relation, model[key]) for relation, key in by_relation(theory, model) if relation.used]


def _points(theory: Theory, sort: str, box: Any, width: int | None) -> Singles:
    """Some points of the box."""
    if box is None:
        raise UsageError("a proof needs a region\n  help: give box= or embeddings=")
    columns = [own for own in theory.relations if own.number and not own.listed and own.sorts == (sort,)]
    if width is None and not columns:
        raise UsageError("nothing says how wide the callable's arguments are\n  help: pass width=")

    count = len(columns) if width is None else _options.whole("width", width, 1)
    sides = [box] * count
    if isinstance(box, Mapping):
        # The search itself reports a column that has no range, or a name that is no column.
        sides = [next((box[name] for name in own.names if name in box), (0, 1)) for own in columns] or [(0, 1)] * count
    low, high = np.array(sides, float).T
    return np.asarray(low + (high - low) * np.random.default_rng(0).random((_SAMPLE, len(sides))), np.float32)


def _function(relation: str, function: Any, points: list[Any], logits: bool) -> tuple[Function, list[Singles]]:
    """The callable, and a sample of tuples that it runs on. `points` has some for each argument."""
    random = np.random.default_rng(0)
    matrices = [_flat(rows) for rows in points]
    sample = [matrix[random.integers(len(matrix), size=_SAMPLE)].astype(np.float32) for matrix in matrices]

    kinds = [
        own if is_from(own, "torch", "Tensor") or is_from(own, "jax", "Array") else np.asarray(own) for own in points
    ]
    first = Function(relation, function, [tuple(own.shape[1:]) for own in kinds], [own[:1] for own in kinds], logits)
    return Function.fitting(first, sample), sample
