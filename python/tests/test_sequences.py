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
