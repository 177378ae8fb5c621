"""Each operator gives what ONNX says, in `check` and in a proof, or else is refused."""

import copy
import functools
import itertools
import re
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import congruo
from congruo._onnx import as_callables
from congruo._theory import choose

RULE = "r: !G(x)"
FLOAT = TensorProto.FLOAT


def listed(heading):
    """The operators that the manual has under a heading."""
    manual = (Path(__file__).parents[2] / "docs/proofs.md").read_text(encoding="utf-8")
    return set(re.findall(r"\w+", manual.split(f"**{heading}:**")[1].split("\n\n")[0]))


# Some node test of each of these must be accepted, so that refusing everything cannot pass. Those that are left out
# have no test that fits here.
BOUNDED = listed("Run and bounded")
RUN = (BOUNDED | listed("Run only")) - {"Not", "SequenceAt", "SplitToSequence"}
UNTESTED = {
    "And",
    "Cast",
    "CastLike",
    "Constant",
    "ConstantOfShape",
    "Equal",
    "Erf",
    "IsNaN",
    "Mish",
    "Mod",
    "Or",
    "Xor",
}
TRACED = (RUN & BOUNDED) - UNTESTED


@functools.cache
def node_tests():
    """ONNX's own cases of one node, as (name, model, inputs, outputs), where all values are arrays of numbers."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)

    def arrays(values):
        return [numpy_helper.to_array(value) if isinstance(value, TensorProto) else value for value in values]

    def is_plain(value):
        return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub"

    tests = []
    for case in cases:
        inputs, outputs = map(arrays, case.data_sets[0])
        if len(case.model.graph.node) == 1 and all(map(is_plain, inputs + outputs)):
            tests.append((case.name, case.model, inputs, outputs))
            # A node may be refused only for an optional output, so it is also tried with its first.
            if len(outputs) > 1:
                model = copy.deepcopy(case.model)
                del model.graph.output[1:]
                tests.append((case.name, model, inputs, outputs[:1]))
    return tests


class Wrapper:
    """Builds a decoder of one argument, `point`, around the graph of a test."""

    def __init__(self, model):
        self.model, self.nodes, self.weights = model, [], list(model.graph.initializer)

    def constant(self, value, name=None):
        name = name or f"wrapper.constant{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def apply(self, operator, *inputs, output=None, **attributes):
        output = output or f"wrapper.value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def flat_outputs(self):
        """Runs the graph, and gives the shape and the numbers of each output as one vector."""
        self.nodes.extend(self.model.graph.node)
        parts = []
        for output in self.model.graph.output:
            parts += [self.apply("Shape", output.name), self.apply("Reshape", output.name, self.constant([-1]))]
        return self.apply("Concat", *(self.apply("Cast", part, to=FLOAT) for part in parts), axis=0)

    def save(self, path, point_shape):
        point = helper.make_tensor_value_info("point", FLOAT, point_shape)
        graph = helper.make_graph(self.nodes, "g", [point], [helper.make_tensor_value_info("G", FLOAT, None)])
        graph.initializer.extend(self.weights)
        onnx.save(helper.make_model(graph, opset_imports=self.model.opset_import), path)
        return path


def flat(outputs):
    return np.concatenate([part for output in outputs for part in (np.shape(output), np.ravel(output))], dtype=float)


def run(model, inputs, count, path):
    """The first `count` numbers of the flat outputs, from a decoder that looks its point up among them."""
    wrapper = Wrapper(model)
    for info, value in zip(model.graph.input, inputs, strict=True):
        wrapper.constant(value, info.name)
    # With the padding, an output that is too short is wrong and not refused.
    padded = wrapper.apply("Concat", wrapper.flat_outputs(), wrapper.constant(np.zeros(count, np.float32)), axis=0)
    wrapper.apply("Gather", padded, wrapper.apply("Cast", "point", to=TensorProto.INT64), output="G")

    decoder = as_callables(choose(RULE, ()), wrapper.save(path, ["n", 1]))["G"]
    return decoder(np.arange(count, dtype=np.float32)[:, None])


def operator(model):
    return model.graph.node[0].op_type


def test_node_tests_in_the_runtime(tmp_path):
    accepted, wrong = set(), []
    for name, model, inputs, outputs in node_tests():
        expected = flat(outputs)
        try:
            found = run(model, inputs, len(expected), tmp_path / "model.onnx")
        except congruo.DataError:
            continue
        accepted.add(operator(model))
        if not np.allclose(found, expected, rtol=2e-3, atol=1e-5, equal_nan=True):
            wrong.append(name)
    assert not wrong
    assert accepted >= RUN


def proved_logit(model, inputs, weights, path):
    """The bounds that a proof gives on a weighted sum of the outputs, at the point that holds the float inputs."""
    wrapper = Wrapper(model)
    point = np.concatenate([np.ravel(value) for value in inputs if value.dtype == np.float32])
    row, start = wrapper.apply("Reshape", "point", wrapper.constant([-1])), 0
    for info, value in zip(model.graph.input, inputs, strict=True):
        # An exponent has to be a constant.
        if value.dtype == np.float32 and not (operator(model) == "Pow" and start):
            places = start + np.arange(value.size).reshape(value.shape)
            wrapper.apply("Gather", row, wrapper.constant(places), output=info.name)
            start += value.size
        else:
            wrapper.constant(value, info.name)
    wrapper.apply("MatMul", wrapper.flat_outputs(), wrapper.constant(weights[:, None]), output="G")

    wrapper.save(path, [1, len(point)])
    proof = congruo.prove(RULE, path, epsilon=0.0, embeddings=point[None], radius=0, logits=True, budget=np.inf)
    return [np.log(q / (1 - q)) if q < 1 else np.inf for q in proof.sentences[0].worst_q_bounds]


def test_node_tests_in_a_proof(tmp_path):
    accepted, wrong, random = set(), [], np.random.default_rng(0)
    for name, model, inputs, outputs in node_tests():
        expected = flat(outputs)
        # Some operators have tests only in double precision.
        inputs = [value.astype(np.float32) if value.dtype == np.float64 else value for value in inputs]
        has_floats = any(value.dtype == np.float32 and value.size for value in inputs)
        if operator(model) not in BOUNDED or not has_floats:
            continue
        if len(expected) > 400 or not np.isfinite(expected).all():
            continue
        # Each output counts for about as much as the others, and the sum does not saturate.
        weights = (random.normal(size=len(expected)) / (1 + abs(expected)) / len(expected) ** 0.5).astype(np.float32)
        try:
            low, high = proved_logit(model, inputs, weights, tmp_path / "model.onnx")
        except congruo.DataError:
            continue
        # Where a node divides by zero or is not traced there is no upper bound, which claims nothing.
        if high < np.inf:
            accepted.add(operator(model))
        if not np.allclose([low, high if high < np.inf else low], expected @ weights, atol=1e-4):
            wrong.append(name)
    assert not wrong
    assert accepted >= TRACED


EDGES = np.array([0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, 30, -30, 100, -100, 1e4], np.float32)
TIES = np.array([[[1, 1, 0], [0, 2, 2]], [[1, 0, 0], [0, 2, 0]]], np.float32)
WHOLE = np.array([0, 1, -1, 2, -3, 7, -8])


def edge_cases():
    """What the node tests leave out: zeros, ties, large numbers, NaN and old opsets. Each is (opset, graph, inputs)."""
    unary = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu
        Celu Log Mish Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"""
    for name in unary.split():
        yield 20, f"y = {name}(a)", [EDGES]
        yield 20, f"root = Sqrt(a) y = {name}(root)", [EDGES]
    for name in ["Div", "Max", "Min", "Pow", "PRelu", "Mod<fmod=1>"]:
        yield 20, f"y = {name}(a, b)", np.meshgrid(EDGES, EDGES)
    for name in ["Div", "Mod", "Mod<fmod=1>", "Max"]:
        yield 20, f"y = {name}(a, b)", np.meshgrid(WHOLE, WHOLE[1:])
    for values in (EDGES, WHOLE):
        yield 20, "y = Sign(a)", [values]
        yield 20, "y = Cast<to=9>(a)", [values]
        yield 20, "y = Cast<to=7>(a)", [values]
        yield 20, "like = Greater(a, a) y = CastLike(a, like)", [values]
    yield 20, "root = Sqrt(a) y = Clip(root, b, c)", [EDGES, np.float32(0), np.float32(1)]
    for axis in (0, 1, -1):
        for name, last, keep in itertools.product(["ArgMax", "ArgMin"], (0, 1), (0, 1)):
            yield 13, f"y = {name}<axis={axis}, select_last_index={last}, keepdims={keep}>(a)", [TIES]
        for largest in (0, 1):
            yield 13, f"values, y = TopK<axis={axis}, largest={largest}>(a, b)", [TIES, np.array([2])]
        for name, opset in itertools.product(["Softmax", "LogSoftmax"], (11, 13)):
            yield opset, f"y = {name}<axis={axis}>(a)", [TIES]
            yield opset, f"y = {name}<axis={axis}>(a)", [100 * TIES]
        yield 13, f"y = LpNormalization<axis={axis}>(a)", [TIES]
    yield 11, "y = Softmax(a)", [TIES]
    yield 11, "y, mask = Dropout(a)", [TIES]
    for bias in (np.float32(2), np.float32([2]), np.float32([[[[2]]]])):
        yield 13, "product = MatMul(a, b) y = Add(product, c)", [TIES, TIES[0].T, bias]
    vector = TIES[0, 0]
    for pair in [(TIES, vector), (vector, vector), (vector, TIES.transpose(0, 2, 1))]:
        yield 13, "computed = Neg(b) y = MatMul(a, computed)", pair
    for name in ["Mul", "Div", "Pow"]:
        yield 13, f"y = {name}(a, b)", [EDGES, np.float32([[1]])]
    yield 13, "ratio = Div(a, b) y = Floor(ratio)", [np.float32([41, 82]), np.float32(41)]
    yield 13, "ratio = Div(a, b) y = Floor(ratio)", [np.float32([41]), np.float32([41])]
    scales = np.float32([0.5, 0.25])
    yield 13, "y = QuantizeLinear(a, b, c)", [TIES[:, :, :2], scales, np.uint8([0, 1])]


