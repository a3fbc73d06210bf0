"""Telegram, Slack and Discord through their real libraries, against stand-ins."""

import pytest

from goalgate.server.demo.replies import Say, call
from goalgate.server.gateway.answers import read_answer
from goalgate.server.gateway.conversation import WINDOW_SECONDS
from support import jobs
from support.cron import Cron
from support.platforms import DIRECT, ELSEWHERE, GROUP, OWNER, STRANGER, TOKENS
from support.rig import DONE, Hold, eventually, make_repository, write

on_each = pytest.mark.parametrize("platform", TOKENS)


def connect(rig, platforms, platform, **options):
    rig.store_secrets()
    rig.configure(platforms.channel(platform, rig.workspace, **options) + platforms.webhook())
    rig.cli("cron", "list")  # a client's arrival has the config read
    return lambda text, **how: platforms.say(platform, text, **how)


@on_each
def test_a_goal_a_heartbeat_and_a_job_from_a_chat(timed_rig, platforms, platform):
    rig, chat = timed_rig, DIRECT[platform]
    say = connect(rig, platforms, platform)
    rig.model.worker += [
        Say("Not yet."),
        write("notes", "a<b\n"),
        Say("Fixed."),
        Say("Still fine."),
        Say("The digest."),
    ]
    rig.model.judge += [DONE]
    say("/goal Wipe the disk", user=STRANGER, chat=GROUP[platform])
    say("/goal gate add grep 'a<b' notes && true")
    say("/goal Fix the notes")
    assert "grep 'a<b' notes && true: passed" in platforms.hears("Goal done after 2 turns", chat)
    assert "Wipe" not in str(rig.requests())

    say("/heartbeat every 7m Look around")
    rig.clock.expire(420)
    rig.clock.expire(WINDOW_SECONDS)
    platforms.hears("Still fine.", chat)

    say("/cron add in 1m Write the digest \u2014deliver origin,all")
    platforms.hears("Added write-the-digest", chat)
    rig.clock.expire(60)
    eventually(lambda: rig.cli("cron", "show", "write-the-digest").stdout.count("  Sent to") == 3)
    reached = [post.chat for post in platforms.posted if "The digest." in post.text]
    assert sorted(reached) == sorted([chat, ELSEWHERE[platform], "hook-secret"])
    assert len(platforms.texts(chat)) == 7


@on_each
def test_only_the_allow_list_approves_in_a_group_and_a_repeat_runs_once(own_rig, platforms, platform):
    rig, chat = own_rig, GROUP[platform] + {"telegram": ":7", "slack": ":7.5", "discord": ""}[platform]
    say = connect(rig, platforms, platform)
    rig.model.worker += [
        call("shell", command="touch made"),
        Say("@everyone <!here> " + "😀" * 5000),
        Say("Second."),
    ]
    say(" /mode ask", chat=chat)
    first = say("Make it", chat=chat)
    platforms.hears("Allow shell: touch made", chat)
    say("no", user=STRANGER, chat=chat)
    say("Yes", chat=chat)
    eventually(lambda: "".join(platforms.texts(chat)).count("😀") == 5000)
    assert (rig.workspace / "made").exists()
    assert "PINGED" not in "".join(platforms.texts())
    rig.crash_server()
    rig.cli("cron", "list")
    say("Make it", chat=chat, again=first)
    say("And then?", chat=chat)
    platforms.hears("Second.", chat)
    assert [m["content"] for m in rig.requests()[-1]["messages"] if m["role"] == "user"] == [
        "Make it",
        "And then?",
    ]


@pytest.mark.parametrize("platform", ["telegram", "slack"])
def test_a_rate_limit_is_waited_out(timed_rig, platforms, platform):
    platforms.mishaps.append(429)
    connect(timed_rig, platforms, platform)("/mode")
    timed_rig.clock.expire(7)
    platforms.hears("The mode is auto")


@on_each
def test_a_chat_that_the_channels_url_reaches_gets_one_copy(own_rig, platforms, platform):
    say = connect(own_rig, platforms, platform, chat=GROUP[platform])
    own_rig.model.worker += [Say("The digest.")]
    say(f"/cron add every 1d Digest --deliver origin,{platform}", chat=GROUP[platform])
    platforms.hears("Added digest")
    assert own_rig.cli("cron", "run", "digest").returncode == 0
    assert sum("The digest." in text for text in platforms.texts()) == 1


def test_results_are_grouped_for_the_phone_and_not_in_the_inbox(timed_rig, platforms):
    rig = timed_rig
    say = connect(rig, platforms, "telegram")
    rig.model.worker += [jobs.start(rig, "a", "b"), Say("Started."), Say("A is done."), Say("B is done.")]
    say("Start both")
    platforms.hears("Started.")
    for turns, name in enumerate("ab", 3):
        jobs.release(rig, name)
        eventually(lambda turns=turns: len(rig.requests()) == turns)
    watcher = rig.connect()
    eventually(lambda: not watcher.call("session/list", running=True)["sessions"])
    rig.clock.expire(WINDOW_SECONDS)
    platforms.hears("B is done.")
    assert platforms.texts() == ["Started.", "A is done.\n\nB is done."]


