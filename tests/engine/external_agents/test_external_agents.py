"""Another ACP agent as the worker, or as the judge."""

import json

import pytest

from goalgate.engine.external_agents.process import CANCEL_SECONDS
from goalgate.server.demo.replies import Say
from support.acp import check_frames
from support.client import RpcError
from support.external_agent import Agent
from support.rig import DONE, eventually, is_gone

JUDGED_DONE = json.dumps({"verdict": "done", "reason": "I looked."})
EDIT = {"toolCallId": "e", "kind": "edit", "content": [{"type": "diff", "path": "notes", "newText": "new"}]}
RUN = {"toolCallId": "r", "kind": "execute", "title": "Run it", "rawInput": {"command": ["make", "all"]}}
LOOK = {"toolCallId": "l", "kind": "read", "locations": [{"path": "notes"}]}
WRITE = ["ask", "fs/write_text_file", {"path": "notes", "content": "new\n"}]


@pytest.fixture
def scripted(tmp_path):
    agents = []

    def make(*turns, flags=""):
        agents.append(Agent(tmp_path / f"agent{len(agents)}", turns, flags))
        return agents[-1]

    yield make
    for agent in agents:
        check_frames(agent.frames(), dict(entry["asked"] for entry in agent.entries() if "asked" in entry))


def test_an_outside_worker_goes_from_red_to_done_and_leaves_no_process(rig, scripted):
    stray = ["run", f"setsid sleep 600 & echo $! > {rig.outside}/stray"]
    agent = scripted([stray, "Not yet."], [["run", "echo fixed > notes"], "Fixed."])
    rig.model.judge.append(DONE)
    models = {"GOALGATE_MODEL": agent.model, "GOALGATE_JUDGE_MODEL": "openai/scripted"}
    ran = rig.cli("run", "Fix the notes", "--gate", "grep fixed notes", "--json", **models)
    assert (ran.returncode, json.loads(ran.stdout)["turns"]) == (0, 2)
    assert "failed (exit code 1)" in agent.prompts()[1]
    assert "have not seen" not in agent.prompts()[1]
    assert "Fixed." in rig.last_told("judge")
    [pid] = agent.pids()
    eventually(lambda: is_gone(pid) and is_gone(rig.pid_from("stray")))


def test_its_updates_are_relayed_and_kept(rig, scripted):
    text = {"type": "text", "text": "Hmm."}
    usage = {"totalTokens": 130, "inputTokens": 20, "cachedReadTokens": 100, "outputTokens": 10}
    agent = scripted(
        [
            ["run", "echo A banner, not a frame"],
            ["update", "agent_thought_chunk", {"content": text}],
            ["update", "from_the_future", {}],
            ["update", "plan", {"entries": [{"content": "Edit", "priority": "low", "status": "pending"}]}],
            "Editing.",
            ["update", "tool_call", {"toolCallId": "e", "title": "Edit", "kind": "edit"}],
            ["update", "tool_call_update", {**EDIT, "locations": [{"path": "notes", "line": 2}]}],
            ["update", "tool_call_update", {"toolCallId": "e", "status": "completed", "content": []}],
            ["update", "tool_call", {**RUN, "status": "in_progress"}],
            ["update", "usage_update", {"used": 5, "size": 9}],
            "All ",
            "done.",
            ["answer", {"result": {"stopReason": "end_turn", "usage": usage}}],
        ]
    )
    client = rig.acp(GOALGATE_MODEL=agent.model).new()
    assert (
        client.prompt("Go", {"type": "image", "mimeType": "image/png", "data": "AAAA"}) == "Editing.All done."
    )
    assert agent.got("session/prompt")[0]["prompt"][1]["data"] == "AAAA"
    assert (client.said(kind="agent_thought_chunk"), client.plan()) == ("Hmm.", [("Edit", "pending")])
    edit, unfinished = client.calls()
    assert (edit["status"], edit["content"][0]["newText"], edit["locations"][0]["line"]) == (
        "completed",
        "new",
        2,
    )
    assert (unfinished["title"], unfinished["status"]) == ("make all", "failed")
    assert client.updates("usage_update")[-1]["used"] == 5
    assert client.state()["usage"]["worker"] == {
        "calls": 1,
        "inputTokens": 120,
        "cachedTokens": 100,
        "outputTokens": 10,
        "cacheWriteTokens": 0,
        "cost": 0,
        "unpricedTokens": 130,
    }
    rig.model.worker.append(Say("I know."))
    client.prompt("/model openai/scripted")
    client.prompt("What was done?")
    assert "All done." in rig.requests()[0]["messages"][2]["content"]
    eventually(lambda: is_gone(agent.pids()[0]))


