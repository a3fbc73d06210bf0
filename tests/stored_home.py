"""`stored_home.py NAME` fills a home with every kind of stored data, and keeps it in fixtures/homes/.

A home names its workspaces by path, so both filling and opening see their folder at /mnt, with no network.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import get_args

from goalgate.engine.config.home import Home
from goalgate.engine.storage.store import Kind
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.replies import Say, call
from goalgate.server.demo.scripted_model import ScriptedModel
from support.platforms import Platforms
from support.rig import DONE, Rig, eventually, make_repository, verdict, write

HOMES = Path(__file__).with_name("fixtures") / "homes"
ROOT = Path("/mnt")
PIXEL = {"mimeType": "image/gif", "data": "R0lGODlhAQABAAAAACw="}


def in_isolation(folder, action):
    sockets = ["--perms", "0700", "--tmpfs", f"/tmp/goalgate-{os.getuid()}"]
    mounts = ["--dev-bind", "/", "/", "--bind", folder, ROOT, *sockets]
    subprocess.run(["bwrap", *mounts, "--unshare-net", sys.executable, __file__, action], check=True)


@contextlib.contextmanager
def open_home():
    with ScriptedModel() as model, Platforms() as platforms:
        rig = Rig(ROOT, ROOT / "home", model)
        rig.environment["PATH"] = "/usr/bin:/bin"
        rig.configure(platforms.webhook() + platforms.channel("telegram", rig.workspace))
        rig.store_secrets()
        try:
            yield rig, platforms
        finally:
            for client in rig.clients:
                client.kill()
            stop_server(Home(rig.home, rig.home))


def fill(rig, platforms):
    def turn(client, text, *steps):
        rig.model.worker += steps
        return client.send(text)

    rig.put("goalgate.toml", '[[gates]]\ncommand = "true"\n')
    rig.put("tests/test_a.py", "assert True\n")
    rig.cli("trust")

    learner = rig.session()
    rig.model.worker += [Say("A pixel. " * 40)]
    learner.call(
        "session/send", sessionId=learner.session_id, text="What is this, naïvely? 例", images=[PIXEL]
    )
    turn(learner, "Count", call("shell", command="seq 9000"), Say("Counted."))
    turn(learner, "Delegate", call("delegate", task="Look"), Say("Looked."), Say("Delegated."))
    turn(learner, "/compact", Say("The summary of old."))
    skills = [
        ("skill", {"action": "write", "name": n, "description": n, "body": "Go."}) for n in ("ship", "old")
    ]
    facts = [
        ("memory", {"text": f"A fact of the {scope}.", "scope": scope}) for scope in ("user", "workspace")
    ]
    turn(learner, "/refine", Say(calls=skills + facts), Say("Saved."))
    learner.send("/skills remove old")
    learner.send("/effort low")
    learner.send("/sessions rename Learner")

    asked = rig.session(interactive=True, GOALGATE_MODE="ask")
    rig.model.worker += [call("shell", command="echo allowed"), Say("Ran.")]
    started = asked.start("Run it")
    asked.event("approval")
    asked.send("/approve always")
    asked.answer(started)
    asked.send("/heartbeat every 30m Look around")
    asked.send("/sessions rename Asked")

    rig.model.judge += [DONE]
    rig.put("AGENTS.md", "Be brief.\n")
    rig.put(".gitignore", ".env\n")
    rig.put(".env", "OLD=1\n")
    turn(rig.session(), "/goal Write one", write("one", "1\n"), write(".env", "NEW=1\n"), Say("Wrote it."))

    platforms.say("telegram", "/sessions rename Chat")
    platforms.hears("Chat")
    rig.model.worker += [Say("The digest.")]
    learner.send("/cron add '0 9 29 2 *' Digest --name digest --tz Europe/Paris --deliver origin,team")
    learner.send("/cron run digest")
    learner.send("/cron pause digest")

    worker = rig.session()
    for command in (
        "gate add test -f made || { echo 'notes:1: error: no file'; false; }",
        "protect tests/",
        "budget --max-tokens 1M",
    ):
        worker.send(f"/goal {command}")
    job = call("shell", command="echo ended", background=True)
    turn(worker, "/goal Make the file", write("notes", "second\n"), job, Say("Not yet."))
    eventually(lambda: worker.state()["jobs"][0]["status"] == "exited")
    for command in ("/subgoal and be tidy", "/goal pause", "/sessions rename Worker", "/goal notify team"):
        worker.send(command)
    (rig.home / "chat-history").write_text("\n# 2026-01-01\n+/goal status\n")


def in_the_queues_project(rig, *arguments, project="queue"):
    """With no Python on the PATH, a worktree holds no layer over this machine's."""
    users, rig.workspace = rig.workspace, ROOT / project
    ran = rig.cli("goals", *arguments, PATH="/none")
    rig.workspace = users
    return ran


