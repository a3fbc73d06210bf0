"""A failure as a tool describes it, and the one finding that it makes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from goalgate.engine.findings.formats import Stack
from goalgate.engine.findings.places import Columns, Places
from goalgate.engine.util.text import well_formed
from goalgate.protocol.types import Finding, Related

MAX_FINDINGS = 200
MOST_READ = 10_000
MAX_RELATED = 12
_MAX_MESSAGE = 600
_LAST_LINE = 2**31 - 1  # LSP has no larger number
# Copies of libraries may be committed, so they are the place only if no other frame is.
_VENDORED = re.compile(r"(?:^|/)(?:vendor|third_party|_deps)/")

Groups = Mapping[str, str | None]


@dataclass
class Failure:
    """`frames` are the places that it names, best first. Each maps path, line, column and message to text."""

    frames: list[Groups]
    message: str = ""
    test: str | None = None
    severity: str = ""
    code: str = ""
    columns: Columns = "characters"
    folder_hint: str = ""
    folder: str = ""  # where the output says that the tool ran
    quoted: str = ""  # its text, which may quote the source
    prefer: re.Pattern[str] | None = None  # a frame whose source line matches this comes first

    @classmethod
    def from_groups(cls, groups: Groups, columns: Columns = "characters") -> "Failure":
        return cls(
            frames=[groups] if groups.get("path") else [],
            message=groups.get("message") or "",
            test=groups.get("test"),
            severity=groups.get("severity") or groups.get("warning") or "",
            code=groups.get("code") or "",
            columns=columns,
        )

    def finding(self, places: Places) -> Finding | None:
        """None if it names no file of the user's."""
        located = [place for frame in self.frames if (place := self._locate(frame, places))]
        if prefer := self.prefer:
            located.sort(key=lambda place: not prefer.search(places.source_line(place.path, place.line)))
        in_workspace = (place for place in located if places.is_own(place.path))
        own = min(in_workspace, key=lambda place: bool(_VENDORED.search(place.path)), default=None)
        if own is None:
            return None
        message = _tidy(self.message) or own.message or "Failed"
        others = {
            (place.path, place.line): place
            for place in located
            if (place.path, place.line) != (own.path, own.line)
        }
        return Finding(
            path=own.path,
            line=own.line,
            column=own.column,
            severity=_severity(self.severity),
            message=f"{_tidy(self.code)}: {message}" if self.code else message,
            test=self.test and _tidy(self.test),
            related=tuple(others.values())[:MAX_RELATED],
        )

    def _locate(self, frame: Groups, places: Places) -> Related | None:
        package = (frame.get("package") or "").replace(".", "/")
        line, column = _number(frame.get("line")), _number(frame.get("column"))
        path = places.find(
            package + (frame.get("path") or ""), line, self.folder, self.folder_hint, self.quoted
        )
        if path is None or path != well_formed(path):
            return None
        if not frame.get("line") and self.test:
            line = places.line_of_test(path, self.test)
        line = max(1, line)
        column = column and places.column(path, line, column, self.columns)
        return Related(path=path, line=line, column=column or None, message=_tidy(frame.get("message") or ""))


def frames_in(text: str, stack: Stack) -> list[Groups]:
    """Deepest first."""
    found = sorted(
        (frame for pattern in stack.frames for frame in pattern.finditer(text)), key=re.Match.start
    )
    return [frame.groupdict() for frame in (reversed(found) if stack.deepest == "last" else found)]


def distinct(findings: Iterable[Finding | None]) -> tuple[Finding, ...]:
    """Tools repeat their failures in summaries. If there are too many, errors are kept before warnings."""
    kept: dict[object, Finding] = {}
    for finding in islice(filter(None, findings), MOST_READ):
        kept.setdefault((finding.path, finding.line, finding.column, finding.message, finding.test), finding)
    found = list(kept.values())
    if len(found) > MAX_FINDINGS:
        found.sort(key=lambda finding: finding.severity != "error")
    return tuple(found[:MAX_FINDINGS])


def _tidy(text: str) -> str:
    lines = (line.strip() for line in well_formed(text[: _MAX_MESSAGE * 8]).splitlines())
    return "\n".join(filter(None, lines))[:_MAX_MESSAGE]


def _number(text: str | None) -> int:
    return min(int(text[:12]), _LAST_LINE) if text and text.isascii() and text.isdigit() else 0


def _severity(word: str) -> Literal["error", "warning", "info"]:
    word = word.lower()
    if "warn" in word or word in ("⚠", "‼"):
        return "warning"
    return "info" if word.startswith(("note", "info", "hint", "\u2139")) else "error"
