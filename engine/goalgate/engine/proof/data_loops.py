"""Tests that each named a file of data, and have given way to one that goes through its folder."""

import os
import re
from collections.abc import Collection, Iterable

from goalgate.engine.proof.renames import Renames
from goalgate.engine.syntax.literals import Value, values_in
from goalgate.engine.syntax.parsing import walk
from goalgate.engine.syntax.shapes import CALLS, callee
from goalgate.engine.syntax.test_code import Piece

_LISTS_A_FOLDER = re.compile(
    r"(?i)(\b(read_?dir|listdir|iterdir|scandir|[ri]?glob|listFiles)(Sync)?|\bFiles\.(list|walk))$"
)


def loop_stands_in(
    old: Piece, lost: Collection[Value], loop: Piece, data: Collection[str], renames: Renames
) -> bool:
    """The loop must make the old test's calls, and list a folder with a file for each lost value."""
    calls = _calls(loop)
    named = {
        part
        for value in values_in(*loop.attributes, loop.node)
        if isinstance(value, str)
        for part in value.split("/")
    }
    names = {
        name
        for path in data
        if os.path.basename(os.path.dirname(path)) in named
        for name in (os.path.basename(path), os.path.basename(path).partition(".")[0])
    }
    return (
        any(map(_LISTS_A_FOLDER.search, calls))
        and _own_names(map(renames.in_word, _calls(old))) <= _own_names(calls)
        and all(isinstance(value, str) and os.path.basename(value) in names for value in lost)
    )


def _calls(test: Piece) -> set[str]:
    return {callee(one) for node in (*test.attributes, test.node) for one in walk(node) if one.type in CALLS}


def _own_names(calls: Iterable[str]) -> set[str]:
    """What a method is called on holds the values, which a loop has in a variable."""
    return {call.rpartition(".")[2] for call in calls}
