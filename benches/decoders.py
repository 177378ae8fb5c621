"""`prove` on the zoo of PyTorch decoders, and on the monotonicity of two networks for real data.

Each sentence gets one thread and 10 seconds of processor time. The zoo's results are kept in target/decoders, so a run
resumes.
"""

from __future__ import annotations

import functools
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import torch
from harness import BINARY, ROOT, kept, limited
from sklearn.datasets import load_diabetes
from torch import Tensor, nn

import congruo

sys.path.append(str(ROOT / "python/tests"))
import zoo

LIMIT = 10
SENTENCES = ["symmetric", "asymmetric", "transitive"]
EPSILON = 0.4


def verdicts(name: str, width: int, dynamo: bool) -> list[str]:
    """One for each sentence; or none, if the exporter cannot write the decoder."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = zoo.export(zoo.make(name, width), width, Path(folder, "decoder.onnx"), dynamo)
        except torch.onnx.OnnxExporterError:
            return []
        flags = [path, "--box=-1,1", "--logits", f"--epsilon={EPSILON}", "--budget=inf", "--json"]
        outputs = [limited([BINARY, "prove", f"G is {sentence}", *flags], LIMIT)[0] for sentence in SENTENCES]
    return [json.loads(output)["verdict"] if output else "unknown" for output in outputs]


def the_zoo() -> list[str]:
    lines = ["| Width | Exporter | Proved | Refuted | Unknown | Unknown for |", "|--:|---|--:|--:|--:|---|"]
    for width in (10, 64):
        for exporter in ("TorchScript", "dynamo"):
            found = {}
            for name in zoo.ZOO:
                work = functools.partial(verdicts, name, width, exporter == "dynamo")
                found[name] = kept(f"decoders/{name}, {width}, {exporter}", work, BINARY)
            counts = Counter(verdict for own in found.values() for verdict in own)
            figures = " | ".join(str(counts[verdict]) for verdict in ("proved", "refuted", "unknown"))
            undecided = "; ".join(name for name, own in found.items() if "unknown" in own)
            lines.append(f"| {width} | {exporter} | {figures} | {undecided} |")
    return lines


class Risk(nn.Module):
    """If it is constrained, the weights on the `rising` columns and all those of later layers are positive."""

    def __init__(self, rows: Tensor, rising: Tensor, is_constrained: bool) -> None:
        super().__init__()
        self.mean, self.scale = rows.mean(0), rows.std(0)
        self.layers = nn.ModuleList([nn.Linear(len(rising), 32), nn.Linear(32, 16), nn.Linear(16, 1)])
        self.positive = [rising & is_constrained, *[torch.tensor(is_constrained)] * 2]

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.mean) / self.scale
        for layer, positive in zip(self.layers, self.positive, strict=True):
            x = x if layer is self.layers[0] else x.tanh()
            x = nn.functional.linear(x, torch.where(positive, layer.weight.abs(), layer.weight), layer.bias)
        return x


def diabetes() -> list[str]:
    """Whether the disease advances more than its median in a year must not get less likely with weight or pressure."""
    data = load_diabetes(scaled=False)
    rows, labels = torch.tensor(data.data).float(), torch.tensor(data.target > 140).float()[:, None]
    names, rising = data.feature_names, ["bmi", "bp"]
    premise = " & ".join(f"{name}(a) {'<=' if name in rising else '='} {name}(b)" for name in names)
    theory = f"number {', '.join(f'{name}/1' for name in names)} relation worse/1 r: {premise} & worse(a) -> worse(b)"
    box = {name: (column.min().item(), column.max().item()) for name, column in zip(names, rows.T, strict=True)}

    lines = ["| Network | Held-out accuracy | Verdict | Unavoidable violation | q | Seconds |", "|---" * 6 + "|"]
    for is_constrained in (True, False):
        torch.manual_seed(0)
        model = Risk(rows[:342], torch.tensor([name in rising for name in names]), is_constrained)
        optimiser = torch.optim.Adam(model.parameters(), 0.003, weight_decay=0.003)
        for _ in range(200):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(rows[:342]), labels[:342]).backward()
            optimiser.step()
        accuracy = ((model(rows[342:]) > 0) == labels[342:]).float().mean()

        start = time.process_time()
        found = congruo.prove(theory, model, box=box, epsilon=1e-6, unavoidable=True, logits=True).sentences[0]
        seconds = time.process_time() - start
        bounds = [f"{low:.2g} to {high:.2g}" for low, high in (found.worst_unavoidable_bounds, found.worst_q_bounds)]
        name = "Monotone by construction" if is_constrained else "Unconstrained"
        lines.append(f"| {name} | {accuracy:.0%} | {found.verdict} | {' | '.join(bounds)} | {seconds:.1f} |")
    return lines


def run() -> list[str]:
    torch.set_num_threads(1)
    congruo.set_threads(1)
    return [*the_zoo(), "", *diabetes()]


if __name__ == "__main__":
    print("\n".join(run()))
