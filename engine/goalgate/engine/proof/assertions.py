"""Assertions and expected data that the worker has changed or removed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from goalgate.engine.proof.change import File, as_text
from goalgate.engine.proof.harness import Harness
from goalgate.engine.proof.renames import Renames, is_intact
from goalgate.engine.proof.results import doubt
from goalgate.engine.protect.names import is_source
from goalgate.engine.syntax.literals import Value, tokens, values_in
from goalgate.engine.syntax.parsing import Code, field, line_of, text
from goalgate.engine.syntax.shapes import parts
from goalgate.engine.syntax.test_code import Piece, assertions, inline_tests, pieces
from goalgate.protocol.describe import headline
from goalgate.protocol.types import Doubt
from goalgate.protocol.units import counted

_EXACT = re.compile(r"==|!=|(?i:equal|_eq\b|tobe\b|snapshot|golden|\bis\b)")
_SLACK = re.compile(r"(?i)approx|almost|close|delta|\bor\b|\babs\b|\bany\b|round|\btrue\b")
_ASSERTS = re.compile(r"(?i)assert|expect|should|\[\[? |\b(test|grep|diff|cmp|exit) ")
_EXAMPLE = re.compile(r"(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!>>>|\"{3}|'{3})\S.*)*|^[ \t]*//[/!].*\bassert.*")


@dataclass
class Assertion:
    file: File
    line: int
    text: str
    spelt: tuple[str, ...]
    values: set[Value]


def new_pieces(harness: Harness) -> list[Piece]:
    """Those of the tests that no changed file had before."""
    files = [*harness.tests, *harness.inline]
    earlier = {
        (file.path, piece.tokens) for file in files if file.old_code for piece in pieces(file.old_code)
    }
    return [
        piece
        for file in files
        if file.new_code
        for piece in pieces(file.new_code)
        if not piece.is_group and (file.path, piece.tokens) not in earlier
    ]


def loosened(harness: Harness, renames: Renames, were_tried: bool) -> list[Doubt]:
    """A tidied assertion is none of these: it is as exact as it was, and has all of its values."""
    lost, gained = _lost_and_gained([*harness.tests, *harness.inline], harness, renames)
    if not lost:
        return []
    values = values_in(*(node for piece in new_pieces(harness) for node in (*piece.attributes, piece.node)))

    def is_tidied(old: Assertion) -> bool:
        fitting = [new for new in gained if _EXACT.search(new.text) or not _EXACT.search(old.text)]
        slack = len(_SLACK.findall(old.text))
        return old.values <= values and any(len(_SLACK.findall(new.text)) <= slack for new in fitting)

    weaker = [one for one in lost if one.file.old_code and not is_tidied(one)]
    return _by_file(
        weaker,
        "loosened-assertion",
        "loosened or removed" + ", though the original still passes" * were_tried,
    )


def changed_unproven(harness: Harness, renames: Renames, was_red: bool) -> list[Doubt]:
    """If the gate was red, any edit of the old checks may be what turned it green."""
    lost, _ = _lost_and_gained([*harness.tests, *harness.inline, *harness.scripts], harness, renames)
    found = _by_file(lost, "changed-assertion", "changed or removed, and the original could not be tried")
    edited = [
        file
        for file in harness.tests
        if file.old and (file.old_code or not file.before) and not is_intact(file, renames)
    ]
    files = [*(file for file in harness.scripts if file.old), *[*edited, *harness.configuration] * was_red]
    for file in (file for file in files if all(one.path != file.path for one in found)):
        text = "This part of the checks was changed, and the original could not be tried."
        found.append(doubt("changed-assertion", text, file.new, file.path, 1))
    return found


def changed_doctests(harness: Harness, failing: Sequence[str]) -> list[Doubt]:
    """An example in the source cannot be put back apart from it."""
    found = []
    for file in harness.source:
        module = re.sub(r"^src/|\.py$", "", file.path).replace("/", ".")
        if any(file.path in test or f"{module}." in test for test in failing):
            old, new = (
                [" ".join(one.split()) for one in _EXAMPLE.findall(as_text(text))]
                for text in (file.before, file.after)
            )
            if gone := [example for example in old if example not in new]:
                text = (
                    f"{counted(len(gone), 'example')} in this file, whose doctests failed, changed or went."
                )
                found.append(doubt("changed-assertion", text, gone, file.path, 1, "\n".join(gone)))
    return found


def _lost_and_gained(
    files: list[File], harness: Harness, renames: Renames
) -> tuple[list[Assertion], list[Assertion]]:
    """One that has only moved is neither."""
    old = [
        one for file in files for one in _assertions(file, file.old_code, file.before, file in harness.inline)
    ]
    new = [
        one for file in files for one in _assertions(file, file.new_code, file.after, file in harness.inline)
    ]
    spare, lost = Counter(one.spelt for one in new), []
    for one in old:
        if spare[spelt := renames.applied(one.spelt)]:
            spare[spelt] -= 1
        else:
            lost.append(one)
    return lost, [one for one in new if spare[one.spelt]]


def _assertions(file: File, code: Code | None, content: bytes, only_inline: bool) -> Iterator[Assertion]:
    """In a file of data, each line counts as one."""
    if not code:
        for number, line in enumerate(as_text(content).splitlines(), 1):
            if (
                line.strip()
                and not file.path.endswith(".md")
                and (not is_source(file.path) or _ASSERTS.search(line))
            ):
                yield Assertion(file, number, line, tuple(line.split()), set())
        return
    for root in [piece.node for piece in inline_tests(code)] if only_inline else [code.root]:
        for node in assertions(root):
            # What is said when it fails is no part of it.
            tested = list(filter(None, [field(node, "initializer"), field(node, "condition")]))
            tested = tested or (parts(node)[:1] if node.type == "assert_statement" else [node])
            spelt = tuple(token for token in tokens(*tested) if token not in "()")
            yield Assertion(file, line_of(node), " ".join(map(text, tested)), spelt, values_in(*tested))


def _by_file(lost: list[Assertion], kind: str, what: str) -> list[Doubt]:
    by_path: dict[str, list[Assertion]] = {}
    for one in lost:
        by_path.setdefault(one.file.path, []).append(one)
    return [
        doubt(
            kind,
            f"{counted(len(own), 'assertion' if is_source(path) else 'line')} in {path} "
            f"{'was' if len(own) == 1 else 'were'} {what}, such as: {headline(own[0].text, 160)}",
            ([one.spelt for one in own], own[0].file.new),
            path,
            own[0].line,
            "\n".join(headline(one.text, 200) for one in own[1:]),
        )
        for path, own in by_path.items()
    ]
