"""ONNX decoders beside ONNX Runtime, `prove` beside Marabou, and proofs about the shipped decoders."""

from __future__ import annotations

import itertools
import json
import math
import os
import resource
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from harness import BINARY, THREADS, agree, best, congruo, limited
from maraboupy import Marabou, MarabouCore
from torch import nn

BUDGET = 3
RULES = {"asymmetric": ([(0, 1), (1, 0)], [1, 1]), "transitive": ([(0, 1), (1, 2), (0, 2)], [1, 1, -1])}


class Decoder(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in itertools.pairwise([2 * widths[0], *widths[1:], 1]))

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        x = torch.cat([a, b], 1)
        for layer in self.layers[:-1]:
            x = layer(x).relu()
        return self.layers[-1](x)

    def save(self, path: Path) -> Path:
        pair, axes = (torch.ones(2, self.layers[0].in_features // 2),) * 2, {name: {0: "n"} for name in "abG"}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self,
                tuple(map(torch.clone, pair)),
                path,
                dynamo=False,
                input_names=["a", "b"],
                output_names=["G"],
                dynamic_axes=axes,
            )
        return path


def beside_runtime(folder: Path, width: int, hidden: int, objects: int = 2000) -> str:
    """Congruo's time is the whole command. The peer only fills the array, at its best batch size."""
    path, z = Decoder(width, hidden, hidden).save(folder / "m.onnx"), torch.randn(objects, width).numpy()
    np.save(folder / "z.npy", z)
    ours = congruo("check", "!G(x, y)", path, "--embeddings", folder / "z.npy", "--logits")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)

    def fill(rows: int) -> Any:
        tiled = np.tile(z, (rows, 1))
        return [
            session.run(None, {"a": z[at : at + rows].repeat(objects, 0), "b": tiled})[0]
            for at in range(0, objects, rows)
        ]

    seconds, logits = min((best(lambda rows=rows: fill(rows), 2) for rows in (1, 4)), key=lambda own: own[0])
    agree("the loss", ours.result["loss"], np.logaddexp(0, np.concatenate(logits), dtype=float).mean(), 1e-5)
    return f"| {2 * width}, {hidden}, {hidden}, 1 | {ours.seconds:.2f} | {seconds:.2f} | {seconds / ours.seconds:.2f} |"


def prove(theory: str, *args: object) -> dict[str, Any]:
    return json.loads(
        subprocess.run([BINARY, "prove", theory, *map(str, args), "--json"], stdout=subprocess.PIPE).stdout
    )


def marabou(decoder: Decoder, rule: str, level: float) -> tuple[str, float]:
    """Asks whether each atom's logit can be past `level` on its wrong side at once, for different objects."""
    (pairs, signs), width = RULES[rule], decoder.layers[0].in_features // 2
    query, numbers = MarabouCore.InputQuery(), itertools.count()
    points = [[next(numbers) for _ in range(width)] for _ in range(len(pairs))]
    query.setNumberOfVariables(len(pairs) * (width + sum(2 * layer.out_features for layer in decoder.layers) - 1))
    for place, variable in enumerate(itertools.chain(*points)):
        query.markInputVariable(variable, place)
        query.setLowerBound(variable, -1)
        query.setUpperBound(variable, 1)
    for place, ((a, b), sign) in enumerate(zip(pairs, signs, strict=True)):
        values = points[a] + points[b]
        for layer in decoder.layers:
            sums = [next(numbers) for _ in layer.bias]
            for variable, weights, bias in zip(sums, layer.weight.tolist(), layer.bias.tolist(), strict=True):
                equation = MarabouCore.Equation()
                for weight, source in [*zip(weights, values, strict=True), (-1, variable)]:
                    equation.addAddend(weight, source)
                equation.setScalar(-bias)
                query.addEquation(equation)
            values = sums if layer is decoder.layers[-1] else [next(numbers) for _ in sums]
            for before, after in zip(sums, values, strict=True) if values is not sums else ():
                MarabouCore.addReluConstraint(query, before, after)
        query.markOutputVariable(values[0], place)
        (query.setLowerBound if sign > 0 else query.setUpperBound)(values[0], sign * level)

    # In a process of its own, it can be held to its processor time.
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (BUDGET, BUDGET))
        answer = MarabouCore.solve(query, Marabou.createOptions(verbosity=0), "")[0]
        os._exit({"sat": 1, "unsat": 0}.get(answer, 3))
    _, status, usage = os.wait4(child, 0)
    return {0: "proved", 1: "refuted"}.get(
        os.waitstatus_to_exitcode(status), "unknown"
    ), usage.ru_utime + usage.ru_stime


