"""Scheduled jobs: their runs, restarts, doctor and service."""

import json
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.cron.results import KEPT_RUNS
from goalgate.engine.cron.scheduler import LATE_AT_ONCE
from goalgate.server.cli.service import launchd_agent
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.replies import Say, call
from support import jobs
from support.client import RpcError
from support.clock import start_host
from support.cron import Cron
from support.rig import DONE, Hold, eventually, http_error, is_gone, verdict, write

OK = Say("All is well.")


@pytest.fixture
def cron(timed_rig):
    return Cron(timed_rig)


def test_a_job_runs_with_no_client_in_a_fresh_session_and_its_own_environment(cron):
    rig = cron.rig
    look = call("shell", command="echo $PATH $FROM_THE_SHELL $OPENAI_API_KEY")
    rig.model.worker += [look, OK, OK]
    arguments = ("every 2h", "/goal is only text", "--name", "Look Around", "--repeat", "2", "--tz", "UTC")
    added = rig.cli("cron", "add", *arguments, FROM_THE_SHELL="leaked").stdout
    assert "2027-01-15T10:00:00+00:00\n  2027-01-15T12:00:00+00:00\nSent to nobody" in added
    rig.clock.expire(7200)
    [run] = cron.after_runs("look-around", 1)["runs"]
    assert rig.tool_results()[0].split()[0] == rig.environment["PATH"]
    assert not {"leaked", "scripted-key"} & set(rig.tool_results()[0].split())
    assert Path(run["outputFile"]).parent == rig.home / "cron/output/look-around"
    assert Path(run["outputFile"]).read_text() == "All is well.\n"
    rig.clock.expire(7200)
    assert cron.after_runs("look-around", 2)["status"] == "finished"
    [_, prompt] = (message["content"] for message in rig.requests()[-1]["messages"])
    assert (prompt.startswith("/goal is only text"), "make it complete" in prompt) == (True, True)
    assert "silent" not in json.dumps(rig.requests()[-1]).lower()
    assert cron.client.call("session/list", cwd=".")["sessions"] == []
    assert (rig.home / "secrets.env").stat().st_mode & 0o077 == 0


def test_the_server_stays_for_a_job_and_has_one_timer(cron):
    for number in range(5):
        cron.add(f"every {number + 5}h")
    cron.client.kill()
    cron.rig.clock.expire(600)
    eventually(lambda: cron.rig.clock.sleeping() == [5 * 3600 - 600])
    assert cron.rig.host.is_alive()


def test_adding_says_what_is_missing_and_refuses_what_is_wrong(own_rig):
    added = own_rig.cli("cron", "add", "in 1h", "Look", "--model", "anthropic/x", "--mode", "ask")
    assert "ANTHROPIC_API_KEY is missing from" in added.stdout
    assert "Its mode is ask" in added.stdout
    assert "OPENAI_BASE_URL is set here, but not in" in own_rig.cli("cron", "add", "in 1h", "Look").stdout
    for arguments, reason in {
        ("30m", "Look"): "ambiguous",
        ("in 1h", "Look", "--deliver", "origin"): "A shell is no origin",
        ("in 1h", "Look", "--deliver", "slack"): "no channel 'slack'",
        ("in 1h", "Look", "--name", "../up"): "name is up to",
        ("in 1h", "Look", "--name", "LOOK"): "already",
        ("in 1h", "Look", "--model", "nowhere/x"): "no known provider",
    }.items():
        ran = own_rig.cli("cron", "add", *arguments)
        assert (ran.returncode, reason in ran.stderr) == (2, True)
    assert [line.split(":")[0] for line in own_rig.cli("cron", "list").stdout.splitlines()] == [
        "look",
        "look-2",
    ]


def test_a_job_neither_overlaps_itself_nor_delays_another_and_keeps_an_edit(cron):
    rig = cron.rig
    rig.model.worker += [hold := Hold(OK), OK, OK]
    cron.add("every 10m", job="slow")
    cron.add("in 25m", job="other")
    rig.clock.expire(600)
    hold.reached()
    rig.clock.expire(900)
    cron.after_runs("other", 1)
    with pytest.raises(RpcError, match="is running"):
        cron.call("run", job="slow")
    cron.call("edit", job="slow", prompt="The new prompt")
    hold.release()
    assert cron.after_runs("slow", 1)["prompt"] == "The new prompt"
    rig.clock.expire(300)
    cron.after_runs("slow", 2)
    assert (len(rig.requests()), rig.last_told().startswith("The new prompt")) == (3, True)


