"""Findings from report files, in the shapes that tools write. The files themselves are our own."""

import json
from xml.sax.saxutils import escape, quoteattr

import pytest

from goalgate.engine.findings.output import read_output
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.reports import BadReport, read_reports

FILES = {
    "tests/CartTest.php": "<?php\nclass CartTest {\n  #[Test]\n  function testAdds() {}\n}\n",
    "src/test/java/shop/CartTest.java": "class CartTest {\n  void adds() {}\n}\n",
    "Shop.Tests/CartTests.cs": "class CartTests {\n  async Task Adds(int n) {}\n}\n",
    "src/a b.c": "é\r\né\r\né\r\n",
    **dict.fromkeys(["test/cart.cpp", "cart.py", "src/lib.rs", "src/cart.js", "t/cart.t"], ""),
    **dict.fromkeys(["vendor/kit/Assert.php", "spec/cart_spec.rb", "Shop/Cart.cs", "shop/cart_test.go"], ""),
}
PYTHON_TRACEBACK = """Traceback (most recent call last):
  File "cart.py", line 9, in adds
    total()
  File "cart.py", line 3, in total
    raise KeyError(1)
KeyError: 1"""


@pytest.fixture
def folder(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode())
    return tmp_path.resolve()


def read(folder, content):
    (folder / "report").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_reports(folder, "report", {}, Places(folder, "check"))


def place(finding):
    return ":".join(str(part) for part in (finding.path, finding.line, finding.column) if part)


def junit(body, case="", suite=""):
    return f"<testsuite {suite}><testcase name='testAdds' {case}>{body}</testcase></testsuite>"


