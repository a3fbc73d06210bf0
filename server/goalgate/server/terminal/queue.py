"""A run of the queue from a terminal, as `goals run` and `run --attempts` have it."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

from goalgate.protocol import commands as c
from goalgate.protocol.describe import attempt_line, goal_outcome, proof_lines, usage_line
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Goal, GoalsAnswer
from goalgate.server.client.link import Link, ShownWork
from goalgate.server.terminal.printable import printable


def ask(link: Link, command: c.Command) -> GoalsAnswer:
    params = command.model_dump(mode="json", exclude_unset=True)
    return GoalsAnswer.model_validate(link.call(command.method(), **params))


def show_notice(event: dict[str, Any]) -> None:
    if event["type"] == "notice":
        _say(event["text"])


def step_to_the_end(link: Link, at_once: int) -> GoalsAnswer:
    asked = {link.send(c.GoalsStep.method()) for _ in range(at_once)}
    show, between_steps = link.on_progress, [ShownWork("Running the queue")]
    link.on_progress = lambda running: show(running or between_steps)
    try:
        show(between_steps)
        while (answer := GoalsAnswer.model_validate(link.next_result(asked))).has_more:
            asked.add(link.send(c.GoalsStep.method()))
    except KeyboardInterrupt:
        _say("Interrupted. `goalgate goals run` carries on.")
        raise
    finally:
        link.on_progress = show
        show(())
    return answer


def run_attempts(link: Link, started: GoalsAnswer, report: Path | None, as_json: bool) -> int:
    name = started.goals[0].name
    step_to_the_end(link, started.steps)
    [goal] = ask(link, c.GoalsShow(goal_name=name)).goals
    for line in _ending(goal):
        _say(line)
    if report:
        try:
            text = ask(link, c.GoalsReport(goal_name=name, as_json=report.suffix.lower() == ".json")).text
            report.write_text(text.rstrip() + "\n", encoding="utf-8")
        except (Refused, OSError) as error:
            _say(f"The report was not written: {error}")
    if as_json:
        print(json.dumps(goal.to_json()))
    return 0 if goal.status == "done" else 1


def _ending(goal: Goal) -> list[str]:
    name, lines = shlex.quote(goal.name), [usage_line(goal.usage), *proof_lines(goal)]
    if goal.status == "done":
        return [
            *map(attempt_line, goal.attempts),
            *lines,
            goal_outcome(goal),
            f"It is committed on {goal.branch}. To land it: goalgate goals land {name}",
        ]
    first = f'reply {name} "YOUR ANSWER"' if goal.status == "blocked" else f"resume {name}"
    return [*lines, goal_outcome(goal), f"To carry on: goalgate goals {first}, and then goalgate goals run"]


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
