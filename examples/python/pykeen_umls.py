"""Audit a knowledge-graph model against an ontology, then train it with the ontology's loss.

pip install pykeen
"""

import collections
import gc
import itertools
import logging
from pathlib import Path

import numpy as np
import torch
from pykeen.datasets import UMLS
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.triples import TriplesFactory

import congruo
from congruo.torch import ConsistencyLoss

THEORY = congruo.Theory(Path(__file__).with_name("umls.thy"))
DATA = UMLS()
SEEDS, EPOCHS = range(1, 6), 30
# Settings are chosen by validation MRR with seed 0. The test triples are used only after that.
ADAMS = [{"lr": rate, "weight_decay": decay} for rate in (0.02, 0.05) for decay in (1e-5, 5e-5)]
# The loss is a mean over all triples of entities, of which few meet a rule's premise.
STRENGTHS = (1.0, 10.0, 100.0)
NAMES = sorted(DATA.entity_to_id, key=DATA.entity_to_id.get)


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

    consistency, strength = ConsistencyLoss(THEORY), 0.0

    def collect_regularization_term(self) -> torch.Tensor:
        term = super().collect_regularization_term()
        return term + self.strength * self.consistency(logits(self)) if self.strength else term


def train(adam: dict[str, float], strength: float, seed: int) -> ComplEx:
    # Binary cross-entropy makes the scores logits.
    model = ConsistentComplEx(
        triples_factory=DATA.training,
        embedding_dim=32,
        loss="bcewithlogits",
        regularizer=None,
        entity_initializer="xavier_normal",
        relation_initializer="xavier_normal",
        random_seed=seed,
    )
    model.strength = strength
    loop = LCWATrainingLoop(model=model, triples_factory=DATA.training, optimizer_kwargs=dict(adam))
    loop.train(DATA.training, num_epochs=EPOCHS, batch_size=64, use_tqdm=False)
    return model.eval()


def mrr(model: ComplEx, *parts: TriplesFactory) -> float:
    """On the last part, with the triples of all of them filtered out."""
    *known, asked = (part.mapped_triples for part in (DATA.training, *parts))
    results = RankBasedEvaluator().evaluate(
        model, asked, additional_filter_triples=known, batch_size=256, use_tqdm=False
    )
    return results.get_metric("tail.realistic.mrr")


def held_out(beliefs: congruo.Beliefs) -> list[float]:
    """The Brier score and the wrong atoms, among the test triples and the atoms that are in no part of the data."""
    errors = []
    for relation in THEORY.relations:
        truth = np.zeros((DATA.num_entities,) * 2)
        for part, value in ((DATA.testing, 1), (DATA.training, np.nan), (DATA.validation, np.nan)):
            heads, relations, tails = part.mapped_triples.numpy().T
            own = relations == DATA.relation_to_id[relation.name]
            truth[heads[own], tails[own]] = value
        errors.append((beliefs[relation.name] - truth)[~np.isnan(truth)])
    error = np.concatenate(errors)
    return [float(np.mean(error**2)), float(np.sum(abs(error) > 0.5))]


def main() -> None:
    logging.getLogger("pykeen").setLevel(logging.ERROR)
    # PyKEEN collects garbage after every epoch, which here would take longer than the epoch.
    gc.freeze()
    adam = max(ADAMS, key=lambda adam: mrr(train(adam, 0, 0), DATA.validation))
    chosen = max(STRENGTHS, key=lambda strength: mrr(train(adam, strength, 0), DATA.validation))
    print(f"Chosen: {adam}, and a strength of {chosen}. Figures are means, with the least and the most.")
    figures: dict[str, list[float]] = collections.defaultdict(list)
    for strength, seed in itertools.product((0, chosen), SEEDS):
        model = train(adam, strength, seed)
        beliefs = congruo.read(THEORY, logits(model), logits=True, objects=NAMES)
        figures[f"strength {strength}, violations"].append(congruo.check(THEORY, beliefs).violations)
        figures[f"strength {strength}, test MRR"].append(mrr(model, DATA.validation, DATA.testing))
        kinds = {"as predicted": beliefs}
        if not strength:
            projected = congruo.project(THEORY, beliefs, budget=10)
            kinds |= {"repaired": congruo.repair(THEORY, beliefs, budget=10).world, "projected": projected.beliefs}
            figures["divergence"].append(projected.divergence)
            figures["gap"].append(projected.gap)
        for kind, own in kinds.items():
            for name, value in zip(("Brier score", "wrong atoms"), held_out(own), strict=True):
                figures[f"strength {strength}, {kind}, {name}"].append(value)
    for name, values in figures.items():
        print(f"{name}: {np.mean(values):.4g} ({min(values):.4g} to {max(values):.4g})")


if __name__ == "__main__":
    main()
