"""Checks, decodes and trains the BIO tags of dslim/bert-base-NER on newswire.

pip install torch transformers
python named_entities.py FOLDER, where the folder is NLTK's corpus `ieer`.

The encoder's outputs are kept in the current folder, so a second run does not need the model.
"""

import copy
import functools
import itertools
import re
import sys
import timeit
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import congruo
from congruo.torch import ExactLoss

MODEL = "dslim/bert-base-NER"
KINDS = {"PERSON": "PER", "ORGANIZATION": "ORG", "LOCATION": "LOC"}
PIECE = re.compile(r"<[^>]*>|\w+|\S")
LABELLED, STEPS, BATCH, SEEDS = 30, 100, 16, range(1, 6)
RATES, WEIGHTS = (1e-3, 3e-3), (0.01, 0.1, 1.0)


class Paragraphs(NamedTuple):
    """A padded batch."""

    vectors: torch.Tensor
    """The encoder's output at the first piece of each word."""
    tags: torch.Tensor
    """-100 at the padding."""
    lengths: torch.Tensor

    def take(self, items: torch.Tensor) -> "Paragraphs":
        longest = self.lengths[items].max()
        return Paragraphs(self.vectors[items, :longest], self.tags[items, :longest], self.lengths[items])


def tagged(text: str) -> list[tuple[str, str]]:
    """The words of some marked-up text, each with its tag."""
    words, tag = [], "O"
    for piece in PIECE.findall(text):
        if found := re.match(r'<b_enamex type="(\w+)"', piece):
            tag = f"B-{KINDS[found[1]]}"
        elif piece == "<e_enamex>":
            tag = "O"
        elif not piece.startswith("<"):
            words.append((piece, tag))
            tag = tag.replace("B-", "I-")
    return words


def articles(folder: Path) -> list[list[list[tuple[str, str]]]]:
    """Each article's paragraphs, which in newswire are a sentence or a few."""
    text = "".join(path.read_text() for path in sorted(folder.glob("*_199*")))
    bodies = re.findall(r"<TEXT>(.*?)</TEXT>", re.sub(r"(?s)<ANNOTATION>.*?</ANNOTATION>", "", text), re.DOTALL)
    return [[words for part in body.split("\n\t") if (words := tagged(part))] for body in bodies]


@torch.no_grad()
def encode(folder: Path) -> dict[str, Any]:
    """The model's labels and last layer, and that layer's input for each article."""
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForTokenClassification.from_pretrained(MODEL)

    def encoded(paragraph: list[tuple[str, str]]) -> tuple[torch.Tensor, list[str]]:
        inputs = tokenizer(
            [word for word, _ in paragraph], is_split_into_words=True, truncation=True, return_tensors="pt"
        )
        pieces = inputs.word_ids()
        kept = sorted(set(pieces) - {None})
        vectors = model.bert(**inputs).last_hidden_state[0, [pieces.index(word) for word in kept]]
        return vectors, [paragraph[word][1] for word in kept]

    found = [[encoded(paragraph) for paragraph in article] for article in articles(folder)]
    return {"labels": model.config.id2label, "head": model.classifier.state_dict(), "articles": found}


def padded(chosen: Sequence[Sequence[tuple[torch.Tensor, list[str]]]], labels: list[str]) -> Paragraphs:
    vectors = [own for article in chosen for own, _ in article]
    tags = [torch.tensor(list(map(labels.index, own))) for article in chosen for _, own in article]
    return Paragraphs(pad_sequence(vectors, True), pad_sequence(tags, True, -100), torch.tensor(list(map(len, tags))))


