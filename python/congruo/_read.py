"""Every kind of data, as `Beliefs`."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray

from congruo import _estimators, _frames, _native, _options
from congruo._arrays import floats, is_from, is_sparse, listed, to_numpy
from congruo._beliefs import Beliefs, Table
from congruo._decoders import Decoder, draw_points
from congruo._errors import DataError, UsageError
from congruo._onnx import as_callables
from congruo._options import Names, Objects, Reading
from congruo._request import accept, keywords, request
from congruo._theory import Relation, Theory, TheoryLike, choose

Data: TypeAlias = Any
"""Beliefs in any of the forms that `read` lists. Their types are those of packages that need not be installed."""

_LOG_LISTS = ("judge", *_frames.GAME_LISTS)
"""The columns of a judge's log that may hold lists."""

_FOR_TABLES = ("args", "value", "outcome", "map", "filter", "repeats", "encoding", "votes", "question")
_FOR_ARRAYS = ("objects", "embeddings", "features")
_FOR_REGIONS = ("region", "points", "reach", "region_seed")


def read(theory: TheoryLike, data: Data, **options: Unpack[Reading]) -> Beliefs:
    """Reads data once, to use many times. Every function that takes data takes these forms and keywords.

    `data` is one of:

    - a mapping from relations to arrays (NumPy, PyTorch, JAX) or to callables;
    - a pandas or Polars frame, a path, a list of these, or a mapping from relations to these;
    - one matrix with a row for each object, and a column for each of `labels`;
    - a fitted scikit-learn estimator, or a mapping from relations to these and to arrays, with `features`.

    Keywords:

    - `logits`: the numbers are logits. `given` relations and Boolean arrays are never.
    - `missing`: the probability of atoms that a table does not list, or `"skip"`.
    - `missing_for`: the same by relation, such as `{"tie": 0}`. The data need have no atom of such a relation.
    - `domain`: `"all"` takes objects also from the relations of a table that the theory does not have.
    - `clamp`: keep beliefs within [clamp, 1 − clamp].
    - `objects`: for arrays and callables, the objects' names or their number; a mapping by sort if there are several.
    - `embeddings`: a row for each object, by sort if there are several. A callable gets one batch of rows for each
      argument of its relation; without embeddings, of the objects' numbers. It returns one number for each atom.
    - `features`: the rows that an estimator predicts, one for each object. A frame's columns also give the `number`
      and `given` relations of their names. `map` renames the classes, and `labels` names a multi-label one's outputs.
    - `region`, `points`, `reach`, `region_seed`: try callables or a checkpoint on points that `congruo.region` draws.
    - `batch_size`: the most atoms in one call, 4,096 by default.
    - `votes`, `question`: the tables are a pairwise judge's log, as `congruo.audit` reads it.
    - `args`, `value`, `outcome`, `map`, `filter`, `repeats`, `labels`, `encoding`: as the flags of the command line.
    """
    accept(options, Reading)
    return tabulated(choose(theory), data, options)


def read_split(theory: TheoryLike, data: Data, by: str, **options: Unpack[Reading]) -> dict[str, Beliefs]:
    """Reads frames or files into one structure for each value of the column `by`."""
    accept(options, Reading)
    return read_tables(choose(theory), data, options, by=by)


def tabulated(theory: Theory, data: Data, options: Reading, *, keep_wide: bool = False) -> Beliefs:
    beliefs, decoders = gather(theory, data, options, keep_wide=keep_wide)
    return fill_in(beliefs, decoders)


def fill_in(beliefs: Beliefs, decoders: Sequence[Decoder]) -> Beliefs:
    beliefs._tables.update({decoder.relation.name: decoder.tabulate() for decoder in decoders})
    return beliefs


def gather(theory: Theory, data: Data, options: Reading, *, keep_wide: bool = False) -> tuple[Beliefs, list[Decoder]]:
    """The beliefs that are at hand, and the decoders that have not been asked yet."""
    if isinstance(data, Beliefs):
        _refuse(options, sorted(Reading.__optional_keys__), "Beliefs that are already read")
        return data, []
    data = as_callables(theory, data)
    if _estimators.applies(data, options):
        return _predicted(theory, data, options)
    if isinstance(data, Mapping):
        tables = [name for name, value in data.items() if _is_table(value) and not _frames.is_bare_matrix(value)]
        if tables and len(tables) < len(data):
            raise UsageError(
                f"{tables[0]!r} is a table or a file, but other relations are arrays or callables"
                "\n  help: give them all in one way, since a table puts its objects in an order of its own"
            )
        if not tables:
            return _arrays(theory, data, options)
    elif not (_is_table(data) or (isinstance(data, list | tuple) and data and all(map(_is_table, data)))):
        return _arrays(theory, _by_label(data, options), options)
    (beliefs,) = read_tables(theory, data, options, keep_wide=keep_wide).values()
    return beliefs, []


