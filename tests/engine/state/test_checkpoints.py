"""Checkpoints, rewinds and the report."""

import json
import os
import stat

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.rig import DONE, Hold, git, verdict, write
from support.suites import FIX, set_up, start, turns

WRECK = """
printf other > dos.txt; chmod 644 run.sh private; chmod 600 notes; rm link; mkdir link; echo x > link/file
rm -r folder; ln -s .. folder; rm "$(printf 'caf\\351')"; mkdir -p new/deep; echo x > new/deep/file
echo changed > kept.log; git add -A
git -c user.name=W -c user.email=w@example.invalid stash -q; git stash apply -q
"""


def picture(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(parent, name) for name in files + folders):
            mode = os.lstat(path).st_mode
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[path] = mode, file.read()
            else:
                found[path] = os.readlink(path) if stat.S_ISLNK(mode) else "folder"
    return found


def test_a_rewind_is_exact_after_a_gc_and_can_be_undone(rig):
    rig.put(".gitignore", "*.log\n")
    rig.put(".gitattributes", "* text=auto\n")
    rig.put("dos.txt", b"\xef\xbb\xbfone\r\ntwo\r\n")
    rig.put("run.sh", "true").chmod(0o750)
    rig.put("private", "key").chmod(0o600)
    rig.put("folder/inner", b"\0\xff")
    rig.put(os.fsdecode(b"caf\xe9"), "latin")
    (rig.workspace / "link").symlink_to("nowhere")
    git(rig.workspace, "add", "dos.txt")
    before = picture(rig.workspace)
    turns(rig, WRECK, "true")
    client = rig.session()
    start(client, "false")
    rig.put("mine", "typed after the turn")
    wrecked = picture(rig.workspace)
    git(rig.workspace, "gc", "-q", "--prune=now")
    repository = picture(rig.workspace / ".git")
    said = client.send("/goal rewind 0")["text"]
    log = str(rig.workspace / "kept.log")
    assert picture(rig.workspace) == before | {log: wrecked[log]}
    assert picture(rig.workspace / ".git") == repository
    assert "/goal rewind 2 undoes" in said
    assert "Removed: folder, link/file, mine, new/deep/file" in said
    client.send("/goal rewind 2")
    assert picture(rig.workspace) == wrecked
    client.send("/goal step")
    assert "rewound the workspace to checkpoint 2" in rig.requests()[2]["messages"][-1]["content"]


def test_a_rewind_leaves_files_that_are_ignored_then_or_now(rig):
    rig.put(".gitignore", ".env\n")
    rig.put(".env", "secret")
    turns(rig, "echo draft > .gitignore; echo changed > draft")
    rig.put("draft", "first")
    client = rig.session()
    start(client, "false")
    assert "Left alone, as ignored or not writable: draft" in client.send("/goal rewind 0")["text"]
    assert [(rig.workspace / name).read_text() for name in (".env", "draft", ".gitignore")] == [
        "secret",
        "changed\n",
        ".env\n",
    ]


def test_each_turn_has_its_diff_even_if_it_was_stopped(rig):
    rig.model.worker += [write("one", "1\n"), Say("One."), write("two", "2\n"), hold := Hold()]
    client = rig.session(interactive=True)
    with pytest.raises(RpcError, match="no goal"):
        client.send("/goal diff")
    start(client, "false")
    hold.reached()
    reply = client.send("/goal rewind 1")
    assert (reply["state"]["goal"]["status"], (rig.workspace / "two").exists()) == ("paused", False)
    assert [
        ("b/one" in text, "b/two" in text)
        for text in (client.send(f"/goal diff {n}")["text"] for n in ("1", "2", ""))
    ] == [(True, False), (False, True), (True, False)]
    session = {"sessionId": client.session_id, "number": 2}
    assert client.call("session/changes", **session)["files"] == [{"path": "two", "change": "added"}]
    assert client.call("session/file", **session, path="two")["text"] == "2\n"
    with pytest.raises(RpcError, match="from 0 to 3"):
        client.send("/goal rewind 9")
    hold.release()


async def test_editors_confirm_a_rewind_and_a_done_goal_is_done_no_more(rig, open_editor):
    turns(rig, "echo x > notes")
    editor = await open_editor()
    await editor.command("goal.set", text="Change the notes")
    editor.answers += ["Cancel", "Rewind"]
    await editor.command("goal.rewind", "0")
    assert (rig.workspace / "notes").read_text() == "x\n"
    reply = await editor.command("send", "/goal rewind 0")
    assert ((rig.workspace / "notes").read_text(), reply["state"]["goal"]["status"]) == ("first\n", "paused")
    assert "changes 1 file" in editor.questions[0]
    client = rig.acp(interactive=True)
    client.load(reply["state"]["sessionId"])
    client.choices.append("reject_once")
    assert client.prompt("/goal rewind 1") == "Nothing was rewound."


