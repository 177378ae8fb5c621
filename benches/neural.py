"""How long a training step takes, beside tuned PyTorch on the same shapes and threads."""

from __future__ import annotations

import ctypes
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from harness import BINARY
from torch import Tensor, nn
from torch.nn import functional

BATCH = 64
LATENT = 10
ROUNDS = 3

# For each side: how many steps are timed, the channels and kernel of each convolution, and the hidden layer.
NETWORKS = {
    28: (90, [(32, 4), (32, 4), (64, 3), (64, 2)], 144),
    64: (30, [(32, 4)] * 4, 256),
    128: (10, [(32, 4)] * 5, 256),
}


def write_idx(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, count in [("train", 2000), ("t10k", 100)]:
        pixels, labels = rng.integers(0, 256, count * 784, np.uint8), rng.integers(0, 10, count, np.uint8)
        (folder / f"{name}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, count, 28, 28) + pixels.tobytes())
        (folder / f"{name}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels.tobytes())


def congruo_seconds(folder: Path, side: int, threads: int, steps: int) -> float:
    """A whole run. At 28 it trains the source, which the other sizes transfer from."""
    command = ["train", "--mnist", "."] if side == 28 else ["transfer", "28", "--size", str(side), "--count", "256"]
    flags = ["--out", str(side), "--steps", str(steps), "--threads", str(threads)]
    start = time.perf_counter()
    subprocess.run([str(BINARY), *command, *flags], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def comparator(parameters: Tensor, difference: Tensor) -> Tensor:
    """The Dynamic Comparator's belief, in its plain form: fewer ops than Congruo's, which cannot saturate."""
    mask, near, beyond, modes, scales = parameters.split([LATENT, LATENT, LATENT, 2, 2])
    mask, modes = mask.softmax(0), modes.softmax(0)
    distance = ((mask * (difference + near)).square().sum(1) + 1e-12).sqrt()
    step = ((difference + beyond) @ mask * scales[1]).sigmoid()
    return modes[0] * (-scales[0].exp() * distance).exp() + modes[1] * step


def torch_step(side: int) -> Callable[[], None]:
    """Channels last, ReLU in place and fused Adam, on a batch that is already in memory."""
    _, plan, hidden = NETWORKS[side]
    source = side == 28
    channels, grid = 1 if source else 3, side
    pixels = torch.rand(BATCH, channels, side, side).contiguous(memory_format=torch.channels_last)
    down: list[nn.Module] = []
    up: list[nn.Module] = []
    for width, kernel in plan:
        down += [nn.Conv2d(channels, width, kernel, 2, 1), nn.ReLU(inplace=True)]
        up = [nn.ConvTranspose2d(width, channels, kernel, 2, 1), nn.ReLU(inplace=True), *up]
        channels, grid = width, (grid + 2 - kernel) // 2 + 1
    features = channels * grid * grid
    encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, 2 * LATENT))
    dense = nn.Sequential(nn.Linear(LATENT, hidden), nn.ReLU(), nn.Linear(hidden, features), nn.ReLU())
    decoder = nn.Sequential(*up[:-1])
    network = nn.ModuleList([encoder, dense, decoder]).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    relations = [torch.zeros(3 * LATENT + 4, requires_grad=source) for _ in range(5 if source else 1)]
    pairs = 128 if source else 1024
    truth = (torch.arange(pairs) < pairs // 2).float()
    optimiser = torch.optim.Adam([*network.parameters(), *(relations if source else [])], fused=True)

    def step() -> None:
        mean, ln_variance = encoder(pixels).chunk(2, 1)
        z = mean + (ln_variance / 2).exp() * torch.randn_like(mean)
        logits = decoder(dense(z).view(BATCH, grid, grid, channels).permute(0, 3, 1, 2))
        loss = functional.binary_cross_entropy_with_logits(logits, pixels, reduction="sum")
        loss = (loss + (mean.square() + ln_variance.exp() - ln_variance - 1).sum() / 2) / BATCH
        for parameters in relations:
            first, second = torch.randint(BATCH, (2, pairs))
            loss = loss + functional.binary_cross_entropy(comparator(parameters, z[first] - z[second]), truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def torch_seconds(step: Callable[[], None], steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    return time.perf_counter() - start


def run() -> list[str]:
    if sys.platform == "linux":
        # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD: PyTorch gains much when glibc keeps large blocks.
        for parameter in (-1, -3):
            ctypes.CDLL(None).mallopt(parameter, 2**30)
    lines = [
        f"| Step of batch {BATCH} | Threads | Congruo, ms | PyTorch {torch.__version__}, ms | Speed-up |",
        "|---|---|---|---|---|",
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_idx(folder)
        for side, (steps, _, _) in NETWORKS.items():
            for threads in sorted({1, os.cpu_count() or 1}):
                torch.set_num_threads(threads)
                step = torch_step(side)
                torch_seconds(step, 2)
                times = [
                    (
                        congruo_seconds(folder, side, threads, 1),
                        congruo_seconds(folder, side, threads, 1 + steps),
                        torch_seconds(step, steps),
                    )
                    for _ in range(ROUNDS)
                ]
                short, long, theirs = (1000 * min(column) / steps for column in zip(*times, strict=True))
                ours = long - short
                lines.append(f"| {side}×{side} | {threads} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} |")
    return lines


if __name__ == "__main__":
    print("\n".join(run()))
