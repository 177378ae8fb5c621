"""Every form of data gives the same answer, and bad data a clear exception."""

import json
import pickle
import tracemalloc
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

import congruo

RULE = "G is transitive, asymmetric"
NAMES = ["ann", "bo", "cy", "di"]
# Sixteenths, which every precision holds exactly.
P = np.random.default_rng(0).integers(1, 16, (4, 4)) / 16
ROWS = {"relation": ["G"] * 16, "a": np.repeat(NAMES, 4).tolist(), "b": NAMES * 4, "p": P.reshape(-1)}
CASES = Path(__file__).resolve().parents[2] / "tests" / "cases"


def test_known_values():
    coins = {"G": np.full((3, 3), 0.5)}
    assert congruo.check("G is transitive", coins).loss == pytest.approx(0.059347286)
    assert congruo.check("G is transitive", coins, columns=True).loss == pytest.approx(0.133531393)
    assert congruo.weight("G is transitive", coins).epsilon == 341 / 512


def assert_within(expected, found):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_within(value, found[key] if isinstance(found, dict) else getattr(found, key))
    elif isinstance(expected, list):
        for value, other in zip(expected, found, strict=True):
            assert_within(value, other)
    elif isinstance(expected, float) or expected in ("inf", "-inf"):
        assert found == pytest.approx(float(expected), rel=1e-5, abs=1e-30)
    else:
        assert found == expected


def reference_runs():
    for case in sorted(CASES.glob("*/case.json")):
        for run in json.loads(case.read_text()):
            if run["args"][0] in ("check", "weight"):
                yield pytest.param(case.parent, run, id=f"{case.parent.name} {' '.join(run['args'])}")


@pytest.mark.parametrize(("folder", "run"), list(reference_runs()))
def test_reference_cases(folder, run):
    command, theory, file, *flags = run["args"]
    options = {}
    while flags:
        match flags.pop(0)[2:]:
            case "only":
                options.setdefault("only", []).append(flags.pop(0))
            case "missing":
                options["missing"] = value if (value := flags.pop(0)) == "skip" else float(value)
            case switch:
                options[switch] = True
    data = dict(np.load(folder / file)) if file.endswith(".npz") else folder / file
    assert_within(run["expect"], getattr(congruo, command)(folder / theory, data, **options))


@pytest.mark.parametrize(
    "array",
    [
        P.astype(np.float16),
        P.astype(">f8"),
        np.asfortranarray(P),
        np.repeat(P, 2, axis=1)[:, ::2],
        P.tolist(),
        pd.DataFrame(P),
        torch.tensor(P, requires_grad=True),
        torch.tensor(P.T, dtype=torch.bfloat16).T,
        jnp.asarray(P),
        jnp.asarray(P, jnp.bfloat16),
    ],
)
def test_arrays_of_any_kind(array):
    assert congruo.check(RULE, {"G": array}).loss == pytest.approx(congruo.check(RULE, {"G": P}).loss, rel=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, jnp.asarray])
def test_arrays_are_not_copied(convert):
    array = convert(np.full((1000, 1000), 0.5, np.float32))
    assert np.shares_memory(congruo.read("G is symmetric", {"G": array})["G"], np.asarray(array))
    tracemalloc.start()
    congruo.check("G is symmetric", {"G": array})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS).iloc[np.r_[1:16, 0]].astype({"a": "category", "p": "Float64"}),
        pd.DataFrame(ROWS).set_index(["relation", "a", "b"]),
        pl.DataFrame(ROWS),
        [pl.DataFrame(ROWS)[:5], pd.DataFrame(ROWS)[5:]],
        {"G": pl.DataFrame(ROWS).drop("relation")},
        {"G": pd.DataFrame(P, NAMES, NAMES)[NAMES[::-1]]},
        {"G": P, "objects": np.array(NAMES)},
    ],
)
def test_frames(data):
    expected, found = congruo.check(RULE, {"G": P}, objects=NAMES), congruo.check(RULE, data)
    assert found.loss == pytest.approx(expected.loss)
    assert found.sentences[0].worst[0].bindings == expected.sentences[0].worst[0].bindings


