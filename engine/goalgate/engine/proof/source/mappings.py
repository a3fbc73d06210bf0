"""The places where code compares its input with spelt-out values, or answers with them."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from goalgate.engine.proof.source.constants import Constants
from goalgate.engine.proof.source.examples import TABLES
from goalgate.engine.proof.source.patterns import words_of_pattern
from goalgate.engine.proof.source.sizes import Size, Sizes
from goalgate.engine.syntax.literals import Value, tokens, values_in
from goalgate.engine.syntax.parsing import Code, above, field, text, walk
from goalgate.engine.syntax.shapes import (
    ASSIGNMENTS,
    CALLS,
    CASES,
    CONDITIONALS,
    FUNCTIONS,
    RETURNS,
    arguments_of,
    callee,
    condition_and_bodies,
    function_around,
    name_of,
    names_in,
    parts,
    sides,
    statements,
)

_COMPARISONS = ("comparison_operator", "binary_expression")
_EQUALS = {"==", "===", "!=", "!==", "in", "is", "not in"}
_ORDERS = {"<", "<=", ">", ">="}
_MATCHES = re.compile(
    r"(?i)(.*[.:])?(equals?\w*|eq|starts_?with|ends_?with|has(prefix|suffix)?|contains\w*|includes|(strip_|remove|trim|cut)(prefix|suffix)"
    r"|replace\w*|sub|(full)?match\w*!?|search|test|index(of)?|find|compareTo|cmp|isEqual)"
)
_COLLECTS = re.compile(
    r"(?i)(.*[.:])?(of|ofEntries|entry|asList|newReplacer|put|insert|set|setdefault|store|dict)"
)
TRIVIAL = {0.0, 1.0, ""}


@dataclass
class Mapping:
    """Spelt-out values that the code compares its input with, and those that it then answers."""

    code: Code
    node: Node
    pins: set[Value]
    answers: set[Value] = dataclasses.field(default_factory=set)
    subject: str = ""  # what is compared, or the table's name
    rows: list[list[Value]] = dataclasses.field(default_factory=list)  # only a table has these
    ignores_input: bool = False
    replaces_subject: bool = False  # for any other value, what is compared stays as it is
    condition: tuple[str, ...] = ()
    sizes: list[Size] = dataclasses.field(default_factory=list)  # that a branch picks out
    words: set[Value] = dataclasses.field(default_factory=set)  # only a pattern has these

    @property
    def place(self) -> object:
        """It is the same before and after a change of the answer alone."""
        function = self.node if self.node.type in FUNCTIONS else function_around(self.node)
        branch = next((one for one in above(self.node) if one.type in (*CONDITIONALS, *CASES)), None)
        around = tokens(*condition_and_bodies(branch)[0]) if branch else ()
        return self.code.path, function and name_of(function), self.node.type, self.condition, around

    @property
    def values(self) -> set[Value]:
        return {*self.pins, *self.answers, *self.words, *(value for row in self.rows for value in row)}


def mappings_in(codes: Sequence[Code]) -> list[Mapping]:
    constants = Constants(codes)
    return [one for code in codes for one in _mappings(code, constants) if one.values - TRIVIAL]


def _mappings(code: Code, constants: Constants) -> Iterator[Mapping]:
    in_conditions: set[int] = set()
    sizes = Sizes(constants)
    for node in code.nodes:
        if words := words_of_pattern(node):
            yield Mapping(code, node, set(), words=words)
        if node.type in (*CONDITIONALS, *CASES):
            in_conditions |= {inner.id for one in condition_and_bodies(node)[0] for inner in walk(one)}
            yield _branch(code, node, constants, sizes)
        elif node.id in in_conditions:
            continue
        elif node.type in FUNCTIONS and (body := field(node, "body")):
            inputs = names_in(field(node, "parameters", "parameter")) - {"self", "cls"}
            if inputs and inputs.isdisjoint(names_in(body)) and name_of(node):
                yield Mapping(code, node, set(), _answers([body], constants), ignores_input=True)
        elif node.type in _COMPARISONS or (node.type in CALLS and _MATCHES.fullmatch(callee(node))):
            pins, subject = _pins([node], constants)
            yield Mapping(code, node, pins, subject=subject)
        elif node.type in TABLES or (node.type in CALLS and _COLLECTS.fullmatch(callee(node))):
            if rows := _rows(node, constants):
                in_conditions |= {inner.id for inner in walk(node)}
                holder = next((text(sides(one)[0]) for one in above(node) if one.type in ASSIGNMENTS), "")
                yield Mapping(code, node, set(), subject=holder, rows=rows)
        elif node.type in RETURNS and parts(node):
            yield Mapping(code, node, set(), set(constants.spelt(parts(node)[0]) or ()))


def _branch(code: Code, node: Node, constants: Constants, sizes: Sizes) -> Mapping:
    tested, bodies = condition_and_bodies(node)
    pins, subject = _pins(tested, constants)
    if node.type in CASES:
        switched = (field(one, "value", "subject", "condition") for one in above(node))
        pins, subject = values_in(*tested), text(next(filter(None, switched), None))
    targets = (sides(one)[0] for body in bodies for one in walk(body) if one.type in ASSIGNMENTS)
    replaces = any(one and " ".join(tokens(one)) == subject for one in (*parts(node)[2:], *targets))
    answers = _answers(bodies, constants)
    return Mapping(
        code,
        node,
        pins,
        answers,
        subject,
        replaces_subject=replaces,
        condition=tokens(*tested),
        sizes=sizes.picked_by(node),
    )


def _pins(tested: list[Node], constants: Constants) -> tuple[set[Value], str]:
    pins, subjects = set[Value](), []
    for node in (inner for one in tested for inner in walk(one)):
        operands: list[Node] = []
        if node.type in _COMPARISONS and _EQUALS & {child.type for child in node.children}:
            operands = parts(node)
        elif node.type in CALLS and _MATCHES.fullmatch(callee(node)):
            receiver = field(field(node, "function") or node, "object", "value")
            operands = [*filter(None, [receiver]), *parts(arguments_of(node) or node)]
        elif node.type in _COMPARISONS and _ORDERS & {child.type for child in node.children}:
            pins |= {
                one for part in parts(node) for one in constants.spelt(part) or () if isinstance(one, str)
            }
        elif node.type == "let_condition":
            pins |= values_in(*parts(node)[:1])
        for operand in operands:
            spelt = constants.spelt(operand)
            pins |= set(spelt or ())
            subjects += [" ".join(tokens(operand))] if spelt is None else []
    return pins, " ".join(subjects)


def _answers(bodies: list[Node], constants: Constants) -> set[Value]:
    """What the branch returns, sets or stands for, if that is spelt out."""
    found = set[Value]()
    for statement in (one for body in bodies for one in statements(body)):
        inner = (
            parts(statement)[0]
            if statement.type == "expression_statement" and parts(statement)
            else statement
        )
        value = sides(inner)[1] if inner.type in ASSIGNMENTS else inner
        if value and not re.match(r"raise|throw|panic|(return )?Err\(|.*(errors\.New|Errorf)", text(value)):
            for one in parts(value) if value.type in RETURNS else [value]:
                found |= set(constants.spelt(one) or ())
    return found


def _rows(table: Node, constants: Constants) -> list[list[Value]]:
    """A flat list is one row for each value, but the arguments of `put` are a key and its answer."""
    is_call = table.type in CALLS
    if table.type == "token_tree" and not text(table).startswith("["):
        return []
    cells = [constants.spelt(one) for one in parts((arguments_of(table) or table) if is_call else table)]
    rows = [row for row in cells if row]
    if len(rows) * 2 < len(cells):
        return []
    if is_call and re.search(r"(?i)(put|insert|set|store|setdefault|entry|map\.of|replacer)$", callee(table)):
        return [[*key, *answer] for key, answer in zip(rows[::2], rows[1::2], strict=False)]
    return rows
