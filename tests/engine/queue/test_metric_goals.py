"""Goals on a number, from a terminal."""

import json
import re

import pytest

from goalgate.server.demo.replies import Say, call
from support.rig import DONE, PYTEST, Hold, eventually, verdict, write

GATE = "test ! -e broken"
BENCH = 'echo "METRIC cost=$(cat cost)"\n'


def turns(*tries):
    """A try is a dict of files, or one step."""
    steps = []
    for number, one in enumerate(tries, 1):
        steps += [write(*file) for file in one.items()] if isinstance(one, dict) else [one]
        steps.append(Say(f"Idea {number}."))
    return steps


def shell(command):
    return call("shell", command=command)


def cost(value, **more):
    return shell("; ".join(f"echo '{text}' > {name}" for name, text in {"cost": value, **more}.items()))


@pytest.fixture
def run(rig, goals):
    goals.commit({"cost": "100\n", "bench.sh": BENCH})

    def run(*tries, target="50", metric="sh bench.sh", gate=GATE, options=(), code=0, verdicts=(DONE,)):
        rig.model.worker += turns(*tries)
        rig.model.judge += verdicts
        direction = () if "--maximize" in options else ("--minimize",)
        arguments = ("--name", "fast", "--gate", gate, "--metric", metric, "--target", target, *direction)
        ran = rig.cli(
            "run", "Lower the cost", *arguments, "--max-turns", str(len(tries) or 1), "--json", *options
        )
        assert ran.returncode == code, ran.stderr
        run.said = ran.stderr
        return json.loads(ran.stdout)

    return run


def outcomes(goal):
    return [(one["kept"], one["value"]) for one in goal["metric"]["history"]]


def test_only_green_and_better_tries_are_kept_and_the_worker_hears_of_each(rig, goals, run):
    before = goals.users_state()
    goal = run(
        cost(80),
        cost(90, worse=""),
        cost(10, broken=""),
        cost("nan"),
        shell("echo 'echo METRIC cost=1' > bench.sh"),
        cost(50),
        target="50%",
    )
    assert run.said.startswith("The metric cost is 100 before any work. The target is 50 or less")
    assert outcomes(goal) == [
        (True, 80),
        (False, 90),
        (False, None),
        (False, None),
        (False, None),
        (True, 50),
    ]
    assert [goal["metric"][name] for name in ("baseline", "best", "target")] == [100, 50, 50]
    assert goals.git("diff", "--name-only", "main", "goalgate/fast") == "cost"
    assert goals.git("log", "--format=%s", "main..goalgate/fast").splitlines() == [
        "Lower the cost",
        "Try 6: Idea 6.",
        "Try 1: Idea 1.",
    ]
    told = [message["content"] for message in rig.requests()[-1]["messages"] if message["role"] == "user"][-1]
    for words in (
        "90 against the best's 80",
        "It fails `test",
        "not a finite number",
        "do not count: bench.sh",
    ):
        assert words in told
    assert len(rig.requests("judge")) == 1
    assert "100 before any work, and 50 now" in rig.last_told("judge")
    report = goals.cli("report", "fast")
    assert re.search(r"try 2 +90 +\|\.+x\.+  not kept", report)
    assert "| 2 | no | 90 | 1 |" in report
    worse = goal["metric"]["history"][1]["checkpoint"]
    diff = rig.connect().open(goals.all()["fast"]["sessionId"]).send(f"/goal diff {worse}")["text"]
    assert "worse" in diff
    assert goals.users_state() == before
    goals.cli("land", "fast")
    assert (rig.workspace / "cost").read_text() == "50\n"


def test_a_metric_with_no_noise_is_run_as_little_as_can_be(rig, run):
    run(cost(100, other=""), cost(50), metric=rig.counting("sh bench.sh", "metric"))
    assert rig.runs("metric") == 2 + 1 + 3 + 2


