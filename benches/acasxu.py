"""`prove` on the 180 cases of ACAS Xu (Katz et al., 2017), and Marabou on a third of them.

Each case gets one thread and `LIMIT` seconds of processor time. Results are kept in target/acasxu, so a run resumes.
"""

from __future__ import annotations

import csv
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from harness import BINARY, ROOT, kept, limited
from onnx import helper, numpy_helper

DATA = Path(os.environ.get("ACASXU", ROOT.parent / "shared/data/acasxu"))
LIMIT = 30
COLUMNS = ["distance", "bearing", "heading", "speed", "other_speed"]
THEORY = f"number {', '.join(f'{name}/1' for name in COLUMNS)} relation unsafe/1 safe: !unsafe(x)"


def read_property(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each input's range, and rows (w, b) such that an output y is unsafe if w·y + b ≥ 0 in all of them."""
    box, rows = np.zeros((5, 2)), []
    for order, left, right in re.findall(r"\(assert \(([<>])= (\S+) ([^\s)]+)\)\)", (DATA / name).read_text()):
        if left.startswith("X"):
            box[int(left[2:]), int(order == "<")] = float(right)
            continue
        unit = np.eye(6)
        other = unit[int(right[2:])] if right.startswith("Y") else float(right) * unit[5]
        rows.append((unit[int(left[2:])] - other) * (1 if order == ">" else -1))
    return box, np.array(rows)


def write_decoder(network: str, rows: np.ndarray, path: Path) -> None:
    """The logit of `unsafe` is the least of the rows, so its belief passes 0.5 just where the property fails."""
    model = onnx.load(DATA / network)
    graph = model.graph
    weights = {"rows": rows[:, :5].T, "shifts": rows[:, 5]}
    graph.initializer.extend(numpy_helper.from_array(own.astype(np.float32), name) for name, own in weights.items())
    graph.node.append(helper.make_node("Gemm", [graph.output.pop().name, *weights], ["margins"]))
    graph.node.append(helper.make_node("ReduceMin", ["margins"], ["unsafe"], axes=[1]))
    graph.output.append(helper.make_tensor_value_info("unsafe", onnx.TensorProto.FLOAT, [1, 1]))
    onnx.save(model, path)


def congruo(network: str, name: str) -> tuple[str, float]:
    box, rows = read_property(name)
    ranges = [f"--box={column}={low},{high}" for column, (low, high) in zip(COLUMNS, box, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        write_decoder(network, rows, path := Path(folder, "decoder.onnx"))
        flags = ["--logits", "--epsilon=0.5", "--budget=inf", "--json"]
        output, seconds = limited([BINARY, "prove", THEORY, path, *ranges, *flags], LIMIT)
    return json.loads(output)["verdict"] if output else "unknown", seconds


def marabou(network: str, name: str) -> tuple[str, float]:
    output, seconds = limited([sys.executable, "-W", "ignore", __file__, "solve", network, name], LIMIT)
    return {"sat": "refuted", "unsat": "proved"}.get(output.strip().rpartition("\n")[2], "unknown"), seconds


def solve_with_marabou(network: str, name: str) -> str:
    from maraboupy import Marabou

    box, rows = read_property(name)
    query = Marabou.read_onnx(str(DATA / network))
    for variable, (low, high) in zip(query.inputVars[0].flat, box, strict=True):
        query.setLowerBound(variable, low)
        query.setUpperBound(variable, high)
    for row in rows:
        read = np.flatnonzero(row[:5])
        query.addInequality(query.outputVars[0].flat[read].tolist(), (-row[read]).tolist(), row[5])
    return query.solve(verbose=False, options=Marabou.createOptions(verbosity=0))[0]


def cases() -> list[list[str]]:
    """Each is a network, a property and its known verdict."""
    return list(csv.reader((DATA / "verdicts.csv").read_text().splitlines()))[1:]


def outcome(tool: Callable[[str, str], tuple[str, float]], network: str, name: str, known: str) -> tuple[bool, float]:
    """Whether the tool decides a case, and its time. Congruo's results are kept only as long as its binary."""
    source = BINARY if tool is congruo else None
    verdict, seconds = kept(f"acasxu/{tool.__name__}/{network}.{name}", lambda: tool(network, name), source)
    is_right = verdict == {"sat": "refuted", "unsat": "proved"}[known]
    if tool is congruo and not is_right and verdict != "unknown":
        raise AssertionError(f"{network}, {name}: Congruo finds it {verdict}, but it is {known}")
    return is_right, seconds


def run() -> list[str]:
    if not DATA.exists():
        return [f"Set ACASXU to a folder with the networks, their properties and verdicts.csv. {DATA} is missing."]
    lines = ["| Tool | Cases | Decided | Median, s | In all, s |", "|---|--:|--:|--:|--:|"]
    for tool, chosen in ((congruo, cases()), (congruo, cases()[::3]), (marabou, cases()[::3])):
        decided, seconds = zip(*(outcome(tool, *case) for case in chosen), strict=True)
        figures = f"{sum(decided)} | {statistics.median(seconds):.2f} | {sum(seconds):.0f}"
        lines.append(f"| {tool.__name__.capitalize()} | {len(chosen)} | {figures} |")
    return lines


if __name__ == "__main__":
    print(solve_with_marabou(*sys.argv[2:]) if sys.argv[1:2] == ["solve"] else "\n".join(run()))
