"""Runs the benchmarks, and prints their tables as Markdown. `benches/run` installs the peers first."""

from __future__ import annotations

import importlib
import sys

ALL = [
    "dense",
    "scans",
    "sparse",
    "cliffs",
    "budgets",
    "language",
    "claims",
    "editor",
    "multilabel",
    "weight",
    "repair",
    "races",
    "solvers",
    "soft",
    "audit",
    "rules",
    "gradient",
    "training",
    "proofs",
    "decoders",
    "acasxu",
    "neural",
]

if __name__ == "__main__":
    for name in sys.argv[1:] or ALL:
        print(f"## {name}\n", *importlib.import_module(name).run(), "", sep="\n", flush=True)