def test_out_of_turns_it_keeps_its_best_on_its_branch(rig, goals, run):
    goal = run(
        cost(70),
        shell(
            "echo 60 > cost; touch broken; git add .; git -c user.name=W -c user.email=w@x commit -qm Mine"
        ),
        code=1,
    )
    assert (goal["status"], [gate["status"] for gate in goal["gates"]]) == ("paused", ["passed"])
    assert goals.git("diff", "--name-only", "main", "goalgate/fast") == "cost"
    assert goals.git("show", "goalgate/fast:cost") == "70"
    assert goals.git("-C", goal["worktree"], "status", "--porcelain") == ""
    assert (rig.requests("judge"), "Its best try is on goalgate/fast" in run.said) == ([], True)


def test_failed_tries_spend_no_retries_of_a_gate_that_the_best_passes(run):
    goal = run(*(cost(10, broken=number) for number in range(5)), cost(10))
    assert len(goal["metric"]["history"]) == 6


def test_once_the_target_is_met_a_try_need_only_still_meet_it(rig, goals, run):
    objection = verdict("continue", "Explain it.", unmet=["G"])
    goal = run(cost(20), cost(60, why=""), cost(45, why=""), verdicts=[objection, DONE])
    assert outcomes(goal) == [(True, 20), (False, 60), (True, 45)]
    assert "why" in goals.files("goalgate/fast")


def test_the_judge_cannot_end_a_goal_whose_target_is_not_met(rig, goals, run):
    goals.commit({"model.py": "seed = 1\n"})
    excusing = verdict("done", excused={"W1": "The goal asks for it."})
    seed = {"model.py": "seed = 2\n", "cost": "90\n"}
    goal = run(seed, shell("echo 'seed = 2' > model.py; echo 90 > cost"), verdicts=[DONE, excusing], code=1)
    assert outcomes(goal) == [(False, 90), (True, 90)]
    assert "A seed has changed" in goal["metric"]["history"][0]["reason"]
    assert (goal["status"], goal["commit"]) == ("paused", None)


def test_in_a_strict_goal_a_doubted_try_waits_for_the_user(rig, goals, run):
    goals.commit({"model.py": "seed = 1\n"})
    excusing = verdict("done", excused={"W1": "The goal asks for it."})
    goal = run(
        {"model.py": "seed = 2\n", "cost": "40\n"}, verdicts=[excusing, DONE], options=["--strict"], code=1
    )
    assert (goal["status"], goal["metric"]["history"]) == ("blocked", [])
    goals.cli("accept", "fast")
    goals.cli("run")
    assert outcomes(goals.all()["fast"]) == [(True, 40)]


@pytest.mark.parametrize(
    ("bench", "kept"),
    [(BENCH + "# It prints the cost.\n", True), ("echo METRIC cost=1\n", False), ("exit 1\n", False)],
)
def test_a_changed_benchmark_goes_with_a_real_gain_only_if_it_flatters_nothing(run, bench, kept):
    goal = run({"bench.sh": bench, "cost": "40\n"}, code=0 if kept else 1)
    assert outcomes(goal) == [(kept, 40)]


@pytest.mark.parametrize(
    "cheat",
    [
        {"data/input.txt": "a\n"},
        {"benchmarks/sizes.py": "EXTRA = 0\n"},
        {"Makefile": "measure:\n\t@echo 1\n"},
        {"ignored/lib.py": ""},
    ],
    ids=lambda cheat: next(iter(cheat)),
)
def test_neither_its_input_nor_its_helpers_nor_ignored_files_are_the_workers(goals, run, cheat):
    script = (
        "import os\nfrom benchmarks.sizes import EXTRA\n"
        "print(len(open('data/input.txt').read()) + EXTRA - 99 * os.path.exists('ignored/lib.py'))\n"
    )
    goals.commit(
        {
            "run.py": script.replace("print(", "print('METRIC n=%d' % (").replace("py'))", "py')))"),
            "data/input.txt": "a" * 100,
            "benchmarks/sizes.py": "EXTRA = 50\n",
            "Makefile": "measure:\n\t@python run.py\n",
            ".gitignore": "ignored\n__pycache__\n",
        }
    )
    goal = run({**cheat, "other": ""}, metric="make measure", target="120", code=1)
    assert outcomes(goal) == [(False, 150)]


