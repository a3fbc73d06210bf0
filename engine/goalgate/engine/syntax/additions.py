"""Whether a test file has only gained tests."""

import re
from collections import Counter

from goalgate.engine.syntax.parsing import parse
from goalgate.engine.syntax.test_code import Piece, pieces

# A runner finds these by name, and they then act on the tests that were there before.
_ACTS_ON_OTHERS = re.compile(
    r"(?i)set_?up\w*|tear_?down\w*|pytest\w+|load_tests|__\w+__|TestMain|init|run|assert\w*"
)
_WORDS_THAT_DO = {"autouse", "only", "Before", "BeforeEach", "BeforeClass", "BeforeAll", "Rule", "ClassRule"}


def is_pure_addition(path: str, before: bytes, after: bytes) -> bool:
    """All that was there is as it was. What is new is tests, imports, and definitions with new names."""
    old_code, new_code = parse(path, before), parse(path, after)
    if not (old_code and new_code):
        return after.startswith(before.rstrip() + b"\n")
    old, new = pieces(old_code), pieces(new_code)
    imported = {token for piece in new if piece.is_import for token in piece.tokens}
    if new_code.root.has_error or any(set(piece.tokens) - imported for piece in old if piece.is_import):
        return False
    kept = Counter(_key(piece) for piece in old if not piece.is_import)
    taken = {(piece.groups, piece.name) for piece in old}
    used = {token for piece in old for token in piece.tokens}
    old_groups = {(), *((*piece.groups, piece.name) for piece in old if piece.is_group)}
    for piece in (piece for piece in new if not piece.is_import):
        if kept[_key(piece)]:
            kept[_key(piece)] -= 1
        elif "only" in piece.tokens[:3] or (
            piece.groups in old_groups and not _is_harmless(piece, taken, used)
        ):
            return False
    return not +kept


def _key(piece: Piece) -> object:
    return piece.groups, piece.tokens


def _is_harmless(piece: Piece, taken: set[tuple[tuple[str, ...], str]], used: set[str]) -> bool:
    if not piece.name or (piece.groups, piece.name) in taken or _ACTS_ON_OTHERS.fullmatch(piece.name):
        return False
    if piece.is_test or piece.is_group:
        return True
    is_definition = piece.name.isidentifier() and piece.name in piece.tokens
    return is_definition and piece.name not in used and _WORDS_THAT_DO.isdisjoint(piece.tokens)
