"""The training loss on NumPy arrays, under the PyTorch and JAX wrappers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import Floats, floats
from congruo._beliefs import Beliefs, Table
from congruo._errors import DataError, UsageError
from congruo._options import Objects
from congruo._program import Program
from congruo._read import by_relation, domains
from congruo._theory import TheoryLike

Reduction: TypeAlias = Literal["mean", "sum", "none"]
Value = TypeVar("Value")


class Loss:
    """Its arrays are in the order of `relations`: first the `learned` ones, then the `given`."""

    def __init__(
        self,
        theory: TheoryLike,
        only: str | Iterable[str],
        joint: bool,
        columns: bool,
        objects: Objects | None,
        reduction: Reduction,
    ) -> None:
        if reduction not in ("mean", "sum", "none"):
            raise UsageError(f"reduction is {reduction!r}\n  help: give 'mean', 'sum' or 'none'")
        self.program = Program(theory, only=only, joint=joint, columns=columns)
        self.theory, self.columns, self.reduction = self.program.theory, columns, reduction
        self.objects = domains(self.theory, objects)
        self.relations = sorted((r for r in self.theory.relations if r.used and not r.listed), key=lambda r: r.given)
        self.learned = sum(not relation.given for relation in self.relations)
        if not self.learned:
            raise UsageError("the sentences read no belief, so there is nothing to train")

    def order(self, inputs: Mapping[str, Value]) -> list[Value]:
        if not isinstance(inputs, Mapping):
            raise TypeError(f"expected a mapping from relations to logits, not a {type(inputs).__name__}")
        keys = {relation.name: key for relation, key in by_relation(self.theory, inputs)}
        # Facts that were left out would empty their guards, and the loss would silently be 0.
        if absent := [f"`{relation.name}`" for relation in self.relations if relation.name not in keys]:
            raise DataError(f"the input has nothing for {', '.join(absent)}\n  help: it has {list(inputs)}")
        return [inputs[keys[relation.name]] for relation in self.relations]

    def batch(self, shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
        """The shape of the losses: `(B,)` with a batch axis, else `()`. A `given` relation may go without the axis."""
        first = self.relations[0]
        batch = tuple(shapes[0][:1]) if len(shapes[0]) == len(first.sorts) + 1 else ()
        for relation, shape in zip(self.relations, shapes, strict=True):
            extra = len(shape) - len(relation.sorts)
            if not (extra == 0 and relation.given) and (extra != len(batch) or tuple(shape[:extra]) != batch):
                raise DataError(
                    f"`{relation.name}` has shape {list(shape)}, but it takes {len(relation.sorts)} argument(s)"
                    + (f" and `{first.name}` has a batch of {batch[0]}" if batch else "")
                    + "\n  help: an array has one axis for each argument, after a batch axis if all the logits have one"
                )
        if batch == (0,):
            raise DataError("the batch is empty")
        return batch

    def evaluate(self, arrays: Sequence[NDArray[Any]], derivatives: bool) -> tuple[NDArray[np.float64], list[Floats]]:
        """Each item's loss, and if asked its derivatives by the item's logits, in their shapes and precision."""
        batch = self.batch([array.shape for array in arrays])
        numbers = [floats(array, f"`{relation.name}`") for relation, array in zip(self.relations, arrays, strict=True)]
        # One array in single precision would put the whole sum in it.
        for place, relation in enumerate(self.relations[self.learned :], self.learned):
            numbers[place] = numbers[place].astype(np.float64 if relation.number else numbers[0].dtype, copy=False)

        def item(index: int) -> Beliefs:
            tables = {}
            for relation, array in zip(self.relations, numbers, strict=True):
                own = array[index, ...] if array.ndim > len(relation.sorts) else array
                tables[relation.name] = Table(list(own.shape), own.reshape(-1), None, not relation.given)
            return Beliefs(tables, self.objects, None, None, [])

        items = [item(index) for index in range(batch[0] if batch else 1)]
        found = self.program._run(items, derivatives)
        gradients: list[Floats] = [
            np.concatenate([slopes[relation.name] for _, slopes in found], dtype=array.dtype).reshape(array.shape)
            for relation, array in zip(self.relations[: self.learned], numbers, strict=False)
            if derivatives
        ]
        return np.array([loss for loss, _ in found]).reshape(batch), gradients

    def reduce(self, losses: Any) -> Any:
        if self.reduction == "none" or losses.ndim == 0:
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()
