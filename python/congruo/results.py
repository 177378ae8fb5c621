"""The types of results. Their fields are those of the command line's JSON, with `from_` for `from`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from congruo._beliefs import Beliefs
from congruo._errors import UsageError
from congruo._report import SHOWN, Report, figure

Interval: TypeAlias = tuple[float, float]
Verdict: TypeAlias = Literal["proved", "refuted", "undecided"]
Outcome: TypeAlias = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True)
class Trial:
    """One limit on a `figure` of a sentence, or of the whole theory, and what was found."""

    structure: str | None
    sentence: str | None
    figure: str
    limit: float
    found: float
    outcome: Outcome

    def __bool__(self) -> bool:
        return self.outcome == "passed"


@dataclass(frozen=True)
class Untested:
    """A sentence that had no groundings, or whose premise never held."""

    structure: str | None
    sentence: str


@dataclass(frozen=True)
class Gate:
    """The verdict of a run that has limits."""

    outcome: Outcome
    trials: list[Trial]
    untested: list[Untested]

    def __bool__(self) -> bool:
        """So that `assert report.gate` fails unless the gate passed."""
        return self.outcome == "passed"


class _Gated(Report):
    gate: Gate | None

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


@dataclass(frozen=True)
class Witness:
    """One grounding, the probability that the sentence holds there, and the beliefs that it reads."""

    bindings: dict[str, str]
    probability: float
    loss: float
    violated: bool
    atoms: dict[str, float]
    more_atoms: int
    breaking: tuple[int, int] | None = None


@dataclass(frozen=True)
class Premise:
    """In how many groundings an implication's premise holds, and the share of those that are violated."""

    holds: int
    violation_rate: float | None


@dataclass(frozen=True)
class Unavoidable:
    """The expected violations that are left under the kindest dependence between atoms."""

    violations: float
    exact: bool


@dataclass(frozen=True)
class Baseline:
    """A sentence's figures when each relation's beliefs are shuffled among its atoms."""

    loss: float
    violations: int


@dataclass(frozen=True)
class Rate:
    """A count, what it is out of, and a 95% interval for their ratio."""

    count: int
    of: int
    interval: Interval

    @property
    def share(self) -> float | None:
        return self.count / self.of if self.of else None


@dataclass(frozen=True)
class Slice:
    """The groundings that bind one object: how many are violated, and in how many the sentence applies."""

    object: str
    violations: int
    applies: int


@dataclass(frozen=True)
class Sliced:
    """A sentence's violations by the objects of one sort."""

    broken: Rate
    slices: list[Slice]


@dataclass(frozen=True)
class SentenceCheck:
    """One sentence's figures. If it was sampled, counts and sums are estimates for all its groundings."""

    name: str
    group: str
    text: str
    groundings: int
    skipped: int
    sampled: int | None
    loss: float
    loss_interval: Interval | None
    proxy_epsilon: float
    expected_violations: float
    violations: int
    premise: Premise | None
    unavoidable: Unavoidable | None
    baseline: Baseline | None
    worst: list[Witness]
    sliced: Sliced | None = None


@dataclass(frozen=True)
class GroupCheck:
    """The mean of a group's sentences' losses."""

    name: str
    loss: float
    loss_interval: Interval | None
    proxy_epsilon: float
    weight: float = 1.0


@dataclass(frozen=True, repr=False)
class Check(_Gated):
    """What `check` finds. As a table it has a row for each sentence."""

    format: int
    loss: float
    loss_interval: Interval | None
    proxy_weight: float
    proxy_epsilon: float
    groups: list[GroupCheck]
    sentences: list[SentenceCheck]
    warnings: list[str]
    notes: list[str]
    gate: Gate | None = None

    @property
    def violations(self) -> int:
        """How many groundings of all sentences are false when a belief of 0.5 or more counts as true."""
        return sum(sentence.violations for sentence in self.sentences)

    def sentence(self, name: str) -> SentenceCheck:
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


@dataclass(frozen=True)
class Difference:
    """A sentence whose loss in the model of this index differs from that in the first."""

    model: int
    sentence: str
    from_: float
    to: float


@dataclass(frozen=True)
class Paired:
    """The change in a sentence's broken share from the reference to a later model, and its paired test."""

    model: int
    sentence: str
    from_: float
    to: float
    interval: Interval
    p_value: float


@dataclass(frozen=True, repr=False)
class Comparison(_Gated):
    """What `compare` finds. As a table it has a row for each model and sentence."""

    format: int
    models: list[str]
    worse: list[Difference]
    better: list[Difference]
    checks: list[Check]
    gate: Gate | None = None
    paired: list[Paired] | None = None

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


@dataclass(frozen=True)
class Culprit:
    """A relation, object or atom, and its share of the blame."""

    name: str
    share: float
    belief: float | None


@dataclass(frozen=True)
class Blame:
    """What carries the loss, largest first."""

    relations: list[Culprit]
    objects: list[Culprit]
    atoms: list[Culprit]


@dataclass(frozen=True)
class Change:
    """A change to one belief, and by how much the loss would fall."""

    atom: str
    from_: float
    to: float
    gain: float


@dataclass(frozen=True)
class FailingRow:
    """An invalid row of a truth table, and the probability that it holds over all groundings."""

    values: str
    expected_violations: float
    share: float


