"""`goalgate run`: a non-interactive client that asks for one step after another."""

import contextlib
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import load_settings
from goalgate.engine.config.stored_keys import environment_with_keys
from goalgate.engine.models.endpoints import find_endpoint
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.describe import job_line
from goalgate.protocol.errors import Refused, explain_invalid
from goalgate.protocol.stepping import commands_to_pursue
from goalgate.protocol.types import Approval, Goal, GoalsAnswer, State
from goalgate.server.client.link import Link, ServerLost
from goalgate.server.terminal.progress import Progress
from goalgate.server.terminal.progress_line import link_with_progress
from goalgate.server.terminal.queue import ask, run_attempts, show_notice


@dataclass
class RunOptions:
    text: str | None
    gates: Sequence[str] = ()
    resume: str | None = None  # empty for the latest unfinished goal
    reply: str = ""
    remove_gate: int | None = None
    mode: str | None = None
    terms: Mapping[str, object] = field(default_factory=dict)  # limits and protection
    report: Path | None = None
    trust: bool = False
    as_json: bool = False
    accept: bool = False
    new_terms: Mapping[str, object] = field(default_factory=dict)  # those that only a new goal takes


def run_goal(home: Home, options: RunOptions, environment: Mapping[str, str]) -> int:
    if options.mode:
        environment = {**environment, "GOALGATE_MODE": options.mode}
    settings = load_settings(home.config_file, environment)
    first = _first_command(options)
    new = first if isinstance(first, c.GoalSet) else None
    if not (new and new.attempt_models):
        find_endpoint("worker", settings, environment_with_keys(home, environment))
    has_terminal = sys.stdin is not None and sys.stdin.isatty()
    with link_with_progress(
        home, can_answer=has_terminal, environment=environment, drives_goals=True
    ) as link:
        stored = None if options.resume is None else _resumable(link, options.resume)
        mode = (
            settings.mode if stored is None or environment.get("GOALGATE_MODE", "").strip() else stored.mode
        )
        if mode == "ask" and not has_terminal:
            raise Refused(
                "The mode is ask, but there is no terminal to ask on. "
                "Pass --mode auto to allow everything, or --mode edits to allow only edits."
            )
        if stored:
            link.call(m.SessionOpen.name, sessionId=stored.session_id, adoptEnvironment=True)
            link.call(c.SetMode.method(), sessionId=stored.session_id, mode=mode)
        if new and new.attempt_count > 1:
            return run_attempts(link, _start_in_worktree(link, new, None), options.report, options.as_json)
        # The first line of a goal on a number says what its target means, so these wait for it.
        held: list[str] | None = [] if new and new.metric else None
        is_apart = new and (new.worktree or new.needs_a_worktree)
        started = _start_in_worktree(link, new, held).goals[0] if new and is_apart else None
        session_id = stored.session_id if stored else started.session_id if started else None
        session_id = session_id or link.call(m.SessionNew.name)["sessionId"]
        with Progress(session_id, stored.goal if stored else None, held) as progress:
            run = _Run(link, session_id, options, progress, has_terminal, started)
            return run.to_its_end(c.GoalStep() if started else first)


def _first_command(options: RunOptions) -> c.Command:
    terms = {**options.terms, "gates": [{"command": gate} for gate in options.gates]}
    try:
        if options.text is None:
            return c.GoalResume.model_validate({**terms, "reply": options.reply})
        return c.GoalSet.model_validate(
            {**terms, **options.new_terms, "text": options.text, "trust": options.trust}
        )
    except ValidationError as error:
        raise Refused(f"{explain_invalid(error)}. `goalgate run --help` lists the options.") from None


def _start_in_worktree(link: Link, command: c.GoalSet, held: list[str] | None) -> GoalsAnswer:
    def show(event: dict[str, Any]) -> None:
        if held is not None and event["type"] == "notice":
            held.append(event["text"])
        else:
            show_notice(event)

    link.on_event = show
    params = command.model_dump(mode="json", exclude_unset=True, exclude={"worktree"})
    return GoalsAnswer.model_validate(link.call(c.GoalsStart.method(), **params))


def _resumable(link: Link, session_id: str) -> State:
    if session_id:
        found = [link.call(m.SessionState.name, sessionId=session_id.strip())]
    else:
        found = link.call(m.SessionList.name, cwd=".")["sessions"]
    states = [state for state in map(State.model_validate, found) if state.goal]
    # Each goal's work makes the earlier ones stale, so only the latest is meant.
    for state in [state for state in states if state.goal and state.goal.status != "done"] or states[:1]:
        if state.goal and (state.goal.status != "done" or state.goal.stale):
            if state.busy:
                raise Refused(
                    f"Session {state.session_id} is already running its goal. Wait for it, or stop it there."
                )
            return state
    if not session_id and (latest := _paused_in_a_worktree(link)):
        raise Refused(
            f"There is no unfinished goal in this folder, but {latest.name} waits in its worktree. "
            f"Carry on with: goalgate run --resume {latest.session_id}"
        )
    place = f"session {session_id}" if session_id else "this folder"
    raise Refused(f'There is no unfinished goal in {place}. Start one with: goalgate run "GOAL"')


