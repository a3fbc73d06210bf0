"""Terminal authentication, and the registry's manifest. Every address here is the scripted model's."""

import contextlib
import json
import os
import pty
import select
import subprocess
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.config.settings import Settings
from goalgate.engine.config.stored_keys import with_stored_keys
from goalgate.protocol.version import VERSION
from goalgate.server.cli.setup_files import store_model, store_secrets
from goalgate.server.demo.replies import Say, call
from support.acp import declaring
from support.client import GOALGATE, PATIENCE, RpcError
from support.rig import http_error

ROOT = Path(__file__).parents[3]
ENTRY = ROOT / "clients/acp-registry/goalgate"
MANIFEST = json.loads((ENTRY / "agent.json").read_text())
TERMINAL = {"auth": {"terminal": True}}
OLD_FORM = {"terminal": True, "_meta": {"terminal-auth": True}}  # what the registry's check declares
KEY = "sk-0123456789abcdefghij"


@pytest.fixture
def newcomer(own_rig):
    """No model and no key. The provider `local` is the scripted model."""
    for name in ("GOALGATE_MODEL", "OPENAI_API_KEY"):
        del own_rig.environment[name]
    own_rig.config = (
        f'# My provider.\n[providers.local]\nbase_url = "{own_rig.model.url}/v1"  # nearby\n'
        'api_key_env = "LOCAL_KEY"\n'
    )
    own_rig.configure(own_rig.config)
    return own_rig


