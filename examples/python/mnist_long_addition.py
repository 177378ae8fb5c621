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
RATES, EPOCHS, IMAGES, SEEDS = (3e-3, 1e-2), 6, 128, range(1, 6)
TRIAL, STARTS = 300, 20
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
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 5, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Conv2d(32, 32, 3), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(512, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10)),
    ).to(memory_format=torch.channels_last)


def jittered(images: torch.Tensor) -> torch.Tensor:
    """The batch under one small random affine map."""
    affine = torch.eye(2, 3) + 0.07 * torch.randn(1, 2, 3)
    grid = nn.functional.affine_grid(affine, [1, 1, 28, 28], align_corners=False)
    return nn.functional.grid_sample(images.reshape(1, -1, 28, 28), grid, align_corners=False).reshape(images.shape)


def read(network: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return network(images.reshape(-1, 1, 28, 28)).reshape(*images.shape[:3], 10)


def inputs(logits: torch.Tensor, totals: torch.Tensor) -> dict[str, torch.Tensor]:
    total = nn.functional.one_hot(totals[:, :-1], 10)
    return {"A": logits[:, 0], "B": logits[:, 1], "total": total, "overflow": totals[:, -1]}


def attempt(data: Sums, rate: float) -> nn.Module | None:
    """None if the loss shows a bad start, from which the network would read each digit as one of its neighbours."""
    network, loss, places = reader(), ExactLoss(THEORY), data.images.shape[2]
    size = max(1, IMAGES // (2 * places))
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(data.images)).split(size)]

    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, len(batches))
    losses = []
    for batch in batches:
        optimiser.zero_grad()
        surprise = loss(inputs(read(network, jittered(data.images[batch])), data.totals[batch]))
        surprise.backward()
        optimiser.step()
        schedule.step()

        losses.append(surprise.item() / places)
        if len(losses) == TRIAL and np.mean(losses[-50:]) > np.log(2):
            return None
    return network.eval()


def train(data: Sums, rate: float, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    for _ in range(STARTS):
        if (network := attempt(data, rate)) is not None:
            return network
        print(f"Seed {seed} starts again.", flush=True)
    raise RuntimeError(f"none of {STARTS} starts learnt the digits")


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


def trained(name: str, data: Sums, rate: float, seed: int) -> nn.Module:
    kept, network = Path(f"{name}-{data.images.shape[2]}-{rate}-{seed}.pt"), reader().eval()
    if not kept.exists():
        torch.save(train(data, rate, seed).state_dict(), kept)
    network.load_state_dict(torch.load(kept))
    return network


def main(folder: Path, lengths: list[int]) -> None:
    training, test = mnist(folder, "train"), mnist(folder, "t10k")
    print("For 32 sums of 15 digits,", race(Sums(*(own[:32] for own in sums(*training, 15, 0)))), flush=True)

    # One rate serves every length. It is chosen on sums of 15 digits, with 10,000 training images held out.
    most, held = (sums(*(own[part] for own in training), 15, 0) for part in (slice(50_000), slice(50_000, None)))
    rate = max(RATES, key=lambda rate: accuracy(trained("validation", most, rate, 0), held))

    for places in lengths:
        networks = {seed: trained("network", sums(*training, places, seed), rate, seed) for seed in SEEDS}
        found = [accuracy(network, sums(*test, places, seed)) for seed, network in networks.items()]
        print(f"| {places} | {np.mean(found):.1%} ± {np.std(found, ddof=1):.1%} | rate {rate} | {found}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(own) for own in sys.argv[2:]] or [4, 15, 100])
