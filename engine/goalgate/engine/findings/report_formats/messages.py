"""Choose the words that say why a test failed, without the frames around them."""

import re
from itertools import takewhile

_MOST_LINES = 8
_LONGEST_TEXT = 20_000
_SAYS_NOTHING = re.compile(r"(?:(?:test|assertion) )?(?:fail(?:ed|ure)?|error)?[.:]?", re.IGNORECASE)
_FRAME = re.compile(
    r"at \S+\(|at \S+ \(.*[:<]|at .*:(?:\w+ )?\d+\)?$|[\w.$/<>]+\(\w+\.\w+:\d+\)$"
    r"|stack backtrace:|(?:File|Line): "
)
_LEADING_PLACE = re.compile(
    r"(?:[^:=\"'(/]*+/[^:\"']*|[^\s:]+)\.[A-Za-z]\w*(?::\d+){1,2}(?:$|:in .*|: ?(?:error: |Failure$)?)"
)


def failure_message(stated: str, details: str, test: str) -> str:
    """`stated` is what the report calls the message. Some tools put only "Failed" there."""
    readings = [_without_frames(text, test) for text in (stated, details)]
    return next((text for text in readings if not _SAYS_NOTHING.fullmatch(text)), stated)


def _without_frames(text: str, test: str) -> str:
    if text.lstrip().startswith("Traceback (most recent call last):"):
        after_frames = text[-_LONGEST_TEXT:].rpartition('File "')[2].splitlines()[1:]
        return next((line for line in after_frames if line[:1].strip()), "")
    lines = (line.strip()[:1000] for line in text[:_LONGEST_TEXT].splitlines())
    words = (_without_place(line) for line in takewhile(lambda line: not _FRAME.match(line), lines))
    # A line that only repeats the test's name is a heading.
    kept = [line for line in words if line and line.rpartition("::")[2] != test]
    return "\n".join(kept[:_MOST_LINES])


def _without_place(line: str) -> str:
    place = _LEADING_PLACE.match(line)
    return line[place.end() :] if place else line
