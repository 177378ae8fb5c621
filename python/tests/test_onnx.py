"""Files that other tools really export, against ONNX Runtime; and proofs about them."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

import congruo

pytestmark = pytest.mark.filterwarnings("ignore")
Z = np.random.default_rng(0).uniform(-1, 1, (12, 4)).astype(np.float32)
RULE = "r: forall x, y where x != y. G(x, y) -> !G(y, x)"


class Pair(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, a, b):
        return self.function(a, b, *self.parts)


def stack(*layers):
    return Pair(lambda a, b, net: net(torch.cat([a, b], -1)), nn.Sequential(*layers))


def interaction(name):
    from pykeen.nn.modules import interaction_resolver

    return Pair(lambda a, b, f: f(a, torch.linspace(-1, 1, 4)[None], b), interaction_resolver.make(*name))


MODELS = {
    "plain": lambda: stack(nn.Linear(8, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 1)),
    "norms": lambda: stack(nn.Linear(8, 5), nn.LayerNorm(5), nn.Tanh(), nn.BatchNorm1d(5), nn.PReLU(), nn.Linear(5, 1)),
    "pieces": lambda: Pair(
        lambda a, b: (a[:, 1:3] * b.chunk(2, 1)[1]).softmax(-1)[:, 0] / 0.3 - a.mean(1).clamp(0.0, 0.2)
    ),
    "bilinear": lambda: Pair(lambda a, b, f: (f(a).unsqueeze(1) @ b.unsqueeze(2)).view(-1), nn.Linear(4, 4)),
    "squeezed": lambda: Pair(lambda a, b, f: f(a * b.abs()).squeeze(), nn.Linear(4, 1)),
    "regrouped": lambda: Pair(lambda a, b: (torch.stack([a, b], 1).reshape(-1, 2).tanh().view(a.size(0), -1)).sum(1)),
    "transe": lambda: interaction(("transe", {"p": 2})),
    "distmult": lambda: interaction(("distmult",)),
}


def export(module, path, dynamo=False, batch=True, **options):
    pair = torch.ones(3, 4), torch.zeros(3, 4)
    names = {"input_names": ["a", "b"], "output_names": ["G"], **options}
    axes = {"dynamic_shapes": [{0: "n"}] * 2} if dynamo else {"dynamic_axes": {name: {0: "n"} for name in "abG"}}
    torch.onnx.export(module.eval(), pair, path, dynamo=dynamo, verbose=False, **names, **(axes if batch else {}))
    return path


def reference(path, rows=Z):
    session, count = onnxruntime.InferenceSession(path), len(rows)
    arguments = zip(session.get_inputs(), (rows.repeat(count, 0), np.tile(rows, (count, 1))), strict=True)
    return session.run(None, {own.name: array for own, array in arguments})[0].reshape(count, count)


def command(*args):
    return subprocess.run([sys.executable, "-m", "congruo", *map(str, args)], capture_output=True, text=True)


def agrees(path):
    expected = torch.tensor(reference(path)).double().sigmoid().numpy()
    np.testing.assert_allclose(congruo.read(RULE, {"G": path}, embeddings=Z, logits=True)["G"], expected, atol=1e-5)
    # On balls of no size, a proof must close in on what the runtime gives at two of the points.
    pair = expected[:2, :2]
    worst = max((pair * pair.T).max(), 0)
    for epsilon, verdict in ((worst * 1.001, "proved"), (worst * 0.999, "refuted")):
        found = congruo.prove(RULE, {"G": path}, epsilon=epsilon, embeddings=Z[:2], radius=0, logits=True)
        assert found.verdict == verdict and found.sentences[0].worst_q_bounds[1] > worst * 0.9999


# PyKEEN hashes its shapes, so the newer exporter cannot leave its batch size open.
@pytest.mark.parametrize(
    ("name", "dynamo"), [(name, False) for name in MODELS] + [(name, True) for name in [*MODELS][:6]]
)
def test_pytorch_and_pykeen(name, dynamo, tmp_path):
    torch.manual_seed(0)
    agrees(export(MODELS[name](), tmp_path / "model.onnx", dynamo))


def test_scikit_learn(tmp_path):
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.linear_model import Ridge
    from sklearn.neural_network import MLPRegressor

    def save(model):
        model.fit(np.hstack([Z, Z[::-1]]), Z[:, 0] - Z[::-1, 0])
        graph = to_onnx(model, initial_types=[(name, FloatTensorType([None, 4])) for name in "ab"])
        onnx.save(graph, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline

    def joined(model):
        return make_pipeline(ColumnTransformer([("all", "passthrough", list(range(8)))]), model)

    agrees(save(joined(MLPRegressor(hidden_layer_sizes=(6,), random_state=0))))
    with pytest.raises(congruo.DataError, match=r"(?s)LinearRegressor.*black_op"):
        congruo.check(RULE, {"G": save(joined(Ridge()))}, embeddings=Z)


def test_external_data_stays_in_its_folder(tmp_path):
    (tmp_path / "model").mkdir()
    path = export(MODELS["plain"](), tmp_path / "model" / "model.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    agrees(path)

    def relocate(location):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())

    relocate("./weights.bin")
    agrees(path)

    weights, outside = path.with_name("weights.bin"), tmp_path / "weights.bin"
    weights.rename(outside)
    weights.symlink_to(outside)
    for location in ("weights.bin", "../weights.bin", str(outside)):
        relocate(location)
        with pytest.raises(congruo.DataError, match="not a file in the model's folder"):
            congruo.check(RULE, path, embeddings=Z, logits=True)


def test_the_commands(tmp_path):
    path, points = export(MODELS["plain"](), tmp_path / "model.onnx"), tmp_path / "z.npy"
    np.save(points, Z)
    np.savez(tmp_path / "same.npz", G=reference(path))
    for name, field in (("check", "loss"), ("explain", "loss"), ("weight", "ln_weight")):
        ours, theirs = (
            json.loads(command(name, RULE, *data, "--logits", "--json").stdout)[field]
            for data in ([path, "--embeddings", points], [tmp_path / "same.npz"])
        )
        assert ours == pytest.approx(theirs, rel=1e-5)
    flags = [path, "--embeddings", points, "--logits", "--json"]
    sampled = [command("check", RULE, *data, "--sample", 50) for data in (flags, [tmp_path / "same.npz", *flags[3:]])]
    assert json.loads(sampled[0].stdout)["loss"] == pytest.approx(json.loads(sampled[1].stdout)["loss"], rel=1e-5)
    far = json.loads(command("check", RULE, *flags, "--region", "extrapolation", "--points", 5).stdout)
    assert far["sentences"][0]["groundings"] == 20
    assert [command("prove", RULE, *flags, "--epsilon", epsilon).returncode for epsilon in (0.01, 0.9)] == [1, 0]
    np.save(points, np.resize(Z, (1_000_000, 4)))
    assert command("check", RULE, *flags, "--sample", 1000).returncode == 0
    assert "--sample" in command("check", RULE, *flags).stderr


@pytest.mark.parametrize(
    ("module", "batch", "width", "message"),
    [
        (MODELS["plain"], False, 4, "input `a` has a fixed batch size of 3"),
        (MODELS["plain"], True, 3, "input `a` takes 4 numbers, but the embeddings have 3"),
        (lambda: Pair(lambda a, b: (a - b).sum(1).sqrt() * 0), True, 4, "output `G` is NaN for G("),
        (lambda: Pair(lambda a, b: (a - b).sum(1)), True, 4, "pass --logits"),
        (lambda: Pair(lambda a, b: (a - b).sigmoid()), True, 4, "one float for each tuple"),
        (lambda: Pair(lambda a, b: (a - b).sum(1).softmax(0)), True, 4, "for a tuple alone"),
        (lambda: Pair(lambda a, b: ((a - a[0]) * (b - b[0])).sum(-1).sigmoid()), True, 4, "for a tuple alone"),
        (lambda: Pair(lambda a, b: 0.04 - ((a - b) ** 2).sum(-1)), True, 4, "pass --logits"),
        (lambda: Pair(lambda a, b: (a - b).sum(1).sqrt().relu().tanh()), True, 4, "output `G` is NaN for G("),
    ],
)
def test_bad_models(module, batch, width, message, tmp_path):
    path = export(module(), tmp_path / "model.onnx", batch=batch)
    np.save(tmp_path / "z.npy", Z[:, :width])
    for name, *flags in (["check"], ["prove", "--epsilon", 0.1]):
        done = command(name, RULE, path, "--embeddings", tmp_path / "z.npy", *flags)
        assert done.returncode == 2 and message in done.stderr and "model.onnx" in done.stderr


def test_a_module_is_exported():
    order = Pair(lambda a, b, f: 9 * (f(a) - f(b)) - 4, nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1)))
    assert congruo.prove("G is transitive, asymmetric", order, epsilon=0.02, box=(-1, 1), width=4, logits=True)
    found = congruo.prove("G is symmetric", order, epsilon=0.001, embeddings=Z, logits=True).sentences[0]
    x, y = (torch.tensor([point]) for point in found.witness.values())
    q = max((order(a, b).sigmoid() * (-order(b, a)).sigmoid()).item() for a, b in ((x, y), (y, x)))
    assert order.training and found.verdict == "refuted" and found.worst_q_bounds[0] == pytest.approx(q, rel=1e-3)


def written(path, body, width=1, batch="n", opset=17):
    """A decoder in ONNX's text form, in which a name such as `k0_5` is the constant 0.5."""
    numbers = set(re.findall(r"\bk([\d_]+)\b", body))
    weights = ", ".join(f"float k{number} = {{{float(number.replace('_', '.'))}}}" for number in numbers)
    shape = f"float[{batch}, {width}]"
    head = f'<ir_version: 9, opset_import: ["": {opset}]> g ({shape} a, {shape} b) => (float[{batch}, 1] G)'
    onnx.save(onnx.parser.parse_model(f"{head} {weights and f'<{weights}>'} {{ {body} }}"), path)
    return path


