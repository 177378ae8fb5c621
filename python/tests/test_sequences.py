"""Tag sequences of different lengths, against the forward algorithm."""

import jax
import numpy as np
import pytest
import torch

import congruo
import congruo.jax
from congruo.torch import Conditioning, ConsistencyLoss, ExactLoss

LABELS = {0: "O", 1: "B-PER", 2: "I-PER", 3: "E-PER", 4: "S-PER"}
THEORY = congruo.Theory.of_tags(LABELS)
LOGITS = np.random.default_rng(0).normal(size=(4, 6, 5))
LENGTHS = np.array([3, 6, 1, 3])


def forward(logits):
    outside, inside = 1, 0
    for o, b, i, e, s in logits.softmax(-1):
        outside, inside = outside * (o + s) + inside * e, outside * b + inside * i
    return -outside.log()


def test_each_sequence_ends_at_its_own_length():
    logits = torch.tensor(LOGITS, requires_grad=True)
    expected = torch.stack([forward(own[:length]) for own, length in zip(logits, LENGTHS, strict=True)])
    found = ExactLoss(THEORY, reduction="none")({"tag": logits}, lengths=torch.tensor(LENGTHS))
    torch.testing.assert_close(found, expected)

    (slopes,) = torch.autograd.grad(expected.sum(), logits)
    torch.testing.assert_close(torch.autograd.grad(found.sum(), logits)[0], slopes)
    attention = torch.tensor(np.arange(6) < LENGTHS[:, None])
    beliefs = Conditioning(THEORY)({"tag": logits}, lengths=attention)["tag"]
    torch.testing.assert_close(beliefs, (logits.softmax(-1) - slopes) * attention[..., None])


@pytest.mark.parametrize("scale", [1, 8])
def test_conditioning_takes_a_few_layers_for_each_position(scale):
    logits = torch.tensor(np.random.default_rng(0).normal(0, scale, (3, 24, 5)), requires_grad=True)
    lengths = [24, 1, 17]
    layer = Conditioning(THEORY)
    beliefs = layer({"tag": logits}, lengths=lengths)["tag"]
    (compiled,) = layer._exact.padded().compiled.values()
    assert compiled.layered.depth <= 4 * 24

    loss = sum(forward(own[:length]) for own, length in zip(logits, lengths, strict=True))
    (slopes,) = torch.autograd.grad(loss, logits, create_graph=True)
    expected = (logits.softmax(-1) - slopes) * (torch.arange(24) < torch.tensor(lengths)[:, None])[..., None]
    torch.testing.assert_close(beliefs, expected)
    torch.testing.assert_close(*(torch.autograd.grad(own.square().sum(), logits) for own in (beliefs, expected)))


def test_the_proxy_loss_is_that_of_a_check_wherever_the_padding_lies():
    padded_left = np.arange(6) >= 6 - LENGTHS[:, None]
    items = [{"tag": own[kept]} for own, kept in zip(LOGITS, padded_left, strict=True)]
    expected = [congruo.Program(THEORY).loss(own, logits=True) for own in items]

    found = ConsistencyLoss(THEORY, reduction="none")({"tag": torch.tensor(LOGITS)}, lengths=padded_left)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    in_jax = jax.jit(lambda own: congruo.jax.ConsistencyLoss(THEORY)({"tag": own}, lengths=padded_left))
    assert float(in_jax(LOGITS)) == pytest.approx(np.mean(expected), rel=1e-4)


@pytest.mark.parametrize("lengths", [[3, 7, 1, 3], [3, 0, 1, 3], [3, 6], np.zeros((4, 6))])
def test_lengths_that_do_not_fit_are_refused(lengths):
    with pytest.raises(congruo.DataError, match="do not fit"):
        ExactLoss(THEORY)({"tag": torch.tensor(LOGITS)}, lengths=lengths)


def test_one_compilation_serves_every_length():
    exact, proxy = ExactLoss(THEORY), ConsistencyLoss(THEORY)
    for lengths in (LENGTHS, [1, 2, 4, 5]):
        for loss in (exact, proxy):
            loss({"tag": torch.tensor(LOGITS)}, lengths=lengths)
    assert len(exact._exact.padded().compiled) == len(proxy._loss.padded().compiled) == 1


def test_a_batch_is_checked_and_repaired_as_its_sequences_are():
    kept = np.arange(6) >= 6 - LENGTHS[:, None]
    padded = {"tag": np.where(kept[..., None], LOGITS, np.nan)}
    items = [{"tag": own[at]} for own, at in zip(LOGITS, kept, strict=True)]

    report = congruo.check(THEORY, padded, logits=True, lengths=kept, min_coverage=1)
    assert report.passed
    assert report.violations == sum(congruo.check(THEORY, own, logits=True).violations for own in items) > 0

    repaired = congruo.repair(THEORY, padded, logits=True, lengths=kept)
    each = [congruo.repair(THEORY, own, logits=True) for own in items]
    assert repaired.ln_probability == pytest.approx(sum(own.ln_probability for own in each))
    np.testing.assert_array_equal(repaired.world["tag"][kept], np.concatenate([own.world["tag"] for own in each]))
    assert not repaired.world["tag"][~kept].any()


@pytest.mark.parametrize(
    "rules",
    [
        "relation U(P)\ndefine odd(i): U(i) xor odd(i + 1)\nr: odd(0) & exists i. !U(i)",
        "relation head(P, P)\nexclusive j in head(i, j)\nr: head(i, j) & i != j -> !head(j, i)",
        "relation U(P) number height(P)\nr: height(i + 1) < height(i) -> U(i)",
    ],
)
def test_padding_reaches_no_recursion_softmax_or_number(rules):
    theory, random, lengths = congruo.Theory("sort P = 0..\n" + rules), np.random.default_rng(1), [3, 2]
    data = {own.name: random.normal(size=(2,) + (4,) * len(own.sorts)) for own in theory.relations}
    items = [
        {name: own[(item, *[slice(end)] * (own.ndim - 1))] for name, own in data.items()}
        for item, end in enumerate(lengths)
    ]
    tensors = {name: torch.tensor(own) for name, own in data.items()}

    weights = [congruo.weight(theory, own, logits=True).ln_weight for own in items]
    np.testing.assert_allclose(-ExactLoss(theory, reduction="none")(tensors, lengths=lengths), weights, atol=1e-9)
    assert congruo.weight(theory, data, logits=True, lengths=lengths).ln_weight == pytest.approx(sum(weights))
    losses = [congruo.check(theory, own, logits=True).loss for own in items]
    np.testing.assert_allclose(ConsistencyLoss(theory, reduction="none")(tensors, lengths=lengths), losses, rtol=1e-5)


def test_facts_that_differ_by_item_are_inputs_of_one_circuit():
    theory = "sort P = 0..2 given seen(P) relation U(P)\ndefine odd(i): U(i) xor odd(i - 1)\nr: odd(i) <-> seen(i)"
    logits, seen = torch.tensor(LOGITS[:, :3, 0], requires_grad=True), torch.tensor(LOGITS[:, :3, 1] > 0)
    truths = seen ^ torch.nn.functional.pad(seen, (1, -1))
    expected = torch.nn.functional.binary_cross_entropy_with_logits(logits, truths.double(), reduction="sum")

    loss = ExactLoss(theory, reduction="sum")
    found = loss({"U": logits, "seen": seen})
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, logits), torch.autograd.grad(expected, logits))
    torch.testing.assert_close(Conditioning(theory)({"U": logits, "seen": seen})["U"], truths.double())
    assert len(loss._exact.compiled) == 1
