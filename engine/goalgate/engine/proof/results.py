"""What a proof has found."""

import hashlib
from dataclasses import dataclass, field

from goalgate.engine.goal.state import GateState
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import cut_middle, well_formed
from goalgate.protocol.types import Doubt

_LONGEST_EVIDENCE = 1500
_MOST_OF_A_KIND = 15


@dataclass
class Found:
    doubts: list[Doubt] = field(default_factory=list)
    notes: list[Doubt] = field(default_factory=list)
    hidden_gates: list[GateState] = field(default_factory=list)


def doubt(
    kind: str, text: str, about: object, path: str | None = None, line: int | None = None, evidence: str = ""
) -> Doubt:
    """Its id follows from `about`, which must hold all that an excuse would cover, and no line."""
    return Doubt(
        id=hashlib.sha256(ascii((kind, path, about)).encode()).hexdigest()[:8],
        kind=kind,
        text=redacted(well_formed(text)),
        path=path and well_formed(path),
        line=line,
        evidence=redacted(well_formed(cut_middle(evidence.strip("\n"), _LONGEST_EVIDENCE))),
    )


def condensed(doubts: list[Doubt]) -> list[Doubt]:
    """Past a number of one kind, the rest become one, which any change among them renews."""
    by_kind: dict[str, list[Doubt]] = {}
    for one in {one.id: one for one in doubts}.values():
        by_kind.setdefault(one.kind, []).append(one)
    kept = []
    for kind, alike in by_kind.items():
        kept += alike[:_MOST_OF_A_KIND]
        if rest := alike[_MOST_OF_A_KIND:]:
            listed = "\n".join(f"{one.path or ''} {one.text}".strip() for one in rest)
            text = f"There are {len(rest):,} more of the kind `{kind}`."
            kept.append(doubt(kind, text, sorted(one.id for one in rest), evidence=listed))
    return kept
