"""Several attempts at one goal."""

import json
import re
import shutil

import pytest

from goalgate.server.demo.replies import Say, call
from support.rig import DONE, PYTEST, Hold, eventually, http_error, verdict, write

GATE = "test -e fix"
MODELS = ("openai/model-alpha", "openai/model-beta", "openai/model-gamma")


def lines(count, word="line"):
    return {"fix": f"{word}\n" * count}


def script(rig, *each):
    """Give each model its steps, and return the flags that name them."""
    flags = []
    for model, steps in zip(MODELS, each, strict=False):
        calls = [
            one
            for step in steps
            for one in ([write(*file) for file in step.items()] if isinstance(step, dict) else [step])
        ]
        rig.model.play(model.partition("/")[2], [*calls, Say("Finished.")], [])
        flags += ["--attempt-model", model]
    return flags


def judge(rig, prefers=None):
    """It agrees with each attempt. When it compares, it prefers the changes that hold that word."""

    def answer():
        asked = rig.model.asking().body["messages"][-1]["content"]
        if not (changes := re.findall(r"(?s)Change ([A-Z])\.(.*?)(?=Change [A-Z]\.|$)", asked)):
            return verdict("done", excused={"W1": "It is called for."})
        return call(
            "choice",
            best=[name for name, text in changes if (prefers or "") in text],
            reason="It is clearer.",
        )

    rig.model.judge += [answer] * 12


def run(rig, *flags, gate=GATE, code=0, **environment):
    ran = rig.cli("run", "Fix it", "--name", "fix", "--gate", gate, "--json", *flags, **environment)
    assert ran.returncode == code, ran.stderr
    return json.loads(ran.stdout)


def standing(goal):
    return [(one["status"], one["chosen"]) for one in goal["attempts"]]


def comparisons(rig):
    return [json.dumps(body) for body in rig.requests("judge") if '"choice"' in json.dumps(body)]


def asked_of(rig, model):
    return json.dumps([body for body in rig.requests() if body["model"] in model][-1]["messages"])


def test_the_judge_chooses_blind_among_those_that_are_done_and_the_user_can_overrule_it(rig, goals):
    judge(rig, prefers="elegant")
    before = goals.users_state()
    flags = script(rig, [lines(1)], [lines(5, "elegant")], [{"elegant": ""}])
    goal = run(rig, *flags, "--max-turns", "1", gate=rig.counting(GATE))
    assert standing(goal) == [("done", False), ("done", True), ("paused", False)]
    assert [(one["model"], one["branch"]) for one in goal["attempts"]] == list(
        zip(MODELS, ["goalgate/fix.1", "goalgate/fix", "goalgate/fix.3"], strict=True)
    )
    assert (goal["name"], goal["branch"], rig.runs()) == ("fix", "goalgate/fix", 1 + 3)
    assert goal["usage"]["calls"] == len(rig.model.received)
    assert {body["model"] for body in rig.requests("judge")} == {"scripted"}
    [asked] = comparisons(rig)
    assert not re.search(r"model-|fix\.\d", asked)
    assert goals.git("show", "goalgate/fix:fix").startswith("elegant")
    assert "preferred" in goals.cli("report", "fix")
    assert "It is clearer" in goals.cli("show", "fix")
    assert (list(goals.all()), goals.users_state()) == (["fix"], before)

    assert "+line" in goals.cli("diff", "FIX.1")
    assert "Only an attempt that is done" in goals.cli("choose", "fix", "3", code=2)
    assert "has not been chosen" in goals.cli("land", "fix.1", code=1)
    goals.cli("choose", "fix", "1")
    assert goals.git("show", "goalgate/fix:fix") == "line"
    assert goals.git("show", "goalgate/fix.2:fix").startswith("elegant")
    assert "refs/goalgate/dropped/fix.3" in goals.cli("drop", "fix.3")
    goals.cli("land", "fix")
    assert (rig.workspace / "fix").read_text() == "line\n"
    assert "has landed already" in goals.cli("choose", "fix.2", code=2)
    assert "has landed" in goals.cli("land", "fix.2", "--force", code=1)
    goals.cli("drop", "fix")
    assert goals.git("for-each-ref", "--format=%(refname)").split() == [
        "refs/goalgate/dropped/fix.2",
        "refs/goalgate/dropped/fix.3",
        "refs/heads/main",
    ]


