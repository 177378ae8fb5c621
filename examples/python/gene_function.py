"""Predicts the functions of yeast genes under a hierarchy, with and without the rules in training.

pip install scikit-learn torch
python gene_function.py FOLDER [NAME...], where the folder has files such as cellcycle_FUN.train.arff.gz.

Each run is kept in the current folder, so the script can be stopped and started again.
"""

import gzip
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import congruo
from congruo.torch import ExactLoss

WIDTH, DROPOUT, RATE, BATCH = 256, 0.5, 2e-3, 64
EPOCHS, SEEDS = range(10, 31, 5), range(1, 6)
ROOTS = {"GO0003674", "GO0005575", "GO0008150"}
"""Every gene has these three, so the published scores leave them out."""

Parents = dict[str, list[str]]


class Genes(NamedTuple):
    features: torch.Tensor
    truth: torch.Tensor


def read(path: Path) -> tuple[Genes, Parents]:
    """An ARFF file's genes, and the parents of each label."""
    header, body = gzip.decompress(path.read_bytes()).decode().split("@DATA")
    entries = header.split("hierarchical")[1].strip().split(",")

    # The Gene Ontology is listed as its edges, and FunCat as its paths.
    is_graph = entries[0].startswith("root/")
    parents: Parents = {}
    for entry in entries:
        parent, _, child = entry.rpartition("/")
        parents.setdefault(child if is_graph else entry, []).append(parent)
    parents = {label: own for label, own in parents.items() if label not in ROOTS}
    parents = {label: [parent for parent in own if parent in parents] for label, own in parents.items()}

    rows = [line.replace("?", "nan").split(",") for line in body.split()]
    columns = {label: column for column, label in enumerate(parents)}
    truth = np.zeros((len(rows), len(columns)), np.float32)
    for number, row in enumerate(rows):
        labels = set(row[-1].split("@")) - ROOTS
        while labels:
            truth[number, [columns[label] for label in labels]] = 1
            labels = {parent for label in labels for parent in parents[label]}
    return Genes(torch.tensor([list(map(float, row[:-1])) for row in rows]), torch.from_numpy(truth)), parents


def rules(parents: Parents) -> congruo.Theory:
    lines = [f'relation "{label}"/1' for label in parents]
    lines += [f'"{a} in {b}": "{a}"(x) -> "{b}"(x)' for a, own in parents.items() for b in own]
    return congruo.Theory("\n".join(lines))


def spanning_tree(parents: Parents, truth: torch.Tensor) -> Parents:
    """Each label with its rarest parent alone. A tree has a small circuit, and the Gene Ontology has none."""
    genes = dict(zip(parents, truth.sum(0).tolist(), strict=True))
    return {label: sorted(own, key=genes.__getitem__)[:1] for label, own in parents.items()}


def standardised(genes: Genes, known: Genes) -> torch.Tensor:
    centred = known.features - known.features.nanmean(0)
    return ((genes.features - known.features.nanmean(0)) / centred.square().nanmean(0).sqrt()).nan_to_num()


def prior(truth: torch.Tensor, tree: Parents | None) -> torch.Tensor:
    """The logits that give each label its share of the genes, by themselves or given the rules of a tree."""
    if tree is None:
        return truth.mean(0).logit(1e-4)
    columns = {label: column for column, label in enumerate(tree)}
    above = torch.tensor([columns[own[0]] if own else len(tree) for own in tree.values()])
    counts = torch.cat([truth.sum(0), torch.tensor([len(truth)])])
    shares = (counts[:-1] + 0.1) / (counts[above] + 1)

    # A true parent frees its children, which would count in its favour.
    freed = torch.zeros(len(counts)).index_add(0, above, (1 - shares).log())
    return shares.logit() + freed[:-1]


