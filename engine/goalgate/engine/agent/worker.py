"""The built-in worker."""

from collections.abc import Callable

from goalgate.engine.agent.prompts import system_prompt
from goalgate.engine.agent.tools.background import Delegate, Process
from goalgate.engine.agent.tools.base import Tool, ToolContext, run_call
from goalgate.engine.agent.tools.files import Edit, Read, Write
from goalgate.engine.agent.tools.search import Search
from goalgate.engine.agent.tools.shell import RunShell
from goalgate.engine.agent.transcript import Transcript
from goalgate.engine.models.client import Model
from goalgate.engine.models.messages import Message, Request, ToolCall
from goalgate.engine.sessions.journal import Journal
from goalgate.engine.text import cut_middle, without_thinking
from goalgate.protocol.events import DeltaEvent, MessageEvent, Source, ToolEvent

MAX_MODEL_CALLS = 100
MAX_IDENTICAL_CALLS = 5
DELEGATE_TOOLS: tuple[type[Tool], ...] = (Read, Write, Edit, Search, RunShell)
TOOLS: tuple[type[Tool], ...] = (*DELEGATE_TOOLS, Process, Delegate)
_SHOWN_OUTPUT = 2000
_SUBJECTS = ("command", "pattern", "path", "task", "action", "id")


class BuiltInWorker:
    def __init__(
        self,
        journal: Journal,
        model: Callable[[], Model],
        tools: Callable[[], ToolContext],
        offered: tuple[type[Tool], ...] = TOOLS,
    ) -> None:
        self._offered = offered
        self._journal = journal
        self._model = model
        self._tools = tools
        self._transcript: Transcript | None = None

    def rest(self) -> None:
        self._transcript = None

    async def take_turn(self, prompt: Callable[[], str], source: Source) -> str:
        context = self._tools()
        transcript = self._transcript or await Transcript.load(self._journal.record.id, self._journal.store)
        self._transcript = transcript
        if not (text := prompt()):
            return ""
        if not transcript.messages:
            tools = tuple(tool.specification() for tool in self._offered)
            transcript.append(Message(role="system", text=system_prompt(context.workspace), tools=tools))
        transcript.append(Message(role="user", text=text))
        self._journal.emit(MessageEvent(role="user", source=source, text=text))
        try:
            return await self._work(transcript, self._model(), context)
        finally:
            transcript.answer_open_calls()

    async def _work(self, transcript: Transcript, model: Model, context: ToolContext) -> str:
        previous, repeats = None, 0
        for _ in range(MAX_MODEL_CALLS):
            await self._journal.commit()
            completion = await model.complete(
                Request(transcript.messages), lambda text: self._journal.emit(DeltaEvent(text=text))
            )
            reply = completion.message
            transcript.append(reply)
            if reply.text:
                self._journal.emit(MessageEvent(role="assistant", source="worker", text=reply.text))
            if completion.cut_off:
                self._journal.notice("The model's reply was cut off at its output limit.")
            if not reply.tool_calls:
                return without_thinking(reply.text)
            for call in reply.tool_calls:
                await self._call(call, transcript, context)
                signature = (call.name, call.parsed_arguments())
                previous, repeats = signature, repeats + 1 if signature == previous else 1
                if repeats >= MAX_IDENTICAL_CALLS:
                    return self._end_early(f"{MAX_IDENTICAL_CALLS} identical tool calls in a row")
        return self._end_early(f"{MAX_MODEL_CALLS} model calls")

    async def _call(self, call: ToolCall, transcript: Transcript, context: ToolContext) -> None:
        arguments = call.parsed_arguments() or {}
        subject = " ".join(str(arguments[name]) for name in _SUBJECTS if arguments.get(name))
        event = ToolEvent(call_id=call.id, name=call.name, subject=subject, status="started")
        self._journal.emit(event.model_copy(update={"arguments": arguments}))
        event.status = "failed"
        try:
            await self._journal.commit()
            result = await run_call(call, self._offered, context)
            transcript.append(result)
            event.status = "failed" if result.failed else "finished"
            event.output = cut_middle(result.text, _SHOWN_OUTPUT)
        finally:
            self._journal.emit(event)

    def _end_early(self, limit: str) -> str:
        notice = f"Goalgate ended the turn after {limit}."
        self._journal.notice(notice)
        return f"({notice} The worker gave no final reply.)"
