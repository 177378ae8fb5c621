"""Proofs that a decoder keeps a theory everywhere in a region."""

from __future__ import annotations

import os
import sys
import tempfile
import warnings
from collections.abc import Mapping
from typing import Any, Unpack

from congruo import _native, _options
from congruo._arrays import is_from
from congruo._errors import UsageError
from congruo._onnx import singles
from congruo._read import by_relation, by_sort
from congruo._request import accept, running
from congruo._theory import Theory, TheoryLike, choose, title_of
from congruo.results import Proof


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

    `model` is an ONNX file or a checkpoint, or maps relations to ONNX files or to PyTorch modules. A module is exported
    in evaluation mode, which needs the packages onnx and onnxscript; with `box`, `width` says how many numbers its
    arguments have.

    The region is `box` on every axis; or the box round `embeddings`, with each face moved out by `reach` widths; or the
    points within `radius` of some embedding on every axis. A checkpoint has embeddings of its own.
    """
    accept(options, _options.Proving)
    # A reach of 0 moves nothing, and so goes with any region.
    keywords = {**options, "reach": options.get("reach") or None}
    with (
        running("prove", keywords, title_of(theory), theory, model) as request,
        tempfile.TemporaryDirectory() as folder,
    ):
        chosen = choose(theory, options.get("only", ()))
        sorts = [(sort, *singles(rows)) for sort, rows in by_sort(chosen, embeddings, "embeddings").items()]
        widths = dict.fromkeys(chosen.sorts, width) | {sort: own for sort, _, own in sorts}
        return Proof._parse(_native.prove(request, chosen._chosen, _files(chosen, model, widths, folder), sorts))


def _files(theory: Theory, model: Any, widths: Mapping[str, int | None], folder: str) -> list[tuple[str | None, Any]]:
    """Each file, with the relation that it decodes if its outputs do not say. Modules are exported into `folder`."""
    if is_from(model, "torch.nn", "Module"):
        used = [relation.name for relation in theory.relations if relation.used and not relation.given]
        if len(used) != 1:
            raise UsageError("a module decodes one relation\n  help: pass a mapping from relations to modules")
        model = {used[0]: model}
    if not isinstance(model, Mapping):
        return [(None, model)]

    files: list[tuple[str | None, Any]] = []
    for relation, key in by_relation(theory, model):
        path = model[key]
        if is_from(path, "torch.nn", "Module"):
            path = os.path.join(folder, f"{len(files)}.onnx")
            _export(model[key], [widths[sort] for sort in relation.sorts], path)
        files.append((relation.name, path))
    return files


def _export(module: Any, widths: list[int | None], path: str) -> None:
    if None in widths:
        raise UsageError("nothing says how wide the module's arguments are\n  help: pass width=")
    torch, modes = sys.modules["torch"], [(part, part.training) for part in module.modules()]
    device = next((own.device for own in module.parameters()), None)
    arguments = tuple(torch.ones(3, width, device=device) for width in widths)
    shapes = torch.export.ShapesCollection()
    for argument in arguments:
        shapes[argument] = {0: torch.export.Dim.DYNAMIC}
    try:
        with warnings.catch_warnings(action="ignore"):
            dynamic = shapes.dynamic_shapes(module, arguments)
            # The exporter's optimiser would fold weights together, and round them.
            torch.onnx.export(
                module.eval(), arguments, path, dynamo=True, dynamic_shapes=dynamic, optimize=False, verbose=False
            )
    finally:
        for part, mode in modes:
            part.training = mode
