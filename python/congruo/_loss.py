"""The training losses on NumPy arrays, under the PyTorch and JAX wrappers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from congruo._arrays import Floats, floats
from congruo._beliefs import Beliefs, Table
from congruo._errors import DataError, UsageError
from congruo._options import Objects
from congruo._program import Program
from congruo._read import by_relation, domains
from congruo._theory import Theory, TheoryLike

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


class Inputs:
    """What a loss reads. Its arrays are in the order of `relations`: first the `learned` ones, then the `given`."""

    def __init__(self, theory: Theory, objects: Objects | None, reduction: Reduction) -> None:
        if reduction not in ("mean", "sum", "none"):
            raise UsageError(f"reduction is {reduction!r}\n  help: give 'mean', 'sum' or 'none'")
        self.theory, self.reduction, self.objects = theory, reduction, domains(theory, objects)
        self.relations = sorted((r for r in theory.relations if r.used and not r.listed), key=lambda r: r.given)
        self.learned = sum(not relation.given for relation in self.relations)
        if not self.learned:
            raise UsageError("the sentences read no belief, so there is nothing to train")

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

    def masks(self, mask: Mapping[str, Any] | None, logits: Sequence[Any], xp: Any) -> list[Any]:
        """No arrays without a mask, and else one of each learned relation's shape. `xp` is torch or jax.numpy."""
        if mask is None:
            return []
        keys = self.mask_keys(mask)
        masks = []
        for relation, own in zip(self.relations[: self.learned], logits, strict=False):
            kept = mask[keys[relation.name]] if relation.name in keys else True
            masks.append(spread(kept, tuple(own.shape), f"`{relation.name}`", xp))
        return masks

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

    def beliefs(self, numbers: Sequence[Floats], masks: Sequence[NDArray[Any]]) -> Beliefs:
        """One item. The atoms that its masks leave out are skipped."""
        tables = {}
        for place, (relation, array) in enumerate(zip(self.relations, numbers, strict=True)):
            values, offsets = array.reshape(-1), None
            if place < len(masks) and not masks[place].all():
                offsets = np.flatnonzero(masks[place]).astype(np.uint64)
                values = values[offsets]
            tables[relation.name] = Table(list(array.shape), values, offsets, not relation.given)
        return Beliefs(tables, self.objects, math.nan if masks else None, None, [])

    def reduce(self, losses: Any) -> Any:
        if self.reduction == "none" or losses.ndim == 0:
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()


def spread(mask: Any, shape: Shape, what: str, xp: Any) -> Any:
    """The mask as truth values of that shape. It has all the axes or none, since any other rule would be a guess."""
    mask = xp.asarray(mask)
    if mask.ndim and (mask.ndim != len(shape) or any(a not in (1, b) for a, b in zip(mask.shape, shape, strict=True))):
        raise DataError(
            f"the mask of {what} has shape {list(mask.shape)}, and its logits {list(shape)}"
            "\n  help: give it every axis of the logits, each of their length or of length 1"
        )
    return xp.broadcast_to(mask.astype(bool) if hasattr(mask, "astype") else mask.bool(), shape)


class Loss(Inputs):
    """The proxy loss. Masks, if there are any, follow the relations' arrays."""

    def __init__(
        self,
        theory: TheoryLike,
        only: str | Iterable[str],
        joint: bool,
        columns: bool,
        objects: Objects | None,
        reduction: Reduction,
    ) -> None:
        self.program, self.columns = Program(theory, only=only, joint=joint, columns=columns), columns
        super().__init__(self.program.theory, objects, reduction)

    def rules(self) -> dict[str, Loss]:
        """The loss of each sentence that reads a belief. They are compiled when first asked for."""
        if "_rules" not in vars(self):
            alone = {sentence.name: self.theory.only(sentence.name) for sentence in self.theory.sentences}
            self._rules = {
                name: Loss(theory, (), False, self.columns, self.objects, self.reduction)
                for name, theory in alone.items()
                if any(relation.used and not relation.given for relation in theory.relations)
            }
        return self._rules

    def own(self, mask: Mapping[str, Value] | None) -> Mapping[str, Value] | None:
        """The part of a mask for the whole theory that this loss reads."""
        keys = self.keys(mask or {})
        return mask and {keys[r.name]: mask[keys[r.name]] for r in self.relations if r.name in keys}

    def ranks(self) -> list[int]:
        return [len(relation.sorts) for relation in self.relations + self.relations[: self.learned]]

    def evaluate(self, arrays: Sequence[NDArray[Any]], derivatives: bool) -> tuple[NDArray[np.float64], list[Floats]]:
        batch, masks = self.batch([array.shape for array in arrays]), arrays[len(self.relations) :]
        numbers = [floats(array, f"`{relation.name}`") for relation, array in zip(self.relations, arrays, strict=False)]
        # One array in single precision would put the whole sum in it.
        for place, relation in enumerate(self.relations[self.learned :], self.learned):
            numbers[place] = numbers[place].astype(np.float64 if relation.number else numbers[0].dtype, copy=False)

        def item(index: int) -> Beliefs:
            pairs = zip([*numbers, *masks], self.ranks(), strict=False)
            own = [array[index, ...] if array.ndim > rank else array for array, rank in pairs]
            return self.beliefs(own[: len(numbers)], own[len(numbers) :])

        found = self.program._run([item(index) for index in range(batch[0] if batch else 1)], derivatives)
        gradients: list[Floats] = []
        for place, (relation, array) in enumerate(
            zip(self.relations[: self.learned * derivatives], numbers, strict=False)
        ):
            stored = np.concatenate([slopes[relation.name] for _, slopes in found], dtype=array.dtype)
            gradients.append(np.zeros_like(array) if masks else stored.reshape(array.shape))
            if masks:
                gradients[-1][masks[place].astype(bool)] = stored
        return np.array([loss for loss, _ in found]).reshape(batch), gradients