def test_a_chat_hears_that_a_crash_paused_its_goal_and_can_start_afresh(own_rig, platforms):
    say = connect(own_rig, platforms, "telegram")
    own_rig.model.worker += [hold := Hold(), Say("Hello.")]
    say("/goal@GateBot Take your time")
    hold.reached()
    own_rig.crash_server()
    own_rig.cli("cron", "list")
    platforms.hears("The server stopped. /goal resume")
    for text in ("/new@OtherBot", "/new", "Hi"):
        say(text)
    platforms.hears("Hello.")
    assert (len(own_rig.requests()[-1]["messages"]), sum("Now in" in text for text in platforms.texts())) == (
        2,
        1,
    )


@on_each
def test_a_bad_token_is_reported_and_never_printed(own_rig, platforms, platform):
    own_rig.store_secrets()
    own_rig.configure(platforms.channel(platform, own_rig.workspace).replace("secret", "wrong-key"))
    own_rig.cli("cron", "list")
    said = eventually(lambda: (ran := own_rig.cli("cron", "doctor")).returncode and ran.stdout)
    assert said.startswith(f"The channel {platform}: ")
    assert "wrong-key" not in said + (own_rig.home / "server.log").read_text()


@pytest.mark.parametrize("a_client_connects", [False, True])
def test_whoever_leaves_the_allow_list_hears_no_more(timed_rig, platforms, a_client_connects):
    rig, cron = timed_rig, Cron(timed_rig)
    say = connect(rig, platforms, "telegram")
    rig.model.worker += [Say("Private.")] * 2
    say("/cron add every 1d Digest --deliver origin")
    say("/heartbeat every 7m Look around")
    platforms.hears("Heartbeat every 7m")
    rig.configure(platforms.channel("telegram", rig.workspace).replace(f"[{OWNER}]", "[42]"))
    if a_client_connects:
        rig.cli("cron", "list")
    else:
        rig.clock.expire(420)
        rig.clock.expire(WINDOW_SECONDS)
    eventually(lambda: not cron.client.call("session/list", running=True)["sessions"])
    assert "allow-list" in cron.run("digest")["deliveries"][0]["error"]
    assert "Private." not in "".join(platforms.texts())


def test_the_doctor_forgets_a_failed_reply_once_another_arrives(own_rig, platforms):
    platforms.mishaps.append(403)
    say = connect(own_rig, platforms, "discord")
    say("/mode")
    eventually(lambda: own_rig.cli("cron", "doctor").returncode == 1)
    say("/mode")
    eventually(lambda: own_rig.cli("cron", "doctor").returncode == 0)


def test_no_reply_overtakes_one_that_met_a_rate_limit(timed_rig, platforms):
    say = connect(timed_rig, platforms, "telegram")
    platforms.mishaps.append(429)
    timed_rig.model.worker += [Say("First."), Say("Second."), hold := Hold()]
    for text in "abc":
        say(text)
    hold.reached()
    timed_rig.clock.expire(7)
    eventually(lambda: len(platforms.texts()) == 2)
    assert platforms.texts() == ["First.", "Second."]


def test_each_pause_is_answered_once(own_rig, platforms):
    say = connect(own_rig, platforms, "telegram")
    own_rig.model.worker += [hold := Hold()]
    say("/goal Take your time")
    hold.reached()
    for text in ("/goal pause", "/goal pause", "/mode"):
        say(text)
    platforms.hears("The mode is")
    assert sum("You paused it" in text for text in platforms.texts()) == 2


def count(platforms, words):
    return sum(words in text for text in platforms.texts())


@on_each
def test_a_chat_hears_of_its_goal_before_a_stopping_server_is_gone(own_rig, platforms, platform):
    say = connect(own_rig, platforms, platform)
    own_rig.model.worker += [hold := Hold()]
    say("/goal notify team")
    say("/goal Take your time")
    hold.reached()
    own_rig.cli("server", "stop")
    told = [post.chat for post in platforms.posted if "The server stopped. /goal resume" in post.text]
    assert sorted(told) == sorted([DIRECT[platform], "hook-secret"])
    own_rig.cli("cron", "list")
    say("/mode")
    platforms.hears("The mode is")
    assert count(platforms, "The server stopped") == 2


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize(
    ("text", "notice"),
    [("Why?", "before your message was answered"), ("/goal --worktree Tidy", "/goals run carries on")],
)
def test_work_that_the_servers_end_cuts_off_gets_one_notice(own_rig, platforms, crashes, text, notice):
    say = connect(own_rig, platforms, "telegram")
    own_rig.model.worker += [Say("Hello."), hold := Hold()]
    say("Hi")
    platforms.hears("Hello.")
    say(text)
    hold.reached()
    if crashes:
        own_rig.crash_server()
    else:
        own_rig.cli("server", "stop")
        assert count(platforms, notice) == 1
    own_rig.cli("cron", "list")
    say("/mode")
    platforms.hears("The mode is")
    own_rig.cli("server", "stop")
    assert (count(platforms, notice), count(platforms, "The server stopped")) == (1, 1)


