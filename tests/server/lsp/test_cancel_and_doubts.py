"""Cancelling a request, and doubts as diagnostics."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from goalgate.server.demo.replies import Say, call
from support.rig import DONE, PYTEST, Hold, eventually, is_gone, verdict

CANCELLED = -32800


def request(editor, command, **params):
    asked = types.ExecuteCommandParams(f"goalgate.{command}", [params], work_done_token="mine")
    return asyncio.ensure_future(
        editor.client.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, asked, msg_id="asked")
    )


def by_id(editor):
    editor.client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("asked"))


def by_token(editor):
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams("mine"))


@pytest.mark.parametrize("cancel", [by_id, by_token])
async def test_a_cancelled_check_ends_its_gate(rig, open_editor, cancel):
    editor = await open_editor()
    pending = request(editor, "check", gates=[{"command": f"echo $$ > {rig.outside}/pid; exec sleep 600"}])
    pid = await asyncio.to_thread(rig.pid_from, "pid")
    cancel(editor)
    with pytest.raises(JsonRpcException) as refusal:
        await pending
    assert refusal.value.code == CANCELLED
    await asyncio.to_thread(eventually, lambda: is_gone(pid))


async def test_a_cancelled_goal_pauses_and_a_late_cancel_does_nothing(rig, open_editor):
    rig.model.worker += [hold := Hold()]
    editor = await open_editor("--interactive")
    pending = request(editor, "goal.set", text="Go")
    await asyncio.to_thread(hold.reached)
    by_id(editor)
    with pytest.raises(JsonRpcException, match="cancelled"):
        await pending
    by_id(editor)
    assert (await editor.settle())[0].goal.status == "paused"
    await asyncio.to_thread(
        eventually,
        lambda: not rig.connect().call("session/list", running=True, cwd=str(rig.workspace))["sessions"],
    )
    hold.release()


async def test_a_doubt_is_underlined_until_it_is_accepted(rig, open_editor):
    rig.put("lib.py", "x = 1\n")
    rig.put("test_lib.py", "import lib\n\n\ndef test_x():\n    assert lib.x == 2\n")
    rig.model.worker += [call("shell", command="sed -i s/2/1/ test_lib.py"), Say("Changed.")]
    rig.model.judge += [verdict("done", excused={"W1": "It is called for."}), DONE]
    await asyncio.to_thread(rig.cli, "run", "Expect one", "--gate", PYTEST, "--strict")
    editor = await open_editor("--interactive")
    await editor.until(lambda: editor.client.diagnostics.get(editor.uri("test_lib.py")))
    [doubt] = await editor.diagnostics("test_lib.py")
    assert (doubt.range.start.line, doubt.severity, doubt.message[:4]) == (
        3,
        types.DiagnosticSeverity.Warning,
        "W1: ",
    )
    place = types.TextDocumentIdentifier(editor.uri("test_lib.py"))
    asked = types.CodeActionParams(place, doubt.range, types.CodeActionContext([doubt]))
    [action] = await editor.client.text_document_code_action_async(asked)
    assert action.title == "Accept the doubt W1"
    await editor.command(action.command, *action.arguments)
    assert await editor.diagnostics("test_lib.py") == []
    assert (await editor.settle())[0].goal.status == "done"