@pytest.mark.parametrize(
    ("mode", "asked_about"), [("auto", []), ("edits", ["make all"]), ("ask", ["write notes", "make all"])]
)
def test_its_permission_requests_follow_our_mode(rig, scripted, mode, asked_about):
    agent = scripted([["permission", LOOK], ["permission", EDIT], WRITE, ["permission", RUN]])
    client = rig.acp(GOALGATE_MODEL=agent.model, GOALGATE_MODE=mode).new()
    client.choices += ["allow_always", "reject_once"][2 - len(asked_about) :]
    client.prompt("Go")
    assert [
        f["params"]["toolCall"]["title"] for f in client.sent("session/request_permission")
    ] == asked_about
    assert agent.answers() == ["allow_once", "allow_once", {}, "reject_once" if asked_about else "allow_once"]
    assert (rig.workspace / "notes").read_text() == "new\n"
    assert [params["modeId"] for params in agent.got("session/set_mode")] == ["default"]


def test_its_reads_see_unsaved_buffers_and_an_unannounced_write_asks(rig, scripted):
    agent = scripted([["ask", "fs/read_text_file", {"path": "notes", "line": 2, "limit": 1}], WRITE])
    client = rig.acp(fs=True, GOALGATE_MODEL=agent.model, GOALGATE_MODE="ask").new()
    client.buffers[str(rig.workspace / "notes")] = "first\ntyped\nmore\n"
    client.choices.append("reject_once")
    client.prompt("Go")
    assert agent.answers() == [{"content": "typed\n"}, "error"]
    assert not client.sent("fs/write_text_file")


def test_with_nobody_to_approve_the_goal_pauses(rig, scripted):
    agent = scripted([["permission", RUN], "I gave up."])
    ran = rig.cli("run", "Build", "--mode", "edits", "--json", GOALGATE_MODEL=agent.model)
    assert "needs approval for shell `make all`" in json.loads(ran.stdout)["reason"]
    assert agent.answers() == ["cancelled"]


def test_a_cancel_reaches_it_and_its_session_goes_on(rig, scripted):
    agent = scripted([["await cancel"]], [["permission", RUN]], ["Back."])
    client = rig.session(GOALGATE_MODEL=agent.model, GOALGATE_MODE="ask")
    client.start("Go")
    eventually(agent.prompts)
    client.send("/stop")
    assert len(agent.got("session/cancel")) == 1
    client.start("Again")
    client.event("approval")
    client.send("/stop")
    assert agent.answers() == ["cancelled"]
    assert client.send("Once more")["text"] == "Back."
    assert len(agent.pids()) == 1


def test_one_that_ignores_a_cancel_is_killed(timed_rig, scripted):
    agent = scripted([["hang"]])
    client = timed_rig.session(GOALGATE_MODEL=agent.model)
    client.start("Go")
    eventually(agent.prompts)
    stopping = client.start("/stop")
    timed_rig.clock.expire(CANCEL_SECONDS)
    client.answer(stopping)
    assert is_gone(agent.pids()[0])


@pytest.mark.parametrize(
    ("flags", "loads", "gets_a_recap"),
    [
        ("", 0, True),
        ("--loads", 1, False),
        ("--same-id", 0, True),
        ("--same-id --loads", 1, False),
        ("--same-id --loads --forgets", 1, True),
    ],
)
def test_a_crash_pauses_the_goal_and_a_resume_gives_it_its_past(rig, scripted, flags, loads, gets_a_recap):
    crash = ["run", f"echo 'panic: out of cheese' >&2; sleep 600 & echo $! > {rig.outside}/child"]
    agent = scripted(["Half done.", crash, ["exit", 7]], ["Finished."], flags=flags)
    rig.model.judge.append(DONE)
    client = rig.session(GOALGATE_MODEL=agent.model, GOALGATE_JUDGE_MODEL="openai/scripted")
    goal = client.goal("/goal Fix it")
    assert goal["status"] == "paused"
    assert "exited with code 7. Its last error output:\npanic: out of cheese" in goal["reason"]
    eventually(lambda: is_gone(rig.pid_from("child")))
    assert client.goal("/goal resume")["status"] == "done"
    assert (len(agent.got("session/load")), "Half done." in agent.prompts()[1]) == (loads, gets_a_recap)
    assert "replayed" not in json.dumps(client.history())


