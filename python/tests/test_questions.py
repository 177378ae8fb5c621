import pickle

import hypothesis
import numpy as np
import pytest
import torch
from hypothesis import strategies

import congruo
import congruo.hypothesis
import congruo.torch

QUICK = hypothesis.settings(max_examples=25, deadline=None, database=None, derandomize=True)


def test_the_questions_have_the_commands_answers():
    assert congruo.models("relation R/2 s: R(x, y) | true", size=130).count == 2**16900
    assert congruo.entails("partial_order", "!before(x, x)").every_size
    found = congruo.entails("partial_order", congruo.Theory("total_order"))
    assert found.holds is False and congruo.check("total_order", found.world).loss == np.inf
    assert congruo.run_tests("monotonicity").passed
    assert congruo.lint("given K/1 relation v/1 s: forall a where K(a). v(a) & !v(a)", given={"K": [1]}).clash == ["s"]


def test_numbers_ranges_and_weights_reach_arrays_decoders_and_losses():
    data = {"income": [30, 40], "debt": [5, 5], "approved": [2.0, -1.0]}
    beliefs = congruo.read("monotonicity", data, logits=True)
    expected = -np.log(1 - beliefs["approved"][0] * (1 - beliefs["approved"][1])) / 3
    theory = pickle.loads(pickle.dumps(congruo.Theory("monotonicity")))
    assert list(beliefs["income"]) == [30, 40] and congruo.check(theory, beliefs).loss == pytest.approx(expected)
    tensors = {name: torch.tensor(values) for name, values in data.items()}
    assert congruo.torch.ConsistencyLoss(theory)(tensors).item() == pytest.approx(expected)
    assert list(congruo.repair(theory, beliefs).world["income"]) == [30, 40]
    decoders = {"digit": lambda x, d: d == x + 3, "sum": lambda x, y, t: t == x + y + 6}
    assert congruo.check("addition", decoders, objects={"Image": 4}).sentences[0].violations == 0
    assert [group.weight for group in congruo.check("a [weight 2]: P  b: P", {"P": 0.5}).groups] == [2, 1]


@QUICK
@hypothesis.given(congruo.hypothesis.models("preference"), congruo.hypothesis.near_models("preference", min_size=2))
def test_models_pass_and_near_models_are_one_change_away(model, near):
    assert congruo.check("preference", model).loss == 0
    assert congruo.check("preference", near).loss > 0
    assert congruo.repair("preference", near).flips == 2


def test_a_planted_bug_in_a_comparison_is_shown_in_three_objects():
    def newer(a, b):
        return a[0] > b[0] + 1 or (abs(a[0] - b[0]) <= 1 and a[1] > b[1])

    versions = strategies.tuples(strategies.integers(0, 9), strategies.integers(0, 9))
    congruo.hypothesis.assert_consistent("partial_order", {"before": lambda a, b: a < b}, versions, examples=30)
    with pytest.raises(AssertionError, match="`before_transitive` is broken") as raised:
        congruo.hypothesis.assert_consistent("partial_order", {"before": newer}, versions)
    assert str(raised.value).count("  objects ") == 3


@pytest.mark.parametrize(
    ("objects", "before"),
    [
        (strategies.integers(), lambda a, b: a < b),
        (strategies.sampled_from([0, 0.0, -0.0, 1, True]), lambda a, b: a < b),
        (strategies.lists(strategies.booleans(), max_size=2), lambda a, b: a < b),
        (strategies.integers(0, 3).map(lambda n: (np.array([n, 0]),)), lambda a, b: a[0][0] < b[0][0]),
    ],
)
def test_equal_values_are_one_object(objects, before):
    congruo.hypothesis.assert_consistent("total_order", {"before": before}, objects, examples=40)


def test_unequal_values_that_tie_break_a_total_order():
    with pytest.raises(AssertionError, match="is broken"):
        by_size = {"before": lambda a, b: abs(a) < abs(b)}
        congruo.hypothesis.assert_consistent("total_order", by_size, strategies.integers(-2, 2))


GROUP = """relation mul/3
    closed:      forall a, b. exists exactly 1 c. mul(a, b, c)
    associative: mul(a, b, u) & mul(b, c, v) & mul(u, c, w) -> mul(a, v, w)
    identity:    exists e. forall a. mul(e, a, a) & mul(a, e, a)
    inverse:     forall a. exists b, e. mul(a, b, e) & mul(e, e, e) & mul(e, a, a)"""


def assert_group(operation, objects, **options):
    congruo.hypothesis.assert_consistent(GROUP, {"mul": operation}, objects, examples=40, **options)


def test_an_operation_is_tested_against_the_group_axioms():
    assert_group(lambda a, b: (a + b) % 5, strategies.integers(0, 4))
    with pytest.raises(AssertionError, match="`identity` is broken"):
        assert_group(lambda a, b: (a - b) % 5, strategies.integers(0, 4))
    with pytest.raises(AssertionError, match="`associative` is broken"):
        assert_group(lambda a, b: (a - b) % 5, strategies.integers(0, 4), only="associative")


def test_a_sample_that_lacks_the_identity_is_no_fault():
    # 2 and 3 generate 0, 2, 3 and 4, and never 1.
    assert_group(lambda a, b: a * b % 6, strategies.integers(0, 5), only=["associative", "identity"])


def test_among_endless_objects_only_universal_rules_are_tested():
    with pytest.raises(congruo.UsageError, match="closed, identity, inverse"):
        assert_group(lambda a, b: a + b, strategies.integers())
    assert_group(lambda a, b: a + b, strategies.integers(), only="associative")

    neutral = "identity(e) -> mul(e, a, a)"
    operations = {"mul": lambda a, b: a + b, "identity": lambda: 0}
    congruo.hypothesis.assert_consistent(neutral, operations, strategies.integers(), examples=40)
    with pytest.raises(AssertionError, match="is broken"):
        congruo.hypothesis.assert_consistent(neutral, operations | {"identity": lambda: 1}, strategies.integers())


def test_a_broken_rule_of_numbers_shows_them():
    triangle = "number d/2  triangle: d(a, c) <= d(a, b) + d(b, c)"
    with pytest.raises(AssertionError, match=r"d\(\d, \d\) is 4\.0"):
        congruo.hypothesis.assert_consistent(triangle, {"d": lambda a, b: (a - b) ** 2}, strategies.integers(0, 2))


def test_arithmetic_and_observed_relations_are_reached_from_python():
    assert congruo.entails("number a/1  high: a(x) > 5", "2 * a(x) > 10").every_size
    found = congruo.lint("ordinality_full", observed=["S"])
    assert found.undetermined == ["G", "E", "L"] and found.ambiguities[0].sizes == {"objects": 2}
    assert congruo.lint("ordinality_defined", observed=["isSuccessor"]).undetermined == []
    assert congruo.lint("ordinality").undetermined is None
    assert "conjecture" in congruo.Theory("partial_order").to_tptp("!before(x, x)")


def test_an_operation_must_stay_in_its_sort_and_may_be_named_as_one():
    commutes = "sort D = 0..4  relation mul(D, D, D)  commutes: mul(a, b, c) -> mul(b, a, c)"
    with pytest.raises(AssertionError, match=r"mul\(0, 0\) gives 5, which is not of the sort D"):
        congruo.hypothesis.assert_consistent(commutes, {"mul": lambda a, b: a + b + 5}, {})
    congruo.hypothesis.assert_consistent(commutes, {"mul": max}, {}, operations="mul")
