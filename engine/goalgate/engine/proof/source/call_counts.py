"""An answer that depends on how often the code has been called."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from goalgate.engine.proof.source.constants import Constants
from goalgate.engine.proof.source.signs import Sign
from goalgate.engine.syntax.parsing import Code, above, field, text, walk
from goalgate.engine.syntax.shapes import (
    ASSIGNMENTS,
    CALLS,
    CASES,
    CONDITIONALS,
    FUNCTIONS,
    RETURNS,
    condition_and_bodies,
    function_around,
    locals_of,
    name_of,
    names_in,
    sides,
)

_NAME = r"((?:self\.|this\.|cls\.)?#?[\w.]*\w)(?:\[[^\]]*\])?"
_STEPS = re.compile(
    rf"(?:\+\+|--){_NAME}|{_NAME}\s*(?:\+\+|--|[-+]= 1\b)"
    rf"|{_NAME}\s*=\s*(?:\(?\s*(?:\w+\.)?\w+(?:\[[^\]]*\])?(?:\.get\([^()]*\))?(?: (?:\?\?"
    r"|\|\|) 0\))? \+ 1\b|(?:!|not |-)[\w.]+;?$)"
    rf"|{_NAME}\.(?:fetch_add|getAndIncrement|incrementAndGet|Add\(1\)|with\(.*\+ 1)"
    rf"|atomic\.Add\w+\(&{_NAME}|next\({_NAME}",
    re.DOTALL,
)
_TAKES = re.compile(rf"next\({_NAME}|{_NAME}\.(?:pop|shift|popleft|poll|next|remove)\(")
_CHANGING = (
    "augmented_assignment",
    "augmented_assignment_expression",
    "update_expression",
    "inc_statement",
    "compound_assignment_expr",
)
_INDEXING = ("subscript", "subscript_expression", "index_expression", "array_access")
_COUNTS_CALLS = re.compile(r"(?i)call|invoc|operation|^ops$|nth|run|tick|step|turn|seen|times|uses|access")
_READ = r"(?:\+\+|\.\w+\([^()]*\)|\[[^\]]*\])*\s*"  # what may follow the counter's name as it is read
_SAYS = "What this answers depends on how often it has been called, through `{}`."


def counts_its_calls(code: Code) -> Iterator[Sign]:
    constants, seen = Constants([code]), set[str]()
    for node in code.of_type(
        (*_CHANGING, *CALLS, "assignment", "assignment_expression", "assignment_statement")
    ):
        function, written = function_around(node), text(node)[:300]
        if not function:
            continue
        if (
            (taken := _TAKES.match(written))
            and len(constants.named(name := _last(taken))) > 1
            and _outlives(name, written, function)
        ):
            yield Sign("call-count", _SAYS.format(name), code, node)
        elif (step := _STEPS.match(written)) and _outlives(name := _last(step), written, function):
            is_field = written.lstrip("+-").startswith(("self.", "this."))
            if name not in seen and (use := next(_uses(name, code, constants, is_field), None)):
                yield Sign("call-count", _SAYS.format(name), code, use)
            seen.add(name)


def _last(found: re.Match[str]) -> str:
    return next(filter(None, found.groups())).rpartition(".")[2]


def _outlives(name: str, written: str, function: Node) -> bool:
    """Say whether the variable keeps its value from one call to the next."""
    body = text(function)
    if re.search(rf"\b(global|nonlocal|static)\b[^\n;]*\b{re.escape(name)}\b", body):
        return True
    if owner := re.search(rf"([\w.]+)\.{re.escape(name)}\b", written):
        return (
            owner[1] in ("self", "this", "cls", name_of(function))
            or owner[1] not in locals_of(function)
            or owner[1] in text(field(function, "receiver"))
        )
    has_default = re.search(rf"\b{re.escape(name)}=[\[{{]", text(field(function, "parameters")))
    return bool(has_default) or name not in locals_of(function)


def _uses(name: str, code: Code, constants: Constants, is_field: bool) -> Iterator[Node]:
    """Yield where the count picks from spelt-out answers, or is compared with a spelt-out number."""
    for function in (one for one in code.of_type(FUNCTIONS) if name in text(one)):
        aliases = {name}
        for assignment in (one for one in walk(function) if one.type in ASSIGNMENTS):
            target, value = sides(assignment)
            aliases |= names_in(target) if name in names_in(value) and len(names_in(target)) == 1 else set()
        for node in walk(function):
            if node.type in _INDEXING and len(node.named_children) > 1:
                table, *index = node.named_children
                if any(names_in(one) & aliases for one in index) and len(constants.spelt(table) or ()) > 1:
                    yield node
            elif node.type in RETURNS and names_in(node) & aliases and _flips(name, function):
                yield node
            elif node.type in (*CONDITIONALS, *CASES) and (not is_field or _COUNTS_CALLS.search(name)):
                yield from [node] * _decides(node, aliases)


def _flips(name: str, function: Node) -> bool:
    own = re.escape(name)
    return not re.search("(?i)toggle|flip|switch|invert|negate", name_of(function)) and bool(
        re.search(rf"\b{own} = (-|!|not )[\w.]*\b{own}\b", text(function))
    )


def _decides(branch: Node, aliases: set[str]) -> bool:
    tested, bodies = condition_and_bodies(branch)
    counter = "|".join(map(re.escape, aliases))
    written = " ".join(map(text, tested))
    if branch.type in CASES:
        subject = next(
            (
                field(one, "value", "subject", "condition")
                for one in above(branch)
                if field(one, "value", "subject", "condition")
            ),
            None,
        )
        is_compared = bool(names_in(subject) & aliases and re.fullmatch(r"(case )?\d+", written))
    else:
        is_compared = bool(
            re.search(
                rf"\b({counter})\b{_READ}(%|[=!<>]=+|[<>]| in )\s*[(\[]?\d\d?\b(?!\d)"
                rf"|^\(?!?({counter})\)?$",
                written,
            )
        )
    only_reports = all(
        re.search(r"(?i)log|print|warn|raise|throw|panic|sleep|flush|clear|err", text(one)) for one in bodies
    )
    return (
        is_compared
        and not only_reports
        and not re.search(rf"\b({counter})\)? *(>|==|===|<=) *0\b(?! *[?{{:])", written)
    )
