"""The types of results. Their fields are those of the command line's JSON, with `from_` for `from`.

The fields are generated from the Rust source. This file adds the methods.
"""

from __future__ import annotations

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from congruo import _generated
from congruo._beliefs import Beliefs
from congruo._errors import UsageError
from congruo._generated import *  # noqa: F403
from congruo._report import SHOWN, Record, Report, counted, figure
from congruo._theory import Theory


class Trial(_generated.TrialFields, Record):
    """One limit on a `figure` of a sentence, or of the whole theory, and what was found."""

    def __bool__(self) -> bool:
        return self.outcome == "passed"


class Gate(_generated.GateFields, Record):
    """The verdict of a run that has limits."""

    def __bool__(self) -> bool:
        """So that `assert report.gate` fails unless the gate passed."""
        return self.outcome == "passed"


class _Gated(Report):
    if TYPE_CHECKING:
        # Read-only, so that a report which always has a gate may say so.
        @property
        def gate(self) -> Gate | None: ...

    @property
    def passed(self) -> bool:
        """Whether every limit is known to be kept. It is an error to ask where there is none."""
        if self.gate is None:
            raise UsageError("the run has no limit to pass\n  help: give one, such as max_violations=0")
        return bool(self.gate)

    def __bool__(self) -> bool:
        return self.passed

    def _remarks(self) -> list[str]:
        if self.gate is None:
            return []
        unkept = [trial for trial in self.gate.trials if trial.outcome != "passed"]
        lines = [f"gate: {self.gate.outcome}"]
        for trial in unkept[:SHOWN]:
            place = " ".join(filter(None, [trial.structure, trial.sentence])) or "the theory"
            lines.append(f"  {place}: {trial.figure} {figure(trial.found)}, limit {figure(trial.limit)}")
        names = ", ".join(untested.sentence for untested in self.gate.untested[:SHOWN])
        return [*lines, f"  nothing tested {names}"] if names else lines


class Rate(_generated.RateFields, Record):
    """A count, what it is out of, and a 95% interval for their ratio."""

    @property
    def share(self) -> float | None:
        return self.count / self.of if self.of else None


class Check(_generated.CheckFields, _Gated):
    """What `check` finds. As a table it has a row for each sentence."""

    @property
    def violations(self) -> int:
        """How many groundings of all sentences are false when a belief of 0.5 or more counts as true."""
        return sum(sentence.violations for sentence in self.sentences)

    def sentence(self, name: str) -> _generated.SentenceCheck:
        """The sentence of this name."""
        return {sentence.name: sentence for sentence in self.sentences}[name]

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {
                "name": sentence.name,
                "group": sentence.group,
                "loss": sentence.loss,
                "loss_low": sentence.loss_interval and sentence.loss_interval[0],
                "loss_high": sentence.loss_interval and sentence.loss_interval[1],
                "proxy_epsilon": sentence.proxy_epsilon,
                "violations": sentence.violations,
                "expected_violations": sentence.expected_violations,
                "groundings": sentence.groundings,
                "skipped": sentence.skipped,
                "premise_holds": sentence.premise and sentence.premise.holds,
                "violation_rate": sentence.premise and sentence.premise.violation_rate,
                "unavoidable": sentence.unavoidable and sentence.unavoidable.violations,
                "incoherent": sentence.incoherent,
                "baseline_loss": sentence.baseline and sentence.baseline.loss,
            }
            for sentence in self.sentences
        ]

    def _headline(self) -> str:
        interval = f" (95%: {figure(self.loss_interval)})" if self.loss_interval else ""
        violations = f"{'about ' if self.loss_interval else ''}{self.violations:,} violated"
        return f"loss {figure(self.loss)}{interval}, proxy ε {figure(self.proxy_epsilon)}, {violations}"

    def _shown_columns(self) -> list[str]:
        skipped = ["skipped"] if any(sentence.skipped for sentence in self.sentences) else []
        losses = ["loss", "loss_low", "loss_high", "baseline_loss"]
        return ["name", *losses, "violations", "groundings", *skipped, "premise_holds", "violation_rate"]

    def _warnings(self) -> list[str]:
        return self.warnings


