"""`weight` and `repair` beside the algorithm that a specialist would write, and on public problems with known records.

Each specialist gives the right answer as well as a time. Congruo's time is that of the whole command.
"""

from __future__ import annotations

import gzip
import itertools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from harness import BINARY, ROOT, Run, agree, best, process
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, linear_sum_assignment
from scipy.special import expit, log_expit, logit, logsumexp, rel_entr

import congruo
from congruo.torch import ExactLoss

DATA = ROOT.parent / "shared" / "data"
Array = NDArray[Any]

# The records that CP-Lib and LOLIB publish.
RECORDS = {
    "cplib": {
        "cars": 1_501,
        "zoo": 16_948,
        "hayes-roth": 2_800,
        "primary-tumor": 323_614,
        "lecturers": 14_317,
        "corr40-1": 2_191,
        "ce50-20": 58,
        "rand100-100": 24_296,
        "p500-100-1": 308_896,
    },
    "lolib": {
        "be75eec": 236_464,
        "stabu70": 362_512,
        "sgb75.01": 2_724_126,
        "r100a2": 145_270,
        "r250c0": 1_010_961,
        "p40-01": 29_457,
        "t1d100.01": 106_852,
        "be75eec_150": 3_482_828,
        "be75eec_250": 8_893_533,
    },
}


def ask(command: str, theory: str, arrays: dict[str, Array], *flags: object) -> tuple[Run, dict[str, Array]]:
    """One run on logits, and the arrays that it writes."""
    with tempfile.TemporaryDirectory() as name:
        rules, given, written = (Path(name, file) for file in ("rules.thy", "given.npz", "written.npz"))
        rules.write_text(theory)
        np.savez(given, **arrays)
        output = ["--out", written] if command == "repair" else []
        run = process([BINARY, command, rules, given, "--logits", "--json", *output, *flags])
        return run, dict(np.load(written)) if output else {}


@dataclass
class Job:
    title: str
    specialist: str
    command: list[str]
    theory: str
    arrays: dict[str, Array]
    field: str
    solve: Callable[[], float]


def ln_shares(random: np.random.Generator, *shape: int) -> Array:
    logits = random.normal(0, 1.5, shape)
    return logits - logsumexp(logits, axis=-1, keepdims=True)


def tagging(random: np.random.Generator) -> Job:
    tags = ln_shares(random, 200, 60, 9)
    theory = """sort Text, Word = 0..59, Tag = 0..8
        relation tag(Text, Word, Tag)
        exclusive t in tag(s, w, t)
        inside: forall s, w, t where t > 4. tag(s, w, t) -> tag(s, w - 1, t - 4) | tag(s, w - 1, t)"""

    def forward() -> float:
        mass = np.zeros((200, 9))
        mass[:, 0] = 1
        for word in np.exp(tags).swapaxes(0, 1):
            free = np.repeat(mass.sum(axis=1, keepdims=True), 5, axis=1)
            mass = word * np.hstack([free, mass[:, 1:5] + mass[:, 5:]])
        return float(np.log(mass.sum(axis=1)).sum())

    return Job("200 tag sequences", "The forward algorithm", ["weight"], theory, {"tag": tags}, "ln_weight", forward)


def addition(random: np.random.Generator, places: int = 100) -> Job:
    left, right = ln_shares(random, 2, places, 10)
    total = random.integers(0, 10, places)
    theory = f"""sort Place = 0..{places - 1}, Edge = 0..{places}, Digit = 0..9, Carry = 0..1
        relation left(Place, Digit), right(Place, Digit), carry(Edge, Carry)
        number total(Place)
        exclusive d in left(p, d)
        exclusive d in right(p, d)
        exclusive c in carry(e, c)
        first: carry(0, 0)
        last: carry({places}, 0)
        column: left(p, x) & right(p, y) & carry(p, c) ->
            total(p) = (x + y + c) mod 10 & carry(p + 1, (x + y + c) div 10)"""
    arrays = {"left": left, "right": right, "carry": np.zeros((places + 1, 2)), "total": total.astype(float)}

    def carries() -> float:
        sums = np.add.outer(np.add.outer(np.arange(10), np.arange(10)), np.arange(2))
        mass = np.array([0.5, 0])
        for x, y, digit in zip(np.exp(left), np.exp(right), total, strict=True):
            joint = np.einsum("x,y,c->xyc", x, y, mass / 2)
            mass = np.array([joint[sums == digit].sum(), joint[sums == digit + 10].sum()])
        return float(np.log(mass[0]))

    return Job(f"A sum of {places} digits", "A pass over the carry", ["weight"], theory, arrays, "ln_weight", carries)


