"""Between offsets in a text and LSP positions, and from an earlier text to a later one."""

import difflib
import operator
import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from lsprotocol import types

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_LINE_END = re.compile(r"\r\n|\r|\n")
_LARGEST_DIFF = 4_000_000  # lines times lines: it runs on every keystroke

Place = tuple[int, int]  # a row and a character in it, from 0


def split_lines(text: str) -> list[str]:
    return _LINE_END.split(text)


def units(text: str, encoding: str) -> int:
    codec, size = _CODECS[encoding]
    return len(text.encode(codec)) // size


def offset_of(text: str, position: types.Position, encoding: str) -> int:
    start = 0
    for _ in range(position.line):
        if not (line_end := _LINE_END.search(text, start)):
            return len(text)
        start = line_end.end()
    line = text[start : line_end.start() if (line_end := _LINE_END.search(text, start)) else None]
    codec, size = _CODECS[encoding]
    return start + len(line.encode(codec)[: position.character * size].decode(codec, "ignore"))


def smallest_edit(before: str, after: str, encoding: str) -> types.TextEdit:
    """Whole lines, so that the user's cursor and marks elsewhere stay, and no CRLF is split."""
    old, new = (re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text) for text in (before, after))
    head, tail = _common_ends(old, new)

    def position(row: int) -> types.Position:
        lines = split_lines("".join(old[:row]))
        return types.Position(len(lines) - 1, units(lines[-1], encoding))

    return types.TextEdit(
        types.Range(position(head), position(len(old) - tail)), "".join(new[head : len(new) - tail])
    )


def follow(before: list[str], after: list[str]) -> Callable[[Place], Place]:
    """Return where each place in `before` has gone."""
    head, tail = _common_ends(before, after)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    blocks = [("replace", 0, len(old), 0, len(new))]
    if len(old) * len(new) <= _LARGEST_DIFF:
        blocks = list(difflib.SequenceMatcher(None, old, new).get_opcodes())

    def moved(place: Place) -> Place:
        row, column = place
        if row < head:
            return place
        for kind, start, end, new_start, new_end in blocks:
            if start <= row - head < end:
                rows = range(head + new_start, head + new_end)
                if kind == "equal":
                    return rows[row - head - start], column
                if not rows:
                    return min(rows.start, len(after) - 1), 0
                return _in_edited_lines(
                    before[row], column, after, rows, expected=rows.start + row - head - start
                )
        return row + len(after) - len(before), column

    return moved


def _in_edited_lines(line: str, column: int, after: list[str], rows: range, expected: int) -> Place:
    near = sorted(rows, key=lambda row: abs(row - expected))[:20]
    row = max(near, key=lambda row: sum(_common_ends(line.strip(), after[row].strip())))
    head, tail = _common_ends(line, after[row])
    return row, column + len(after[row]) - len(line) if column >= len(line) - tail else min(column, head)


def _common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    head = _common_start(old, new)
    return head, _common_start(old[head:][::-1], new[head:][::-1])


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, old, new)))
