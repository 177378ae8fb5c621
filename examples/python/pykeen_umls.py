"""Audit a knowledge-graph model against an ontology, then train it with the ontology's loss.

pip install pykeen
"""

import gc
import logging
from pathlib import Path

import torch
from pykeen.datasets import UMLS
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop

import congruo
from congruo.torch import ConsistencyLoss

THEORY = congruo.Theory(Path(__file__).with_name("umls.thy"))
DATA = UMLS()
SEEDS, EPOCHS = (0, 1, 2), 30
ADAM = {"lr": 0.05, "weight_decay": 5e-5}
# The loss is a mean over all triples of entities, of which few meet a rule's premise.
STRENGTH = 10.0


def logits(model: ComplEx) -> dict[str, torch.Tensor]:
    """The score of every pair of entities, for each relation of the theory."""
    heads = torch.arange(DATA.num_entities)
    return {
        relation.name: model.score_t(
            torch.stack([heads, torch.full_like(heads, DATA.relation_to_id[relation.name])], 1)
        )
        for relation in THEORY.relations
    }


class ConsistentComplEx(ComplEx):
    """PyKEEN adds this term to the loss of every batch."""

    consistency = ConsistencyLoss(THEORY)

    def collect_regularization_term(self) -> torch.Tensor:
        return super().collect_regularization_term() + STRENGTH * self.consistency(logits(self))


def train(kind: type[ComplEx], seed: int) -> ComplEx:
    # Binary cross-entropy makes the scores logits.
    model = kind(
        triples_factory=DATA.training,
        embedding_dim=32,
        loss="bcewithlogits",
        regularizer=None,
        entity_initializer="xavier_normal",
        relation_initializer="xavier_normal",
        random_seed=seed,
    )
    loop = LCWATrainingLoop(model=model, triples_factory=DATA.training, optimizer_kwargs=ADAM)
    loop.train(DATA.training, num_epochs=EPOCHS, batch_size=64, use_tqdm=False)
    return model.eval()


def mrr(model: ComplEx) -> float:
    known = [DATA.training.mapped_triples, DATA.validation.mapped_triples]
    results = RankBasedEvaluator().evaluate(
        model, DATA.testing.mapped_triples, additional_filter_triples=known, batch_size=256, use_tqdm=False
    )
    return results.get_metric("tail.realistic.mrr")


def main() -> None:
    logging.getLogger("pykeen").setLevel(logging.ERROR)
    # PyKEEN collects garbage after every epoch, which here would take longer than the epoch.
    gc.freeze()
    names = sorted(DATA.entity_to_id, key=DATA.entity_to_id.get)
    means = []
    for kind in (ComplEx, ConsistentComplEx):
        runs = []
        for seed in SEEDS:
            model = train(kind, seed)
            audit = congruo.check(THEORY, logits(model), logits=True, objects=names)
            runs.append((audit.violations, mrr(model)))
            print(f"{kind.__name__}, seed {seed}: {audit.violations:,} violations, MRR {runs[-1][1]:.3f}")
        print(f"\n{audit}\nworst: {audit.sentence('isa_transitive').worst[0].atoms}\n")
        means.append(torch.tensor(runs).mean(0).tolist())
    (before, mrr_before), (after, mrr_after) = means
    print(
        f"With the loss, violations go from {before:,.0f} to {after:,.0f}, and the filtered tail MRR "
        f"from {mrr_before:.3f} to {mrr_after:.3f} (means of {len(SEEDS)} seeds)."
    )


if __name__ == "__main__":
    main()
