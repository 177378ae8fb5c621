"""The exact loss, the conditioning layer and projection on theories that have no small decision diagram."""

import itertools

import jax
import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import binom

import congruo
import congruo.jax
from congruo.torch import Conditioning, ExactLoss

COLOURS = """sort Node, Colour  relation has(Node, Colour)  given edge(Node, Node)  exclusive c in has(n, c)
    differ: edge(a, b) & has(a, c) -> !has(b, c)"""
CLUES = "import sudoku  given clue(Puzzle, Line, Line, Digit)  kept: clue(p, r, c, d) -> cell(p, r, c, d)"


def test_a_sparse_graph_is_conditioned_by_the_framework():
    random = np.random.default_rng(0)
    hidden = random.integers(0, 3, 50)
    edge = np.triu((random.uniform(size=(50, 50)) < 0.11) & (hidden[:, None] != hidden))
    logits = torch.tensor(random.normal(size=(2, 50, 3)), requires_grad=True)
    data = {"has": logits, "edge": torch.tensor(edge)}
    first = {"has": logits[0].detach(), "edge": edge}

    native, lowered = (ExactLoss(COLOURS, reduction="none", native=own)(data) for own in (True, False))
    assert native[0].item() == pytest.approx(-congruo.weight(COLOURS, first, logits=True, budget=60).ln_weight)
    torch.testing.assert_close(lowered, native)

    (slopes,) = torch.autograd.grad(native.sum(), logits)
    beliefs = Conditioning(COLOURS)(data)["has"]
    torch.testing.assert_close(beliefs, logits.softmax(-1) - slopes)
    in_jax = jax.jit(lambda own: congruo.jax.ExactLoss(COLOURS, native=False)({"has": own, "edge": edge}))
    assert float(in_jax(first["has"].numpy())) == pytest.approx(native[0].item(), rel=1e-4)


def test_a_sudoku_with_thirty_clues_is_exact():
    row, column = np.indices((9, 9))
    solution = np.eye(9, dtype=bool)[(3 * row + row // 3 + column) % 9]
    shown = np.random.default_rng(1).permutation(81).reshape(9, 9, 1) < 30
    data = {"cell": torch.zeros(1, 9, 9, 9, dtype=torch.float64), "clue": torch.tensor(solution & shown)[None]}

    solutions = np.exp(81 * np.log(9) - ExactLoss(CLUES)(data).item())
    assert solutions == pytest.approx(int(congruo.models(CLUES, given={"clue": data["clue"]}).count))
    beliefs = Conditioning(CLUES)(data)["cell"][0]
    for axis in range(3):
        np.testing.assert_allclose(beliefs.sum(axis), 1)
    np.testing.assert_allclose(beliefs[solution & shown], 1)


def test_a_long_order_has_an_exact_loss():
    # An order of 12 that is forced but for one triangle, which must not be a cycle.
    logits = torch.tensor(np.where(np.tri(12, k=-1), 60.0, -60.0), requires_grad=True)
    with torch.no_grad():
        logits[:3, :3] = torch.tensor(np.random.default_rng(0).normal(size=(3, 3)))
    loss = ExactLoss("R is strict_total_order")
    long, short = loss({"R": logits}), loss({"R": logits[:3, :3]})
    torch.testing.assert_close(long, short)
    torch.testing.assert_close(torch.autograd.grad(long, logits), torch.autograd.grad(short, logits))


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        ("R is strict_total_order", "R"),
        ("relation R/2, S/2  exclusive R, S  R is strict_total_order", "RS"),
        ("R is total_order  sure: S(a, b) -> R(a, b)", "RS"),
        ("R, S are strict_total_order  T is asymmetric", "RST"),
    ],
)
def test_a_long_order_is_conditioned_by_the_framework(rules, names):
    arrays = {name: np.random.default_rng(seed).normal(size=(2, 12, 12)) for seed, name in enumerate(names)}
    logits = {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}
    native, lowered = (ExactLoss(rules, native=own)(logits) for own in (True, False))
    torch.testing.assert_close(lowered, native)
    torch.testing.assert_close(*(torch.autograd.grad(own, list(logits.values())) for own in (lowered, native)))

    beliefs = Conditioning(rules)(logits)
    expected = congruo.condition(rules, {name: array[1] for name, array in arrays.items()}, logits=True, budget=300)
    for name in names:
        np.testing.assert_allclose(beliefs[name][1].detach(), expected[name], atol=1e-9)
    if names == "R":
        assert float(congruo.jax.ExactLoss(rules, native=False)(arrays)) == pytest.approx(native.item(), rel=1e-4)


