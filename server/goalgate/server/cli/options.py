"""The options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path

import click

gate_option = click.option(
    "--gate", "gates", multiple=True, metavar="CMD", help="A shell command that must exit with 0. Repeatable."
)
trust_option = click.option("--trust", is_flag=True, help="Trust goalgate.toml for this run only.")


def sandbox_options(command: Callable[..., int]) -> Callable[..., int]:
    """They reach the server as settings in this process's environment."""

    def set_variables(context: click.Context, option: click.Parameter, is_given: bool) -> None:
        if is_given:
            os.environ[
                "GOALGATE_SANDBOX_NETWORK" if option.name == "allow_network" else "GOALGATE_SANDBOX"
            ] = "1"

    helps = {
        "--allow-network": "In the sandbox, leave the network on.",
        "--sandbox": "Run commands and gates under bubblewrap.",
    }
    for flag, text in helps.items():
        command = click.option(flag, is_flag=True, expose_value=False, callback=set_variables, help=text)(
            command
        )
    return command


_PROOF_OPTIONS = [
    click.option(
        "--hidden-gate",
        "hidden_gates",
        multiple=True,
        metavar="CMD",
        help="A gate that runs in a copy, unseen by the worker. Repeatable.",
    ),
    click.option(
        "--hidden-files",
        multiple=True,
        metavar="SRC[:DEST]",
        help="Copy these in for the hidden gates. Repeatable.",
    ),
    click.option("--mutate", metavar="TIME", help="For this long, look for changes that no gate notices."),
    click.option("--setup", metavar="CMD", help="Run this in each new worktree or copy, before the gates."),
]


def proof_options(command: Callable[..., int]) -> Callable[..., int]:
    """Those that a goal shares with `verify`."""
    for option in reversed(_PROOF_OPTIONS):
        command = option(command)
    return command


_GOAL_OPTIONS: list[Callable[[Callable[..., int]], Callable[..., int]]] = [
    gate_option,
    click.option(
        "--file", type=click.Path(dir_okay=False, path_type=Path), help="Read the goal from a file."
    ),
    click.option(
        "--name", metavar="NAME", help="For `goalgate goals`, and its branch. From its text by default."
    ),
    click.option(
        "--mode", type=click.Choice(["ask", "edits", "auto"], False), help="What needs your approval."
    ),
    click.option("--effort", metavar="LEVEL", help="How hard the model thinks, from none to max."),
    click.option(
        "--max-turns", type=click.IntRange(1), metavar="N", help="Pause after N turns. [default: 20]"
    ),
    click.option("--max-tokens", metavar="N", help="Pause at N tokens in and out, like 500k."),
    click.option("--max-cost", metavar="DOLLARS", help="Pause at this cost."),
    click.option("--max-time", metavar="DURATION", help="Pause after this time, like 2h."),
    click.option(
        "--protect", multiple=True, metavar="GLOB", help="Files that the worker must leave alone. Repeatable."
    ),
    click.option("--allow-new", is_flag=True, help="Let the worker add tests under the protected globs."),
    click.option("--no-baseline", is_flag=True, help="Do not run the gates before the first turn."),
    click.option("--allow-existing", is_flag=True, help="Excuse the tests that fail before any work."),
    click.option(
        "--known-failure",
        "known_failures",
        multiple=True,
        metavar="TEST",
        help="Excuse this test. Repeatable.",
    ),
    click.option(
        "--passes", type=click.IntRange(1), metavar="N", help="Demand N passes in a row of each gate."
    ),
    click.option("--notify", metavar="TARGETS", help="Send the goal's end to these channels."),
    click.option("--include-changes", is_flag=True, help="Take your uncommitted changes into the worktree."),
    click.option("--strict", is_flag=True, help="Only you may excuse a doubt, and not the judge."),
    click.option("--examine", is_flag=True, help="Have another model write hidden tests first."),
    proof_options,
    click.option("--attempts", metavar="N", help="Make N attempts in worktrees, and choose the best."),
    click.option(
        "--attempt-model",
        "attempt_models",
        multiple=True,
        metavar="MODEL",
        help="An attempt's worker. Repeatable.",
    ),
    click.option("--metric", metavar="CMD", help="Prints a number to improve, in a worktree."),
    click.option("--minimize", is_flag=True, help="With --metric: lower is better."),
    click.option("--maximize", is_flag=True, help="With --metric: higher is better."),
    click.option(
        "--target", metavar="VALUE|PERCENT%", help="The number to reach, or the gain over the baseline."
    ),
    click.option("--metric-timeout", metavar="DURATION", help="For one run of the metric. [default: 10m]"),
    sandbox_options,
    trust_option,
]


def goal_options(command: Callable[..., int]) -> Callable[..., int]:
    """Those of `run` and `goals add`."""
    for option in reversed(_GOAL_OPTIONS):
        command = option(command)
    return command
