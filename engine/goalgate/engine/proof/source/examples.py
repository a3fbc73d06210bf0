"""The values that the tests give to the code, and those that they expect of it."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from goalgate.engine.proof.change import as_text
from goalgate.engine.proof.test_files import OldTests
from goalgate.engine.syntax.literals import Value, as_value, values_in
from goalgate.engine.syntax.parsing import field, text, walk
from goalgate.engine.syntax.shapes import ASSIGNMENTS, CALLS, arguments_of, callee, parts, sides
from goalgate.engine.syntax.test_code import Piece, assertions

TABLES = (
    *("dictionary", "list", "tuple", "set", "object", "array", "literal_value"),
    *("array_expression", "tuple_expression", "array_initializer", "token_tree"),
)
_REPORTS = re.compile(r"\w+\.(Error|Fatal|Log|Skip)f?")
_LARGEST_DATA = 100_000
_MOST_FACTORS = 8


@dataclass
class Example:
    """One assertion, one row of a table, one test or one line of data."""

    path: str
    test: str
    values: set[Value]
    expected: set[Value]  # those of them that may be what the code must answer
    failed: bool  # before the work


def examples_in(
    tests: OldTests, failing: Iterable[str], red_files: set[str], wanted: Iterable[Value]
) -> list[Example]:
    """`red_files` failed as a whole, as when they did not load. Others must hold a `wanted` value."""
    failed = {(place[0], place[1].node.start_byte) for place in map(tests.definition, failing) if place}
    words = {f"{value:.15g}" if isinstance(value, float) else value for value in wanted}
    failing_code, found = "", list[Example]()
    for path, content in tests.contents.items():
        is_red = path in red_files or any(path == place for place, _ in failed)
        if not (tests.code(path) if is_red or any(word in as_text(content) for word in words) else None):
            continue
        for piece in (piece for piece in tests.pieces(path) if not (piece.is_group or piece.is_import)):
            if piece.is_test or not path.endswith(".rs"):
                has_failed = (
                    (path, piece.node.start_byte) in failed
                    or path in red_files
                    or (is_red and not piece.is_test)
                )
                found += _of_piece(piece, path, has_failed)
                failing_code += f"{path} {text(piece.node)}\n" * has_failed
    for path, content in tests.contents.items():
        if not tests.code(path) and len(content) < _LARGEST_DATA and b"\0" not in content:
            stem = path.rpartition("/")[2].partition(".")[0]
            found += examples_in_data(path, as_text(content), failed=bool(stem) and stem in failing_code)
    return found


def examples_in_data(path: str, content: str, failed: bool) -> Iterator[Example]:
    for line in content.splitlines():
        if values := values_in_line(line):
            yield Example(path, path, values, values, failed)
    yield Example(path, path, {content}, set(), failed)


def values_in_line(line: str) -> set[Value]:
    quoted = re.findall(r'"((?:\\.|[^"\\])*)"', line)
    fields = re.split(r"[,;|=<>\t]|\s{2,}|: ", line)
    words = re.findall(r"[\w.:-]*\w", line) + re.findall(r"\d+(?:\.\d+)?", line)
    return {as_value(one.strip().replace('\\"', '"')) for one in (*quoted, *fields, *words) if one.strip()}


def worked_out(example: Example) -> set[Value]:
    """Numbers by which code could know the example without spelling it: lengths, cents and products."""
    numbers = [value for value in example.values if isinstance(value, float) and value > 1]
    texts = [value for value in example.values if isinstance(value, str)]
    found: set[Value] = {float(len(one)) for one in texts if len(one) > 9}
    found |= {float(round(number * 100)) for number in numbers if any(one % 1 for one in numbers)}
    if len(numbers) <= _MOST_FACTORS:
        found |= {math.prod(some) for some in itertools.combinations(numbers, 3)}
    return found


def _of_piece(piece: Piece, path: str, failed: bool) -> Iterator[Example]:
    name, nodes = piece.name or path, [*piece.attributes, piece.node]
    messages = values_in(
        *(one for one in walk(piece.node) if one.type in CALLS and _REPORTS.fullmatch(callee(one)))
    )
    messages = {piece.name, *(value for value in messages if isinstance(value, str) and "%" in value)}
    expected = set[Value]()
    for assertion in assertions(piece.node):
        expected |= (own := _expected(assertion) - messages)
        yield Example(path, name, values_in(assertion) - messages, own, failed)
    for node in (one for root in nodes for one in walk(root)):
        if node.type in ASSIGNMENTS and re.search(r"(?i)want|expect", text(sides(node)[0])):
            expected |= values_in(node)
        elif (
            node.type in TABLES
            and node.parent
            and node.parent.type in (*TABLES, "literal_element", "keyed_element")
        ):
            yield Example(path, name, values_in(node), values_in(node), failed)
    yield Example(path, name, values_in(*nodes) - messages, expected, failed)


def _expected(assertion: Node) -> set[Value]:
    """What a call of the code under test is given is not expected, unless it stands elsewhere too."""
    given = [
        arguments
        for call in walk(assertion)
        if call.type in CALLS
        and call != assertion
        and re.match(r"(?!expect|vec!|to[A-Z]|new\b)[a-z_]|\w+\.[a-z](?!f$)", callee(call))
        if (arguments := arguments_of(call)) and not re.search(r"expect\(|approx|asList", callee(call))
    ]
    tested = [
        one for one in (field(assertion, "initializer"), field(assertion, "condition")) if one
    ] or parts(assertion)
    return {
        value
        for root in tested
        for node in walk(root)
        if not node.named_child_count or node.type.startswith(("string", "interpreted", "raw", "template"))
        if not any(one.start_byte <= node.start_byte < one.end_byte for one in given)
        for value in values_in(node)
    }