def trained(widths: tuple[int, ...], seed: int) -> Decoder:
    """It learns that one sum of coordinates is well above another."""
    torch.manual_seed(seed)
    decoder = Decoder(*widths)
    optimiser = torch.optim.Adam(decoder.parameters(), 0.02, weight_decay=1e-4)
    for _ in range(400):
        a, b = torch.rand(2, 256, widths[0]) * 2 - 1
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(decoder(a, b), ((a - b).sum(1, True) > 0.5).float()).backward()
        optimiser.step()
    return decoder


def beside_marabou(folder: Path, widths: tuple[int, ...]) -> str:
    """Marabou cannot multiply beliefs, so the network is made crisp: its logits are scaled by a thousand.

    Then q passes 0.9 only where the rule is broken, and surely does where it is broken with logits of 0.01 to spare.
    """
    decided, seconds, cases = [0, 0], [0.0, 0.0], 0
    for seed, rule, shift in itertools.product(range(2), RULES, (0.0, 6.0)):
        decoder = trained(widths, seed)
        decoder.layers[-1].bias.data += shift
        theirs = marabou(decoder, rule, 0.004)
        for parameter in decoder.layers[-1].parameters():
            parameter.data *= 1024
        flags = ["--box=-1,1", "--logits", "--epsilon=0.9", "--budget=inf", "--json"]
        output, spent = limited([BINARY, "prove", f"G is {rule}", decoder.save(folder / "m.onnx"), *flags], BUDGET)
        found = json.loads(output) if output else {"verdict": "unknown"}
        if {found["verdict"], theirs[0]} == {"proved", "refuted"}:
            raise AssertionError(f"{widths}, {seed}, {rule}, {shift}: {found}, but Marabou finds it {theirs[0]}")
        cases += 1
        for side, (verdict, own) in enumerate([(found["verdict"], spent), theirs]):
            decided[side] += verdict != "unknown"
            seconds[side] += own
    figures = " | ".join(f"{count} in {own:.2f} s" for count, own in zip(decided, seconds, strict=True))
    return f"| {widths[0]} | {', '.join(map(str, widths[1:]))} | {cases} | {figures} | {seconds[1] / seconds[0]:.2g} |"


def shipped() -> list[str]:
    regions = {"data": ["--radius", 0], "box": [], "beyond": ["--reach", 0.5]}
    cases = list(itertools.product(("dc", "nn"), regions))
    proofs = [prove("ordinality", f"digits-{name}", "--epsilon", 0.5, *regions[region]) for name, region in cases]

    def cell(own: dict[str, Any]) -> str:
        low, high = own["worst_q_bounds"]
        low, high = f"{math.floor(low * 100) / 100:.2f}", f"{math.ceil(high * 100) / 100:.2f}"
        return {"proved": f"proved, {high}", "refuted": f"refuted, {low}", "unknown": f"{low} to {high}"}[
            own["verdict"]
        ]

    lines = ["| Sentence | " + " | ".join(f"`{name}`, {region}" for name, region in cases) + " |", "|---" * 7 + "|"]
    rows = zip(*(proof["sentences"] for proof in proofs), strict=True)
    return lines + [f"| `{row[0]['name']}` | " + " | ".join(map(cell, row)) + " |" for row in rows]


def run() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        lines = ["| Layers | Congruo, s | ONNX Runtime, s | Ratio |", "|---|--:|--:|--:|"]
        lines += [beside_runtime(Path(folder), *sizes) for sizes in ((10, 32), (32, 128))]
        lines += [
            "",
            "| Width | Hidden layers | Cases | Congruo decides | Marabou decides | Ratio |",
            "|--:|---|" + "--:|" * 4,
        ]
        lines += [beside_marabou(Path(folder), widths) for widths in ((2, 8), (3, 16, 8))]
    return [*lines, "", *shipped()]


if __name__ == "__main__":
    print("\n".join(run()))
