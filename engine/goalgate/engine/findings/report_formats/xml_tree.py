"""Parse the XML that test runners write."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from goalgate.engine.findings.report_formats.unreadable import UnreadableReport

# XML forbids colour codes and other control characters, but runners copy them from a test's output.
_TERMINAL_CODES = re.compile(
    rb"(?:\x1b|&#27;|&#x0*1[bB];)(?:\[[\d;]{0,40}[A-Za-z])?|[\x00-\x08\x0b\x0c\x0e-\x1f]"
)


def parse_xml(content: bytes) -> Element:
    """Tags lose their namespaces, which differ between the versions of a format."""
    is_utf16 = b"\0" in content[:4]
    try:
        root = ElementTree.fromstring(content if is_utf16 else _TERMINAL_CODES.sub(b"", content).lstrip())
    except ElementTree.ParseError as error:
        line, column = error.position
        raise UnreadableReport(f"its XML is broken or cut off at line {line}, column {column + 1}") from error
    except (ValueError, LookupError) as error:
        raise UnreadableReport(
            "its XML declares an encoding that is not read. Have it written as UTF-8"
        ) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text_of(element: Element | None) -> str:
    """Includes the text of its children, each on lines of its own."""
    return "" if element is None else "\n".join(element.itertext())
