"""Learns to read digits from the sums of two long numbers alone, with one recursive theory and the exact loss.

python mnist_long_addition.py FOLDER [DIGITS...], where the folder has MNIST's four .gz files.

Each network is kept in the current folder, so the script can be stopped and started again.
"""

import gzip
import sys
import timeit
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from congruo.torch import ExactLoss

THEORY = """
sort Place = 0.., Digit = 0..9
relation A(Place, Digit), B(Place, Digit)
given total(Place, Digit), overflow
exclusive d in A(i, d)
exclusive d in B(i, d)

define carry(i: Place): exists a, b. A(i, a) & B(i, b) & (a + b > 9 | a + b = 9 & carry(i - 1))

plain:   A(i, a) & B(i, b) & !carry(i - 1) -> total(i, (a + b) mod 10)
carried: A(i, a) & B(i, b) & carry(i - 1) -> total(i, (a + b + 1) mod 10)
last:    forall i: Place. (forall j: Place. j <= i) -> (carry(i) <-> overflow)
"""
RATE, IMAGES, SEEDS = 1e-2, 128, range(1, 6)
EPOCHS = {4: 4, 15: 4, 100: 16}
"""By the length of the numbers. A longer sum needs a better reader to come out right."""
TRIAL, STARTS = 100, 40
"""A start is judged after so many steps, and there are at most so many."""


class Sums(NamedTuple):
    images: torch.Tensor
    """By sum, side and place, with the units first."""
    totals: torch.Tensor
    """The digits of each sum, which has one place more."""


def added(digits: torch.Tensor) -> torch.Tensor:
    totals = nn.functional.pad(digits.sum(1), (0, 1))
    for place in range(digits.shape[-1]):
        totals[:, place + 1] += totals[:, place] // 10
    return totals % 10


def mnist(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    def numbers(name: str, header: int) -> torch.Tensor:
        data = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(data, np.uint8, offset=header))

    return numbers("images-idx3", 16).reshape(-1, 28, 28) / 255, numbers("labels-idx1", 8).long()


def sums(images: torch.Tensor, digits: torch.Tensor, places: int, seed: int) -> Sums:
    """Each image is in one sum at most, and only the sums' digits are kept."""
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(seed))
    order = order[: len(images) - len(images) % (2 * places)].reshape(-1, 2, places)
    return Sums(images[order], added(digits[order]))


def reader() -> nn.Module:
    def convolution(before: int, after: int, size: int, stride: int = 1) -> list[nn.Module]:
        layer = nn.Conv2d(before, after, size, stride, padding=size // 2 * (stride - 1), bias=False)
        return [layer, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]

    return nn.Sequential(
        *convolution(1, 24, 5, stride=2),
        *convolution(24, 24, 3),
        *convolution(24, 48, 3, stride=2),
        *convolution(48, 48, 3),
        *(nn.Flatten(), nn.Linear(768, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10)),
    ).to(memory_format=torch.channels_last)


def jittered(images: torch.Tensor) -> torch.Tensor:
    """Each image under a small random affine map."""
    flat = images.reshape(-1, 1, 28, 28)
    affine = torch.eye(2, 3) + 0.09 * torch.randn(len(flat), 2, 3)
    grid = nn.functional.affine_grid(affine, list(flat.shape), align_corners=False)
    return nn.functional.grid_sample(flat, grid, align_corners=False).reshape(images.shape)


def read(network: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return network(images.reshape(-1, 1, 28, 28)).reshape(*images.shape[:3], 10)


def inputs(logits: torch.Tensor, totals: torch.Tensor) -> dict[str, torch.Tensor]:
    total = nn.functional.one_hot(totals[:, :-1], 10)
    return {"A": logits[:, 0], "B": logits[:, 1], "total": total, "overflow": totals[:, -1]}


def batches(data: Sums, epochs: int) -> list[torch.Tensor]:
    size = max(1, IMAGES // (2 * data.images.shape[2]))
    return [batch for _ in range(epochs) for batch in torch.randperm(len(data.images)).split(size)]


def descend(network: nn.Module, optimiser: torch.optim.Optimizer, loss: ExactLoss, batch: Sums) -> float:
    """One step. Gives the loss for each place."""
    optimiser.zero_grad()
    surprise = loss(inputs(read(network, batch.images), batch.totals))
    surprise.backward()
    optimiser.step()
    return float(surprise.item() / batch.images.shape[2])


def start(data: Sums, loss: ExactLoss) -> nn.Module:
    """Many a network comes to read each digit as one of its neighbours. Its loss soon shows that, and it is dropped."""
    for _ in range(STARTS):
        network = reader()
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        trial = (Sums(data.images[batch], data.totals[batch]) for batch in batches(data, 1)[:TRIAL])
        if np.mean([descend(network, optimiser, loss, batch) for batch in trial][-20:]) < np.log(2):
            return network
        print("A start is dropped.", flush=True)
    raise RuntimeError(f"none of {STARTS} starts learnt the digits")


def train(data: Sums, epochs: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    loss, steps = ExactLoss(THEORY), batches(data, epochs)
    network = start(data, loss)

    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, len(steps))
    for batch in steps:
        descend(network, optimiser, loss, Sums(jittered(data.images[batch]), data.totals[batch]))
        schedule.step()
    return network.eval()


@torch.no_grad()
def accuracy(network: nn.Module, data: Sums) -> float:
    """The share of the sums that the likeliest digits get right in every place."""
    digits = torch.cat([read(network, part).argmax(-1) for part in data.images.split(10)])
    return (added(digits) == data.totals).all(1).float().mean().item()


def race(data: Sums) -> str:
    """One batch's loss with its gradient, against the network's own step."""
    network, loss = reader(), ExactLoss(THEORY)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    logits = read(network, data.images).detach().requires_grad_()

    def exact() -> None:
        loss(inputs(logits, data.totals)).backward()

    def step() -> None:
        optimiser.zero_grad()
        read(network, data.images).square().mean().backward()
        optimiser.step()

    first = timeit.timeit(exact, number=1)
    ours, theirs = 1000 * np.min([[timeit.timeit(own, number=1) for own in (exact, step)] for _ in range(50)], 0)
    return f"the loss takes {ours:.1f} ms and the network {theirs:.1f} ms. The first call takes {first:.2f} s."


def trained(data: Sums, seed: int) -> nn.Module:
    places = data.images.shape[2]
    kept, network = Path(f"network-{places}-{seed}.pt"), reader().eval()
    if not kept.exists():
        torch.save(train(data, EPOCHS.get(places, max(EPOCHS.values())), seed).state_dict(), kept)
    network.load_state_dict(torch.load(kept))
    return network


def main(folder: Path, lengths: list[int]) -> None:
    training, test = mnist(folder, "train"), mnist(folder, "t10k")
    print("For 32 sums of 15 digits,", race(Sums(*(own[:32] for own in sums(*training, 15, 0)))), flush=True)

    for places in lengths:
        networks = {seed: trained(sums(*training, places, seed), seed) for seed in SEEDS}
        found = [accuracy(network, sums(*test, places, seed)) for seed, network in networks.items()]
        print(f"| {places} | {np.mean(found):.1%} ± {np.std(found, ddof=1):.1%} | {found}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(own) for own in sys.argv[2:]] or [4, 15, 100])
