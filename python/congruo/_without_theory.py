"""The tasks that need no theory: auditing judges, importing rules, and finding them in facts."""

from __future__ import annotations

from typing import Unpack

from congruo import _frames, _generated, _native
from congruo._commands import warn
from congruo._read import Data, sources
from congruo._request import accept, running
from congruo._theory import Path
from congruo.results import Audit, Imported, Suggestions


def audit(log: Data, **options: Unpack[_generated.AuditKeywords]) -> Audit:
    """Audits pairwise judges: position bias, cycles, the ranking that they imply, and their agreement.

    `log` is a pandas or Polars frame, a path, or a list of these. The keywords are the flags of `congruo audit`.
    """
    accept(options, _generated.AuditKeywords)
    logs = list(log) if isinstance(log, list | tuple) else [log]
    title = ", ".join("a data frame" if _frames.is_frame(own) else str(own) for own in logs)
    with running("audit", options, title, logs) as request:
        found = _native.audit(request, sources(logs))
    return warn(Audit._parse(found))


def import_theory(path: Path, *, for_data: Data = (), **options: Unpack[_generated.ImportKeywords]) -> Imported:
    """Translates an ontology, a hierarchy of labels, a miner's rules or TPTP.

    `for_data` is a frame, a path or a list of these. Only what bears on its relations and labels is then kept. The
    other keywords are the flags of `congruo import`.
    """
    accept(options, _generated.ImportKeywords)
    with running("import", options, "", path, for_data) as request:
        found = _native.import_theory(request, path, sources(for_data))
    return warn(Imported._parse(found))


def suggest(facts: Data, **options: Unpack[_generated.SuggestKeywords]) -> Suggestions:
    """Finds the rules that triples or labels obey. The keywords are the flags of `congruo suggest`.

    `facts` is a pandas or Polars frame, a path, or a list of these.
    """
    accept(options, _generated.SuggestKeywords)
    with running("suggest", options, "", facts) as request:
        return Suggestions._parse(_native.suggest(request, sources(facts)))
