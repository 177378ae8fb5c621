"""`congruo check` on a knowledge graph's scored triples, beside the same query in DuckDB."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from harness import THREADS, agree, best, congruo, peer

RULE = "isa(x,y) & isa(y,z) -> isa(x,z)"
GUARDED = "relation isa/2 given near/2 rule: forall x, y, z where near(x,y) & near(y,z). isa(x,y) -> !isa(z,x)"

# Groundings with x = y or y = z are tautologies. The one aggregate keeps the five worst.
QUERY = """
WITH g AS (
  SELECT a.h AS x, a.t AS y, b.t AS z, a.p * b.p * (1 - coalesce(c.p, 0)) AS q,
         a.p >= 0.5 AND b.p >= 0.5 AS premise, coalesce(c.p, 0) < 0.5 AS denied
  FROM e a JOIN e b ON a.t = b.h LEFT JOIN e c ON c.h = a.h AND c.t = b.t
  WHERE a.h <> a.t AND b.h <> b.t)
SELECT sum(-ln(1 - q)), sum(q), count(*) FILTER (premise AND denied), max_by((x, y, z), q, 5) FROM g
"""
READ = "read_csv(?, delim='\\t', header=false, columns={'h': 'VARCHAR', 'r': 'VARCHAR', 't': 'VARCHAR', 'p': 'DOUBLE'})"
LOADS = {
    "names": [f"CREATE TABLE e AS SELECT h, t, p FROM {READ} WHERE r = 'isa'"],
    "numbers": [
        f"CREATE TABLE raw AS SELECT h, t, p FROM {READ} WHERE r = 'isa'",
        "CREATE TABLE ids AS SELECT n, row_number() OVER ()::INT AS id "
        "FROM (SELECT h AS n FROM raw UNION SELECT t FROM raw)",
        "CREATE TABLE e AS SELECT a.id AS h, b.id AS t, p FROM raw JOIN ids a ON a.n = h JOIN ids b ON b.n = t",
    ],
}


def graph(path: Path, entities: int, relations: tuple[str, ...] = ("isa",)) -> None:
    """Ten scored tails for each head. Half are nearby, so that some chains close."""
    random = np.random.default_rng(0)
    heads = np.repeat(np.arange(entities), 10)
    steps = np.tile(np.arange(1, 11), entities)
    far = 11 + (steps - 6) * (entities // 6) + random.integers(0, entities // 6, len(heads))
    names = np.char.add("entity_", random.permutation(entities).astype(str)).astype(object)
    scores = random.uniform(0.001, 0.999, len(heads)).round(6)
    frame = pd.DataFrame({"h": names[heads], "t": names[(heads + np.where(steps <= 5, steps, far)) % entities]})
    tables = [frame.assign(r=name, p=scores if name == "isa" else 1)[["h", "r", "t", "p"]] for name in relations]
    pd.concat(tables).to_csv(path, sep="\t", header=False, index=False)


def with_duckdb(path: str, keys: str) -> dict[str, float]:
    def query() -> tuple[float, ...]:
        with duckdb.connect(config={"threads": THREADS, "preserve_insertion_order": False}) as database:
            for statement in LOADS[keys]:
                database.execute(statement, [path] if "?" in statement else [])
            return database.execute(QUERY).fetchall()[0]

    seconds, (loss, _, violations, _) = best(query, 1 if Path(path).stat().st_size > 1e8 else 3)
    return {"seconds": seconds, "loss_sum": loss, "violations": violations}


def run(sizes: tuple[int, ...] = (100_000, 1_000_000)) -> list[str]:
    lines = [
        "| Entities | Atoms | Groundings | Congruo, s | MiB | DuckDB, s | MiB | Ratio |",
        "|---|---|---|---|---|---|---|---|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "triples.tsv")
        for size in sizes:
            graph(path, size)
            ours = congruo("check", RULE, path, "--missing", "0")
            duck = min((peer(__file__, path, keys) for keys in LOADS), key=lambda done: done.result["seconds"])
            sentence, seconds = ours.result["sentences"][0], duck.result["seconds"]
            agree("loss", sentence["loss"] * sentence["groundings"], duck.result["loss_sum"], 1e-5)
            agree("violations", sentence["violations"], duck.result["violations"], 0)
            lines.append(
                f"| {size:,} | {10 * size:,} | {sentence['groundings']:.0e} | {ours.seconds:.2f} | "
                f"{ours.mebibytes:.0f} | {seconds:.2f} | {duck.mebibytes:.0f} | {seconds / ours.seconds:.1f} |"
            )
        lines += ["", f"| At {sizes[0]:,} entities | Groundings | Seconds | MiB |", "|---|---|---|---|"]
        for title, rule, missing, relations in [
            ("`--missing skip`", RULE, "skip", ("isa",)),
            ("A guard of a million `given` facts", GUARDED, "0", ("isa", "near")),
        ]:
            graph(path, sizes[0], relations)
            done = congruo("check", rule, path, "--missing", missing)
            groundings = done.result["sentences"][0]["groundings"]
            lines.append(f"| {title} | {groundings:,} | {done.seconds:.2f} | {done.mebibytes:.0f} |")
    return lines


if __name__ == "__main__":
    print(json.dumps(with_duckdb(*sys.argv[1:])) if len(sys.argv) == 3 else "\n".join(run()))