@dataclass(frozen=True)
class SentenceExplanation:
    """How one sentence fails."""

    name: str
    text: str
    groundings: int
    loss: float
    violations: int
    columns: list[str]
    rows: list[FailingRow]
    worst: list[Witness]


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    """What `explain` finds. As a table it has a row for each relation, object and atom that is blamed."""

    format: int
    object: str | None
    loss: float
    blame: Blame
    best_change: Change | None
    sentences: list[SentenceExplanation]
    notes: list[str]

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


@dataclass(frozen=True)
class Estimate:
    """ε by sampling worlds, with its 95% interval."""

    epsilon: float
    interval: Interval
    samples: int


@dataclass(frozen=True, repr=False)
class Weight(_Gated):
    """What `weight` finds. `ln_weight` and `epsilon` are None unless exact; the bounds are certain. It is one row."""

    format: int
    method: Literal["exact", "bounded"]
    ln_weight: float | None
    epsilon: float | None
    ln_weight_bounds: Interval
    epsilon_bounds: Interval
    estimate: Estimate | None
    verdict: Verdict | None
    warnings: list[str]
    notes: list[str]
    gate: Gate | None = None

    def to_records(self) -> list[dict[str, Any]]:
        record = {"method": self.method, "epsilon": self.epsilon, "ln_weight": self.ln_weight}
        record |= dict(zip(["epsilon_low", "epsilon_high"], self.epsilon_bounds, strict=True))
        record |= dict(zip(["ln_weight_low", "ln_weight_high"], self.ln_weight_bounds, strict=True))
        return [record | {"estimate": self.estimate and self.estimate.epsilon, "verdict": self.verdict}]

    def _headline(self) -> str:
        return f"ε {figure(self.epsilon_bounds if self.epsilon is None else self.epsilon)}"

    def _warnings(self) -> list[str]:
        return self.warnings


@dataclass(frozen=True, repr=False)
class _Weakest:
    loss: float
    proxy_epsilon: float
    weakest_by_proxy: int
    epsilon: float | None
    epsilon_bounds: Interval
    weakest: int | None
    weights: list[Weight]


@dataclass(frozen=True)
class GroupCoherence(_Weakest):
    """The coherence under one group. Structures go by their index."""

    name: str


@dataclass(frozen=True, repr=False)
class Coherence(_Weakest, _Gated):
    """What `coherence` finds. Structures go by their index in `names`. As a table it has a row for each."""

    format: int
    names: list[str]
    verdict: Verdict | None
    groups: list[GroupCoherence]
    structures: list[Check]
    gate: Gate | None = None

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


@dataclass(frozen=True)
class Redundant:
    """A sentence, and a minimal set of others that imply it."""

    name: str
    follows_from: list[str]


@dataclass(frozen=True, repr=False)
class Lint(Report):
    """What `lint` finds, for domains of these `sizes`. As a table it has a row for each finding."""

    format: int
    sizes: dict[str, int]
    satisfiable: bool | None
    clash: list[str]
    satisfiable_at: list[int]
    tautologies: list[str]
    redundant: list[Redundant]
    unused_relations: list[str]
    models: int | None
    ln_models: float | None
    example: list[str] | None
    complete: bool
    warnings: list[str]
    never_apply: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        """Whether the theory is known to be satisfiable."""
        return self.satisfiable is True

    def to_records(self) -> list[dict[str, Any]]:
        findings = [(name, "is in a clash") for name in self.clash]
        findings += [(name, "has a guard that no model meets") for name in self.never_apply]
        findings += [(name, "always holds") for name in self.tautologies]
        findings += [(rule.name, f"follows from {', '.join(rule.follows_from)}") for rule in self.redundant]
        findings += [(name, "is never read") for name in self.unused_relations]
        return [{"name": name, "finding": finding} for name, finding in findings]

    def _headline(self) -> str:
        verdict = {True: "satisfiable", False: "unsatisfiable", None: "undecided"}[self.satisfiable]
        sizes = ", ".join(f"{size} {sort}" for sort, size in self.sizes.items())
        models = f": {self.models:,} models" if self.models else ""
        return f"{verdict} with {sizes}{models}{'' if self.complete else '; the budget ran out'}"

    def _warnings(self) -> list[str]:
        return self.warnings


@dataclass(frozen=True)
class Flip:
    """An atom whose `value` in the repaired world is not the likelier one under its `belief`."""

    relation: str
    objects: list[str]
    value: bool
    belief: float


@dataclass(frozen=True, repr=False)
class Repair(Report):
    """What `repair` finds. `world` is the model, as beliefs of 0 and 1. As a table it has a row for each flip."""

    format: int
    flips: int
    ln_probability: float
    optimal: bool
    ln_probability_bounds: Interval
    flipped: list[Flip]
    notes: list[str]
    world: Beliefs
    broken: dict[str, int] = field(default_factory=dict)
    """The tendencies that the model breaks, and how often."""

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"atom": f"{flip.relation}({', '.join(flip.objects)})", "value": flip.value, "belief": flip.belief}
            for flip in self.flipped
        ]

    def _headline(self) -> str:
        proof = "proved optimal" if self.optimal else "not proved optimal"
        return f"{self.flips:,} flipped, ln probability {figure(self.ln_probability)}: {proof}"


def _placed(names: list[str], messages: list[list[str]]) -> list[str]:
    return [f"{name}: {message}" for name, own in zip(names, messages, strict=True) for message in own]
