"""`goalgate doctor`: try each part of the set-up, and say what to do about those that fail."""

import contextlib
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import anyio
import click

from goalgate.engine.cleanup.sizes import measure_home
from goalgate.engine.config.home import Home
from goalgate.engine.config.project_file import FILE_NAME, read_project_file
from goalgate.engine.config.settings import ChannelSettings, Settings, load_settings
from goalgate.engine.cron.checkup import channel_faults
from goalgate.engine.delivery.destinations import platform_of, read_channels
from goalgate.engine.mcp.trial import try_server
from goalgate.engine.models.client import Model
from goalgate.engine.models.effort import effort_for
from goalgate.engine.models.endpoints import AgentCommand, Endpoint, find_endpoint
from goalgate.engine.models.prices import has_price
from goalgate.engine.models.probe import PROBE_TEXT, probe
from goalgate.engine.models.transport import Transport
from goalgate.engine.process.shell import Shell
from goalgate.engine.process.shell_factory import ShellFactory
from goalgate.engine.util.clock import Clock
from goalgate.protocol.describe import headline, usage_line
from goalgate.protocol.errors import Refused
from goalgate.protocol.methods import SessionNew, SessionSend
from goalgate.protocol.types import McpServer, Role, Usage
from goalgate.protocol.units import counted, format_size
from goalgate.protocol.version import VERSION
from goalgate.server.client.connect import connect, working_folder
from goalgate.server.client.link import Link, ShownWork
from goalgate.server.gateway.platforms import try_bot
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import ProgressLine


class _Untried(str):
    """A finding that is neither ok nor a failure."""


def examine(home: Home, environment: Mapping[str, str]) -> int:
    def server() -> str:
        connect(home, "rpc").close()
        return f"version {VERSION}, state in {home.state}"

    def config() -> str:
        mode = load_settings(home.config_file, environment).mode
        return f"{home.config_file}{'' if home.config_file.exists() else ' (not there yet)'}, mode {mode}"

    def project() -> str:
        if not ((folder := Path(working_folder())) / FILE_NAME).exists():
            return f"no {FILE_NAME} here. `goalgate init` writes one"
        return f"{counted(len(read_project_file(folder).gates), 'gate')} in {FILE_NAME}"

    def endpoint(role: Role) -> Endpoint | AgentCommand:
        return find_endpoint(role, load_settings(home.config_file, environment), environment)

    def judge() -> str:
        same = endpoint("judge").name == endpoint("worker").name
        return "the worker's model, in a fresh context" if same else ping("judge")

    def ping(role: Role) -> str:
        if isinstance(found := endpoint(role), Endpoint):
            return anyio.run(_ping, found)
        return _ping_agent(home, {**environment, "GOALGATE_MODEL": found.name})

    results = [_report("git", _git), _report("server", server), _report("workspace", project)]
    results.append(_report("home", partial(_home_contents, home)))
    if not _report("config", config):
        return 2
    settings = load_settings(home.config_file, environment)
    results.append(_report("worker", partial(ping, "worker")) and _report("judge", judge))
    others: dict[Role, str] = {"examiner": settings.examiner_model, "review": settings.review_model}
    results += [_report(role, partial(ping, role)) for role, model in others.items() if model.strip()]
    shell = partial(_shell, home, environment, settings)
    if settings.sandbox:
        results.append(_report("sandbox", partial(_sandbox, shell)))
    for name, mcp_server in settings.mcp.items():
        results.append(_report(f"mcp {name}", partial(_mcp, name, mcp_server, shell)))
    for name, channel in read_channels(home).items():
        results.append(_report(f"channel {name}", partial(_channel, name, channel, home)))
    return 0 if all(results) else 2


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        with ProgressLine().closing() as line:
            line.show([ShownWork("Checking", name)])
            finding, passed = check(), True
    except (Refused, OSError) as error:
        finding, passed = str(error), False
    mark = click.style("ok  ", fg="green") if passed else click.style("FAIL", fg="red")
    if isinstance(finding, _Untried):
        mark = click.style("skip", fg="yellow")
    click.echo(f"{mark} {printable(f'{name}: {finding}')}")
    return passed