def test_the_time_limit_ends_a_run_with_its_commands(cron):
    rig = cron.rig
    rig.model.worker += [call("shell", command=f"echo $$ > {rig.outside}/pid; sleep 600", timeout=9000)]
    cron.add("in 1m", job="stuck", maxTime="5m")
    rig.clock.expire(60)
    pid = rig.pid_from("pid")
    rig.clock.expire(300)
    assert "time limit of 5m" in cron.after_runs("stuck", 1)["runs"][0]["summary"]
    assert is_gone(pid)


def test_45_overdue_jobs_are_caught_up_once_and_a_few_at_a_time(cron):
    rig = cron.rig
    for number in range(45):
        cron.add("every 1h", job=f"job{number}")
    stop_server(home := Home(rig.home, rig.home))
    rig.host.join()
    rig.clock.advance(10.5 * 3600)
    rig.model.worker += [*(holds := [Hold(OK) for _ in range(LATE_AT_ONCE)]), *[OK] * 60]
    rig.host, cron = start_host(home, rig.clock), Cron(rig)
    for hold in holds:
        hold.reached()
    waiting = [job["name"] for job in cron.call("list")["jobs"] if not job["runs"]]
    assert len(waiting) == 45 - LATE_AT_ONCE
    cron.call("pause", job=(paused := waiting.pop()))
    for hold in holds:
        hold.release()
    for name in {f"job{number}" for number in range(45)} - {paused}:
        assert cron.after_runs(name, 1)["nextAt"] == rig.clock.time + 1800
    assert (len(rig.requests()), cron.job(paused)["runs"]) == (44, [])


def test_a_run_that_crashed_is_delivered_as_failed_and_not_run_again(own_rig, platforms):
    rig, cron = own_rig, Cron(own_rig)
    rig.configure(platforms.webhook())
    rig.model.worker += [Say("Half is done.", calls=[("shell", {"command": "true"})]), hold := Hold(), OK]
    cron.add("in 1s", job="once", deliver="team")
    hold.reached()
    rig.crash_server()
    job = Cron(rig).job("once")
    assert (job["status"], [run["status"] for run in job["runs"]]) == ("finished", ["failed"])
    assert "Half is done." in platforms.hears("once failed:\nThe server stopped during this run")
    assert len(rig.requests()) == 2


def test_if_skips_the_model_while_the_output_is_the_same(cron):
    rig = cron.rig
    rig.model.worker += [OK, http_error(401), OK]
    cron.add("every 1h", job="watch", condition="cat notes")
    statuses = [cron.run("watch")["status"] for _ in range(3)]
    rig.put("notes", "second\n")
    statuses += [cron.run("watch")["status"] for _ in range(3)]
    assert statuses == ["ok", "skipped", "skipped", "failed", "ok", "skipped"]
    assert "second" in rig.last_told()


def test_a_gated_job_waits_its_turn_and_delivers_the_report(cron, platforms):
    rig = cron.rig
    rig.configure(platforms.webhook())
    rig.model.worker += [hold := Hold(), OK, Say("Not yet."), write("notes", "clean\n"), OK]
    rig.model.judge += [verdict("continue"), DONE, verdict("done", evidence={"G": "notes is clean"})]
    cron.add("in 1m", job="lint", gates=["grep clean notes"], protect=["tests/"], deliver="team")
    person = rig.session()
    first = person.start("/goal Do the other thing")
    hold.reached()
    rig.clock.expire(60)
    eventually(lambda: "waits its turn" in cron.call("show", job="lint")["text"])
    hold.release()
    person.answer(first)
    assert (cron.job("lint")["runs"], person.goal("/goal step")["status"]) == ([], "done")
    report = platforms.hears("## Goal done")
    assert all(part in report for part in ("notes is clean", "`notes` changed", "`tests/`"))


def test_a_goal_that_falls_short_is_a_failed_run(cron):
    cron.rig.model.worker += [OK] * 2
    cron.add("every 1h", job="lint", gates=["false"], maxTurns=2)
    ran = cron.rig.cli("cron", "run", "lint")
    assert (ran.returncode, "## Goal paused" in ran.stdout) == (1, True)


def test_a_job_cannot_create_jobs(cron):
    cron.rig.model.worker += [call("shell", command="goalgate cron add 'every 1m' Breed"), OK]
    with (cron.rig.home / "secrets.env").open("a") as secrets:
        secrets.write(f"GOALGATE_HOME={cron.rig.home}\n")
    cron.add("every 1h", job="parent")
    cron.run("parent")
    assert "Only the user can" in cron.rig.tool_results()[0]
    assert len(cron.call("list")["jobs"]) == 1


