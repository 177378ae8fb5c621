"""The loss as the frameworks' own operations, against the native one, which the Rust tests hold to the interpreter."""

import random
import warnings
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import torch

import congruo
import congruo.jax
import congruo.torch
from congruo import _loss, _lowered
from congruo.torch import ConsistencyLoss

SIGNATURE = """
sort A, B = 0..2
relation U(A), R(A, A), class(A, B), win(A, A), lose(A, A)
given K(A, A)
number size(A)
exclusive c in class(x, c)
exclusive win, lose
"""
SHAPES = {"U": (4,), "R": (4, 4), "class": (4, 3), "win": (4, 4), "lose": (4, 4)}
ATOMS = ["U({a})", "R({a}, {b})", "R({a}, {b})", "class({a}, u)", "win({a}, {b})", "lose({a}, {b})"]
KNOWN = ["K({a}, {b}) | U({a})", "{a} = {b} | U({b})"]
LISTED_ONLY = ["size({a}) + u < 2 * size({b}) | U({a})", "class({a}, u + 1)"]
COLOURS = """
sort Node, Colour
relation colour(Node, Colour)
given edge(Node, Node)
exclusive c in colour(n, c)
proper: forall a, b, c where edge(a, b). !(colour(a, c) & colour(b, c))
"""


def formula(draw, depth, atoms, variables="xy"):
    if not depth:
        return "(" + draw.choice(atoms).format(a=draw.choice(variables), b=draw.choice(variables)) + ")"
    if "z" not in variables and atoms[-1] in LISTED_ONLY and draw.random() < 0.25:
        quantifier = draw.choice(["forall", "exists", "exists exactly 1"])
        return f"({quantifier} z: A. {formula(draw, depth - 1, atoms, variables + 'zz')})"
    left, right = (formula(draw, depth - 1, atoms, variables) for _ in range(2))
    return f"({left} {draw.choice(['&', '|', '->', '->', '<->', 'xor'])} {right})"


def case(seed, atoms):
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    attributes = draw.choice(["", "", "[strength 0.8]", "[weight 3]"])
    guard = draw.choice(["", "", "where K(x, y)", "where x != y"])
    rule = f"r {attributes}: forall x: A, y: A, u: B {guard}. {formula(draw, 2, atoms)}\ns: U(x) -> R(x, x)"
    logits = {name: numbers.normal(size=(3, *shape)) * draw.choice([2, 25]) for name, shape in SHAPES.items()}
    facts = {"K": numbers.random((3, 4, 4)[seed % 2 :]) < 0.5, "size": numbers.integers(0, 3, (3, 4))}
    mask = {"R": numbers.random((3, 4, 4)) < 0.8, "U": numbers.random((3, 1)) < 0.9} if seed % 3 == 0 else None
    if mask and "class" in rule:
        mask["class"] = numbers.random((3, 4, 3)) < 0.8
    return SIGNATURE + rule, logits, facts, mask


def with_torch(theory, logits, facts, mask, dtype=torch.float64, **options):
    tensors = {name: torch.tensor(array, dtype=dtype, requires_grad=True) for name, array in logits.items()}
    losses = ConsistencyLoss(theory, reduction="none", **options)(tensors | facts, mask)
    slopes = torch.autograd.grad(losses.sum(), list(tensors.values()), allow_unused=True, materialize_grads=True)
    return losses.detach().numpy(), np.concatenate([own.reshape(-1) for own in slopes])


def assert_agree(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found[0], expected[0], rtol=tolerance)
    np.testing.assert_allclose(found[1], expected[1], rtol=tolerance, atol=tolerance * abs(expected[1]).max())


@pytest.fixture(autouse=True)
def no_fallback():
    with warnings.catch_warnings():
        warnings.simplefilter("error", congruo.CongruoWarning)
        yield


@pytest.mark.parametrize("seed", range(40))
def test_listed_groundings_agree_with_the_native_loss(seed):
    given = case(seed, ATOMS + KNOWN + LISTED_ONLY)
    with mock.patch.object(_lowered, "BLOCK", 2**14):
        assert_agree(with_torch(*given, native=False), with_torch(*given, native=True))


@pytest.mark.parametrize("seed", range(16))
def test_boxes_agree_with_the_native_loss(seed):
    given = case(seed, ATOMS[:3] + KNOWN)
    expected = with_torch(*given, native=True)
    with mock.patch.multiple(_loss, LISTED=0, SMALL=0), mock.patch.object(_lowered, "BLOCK", 2**11):
        assert_agree(with_torch(*given, native=False), expected)
        # With no room for a list, the native loss goes by a plan for each item.
        assert_agree(with_torch(*given, native=True), expected)


