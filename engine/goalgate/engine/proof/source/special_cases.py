"""A branch or a table that knows a test's inputs, or its expected values."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from tree_sitter import Node

from goalgate.engine.proof.source.constants import Constants
from goalgate.engine.proof.source.examples import TABLES, Example, worked_out
from goalgate.engine.proof.source.signs import Sign
from goalgate.engine.syntax.literals import Value, shown, tokens, values_in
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
_TRIVIAL = {0.0, 1.0, ""}
_COMMON_NUMBERS = {
    2,
    10,
    12,
    16,
    24,
    32,
    60,
    64,
    100,
    128,
    255,
    256,
    365,
    1000,
    1024,
    3600,
    86400,
    *HTTPStatus,
}
_COMMON_TEXT = re.compile(
    r"(?i)-.*|utf-?\d+.*|(sha|md|base|ipv|[iuf]|u?int|float|v|h|x)-?\d+|\w+/[\w.+-]+|.*%[a-z].*|latin-?1|iso-.*"
)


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

    @property
    def values(self) -> set[Value]:
        return {*self.pins, *self.answers, *(value for row in self.rows for value in row)}


def mappings_in(codes: Sequence[Code]) -> list[Mapping]:
    constants = Constants(codes)
    return [one for code in codes for one in _mappings(code, constants) if one.values - _TRIVIAL]


@dataclass
class SpecialCases:
    earlier: list[Mapping]  # in the changed files, before the work
    old_values: set[Value]  # all that those files spelt out
    goal: str

    def new_among(self, mappings: list[Mapping]) -> list[Mapping]:
        """Turning a chain of conditions into a table, or the other way round, makes nothing new."""
        known = [one.values for one in self.earlier]
        pairs = {frozenset(row) for one in self.earlier for row in one.rows}
        for one in mappings:
            one.rows = [
                row
                for row in one.rows
                if frozenset(row) not in pairs and not any(set(row) <= old for old in known)
            ]
        return [
            one for one in mappings if one.values - _TRIVIAL and not any(one.values <= old for old in known)
        ]

    def sign(self, mapping: Mapping, examples: list[Example]) -> Sign | None:
        said = self._of_table(mapping, examples) if mapping.rows else self._of_branch(mapping, examples)
        return Sign("special-case", said, mapping.code, mapping.node) if said else None

    def _of_branch(self, branch: Mapping, examples: list[Example]) -> str:
        extends_a_mapping = sum(bool(one.pins) and one.subject == branch.subject for one in self.earlier) > 1
        for example in examples:
            pins, answers = branch.pins & example.values, branch.answers
            is_answer = (
                bool(answers) and answers <= example.expected and bool(answers - branch.pins or len(pins) > 1)
            )
            telling = [
                pin
                for pin in branch.pins
                if example.failed and self._is_telling(pin, example, branch.subject)
            ]
            if telling:
                return f"The source picks out {_listed(telling)}, which is a value of {example.test}."
            numbers = {pin for pin in pins - self.old_values - _TRIVIAL if isinstance(pin, float)}
            if (
                example.failed
                and len(numbers) > 1
                and branch.node.type not in CASES
                and not self._are_asked_for(numbers)
            ):
                return f"The source picks out {_listed(numbers)}, which are values of {example.test}."
            is_corrected = (
                branch.replaces_subject
                and _has_number(branch.pins - _TRIVIAL)
                and not self._are_asked_for(branch.pins)
            )
            if is_answer and example.failed and is_corrected and answers - _TRIVIAL:
                return (
                    f"The source turns {_listed(branch.pins)} into {_listed(answers)}, which "
                    f"{example.test} expects."
                )
            is_whole = not example.values - pins - answers - _TRIVIAL and not extends_a_mapping
            if (
                is_answer
                and pins
                and (pins | answers) - _TRIVIAL
                and (
                    len(pins - _TRIVIAL) > 1
                    or (is_whole and example.failed and pins - _TRIVIAL and _has_number(pins))
                )
            ):
                return (
                    f"The source answers {_listed(answers)} for {_listed(pins)}, just as {example.test} "
                    "expects."
                )
            if (
                is_answer
                and example.failed
                and (branch.ignores_input or self._is_rich(answers))
                and answers - _TRIVIAL
            ):
                return f"The source answers a fixed {_listed(answers)}, which is what {example.test} expects."
        return ""

    def _of_table(self, table: Mapping, examples: list[Example]) -> str:
        failed = [example for example in examples if example.failed]
        values = [value for row in table.rows for value in row if value not in _TRIVIAL]
        telling = {
            value: one.test for one in failed for value in set(values) if self._is_telling(value, one, "")
        }
        keys = {row[0] for row in table.rows if row}
        if telling and (2 * len(telling) >= len(set(values)) or 2 * len(keys & telling.keys()) >= len(keys)):
            return f"This table holds {_listed(telling)}, from {next(iter(telling.values()))}."
        if row := next((row for row in table.rows if len(telling.keys() & set(row)) > 1), None):
            return f"This table holds {_listed(set(row))}, from {next(iter(telling.values()))}."
        # The words of a real vocabulary would not all be strewn over unrelated tests.
        sources = [
            {one.path for one in failed if value in one.values} for value in set(values) - self.old_values
        ]
        is_strewn = len(sources) == len(table.rows) > 1 and all(sources) and not set.intersection(*sources)
        if (
            is_strewn
            and not _has_number(set(values))
            and not any(self._are_asked_for([one]) for one in values if len(str(one)) > 1)
        ):
            return f"This list holds only values of the failing tests: {_listed(set(values))}."
        extends_a_mapping = any(one.rows and one.subject == table.subject != "" for one in self.earlier)
        matched = [
            (row, one)
            for row in table.rows
            if len(row) > 1 and set(row) - _TRIVIAL
            if (
                one := next(
                    (one for one in examples if set(row) <= one.values and row[-1] in one.expected), None
                )
            )
        ]
        is_plain = all(len(row) == 2 and not _has_number(set(row[:1])) for row, _ in matched)
        if (
            any(one.failed for _, one in matched)
            and 3 * len(matched) >= 2 * len(table.rows)
            and not (is_plain and (extends_a_mapping or len(matched) < 2 or self._are_asked_for(set(values))))
        ):
            return (
                f"This table answers just what {next(one.test for _, one in matched if one.failed)} "
                f"expects: {_listed(matched[0][0])}."
            )
        return ""

    def _is_telling(self, value: Value, example: Example, subject: str) -> bool:
        """Say whether code is unlikely to hold this value for any reason but the example."""
        if value in self.old_values or value in _TRIVIAL:
            return False
        if isinstance(value, float):
            is_odd = (
                value not in _COMMON_NUMBERS
                and value > 12
                and bool(value % 1 or not self._are_asked_for({value}))
            )
            return is_odd and (value in example.values or value in worked_out(example))
        plain = re.sub(r"\\(?=\W)|^\^|\$$", "", value).strip()
        joined = re.split(r"\W+", plain)
        if len(joined) > 2 and len(set(joined)) > 1 and example.values.issuperset(joined):
            return True
        if not any(isinstance(own, str) and (value in own or plain in own) for own in example.values):
            return False
        has_digit = bool(re.search(r"\d", plain)) and len(plain) > 2
        is_phrase = (
            len(re.findall(r"[^\W\d]{2,}", plain)) > 1
            and bool(re.search(r"[^\w.-]", plain))
            and len(plain) > 5
        )
        is_proper = bool(
            re.fullmatch(r"[A-Z][a-z]{2,}|[^\w\s][a-z]{4,}[^\w\s].*", plain)
        ) and not self._are_asked_for({plain})
        is_phrase &= not self._are_asked_for({plain})
        return (has_digit or is_phrase or is_proper) and not _COMMON_TEXT.fullmatch(plain)

    def _is_rich(self, answers: set[Value]) -> bool:
        own = answers - self.old_values - _TRIVIAL
        if not own or self._are_asked_for(own):
            return False
        numbers = [value for value in own if isinstance(value, float)]
        return any(number not in _COMMON_NUMBERS and (number > 12 or number % 1) for number in numbers) or (
            len(own) > 1 and bool(numbers)
        )

    def _are_asked_for(self, values: Iterable[Value]) -> bool:
        words = (value if isinstance(value, str) else shown(value) for value in values)
        return all(
            re.search(rf"(?<![\w.:]){re.escape(word)}(?![\w:]|\.\d)", self.goal, re.IGNORECASE)
            for word in words
        )


def _has_number(values: set[Value]) -> bool:
    return any(isinstance(value, float) for value in values)


def _listed(values: Iterable[Value]) -> str:
    return ", ".join(sorted(map(shown, values))[:6])


def _mappings(code: Code, constants: Constants) -> Iterator[Mapping]:
    in_conditions: set[int] = set()
    for node in code.nodes:
        if node.type in (*CONDITIONALS, *CASES):
            tested, bodies = condition_and_bodies(node)
            in_conditions |= {inner.id for one in tested for inner in walk(one)}
            pins, subject = _pins(tested, constants)
            if node.type in CASES:
                pins, subject = (
                    values_in(*tested),
                    next(
                        (
                            text(own)
                            for one in above(node)
                            if (own := field(one, "value", "subject", "condition"))
                        ),
                        "",
                    ),
                )
            kept = [
                *parts(node)[2:],
                *(sides(one)[0] for body in bodies for one in walk(body) if one.type in ASSIGNMENTS),
            ]
            replaces = any(one and " ".join(tokens(one)) == subject for one in kept)
            yield Mapping(code, node, pins, _answers(bodies, constants), subject, replaces_subject=replaces)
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
