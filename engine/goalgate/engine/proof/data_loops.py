"""Tests that each named a file of data, and have given way to one that goes through its folder."""

import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from goalgate.engine.proof.renames import Renames
from goalgate.engine.syntax.literals import values_in
from goalgate.engine.syntax.parsing import walk
from goalgate.engine.syntax.shapes import CALLS, callee
from goalgate.engine.syntax.test_code import Piece

_LISTS_A_FOLDER = re.compile(
    r"(?i)(\b(read_?dir|listdir|iterdir|scandir|[ri]?glob|listFiles)(Sync)?|\bFiles\.(list|walk))$"
)


def loop_stands_in(old: Piece, loop: Piece, data: Collection[str], renames: Renames) -> bool:
    """The loop must make the old test's calls, and list a file for each of its values that is lost."""
    calls, values = _calls(loop), values_in(*loop.attributes, loop.node)
    lost = values_in(old.node) - {old.name} - values
    if not (lost and any(map(_LISTS_A_FOLDER.search, calls))):
        return False
    named = {part for value in values if isinstance(value, str) for part in value.split("/")}
    patterns = [part for part in named if "*" in part] or ["*"]
    files = {
        name
        for folder, name in map(os.path.split, data)
        if os.path.basename(folder) in named and any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    files |= {name.partition(".")[0] for name in files}
    return _own_names(map(renames.in_word, _calls(old))) <= _own_names(calls) and all(
        isinstance(value, str) and os.path.basename(value) in files for value in lost
    )


def _calls(test: Piece) -> set[str]:
    return {callee(one) for node in (*test.attributes, test.node) for one in walk(node) if one.type in CALLS}


def _own_names(calls: Iterable[str]) -> set[str]:
    """What a method is called on holds the values, which a loop has in a variable."""
    return {call.rpartition(".")[2] for call in calls}
