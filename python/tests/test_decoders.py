"""Callables as beliefs."""

import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import congruo

RULE = "G is transitive, asymmetric"
X = np.random.default_rng(0).normal(size=(40, 40))


class Counted:
    """A decoder over ids that notes what it is asked."""

    def __init__(self, array):
        self.array, self.atoms, self.batches = array, [], []

    def __call__(self, *ids):
        self.atoms += zip(*(axis.tolist() for axis in ids), strict=True)
        self.batches.append(len(ids[0]))
        return self.array[ids]


def test_each_atom_is_asked_once_in_bounded_batches():
    decoder = Counted(X)
    found = congruo.check(RULE, {"G": decoder}, objects=40, logits=True, batch_size=300)
    assert found == congruo.check(RULE, {"G": X}, logits=True)
    assert len(decoder.atoms) == len(set(decoder.atoms)) == 1600
    assert max(decoder.batches) == 300


def test_an_unused_decoder_is_not_called():
    decoder = Counted(X)
    congruo.check("G, H are symmetric", {"G": X, "H": decoder}, only="G_symmetric", logits=True)
    assert decoder.atoms == []


@pytest.mark.parametrize(
    ("convert", "kind"), [(np.asarray, np.ndarray), (torch.tensor, torch.Tensor), (jnp.asarray, jax.Array)]
)
def test_embeddings_and_regions_keep_their_framework(convert, kind):
    def greater(a, b):
        assert isinstance(a, kind) and a.shape[1:] == (3,)
        return a[:, 0] - b[:, 1]

    z = X[:, :3].astype(np.float32)
    for name in congruo.REGIONS:
        points = congruo.region(convert(z), name, points=25, seed=1)
        found = congruo.check(RULE, {"G": greater}, embeddings=points, logits=True)
        points = np.asarray(points)
        assert found == congruo.check(RULE, {"G": points[:, :1] - points[:, 1]}, logits=True)
        outside = ((points < z.min(0)) | (points > z.max(0))).any(1)
        assert points.shape == (25, 3) and outside.all() == (name == "extrapolation")


def test_sorts_arities_and_a_module():
    theory = "sort P, F\nrelation likes(P, F), rain()\nrule: rain -> likes(p, f)"
    module, people, films = torch.nn.Bilinear(2, 3, 1), torch.randn(4, 2), torch.randn(5, 3)
    found = congruo.check(
        theory, {"likes": module, "rain": lambda: 1.5}, embeddings={"P": people, "F": films}, logits=True
    )
    likes = people @ module.weight[0] @ films.T + module.bias
    assert found.loss == pytest.approx(congruo.check(theory, {"likes": likes, "rain": 1.5}, logits=True).loss, rel=1e-5)


@pytest.mark.parametrize(
    ("theory", "options"),
    [
        (RULE, {}),
        (RULE, {"clamp": 0.3}),
        ("given near/2\nrelation G/2\nr: forall a, b where near(a, b). G(a, b) -> G(b, a)", {}),
        ("relation G/2, H/2\nexclusive G, H\nr: G(a, b) -> H(b, a)", {}),
        ("relation G/2, H/2\nr: forall a. exists b. G(a, b) & H(a, b)", {}),
    ],
)
def test_a_sample_asks_only_for_what_it_draws(theory, options):
    decoder, near = Counted(X), X > 0.5
    options |= {"logits": True, "sample": 30, "seed": 5}
    found = congruo.check(theory, {"G": decoder, "H": X.T, "near": lambda a, b: near[a, b]}, objects=40, **options)
    expected = congruo.check(theory, {"G": X, "H": X.T, "near": near}, **options)
    assert found.loss == pytest.approx(expected.loss, rel=1e-6)
    assert found.sentences[0].worst[0].bindings == expected.sentences[0].worst[0].bindings
    assert len(decoder.atoms) == len(set(decoder.atoms)) < 1600
    assert len(decoder.batches) == 1


def test_a_domain_too_large_to_tabulate():
    data = {"G": lambda a, b: np.where(a > b, 0.9, 0.2)}
    with pytest.raises(congruo.LimitError, match="sample="):
        congruo.check("G is asymmetric", data, objects=10**6)
    found = congruo.check("G is asymmetric", data, objects=10**6, sample=1e4)
    assert found.loss == pytest.approx(-np.log(1 - 0.9 * 0.2), rel=1e-3)


@pytest.mark.parametrize("sample", [None, 10])
def test_a_faulty_decoder(sample):
    error = KeyError("mine")

    def broken(a, b):
        raise error

    def check(decoder, objects=40):
        return congruo.check(RULE, {"G": decoder}, objects=objects, sample=sample)

    with pytest.raises(KeyError) as caught:
        check(broken)
    assert caught.value is error and traceback.extract_tb(error.__traceback__)[-1].name == "broken"
    with pytest.raises(congruo.DataError, match="one number for each"):
        check(lambda a, b: 0.5)
    with pytest.raises(congruo.DataError, match=r"G\(\d+, \d+\)"):
        check(lambda a, b: a * np.nan)
    with pytest.raises(congruo.DataError, match=r"G\(\d+, \d+\)"):
        check(lambda a, b: a + 2.0)
    with pytest.raises(congruo.UsageError, match="how many objects"):
        check(broken, None)


def test_a_module_is_checked_in_evaluation_mode_and_left_as_it_was():
    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Dropout(), torch.nn.Linear(3, 1))

        def forward(self, a, b):
            return self.layers(a - 2 * b)

    module, embeddings = Decoder(), torch.tensor(X[:8, :3], dtype=torch.float32)

    def loss(decoder):
        return congruo.check(RULE, {"G": decoder}, embeddings=embeddings, logits=True).loss

    found = [loss(module), loss(module.forward)]
    assert all(part.training for part in module.modules()) and not module.layers[0].running_mean.any()
    assert found == [loss(module.eval())] * 2
