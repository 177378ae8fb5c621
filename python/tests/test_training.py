"""The exact loss, the conditioning layer, masks and the frameworks' transformations."""

import copy
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import congruo
import congruo.jax
import congruo.torch
from congruo.torch import Conditioning, ConsistencyLoss, ExactLoss

GUARDED = "given near/2\nrelation G/2, H/2\nr: forall a, b where near(a, b). G(a, b) -> H(b, a)"
THEORIES = [
    "G, H are transitive, asymmetric",
    "relation G/2, H/2\nr: forall a. exists exactly 1 b. G(a, b) xor H(b, a)",
    "relation G/2, H/2\nexclusive G, H\nr: G(a, b) & G(b, c) -> H(c, a)",
    "relation G/2, H/2\nexclusive G, H\nr: G(a, a)",
    "relation G/2, H/2\nr [strength 0.7]: G(a, b) -> H(b, a)\ns: !H(a, a)",
    GUARDED,
]
NEAR = np.array([[[1, 0, 1], [1, 1, 0], [0, 0, 0]], np.eye(3), [[1, 0, 1], [1, 1, 0], [0, 0, 0]]], bool)
X = np.random.default_rng(0).normal(size=(2, 3, 3, 3)) * 2


def data(x, near=NEAR):
    return {"G": x[0], "H": x[1], "near": near}


@pytest.mark.parametrize("theory", THEORIES)
@pytest.mark.parametrize("native", [True, False])
def test_the_exact_loss_is_that_of_weight(theory, native):
    loss, x = copy.deepcopy(ExactLoss(theory, reduction="none", native=native)), torch.tensor(X, requires_grad=True)
    each = [-congruo.weight(theory, data(X[:, i], NEAR[i]), logits=True).ln_weight for i in range(3)]
    assert loss(data(x)).tolist() == pytest.approx(each)
    assert torch.autograd.gradcheck(lambda x: loss(data(x)), x, fast_mode=True)
    slopes = torch.autograd.grad(loss(data(x)).sum(), x)[0]
    in_jax = congruo.jax.ExactLoss(theory, reduction="sum", native=native)
    with jax.numpy_dtype_promotion("strict"):
        found = jax.jit(jax.grad(lambda x: in_jax(data(x))))(jnp.asarray(X, jnp.float32))
    np.testing.assert_allclose(found, slopes, atol=2e-5)
    program = congruo.Program(theory, exact=True)
    np.testing.assert_allclose(program.gradient(data(X[:, 1], NEAR[1]), logits=True)[1]["G"], slopes[0, 1], atol=1e-9)


@pytest.mark.parametrize("theory", THEORIES)
def test_the_layer_conditions(theory):
    layer, x = Conditioning(theory), torch.tensor(X, requires_grad=True)
    with torch.inference_mode():
        found = layer(data(torch.tensor(X)))
    in_jax = congruo.jax.Conditioning(theory)
    for i, name in itertools.product(range(3), "GH"):
        expected = congruo.condition(theory, data(X[:, i], NEAR[i]), logits=True)[name]
        np.testing.assert_allclose(found[name][i], expected, atol=1e-9)
    np.testing.assert_allclose(jax.jit(lambda x: in_jax(data(x)))(X)["H"], found["H"], atol=1e-5)
    assert torch.autograd.gradcheck(lambda x: tuple(layer(data(x)).values()), x, fast_mode=True)


@pytest.mark.parametrize("native", [True, False])
def test_a_table_of_labels(native):
    theory, labels = "dog(x) -> animal(x)", ["animal", "indoors", "dog"]
    x = torch.tensor([[0.0, 1.0, 0.0], [-200.0, 1.0, 200.0]], requires_grad=True)
    loss = ExactLoss(theory, labels=labels, reduction="none", native=native)
    assert loss(x).tolist() == pytest.approx([-np.log(0.75), 200 - np.log(2)])
    assert loss(x, mask=torch.tensor([[1, 1, 1], [0, 1, 1]])).tolist() == pytest.approx([-np.log(0.75), 0])
    np.testing.assert_allclose(torch.autograd.grad(loss(x)[1], x)[0][1], [-0.5, 0, 0.5], atol=1e-4)
    assert Conditioning(theory, labels=labels)(x)[0].tolist() == pytest.approx([2 / 3, 1 / (1 + np.exp(-1)), 1 / 3])
    with pytest.raises(congruo.DataError, match="3 labels"):
        loss(x[:, :2])


LOSSES = [ConsistencyLoss, ExactLoss, lambda *args, **options: ExactLoss(*args, **options, native=False)]


@pytest.mark.parametrize("kind", LOSSES)
def test_padding_changes_nothing(kind):
    loss, x = kind("G is transitive", reduction="none"), torch.tensor(X[0])
    x[1, 2] = x[1, :, 2] = np.nan
    x.requires_grad_()
    found, each = loss({"G": x}, {"G": ~x.isnan()}), torch.stack([loss({"G": x[0]}), loss({"G": x[1, :2, :2]})])
    torch.testing.assert_close(found[:2], each)
    torch.testing.assert_close(*(torch.autograd.grad(y[:2].sum(), x)[0] for y in (found, each)))
    assert loss({"G": x}, {"G": False}).tolist() == [0, 0, 0]
    for mask in ({"G": torch.ones(3, 3)}, {"F": True}):
        with pytest.raises(congruo.DataError, match="mask"):
            loss({"G": x}, mask)


@pytest.mark.parametrize("module", [congruo.torch, congruo.jax])
def test_a_misspelt_mask_is_refused_rule_by_rule(module):
    with pytest.raises(congruo.DataError, match="mask"):
        module.ConsistencyLoss("G is transitive").by_rule({"G": X[0]}, {"F": False})


