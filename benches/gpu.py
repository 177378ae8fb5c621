"""Training on a GPU: whether it agrees with the CPU, and how long a step takes beside PyTorch.

python benches/gpu.py MNIST needs a build with the feature `cuda` in target/release, and the package safetensors.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import BINARY
from neural import BATCH, torch_step
from safetensors.numpy import load_file

DECODERS = ["dc", "nn", "ntn", "hole", "transr"]
FEW_STEPS = 20
TIMED_STEPS = 1000
ROUNDS = 2


def congruo(folder: Path, out: str, *arguments: object) -> tuple[dict[str, Any], float]:
    """The report of a run that writes the checkpoint `out`, and its seconds."""
    command = [str(BINARY), *map(str, arguments), "--out", out, "--json"]
    start = time.perf_counter()
    printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(printed), time.perf_counter() - start


def disagreement(folder: Path, *arguments: object) -> float:
    """How far the test images' embeddings differ between the devices after a few steps, as a share of their spread."""
    for device in ("cpu", "cuda"):
        congruo(folder, device, *arguments, "--steps", FEW_STEPS, "--device", device)
    cpu, cuda = (load_file(folder / device)["test.embeddings"].reshape(-1, 10) for device in ("cpu", "cuda"))
    return float(np.linalg.norm(cuda - cpu) / np.linalg.norm(cpu - cpu.mean(0)))


def agreement(folder: Path, mnist: Path) -> None:
    print(f"| Run of {FEW_STEPS} steps | Difference of the embeddings |\n|---|---|")
    runs: list[list[object]] = [["train", "--decoder", name, "--mnist", mnist] for name in DECODERS]
    runs += [["transfer", "digits-dc", "--size", size, "--count", 256] for size in (64, 128)]
    runs += [["transfer", "digits-nn", "--theory", "ordinality", "--count", 256]]
    for arguments in runs:
        print(f"| {' '.join(map(str, arguments[:-2]))} | {disagreement(folder, *arguments):.1e} |", flush=True)


def whole_runs(folder: Path, mnist: Path) -> None:
    print("\n| Seed | Accuracy on digits | Held out on blocks | Seconds |\n|---|---|---|---|")
    for seed in range(2):
        flags = ["--seed", seed, "--device", "cuda"]
        source, first = congruo(folder, "source", "train", "--mnist", mnist, *flags)
        target, second = congruo(folder, "target", "transfer", "source", *flags)
        digits = np.mean(list(source["accuracy"].values()))
        print(f"| {seed} | {digits:.3f} | {target['held_out']:.5f} | {first:.0f} and {second:.0f} |", flush=True)


def congruo_step(folder: Path, mnist: Path, side: int) -> float:
    """A long run less a run of one step, so that starting up cancels. Validations are counted."""
    command = ["train", "--mnist", mnist] if side == 28 else ["transfer", "digits-dc", "--size", side, "--count", 256]
    flags = ["--device", "cuda", "--restarts", 0, "--patience", 10**6]
    short, long = (
        min(congruo(folder, "timed", *command, *flags, "--steps", steps)[1] for _ in range(ROUNDS))
        for steps in (1, 1 + TIMED_STEPS)
    )
    return (long - short) / TIMED_STEPS


def pytorch_step(side: int) -> float:
    with torch.device("cuda"):
        step = torch_step(side)

        def seconds(steps: int) -> float:
            start = time.perf_counter()
            for _ in range(steps):
                step()
            torch.cuda.synchronize()
            return (time.perf_counter() - start) / steps

        seconds(20)
        return min(seconds(TIMED_STEPS // 4) for _ in range(ROUNDS))


def speed(folder: Path, mnist: Path) -> None:
    torch.backends.cudnn.benchmark = True
    print(f"\n| Step of batch {BATCH} | Congruo, ms | PyTorch {torch.__version__}, ms | Speed-up |\n|---|---|---|---|")
    for side in (28, 64, 128):
        ours, theirs = congruo_step(folder, mnist, side), pytorch_step(side)
        print(f"| {side}×{side} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), end="\n\n")
    with tempfile.TemporaryDirectory() as name:
        for part in (agreement, whole_runs, speed):
            part(Path(name), Path(sys.argv[1]).resolve())
