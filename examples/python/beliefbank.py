"""Asks a language model BeliefBank's questions, and scores each kind of repair of its answers.

pip install pandas torch transformers sentencepiece
python beliefbank.py FOLDER, where the folder has BeliefBank's four .json.gz files.

The answers are kept in the current folder, so a second run asks nothing.
"""

import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import congruo

MODEL = "google/flan-t5-base"
THEORY = congruo.Theory("""
    sort Entity, Fact
    relation holds(Entity, Fact)
    given implies(Fact, Fact), excludes(Fact, Fact)
    implication: forall e, a, b where implies(a, b). holds(e, a) -> holds(e, b)
    exclusion:   forall e, a, b where excludes(a, b). holds(e, a) -> !holds(e, b)
""")
REPAIRS: dict[str, Callable[[congruo.Beliefs], congruo.Beliefs]] = {
    "As answered": lambda beliefs: beliefs,
    "`repair`": lambda beliefs: congruo.repair(THEORY, beliefs).world,
    "`project`": lambda beliefs: congruo.project(THEORY, beliefs).beliefs,
    "`condition`": lambda beliefs: congruo.condition(THEORY, beliefs),
}
STRIDES = {"calibration": 1, "silver": 2}
"""Every second test entity is asked about, which takes about six minutes on one core."""
SHIFTS = [step / 8 for step in range(-2, 17)]


def load(folder: Path, name: str) -> Any:
    return json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes()))


def constraints(folder: Path) -> dict[str, pd.DataFrame]:
    """The links that point forward. The others are weak hints, from a class to one of its kinds."""
    links = pd.DataFrame(load(folder, "constraints_v2")["links"]).query("direction == 'forward'")
    kinds = {"implies": "yes_yes", "excludes": "yes_no"}
    return {name: links.loc[links.weight == kind, ["source", "target"]] for name, kind in kinds.items()}


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def questions(folder: Path, part: str) -> pd.DataFrame:
    templates, rows = load(folder, "templates"), []
    for entity, facts in list(load(folder, f"{part}_facts").items())[:: STRIDES[part]]:
        for fact, answer in facts.items():
            relation, target = fact.replace("_", " ").split(",", 1)
            template = templates[relation]["simple_question"].replace("(a/an) {Y}", with_article(target))
            question = template.format(X=with_article(entity), Y=target)
            rows.append((entity, fact, f"Yes or no? {question}", answer == "yes"))
    return pd.DataFrame(rows, columns=["entity", "fact", "question", "truth"])


@torch.inference_mode()
def ask(texts: pd.Series) -> pd.Series:
    """The log-odds of "yes" against "no", as the first word of each answer."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL).eval()
    yes, no = (tokenizer(word).input_ids[0] for word in ("yes", "no"))

    # Questions of one length need no padding.
    found = pd.Series(0.0, texts.index)
    lengths = pd.Series(map(len, tokenizer(texts.tolist()).input_ids), texts.index)
    for _, batch in texts.groupby([lengths, lengths.groupby(lengths).cumcount() // 128]):
        start = torch.full((len(batch), 1), model.config.decoder_start_token_id)
        scores = model(**tokenizer(batch.tolist(), return_tensors="pt"), decoder_input_ids=start).logits[:, 0]
        found[batch.index] = (scores[:, yes] - scores[:, no]).numpy()
    return found


def answers(folder: Path, part: str) -> pd.DataFrame:
    kept = Path(f"{part}_answers.csv")
    if not kept.exists():
        asked = questions(folder, part)
        asked.assign(logit=ask(asked.question)).to_csv(kept, index=False)
    return pd.read_csv(kept)


def repaired(answered: pd.DataFrame, links: dict[str, pd.DataFrame], kind: str, shift: float) -> congruo.Beliefs:
    shifted = answered[["entity", "fact"]].assign(logit=answered.logit + shift)
    return REPAIRS[kind](congruo.read(THEORY, {"holds": shifted, **links}, missing="skip"))


def f1(answered: pd.DataFrame, beliefs: congruo.Beliefs) -> float:
    """Of the answer "yes"."""
    table = answered.merge(beliefs.to_pandas(), left_on=["entity", "fact"], right_on=["Entity", "Fact"])
    believed = table.holds >= 0.5
    return 2 * (believed & table.truth).sum() / (believed.sum() + table.truth.sum())


def consistency(beliefs: congruo.Beliefs) -> float:
    """The share of the constraints that hold, among those whose premise is believed."""
    sentences = congruo.check(THEORY, beliefs).sentences
    return 1 - sum(own.violations for own in sentences) / sum(own.premise.holds for own in sentences)


def main(folder: Path) -> None:
    links, calibration, test = constraints(folder), answers(folder, "calibration"), answers(folder, "silver")
    print("| Beliefs | F1 | Consistency | Shift | F1, shifted | Consistency, shifted |")
    for kind in REPAIRS:
        shift = max(SHIFTS, key=lambda shift: f1(calibration, repaired(calibration, links, kind, shift)))
        found = [repaired(test, links, kind, own) for own in (0, shift)]
        plain, shifted = (f"{f1(test, own):.3f} | {consistency(own):.1%}" for own in found)
        print(f"| {kind} | {plain} | {shift:+} | {shifted} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