def test_a_hang_pauses_the_goal_but_a_slow_approval_does_not(timed_rig, scripted):
    agent = scripted([["permission", RUN], ["run", "echo stuck on the lock >&2"], "Waiting.", ["hang"]])
    client = timed_rig.session(GOALGATE_MODEL=agent.model, GOALGATE_MODE="ask")
    running = client.start("/goal Fix it")
    client.event("approval")
    timed_rig.clock.expire(900)
    timed_rig.clock.await_sleeper(900)
    client.send("/approve")
    client.event("delta")
    timed_rig.clock.expire(900)
    reason = client.answer(running)["state"]["goal"]["reason"]
    assert "said nothing for 15m" in reason
    assert "stuck on the lock" in reason
    assert is_gone(agent.pids()[0])


def test_an_agent_that_cannot_work_says_why(rig, scripted):
    logged_out = scripted([["answer", {"error": {"code": -32000, "message": "Authentication required"}}]])
    garbled = scripted([["answer", {"result": {"stopReason": 5}}]])
    for model, cause in [
        ("acp:no-such-agent --acp", "no-such-agent: command not found"),
        (" ACP: ", "A command must follow"),
        ("acp:goalgate acp", "Goalgate started"),
        (logged_out.model, "Log in with the agent's own command"),
        (garbled.model, "cannot be read"),
    ]:
        with pytest.raises(RpcError, match=cause):
            rig.session(GOALGATE_MODEL=model).send("Go")


def test_with_no_api_key_the_agent_judges_in_a_fresh_session_and_cannot_write(rig, scripted):
    attempts = [["permission", LOOK], ["permission", EDIT], ["permission", RUN], WRITE]
    agent = scripted(["My secret reasoning.", ["permission", RUN], "It is fine."], [*attempts, JUDGED_DONE])
    goal = rig.session(GOALGATE_MODEL=agent.model, OPENAI_API_KEY="").goal("/goal Check the notes")
    assert goal["status"] == "done"
    assert agent.answers()[1:] == ["allow_once", "reject_once", "reject_once", "error"]
    assert (rig.workspace / "notes").read_text() == "first\n"
    assert "It is fine." in agent.prompts()[1]
    assert "secret reasoning" not in agent.prompts()[1]
    _, judge = agent.pids()
    assert is_gone(judge)


def test_the_verdict_of_a_judge_that_changes_the_tree_is_void(rig, scripted):
    judge = scripted([["run", "echo broken > notes"], JUDGED_DONE])
    rig.model.worker.append(Say("Done."))
    client = rig.session(GOALGATE_JUDGE_MODEL=judge.model)
    client.send("/goal gate add grep first notes")
    goal = client.goal("/goal Keep the notes")
    assert (goal["status"], goal["gates"][0]["status"]) == ("active", "failed")
    assert not client.of_type("verdict")


def test_it_drafts_goals_gets_mcp_servers_and_answers_the_doctor(own_rig, scripted):
    own_rig.configure(
        '[mcp.db]\ncommand = "db"\nenv = {KEY = "${DB_KEY}"}\n[mcp.eyes]\ncommand = "eyes"\ntools = []\n'
    )
    agent = scripted([json.dumps({"gates": ["make test"]})], ["OK"])
    environment = {"GOALGATE_MODEL": agent.model, "DB_KEY": "secret"}
    assert own_rig.session(**environment).send("/goal draft Fix it")["state"]["draft"]["gates"] == [
        "make test"
    ]
    assert "answers (OK)" in own_rig.cli("doctor", **environment).stdout
    server = {"name": "db", "command": "db", "args": [], "env": [{"name": "KEY", "value": "secret"}]}
    assert [params["mcpServers"] for params in agent.got("session/new")] == [[], [server]]


def test_an_http_mcp_server_that_it_cannot_take_is_left_out_with_one_notice(own_rig, scripted):
    own_rig.configure(f'[mcp.web]\nurl = "{own_rig.model.url}/mcp"\n')
    agent = scripted(["One."], ["Two."])
    client = own_rig.acp(GOALGATE_MODEL=agent.model).new()
    assert "MCP server web is left out" in client.prompt("Go")
    assert (client.prompt("Again"), agent.got("session/new")[0]["mcpServers"]) == ("Two.", [])


