"""Find the places that a failure's text names, whichever tool wrote it."""

import re
from collections.abc import Iterator
from itertools import islice

from goalgate.engine.findings.failures import Groups

_MOST_MENTIONS = 200
_LONGEST_PATH = 400

_EXTENSION = r"\.[A-Za-z]\w{0,11}+"
_WORDED = r"\b[Ll]ine[\s:=\]-]{0,40}+(?P<line>\d++)(?:,? [Cc]ol(?:umn)?:? (?P<column>\d++))?"
# Each pattern begins where a file's name ends. That keeps the search linear, and lets a path hold spaces.
_AFTER_A_PATH = [
    re.compile(rf"(?P<extension>{_EXTENSION}){position}")
    for position in (
        r"(?:\?\w{1,64})?:(?P<line>\d++)(?::(?P<column>\d++))?",  # a.c:3:7
        r"(?: ?\(|:\[)(?P<line>\d++)(?:[,:] ?(?P<column>\d++))?[)\]]",  # a.c(3,7)
        r":[^\W\d]{1,12} (?P<line>\d++)",  # .NET translates the word in a.cs:line 3.
        rf"""\W{{1,40}}+(?:on |at )?{_WORDED}""",  # a.c on line 3, or File and Line as labels
    )
]
_BEFORE_A_PATH = re.compile(
    rf"""{_WORDED},?\s{{1,40}}(?:(?:in|of) (?:file )?|[Ff]ile: )["'`]?"""
    rf"""(?P<path>.{{1,200}}?{_EXTENSION})(?![\w/\\]|\.\w)"""
)
_LINE_ALONE = re.compile(rf"^[ \t]*+(?:[Oo]n |[Aa]t )?{_WORDED}", re.MULTILINE)
_PATH_BOUNDARY = re.compile(r".*(?:: |\t|[<>@|]\s|\S@(?=\w+:|/)|:\d+\W)")
_FRAME_START = re.compile(r"""\s*+(?:(?:at|from|File:?|#\d*) |\.{0,2}/|[A-Z]:\\|[^\s"']*$)""")


def places_in(text: str) -> list[Groups]:
    """Lines that look like frames come before sentences, which may only quote a place."""
    found = sorted(_mentions(text), key=lambda mention: mention[:2])
    return [place for _, _, place in found]


def line_without_a_path(text: str) -> Groups:
    """Linters name the file once, outside the text, which then begins like "line 3, col 7"."""
    found = _LINE_ALONE.search(text)
    return found.groupdict() if found else {}


def _mentions(text: str) -> Iterator[tuple[bool, int, Groups]]:
    for pattern in _AFTER_A_PATH:
        for found in islice(pattern.finditer(text), _MOST_MENTIONS):
            end = found.end("extension")
            before = text[max(0, end - _LONGEST_PATH) : end].rpartition("\n")[2]
            boundary = _PATH_BOUNDARY.match(before)
            path = before[boundary.end() if boundary else 0 :].strip()
            yield not _FRAME_START.match(before), end, found.groupdict() | {"path": path}
    for found in islice(_BEFORE_A_PATH.finditer(text), _MOST_MENTIONS):
        yield True, found.end(), found.groupdict()
