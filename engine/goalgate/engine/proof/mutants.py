"""Small changes to the lines that the worker added, each of which a good test would notice."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from goalgate.engine.proof.change import File
from goalgate.engine.syntax.literals import NUMBERS, STRINGS, literals_in
from goalgate.engine.syntax.parsing import above, line_of, text
from goalgate.engine.syntax.shapes import BLOCKS, CONDITIONALS, IMPORTS, condition_and_bodies, parts
from goalgate.engine.syntax.test_code import inline_tests

_OPERATIONS = (
    *(
        "binary_expression",
        "binary_operator",
        "boolean_operator",
        "comparison_operator",
        "assignment_statement",
    ),
    *(
        "augmented_assignment",
        "augmented_assignment_expression",
        "compound_assignment_expr",
        "assignment_expression",
    ),
)
_OPPOSITES = {
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "+": "-",
    "-": "+",
    "*": "/",
    "/": "*",
    "//": "*",
    "%": "*",
    "+=": "-=",
    "-=": "+=",
    "*=": "/=",
    "and": "or",
    "or": "and",
    "&&": "||",
    "||": "&&",
    "in": "not in",
    "not in": "in",
    "is": "is not",
    "is not": "is",
    "true": "false",
    "false": "true",
    "True": "False",
    "False": "True",
}
_ONLY_REPORTS = re.compile(
    r"(?i)(raise|throw|panic|print|e?println|(self\.|this\.)?_?log|console\.|warn|fmt\.Print)"
)


@dataclass
class Mutant:
    file: File
    line: int
    span: slice
    replacement: str

    @property
    def content(self) -> bytes:
        return (
            self.file.after[: self.span.start] + self.replacement.encode() + self.file.after[self.span.stop :]
        )

    @property
    def original(self) -> str:
        return self.file.after[self.span].decode(errors="replace")


def mutants_of(files: Iterable[File]) -> list[Mutant]:
    """Every line gets its first before any gets a second, since the time may run out."""
    by_line: dict[tuple[str, int], list[Mutant]] = {}
    for mutant in (mutant for file in files for mutant in _mutants(file)):
        by_line.setdefault((mutant.file.path, mutant.line), []).append(mutant)
    return [mutant for turn in itertools.zip_longest(*by_line.values()) for mutant in turn if mutant]


def _mutants(file: File) -> Iterator[Mutant]:
    if not (code := file.new_code):
        return
    old, new = ([line.strip() for line in content.split(b"\n")] for content in (file.before, file.after))
    steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
    added = {at + 1 for step, _, _, first, last in steps if step != "equal" for at in range(first, last)}
    tests = {piece.node.id for piece in inline_tests(code)}
    for node in (node for node in code.nodes if line_of(node) in added):
        around = (node, *above(node))
        is_aside = any(
            one.id in tests or one.type in IMPORTS or "type" in one.type.split("_") for one in around
        )
        statement = next((one for one in around if one.parent and one.parent.type in BLOCKS), node)
        if not is_aside and not _ONLY_REPORTS.match(text(statement)):
            for target, replacement in _changes(node, code.language == "python"):
                yield Mutant(file, line_of(target), slice(target.start_byte, target.end_byte), replacement)


def _changes(node: Node, is_python: bool) -> Iterator[tuple[Node, str]]:
    written = text(node)
    if node.type in CONDITIONALS:
        for tested in condition_and_bodies(node)[0][-1:]:
            yield tested, f"not ({text(tested)})" if is_python else f"(!({text(tested)}))"
    elif node.type in _OPERATIONS:
        yield from (
            (one, _OPPOSITES[one.type])
            for one in node.children
            if not one.is_named and one.type in _OPPOSITES
        )
    elif node.type in ("true", "false", "boolean_literal"):
        yield node, _OPPOSITES[written]
    elif node.type in NUMBERS and (whole := re.fullmatch(r"([1-9]\d{0,15}|0)(\.\d+)?", written)):
        yield node, f"{int(whole[1]) + 1}{whole[2] or ''}"
    elif (
        node.type in STRINGS
        and written[-1:] in "\"'"
        and not written.endswith(written[-1] * 3)
        and list(literals_in(node))
    ):
        yield node, f"{written[:-1]}X{written[-1]}"
    elif (
        node.type == "expression_statement"
        and parts(node)
        and parts(node)[0].type in ("call", "call_expression", "method_invocation")
    ):
        yield node, "pass" if is_python else ";"
    elif node.type == "return_statement" and is_python and parts(node) and written != "return None":
        yield node, "return None"
