"""Who changed a protected file: the user, the gates, or possibly the worker."""

import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.protect.baseline import Baseline, Change, kept_copy, may_be_extended, only_adds_tests
from goalgate.engine.protect.names import has_test_name, may_be_added, may_configure
from goalgate.engine.protect.rules import Rules
from goalgate.engine.protect.scan import UNREADABLE, Entry, Scan
from goalgate.engine.workspace.blob_store import BlobStore


@dataclass
class Authorship:
    """Each method returns a baseline that knows more, and leaves the given one as it is."""

    workspace: Path
    blobs: BlobStore
    saved: dict[Path, str]  # the digest of what the user last saved in an editor

    def after_look(
        self, known: Baseline, scan: Scan, rules: Rules, was_quiet: Callable[[str], bool]
    ) -> Baseline:
        """`was_quiet` says of a file that nothing of the worker's can have changed it since the last look."""
        baseline, expected = known.copy(), known.with_users_changes()
        baseline.suspects = {}
        for path in expected.compare(scan, rules)[0]:
            entry = scan.files.get(path)
            if entry == expected.files.get(
                path
            ):  # only what a link leads to differs, which is never put back
                continue
            is_suspected = path in known.suspects and known.suspects[path] == entry
            is_users = self.was_saved(path, scan) or (was_quiet(path) and not is_suspected)
            if not is_users and entry and self._is_extended(path, expected.files.get(path), entry, rules):
                baseline.extended[path] = entry
            elif not is_users:
                baseline.suspects[path] = entry
            elif entry == known.files.get(path):
                del baseline.users[path]
            else:
                baseline.users[path] = entry and kept_copy(self.workspace / path, entry, self.blobs)
        return baseline

    def after_gates(self, known: Baseline, before: Scan, after: Scan, facts: "GateFacts") -> Baseline:
        """Learn the gates' output: untracked files that they create, and ignored ones that they rewrite."""
        baseline, expected = known.copy(), known.with_users_changes().files
        for path in written_between(before, after) - set(known.outputs):
            entry = after.files.get(path)
            if facts.is_tracked(path) or may_configure(path) or self.was_saved(path, after):
                continue
            is_new = path not in before.files and path not in expected
            if has_test_name(path):  # it may be the user's own, saved from a shell, so it stays protected
                if entry and (is_new or path in known.generated):
                    baseline.files[path] = kept_copy(self.workspace / path, entry, self.blobs)
                    baseline.generated += [path] * is_new
                continue
            is_disposable = is_new or facts.is_ignored(path) or path in known.rewritten
            if is_disposable and (is_inert(path, after) or facts.is_before_any_work):
                baseline.outputs.append(path)
        return baseline

    def _is_extended(self, path: str, before: Entry | None, now: Entry, rules: Rules) -> bool:
        if not (before and before[0] == now[0] and now[1] != UNREADABLE and may_be_extended(path, rules)):
            return False
        copy = kept_copy(self.workspace / path, now, self.blobs)
        return copy == now and only_adds_tests(path, before, self.blobs.get(now[1]), self.blobs)

    def was_saved(self, path: str, scan: Scan) -> bool:
        entry = scan.files.get(path)
        return (
            entry is not None and stat.S_ISREG(entry[0]) and entry[1] == self.saved.get(self.workspace / path)
        )


@dataclass
class GateFacts:
    is_tracked: Callable[[str], bool]
    is_ignored: Callable[[str], bool]
    is_before_any_work: bool


def written_between(before: Scan, after: Scan) -> set[str]:
    return {path for path, _ in before.stamps.items() ^ after.stamps.items()}


def is_inert(path: str, scan: Scan) -> bool:
    """Say whether no test runner would load this file by itself, in place of another or as a test."""
    mode = scan.files[path][0] if path in scan.files else stat.S_IFREG
    return stat.S_ISREG(mode) and may_be_added(path, is_empty=False) and not has_test_name(path)


def users_changes(baseline: Baseline, rules: Rules) -> dict[str, Change]:
    return {
        path: "deleted" if entry is None else "changed" if path in baseline.files else "added"
        for path, entry in sorted(baseline.users.items())
        if rules.covers(path, True)
    }


def put_back_under_gates(baseline: Baseline, before: Scan, after: Scan) -> list[str]:
    """Return the files that were written, or whose folder was renamed, between the two scans."""
    moved = tuple(f"{folder}/" for folder, _ in after.moved_at.items() - before.moved_at.items())
    allowed = {*baseline.rewritten, *baseline.outputs, *baseline.generated}
    return [
        path
        for path, stamp in after.stamps.items()
        if path in baseline.files and path in before.stamps and path not in allowed
        if before.stamps[path] != stamp or path.startswith(moved)
    ]