class Comparison(_generated.ComparisonFields, _Gated):
    """What `compare` finds. As a table it has a row for each model and sentence."""

    def to_records(self) -> list[dict[str, Any]]:
        changes = {(change.model, change.sentence): "worse" for change in self.worse}
        changes |= {(change.model, change.sentence): "better" for change in self.better}
        return [
            {"model": self.models[index], **record, "change": changes.get((index, record["name"]))}
            for index, check in enumerate(self.checks)
            for record in check.to_records()
        ]

    def _headline(self) -> str:
        return f"{len(self.worse)} worse and {len(self.better)} better than in {self.models[0]}"

    def _shown_columns(self) -> list[str]:
        return ["model", "name", "loss", "violations", "groundings", "change"]

    def _warnings(self) -> list[str]:
        return _placed(self.models, [check.warnings for check in self.checks])


class Explanation(_generated.ExplanationFields, Report):
    """What `explain` finds. As a table it has a row for each relation, object and atom that is blamed."""

    def to_records(self) -> list[dict[str, Any]]:
        kinds = {"relation": self.blame.relations, "object": self.blame.objects, "atom": self.blame.atoms}
        return [
            {"name": culprit.name, "kind": kind, "share": culprit.share, "belief": culprit.belief}
            for kind, culprits in kinds.items()
            for culprit in culprits
        ]

    def _headline(self) -> str:
        best = self.best_change
        advice = f"; moving {best.atom} to {figure(best.to)} would save {figure(best.gain)}" if best else ""
        return f"loss {figure(self.loss)}{advice}"


class Weight(_generated.WeightFields, _Gated):
    """What `weight` finds. `ln_weight` and `epsilon` are None unless exact; the bounds are certain. It is one row."""

    def to_records(self) -> list[dict[str, Any]]:
        record = {"method": self.method, "epsilon": self.epsilon, "ln_weight": self.ln_weight}
        record |= dict(zip(["epsilon_low", "epsilon_high"], self.epsilon_bounds, strict=True))
        record |= dict(zip(["ln_weight_low", "ln_weight_high"], self.ln_weight_bounds, strict=True))
        return [record | {"estimate": self.estimate and self.estimate.epsilon, "verdict": self.verdict}]

    def _headline(self) -> str:
        return f"ε {figure(self.epsilon_bounds if self.epsilon is None else self.epsilon)}"

    def _warnings(self) -> list[str]:
        return self.warnings


class Coherence(_generated.CoherenceFields, _Gated):
    """What `coherence` finds. Structures go by their index in `names`. As a table it has a row for each."""

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "loss": check.loss, "proxy_epsilon": check.proxy_epsilon, "violations": check.violations}
            | weight.to_records()[0]
            for name, check, weight in zip(self.names, self.structures, self.weights, strict=True)
        ]

    def _headline(self) -> str:
        epsilon = figure(self.epsilon_bounds if self.epsilon is None else self.epsilon)
        return f"proxy ε {figure(self.proxy_epsilon)} in {self.names[self.weakest_by_proxy]}, true ε {epsilon}"

    def _shown_columns(self) -> list[str]:
        return ["name", "loss", "proxy_epsilon", "violations", "epsilon_low", "epsilon_high", "verdict"]

    def _warnings(self) -> list[str]:
        pairs = zip(self.structures, self.weights, strict=True)
        return _placed(self.names, [list(dict.fromkeys(check.warnings + weight.warnings)) for check, weight in pairs])