@pytest.mark.parametrize("shape", ["<failure>{text}</failure>", "<error message={attribute}/>"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CartTest::testAdds\nNot 3.\n\ntests/CartTest.php:24", "tests/CartTest.php:24"),
        ("Expected 'see cart.py:1' here\n\ntests/CartTest.php:24", "tests/CartTest.php:24"),
        ("Not 3.\n\nvendor/kit/Assert.php:7\ntests/CartTest.php:24", "tests/CartTest.php:24"),
        ("Boom\n#0 tests/CartTest.php(24): total()", "tests/CartTest.php:24"),
        ("Undefined $a in tests/CartTest.php on line 24", "tests/CartTest.php:24"),
        (
            "Not 3\norg.testng.Assert.fail(Assert.java:9)\nshop.CartTest.adds(CartTest.java:12)",
            "src/test/java/shop/CartTest.java:12",
        ),
        ("test/cart.cpp:31: error: 2 is not 3", "test/cart.cpp:31"),
        ("Not 3 (cart.cpp:31)", "test/cart.cpp:31"),
        ("Not 3\nFile: test/cart.cpp\nLine: 31", "test/cart.cpp:31"),
        ("Not 3\n- file   : test/cart.cpp\n- line   : 31", "test/cart.cpp:31"),
        ("Not 3\n == [File] - cart.cpp\n == [Line] -\n  31", "test/cart.cpp:31"),
        ("On line 3, column 2 in src/a b.c", "src/a b.c:3:2"),
        ("../../test/cart.cpp:31\nNot 3", "test/cart.cpp:31"),
        (PYTHON_TRACEBACK, "cart.py:3"),
        ("thread 'adds' panicked at src/lib.rs:15:5:\nNot 3", "src/lib.rs:15:5"),
        ("Not 3\n./spec/cart_spec.rb:8:in `block (2 levels)'", "spec/cart_spec.rb:8"),
        ("#   Failed test 'adds'\n#   at t/cart.t line 5.", "t/cart.t:5"),
        ("    cart_test.go:14: got 2", "shop/cart_test.go:14"),
        ("Not 3\n   bei Shop.Cart.Total() in /_/Shop/Cart.cs:Zeile 9.", "Shop/Cart.cs:9"),
        ("Not 3\n    at total (C:\\ci\\shop\\src\\cart.js:1:1)", "src/cart.js:1:1"),
        ("Not 3\ntotal@webpack:///src/cart.js?ab12:7:1", "src/cart.js:7:1"),
        ("Not 3\n/in/a/container/tests/CartTest.php:24", "tests/CartTest.php:24"),
        ("at /rustc/ab12/library/core/src/lib.rs:1:1", None),
        ("at /app/node_modules/kit/src/cart.js:1:1", None),
        ("No answer from example.com:8080 at 12:30:45", None),
    ],
)
def test_a_place_in_the_text_or_the_message(folder, shape, text, expected):
    found = read(folder, junit(shape.format(text=escape(text), attribute=quoteattr(text))))
    assert list(map(place, found)) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (junit("<failure file='test/cart.cpp' line='19'/>"), "test/cart.cpp:19"),
        (junit("<failure line='19'/>", "file='test/cart.cpp' line='3'"), "test/cart.cpp:19"),
        (junit("<failure/>", "file='test/cart.cpp' line='3'"), "test/cart.cpp:3"),
        (
            junit("<failure>CartTest.php:24</failure>", "file='tests/CartTest.php' line='4'"),
            "tests/CartTest.php:24",
        ),
        (junit("<failure/>", "file='tests/CartTest.php' line='2'"), "tests/CartTest.php:4"),
        (
            junit("<failure/>", "classname='Shop.CartTest.x'", "file='tests/CartTest.php'"),
            "tests/CartTest.php:4",
        ),
        (
            junit("<failure>line 7, col 1, Error - no</failure>", suite="name='src/cart.js'"),
            "src/cart.js:7:1",
        ),
        (junit("<failure/>", "classname='shop/cart_test.go:14:1'"), "shop/cart_test.go:14:1"),
        (junit("<failure><stackTrace>cart.py:3</stackTrace></failure>", suite="xmlns='urn:x'"), "cart.py:3"),
        (junit("<failure/><system-err>panicked at src/lib.rs:15:1:</system-err>"), "src/lib.rs:15:1"),
        (junit("<failure/><system-out>INFO cart.py:3 began</system-out>", "file='t/cart.t'"), "t/cart.t:1"),
        (junit("<failure>\x1b[31mcart.py\x1b[0m:3&#27;[0m\x07</failure>"), "cart.py:3"),
        ("\n<?xml version='1.0'?><testsuite><error>cart.py:3</error></testsuite>", "cart.py:3"),
        (junit("<flakyFailure>cart.py:3</flakyFailure><skipped>cart.py:3</skipped>"), None),
    ],
)
def test_a_place_elsewhere_in_a_junit_file(folder, report, expected):
    assert list(map(place, read(folder, report))) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("message", "text", "expected"),
    [
        ("", "CartTest::testAdds\nNot 3.\n\ntests/CartTest.php:24", "Not 3."),
        ("test/cart.cpp:31: error: 2 is not 3", "", "2 is not 3"),
        ("Failed", "    cart_test.go:14: got 2", "got 2"),
        (PYTHON_TRACEBACK, "", "KeyError: 1"),
        ("at least 3 (of 4) are needed", "cart.py:3", "at least 3 (of 4) are needed"),
    ],
)
def test_the_message_is_the_reason_without_its_frames(folder, message, text, expected):
    [finding] = read(folder, junit(f"<failure message={quoteattr(message)}>{text}</failure>"))
    assert finding.message == expected


STACK = """   at Kit.Assert.Equal(Int32 a) in /_/src/kit/Assert.cs:line 70
   at Shop.Cart.Total() in /build/Shop/Cart.cs:line 9
   at Shop.CartTests.Adds(Int32 n) in /build/Shop.Tests/CartTests.cs:line 20"""
