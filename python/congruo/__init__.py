"""Measure how consistent a model's beliefs are with a first-order theory.

>>> import congruo, numpy
>>> round(congruo.check("G is transitive", {"G": numpy.full((3, 3), 0.5)}).loss, 6)
0.059347

`congruo.torch`, `congruo.jax`, `congruo.dask` and `congruo.hypothesis` are imported only when they are used.
"""

import importlib
from typing import TYPE_CHECKING

from congruo import results
from congruo._audit import Audit, audit
from congruo._beliefs import Beliefs
from congruo._coherent import Posterior, Projection, posterior, project
from congruo._commands import check, coherence, compare, condition, explain, repair, set_threads, weight
from congruo._decoders import REGIONS, region
from congruo._errors import CongruoWarning, DataError, Error, FileError, LimitError, TheoryError, UsageError
from congruo._native import VERSION
from congruo._needed import score_needed
from congruo._program import Program
from congruo._prove import Proof, prove
from congruo._questions import Entailment, Models, Outcomes, entails, lint, models, run_tests
from congruo._read import read, read_split
from congruo._rules import Imported, Suggestions, import_theory, suggest
from congruo._theory import Relation, Sentence, Theory
from congruo.results import Check, Coherence, Comparison, Explanation, Lint, Repair, Weight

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
