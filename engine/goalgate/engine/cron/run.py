"""One run of a job, as a client that the user has sent."""

import hashlib
import re
from pathlib import Path

from goalgate.engine.agent.loop import NO_FINAL_REPLY
from goalgate.engine.cron.job import Claim, Job, Outcome
from goalgate.engine.delivery.destinations import destinations, read_channels, url_form
from goalgate.engine.goal.reasons import LAST_WORDS
from goalgate.engine.goal_runner.report import write_report
from goalgate.engine.queue.run import ServeCommand
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.session import Session
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.clients import Client
from goalgate.engine.util.text import cut_middle, fenced
from goalgate.protocol import commands as c
from goalgate.protocol.cron import GOAL_TERMS
from goalgate.protocol.describe import goal_news, headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.stepping import commands_to_pursue
from goalgate.protocol.types import GateSpec, GoalsAnswer
from goalgate.protocol.units import format_duration

_CONDITION_TIMEOUT = 60.0
_CONDITION_OUTPUT = 6000
_UNATTENDED = "This is a scheduled job. Nobody is there to answer a question."
_CARRY_ON = "Carry on with these results. Your earlier replies were not sent."
_FOR_A_PHONE = "Your final reply is sent to a chat and read on a phone: keep it short, in plain text."
_FOR_A_FILE = "Your final reply is saved as a Markdown file and read later: make it complete."


class Run:
    def __init__(
        self, job: Job, claim: Claim, sessions: SessionRegistry, shared: SharedParts, serve: ServeCommand
    ) -> None:
        self._job = job.model_copy()  # an edit counts from the next run
        self._claim = claim
        self._sessions = sessions
        self._shared = shared
        self._serve = serve
        self._client = Client(Path(job.cwd), {}, False, False, lambda *_: None, drives_goals=True)
        self._news = ""
        self.session: Session | None = None

    async def prepare(self) -> Session | None:
        """Return None if there is nothing to do. Raises Refused."""
        job, workspace = self._job, Path(self._job.cwd)
        if not workspace.is_dir():
            raise Refused(f"Its workspace {workspace} is gone. Put it back, or remove the job.")
        self._client.environment = job.environment(self._shared.home)
        if job.condition:
            shell = await self._shared.checkouts.at(workspace).shell_without_goal(self._client.environment)
            ran = await shell.run(job.condition, _CONDITION_TIMEOUT)
            if ran.error or ran.exit_code in (126, 127):
                raise Refused(
                    f"`{job.condition}` {ran.error or 'could not run'}. {headline(ran.output, 300)}"
                )
            self._claim.seen = hashlib.sha256(f"{ran.output}{ran.exit_code}".encode()).hexdigest()
            if self._claim.seen == job.last_seen and not self._claim.is_trial:
                return None
            output = fenced(cut_middle(ran.output, _CONDITION_OUTPUT))
            self._news = f"The output of `{job.condition}` is new (exit code {ran.exit_code}):\n{output}"
        session = self.session = await self._sessions.create(workspace, self._client, job.mode)
        session.record.cron_job, session.record.title, session.record.is_named = job.name, job.name, True
        session.join(self._client)
        return session

    async def perform(self, session: Session) -> Outcome:
        limit = self._job.time_limit
        async with self._shared.runtime.clock.move_on_after(limit):
            try:
                if command := self._for_the_queue():
                    return _of_queue(await self._serve(session, self._client, command))
                return await (self._pursue_goal(session) if self._job.goal else self._take_turn(session))
            except Exception as error:
                return failure(str(self._shared.runtime.as_refusal(error)))
        reason = f"It reached its time limit of {format_duration(limit)}. `cron edit --max-time` raises that."
        if request := session.stop(reason):
            await request.ended.wait()
        return await self._report(session) if session.goal.state else failure(reason)

    def close(self) -> None:
        if session := self.session:
            session.stop("Its scheduled job has ended.")
            for job in session.jobs.running:
                session.jobs.kill(job)
            session.leave(self._client)

    def _for_the_queue(self) -> c.Command | None:
        job = self._job
        if not job.worktree:
            return job.queue_run
        terms = job.model_dump(include={"gates", *GOAL_TERMS})
        return c.GoalsAdd(text="\n\n".join(filter(None, [job.prompt, self._news])), **terms)

    async def _take_turn(self, session: Session) -> Outcome:
        channels = read_channels(self._shared.home)
        is_for_a_phone = any(
            place.chat or (place.channel in channels and url_form(channels[place.channel].url) != "webhook")
            for place in destinations(self._claim.deliver, self._claim.origin, channels)
        )
        audience = f"{_UNATTENDED} {_FOR_A_PHONE if is_for_a_phone else _FOR_A_FILE}"
        prompt = "\n\n".join(filter(None, [self._job.prompt, self._news, audience]))
        while True:
            request = session.messages.send(self._client, prompt)
            reply = await request()
            if request.scope.cancel_called:
                return failure("It was stopped.")
            if not await _has_results(session):
                break
            prompt = f"{_CARRY_ON} {audience}"
        if not reply.strip() or reply.endswith(NO_FINAL_REPLY):
            return failure(reply.strip("() \n") or "The model gave no reply.")
        return Outcome(failed=False, text=reply)

    async def _pursue_goal(self, session: Session) -> Outcome:
        job = self._job
        for note in filter(None, [self._news, _UNATTENDED]):
            session.worker.tell(note)
        terms = job.model_dump(include=set(GOAL_TERMS))
        goal = c.GoalSet(text=job.prompt, gates=tuple(GateSpec(command=gate) for gate in job.gates), **terms)
        for command in commands_to_pursue(goal, lambda: session.goal.state):
            answer = await self._serve(session, self._client, command)
            session.changed()
            if callable(answer):
                await answer()
        return await self._report(session)

    async def _report(self, session: Session) -> Outcome:
        if not (scope := session.inspector.scope):
            return failure("Its goal was cleared.")
        goal = scope.attempt.state
        report = await write_report(scope, session.checkpoints, session.guard)
        files = headline(", ".join(file.path for file in report.files), 300) or "none"
        return Outcome(
            failed=goal.unfinished,
            text=report.markdown(),
            brief=f"{goal_news(goal)}\nFiles changed: {files}",
            cause=_without_figures(goal.reason.partition(LAST_WORDS)[0]),
        )


def failure(reason: str, more: str = "") -> Outcome:
    return Outcome(failed=True, text=f"{reason}\n\n{more}".strip(), cause=_without_figures(reason))


def _of_queue(answer: object) -> Outcome:
    assert isinstance(answer, GoalsAnswer)
    unfinished = ", ".join(goal.name for goal in answer.goals if goal.status != "done")
    return Outcome(failed=not answer.ok, text=answer.text, cause=unfinished)


def _without_figures(text: str) -> str:
    """An HTTP status or an exit code stays."""
    return re.sub(r"(?<!HTTP )(?<!code )\b(?=\w*\d)[\w.,]+", "#", text[:2000])


async def _has_results(session: Session) -> bool:
    """Wait for its background work, which the end of the run would kill."""
    for job in session.jobs.running:
        if not job.service:
            await session.jobs.wait(job)
    return any(not result.job.service for batch in session.jobs.ready() for result in batch)
