"""The rules of span tags, such as `B-PER` and `I-PER`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence

from congruo._errors import UsageError

SPAN_TAG = re.compile(r"([BIESLU])[-_](.+)", re.IGNORECASE)


def tagging_rules(labels: Mapping[int, str] | Sequence[str]) -> str:
    """The text of a theory. Each rule is named after the tag that it constrains."""
    names = [labels[key] for key in sorted(labels, key=int)] if isinstance(labels, Mapping) else list(labels)
    kinds: dict[str, dict[str, str]] = {}
    for name in names:
        if found := SPAN_TAG.fullmatch(name):
            place = found[1].upper().replace("L", "E").replace("U", "S")
            kinds.setdefault(found[2], {})[place] = json.dumps(name, ensure_ascii=False)
    has_ends = any("E" in tags for tags in kinds.values())

    rules = []
    for kind, tags in kinds.items():
        if "B" not in tags and tags.keys() & {"I", "E"}:
            raise UsageError(f"no label begins a span of {kind}\n  help: give BIO, BIOES or BILOU tags")
        for place, tag in tags.items():
            needs = [_one_of(tags, "BI", "i - 1")] * (place in "IE")
            needs += [_one_of(tags, "IE", "i + 1")] * (has_ends and place in "BI")
            rules += [f"{tag}: tag(i, {tag}) -> {' & '.join(needs)}"] * bool(needs)
    if not rules:
        raise UsageError(f"the labels {names} leave nothing to check\n  help: give tags such as B-PER and I-PER")

    listed = ", ".join(json.dumps(name, ensure_ascii=False) for name in names)
    declarations = [
        f"sort Position = 0.., Tag = {{{listed}}}",
        "relation tag(Position, Tag)",
        "exclusive t in tag(i, t)",
    ]
    return "\n".join([*declarations, *rules, ""])


def _one_of(tags: Mapping[str, str], places: str, position: str) -> str:
    atoms = [f"tag({position}, {tags[place]})" for place in places if place in tags]
    return f"({' | '.join(atoms) or 'false'})"
