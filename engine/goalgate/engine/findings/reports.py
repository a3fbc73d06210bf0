"""Find the report files that a gate wrote, and hand each to the reader of its format."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from goalgate.engine.findings.failures import Failure, distinct
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.report_formats.dotnet import read_nunit, read_trx, read_xunit
from goalgate.engine.findings.report_formats.failed_tests import FailedTest
from goalgate.engine.findings.report_formats.junit import read_junit
from goalgate.engine.findings.report_formats.sarif import read_sarif
from goalgate.engine.findings.report_formats.sarif_log import parse_sarif
from goalgate.engine.findings.report_formats.unreadable import UnreadableReport
from goalgate.engine.findings.report_formats.xml_tree import parse_xml
from goalgate.engine.util.text import well_formed
from goalgate.protocol.types import Finding

_LARGEST_REPORT = 50_000_000
_FORMATS = "Have the tool write JUnit XML, SARIF, TRX, NUnit or xUnit"
_XML_READERS = {
    "testsuites": read_junit,
    "testsuite": read_junit,
    "TestRun": read_trx,
    "test-run": read_nunit,
    "test-results": read_nunit,
    "assemblies": read_xunit,
    "assembly": read_xunit,
}

Stamps = dict[Path, tuple[int, int, int]]


class BadReport(Exception):
    pass


def report_stamps(workspace: Path, pattern: str) -> Stamps:
    """Taken before and after a run, these tell its reports from those that an earlier run left."""
    names = {pattern, *glob.glob(pattern, root_dir=workspace, recursive=True)}
    statuses = {
        workspace / name: os.stat(workspace / name) for name in names if os.path.isfile(workspace / name)
    }
    return {path: (status.st_ino, status.st_ctime_ns, status.st_size) for path, status in statuses.items()}


def read_reports(workspace: Path, pattern: str, before: Stamps, places: Places) -> tuple[Finding, ...]:
    written = [
        path for path, stamp in sorted(report_stamps(workspace, pattern).items()) if before.get(path) != stamp
    ]
    if not written:
        raise BadReport(
            f"The gate did not write its report, {pattern}. Check that path, from the workspace root."
        )
    return distinct(finding for path in written for finding in _read(path, places))


def _read(path: Path, places: Places) -> Iterator[Finding | None]:
    try:
        yield from (failure.finding(places) for failure in _failures(_content(path), places))
    except UnreadableReport as reason:
        raise BadReport(well_formed(f"The report {path.name} cannot be read: {reason}.")) from reason


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > _LARGEST_REPORT:
            raise UnreadableReport("it is over 50 MB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableReport(str(error.strerror).lower()) from error


def _failures(content: bytes, places: Places) -> Iterable[Failure | FailedTest]:
    first = content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]  # Both parsers read UTF-16 too.
    if not first:
        raise UnreadableReport("it is empty. See the gate's output")
    if first in b"{[":
        return read_sarif(parse_sarif(content), places)
    if first != b"<":
        raise UnreadableReport(f"it begins as neither XML nor JSON. {_FORMATS}")
    root = parse_xml(content)
    if reader := _XML_READERS.get(root.tag):
        return reader(root)
    if next(root.iter("testcase"), None) is None:
        raise UnreadableReport(f"it is XML of another kind, <{root.tag[:60]}>. {_FORMATS}")
    return read_junit(root)