def prove_asymmetric(path, epsilon=0.5, logits=True, box=(-1, 1), budget=np.inf):
    return congruo.prove("G is asymmetric", path, epsilon=epsilon, box=box, logits=logits, budget=budget)


def spike(x):
    """1 at the point 0.3, and 0 outside a millionth of a millionth of the box."""
    return (1 - 1e3 * (x - 0.3).abs().sum(-1)).relu()


@pytest.mark.parametrize(
    "leak",
    [
        lambda a: spike(a[0]),
        lambda a: spike(a).sum(),
        lambda a: spike(a).softmax(0) * spike(a),
        lambda a: spike(a.reshape(4, -1).T),
        lambda a: spike(a.T.reshape(-1, 4)),
        lambda a: spike(a) * a.size(0),
        lambda a: (spike(a)[:, None] * spike(a)[None]).sum(1),
        lambda a: spike(a) @ spike(a),
    ],
)
def test_no_proof_reads_across_the_batch_even_where_no_sample_shows_it(leak, tmp_path):
    path = export(Pair(lambda a, b: (a - b).sum(-1) + 20 * leak(a)), tmp_path / "model.onnx")
    found = prove_asymmetric(path, 1.0, budget=0.01).sentences[0]
    assert found.verdict == "unknown" and "depend on the rest of its batch" in found.obstacle


