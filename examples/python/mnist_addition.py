"""Learns to read digits from the sums of pairs alone, with the exact loss.

python mnist_addition.py FOLDER, where the folder has MNIST's four .gz files.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from congruo.torch import ExactLoss

THEORY = """
sort Side = {left, right}, Digit = 0..9
relation digit(Side, Digit)
exclusive d in digit(side, d)
number total/0
adds: digit("left", a) & digit("right", b) -> a + b = total
"""
RATES, EPOCHS, BATCH, SEEDS = (1e-3, 3e-3), 3, 64, range(1, 6)
Pairs = tuple[torch.Tensor, torch.Tensor]


def pairs(folder: Path, part: str) -> Pairs:
    """Each image is in one pair, of which only the sum is kept."""
    images = np.frombuffer(gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    digits = np.frombuffer(gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return torch.tensor(images).reshape(-1, 2, 1, 28, 28) / 127.5 - 1, torch.tensor(digits).reshape(-1, 2).sum(1)


def read(network: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return network(images.flatten(0, 1)).unflatten(0, (-1, 2))


def train(images: torch.Tensor, totals: torch.Tensor, rate: float, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )
    loss, optimiser = ExactLoss(THEORY), torch.optim.Adam(network.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            loss({"digit": read(network, images[batch]), "total": totals[batch]}).backward()
            optimiser.step()
        schedule.step()
    return network


@torch.no_grad()
def accuracy(network: nn.Module, images: torch.Tensor, totals: torch.Tensor) -> float:
    return (read(network, images).argmax(-1).sum(1) == totals).float().mean().item()


def main(folder: Path) -> None:
    (images, totals), test = pairs(folder, "train"), pairs(folder, "t10k")
    training, validation = (images[:25_000], totals[:25_000]), (images[25_000:], totals[25_000:])
    rate = max(RATES, key=lambda rate: accuracy(train(*training, rate, 0), *validation))
    found = [accuracy(train(*training, rate, seed), *test) for seed in SEEDS]
    print(f"At a rate of {rate}, test sums are right in {np.mean(found):.1%}: {min(found):.1%} to {max(found):.1%}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