def _paused_in_a_worktree(link: Link) -> Goal | None:
    goals = ask(link, c.GoalsList()).goals
    stopped = (goal for goal in goals if goal.status in ("paused", "blocked"))
    return next((goal for goal in stopped if goal.worktree and goal.session_id and not goal.attempts), None)


class _Run:
    def __init__(
        self,
        link: Link,
        session_id: str,
        options: RunOptions,
        progress: Progress,
        has_terminal: bool,
        goal: Goal | None,
    ) -> None:
        self._link = link
        self._session_id = session_id
        self._options = options
        self._progress = progress
        self._has_terminal = has_terminal
        self._goal = goal  # None until it has started
        link.on_event = self._on_event
        self._usual_line, link.on_progress = link.on_progress, progress.slow_work

    def to_its_end(self, first: c.Command) -> int:
        code = 1
        try:
            self._prepare_to_resume()
            self._pursue(first)
            while self._accepts_own_changes():
                self._pursue(c.ProtectAccept())
        except KeyboardInterrupt:
            self._has_terminal, code = False, 130
            self._link.on_progress = lambda running: None
            self._progress.doing("stopping. Ctrl-C again leaves at once")
            with contextlib.suppress(ServerLost):
                self._ask(c.Stop())
        except (Refused, ServerLost) as error:
            if self._goal is None:
                raise
            self._lose_goal(str(error))
        if self._goal:
            with contextlib.suppress(ServerLost):
                self._settle_jobs(self._goal)
            self._progress.finish(self._goal)
            self._link.on_progress = self._usual_line
            if self._options.report:
                self._write_report(self._options.report)
            if self._options.terms.get("notify"):  # in CI, the server ends with this process
                with contextlib.suppress(Refused, ServerLost):
                    self._progress.line(
                        self._link.call(c.GoalNotify.method(), sessionId=self._session_id)["text"]
                    )
            if self._options.as_json:
                print(json.dumps(self._goal.to_json()))
        return 0 if self._goal and self._goal.status == "done" else code

    def _pursue(self, first: c.Command) -> None:
        for command in commands_to_pursue(first, lambda: self._goal):
            self._ask(command)

    def _accepts_own_changes(self) -> bool:
        paused = self._goal if self._has_terminal and self._goal and self._goal.status == "paused" else None
        own = [tamper for tamper in paused.tampered if tamper.by_user] if paused else []
        return bool(own) and self._progress.ask_to_accept(own)

    def _write_report(self, file: Path) -> None:
        try:
            as_json = file.suffix.lower() == ".json"
            reply = self._link.call(c.GoalReport.method(), sessionId=self._session_id, asJson=as_json)
            file.write_text(reply["text"].rstrip() + "\n", encoding="utf-8")
        except (Refused, ServerLost, OSError) as error:
            self._progress.line(f"The report was not written: {error}", "red")

    def _settle_jobs(self, goal: Goal) -> None:
        """Once the goal is done, nobody would ever hear of them."""
        state = State.model_validate(self._link.call(m.SessionState.name, sessionId=self._session_id))
        for job in state.jobs:
            if job.status == "running" and goal.status == "done":
                self._link.call(c.JobsKill.method(), sessionId=self._session_id, id=job.id)
            elif job.status == "running":
                self._progress.line(f"  job {job_line(job)}. `goalgate status` can stop it.", "magenta")

    def _prepare_to_resume(self) -> None:
        options = self._options
        if options.remove_gate is not None:
            self._link.call(c.GateRemove.method(), sessionId=self._session_id, number=options.remove_gate)
        if options.accept:
            self._progress.line(self._link.call(c.ProtectAccept.method(), sessionId=self._session_id)["text"])

    def _ask(self, command: c.Command) -> None:
        params = command.model_dump(mode="json", exclude_unset=True)
        reply = self._link.call(command.method(), sessionId=self._session_id, **params)
        self._follow(reply["state"]["goal"])
        if self._goal and self._goal.status == "active":
            self._progress.tokens(self._goal)

    def _on_event(self, event: dict[str, Any]) -> None:
        self._progress.show(event)
        if event["type"] == "goal" and (self._goal or (event["goal"] or {}).get("status") == "active"):
            self._follow(event["goal"])
        elif event["type"] == "approval" and event["status"] == "pending" and self._has_terminal:
            answer, reason = self._progress.ask(Approval.model_validate(event))
            command, params = (
                (c.Deny, {"reason": reason}) if answer == "no" else (c.Approve, {"scope": answer})
            )
            self._link.notify(command.method(), sessionId=self._session_id, id=event["id"], **params)

    def _follow(self, goal: dict[str, Any] | None) -> None:
        if goal:
            self._goal = Goal.model_validate(goal)
        else:
            self._lose_goal("Another client cleared it.")

    def _lose_goal(self, reason: str) -> None:
        if self._goal and self._goal.is_going:
            self._goal = self._goal.model_copy(update={"status": "paused", "reason": reason})
