"""Turn a gate's output into findings: one for each failure, at a line of the user's own code."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from goalgate.protocol.types import Finding

MAX_FINDINGS = 200
_MAX_LINE = 2000
_MAX_MESSAGE = 600
_LIBRARY_FOLDERS = {"site-packages", "dist-packages", "node_modules", ".venv"}

_PLACE = re.compile(
    r"(?:^|(?<=[\s(\[\"']))(?P<path>[^\s:(\[\"']+):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?\b"
)
_PLACE_WITH_SPACES = re.compile(r"\s*(?P<path>[^:]+):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?\b")
_FRAME = re.compile(r'[\sE|]*File "(?P<path>.+)", line (?P<line>\d{1,9})')
_PYTEST_PART = re.compile(r"=+ (.+?) =+")
_PYTEST_FAILURE = re.compile(r"_+ (?!_ )(.+?) _+")
_UNITTEST_FAILURE = re.compile(r"(?:FAIL|ERROR): (\S+ \(.+\).*)")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_SEVERITIES: dict[str, Literal["warning", "info"]] = {"warning": "warning", "note": "info", "info": "info"}

Locate = Callable[[str], str | None]


def read_findings(output: str, workspace: Path) -> tuple[Finding, ...]:
    locate = functools.cache(functools.partial(_own_file, workspace))
    lines = [line[:_MAX_LINE] for line in output.splitlines()]
    return tuple(islice(_without_repeats(_read(lines, locate)), MAX_FINDINGS))


def _without_repeats(findings: Iterator[Finding]) -> Iterator[Finding]:
    seen = set()
    for finding in findings:
        if (key := tuple(dict(finding).values())) not in seen:
            seen.add(key)
            yield finding


def _own_file(workspace: Path, printed: str) -> str | None:
    full = os.path.join(workspace, printed)
    if not os.path.isfile(full):
        return None
    path = Path(full).resolve()
    if not path.is_relative_to(workspace) or _LIBRARY_FOLDERS.intersection(path.relative_to(workspace).parts):
        return None
    return str(path.relative_to(workspace))


def _read(lines: list[str], locate: Locate) -> Iterator[Finding]:
    """Split pytest's report from what other tools printed around it."""
    block: list[str] = []
    part, test = "", None
    for line in [*lines, "= end ="]:
        new_part = _PYTEST_PART.fullmatch(line)
        new_test = _PYTEST_FAILURE.fullmatch(line) if part in ("FAILURES", "ERRORS") else None
        if not new_part and not new_test:
            if part == "short test summary info" and re.match(r"\d+ (failed|passed|error)", line):
                block, part = [], ""  # `pytest -q` ends without a rule
            block.append(line)
            continue
        if test:
            yield from _pytest_failure(test, block, locate)
        elif part not in ("warnings summary", "short test summary info"):
            yield from _loose_lines(block, locate)
        block, test = [], new_test[1] if new_test else None
        part = new_part[1] if new_part else part


def _pytest_failure(test: str, block: list[str], locate: Locate) -> Iterator[Finding]:
    end = next((n for n, line in enumerate(block) if re.match(r"-+ Captured ", line)), len(block))
    places = [_FRAME.match(line) or _PLACE_WITH_SPACES.match(line) for line in block[:end]]
    own = [place for place in places if place and locate(place["path"])]
    errors: list[str] = []
    for line in block[:end]:
        if line.startswith(_CHAINED):
            errors = []
        elif line.startswith("E "):
            errors.append(line[1:].strip())
    if not errors:  # --tb=native, or a doctest
        yield from (found.model_copy(update={"test": test}) for found in _loose_lines(block[:end], locate))
    elif own:
        syntax_error = any(map(_FRAME.match, errors))
        yield _finding(own[-1], locate, errors[-1] if syntax_error else "\n".join(filter(None, errors)), test)


def _loose_lines(lines: list[str], locate: Locate) -> Iterator[Finding]:
    frame: re.Match[str] | None = None  # the deepest of the user's frames in the traceback being read
    raised: Finding | None = None  # held back, since a chained exception replaces it
    test, in_traceback, previous = None, False, ""
    for line in lines:
        if line.startswith(_CHAINED):
            raised = None
        elif raised and line.strip():
            yield raised
            raised, test = None, None
        if header := _UNITTEST_FAILURE.fullmatch(line):
            test = header[1]
        elif found := _FRAME.match(line):
            in_traceback, frame = True, found if locate(found["path"]) else frame
        elif in_traceback and line[:1].strip():
            raised = _finding(frame, locate, line, test) if frame else None
            in_traceback, frame = False, None
        elif not in_traceback and (place := _first_own_place(line, locate)):
            after, before = line[place.end() :].lstrip(":)]\"', -"), line[: place.start()].strip(" ->([\"'")
            yield _finding(place, locate, after or before or previous or line, None)
        previous = line.strip()
    if raised:
        yield raised


def _first_own_place(line: str, locate: Locate) -> re.Match[str] | None:
    if ":" not in line:
        return None
    candidates = [_PLACE_WITH_SPACES.match(line), *_PLACE.finditer(line)]
    return next((place for place in candidates if place and locate(place["path"])), None)


def _finding(place: re.Match[str], locate: Locate, message: str, test: str | None) -> Finding:
    return Finding(
        path=locate(place["path"]) or place["path"],
        line=max(1, int(place["line"])),
        column=int(place.groupdict().get("column") or 0) or None,
        severity=_SEVERITIES.get(message.partition(":")[0].strip().lower(), "error"),
        message=message.strip()[:_MAX_MESSAGE],
        test=test,
    )