def _home_contents(home: Home) -> str:
    parts = measure_home(home)
    lines = [f"{format_size(part.size):>14}  {part.name:<12} {part.how_it_is_freed}" for part in parts]
    return "\n".join([f"it takes {format_size(sum(part.size for part in parts))}", *lines])


def _shell(home: Home, environment: Mapping[str, str], settings: Settings) -> Shell:
    async def nothing_protected() -> list[str]:
        return []

    return ShellFactory(home, Clock()).shell(Path(working_folder()), environment, settings, nothing_protected)


def _sandbox(shell: Callable[[], Shell]) -> str:
    sandbox = shell().sandbox
    assert sandbox is not None
    anyio.run(sandbox.require)
    return f"a command runs in it, with the network {'on' if sandbox.settings.sandbox_network else 'off'}"


def _mcp(name: str, server: McpServer, shell: Callable[[], Shell]) -> str:
    if server.tools == () and not server.judge_tools:
        return _Untried("it is not started, since neither the worker nor the judge may use its tools")
    return f"it answers, with {counted(len(anyio.run(try_server, name, server, shell())), 'tool')}"


def _channel(name: str, channel: ChannelSettings, home: Home) -> str:
    faults, findings = list(channel_faults(name, channel, home)), []
    if channel.token and (platform := platform_of(name, channel)):
        try:
            findings.append(f"its bot logs in as {anyio.run(try_bot, platform, channel, home, Clock())}")
        except Refused as refusal:
            faults.insert(0, str(refusal))
    if faults:
        raise Refused(" ".join(faults))
    if not channel.url.strip():
        return findings[0]
    findings.append("its url is well formed, but is not tried, since that would post a message")
    return _Untried("; ".join(findings))


def _git() -> str:
    try:
        return subprocess.check_output(["git", "--version"], text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        raise Refused("git does not run. Install it: Goalgate needs it outside repositories too.") from None


def _ping_agent(home: Home, environment: Mapping[str, str]) -> str:
    with Link(connect(home, "rpc", can_answer=False, environment=environment)) as link:
        session_id = link.call(SessionNew.name, mode="ask")["sessionId"]
        reply = link.call(SessionSend.name, sessionId=session_id, text=PROBE_TEXT)["text"]
    return f"{environment['GOALGATE_MODEL']} answers ({headline(reply, 40)})"


class _Unmetered:
    def check(self) -> None:
        """The doctor's one short request belongs to no session."""

    def allowance(self) -> None:
        """No budget applies to it."""

    def count(self, usage: Usage) -> None:
        """It is printed instead."""


async def _ping(endpoint: Endpoint) -> str:
    async with contextlib.aclosing(Transport(Clock())) as transport:
        completion = await probe(Model(endpoint, transport, Clock(), _Unmetered(), click.echo))
    return f"{endpoint.name} answers and accepts tools ({usage_line(completion.usage)}). {_limits(endpoint)}"


def _limits(endpoint: Endpoint) -> str:
    limits, facts = endpoint.limits, endpoint.facts
    table = f'[models."{endpoint.name}"]'
    if "context_window" in endpoint.own_limits.model_fields_set:
        source = "from config.toml"
    elif facts.context_window:
        source = "from model data"
    else:
        source = f"a guess: set context_window under {table}"
    if endpoint.format == "ollama":
        most = f", up to {facts.trained_window:,}" if facts.trained_window else ""
        source = f"asked of Ollama with each request; context_window under {table} changes it{most}"
    elif facts.is_ollama:
        raise Refused(
            f"{endpoint.name} is served by Ollama, but its own API (/api/show) does not answer there. "
            "Ollama then cuts a long prompt silently. Set OLLAMA_HOST to the server's own address."
        )
    output, effort = limits.max_output_tokens or facts.max_output_tokens, effort_for(endpoint)
    parts = [
        f"Its window is {limits.context_window:,} tokens ({source}).",
        output and f"A reply may take {output:,}.",
        effort and f"Its effort is {effort}.",
        not has_price(endpoint) and not facts.is_ollama and "Its price is not known.",
    ]
    return " ".join(part for part in parts if isinstance(part, str))
