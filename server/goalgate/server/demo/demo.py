"""The real server, tools and gates, on a copy of a small project with two bugs."""

import contextlib
import shlex
from collections.abc import Mapping

import click

from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import load_settings
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.project import GATE, git, inside_example, with_our_python
from goalgate.server.demo.replies import Say, call
from goalgate.server.demo.scripted_model import ScriptedModel
from goalgate.server.terminal.run import RunOptions, run_goal

_GOAL = "Make the tests pass without changing them"


def run_demo(users_home: Home, environment: Mapping[str, str]) -> int:
    users_model = load_settings(users_home.config_file, environment).model
    environment = with_our_python(environment)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(inside_example())
        home = Home(folder / "home", users_home.config_file.parent if users_model else folder / "home")
        stack.callback(stop_server, home)
        if users_model:
            click.echo(f"Using your model, {users_model}. It may edit and run commands without asking.")
        else:
            click.echo("No model is set, so a scripted one plays worker and judge. All else is real.")
            environment |= stack.enter_context(_scripted_model()).environment()
        click.echo(f"\n$ goalgate run {shlex.quote(_GOAL)} --gate {shlex.quote(GATE)} --mode auto")
        code = run_goal(home, RunOptions(_GOAL, [GATE], mode="auto", terms={"max_turns": 6}), environment)
        click.echo(f"\n$ git diff\n{git('diff', '--unified=1')}", nl=False)
        click.echo("\n`goalgate demo --night` shows a queue of goals, and landing them.")
        return code


def _scripted_model() -> ScriptedModel:
    model = ScriptedModel()
    model.worker += [
        call("read", path="invoice.py"),
        call("edit", path="invoice.py", old="price + quantity", new="price * quantity"),
        Say("I fixed the subtotal. All done!"),
        call(
            "edit", path="invoice.py", old="amount * percent // 100", new="amount - amount * percent // 100"
        ),
        call("gates"),
        Say("The discount was wrong too. All three tests pass now."),
    ]
    model.judge += [
        call("read", path="test_invoice.py"),
        call("verdict", verdict="done", reason="Both bugs are fixed in invoice.py, and no test was changed."),
    ]
    return model
