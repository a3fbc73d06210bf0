"""A size that the code is given, or what is left over by one, compared with a single number.

A month or a version is a code, and each of its values may need a branch. A size has no last value, so a
branch for one of them leaves all the others as they were.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from goalgate.engine.proof.source.constants import Constants
from goalgate.engine.proof.source.examples import TABLES
from goalgate.engine.syntax.literals import Value
from goalgate.engine.syntax.parsing import above, field, text, walk
from goalgate.engine.syntax.shapes import (
    ASSIGNMENTS,
    CALLS,
    CASES,
    CONDITIONALS,
    arguments_of,
    callee,
    condition_and_bodies,
    function_around,
    locals_of,
    names_in,
    parts,
    sides,
)

_OPERATIONS = ("comparison_operator", "binary_operator", "binary_expression")
_EQUALS = {"==", "===", "!=", "!==", "in", "not in"}
_VARIABLE = re.compile(r"(\w+\.)?[#_]*[a-z]\w*")
_USUAL_SIZES = {0, 1, 8, 10, 16, 32, 64}  # These are the edges of any size, and bases and widths.
_LENGTH = re.compile(r"len\(.*\)|.*\.(size|length|len|Len)(\(\))?")
_DIVIDES = re.compile(r"(.*\.)?(divmod|floorMod|floorDiv)")
_REFUSES = re.compile(r"\W*(raise|throw|panic|(return )?Err\(|return .*(errors\.New|Errorf))")
_MOST_NUMBERS = 12  # Among more, some pair would leave any small remainder.


@dataclass
class Size:
    subject: str  # as it is written
    number: float
    is_remainder: bool

    def is_among(self, values: set[Value]) -> bool:
        if not self.is_remainder:
            return self.number in values
        numbers = [value for value in values if isinstance(value, float) and value]
        pairs = itertools.permutations(numbers, 2) if len(numbers) <= _MOST_NUMBERS else ()
        return any(total > size and total % size == self.number for total, size in pairs)


class Sizes:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        # A long switch asks about one subject again and again.
        self._roles: dict[tuple[int, str], tuple[bool, bool]] = {}

    def picked_by(self, branch: Node) -> list[Size]:
        """A branch that refuses its input gives no test its answer."""
        tested, bodies = condition_and_bodies(branch)
        if any(_REFUSES.match(text(body)) for body in bodies):
            return []
        found = []
        for subject, other in _compared(branch, tested):
            if not ((numbers := self._numbers(other)) and (function := function_around(branch))):
                continue
            if (key := (function.id, text(subject))) not in self._roles:
                self._roles[key] = _is_size(subject, function), _is_remainder(subject, function)
            is_size, is_remainder = self._roles[key]
            if is_size or is_remainder:
                found += [Size(text(subject), number, is_remainder) for number in numbers]
        return found

    def _numbers(self, node: Node) -> list[float]:
        values = self._constants.spelt(node) or []
        is_plain = len(values) == 1 or node.type in TABLES
        return [one for one in values if is_plain and isinstance(one, float) and one not in _USUAL_SIZES]


def _compared(branch: Node, tested: list[Node]) -> Iterator[tuple[Node, Node]]:
    if branch.type in CASES:
        switched = next(
            filter(None, (field(one, "value", "subject", "condition") for one in above(branch))), None
        )
        yield from ((_bare(switched), label) for label in tested if switched)
    for node in (inner for one in tested for inner in walk(one) if branch.type in CONDITIONALS):
        if _operator(node) in _EQUALS:
            yield from itertools.permutations(map(_bare, parts(node)))


def _is_remainder(subject: Node, function: Node) -> bool:
    """A fixed divisor leaves only a few remainders, and each may well have its own branch."""
    sources = [subject]
    for target, value in (sides(one) for one in walk(function) if one.type in ASSIGNMENTS):
        if target and value and text(subject) == text([target, *parts(target)][-1]):
            sources.append(_bare(value))
    return any(
        (divisor := _divisor(one)) and _is_given(divisor, function)
        for one in sources
        if _operator(one) == "%" or (one.type in CALLS and "mod" in callee(one).lower())
    )


def _is_size(subject: Node, function: Node) -> bool:
    """The code divides by it, or holds a length against it."""
    if not _is_given(subject, function):
        return False
    is_parameter = text(subject) in names_in(field(function, "parameters"))
    for node in walk(function if is_parameter else [*above(function)][-1]):
        operands = {text(one) for one in parts(node)} if _operator(node) in ("<", "<=", ">", ">=") else set()
        is_limit = text(subject) in operands and any(map(_LENGTH.fullmatch, operands - {text(subject)}))
        if is_limit or text(_divisor(node)) == text(subject):
            return True
    return False


def _is_given(node: Node, function: Node) -> bool:
    """It is a parameter or a field, and not a position that moves."""
    name = text(node)
    if not _VARIABLE.fullmatch(name):
        return False
    parameters = names_in(field(function, "parameters"))
    scope = function if name in parameters else [*above(function)][-1]
    own = re.escape(name)
    moves = re.search(rf"(?<![\w.]){own}\s*(\+\+|--|[-+*/]=|= {own} [-+*/])", text(scope))
    return not moves and (name in parameters or name not in locals_of(function))


def _divisor(node: Node) -> Node | None:
    if node.type in CALLS and _DIVIDES.fullmatch(callee(node)):
        return next(reversed(parts(arguments_of(node) or node)), None)
    # Python formats a string with the same sign.
    divides = _operator(node) in ("/", "//", "%") and "string" not in parts(node)[0].type
    return _bare(parts(node)[1]) if divides else None


def _operator(node: Node) -> str:
    is_binary = node.type in _OPERATIONS and len(parts(node)) == 2
    return text(field(node, "operator", "operators")) if is_binary else ""


def _bare(node: Node) -> Node:
    while node.type in ("parenthesized_expression", "expression_list") and len(parts(node)) == 1:
        [node] = parts(node)
    return node
