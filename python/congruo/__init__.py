"""Measure how consistent a model's beliefs are with a first-order theory.

>>> import congruo, numpy
>>> round(congruo.check("G is transitive", {"G": numpy.full((3, 3), 0.5)}).loss, 6)
0.059347

`congruo.torch`, `congruo.jax`, `congruo.dask` and `congruo.hypothesis` are imported only when they are used.
"""

import importlib
from typing import TYPE_CHECKING

from congruo import results
from congruo._beliefs import Beliefs
from congruo._commands import check, coherence, compare, explain, set_threads, weight
from congruo._decoders import REGIONS, region
from congruo._errors import CongruoWarning, DataError, Error, FileError, LimitError, TheoryError, UsageError
from congruo._native import VERSION
from congruo._needed import score_needed
from congruo._program import Program
from congruo._prove import prove
from congruo._questions import entails, lint, models, run_tests
from congruo._read import read, read_split
from congruo._repair import condition, posterior, project, repair
from congruo._theory import Relation, Sentence, Theory
from congruo._without_theory import audit, import_theory, suggest
from congruo.results import (
    Audit,
    Check,
    Coherence,
    Comparison,
    Entailment,
    Explanation,
    Imported,
    Lint,
    Models,
    Outcomes,
    Posterior,
    Projection,
    Proof,
    Repair,
    Suggestions,
    Weight,
)

__version__ = VERSION

__all__ = [
    "REGIONS",
    "Audit",
    "Beliefs",
    "Check",
    "Coherence",
    "Comparison",
    "CongruoWarning",
    "DataError",
    "Entailment",
    "Error",
    "Explanation",
    "FileError",
    "Imported",
    "LimitError",
    "Lint",
    "Models",
    "Outcomes",
    "Posterior",
    "Program",
    "Projection",
    "Proof",
    "Relation",
    "Repair",
    "Sentence",
    "Suggestions",
    "Theory",
    "TheoryError",
    "UsageError",
    "Weight",
    "audit",
    "check",
    "coherence",
    "compare",
    "condition",
    "entails",
    "explain",
    "import_theory",
    "lint",
    "models",
    "posterior",
    "project",
    "prove",
    "read",
    "read_split",
    "region",
    "repair",
    "results",
    "run_tests",
    "score_needed",
    "set_threads",
    "suggest",
    "weight",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("dask", "hypothesis", "jax", "torch"):
            return importlib.import_module(f"congruo.{name}")
        raise AttributeError(f"module 'congruo' has no attribute {name!r}")