class Lint(_generated.LintFields, Report):
    """What `lint` finds, for domains of these `sizes`. As a table it has a row for each finding."""

    def __bool__(self) -> bool:
        """Whether the theory is known to be satisfiable."""
        return self.satisfiable is True

    def to_records(self) -> list[dict[str, Any]]:
        findings = [(name, "is in a clash") for name in self.clash]
        findings += [(name, "has a guard that no solution meets") for name in self.never_apply]
        findings += [(name, "always holds") for name in self.tautologies]
        findings += [(rule.name, f"follows from {', '.join(rule.follows_from)}") for rule in self.redundant]
        findings += [(name, "is never true") for name in self.never_true]
        findings += [(name, "is never false") for name in self.never_false]
        findings += [(name, "is undetermined") for name in self.undetermined or ()]
        findings += [(name, "is never read") for name in self.unused_relations]
        return [{"name": name, "finding": finding} for name, finding in findings]

    def _headline(self) -> str:
        verdict = {True: "satisfiable", False: "unsatisfiable", None: "undecided"}[self.satisfiable]
        sizes = ", ".join(f"{size} {sort}" for sort, size in self.sizes.items())
        models = f": {counted(self.models, 'solution')}" if self.models else ""
        return f"{verdict} with {sizes}{models}{'' if self.complete else '; the budget ran out'}"

    def _warnings(self) -> list[str]:
        return self.warnings


class Repair(_generated.RepairFields, Report):
    """What `repair` finds. `world` is the solution, as beliefs of 0 and 1. As a table it has a row for each flip."""

    world: Beliefs

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"atom": f"{flip.relation}({', '.join(flip.objects)})", "value": flip.value, "belief": flip.belief}
            for flip in self.flipped
        ]

    def _headline(self) -> str:
        proof = "proved optimal" if self.optimal else "not proved optimal"
        verb = "flipped" if self.changes == self.flips else "changed"
        return f"{self.changes:,} {verb}, ln probability {figure(self.ln_probability)}: {proof}"


class Audit(_generated.AuditFields, _Gated):
    """What `audit` finds. As a table it has a row for each judge."""

    def judge(self, name: str) -> _generated.JudgeAudit:
        """The judge of this name."""
        return {judge.name: judge for judge in self.judges}[name]

    def to_records(self) -> list[dict[str, Any]]:
        def columns(name: str, rate: Rate) -> dict[str, Any]:
            low, high = rate.interval
            return {name: rate.share, f"{name}_of": rate.of, f"{name}_low": low, f"{name}_high": high}

        return [
            {"name": judge.name, "verdicts": judge.verdicts, "failed": judge.failed}
            | columns("first_wins", judge.first_wins)
            | columns("position_bias", judge.position_bias)
            | columns("swaps", judge.swaps)
            | columns("cycles", judge.cycles)
            | {"best": judge.ranking[0].name if judge.ranking else None}
            for judge in self.judges
        ]

    def _headline(self) -> str:
        verdicts = sum(judge.verdicts for judge in self.judges)
        return f"{counted(verdicts, 'verdict')} of {counted(len(self.judges), 'judge')}"

    def _shown_columns(self) -> list[str]:
        return ["name", "verdicts", "failed", "position_bias", "swaps", "swaps_of", "cycles", "cycles_of", "best"]

    def _warnings(self) -> list[str]:
        return self.warnings


class _Written(Report):
    text: str

    @cached_property
    def theory(self) -> Theory:
        """The text, parsed."""
        return Theory(self.text)


class Imported(_generated.ImportedFields, _Written):
    """A theory made from another format. As a table it has a row for each kind of statement that was left out."""

    def to_records(self) -> list[dict[str, Any]]:
        return [{"not translated": own.kind, "count": len(own.items)} for own in self.skipped]

    def _headline(self) -> str:
        return f"{counted(self.rules, 'rule')}, in .text and .theory"

    def _warnings(self) -> list[str]:
        return self.warnings


class Suggestions(_generated.SuggestionsFields, _Written):
    """The rules that some facts obey, the most confident first."""

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(rule) | {"holdout": rule.holdout and rule.holdout.confidence} for rule in self.rules]

    def _headline(self) -> str:
        return f"{counted(len(self.rules), 'rule')}, in .text and .theory"

    def _shown_columns(self) -> list[str]:
        return ["text", "premises", "support", "confidence", "holdout"]


