"""Trains a small decoder of "greater" on the witnesses of `prove`, until it is proved to be a strict order.

pip install torch onnx onnxscript
"""

import torch
from torch import nn

import congruo
from congruo.torch import ConsistencyLoss

THEORY, EPSILON = "greater is asymmetric, transitive", 0.2


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([a, b], -1)).squeeze(-1)

    def among(self, points: torch.Tensor) -> torch.Tensor:
        """The logits of all the pairs within each set of points."""
        return self(*torch.broadcast_tensors(points[..., :, None, :], points[..., None, :, :]))


def clusters(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Points near five places on a half circle, and which of them rank above which."""
    ranks = torch.randint(5, (count,))
    places = 0.5 * torch.stack([torch.sin(ranks * 0.8), torch.cos(ranks * 0.8)], 1)
    return places + 0.04 * torch.randn(count, 2), (ranks[:, None] > ranks).float()


def main() -> None:
    torch.manual_seed(0)
    (points, truth), (unseen, answers), decoder = clusters(60), clusters(200), Decoder()
    optimiser, consistency = torch.optim.Adam(decoder.parameters(), 0.02), ConsistencyLoss(THEORY)
    witnesses: list[list[list[float]]] = []
    for number in range(30):
        for _ in range(200):
            loss = nn.functional.binary_cross_entropy_with_logits(decoder.among(points), truth)
            if witnesses:
                # Points near the witnesses count too, or the fault would only move aside.
                near = torch.tensor(witnesses)[torch.randint(len(witnesses), (16,))]
                near = (near + torch.rand(16, 1, 1) * torch.randn_like(near) / 2).clamp(-1, 1)
                loss = loss + 30 * consistency({"greater": decoder.among(near)})
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        proof = congruo.prove(THEORY, decoder, epsilon=EPSILON, box=(-1, 1), width=2, logits=True)
        right = ((decoder.among(unseen) > 0) == answers).float().mean()
        worst = max(own.worst_q_bounds[0] for own in proof.sentences)
        print(f"Round {number}: {proof.verdict}, with a q of {worst:.3f} found, and {right:.1%} of unseen pairs right.")
        if proof:
            return
        # A witness of two points repeats one, so that all are sets of three.
        witnesses += [(list(own.witness.values()) * 3)[:3] for own in proof.sentences if own.verdict != "proved"]
    raise SystemExit("The decoder is not proved.")


if __name__ == "__main__":
    main()