@pytest.mark.parametrize(("seed", "limit"), [(0, _loss.LISTED), (1, _loss.LISTED), (5, _loss.LISTED), (3, 0)])
def test_jax_compiles_it_with_no_callback(seed, limit):
    theory, logits, facts, mask = given = case(seed, ATOMS + KNOWN + LISTED_ONLY if limit else ATOMS[:3])
    expected = with_torch(*given, dtype=torch.float32, native=True)
    loss = congruo.jax.ConsistencyLoss(theory, reduction="sum", native=False)
    step = jax.jit(jax.value_and_grad(lambda logits, facts, mask: loss(logits | facts, mask)))
    with mock.patch.multiple(_loss, LISTED=limit, SMALL=limit), mock.patch.object(_lowered, "BLOCK", 2**12):
        traced = step.trace(jax.tree.map(jnp.asarray, logits), facts, mask)
    assert "callback" not in str(traced.jaxpr)

    value, slopes = traced.lower().compile()(jax.tree.map(jnp.asarray, logits), facts, mask)
    flat = np.concatenate([slopes[name].reshape(-1) for name in logits])
    assert_agree((value, flat), (expected[0].sum(), expected[1]), 1e-4)


@pytest.mark.parametrize("theory", ["G is transitive", "exclusive b in G(a, b) relation G/2 r: G(a, b) -> !G(b, a)"])
@pytest.mark.parametrize("kind", ["tiny", "huge"])
def test_single_precision_keeps_tiny_losses_and_huge_logits(theory, kind):
    if kind == "huge":
        logits = np.random.default_rng(0).normal(size=(1, 5, 5)) * 1e4
    else:
        logits = 46.0 * (np.roll(np.eye(5), 1, 1) if "exclusive" in theory else 2 * np.tri(5) - 1)[None]
    given = (theory, {"G": logits.astype(np.float32)}, {}, None)
    found, expected = with_torch(*given, dtype=torch.float32, native=False), with_torch(*given, native=True)
    assert 0 < expected[0] < 1e-19 or expected[0] > 100
    assert_agree(found, expected, 2e-5)


@pytest.mark.parametrize("size", [4, 60])
def test_nothing_leaves_the_device(size):
    """A tensor on the meta device has no numbers, so reading one would raise."""
    loss = ConsistencyLoss("given K/2 relation G/2 r: forall a, b, c where K(a, b). G(a, b) & G(b, c) -> G(a, c)")
    logits = torch.empty(2, size, size, device="meta", requires_grad=True)
    known = torch.empty(size, size, dtype=torch.bool, device="meta")
    loss({"G": logits, "K": known}, {"G": known[None]} if size < 10 else None).backward()
    assert logits.grad.device.type == "meta" and logits.grad.shape == logits.shape


@pytest.mark.parametrize("native", [True, False])
def test_torch_compiles_it_in_one_graph(native):
    theory, logits, facts, mask = given = case(3, ATOMS + KNOWN)
    loss = ConsistencyLoss(theory, reduction="none", native=native)
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in logits.items()}
    known = {name: torch.tensor(array) for name, array in facts.items()}
    compiled = torch.compile(lambda own, mask: loss(own | known, mask), fullgraph=True, backend="aot_eager")

    losses = compiled(tensors, {name: torch.tensor(array) for name, array in mask.items()})
    slopes = torch.autograd.grad(losses.sum(), list(tensors.values()), allow_unused=True, materialize_grads=True)
    assert_agree((losses.detach(), np.concatenate([own.reshape(-1) for own in slopes])), with_torch(*given))


def test_what_cannot_be_lowered_falls_back_and_says_so_once():
    loss, logits = ConsistencyLoss("G is acyclic", native=False), {"G": torch.zeros(3, 3)}
    with pytest.warns(congruo.CongruoWarning, match="a closure"):
        first = loss(logits)
    assert first == loss(logits) == ConsistencyLoss("G is acyclic")(logits)


def test_masks_facts_and_batches_are_no_reason_to_compile_again():
    theory, logits, _, _ = case(0, ATOMS + KNOWN)
    loss = ConsistencyLoss(theory + "\nt: forall x, y where K(x, y) & size(x) < 2. R(x, y)")
    with mock.patch.object(_loss.Loss, "_compile", autospec=True, side_effect=_loss.Loss._compile) as compile_:
        for items in (1, 2, 3):
            _, _, facts, mask = case(6 * items, ATOMS)
            inputs = {name: array[:items] for name, array in (logits | facts).items()}
            loss(inputs, {"R": mask["R"][:items]})
    assert compile_.call_count == 1