def test_check_finds_one_tuple_that_reads_its_neighbour(tmp_path):
    module = Pair(lambda a, b: 20 * spike(a) * spike(torch.cat([b[1:], b[:1]])))
    points = np.random.default_rng(0).uniform(-1, 1, (100, 4)).astype(np.float32)
    points[37] = 0.3
    path = export(module, tmp_path / "model.onnx")
    np.save(tmp_path / "z.npy", points)

    done = command("check", RULE, path, "--embeddings", tmp_path / "z.npy", "--logits")
    assert done.returncode == 2 and "in one batch" in done.stderr
    with pytest.raises(congruo.DataError, match="in one batch"):
        congruo.check(RULE, path, embeddings=points, logits=True)


@pytest.mark.parametrize("opset", [13, 17])
def test_batch_normalisation_in_training_mode_is_refused(opset, tmp_path):
    module = stack(nn.Linear(8, 3), nn.BatchNorm1d(3), nn.Linear(3, 1))
    training = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    path = export(module, tmp_path / "model.onnx", opset_version=opset, **training)
    with pytest.raises(congruo.DataError, match="training mode"):
        prove_asymmetric(path)
    with pytest.raises(congruo.DataError, match="training mode"):
        congruo.check(RULE, path, embeddings=Z, logits=True)


@pytest.mark.parametrize(
    ("function", "logits", "message"),
    [
        (lambda a, b: 0.1 - spike(a), False, "gives logits"),
        (lambda a, b: 0.1 + spike(a), False, "gives logits"),
        (lambda a, b: (0.5 - spike(a)).sqrt() * 0 - 5, True, "is NaN"),
    ],
)
def test_no_proof_passes_over_an_output_that_is_no_belief(function, logits, message, tmp_path):
    path = export(Pair(lambda a, b: function(a, b) + 0 * b[:, 0]), tmp_path / "model.onnx")
    # At ε = 1 no bound on q is needed, so only the outputs' range can stand in the way.
    with pytest.raises(congruo.DataError, match=message):
        prove_asymmetric(path, 1.0, logits)


def test_probabilities_that_reach_0_and_1_are_proved(tmp_path):
    path = export(Pair(lambda a, b: (a - b).sum(-1).clamp(0.0, 1.0)), tmp_path / "model.onnx")
    assert prove_asymmetric(path, 0.3, logits=False)