def test_edge_cases_against_onnx_runtime(tmp_path):
    wrong = defaultdict(list)
    for opset, body, inputs in edge_cases():
        feed = {name: np.array(value) for name, value in zip("abc", inputs, strict=False)}
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g () => (y) {{ {body} }}')
        for name, value in feed.items():
            kind = helper.np_dtype_to_tensor_dtype(value.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, kind, value.shape))

        expected = flat(onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed))
        found = run(model, feed.values(), len(expected), tmp_path / "model.onnx")
        for at in np.flatnonzero(~np.isclose(found, expected, rtol=1e-4, atol=1e-5, equal_nan=True)):
            wrong[opset, body].append((int(at), float(found[at]), float(expected[at])))
    assert not wrong


@pytest.mark.parametrize(
    ("opset", "body", "message"),
    [
        (13, "wide = Cast<to=11>(a) y = Cast<to=1>(wide)", "half or double precision"),
        (13, "half = Cast<to=10>(a) y = Cast<to=1>(half)", "half or double precision"),
        (13, "on = Constant<value = bool {1}>() y = Dropout(a, , on)", "training mode"),
        (6, "y = Abs(a)", "too old"),
    ],
)
def test_what_the_runtime_would_get_wrong_is_refused(opset, body, message, tmp_path):
    text = f'<ir_version: 9, opset_import: ["": {opset}]> g (float[n, 1] a) => (float[n, 1] y) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    with pytest.raises(congruo.DataError, match=message):
        congruo.check(RULE, {"G": tmp_path / "model.onnx"}, embeddings=np.zeros((2, 1)))
