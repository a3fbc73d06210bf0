"""The number in a metric's output."""

import math
import re

from goalgate.engine.goal.state import MetricForm
from goalgate.protocol.describe import headline
from goalgate.protocol.units import SIGNED_NUMBER

_NAMED = re.compile(r"(?im)^[ \t\ufeff]*METRIC:?[ \t]+([^=\n]*?)[ \t]*=[ \t]*(.*?)\s*$")
# A unit may follow. Digits inside a word or a path are no number.
_NUMBER = re.compile(
    rf"(?i)(?<![\w./-])((?>{SIGNED_NUMBER}))(?:[ \t]*(%|[^\W\d_]{{1,16}}(?:/[a-z]+)?))?"
    r"(?=\.?(?:\s|$)|[,;)\]}\"])"
)
_NOT_FINITE = re.compile(r"(?i)(?<![\w./-])[-+]?(nan|inf|infinity)(?![\w./-])")
_HOW = "Print a line like `METRIC seconds=1.5`, or end the output with a line that holds just one number."


class NoNumber(Exception):
    """Its text follows "The metric"."""


def read_number(output: str, expected: MetricForm | None) -> tuple[float, MetricForm]:
    """A run must print its number as the first did, or the code under test could print one of its own."""
    named = _NAMED.findall(output)
    name = expected.name if expected else named[0][0] if named else None
    if name is not None:
        lines = [text for own, text in named if own == name]
    else:
        lines = [line.strip(" \t\r\ufeff") for line in output.split("\n") if line.strip()][-2:]
    if not lines:
        raise NoNumber("printed nothing. " + _HOW if name is None else f"printed no line `METRIC {name}=…`.")
    value, unit = _only_number(lines[-1])
    is_repeated = len(lines) > 1 and (name is not None or _shape(lines[0]) == _shape(lines[-1]))
    if expected and is_repeated and not expected.is_repeated:
        raise NoNumber("printed its number more than once, which it did not do before any work.")
    if expected and _singular(unit) != _singular(expected.unit):
        raise NoNumber(
            f"printed {headline(lines[-1])!r}, but its unit was {expected.unit or 'none'!r} before any work."
        )
    return value, expected or MetricForm(name=name, unit=unit, is_repeated=is_repeated)


def _only_number(line: str) -> tuple[float, str]:
    found = _NUMBER.findall(line[:1000])
    value = float(found[0][0].replace(",", "")) if len(found) == 1 and len(line) <= 1000 else None
    if _NOT_FINITE.search(line) or (value is not None and not math.isfinite(value)):
        raise NoNumber(f"printed {headline(line)!r}, which is not a finite number.")
    if value is None:
        raise NoNumber(f"printed {'several numbers' if found else 'no number'} in {headline(line)!r}. {_HOW}")
    return value, found[0][1]


def _shape(line: str) -> str:
    return re.sub(SIGNED_NUMBER, "#", line[:1000])


def _singular(unit: str) -> str:
    return unit.lower().removesuffix("s") if len(unit) > 3 else unit
