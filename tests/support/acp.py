"""A test's end of a real `goalgate acp` process. Its frames are checked against the published schema."""

import functools
import json
from pathlib import Path

from jsonschema import Draft202012Validator

from support.client import Client

SCHEMA_FILE = Path(__file__).parents[1] / "fixtures/acp/schema.json"


@functools.cache
def _validator(method, is_response):
    """By method, because the schema's top level lets any frame pass as an extension."""
    definitions = json.loads(SCHEMA_FILE.read_text())["$defs"]
    [name] = [
        name
        for name, definition in definitions.items()
        if (name == method or definition.get("x-method") == method)
        and name.endswith("Response") == is_response
    ]
    return Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"})


def check_frames(frames, asked):
    """`asked` gives the method of each request that the frames may answer."""
    for frame in frames:
        assert frame["jsonrpc"] == "2.0"
        method = frame.get("method") or asked.get(frame["id"])
        if "error" in frame:
            _validator("Error", False).validate(frame["error"])
        elif not method.startswith("_"):
            _validator(method, "result" in frame).validate(frame.get("result", frame.get("params")))


def declaring(rig, capabilities, interactive=False, **environment):
    """A client of the rig that declares more than `fs`."""
    client = AcpClient(rig.workspace, rig.environment | environment, interactive, False, capabilities)
    rig.clients.append(client)
    return client


class AcpClient(Client):
    dialect = "acp"
    prefix = ""

    def __init__(self, cwd, environment, interactive, fs, capabilities=None):
        self.cwd = str(cwd)
        self.frames = []
        self.asked = {}
        self.choices = []  # answers to permission requests; with none left, a request stays open
        self.buffers = {}  # unsaved texts, by path
        self.saves = True
        super().__init__(cwd, environment, interactive)
        files = {"readTextFile": fs, "writeTextFile": fs}
        declared = {"fs": files, **(capabilities or {})}
        self.welcome = self.call("initialize", protocolVersion=1, clientCapabilities=declared)

    def write(self, **message):
        if "method" in message and "id" in message:
            self.asked[message["id"]] = message["method"]
        super().write(**message)

    def _take(self, message):
        self.frames.append(message)
        params = message.get("params", {})
        match message.get("method"):
            case "session/update" | "$/cancel_request":
                pass
            case "session/request_permission":
                if self.choices:
                    self.choose(message, self.choices.pop(0))
            case "fs/read_text_file":
                self._read_file(message["id"], Path(params["path"]))
            case "fs/write_text_file":
                self.buffers[params["path"]] = params["content"]
                if self.saves:
                    Path(params["path"]).write_bytes(self.buffers.pop(params["path"]).encode())
                self.write(id=message["id"], result={})
            case _:
                super()._take(message)

    def _read_file(self, request_id, path):
        if str(path) in self.buffers or path.exists():  # as editors do, it hides a BOM and CRLF
            self.write(
                id=request_id, result={"content": self.buffers.get(str(path)) or path.read_text("utf-8-sig")}
            )
        else:
            self.write(id=request_id, error={"code": -32002, "message": "Resource not found"})

    def choose(self, request, kind):
        option = next(option for option in request["params"]["options"] if option["kind"] == kind)
        self.write(
            id=request["id"], result={"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        )

    def new(self, servers=()):
        self.made = self.call("session/new", cwd=self.cwd, mcpServers=list(servers))
        self.session_id = self.made["sessionId"]
        return self

    def load(self, session_id):
        self.session_id = session_id
        return self.call("session/load", sessionId=session_id, cwd=self.cwd, mcpServers=[])

    def start(self, *blocks):
        prompt = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        return self.request("session/prompt", sessionId=self.session_id, prompt=prompt)

    def stop_reason(self, request_id):
        return self.answer(request_id)["stopReason"]

    def prompt(self, *blocks):
        """Return what the agent said."""
        start = len(self.frames)
        assert self.stop_reason(self.start(*blocks)) == "end_turn"
        return self.said(start)

    def cancel(self):
        self.write(method="session/cancel", params={"sessionId": self.session_id})

    def state(self):
        return self.call("_goalgate/session/state", sessionId=self.session_id)

    def sent(self, method):
        return [frame for frame in self.frames if frame.get("method") == method]

    def updates(self, kind=None, start=0):
        all_ = [f["params"]["update"] for f in self.frames[start:] if f.get("method") == "session/update"]
        # On a busy machine any work may be slow enough to show.
        steady = [update for update in all_ if not update.get("toolCallId", "").startswith("progress-")]
        return [update for update in steady if kind in (None, update["sessionUpdate"])]

    def progress(self):
        """The last status of the slow work with each title."""
        calls = {}
        for update in (frame["params"]["update"] for frame in self.sent("session/update")):
            if update.get("toolCallId", "").startswith("progress-"):
                calls[update["toolCallId"]] = calls.get(update["toolCallId"], {}) | update
        return {call["title"]: call["status"] for call in calls.values()}

    def said(self, start=0, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.updates(kind, start))

    def calls(self):
        """Each tool call as an editor ends up showing it."""
        calls = {}
        for update in self.updates():
            if update["sessionUpdate"] == "tool_call":
                assert update["toolCallId"] not in calls
                calls[update["toolCallId"]] = dict(update)
            elif update["sessionUpdate"] == "tool_call_update":
                calls[update["toolCallId"]] |= update
        return list(calls.values())

    def plan(self):
        return [(entry["content"], entry["status"]) for entry in self.updates("plan")[-1]["entries"]]

    def until(self, condition):
        return self._wait(condition)

    def is_open(self, request_id):
        self.state()  # whatever was due before this has come by now
        return request_id not in self._answers
