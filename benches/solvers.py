"""`repair` beside OR-Tools' CP-SAT, with the same seconds and cores, where a side rule or no structure is in the way.

A cost is the sum of the sizes of the flipped logits. Building CP-SAT's model is outside its time.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from harness import THREADS
from ortools.sat.python import cp_model
from races import Array, ask

BUDGET = 10
GRAIN = 1_000
"""Logits are multiples of 1 / GRAIN, since CP-SAT needs whole numbers."""


@dataclass
class Problem:
    title: str
    theory: str
    logits: Array
    facts: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.logits = np.round(self.logits * GRAIN) / GRAIN
        self.model = cp_model.CpModel()
        atoms = [self.model.new_bool_var("") for _ in range(self.logits.size)]
        self.atoms: Any = np.array(atoms, dtype=object).reshape(self.logits.shape)

    def require_transitive(self) -> None:
        atom = self.atoms
        for a, b, c in itertools.permutations(range(len(atom)), 3):
            self.model.add_bool_or([~atom[a, b], ~atom[b, c], atom[a, c]])


def sources(random: np.random.Generator, size: int = 60) -> Problem:
    entity, source = np.divmod(random.permutation(size), 4)
    logits = random.normal(np.where(entity[:, None] == entity, 1.5, -1.5), 2.5)
    theory = "relation R/2 number source/1 R is equivalence one: R(a, b) & a != b -> source(a) != source(b)"
    own = Problem(f"Clusters of {size} records, one from each source", theory, logits, {"source": source * 1.0})
    own.require_transitive()
    for a, b in itertools.combinations_with_replacement(range(size), 2):
        own.model.add(own.atoms[a, b] == own.atoms[b, a])
        if source[a] == source[b]:
            own.model.add(own.atoms[a, b] == int(a == b))
    return own


def ties(random: np.random.Generator, size: int = 40) -> Problem:
    level = random.integers(0, 8, size)
    logits = random.normal(np.where(level[:, None] >= level, 1.0, -1.0), 2.5)
    own = Problem(f"An order of {size} with ties", "R is transitive total: R(a, b) | R(b, a)", logits)
    own.require_transitive()
    for a, b in itertools.combinations_with_replacement(range(size), 2):
        own.model.add_bool_or([own.atoms[a, b], own.atoms[b, a]])
    return own


def pinned(random: np.random.Generator, size: int = 40) -> Problem:
    hidden = random.permutation(size)
    pins = (hidden[:, None] < hidden) & (random.uniform(size=(size, size)) < 0.03)
    theory = "relation R/2 given pin/2 R is strict_total_order kept: pin(a, b) -> R(a, b)"
    own = Problem(f"An order of {size} with {pins.sum()} pairs fixed", theory, random.logistic(size=pins.shape))
    own.facts = {"pin": pins}
    own.require_transitive()
    for a, b in itertools.product(range(size), repeat=2):
        own.model.add(own.atoms[a, b] + own.atoms[b, a] == int(a != b))
        own.model.add(own.atoms[a, b] >= int(pins[a, b]))
    return own


def spans(random: np.random.Generator, texts: int = 50, words: int = 60) -> Problem:
    logits = random.normal(0, 1.5, (texts, words, 5))
    theory = f"""sort Text, Word = 0..{words - 1}, Tag = 0..4
        relation R(Text, Word, Tag)
        exclusive t in R(s, w, t)
        inside: forall s, w, t where t > 2. R(s, w, t) -> R(s, w - 1, t - 2) | R(s, w - 1, t)
        few: forall s, t where t = 1 | t = 2. exists atmost 2 w. R(s, w, t)"""
    own = Problem(f"{texts} tag sequences with at most two spans of a kind", theory, logits)
    for text in own.atoms:
        for word in text:
            own.model.add_exactly_one(word)
        for begins in (1, 2):
            own.model.add(sum(text[:, begins]) <= 2)
            own.model.add(text[0, begins + 2] == 0)
            for before, word in itertools.pairwise(text):
                own.model.add_bool_or([~word[begins + 2], before[begins], before[begins + 2]])
    return own


def partial_order(random: np.random.Generator, size: int = 25) -> Problem:
    own = Problem(f"A partial order of {size}", "R is strict_order", random.logistic(size=(size, size)))
    own.require_transitive()
    for a, b in itertools.combinations_with_replacement(range(size), 2):
        own.model.add_bool_or([~own.atoms[a, b], ~own.atoms[b, a]])
    return own


def independent_set(random: np.random.Generator, size: int = 150) -> Problem:
    edge = np.triu(random.uniform(size=(size, size)) < 0.06, 1)
    theory = "relation R/1 given edge/2 apart: edge(a, b) -> !(R(a) & R(b))"
    own = Problem(f"An independent set of {size} nodes", theory, random.uniform(0.5, 3, size), {"edge": edge})
    for a, b in np.argwhere(edge):
        own.model.add_bool_or([~own.atoms[a], ~own.atoms[b]])
    return own


def compare(problem: Problem) -> str:
    logits = problem.logits
    is_categorical = "exclusive" in problem.theory
    unruled = logits.max(axis=-1).sum() if is_categorical else logits.clip(min=0).sum()

    run, world = ask("repair", problem.theory, {"R": logits, **problem.facts}, "--budget", BUDGET)
    cost = unruled - (logits * world["R"]).sum()
    found, bound = run.result["ln_probability_bounds"]

    gains = np.rint(logits * GRAIN).astype(int).ravel().tolist()
    problem.model.maximize(cp_model.LinearExpr.weighted_sum(problem.atoms.ravel().tolist(), gains))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = BUDGET
    solver.parameters.num_workers = THREADS
    has_solution = solver.solve(problem.model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    theirs = unruled - solver.objective_value / GRAIN if has_solution else np.inf
    their_bound = unruled - solver.best_objective_bound / GRAIN if has_solution else 0

    our_bound = cost - (bound - found)
    if max(our_bound, their_bound) > min(cost, theirs) + 1e-6 * cost:
        raise AssertionError(f"{problem.title}: a bound is above a solution's cost")
    ours = f"{cost:.1f} | {our_bound:.1f} | {run.seconds:.1f}"
    return f"| {problem.title} | {ours} | {theirs:.1f} | {their_bound:.1f} | {solver.wall_time:.1f} |"


def run() -> Iterator[str]:
    yield "| Problem | Congruo's cost | Bound | Seconds | CP-SAT's cost | Bound | Seconds |"
    yield "|---|" + "--:|" * 6
    for make in (sources, ties, pinned, spans, partial_order, independent_set):
        yield compare(make(np.random.default_rng(0)))
