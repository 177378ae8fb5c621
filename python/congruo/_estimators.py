"""Fitted estimators, and the frame that they read, as arrays. Whatever has scikit-learn's methods will do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from congruo import _frames
from congruo._arrays import is_from, to_numpy
from congruo._errors import DataError, UsageError
from congruo._options import Reading
from congruo._theory import Relation, Theory

_TRUE, _FALSE = {"1", "true", "yes"}, {"0", "-1", "false", "no"}
"""The classes of a classifier that answers one question."""


class Scores(NamedTuple):
    """A classifier's probabilities, with a row for each object."""

    matrix: NDArray[Any]
    names: list[str]
    """Of the columns."""
    is_multi_label: bool


def is_estimator(value: object) -> bool:
    # A Keras model has these methods too, but can be called, and so is a decoder.
    return hasattr(value, "fit") and hasattr(value, "predict") and not callable(value)


def applies(data: object, options: Reading) -> bool:
    values = data.values() if isinstance(data, Mapping) else [data]
    return options.get("features") is not None or any(map(is_estimator, values))


class Predictions:
    """The `arrays` that stand for data with `features`, with the objects' names under their sorts."""

    def __init__(self, theory: Theory, data: Any, options: Reading) -> None:
        self.theory, self.labels = theory, options.get("labels")
        self.features: Any = options.get("features")
        self.relations = {name: relation for relation in theory.relations for name in relation.names}
        self.renamed = _renamed(options.get("map"))
        self.arrays: dict[str, Any] = {}
        self.notes: list[str] = []

        if self.features is None:
            raise UsageError("an estimator needs rows to predict\n  help: pass its frame as features=")
        if options.get("logits"):
            raise UsageError("logits= does not apply with features=\n  help: an estimator gives probabilities")

        if is_estimator(data):
            self._add_unnamed(data)
        elif isinstance(data, Mapping):
            for name, value in data.items():
                self._add(name, value)
        else:
            raise UsageError("features= goes with an estimator, or a mapping from relations to estimators and arrays")

        sort = self._row_sort()
        self._add_columns(sort)
        objects = options.get("objects")
        if sort not in self.arrays and (objects is None or (isinstance(objects, Mapping) and sort not in objects)):
            self._add_index(sort)

    def _add(self, name: str, value: Any) -> None:
        if not is_estimator(value) or name not in self.relations:
            self.arrays[name] = value
        elif self.relations[name].number:
            self.arrays[name] = value.predict(self._input(value))
        else:
            self._add_scores(self.relations[name], self._scores(value))

    def _add_unnamed(self, estimator: Any) -> None:
        """Its classes are relations, or else the theory has only one for it to stand for."""
        scores = self._scores(estimator)
        learned = [relation for relation in self.theory.relations if not relation.given]
        if len(learned) == 1:
            self._add_scores(learned[0], scores)
        elif self.relations.keys() & set(scores.names):
            self.arrays.update(zip(scores.names, scores.matrix.T, strict=True))
        else:
            cure = "name its outputs with labels=" if scores.is_multi_label else "rename its classes with map="
            raise DataError(
                f"the estimator predicts {_some(scores.names)}, which are no relations of the theory"
                f"\n  help: {cure}, or say what it stands for, as in {{'RELATION': estimator}}"
            )

    def _add_scores(self, relation: Relation, scores: Scores) -> None:
        if len(relation.sorts) == 2 and len(set(relation.sorts)) == 2:
            self.arrays[relation.name] = scores.matrix
            self.arrays[relation.sorts[1]] = scores.names
        elif len(relation.sorts) != 1:
            raise DataError(
                f"an estimator predicts one row at a time, so it cannot stand for `{relation.name}`"
                "\n  help: its relation takes the row, and perhaps a class of another sort. For pairs, give a callable"
            )
        elif named := [name for name in relation.names if name in scores.names]:
            self.arrays[relation.name] = scores.matrix[:, scores.names.index(named[0])]
        elif scores.is_multi_label:
            raise DataError(f"no output of the estimator is called `{relation.name}`\n  help: name them with labels=")
        else:
            self.arrays[relation.name] = _positive(scores.matrix, scores.names, relation.name)

    def _input(self, estimator: Any) -> Any:
        """The columns that it was fitted on, since the frame may have others for the rules."""
        fitted = getattr(estimator, "feature_names_in_", None)
        if fitted is None or not _frames.is_frame(self.features):
            return self.features
        if absent := [name for name in fitted if name not in self.features.columns]:
            raise DataError(f"the estimator was fitted on {_some(absent)}, which features= lacks")
        return self.features[list(fitted)]

    def _scores(self, estimator: Any) -> Scores:
        rows, kind = self._input(estimator), type(estimator).__name__
        is_certain = not hasattr(estimator, "predict_proba")

        # Only the shape of a prediction tells two labels from two classes.
        first = rows.head(1) if hasattr(rows, "head") else rows.tocsr()[:1] if hasattr(rows, "tocsr") else rows[:1]
        predicted = to_numpy(estimator.predict(rows if is_certain else first), "the prediction")
        if not hasattr(estimator, "classes_"):
            raise DataError(f"the {kind} is no classifier\n  help: declare what a regressor predicts with `number`")
        if is_certain:
            self.notes.append(f"the {kind} has no predict_proba, so its beliefs are 0 and 1")

        if predicted.ndim == 1:
            matrix = predicted[:, None] == estimator.classes_ if is_certain else estimator.predict_proba(rows)
            return Scores(to_numpy(matrix, "the prediction"), self._names(estimator.classes_), False)

        outputs = predicted if is_certain else estimator.predict_proba(rows)
        if isinstance(outputs, list):
            pairs = enumerate(zip(outputs, estimator.classes_, strict=True))
            outputs = np.stack([_positive(own, self._names(classes), f"output {n}") for n, (own, classes) in pairs], 1)
        matrix = to_numpy(outputs, "the prediction")
        return Scores(matrix, self._label_names(matrix.shape[1]), True)

    def _label_names(self, count: int) -> list[str]:
        names = self._names(range(count) if self.labels is None else self.labels)
        if not len(names) == len(set(names)) == count:
            raise DataError(
                f"the estimator has {count} outputs\n  help: give labels= a list of {count} different names"
            )
        return names

    def _names(self, classes: Any) -> list[str]:
        names = [self.renamed.get(name, name) for name in map(_frames.text, classes)]
        if self.renamed and len(set(names)) < len(names):
            raise UsageError(f"map= gives two classes one name: {_some(names)}")
        return names

    def _row_sort(self) -> str:
        found = [self.relations[name] for name in self.arrays if name in self.relations]
        sorts = {relation.sorts[0] for relation in found if relation.sorts and not relation.given}
        sorts = sorts or {relation.sorts[0] for relation in found if relation.sorts}
        if not sorts:
            raise DataError(f"the data has {_some(list(self.arrays))}, but no relation of the theory that takes a row")
        if len(sorts) > 1:
            raise DataError(
                f"the rows of features= might be {' or '.join(sorted(sorts))}"
                "\n  help: give every relation of beliefs the rows' sort as its first argument"
            )
        return sorts.pop()

    def _add_columns(self, sort: str) -> None:
        """The known numbers and facts about a row that the data does not give otherwise."""
        columns = list(self.features.columns) if _frames.is_frame(self.features) else []
        for relation in self.theory.relations:
            is_wanted = relation.used and relation.given and not relation.listed and relation.sorts == (sort,)
            if not is_wanted or self.arrays.keys() & set(relation.names):
                continue

            # Facts that were left out would empty their guards, and the rules would hold for nothing.
            name = next((name for name in relation.names if name in columns), None)
            if name is None:
                raise DataError(
                    f"features= has no column `{relation.name}`"
                    "\n  help: add it to the frame, or give it as an array beside the estimator"
                )
            self.arrays[name] = _frames.numbers(self.features[name])

    def _add_index(self, sort: str) -> None:
        """A pandas index names the rows, unless it only counts them."""
        if not (is_from(self.features, "pandas", "DataFrame") or is_from(self.features, "pandas", "Series")):
            return
        if self.features.index.tolist() == list(range(len(self.features))):
            return
        if not self.features.index.is_unique:
            raise DataError("the index of features= repeats a name\n  help: call reset_index(), or pass objects=")
        self.arrays[sort] = self.features.index


def _renamed(pairs: Any) -> dict[str, str]:
    if not isinstance(pairs, Mapping | None):
        raise UsageError("with features=, map= takes a mapping from classes to their names in the theory")
    return {_frames.text(theirs): ours for theirs, ours in (pairs or {}).items()}


def _positive(matrix: NDArray[Any], classes: list[str], relation: str) -> Any:
    """The probability of "yes". It is 0 if the classifier never saw one."""
    if not {name.lower() for name in classes} <= _TRUE | _FALSE or len(classes) > 2:
        raise DataError(
            f"nothing says which of the classes {_some(classes)} stands for `{relation}`"
            f"\n  help: name it, as in map={{{classes[-1]!r}: {relation!r}}}"
        )
    return matrix[:, [name.lower() in _TRUE for name in classes]].sum(1)


def _some(names: list[Any]) -> str:
    return ", ".join([*(f"`{name}`" for name in names[:5]), *["…"] * (len(names) > 5)])
