"""Callables as decoders for `prove`, which hands them points and not objects."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import is_from, like, to_numpy
from congruo._decoders import answered, inference
from congruo._errors import Error

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Function:
    """One relation's callable, and how it wants its arguments."""

    relation: str
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    """By argument, that of one point."""
    kinds: list[Any]
    """By argument, an array of the framework, the precision and the device that it takes."""
    logits: bool
    takes_one_row: bool = False

    @classmethod
    def fitting(cls, first: Function, sample: Sequence[Singles]) -> Function:
        """The first way of calling it that works on `sample`. If none does, the likeliest way's exception is raised."""
        failures = []
        for takes_one_row in (False, True):
            for kinds in _kinds(first):
                own = replace(first, kinds=kinds, takes_one_row=takes_one_row)
                try:
                    own.run(sample, len(sample[0]))
                except Exception as failure:
                    failures.append(failure)
                else:
                    return own
        # An error of Congruo's own is about an answer, so the call itself was right.
        raise next((own for own in failures if isinstance(own, Error)), failures[0])

    @property
    def is_torch(self) -> bool:
        return all(is_from(kind, "torch", "Tensor") for kind in self.kinds)

    def arguments(self, matrices: Sequence[Singles], count: int) -> list[Any]:
        shaped = (matrix.reshape(count, *shape).copy() for matrix, shape in zip(matrices, self.shapes, strict=True))
        return [like(points, kind) for points, kind in zip(shaped, self.kinds, strict=True)]

    def run(self, matrices: Sequence[Singles], count: int) -> NDArray[np.float64]:
        """A number for each of `count` tuples. There is a matrix for each argument."""
        if self.takes_one_row and count > 1:
            rows = zip(*(matrix.reshape(count, -1) for matrix in matrices), strict=True)
            return np.concatenate([self.run(row, 1) for row in rows])
        with inference(self.function):
            answer = self.function(*self.arguments(matrices, count))
        return answered(answer, self.relation, count, self.logits).astype(np.float64)

    def gradient(self, matrices: Sequence[Singles], count: int) -> NDArray[np.float64] | None:
        """For one tuple, the slope by each number of its points, if PyTorch knows them."""
        if not self.is_torch:
            return None
        torch = sys.modules["torch"]
        arguments = [own.requires_grad_() for own in self.arguments(matrices, count)]
        try:
            with inference(self.function), torch.enable_grad():
                slopes = torch.autograd.grad(self.function(*arguments).sum(), arguments, materialize_grads=True)
        except (RuntimeError, TypeError):
            # It leaves PyTorch on the way, or has a step with no gradient.
            return None
        return np.concatenate([to_numpy(own, "a gradient").ravel() for own in slopes], dtype=np.float64)


def module_of(function: Any) -> Any:
    """The PyTorch module that it is, or is a method of; or None."""
    owner = getattr(function, "__self__", function)
    return owner if is_from(owner, "torch.nn", "Module") else None


def _kinds(first: Function) -> Iterator[list[Any]]:
    """A module takes tensors like its weights. Any other callable is tried with its own kinds, and then tensors."""
    module = module_of(first.function)
    if module is None:
        yield first.kinds
    if torch := sys.modules.get("torch"):
        weights = (own for own in (module.parameters() if module is not None else ()) if own.is_floating_point())
        tensors = (own for own in first.kinds if is_from(own, "torch", "Tensor"))
        yield [next(weights, next(tensors, torch.zeros(0)))] * len(first.kinds)