def test_always_covers_only_the_input_that_was_shown(rig, scripted):
    calls = [
        {"toolCallId": text, "kind": "execute", "title": "Run", "rawInput": {"line": text}}
        for text in ("ls", "rm x")
    ]
    agent = scripted([*(["permission", call] for call in calls), "Cut: \ud83d"])
    client = rig.acp(GOALGATE_MODEL=agent.model, GOALGATE_MODE="ask").new()
    client.choices += ["allow_always", "reject_once"]
    assert client.prompt("Go") == "Cut: \ufffd"
    assert agent.answers() == ["allow_once", "reject_once"]


def test_an_outside_judge_may_call_only_the_named_mcp_tools(own_rig, scripted):
    own_rig.configure('[mcp.code]\ncommand = "code"\ntools = []\njudge_tools = ["search"]\n')
    names = ["mcp__code__search", "code_search", "mcp__code__search_and_replace", "mcp__other__search"]
    judge = scripted(
        [JUDGED_DONE, *(["permission", {"toolCallId": n, "title": n}] for n in names), "That is all."]
    )
    own_rig.model.worker.append(Say("Done."))
    assert own_rig.session(GOALGATE_JUDGE_MODEL=judge.model).goal("/goal Check")["status"] == "done"
    assert judge.answers() == ["allow_once", "allow_once", "reject_once", "reject_once"]


def test_it_keeps_its_key_and_has_protected_files_put_back_for_it(rig, scripted):
    agent = scripted([WRITE, ["run", "echo $OPENAI_API_KEY > notes; cp notes key"], "Done."], ["Left alone."])
    rig.model.judge.append(DONE)
    models = {"GOALGATE_MODEL": agent.model, "GOALGATE_JUDGE_MODEL": "openai/scripted"}
    assert rig.cli("run", "Tidy up", "--protect", "notes", **models).returncode == 0
    assert (agent.answers(), "put back for you" in agent.prompts()[1]) == (["error"], True)
    assert [(rig.workspace / name).read_text() for name in ("notes", "key")] == ["first\n", "scripted-key\n"]


def test_an_agent_that_takes_over_is_given_a_summary(rig, scripted):
    agent = scripted(["Taken over."])
    rig.model.worker += [Say("A long answer."), Say("The parser is half ported.")]
    client = rig.session()
    client.send("Port the parser")
    assert "The judge is openai/scripted" in client.send(f"/handoff {agent.model}")["text"]
    assert client.send("Go on")["text"] == "Taken over."
    [prompt] = agent.prompts()
    assert ("half ported" in prompt, "A long answer" in prompt, "Go on" in prompt) == (True, False, True)


def test_an_agent_is_told_the_memory_and_where_the_skills_are(rig, scripted):
    skill = rig.put(".agents/skills/ship/SKILL.md", "---\ndescription: Ship it\n---\n")
    rig.use_tools(Say(calls=[("memory", {"text": "Tests run with make check"})]))
    agent = scripted(["One."], ["Two."])
    client = rig.session(GOALGATE_MODEL=agent.model)
    client.send("First")
    client.send("Second")
    first, second = agent.prompts()
    assert ("make check" in first, f"{skill}: Ship it" in first, second) == (True, True, "Second")


def test_an_outside_worker_asks_and_is_steered_at_its_next_prompt(rig, scripted):
    waits = ["run", "echo $$ > ../pid; until test -f ../go; do sleep 0.01; done"]
    agent = scripted(["I looked.\nNEEDS USER: Which rate?"], [waits, "Set."], ["Changed."])
    rig.model.judge.append(DONE)
    client = rig.session(GOALGATE_MODEL=agent.model, GOALGATE_JUDGE_MODEL="openai/scripted")
    assert client.goal("/goal Set the rate")["question"] == "Which rate?"
    turn = client.start("Seven")
    rig.pid_from("pid")
    client.send("/steer Make it eight")
    (rig.outside / "go").touch()
    state = client.answer(turn)["state"]
    assert (state["goal"]["status"], state["queued"], rig.requests("judge")) == (
        "active",
        ["Make it eight"],
        [],
    )
    assert client.goal("/goal step")["status"] == "done"
    assert ("Seven" in agent.prompts()[1], "Make it eight" in agent.prompts()[2]) == (True, True)
