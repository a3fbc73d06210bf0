"""Find the report files that a gate wrote, and read them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from goalgate.engine.findings.failures import distinct
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.report_formats.unreadable import UnreadableReport
from goalgate.engine.util.text import well_formed
from goalgate.protocol.types import Finding

_LARGEST_REPORT = 50_000_000

Stamps = dict[Path, tuple[int, int, int]]


class BadReport(Exception):
    def __init__(self, reason: str, others: tuple[Finding, ...] = ()) -> None:
        super().__init__(reason)
        self.others = others  # from the reports that could be read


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
    unreadable: list[str] = []
    found = distinct(finding for path in written for finding in _read(path, places, unreadable))
    if unreadable:
        more = f" Nor can {len(unreadable) - 1} more." if unreadable[1:] else ""
        raise BadReport(well_formed(unreadable[0] + more), found)
    return found


def _read(path: Path, places: Places, unreadable: list[str]) -> Iterator[Finding | None]:
    from goalgate.engine.findings.report_formats.any_format import read_failures  # few gates name a report

    try:
        yield from (failure.finding(places) for failure in read_failures(_content(path), places))
    except UnreadableReport as reason:
        unreadable.append(f"The report {path.name} cannot be read: {reason}.")


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > _LARGEST_REPORT:
            raise UnreadableReport("it is over 50 MB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableReport(str(error.strerror).lower()) from error
