"""scikit-learn's estimators as data, against the arrays that a user would make from them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import congruo

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(40, 2)), RANDOM.permutation(100)[:40], ["income", "debt"])
Y = X.income - X.debt + 2 * RANDOM.normal(size=40) > 0
TREE = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, Y)
KINDS = np.array(["dog", "cat", "car"])[np.arange(40) % 3]
LABELS = np.stack([Y, X.debt > 0], 1).astype(int)


def test_a_classifier_with_its_frame():
    arrays = {"approved": TREE.predict_proba(X)[:, 1], "income": X.income, "debt": X.debt}
    expected = congruo.check("monotonicity", arrays, objects=X.index)
    assert expected.violations > 0

    # The frame may have other columns, and another order.
    frame = X.assign(city="Oslo", approved=Y)[["city", "debt", "approved", "income"]]
    for data in ({"approved": TREE}, TREE):
        assert congruo.check("monotonicity", data, features=frame).to_json() == expected.to_json()
    found = congruo.check("monotonicity", TREE, features=pl.from_pandas(frame), objects=X.index)
    assert found.to_json() == expected.to_json()


def test_an_index_that_only_counts_names_nothing():
    beliefs = congruo.read("sort P = {ann, bo} relation ok(P) r: ok(bo)", TREE, features=X[:2].reset_index())
    assert beliefs.to_pandas().P.tolist() == ["ann", "bo"]


def test_a_pipeline_reads_text_and_a_column_gives_facts():
    frame = X.assign(city=KINDS, minor=X.income < 0)
    encoder = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(frame, Y)
    report = congruo.check("given minor/1\nrelation ok/1\nr: minor(x) -> !ok(x)", model, features=frame)
    assert report.violations == (frame.minor & model.predict(frame)).sum() > 0

    words = make_pipeline(CountVectorizer(), LogisticRegression()).fit(KINDS, Y)
    beliefs = congruo.read("ok(x)", words, features=list(KINDS))
    assert beliefs["ok"] == pytest.approx(words.predict_proba(KINDS)[:, 1])


@pytest.mark.parametrize(
    ("no", "yes", "renamed"),
    [(-1, 1, None), ("No", "Yes", None), ("denied", "approved", None), (2, 1, {1: "approved"})],
)
def test_the_class_that_means_true(no, yes, renamed):
    model = LogisticRegression().fit(X, np.where(Y, yes, no))
    beliefs = congruo.read("monotonicity", model, features=X, map=renamed)
    assert beliefs["approved"] == pytest.approx(LogisticRegression().fit(X, Y).predict_proba(X)[:, 1], abs=1e-6)


def test_classes_as_objects_and_as_relations():
    model = LogisticRegression().fit(X, KINDS)
    rules = "sort Row, Kind = {dog, cat, car}\nrelation is(Row, Kind)\nexclusive k in is(x, k)\nr: !is(x, dog)"
    assert congruo.check(rules, model, features=X).violations == (model.predict(X) == "dog").sum()
    assert congruo.read(rules, model, features=X).to_pandas()["is"].tolist() == model.predict(X).tolist()

    beliefs = congruo.read("dog(x) -> !car(x)", model, features=X)
    assert beliefs["dog"] == pytest.approx(model.predict_proba(X)[:, 2])


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, MultiOutputClassifier, ClassifierChain])
def test_two_labels_are_not_two_classes(wrap):
    model = wrap(LogisticRegression()).fit(X, LABELS)
    beliefs = congruo.read("pet(x) -> animal(x)", model, features=X, labels=["animal", "pet"])
    assert beliefs["animal"] == pytest.approx(LogisticRegression().fit(X, Y).predict_proba(X)[:, 1])
    assert ((beliefs["pet"] > 0.5) == model.predict(X)[:, 1]).all()


def test_a_label_that_was_never_true():
    model = DecisionTreeClassifier().fit(X, LABELS * [1, 0])
    assert not congruo.read("pet(x) -> animal(x)", model, features=X, labels=["animal", "pet"])["pet"].any()


def test_estimators_without_probabilities():
    ridge, line = RidgeClassifier().fit(X, Y), LinearRegression().fit(X, X.debt)
    beliefs = congruo.read("monotonicity", {"approved": ridge, "income": line}, features=X)
    assert (beliefs["approved"] == ridge.predict(X)).all() and "no predict_proba" in beliefs.notes[0]
    assert beliefs["income"] == pytest.approx(X.debt.to_numpy())


def test_several_models_and_several_frames():
    models = {"line": LogisticRegression().fit(X, Y), "tree": TREE}
    assert not congruo.compare("monotonicity", models, features=X)

    frames = {"few": X[:3], "more": X[:6]}
    found = congruo.coherence("monotonicity", dict.fromkeys(frames, TREE), features=frames)
    read = {name: congruo.read("monotonicity", TREE, features=frame) for name, frame in frames.items()}
    assert found.to_records() == congruo.coherence("monotonicity", read).to_records()


@pytest.mark.parametrize(
    ("theory", "data", "options", "message"),
    [
        ("monotonicity", TREE, {"features": None}, "pass its frame as features="),
        ("monotonicity", TREE, {"logits": True}, "an estimator gives probabilities"),
        ("monotonicity", TREE, {"features": X[["income"]]}, "fitted on `debt`"),
        ("monotonicity", TREE, {"features": pd.concat([X, X])}, "reset_index"),
        ("monotonicity", TREE, {"features": X.assign(debt=np.nan)}, "`debt` is empty in row 0"),
        ("monotonicity", {"approved": TREE, "debt": X}, {}, "do not mix"),
        ("monotonicity", {"aproved": TREE}, {}, "`aproved`, but no relation"),
        ("monotonicity", X, {}, "goes with an estimator"),
        ("monotonicity", LinearRegression().fit(X, Y), {}, "no classifier"),
        ("monotonicity", LogisticRegression().fit(X, Y + 1), {}, "which of the classes `1`, `2`"),
        ("given minor/1\nrelation ok/1\nr: minor(x) -> ok(x)", TREE, {}, "no column `minor`"),
        ("same is symmetric", TREE, {}, "one row at a time"),
        ("a(x) -> b(x)", DecisionTreeClassifier().fit(X, LABELS), {}, "name its outputs with labels="),
        ("a(x) -> b(x)", DecisionTreeClassifier().fit(X, LABELS), {"labels": ["a"]}, "has 2 outputs"),
    ],
)
def test_what_cannot_be_read(theory, data, options, message):
    with pytest.raises(congruo.Error, match=message):
        congruo.check(theory, data, **{"features": X} | options)
