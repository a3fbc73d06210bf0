"""Run a gate for real, and read its findings and each test's result."""

from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from goalgate.engine.findings.counts import count_tests
from goalgate.engine.findings.failures import Failure, Groups, distinct
from goalgate.engine.findings.output import read_output
from goalgate.engine.findings.own_pattern import match_own_pattern
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.reports import BadReport, Stamps, read_reports, report_stamps
from goalgate.engine.gates.inactive_environment import activation_hint
from goalgate.engine.goal.gate_run import NOT_RUNNABLE, GateRun
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.redaction import redacted_in
from goalgate.engine.util.text import last_bytes, well_formed
from goalgate.protocol.types import Finding, GateResult, GateSpec

if TYPE_CHECKING:
    from goalgate.engine.findings.suites.recorder import Recorder

OUTPUT_TAIL_BYTES = 3 * 1024
_COUNTED_CHARACTERS = 200_000


async def run_gate(gate: GateSpec, shell: Shell) -> tuple[GateRun, str]:
    """Return what the run showed, and all the output that was kept."""
    old_reports = await run_sync(report_stamps, shell.cwd, gate.report) if gate.report else {}
    recorder = await run_sync(_recorder, gate.command, shell)
    try:
        ran = await recorder.shell.run(gate.command, gate.timeout)
        tests, named = await run_sync(recorder.read, ran, abandon_on_cancel=True)
    finally:
        recorder.close()
    ran.output = await run_sync(recorder.as_unasked, ran.output)
    counted = count_tests(ran.output[-_COUNTED_CHARACTERS:])
    result = GateResult(
        status="passed" if ran.exit_code == 0 else "failed",
        exit_code=ran.exit_code,
        error=ran.error,
        output=last_bytes(ran.output, OUTPUT_TAIL_BYTES),
        seconds=ran.seconds,
        tests_run=named if counted is None else counted,
    )
    if result.status == "passed":
        return GateRun(result, tests), ran.output
    places = Places(shell.cwd, gate.command)
    declared, result.hint = await _declared_findings(gate, shell, ran.output, old_reports, places)
    result.findings = tuple(map(redacted_in, declared))
    if result.hint or not declared:
        printed = await run_sync(read_output, ran.output, places, abandon_on_cancel=True)
        # The output words a failure otherwise than a report does, so only its place shows it to be the same.
        known = {(finding.path, finding.line) for finding in declared}
        result.findings = distinct(
            (*result.findings, *(one for one in printed if (one.path, one.line) not in known))
        )
    if ran.exit_code in NOT_RUNNABLE:
        path = well_formed(shell.environment.get("PATH", "(not set)"))
        result.hint = f"The shell could not run a command. Its PATH is: {path}"
    if ran.exit_code in NOT_RUNNABLE or "No module named" in result.output:
        advice = activation_hint(gate.command, shell.cwd, shell.environment)
        result.hint = " ".join(filter(None, [advice, result.hint])) or None
    return GateRun(result, tests), ran.output


def _recorder(command: str, shell: Shell) -> "Recorder":
    # The readers and the shell grammar would slow the server's start.
    from goalgate.engine.findings.suites.recorder import Recorder

    return Recorder(command, shell)


async def _declared_findings(
    gate: GateSpec, shell: Shell, output: str, old_reports: Stamps, places: Places
) -> tuple[tuple[Finding, ...], str | None]:
    """From the gate's own report and pattern, with a hint at whatever of these could not be used."""
    matches: list[Groups] = []
    reported: tuple[Finding, ...] = ()
    hints = []
    try:
        matches = await match_own_pattern(gate.pattern, output, shell.clock) if gate.pattern else []
    except BadReport as problem:
        hints.append(str(problem))
    try:
        if gate.report:
            reported = await run_sync(read_reports, shell.cwd, gate.report, old_reports, places)
    except BadReport as problem:
        reported = problem.others
        hints.append(str(problem))
    matched = (Failure.from_groups(groups).finding(places) for groups in matches)
    found = await run_sync(distinct, (finding for group in (reported, matched) for finding in group))
    return found, well_formed(" ".join(hints)) or None
