"""The command line. Exit 0: done or green. 1: not achieved or red. 2: usage or set-up. 130: interrupted."""

import json
import os
import signal
from pathlib import Path

import click

from goalgate.engine.config.home import Home
from goalgate.protocol.errors import Refused
from goalgate.protocol.version import VERSION
from goalgate.server.cli.grouped_help import GroupedCommand
from goalgate.server.cli.options import (
    gate_option,
    goal_options,
    proof_options,
    sandbox_options,
    trust_option,
)
from goalgate.server.client.bridge import bridge
from goalgate.server.client.connect import connect, greet, stop_server
from goalgate.server.client.link import Link, ServerLost
from goalgate.server.terminal.printable import printable

_FOR_A_NEW_GOAL = (
    "no_baseline",
    "name",
    "worktree",
    "include_changes",
    "setup",
    "strict",
    "hidden_gates",
    "hidden_files",
    "examine",
    "mutate",
    *("attempts", "attempt_models", "metric", "minimize", "maximize", "target", "metric_timeout"),
)
_interactive_option = click.option(
    "--interactive", is_flag=True, help="Let the server start turns by itself while this client is there."
)


def run_cli() -> int:
    try:
        return int(app(prog_name="goalgate", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (Refused, ServerLost, OSError) as error:
        click.echo(printable(f"goalgate: {error}"), err=True)
        return 1 if isinstance(error, ServerLost) else 2
    except click.Abort:
        return 130


def _home() -> Home:
    return Home.from_environment(os.environ)


class _App(click.Group):
    """`cron` and `goals` are made from the command table, which is slow to import."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, "cron", "goals"])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name == "cron":
            from goalgate.server.cli.cron import cron_group

            return cron_group()
        if cmd_name == "goals":
            from goalgate.server.cli.goals import goals_group

            return goals_group()
        return super().get_command(ctx, cmd_name)


@click.group(cls=_App, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="goalgate")
def app() -> None:
    """Keep a coding agent working until your own checks pass and an independent judge agrees."""


@app.command(cls=GroupedCommand)
@click.argument("goal", required=False)
@click.option(
    "--resume", is_flag=False, flag_value="", metavar="[ID]", help="Carry on with a session's goal."
)
@click.option("--reply", default="", metavar="TEXT", help="With --resume: tell the worker this first.")
@click.option("--remove-gate", type=int, metavar="N", help="With --resume: drop the goal's Nth gate.")
@click.option("--accept", is_flag=True, help="With --resume: keep the changes to protected files.")
@goal_options
@click.option("--worktree", is_flag=True, help="Work on a branch, in a folder of its own.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the report here: JSON for a .json file, else Markdown.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the final goal as JSON on standard output.")
def run(
    goal: str | None,
    gates: tuple[str, ...],
    file: Path | None,
    resume: str | None,
    reply: str,
    remove_gate: int | None,
    accept: bool,
    mode: str | None,
    report: Path | None,
    trust: bool,
    as_json: bool,
    **terms: object,
) -> int:
    """Work on GOAL in this folder until the gates pass and the judge agrees.

    With no ID, --resume takes this folder's latest unfinished goal, or else one that is stale.
    """
    from goalgate.engine.config.goal_file import read_goal_text
    from goalgate.server.terminal.run import RunOptions, run_goal

    if sum(given is not None for given in (goal, file, resume)) != 1:
        raise click.UsageError(
            'Give one of: a GOAL in quotes, --file or --resume. Try: goalgate run "Fix the tests"'
        )
    if resume is None and (reply or accept or remove_gate is not None):
        raise click.UsageError("--reply, --accept and --remove-gate need --resume.")
    new_terms = {
        name: value for name in _FOR_A_NEW_GOAL if (value := terms.pop(name)) not in (None, False, ())
    }
    if resume is not None and new_terms:
        flag = next(iter(new_terms)).replace("_", "-").replace("gates", "gate").replace("models", "model")
        raise click.UsageError(f"--{flag} is for a new goal. Leave it out with --resume.")
    if not all(text.strip() for text in (*gates, *([] if goal is None else [goal]))):
        raise click.UsageError("A goal or a gate must not be empty.")
    text = read_goal_text(file) if file else goal
    if report and not os.access(report.absolute().parent, os.W_OK):
        raise click.UsageError(
            f"--report cannot write in {report.absolute().parent}. Name a folder that exists."
        )
    options = RunOptions(
        text, gates, resume, reply, remove_gate, mode, terms, report, trust, as_json, accept, new_terms
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return run_goal(_home(), options, os.environ)


@app.command()
@gate_option
@trust_option
@click.option(
    "--report", metavar="PATH", help="The test report or SARIF file that the --gate commands write."
)
@click.option("--json", "as_json", is_flag=True, help='Print {"gates": [...]}.')
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "github"], False),
    default="text",
    help="`github` prints annotations for GitHub Actions.",
)
@sandbox_options
@click.option("--clear", is_flag=True, help="Run nothing, and clear this folder's diagnostics in editors.")
def check(
    gates: tuple[str, ...], trust: bool, report: str | None, as_json: bool, style: str, clear: bool
) -> int:
    """Run the gates once, with no model."""
    from goalgate.server.terminal.check import check_gates, clear_results

    if clear and gates:
        raise click.UsageError("--clear runs nothing. Give it without --gate.")
    if report and not gates:
        raise click.UsageError("--report needs --gate. In goalgate.toml, give the gate a `report` key.")
    if clear:
        return clear_results(_home())
    specs = [{"command": gate} | ({"report": report} if report else {}) for gate in gates]
    return check_gates(_home(), specs, os.environ, trust, "json" if as_json else style)


@app.command()
@click.option("--base", metavar="REF", help="What to compare with. The main branch by default.")
@gate_option
@proof_options
@click.option("--accept", multiple=True, metavar="DOUBT", help="Excuse the doubt with this id. Repeatable.")
@trust_option
@click.option("--json", "as_json", is_flag=True, help="Print {ok, gates, doubts, notes}.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "markdown", "sarif"], False),
    default="text",
    help="`markdown` and `sarif` are for pull requests.",
)
@sandbox_options
def verify(gates: tuple[str, ...], as_json: bool, style: str, **terms: object) -> int:
    """Prove the change since a base: run the gates, and look for a false green. It needs no model."""
    from goalgate.protocol.methods import WorkspaceVerify
    from goalgate.server.cli.from_table import validated
    from goalgate.server.terminal.verify import verify_change

    request = validated(WorkspaceVerify, {**terms, "gates": [{"command": gate} for gate in gates]})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return verify_change(_home(), request, "json" if as_json else style)


@app.command()
@click.option("--resume", is_flag=False, flag_value="", metavar="[ID]", help="Return to a session.")
@click.option("--mode", type=click.Choice(["ask", "edits", "auto"], False), help="What needs your approval.")
@sandbox_options
def chat(resume: str | None, mode: str | None) -> int:
    """Talk to the agent in this folder. Goals, jobs and heartbeats go on while you are there.

    With no ID, --resume takes this folder's latest session.
    """
    from goalgate.server.chat.chat import run_chat

    return run_chat(_home(), resume, mode)


@app.command()
@click.option("--stop", "target", metavar="NAME", help="Stop what this listing names, or all of a session.")
@click.option("--json", "as_json", is_flag=True, help='Print {"sessions": [...]}.')
def status(target: str | None, as_json: bool) -> None:
    """Show every running goal, heartbeat and job."""
    from goalgate.server.cli.status import show_status

    show_status(_home(), target, as_json)


@app.command()
def trust() -> None:
    """Allow the commands in this folder's goalgate.toml, as they are now."""
    with Link(connect(_home(), "rpc")) as link:
        trusted = link.call("goalgate/workspace/trust")
    commands = "".join(f"\n  {gate['command']}" for gate in trusted["gates"]) or " none"
    commands += f"\nIts setup:\n  {trusted['setup']}" if "setup" in trusted else ""
    click.echo(printable(f"Trusted goalgate.toml. Its gates:{commands}"))


@app.command()
@gate_option
@click.option("--setup", "setup_command", metavar="CMD", help='What prepares each worktree. "" for nothing.')
@click.option("--yes", is_flag=True, help="Try the commands without asking.")
def init(gates: tuple[str, ...], setup_command: str | None, yes: bool) -> int:
    """Propose this project's gates and set-up, try them, and write goalgate.toml."""
    from goalgate.server.terminal.init import initialise

    return initialise(_home(), Path.cwd(), gates, setup_command, yes)


@app.command()
def setup() -> int:
    """Choose a model, and store its key."""
    from goalgate.server.cli.setup import set_up

    return set_up(_home(), os.environ)


@app.command()
def doctor() -> int:
    """Check the set-up. It sends one short request to each model."""
    from goalgate.engine.config.stored_keys import environment_with_keys
    from goalgate.server.cli.doctor import examine

    return examine(home := _home(), environment_with_keys(home, os.environ))


@app.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], False))
def completion(shell: str) -> int:
    """Print the script that completes commands and options in that shell."""
    from click.shell_completion import shell_complete

    return shell_complete(app, {}, "goalgate", "_GOALGATE_COMPLETE", f"{shell}_source")


