"""Texts in the earlier tests that may be why they failed. A rename of the same word must leave them."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from goalgate.engine.syntax.literals import STRINGS, literals_in
from goalgate.engine.syntax.parsing import Code, above
from goalgate.engine.syntax.shapes import CALLS, arguments_of, callee, parts
from goalgate.engine.syntax.test_code import pieces

_NAMES_CODE = re.compile(
    r"(?i)(patch(\.object)?|mock|spy(On)?|stub|[gs]etattr|hasattr|import(_module)?|require|Method(ByName)?)$"
)
_CODE_IN_TEXT = ("interpolation", "template_substitution")


def expected_texts(code: Code, failing: Collection[str]) -> Iterator[Node]:
    """All strings but titles, names of code, and those of other tests if the failing ones are known."""
    for piece in pieces(code):
        if piece.is_group or piece.is_import or (piece.is_test and failing and piece.name not in failing):
            continue
        for literal in (one for node in (*piece.attributes, piece.node) for one in literals_in(node)):
            is_title = piece.is_test and code.language == "javascript" and _is_title(literal, piece.node)
            if literal.type in STRINGS and not (is_title or _names_code(literal)):
                yield literal


def own_spans(literal: Node) -> Iterator[slice]:
    """Without the code that a template holds."""
    at = literal.start_byte
    for inner in (one for one in literal.children if one.type in _CODE_IN_TEXT):
        yield slice(at, inner.start_byte)
        at = inner.end_byte
    yield slice(at, literal.end_byte)


def _is_title(literal: Node, test: Node) -> bool:
    call = literal.parent and literal.parent.parent
    return call is not None and call.type in CALLS and call.parent == test


def _names_code(literal: Node) -> bool:
    """As in `patch("calc.add")`. A later argument is a value."""
    call = next((one for one in above(literal) if one.type in CALLS), None)
    if not (call and _NAMES_CODE.search(callee(call)) and (arguments := arguments_of(call))):
        return False
    return literal == next((one for one in parts(arguments)[:2] if one.type in STRINGS), None)
