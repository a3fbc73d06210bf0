"""One chat or thread, as an interactive client of its session."""

import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from goalgate.engine.api import Client, Engine, Finish, Result, SessionHandle
from goalgate.engine.config.settings import ChannelSettings
from goalgate.engine.delivery.checks import bot_environment, bot_workspace
from goalgate.engine.delivery.destinations import Destination
from goalgate.engine.delivery.outbox import LONGEST_FOR_A_CHAT
from goalgate.engine.util.text import cut_middle, well_formed
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.describe import goal_news, headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.events import Source
from goalgate.protocol.slash import parse_slash
from goalgate.protocol.types import Approval, Goal, Wire
from goalgate.protocol.units import counted
from goalgate.server.gateway.answers import read_answer
from goalgate.server.gateway.bot import Incoming
from goalgate.server.gateway.promises import Promises

WINDOW_SECONDS = 3.0
_REMEMBERED_IDS = 200
_SHOWN_DETAIL = 1500
_WELCOME = "Send a message, or /goal TEXT for work that goes on until it is done. /help lists the commands."
_HOW_TO_ANSWER = 'Answer yes, always or no. With "no, …" the worker is told your reason.'
_PAGE = LONGEST_FOR_A_CHAT - 100  # the line about the rest must fit too


class StoredChat(Wire):
    place: Destination
    session_id: str | None = None
    seen: tuple[str, ...] = ()
    users: set[str] = Field(default_factory=set)
    is_going: bool = False  # its goal, as far as the chat has heard
    rest: str = ""  # of the last text that was too long, for `/more`


