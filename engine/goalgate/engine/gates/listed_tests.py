"""Each test of a gate's last run, with what is known of its failure, for an editor's list of tests."""

from goalgate.engine.gates.records import RunRecord
from goalgate.engine.goal.excuses import names
from goalgate.engine.goal.state import GateState
from goalgate.protocol.types import GateTests, TestState


def with_tests(gate: GateState, record: RunRecord) -> GateTests:
    if gate.status == "pending":
        return GateTests(gate=gate.public())
    places = {finding.test: finding for finding in reversed(gate.findings) if finding.test}
    old, excused = set(gate.baseline.failing if gate.baseline else ()), set(gate.excused)
    tests = []
    for name, outcome in (record.outcomes | dict.fromkeys(gate.failing, "failed")).items():
        test = TestState(name=name, outcome=outcome if outcome in ("passed", "failed") else "skipped")
        if outcome == "failed":
            test.kind = (
                "known" if name in excused else "old" if name in old else "new" if gate.baseline else None
            )
            place = next((found for own, found in places.items() if names(own, name)), None)
            test.message = _message(place.message if place else "", gate.details.get(name, ""))
            test.path, test.line = (place.path, place.line) if place else (None, None)
        if name in gate.flaky_tests and name not in excused:
            test.kind = "flaky"
        tests.append(test)
    return GateTests(gate=gate.public(), tests=tuple(tests))


def _message(finding: str, details: str) -> str:
    """An editor shows the first line beside the code, and a runner's details may begin with the source."""
    cause = finding.partition("\n")[0]
    return (
        (details or finding)
        if not details or cause in details.partition("\n")[0]
        else f"{cause}\n\n{details}"
    )