def test_a_budget_gives_an_estimate_past_the_limit():
    # Beliefs near one order, so that a few hundred draws are enough.
    logits = torch.tensor(np.random.default_rng(0).normal(np.tri(12, k=-1) * 6 - 3), requires_grad=True)
    rule = "R is strict_total_order"
    # A rule that adds nothing hides the order.
    loss = ExactLoss(f"{rule}\nsome: exists a, b, c, d. !R(a, a) | R(b, c) & R(c, d) & false", budget=3)
    estimate, exact = loss({"R": logits}), ExactLoss(rule)({"R": logits})
    assert not loss.was_exact
    assert estimate.item() == pytest.approx(exact.item(), abs=0.15)
    torch.testing.assert_close(
        torch.autograd.grad(estimate, logits), torch.autograd.grad(exact, logits), atol=0.1, rtol=0
    )

    loss({"R": logits[:2, :2]})
    assert loss.was_exact


def test_coherent_beliefs_in_a_long_order_do_not_move():
    strengths = np.random.default_rng(0).normal(size=26)
    logits = strengths[:, None] - strengths
    np.fill_diagonal(logits, -np.inf)
    found = congruo.project("R is strict_total_order", {"R": logits}, logits=True, budget=120)
    assert (found.moved, found.divergence) == (0, 0)


@pytest.mark.filterwarnings("ignore::congruo.CongruoWarning")
def test_a_projected_order_meets_every_triangle():
    beliefs = np.random.default_rng(0).uniform(size=(24, 24))
    found = congruo.project("R is strict_total_order", {"R": beliefs}, budget=2)
    moved = found.beliefs["R"]
    np.testing.assert_allclose(moved + moved.T, 1 - np.eye(24), atol=1e-9)
    assert max(moved[a, b] + moved[b, c] - moved[a, c] for a, b, c in itertools.permutations(range(24), 3)) < 1 + 1e-9


def test_a_long_count_needs_no_circuit():
    report = congruo.check("exists atmost 1000 x. P(x)", {"P": np.r_[np.full(20_000, 0.05), 1]})
    assert report.loss == pytest.approx(-binom.logcdf(999, 20_000, 0.05))


