"""One session's protected files: refusing writes, finding changes, and putting them back."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.config.home import Home
from goalgate.engine.gates.results import GateResults
from goalgate.engine.protect.authorship import Authorship
from goalgate.engine.protect.baseline import (
    Baseline,
    is_allowed,
    link_targets,
    may_be_extended,
    only_adds_tests,
)
from goalgate.engine.protect.rules import Patterns, Rules
from goalgate.engine.protect.scan import Scan, Scanner
from goalgate.engine.protect.watch import Moment, Watch
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.journal import Journal
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.blob_store import digest_of
from goalgate.engine.workspace.buffers import Editors
from goalgate.engine.workspace.files import make_output_folder
from goalgate.engine.workspace.spelling import spelling_check
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.report import Displaced
from goalgate.protocol.types import Protect, Tamper


class Guard:
    def __init__(
        self,
        current: CurrentGoal,
        checkpoints: Checkpoints,
        gate_results: GateResults,
        editors: Editors,
        home: Home,
        journal: Journal,
    ) -> None:
        self._current = current
        self._checkpoints = checkpoints
        self._gate_results = gate_results
        self._journal = journal
        self._saved = editors.saved
        self._outputs = home.outputs / journal.session_id
        self._workspace, self._snapshots = checkpoints.workspace, checkpoints.snapshots
        self._scanner = Scanner(self._workspace, home.state, self._snapshots.skipped)
        authorship = Authorship(self._workspace, self._snapshots.blobs, editors.saved)
        self._watch = Watch(current, self._scanner, self._snapshots, authorship)
        self.activity, self.running_gates = self._watch.activity, self._watch.running_gates

    @property
    def globs(self) -> tuple[Protect, ...]:
        return (self._current.unfinished or self._current.draft).protect

    @property
    def protected_paths(self) -> frozenset[str] | None:
        return frozenset(baseline.files) if (baseline := self._watch.baseline) else None

    def refuse_change(self, path: str, new: str | None) -> None:
        baseline, rules = self._watch.baseline, self._watch.rules()
        is_new = path not in baseline.files if baseline else not (self._workspace / path).exists()
        if not rules.covers(path) or (is_new and is_allowed(path, not new, rules)):
            return
        if not (
            baseline
            and may_be_extended(path, rules)
            and (entry := baseline.with_users_changes().files.get(path))
        ):
            raise ToolFailed(f"{path} is protected, so only the user may change it. If it is wrong, say so.")
        if not only_adds_tests(path, entry, (new or "").encode(errors="replace"), self._snapshots.blobs):
            raise ToolFailed(
                f"{path} is protected. You may add whole new tests and imports to it, and must leave all "
                "that is "
                "there as it is. If that is wrong, say so."
            )

    def writing(self, path: str) -> AbstractAsyncContextManager[None]:
        """A file tool runs in this while it writes new content to `path`, which has no link in it."""
        return self.activity.unless_apart(lambda: self._is_apart(path))

    def _is_apart(self, path: str) -> bool:
        """A new file may bring folders. A hard link or another spelling may lead to a protected file."""
        with suppress(OSError):
            return (
                not self._watch.rules().covers(path)
                and (self._workspace / path).lstat().st_nlink == 1
                and path.isascii()
                and spelling_check(self._workspace)(path)
            )
        return False

    async def saved_in_an_editor(self, paths: set[str]) -> set[str]:
        """Return those of the files that are as the user last saved them."""

        def is_as_saved(file: Path) -> bool:
            return file in self._saved and file.is_file() and digest_of(file) == self._saved[file]

        return (
            await run_sync(lambda: {path for path in paths if is_as_saved(self._workspace / path)})
            if paths
            else set()
        )

    def accepted(self) -> set[str]:
        """Return the files that are just as the user accepted them."""
        baseline, now = self._watch.baseline or Baseline(), self._watch.last.files
        return {path for path in baseline.accepted if now.get(path) == baseline.files.get(path)}

    async def matches(self, glob: str) -> int:
        scan = await run_sync(self._scanner.scan, Rules([Protect(glob=glob)]))
        return sum(map(Patterns([glob]).covers, scan.files))

    async def take_baseline(self, accepted: Iterable[str] = ()) -> None:
        """Of the files as they are now."""
        async with self.activity.lock:
            goal, known = self._current.state, self._watch.baseline or Baseline()
            baseline = Baseline(
                rewritten=known.rewritten[:], outputs=known.outputs, generated=known.generated
            )
            baseline.accepted = [*known.accepted, *accepted]
            baseline.rewritten += _for_gates_to_write(goal.tampered if goal else ())
            scan = await self._scan_with_links(baseline, self.globs)
            # Tests that the worker was allowed to add stay its own to edit.
            new_tests = set(known.compare(scan, self._watch.rules())[1] if self._watch.baseline else ())
            files = {path: entry for path, entry in scan.files.items() if path not in new_tests}
            await run_sync(baseline.take_in, self._workspace, files, self._snapshots.blobs)
            baseline.files |= {path: known.files[path] for path in new_tests if path in known.files}
            baseline.extended = {path: entry for path, entry in known.extended.items() if path in new_tests}
            self._watch.keep(baseline)

    async def accept(self) -> list[Tamper]:
        """The user's own changes go first and alone, so that none of the worker's is accepted with them."""
        tampered, goal = await self.inspect(), self._current.state
        if (own := [tamper for tamper in tampered if tamper.by_user]) and (known := self._watch.baseline):
            baseline, paths = known.copy(), {tamper.path for tamper in own}
            for path in [path for path in known.users if well_formed(path) in paths]:
                baseline.files.pop(path, None)
                baseline.accepted.append(path)
                if entry := baseline.users.pop(path):
                    baseline.files[path] = entry
            if goal and not goal.turns:  # the gates may have written them, before any work
                baseline.rewritten += sorted(paths)
            self._watch.keep(baseline)
            return own
        accepted = [*tampered, *(t for t in (goal.tampered if goal else ()) if t.change == "rewritten")]
        if accepted:
            await self.take_baseline(tamper.path for tamper in tampered)
        return accepted

    async def extend(self, globs: tuple[Protect, ...]) -> None:
        """Files that new globs cover are to be as the goal found them. Set the globs right after."""
        async with self.activity.lock:
            if not (known := self._watch.baseline) or not self._checkpoints.all:
                return
            before, blobs, baseline = self._watch.rules(), self._snapshots.blobs, known.copy()
            scan = await self._scan_with_links(baseline, globs)
            rules = Rules(globs, baseline.link_targets)
            first = await self._checkpoints.files(0)
            now = await self._snapshots.entries((await self._snapshots.take()).tree)

            def is_newly_covered(path: str) -> bool:
                return path not in known.files and rules.covers(path, True) and not before.covers(path, True)

            original = {
                path: blob
                for path, (_, blob) in first.items()
                if (path in scan.files or path not in now) and is_newly_covered(path)
            }
            async for batch in self._snapshots.in_batches(original):
                for path, content in batch.items():
                    baseline.files[path] = (first[path][0], await run_sync(blobs.put_stream, content))
            ignored = {
                p: entry
                for p, entry in scan.files.items()
                if p not in now and p not in first and is_newly_covered(p)
            }
            await run_sync(baseline.take_in, self._workspace, ignored, blobs)
            # Nobody watched these files so far, so the worker may have made any of their changes.
            changed = filter(lambda path: not before.covers(path, True), baseline.compare(scan, rules)[0])
            baseline.suspects |= {path: scan.files.get(path) for path in changed}
            self._watch.keep(baseline)

    async def inspect(self, moment: Moment | None = None) -> tuple[Tamper, ...]:
        if not self._watch.baseline:
            return ()
        found = await self._watch.differences(moment)
        if moment == "before_gates" and self._current.state and self._current.state.gates:
            excused = await self._watch.may_be_output([path for path, t in found.items() if not t.by_user])
            found = {path: tamper for path, tamper in found.items() if path not in excused}
        self._gate_results.show_tampered(self._workspace, self._journal.session_id, list(found.values()))
        return tuple(found.values())

    def expected_text(self, path: str) -> str:
        attempt, blobs = self._current.attempt, self._snapshots.blobs
        digest = attempt.protected_baseline if attempt else None
        entry = Baseline.load(blobs, digest).files.get(path) if digest else None
        return blobs.get(entry[1]).decode("utf-8-sig", "replace") if entry else ""

    async def new_tests(self) -> list[str]:
        if not (attempt := self._current.attempt) or not (digest := attempt.protected_baseline):
            return []
        baseline = Baseline.load(self._snapshots.blobs, digest)
        rules = Rules(attempt.state.protect, baseline.link_targets)
        return list(map(well_formed, baseline.compare(await run_sync(self._scanner.scan, rules), rules)[1]))

    async def clear_caches(self) -> None:
        """Those that the last look found. A forged .pyc would stand in for a test that looks untouched."""
        for cache in (self._workspace / path for path in self._watch.last.caches):
            if cache.is_symlink() or cache.is_file():
                cache.unlink()
            elif cache.exists():
                await run_sync(_remove_cache, cache)

    async def read_only_paths(self) -> list[str]:
        """Whole folders where that is the same, since each path costs the sandbox a mount."""
        rules, baseline = self._watch.rules(), self._watch.baseline
        files = baseline.files if baseline else (await run_sync(self._scanner.scan, rules)).files
        paths = set()
        for path in (path for path in files if rules.covers(path) and not may_be_extended(path, rules)):
            folders = (str(folder) for folder in reversed(Path(path).parents[:-1]))
            paths.add(next((folder for folder in folders if rules.closed.names(folder, True)), path))
        return sorted(path for path in paths if (whole := self._workspace / path).resolve() == whole)

    async def restore(self, among: Callable[[str], bool], for_user: bool) -> list[str]:
        """The user's own changes are undone only `for_user`. Otherwise files are as they left them."""
        found = await self._watch.differences()
        paths = [path for path, tamper in found.items() if among(path) and (for_user or not tamper.by_user)]
        if not (paths and (known := self._watch.baseline) and (attempt := self._current.attempt)):
            return []
        checkpoint = await self._checkpoints.take("Before protected files were restored")
        make_output_folder(self._outputs)
        aside = self._outputs / f"displaced-{attempt.state.id}-{checkpoint.number}"
        wanted = known if for_user else known.with_users_changes()
        async with self.activity.lock:
            displaced = await run_sync(wanted.put_back, self._workspace, paths, self._snapshots.blobs, aside)
            if for_user:
                self._watch.keep(
                    replace(known, users={p: e for p, e in known.users.items() if p not in paths})
                )
        attempt.displaced += tuple(
            Displaced(path=well_formed(path), copy_file=well_formed(str(aside / path))) for path in displaced
        )
        self._current.save()
        if displaced and not for_user:
            self._journal.notice(_displaced_notice(list(map(well_formed, displaced)), aside))
        await self.inspect()
        return list(map(well_formed, paths))

    async def restore_for_worker(self, path: str) -> str:
        if not self._watch.baseline:
            raise ToolFailed("There is no goal, so there is no baseline to return to.")
        restored = await self.restore(
            lambda other: Path(other).is_relative_to(path) or Path(path).is_relative_to(other), False
        )
        if not restored and self._watch.rules().covers(path, True):
            if path in await self._watch.differences():
                raise ToolFailed(f"The user changed {path}, and will decide on it. Leave it.")
        elif not restored and not (self._workspace / path).is_dir():
            saved, done = await self._checkpoints.rewind(
                0, f"Before {path} was restored", lambda other: other == path
            )
            if restored := done.restored + done.removed:
                self._journal.notice(
                    f"The worker put {well_formed(path)} back as it was when the goal began. "
                    f"Checkpoint {saved.number} holds what was there."
                )
        return (
            f"Back as at the goal's start: {', '.join(restored)}"
            if restored
            else f"No protected file differs in {path}."
        )

    async def _scan_with_links(self, baseline: Baseline, globs: tuple[Protect, ...]) -> Scan:
        scan = await run_sync(self._scanner.scan, rules := Rules(globs, baseline.link_targets))
        if targets := sorted(set(link_targets(self._workspace, scan, rules)) - set(baseline.link_targets)):
            baseline.link_targets += targets
            scan = await run_sync(self._scanner.scan, Rules(globs, baseline.link_targets))
        baseline.beyond = scan.beyond | baseline.beyond
        return scan


def _for_gates_to_write(accepted: Iterable[Tamper]) -> list[str]:
    return [tamper.path for tamper in accepted if tamper.change in ("rewritten", "added")]


def _displaced_notice(paths: list[str], aside: Path) -> str:
    copy = aside / paths[0] if len(paths) == 1 else aside
    return (
        f"Put back, as protected: {some_names(paths)}. The change came while a tool, job or gate was "
        "running. "
        f"If it was yours, it is kept in {well_formed(str(copy))}"
    )


def _remove_cache(cache: Path) -> None:
    try:
        os.chmod(cache, 0o700)
        shutil.rmtree(cache)
    except OSError as error:
        raise Refused(
            f"Gates must not read {cache}, and it cannot be removed: {error.strerror}. Remove it."
        ) from None
