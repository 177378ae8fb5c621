"""The recipes of docs/jobs.md as they are printed, and their scripts, with tiny stand-ins for the models."""

import importlib.util
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import congruo

ROOT = Path(__file__).resolve().parents[2]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def recipe(title, **scope):
    """Runs the code under this heading, and gives its variables."""
    page = (ROOT / "docs" / "jobs.md").read_text(encoding="utf-8")
    exec(re.search(f"## {title}\n.*?```python\n(.*?)```", page, re.DOTALL)[1], scope)
    return SimpleNamespace(**scope)


def script(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / "examples" / "python" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def shared(name):
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.exists():
        pytest.skip(f"{folder} is missing")
    return folder


def test_named_entities(monkeypatch):
    logits = (torch.randn(2, 7, 5) + torch.tensor([0, 0, 2, 0, 0])).requires_grad_()
    pieces = [[None, 0, 1, 1, 2, 3, None], [None, 0, 0, 1, None, None, None]]

    class Batch(dict):
        word_ids = pieces.__getitem__

    def model():
        return SimpleNamespace(logits=logits)

    model.config = SimpleNamespace(id2label=dict(enumerate(TAGS)))
    library = SimpleNamespace(
        AutoModelForTokenClassification=SimpleNamespace(from_pretrained=lambda name: model),
        AutoTokenizer=SimpleNamespace(from_pretrained=lambda name: lambda texts, **options: Batch()),
    )
    monkeypatch.setitem(sys.modules, "transformers", library)
    found = recipe("Named entities", texts=["first", "second"])

    words = logits.detach().numpy()[[[0], [1]], [[1, 2, 4, 5], [1, 3, 0, 0]]]
    best = script("named_entities").viterbi(TAGS, words, np.array([4, 2]))
    assert found.report.violations > 0
    assert found.tags.tag.tolist() == [TAGS[tag] for tag in [*best[0], *best[1, :2]]]
    assert logits.grad.any(-1).tolist() == found.first_pieces


def test_decoding_equals_viterbi():
    entities, random = script("named_entities"), np.random.default_rng(0)
    logits, lengths = random.normal(size=(12, 9, 5)), random.integers(1, 10, 12)
    decoded = entities.decode(congruo.Theory.of_tags(TAGS), logits, lengths)
    np.testing.assert_array_equal(decoded, entities.viterbi(TAGS, logits, lengths))
    np.testing.assert_array_equal(decoded, entities.viterbi_each(TAGS, logits, lengths))


def test_spans_are_read_and_scored():
    entities = script("named_entities")
    text = '<b_enamex type="PERSON">Ann Lee<e_enamex> left <b_enamex type="LOCATION">Oslo<e_enamex>.'
    assert [tag for _, tag in entities.tagged(text)] == ["B-PER", "I-PER", "O", "B-LOC", "O"]
    assert entities.spans([[1, 2, 4, 0, 2, 1, 2]], [6], TAGS) == {
        (0, 0, 2, "PER"),
        (0, 2, 3, "LOC"),
        (0, 4, 5, "PER"),
        (0, 5, 6, "PER"),
    }


def test_record_linkage():
    pairs = [("ann", "anne", 1.0), ("anne", "annie", 0.8), ("annie", "bo", 0.6), ("ann", "bo", 0.0)]
    pd.DataFrame(pairs, columns=["left", "right", "match_probability"]).to_parquet("pairs.parquet")
    clusters = recipe("Record linkage").clusters
    assert sorted(clusters.groupby("cluster").object.agg(sorted)) == [["ann", "anne", "annie"], ["bo"]]
    congruo.repair("clustering", "pairs.parquet", clamp=1e-9, clusters="clusters.parquet")
    assert pd.read_parquet("clusters.parquet").equals(clusters)


def test_a_language_models_beliefs():
    answers = pd.DataFrame({"entity": "owl", "fact": ["animal", "bird", "plant"], "logit": [-0.5, 3, 0.4]})
    implies = pd.DataFrame({"source": ["bird", "bird"], "target": ["animal", "winged"]})
    excludes = pd.DataFrame({"source": ["animal"], "target": ["plant"]})
    found = recipe("A language model's beliefs", answers=answers, implies=implies, excludes=excludes)

    assert found.report.violations == 1
    assert found.likeliest.to_dict("list") == {"Entity": ["owl"] * 3, "Fact": list(answers.fact), "holds": [1, 1, 0]}
    for animal, bird, plant in (found.nearest.holds, found.conditioned.holds):
        assert 0.5 < bird <= animal + 1e-6 and animal + plant <= 1 + 1e-6


def test_beliefbanks_own_answers_are_consistent():
    bank, folder = script("beliefbank"), shared("beliefbank")
    asked = bank.questions(folder, "calibration").query("entity == 'albatross'")
    assert asked.question.iloc[0] == "Yes or no? Is an albatross a bird?"

    answered = asked.assign(logit=4 * asked.truth - 2)
    beliefs = bank.repaired(answered, bank.constraints(folder), "As answered", 0)
    assert bank.f1(answered, beliefs) == bank.consistency(beliefs) == 1


def test_gene_function():
    Path("hierarchy.csv").write_text("parent,child\ntransport,ions\ntransport,sugars\n")
    labels, truth = ["ions", "transport", "sugars"], torch.tensor([[1.0, 1, 0], [0, 0, 0]])
    logits = torch.tensor([[2.0, -1, 0], [-1, 1, -2]], requires_grad=True)
    found = recipe("Gene function under a hierarchy", network=torch.clone, features=logits, labels=labels, truth=truth)
    np.testing.assert_allclose(found.raised.transport, logits.detach().sigmoid().amax(1), rtol=1e-6)

    worlds = torch.tensor([[0.0, 0, 0], [0, 1, 0], [1, 1, 0], [0, 1, 1], [1, 1, 1]])
    marginals = (logits @ worlds.T).softmax(1) @ worlds
    torch.testing.assert_close(found.scores, marginals)
    torch.testing.assert_close(logits.grad, marginals - truth)


def test_training_starts_from_each_labels_share_of_the_genes():
    genes = script("gene_function")
    truth = torch.tensor([[1.0, 1, 1], [1, 1, 0], [1, 0, 0], [0, 0, 0]]).repeat(100, 1)
    tree = genes.spanning_tree({"a": [], "b": ["a"], "c": ["a", "b"]}, truth)
    assert tree == {"a": [], "b": ["a"], "c": ["b"]}
    torch.testing.assert_close(
        genes.conditioned(genes.prior(truth, tree)[None], tree)[0].float(), truth.mean(0), atol=0.01, rtol=0
    )


def test_the_genes_have_their_labels_ancestors():
    genes, parents = script("gene_function").read(shared("hmc") / "eisen_FUN.valid.arff.gz")
    columns = dict(zip(parents, genes.truth.T, strict=True))
    assert genes.features.shape[1] == 79 and len(parents) == 461
    assert columns["01/01/03"].any() and (columns["01/01/03"] <= columns["01"]).all()


def test_sums_of_long_numbers():
    logits, sums = torch.randn(3, 2, 2, 10, dtype=torch.float64), [7, 100, 153]
    totals = torch.tensor([[total % 10, total // 10 % 10, total // 100] for total in sums])

    # The probability of each number from 0 to 99, on each side.
    p = logits.softmax(-1)
    numbers = (p[:, :, 1, :, None] * p[:, :, 0, None, :]).flatten(2).numpy()
    expected = -np.mean([np.log(np.convolve(*sides)[total]) for sides, total in zip(numbers, sums, strict=True)])
    assert recipe("Sums of long numbers", logits=logits, totals=totals).surprise.item() == pytest.approx(expected)

    addition = script("mnist_long_addition")
    assert addition.ExactLoss(addition.THEORY)(addition.inputs(logits, totals)).item() == pytest.approx(expected)
    assert addition.added(torch.tensor([[[9, 7], [4, 7]]])).tolist() == [[3, 5, 1]]
