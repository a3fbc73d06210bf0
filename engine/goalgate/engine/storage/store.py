"""The store's tables. A write is queued and returns at once. A read sees only what has been committed."""

import json
import logging
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import aiosqlite
import anyio
from pydantic import BaseModel, ValidationError

from goalgate.engine.storage.database import connect, explained, migrate
from goalgate.engine.storage.writer import Writer
from goalgate.engine.util.clock import Clock
from goalgate.protocol.events import Event

Stored = TypeVar("Stored", bound=BaseModel)
Kind = Literal["job", "delivery", "chat", "notifying", "address", "queued", "attempts"]
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # scripts in which each character must count as a word
_BELOW = "(workspace = ?1 OR (workspace >= ?1 || '/' AND workspace < ?1 || '0'))"  # 0 follows the slash
_HIDDEN_STORE = '"hiddenStore":"'
_EVENTS = {kind.model_fields["type"].default: kind for kind in Event.__subclasses__()}


@dataclass
class SessionUse:
    session_id: str
    workspace: Path
    time: float
    has_unfinished_goal: bool


@asynccontextmanager
async def open_store(path: Path, clock: Clock) -> AsyncIterator["Store"]:
    """Reads have a connection of their own, so that they never wait behind a write."""
    async with connect(path) as writing, connect(path) as reading:
        await migrate(writing, path)
        writer = Writer(writing, path, clock)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(writer.run)
            try:
                yield Store(reading, writer, path)
            finally:
                writer.close()


