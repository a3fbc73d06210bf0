"""The steps of a command, with its scripts and recipes put in their places."""

from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.findings.suites.run import Runner

_LARGEST_SCRIPT = 500_000


class Unreadable(Exception):
    """What a script, a recipe or a program would run cannot be told from its text."""


@dataclass(frozen=True)
class Step:
    text: str
    runner: Runner | None = None
    words: tuple[str, ...] = ()
    folder: Path | None = None  # None if it cannot be known
    may_run_tests: bool = False  # of a step that is not known to be a runner
    is_opaque: bool = False  # nothing says that it runs tests, and nothing rules that out
    is_redirected: bool = False  # to a file or a pipe
    targets: tuple[str, ...] = ()  # one for each run of `make` that encloses it, the innermost first


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    text: str = ""  # all the shell code that was read

    @property
    def is_unsure(self) -> bool:
        return any(step.may_run_tests for step in self.steps)


def text_in(path: Path) -> str | None:
    try:
        is_readable = path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT
        return path.read_text(encoding="utf-8-sig", errors="replace") if is_readable else None
    except (OSError, ValueError):
        return None