@app.command()
@click.option(
    "--night", is_flag=True, help="Show a queue of six goals and their landing, with a scripted model."
)
def demo(night: bool) -> int:
    """Fix a small buggy project, in a temporary folder."""
    from goalgate.server.demo.demo import run_demo
    from goalgate.server.demo.night import run_night

    return run_night(os.environ) if night else run_demo(_home(), os.environ)


@app.command()
@_interactive_option
@sandbox_options
def lsp(interactive: bool) -> int:
    """Speak the Language Server Protocol on standard input and output."""
    return bridge("lsp", interactive)


@app.command()
@click.argument("login", type=click.Choice(["setup"]), required=False, metavar="[setup]")
@_interactive_option
@sandbox_options
def acp(login: str | None, interactive: bool) -> int:
    """Speak the Agent Client Protocol on standard input and output.

    An editor's login adds `setup`, which runs `goalgate setup` instead.
    """
    return int(click.get_current_context().invoke(setup)) if login else bridge("acp", interactive)


@app.command()
@_interactive_option
@sandbox_options
def rpc(interactive: bool) -> int:
    """Speak JSON-RPC on standard input and output, one message a line."""
    return bridge("rpc", interactive)


@app.group()
def server() -> None:
    """Control the server. Clients start it when they need it."""


