"""Read JUnit XML, which has no specification, so every tool fills it in differently."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from goalgate.engine.findings.failures import Groups
from goalgate.engine.findings.report_formats.failed_tests import FailedTest
from goalgate.engine.findings.report_formats.xml_tree import text_of

_PATH_ATTRIBUTES = ("file", "filename", "filepath")
_NEAREST_SUITES = 4


def read_junit(root: Element) -> Iterator[FailedTest]:
    # Suites can be nested deeper than Python can recurse.
    pending: list[tuple[Element, tuple[str, ...]]] = [(root, ())]
    while pending:
        element, suite_files = pending.pop()
        if element.tag in ("testcase", "testsuite"):
            yield from _failures(element, suite_files)
        if element.tag != "testcase":
            names = (_place(element)["path"] or "", element.get("name", ""))
            suite_files = (*names, *suite_files)[: 2 * _NEAREST_SUITES]
        pending += [(child, suite_files) for child in reversed(element) if len(child)]


def _failures(case: Element, suite_files: tuple[str, ...]) -> Iterator[FailedTest]:
    """A test that goes on after a failed check has several. A suite has its own if it could not start."""
    for problem in case:
        if problem.tag in ("failure", "error"):
            yield FailedTest(
                name=case.get("name", ""),
                owner=case.get("classname") or case.get("class", ""),
                message=problem.get("message", ""),
                details=text_of(problem),
                output="\n".join(text_of(case.find(tag)) for tag in ("system-err", "system-out")),
                failed_at=_place(problem),
                defined_at=_place(case),
                suite_files=suite_files,
            )


def _place(element: Element) -> Groups:
    return {
        "path": next(filter(None, map(element.get, _PATH_ATTRIBUTES)), None),
        "line": element.get("line") or element.get("lineno"),
        "column": element.get("column"),
    }
