"""Decoders as people write them in PyTorch. Each takes a width, and gives the logit of a pair of points."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Pair(nn.Module):
    """`function` gets the two points, and then each part: a layer, or the shape of a parameter."""

    def __init__(self, function: Callable[..., Tensor], *parts: nn.Module | tuple[int, ...]) -> None:
        super().__init__()
        self.function = function
        self.parts = nn.ParameterList(
            part if isinstance(part, nn.Module) else torch.randn(part) / part[-1] ** 0.5 for part in parts
        )

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return self.function(a, b, *self.parts)


def network(*widths: int, between: Callable[[int], list[nn.Module]]) -> nn.Module:
    layers = [[nn.Linear(before, after), *between(after)] for before, after in itertools.pairwise(widths)]
    return nn.Sequential(*itertools.chain(*layers), nn.Linear(widths[-1], 1))


def joined(width: int, *hidden: int, between: Callable[[int], list[nn.Module]]) -> Pair:
    return Pair(lambda a, b, net: net(torch.cat([a, b], -1)), network(2 * width, *hidden, between=between))


def ranknet(width: int, activation: type[nn.Module]) -> Pair:
    return Pair(lambda a, b, score: score(a) - score(b), network(width, 32, 16, between=lambda _: [activation()]))


def complex_(a: Tensor, b: Tensor, relation: Tensor) -> Tensor:
    (a_re, a_im), (b_re, b_im), (re, im) = (x.chunk(2, -1) for x in (a, b, relation))
    return (re * (a_re * b_re + a_im * b_im) + im * (a_re * b_im - a_im * b_re)).sum(-1)


def rotate(a: Tensor, b: Tensor, phase: Tensor) -> Tensor:
    (a_re, a_im), (b_re, b_im) = (x.split(len(phase), -1) for x in (a, b))
    re, im = (3 * phase).cos(), (3 * phase).sin()
    return 2 - torch.stack([a_re * re - a_im * im - b_re, a_re * im + a_im * re - b_im]).norm(dim=0).sum(-1)


def transh(a: Tensor, b: Tensor, normal: Tensor, shift: Tensor) -> Tensor:
    normal = functional.normalize(normal, dim=-1)
    head, tail = (x - (x * normal).sum(-1, keepdim=True) * normal for x in (a, b))
    return 1 - (head + shift - tail).pow(2).sum(-1)


def boxes(a: Tensor, b: Tensor) -> Tensor:
    (a_centre, a_size), (b_centre, b_size) = (x.chunk(2, -1) for x in (a, b))
    spill = (a_centre - b_centre).abs() + functional.softplus(a_size) - functional.softplus(b_size)
    return 2 - 4 * spill.clamp(min=0).amax(-1)


def attention(a: Tensor, b: Tensor, embed: nn.Module, block: nn.Module, head: nn.Module) -> Tensor:
    tokens = embed(torch.stack([a, b], 1))
    return head((tokens + block(tokens, tokens, tokens, need_weights=False)[0]).flatten(1))


ZOO: dict[str, Callable[[int], nn.Module]] = {
    "TransE": lambda d: Pair(lambda a, b, r: 1 - (a + r - b).norm(p=1, dim=-1), (d,)),
    "TransH": lambda d: Pair(transh, (d,), (d,)),
    "DistMult": lambda d: Pair(lambda a, b, r: torch.einsum("nd,d,nd->n", a, r, b), (d,)),
    "ComplEx": lambda d: Pair(complex_, (d,)),
    "RotatE": lambda d: Pair(rotate, (d // 2,)),
    "TorusE": lambda d: Pair(lambda a, b, r: (a + r - b).cos().mean(-1) * 4 - 3 + (a - b).sin().mean(-1), (d,)),
    "RESCAL": lambda d: Pair(lambda a, b, m: torch.einsum("ni,ij,nj->n", a, m, b), (d, d)),
    "bilinear": lambda d: Pair(lambda a, b, layer: layer(a, b), nn.Bilinear(d, d, 1)),
    "cosine": lambda d: Pair(lambda a, b, f: 4 * functional.cosine_similarity(f(a), f(b)), nn.Linear(d, 8)),
    "distance": lambda d: Pair(lambda a, b: 1 - functional.pairwise_distance(a, b)),
    "order": lambda d: Pair(lambda a, b: 1 - (b - a).clamp(min=0).sum(-1)),
    "order by where": lambda d: Pair(lambda a, b: 1 - torch.where(b > a, (b - a) ** 2, 0.0).sum(-1)),
    "boxes": lambda d: Pair(boxes),
    "RankNet": lambda d: ranknet(d, nn.ReLU),
    "RankNet, SiLU": lambda d: ranknet(d, nn.SiLU),
    "ReLU, dropout": lambda d: joined(d, 32, between=lambda _: [nn.ReLU(), nn.Dropout(0.2)]),
    "ELU": lambda d: joined(d, 32, between=lambda _: [nn.ELU()]),
    "Mish, hard swish": lambda d: joined(d, 16, between=lambda _: [nn.Mish(), nn.Hardswish()]),
    "GELU": lambda d: joined(d, 32, 16, between=lambda _: [nn.GELU()]),
    "GELU, layer norm": lambda d: joined(d, 32, between=lambda width: [nn.LayerNorm(width), nn.GELU("tanh")]),
    "attention": lambda d: Pair(
        attention, nn.Linear(d, 8), nn.MultiheadAttention(8, 2, batch_first=True), nn.Linear(16, 1)
    ),
}


def make(name: str, width: int) -> nn.Module:
    torch.manual_seed(0)
    return ZOO[name](width).eval()


def export(module: nn.Module, width: int, path: Path, dynamo: bool) -> Path:
    """With the exporter's own defaults, and the batch size left open."""
    pair = torch.ones(3, width), torch.zeros(3, width)
    names: dict[str, Any] = {"input_names": ["a", "b"], "output_names": ["G"]}
    axes = {"dynamic_shapes": [{0: "n"}] * 2} if dynamo else {"dynamic_axes": {name: {0: "n"} for name in "abG"}}
    # The search for the best order of an einsum would fix the batch size.
    with warnings.catch_warnings(action="ignore"), torch.backends.opt_einsum.flags(enabled=False):
        torch.onnx.export(module, pair, path, dynamo=dynamo, verbose=False, **names, **axes)
    return path