def test_no_excused_doubt_comes_before_the_judges_taste_and_the_size(rig, goals):
    goals.commit(
        {"lib.py": "x = 1\n", "test_lib.py": "import lib\n\n\ndef test_x():\n    assert lib.x == 2\n"}
    )
    judge(rig, prefers="== 1")
    edit = call("shell", command="sed -i s/2/1/ test_lib.py")
    goal = run(rig, *script(rig, [edit], [{"lib.py": "# Two.\n" * 9 + "x = 2\n"}]), gate=PYTEST)
    assert (standing(goal), comparisons(rig)) == ([("done", False), ("done", True)], [])
    assert "fix.1 needed a doubt excused" in goal["choice"]


@pytest.mark.parametrize(
    "answer", [None, Say("Hard to say."), http_error(400)], ids=["tie", "unreadable", "failed"]
)
def test_without_a_preference_the_smaller_change_wins(rig, answer):
    rig.model.judge += [DONE, DONE, answer] if answer else []
    judge(rig)
    goal = run(rig, *script(rig, [lines(3)], [lines(2)]))
    assert standing(goal) == [("done", False), ("done", True)]
    assert "2 lines, against 3 in fix.1" in goal["choice"]


def test_with_none_done_it_pauses_with_the_closest_and_what_each_lacked(rig, goals):
    tests = (
        "import os\n\n\ndef test_a():\n    assert os.path.exists('a')\n\n\ndef test_b():\n    assert "
        "os.path.exists('b')\n"
    )
    goals.commit({"test_it.py": tests})
    goal = run(
        rig,
        *script(rig, [{"c": ""}], [{"a": ""}], [http_error(401)]),
        "--max-turns",
        "1",
        gate=PYTEST,
        code=1,
    )
    first, *each = goal["reason"].splitlines()
    assert (goal["status"], first) == ("paused", "No attempt is done, and fix.2 came closest.")
    assert [("test_a" in line, "test_b" in line, "401" in line) for line in each] == [
        (True, True, False),
        (False, True, False),
        (True, True, True),
    ]
    assert "b/a" in goals.cli("diff", "fix")
    goals.cli("land", "fix", code=1)
    judge(rig)
    script(rig, [], [{"b": ""}])
    goals.cli("resume", "fix")
    goals.cli("run")
    assert standing(goals.all()["fix"])[1] == ("done", True)


def test_they_start_from_one_commit_a_few_at_once_and_never_see_each_others_work(rig, goals):
    rig.configure("attempts_at_once = 2\n")
    judge(rig)
    first, second = Hold(write("fix", "secret\n")), Hold(write("fix", "two\n"))
    look = call("shell", command="git log --all -p; ls")
    flags = script(rig, [first, call("memory", text="The secret is it.")], [second], [look, lines(1)])
    goals.cli("add", "Fix it", "--name", "fix", "--gate", GATE, *flags)
    assert goals.all()["fix"]["status"] == "queued"
    with rig.spawn("goals", "run") as queue:
        first.reached()
        second.reached()
        assert [status for status, _ in standing(goals.all()["fix"])] == ["active", "active", "queued"]
        goals.commit({"later": ""})
        first.release()
        eventually(lambda: standing(goals.all()["fix"])[2][0] == "done")
        assert goals.all()["fix"]["status"] == "active"
        assert "at work" in goals.cli("land", "fix", code=1)
        second.release()
        assert "1 of 1 goal done" in queue.communicate()[0]
    assert "secret" not in asked_of(rig, MODELS[2])
    assert not any("later" in goals.files(one["branch"]) for one in goals.all()["fix"]["attempts"])


def test_they_share_one_baseline_and_one_exam(rig, goals):
    goals.commit({"test_it.py": "def test_old():\n    assert False\n"})
    rig.model.worker += [call("exam", command=rig.counting(GATE, "exam"))]
    judge(rig)
    skip = {"fix": "", "test_it.py": "def test_old():\n    pass\n"}
    flags = script(rig, [{"other": ""}], [lines(1)], [skip])
    goal = run(rig, *flags, "--examine", "--allow-existing", "--strict", "--max-turns", "1", gate=PYTEST)
    assert [status for status, _ in standing(goal)] == ["paused", "done", "blocked"]
    assert "A hidden gate fails" in goal["attempts"][0]["reason"]
    assert sum(body["model"] == "scripted" for body in rig.requests()) == 1
    assert "test_old" in asked_of(rig, MODELS[1])
    assert "fix-1" not in asked_of(rig, MODELS[1])


def test_they_share_one_budget(rig, goals):
    rig.configure("attempts_at_once = 1\n")
    judge(rig)
    goal = run(rig, *script(rig, [lines(1)], [lines(2)], [lines(3)]), "--max-tokens", "10", code=1)
    assert (len(rig.model.received), "have used their budget" in goal["reason"]) == (1, True)
    goals.cli("resume", "fix", "--max-tokens", "1M")
    goals.cli("run")
    assert [status for status, _ in standing(goals.all()["fix"])] == ["done"] * 3


