"""The training loss, against finite differences and a formula written out."""

import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import congruo
import congruo.jax
from congruo.torch import ConsistencyLoss

GUARDED = "given near/2\nrelation G/2, H/2\nr: forall a, b where near(a, b). G(a, b) -> H(b, a)"
THEORIES = [
    "G, H are transitive, asymmetric",
    "relation G/2, H/2\nr: forall a. exists exactly 1 b. G(a, b) xor H(b, a)",
    "relation G/2, H/2\nexclusive G, H\nr: G(a, b) & G(b, c) -> H(c, a)",
    GUARDED,
]
NEAR = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 0]], bool)
X = np.random.default_rng(0).normal(size=(2, 2, 3, 3)) * 2


@pytest.mark.parametrize("theory", THEORIES)
@pytest.mark.parametrize("options", [{}, {"columns": True}, {"joint": True}])
def test_finite_differences(theory, options):
    loss = ConsistencyLoss(theory, reduction="none", **options)
    g, h = (torch.tensor(x, requires_grad=True) for x in X)
    assert torch.autograd.gradcheck(lambda g, h: loss({"G": g, "H": h, "near": NEAR}), (g, h))
    each = [congruo.check(theory, {"G": g[i], "H": h[i], "near": NEAR}, logits=True, **options).loss for i in (0, 1)]
    assert loss({"G": g, "H": h, "near": NEAR}).tolist() == pytest.approx(each)


def test_the_vector_path_against_autograd():
    x = torch.randn(70, 70, generator=torch.Generator().manual_seed(0), requires_grad=True)
    p = torch.sigmoid(x.double())
    expected = -torch.log1p(-p[:, :, None] * p[None] * (1 - p[:, None, :])).mean()
    found = ConsistencyLoss("G is transitive", columns=True)({"G": x})
    assert found.dtype == torch.float32 and found.item() == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(*(torch.autograd.grad(3 * y, x)[0] for y in (found, expected)), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("scale", [100, 1e4, 1e30])
def test_finite_for_huge_logits(dtype, scale):
    x = (torch.tensor(np.random.default_rng(1).normal(size=(20, 20))) * scale).to(dtype).requires_grad_()
    value = ConsistencyLoss("G is transitive")({"G": x})
    value.backward()
    assert value.isfinite() and x.grad.isfinite().all() and x.grad.abs().sum() > 0


def test_zero_for_an_empty_guard():
    g = torch.ones(3, 3, requires_grad=True)
    value = ConsistencyLoss(GUARDED)({"G": g, "H": g, "near": torch.zeros(3, 3)})
    value.backward()
    assert value == 0 and not g.grad.any()


def test_reductions_constants_and_copies():
    loss = copy.deepcopy(ConsistencyLoss('rain -> wet("bo")', objects=["ann", "bo"], reduction="sum"))
    rain = torch.zeros(3, requires_grad=True)
    value = loss({"rain": rain, "wet": torch.zeros(3, 2)})
    assert value.item() == pytest.approx(-3 * np.log(0.75))
    assert torch.autograd.grad(value, rain)[0].tolist() == pytest.approx([1 / 6] * 3)
    assert loss({"rain": rain[0], "wet": torch.zeros(2)}).item() == pytest.approx(-np.log(0.75))


def test_training_removes_violations():
    x = torch.randn(12, 12, generator=torch.Generator().manual_seed(0), requires_grad=True)
    loss, optimiser = ConsistencyLoss("partial_order"), torch.optim.Adam([x], 0.3)
    before = congruo.check("partial_order", {"before": x}, logits=True).violations
    for _ in range(150):
        optimiser.zero_grad()
        loss({"before": x}).backward()
        optimiser.step()
    assert congruo.check("partial_order", {"before": x}, logits=True).violations == 0 < before


@pytest.mark.parametrize("module", [congruo.torch, congruo.jax])
def test_bad_input(module):
    loss, (g, h) = module.ConsistencyLoss(GUARDED), X
    with pytest.raises(congruo.DataError, match="nothing for `near`"):
        loss({"G": g, "H": h})
    with pytest.raises(congruo.DataError, match="batch of 2"):
        loss({"G": g, "H": h[0], "near": NEAR})
    with pytest.raises(congruo.DataError, match=r"item \d of the batch: G\(0, 0\) is NaN"):
        loss({"G": g * np.nan, "H": h, "near": NEAR})


def test_a_second_derivative_is_refused():
    x = torch.zeros(2, 2, requires_grad=True)
    (slopes,) = torch.autograd.grad(ConsistencyLoss("G is symmetric")({"G": x}), x, create_graph=True)
    with pytest.raises(RuntimeError, match="second derivative"):
        slopes.square().sum().backward()


@pytest.mark.parametrize("theory", THEORIES)
def test_jax_agrees_with_torch(theory):
    g, h = (torch.tensor(x, requires_grad=True) for x in X)
    expected = ConsistencyLoss(theory)({"G": g, "H": h, "near": NEAR})
    slopes = np.stack(torch.autograd.grad(expected, (g, h)))
    loss = congruo.jax.ConsistencyLoss(theory)

    def batched(x):
        return loss({"G": x[0], "H": x[1], "near": NEAR})

    def mapped(x):
        return jax.vmap(batched, in_axes=1)(x).mean()

    x = jnp.asarray(X)
    assert jax.jit(batched)(x) == pytest.approx(expected.item(), rel=1e-5)
    for derive in (jax.grad(batched), jax.jit(jax.grad(batched)), jax.grad(mapped), jax.jacfwd(batched)):
        np.testing.assert_allclose(derive(x), slopes, rtol=1e-4, atol=1e-7)


def test_a_program_is_compiled_once_and_survives_a_copy():
    program = congruo.Program("G is transitive")
    for size in (3, 5, 3):
        logits = {"G": np.random.default_rng(size).normal(size=(size, size))}
        loss, slopes = copy.deepcopy(program).gradient(logits, logits=True)
        assert loss == pytest.approx(congruo.check("G is transitive", logits, logits=True).loss)
        logits["G"][0, 1] += 1e-6
        assert program.loss(logits, logits=True) - loss == pytest.approx(1e-6 * slopes["G"][0, 1], rel=1e-3)