@pytest.mark.parametrize("native", [True, False])
def test_a_new_large_graph_is_not_compiled(native):
    numbers = np.random.default_rng(0)
    logits = {"colour": torch.tensor(numbers.normal(size=(400, 3)))}
    loss = ConsistencyLoss(COLOURS, native=native)
    loss(logits | {"edge": scipy.sparse.coo_array(np.eye(400, k=1))})

    with mock.patch.object(_loss.Loss, "_compile", side_effect=AssertionError):
        for density in (0.01, 0.05):
            edges = scipy.sparse.coo_array(numbers.random((400, 400)) < density)
            expected = congruo.check(COLOURS, logits | {"edge": edges}, logits=True).loss
            assert loss(logits | {"edge": edges}).item() == pytest.approx(expected)
        assert loss(logits | {"edge": scipy.sparse.coo_array((400, 400))}).item() == 0

    with pytest.raises(congruo.DataError, match="is 2"):
        loss(logits | {"edge": scipy.sparse.coo_array(2 * np.eye(400))})


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("nodes", [9, 400])
def test_facts_may_be_sparse(nodes, native):
    numbers = np.random.default_rng(0)
    edges = numbers.random((nodes, nodes)) < 3 / nodes
    logits = {"colour": numbers.normal(size=(nodes, 3))}
    expected = congruo.check(COLOURS, logits | {"edge": edges}, logits=True).loss

    rows, columns = edges.nonzero()
    twice = scipy.sparse.coo_array((np.ones(2 * len(rows), bool), (np.tile(rows, 2), np.tile(columns, 2))), edges.shape)
    for sparse in (scipy.sparse.csr_matrix(edges), twice, torch.tensor(edges).float().to_sparse()):
        assert with_torch(COLOURS, logits, {"edge": sparse}, None, native=native)[0] == pytest.approx(expected)
        assert congruo.check(COLOURS, logits | {"edge": sparse}, logits=True).loss == pytest.approx(expected)
    with pytest.raises(congruo.DataError, match="is 2"):
        ConsistencyLoss(COLOURS)(logits | {"edge": 2 * scipy.sparse.csr_array(edges.astype(int))})


@pytest.mark.parametrize("native", [True, False])
def test_a_table_of_labels(native):
    rules, labels = "a: dog(x) -> animal(x)\nb: cat(x) -> animal(x) & !dog(x)", ["cat", "spare", "animal", "dog"]
    table = torch.randn(20, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    found = ConsistencyLoss(rules, labels=labels, native=native)(table)
    expected = ConsistencyLoss(rules)(dict(zip(labels, table.unbind(1), strict=True)))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(own, table)[0] for own in (found, expected)))


NUMBERS = [
    (1.7e9 + np.array([0, 10, 20]), "t(a) < t(b)"),
    (1_700_000_000_000 + np.array([0, 2, 4]) * 10**9, "t(a) < t(b)"),
    ([0.1, 0.7, 0.0], "t(a) <= 0.1 & t(b) >= 0.7"),
    (jnp.array([1_700_000_000, 1_700_000_010, 1_700_000_021]), "t(a) + 10 = t(b)"),
]


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(("numbers", "guard"), NUMBERS)
def test_numbers_keep_their_digits_beside_logits_in_single_precision(numbers, guard, native):
    theory = f"relation P/1 number t/1 r: forall a, b where {guard}. P(a) -> P(b)"
    logits, on_host = np.array([3, -3, 1], np.float32), np.array(numbers).tolist()
    data = {"P": logits, "t": np.array(on_host, float)}
    proxy, exact = (congruo.Program(theory, exact=own).loss(data, logits=True) for own in (False, True))
    assert proxy > 0.5

    for name, expected in [("ConsistencyLoss", proxy), ("ExactLoss", exact)]:
        in_torch, in_jax = (getattr(own, name)(theory, native=native) for own in (congruo.torch, congruo.jax))
        assert in_torch({"P": torch.tensor(logits), "t": on_host}).item() == pytest.approx(expected, 1e-5)
        traced = jax.jit(jax.value_and_grad(lambda own, loss=in_jax: loss({"P": own, "t": numbers})))
        assert float(traced(logits)[0]) == pytest.approx(expected, 1e-5)


def test_padded_numbers_keep_their_digits():
    theory = "sort I = 0.. relation P(I) number t(I) r: forall a, b where t(a) < t(b). P(a) -> P(b)"
    logits, times = np.array([[3, -3, 1], [2, 0, 9]], np.float32), np.array([[0, 10, 20], [5, 6, 0]])
    loss = congruo.jax.ConsistencyLoss(theory)
    early, late = (float(loss({"P": logits, "t": start + times}, lengths=[3, 2])) for start in (0, 1.7e9))
    assert early == late > 0.5


def test_an_impossible_grounding_is_infinite_and_a_bad_fact_is_an_error():
    loss = ConsistencyLoss("G is asymmetric", native=False)
    assert loss({"G": torch.tensor([[0, torch.inf], [torch.inf, 0]])}) == torch.inf
    assert loss({"G": torch.tensor([[0, 3e38], [3e38, 0]])}).isfinite()

    loss = ConsistencyLoss("relation C/1 given E/2 r: forall a, b where E(a, b). !(C(a) & C(b))", native=False)
    with pytest.raises(congruo.DataError, match=r"E\(0, 1\)"):
        loss({"C": torch.zeros(2), "E": np.array([[0, 0.2], [0, 0]])})


def test_the_slope_of_a_hub_keeps_its_digits():
    nodes = 60_000
    edges = scipy.sparse.csr_array((np.ones(nodes - 1), ([0] * (nodes - 1), range(1, nodes))), (nodes, nodes))
    logits = torch.zeros(nodes, requires_grad=True)
    loss = ConsistencyLoss("relation C/1 given E/2 r: forall a, b where E(a, b). !(C(a) & C(b))")
    loss({"C": logits, "E": edges}).backward()
    assert logits.grad[0].item() == pytest.approx(1 / 6, 1e-6)
