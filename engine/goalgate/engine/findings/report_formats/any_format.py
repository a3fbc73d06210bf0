"""Tell a report's format, and hand it to that reader."""

from collections.abc import Iterable

from goalgate.engine.findings.failures import Failure
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.report_formats.dotnet import read_nunit, read_trx, read_xunit
from goalgate.engine.findings.report_formats.failed_tests import FailedTest
from goalgate.engine.findings.report_formats.junit import read_junit
from goalgate.engine.findings.report_formats.sarif import read_sarif
from goalgate.engine.findings.report_formats.sarif_log import parse_sarif
from goalgate.engine.findings.report_formats.unreadable import UnreadableReport
from goalgate.engine.findings.report_formats.xml_tree import parse_xml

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


def read_failures(content: bytes, places: Places) -> Iterable[Failure | FailedTest]:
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
