"""Put PyTorch decoders through the three regions: their data, the space between it, and the space beyond.

pip install torch
"""

import torch
from torch import nn

import congruo

THEORY = congruo.Theory("G is transitive, asymmetric")
ITEMS, WIDTH, POINTS = 200, 4, 200


class Joint(nn.Module):
    """A network over both embeddings, as relation decoders often are."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2 * WIDTH, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([a, b], -1))[:, 0]


class Difference(nn.Module):
    """One score for each embedding, and a margin: its verdicts form an order wherever it is asked."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(WIDTH, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
        self.margin = nn.Parameter(torch.zeros(()))

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return (self.score(a) - self.score(b))[:, 0] - self.margin.exp()


def items(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Embeddings that lie in ten clusters, as an encoder's do, and each one's rank: the number of its cluster."""
    centres = torch.randn(10, WIDTH, generator=torch.Generator().manual_seed(0))
    ranks = torch.randint(10, (count,))
    return centres[ranks] + 0.1 * torch.randn(count, WIDTH), ranks


def train(decoder: nn.Module, z: torch.Tensor, ranks: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(decoder.parameters(), 3e-3)
    for _ in range(1500):
        i, j = torch.randint(len(z), (2, 256))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(decoder(z[i], z[j]), (ranks[i] > ranks[j]).float()).backward()
        optimiser.step()


def main() -> None:
    torch.manual_seed(0)
    training, (z, ranks) = items(ITEMS), items(ITEMS)
    regions = {name: congruo.region(z, name, points=POINTS) for name in congruo.REGIONS}
    findings = []
    for decoder in (Joint(), Difference()):
        train(decoder, *training)
        with torch.no_grad():
            i, j = torch.cartesian_prod(torch.arange(ITEMS), torch.arange(ITEMS)).T
            accuracy = ((decoder(z[i], z[j]) >= 0) == (ranks[i] > ranks[j])).float().mean()
        counts = []
        for name, points in regions.items():
            audit = congruo.check(THEORY, {"G": decoder}, embeddings=points, logits=True)
            print(f"{type(decoder).__name__}, {name}: {audit}\n")
            counts.append(f"{audit.violations:,} in {name}")
        findings.append(
            f"{type(decoder).__name__} is {accuracy:.1%} right on new items. Violations: {', '.join(counts)}."
        )
    print(*findings, sep="\n")


if __name__ == "__main__":
    main()