def decode(theory: congruo.Theory, logits: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    return congruo.repair(theory, {"tag": logits}, logits=True, lengths=lengths).world["tag"].argmax(-1)


def transitions(labels: list[str]) -> NDArray[Any]:
    """The score of each tag after each other."""
    return np.array([[0 if b[0] != "I" or a[1:] == b[1:] else -np.inf for a in labels] for b in labels])


def viterbi(labels: list[str], logits: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """The peer: constrained Viterbi over a whole batch at once. It gives 0 at the padding."""
    moves = transitions(labels)
    best, before = logits[:, 0] + moves[:, labels.index("O")], []
    for position in range(1, lengths.max()):
        live = np.flatnonzero(lengths > position)
        paths = best[live, None, :] + moves
        before.append((position, live, paths.argmax(2)))
        best[live] = paths.max(2) + logits[live, position]

    tags = np.zeros(logits.shape[:2], int)
    tags[np.arange(len(tags)), lengths - 1] = best.argmax(1)
    for position, live, pointers in reversed(before):
        tags[live, position - 1] = pointers[np.arange(len(live)), tags[live, position]]
    return tags


def viterbi_each(labels: list[str], logits: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """The same, as it is more often written: for one sequence at a time."""
    moves = transitions(labels)
    tags = np.zeros(logits.shape[:2], int)
    for scores, length, found in zip(logits, lengths, tags, strict=True):
        best, before = scores[0] + moves[:, labels.index("O")], []
        for own in scores[1:length]:
            paths = best + moves
            before.append(paths.argmax(1))
            best = paths.max(1) + own

        found[length - 1] = best.argmax()
        for position in reversed(range(length - 1)):
            found[position] = before[position][found[position + 1]]
    return tags


def spans(tags: NDArray[Any], lengths: NDArray[Any], labels: list[str]) -> set[tuple[int, int, int, str]]:
    """As CoNLL's scorer reads them: a stray I begins a span. The corpus has no MISC, so those are left out."""
    found = set()
    for item, (row, length) in enumerate(zip(tags, lengths, strict=True)):
        names, start = [labels[tag] for tag in row[:length]], 0
        for end, name in enumerate([*names[1:], "O"], 1):
            if name != f"I-{names[start][2:]}":
                found.add((item, start, end, names[start][2:]))
                start = end
    return {span for span in found if span[3] in KINDS.values()}


@torch.no_grad()
def score(head: nn.Module, data: Paragraphs, labels: list[str]) -> tuple[float, float, float]:
    """The violations and the F1 of the likeliest tags, and the F1 of the decoded ones."""
    theory, logits, lengths = congruo.Theory.of_tags(labels), head(data.vectors).numpy(), data.lengths.numpy()
    wanted = spans(data.tags.numpy(), lengths, labels)

    def f1(tags: NDArray[Any]) -> float:
        found = spans(tags, lengths, labels)
        return 2 * len(found & wanted) / (len(found) + len(wanted))

    violations = congruo.check(theory, {"tag": logits}, logits=True, lengths=lengths).violations
    return violations, f1(logits.argmax(-1)), f1(decode(theory, logits, lengths))


def train(head: nn.Module, data: Paragraphs, exact: ExactLoss, rate: float, weight: float, seed: int) -> nn.Module:
    """Trains a copy of the last layer on the tags of a few paragraphs, and on the rules in all of them."""
    torch.manual_seed(seed)
    head, labelled = copy.deepcopy(head), data.take(torch.randperm(len(data.tags))[:LABELLED])
    optimiser = torch.optim.Adam(head.parameters(), rate)
    for _ in range(STEPS):
        loss = nn.functional.cross_entropy(head(labelled.vectors).mT, labelled.tags, reduction="sum") / LABELLED
        if weight:
            others = data.take(torch.randint(len(data.tags), (BATCH,)))
            loss = loss + weight * exact({"tag": head(others.vectors)}, lengths=others.lengths)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return head


def race(logits: NDArray[Any], lengths: NDArray[Any], labels: list[str]) -> None:
    decoders = {
        "`repair`": functools.partial(decode, congruo.Theory.of_tags(labels), logits, lengths),
        "Viterbi, one at a time": functools.partial(viterbi_each, labels, logits, lengths),
        "Viterbi, all at once": functools.partial(viterbi, labels, logits, lengths),
    }
    ours, *theirs = (decoder() for decoder in decoders.values())
    equal = np.all([(ours == own).all(1) for own in theirs], 0).sum()
    print(f"The decoders agree on {equal:,} of {len(lengths):,} paragraphs, which have {lengths.sum():,} words.")

    seconds = np.min([[timeit.timeit(decoder, number=1) for decoder in decoders.values()] for _ in range(7)], 0)
    print(*(f"| {name} | {own * 1000:.0f} ms |" for name, own in zip(decoders, seconds, strict=True)), sep="\n")


def main(folder: Path) -> None:
    kept = Path("ieer.pt")
    if not kept.exists():
        torch.save(encode(folder), kept)
    saved = torch.load(kept)
    labels = [label for _, label in sorted(saved["labels"].items())]
    head = nn.Linear(*saved["head"]["weight"].shape[::-1])
    head.load_state_dict(saved["head"])

    whole = padded(saved["articles"], labels)
    race(head(whole.vectors).detach().numpy(), whole.lengths.numpy(), labels)

    training, validation, test = (padded(saved["articles"][part::3], labels) for part in range(3))
    trained = functools.partial(train, head, training, ExactLoss(congruo.Theory.of_tags(labels)))
    row = "| {} | {:.1f} | {:.3f} | {:.3f} |".format
    print(f"On {len(test.tags)} test paragraphs:\n| Last layer | Violations | F1 | F1, decoded |")
    print(row("As published", *score(head, test, labels)))
    for weights in ((0.0,), WEIGHTS):
        settings = itertools.product(RATES, weights)
        rate, weight = max(settings, key=lambda own: score(trained(*own, 0), validation, labels)[1])
        found = np.array([score(trained(rate, weight, seed), test, labels) for seed in SEEDS])
        print(row(f"Rate {rate}, weight {weight}", *found.mean(0)), row("±", *found.std(0, ddof=1)), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
