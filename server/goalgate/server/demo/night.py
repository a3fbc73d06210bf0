"""A night's queue on the example project: six goals are queued, run, and landed in the morning."""

import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import click

from goalgate.engine.config.home import Home
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.project import GATE, git, inside_example, with_our_python
from goalgate.server.demo.replies import Say, call
from goalgate.server.demo.scripted_model import ScriptedModel

_TEST = """import unittest

from {module} import {function}


class Test(unittest.TestCase):
    def test_{function}(self):
        self.assertEqual({function}({arguments}), {expected})
"""


def _adds(module: str, function: str, code: str, arguments: str, expected: str) -> list[Say]:
    test = _TEST.format(module=module, function=function, arguments=arguments, expected=expected)
    return [
        call("write", path=f"{module}.py", content=code),
        call("write", path=f"test_{module}.py", content=test),
    ]


_EURO = 'def euros(cents):\n    return f"{cents / 100:.2f} EUR"\n'
_RECEIPT = 'from money import euros\n\n\ndef total_line(cents):\n    return f"Total: {euros(cents)}"\n'
_COUPON = "from invoice import discounted\n\n\ndef with_coupon(amount):\n    return discounted(amount, 10)\n"
# By name: the goal's text, further options, and what its worker does.
_GOALS: dict[str, tuple[str, list[str], list[Say]]] = {
    "money": ("Format amounts as euros", [], _adds("money", "euros", _EURO, "1250", '"12.50 EUR"')),
    "shipping": (
        "Add a flat shipping fee",
        [],
        _adds("shipping", "shipped", "def shipped(amount):\n    return amount + 490\n", "1000", "1490"),
    ),
    "receipt": (
        "Print the total on a receipt",
        ["--after", "money"],
        _adds("receipt", "total_line", _RECEIPT, "800", '"Total: 8.00 EUR"'),
    ),
    "tax": (
        "Add sales tax",
        [],
        [
            call("ask", question="Which rate of tax applies?"),
            *_adds("tax", "taxed", "def taxed(amount):\n    return amount * 120 // 100\n", "1000", "1200"),
        ],
    ),
    "rename": (
        "Rename discounted to after_discount",
        [],
        [
            call("edit", path=path, old="discounted", new="after_discount", all=True)
            for path in ("invoice.py", "test_invoice.py")
        ],
    ),
    "coupon": ("Add a coupon of ten percent", [], _adds("coupon", "with_coupon", _COUPON, "1000", "900")),
}


def run_night(environment: Mapping[str, str]) -> int:
    click.echo("A scripted model plays worker and judge. All else is real.")
    with inside_example() as folder, ScriptedModel() as model:
        home = Home(folder / "home", folder / "home")
        own = {
            name: value for name, value in environment.items() if not name.startswith(("GIT_", "GOALGATE_"))
        }
        variables = with_our_python(own) | model.environment() | {"GOALGATE_HOME": str(home.state)}
        _commit_a_green_project()
        try:
            return _night(model, variables)
        finally:
            stop_server(home)


def _commit_a_green_project() -> None:
    code = Path("invoice.py").read_text().replace("price + quantity", "price * quantity")
    Path("invoice.py").write_text(code.replace("amount * percent", "amount - amount * percent"))
    git("symbolic-ref", "HEAD", "refs/heads/main")
    git("-c", "user.name=Demo", "-c", "user.email=demo@example.invalid", "commit", "--quiet", "-am", "Start")


def _night(model: ScriptedModel, variables: Mapping[str, str]) -> int:
    def goals(*arguments: str) -> int:
        click.secho(f"\n$ goalgate goals {shlex.join(arguments)}", bold=True)
        command = [sys.executable, "-m", "goalgate.server", "goals", *arguments]
        return subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
        ).returncode

    click.echo("\nAt five o'clock:")
    for name, (text, options, steps) in _GOALS.items():
        verdict = call(
            "verdict", verdict="done", reason="The change does what was asked, and a test covers it."
        )
        model.play(text, [*steps, Say("It is finished.")], [verdict])
        goals("add", text, "--name", name, "--gate", GATE, *options)
    Path("todo.txt").write_text("Your own work, which is not committed.\n")
    goals("run", "--jobs", "2", "--mode", "auto")
    click.echo("\nIn the morning:")
    goals("reply", "tax", "20 percent")
    goals("run", "--mode", "auto")
    codes = [goals("land", name) for name in ("shipping", "receipt", "tax", "rename", "coupon")]
    goals("list")
    click.echo(
        f"\n$ git log --oneline\n{git('log', '--oneline')}\n$ git status --short\n{git('status', '--short')}"
    )
    if codes != [0, 0, 0, 0, 1]:
        return 1
    click.echo("Five goals have landed. `coupon` passes alone, but not beside `rename`, so it was refused.")
    return 0
