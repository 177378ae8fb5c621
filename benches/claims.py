"""`entails` against z3 on random claims about numbers, and against cvc5 reading what `tptp` writes.

cvc5 is the program, which must be on the path: its Python package does not read TPTP.
"""

from __future__ import annotations

import collections
import itertools
import operator
import random
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import z3

import congruo

CLAIMS = 1000
PROVED_BY_CVC5 = 200
DECLARATIONS = "number a/1, b/1, d/2  relation P/1, Q/1"
ORDERS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, "!=": operator.ne, ">=": operator.ge, ">": operator.gt}

GROUP = """relation mul/3, unit/1
closed:      forall a, b. exists exactly 1 c. mul(a, b, c)
associative: mul(a, b, u) & mul(b, c, v) & mul(u, c, w) -> mul(a, v, w)
one_unit:    exists exactly 1 e. unit(e)
identity:    unit(e) -> mul(e, a, a) & mul(a, e, a)
inverse:     forall a. exists b, e. unit(e) & mul(a, b, e) & mul(b, a, e)"""
CANCELLATION = "mul(a, x, c) & mul(a, y, c) -> x = y"


@dataclass
class Expression:
    """As a theory writes it, and for z3 as a function of the objects of x and y."""

    text: str
    ground: Callable[[dict[str, int]], Any]


def atom(rng: random.Random, name: str, arity: int, make: Callable[[str], Any]) -> Expression:
    args = rng.choices("xy", k=arity)
    return Expression(f"{name}({', '.join(args)})", lambda at: make(f"{name}{[at[arg] for arg in args]}"))


def joined(left: Expression, symbol: str, right: Expression, combine: Callable[[Any, Any], Any]) -> Expression:
    return Expression(f"({left.text} {symbol} {right.text})", lambda at: combine(left.ground(at), right.ground(at)))


def constant(rng: random.Random) -> Expression:
    value = rng.choice([0, 0.5, 1, 2, 3])
    return Expression(str(value), lambda _: z3.RealVal(value))


def term(rng: random.Random, depth: int) -> Expression:
    match rng.randrange(6) if depth else None:
        case 0:
            return joined(term(rng, depth - 1), "+", term(rng, depth - 1), operator.add)
        case 1:
            return joined(term(rng, depth - 1), "-", rng.choice([constant(rng), term(rng, depth - 1)]), operator.sub)
        case 2:
            return joined(constant(rng), "*", term(rng, depth - 1), operator.mul)
        case 3:
            part = term(rng, depth - 1)
            return Expression(f"abs({part.text})", lambda at: z3.Abs(part.ground(at)))
    return atom(rng, *rng.choice([("a", 1), ("a", 1), ("b", 1), ("d", 2)]), z3.Real)


def formula(rng: random.Random, depth: int) -> Expression:
    if depth and rng.random() < 0.6:
        symbol, combine = rng.choice([("&", z3.And), ("|", z3.Or), ("->", z3.Implies)])
        return joined(formula(rng, depth - 1), symbol, formula(rng, depth - 1), combine)
    if rng.random() < 0.15:
        return atom(rng, rng.choice("PQ"), 1, z3.Bool)
    symbol = rng.choice(list(ORDERS))
    return joined(term(rng, 2), symbol, rng.choice([constant(rng), term(rng, 1)]), ORDERS[symbol])


def by_z3(rules: list[Expression], claim: Expression) -> str:
    """The rules are universal and have two variables, so two objects settle every size."""
    verdict = "no solution"
    for size in (1, 2):
        groundings = [{"x": x, "y": y} for x, y in itertools.product(range(size), repeat=2)]
        solver = z3.Solver()
        solver.add(*[rule.ground(at) for rule in rules for at in groundings])
        if solver.check() == z3.sat:
            solver.add(z3.Not(z3.And(*map(claim.ground, groundings))))
            if solver.check() == z3.sat:
                return f"fails at {size}"
            verdict = "holds"
    return verdict


def by_congruo(theory: congruo.Theory, claim: str) -> str:
    try:
        found = congruo.entails(theory, claim)
    except congruo.TheoryError as error:
        assert "no solution" in str(error), error
        return "no solution"
    if found.counterexample:
        return f"fails at {found.counterexample.size}"
    return "holds" if found.holds else "undecided"


def cvc5_proves(problem: str) -> bool:
    command = ["cvc5", "--lang=tptp", "--full-saturate-quant", "--tlimit=500"]
    done = subprocess.run(command, input=problem, capture_output=True, text=True)
    assert "rror" not in done.stdout + done.stderr, f"{done.stdout}{done.stderr}\n{problem}"
    return "Theorem" in done.stdout or "Unsatisfiable" in done.stdout


def run() -> list[str]:
    if shutil.which("cvc5") is None:
        raise SystemExit("cvc5 is not on the path: install Debian's package")

    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for seed in range(CLAIMS):
        rng = random.Random(seed)
        rules, claim = [formula(rng, 1) for _ in range(rng.randint(2, 4))], formula(rng, 2)
        theory = congruo.Theory("\n".join([DECLARATIONS, *(f"r{at}: {own.text}" for at, own in enumerate(rules))]))

        expected, found = by_z3(rules, claim), by_congruo(theory, claim.text)
        assert found in (expected, "undecided"), f"seed {seed}: z3 says {expected}, and Congruo {found}"
        counts[expected, "z3"] += 1
        counts[expected, "agrees"] += found == expected

        if seed < PROVED_BY_CVC5:
            is_proved = cvc5_proves(theory.to_tptp(claim.text))
            assert not (is_proved and expected.startswith("fails")), f"seed {seed}: cvc5 proves what is false"
            counts[expected, "asked"] += 1
            counts[expected, "proved"] += is_proved

    lines = ["| z3 says | Claims | Congruo agrees | Given to cvc5 | It proves |", "|---|--:|--:|--:|--:|"]
    for verdict in sorted({verdict for verdict, _ in counts}):
        cells = [str(counts[verdict, column]) for column in ("z3", "agrees", "asked", "proved")]
        lines.append(f"| {verdict} | {' | '.join(cells)} |")

    start = time.perf_counter()
    assert congruo.entails(GROUP, CANCELLATION, size=6).holds
    return [*lines, "", f"Cancellation in a group, up to size 6: {time.perf_counter() - start:.1f} s"]