@server.command("run")
@click.option("--wait", is_flag=True, help="If another is running, take over when it ends.")
def server_run(wait: bool) -> None:
    """Run the server in the foreground, until it is stopped."""
    from goalgate.server.host.daemon import win_election
    from goalgate.server.host.host import run_host

    if not (server_lock := win_election(_home(), wait)):
        raise Refused("A server is already running. `goalgate server stop` ends it.")
    click.echo(f"Serving {_home().state} (pid {os.getpid()}).", err=True)
    run_host(_home(), server_lock, leaves_when_idle=False)


@server.command("install")
def server_install() -> None:
    """Keep the server running, as a systemd user unit or a launchd agent."""
    from goalgate.server.cli.service import install

    click.echo(install(_home()))


@server.command("uninstall")
def server_uninstall() -> None:
    """Remove that service."""
    from goalgate.server.cli.service import uninstall

    click.echo(uninstall(_home()))


@server.command("stop")
@click.option("--json", "as_json", is_flag=True, help='Print {"pid": ...}.')
def server_stop(as_json: bool) -> None:
    """Stop the server. Its goals are paused."""
    pid = stop_server(_home())
    said = f"Stopped the server (pid {pid})." if pid else "No server is running."
    click.echo(json.dumps({"pid": pid}) if as_json else said)


@server.command("status")
@click.option("--json", "as_json", is_flag=True, help='Print {"pid": ...}.')
def server_status(as_json: bool) -> int:
    """Say whether the server runs. Exits with 1 if it does not."""
    if not (greeted := greet(_home(), {"dialect": "status"})):
        click.echo(json.dumps({"pid": None}) if as_json else "No server is running.")
        return 1
    connection, status = greeted
    connection.close()
    said = f"Version {status['version']} is {'idle' if status['idle'] else 'in use'} (pid {status['pid']})."
    click.echo(json.dumps(status) if as_json else said)
    return 0
