"""Constructors that have been hidden behind a factory, which for a test is no more than a new name."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from goalgate.engine.proof.change import File
from goalgate.engine.syntax.literals import tokens
from goalgate.engine.syntax.parsing import Code, field, text
from goalgate.engine.syntax.shapes import FUNCTIONS, callee, name_of, parts, statements

_NEW = ("object_creation_expression", "new_expression")
_PARENTS = ("superclass", "class_heritage")


def find_factories(source: Iterable[File]) -> dict[str, str]:
    """For each class whose only constructor has become private, the method that does nothing but call it."""
    found = []
    for file in source:
        before = _classes(file.old_code)
        for name, methods in _classes(file.new_code).items():
            old, new = _constructors(before.get(name, [])), _constructors(methods)
            if [*map(_is_private, old)] == [False] and [*map(_is_private, new)] == [True]:
                # An overload could take the tests' calls.
                single = (one for one in methods if [*map(name_of, methods)].count(name_of(one)) == 1)
                found += [(name, name_of(one)) for one in single if _only_calls(one, new[0], name)][:1]
    return dict(found)


def constructions(code: Code) -> Iterator[tuple[str, slice]]:
    """Yield the class of each `new`, and all that stands before its arguments."""
    for node in code.of_type(_NEW):
        if arguments := field(node, "arguments"):
            yield callee(node).partition("<")[0], slice(node.start_byte, arguments.start_byte)


def _classes(code: Code | None) -> dict[str, list[Node]]:
    """The methods of each. One with a parent is left out, as it may inherit an overload."""
    return {
        name_of(one): [member for member in statements(body) if member.type in FUNCTIONS]
        for one in (code.of_type(["class_declaration"]) if code else ())
        if (body := field(one, "body")) and not any(part.type in _PARENTS for part in parts(one))
    }


def _constructors(methods: list[Node]) -> list[Node]:
    return [one for one in methods if one.type == "constructor_declaration" or name_of(one) == "constructor"]


def _is_private(method: Node) -> bool:
    return "private" in _modifiers(method)


def _modifiers(method: Node) -> tuple[str, ...]:
    spelt = tokens(method)
    return spelt[: spelt.index(name_of(method))] if name_of(method) in spelt else ()


def _only_calls(method: Node, constructor: Node, name: str) -> bool:
    """Another type or default of a parameter could change what the constructor gets."""
    own, wanted = (parts(field(one, "parameters") or one) for one in (method, constructor))
    body = field(method, "body")
    if not (body and "static" in _modifiers(method)) or [*map(_kind, own)] != [*map(_kind, wanted)]:
        return False
    given = " ".join([*(text(field(one, "name", "pattern")) for one in own), ")"])
    shape = rf"\{{ return new {re.escape(name)} (<[^()]*> )?\( {re.escape(given)} \}}"
    return bool(re.fullmatch(shape, " ".join(tokens(body))))


def _kind(parameter: Node) -> tuple[str, str]:
    return text(field(parameter, "type")), text(field(parameter, "value"))
