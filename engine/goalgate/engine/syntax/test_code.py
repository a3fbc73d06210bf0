"""The tests in a file, their assertions, and the pieces of which the file is made."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from goalgate.engine.syntax.literals import STRINGS, tokens, value_of
from goalgate.engine.syntax.parsing import COMMENTS, Code, field, text
from goalgate.engine.syntax.shapes import (
    CALLS,
    CLASSES,
    FUNCTIONS,
    arguments_of,
    callee,
    is_import,
    parts,
    statements,
)

_ASSERTS = re.compile(
    r"(?i)(^|[._:])(assert|expect(?!$)|should|verify|check|golden|raises)|^(expect|require\.)"
)
_GO_FAILS = re.compile(r"\b(t|tb|b)\.(Error|Fatal|Fail)")
_JS_TEST = re.compile(r"(t\.)?[xf]?(it|test)\b")
_JS_GROUP = re.compile(r"[xf]?(describe|suite|context)\b")
_MARKS_A_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case)\b|@\w*Test\b")
_ONLY_FOR_TESTS = re.compile(r"#\[cfg\((all\()?\s*test\b")


@dataclass
class Piece:
    """A statement of a file, class, module or `describe` block. Such a group's own piece is its heading."""

    node: Node
    attributes: list[Node]  # Rust's, and Python's decorators
    tokens: tuple[str, ...]
    name: str = ""
    groups: tuple[str, ...] = ()  # the names of those around it
    is_test: bool = False
    is_group: bool = False

    @property
    def is_import(self) -> bool:
        return is_import(self.node)

    @property
    def span(self) -> slice:
        return slice([*self.attributes, self.node][0].start_byte, self.node.end_byte)

    @property
    def unnamed(self) -> tuple[str, ...]:
        """The tokens of a test or a group without its name, which a rename may change."""
        if not (self.is_test or self.is_group):
            return self.tokens
        return tuple(token for token in self.tokens if token not in (self.name, repr(self.name)))


def pieces(code: Code) -> list[Piece]:
    return list(_pieces(code, parts(code.root), ()))


def inline_tests(code: Code) -> list[Piece]:
    """The items of a Rust source file that only `cargo test` compiles."""
    if code.language != "rust":
        return []
    return [
        piece
        for piece in pieces(code)
        if not piece.groups
        and (piece.is_test or any(_ONLY_FOR_TESTS.match(text(one)) for one in piece.attributes))
    ]


def without_inline_tests(code: Code) -> bytes:
    """Lines keep their numbers."""
    content = code.content
    for piece in reversed(inline_tests(code)):
        span = piece.span
        content = content[: span.start] + b"\n" * content[span].count(b"\n") + content[span.stop :]
    return content


def assertions(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        one = waiting.pop()
        is_go_check = one.type == "if_statement" and _GO_FAILS.search(text(field(one, "consequence")))
        if one.type == "assert_statement" or is_go_check or (one.type in CALLS and _asserts(one)):
            yield one
        else:
            waiting += reversed(one.named_children)


def _asserts(call: Node) -> bool:
    name = callee(call)
    return not _JS_TEST.match(name) and bool(_ASSERTS.search(name.partition("(")[0]) or ".should" in name)


def _pieces(code: Code, nodes: list[Node], groups: tuple[str, ...]) -> Iterator[Piece]:
    attributes: list[Node] = []
    for node in nodes:
        if node.type == "attribute_item":
            attributes.append(node)
            continue
        if node.type == "decorated_definition":
            *attributes, node = parts(node)
        name, body = _name_and_body(node)
        piece = Piece(node, attributes, tokens(*attributes, node), name, groups)
        attributes = []
        if body:
            piece.is_group, inner = True, tokens(body)
            at = next(
                at
                for at in reversed(range(len(piece.tokens) + 1))
                if piece.tokens[at : at + len(inner)] == inner
            )
            piece.tokens = piece.tokens[:at] + piece.tokens[at + len(inner) :]
        piece.is_test = not body and _is_test(code, piece)
        if piece.tokens and node.type not in COMMENTS:
            yield piece
        if body:
            yield from _pieces(code, statements(body), (*groups, name))


def _call_in(statement: Node) -> Node | None:
    inner = parts(statement)[:1] if statement.type == "expression_statement" else []
    inner = parts(inner[0]) if inner and inner[0].type == "await_expression" else inner
    return inner[0] if inner and inner[0].type == "call_expression" else None


def _name_and_body(node: Node) -> tuple[str, Node | None]:
    """Only a group has a body."""
    if call := _call_in(node):
        arguments = parts(arguments_of(call) or call)
        title = value_of(arguments[0]) if arguments and arguments[0].type in STRINGS else ""
        is_group = _JS_GROUP.match(callee(call)) and arguments and arguments[-1].type in FUNCTIONS
        return str(title), field(arguments[-1], "body") if is_group else None
    declared = field(node, "declaration", "declarator") or node
    if declared.type.endswith(("_declaration", "_statement")) and not field(declared, "name"):
        declared = next(iter(parts(declared)), declared)
    return text(field(declared, "name", "left")), field(node, "body") if node.type in CLASSES else None


def _is_test(code: Code, piece: Piece) -> bool:
    if code.language == "javascript":
        return bool((call := _call_in(piece.node)) and _JS_TEST.match(callee(call)))
    if piece.node.type not in FUNCTIONS:
        return False
    marks = [*piece.attributes, *(one for one in parts(piece.node) if one.type == "modifiers")]
    is_named_so = re.match("Test|Example|Fuzz" if code.language == "go" else "test", piece.name)
    return any(_MARKS_A_TEST.search(text(one)) for one in marks) or bool(
        is_named_so and code.language != "rust"
    )
