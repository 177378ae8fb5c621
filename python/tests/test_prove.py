"""`prove` on decoders as people write them, and on rules about a model's inputs."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import zoo
from torch import nn

import congruo

pytestmark = pytest.mark.filterwarnings("ignore")
RULE = "r: forall x, y where x != y. G(x, y) -> !G(y, x)"
POINTS = np.random.default_rng(0).uniform(-1, 1, (2, 4)).astype(np.float32)
LENDING = """number income/1, debt/1 relation approved/1
    monotone: income(a) <= income(b) & debt(a) = debt(b) & approved(a) -> approved(b)"""
RANGES = {"income": (0, 100), "debt": (5, 50)}


def q_at(decoder, x, y):
    x, y = torch.tensor([x]), torch.tensor([y])
    return (decoder(x, y).sigmoid() * decoder(y, x).sigmoid()).item()


# The older exporter has no bilinear layer. The newer one is slow, so `benches/decoders.py` has the rest of its files.
@pytest.mark.parametrize(
    ("name", "dynamo"), [(name, name == "bilinear") for name in zoo.ZOO] + [("boxes", True), ("Mish, hard swish", True)]
)
def test_the_bounds_close_in_on_pytorch(name, dynamo, tmp_path):
    module = zoo.make(name, 4)
    path = zoo.export(module, 4, tmp_path / "model.onnx", dynamo)
    worst = max(q_at(module, x, y) for x in POINTS.tolist() for y in POINTS.tolist())
    for epsilon, verdict in ((worst * 1.001, "proved"), (worst * 0.999, "refuted")):
        assert congruo.prove(RULE, path, epsilon=epsilon, embeddings=POINTS, radius=0, logits=True).verdict == verdict


def test_a_function_of_tensors_is_exported():
    def order(a, b):
        return 1 - (b - a).clamp(min=0).sum(-1)

    assert congruo.prove("G is transitive", order, epsilon=0.3, box=(-1, 1), width=2, logits=True)


def test_a_node_without_bounds_is_named_by_its_line(tmp_path):
    module = zoo.Pair(lambda a, b: (a * b).sum(-1).atan())
    path = zoo.export(module, 4, tmp_path / "model.onnx", dynamo=True)
    refuted, unknown = (
        congruo.prove(RULE, path, epsilon=epsilon, box=(-1, 1), logits=True, budget=0.2).sentences[0]
        for epsilon in (0.6, 0.7)
    )
    assert refuted.verdict == "refuted" and refuted.worst_q_bounds[0] == pytest.approx(0.624, abs=0.001)
    assert unknown.verdict == "unknown" and "Atan node" in unknown.obstacle and "zoo.py:" in unknown.obstacle


def test_a_constant_may_use_any_operator(tmp_path):
    module = zoo.Pair(lambda a, b, weights: ((a - b) * weights.atan()).sum(-1), (4,))
    pair, names = (torch.ones(1, 4), torch.zeros(1, 4)), {"output_names": ["G"]}
    torch.onnx.export(module, pair, tmp_path / "model.onnx", dynamo=False, do_constant_folding=False, **names)
    assert congruo.prove(RULE, tmp_path / "model.onnx", epsilon=0.26, box=(-1, 1), logits=True)


def peak(a, b):
    """Positive on a millionth of the box."""
    return 0.5 - 100 * (((a - 0.3) ** 2).sum(-1) + ((b - 0.3) ** 2).sum(-1))


def test_a_numpy_function_is_climbed_on_the_callers_thread():
    threads = set()

    def decoder(a, b):
        threads.add(threading.get_ident())
        return peak(a, b)

    found = congruo.prove(RULE, decoder, epsilon=0.3, box=(-1, 1), width=3, logits=True).sentences[0]
    assert found.verdict == "refuted" and threads == {threading.get_ident()}
    assert found.worst_q_bounds == pytest.approx((q_at(peak, *found.witness.values()), 1), rel=1e-4)

    found = congruo.prove(RULE, decoder, epsilon=0.4, box=(-1, 1), width=3, logits=True, budget=0.1).sentences[0]
    assert found.verdict == "unknown" and "no bounds" in found.obstacle


def test_a_module_that_cannot_be_exported_is_climbed_by_its_gradient():
    asked = []

    def decoder(a, b):
        asked.append(a.requires_grad)
        return peak(a, b).view(1) if a.sum().item() < 100 else None

    assert congruo.prove(RULE, zoo.Pair(decoder), epsilon=0.3, box=(-1, 1), width=3, logits=True).verdict == "refuted"
    assert any(asked)


def test_what_goes_wrong_in_a_function_reaches_the_caller():
    def fragile(a, b):
        if len(a) == 1:
            raise KeyError("mine")
        return peak(a, b)

    with pytest.raises(KeyError, match="mine"):
        congruo.prove(RULE, fragile, epsilon=0.3, box=(-1, 1), width=3, logits=True)
    with pytest.raises(congruo.DataError, match="logits="):
        congruo.prove(RULE, peak, epsilon=0.3, box=(-1, 1), width=3)


def lender(path, dip):
    """Rises with income, but for a dip from 60 to 61."""

    class Lender(nn.Module):
        def forward(self, x):
            income, debt = x.unbind(-1)
            return (income / 20 - debt / 10).tanh() * 3 - dip * (income - 60).clamp(0, 1)

    axes = {"x": {0: "n"}}
    names = {"input_names": ["x"], "output_names": ["approved"]}
    torch.onnx.export(Lender(), (torch.ones(3, 2),), path, dynamo=False, dynamic_axes=axes, **names)
    return path


def test_monotonicity(tmp_path):
    def prove(dip, **options):
        path = lender(tmp_path / "model.onnx", dip)
        return congruo.prove(LENDING, path, box=RANGES, logits=True, **options).sentences[0]

    # A monotone model is still unsure: two applicants at even odds break the rule one time in four.
    assert [prove(0, epsilon=epsilon).verdict for epsilon in (0.24, 0.26)] == ["refuted", "proved"]
    found = prove(0, epsilon=1e-6, unavoidable=True)
    assert found.verdict == "proved" and found.worst_q_bounds[1] == pytest.approx(0.25, abs=0.01)

    found = prove(0.5, epsilon=0.05, unavoidable=True)
    a, b = (dict(zip(found.columns[name], found.witness[name], strict=True)) for name in "ab")
    assert found.verdict == "refuted" and a["income"] < 61 and b["income"] > 60 and a["debt"] == b["debt"]
    assert found.worst_unavoidable_bounds[0] == pytest.approx(found.beliefs[0].belief - found.beliefs[1].belief)


def test_the_command_prints_the_rows(tmp_path):
    flags = ["--box", "income=0,100", "--box", "5,50", "--logits", "--unavoidable", "--epsilon", "0.05"]
    command = [sys.executable, "-m", "congruo", "prove", LENDING, lender(tmp_path / "model.onnx", 0.5), *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.splitlines()[-3].split() == ["income", "debt"]


@pytest.mark.parametrize(
    ("theory", "box", "message"),
    [
        (LENDING, {"income": (0, 1)}, "`debt` has no range"),
        (LENDING, {**RANGES, "age": (0, 1)}, "no column `age`"),
        (f"number age/1 {LENDING}", RANGES, "has 2 columns"),
    ],
)
def test_columns_that_do_not_fit(theory, box, message, tmp_path):
    with pytest.raises(congruo.Error, match=message):
        congruo.prove(theory, lender(tmp_path / "model.onnx", 0), epsilon=0.5, box=box, logits=True)
