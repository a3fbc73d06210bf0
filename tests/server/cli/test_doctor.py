"""A doctor says ok only of what it has tried."""

import os
import re
import sys

import pytest

from goalgate.server.demo.replies import Say
from support.paths import SUPPORT_FOLDER
from support.platforms import OWNER, TOKENS


def examine(rig, config, **environment):
    rig.store_secrets()
    rig.configure(config)
    rig.model.worker += [Say("ok")]
    ran = rig.cli("doctor", **environment)
    lines = re.findall(r"(?m)^(ok|FAIL|skip) +([\w ]+): (.*)", ran.stdout)
    return ran.returncode, {name: f"{mark} {finding}" for mark, name, finding in lines}


def bots(rig, platforms):
    tables = "".join(platforms.channel(platform, rig.workspace) for platform in TOKENS)
    return re.sub(r"(?m)^url = .*\n", "", tables)


def mcp(name, more=""):
    program = f'command = "{sys.executable}"\nargs = ["{SUPPORT_FOLDER / "mcp_server.py"}"]'
    return f'[mcp.{name}]\n{program}\nstartup_timeout = "1m"\n{more}\n'


def test_each_thing_that_is_configured_is_tried_and_nothing_is_posted(own_rig, platforms):
    config = "sandbox = true\n" + mcp("calc") + bots(own_rig, platforms) + platforms.webhook()
    code, found = examine(own_rig, config)
    tried = ["sandbox", "mcp calc", *(f"channel {platform}" for platform in TOKENS)]
    assert (code, [found[name][:2] for name in tried]) == (0, ["ok"] * 5)
    assert (found["channel team"][:4], platforms.posted) == ("skip", [])


def test_rejected_tokens_fail_and_are_never_printed(own_rig, platforms):
    config = bots(own_rig, platforms).replace("-secret", "-wrong-key").replace("xapp-1", "xapp-wrong-key")
    code, found = examine(own_rig, config)
    assert (code, "wrong-key" in str(found), "app_token" in found["channel slack"]) == (2, False, True)
    assert all(found[f"channel {platform}"].startswith("FAIL Its bot cannot log in") for platform in TOKENS)


def test_a_missing_mcp_command_or_tool_fails(own_rig):
    code, found = examine(
        own_rig, '[mcp.gone]\ncommand = "no-such-server"\n' + mcp("calc", 'judge_tools = ["ad"]')
    )
    assert (code, "no-such-server" in found["mcp gone"], "no tool ad." in found["mcp calc"]) == (
        2,
        True,
        True,
    )


def test_a_sandbox_without_bubblewrap_fails(own_rig):
    own_rig.cli("cron", "list")
    code, found = examine(own_rig, "sandbox = true", PATH=str(own_rig.outside))
    assert (code, found["sandbox"].startswith("FAIL The sandbox needs bubblewrap")) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (f"[{OWNER}]", '["@alice"]', "@alice matches nobody"),
        (f"[{OWNER}]", "[]", "`allow` is empty"),
        ('/work"', '/gone"', "/gone is not"),
        ("\ntoken =", "\n#", "no `token`"),
        ("tgram://", "nothing://", "not one that Apprise knows"),
    ],
)
def test_cron_doctor_finds_a_channels_wrong_settings(own_rig, platforms, old, new, said):
    own_rig.store_secrets()
    own_rig.configure(platforms.channel("telegram", own_rig.workspace).replace(old, new))
    ran = own_rig.cli("cron", "doctor")
    assert (ran.returncode, said in ran.stdout, len(ran.stdout.splitlines())) == (1, True, 1)


def test_a_key_that_only_secrets_env_holds_is_used(own_rig):
    emptied = {name: "" for name in own_rig.model.environment() if not name.startswith("GOALGATE_")}
    code, found = examine(own_rig, "", **emptied)
    assert (code, found["worker"][:2], len(own_rig.requests())) == (0, "ok", 1)


def test_the_home_is_measured_without_what_it_shares_or_points_to(own_rig):
    for folder in ("kept", "snapshots"):
        (own_rig.home / folder).mkdir(parents=True)
    (own_rig.home / "kept/own").write_bytes(os.urandom(3_000_000))
    os.link(pack := own_rig.put("pack", os.urandom(5_000_000)), own_rig.home / "snapshots/pack")
    own_rig.put("big", pack.read_bytes())
    (own_rig.home / "kept/link").symlink_to(own_rig.workspace)
    said = own_rig.cli("doctor").stdout
    assert re.search(r"ok +home: it takes 3[.\d]* MB\n +3[.\d]* MB +kept/ .*\n.* kB +goalgate.db ", said)
    assert "snapshots/" not in said