class Conversation:
    def __init__(self, stored: StoredChat, engine: Engine, channel: Callable[[], ChannelSettings]) -> None:
        self._stored = stored
        self._channel = channel
        self._engine = engine
        self._client = Client(Path("/"), {}, True, True, self._on_event, chat=stored.place)
        self._session: SessionHandle | None = None
        self._grouped: list[str] = []
        self._being_served: set[str] = set()  # a platform may send a message again before it is stored
        self._promises = Promises(engine.outbox, stored.place, lambda: self._session)
        self._folders_named: tuple[Path, Path] | None = (
            None  # the session's and the channel's, if they differ
        )

    def is_allowed_by(self, channel: ChannelSettings) -> bool:
        """While someone who has written here is on the allow-list."""
        return not self._stored.users.isdisjoint(channel.allow)

    async def reopen(self) -> None:
        with suppress(Refused):
            await self._open(None)

    def close(self) -> None:
        self._follow(None)
        self._engine.lose(self._client)

    def say_goodbye(self) -> None:
        """The server is stopping, and has paused its goals. The outbox then sends what was promised."""
        if session := self._session:
            self._on_goal(session.goal)  # its event would come too late
            waiting = session.stored_messages
            self._say(
                f"The server is stopping. It keeps {counted(waiting, 'message')} for its next start."
                * bool(waiting)
            )
        self._promises.is_frozen = True

    async def receive(self, incoming: Incoming, channel: ChannelSettings) -> None:
        """Once this returns, the message is stored, together with the fact that it came."""
        if incoming.id in self._stored.seen or incoming.id in self._being_served:
            return
        self._stored.users.add(incoming.user)
        self._being_served.add(incoming.id)
        if incoming.text.lstrip().startswith("/"):  # after a crash, a command must not act twice
            self._note_seen(incoming)
        try:
            await self._serve(await self._open(channel), well_formed(incoming.text).strip())
        except Exception as error:
            self._say(str(self._engine.runtime.as_refusal(error)))
        finally:
            self._being_served.remove(incoming.id)
        self._note_seen(incoming)  # with no wait since a message was queued, so both go into one commit
        await self._engine.wait_until_stored()

    def _note_seen(self, incoming: Incoming) -> None:
        if incoming.id not in self._stored.seen:
            self._stored.seen = (*self._stored.seen[-_REMEMBERED_IDS:], incoming.id)
        self._save()

    async def _open(self, channel: ChannelSettings | None) -> SessionHandle:
        # Afresh, so that a key which was added to secrets.env counts from the next message.
        self._client.environment = bot_environment(self._engine.home)
        session = None
        with suppress(Refused):  # it may have been deleted
            session = await self._engine.adopt_session(self._stored.session_id or "", self._client)
        if not session:
            session = await self._engine.new_session(
                bot_workspace(channel or ChannelSettings()), self._client
            )
        self._follow(session)
        return session

    def _follow(self, session: SessionHandle | None) -> None:
        if session == self._session:
            return
        if self._session:
            self._session.reply_listeners.remove(self._on_reply)
            self._session.turn_listeners.remove(self._promises.on_turn)
            self._session.watchers.remove(self._promises.review)
        self._session = session
        self._promises.review()
        if session:
            session.reply_listeners.append(self._on_reply)
            session.turn_listeners.append(self._promises.on_turn)
            session.watchers.append(self._promises.review)
            if session.id != self._stored.session_id:
                self._stored.is_going, self._stored.rest = False, ""
            self._stored.session_id = session.id
            self._on_goal(session.goal)  # a crash may have paused it
            self._save()
            session.join(self._client)

    async def _serve(self, session: SessionHandle, text: str) -> None:
        if text.lower() in ("", "/start"):
            return self._say(_WELCOME if text else "Only text is read here.")
        if text.lower() == "/more":
            rest, self._stored.rest = self._stored.rest, ""
            return self._say(rest or "There is no more.")
        if text.startswith("/"):  # phones turn two hyphens into a dash, and curl quotes
            text = re.sub(r"(?<=\s)\u2014(?=[a-z])", "--", text).translate(
                str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
            )
        command = parse_slash(text)
        if not command and (approval := session.pending_approval):
            return await self._settle(session, approval, text)
        if (
            isinstance(command, c.NewSession)
            and (folder := bot_workspace(self._channel())) != session.workspace
        ):
            return await self._move_to(folder, session)
        self._name_old_folder(session)
        if isinstance(command, c.Stop) and (dropped := session.withdraw_waiting(self._client)):
            self._group(f"Dropped {counted(dropped, 'message')} that had not begun.")
        if isinstance(command, c.GoalPause) and self._stored.is_going:
            command = None  # the goal's own event answers it
        outcome = await self._engine.start(
            self._client, m.SessionSend.name, {"sessionId": session.id, "text": text}
        )
        if command and command.takes_turn:
            self._say("Working on it. You will hear when the goal ends or needs you.")
        if callable(outcome):
            self._engine.runtime.tasks.start_soon(self._finish, outcome, command)
        else:
            await self._answer(outcome, command)
        return None

    async def _settle(self, session: SessionHandle, approval: Approval, text: str) -> None:
        """Other words are not queued, since they would wait unseen behind the approval."""
        if answer := read_answer(text, approval.id):
            params = {"sessionId": session.id, **answer.to_json()}
            self._say((await self._engine.call(self._client, answer.method(), params))["text"])
        else:
            asked = f"Allow {approval.tool}: {headline(approval.subject, 200)}"
            self._say(
                f"That was not passed on, because the worker waits for this:\n{asked}\n{_HOW_TO_ANSWER}"
            )

    async def _move_to(self, folder: Path, left: SessionHandle) -> None:
        was_going = left.has_going_goal
        self._follow(fresh := await self._engine.move_to(folder, left.id, self._client))
        paused = f"\nThe goal of {left.id} is paused." * (was_going and not left.has_going_goal)
        self._say(f"Now in session {fresh.id}.{paused}\nIt works in {folder}.")

    def _name_old_folder(self, session: SessionHandle) -> None:
        with suppress(Refused):  # `/new` and the doctors say what is wrong with the setting
            folders = session.workspace, bot_workspace(self._channel())
            if folders[0] != folders[1] and folders != self._folders_named:
                self._say(f"This session still works in {folders[0]}. /new starts one in {folders[1]}.")
            self._folders_named = folders

    async def _finish(self, finish: Finish, command: c.Command | None) -> None:
        try:
            with (
                self._promises.answering(command.name)
                if command and not command.takes_turn
                else nullcontext()
            ):
                reply = await finish()
            await self._answer(reply, command)
        except Exception as error:
            self._say(str(self._engine.runtime.as_refusal(error)))

    async def _answer(self, reply: Result, command: c.Command | None) -> None:
        """Turns speak through `_on_reply`, and goals through their events."""
        if isinstance(command, c.NewSession | c.Resume | c.SessionsDelete):
            self._follow(session := await self._engine.session(reply["state"]["sessionId"]))
            self._say(f"{reply['text']}\nIt works in {session.workspace}.")
        elif command and not command.takes_turn:
            self._say(reply["text"])

    def _on_reply(self, source: Source, text: str) -> None:
        if source == "user":
            self._promises.on_reply()
            self._say(text or "(No reply.)")
        elif source != "goal":
            self._group(text)

    def _on_event(self, session_id: str, event: dict[str, Any]) -> None:
        if self._promises.is_frozen:  # the goodbye has told how things stand
            return
        match event:
            case {
                "type": "approval",
                "status": "pending",
                "tool": tool,
                "subject": subject,
                "detail": detail,
            }:
                lines = [
                    f"Allow {tool}: {subject}",
                    cut_middle(detail, _SHOWN_DETAIL),
                    _HOW_TO_ANSWER,
                ]
                self._say("\n".join(filter(None, lines)))
            case {"type": "goal", "goal": goal} if session_id == self._stored.session_id:
                self._on_goal(Goal.model_validate(goal) if goal else None)
            case {"type": "notice", "minor": False, "text": text}:
                self._group(text)
            case _:
                pass

    def _on_goal(self, goal: Goal | None) -> None:
        was_going, self._stored.is_going = self._stored.is_going, bool(goal and goal.is_going)
        if was_going != self._stored.is_going:
            self._save()
            if goal and was_going:
                self._say(goal_news(goal))

    def _group(self, text: str) -> None:
        async def say_soon() -> None:
            await self._engine.runtime.clock.sleep(WINDOW_SECONDS)
            self._say("")

        if text.strip():
            self._grouped.append(text)
            if len(self._grouped) == 1:
                self._engine.runtime.tasks.start_soon(say_soon)

    def _say(self, text: str) -> None:
        """What was being grouped goes with it, since the phone buzzes anyway."""
        whole, self._grouped = "\n\n".join([*self._grouped, text]).lstrip("\n").rstrip(), []
        if not self.is_allowed_by(self._channel()):
            self._engine.runtime.tasks.start_soon(
                self._leave
            )  # not now: the session is calling its listeners
        elif whole:
            self._engine.outbox.put("chat", [self._stored.place], self._first_page(whole))

    def _first_page(self, text: str) -> str:
        if len(text) <= LONGEST_FOR_A_CHAT:
            return text
        end = text.rfind("\n", _PAGE // 2, _PAGE) + 1 or _PAGE
        self._stored.rest = text[end:]
        self._save()
        return f"{text[:end]}\n[/more sends the next of {len(text) - end:,} more characters.]"

    async def _leave(self) -> None:
        self.close()

    def _save(self) -> None:
        self._engine.store_chat(str(self._stored.place), self._stored.model_dump_json())