def test_verdicts_in_a_frame():
    rows = [("x", "ann", "bo", 1), ("x", "bo", "ann", 1), ("y", "ann", "bo", 1), ("y", "bo", "ann", 2)]
    frame = pd.DataFrame(rows, columns=["judge", "first", "second", "score"])
    options = {"args": ["first", "second"], "outcome": "score", "map": {1: "win", 2: "lose"}, "missing": "skip"}
    judges = congruo.read_split("preference", frame, "judge", **options)
    assert {name: congruo.check("preference", data).violations for name, data in judges.items()} == {"x": 2, "y": 0}
    assert congruo.check("preference", frame, filter={"judge": "x"}, **options).violations == 2


def test_large_identifiers_stay_apart():
    ids = [2**60, 2**60 + 1]
    frame = pl.DataFrame({"relation": ["R", "R"], "x": ids, "p": [0.5, 0.25]})
    assert congruo.read("R(x)", frame).objects == {"objects": list(map(str, ids))}


def test_unlisted_atoms():
    frame, masked = pd.DataFrame(ROWS)[1:], np.ma.masked_array(P, np.arange(16).reshape(4, 4) == 0)
    for data in (frame, {"G": masked}):
        with pytest.raises(congruo.DataError, match="is missing"):
            congruo.check(RULE, data)
        assert congruo.check(RULE, data, missing="skip").sentence("G_asymmetric").skipped == 1
        beliefs = pickle.loads(pickle.dumps(congruo.read(RULE, data, missing=0.25)))
        assert beliefs["G"][0].tolist() == [0.25, *P[0, 1:]]
        assert congruo.check(RULE, beliefs).loss == pytest.approx(congruo.check(RULE, dict(beliefs)).loss)


def test_facts_and_booleans_are_never_logits():
    theory = "given near/2\nrelation G/2\nrule: forall a, b where near(a, b). G(a, b)"
    found = congruo.check(theory, {"G": np.zeros((4, 4)), "near": np.eye(4)}, logits=True)
    assert (found.sentences[0].groundings, found.loss) == (4, pytest.approx(np.log(2)))
    assert congruo.check("G is reflexive", {"G": np.eye(4, dtype=bool)}, logits=True).loss == 0


def test_a_matrix_of_labels(tmp_path):
    (tmp_path / "rules.cnf").write_text("p cnf 2 1\n-1 2 0\n")
    (tmp_path / "labels.txt").write_text("cat\npet\n")
    theory = congruo.Theory(tmp_path / "rules.cnf", labels=tmp_path / "labels.txt")
    assert congruo.check(theory, [[0.5, 1.0]], labels=["pet", "cat"]).loss == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("theory", "data", "options", "kind", "message"),
    [
        ("G(i,j) -> ", {"G": P}, {}, congruo.TheoryError, "G\\(i,j\\) ->"),
        ("# nothing\n", {"G": P}, {}, congruo.TheoryError, "no sentences"),
        ("ordinalty", {"G": P}, {}, OSError, "did you mean `ordinality`"),
        (RULE, "nowhere.npz", {}, OSError, "nowhere.npz"),
        (RULE, {"g": P}, {}, ValueError, "(?s)no beliefs for `G`.*'g'"),
        (RULE, {"G": P * 9}, {}, ValueError, "pass logits="),
        (RULE, {"G": P * np.nan}, {}, ValueError, r"G\(0, 0\) is NaN"),
        (RULE, {"G": P[:3]}, {}, ValueError, r"has shape \[3, 4\]"),
        (RULE, {"G": P * 1j}, {}, ValueError, "not real numbers"),
        (RULE, {"G": [[1], [0, 1]]}, {}, ValueError, "not an array"),
        (RULE, {"G": P}, {"objects": NAMES[:3]}, ValueError, "size of 3"),
        (RULE, {"G": P}, {"logit": True}, TypeError, "did you mean 'logits'"),
        (RULE, {"G": P}, {"sample": -1}, ValueError, "sample= cannot be `-1`"),
        (RULE, {"G": P}, {"missing": "zero"}, ValueError, "missing is 'zero'"),
        (RULE, {"G": P}, {"only": "G_transitiv"}, ValueError, "did you mean `G_transitive`"),
        (RULE, {"G": P}, {"limit": 1e-12}, congruo.LimitError, "past the limit"),
        (RULE, {"G": P, "H": pd.DataFrame(ROWS)}, {}, ValueError, "all in one way"),
        (RULE, pd.DataFrame(ROWS), {"objects": NAMES}, ValueError, "does not apply"),
        (RULE, P, {}, TypeError, "pass a mapping"),
    ],
)
def test_errors(theory, data, options, kind, message):
    with pytest.raises(kind, match=message) as caught:
        congruo.check(theory, data, **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
