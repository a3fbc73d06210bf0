"""Read the reports of .NET's test runners: TRX, NUnit 2 and 3, and xUnit.net 1 and 2."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from goalgate.engine.findings.report_formats.failed_tests import FailedTest
from goalgate.engine.findings.report_formats.xml_tree import text_of

_TRX_FAILURES = ("Failed", "Error", "Timeout", "Aborted")


def read_trx(root: Element) -> Iterator[FailedTest]:
    classes = {
        test.get("id"): method.get("className", "").partition(",")[0]  # The assembly may follow a comma.
        for test in root.iter("UnitTest")
        for method in test.findall("TestMethod")
    }
    for result in root.iter("UnitTestResult"):
        # A test with rows of data fails because its rows do, and they are results too.
        if _has_failed(result) and not any(map(_has_failed, result.findall("InnerResults/*"))):
            yield FailedTest(
                name=result.get("testName", ""),
                owner=classes.get(result.get("testId"), ""),
                message=text_of(result.find("Output/ErrorInfo/Message")),
                details=text_of(result.find("Output/ErrorInfo/StackTrace")),
            )


def read_nunit(root: Element) -> Iterator[FailedTest]:
    for test in root.iter():
        failure = test.find("failure")
        # A suite with no stack only repeats that its tests failed.
        if failure is None or (test.tag != "test-case" and not failure.findtext("stack-trace")):
            continue
        name = test.get("name", "")
        owner = test.get("classname") or name.partition("(")[0].rpartition(".")[0]
        checks = [
            check for check in test.findall("assertions/*") if check.get("result") in ("Failed", "Error")
        ]
        for problem in checks if len(checks) > 1 else [failure]:
            yield _failed_test(name, owner, problem)


def read_xunit(root: Element) -> Iterator[FailedTest]:
    """Beside tests, a class or an `error` holds the failure of a fixture."""
    for test in root.iter():
        for failure in test.findall("failure"):
            failed = _failed_test(test.get("name", ""), test.get("type", ""), failure)
            failed.defined_at = {"path": test.get("source-file"), "line": test.get("source-line")}
            yield failed


def _has_failed(result: Element) -> bool:
    return result.get("outcome") in _TRX_FAILURES


def _failed_test(name: str, owner: str, problem: Element) -> FailedTest:
    return FailedTest(name, owner, text_of(problem.find("message")), text_of(problem.find("stack-trace")))