def colouring(random: np.random.Generator, across: int = 6, down: int = 60) -> Job:
    colours = ln_shares(random, across * down, 3)
    nodes = random.permutation(across * down).reshape(down, across)
    edge = np.zeros((nodes.size, nodes.size), dtype=bool)
    for lines in (nodes, nodes.T):
        edge[lines[1:], lines[:-1]] = True
    theory = """sort Node, Colour
        relation has(Node, Colour)
        given edge(Node, Node)
        exclusive c in has(n, c)
        differ: edge(m, n) & has(m, c) -> !has(n, c)"""

    def transfer() -> float:
        lines = np.array(list(itertools.product(range(3), repeat=across)))
        lines = lines[(lines[:, 1:] != lines[:, :-1]).all(axis=1)]
        may_follow = (lines[:, None] != lines[None]).all(axis=2).astype(float)
        weights = np.exp(colours[nodes[:, None], lines].sum(axis=2))
        mass = weights[0]
        for own in weights[1:]:
            mass = own * (may_follow @ mass)
        return float(np.log(mass.sum()))

    arrays = {"has": colours, "edge": edge}
    return Job(f"A {across} × {down} grid", "A transfer matrix", ["weight"], theory, arrays, "ln_weight", transfer)


def monotone(random: np.random.Generator, people: int = 20_000) -> Iterator[Job]:
    income = random.uniform(0, 1, people)
    logits = random.normal(5 * income - 2.5)
    theory = "number income/1 relation approved/1 rises: income(a) < income(b) & approved(a) -> approved(b)"
    arrays = {"income": income, "approved": logits}

    def threshold() -> float:
        gains = np.cumsum(logits[np.argsort(-income)])
        return float(log_expit(-logits).sum() + gains.max(initial=0))

    def isotonic() -> float:
        old = logits[np.argsort(income)]
        new = isotonic_regression(old).x
        return float(sum(rel_entr(expit(sign * new), expit(sign * old)).sum() for sign in (1, -1)))

    title = f"A monotone score of {people:,} people"
    yield Job(title, "The best threshold", ["repair"], theory, arrays, "ln_probability", threshold)
    yield Job(title, "Isotonic regression", ["repair", "--soft"], theory, arrays, "divergence", isotonic)


def links(random: np.random.Generator, size: int = 1_000) -> Job:
    logits = random.normal(-2, 2, (size, size))

    def assign() -> float:
        return float(log_expit(-logits).sum() + logits[linear_sum_assignment(logits, maximize=True)].sum())

    title, theory = f"{size:,} one-to-one links", "link is function, injective"
    return Job(title, "SciPy's assignment", ["repair"], theory, {"link": logits}, "ln_probability", assign)


def specialists() -> Iterator[str]:
    yield "| Job | Command | Congruo, s | Specialist | Its time, s |"
    yield "|---|---|--:|---|--:|"
    random = np.random.default_rng(0)
    for job in [tagging(random), addition(random), colouring(random), *monotone(random), links(random)]:
        runs = [ask(job.command[0], job.theory, job.arrays, *job.command[1:])[0] for _ in range(3)]
        seconds, right = best(job.solve)
        agree(job.title, runs[0].result[job.field], right, 1e-5)
        ours = min(run.seconds for run in runs)
        yield f"| {job.title} | `{' '.join(job.command)}` | {ours:.2f} | {job.specialist} | {seconds:.3f} |"


def public_problem(library: str, name: str) -> tuple[str, Array, Array]:
    """The theory, the logits, and what each true atom adds to the published objective."""
    with gzip.open(DATA / library / f"{name}.txt.gz", "rt") as file:
        numbers = np.array(file.read().split(), dtype=float)
    size = int(numbers[0])
    if library == "cplib":
        worth = np.zeros((size, size))
        worth[np.triu_indices(size, 1)] = numbers[1:]
        theory, logits = "R is equivalence", worth + worth.T
    else:
        worth = numbers[1:].reshape(size, size)
        theory, logits = "R is strict_total_order", worth - worth.T
    return theory, logits * (10 / np.abs(logits).max()), worth


def records(budget: int = 10) -> Iterator[str]:
    yield "| Problem | Objects | Below the record | Proved | Seconds |"
    yield "|---|--:|--:|---|--:|"
    for library, known in RECORDS.items():
        for name, record in known.items():
            theory, logits, worth = public_problem(library, name)
            run, world = ask("repair", theory, {"R": logits}, "--budget", budget)
            holds = world["R"].astype(float)
            if (holds @ holds)[holds == 0].any():
                raise AssertionError(f"{name}: the solution is not transitive")
            short = 1 - (worth * holds).sum() / record
            proved = "yes" if run.result["optimal"] else "no"
            yield f"| {library} `{name}` | {len(worth)} | {short:.3%} | {proved} | {run.seconds:.1f} |"


