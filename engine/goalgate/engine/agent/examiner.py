"""Have a model write tests from a goal's text, in a throwaway checkout that the worker never sees."""

from dataclasses import replace
from functools import partial

from goalgate.engine.agent.consult import json_objects
from goalgate.engine.agent.side_conversation import SideConversation
from goalgate.engine.agent.tools.base import PermissionRequest, Tool, ToolContext, ToolSchema, run_call
from goalgate.engine.agent.tools.files import Edit, Read, Write
from goalgate.engine.agent.tools.search import Search
from goalgate.engine.agent.tools.shell import RunShell
from goalgate.engine.models.client import Model
from goalgate.engine.models.messages import Message
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.text import without_thinking

_SYSTEM = """\
You are an examiner. A coding agent will be given the goal below, and you write the tests that decide \
whether it has met it. You work in a copy of the repository as it is before that work. The agent never sees \
your tests.

- Look at the code and at its present tests, and use the same runner.
- Put your tests in new files, named as tests. Do not change the source: such changes are thrown away.
- Test what the criteria ask for, with the edge cases that they imply, and with values that no test has.
- Any correct solution must pass. Rely only on names and behaviour that exist or that the criteria state.
- Run your tests. They must fail now because the goal is not met, and not because of a mistake of yours.

Then call `exam` with one shell command that runs just your tests, from the present folder."""
_TOOLS: tuple[type[Tool], ...] = (Read, Search, Write, Edit, RunShell)
_MOST_MODEL_CALLS = 40


class ExamTool(ToolSchema):
    """Hand in the exam. The command must exit with 0 only once the goal is met."""

    name = "exam"
    command: str


async def ask_for_exam(model: Model, context: ToolContext, task: str) -> str | None:
    """Return its command. The mode decides on the examiner's commands, and its copy is its own to change."""

    async def permit(request: PermissionRequest) -> None:
        if request.action == "shell":
            await context.permit(request)
        elif request.outside:
            raise ToolFailed(f"{request.subject} is outside your copy of the repository.")

    await model.prepare()
    own = replace(context, permit=permit).within(model.window)
    offered = (*(tool.specification() for tool in _TOOLS), ExamTool.specification())
    opening = [Message(role="system", text=_SYSTEM, tools=offered), Message(role="user", text=task)]
    run = partial(run_call, tools=_TOOLS, context=own)
    reply = (
        await SideConversation(model, lambda: opening, run, ExamTool.name).to_its_end(_MOST_MODEL_CALLS)
    ).message
    answers = [call.arguments for call in reply.tool_calls if call.name == ExamTool.name]
    commands = (
        found.get("command") for found in json_objects("\n".join(answers) or without_thinking(reply.text))
    )
    return next(
        (one.strip() for one in commands if isinstance(one, str) and one.strip() and "\0" not in one), None
    )