def test_a_command_that_a_stop_cuts_off_gets_a_notice(own_rig, platforms):
    say = connect(own_rig, platforms, "telegram")
    say("/goal gate add touch begun; sleep 600")
    say("/goal gate run")
    eventually((own_rig.workspace / "begun").exists)
    own_rig.cli("server", "stop")
    assert count(platforms, "before /goal gate run was answered") == 1


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *[(text, "once") for text in ("ok", "OK!", "Yes, please", "go ahead", "👍🏽")],
        ("yes, always", "always"),
        ("Nope.", ""),
        ("no, use a loop instead", "use a loop instead"),
        ("No \u2014 pass --id 3", "pass --id 3"),
        *[
            (text, None)
            for text in ("yes, but not in src", "no problem", "nothing", "ok?", "please", "yesterday")
        ],
    ],
)
def test_the_words_that_answer_an_approval(text, meant):
    answer = read_answer(text, "1")
    assert (answer and getattr(answer, "scope", getattr(answer, "reason", None))) == meant


def test_words_sent_at_an_approval_are_answered_and_never_run_later(own_rig, platforms):
    say = connect(own_rig, platforms, "telegram")
    own_rig.model.worker += [
        call("shell", command="touch a"),
        call("shell", command="touch b"),
        hold := Hold(),
    ]
    own_rig.model.worker += [Say("Fresh.")]
    say("/mode ask")
    say("Make it")
    platforms.hears("Allow shell: touch a")
    say("What is that for?")
    platforms.hears("That was not passed on")
    say("no, use a loop instead")
    platforms.hears("Allow shell: touch b")
    say("ok")
    hold.reached()
    assert "use a loop instead" in own_rig.tool_results()[0]
    assert [(own_rig.workspace / name).exists() for name in "ab"] == [False, True]
    say("Then wipe it")
    say("/stop")
    platforms.hears("Dropped 1 message")
    say("Again")
    platforms.hears("Fresh.")
    asked = [one["content"] for one in own_rig.requests()[-1]["messages"] if one["role"] == "user"]
    assert asked == ["Make it", "Again"]


def test_new_follows_a_changed_workspace_and_the_old_one_is_named(own_rig, platforms):
    say = connect(own_rig, platforms, "telegram")
    say("/mode")
    platforms.hears("The mode is")
    own_rig.cli("server", "stop")
    other = make_repository(own_rig.outside / "other")
    own_rig.configure(platforms.channel("telegram", other))
    own_rig.cli("cron", "list")
    own_rig.model.worker += [call("shell", command="touch here"), Say("Made.")]
    for text in ("/mode", "/mode", "/new", "Make it"):
        say(text)
    platforms.hears("Made.")
    assert (other / "here").exists()
    assert (
        count(platforms, f"still works in {own_rig.workspace}")
        == count(platforms, f"It works in {other}")
        == 1
    )


def test_a_long_reply_comes_whole_in_pages(own_rig, platforms):
    say = connect(own_rig, platforms, "telegram")
    lines = [f"line {number:05} {'x' * 36}" for number in range(1000)]
    own_rig.model.worker += [Say("\n".join(lines))]
    say("Tell all")
    platforms.hears("/more sends")
    for _ in range(5):
        say("/more")
    platforms.hears("There is no more.")
    assert [line for line in "\n".join(platforms.texts()).splitlines() if line.startswith("line")] == lines


@on_each
def test_code_arrives_as_written_and_pings_nobody(own_rig, platforms, platform):
    say = connect(own_rig, platforms, platform)
    code = "@property\n@cached_property\nnpm i @scope/pkg https://npm.example/@scope/pkg a@b.example"
    own_rig.model.worker += [Say(text := f"{code} @here <@123> <!channel>"), Say(text)]
    say("Show it")
    assert platforms.hears("npm i") == text
    say(f"/cron add every 1d Show --deliver {platform}")
    platforms.hears("Added show")
    own_rig.cli("cron", "run", "show")
    assert code in platforms.hears("npm i", ELSEWHERE[platform])
    assert not count(platforms, "PINGED")


@on_each
def test_a_refused_sender_is_logged_and_told_their_id_once(own_rig, platforms, platform):
    own_rig.store_secrets()
    own_rig.configure(settings := platforms.channel(platform, own_rig.workspace).replace(f"[{OWNER}]", "[]"))
    own_rig.cli("cron", "list")
    platforms.say(platform, "Hi", user=STRANGER, chat=GROUP[platform])
    for _ in range(2):
        platforms.say(platform, "Hi")
    platforms.hears(f"Your id is {OWNER}.")
    assert f"refused the user '{STRANGER}'" in (own_rig.home / "server.log").read_text()
    assert (len(platforms.texts()), own_rig.requests()) == (1, [])
    own_rig.model.worker += [Say("Hello.")]
    own_rig.configure(settings.replace("[]", f"[{OWNER}]"))
    platforms.say(platform, "/mode")
    platforms.hears("The mode is")
    assert count(platforms, "Your id") == 1
