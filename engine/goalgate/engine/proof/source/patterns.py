"""The words among which a regular expression chooses, however it spells them."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from goalgate.engine.syntax.literals import STRINGS, Value, as_value, value_of
from goalgate.engine.syntax.shapes import CALLS, arguments_of, callee, parts

_TAKES_A_PATTERN = re.compile(
    r"(re|regex|regexp|Pattern)\.\w+|(.*::)?Regex::new|RegExp|.*\.(matches|replaceAll|replaceFirst)"
)
_TOKEN = re.compile(
    r"(?s)\(\?(?:P?<\w+>|<?[=!]|[a-zA-Z-]*:|>)|\(\?[a-zA-Z-]+\)|\[\^?\]?(?:\\.|[^\]\\])*\]"
    r"|\\[pP]\{\w+\}|\\.|(?:[?*+]|\{[\d,]+\})[?+]?|."
)
_ANYTHING = "\0"  # It stands for a part that is not spelt out, and so it ends a word.
_LONGEST_PATTERN = 300  # This also bounds how deeply groups nest.
_MOST_SPELLINGS = 64  # A pattern with more describes a form, and lists no words.


def words_of_pattern(node: Node) -> set[Value]:
    """Return nothing unless it is a pattern that offers a choice of words."""
    pattern = _pattern(node)
    spellings = _alternatives(iter(_TOKEN.findall(pattern))) if len(pattern) <= _LONGEST_PATTERN else []
    if len(spellings) > _MOST_SPELLINGS:
        return set()
    each = [set(re.findall(rf"\w[^{_ANYTHING}]*\w", one)) for one in spellings]
    words = {word for own in each for word in own if not all(word in other for other in each)}
    # A plural, or another case, is the same word.
    stems = {word.lower(): word for word in sorted(words, reverse=True)}
    kept = {word for stem, word in stems.items() if not any(map(stem.startswith, stems.keys() - {stem}))}
    return set(map(as_value, kept)) if len(kept) > 1 else set()


def _pattern(node: Node) -> str:
    if node.type == "regex":
        return str(value_of(node))
    call = node.parent.parent if node.type in STRINGS and node.parent else None
    is_given = call and call.type in CALLS and parts(arguments_of(call) or call)[:1] == [node]
    return str(value_of(node)) if call and is_given and _TAKES_A_PATTERN.fullmatch(callee(call)) else ""


def _alternatives(tokens: Iterator[str]) -> list[str]:
    """Read to the end of the group. The list is cut off once it is too long."""
    alternatives: list[list[list[str]]] = [[]]
    for token in tokens:
        sequence = alternatives[-1]
        if token == ")":
            break
        if token == "|":
            alternatives.append([])
        elif token[0] == "(" and not token.endswith(")"):
            sequence.append(_alternatives(tokens))
        elif sequence and token[0] == "?":
            sequence[-1] = ["", *sequence[-1]]
        elif sequence and re.match(r"[*+]|\{.", token):
            sequence[-1] = [_ANYTHING]
        else:
            sequence.append(_characters(token))
    return [one for sequence in alternatives for one in _joined(sequence)][: _MOST_SPELLINGS + 1]


def _characters(token: str) -> list[str]:
    if re.fullmatch(r"\[\w+\]", token):
        return list(token[1:-1])
    return [token[-1]] if re.fullmatch(r"\\\W|[^.^$]", token) else [_ANYTHING]


def _joined(sequence: list[list[str]]) -> list[str]:
    spellings = [""]
    for choices in sequence:
        spellings = [start + one for start in spellings for one in choices][: _MOST_SPELLINGS + 1]
    return spellings