def _predicted(theory: Theory, data: Data, options: Reading) -> tuple[Beliefs, list[Decoder]]:
    if isinstance(data, Mapping) and any(map(_is_table, data.values())):
        raise UsageError("tables and files do not mix with features=\n  help: give arrays, in the order of its rows")
    predictions = _estimators.Predictions(theory, data, options)

    # The classes are renamed by now.
    others = options.copy()
    others.pop("map", None)
    beliefs, decoders = _arrays(theory, predictions.arrays, others)
    beliefs.notes += predictions.notes
    return beliefs, decoders


def _is_table(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or _frames.is_frame(value)


def _refuse(options: Mapping[str, object], names: Sequence[str], kind: str) -> None:
    for name in names:
        if options.get(name) is not None and options[name] is not False:
            raise UsageError(f"{name}= does not apply to {kind}")


def _by_label(matrix: Any, options: Reading) -> dict[str, Any]:
    labels = options.get("labels")
    if labels is None or isinstance(labels, str | os.PathLike):
        raise TypeError(
            f"data is a {type(matrix).__name__}, which does not say what relations it holds: "
            "pass a mapping such as {'G': array}, a data frame, a path, or a matrix with a list of labels="
        )
    array = to_numpy(matrix, "the matrix")
    if array.ndim != 2 or not array.shape[1] == len(labels) == len(set(labels)):
        raise DataError(f"the matrix has shape {array.shape}, but there are {len(set(labels))} different labels")
    return dict(zip(labels, array.T, strict=True))


def read_tables(
    theory: Theory, data: Data, options: Reading, *, by: str | None = None, keep_wide: bool = False
) -> dict[str, Beliefs]:
    """From frames, files or a checkpoint: one structure, or one for each value of the column `by`."""
    _refuse(options, _FOR_ARRAYS, "frames and files, which name their own objects")
    reading = request("read", {**options, "missing": [options.get("missing"), options.get("missing_for")]})

    # Columns of lists are read only where an option names them, or they have a name that is expected to.
    named = keywords("read", {"args": options.get("args"), "value": options.get("value")})
    lists = {"args", *named["args"], *named["value"], *(["judge"] if options.get("votes") else [])}
    if isinstance(data, Mapping):
        sources = [_source(theory, name, value, lists) for name, value in data.items()]
    else:
        tables = data if isinstance(data, list | tuple) else [data]
        sources = [_source(theory, None, value, lists) for value in tables]

    labels = options.get("labels", ())
    labels = labels if isinstance(labels, str | os.PathLike) else list(labels)
    structures = _native.read(reading, theory._whole, sources, labels, by, keep_wide)
    return {key: with_facts(beliefs, theory) for key, beliefs in structures}


def sources(data: Data) -> list[object]:
    """Paths and frames, as the native readers take them without a theory."""
    tables = data if isinstance(data, list | tuple) else [data]
    lists = {"args", *_LOG_LISTS}
    return [
        (None, len(own), _frames.columns(own, lists)) if _frames.is_frame(own) else os.fspath(own) for own in tables
    ]


def with_facts(beliefs: Beliefs, theory: Theory) -> Beliefs:
    """Tells the beliefs their theory, whose `given` relations are 0 where unlisted and never logits."""
    beliefs._theory = theory
    for name in (name for relation in theory.relations if relation.number for name in relation.names):
        if name in beliefs:
            beliefs._tables[name] = beliefs._tables[name]._replace(logits=False)
    beliefs._given = frozenset(name for relation in theory.relations if relation.given for name in relation.names)
    return beliefs


def _source(theory: Theory, name: str | None, value: Any, lists: set[str]) -> object:
    if not _is_table(value):
        raise TypeError(f"expected a data frame or a path, not a {type(value).__name__}")
    if not _frames.is_frame(value):
        return os.fspath(value) if name is None else f"{name}={os.fspath(value)}"
    index = next((index for index, relation in enumerate(theory.relations) if name in relation.names), None)
    if name is not None and index is None:
        raise DataError(f"the theory has no relation {name!r}")
    return index, len(value), _frames.columns(value, lists)


def by_sort(theory: Theory, value: Any, keyword: str) -> dict[str, Any]:
    if value is None:
        return {}
    if isinstance(value, Mapping) and value.keys() <= set(theory.sorts):
        return dict(value)
    if isinstance(value, Mapping) or len(theory.sorts) > 1:
        raise UsageError(f"{keyword}= must be a mapping by sort\n  help: the sorts are {', '.join(theory.sorts)}")
    return {theory.sorts[0]: value}


def domains(theory: Theory, objects: Objects | None) -> dict[str, int | list[str]]:
    return {sort: _domain(names) for sort, names in by_sort(theory, objects, "objects").items()}


def _domain(names: Names) -> int | list[str]:
    if isinstance(names, int | numbers.Integral):
        return _options.whole("objects", int(names))
    if isinstance(names, str | set | frozenset):
        raise TypeError(f"the objects' names must be a sequence in order, not a {type(names).__name__}")
    return [_frames.text(name) for name in (names.tolist() if hasattr(names, "tolist") else names)]


def by_relation(theory: Theory, data: Mapping[str, Any]) -> list[tuple[Relation, str]]:
    """Each relation that the data has, and its key there."""
    found = [(relation, [name for name in relation.names if name in data]) for relation in theory.relations]
    for relation, keys in found:
        if len(set(keys)) > 1:
            raise DataError(f"the data has `{relation.name}` under two of its names\n  help: keep one of the two")
    return [(relation, keys[0]) for relation, keys in found if keys]


class Listed(NamedTuple):
    """An array of which only some atoms are present."""

    shape: list[int]
    values: NDArray[Any]
    offsets: NDArray[np.int64]
    """Where the values lie in row-major order. They ascend."""


def table(relation: Relation, value: Any, logits: bool) -> Table:
    what = f"`{relation.name}`"
    if relation.given and not relation.number and is_sparse(value):
        offsets, facts = listed(value)
        return Table(list(value.shape), facts, offsets, False)

    array = to_numpy(value.values if isinstance(value, Listed) else value, what)
    logits = logits and not relation.given and array.dtype != np.bool_
    values = floats(array, what).reshape(-1)
    if isinstance(value, Listed):
        is_whole = len(values) == math.prod(value.shape)
        return Table(value.shape, values, None if is_whole else value.offsets.view(np.uint64), logits)
    if not np.ma.is_masked(value):
        return Table(list(array.shape), values, None, logits)
    kept = np.flatnonzero(~np.ma.getmaskarray(value))
    return Table(list(array.shape), values[kept], kept.astype(np.uint64), logits)


def _arrays(theory: Theory, data: Mapping[str, Any], options: Reading) -> tuple[Beliefs, list[Decoder]]:
    _refuse(options, _FOR_TABLES, "arrays and callables")
    logits, found = bool(options.get("logits")), by_relation(theory, data)
    spare = data.keys() - {key for _, key in found}
    # As in an .npz file, names may lie beside the arrays.
    lists = {sort: sort for sort in theory.sorts if sort in spare}
    if len(theory.sorts) == 1 and not lists and "objects" in spare:
        lists = {theory.sorts[0]: "objects"}
    objects = {sort: _domain(data[key]) for sort, key in lists.items()} | domains(theory, options.get("objects"))
    ignored = sorted(map(repr, spare - set(lists.values())))
    notes = [f"ignored what the theory does not have: {', '.join(ignored)}"] if ignored else []
    tables = {relation.name: table(relation, data[key], logits) for relation, key in found if not callable(data[key])}
    beliefs = with_facts(Beliefs(tables, objects, _options.missing(options), options.get("clamp"), notes), theory)
    beliefs._unused, beliefs._missing_for = sorted(map(str, spare)), _options.missing_for(options)
    functions = [(relation, data[key]) for relation, key in found if callable(data[key])]
    if not functions:
        _refuse(options, ["embeddings", *_FOR_REGIONS], "data without callables")
        return beliefs, []

    embeddings = {
        sort: rows if is_from(rows, "torch", "Tensor") or is_from(rows, "jax", "Array") else np.asarray(rows)
        for sort, rows in by_sort(theory, options.get("embeddings"), "embeddings").items()
    }
    if options.get("region") not in (None, "data") or options.get("points") is not None:
        if not embeddings or tables or objects:
            raise UsageError(
                "region= and points= draw new objects from embeddings=, and no array or name can describe those"
                "\n  help: give callables and embeddings= alone"
            )
        embeddings = {sort: draw_points(rows, options) for sort, rows in embeddings.items()}
    sizes = beliefs._sizes(theory, embeddings)
    beliefs.objects = {**sizes, **objects}
    batch_size = _options.whole("batch_size", options.get("batch_size", 4096), 1)
    decoders = []
    for relation, function in (pair for pair in functions if pair[0].used):
        for sort in set(relation.sorts) - sizes.keys():
            raise UsageError(
                f"nothing says how many objects `{sort}` has, for the decoder of `{relation.name}`"
                "\n  help: pass embeddings=, or objects= with their names or their number"
            )
        shape = [sizes[sort] for sort in relation.sorts]
        decoders.append(Decoder(relation, function, shape, embeddings, batch_size, logits and not relation.given))
    return beliefs, decoders