def projections(budget: int = 10) -> Iterator[str]:
    yield "| Projection | Divergence | Gap | Seconds |"
    yield "|---|--:|--:|--:|"
    random = np.random.default_rng(0)
    strengths = random.normal(size=40)
    coherent = strengths[:, None] - strengths
    np.fill_diagonal(coherent, -np.inf)
    problems = {
        "Bradley–Terry beliefs on 40": ("R is strict_total_order", {"R": coherent}),
        "An order of 40, uniform beliefs": ("R is strict_total_order", {"R": random.logistic(size=(40, 40))}),
        "`ordinality` on 10": ("import ordinality", {name: random.logistic(size=(10, 10)) for name in "GELSP"}),
        "A partial order of 30": ("R is strict_order", {"R": random.logistic(size=(30, 30))}),
    }
    for title, (theory, arrays) in problems.items():
        run, _ = ask("repair", theory, arrays, "--soft", "--budget", budget)
        divergence, gap = run.result["divergence"], run.result["gap"]
        yield f"| {title} | {divergence:.4g} | {gap / max(divergence, 1e-300):.2%} | {run.seconds:.1f} |"


def linkage() -> Iterator[str]:
    """The larger table has ten copies of the records, which share no pair."""
    yield "| Records | Seconds | Pairwise F1 | Sum of logits within clusters | Gap |"
    yield "|--:|--:|--:|--:|--:|"
    pairs, truth = (pd.read_parquet(DATA / "linkage" / f"{name}.parquet") for name in ("pairs", "truth"))
    pairs.columns, truth.columns = ["left", "right", "p"], ["object", "entity"]
    for copies in (1, 10):
        table = pd.concat(pairs.assign(left=pairs.left + f"/{n}", right=pairs.right + f"/{n}") for n in range(copies))
        with tempfile.TemporaryDirectory() as name:
            given, written = Path(name, "pairs.parquet"), Path(name, "clusters.csv")
            table.to_parquet(given, index=False)
            run = process([BINARY, "repair", "clustering", given, "--clamp", 1e-9, "--clusters", written, "--json"])
            cluster = pd.read_csv(written).set_index("object").cluster

        # A record that is in no pair is a cluster by itself, and so adds no pair.
        first = truth.assign(cluster=(truth.object + "/0").map(cluster))
        sizes = [first.groupby(keys).size() for keys in (["entity", "cluster"], "entity", "cluster")]
        right, wanted, found = ((size * (size - 1)).sum() for size in sizes)
        together = table.left.map(cluster).to_numpy() == table.right.map(cluster).to_numpy()
        gain = logit(table.p.clip(1e-9, 1 - 1e-9).to_numpy()[together]).sum()
        least, most = run.result["ln_probability_bounds"]
        figures = f"{2 * right / (wanted + found):.3f} | {gain:,.0f} | {most - least:,.0f}"
        yield f"| {len(truth) * copies:,} | {run.seconds:.1f} | {figures} |"


def estimates(seeds: int = 10, budget: float = 0.1) -> Iterator[str]:
    """Of the exact loss of a disguised order, which `weight` and `condition` still count."""
    yield "| Objects | Mean loss | Bias | Standard deviation | Error of a slope |"
    yield "|--:|--:|--:|--:|--:|"
    rule = "R is strict_total_order"
    loss = ExactLoss(f"{rule}\nredundant: exists a. !R(a, a)", budget=budget)
    for size in (12, 16, 20):
        rows = []
        for seed in range(seeds):
            logits = torch.tensor(np.random.default_rng(seed).normal(size=(size, size)), requires_grad=True)
            estimate = loss({"R": logits})
            (slopes,) = torch.autograd.grad(estimate, logits)
            known = {"R": logits.detach().numpy()}
            truth = -congruo.weight(rule, known, logits=True).ln_weight_bounds[0]
            errors = slopes.numpy() - expit(known["R"]) + congruo.condition(rule, known, logits=True)["R"]
            rows.append([truth, estimate.item() - truth, np.square(errors).mean()])
        truth, bias, squares = np.mean(rows, axis=0)
        yield f"| {size} | {truth:.0f} | {bias:+.3f} | {np.std(rows, axis=0)[1]:.3f} | {np.sqrt(squares):.3f} |"


def run() -> list[str]:
    tables = [specialists(), projections(), estimates(), *([records(), linkage()] if DATA.exists() else [])]
    return [line for table in tables for line in [*table, ""]]