PROBLEM = f"<message>Not 3</message><stack-trace>{STACK}</stack-trace>"
TRX_OUTPUT = (
    f"<Output><ErrorInfo><Message>Not 3</Message><StackTrace>{STACK}</StackTrace></ErrorInfo></Output>"
)
DOTNET_REPORTS = {
    "trx": f"""<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
        <UnitTestResult testName="Rows" testId="1" outcome="Failed"><InnerResults>
          <UnitTestResult testName="Totals" outcome="Failed">{TRX_OUTPUT}</UnitTestResult>
        </InnerResults></UnitTestResult>
        <UnitTestResult testName="Skips" outcome="NotExecuted">{TRX_OUTPUT}</UnitTestResult>
        <UnitTestResult testName="Adds(1)" testId="1" outcome="Timeout"/>
      </Results><TestDefinitions>
        <UnitTest id="1"><TestMethod className="Shop.CartTests, Shop, Version=1.0"/></UnitTest>
      </TestDefinitions></TestRun>""",
    "nunit": f"""<test-run><test-suite name="CartTests" classname="Shop.CartTests">
        <failure><message>A child failed</message></failure>
        <test-case name="Totals"><failure>{PROBLEM}</failure>
          <assertions><assertion result="Failed">{PROBLEM}</assertion></assertions></test-case>
        <test-case name="Skips" result="Skipped"><reason>{PROBLEM}</reason></test-case>
        <test-case name="Adds(1)" classname="Shop.CartTests"><failure/></test-case>
      </test-suite></test-run>""",
    "xunit": f"""<assemblies><assembly><collection>
        <test name="Totals" result="Fail"><failure>{PROBLEM}</failure></test>
        <test name="Skips" result="Skip"><reason>later</reason></test>
        <test name="Adds(1)" source-file="Shop.Tests/CartTests.cs" source-line="1"><failure/></test>
      </collection></assembly></assemblies>""",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", DOTNET_REPORTS)
def test_dotnet_reports(folder, name, encoding):
    found = read(folder, DOTNET_REPORTS[name].encode(encoding))
    assert [(place(finding), finding.test, finding.message) for finding in found] == [
        ("Shop/Cart.cs:9", "Totals", "Not 3"),
        ("Shop.Tests/CartTests.cs:2", "Adds(1)", "Failed"),
    ]
    assert list(map(place, found[0].related)) == ["Shop.Tests/CartTests.cs:20"]


@pytest.mark.parametrize(
    "report",
    [
        f"<test-results><test-case name='A.B'><failure>{PROBLEM}</failure></test-case></test-results>",
        f"<test-run><test-suite site='SetUp'><failure>{PROBLEM}</failure></test-suite></test-run>",
        f"<assembly><class><test><failure>{PROBLEM}</failure></test></class></assembly>",
        f"<assembly><errors><error><failure>{PROBLEM}</failure></error></errors></assembly>",
    ],
)
def test_older_dotnet_reports_and_failures_of_fixtures(folder, report):
    assert list(map(place, read(folder, report))) == ["Shop/Cart.cs:9"]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("Shop/Cart.cs(9): error X1: no", ("Shop/Cart.cs:9", "error", "X1: no")),
        ("  2>Cart.cs(9-11): warning X1: no [/a/b.csproj]", ("Shop/Cart.cs:9", "warning", "X1: no")),
        ("Cart.cs(9,1-4) : fatal error X1: no", ("Shop/Cart.cs:9:1", "error", "X1: no")),
        ("Cart.cs(9,1,10,2): error : no [b.csproj::TargetFramework=a]", ("Shop/Cart.cs:9:1", "error", "no")),
        (
            "  Failed Adds [< 1 ms]\n  Error Message:\n   no\n  Stack Trace:\n  at A.B() in Cart.cs:line 9",
            ("Shop/Cart.cs:9", "error", "no"),
        ),
    ],
)
def test_what_dotnet_prints(folder, printed, expected):
    [finding] = read_output(printed, Places(folder, "check"))
    assert (place(finding), finding.severity, finding.message) == expected


def location(artifact=None, **region):
    return {"physicalLocation": {"artifactLocation": artifact or {"uri": "src/a%20b.c"}, "region": region}}


def sarif(result, **run):
    rule = {"id": "R1", "defaultConfiguration": {"level": "error"}}
    driver = {
        "rules": [rule | {"messageStrings": {"own": {"text": "{0} is {{odd}}"}}}],
        "globalMessageStrings": {"shared": {"text": "Shared"}},
    }
    extension = {"guid": "g", "rules": [{"id": "E1", "defaultConfiguration": {"level": "note"}}]}
    results = [{"message": {"text": "m"}, "locations": [location(startLine=2)], **result}]
    run = {"tool": {"driver": driver, "extensions": [extension]}, "results": results, **run}
    return json.dumps({"version": "2.1.0", "runs": [run]})