class Store:
    def __init__(self, reading: aiosqlite.Connection, writer: Writer, path: Path) -> None:
        self.writer = writer
        self._reading = reading
        self._path = path
        self._reported: set[tuple[str, object]] = set()

    def put_session(self, session_id: str, workspace: Path, updated: float, record: str) -> None:
        values = session_id, str(workspace), updated, record
        self.writer.queue("REPLACE INTO sessions VALUES (?, ?, ?, ?)", *values, row=("session", session_id))

    async def session(self, model: type[Stored], session_id: str) -> Stored | None:
        query = "SELECT id, record FROM sessions WHERE id = ?"
        return next(iter(await self._intact(model, query, session_id)), None)

    async def has_session(self, session_id: str) -> bool:
        return bool(await self._rows("SELECT 1 FROM sessions WHERE id = ?", session_id))

    async def sessions(self, model: type[Stored], workspace: Path | None) -> list[Stored]:
        """Return those of one workspace or of all, latest first."""
        query = (
            "SELECT id, record FROM sessions WHERE workspace = coalesce(?, workspace) ORDER BY updated DESC"
        )
        return await self._intact(model, query, workspace and str(workspace))

    async def session_uses(self) -> list[SessionUse]:
        """No record is loaded, so a damaged session is listed too. A damaged goal counts as unfinished."""
        query = """
            SELECT id, workspace, updated, id IN (
                SELECT session FROM goals WHERE CASE WHEN json_valid(goals.record)
                    THEN json_extract(goals.record, '$.isCleared') IS NOT 1
                        AND json_extract(goals.record, '$.attempts[#-1].state.status') IS NOT 'done'
                    ELSE 1 END
            ) FROM sessions WHERE typeof(updated) IN ('real', 'integer')
        """
        return [
            SessionUse(str(session_id), Path(str(workspace)), updated, bool(is_unfinished))
            for session_id, workspace, updated, is_unfinished in await self._rows(query)
        ]

    def erase_session(self, session_id: str, thoroughly: bool) -> None:
        """Erase its goals and delegated tasks too. `thoroughly` is slow, and leaves no text in the files."""
        for table in ("sessions", "goals", "messages", "events", "texts"):
            column = "id" if table == "sessions" else "session"
            statement = f"DELETE FROM {table} WHERE {column} = ? OR {column} GLOB ?"
            self.writer.queue(statement, session_id, f"{session_id}-*")
        if thoroughly:
            self.writer.queue("INSERT INTO texts(texts) VALUES ('optimize')")
            self.writer.clear_log_after_next_commit()

    def put_goal(self, goal_id: str, workspace: Path, session_id: str, updated: float, record: str) -> None:
        values = goal_id, str(workspace), session_id, updated, record
        self.writer.queue("REPLACE INTO goals VALUES (?, ?, ?, ?, ?)", *values, row=("goal", goal_id))

    async def goals(self, model: type[Stored], ids: Iterable[str]) -> list[Stored]:
        query = "SELECT id, record FROM goals WHERE id IN (SELECT value FROM json_each(?))"
        return await self._intact(model, query, json.dumps(list(ids)))

    async def goals_in(self, model: type[Stored], workspace: Path) -> list[Stored]:
        """Return them latest first."""
        query = "SELECT id, record FROM goals WHERE workspace = ? ORDER BY updated DESC, rowid DESC"
        return await self._intact(model, query, str(workspace))

    async def goals_below(self, model: type[Stored], folder: Path) -> list[Stored]:
        """Return those of a folder and of all below it, latest first."""
        query = f"SELECT id, record FROM goals WHERE {_BELOW} ORDER BY updated DESC, rowid DESC"
        return await self._intact(model, query, str(folder))

    async def goals_with_hidden_files(self, model: type[Stored]) -> list[Stored]:
        return await self._intact(model, "SELECT id, record FROM goals WHERE instr(record, ?)", _HIDDEN_STORE)

    async def goal_names(self, folder: Path, project: Path) -> set[str]:
        """Return the names in use among those goals, and in the project's queue."""
        query = f"""
            SELECT json_extract(record, '$.name') FROM goals WHERE {_BELOW}
                AND CASE WHEN json_valid(record) THEN NOT json_extract(record, '$.isCleared') END
            UNION SELECT json_extract(body, '$.name') FROM documents WHERE kind = 'queued'
                AND CASE WHEN json_valid(body)
                    THEN json_extract(body, '$.project') = ?2 AND json_extract(body, '$.dropped') IS NULL END
        """
        return {name for (name,) in await self._rows(query, str(folder), str(project)) if name}

    def add_message(self, session_id: str, position: int, body: str) -> None:
        self.writer.queue("INSERT INTO messages VALUES (?, ?, ?)", session_id, position, body)

    async def messages(self, model: type[Stored], session_id: str, start: int) -> list[Stored | None]:
        """None stands for a damaged one, since its neighbours may depend on it."""
        query = "SELECT position, body FROM messages WHERE session = ? AND position >= ? ORDER BY position"
        rows = await self._rows(query, session_id, start)
        return [self._parsed(model, f"{session_id}/{position}", body) for position, body in rows]

    async def next_position(self, session_id: str) -> int:
        return await self._highest("position", "messages", session_id, default=-1) + 1

    def add_event(self, session_id: str, seq: int, body: str) -> None:
        self.writer.queue("INSERT INTO events VALUES (?, ?, ?)", session_id, seq, body)

    async def events(self, session_id: str, after: int = 0, limit: int | None = None) -> list[dict[str, Any]]:
        query = (
            "SELECT seq, body FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT coalesce(?, -1)"
        )
        events = []
        for seq, body in await self._rows(query, session_id, after, limit):
            try:
                event = json.loads(body)
                _EVENTS[event["type"]].model_validate(event)
                events.append({**event, "seq": event["seq"], "time": event["time"]})
            except (ValueError, TypeError, KeyError, RecursionError):
                self._report_damage("Event", f"{session_id}/{seq}")
        return events

    async def last_seq(self, session_id: str) -> int:
        return await self._highest("seq", "events", session_id, default=0)

    def add_text(self, session_id: str, text: str) -> None:
        self.writer.queue("INSERT INTO texts VALUES (?, ?)", session_id, _UNSPACED.sub(r" \g<0> ", text))

    async def sessions_that_say(self, words: str) -> set[str]:
        """Each word may be in another message, and may be the start of a longer one."""
        query = "SELECT DISTINCT session FROM texts WHERE texts MATCH ?"
        phrases = [
            '"' + _UNSPACED.sub(r" \g<0> ", word.replace('"', '""')) + '"*'
            for word in words.split()
            if any(map(str.isalnum, word))
        ]
        found = [{session for (session,) in await self._rows(query, phrase)} for phrase in phrases]
        return set.intersection(*found) if found else set()

    def put_grant(self, folder: str, kind: str, subject: str) -> None:
        self.writer.queue("REPLACE INTO grants VALUES (?, ?, ?)", folder, kind, subject)

    async def grants(self) -> set[tuple[str, ...]]:
        return set(await self._rows("SELECT workspace, kind, subject FROM grants"))

    def put_red_gate(self, workspace: Path, command: str, body: str) -> None:
        self.writer.queue("REPLACE INTO red_gates VALUES (?, ?, ?)", str(workspace), command, body)

    def delete_red_gate(self, workspace: Path, command: str) -> None:
        self.writer.queue(
            "DELETE FROM red_gates WHERE workspace = ? AND command = ?", str(workspace), command
        )

    async def red_gates(self, model: type[Stored]) -> list[Stored]:
        return await self._intact(model, "SELECT rowid, body FROM red_gates")

    def put_spending(self, day: str, usage: str) -> None:
        self.writer.queue("REPLACE INTO spending VALUES (?, ?)", day, usage, row=("spending", day))

    async def spending(self, model: type[Stored], day: str) -> Stored | None:
        return next(
            iter(await self._intact(model, "SELECT day, usage FROM spending WHERE day = ?", day)), None
        )

    def put_document(self, kind: Kind, key: str, body: str) -> None:
        self.writer.queue("REPLACE INTO documents VALUES (?, ?, ?)", kind, key, body, row=(kind, key))

    def delete_document(self, kind: Kind, key: str) -> None:
        self.writer.queue("DELETE FROM documents WHERE kind = ? AND key = ?", kind, key, row=(kind, key))

    async def documents(self, model: type[Stored], kind: Kind) -> list[Stored]:
        return await self._intact(model, "SELECT key, body FROM documents WHERE kind = ?", kind)

    async def document_keys(self, kind: Kind) -> list[str]:
        return [str(key) for (key,) in await self._rows("SELECT key FROM documents WHERE kind = ?", kind)]

    async def _rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with explained(self._path):
            return list(map(tuple, await self._reading.execute_fetchall(query, values)))

    async def _highest(self, column: str, table: str, session_id: str, default: int) -> int:
        query = f"SELECT max({column}) FROM {table} WHERE session = ? AND typeof({column}) = 'integer'"
        [(highest,)] = await self._rows(query, session_id)
        return default if highest is None else int(highest)

    async def _intact(self, model: type[Stored], query: str, *values: object) -> list[Stored]:
        """The query gives each row's key and body. A damaged row is passed over, and stays stored."""
        parsed = (self._parsed(model, key, body) for key, body in await self._rows(query, *values))
        return [one for one in parsed if one is not None]

    def _parsed(self, model: type[Stored], key: object, body: str) -> Stored | None:
        try:
            return model.model_validate_json(body)
        except ValidationError:
            self._report_damage(model.__name__, key)
            return None

    def _report_damage(self, kind: str, key: object) -> None:
        if (kind, key) not in self._reported:
            self._reported.add((kind, key))
            logging.getLogger(__name__).error("a stored %s is damaged, and is passed over: %s", kind, key)