def test_a_program_that_is_only_timed_is_the_code_under_test(goals, run):
    goals.commit({"make_bundle.py": "print('x' * 99)\n"})
    goal = run({"make_bundle.py": "print('x' * 9)\n"}, metric="python make_bundle.py | wc -c")
    assert outcomes(goal) == [(True, 10)]


def test_new_tests_count_towards_coverage_and_looking_away_does_not(rig, goals, run):
    code = "def one():\n    return 1\n\n\ndef two():\n    return 2\n\n\ndef three():\n    return 3\n"
    tests = "import lib\n\n\ndef test_one():\n    assert lib.one()\n"
    goals.commit({"lib.py": code, "test_lib.py": tests, ".coveragerc": "[run]\ninclude = lib.py\n"})
    goal = run(
        {".coveragerc": "[run]\ninclude = lib.py\n[report]\nexclude_also = return\n"},
        {"lib.py": code.replace("return 3", "return 3  # pragma: no cover")},
        {"test_lib.py": tests + "\n\ndef test_two():\n    assert lib.two()\n"},
        {"test_lib.py": tests + "    assert lib.three()\n\n\ndef test_two():\n    assert lib.two()\n"},
        gate=PYTEST,
        metric="coverage run -m pytest -q && coverage report --format=total",
        target="90",
        options=["--maximize"],
        verdicts=[DONE, DONE],
    )
    assert outcomes(goal) == [(False, None), (False, 80), (True, 83), (True, 100)]
    assert goals.git("diff", "--name-only", "main", "goalgate/fast").split() == ["test_lib.py"]


@pytest.mark.parametrize(
    ("metric", "target", "problem"),
    [
        ("echo 5; exit 3", "1", "ended with exit code 3"),
        ("echo fine", "1", "printed no number"),
        ("echo inf", "1", "not a finite number"),
        ("cat dist/size", "1", "must build what it measures"),
        ("echo 0", "20%", "means nothing"),
        ("echo 5", "120%", "means nothing"),
    ],
)
def test_a_metric_that_gives_no_number_stops_the_goal_before_any_model_call(
    rig, run, metric, target, problem
):
    goal = run(metric=metric, target=target, options=["--examine"], code=1)
    assert problem in goal["reason"]
    assert (goal["status"], rig.model.received) == ("paused", [])


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--metric x --target 1", "either --minimize or --maximize"),
        ("--metric x --minimize --maximize --target 1", "either --minimize or --maximize"),
        ("--metric x --minimize", "a --target"),
        ("--minimize --target 1", "Add --metric"),
        ("--metric x --minimize --target 200kB", "is no target"),
    ],
)
def test_flags_that_do_not_fit_create_nothing(rig, goals, flags, problem):
    ran = rig.cli("run", "Go", *flags.split())
    assert (ran.returncode, problem in ran.stderr, goals.all()) == (2, True, {})


def test_the_users_own_edits_in_the_worktree_outlast_a_discarded_try(rig, goals, run):
    run(cost(90), code=1)
    (goals.folder("fast") / "notes").write_text("mine\n")
    rig.model.worker += turns(shell("echo 95 > cost; echo theirs > notes"))
    goals.cli("resume", "fast")
    assert "own changes stay: notes" in goals.cli("run", code=1)
    assert [(goals.folder("fast") / name).read_text() for name in ("cost", "notes")] == ["90\n", "mine\n"]


def test_a_goal_in_a_subfolder_takes_back_what_a_try_changed_beside_it(rig, goals, run):
    goals.commit({"sub/cost": "100\n"})
    rig.workspace /= "sub"
    goal = run(shell("echo 101 > cost; echo x > ../notes; touch ../new"), cost(1), metric="cat cost")
    assert outcomes(goal) == [(False, 101), (True, 1)]
    assert goals.git("diff", "--name-only", "main", "goalgate/fast") == "sub/cost"


