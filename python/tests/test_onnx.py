"""Files that other tools really export, against ONNX Runtime; and proofs about them."""

import json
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
    "transe": lambda: interaction(("transe", {"p": 2})),
    "distmult": lambda: interaction(("distmult",)),
}


def export(module, path, dynamo=False, batch=True):
    pair, names = (torch.ones(3, 4), torch.zeros(3, 4)), {"input_names": ["a", "b"], "output_names": ["G"]}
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
    ("name", "dynamo"), [(name, False) for name in MODELS] + [(name, True) for name in [*MODELS][:4]]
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
    weights, outside = path.with_name("weights.bin"), tmp_path / "weights.bin"
    weights.rename(outside)
    weights.symlink_to(outside)
    for location in ("weights.bin", "../weights.bin", str(outside)):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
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
    with pytest.raises(congruo.DataError, match="Sin"):
        congruo.prove(RULE, Pair(lambda a, b: (a - b).sum(1).sin()), epsilon=0.5, box=(0, 1), width=4, logits=True)
