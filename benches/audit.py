"""`audit` on a million verdicts beside Evalica, and on many answers; and exact orders."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import evalica
import numpy as np
import pandas as pd
from harness import best
from harness import congruo as command
from scipy import sparse, stats

ROUNDS = 1000
# Evalica's time is linear in the rounds, and a thousand of them on a million verdicts would take many minutes.
PEER_ROUNDS = 10
# The most answers whose intervals are also found with dense matrices.
DENSE_LIMIT = 4000


def log(questions: int, models: int, size: int, random: np.random.Generator) -> pd.DataFrame:
    """Random battles. With no questions the column is left out."""
    first = random.integers(0, models, size)
    second = (first + random.integers(1, models, size)) % models
    scores, names = random.normal(size=models), np.array([f"model-{n}" for n in range(models)])
    lead = scores[first] - scores[second] + random.logistic(size=size)
    winner = np.where(abs(lead) < 0.3, "tie", np.where(lead > 0, "model_a", "model_b"))
    frame = pd.DataFrame({"model_a": names[first], "model_b": names[second], "winner": winner})
    return frame.assign(question_id=random.permutation(size) % questions) if questions else frame


def peer_scores(frame: pd.DataFrame) -> tuple[float, float, pd.Series]:
    """The seconds of one fit and of the whole bootstrap, from a frame in memory, and the scores with mean 0."""
    sides = {"model_a": evalica.Winner.X, "model_b": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    battles = frame.model_a, frame.model_b, frame.winner.map(sides)
    once, found = best(lambda: evalica.bradley_terry(*battles, tolerance=1e-9, limit=10_000))

    def resample(rounds: int) -> float:
        options = {"n_resamples": rounds, "bootstrap_method": "percentile", "random_state": 0}
        return best(lambda: evalica.bootstrap(evalica.bradley_terry, *battles, **options), 1)[0]

    few, more = resample(2), resample(2 + PEER_ROUNDS)
    scores = np.log(found.scores)
    return once, few + (more - few) * (ROUNDS - 2) / PEER_ROUNDS, scores - scores.mean()


def audits(folder: Path) -> list[str]:
    lines = [
        "| Verdicts | Questions | Models | Audit, s | Evalica's scores, s | With 1,000 rounds, s | Evalica, s | Ratio "
        "| Largest gap in a score |",
        "|--:|--:|--:|--:|--:|--:|--:|--:|--:|",
    ]
    million = 1_000_000
    shapes = [(0, 200), (million, 200), (50_000, 5), (1000, 32), (100, 100)]
    for size, questions, models in [(10_000, 500, 20), *((million, *shape) for shape in shapes)]:
        frame, path = log(questions, models, size, np.random.default_rng(0)), folder / "log.csv"
        frame.to_csv(path, index=False)
        plain, resampled = command("audit", path), command("audit", path, "--bootstrap", ROUNDS, repeats=1)
        once, rounds, scores = peer_scores(frame)
        gap = max(abs(own["score"] - scores[own["name"]]) for own in plain.result["judges"][0]["ranking"])
        if gap > 1e-4:
            sys.exit(f"the scores differ by {gap}")
        cells = [f"{size:,}", f"{questions:,}" if questions else "none", models, f"{plain.seconds:.2f}", f"{once:.2f}"]
        cells += [f"{resampled.seconds:.2f}", f"{rounds:.0f}", f"{rounds / resampled.seconds:.0f}", f"{gap:.0e}"]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return lines


def sparse_log(answers: int, reach: int, random: np.random.Generator) -> pd.DataFrame:
    """Ten verdicts for each answer, against the next `reach` answers round a ring, and each on its own question."""
    own = np.repeat(np.arange(answers), 10)
    rival = (own + random.integers(1, reach + 1, len(own))) % answers
    first, second = np.where(random.random(len(own)) < 0.5, [own, rival], [rival, own])
    scores = random.normal(size=answers) / 2
    lead = scores[first] - scores[second] + random.logistic(size=len(own))
    winner = np.where(abs(lead) < 0.3, "tie", np.where(lead > 0, "left", "right"))
    return pd.DataFrame({"question": range(len(own)), "left": first, "right": second, "winner": winner})


def width_errors(frame: pd.DataFrame, ranking: list[dict]) -> np.ndarray:
    """The relative error in each interval's width, against the sandwich estimator on dense matrices."""
    ranking = [own for own in ranking if own["piece"] == 0 and isinstance(own["score"], float)]
    places = {int(own["name"]): place for place, own in enumerate(ranking)}
    frame = frame[frame.left.isin(places) & frame.right.isin(places)]
    unit = sparse.eye_array(len(places), format="csr")
    design = unit[frame.left.map(places).to_numpy()] - unit[frame.right.map(places).to_numpy()]

    chances = 1 / (1 + np.exp(-(design @ np.array([own["score"] for own in ranking]))))
    residuals = frame.winner.map({"left": 1, "tie": 0.5, "right": 0}).to_numpy() - chances
    information = design.T @ sparse.diags_array(chances * (1 - chances)) @ design
    bread = np.linalg.inv(information.toarray() + 1 / len(places)) - 1 / len(places)
    meat = design.T @ sparse.diags_array(residuals**2) @ design

    counts = abs(design).sum(axis=0)
    robust = ((meat @ bread) * bread).sum(axis=0) * counts / (counts - 1)
    variances = np.maximum(robust, np.where(counts < 30, bread.diagonal(), 0))
    expected = 2 * stats.t.ppf(0.975, counts - 1) * np.sqrt(variances)
    return abs(np.array([own["interval"][1] - own["interval"][0] for own in ranking]) / expected - 1)


