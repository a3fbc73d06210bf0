"""The values of expressions that depend on no input, through the named constants that they use."""

import math
import re
from collections.abc import Iterable

from tree_sitter import Node

from goalgate.engine.syntax.literals import LITERALS, Value, value_of
from goalgate.engine.syntax.parsing import Code, field, text
from goalgate.engine.syntax.shapes import (
    ASSIGNMENTS,
    CALLS,
    NAMES,
    arguments_of,
    callee,
    function_around,
    parts,
    sides,
)

_DEEPEST = 60
_WITHOUT_VALUE = re.compile(
    r"true|false|none|null|nil|undefined|.*type.*|boolean_literal|null_literal|comment|dimensions|.*comment"
)
_MAKES_A_VALUE = re.compile(
    r"([A-Z]|new\b|vec!|\[\]).*|.*::.*|(\w+\.)?([A-Z]\w*|iter|list|tuple|set|frozenset|dict|str|int|float|date|datetime|timedelta|cycle|deque)"
)
_CONVERTS = re.compile(
    r"to_string|to_owned|into|to_vec|clone|map|iter|into_iter|collect|unwrap|copy|split|slice"
)


class Constants:
    def __init__(self, codes: Iterable[Code]) -> None:
        self._values: dict[str, list[Value]] = {}
        for assignment in (one for code in codes for one in code.of_type(ASSIGNMENTS)):
            target, value = sides(assignment)
            if target and value and (spelt := self.spelt(value)):
                is_constant = text(target).isupper() or len(spelt) > 1 or not function_around(assignment)
                self._values.setdefault(text(target).rpartition(".")[2], spelt if is_constant else [])

    def named(self, name: str) -> list[Value]:
        return self._values.get(name, [])

    def spelt(self, node: Node, depth: int = 0) -> list[Value] | None:
        """Return the values in it, in order, or None if it depends on anything else."""
        if node.type in LITERALS:
            return None if re.search(r"interpolation|substitution", str(node)) else [value_of(node)]
        if _WITHOUT_VALUE.fullmatch(node.type):
            return []
        if node.type in NAMES:
            is_label = node.type != "identifier" or text(node)[:1].isupper() or _is_key(node)
            return self.named(text(node)) or ([] if is_label else None)
        if depth > _DEEPEST:
            return None
        inner = parts(node)
        if node.type in CALLS:
            function = field(node, "function") or node
            receiver = field(function, "value", "object")
            if receiver and _CONVERTS.fullmatch(
                text(field(function, "field", "property", "attribute", "name"))
            ):
                return self.spelt(receiver, depth + 1)
            if not _MAKES_A_VALUE.fullmatch(callee(node)):
                return None
            inner = parts(arguments_of(node) or node)
        values: list[Value] = []
        for child in inner:
            if (own := self.spelt(child, depth + 1)) is None:
                return None
            values += own
        return _folded(text(field(node, "operator")), values)


def _folded(operator: str, values: list[Value]) -> list[Value]:
    numbers = [value for value in values if isinstance(value, float)]
    if operator not in ("*", "+") or len(numbers) != len(values) or len(values) != 2:
        return values
    return [math.prod(numbers) if operator == "*" else sum(numbers)]


def _is_key(name: Node) -> bool:
    parent = name.parent
    return parent is not None and parent.type == "keyword_argument" and field(parent, "name") == name