def test_checkpoints_of_goals_done_a_month_ago_are_pruned(timed_rig):
    rig = timed_rig
    rig.put("secret", "protected")
    turns(rig, "echo paused > notes", "echo done > notes", "echo later > notes")
    unfinished, done = rig.session(), rig.session()
    start(unfinished, "false", ["secret"])
    unfinished.send("/goal pause")
    start(done, "true")
    rig.put("notes", "between")
    rig.put("secret", "edited")
    rig.clock.advance(31 * 86_400)
    start(rig.session(), "true")
    with pytest.raises(RpcError, match="kept for 30 days"):
        done.send("/goal rewind 1")
    assert "Goal done" in done.send("/goal report")["text"]
    unfinished.send("/goal protect restore")
    assert (rig.workspace / "secret").read_text() == "protected"
    unfinished.send("/goal rewind --force 0")  # over the later goals
    assert (rig.workspace / "notes").read_text() == "first\n"


def test_the_report_tells_what_really_happened(rig):
    gate, _ = set_up(rig)
    rig.model.worker += [
        Say("No."),
        call("shell", command=f"{FIX}; echo 'def test_it(): pass' > tests/test_new.py"),
        Say("Yes."),
    ]
    rig.model.judge.append(
        verdict("done", "Fine.", evidence={"G": "calc.py | adds\n<b>now</b>, @team", "V1": "Ran it"})
    )
    arguments = ["--gate", f"{gate} || (exit 2)", "--protect", "tests/", "--allow-new", "--max-tokens", "1M"]
    assert rig.cli("run", "Fix add\nverify: it adds", *arguments, "--report", "../report.md").returncode == 0
    markdown = (rig.outside / "report.md").read_text()
    client = rig.connect()
    client.open(client.call("session/list", cwd=".")["sessions"][0]["sessionId"])
    rig.put("later", "not the goal's")
    report = json.loads(client.send("/goal report --json")["text"])
    assert report["files"] == [
        {"path": "calc.py", "change": "changed"},
        {"path": "tests/test_new.py", "change": "added"},
    ]
    assert (report["newTests"], report["gates"][0]["tree"], report["gates"][0]["testsRun"]) == (
        ["tests/test_new.py"],
        report["tree"],
        3,
    )
    assert (
        sum(turn["tokens"] for turn in report["turns"])
        == report["usage"]["inputTokens"] + report["usage"]["outputTokens"]
    )
    for expected in (
        "## Goal done: Fix add",
        "| met | calc.py \\| adds \\<b\\>now\\</b\\>, @\u200bteam |",
        "| V1 | it adds | met | Ran it |",
        "| `make test \\|\\| (exit 2)` | passed in",
        f"`{report['tree'][:10]}` (final)",
        "Still failing",
        "cost unknown",
        "of 1,000,000 tokens",
    ):
        assert expected in markdown
    print(markdown)


def test_a_goal_that_is_not_done_has_a_report_too(rig):
    rig.model.worker.append(Say("No."))
    rig.model.judge.append(DONE)
    assert rig.cli("run", "Fix it", "--report", "absent/report.md").returncode == 2
    assert (
        rig.cli("run", "Fix it", "--gate", "false", "--max-turns", "1", "--report", "../r.JSON").returncode
        == 1
    )
    report = json.loads((rig.outside / "r.JSON").read_text())
    assert (report["status"], report["criteria"][0]["met"], report["gates"][0]["exitCode"]) == (
        "paused",
        None,
        1,
    )


@pytest.mark.parametrize("command", ["git add -f .env", "echo > .git/info/exclude", "rm data/.gitignore"])
def test_a_rewind_keeps_what_was_ignored_and_has_come_into_view(rig, command):
    rules = {".gitignore": ".env\n*.log\n", ".git/info/exclude": "mine\n", "data/.gitignore": "*\n"}
    own = [rig.put(name, "precious") for name in (".env", "mine", "data/db", "logs/a.log")]
    for name, content in rules.items():
        rig.put(name, content)
    turns(rig, f"{command}; touch logs/new.py")
    start(client := rig.session(), "true")
    client.send("/goal rewind 0")
    assert [file.read_text() for file in own] == ["precious"] * 4
    assert not (rig.workspace / "logs/new.py").exists()


def test_a_rewind_kills_the_jobs_that_could_write_after_it(rig):
    turns(rig, call("shell", command="sleep 600; echo late > notes", background=True))
    start(client := rig.session(), "false")
    reply = client.send("/goal rewind 0")
    assert "Jobs killed: p1" in reply["text"]
    assert [job["status"] for job in reply["state"]["jobs"]] == ["killed"]