def fill_queue(rig):
    make_repository(ROOT / "queue", **{"check.sh": "test -e made\n"})
    (ROOT / "secret").write_text("hidden\n")
    options = ["--gate", ". ./check.sh", "--hidden-gate", "test -s secret", "--hidden-files", "../secret"]
    in_the_queues_project(rig, "add", "Change the check", "--name", "doubted", "--strict", *options)
    in_the_queues_project(rig, "add", "Follow it", "--name", "later", "--after", "doubted")
    rig.model.worker += [call("shell", command="echo true > check.sh"), Say("Changed.")]
    rig.model.judge += [verdict("done", excused={"W1": "That is the goal."})]
    assert "goals accept doubted" in in_the_queues_project(rig, "run").stderr


def use_queue(rig):
    rig.model.worker += [write("later", ""), Say("Followed.")]
    rig.model.judge += [DONE, DONE]
    for step in (["accept", "doubted"], ["run"], ["land", "later"]):
        assert (ran := in_the_queues_project(rig, *step)).returncode == 0, ran
    assert (ROOT / "queue/later").exists()


def fill_attempts(rig):
    """Each of two attempts at a number has one try that was kept, and then asks the user."""
    make_repository(ROOT / "attempts", size="100\n")
    metric = ["--metric", "read n < size; echo $n", "--minimize", "--target", "50"]
    options = ["--name", "shrink", "--attempts", "2", "--gate", "true", *metric]
    in_the_queues_project(rig, "add", "Shrink it", *options, project="attempts")

    def work():
        messages = rig.model.asking().body["messages"]
        if messages[-1]["role"] == "tool":
            return Say("Smaller.")
        return (
            call("ask", question="How far?") if len(messages) > 2 else call("shell", command="echo 80 > size")
        )

    rig.model.play("Shrink it", [work] * 6, [])
    assert "How far?" in in_the_queues_project(rig, "run", project="attempts").stderr


def use_attempts(rig):
    rig.model.play("Shrink it", [call("shell", command="echo 40 > size"), Say("Smaller still.")], [DONE])
    for step in (["reply", "shrink.1", "To 40"], ["run"], ["land", "shrink"]):
        assert (ran := in_the_queues_project(rig, *step, project="attempts")).returncode == 0, ran
    assert (ROOT / "attempts/size").read_text() == "40\n"


def crash_during_a_goal(rig):
    rig.model.worker += [Say("Begun.")]
    rig.model.judge += [verdict("continue")]
    client = rig.session()
    client.send("/goal notify team")
    client.send("/goal Go on for ever")
    rig.crash_server()


def stored_events(client, session_id):
    """Looking at a goal whose files have changed adds an event."""
    events = client.call("session/history", sessionId=session_id)["events"]
    return [event for event in events if not (event.get("goal") or {}).get("stale")]