def count_marginals(logits, least, most):
    """By Bayes' rule, from the distributions of the counts before and after each atom."""

    def running(own):
        found = [np.r_[0, np.full(most, -np.inf)]]
        for logit in own:
            found.append(np.logaddexp(found[-1], np.r_[-np.inf, found[-1][:-1]] + logit))
        return np.array(found)

    before, after = running(logits), running(logits[::-1])[::-1]
    total = logsumexp(before[-1, least:])
    others = np.add.outer(np.arange(most + 1), np.arange(most + 1))
    fits = (least <= others + 1) & (others < most)
    chosen = range(0, len(logits), len(logits) // 20)
    shares = [logsumexp(np.add.outer(before[at], after[at + 1])[fits]) + logits[at] - total for at in chosen]
    return list(chosen), np.exp(shares)


@pytest.mark.parametrize(("rule", "least", "most"), [("atmost 100", 0, 100), ("exactly 60", 60, 60)])
def test_a_long_count_is_conditioned_by_the_framework(rule, least, most):
    # The count is far above its range, far below it, and near it.
    logits = np.random.default_rng(0).normal([[0], [-40], [-7]], [[1], [5], [2]], (3, 20_000))
    layer = Conditioning(f"exists {rule} x. U(x)")
    for kind, tolerance in [(torch.float64, 1e-9), (torch.float32, 1e-3)]:
        for own, found in zip(logits, layer({"U": torch.tensor(logits, dtype=kind)})["U"].numpy(), strict=True):
            chosen, expected = count_marginals(own, least, most)
            assert found[chosen] == pytest.approx(expected, rel=tolerance, abs=0)


def test_nested_counts_beside_another_rule_agree_with_the_native_loss():
    rules = """sort A, B  relation R(A, B), S(A, B), U(A), V(A), W(A)  given near(A, B)
        rows: forall a. V(a) xor !exists exactly 150 b where near(a, b). R(a, b) & !S(a, b)
        chain: U(a) -> W(a)"""
    random = np.random.default_rng(1)
    shapes = {"R": (2, 3, 800), "S": (2, 3, 800), "U": (2, 3), "V": (2, 3), "W": (2, 3)}
    logits = {name: torch.tensor(random.normal(size=shape), requires_grad=True) for name, shape in shapes.items()}
    logits["R"].data[0, 0, :2] = torch.tensor([-torch.inf, torch.inf])
    inputs = logits | {"near": random.random((3, 800)) < [[0.5], [0.75], [1]]}

    loss = ExactLoss(rules, reduction="sum")(inputs)
    assert ExactLoss(rules, reduction="sum", native=False)(inputs).item() == pytest.approx(loss.item(), rel=1e-10)
    loss.backward()
    for name, found in Conditioning(rules)(inputs).items():
        assert torch.allclose(found, logits[name].sigmoid() - logits[name].grad, atol=1e-9), name


def test_a_conditioned_count_has_the_same_slopes_in_both_frameworks():
    rule, logits = "exists exactly 30 x. U(x)", np.random.default_rng(2).normal(size=500).astype(np.float32)
    layer = congruo.jax.Conditioning(rule)
    in_jax = jax.jit(jax.grad(lambda own: layer({"U": own})["U"][0]))(logits)

    tracked = torch.tensor(logits, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda own: Conditioning(rule)({"U": own})["U"][:2], tracked, fast_mode=True)
    Conditioning(rule)({"U": tracked})["U"][0].backward()
    assert np.asarray(in_jax) == pytest.approx(tracked.grad.numpy(), abs=1e-6)


def test_two_short_counts_that_share_no_small_circuit_are_exact():
    rules = "r: (exists exactly 65 x. A(x)) xor exists atmost 60 y. B(y)  s: C(z) -> D(z)"
    logits = {name: torch.zeros(130, dtype=torch.float64, requires_grad=True) for name in "ABCD"}
    one, other = binom.pmf(65, 130, 0.5), binom.cdf(60, 130, 0.5)
    loss = ExactLoss(rules)(logits)
    assert loss.item() == pytest.approx(-np.log(one + other - 2 * one * other) - 130 * np.log(0.75))

    loss.backward()
    given = congruo.posterior(rules, {name: np.full(130, 0.5) for name in "ABCD"})
    assert not given.estimated
    assert given.beliefs["B"] == pytest.approx(0.5 - logits["B"].grad.numpy())


LATIN = """sort Line, Symbol  relation cell(Line, Line, Symbol), R(Line, Line)  exclusive s in cell(r, c, s)
    rows: forall r, s. exists exactly 1 c. cell(r, c, s)  beats: cell(r, c, s) & R(r, c) -> !R(c, r)
    loops: R is acyclic"""


@pytest.mark.parametrize(
    ("rules", "shapes"),
    [
        ("R is acyclic", {"R": (5, 5)}),
        (LATIN, {"R": (4, 4), "cell": (4, 4, 4)}),
    ],
)
def test_what_the_search_can_weigh_has_a_loss_and_marginals(rules, shapes):
    random = np.random.default_rng(3)
    arrays = {name: random.normal(size=shape) for name, shape in shapes.items()}
    logits = {name: torch.tensor(own, requires_grad=True) for name, own in arrays.items()}

    def ln_weight(changes):
        return congruo.weight(rules, arrays | changes, logits=True, budget=600).ln_weight

    loss = ExactLoss(rules)(logits)
    assert loss.item() == pytest.approx(-ln_weight({}), rel=1e-9)
    loss.backward()
    conditioned = Conditioning(rules)(logits)
    given = congruo.posterior(rules, arrays, logits=True, budget=600)
    for name, own in logits.items():
        step = 1e-5 * random.normal(size=own.shape)
        change = ln_weight({name: arrays[name] - step}) - ln_weight({name: arrays[name] + step})
        assert 2 * (own.grad.numpy() * step).sum() == pytest.approx(change, rel=1e-5)

        expected = ((own.softmax(-1) if name == "cell" else own.sigmoid()) - own.grad).detach().numpy()
        assert conditioned[name].detach().numpy() == pytest.approx(expected, abs=1e-9)
        assert given.beliefs[name] == pytest.approx(expected, abs=1e-9)
