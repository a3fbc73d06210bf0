"""The built-in agent: a model in a loop with tools."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from anyio.to_thread import run_sync

from goalgate.engine.agent.compaction import Compactor
from goalgate.engine.agent.prompts import nested_instructions
from goalgate.engine.agent.reminders import Reminders
from goalgate.engine.agent.tools.aliases import canonical_tool_name, in_our_terms
from goalgate.engine.agent.tools.background import Delegate, Process
from goalgate.engine.agent.tools.base import PermissionRequest, Tool, ToolContext, read_call, run_call
from goalgate.engine.agent.tools.files import Edit, Read, Write
from goalgate.engine.agent.tools.goal import NEEDS_USER, Ask, RunGates
from goalgate.engine.agent.tools.learning import Remember, UseSkill
from goalgate.engine.agent.tools.patch import Patch
from goalgate.engine.agent.tools.restore import Restore
from goalgate.engine.agent.tools.search import Search
from goalgate.engine.agent.tools.shell import RunShell
from goalgate.engine.agent.transcript import Transcript, missing_results
from goalgate.engine.models.client import Model
from goalgate.engine.models.errors import Overflow
from goalgate.engine.models.messages import Completion, Message, Request, ToolCall, estimated_tokens
from goalgate.engine.state.journal import Journal
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import cut_middle, without_thinking
from goalgate.engine.workspace.instructions import nested_above
from goalgate.protocol.events import MessageEvent, ToolEvent
from goalgate.protocol.types import ContextUse, Location

MAX_MODEL_CALLS = 100
MAX_IDENTICAL_CALLS = 5
DELEGATE_TOOLS: tuple[type[Tool], ...] = (Read, Write, Edit, Patch, Search, RunShell)
TOOLS: tuple[type[Tool], ...] = (
    *DELEGATE_TOOLS,
    RunGates,
    Ask,
    Restore,
    Process,
    Delegate,
    Remember,
    UseSkill,
)
SHOWN_OUTPUT = 2000
NO_FINAL_REPLY = "The worker gave no final reply.)"
_AFTER_A_QUESTION = "Error: This was not run, because your question ended the turn."
_MOST_OVERFLOWS = 4
_SUBJECTS = ("command", "pattern", "path", "task", "action", "id", "url", "name", "text")


class ModelLoop:
    def __init__(
        self,
        journal: Journal,
        model: Model,
        compactor: Compactor,
        context: ToolContext,
        offered: tuple[type[Tool], ...] = TOOLS,
    ) -> None:
        self._journal = journal
        self._model = model
        self._compactor = compactor
        self._context = context
        self._offered = offered

    async def work(self, transcript: Transcript) -> str:
        previous, repeats, reminders = None, 0, Reminders(self._model.endpoint.facts)
        goal = self._context.goal
        for _ in range(MAX_MODEL_CALLS):
            completion = await self._complete(transcript, reminders.must_call)
            reminders.must_call = ()
            self._context.seen.undelivered.clear()
            reply = completion.message
            transcript.append(reply)
            if said := without_thinking(reply.text):
                self._journal.emit(MessageEvent(role="assistant", source="worker", text=said))
            if used := completion.usage.input_tokens + completion.usage.output_tokens:
                transcript.state.context = ContextUse(
                    used=used, size=self._model.endpoint.limits.context_window
                )
            if completion.cut_off:
                self._journal.notice("The model's reply was cut off at its output limit.")
            if not reply.tool_calls:
                if (goal and goal.has_steering) or reminders.remind(said, transcript):
                    continue
                return said
            transcript.state.iterations_unreviewed += 1
            for call in reply.tool_calls:
                ended = await self._call(call, transcript)
                if self._context.questions:
                    return self._end_with_question(transcript)
                reminders.has_read_a_file |= ended.kind == "read" and ended.status == "finished"
                reminders.has_changed_a_file |= ended.kind == "edit" and ended.status == "finished"
                signature = (call.name, call.parsed_arguments())
                previous, repeats = signature, repeats + 1 if signature == previous else 1
                if repeats >= MAX_IDENTICAL_CALLS:
                    return self._end_early(f"{MAX_IDENTICAL_CALLS} identical tool calls in a row")
        return self._end_early(f"{MAX_MODEL_CALLS} model calls")

    async def _complete(self, transcript: Transcript, must_call: tuple[str, ...]) -> Completion:
        state, overflows = transcript.state, 0
        await self._model.prepare()
        if self._compactor.asked or self._compactor.is_due(transcript.messages, state.undercount):
            await self._compact(transcript)
        while True:
            if self._context.goal and (steering := self._context.goal.take_steering()):
                transcript.append(steering)
            await self._journal.commit()
            try:
                request = Request(transcript.messages, must_call=must_call, own_tool_name=canonical_tool_name)
                completion = await self._model.complete(request, self._journal.emit)
            except Overflow:
                if (overflows := overflows + 1) > _MOST_OVERFLOWS or not await self._compact(transcript):
                    raise
            else:
                state.undercount = min(
                    max(completion.usage.input_tokens / estimated_tokens(transcript.messages), 1), 3
                )
                return completion

    async def _compact(self, transcript: Transcript) -> bool:
        if done := await self._compactor.compact(transcript, mid_turn=True):
            self._journal.notice(done, minor=True)
        return bool(done)

    async def _call(self, call: ToolCall, transcript: Transcript) -> ToolEvent:
        name, arguments = in_our_terms(call, self._context.workspace)
        # A call runs even if the session began with a model that was not offered that tool.
        listed = {name, *(tool["name"] for tool in transcript.messages[0].tools)}
        tools = [tool for tool in self._offered if tool.name in listed]
        paths = _paths(name, arguments, tools)
        event = self._describe(call.id, name, arguments or {}, paths)
        self._journal.emit(event.model_copy(update={"arguments": arguments or {}}))
        event.status = "failed"
        requests: list[PermissionRequest] = []
        running = AsyncExitStack()

        async def permit(request: PermissionRequest) -> None:
            requests.append(request)
            await self._context.permit(replace(request, call_id=call.id))
            # A wait for approval is no time in which the tool changes files.
            if request.diff and request.diff.new and not request.outside:
                await running.enter_async_context(self._context.guard.writing(request.subject))
            elif request.action != "read":
                await running.enter_async_context(self._context.guard.activity.during())

        context = replace(self._context, permit=permit, sees_images=self._model.endpoint.limits.images)
        context = context.within(self._model.window)
        try:
            await self._journal.commit()
            instructions = (
                await run_sync(_instructions_due, paths, context, transcript.messages) if paths else []
            )
            async with running:
                result = await run_call(call, tools, context)
            transcript.append(result.but(text="\n\n".join([result.text, *instructions])))
            event.output = cut_middle(result.text, SHOWN_OUTPUT)
            if not result.failed:
                event.status, event.diffs = (
                    "finished",
                    tuple(filter(None, map(PermissionRequest.shown_diff, requests))),
                )
        finally:
            self._journal.emit(event)
        return event

    def _describe(self, call_id: str, name: str, arguments: dict[str, Any], paths: list[str]) -> ToolEvent:
        subject = " ".join([str(arguments[key]) for key in _SUBJECTS if arguments.get(key)] or paths)
        kind = next((tool.kind for tool in self._offered if tool.name == name), "other")
        line = offset if isinstance(offset := arguments.get("offset"), int) and 0 < offset < 2**31 else None
        locations = tuple(Location(path=str(self._context.workspace / path), line=line) for path in paths)
        return ToolEvent(
            call_id=call_id, name=name, subject=subject, status="started", kind=kind, locations=locations
        )

    def _end_with_question(self, transcript: Transcript) -> str:
        question = self._context.questions.pop()
        for result in missing_results(transcript.messages, _AFTER_A_QUESTION):
            transcript.append(result)
        self._journal.emit(MessageEvent(role="assistant", source="worker", text=question))
        return f"{NEEDS_USER} {question}" if self._context.goal else question

    def _end_early(self, limit: str) -> str:
        notice = f"Goalgate ended the turn after {limit}."
        self._journal.notice(notice)
        return f"({notice} {NO_FINAL_REPLY}"


def specifications(tools: Sequence[type[Tool]], model: str) -> list[dict[str, Any]]:
    """Return those of the tools that a model of this name is offered."""
    return [tool.specification() for tool in tools if tool.is_offered_to(model)]


def _paths(name: str, arguments: dict[str, Any] | None, tools: Sequence[type[Tool]]) -> list[str]:
    try:
        return [path for path in read_call(name, arguments, tools).paths() if "\0" not in path]
    except ToolFailed:
        return []


def _instructions_due(paths: list[str], context: ToolContext, messages: Sequence[Message]) -> list[str]:
    """Return the nested instructions for these files, unless the conversation still holds them."""
    sandbox = context.shell.sandbox
    try:
        visible = [real for real in map(context.resolve, paths) if not (sandbox and sandbox.hides(real))]
        found = nested_above(visible, context.workspace)
    except OSError:  # the call itself will say what is wrong with the path
        return []
    texts = (redacted(nested_instructions(one, context.result_limit // 2)) for one in found)
    return [text for text in texts if not any(text in m.text for m in messages if m.role == "tool")]
