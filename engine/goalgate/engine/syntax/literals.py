"""The values that code spells out, and its tokens, in a form that reformatting does not change."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

from tree_sitter import Node

from goalgate.engine.syntax.parsing import COMMENTS, text, walk

Value = str | float  # a number has no sign, and a string of digits counts as a number

STRINGS = (
    *(
        "string",
        "template_string",
        "regex",
        "string_literal",
        "raw_string_literal",
        "interpreted_string_literal",
    ),
    *("char_literal", "character_literal", "rune_literal"),
)
NUMBERS = (
    *("integer", "float", "number", "int_literal", "float_literal", "integer_literal"),
    *("decimal_integer_literal", "decimal_floating_point_literal", "hex_integer_literal"),
)
LITERALS = (*STRINGS, *NUMBERS)
_QUOTED = re.compile(r"""(?s)([a-zA-Z]*)#*("{3}|'{3}|["'`/])(.*)\2#*[a-z]*""")
_NUMBER = re.compile(r"0x[\da-f]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def value_of(literal: Node) -> Value:
    written = text(literal)
    if literal.type in NUMBERS:
        found = _NUMBER.match(written.replace("_", "") if written[:1] != "." else f"0{written}")
        return as_value(found[0]) if found else written
    if not (quoted := _QUOTED.fullmatch(written)):
        return written
    is_raw = "r" in quoted[1].lower() or literal.type in ("raw_string_literal", "regex")
    return as_value(
        quoted[3] if is_raw else re.sub(r"\\(.)", lambda one: _ESCAPES.get(one[1], one[1]), quoted[3])
    )


def as_value(written: str) -> Value:
    if _NUMBER.fullmatch(digits := written.removeprefix("-")):
        with suppress(ValueError, OverflowError):
            number = float(int(digits, 16) if digits.lower().startswith("0x") else digits)
            return number if math.isfinite(number) else written
    return written


def literals_in(node: Node) -> Iterator[Node]:
    return (one for one in walk(node, LITERALS) if one.type in LITERALS and not _is_docstring(one))


def values_in(*nodes: Node) -> set[Value]:
    return {value_of(literal) for node in nodes for literal in literals_in(node)}


def tokens(*nodes: Node) -> tuple[str, ...]:
    """Comments, docstrings, separators and the style of quotes are left out."""
    found, waiting = [], list(reversed(nodes))
    while waiting:
        node = waiting.pop()
        if node.is_named and node.type in LITERALS:
            found += [text(node) if node.type in NUMBERS else repr(value_of(node))] * (
                not _is_docstring(node)
            )
        elif node.type in COMMENTS or node.type in (",", ";", "\n"):
            pass
        elif node.child_count:
            waiting += reversed(node.children)
        else:
            found.append(text(node))
    return tuple(found)


def shown(value: Value) -> str:
    return repr(value[:60]) if isinstance(value, str) else f"{value:.15g}"


def _is_docstring(literal: Node) -> bool:
    parent = literal.parent
    return literal.type == "string" and parent is not None and parent.type == "expression_statement"
