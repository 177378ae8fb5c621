"""PyTorch callables as ONNX files, which a proof can bound."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from congruo._decoders import inference
from congruo._errors import DataError
from congruo._functions import Function, Singles, module_of
from congruo._onnx import as_callables
from congruo._theory import Theory


def export(theory: Theory, function: Function, sample: Sequence[Singles], path: str) -> str | None:
    """Writes a file that agrees with the function on `sample`, or else says why there is none."""
    decoder = f"the decoder of `{function.relation}`"
    if not function.is_torch:
        return f"{decoder} has no bounds, since it is neither an ONNX file nor written in PyTorch"
    if importlib.util.find_spec("onnxscript") is None:
        return f"{decoder} has no bounds until it can be exported: install congruo[onnx]"

    try:
        _write(function, sample, path)
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        return f"PyTorch cannot export {decoder}: {cause}"

    try:
        exported = as_callables(theory, {function.relation: path})[function.relation](*sample)
    except DataError as error:
        cause = str(error).partition("\n")[0].replace(f"{path}: ", "")
        return f"the export of {decoder} does not run: {cause}"
    expected = function.run(sample, len(sample[0]))
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    if not np.allclose(exported, expected, rtol=0, atol=1e-4 * scale, equal_nan=True):
        return f"{decoder} gives other numbers once it is exported"
    return None


def _write(function: Function, sample: Sequence[Singles], path: str) -> None:
    torch = sys.modules["torch"]
    module = function.function
    if module is not module_of(module):
        module = torch.nn.Module()
        module.owner = module_of(function.function)
        module.forward = lambda *points: function.function(*points)

    rows = 1 if function.takes_one_row else 3
    arguments = tuple(function.arguments([matrix[:rows] for matrix in sample], rows))
    shapes = torch.export.ShapesCollection()
    for argument in () if function.takes_one_row else arguments:
        shapes[argument] = {0: torch.export.Dim.DYNAMIC}

    # The search for the best order of an einsum would fix the batch size.
    with _quiet(), inference(module), torch.enable_grad(), torch.backends.opt_einsum.flags(enabled=False):
        dynamic: Any = shapes.dynamic_shapes(module, arguments)
        # The exporter's optimiser would fold weights together, and round them.
        torch.onnx.export(module, arguments, path, dynamo=True, dynamic_shapes=dynamic, optimize=False, verbose=False)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """A failed export prints whole graphs, and here it is no error."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
