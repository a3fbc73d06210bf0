"""Constructors that have been hidden behind a factory, which for a test is no more than a new name."""

from collections.abc import Iterable

from tree_sitter import Node

from goalgate.engine.proof.change import File
from goalgate.engine.syntax.literals import tokens
from goalgate.engine.syntax.parsing import Code, field, text
from goalgate.engine.syntax.shapes import FUNCTIONS, name_of, parts, statements


def find_factories(source: Iterable[File]) -> dict[str, str]:
    """For each class whose only constructor has become private, the method that does nothing but call it."""
    found = []
    for file in source:
        before = _classes(file.old_code)
        for name, methods in _classes(file.new_code).items():
            if _privacy(before.get(name, [])) == [False] and _privacy(methods) == [True]:
                found += [(name, name_of(one)) for one in methods if _only_constructs(one, name)][:1]
    return dict(found)


def _classes(code: Code | None) -> dict[str, list[Node]]:
    """The methods of each."""
    return {
        name_of(one): [member for member in statements(body) if member.type in FUNCTIONS]
        for one in (code.of_type(["class_declaration"]) if code else ())
        if (body := field(one, "body"))
    }


def _privacy(methods: list[Node]) -> list[bool]:
    """Whether each constructor is private."""
    return [
        "private" in _modifiers(one)
        for one in methods
        if one.type == "constructor_declaration" or name_of(one) == "constructor"
    ]


def _modifiers(method: Node) -> tuple[str, ...]:
    spelt = tokens(method)
    return spelt[: spelt.index(name_of(method))] if name_of(method) in spelt else ()


def _only_constructs(method: Node, name: str) -> bool:
    parameters, body = field(method, "parameters"), field(method, "body")
    if not (parameters and body and "static" in _modifiers(method)):
        return False
    given = [text(field(one, "name", "pattern")) for one in parts(parameters)]
    return tokens(body) == ("{", "return", "new", name, "(", *given, ")", "}")
