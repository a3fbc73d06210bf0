"""Turn the results of a SARIF log into failures."""

from collections.abc import Iterator
from urllib.parse import unquote

from goalgate.engine.findings.failures import Failure, Groups
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.report_formats.sarif_log import (
    ArtifactLocation,
    Location,
    Log,
    Region,
    Result,
    Run,
)
from goalgate.engine.findings.report_formats.sarif_rules import Rules, item_at
from goalgate.engine.findings.report_formats.unreadable import UnreadableReport

_MOST_BASES = 20  # A circle of bases is forbidden, but must not hang the reader.


def read_sarif(log: Log, places: Places) -> list[Failure]:
    failures = [failure for run in log.runs for failure in _failures(run, places)]
    has_failed = not all(call.execution_successful for run in log.runs for call in run.invocations)
    if has_failed and not any(failure.frames for failure in failures):
        reason = next(
            (f": {failure.message[:200].rstrip('.')}" for failure in failures if failure.message), ""
        )
        raise UnreadableReport(f"it says that the tool itself failed{reason}")
    return failures


def _failures(run: Run, places: Places) -> Iterator[Failure]:
    rules = Rules(run)
    for result in filter(_is_a_problem, (*run.results, *_tool_errors(run))):
        level = rules.level(result)
        yield Failure(
            frames=[
                {**place, "message": rules.text(location.message, result)}
                for location in (*result.locations, *result.related_locations)
                if (place := _place(location, run, places))
            ],
            message=rules.text(result.message, result),
            severity="note" if level == "none" else level,
            code=rules.code(result),
            columns="utf16" if run.column_kind == "utf16CodeUnits" else "characters",
        )


def _tool_errors(run: Run) -> Iterator[Result]:
    """A file that the tool could not parse has a notification, and no result."""
    for call in run.invocations:
        for note in (*call.tool_execution_notifications, *call.tool_configuration_notifications):
            if note.level == "error":
                yield Result(level=note.level, message=note.message, locations=note.locations)


def _is_a_problem(result: Result) -> bool:
    statuses = {suppression.status for suppression in result.suppressions}
    return result.kind == "fail" and result.baseline_state != "absent" and statuses != {"accepted"}


def _place(location: Location, run: Run, places: Places) -> Groups:
    physical = location.physical_location
    if not physical or not physical.artifact_location:
        return {}
    path = places.as_local(_path(physical.artifact_location, run))
    region = physical.region or Region()
    line, column = region.start_line, region.start_column
    if line < 1 and region.char_offset >= 0:
        line, column = places.line_at(path, region.char_offset, "characters"), 0
    elif line < 1 and region.byte_offset >= 0:
        line, column = places.line_at(path, region.byte_offset, "bytes"), 0
    return {"path": path, "line": str(line), "column": str(column)}


def _path(artifact: ArtifactLocation, run: Run) -> str:
    if not artifact.uri and (listed := item_at(run.artifacts, artifact.index)):
        artifact = listed.location or artifact
    uri = artifact.uri
    for _ in range(_MOST_BASES):
        base = run.original_uri_base_ids.get(artifact.uri_base_id)
        if base is None or uri.startswith(("/", "file:")):
            break
        uri, artifact = f"{base.uri.removesuffix('/')}/{uri}" if base.uri else uri, base
    return unquote(uri.removeprefix("file:").removeprefix("//localhost").removeprefix("//"))
