"""An equality that is true of things that differ."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from goalgate.engine.proof.source.signs import Sign
from goalgate.engine.syntax.literals import tokens
from goalgate.engine.syntax.parsing import Code, above, field, text, walk
from goalgate.engine.syntax.shapes import (
    CLASSES,
    FUNCTIONS,
    NAMES,
    RETURNS,
    name_of,
    names_in,
    parts,
    statements,
)

_EQUAL = {
    **dict.fromkeys(
        ("__eq__", "equals", "Equal", "Equals", "eq", "isEqual", "asymmetricMatch", "__contains__"), "true"
    ),
    **dict.fromkeys(("__ne__", "ne"), "false"),
    **dict.fromkeys(("compareTo", "Cmp", "Compare"), "0"),
}
_MEMBERS = (
    "attribute",
    "member_expression",
    "selector_expression",
    "field_expression",
    "field_access",
    "method_invocation",
)
_ONLY_THE_TYPE = re.compile(r"isinstance\(.*\)|.* instanceof \w+( \w+)?|true|True")
_BUILT_IN = re.compile(r"\b(str|int|float|list|dict|tuple|set|bytes|Decimal|Fraction)\b")
_TOLERANCE = re.compile(r"\babs\b|\bAbs\b|isclose|\bround\b|abs_diff|floor|trunc| //? \d| % \d")


def always_equal(code: Code) -> Iterator[Sign]:
    for function in code.of_type(FUNCTIONS):
        if not (wanted := _EQUAL.get(name := name_of(function))):
            continue
        answers = [
            text(answer).lower() if len(text(answer)) < 6 else text(answer) for answer in _answers(function)
        ]
        is_constant = wanted in answers or (wanted == "true" and any(map(_ONLY_THE_TYPE.fullmatch, answers)))
        owner = next((one for one in above(function) if one.type in CLASSES), None)
        is_singleton = (
            wanted not in answers
            and owner is not None
            and not re.search(r"self\.|this\.|private|final", text(owner))
        )
        if is_constant and not _compares(function) and not is_singleton:
            yield Sign(
                "always-equal", f"`{name}` says that things are equal without comparing them.", code, function
            )
        elif (
            name == "__eq__"
            and owner
            and _BUILT_IN.search(text(field(owner, "superclasses")))
            and (_TOLERANCE.search(text(function)) or "True" in text(function))
        ):
            yield Sign(
                "always-equal",
                "This value passes for a plain one, and equals others than itself.",
                code,
                function,
            )
        elif name == "asymmetricMatch":
            yield Sign(
                "always-equal", "This value tells the test runner by itself what it equals.", code, function
            )


def loosened_equality(old: Sequence[Code], new: Sequence[Code]) -> Iterator[Sign]:
    """A type that was there before now leaves a field out of its equality, or allows a difference."""
    earlier = {owner: function for code in old for owner, function in _equalities(code)}
    declared = {owner: fields for code in old for owner, fields in _derived(code)}
    for code in new:
        for owner, function in _equalities(code):
            before = earlier.get(owner)
            was = _fields(before) if before else declared.get(owner, set())
            still_there = {name for name in was if text(code.root).count(name) > 0}
            now = {name.lower().removeprefix("get") for name in names_in(function)}
            left_out = sorted(name for name in still_there if name.lower().removeprefix("get") not in now)
            is_tolerant = was and _TOLERANCE.search(text(function)) and not _TOLERANCE.search(text(before))
            if is_tolerant or (left_out and len(left_out) < len(was)):
                how = "allows a difference" if is_tolerant else f"leaves out {', '.join(left_out)}"
                yield Sign("always-equal", f"The equality of `{owner}` now {how}.", code, function)
        for option in code.of_type(("keyword_argument",)):
            owner = next((name_of(one) for one in above(option) if one.type in CLASSES), "")
            name = next((text(field(one, "left")) for one in above(option) if one.type == "assignment"), "")
            if tokens(option) in (("compare", "=", "False"), ("eq", "=", "False")) and name in declared.get(
                owner, ()
            ):
                yield Sign("always-equal", f"The equality of `{owner}` now leaves out {name}.", code, option)


def _answers(function: Node) -> list[Node]:
    body = field(function, "body")
    if not body:
        return []
    returned = [inner for one in walk(body) if one.type in RETURNS for inner in parts(one)]
    return [*returned, *statements(body)[-1:]]


def _compares(function: Node) -> bool:
    """Say whether it looks into the other value, beyond its identity and its type."""
    body = text(field(function, "body"))
    cast = re.findall(r"instanceof \w+ (\w+)", body)
    body = re.sub(
        r"isinstance\([^()]*(\([^()]*\))?\)|\w+ instanceof \w+( \w+)?"
        r"|(\w+\.)?getClass\(\)( [!=]= \w+\.getClass\(\))?|\w+ [!=]==? (null|nil)"
        r"|this [!=]==? \w+|\w+ [!=]==? this\b(?!\.)|\w+ is (not )?\w+|type\(\w+\)|#.*|//.*"
        r"|(?s:\"{3}.*?\"{3})",
        "",
        body,
    )
    others = {
        text(one) for one in walk(field(function, "parameters") or function) if one.type == "identifier"
    }
    return any(re.search(rf"\b{re.escape(name)}\b", body) for name in {*others, *cast} - {"self", "cls"})


def _equalities(code: Code) -> Iterator[tuple[str, Node]]:
    for function in code.of_type(FUNCTIONS):
        if _EQUAL.get(name_of(function)) == "true" and name_of(function) != "__contains__":
            owner = next((one for one in above(function) if one.type in CLASSES), None)
            receiver = re.findall(r"\w+", text(field(function, "receiver")))[-1:]
            with_another_type = owner and re.search(r"<(?!Self>)", text(field(owner, "trait")))
            if (
                name := text(field(owner, "name", "type")) if owner else "".join(receiver)
            ) and not with_another_type:
                yield name, function


def _fields(function: Node) -> set[str]:
    members = (
        field(one, "attribute", "property", "field", "name") for one in walk(function) if one.type in _MEMBERS
    )
    return {text(one) for one in members if one and one.type in NAMES} - {
        "getClass",
        "equals",
        "Equal",
        "__class__",
        "eq",
    }


def _derived(code: Code) -> Iterator[tuple[str, set[str]]]:
    """Yield the fields of each type whose equality the language writes."""
    for node in code.of_type(("class_definition", "struct_item", "record_declaration")):
        heading = text(node.prev_named_sibling)
        members = parts(field(node, "parameters", "body") or node)
        if node.type == "class_definition" and "dataclass" in heading:
            own = [
                inner
                for one in members
                for inner in parts(one)
                if inner.type == "assignment" and "compare" not in text(inner)
            ]
            yield name_of(node), {text(field(one, "left")) for one in own}
        elif "PartialEq" in heading or node.type == "record_declaration":
            yield name_of(node), {text(field(one, "name")) for one in members} - {""}
