"""What the training losses read, laid out as one row for each item of a batch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import Floats, is_sparse
from congruo._errors import DataError, UsageError
from congruo._operations import Operations
from congruo._options import Objects
from congruo._read import by_relation, domains
from congruo._theory import Relation, Theory

Reduction: TypeAlias = Literal["mean", "sum", "none"]
Shape: TypeAlias = tuple[int, ...]
Value = TypeVar("Value")

NO_SECOND_DERIVATIVE = "this loss has no second derivative: ExactLoss has one with native=False"


class Evaluator(Protocol):
    """What a framework differentiates. The first `learned` arrays are logits, and the others have no gradient."""

    learned: int

    def ranks(self) -> list[int]:
        """How many axes each array has without a batch axis."""

    def batch(self, shapes: Sequence[Sequence[int]]) -> Shape:
        """The shape of the losses: `(B,)` with a batch axis, else `()`."""

    def evaluate(self, arrays: Sequence[NDArray[Any]], derivatives: bool) -> tuple[NDArray[np.float64], list[Floats]]:
        """Each item's loss, and if asked its derivatives by the item's logits, in their shapes and precision."""


class Rows(NamedTuple):
    """The input of one call."""

    logits: Any
    facts: list[Any]
    masks: list[Any]
    """Rows like those of the logits, if there is a mask."""
    shapes: Sequence[Shape]
    starts: Sequence[int]
    """Where each relation of logits begins in a row."""
    key: object
    """Equal for calls with the same layout."""

    @property
    def width(self) -> int:
        return int(self.logits.shape[-1])

    @property
    def masked(self) -> bool:
        return bool(self.masks)


class Inputs:
    """What a loss reads. Its `relations` are first the `learned` ones, then the `given`."""

    def __init__(
        self, theory: Theory, objects: Objects | None, labels: Sequence[str] | None, reduction: Reduction
    ) -> None:
        if reduction not in ("mean", "sum", "none"):
            raise UsageError(f"reduction is {reduction!r}\n  help: give 'mean', 'sum' or 'none'")
        self.theory, self.reduction, self.objects = theory, reduction, domains(theory, objects)
        self.relations = sorted((r for r in theory.relations if r.used and not r.listed), key=lambda r: r.given)
        self.learned = sum(not relation.given for relation in self.relations)
        if not self.learned:
            raise UsageError("the sentences read no belief, so there is nothing to train")

        self.labels = None if labels is None else list(labels)
        if self.labels is not None:
            if any(relation.given or len(relation.sorts) > 1 for relation in self.relations):
                raise UsageError("`labels` is for theories of labels alone\n  help: pass a mapping, without `labels`")
            if len(set(self.labels)) < len(self.labels):
                raise UsageError("`labels` has a name twice")
            self.columns = self.order({label: column for column, label in enumerate(self.labels)})
            self.label_shapes = [(1,) * len(relation.sorts) for relation in self.relations]

    def padded(self) -> Self:
        """The same loss for sequences of any lengths, which it takes as facts."""
        if "_padded" not in vars(self):
            self._padded = self._of(self.theory._with_lengths())
        return self._padded

    def _of(self, theory: Theory) -> Self:
        """The same loss under another theory."""
        raise NotImplementedError

    def keys(self, inputs: Mapping[str, object]) -> dict[str, str]:
        """By relation, the name under which `inputs` has it."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"expected a mapping from relations to logits, not a {type(inputs).__name__}")
        return {relation.name: key for relation, key in by_relation(self.theory, inputs)}

    def order(self, inputs: Mapping[str, Value]) -> list[Value]:
        keys = self.keys(inputs)
        # Facts that were left out would empty their guards, and the loss would silently be 0.
        if absent := [f"`{relation.name}`" for relation in self.relations if relation.name not in keys]:
            raise DataError(f"the input has nothing for {', '.join(absent)}\n  help: it has {list(inputs)}")
        return [inputs[keys[relation.name]] for relation in self.relations]

    def mask_keys(self, mask: Mapping[str, object]) -> dict[str, str]:
        """As `keys`, but a name that masks nothing is an error."""
        keys = self.keys(mask)
        if len(keys) < len(mask) or any(r.name in keys for r in self.relations[self.learned :]):
            raise DataError(f"the mask has {list(mask)}\n  help: name only relations that have logits")
        return keys

    def batch(self, shapes: Sequence[Sequence[int]]) -> Shape:
        """The shape of the losses: `(B,)` with a batch axis, else `()`. A `given` relation may go without the axis."""
        first = self.relations[0]
        batch = tuple(shapes[0][:1]) if len(shapes[0]) == len(first.sorts) + 1 else ()
        for relation, shape in zip(self.relations, shapes, strict=False):
            extra = len(shape) - len(relation.sorts)
            if not (extra == 0 and relation.given) and (extra != len(batch) or tuple(shape[:extra]) != batch):
                raise DataError(
                    f"`{relation.name}` has shape {list(shape)}, but its arity is {len(relation.sorts)}"
                    + (f" and `{first.name}` has a batch of {batch[0]}" if batch else "")
                    + "\n  help: an array has one axis for each argument, after a batch axis if all the logits have one"
                )
        if batch == (0,):
            raise DataError("the batch is empty")
        return batch

    def rows(self, logits: Any, mask: Any, ops: Operations) -> Rows:
        """Sparse facts that serve the whole batch stay as they are."""
        if self.labels is not None:
            table = ops.array(logits)
            if table.ndim not in (1, 2) or table.shape[-1] != len(self.labels) or not table.shape[0]:
                raise DataError(f"the logits have shape {list(table.shape)}, but there are {len(self.labels)} labels")
            masks = [] if mask is None else [spread(mask, table, "the table", ops)]
            return Rows(ops.real(table), [], masks, self.label_shapes, self.columns, bool(masks))

        arrays = [
            value
            if relation.given and is_sparse(value) and value.ndim == len(relation.sorts)
            else dense(relation, value, ops)
            for relation, value in zip(self.relations, self.order(logits), strict=True)
        ]
        batch = self.batch([array.shape for array in arrays])
        learned = arrays[: self.learned]
        shapes = tuple(tuple(array.shape[len(batch) :]) for array in learned)
        sizes = [math.prod(shape) for shape in shapes]

        def joined(parts: Sequence[Any]) -> Any:
            flat = [part.reshape(*batch, size) for part, size in zip(parts, sizes, strict=True)]
            return flat[0] if len(flat) == 1 else ops.xp.concatenate(flat, -1)

        masks = [] if mask is None else [joined(self.masks(mask, learned, ops))]
        is_double = any(array.dtype == ops.xp.float64 for array in learned)
        row = joined([ops.widen(array, is_double) for array in learned])
        starts = [0, *itertools.accumulate(sizes[:-1])]
        return Rows(row, arrays[self.learned :], masks, shapes, starts, (shapes, bool(masks)))

    def masks(self, mask: Mapping[str, Any], logits: Sequence[Any], ops: Operations) -> list[Any]:
        """One of each learned relation's shape."""
        keys = self.mask_keys(mask)
        return [
            spread(mask[keys[relation.name]] if relation.name in keys else True, own, f"`{relation.name}`", ops)
            for relation, own in zip(self.relations[: self.learned], logits, strict=True)
        ]

    def reduce(self, losses: Any) -> Any:
        if self.reduction == "none" or losses.ndim == 0:
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()


def dense(relation: Relation, value: Any, ops: Operations) -> Any:
    return ops.numbers(value) if relation.number else ops.array(value)


def spread(mask: Any, logits: Any, what: str, ops: Operations) -> Any:
    """The mask as truth values like the logits. It has all the axes or none, since any other rule would be a guess."""
    mask, shape = ops.truths(mask, logits), tuple(logits.shape)
    if mask.ndim and (mask.ndim != len(shape) or any(a not in (1, b) for a, b in zip(mask.shape, shape, strict=True))):
        raise DataError(
            f"the mask of {what} has shape {list(mask.shape)}, and its logits {list(shape)}"
            "\n  help: give it every axis of the logits, each of their length or of length 1"
        )
    return ops.xp.broadcast_to(mask, shape)
