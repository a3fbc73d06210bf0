"""Who gets a job's output or a goal's end, and in what form."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import ChannelSettings
from goalgate.engine.delivery.destinations import Destination, destinations
from goalgate.engine.delivery.markup import escaped, pieces
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.replies import Say
from support.client import RpcError
from support.clock import start_host
from support.cron import Cron
from support.platforms import TOKENS
from support.rig import DONE, Hold, eventually, http_error, verdict

OK = Say("All is well.")


@pytest.fixture
def cron(timed_rig, platforms):
    timed_rig.configure(platforms.webhook())
    return Cron(timed_rig)


def test_a_webhook_that_answers_500_is_tried_again_after_a_restart(cron, platforms):
    rig = cron.rig
    rig.configure(platforms.webhook() + platforms.webhook("other", "second-secret"))
    rig.model.worker += [OK]
    cron.add("every 1d", job="look", deliver="all")
    platforms.mishaps.append(500)
    ran = rig.cli("cron", "run", "look")
    assert (ran.returncode, "failed: Failed to send" in ran.stdout) == (1, True)
    assert sorted(cron.deliveries("look").values()) == ["failed", "sent"]
    assert "delivery failed" in cron.call("list")["text"]
    assert Path(cron.job("look")["runs"][0]["outputFile"]).read_text() == "All is well.\n"
    stop_server(home := Home(rig.home, rig.home))
    rig.host.join()
    rig.host, cron = start_host(home, rig.clock), Cron(rig)
    rig.clock.expire(10)
    eventually(lambda: cron.deliveries("look") == {"team": "sent", "other": "sent"})
    assert sorted(post.chat for post in platforms.posted) == ["hook-secret", "second-secret"]
    stored = [file for file in rig.home.rglob("*") if file.is_file() and file.name != "config.toml"]
    assert [file.name for file in stored if b"-secret" in file.read_bytes()] == []


def test_a_crash_while_sending_sends_nothing_twice(own_rig, platforms):
    own_rig.configure(platforms.webhook())
    own_rig.model.worker += [OK]
    platforms.mishaps.append(hold := Hold())
    Cron(own_rig).add("in 1s", job="look", deliver="team")
    hold.reached()
    own_rig.crash_server()
    hold.release()
    cron = Cron(own_rig)
    eventually(lambda: cron.deliveries("look") == {"team": "unconfirmed"})
    assert platforms.texts() == ["look:\nAll is well."]


def test_origin_shows_the_text_in_its_session_and_starts_no_turn(cron, platforms):
    rig = cron.rig
    rig.configure(platforms.webhook() + platforms.webhook("twin"))
    rig.model.worker += [OK]
    person = rig.session(interactive=True)
    added = person.send("/cron add in 5m Look around --deliver Origin,all,team")["text"]
    assert "Sent to: the session that asked for it, team, and to any" in added
    rig.clock.expire(300)
    assert person.event("notice")["text"] == "look-around:\nAll is well."
    platforms.hears("All is well.")
    assert (person.idle()["usage"], len(platforms.posted)) == ({}, 1)


@pytest.mark.parametrize(
    ("reply", "is_sent"),
    [("[SILENT]", False), ("Nothing new.\n **[silent]**\n", False), ("It said [SILENT] twice", True)],
)
def test_a_silent_reply_is_saved_and_not_sent(cron, platforms, reply, is_sent):
    cron.rig.model.worker += [Say(reply)]
    cron.add("every 1h", job="look", deliver="team")
    assert Path(cron.run("look")["outputFile"]).read_text().strip() == reply.strip()
    assert bool(platforms.posted) == is_sent


def test_the_same_failure_is_not_sent_every_time(cron, platforms):
    same = [http_error(401, f"Bad key, request a{number}f") for number in range(5)]
    cron.rig.model.worker += [*same, http_error(404), OK, http_error(404)]
    cron.add("every 1h", job="look", deliver="team")
    for _ in range(8):
        cron.run("look")
    headings = [text.splitlines()[0] for text in platforms.texts()]
    assert headings == [
        "look failed:",
        "look failed, 4 times in a row:",
        "look failed:",
        "look:",
        "look failed:",
    ]


def test_a_trial_is_quiet_and_changes_nothing(cron, platforms):
    cron.rig.model.worker += [OK, OK]
    before = cron.add("every 1h", job="look", deliver="team", condition="cat notes", repeat=2)["jobs"][0]
    assert "All is well." in cron.rig.cli("cron", "run", "look", "--deliver", "local").stdout
    assert (platforms.posted, cron.job("look") | {"runs": []}) == ([], before)
    assert cron.run("look")["deliveries"][0]["status"] == "sent"


@pytest.mark.parametrize("platform", TOKENS)
def test_a_models_text_stays_text_and_is_split_after_escaping(cron, platforms, platform):
    text = "@everyone <!channel> <@123> *a* `b <b>&amp; " + "😀" * 5000 + "<_>" * 1500
    cron.rig.configure(platforms.channel(platform))
    cron.rig.model.worker += [Say(text)]
    cron.add("every 1h", job="look", deliver=platform)
    assert cron.run("look")["deliveries"][0]["status"] == "sent"
    assert "".join("".join(platforms.texts()).split()).replace("\u200b", "") == "".join(
        f"look:{text}".split()
    )
    assert "read on a phone" in cron.rig.last_told()


@given(st.text(st.sampled_from("a \n*_\\<&@😀\u200d"), max_size=200), st.sampled_from(["discord", "slack"]))
def test_pieces_fit_and_lose_nothing(text, form):
    cut = pieces(text, form, 200)
    assert all(len(escaped(piece, form).encode("utf-16-le")) <= 400 for piece in cut)
    assert "".join("".join(cut).replace("\u200b", "").split()) == "".join(text.split())


def test_the_review_counts_messages_and_flags_noise_and_all(cron):
    cron.add("every 1h", job="chatty", deliver="team")
    cron.add("weekdays at 9am", job="digest", deliver="all")
    cron.add("in 1h", job="once", deliver="all")
    cron.add("every 1m", job="quiet")
    text = cron.rig.cli("cron", "review").stdout
    assert "team: 174 messages a week\n  chatty (every 1h): 168\n  digest (weekdays at 9am): 5\n" in text
    assert [line.split()[:3] for line in text.splitlines()[-2:]] == [
        ["chatty", "is", "noisy:"],
        ["digest", "routinely", "goes"],
    ]


def test_run_notifies_before_it_exits(own_rig, platforms):
    own_rig.configure(f'[channels.ci]\nurl = "http://{platforms.address}/hook/plain"')
    own_rig.model.worker += [OK]
    own_rig.model.judge += [DONE]
    assert own_rig.cli("run", "Say hello", "--notify", "cj").returncode == 2
    assert "Sent to ci." in own_rig.cli("run", "Say hello", "--notify", "ci").stderr
    assert platforms.texts()[0].startswith("Say hello\nGoal done after 1 turn.")


def test_a_blocked_goal_and_one_that_a_crash_paused_are_told(own_rig, platforms):
    own_rig.configure(platforms.webhook())
    own_rig.model.worker += [OK, hold := Hold()]
    own_rig.model.judge += [verdict("blocked", "Which database?")]
    client = own_rig.session()
    with pytest.raises(RpcError, match="A URL is a secret"):
        client.send("/goal notify json://127.0.0.1/secret")
    client.send("/goal notify team")
    client.send("/goal Migrate it")
    assert "Sent to team." in client.send("/goal notify")["text"]
    client.start("The first")
    hold.reached()
    own_rig.crash_server()
    own_rig.session()
    platforms.hears("The server stopped.")
    assert [text.splitlines()[1][:12] for text in platforms.texts()] == ["Goal blocked", "Goal paused "]


def test_a_plain_address_keeps_its_query(cron, platforms):
    cron.rig.configure(f'[channels.ci]\nurl = "http://{platforms.address}/hook/x?Token=a%2Bb&method=new"')
    cron.rig.model.worker += [OK]
    cron.add("every 1h", job="look", deliver="ci")
    cron.run("look")
    assert [post.chat for post in platforms.posted] == ["x?Token=a%2Bb&method=new"]


def test_all_waits_for_a_config_that_is_broken_as_the_run_ends(cron, platforms):
    rig = cron.rig
    rig.model.worker += [hold := Hold(OK)]
    cron.add("every 1h", job="look", deliver="all")
    running = cron.client.request("cron/run", job="look")
    hold.reached()
    rig.configure("[channels.x")
    hold.release()
    assert not cron.client.answer(running)["ok"]
    rig.configure(platforms.webhook())
    rig.clock.expire(10)
    eventually(lambda: cron.deliveries("look") == {"team": "sent"})
    assert platforms.texts() == ["look:\nAll is well."]


def test_a_run_from_its_origin_shows_the_text_once(cron):
    cron.rig.model.worker += [OK, OK]
    person = cron.rig.session(interactive=True)
    person.send("/cron add every 1d Look --deliver origin")
    assert "All is well." not in person.send("/cron run look")["text"]
    assert person.event("notice")["text"] == "look:\nAll is well."
    assert "All is well." in person.send("/cron run look --deliver local")["text"]


def test_places_are_told_apart_by_the_chat_that_they_post_to():
    channels = {
        "telegram": ChannelSettings(url="tgram://1:token/-300"),
        "bot": ChannelSettings(platform="telegram", token="1:token", chat="-300"),
        "slack": ChannelSettings(url="slack://xoxb-1/+C300"),
    }
    places = destinations(("origin", "all"), Destination(channel="slack", chat="C200"), channels)
    assert list(map(str, places)) == ["slack chat C200", "telegram", "slack"]


@pytest.mark.parametrize("platform", TOKENS)
def test_indentation_and_links_arrive_as_they_were(cron, platforms, platform):
    links = "https://example.com/package/@types/node https://example.com/A_(b_c)"
    cron.rig.configure(platforms.channel(platform))
    cron.rig.model.worker += [Say(text := f"if a:\n    b\n\n{links}")]
    cron.add("every 1h", job="look", deliver=platform)
    cron.run("look")
    assert [post.raw for post in platforms.posted] == [f"look:\n{text}"]


def test_no_mention_gets_through_to_another_kind_of_chat():
    [piece] = pieces("_@channel_ <!here> https://example.com/@everyone", "other", 200)
    assert [word for word in ("@channel", "<!here", "@everyone") if word in piece] == []
