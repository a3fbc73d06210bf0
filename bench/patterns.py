"""Feed the readers of output text that is made to be slow, at one size and at ten times that.

Prints the worst growth of each reader's CPU time: about 10 is linear, and about 100 is quadratic.
"""

import gc
import json
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from goalgate.engine.delivery.markup import pieces
from goalgate.engine.findings.counts import count_tests
from goalgate.engine.findings.output import read_output
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.reports import read_reports
from goalgate.engine.goal.contract import read_contract
from goalgate.engine.jobs.watch import Watch
from goalgate.engine.judge.verdict import read_verdict
from goalgate.engine.memory.secrets import holds_secret
from goalgate.engine.memory.skills import parse_skill
from goalgate.engine.models.errors import Overflow
from goalgate.engine.models.messages import Completion, Message
from goalgate.engine.proof.source.call_counts import counts_its_calls
from goalgate.engine.proof.source.equality import always_equal
from goalgate.engine.proof.source.mappings import mappings_in
from goalgate.engine.proof.source.runner import detects_the_runner, may_name_a_file
from goalgate.engine.proof.source.signs import Detector, new_signs
from goalgate.engine.syntax.parsing import parse as parse_code
from goalgate.engine.util.text import plain, without_thinking
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Usage
from goalgate.protocol.units import parse_count, parse_dollars, parse_duration

_WORST_GROWTH = 30
_MOST_SECONDS = 10  # by the wall clock, since a CPU timer would make process_time coarse
_MOST_ATTEMPTS = 6
_NOISE_SECONDS = 0.0002

Reader = Callable[[str], object]
Shape = tuple[str, str, str]  # a start, what is repeated with its number in place of §, and an end

_FAILURES = "=== FAILURES ===\n___ test ___\n"
_STACKS: list[Shape] = [
    *(("", unit, "x") for unit in ("\n", " ", ":1", "a.py:§: x\n", ' File "a.py", line §\n')),
    *((" at ", unit, "") for unit in ("a/", "a.", " (", "1:")),
]
_BLOCKS: list[Shape] = [
    *_STACKS,
    (f'{_FAILURES}File "a.py"\n', "    |     x\n", ""),
    (_FAILURES, '    File "a.py"\n', ""),
    ("", "make: Entering directory 'a'\n", ""),
    ("", "error: x\n --> a.py:§:1\nSKIPPED x\n", ""),
    ("", "--- FAIL: T (0s)\n    a.go:§: x\n", ""),
    ("", "Traceback (most recent call last):\nthread 'a' panicked at a.py:1:1:\nx\n", ""),
    ("⎯ Failed Tests \n", " FAIL  a.py > t§\n", "Error\n at a.py:1:1\n"),
    ("=== FAILURES ===\n", "___ t§ ___\na.py:1: x\n=== x ===\nFAILED a.py\n", ""),
]
_LINES: list[Shape] = [
    (_FAILURES, 'File "', "\n"),
    ("- Captured x -\n=== ", " in 1s", "\n"),
    ("- live log \nINFO ", ":", "\n"),
    ("/a\n 1:1 error x", " ", "!\n"),
    ("  ● t\n\n", " ", "\n"),
    ("--- FAIL: ", "x", "\n"),
    ("<<< ERROR!\nx", " ", "\n"),
    ("", "a:1:", "\n"),
]


def _repeats(*units: str, start: str = "", end: str = "") -> list[Shape]:
    return [(start, unit, end) for unit in units]


