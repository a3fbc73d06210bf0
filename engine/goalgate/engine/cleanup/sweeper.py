"""Free what has long been unneeded. It runs as other work ends, so an idle server never wakes for it."""

import logging
import secrets
from contextlib import suppress

from anyio.to_thread import run_sync
from pydantic import Field

from goalgate.engine.checkouts.worktrees import remove_folder
from goalgate.engine.cleanup.needs import Unneeded, find_unneeded, is_present
from goalgate.engine.queue.entries import Entries
from goalgate.engine.state.checkpoints import KEPT_DAYS
from goalgate.engine.workspace.files import write_atomically
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Wire

_DAY = 86_400


class LastSweep(Wire):
    """If this record is lost, every grace period begins again."""

    time: float = 0
    unneeded_since: dict[str, float] = Field(default_factory=dict)  # by the path in the home


class Sweeper:
    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._shared = entries.shared
        self._home = entries.shared.home

    async def run(self) -> None:
        """Sweep when a client leaves or a turn ends, at most once a day."""
        runtime, last = self._shared.runtime, None
        while True:
            await runtime.activity.released.next().wait()
            last, now = last or self._read_record(), runtime.clock.now()
            if abs(now - last.time) < _DAY:
                continue
            last.time = now
            try:
                await self._sweep(last)
            except (OSError, Refused):  # the disk is full, or the database is locked, and requests say so
                continue
            except Exception:
                logging.getLogger(__name__).exception("the home could not be swept")

    async def _sweep(self, record: LastSweep) -> None:
        waiting: dict[str, float] = {}
        for one in await find_unneeded(self._entries):
            name = str(one.path.relative_to(self._home.state))
            since = record.unneeded_since.get(name, record.time) if one.needs_grace else 0
            if record.time - max(since, one.last_used) >= KEPT_DAYS * _DAY and not self._is_in_use(one):
                self._discard(one)
            elif one.needs_grace:
                waiting[name] = since
        record.unneeded_since = waiting
        await run_sync(remove_folder, self._home.trash, abandon_on_cancel=True)
        write_atomically(self._home.sweep_record, record.model_dump_json().encode())

    def _is_in_use(self, one: Unneeded) -> bool:
        """Work may have begun since the survey, or have gone on for weeks without a write."""
        sessions = self._entries.sessions
        if one.session_id:
            return bool((session := sessions.in_memory(one.session_id)) and session.has_work)
        if not one.workspace:
            return False
        is_back = one.path.parent != self._home.scratch and is_present(one.workspace)
        is_checked = any(work.workspace == one.workspace for work in self._shared.progress.running)
        return is_back or is_checked or bool(sessions.running(one.workspace))

    def _discard(self, one: Unneeded) -> None:
        """It goes in one step, so that neither new work nor a kill can meet half of it."""
        with suppress(OSError):
            self._home.trash.mkdir(mode=0o700, exist_ok=True)
            one.path.rename(self._home.trash / secrets.token_hex(6))
            if one.workspace and one.path == self._shared.gate_results.log_folder(one.workspace):
                self._shared.gate_results.clear(one.workspace)
            if one.session_id:
                one.path.parent.rmdir()

    def _read_record(self) -> LastSweep:
        try:
            return LastSweep.model_validate_json(self._home.sweep_record.read_bytes())
        except (OSError, ValueError):
            return LastSweep()
