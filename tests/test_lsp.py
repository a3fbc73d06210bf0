import asyncio
import json

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from goalgate.server.demo.replies import Say, call
from support.client import GOALGATE, PATIENCE
from support.rig import DONE, PYTEST


@pytest.fixture
async def editor(rig):
    """An editor that opened the workspace through a link."""
    client = pytest_lsp.make_test_lsp_client()
    client.folder = rig.outside / "linked"
    client.folder.symlink_to(rig.workspace)
    client.feature("goalgate/events")(lambda params: None)
    await client.start_io(GOALGATE, "lsp", env=rig.environment, cwd=rig.outside)
    params = types.InitializeParams(
        capabilities=pytest_lsp.client_capabilities("visual-studio-code"), root_uri=client.folder.as_uri()
    )
    client.initialized_with = await client.initialize_session(params)
    yield client
    await client.shutdown_session()
    await client.stop()


async def command(editor, name, **params):
    return await editor.workspace_execute_command_async(
        types.ExecuteCommandParams(f"goalgate.{name}", [params])
    )


async def test_a_gates_diagnostic_appears_and_clears(rig, editor):
    rig.put("test_sum.py", "def test_sum():\n    assert len('😀') == 2\n")
    rig.model.worker += [
        Say("Looks fine."),
        call("edit", path="test_sum.py", old="== 2", new="== 1"),
        Say("Fixed."),
    ]
    rig.model.judge += [DONE]
    uri = (editor.folder / "test_sum.py").as_uri()
    assert "goalgate.goal.gate.add" in editor.initialized_with.capabilities.execute_command_provider.commands

    await command(editor, "goal.gate.add", command=PYTEST)
    await command(editor, "goal.set", text="Fix the test")
    [diagnostic] = editor.diagnostics[uri]
    assert diagnostic.range == types.Range(types.Position(1, 4), types.Position(1, 25))
    assert diagnostic.message.startswith("test_sum: AssertionError: assert 1 == 2")

    assert (await command(editor, "goal.step"))["state"]["goal"]["status"] == "done"
    assert not editor.diagnostics[uri]


async def test_a_gate_that_fails_in_a_terminal_is_underlined_and_opens_no_session(rig, editor):
    published = asyncio.ensure_future(editor.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS))
    await asyncio.to_thread(rig.cli, "check", "--gate", "echo notes:1:3: wrong; false")
    await asyncio.wait_for(published, PATIENCE)
    [diagnostic] = editor.diagnostics[(editor.folder / "notes").as_uri()]
    assert (diagnostic.range.start, diagnostic.message) == (types.Position(0, 2), "wrong")
    assert (await editor.protocol.send_request_async("goalgate/session/list", {"cwd": "."})).sessions == []


async def test_removing_a_gate_clears_it_and_a_refusal_is_an_error(editor):
    uri = (editor.folder / "notes").as_uri()
    await command(editor, "goal.gate.add", command="echo notes:1: wrong; false")
    await command(editor, "goal.gate.run")
    assert editor.diagnostics[uri]
    await command(editor, "goal.gate.remove", number=1)
    assert not editor.diagnostics[uri]
    with pytest.raises(JsonRpcException, match="There is no gate 1"):
        await command(editor, "goal.gate.remove", number=1)


@pytest.mark.parametrize(("methods", "code"), [(["shutdown", "exit"], 0), (["exit"], 1)])
def test_exit_ends_only_that_connection(rig, methods, code):
    other = rig.session()
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}, "processId": None, "rootUri": None}}
    ]
    messages += [{"method": method, **({"id": 2} if method == "shutdown" else {})} for method in methods]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    result = rig.cli("lsp", stdin="".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies))
    assert (result.returncode, result.stderr, '"serverInfo"' in result.stdout) == (code, "", True)
    assert not other.state()["busy"]
