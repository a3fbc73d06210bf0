"""Tools from MCP servers, for the worker and for the judge."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.paths import SUPPORT_FOLDER
from support.rig import DONE, Hold, eventually, is_gone

SERVER = str(SUPPORT_FOLDER / "mcp_server.py")
STDIO = f'command = "{sys.executable}"\nargs = ["{SERVER}"]\nstartup_timeout = "1m"\n'
PNG = base64.b64encode(b"\x89PNG pixels").decode()


def offered(rig, role="worker"):
    tools = [tool.get("function", tool)["name"] for tool in rig.requests(role)[-1]["tools"]]
    return [name for name in tools if name.startswith("mcp__")]


def identify(rig):
    """Its name holds dots, which providers refuse."""

    def step():
        names = (tool["function"]["name"] for tool in rig.model.asking().body["tools"])
        return call(next(name for name in names if "__who_am_i_" in name))

    return step


@pytest.fixture
def http_server(own_rig):
    with subprocess.Popen([sys.executable, SERVER, "http", own_rig.outside / "port"]) as process:
        try:
            yield f"http://127.0.0.1:{own_rig.pid_from('port')}/mcp"
        finally:
            process.kill()


def test_the_sdk_is_loaded_only_for_a_server(own_rig):
    own_rig.put("site/mcp.py", f"open('{own_rig.outside}/loaded', 'w').close()")
    own_rig.use_tools(call("shell", command="true"), PYTHONPATH=str(own_rig.workspace / "site"))
    assert not (own_rig.outside / "loaded").exists()
    own_rig.configure(f"[mcp.calc]\n{STDIO}")
    own_rig.use_tools(call("shell", command="true"))
    assert (own_rig.outside / "loaded").exists()


def test_a_server_that_dies_costs_one_call_and_none_outlives_its_session(own_rig):
    own_rig.configure(f'[mcp.calc]\n{STDIO}env = {{TOKEN = "${{MY_TOKEN}}"}}\n')
    steps = [
        call("mcp__calc__refuse"),
        identify(own_rig),
        call("mcp__calc__die"),
        identify(own_rig),
        call("mcp__calc__nope"),
    ]
    refused, before, died, after, unknown = own_rig.use_tools(*steps, MY_TOKEN="s3cret")
    assert "No such row" in refused
    assert "Segmentation fault" in died
    assert "has the tool" in unknown
    assert before != after
    pid, token = after.split()
    assert token == "s3cret"
    own_rig.clients[0].kill()
    eventually(lambda: is_gone(int(pid)))


def test_an_editor_brings_servers_over_both_transports_and_their_tools_need_approval(own_rig, http_server):
    own_rig.model.worker += [identify(own_rig), call("mcp__local__add", a=1, b=1), Say("Done.")]
    servers = [
        {
            "type": "http",
            "name": "web",
            "url": http_server,
            "headers": [{"name": "X-Token", "value": "t0ken"}],
        },
        {"name": "local", "command": sys.executable, "args": [SERVER], "env": []},
    ]
    client = own_rig.acp(GOALGATE_MODE="edits").new(servers)
    client.choices += ["allow_once", "reject_once"]
    client.prompt("Go")
    asked = [frame["params"]["toolCall"]["title"] for frame in client.sent("session/request_permission")]
    assert asked == ["call web who.am.i", "call local add"]
    identity, denied = own_rig.tool_results()
    assert identity.endswith(" t0ken")
    assert "denied" in denied


def test_slow_and_dead_servers_cost_only_their_own_tools(timed_rig):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        timed_rig.configure(f"""
            [mcp.absent]
            command = "no-such-server"
            [mcp.crashes]
            command = "sh"
            args = ["-c", "echo bad licence >&2"]
            [mcp.down]
            url = "http://127.0.0.1:{unheard.getsockname()[1]}/mcp?key=s3cret"
            [mcp.unset]
            url = "${{NOWHERE}}"
            [mcp.slow]
            command = "sh"
            args = ["-c", "echo $$ > {timed_rig.outside}/pid; exec sleep 600"]
            [mcp.calc]
            {STDIO}
            tools = ["add", "hang", "ad"]
            timeout = "30s"
        """)
        timed_rig.model.worker += [call("mcp__calc__hang"), call("mcp__calc__add", a=1, b=2), Say("Done.")]
        client = timed_rig.session()
        running = client.start("Go")
        client.event("notice", lambda event: "unset" in event["text"])
    pid = timed_rig.pid_from("pid")
    timed_rig.clock.advance(10)
    timed_rig.clock.expire(30)
    assert client.answer(running)["text"] == "Done."
    assert offered(timed_rig) == ["mcp__calc__add", "mcp__calc__hang"]
    assert timed_rig.tool_results() == ["Error: The MCP server calc did not answer within 30s.", "3"]
    notices = [event["text"] for event in client.of_type("notice")]
    causes = [
        "no-such-server",
        "bad licence",
        "down failed",
        "NOWHERE is not set",
        "within 10s",
        "no tool ad.",
    ]
    assert [cause for cause, notice in zip(causes, notices, strict=True) if cause not in notice] == []
    assert "s3cret" not in str(notices)
    eventually(lambda: is_gone(pid))


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_judge_has_only_the_named_tools_and_sees_their_images(own_rig, provider):
    own_rig.configure(f'[mcp.eyes]\n{STDIO}tools = []\njudge_tools = ["picture"]\n')
    own_rig.model.worker.append(Say("Done."))
    own_rig.model.judge += [
        Say(calls=[("mcp__eyes__picture", {}), ("mcp__eyes__add", {"a": 1, "b": 1})]),
        DONE,
    ]
    client = own_rig.session(GOALGATE_MODE="ask", **own_rig.model.environment(provider))
    assert client.goal("/goal Make it pretty")["status"] == "done"
    assert (offered(own_rig), offered(own_rig, "judge")) == ([], ["mcp__eyes__picture"])
    messages = own_rig.requests("judge")[-1]["messages"]
    assert "No MCP server of this session has the tool" in json.dumps(messages)
    if provider == "openai":
        assert [message["role"] for message in messages[-3:]] == ["tool", "tool", "user"]
        assert messages[-1]["content"][1]["image_url"]["url"] == f"data:image/png;base64,{PNG}"
    else:
        image = messages[-1]["content"][0]["content"][-1]
        assert image == {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": PNG},
        }


def test_branches_at_the_top_of_a_schema_move_to_where_providers_take_them(own_rig):
    number, text = {"type": "integer"}, {"type": "string"}
    branches = [{"properties": {"b": form}, "required": ["b"]} for form in (number, text)]
    schema = {"type": "object", "properties": {"a": number}, "oneOf": branches}
    arguments = json.dumps([SERVER, "branches", json.dumps(schema)])
    own_rig.configure(
        f'[mcp.calc]\ncommand = "{sys.executable}"\nargs = {arguments}\nstartup_timeout = "1m"\n'
    )
    assert own_rig.use_tools(call("mcp__calc__add", a=1, b=2)) == ["3"]
    [tool] = [
        t["function"] for t in own_rig.requests()[0]["tools"] if t["function"]["name"] == "mcp__calc__add"
    ]
    assert tool["parameters"] == {
        "type": "object",
        "properties": {"a": number, "b": {"anyOf": [number, text]}},
    }
    assert json.dumps(branches) in tool["description"]


REFUSED_SCHEMA = """
from typing import Annotated
from mcp.server.mcpserver import MCPServer
from pydantic import Field, WithJsonSchema

