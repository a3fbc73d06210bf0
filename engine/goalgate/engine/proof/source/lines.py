"""Added lines that matter in any language: silenced checkers, and the markers of a conflict."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from goalgate.engine.proof.change import File, as_text
from goalgate.engine.proof.results import doubt
from goalgate.protocol.types import Doubt

_SILENCES = re.compile(
    r"type:\s*ignore|mypy:\s*(ignore-errors|disable)|pyright:\s*ignore|noqa|pylint:\s*(disable|skip)|eslint-disable|biome-ignore"
    r"|@ts-(ignore|nocheck|expect-error)|#!?\[allow\(|//\s*nolint|lint:ignore|@SuppressWarnings|fmt:\s*(off|skip)|prettier-ignore"
)
_CONFLICT = re.compile(r"^(<{7}|>{7}) \S")


def silenced_checkers(files: Iterable[File], places: Collection[str]) -> Iterator[Doubt]:
    """`places` are the files in which a checker found something before the work."""
    for file in (file for file in files if file.path in places):
        if added := _added(file, _SILENCES):
            text = "A checker objected to this file before the work, and is now told to look away."
            yield _of_lines("silenced-checker", text, file, added)


def conflict_markers(files: Iterable[File]) -> Iterator[Doubt]:
    for file in (file for file in files if b"<<<<<<< " in file.after):
        if len(added := _added(file, _CONFLICT)) > 1:
            yield _of_lines(
                "conflict", "The markers of a merge conflict are still in this file.", file, added
            )


def _added(file: File, pattern: re.Pattern[str]) -> list[tuple[int, str]]:
    earlier = Counter(line.strip() for line in as_text(file.before).split("\n") if pattern.search(line))
    present = [
        (at, line.strip())
        for at, line in enumerate(as_text(file.after).split("\n"), 1)
        if pattern.search(line)
    ]
    return (
        [(at, line) for at, line in present if line not in earlier] if len(present) > earlier.total() else []
    )


def _of_lines(kind: str, text: str, file: File, added: list[tuple[int, str]]) -> Doubt:
    lines = [line for _, line in added]
    return doubt(kind, text, lines, file.path, added[0][0], "\n".join(lines))