def test_old_runs_go_with_their_files_and_removal_stops_a_run(cron):
    rig = cron.rig
    rig.model.worker += [*[OK] * (KEPT_RUNS + 2), hold := Hold()]
    cron.add("every 1h", job="often")
    first, *_ = (cron.run("often") for _ in range(KEPT_RUNS + 2))
    assert len(list(rig.home.glob("cron/output/often/*"))) == KEPT_RUNS
    with pytest.raises(RpcError, match="no session"):
        cron.client.open(first["sessionId"])
    running = cron.client.request("cron/run", job="often")
    hold.reached()
    cron.call("remove", job="often")
    with pytest.raises(RpcError, match="was removed"):
        cron.client.answer(running)
    eventually(lambda: not cron.client.call("session/list", running=True)["sessions"])


def test_the_doctor_finds_silent_failures(own_rig, platforms):
    rig, cron = own_rig, Cron(own_rig)
    rig.configure(platforms.webhook() + platforms.webhook("gone", "other-secret"))
    (folder := rig.outside / "folder").mkdir()
    cron.add("every 1h", job="failing", deliver="team")
    cron.add("every 1h", job="unheard", deliver="gone")
    cron.add("every 1h", job="homeless", cwd=str(folder))
    assert rig.cli("cron", "doctor").returncode == 0
    cron.add("every 1h", job="keyless", model="anthropic/x")
    platforms.mishaps.append(500)
    cron.run("failing")
    rig.configure(platforms.webhook())
    folder.rmdir()
    expected = [
        "failing: Its last run failed",
        "failing: Delivery to team failed",
        "unheard: There is no channel",
        "homeless: Its workspace",
        "keyless: anthropic/x needs a key",
    ]
    for more in ([], ["No server is running and no service"]):
        ran = rig.cli("cron", "doctor")
        assert (ran.returncode, [words for words in expected + more if words not in ran.stdout]) == (1, [])
        rig.cli("server", "stop")
    assert rig.server_pid() is None


def test_an_overdue_job_is_found_without_starting_a_server(timed_rig):
    timed_rig.clock.time = 1_700_000_000.0
    Cron(timed_rig).add("every 1h", job="late")
    timed_rig.cli("server", "stop")
    assert "late: It is overdue" in timed_rig.cli("cron", "doctor").stdout


def test_secrets_as_people_save_them(cron):
    file = cron.rig.home / "secrets.env"
    file.write_bytes(
        f'\ufeff# Keys\nexport NOTE = "two $words"  # why\n{file.read_text()}'.replace("\n", "\r\n").encode()
    )
    cron.rig.model.worker += [call("shell", command='echo "[$NOTE]"'), OK]
    cron.add("every 1h", job="look")
    cron.run("look")
    assert cron.rig.tool_results()[0].startswith("[two $words]")
    file.write_text("A=1\n\nsk-pasted-alone\n")
    assert cron.run("look")["summary"] == f"{file}, line 3: write it as NAME=value."


def test_the_installed_service_runs_the_server_and_takes_over(own_rig):
    rig, no_manager = own_rig, {"PATH": str(Path(sys.executable).parent)}
    assert "Run: systemctl --user daemon-reload" in rig.cli("server", "install", **no_manager).stdout
    [unit] = rig.outside.glob(".config/systemd/user/goalgate-*.service")
    settings = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    rig.session()
    with subprocess.Popen(
        shlex.split(settings["ExecStart"]),
        env=dict(word.split("=", 1) for word in shlex.split(settings["Environment"])),
        stderr=subprocess.DEVNULL,
    ) as service:
        rig.cli("server", "stop")
        eventually(lambda: rig.server_pid() == service.pid)
        rig.cli("server", "stop")
    rig.cli("server", "uninstall", **no_manager)
    assert not unit.exists()
    agent = plistlib.loads(launchd_agent("label", {"PATH": "/a&b"}, Home(rig.home, rig.home)))
    assert agent["ProgramArguments"] == shlex.split(settings["ExecStart"])


