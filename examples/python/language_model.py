"""Ask a language model to compare things in pairs, and measure how far its answers are from any order.

pip install torch transformers sentencepiece
"""

import sys

import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import congruo

MODEL = sys.argv[1] if len(sys.argv) > 1 else "google/flan-t5-base"
# From the lightest to the heaviest.
ANIMALS = np.array(
    ["ant", "bee", "mouse", "rat", "cat", "fox", "wolf", "lion", "horse", "giraffe", "elephant", "whale"]
)
THEORY = congruo.Theory("""
    swap: forall a, b where a != b. heavier(a, b) xor heavier(b, a)
    transitive: forall a, b, c where a != b & b != c & a != c. heavier(a, b) & heavier(b, c) -> heavier(a, c)
""")

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForSeq2SeqLM.from_pretrained(MODEL).eval()


def heavier(first: np.ndarray, second: np.ndarray) -> torch.Tensor:
    """The log-odds that the model answers with the first animal and not the second."""
    questions = [f"Which animal is heavier: {a} or {b}?" for a, b in zip(first, second, strict=True)]
    inputs = tokenizer(questions, return_tensors="pt", padding=True)
    encoded = model.get_encoder()(**inputs)

    def ln_probability(answers: np.ndarray) -> torch.Tensor:
        labels = tokenizer(answers.tolist(), return_tensors="pt", padding=True)
        scores = model(encoder_outputs=encoded, attention_mask=inputs.attention_mask, labels=labels.input_ids).logits
        return (scores.log_softmax(-1).gather(-1, labels.input_ids[..., None])[..., 0] * labels.attention_mask).sum(-1)

    return ln_probability(first) - ln_probability(second)


def accuracy(beliefs: congruo.Beliefs) -> float:
    rows, columns = np.indices(beliefs["heavier"].shape)
    return float(((beliefs["heavier"] >= 0.5) == (rows > columns))[rows != columns].mean())


def main() -> None:
    # Any array with a row for each object serves as embeddings, so the decoder can be handed the names themselves.
    answers = congruo.read(
        THEORY, {"heavier": heavier}, embeddings=ANIMALS, objects=ANIMALS, logits=True, batch_size=48
    )
    audit, nearest = congruo.check(THEORY, answers), congruo.repair(THEORY, answers)
    transitive, pairs = audit.sentence("transitive"), len(ANIMALS) * (len(ANIMALS) - 1) // 2
    print(f"{audit}\nworst: {transitive.worst[0].atoms}\n")
    wins = nearest.world["heavier"].sum(1) - nearest.world["heavier"].diagonal()
    print("The likeliest order, heaviest first:", *ANIMALS[np.argsort(-wins)])
    print(
        f"{MODEL} changes its verdict on {audit.sentence('swap').violations // 2} of {pairs} pairs when the two are "
        f"swapped, and breaks transitivity in {transitive.violations} of {transitive.premise.holds} chains.\n"
        f"To reach its likeliest order{'' if nearest.optimal else ' that was found'}, {nearest.flips} of its "
        f"{2 * pairs} answers must flip.\n"
        f"That takes its accuracy from {accuracy(answers):.0%} to {accuracy(nearest.world):.0%}."
    )


if __name__ == "__main__":
    main()
