"""An ACP agent that follows a script: `scripted_agent.py FOLDER`.

Each prompt takes the first list of steps from FOLDER/script.json. Every frame that it gets is added to
FOLDER/frames. It uses no SDK, so that it shares no mistake with the code under test.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
session = "session-1" if "--same-id" in sys.argv else f"session-{os.getpid()}"
ids = itertools.count()
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


def note(**entry):
    with (folder / "frames").open("a") as file:
        print(json.dumps({"pid": os.getpid(), **entry}), file=file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    message = json.loads(sys.stdin.readline() or sys.exit())
    note(frame=message)
    return message


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def ask(method, **params):
    request_id = f"{os.getpid()}-{next(ids)}"
    note(asked=[request_id, method])
    send(id=request_id, method=method, params={"sessionId": session, **params})
    while receive().get("id") != request_id:
        pass


def take_turn():
    steps, *later = json.loads((folder / "script.json").read_text())
    (folder / "script.json").write_text(json.dumps(later))
    for step in steps:
        match step:
            case str():
                update("agent_message_chunk", content={"type": "text", "text": step})
            case ["update", kind, fields]:
                update(kind, **fields)
            case ["permission", call]:
                ask("session/request_permission", toolCall=call, options=OPTIONS)
            case ["ask", method, params]:
                ask(method, **params)
            case ["run", command]:
                subprocess.run(command, shell=True)
            case ["await cancel"]:
                while receive().get("method") != "session/cancel":
                    pass
                return {"result": {"stopReason": "cancelled"}}
            case ["hang"]:
                time.sleep(600)
            case ["exit", code]:
                sys.exit(code)
            case ["answer", answer]:
                return answer
    return {"result": {"stopReason": "end_turn"}}


while True:
    request = receive()
    match request.get("method"):
        case "initialize":
            capabilities = {"loadSession": "--loads" in sys.argv, "promptCapabilities": {"image": True}}
            send(id=request["id"], result={"protocolVersion": 1, "agentCapabilities": capabilities})
        case "session/new":
            modes = [{"id": name, "name": name} for name in ("auto", "default")]
            send(
                id=request["id"],
                result={"sessionId": session, "modes": {"currentModeId": "auto", "availableModes": modes}},
            )
        case "session/set_mode":
            send(id=request["id"], result={})
        case "session/load" if "--forgets" in sys.argv:
            send(id=request["id"], error={"code": -32002, "message": "No such session"})
        case "session/load":
            session = request["params"]["sessionId"]
            update("agent_message_chunk", content={"type": "text", "text": "A replayed message."})
            send(id=request["id"], result={})
        case "session/prompt":
            send(id=request["id"], **take_turn())