OVERRIDE = {"ruleConfigurationOverrides": [{"descriptor": {"index": 0}, "configuration": {"level": "note"}}]}


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (sarif({}), "warning m"),
        (sarif({"level": "none", "ruleId": None}), "info m"),
        (sarif({"ruleId": "R1"}), "error R1: m"),
        (sarif({"ruleId": "R1/part"}), "error R1/part: m"),
        (sarif({"ruleIndex": 0}), "error R1: m"),
        (sarif({"ruleIndex": -1}), "warning m"),
        (sarif({"ruleId": "R1", "level": "warning"}), "warning R1: m"),
        (sarif({"rule": {"index": 0, "toolComponent": {"index": 0}}}), "info E1: m"),
        (sarif({"rule": {"id": "E1", "toolComponent": {"guid": "g"}}}), "info E1: m"),
        (sarif({"ruleId": "R1"}, invocations=[OVERRIDE]), "info R1: m"),
        (sarif({"ruleId": "R1"}, invocations=[OVERRIDE, {}]), "error R1: m"),
        (
            sarif({"ruleId": "R1", "provenance": {"invocationIndex": 1}}, invocations=[{}, OVERRIDE]),
            "info R1: m",
        ),
        (sarif({"ruleId": "R1", "message": {"id": "own", "arguments": ["x"]}}), "error R1: x is {odd}"),
        (sarif({"message": {"id": "shared"}}), "warning Shared"),
        (sarif({"message": {"text": "Write {a: {b}}"}}), "warning Write {a: {b}}"),
        (
            sarif({"message": {"text": "[It](3), f[1](0)"}, "relatedLocations": [{"id": 3}]}),
            "warning It, f[1](0)",
        ),
        (sarif({"suppressions": [{"status": "rejected"}]}), "warning m"),
        (sarif({"suppressions": [{"status": "underReview"}]}), "warning m"),
        (sarif({"suppressions": [{"kind": "inSource"}]}), None),
        (sarif({"baselineState": "absent"}), None),
        (sarif({"kind": "pass"}), None),
        (sarif({}, results=None), None),
    ],
)
def test_the_level_and_message_of_a_sarif_result(folder, log, expected):
    assert [f"{f.severity} {f.message}" for f in read(folder, log)] == ([expected] if expected else [])


@pytest.mark.parametrize(
    "where",
    [
        location({"uri": "a%20b.c", "uriBaseId": "SRC"}, startLine=3),
        location({"uri": "src/a%20b.c", "uriBaseId": "CIRCLE"}, startLine=3),
        location({"uri": "file:///C:/ci/src/a%20b.c"}, startLine=3),
        location({"index": 0}, startLine=3),
        location(charOffset=6),
        location(byteOffset=8),
    ],
)
def test_the_place_of_a_sarif_result(folder, where):
    (folder / "a b.c").touch()
    bases = {
        "SRC": {"uri": "src/", "uriBaseId": "ROOT"},
        "ROOT": {"uri": f"{folder.as_uri()}/"},
        "CIRCLE": {"uriBaseId": "CIRCLE"},
    }
    artifacts = [{"location": {"uri": "a%20b.c", "uriBaseId": "SRC"}}]
    log = sarif({"locations": [where]}, originalUriBaseIds=bases, artifacts=artifacts)
    assert list(map(place, read(folder, log))) == ["src/a b.c:3"]


def failed_tool(**notification):
    notifications = [{"level": "error", "message": {"text": "No grammar."}, **notification}]
    call = {"executionSuccessful": False, "toolExecutionNotifications": notifications}
    return sarif({}, results=[], invocations=[call])


def test_a_file_that_the_tool_could_not_parse_is_a_finding(folder):
    [finding] = read(folder, failed_tool(locations=[location(startLine=2)]))
    assert (place(finding), finding.message) == ("src/a b.c:2", "No grammar.")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (" \n", "it is empty"),
        ("ok 1 - adds", "it begins as neither XML nor JSON. Have the tool write JUnit XML, SARIF, TRX"),
        ("<checkstyle/>", "it is XML of another kind, <checkstyle>"),
        ("<testsuite>\n<testcase", "its XML is broken or cut off at line 2"),
        ("<?xml version='1.0' encoding='odd'?><a/>", "its XML declares an encoding"),
        ('{"runs": [', "its JSON is broken or cut off at line 1"),
        (b'{"runs": "\xe9"}', "it is not in UTF-8"),
        ("[]", "it is JSON but not SARIF"),
        ('{"runs": null}', "its 'runs' is null, which means that the tool failed"),
        ('{"version": "1.0.0", "runs": []}', "it is SARIF 1"),
        (sarif({"message": "m"}), "runs[0].results[0].message is not what SARIF allows"),
        (failed_tool(), "it says that the tool itself failed: No grammar."),
    ],
)
def test_a_report_that_cannot_be_read_gets_a_plain_hint(folder, content, reason):
    with pytest.raises(BadReport) as raised:
        read(folder, content)
    assert str(raised.value).startswith(f"The report report cannot be read: {reason}")