def test_a_question_is_asked_once_and_its_answer_goes_to_all(rig, goals):
    judge(rig)
    ask = call("ask", question="Which colour?")
    flags = script(
        rig, [ask, lines(1)], [call("ask", question="which  colour?"), lines(2)], [Say("No idea."), lines(3)]
    )
    goal = run(rig, *flags, "--max-turns", "1", code=1)
    assert (goal["status"], goal["question"]) == ("blocked", "Which colour?")
    goals.cli("reply", "fix", "Red, please")
    goals.cli("run")
    assert all("Red, please" in asked_of(rig, model) for model in MODELS)
    assert "Which colour?" in asked_of(rig, MODELS[2])
    assert all("Red, please" in json.dumps(body) for body in rig.requests("judge"))


def test_an_outage_and_a_crash_do_not_hold_up_the_rest(rig, goals):
    rig.configure('attempts_at_once = 1\n[models."openai/model-alpha"]\nretries = 0\n')
    judge(rig)
    flags = script(rig, [http_error(503)] * 9, [lines(1)])
    flags[2:2] = ["--attempt-model", "acp:false"]
    goal = run(rig, *flags)
    assert standing(goal) == [("paused", False), ("paused", False), ("done", True)]
    assert "only attempt that is done" in goal["choice"]
    assert "No goal can go on" in goals.cli("run")


def test_a_kill_loses_none(own_rig, own_goals):
    rig, goals = own_rig, own_goals
    judge(rig, prefers="best")
    flags = script(rig, [lines(2, "best")], [{"half": ""}, hold := Hold(), lines(1)])
    with rig.spawn("run", "Fix it", "--name", "fix", "--gate", GATE, *flags) as first:
        hold.reached()
        eventually(lambda: standing(goals.all()["fix"])[0][0] == "done")
        rig.crash_server()
        first.communicate()
    hold.release()
    assert goals.all()["fix"]["status"] == "paused"
    goals.cli("run")
    assert standing(goals.all()["fix"]) == [("done", True), ("done", False)]
    assert "half" in goals.files("goalgate/fix.2")
    assert sum(body["model"] == "model-alpha" for body in rig.requests()) == 2


def test_one_that_has_turned_stale_cannot_win(rig, goals):
    judge(rig, prefers="best")
    flags = script(rig, [lines(1, "best")], [hold := Hold()])
    with rig.spawn("run", "Fix it", "--name", "fix", "--gate", "true", *flags) as going:
        hold.reached()
        eventually(lambda: standing(goals.all()["fix"])[0][0] == "done")
        (goals.folder("fix") / "fix").write_text("best, and edited\n")
        hold.release()
        going.communicate()
    assert standing(goals.all()["fix"]) == [("done", False), ("done", True)]


def test_a_goal_that_follows_starts_from_the_winner_and_pins_it(rig, goals):
    judge(rig, prefers="best")
    goals.cli("add", "Fix it", "--name", "fix", "--gate", GATE, *script(rig, [lines(1)], [lines(2, "best")]))
    goals.add("next", {"next": ""}, gate="grep best fix", options=["--after", "fix"])
    assert "wait to start from fix" in goals.cli("drop", "fix", code=2)
    goals.cli("run", "--jobs", "2")
    assert "build on the attempt" in goals.cli("choose", "fix", "1", code=2)
    assert "Landed fix and next" in goals.cli("land", "next")
    assert goals.all()["fix"]["landed"]


def test_a_refused_winner_is_reworked_alone_and_the_others_are_kept(rig, goals):
    judge(rig)
    run(rig, *script(rig, [lines(1)], [lines(2)]))
    goals.commit({"fix": "mine\n"})
    assert "`goals rework fix`" in goals.cli("land", "fix", code=1)
    assert "refs/goalgate/dropped/fix.2" in goals.cli("rework", "fix")
    script(rig, [call("shell", command="echo both > fix")])
    goals.cli("run")
    assert "Landed fix" in goals.cli("land", "fix")


def test_attempts_at_a_number_measure_the_baseline_once(rig, goals):
    goals.commit({"cost": "100\n"})
    judge(rig)
    flags = script(rig, [{"cost": "70\n"}], [{"cost": "60\n"}])
    metric = [
        "--metric",
        rig.counting("cat cost", "metric"),
        "--minimize",
        "--target",
        "50",
        "--max-turns",
        "1",
    ]
    goal = run(rig, *flags, *metric, gate="true", code=1)
    assert (goal["metric"]["best"], rig.runs("metric")) == (60, 2 + 3 + 3)
    assert [goals.git("show", f"goalgate/fix.{number}:cost") for number in (1, 2)] == ["70", "60"]