def train(genes: Genes, tree: Parents | None, seed: int) -> Iterator[nn.Module]:
    """The network after each epoch. With a tree, it learns the likelihood of the labels given that tree's rules."""
    torch.manual_seed(seed)
    features, labels = standardised(genes, genes), genes.truth.shape[1]
    network = nn.Sequential(
        *(nn.Linear(features.shape[1], WIDTH), nn.ReLU(), nn.Dropout(DROPOUT)),
        *(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(WIDTH, labels)),
    )
    network[-1].bias.data = prior(genes.truth, tree)
    exact = ExactLoss(rules(tree), labels=list(tree)) if tree else lambda logits: 0

    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98)).eval()
    while True:
        for batch in torch.randperm(len(features)).split(BATCH):
            logits = network(features[batch])
            fit = nn.functional.binary_cross_entropy_with_logits(logits, genes.truth[batch], reduction="sum")
            optimiser.zero_grad()
            (fit / len(batch) - exact(logits)).backward()
            optimiser.step()
            averaged.update_parameters(network)
        yield averaged


def precision(genes: Genes, scores: torch.Tensor) -> float:
    """The area under the micro-averaged precision-recall curve."""
    return float(average_precision_score(genes.truth.ravel(), scores.ravel()))


def matrix(beliefs: congruo.Beliefs, scores: torch.Tensor, parents: Parents) -> torch.Tensor:
    """A label that is in no rule keeps its score."""
    return torch.tensor(np.stack([beliefs.get(label, own) for label, own in zip(parents, scores.T, strict=True)], 1))


def projected(scores: torch.Tensor, parents: Parents, upward: bool) -> torch.Tensor:
    found = congruo.project(rules(parents), scores, labels=list(parents), upward=upward, budget=120)
    return matrix(found.beliefs, scores, parents)


def conditioned(logits: torch.Tensor, tree: Parents) -> torch.Tensor:
    return matrix(congruo.condition(rules(tree), logits, labels=list(tree), logits=True), logits.sigmoid(), tree)


def predictions(training: Genes, validation: Genes, test: Genes, tree: Parents | None) -> list[torch.Tensor]:
    """Each seed's test logits. The validation genes choose the number of epochs, and then join the training genes."""
    found = {}
    for epoch, network in zip(range(1, EPOCHS[-1] + 1), train(training, tree, 0), strict=False):
        if epoch in EPOCHS:
            logits = network(standardised(validation, training)).detach()
            found[epoch] = precision(validation, conditioned(logits, tree) if tree else logits)
    epochs = max(found, key=found.__getitem__)
    print(f"Validation scores by epoch: {found}", file=sys.stderr)

    known = Genes(*map(torch.cat, zip(training, validation, strict=True)))
    networks = [next(itertools.islice(train(known, tree, seed), epochs - 1, None)) for seed in SEEDS]
    return [network(standardised(test, known)).detach() for network in networks]


def main(folder: Path, name: str) -> None:
    (training, parents), (validation, _), (test, _) = (
        read(folder / f"{name}.{part}.arff.gz") for part in ("train", "valid", "test")
    )
    tree = spanning_tree(parents, training.truth)

    def logits(kind: str) -> list[torch.Tensor]:
        kept = Path(f"{name}.{kind}.pt")
        if not kept.exists():
            torch.save(predictions(training, validation, test, tree if kind == "exact" else None), kept)
        return torch.load(kept)

    methods = {
        "As predicted": ("plain", torch.sigmoid),
        "Parents raised": ("plain", lambda own: projected(own.sigmoid(), parents, True)),
        "Trained and conditioned": ("exact", lambda own: projected(conditioned(own, tree), parents, True)),
        "Projected": ("plain", lambda own: projected(own.sigmoid(), parents, False)),
        "Conditioned": ("plain", lambda own: projected(conditioned(own, tree), parents, True)),
    }
    for method, (kind, scores) in methods.items():
        found = [precision(test, scores(own)) for own in logits(kind)]
        print(f"| {name} | {method} | {np.mean(found):.4f} ± {np.std(found, ddof=1):.4f} |", flush=True)

    report = congruo.check(rules(parents), logits("plain")[0], labels=list(parents), logits=True, unavoidable=True)
    print(f"The first network puts a child above its parent {sum(own.incoherent for own in report.sentences):,} times.")


if __name__ == "__main__":
    for name in sys.argv[2:] or ("cellcycle_FUN", "eisen_FUN", "cellcycle_GO"):
        main(Path(sys.argv[1]), name)
