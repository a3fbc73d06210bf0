"""From a path and a column as a tool printed them, to a place in a file."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from goalgate.engine.workspace.repository import LIBRARY_FOLDERS

Columns = Literal["characters", "bytes", "utf16", "cells"]

_LARGEST_SOURCE = 5_000_000
_MOST_WORDS_IN_A_PATH = 8
_MOST_FOLDERS_IN_A_PATH = 30
_LINES_OF_DECORATORS = 10
_DEFINING_WORDS = "def|class|func|function|fun|fn|void|Task"
_ROOT = re.compile(r"""(?:^|[\s(\["'=])(?:\w+:/*|\.\.)?/""")
_INSTALLED = re.compile(
    r"/(?:usr/(?:local/)?(?:lib|include|share|go)|lib/python[\d.]*|rustc|\.cargo|\.rustup|gems|pkg/mod|vendor)/"
)
_GAP = re.compile(r"""[\s(\["'=]+""")
_NAMED_FOLDER = re.compile(
    r"""(?:\bcd|\s-C|--prefix|--dir(?:ectory)?|--cwd|--manifest-path|\s-f)[ =]+("[^"]+"|'[^']+'|[^\s;&|)]+)"""
)
_PRINTED_FOLDER = re.compile(
    r"^(?:g?make\S*: (Entering|Leaving) directory |rootdir: | RUN +v\S+ )(.+)$", re.MULTILINE
)


class Places:
    """A tool prints paths from where it ran, which the command or its output may tell."""

    def __init__(self, workspace: Path, command: str) -> None:
        self._workspace = workspace
        folders = [os.path.join(workspace, name.strip("\"'")) for name in _NAMED_FOLDER.findall(command)]
        self._bases = [*(os.path.dirname(f) if os.path.isfile(f) else f for f in folders), str(workspace)]
        self._candidates = functools.lru_cache(maxsize=4096)(self._find_candidates)
        self._ends_a_name = functools.lru_cache(maxsize=4096)(self._is_end_of_a_name)
        self._lines = functools.lru_cache(maxsize=32)(self._read_lines)

    def find(self, printed: str, line: int, folder: str, folder_hint: str, quoted: str) -> str | None:
        """Relative for a file in the workspace, absolute for one outside it, and None for no file.

        `folder` is where the output says that the tool ran, and `quoted` may hold the line's source.
        """
        last_word = _GAP.split(printed)[-1]
        if not folder and "/" not in last_word and not self._ends_a_name(last_word):
            return None  # most such text is a time of day or a port
        files = self._candidates(printed, folder, folder_hint)
        if len(files) < 2:
            return files[0] if files else None
        sources = {file: self.source_line(file, line) for file in files}
        return max(
            files, key=lambda file: (bool(sources[file]) and sources[file] in quoted, bool(sources[file]))
        )

    def as_local(self, printed: str) -> str:
        """A report from a container has another root, so the longest end that is a file here counts."""
        if self._candidates(printed, "", ""):
            return printed
        printed = printed.replace("\\", "/")
        roots = list(_ROOT.finditer(printed))
        if not roots or _INSTALLED.search(printed) or set(printed.split("/")).intersection(LIBRARY_FOLDERS):
            return printed
        parts = [part for part in printed[roots[-1].end() :].split("/") if part not in ("", ".", "..")]
        for start in range(max(0, len(parts) - _MOST_FOLDERS_IN_A_PATH), len(parts)):
            ending = "/".join(parts[start:])
            is_file = any(os.path.isfile(os.path.join(base, ending)) for base in self._bases)
            if is_file or ("/" in ending and self._by_ending(ending, "")):
                return ending
        return printed

    def line_at(self, printed: str, offset: int, unit: Literal["characters", "bytes"]) -> int:
        """The line that holds this offset from the start of the file."""
        path = self.find(printed, 1, "", "", "")
        content = self._content(path) if path else b""
        if unit == "bytes":
            return content[:offset].count(b"\n") + 1
        return content.decode("utf-8-sig", errors="replace")[:offset].count("\n") + 1

    def source_line(self, path: str, line: int) -> str:
        return "".join(self._lines(path)[line - 1 : line]).strip()

    @staticmethod
    def is_own(path: str) -> bool:
        return not os.path.isabs(path) and not set(path.split("/")).intersection(LIBRARY_FOLDERS)

    def column(self, path: str, line: int, printed: int, unit: Columns) -> int:
        """In characters, from 1."""
        if unit == "characters" or line > len(lines := self._lines(path)):
            return printed
        passed = 0
        for index, character in enumerate(lines[line - 1]):
            if passed >= printed - 1:
                return index + 1
            passed += _width(character, unit, passed)
        return len(lines[line - 1]) + 1

    def line_of_test(self, path: str, test: str, near: int | None = None) -> int:
        """For a failure that names a test and no line, or only a line `near` the test's first."""
        lines, row = self._lines(path), max(0, (near or 0) - 1)
        end = len(lines) if near is None else min(len(lines), row + _LINES_OF_DECORATORS)
        for name in re.split(r"\.| > | \u203a ", re.split(r"\[|\b\(", test)[0]):
            defined = re.compile(rf"""(?:\b(?:{_DEFINING_WORDS}) +|["'`]){re.escape(name)}(?!\w)""")
            row = next((at for at in range(row, end) if defined.search(lines[at])), row)
        return row + 1

    def _is_end_of_a_name(self, word: str) -> bool:
        return (
            any(os.path.isfile(os.path.join(base, word)) for base in self._bases) or word in self._last_words
        )

    def _find_candidates(self, printed: str, folder: str, folder_hint: str) -> list[str]:
        for candidate in _readings(printed):
            for bases in ([folder] if folder else [], self._bases):
                if found := [
                    Path(base, candidate) for base in bases if os.path.isfile(os.path.join(base, candidate))
                ]:
                    real = dict.fromkeys(file.resolve() for file in found)
                    return [str(file).removeprefix(f"{self._workspace}/") for file in real]
            if os.path.isabs(candidate):
                return []
            if "." in candidate and (only := self._by_ending(os.path.normpath(candidate), folder_hint)):
                return [only]
        return []

    @functools.cached_property
    def _last_words(self) -> set[str]:
        return {_GAP.split(name)[-1] for name in self._by_name}

    def _by_ending(self, ending: str, folder_hint: str) -> str | None:
        """The one file of the user's whose path ends like this. Between several, only the hint decides."""
        files = [
            file
            for file in self._by_name.get(os.path.basename(ending), ())
            if f"/{file}".endswith(f"/{ending}")
        ]
        if len(files) > 1:
            files = [file for file in files if f"/{folder_hint}".endswith(f"/{os.path.dirname(file)}")]
            return max(files, key=len, default=None) if folder_hint else None
        return files[0] if files else None

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for folder, subfolders, names in os.walk(self._workspace):
            subfolders[:] = [name for name in subfolders if name[0] != "." and name not in LIBRARY_FOLDERS]
            prefix = os.path.relpath(folder, self._workspace).removeprefix(".")
            for name in names:
                files[name].append(os.path.join(prefix, name))
        return files

    def _read_lines(self, path: str) -> list[str]:
        return re.split(r"\r\n?|\n", self._content(path).decode("utf-8-sig", errors="replace"))

    def _content(self, path: str) -> bytes:
        try:
            with (self._workspace / path).open("rb") as file:
                return file.read(_LARGEST_SOURCE)
        except OSError:
            return b""


def folders_in_force(output: str) -> list[tuple[int, str]]:
    """From each of these positions on, the output says that its tool runs in that folder."""
    changes, entered = [(0, "")], [""]
    for said in _PRINTED_FOLDER.finditer(output):
        if said[1] != "Leaving":
            entered.append(said[2].strip("\"'`"))
        elif len(entered) > 1:
            entered.pop()
        changes.append((said.start(), entered[-1]))
    return changes


def _readings(printed: str) -> Iterator[str]:
    """A path may hold spaces, and other words may stand before it. The longest reading comes first."""
    if url := re.search(r"(?:^|file:)//(/.*)", printed):
        yield unquote(url[1])
        return
    starts = [0, *(gap.end() for gap in _GAP.finditer(printed))]
    yield from filter(None, (printed[start:] for start in starts[-_MOST_WORDS_IN_A_PATH:]))


def _width(character: str, unit: Columns, passed: int) -> int:
    if unit == "bytes":
        return len(character.encode())
    if unit == "utf16":
        return 2 if ord(character) > 0xFFFF else 1
    if character == "\t":
        return 8 - passed % 8
    return (
        2 if unicodedata.east_asian_width(character) in "WF" else 0 if unicodedata.combining(character) else 1
    )
