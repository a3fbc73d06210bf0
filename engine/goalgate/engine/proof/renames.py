"""Names and files of the source that are gone, which the earlier tests must be let follow."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from goalgate.engine.proof.change import File, as_text
from goalgate.engine.proof.expected_texts import expected_texts, own_spans
from goalgate.engine.proof.factories import constructions, find_factories
from goalgate.engine.proof.harness import Harness
from goalgate.engine.proof.test_files import own_name
from goalgate.engine.syntax.literals import literals_in, tokens
from goalgate.engine.syntax.parsing import Code, parse, text
from goalgate.engine.syntax.shapes import ASSIGNMENTS, CALLS, IMPORTS, NAMES, function_around
from goalgate.engine.syntax.test_code import Piece, pieces, without_inline_tests

_IMPORT_WORDS = {
    "from",
    "import",
    "as",
    "use",
    "const",
    "let",
    "var",
    "require",
    "package",
    "static",
    "type",
    "js",
}
_ONLY_USE = (
    *CALLS,
    *IMPORTS,
    *(
        "keyword_argument",
        "aliased_import",
        "import_specifier",
        "scoped_identifier",
        "scoped_type_identifier",
    ),
    *("member_expression", "binary_expression", "binary_operator", "boolean_operator", "qualified_type"),
    *("struct_expression", "marker_annotation", "annotation"),
)
_MOST_TOKENS = 20_000  # aligning them takes quadratic time
_MOST_CANDIDATES = 50


@dataclass
class Renames:
    names: dict[str, str] = field(default_factory=dict)
    factories: dict[str, str] = field(default_factory=dict)  # the method that now makes each class
    # Names that have left a source file, and parts of the paths of those that are gone.
    displaced: set[str] = field(default_factory=set)
    homes: set[str] = field(default_factory=set)  # parts of the paths of those that have gained a name
    moves: dict[str, File] = field(default_factory=dict)  # where each file that is gone has its successor
    failing: set[str] | None = None  # own names of the tests that failed before, or None if all was green

    def applied(self, spelt: Iterable[str]) -> tuple[str, ...]:
        """In strings too, so both sides of a comparison must go through this."""
        return tuple(map(self.in_word, spelt)) if self.names else tuple(spelt)

    def in_word(self, word: str) -> str:
        return re.sub(r"\w+", lambda found: self.names.get(found[0], found[0]), word)

    def in_code(self, path: str, content: bytes) -> bytes:
        if not ((self.names or self.factories) and (code := parse(path, content))):
            return content
        fixed = [(span, content[span]) for span in self._expected_spans(code)]
        for name, span in constructions(code):
            if method := self.factories.get(self.in_word(name)):
                fixed.append((span, f"{self.in_word(name)}.{method}".encode()))
        written, at = [], 0
        for span, replacement in sorted(fixed, key=lambda one: one[0].start):
            if span.start >= at:
                written += [self._in_bytes(content[at : span.start]), replacement]
                at = span.stop
        return b"".join([*written, self._in_bytes(content[at:])])

    def keeps_expectations(self, old: Code, new: Code) -> bool:
        """Say whether each expected text that has a renamed word in it is still there."""
        if not self.names:
            return True
        was, now = (
            Counter(code.content[span] for span in spans)
            for code, spans in (
                (old, self._expected_spans(old)),
                (new, (span for literal in literals_in(new.root) for span in own_spans(literal))),
            )
        )
        return all(self._in_bytes(lost) == lost for lost in was - now)

    def _expected_spans(self, code: Code) -> list[slice]:
        literals = () if self.failing is None else expected_texts(code, self.failing)
        return [span for literal in literals for span in own_spans(literal)]

    def _in_bytes(self, content: bytes) -> bytes:
        return self.in_word(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def successor(self, file: File) -> File | None:
        return file if file.new else self.moves.get(file.path)


def find_renames(harness: Harness, failing: Iterable[str] | None) -> Renames:
    """A name counts only if no changed source still has it, so no test is led to a second version."""
    renames = Renames(
        moves=_moves(harness.source) | _moves(harness.tests),
        failing=None if failing is None else set(map(own_name, failing)),
    )
    if not (harness.tests or harness.inline):
        return renames
    renames.factories = find_factories(harness.source)
    old, new = set[str](), set[str]()
    for file in harness.source:
        before, after = (_defined(code) for code in (file.old_code, file.new_code))
        renames.displaced |= before - after
        renames.homes |= _path_words(file) if after - before or (file.new_code and not file.old) else set()
        renames.displaced |= _path_words(file) if file.old_code and not file.new else set()
        old |= before | (_path_words(file) if file.old_code else set())
        new |= after | (_path_words(file) if file.new_code else set())
    for file in (*harness.tests, *harness.inline) if old - new else ():
        if file.old_code and (successor := renames.successor(file)) and successor.new_code:
            pairs = _replaced(tokens(file.old_code.root), tokens(successor.new_code.root))
            renames.names |= {was: now for was, now in pairs if was in old - new and now in new}
    return renames


def is_intact(file: File, renames: Renames) -> bool:
    """Say whether all of a test file lives on, but for its imports and the names that have changed."""
    successor = renames.successor(file)
    if not (file.old_code and successor and successor.new_code):
        return successor is not None and successor.after == file.before
    if not renames.keeps_expectations(file.old_code, successor.new_code):
        return False
    was = Counter(renames.applied(piece.unnamed) for piece in _body(file.old_code))
    return not was - Counter(renames.applied(piece.unnamed) for piece in _body(successor.new_code))


def imports_what_moved(file: File, renames: Renames) -> bool:
    """Each import that takes the place of an old one must lead into the changed source."""
    successor = renames.successor(file)
    old, new = (
        [set(re.findall(r"\w+", " ".join(piece.tokens))) for piece in pieces(code) if piece.is_import]
        if code
        else []
        for code in (file.old_code, successor and successor.new_code)
    )
    gone = {word for words in old if words not in new for word in words}
    wanted = set(renames.applied(gone)) - _IMPORT_WORDS
    taking_over = [words for words in new if words not in old and words & wanted]
    return bool(gone & renames.displaced) and all(
        (words - wanted) & renames.homes or words - _IMPORT_WORDS <= wanted for words in taking_over
    )


def _body(code: Code) -> list[Piece]:
    return [piece for piece in pieces(code) if not piece.is_import]


def _defined(code: Code | None) -> set[str]:
    """The names that it gives to things which a test could name. Those that it only uses are left out."""
    own, found = code and parse(code.path, without_inline_tests(code)), set[str]()
    for node in own.of_type(NAMES) if own else ():
        parent = node.parent
        assert parent is not None
        target = (
            parent
            if parent.type in ("attribute", "member_expression") and node != parent.children[0]
            else node
        )
        holder = target.parent
        is_named = (
            holder
            and holder.type not in _ONLY_USE
            and target in map(holder.child_by_field_name, ("name", "left", "key", "property"))
        )
        is_variable = (
            node.type == "identifier"
            and parent.type in (*ASSIGNMENTS, "for_statement")
            and function_around(node)
        )
        if (is_named and not is_variable) or node.type == "shorthand_property_identifier":
            found.add(text(node))
    return found


def _path_words(file: File) -> set[str]:
    return set(re.findall(r"\w+", os.path.splitext(file.path)[0]))


def _replaced(old: tuple[str, ...], new: tuple[str, ...]) -> list[tuple[str, str]]:
    if max(len(old), len(new)) > _MOST_TOKENS:
        return list(zip(old, new, strict=True)) if len(old) == len(new) else []
    steps = difflib.SequenceMatcher(None, old, new, autojunk=len(old) > 2000).get_opcodes()
    return [
        pair
        for step, a, b, c, d in steps
        if step == "replace"
        for pair in zip(old[a:b], new[c:d], strict=False)
    ]


def _moves(files: list[File]) -> dict[str, File]:
    added, moves = [file for file in files if not file.old], {}
    for gone in (file for file in files if not file.new):
        name, ending = os.path.basename(gone.path), os.path.splitext(gone.path)[1]
        alike = [file for file in added if file.path.endswith(ending)]
        alike.sort(key=lambda file: (file.after != gone.before, os.path.basename(file.path) != name))
        shared = [
            (_likeness(gone.before, file.after), -at) for at, file in enumerate(alike[:_MOST_CANDIDATES])
        ]
        if shared and max(shared)[0] >= 0.5:
            moves[gone.path] = alike[-max(shared)[1]]
    return moves


def _likeness(before: bytes, after: bytes) -> float:
    old, new = (Counter(re.findall(r"\w+", as_text(content))) for content in (before, after))
    return (old & new).total() / old.total() if old else float(not new)
