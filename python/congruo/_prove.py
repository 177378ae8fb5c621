"""Proofs that a decoder keeps a theory everywhere in a region."""

from __future__ import annotations

import os
import sys
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from congruo import _native
from congruo._arrays import is_from
from congruo._errors import UsageError
from congruo._onnx import singles
from congruo._options import seconds
from congruo._read import by_relation, by_sort
from congruo._report import Report
from congruo._theory import TheoryLike, choose

Verdict = Literal["proved", "refuted", "unknown"]


@dataclass(frozen=True)
class AtomBelief:
    """What the model believes at a witness."""

    atom: str
    belief: float


@dataclass(frozen=True)
class SentenceProof:
    """The q of the `witness`, which has a point for each variable, and a q that no grounding passes."""

    name: str
    text: str
    verdict: Verdict
    worst_q_bounds: tuple[float, float]
    witness: dict[str, list[float]] | None
    coinciding: list[list[str]]
    beliefs: list[AtomBelief]
    cells: int
    obstacle: str | None


@dataclass(frozen=True, repr=False)
class Proof(Report):
    """What `prove` finds. It is true only if every sentence is proved. As a table it has a row for each."""

    format: int
    verdict: Verdict
    epsilon: float
    sentences: list[SentenceProof]

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"sentence": own.name, "verdict": own.verdict, "worst q": own.worst_q_bounds, "obstacle": own.obstacle}
            for own in self.sentences
        ]

    def _headline(self) -> str:
        return f"{self.verdict} at ε = {self.epsilon:g}"


def prove(
    theory: TheoryLike,
    model: Any,
    *,
    epsilon: float,
    box: tuple[float, float] | None = None,
    embeddings: Any = None,
    reach: float = 0.0,
    radius: float | None = None,
    width: int | None = None,
    logits: bool = False,
    budget: float = 30.0,
    only: str | Iterable[str] = (),
) -> Proof:
    """Bounds each sentence's worst violation over all the points of a region, within `budget` seconds.

    `model` is an ONNX file, or maps relations to such files or to PyTorch modules. A module is exported in evaluation
    mode, which needs the packages onnx and onnxscript; with `box`, `width` says how many numbers its arguments have.

    The region is `box` on every axis; or the box round `embeddings`, with each face moved out by `reach` widths; or the
    points within `radius` of some embedding on every axis.
    """
    chosen = choose(theory, only)
    if (
        (box is None) == (embeddings is None)
        or (reach and radius is not None)
        or (box and (reach or radius is not None))
    ):
        raise UsageError(
            "a proof needs one region\n  help: give box=, or embeddings= with at most one of reach= and radius="
        )
    sorts = [(sort, *singles(rows)) for sort, rows in by_sort(chosen, embeddings, "embeddings").items()]
    widths, used = {sort: own for sort, _, own in sorts}, [r.name for r in chosen.relations if r.used and not r.given]
    if is_from(model, "torch.nn", "Module"):
        if len(used) != 1:
            raise UsageError("a module decodes one relation\n  help: pass a mapping from relations to modules")
        model = {used[0]: model}
    with tempfile.TemporaryDirectory() as folder:
        files: list[tuple[str | None, Any]] = [] if isinstance(model, Mapping) else [(None, model)]
        for relation, key in by_relation(chosen, model) if isinstance(model, Mapping) else ():
            path = model[key]
            if is_from(path, "torch.nn", "Module"):
                path = os.path.join(folder, f"{len(files)}.onnx")
                _export(model[key], [widths.get(sort, width) for sort in relation.sorts], path)
            files.append((relation.name, path))
        decoder = _native.Onnx(files)
    region = None if box is None else (box[0], box[1]), sorts, reach, radius
    return Proof._parse(decoder.prove(chosen._chosen, region, epsilon, logits, seconds("budget", budget)))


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