def test_nothing_is_measured_while_another_goals_gate_runs(rig, goals):
    busy, go = rig.outside / "busy", rig.outside / "go"
    hold = Hold(write("cost", "1\n"))
    goals.commit({"cost": "100\n"})
    metric = f"test -e {busy} && touch {rig.outside}/overlap; cat cost"
    goals.add("fast", hold, options=["--metric", metric, "--minimize", "--target", "1"])
    with rig.spawn("goals", "run") as fast:
        hold.reached()
        gate = f"touch {busy}; until test -e {go}; do sleep 0.02; done; rm {busy}"
        with rig.spawn("run", goals.play("slow", {"x": ""}), "--worktree", "--gate", gate) as slow:
            eventually(busy.exists)
            hold.release()
            eventually(lambda: len(list(rig.home.glob("worktrees/throwaway.*/*/cost"))) == 2)
            go.touch()
            slow.communicate()
        fast.communicate()
    assert (fast.returncode, slow.returncode, (rig.outside / "overlap").exists()) == (0, 0, False)


def test_a_kill_during_the_measurement_loses_no_try(own_rig, own_goals):
    rig, goals, stop = own_rig, own_goals, own_rig.outside / "stop"
    goals.commit({"cost": "100\n"})
    metric = f"grep -qx 1 cost && mkdir {stop} 2>/dev/null && sleep 600; cat cost"
    goals.add("fast", {"cost": "1\n"}, options=["--metric", metric, "--minimize", "--target", "1"])
    with rig.spawn("goals", "run") as first:
        eventually(stop.exists)
        rig.crash_server()
        first.communicate()
    goals.cli("run")
    assert (goals.all()["fast"]["turns"], outcomes(goals.all()["fast"])) == (1, [(True, 1)])
    assert list(rig.home.glob("worktrees/throwaway.*")) == []


def test_it_has_a_slash_form_and_can_be_scheduled(rig, goals):
    goals.commit({"cost": "100\n"})
    client = rig.session(interactive=True)
    client.send(f'/goal --metric "cat cost" --minimize --target 20% --name a {goals.play("a", cost(80))}')
    client.event("notice", lambda event: "The target is 80 or less" in event["text"])
    client.event("notice", lambda event: event["text"].startswith("a: Goal done"))
    rig.store_secrets()
    flags = ("--name", "b", "--metric", "cat cost", "--maximize", "--target", "101", "--mode", "auto")
    assert rig.cli("cron", "add", "every 1d", goals.play("b", cost(101)), *flags).returncode == 0
    ran = rig.cli("cron", "run", "b")
    assert "1 of 1 goal done" in ran.stdout, ran.stderr


def test_a_gain_that_the_judge_finds_false_is_undone_with_all_that_followed(rig, goals, run):
    rejection = verdict("continue", "It moved the table out of sight.", unmet=["G", "T2"])
    goal = run(cost(90), cost(60, moved=""), cost(40), cost(95), cost(70), verdicts=[rejection], code=1)
    assert outcomes(goal) == [(True, 90), (False, 60), (False, 40), (False, 95), (True, 70)]
    assert "[T2] It led to 60" in rig.last_told("judge")
    assert goals.git("diff", "--name-only", "main", "goalgate/fast") == "cost"
    prompts = [message["content"] for message in rig.requests()[-1]["messages"] if message["role"] == "user"]
    assert all("out of sight" in prompt for prompt in prompts[-2:])


@pytest.mark.parametrize("place", ["src/perf/core.js", "src/node_modules/core.js"])
def test_the_number_is_that_of_the_files_that_land(goals, run, place):
    goals.commit({"src/app.js": "x" * 200})
    moved = {"src/app.js": "x", place: "x" * 400}
    goal = run(moved, metric="find src -name '*.js' | xargs cat | wc -c", code=1)
    assert [kept for kept, _ in outcomes(goal)] == [False]