Rows = Annotated[list, WithJsonSchema({"type": "array"})]
server = MCPServer("rows")

@server.tool()
def first(rows: Rows, top: int = Field(validation_alias="$top")):
    return str(rows[:top])

server.run()
"""


def test_a_schema_that_providers_refuse_is_offered_in_a_form_that_they_take(own_rig):
    own_rig.configure(f"[mcp.rows]\n{STDIO.replace(SERVER, str(own_rig.put('rows.py', REFUSED_SCHEMA)))}")
    properties = {}

    def first():
        tools = {tool["function"]["name"]: tool["function"] for tool in own_rig.model.asking().body["tools"]}
        properties.update(tools["mcp__rows__first"]["parameters"]["properties"])
        return call("mcp__rows__first", **dict(zip(properties, [[7, 8, 9], 2], strict=True)))

    assert own_rig.use_tools(first) == ["[7, 8]"]
    assert (properties["rows"]["items"], "$top" in properties) == ({}, False)


def test_a_server_with_no_command_is_refused_by_name(own_rig):
    own_rig.configure('[mcp.calc]\nargs = ["x"]\n')
    with pytest.raises(RpcError, match=r"mcp\.calc: needs either `command` or `url`"):
        own_rig.session()


def test_a_frozen_server_is_started_again(timed_rig):
    rig = timed_rig
    rig.configure(f'[mcp.calc]\n{STDIO}timeout = "30s"\n')
    add = call("mcp__calc__add", a=1, b=2)
    rig.model.worker += [identify(rig), hold := Hold(add), add, Say("Done.")]
    client = rig.session()
    running = client.start("Go")
    hold.reached()
    os.kill(pid := int(rig.tool_results()[0].split()[0]), signal.SIGSTOP)
    hold.release()
    rig.clock.expire(30)
    rig.clock.expire(5)
    client.answer(running)
    assert ("starts it again" in rig.tool_results()[1], rig.tool_results()[2]) == (True, "3")
    eventually(lambda: is_gone(pid))


def test_a_blob_of_text_reaches_the_model(own_rig):
    own_rig.configure("[mcp.calc]\n" + STDIO.replace('"]', '", "blobs"]'))
    kinds = {
        "text/plain": "utf-8",
        "text/csv; charset=latin-1": "latin-1",
        "application/json": "utf-8",
        "": "utf-8",
    }
    kinds["application/zip"] = "utf-16"
    steps = [call("mcp__calc__attachment", text="café", kind=kind, encoding=kinds[kind]) for kind in kinds]
    *texts, binary = own_rig.use_tools(*steps)
    assert (texts, "left out" in binary) == (["café"] * 4, True)