class _Coherent(Report):
    beliefs: Beliefs
    impossible: list[str]

    def __bool__(self) -> bool:
        """Whether every row was made coherent."""
        return not self.impossible

    def _warnings(self) -> list[str]:
        rows = self.impossible
        return [f"{counted(len(rows), 'row')} could not be made coherent, such as {rows[0]}"] if rows else []


class Projection(_generated.ProjectionFields, _Coherent):
    """What `project` finds. As a table it has the rows that moved, or else the components, the most divergent first."""

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(own) for own in self.rows or self.components]

    def _headline(self) -> str:
        if self.inference == "upward":
            return f"{self.moved:,} raised"
        left = f", {len(self.impossible):,} left incoherent" if self.impossible else ""
        return f"{self.moved:,} moved, divergence {figure(self.divergence)} with a gap of {figure(self.gap)}{left}"


class Posterior(_generated.PosteriorFields, _Coherent):
    """What `posterior` finds. As a table it has the atoms whose probabilities are estimates."""

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(own) for own in self.estimated]

    def _headline(self) -> str:
        return f"{len(self.estimated):,} estimated, {len(self.impossible):,} left as they were"


class SentenceProof(_generated.SentenceProofFields, Record):
    """The verdict on one sentence. It is true only if the sentence is proved."""

    def __bool__(self) -> bool:
        return self.verdict == "proved"


class Proof(_generated.ProofFields, Report):
    """What `prove` finds. It is true only if every sentence is proved. As a table it has a row for each."""

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"sentence": own.name, "verdict": own.verdict, "worst q": own.worst_q_bounds}
            | ({"worst unavoidable": own.worst_unavoidable_bounds} if own.worst_unavoidable_bounds else {})
            | {"obstacle": own.obstacle}
            for own in self.sentences
        ]

    def _headline(self) -> str:
        return f"{self.verdict} at ε = {self.epsilon:g}"


class Entailment(_generated.EntailmentFields, Report):
    """What `entails` finds. `world` is the counterexample as data. As a table it has a row for each of its atoms."""

    world: Beliefs | None

    def __bool__(self) -> bool:
        """Whether the claim is known to hold."""
        return self.holds is True

    def to_records(self) -> list[dict[str, Any]]:
        facts = [*self.counterexample.numbers, *self.counterexample.true_atoms] if self.counterexample else []
        return [{"atom": f"{fact.relation}({', '.join(fact.args)})", "value": fact.value} for fact in facts]

    def _headline(self) -> str:
        if self.counterexample:
            return f"does not hold: `{self.counterexample.breaks}` fails at size {self.counterexample.size}"
        reach = "at every size" if self.every_size else f"up to size {self.size}"
        return f"holds {reach}" if self.holds else f"undecided, with no counterexample {reach}"


class Models(_generated.ModelsFields, Report):
    """What `models` finds. As a table it has a row for each sort."""

    drawn: list[Beliefs]

    def to_records(self) -> list[dict[str, Any]]:
        return [{"sort": sort, "size": size} for sort, size in self.sizes.items()]

    def _headline(self) -> str:
        if self.count is None:
            return f"{len(self.drawn):,} drawn, not uniformly, and the solutions not counted"
        return f"{self._json['count']} {'solution' if self.count == 1 else 'solutions'}"


class Outcome(_generated.OutcomeFields, Record):
    """How one test came out. `passed` is `None` if it could not be decided."""

    def __bool__(self) -> bool:
        return self.passed is True


class Outcomes(_generated.OutcomesFields, Report):
    """What `run_tests` finds. As a table it has a row for each test."""

    def __bool__(self) -> bool:
        """Whether every test is known to pass."""
        return self.passed is True

    def to_records(self) -> list[dict[str, Any]]:
        return [{"name": test.name, "passed": test.passed, "found": test.found} for test in self.tests]

    def _headline(self) -> str:
        return f"{sum(test.passed is True for test in self.tests)} of {len(self.tests)} passed"


def _placed(names: list[str], messages: list[list[str]]) -> list[str]:
    return [f"{name}: {message}" for name, own in zip(names, messages, strict=True) for message in own]