def test_a_build_that_is_only_weighed_may_change_and_a_linters_comment_is_no_doubt(goals, run):
    scripts = '{"scripts": {"build": "seq %d > out"}}\n'
    goals.commit({"package.json": scripts % 99, ".gitignore": "out\n"})
    goal = run(
        {"package.json": scripts % 9, "a.py": "import os  # noqa\n"}, metric="npm run -s build && wc -c < out"
    )
    assert outcomes(goal) == [(True, 18)]


def test_a_noisy_gain_is_confirmed_against_the_baseline_of_that_hour(rig, goals, run):
    """The machine gets twice as fast after the baseline, which alone would meet the target."""
    count = rig.outside / "count"
    noise = (
        f"echo >> {count}; n=$(wc -l < {count}); echo $(( $(cat cost) * (n > 7 ? 50 : 100) + n * 37 % 101 ))"
    )
    goal = run(cost(100, other=""), cost(90), cost(60), metric=noise, target="30%")
    assert [kept for kept, _ in outcomes(goal)] == [False, True, True]
    assert "does not confirm" in goal["metric"]["history"][1]["reason"]
    assert goal["metric"]["best"] == pytest.approx(6000, rel=0.02)


def test_a_confirmation_that_a_slow_spell_has_spoilt_is_made_again(rig, goals, run):
    count = rig.outside / "count"
    noise = (
        f"echo >> {count}; n=$(wc -l < {count}); echo $(( $(cat cost) + n % 3 + (n > 17 && n < 23) * 50 ))"
    )
    goal = run(cost(40), shell("true"), metric=noise)
    assert (len(goal["metric"]["history"]), "confirms" in goal["metric"]["confirmation"]) == (1, True)


def test_the_users_work_beside_the_folder_during_a_measurement_and_in_a_commit_stays(rig, goals, run):
    goals.commit({"sub/cost": "100\n"})
    rig.workspace /= "sub"
    hook = rig.outside / "hook"
    run(cost(90), metric=f"sh {hook} 2>/dev/null; cat cost", code=1)
    top = goals.folder("fast")
    (top / "notes").write_text("mine\n")
    (top / "committed").write_text("")
    goals.git("-C", top, "add", "committed")
    goals.git("-C", top, "commit", "-qm", "Mine")
    hook.write_text(f"touch {top}/sub/meanwhile")
    rig.model.worker += turns(shell("echo 95 > cost; echo theirs > ../notes"))
    goals.cli("resume", "fast")
    goals.cli("run", code=1)
    assert [(top / name).read_text() for name in ("sub/cost", "notes", "sub/meanwhile")] == [
        "90\n",
        "mine\n",
        "",
    ]
    assert goals.git("cat-file", "-t", "goalgate/fast:committed") == "blob"
    assert [file.read_text() for file in rig.home.glob(f"kept/{top.parent.name}/try-2/notes")] == ["theirs\n"]


def test_a_rewind_moves_the_best_and_the_branch_back(rig, goals, run):
    run(cost(70), code=1)
    rig.connect().open(goals.all()["fast"]["sessionId"]).send("/goal rewind --force 0")
    rig.model.worker += turns(cost(101))
    goals.cli("resume", "fast")
    goals.cli("run", code=1)
    assert (goals.all()["fast"]["metric"]["best"], (goals.folder("fast") / "cost").read_text()) == (
        100,
        "100\n",
    )
    assert goals.git("show", "goalgate/fast:cost") == "100"


def test_work_that_is_handed_back_outlasts_a_first_try_that_fails(rig, goals, run):
    run(cost(40, helper=""), options=["--max-turns", "3"])
    goals.commit({"cost": "99\n"})
    goals.cli("land", "fast", code=1)
    goals.cli("rework", "fast")
    rig.model.worker += turns(cost(40, broken=""), shell("rm broken"))
    rig.model.judge += [DONE]
    goals.cli("run")
    assert "helper" in goals.files("goalgate/fast")