def test_a_script_gets_one_turn_for_each_step_and_an_editor_needs_none(rig, goals):
    judge(rig)
    rig.model.worker += [Say("Nothing to do.")] * 4
    client = rig.session()
    assert "`goals step`" in client.send("/goal --attempts 2 --name one Look at it")["text"]
    turns = []
    while rig.requests() == [] or goals.all()["one"]["status"] != "done":
        client.send("/goals step")
        turns.append(len(rig.requests()))
    assert turns == [0, 1, 2, 2]
    editor = rig.session(interactive=True)
    editor.send("/goal --attempts 2 --name two Look at it")
    editor.event("notice", lambda event: "two.2 made the very same change" in event["text"])


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--attempts 0", "attempts"),
        ("--attempts 1 --attempt-model openai/a --attempt-model openai/b", "2 models for 1 attempt"),
        ("--attempts 2 --attempt-model gpt", "names no known provider"),
        ("--attempts 2 --attempt-model anthropic/claude", "ANTHROPIC_API_KEY"),
        ("--attempts 2 --mode ask", "mode is ask"),
    ],
)
def test_what_cannot_run_is_refused_and_leaves_nothing(rig, goals, flags, problem):
    ran = rig.cli("run", "Go", *flags.split())
    assert (ran.returncode, problem in ran.stderr, goals.all()) == (2, True, {}), ran.stderr


def test_resumed_attempts_at_a_number_keep_their_best_on_their_branches(rig, goals):
    goals.commit({"cost": "100\n"})
    commits = call("shell", command="echo 99 > cost; git -c user.name=W -c user.email=w@x commit -qam Mine")
    flags = script(rig, [{"cost": "70\n"}, Say("One."), commits], [{"cost": "60\n"}, Say("One.")])
    metric = ["--metric", "cat cost", "--minimize", "--target", "50", "--max-turns", "2"]
    run(rig, *flags, *metric, gate="true", code=1)
    script(rig, [commits, Say("One.")], [call("shell", command="echo 99 > cost"), Say("One.")])
    for _ in range(2):
        assert [goals.git("show", f"goalgate/fix.{number}:cost") for number in (1, 2)] == ["70", "60"]
        goals.cli("resume", "fix")
        goals.cli("run", code=1)


def test_a_winner_whose_folder_was_deleted_keeps_its_commit(rig, goals):
    judge(rig, prefers="best")
    flags = script(rig, [lines(1, "best")], [hold := Hold()])
    with rig.spawn("run", "Fix it", "--name", "fix", "--gate", "true", *flags) as going:
        hold.reached()
        eventually(lambda: standing(goals.all()["fix"])[0][0] == "done")
        shutil.rmtree(goals.folder("fix"))
        hold.release()
        going.communicate()
    assert goals.git("show", "goalgate/fix:fix") == "best"
    goals.cli("drop", "fix")
    assert goals.git("show", "refs/goalgate/dropped/fix.1:fix") == "best"


@pytest.mark.parametrize(
    "command", [("choose", "fix", "1"), ("drop", "fix"), ("stop", "fix"), ("stop",)], ids=" ".join
)
def test_an_attempt_that_is_still_being_set_up_stops_too(rig, goals, command):
    judge(rig)
    flags = script(rig, [lines(1)], [lines(2)])
    setup = f"case $PWD in *fix-2*) touch {rig.outside}/slow; sleep 600;; esac"
    with rig.spawn("run", "Fix it", "--name", "fix", "--gate", GATE, "--setup", setup, *flags) as going:
        eventually(lambda: (rig.outside / "slow").exists() and standing(goals.all()["fix"])[0][0] == "done")
        goals.cli(*command)
        going.communicate()
    assert not any(body["model"] == "model-beta" for body in rig.requests())


def test_attempts_that_follow_a_plain_goal_still_run_side_by_side(rig, goals):
    judge(rig)
    holds = [Hold(), Hold()]
    flags = script(rig, holds[:1], holds[1:])
    goals.add("first", {"first": ""})
    goals.cli("add", "Fix it", "--name", "fix", "--after", "first", *flags)
    with rig.spawn("goals", "run") as going:
        for hold in holds:
            hold.reached()
        for hold in holds:
            hold.release()
        assert "2 of 2 goals done" in going.communicate()[0]
