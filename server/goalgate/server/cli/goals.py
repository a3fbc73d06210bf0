"""`goalgate goals`, made from the command table."""

import json
import os
import signal
import sys
from pathlib import Path

import click

from goalgate.engine.config.goal_file import read_goal_text
from goalgate.engine.config.home import Home
from goalgate.protocol import commands as c
from goalgate.protocol.types import GoalsAnswer
from goalgate.server.cli.from_table import as_click, validated
from goalgate.server.cli.grouped_help import GroupedCommand
from goalgate.server.cli.options import goal_options
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import link_with_progress
from goalgate.server.terminal.queue import ask, show_notice, step_to_the_end

_JSON_HELP = {c.GoalsList: 'Print {"goals": [...]}.', c.GoalsShow: "Print the goal as JSON."}
_USUAL_JSON_HELP = "Print {text, ok, goals}."
_NOT_TYPED = (c.GoalsAdd, c.GoalsStart, c.GoalsStep)


def goals_group() -> click.Group:
    commands = [
        as_click(command, _serve, _JSON_HELP.get(command, _USUAL_JSON_HELP))
        for command in c.COMMANDS
        if command.name.startswith("goals ") and command not in _NOT_TYPED
    ]
    return click.Group("goals", [add, *commands], help="Queue goals in worktrees, run them, and land them.")


@click.command(cls=GroupedCommand, help=c.GoalsAdd.__doc__)
@click.argument("goal", required=False)
@click.option("--after", metavar="NAME", help="Start from that goal's branch, once it is done.")
@goal_options
@click.option("--worktree", is_flag=True, expose_value=False, hidden=True)
@click.option("--json", "as_json", is_flag=True, help=_USUAL_JSON_HELP)
def add(goal: str | None, file: Path | None, as_json: bool, **terms: object) -> int:
    if (goal is None) == (file is None):
        raise click.UsageError('Give a GOAL in quotes, or --file. Try: goalgate goals add "Fix the tests"')
    return _serve(validated(c.GoalsAdd, {**terms, "text": read_goal_text(file) if file else goal}), as_json)


def _serve(command: c.Command, as_json: bool) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with link_with_progress(Home.from_environment(os.environ)) as link:
        link.on_event = show_notice
        try:
            answer = ask(link, command)
        except KeyboardInterrupt:  # the server cancels it, or else finishes a change that has begun
            link.on_progress(())
            click.echo("Interrupted. `goalgate goals list` shows how things stand.", err=True)
            raise
        if isinstance(command, c.GoalsRun) and answer.has_more:
            answer = step_to_the_end(link, answer.steps)
        _print(command, answer, as_json)
        if answer.may_rework and not as_json and _wants_rework():
            click.echo(printable(ask(link, c.GoalsRework(goal_name=answer.may_rework)).text))
    return 0 if answer.ok else 1


def _print(command: c.Command, answer: GoalsAnswer, as_json: bool) -> None:
    shown = answer.to_json()
    if not as_json:
        is_patch = isinstance(command, c.GoalsDiff) and not sys.stdout.isatty()
        click.echo(answer.text if is_patch else printable(answer.text))
    elif isinstance(command, c.GoalsShow):
        click.echo(json.dumps(shown["goals"][0]))
    else:
        click.echo(json.dumps({"goals": shown["goals"]} if isinstance(command, c.GoalsList) else shown))


def _wants_rework() -> bool:
    is_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    return is_terminal and click.confirm("Hand it back to the worker now?")