def test_masks_and_rules_in_jax():
    theory, kept = "t: G(a, b) & G(b, c) -> G(a, c)\ns: H(a, b) -> H(b, a)", X[0] > -1
    expected = ConsistencyLoss(theory).by_rule(data(torch.tensor(X)), {"G": kept})
    assert sum(expected.values()).item() == pytest.approx(ConsistencyLoss(theory)(data(X), {"G": kept}).item())
    with jax.numpy_dtype_promotion("strict"):
        loss = congruo.jax.ConsistencyLoss(theory)
        found = jax.jit(lambda x, kept: loss.by_rule(data(x), {"G": kept}))(X, kept)
        assert jax.grad(lambda x: loss(data(x), {"G": kept}))(jnp.asarray(X, jnp.bfloat16)).dtype == jnp.bfloat16
    assert {name: float(own) for name, own in found.items()} == pytest.approx(
        {k: v.item() for k, v in expected.items()}
    )


@pytest.mark.parametrize("kind", LOSSES)
def test_transformations(kind):
    loss, x = kind(GUARDED, reduction="sum"), torch.tensor(X, dtype=torch.float32, requires_grad=True)

    def whole(x):
        return loss(data(x, NEAR[0]))

    (slopes,), vmap, grad = torch.autograd.grad(whole(x), x), torch.func.vmap, torch.func.grad
    torch.testing.assert_close(grad(whole)(x), slopes)
    torch.testing.assert_close(vmap(grad(whole), in_dims=1, out_dims=1)(x), slopes)
    torch.testing.assert_close(grad(lambda x: vmap(whole, in_dims=1)(x).sum())(x), slopes)
    torch.testing.assert_close(vmap(grad(whole))(torch.stack([x, x]))[1], slopes)
    torch.testing.assert_close(torch.autograd.grad(torch.compile(whole, backend="aot_eager")(x), x)[0], slopes)
    with torch.autocast("cpu", torch.bfloat16):
        value = whole(x @ torch.eye(3))
    assert value.dtype == torch.float32
    torch.testing.assert_close(torch.autograd.grad(value, x)[0], slopes, atol=0.02, rtol=0.02)


def scalar_functions(module):
    """Each loss and layer as a function from a matrix to a number, and whether it has a second derivative."""
    theory = "G is symmetric"
    proxy, exact, layer = module.ConsistencyLoss(theory), module.ExactLoss(theory), module.Conditioning(theory)
    in_framework = module.ExactLoss(theory, native=False)
    return [
        (lambda x: proxy({"G": x}), False),
        (lambda x: exact({"G": x}), False),
        (lambda x: in_framework({"G": x}), True),
        (lambda x: (layer({"G": x})["G"] ** 2).sum(), True),
    ]


@pytest.mark.parametrize("which", range(4))
@pytest.mark.parametrize(
    ("module", "transforms", "array"), [(congruo.torch, torch.func, torch.tensor), (congruo.jax, jax, jnp.asarray)]
)
def test_nested_derivatives_are_right_or_refused(module, transforms, array, which):
    function, has_second = scalar_functions(module)[which]
    grad = transforms.grad
    x = array([[0.0, 1.0], [0.0, -0.5]])
    direction = array([[1.0, 0.5], [-2.0, 1.0]])

    # The inner derivative is by a weight, so it hides that the outer one tracks the logits.
    for hidden in [lambda x: function(1 * x), lambda x: transforms.vmap(function)(1 * x[None]).sum()]:
        nested = grad(lambda x, hidden=hidden: grad(lambda weight: weight * hidden(x))(array(1.0)))
        np.testing.assert_allclose(nested(x), grad(function)(x), atol=1e-6)

    step = 0.01
    expected = (grad(function)(x + step * direction) - grad(function)(x - step * direction)) / (2 * step)
    for hessian_product in [
        grad(lambda x: (grad(function)(x) * direction).sum()),
        lambda x: (transforms.hessian(function)(x) * direction).sum((2, 3)),
        lambda x: (transforms.jacrev(grad(function))(x) * direction).sum((2, 3)),
    ]:
        if has_second:
            np.testing.assert_allclose(hessian_product(x), expected, atol=1e-3)
        else:
            with pytest.raises(RuntimeError, match="no second derivative"):
                hessian_product(x)


def test_projection():
    theory, beliefs = "dog(x) -> animal(x)", {"dog": [0.8, 0.1, 1.0], "animal": [0.2, 0.9, 0.0]}
    found = congruo.project(theory, beliefs)
    assert found.beliefs["dog"].tolist() == pytest.approx([0.5, 0.1, 1.0]) and found.impossible == ["2"]
    assert found.to_records()[0]["divergence"] == pytest.approx(np.log(0.25 / 0.16)) and found.moves[0].from_ in (
        0.8,
        0.2,
    )
    assert congruo.project(theory, beliefs, pin="animal").beliefs["dog"][0] == pytest.approx(0.2, abs=1e-6)
    given = congruo.posterior(theory, beliefs)
    assert given.impossible == ["2"] and given.beliefs["dog"][0] == pytest.approx(0.16 / 0.36)


def test_a_contradiction_that_only_an_unlisted_outcome_could_resolve_is_an_error(tmp_path):
    theory = """sort I, C = {cat, car}, O  relation K(I, C), G(O, O)  exclusive c in K(x, c)
                r: !K(x, cat)  G is strict_total_order"""
    data = tmp_path / "beliefs.csv"
    pairs = (f"G,{a},{b},0.4" for a, b in itertools.product("abcdefg", repeat=2))
    data.write_text("\n".join(["relation,arg1,arg2,p", "K,rex,cat,1", *pairs]))
    with pytest.raises(congruo.TheoryError, match="probability 0"):
        congruo.posterior(theory, data, missing=0)
