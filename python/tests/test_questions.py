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
