"""Makes a session's worker and judge: the built-in agent around a model, or an external agent."""

from dataclasses import dataclass, field, replace

from anyio.to_thread import run_sync

from goalgate.engine.agent.compaction import Compactor
from goalgate.engine.agent.consult import Consultant, ModelConsultant
from goalgate.engine.agent.loop import TOOLS, ModelLoop, specifications
from goalgate.engine.agent.prompts import opening_prompt, sandbox_notes
from goalgate.engine.agent.worker import Agent
from goalgate.engine.external_agents.consultant import ExternalConsultant
from goalgate.engine.external_agents.link import LinkAgent
from goalgate.engine.external_agents.process import AgentProcess
from goalgate.engine.external_agents.worker import ExternalWorker
from goalgate.engine.goal.prompts import remarks, standing
from goalgate.engine.jobs.jobs import Jobs
from goalgate.engine.models.endpoints import AgentCommand, Endpoint
from goalgate.engine.models.messages import Message
from goalgate.engine.models.probe import probe
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.journal import Journal
from goalgate.engine.util.progress import ShowProgress
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.workers.model_factory import ModelFactory
from goalgate.engine.workers.tool_factory import ToolFactory
from goalgate.engine.workspace.seen import SeenFiles
from goalgate.protocol.describe import job_line
from goalgate.protocol.events import Source
from goalgate.protocol.types import Image, Role

_RETRIES_PER_VERDICT = 2  # the goal asks five times on top of these


@dataclass
class AgentFactory:
    _models: ModelFactory
    _tools: ToolFactory
    _current: CurrentGoal
    _jobs: Jobs
    _journal: Journal
    _runtime: Runtime
    _link_agent: LinkAgent
    _showing_progress: ShowProgress
    compactions_asked: list[str] = field(default_factory=list)
    _process: AgentProcess | None = None
    _mounts: object = None  # of that process's sandbox, which are fixed once it runs

    def release(self) -> None:
        """Nobody has the session open, so end its processes."""
        self._tools.workers_toolbox.close()
        self._models.forget_windows()  # the user may raise one meanwhile
        self._end_process()

    def worker(self, source: Source) -> Agent:
        endpoint, context = self._models.endpoint("worker"), self._tools.context()
        for_goal = source in ("goal", "job")  # the user's messages and heartbeat are not the goal's doing
        context.goal = (
            self._tools.goal if source == "goal" or (for_goal and self._current.unfinished) else None
        )
        if isinstance(endpoint, Endpoint):
            self._end_process()
            model = self._models.model(endpoint, "worker", for_goal)
            return ModelLoop(self._journal, model, self.compactor(endpoint, for_goal), context)
        mounts = self._tools.sandbox_mounts()
        if not (self._process and self._process.serves(endpoint.command) and self._mounts == mounts):
            self._end_process()
            self._process, self._mounts = self._new_process(endpoint, "worker"), mounts
        meter = self._models.meter(endpoint, "worker", for_goal)
        return ExternalWorker(self._process, self._journal, context, meter)

    def consultant(self, role: Role) -> Consultant:
        """It has processes of its own, so that nothing which the worker left in them can mislead it."""
        endpoint = self._models.endpoint(role)
        context = replace(
            self._tools.context(),
            mcp=self._tools.new_toolbox(role) if role == "judge" else None,
            seen=SeenFiles(),  # what it reads, the worker has not seen
            sees_images=endpoint.limits.images,
        )
        if isinstance(endpoint, AgentCommand):
            process, meter = self._new_process(endpoint, "judge"), self._models.meter(endpoint, role)
            return ExternalConsultant(process, endpoint.limits, context, meter)
        if role == "judge":
            retries = min(endpoint.limits.retries, _RETRIES_PER_VERDICT)
            endpoint.limits = endpoint.limits.model_copy(update={"retries": retries})
        return ModelConsultant(self._models.model(endpoint, role), context)

    def compactor(self, endpoint: Endpoint, for_goal: bool = True) -> Compactor:
        model = self._models.model(endpoint, "compaction", for_goal)
        return Compactor(
            model,
            self._restatement,
            lambda: bool(self._current.unfinished),
            self.compactions_asked,
            self._showing_progress,
        )

    async def system_message(self, endpoint: Endpoint | AgentCommand | None = None) -> Message:
        endpoint, context = endpoint or self._models.endpoint("worker"), self._tools.context()
        tools = specifications(TOOLS, endpoint.model if isinstance(endpoint, Endpoint) else "")
        if isinstance(endpoint, Endpoint):  # an external agent starts the servers itself
            await self._models.model(endpoint, "worker").prepare()
            tools += await self._tools.workers_toolbox.specifications()
        learned, problems = await run_sync(
            context.library.for_prompt, window := endpoint.limits.context_window
        )
        for problem in problems:
            self._journal.notice(problem)
        opening = await opening_prompt(context.workspace, self._runtime.clock.now())
        text = "\n\n".join([opening, *sandbox_notes(context.shell.sandbox), *learned])
        if (message := Message(role="system", text=text, tools=tuple(tools))).estimated_tokens > window / 2:
            self._journal.notice(
                f"AGENTS.md, memory, skills and tools take about {message.estimated_tokens:,} of the "
                f"{window:,} tokens that {endpoint.name} can hold. Shorten them, or it has little "
                "room to work."
            )
        return message

    async def try_as_worker(self, endpoint: Endpoint | AgentCommand, images: tuple[Image, ...]) -> None:
        """Raises Refused unless it can be the worker."""
        if isinstance(endpoint, Endpoint):
            meter = replace(self._models.meter(endpoint, "worker"), may_pause=False)
            await probe(replace(self._models.model(endpoint, "worker"), meter=meter), images)
        else:
            process = self._new_process(endpoint, "worker")
            await process.start(None, self._journal.notice)
            await process.end()

    def _restatement(self) -> str:
        parts = []
        if goal := self._current.unfinished:
            parts.append(f"The user's goal, which is {goal.status}.\n{standing(goal)}")
            parts += [remarks(goal)] if goal.remarks else []
        if running := "\n".join(map(job_line, self._jobs.running)):
            parts.append(f"Background jobs:\n{running}")
        return "\n\n".join(parts)

    def _new_process(self, agent: AgentCommand, role: Role) -> AgentProcess:
        patience, servers = self._models.settings.read().agent_timeout, self._tools.mcp_servers(role)
        shell = self._tools.shell()
        return AgentProcess(agent.command, shell, servers, patience, self._runtime, self._link_agent)

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
        self._process = None