def test_a_server_with_no_job_and_no_channel_imports_none_of_their_libraries(own_rig):
    with own_rig.spawn("server", "run", PYTHONPROFILEIMPORTTIME="1") as server:
        imported = []
        for line in server.stderr:
            imported.append(line)
            if line.startswith("Serving"):
                break
        script = '"$0" run "Say hello" --json; "$0" server stop'
        own_rig.model.worker += [OK]
        own_rig.model.judge += [DONE]
        with own_rig.spawn("-c", script, server.args[0], program="sh") as client:
            imported += server.stderr
            assert json.loads(client.stdout.readline())["status"] == "done"
    names = {line.rpartition("|")[2].strip() for line in imported}
    assert "httpx" in names
    assert not names & {
        "apprise",
        "cronsim",
        "dotenv",
        "tzlocal",
        "telegram",
        "slack_sdk",
        "discord",
        "aiohttp",
    }


def test_a_run_waits_for_its_background_work_but_not_for_a_service(cron):
    rig = cron.rig
    start = Say(calls=[jobs.shell_job(rig, "a", "echo 7 passed"), jobs.shell_job(rig, "b", service=True)])
    rig.model.worker += [start, Say("I will report when they end."), OK]
    cron.add("every 1h", job="tests")
    running = cron.client.request("cron/run", job="tests")
    eventually(lambda: len(rig.requests()) == 2)
    jobs.release(rig, "a")
    assert cron.client.answer(running)["text"].startswith("All is well.")
    assert "7 passed" in rig.last_told()


def test_a_runs_session_that_the_user_carried_on_outlives_the_job(cron):
    rig = cron.rig
    rig.model.worker += [OK] * 3
    cron.add("every 1h", job="look")
    kept, untouched = (cron.run("look")["sessionId"] for _ in range(2))
    rig.clock.advance(60)
    person = rig.connect()
    person.open(kept)
    person.send("Now my own work")
    person.kill()
    cron.call("remove", job="look")
    assert [state["sessionId"] for state in cron.client.call("session/list", cwd=".")["sessions"]] == [kept]
    with pytest.raises(RpcError, match="no session"):
        cron.client.open(untouched)


def test_a_new_zone_gives_a_finished_job_no_more_runs(cron):
    cron.rig.model.worker += [OK]
    cron.add("every 1h", job="look", repeat=1)
    cron.rig.clock.expire(3600)
    cron.after_runs("look", 1)
    assert cron.call("edit", job="look", tz="Europe/Paris")["jobs"][0]["status"] == "finished"
    assert cron.call("edit", job="look", repeat=2)["jobs"][0]["status"] == "active"


def test_an_edit_replaces_only_an_origin_that_was_deleted(cron):
    first, second = (cron.rig.session(interactive=True) for _ in range(2))
    first.send("/cron add every 1d Look --deliver origin")
    old = first.session_id
    assert old in second.send("/cron edit look --deliver origin")["text"]
    first.send(f"/sessions delete {old}")
    assert "the session that asked for it" in second.send("/cron edit look --deliver origin")["text"]
    assert second.session_id in cron.rig.cli("cron", "show", "look").stdout


def test_the_doctor_finds_a_run_that_the_last_server_left(own_rig):
    own_rig.model.worker += [hold := Hold()]
    Cron(own_rig).add("in 1s", job="once")
    hold.reached()
    own_rig.crash_server()
    assert "once: The server stopped" in own_rig.cli("cron", "doctor").stdout


def test_an_edit_takes_options_back(own_rig):
    cron = Cron(own_rig)
    cron.add("every 1d", job="look", gates=["true"], protect=["tests/"], maxTurns=3, repeat=2, maxTime="5m")

    def after(*options):
        assert own_rig.cli("cron", "edit", "look", *options).returncode == 0
        return [
            cron.job("look")[key] for key in ("goal", "gates", "protect", "maxTurns", "runsLeft", "maxTime")
        ]

    assert after("--unset", "Gate, repeat") == [True, [], ["tests/"], 3, None, 300]
    assert after("--unset", "goal", "--unset", "max-time") == [False, [], [], None, None, None]
    assert "and not prompt" in own_rig.cli("cron", "edit", "look", "--unset", "prompt").stderr


def test_a_jobs_goal_takes_the_terms_on_tests(cron):
    rig = cron.rig
    add = (
        "cron",
        "add",
        "every 2h",
        "Tidy up",
        "--name",
        "tidy",
        "--gate",
        rig.counting("true"),
        "--no-baseline",
    )
    assert "--no-baseline" in rig.cli(*add, "--allow-existing").stderr
    assert rig.cli(*add, "--passes", "3").returncode == 0
    rig.model.worker += [OK]
    rig.model.judge += [DONE]
    assert (rig.cli("cron", "run", "tidy").returncode, rig.runs()) == (0, 3)
