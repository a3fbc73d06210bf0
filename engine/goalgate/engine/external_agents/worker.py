"""An outside agent takes a turn of ours."""

from collections.abc import Sequence

from goalgate.engine.agent.prompts import sandbox_notes
from goalgate.engine.agent.tools.base import ToolContext
from goalgate.engine.agent.transcript import Transcript
from goalgate.engine.external_agents.host import TurnHost
from goalgate.engine.external_agents.process import AgentProcess
from goalgate.engine.models.client import Meter
from goalgate.engine.models.messages import Message
from goalgate.engine.state.journal import Journal
from goalgate.engine.state.session_record import AgentSession, ConversationState
from goalgate.engine.util.text import cut_middle, fenced
from goalgate.protocol.types import Usage

_USUAL_WINDOW = 128_000
_LONGEST_RECAP = 24_000


class ExternalWorker:
    def __init__(self, process: AgentProcess, journal: Journal, context: ToolContext, meter: Meter) -> None:
        self._process = process
        self._journal = journal
        self._context = context
        self._meter = meter

    async def work(self, transcript: Transcript) -> str:
        async with self._context.guard.activity.during():  # it runs its tools without telling us first
            return await self._prompt(transcript)

    async def _prompt(self, transcript: Transcript) -> str:
        await self._journal.commit()
        self._meter.check()
        session = await self._session(transcript.state)
        *missed, message = transcript.messages[session.knows :]
        learned = [] if session.knows else self._context.library.for_prompt(_USUAL_WINDOW, with_files=True)[0]
        notes = [] if session.knows else sandbox_notes(self._context.shell.sandbox)
        host, usage = TurnHost(self._context, self._journal.emit), Usage(calls=1)
        try:
            ended = await self._process.prompt(
                "\n\n".join([*notes, *learned, _recap(missed) + _as_message(message.text)]),
                message.images,
                host,
            )
            usage, session.knows = ended.usage, len(transcript.messages)
        finally:
            host.finish()
            if host.record:
                transcript.append(Message(role="assistant", text="\n".join(host.record)))
                session.knows = len(transcript.messages)
            transcript.state.context = host.context_use
            self._meter.count(host.at_least(usage, message.text))
        if ended.cut_short:
            self._journal.notice(f"The agent ended its turn early: {ended.cut_short}.")
        return host.replies[-1]

    async def _session(self, state: ConversationState) -> AgentSession:
        process = self._process
        known = state.agent if state.agent and state.agent.command == process.command else None
        if not (process.session_id or await process.start(known.id if known else None, self._journal.notice)):
            known = None
        if not known or known.id != process.session_id:
            state.agent = known = AgentSession(command=process.command, id=process.session_id or "")
        return known


def _recap(missed: Sequence[Message]) -> str:
    said = "\n\n".join(f"{m.role}: {m.text}" for m in missed if m.role in ("user", "assistant") and m.text)
    recap = fenced(cut_middle(said, _LONGEST_RECAP))
    return said and f"The conversation so far, which you have not seen:\n{recap}\n\n"


def _as_message(text: str) -> str:
    """The agent would take a leading slash for one of its own commands."""
    return f"Message: {text}" if text.lstrip().startswith("/") else text
