"""The two trees that a goal's proof compares. The user's own changes are in both, and so is ignored code."""

import os
import re
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.protect.guard import Guard
from goalgate.engine.protect.names import CACHE_FOLDERS, is_runner_config, is_source
from goalgate.engine.state.goals import Attempt, WorkStart
from goalgate.engine.workspace.buffers import Editors, fingerprint
from goalgate.engine.workspace.ignored_files import IgnoredFiles, States
from goalgate.engine.workspace.repository import LIBRARY_FOLDERS
from goalgate.engine.workspace.trees import Entry

_BUILT = re.compile(r"\.(?!cargo$|mvn$).*|target|build|dist|out|coverage|htmlcov|vendor|.*\.egg-info")
_MOST_IGNORED = 5000  # entries that are looked at, since an ignored folder may hold millions
_LARGEST_IGNORED = 500_000


@dataclass
class Reference:
    _checkout: Checkout
    _guard: Guard
    _editors: Editors

    async def work_start(self, looks_at_ignored: bool) -> WorkStart:
        began, states = (
            time.time_ns(),
            await self._ignored_code(await self._checkout.snapshots.ignored()) if looks_at_ignored else {},
        )
        return WorkStart(
            time_ns=began,
            ignored_code=self._checkout.snapshots.blobs.put_json(states) if looks_at_ignored else None,
        )

    async def trees(
        self, attempt: Attempt, before: str, after: str, ignored: list[str]
    ) -> tuple[str, str, set[str]]:
        """Also return the files that are just as the user left them."""
        snapshots, start = self._checkout.snapshots, attempt.work_start
        earlier: dict[str, Entry | None] = {}
        later: dict[str, Entry | None] = {}
        if start and start.ignored_code and ignored:
            was = IgnoredFiles(self._checkout.folder, snapshots.blobs).load(start.ignored_code)
            now = await self._ignored_code(ignored)
            for path in {path for path, _ in was.items() ^ now.items()}:
                earlier |= {path: await self._stored(state)} if (state := was.get(path)) else {}
                later |= {path: await self._stored(state)} if (state := now.get(path)) else {}
        before, after = await snapshots.with_files(before, earlier), await snapshots.with_files(after, later)
        await self._note_saves(attempt, before)
        accepted = self._guard.accepted()
        if not (attempt.users_files or accepted):
            return before, after, set()
        changed = await snapshots.entries_changed(before, after)
        users = {
            path: await self._stored((_mode(changed.get(path)), digest))
            for path, digest in attempt.users_files.items()
        }
        own: dict[str, Entry | None] = users | {path: changed[path][1] for path in accepted & changed.keys()}
        as_left = {path for path, entry in own.items() if path in changed and changed[path][1] == entry}
        return await snapshots.with_files(before, own), after, as_left

    async def _note_saves(self, attempt: Attempt, before: str) -> None:
        """A save counts only if the user began from a text that held none of the worker's changes."""
        folder, snapshots = self._checkout.folder, self._checkout.snapshots
        for file, save in list(self._editors.saves.items()):
            if file.is_relative_to(folder):
                path = str(file.relative_to(folder))
                texts = [await snapshots.text(before, path)]
                texts += (
                    [snapshots.blobs.get(own).decode(errors="replace")]
                    if (own := attempt.users_files.get(path))
                    else []
                )
                present = fingerprint(save.content.decode(errors="replace"))
                if (
                    present not in map(fingerprint, texts)
                    and not save.over.isdisjoint(map(fingerprint, texts))
                    and save.time_ns > _began(attempt)
                ):
                    attempt.users_files[path] = snapshots.blobs.put(save.content)

    async def _stored(self, state: tuple[int, str]) -> Entry:
        snapshots, mode = self._checkout.snapshots, state[0]
        plain = stat.S_IFLNK if stat.S_ISLNK(mode) else 0o100755 if mode & stat.S_IXUSR else 0o100644
        return plain, await snapshots.put(snapshots.blobs.get(state[1]))

    async def _ignored_code(self, ignored: list[str]) -> States:
        files = IgnoredFiles(self._checkout.folder, self._checkout.snapshots.blobs)
        skipped = self._checkout.snapshots.skipped()
        return await run_sync(
            lambda: files.copy(
                _code_among(self._checkout.folder, [p for p in ignored if not p.startswith(skipped)])
            )
        )


def _began(attempt: Attempt) -> int:
    return attempt.work_start.time_ns if attempt.work_start else 0


def _mode(change: tuple[Entry | None, Entry | None] | None) -> int:
    return next((entry[0] for entry in change or () if entry), stat.S_IFREG)


def _code_among(folder: Path, ignored: list[str]) -> list[str]:
    found, waiting = [], sorted(ignored, key=lambda path: path.endswith("/"))
    for path in waiting:  # it grows meanwhile, with the shallow entries first
        name = os.path.basename(path.rstrip("/"))
        with suppress(OSError):
            if not path.endswith("/"):
                is_code = (
                    is_source(path) or is_runner_config(path) or name.endswith("akefile") or ".cargo/" in path
                )
                found += [path] * (is_code and (folder / path).lstat().st_size < _LARGEST_IGNORED)
            elif not (
                _BUILT.fullmatch(name)
                or name in (*LIBRARY_FOLDERS, *CACHE_FOLDERS)
                or (folder / path / "pyvenv.cfg").exists()
                or len(waiting) > _MOST_IGNORED
            ):
                waiting += sorted(
                    path + entry.name + "/" * entry.is_dir(follow_symlinks=False)
                    for entry in os.scandir(folder / path)
                )
    return found