def test_integer_arithmetic_is_not_taken_for_real(tmp_path):
    # The power is 2, so every belief is near 1. Over the reals it is 2.83, and they are near 0.
    body = """eight = Constant<value_int = 8>() power = Pow(eight, k0_5) real = Cast<to=1>(power)
        gap = Sub(k2_4, real) shift = Mul(gap, k20) d = Sub(a, b) G = Add(d, shift)"""
    assert prove_asymmetric(written(tmp_path / "model.onnx", body)).verdict == "refuted"


def test_a_model_that_single_precision_changes_is_not_proved(tmp_path):
    # Over the reals the logit is −5 everywhere. In single precision, the large number absorbs a.
    body = "big = Add(a, k100000000) back = Sub(big, k100000000) lost = Sub(a, back) x = Mul(lost, k20) G = Sub(x, k5)"
    path = written(tmp_path / "model.onnx", body)
    assert prove_asymmetric(path).verdict == "refuted"
    assert "in real arithmetic" in prove_asymmetric(path, 1.0, budget=0.01).sentences[0].obstacle


def test_a_witness_above_the_bound_is_not_hidden(tmp_path):
    # The same loss of digits, but only on a spike that the samples miss and the search finds.
    body = """off = Sub(a, k0_25) far = Abs(off) steep = Mul(far, k10000) near = Sub(k1, steep) spike = Relu(near)
        big = Add(spike, k100000000) back = Sub(big, k100000000) lost = Sub(spike, back) x = Mul(lost, k4)
        sloped = Sub(x, far) G = Sub(sloped, k5)"""
    path = written(tmp_path / "model.onnx", body)
    # Over the reals, q is at most σ(−5) = 0.0067. At the tip of the spike the runtime gives σ(−1).
    refuted, unknown = (prove_asymmetric(path, epsilon).sentences[0] for epsilon in (0.01, 0.9))
    assert refuted.verdict == "refuted" and refuted.worst_q_bounds[0] == pytest.approx(0.269, abs=0.01)
    assert unknown.verdict == "unknown" and "above the bound" in unknown.obstacle


def test_a_fixed_batch_of_one_row(tmp_path):
    path = written(tmp_path / "model.onnx", "G = Sub(a, b)", batch=1)
    # The worst case is G(x, x), which is σ(0).
    assert [prove_asymmetric(path, epsilon).verdict for epsilon in (0.6, 0.4)] == ["proved", "refuted"]
    beliefs = congruo.read(RULE, path, embeddings=Z[:, :1], logits=True)["G"]
    np.testing.assert_allclose(beliefs, 1 / (1 + np.exp(Z[:, 0] - Z[:, :1])), atol=1e-6)


@pytest.mark.parametrize("shape", ["4", "1, 1, 1, 4", "n, 2, 2"])
def test_a_point_may_have_any_fixed_shape(shape, tmp_path):
    text = f"""<ir_version: 9, opset_import: ["": 17]> g (float[{shape}] a, float[{shape}] b) => (G)
        <int64[2] rows = {{-1, 4}}, float[4, 1] w = {{1, 2, 3, -4}}>
        {{ d = Sub(a, b) flat = Reshape(d, rows) G = MatMul(flat, w) }}"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "model.onnx")
    scores = Z @ np.float32([1, 2, 3, -4])
    beliefs = congruo.read(RULE, path, embeddings=Z, logits=True)["G"]
    np.testing.assert_allclose(beliefs, 1 / (1 + np.exp(scores - scores[:, None])), atol=1e-6)
    assert [prove_asymmetric(path, epsilon).verdict for epsilon in (0.6, 0.4)] == ["proved", "refuted"]


def test_dropout_in_evaluation_mode(tmp_path):
    body = """off = Constant<value = bool {0}>() d = Sub(a, b) kept, mask = Dropout(d, k0_5, off)
        w = Constant<value = float[4, 1] {1, 2, 3, -4}>() G = MatMul(kept, w)"""
    agrees(written(tmp_path / "model.onnx", body, width=4))


@pytest.mark.parametrize("name", ["plain", "bilinear", "squeezed", "distmult", "deep"])
def test_enough_pairs_to_be_fused_agree_with_the_runtime(name, tmp_path):
    torch.manual_seed(0)
    deep = stack(nn.Linear(8, 13), nn.ReLU(), nn.Linear(13, 7), nn.Sigmoid(), nn.Linear(7, 1))
    path = export(deep if name == "deep" else MODELS[name](), tmp_path / "model.onnx")
    rows = np.random.default_rng(1).normal(size=(301, 4)).astype(np.float32)
    found = congruo.read(RULE, path, embeddings=rows, logits=True)["G"]
    np.testing.assert_allclose(found, 1 / (1 + np.exp(-reference(path, rows))), atol=2e-6)