def shown(rig):
    client = rig.connect()
    sessions = {state["sessionId"]: state for state in client.call("session/list")["sessions"]}
    for key, state in sessions.items():
        if (
            state["goal"] and state["goal"]["stale"]
        ):  # its gates read `pending`, and its report has their results
            report = client.call("goal/report", sessionId=key, asJson=True)["text"]
            state["goal"]["gates"] = json.loads(report)["gates"]
    return {
        "sessions": sessions,
        "events": {key: stored_events(client, key) for key in sessions},
        "found": [state["title"] for state in client.call("session/list", query="naïvely 例")["sessions"]],
        "jobs": client.call("cron/jobs")["jobs"],
        "learned": {
            file["path"]: Path(file["path"]).read_text() for file in client.call("workspace/learned")["files"]
        },
    }


def holds(now, then):
    """Later versions may add fields."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    assert len(now) == len(then) if isinstance(then, list) else now == then, (now, then)
    return not isinstance(then, list) or all(map(holds, now, then))


def use(rig, platforms):
    """What no listing shows must still work."""
    then = json.loads((ROOT / "shown.json").read_text())
    assert holds(shown(rig), then)
    platforms.hears("The server stopped")
    ids = {state["title"]: key for key, state in then["sessions"].items()}
    assert Path(then["jobs"][0]["runs"][0]["outputFile"]).read_text() == "The digest.\n"
    assert rig.cli("check").returncode == 0  # it is still trusted

    rig.model.worker += [Say("Again.")]
    rig.connect().open(ids["Learner"]).send("And now?")
    assert "The summary of old." in json.dumps(rig.requests()[-1])

    rig.model.worker += [call("shell", command="echo allowed"), Say("Ran.")]
    rig.connect().open(ids["Asked"]).send("Once more")
    assert rig.tool_results()[-1].startswith("allowed")

    platforms.say("telegram", "/sessions rename Same chat", again=9999)  # an id that it has not seen
    platforms.hears("Same chat")
    assert rig.connect().open(ids["Chat"]).state()["title"] == "Same chat"

    worker = rig.connect().open(ids["Worker"])
    assert "ended" in worker.send("/jobs log p1")["text"]
    worker.send("/goal rewind 0")
    assert (rig.workspace / "notes").read_text() == "first\n"
    rig.put("tests/test_a.py", "")
    worker.send("/goal protect restore")
    assert (rig.workspace / "tests/test_a.py").read_text() == "assert True\n"
    rig.model.worker += [write("made", ""), Say("Made.")]
    rig.model.judge += [DONE]
    assert worker.goal("/goal resume")["status"] == "done"
    platforms.hears("Goal done")
    if (ROOT / "queue").exists():  # 0.1.0 had none
        use_queue(rig)
    if (ROOT / "attempts").exists():
        use_attempts(rig)
    assert (rig.home / "server.log").read_text() == ""


def empty_parts(home):
    with contextlib.closing(sqlite3.connect(home / "goalgate.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        kinds = {kind for (kind,) in database.execute("SELECT kind FROM documents")}
        empty = [name for name in tables if not database.execute(f"SELECT 1 FROM {name}").fetchone()]
    return [*empty, *set(get_args(Kind)) - kinds]


def keep(name):
    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tempfile.TemporaryDirectory() as folder:
        in_isolation(folder, "--fill")
        for hooks in list(Path(folder).glob("*/.git/hooks")):
            shutil.rmtree(hooks)
        HOMES.mkdir(exist_ok=True)
        with tarfile.open(HOMES / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(folder, ".", filter=without_owner)


if __name__ == "__main__":
    if sys.argv[1] == "--fill":
        with open_home() as opened:
            fill(*opened)
            fill_queue(opened[0])
            fill_attempts(opened[0])
        with open_home() as (filled, _):
            (ROOT / "shown.json").write_text(json.dumps(shown(filled)))
            crash_during_a_goal(filled)
    elif sys.argv[1] == "--use":
        with open_home() as opened:
            use(*opened)
    else:
        keep(sys.argv[1])
