"""Beliefs as pandas and Polars frames."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import congruo

ZOO = congruo.Theory("""
    sort Image, Breed = {pug, collie}, Legs = 2..4
    relation dog(Image), breed(Image, Breed), legs(Legs, Image), near(Image, Image), rain
    number age(Image)
    exclusive b in breed(x, b) under dog
    exclusive n in legs(n, x)
    r: breed(x, pug) & age(x) > 0 & near(x, x) & rain -> legs(4, x)
""")
DATA = {
    "dog": [0.8, 0.1],
    "breed": [[0.2, 0.6], [0.075, 0.025]],
    "legs": [[0.1, 0.5], [0.2, 0.25], [0.7, 0.25]],
    "near": [[0.1, 0.2], [0.3, 0.4]],
    "rain": 0.3,
    "age": [3, 5],
}


def both(beliefs, *relations, **options):
    """The columns, on which the two libraries must agree."""
    frame = beliefs.to_pandas(*relations, **options)
    columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
    assert beliefs.to_polars(*relations, **options).to_dict(as_series=False) == columns
    return columns


def test_a_categorical_variable_is_its_label():
    world = congruo.repair(ZOO, DATA, objects={"Image": ["a", "b"]}).world
    expected = {"Image": ["a", "b"], "dog": [1, 0], "breed": ["collie", None], "legs": [4, 2], "age": [3, 5]}
    assert both(world, "dog", "breed", "legs", "age") == expected
    assert both(pickle.loads(pickle.dumps(world)), "legs") == {"Image": ["a", "b"], "legs": [4, 2]}


def test_an_uncertain_label_has_its_probability():
    found = both(congruo.read(ZOO, DATA), "breed", "legs")
    assert found.pop("breed_p") == pytest.approx([0.75, 0.75])
    assert found.pop("legs_p") == pytest.approx([0.7, 0.5])
    assert found == {"Image": [0, 1], "breed": ["collie", "pug"], "legs": [4, 2]}


def test_logits_become_probabilities():
    logits = np.random.default_rng(0).normal(size=(3, 2, 2))
    verdicts = congruo.read("preference", dict(zip(["win", "tie", "lose"], logits, strict=True)), logits=True)
    found, p = both(verdicts), softmax(logits, 0).reshape(3, -1)
    assert list(found) == ["object_1", "object_2", "outcome", "outcome_p"]
    assert found["outcome"] == [["win", "tie", "lose"][best] for best in p.argmax(0)]
    assert both(verdicts, "tie")["tie"] == pytest.approx(p[1])

    tags = congruo.read(congruo.Theory.of_tags(["O", "B-X", "I-X"]), {"tag": logits[:, 0].T}, logits=True)
    assert both(tags, long=True)["p"] == pytest.approx(softmax(logits[:, 0].T, 1).ravel())
    assert both(congruo.read("R(x)", {"R": [1.0]}, logits=True))["R"] == pytest.approx([expit(1)])


def test_relations_of_different_arguments_have_a_row_for_each_atom_and_read_back():
    beliefs = congruo.read(ZOO, DATA, objects={"Image": ["a", "b"]})
    assert list(both(beliefs)) == ["relation", "arg1", "arg2", "p"]
    assert "age" not in both(beliefs)["relation"]
    for frame in (beliefs.to_pandas(*beliefs), beliefs.to_polars(*beliefs)):
        again = congruo.read(ZOO, frame)
        assert all(np.array_equal(again[name], DATA[name]) for name in DATA)


def test_only_listed_atoms_have_rows():
    table = pd.DataFrame({"relation": ["R", "R", "S"], "a": [10, 7, 7], "b": [7, 300, 300], "p": [0.9, 0.2, 0.4]})
    for missing, unlisted in [("skip", None), (0.1, 0.1)]:
        found = both(congruo.read("R(a, b) -> S(a, b)", table, missing=missing))
        assert found == {"object_1": [7, 10], "object_2": [300, 7], "R": [0.2, 0.9], "S": [0.4, unlisted]}


def test_names_that_only_look_like_numbers_stay_text():
    assert both(congruo.read("R(x)", {"R": [0, 1]}, objects=["007", "7"]))["object"] == ["007", "7"]


def test_an_unknown_relation():
    with pytest.raises(congruo.UsageError, match="no relation 'cat'"):
        congruo.read(ZOO, DATA).to_pandas("cat")


def test_a_padded_batch_has_no_rows_for_its_padding():
    theory, scores = congruo.Theory.of_tags(["O", "B-X", "I-X"]), np.full((2, 3, 3), [0.1, 0.3, 0.6])
    world = congruo.repair(theory, {"tag": scores}, lengths=[[1, 0, 1], [0, 1, 0]]).world
    assert both(world) == {"Item": [0, 0, 1], "Position": [0, 2, 1], "tag": ["B-X", "I-X", "B-X"]}


@pytest.mark.parametrize("data", [{"R": [[0.5]]}, {"R": [0.5], "S": [0.5, 0.5]}, {"R": [0.5, 0.5], "objects": ["a"]}])
def test_arrays_that_do_not_fit_together(data):
    with pytest.raises(congruo.DataError, match="`R`"):
        congruo.read("R(x) -> S(x)", data).to_pandas()