def _readers(folder: Path) -> Iterator[tuple[str, Reader, int, list[Shape]]]:
    def output(text: str) -> object:
        return read_output(text, Places(folder, "check"))

    def report(text: str) -> object:
        (folder / "report").write_text(text, encoding="utf-8")
        return read_reports(folder, "report", {}, Places(folder, "check"))

    def junit(text: str) -> object:
        return report(f"<testsuite><testcase><failure>{escape(text)}</failure></testcase></testsuite>")

    def sarif(text: str) -> object:
        place = {"physicalLocation": {"artifactLocation": {"uri": text}}}
        return report(json.dumps({"runs": [{"results": [{"message": {}, "locations": [place]}]}]}))

    def verdict(text: str) -> object:
        reply = Message(role="assistant", text=text + '\n{"verdict": "done"}')
        return read_verdict(Completion(reply, Usage(), cut_off=False), text)

    def added_source(text: str) -> object:
        codes = list(filter(None, [parse_code("added.py", text.encode())]))
        detectors: list[Detector] = [detects_the_runner, may_name_a_file, always_equal, counts_its_calls]
        return mappings_in(codes), [new_signs(detect, [], codes) for detect in detectors]

    def skill(text: str) -> object:
        return parse_skill(folder, f"---\ndescription:{text}\n---\n")

    yield "output, many lines", output, 10_000, _BLOCKS
    yield "output, long lines", lambda text: output(text * 20), 190, _LINES  # longer ones are cut
    yield "JUnit", junit, 5000, _STACKS
    yield "SARIF", sarif, 5000, _repeats("a/", "../", "%", "a ", "file:")
    yield "test counts", count_tests, 10_000, _repeats("1", "1 a in 1", "1 passed\n", "OK (")
    yield "colours", lambda text: plain(text.encode()), 20_000, _repeats("\x1b[", "\x1b]a", "\x1b[1;")
    yield "thinking", without_thinking, 20_000, _repeats("<think>", "</think>", "<think")
    yield "verdicts", verdict, 20_000, [*_repeats('{"a"\n', '{"', '{"a":1}'), ("verdict", ":", "x")]
    yield "nested verdicts", verdict, 50_000, _repeats('{"a":' * 150 + "1" + "}" * 150)
    yield "contracts", read_contract, 30_000, _repeats("Verify:\n", " ", " x\n", start="Verify: x\n")
    yield (
        "added source",
        added_source,
        200,
        _repeats("a§ = 'name§'\n", "def f§(x):\n  n += 1\n  if x == §: return 2\n"),
    )
    yield "secrets", lambda text: holds_secret(text, {}), 5000, _repeats("sk-", "eyJ-", "://a:", "token ")
    yield "skills", skill, 1000, _repeats(" ", " [", "\n", end="x")
    yield "watch", lambda text: Watch("(a+)+b").feed(text.encode()), 20_000, _repeats("a", "a\n")
    yield "chat text", lambda text: pieces(text, "discord", 2000), 5000, _repeats("@", "\n", "http://")
    yield "model errors", lambda text: Overflow("", text), 5000, _repeats(" ", "n_ctx ", start="n_ctx")
    for parse in (parse_duration, parse_count, parse_dollars):
        yield parse.__name__, parse, 2000, [*_repeats("1", "1s"), *_repeats("1", " ", start="1", end="!")]


def _seconds(read: Reader, shape: Shape, size: int) -> float:
    start, unit, end = shape
    text = start + "".join(unit.replace("§", str(number)) for number in range(size // len(unit))) + end
    signal.setitimer(signal.ITIMER_REAL, _MOST_SECONDS)
    began = time.process_time()
    try:
        with suppress(Refused, ValueError):
            read(text)
        return max(time.process_time() - began, _NOISE_SECONDS)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _growth(read: Reader, shape: Shape, size: int) -> float:
    """Other work on the machine only adds time, so a doubtful result is measured again."""
    small = large = float("inf")
    for attempt in range(_MOST_ATTEMPTS):
        try:
            small = min(small, _seconds(read, shape, size))
            large = min(large, _seconds(read, shape, 10 * size))
        except _TooSlow:
            return float("inf")
        if attempt and large / small < _WORST_GROWTH / 2:
            break
    return large / small


class _TooSlow(BaseException):
    """No reader catches this."""


def _give_up(*_: object) -> None:
    raise _TooSlow


def main() -> int:
    signal.signal(signal.SIGALRM, _give_up)
    gc.disable()
    missed = False
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name).resolve()).joinpath("a.py").write_text("x\n")
        for reader, read, size, shapes in _readers(folder):
            growth, shape = max((_growth(read, shape, size), shape) for shape in shapes)
            missed |= (is_slow := growth > _WORST_GROWTH)
            print(f"{'MISSED' if is_slow else 'ok    '} {reader}: {growth:.1f}" + f" on {shape}" * is_slow)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