def many_answers(folder: Path) -> list[str]:
    lines = [
        "| Answers | Rivals | Verdicts | Audit, s | Mean error in an interval's width | Largest |",
        "|--:|---|--:|--:|--:|--:|",
    ]
    for answers in [1000, 2000, 4000, 16_000, 64_000]:
        for rivals, reach in [("Any", answers - 1), ("Neighbours", 10)]:
            frame = sparse_log(answers, reach, np.random.default_rng(0))
            frame.to_csv(folder / "log.csv", index=False)
            run = command("audit", folder / "log.csv")

            cells = [f"{answers:,}", rivals, f"{len(frame):,}", f"{run.seconds:.2f}", "", ""]
            if answers <= DENSE_LIMIT:
                errors = width_errors(frame, run.result["judges"][0]["ranking"])
                cells[-2:] = f"{errors.mean():.0e}", f"{errors.max():.0e}"
            lines.append(f"| {' | '.join(cells)} |")
    return lines


def orders(folder: Path) -> list[str]:
    lines = ["| Objects | Beliefs | `weight`, s | `repair`, s | `repair --conditioned`, s |", "|--:|---|--:|--:|--:|"]
    for size, kind in [(16, "Uniform"), (20, "Uniform"), (20, "Confident"), (22, "Uniform")]:
        ranks = np.arange(size)
        logits = np.random.default_rng(0).logistic(size=(size, size))
        logits += 30 * np.where(ranks[:, None] < ranks, 1, -1) if kind == "Confident" else 0
        np.savez(folder / "order.npz", before=logits)
        data = "total_order", folder / "order.npz", "--logits"
        weighed, repaired = command("weight", *data), command("repair", *data, "--out", folder / "r.npz")
        both = command("repair", *data, "--out", folder / "r.npz", "--conditioned", folder / "c.npz")
        if weighed.result["method"] != "exact" or not repaired.result["optimal"]:
            sys.exit(f"no exact answer on {size} objects: {json.dumps(weighed.result)}")
        lines.append(f"| {size} | {kind} | {weighed.seconds:.2f} | {repaired.seconds:.2f} | {both.seconds:.2f} |")
    return lines


def run() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        return [*audits(Path(folder)), "", *many_answers(Path(folder)), "", *orders(Path(folder))]
