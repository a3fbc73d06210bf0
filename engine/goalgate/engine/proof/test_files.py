"""Tell test files from source, and read the tests as they were before the work."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from goalgate.engine.proof.change import Change, is_installed_or_cached
from goalgate.engine.protect.names import is_source, is_test
from goalgate.engine.syntax.parsing import Code, parse
from goalgate.engine.syntax.test_code import Piece, pieces

_SUPPORT = re.compile(
    r"(?i)(.*/)?(test[-_]?(utils?|helpers?|support|kit|lib|cases|data)|(__)?(fixtures|mocks)__|e2e|cypress)([/.].*)?"
)
_DATA = re.compile(
    r"(?i)(.*/)?(fixtures|goldens?|expected|snapshots|baselines)/.*|.*\.(snap|golden|ambr|expected)|.*[._-](approved|golden|expected)\.\w+"
)
_USES_A_RUNNER = re.compile(rb'(?m)^(import )?\s*"testing"$|^import (static )?org\.(junit|testng)')
_REQUIREMENTS = re.compile(r"(^|/)(requirements/[^/]*|[\w-]*requirements[\w-]*)\.(txt|in)$")
_PARAMETERS = re.compile(r"(?s)(?<=\w)(\[.*\]|\(.*\)(\[.*\])?)$")
_MOST_FILES = 400


def is_test_file(path: str, before: bytes = b"") -> bool:
    """Tests, their helpers and their data."""
    if "src/main/" in path or _REQUIREMENTS.search(path):
        return False
    is_helper = path.endswith((".go", ".java")) and bool(_USES_A_RUNNER.search(before))
    return (
        is_test(path)
        or is_helper
        or bool(_SUPPORT.fullmatch(path) or (_DATA.fullmatch(path) and not is_source(path)))
    )


def own_name(test: str) -> str:
    """The name of a test's function or its title, without its file, groups, parameters and Go's subtests."""
    if " > " in test:
        return test.rpartition(" > ")[2]
    last = _PARAMETERS.sub("", test).rpartition("::")[2]
    return (
        last.partition("/")[0]
        if re.match(r"Test|Example|Fuzz", last) and "." not in last.partition("/")[0]
        else last.rpartition(".")[2]
    )


def file_of(test: str) -> str | None:
    found = re.match(r"(\S+\.(?:py|[cm]?[jt]sx?))(?:::| > )", test)
    return found[1] if found else None


@dataclass
class OldTests:
    """In a large suite it holds the files that are most likely to matter."""

    contents: dict[str, bytes]
    paths: list[str]  # of all of them
    _pieces: dict[str, list[Piece]] = field(default_factory=dict)
    _codes: dict[str, Code | None] = field(default_factory=dict)

    @classmethod
    async def read(cls, change: Change, tests: Iterable[str], places: Collection[str]) -> "OldTests":
        """`tests` and `places` are those of the failures before the work."""
        listing = await change.listing()
        paths = [path for path in listing if is_test_file(path) and not is_installed_or_cached(path)]
        inline = [
            path for path in listing if (path.endswith(".rs") or path in places) and not is_test_file(path)
        ]
        near = [*tests, *places, *change.files]
        words = {word.lower() for text in near for word in re.findall(r"[^\W_]+", text)}

        def distance(path: str) -> int:
            return len(set(re.findall(r"[^\W_]+", os.path.splitext(path)[0].lower())) - words)

        return cls(await change.read(sorted([*paths, *inline], key=distance)[:_MOST_FILES]), paths)

    def code(self, path: str) -> Code | None:
        if path not in self._codes:
            self._codes[path] = parse(path, self.contents[path])
        return self._codes[path]

    def pieces(self, path: str) -> list[Piece]:
        if path not in self._pieces:
            self._pieces[path] = pieces(code) if (code := self.code(path)) else []
        return self._pieces[path]

    def definition(self, test: str) -> tuple[str, Piece] | None:
        name, words = own_name(test), set(re.findall(r"\w+", test))
        found = [
            (path, piece)
            for path, content in self.contents.items()
            if name.encode(errors="replace") in content and (not (own := file_of(test)) or path.endswith(own))
            for piece in self.pieces(path)
            if piece.is_test and piece.name == name
        ]
        return max(
            found, key=lambda one: len(words & {*re.findall(r"\w+", one[0]), *one[1].groups}), default=None
        )
