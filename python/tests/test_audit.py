"""`audit` and paired comparisons from data frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize

import congruo

RNG = np.random.default_rng(0)
FIRST = RNG.integers(0, 5, 3000)
SECOND = (FIRST + RNG.integers(1, 5, 3000)) % 5
LEAD = (SECOND - FIRST) / 2 + RNG.logistic(size=3000)
LOG = pd.DataFrame(
    {
        "question_id": RNG.integers(0, 150, 3000),
        "model_a": [f"m{n}" for n in FIRST],
        "model_b": [f"m{n}" for n in SECOND],
        "winner": np.where(abs(LEAD) < 0.3, "tie (bothbad)", np.where(LEAD > 0, "model_a", "model_b")),
        "judge": RNG.choice(["one", "two"], 3000),
    }
)


def test_a_frame_gives_the_audit_of_the_command(tmp_path, cli):
    LOG.to_parquet(tmp_path / "log.parquet")
    expected = cli("audit", tmp_path / "log.parquet")["judges"][1]
    for frame in [LOG, pl.from_pandas(LOG)]:
        judge = congruo.audit(frame).judge("two")
        assert (judge.swaps.count, judge.cycles.of) == (expected["swaps"]["count"], expected["cycles"]["of"])
        assert [ranked.score for ranked in judge.ranking] == [ranked["score"] for ranked in expected["ranking"]]
    assert list(congruo.audit(LOG).to_pandas().name) == ["one", "two"]


def test_the_scores_are_those_of_a_general_optimiser():
    wins = np.where(abs(LEAD) < 0.3, 0.5, LEAD > 0)

    def loss(scores):
        gap = scores[FIRST] - scores[SECOND]
        return (wins * np.logaddexp(0, -gap) + (1 - wins) * np.logaddexp(0, gap)).sum() + scores.sum() ** 2

    plain, resampled = (congruo.audit(LOG.drop(columns="judge"), bootstrap=n).judges[0].ranking for n in (0, 2000))
    assert [ranked.score for ranked in plain] == pytest.approx(minimize(loss, np.zeros(5)).x, abs=1e-5)
    assert np.array([r.interval for r in plain]) == pytest.approx(np.array([r.interval for r in resampled]), abs=0.02)


def test_limits_and_a_page(tmp_path):
    assert congruo.audit(LOG, max_bias=0.1, html=tmp_path / "page.html").passed
    assert not congruo.audit(LOG, max_swaps=0.01) and "<h1>Passed" in (tmp_path / "page.html").read_text()


def test_judges_are_compared_question_by_question():
    judges = congruo.read_split("judging", LOG, "judge", votes=True)
    found = congruo.compare("judging", judges, only=["swaps", "cycles"], cluster="Question")
    audit = congruo.audit(LOG)
    assert found.passed and found.paired[0].to == audit.judge("two").swaps.share
    assert found.checks[0].sentence("cycles").sliced.broken == audit.judge("one").cycles


def test_a_frame_of_games_has_both_orders():
    verdicts = {"q1": ["A>B", "A>>B"], "q2": ["B>A", "A>B"]}
    rows = [
        {"uid": uid, "model": "new", "baseline": "base", "games": [{"score": score} for score in scores]}
        for uid, scores in verdicts.items()
    ]
    for frame in [pd.DataFrame(rows), pl.DataFrame(rows)]:
        (judge,) = congruo.audit(frame).judges
        assert (judge.swaps.share, judge.position_bias.share, judge.ranking[0].name) == (0.5, 0.75, "new")
