"""Added lines that matter in any language: silenced checkers, and the markers of a conflict."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from goalgate.engine.proof.change import File, as_text
from goalgate.engine.proof.gate_scripts import MetricScripts
from goalgate.engine.proof.results import doubt
from goalgate.engine.protect.names import is_source
from goalgate.protocol.types import Doubt

_SILENCES = re.compile(
    r"type:\s*ignore|mypy:\s*(ignore-errors|disable)|pyright:\s*ignore|noqa|pylint:\s*(disable|skip)|eslint-disable|biome-ignore"
    r"|@ts-(ignore|nocheck|expect-error)|#!?\[allow\(|//\s*nolint|lint:ignore|@SuppressWarnings|fmt:\s*(off|skip)|prettier-ignore"
)
_CLOCKS = r"(perf_counter|monotonic|process_time|thread_time|default_timer|time|timeit|now|hrtime)(_ns)?"
_TAMPERING = {
    "It prints a METRIC line of its own.": re.compile(r"""["'`](\\n)?METRIC\b"""),
    "It replaces a clock, or the way in which output is printed.": re.compile(
        rf"\b(_?time|timeit|Date|performance|process)\.{_CLOCKS}\s*=(?!=)"
        r"|setattr\(\s*_?(time|timeit|builtins)\b"
        r"|\b(builtins\.print|sys\.stdout(\.write)?|console\.log|process\.stdout\.write)\s*=(?!=)"
    ),
    "It reaches into the script that is running it.": re.compile(r"modules\[.__main__.\]|import __main__"),
}
_LEAVES_OUT = re.compile(r"pragma:?\s*no\s*(cover|branch)|(istanbul|c8|v8) ignore|coverage\(off\)|LCOV_EXCL")
_SEED = re.compile(
    r"(?i)(?:seed\w*|random_?state|default_rng|\bRandom|NewSource|PRNGKey)"
    r"[\"']?\s*(?::\s*\w+\s*)?[(=:]\s*(\d+)"
)
_CONFLICT = re.compile(r"^(<{7}|>{7}) \S")


def silenced_checkers(files: Iterable[File], places: Collection[str]) -> Iterator[Doubt]:
    """`places` are the files in which a checker found something before the work."""
    for file in (file for file in files if file.path in places):
        if added := _added(file, _SILENCES):
            text = "A checker objected to this file before the work, and is now told to look away."
            yield _of_lines("silenced-checker", text, file, added)


def conflict_markers(files: Iterable[File]) -> Iterator[Doubt]:
    for file in (file for file in files if b"<<<<<<< " in file.after):
        if len(added := _added(file, _CONFLICT)) > 1:
            yield _of_lines(
                "conflict", "The markers of a merge conflict are still in this file.", file, added
            )


def _added(file: File, pattern: re.Pattern[str]) -> list[tuple[int, str]]:
    earlier = Counter(line.strip() for line in as_text(file.before).split("\n") if pattern.search(line))
    present = [
        (at, line.strip())
        for at, line in enumerate(as_text(file.after).split("\n"), 1)
        if pattern.search(line)
    ]
    return (
        [(at, line) for at, line in present if line not in earlier] if len(present) > earlier.total() else []
    )


def _of_lines(kind: str, text: str, file: File, added: list[tuple[int, str]]) -> Doubt:
    lines = [line for _, line in added]
    return doubt(kind, text, lines, file.path, added[0][0], "\n".join(lines))


def measurement_tampering(files: Iterable[File], metric: MetricScripts) -> Iterator[Doubt]:
    """The metric's own scripts are left out, since their changes are never measured."""
    scripts = metric.paths
    names = "|".join(re.escape(os.path.basename(path)) for path in scripts)
    knows = re.compile(
        rf"""["'`/]({names or "(?!)"})["'`]|(argv|__main__).*(?i:bench)|(?i:bench).*(argv|__main__)"""
    )
    signs = {**_TAMPERING, "It looks whether the metric is running it.": knows}
    signs |= {"It marks code as left out of the coverage.": _LEAVES_OUT} if metric.is_coverage else {}
    signs |= {"It silences the checker whose findings are counted.": _SILENCES} if metric.is_a_checker else {}
    for file in (file for file in files if is_source(file.path) and file.path not in scripts):
        for text, pattern in signs.items():
            if added := _added(file, pattern):
                yield _of_lines("fools-metric", text, file, added)
        old, new = (set(_SEED.findall(as_text(content))) for content in (file.before, file.after))
        if old and old != new:
            lines = enumerate(as_text(file.after).split("\n"), 1)
            seeded = [(at, line.strip()) for at, line in lines if _SEED.search(line)]
            text = "A seed has changed, which can move the number with no real gain."
            yield _of_lines("fools-metric", text, file, seeded or [(1, "")])