def converse(rig, command, *exchanges, **environment):
    """Type each answer once its question shows. Return the exit code and the screen."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = rig.environment | environment
    with subprocess.Popen(
        command, cwd=rig.workspace, env=environment, start_new_session=True, **streams
    ) as process:
        os.close(theirs)
        screen, seen, waiting = "", 0, list(exchanges)
        try:
            with contextlib.suppress(OSError):  # the terminal closes with the process
                while select.select([ours], [], [], PATIENCE)[0] and (data := os.read(ours, 4096)):
                    screen += data.decode()
                    if waiting and waiting[0][0] in screen[seen:] and screen.endswith(": "):
                        seen = len(screen)
                        os.write(ours, waiting.pop(0)[1].encode() + b"\n")
            assert not waiting, screen
            return process.wait(PATIENCE), screen
        finally:
            process.kill()
            os.close(ours)


def refusal_of(act):
    with pytest.raises(RpcError) as refusal:
        act()
    return refusal.value.code, str(refusal.value)


def test_the_method_is_offered_only_to_a_client_that_declares_it(rig):
    assert declaring(rig, {"terminal": True}).welcome["authMethods"] == []
    [method] = declaring(rig, TERMINAL).new().welcome["authMethods"]
    assert (method["type"], method["args"], "_meta" in method) == ("terminal", ["setup"], False)


@pytest.mark.parametrize("form", ["appended", "replacing", "old"])
def test_a_newcomer_is_sent_to_the_setup_and_can_then_work(newcomer, form):
    rig, client = newcomer, declaring(newcomer, OLD_FORM if form == "old" else TERMINAL)
    code, message = refusal_of(client.new)
    assert (code, message.startswith("No model is set."), "goalgate setup" in message) == (-32000, True, True)
    [method] = client.welcome["authMethods"]
    assert refusal_of(lambda: client.call("authenticate", methodId=method["id"]))[0] == -32000
    launch = method["_meta"]["terminal-auth"] if form == "old" else {"command": GOALGATE, **method}
    base = MANIFEST["distribution"]["uvx"]["args"] if form == "appended" else []
    rig.model.worker += [Say("OK"), call("shell", command="env"), Say("Hi."), Say("Hi again.")]
    command = [launch["command"], *base, *launch["args"]]
    code, screen = converse(rig, command, ("Model", "local/scripted"), ("LOCAL_KEY", KEY))
    assert (code, KEY in screen) == (0, False), screen
    assert (rig.home / "config.toml").read_text() == 'model = "local/scripted"\n' + rig.config
    assert (rig.home / "secrets.env").stat().st_mode & 0o777 == 0o600
    assert declaring(rig, TERMINAL).new().prompt("Hello") == "Hi."
    assert "LOCAL_KEY" not in rig.tool_results()[0]
    assert client.call("authenticate", methodId=method["id"]) == {}
    assert client.new().prompt("Hello") == "Hi again."
    assert {one.headers["authorization"] for one in rig.model.received} == {f"Bearer {KEY}"}


def test_slips_are_asked_again_and_a_refused_key_is_not_stored(newcomer):
    rig = newcomer
    rig.model.worker += [http_error(401, "Bad key"), Say("OK")]
    code, screen = converse(
        rig,
        [GOALGATE, "setup"],
        ("Model", "9"),
        ("from 1 to 4", "scripted"),
        ("no known provider", "local/scripted"),
        ("LOCAL_KEY", ""),
        ("needs a key", "wrong key"),
        ("Copy the key again", "wrong"),
        ("all the same", ""),
        ("Model [local/scripted]", ""),
        ("LOCAL_KEY", f' LOCAL_KEY="{KEY}" '),
        GOALGATE_MODEL="openai/scripted",
    )
    assert (code, "Bad key" in screen, "GOALGATE_MODEL has another value" in screen) == (0, True, True)
    assert read_secrets(rig.home / "secrets.env") == {"LOCAL_KEY": KEY}


def test_a_suggested_model_keeps_the_address_that_its_key_was_tried_at(newcomer):
    rig, address = newcomer, {"ANTHROPIC_BASE_URL": newcomer.model.url}
    rig.model.worker += [Say("OK"), Say("Hi.")]
    assert converse(rig, [GOALGATE, "setup"], ("Model", "1"), ("ANTHROPIC_API_KEY", KEY), **address)[0] == 0
    assert read_secrets(rig.home / "secrets.env") == {**address, "ANTHROPIC_API_KEY": KEY}
    assert rig.acp(**address).new().prompt("Hello") == "Hi."
    assert rig.model.received[-1].headers["x-api-key"] == KEY


def test_an_address_with_no_key_is_not_stored_beside_an_older_key(newcomer):
    (secrets := newcomer.home / "secrets.env").write_text(f"OPENAI_API_KEY={KEY}\n")
    newcomer.model.worker.append(Say("OK"))
    code, screen = converse(newcomer, [GOALGATE, "setup"], ("Model", "openai/scripted"), ("for none", ""))
    assert (code, screen.splitlines()[-1]) == (0, "Goalgate is ready.")
    assert read_secrets(secrets) == {"OPENAI_API_KEY": KEY}
    assert "authorization" not in newcomer.model.received[-1].headers


def test_leaving_or_having_no_terminal_fails_and_stores_nothing(newcomer):
    rig = newcomer
    assert converse(rig, [GOALGATE, "setup"], ("Model", "local/scripted"), ("LOCAL_KEY", "\x04"))[0] == 130
    ran = rig.cli("acp", "setup")
    assert (ran.returncode, "needs a terminal" in ran.stderr) == (2, True)
    assert (rig.home / "config.toml").read_text() == rig.config
    assert not (rig.home / "secrets.env").exists()


def test_a_missing_or_refused_key_asks_for_the_setup_and_an_open_session_takes_the_new_one(newcomer):
    rig, secrets = newcomer, newcomer.home / "secrets.env"
    client = declaring(rig, TERMINAL, GOALGATE_MODEL="local/scripted")
    assert refusal_of(client.new)[0] == -32000
    secrets.write_text("a slip\n")
    assert refusal_of(client.new) == (-32603, f"{secrets}, line 1: write it as NAME=value.")
    secrets.write_text("LOCAL_KEY=old\n")
    rig.model.worker += [http_error(401, "Bad key"), Say("Hi.")]
    client.new()
    code, message = refusal_of(lambda: client.prompt("Hello"))
    assert (code, "Bad key" in message) == (-32000, True)
    assert refusal_of(lambda: client.prompt("/goal pause"))[0] == -32603
    store_secrets(secrets, {"LOCAL_KEY": KEY})
    assert client.prompt("Hello") == "Hi."
    assert rig.model.received[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("own", "is_taken"),
    [
        ({}, True),
        ({"OPENAI_API_KEY": " "}, True),
        ({"OPENAI_BASE_URL": "stored"}, True),
        ({"OPENAI_BASE_URL": "elsewhere"}, False),
        ({"OPENAI_API_KEY": "own"}, False),
    ],
)
def test_a_stored_key_and_its_address_are_taken_together_and_nothing_else_is(own, is_taken):
    pair = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "stored"}
    stored = {**pair, "GOALGATE_MODE": "auto", "DEPLOY_TOKEN": "x"}
    assert with_stored_keys(own, stored, Settings()) == (pair if is_taken else own)


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_users_other_lines_and_links_stay(tmp_path, start, end):
    def saved(*lines):
        return (start + end.join(lines)).encode()

    config, secrets, link = tmp_path / "real.toml", tmp_path / "secrets.env", tmp_path / "config.toml"
    link.symlink_to(config)
    rest = ("judge_model = 'a/b'", "", "# Mine", "[permissions]", "allow = [ 'ls' ]", "")
    config.write_bytes(saved("# First", 'model = "a/old"  # why', *rest))
    store_model(link, "a/new")
    assert config.read_bytes() == saved("# First", 'model = "a/new"  # why', *rest)
    secrets.write_bytes(saved("# Keys", "", "export A=old # work", "B='x y'"))
    store_secrets(secrets, {"A": "new", "C": "it's#\\n"})
    assert secrets.read_bytes().startswith(saved("# Keys", "", "export A=new # work", "B='x y'", "C="))
    assert secrets.stat().st_mode & 0o777 == 0o600
    assert read_secrets(secrets) == {"A": "new", "B": "x y", "C": "it's#\\n"}


def test_the_manifest_names_this_version_and_a_command_that_passes_the_registrys_check(newcomer):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    launch = MANIFEST["distribution"]["uvx"]
    assert (MANIFEST["id"], MANIFEST["version"]) == (ENTRY.name, VERSION)
    assert (MANIFEST["description"], MANIFEST["license"]) == (project["description"], project["license"])
    assert launch["package"] == f"{project['name']}@{VERSION}"
    assert project["name"] in project["scripts"]  # uvx runs the script that has the package's name
    params = {"protocolVersion": 1, "clientCapabilities": OLD_FORM}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    welcome = json.loads(newcomer.cli(*launch["args"], stdin=request + "\n").stdout)["result"]
    assert welcome["agentInfo"] == {"name": MANIFEST["id"], "title": MANIFEST["name"], "version": VERSION}
    assert [method["type"] for method in welcome["authMethods"]] == ["terminal"]


def test_the_icon_follows_the_registrys_rules():
    icon = ElementTree.parse(ENTRY / "icon.svg").getroot()
    assert [icon.get(name) for name in ("width", "height", "viewBox")] == ["16", "16", "0 0 16 16"]
    colours = {part.get(name) for part in icon.iter() for name in ("fill", "stroke")}
    assert colours - {None, "none"} == {"currentColor"}
