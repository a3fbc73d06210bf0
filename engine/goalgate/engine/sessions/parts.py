"""Builds the parts of a session, and gives each what it needs. No other place wires them together."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from goalgate.engine.agent.approvals import Approvals
from goalgate.engine.agent.worker import Worker
from goalgate.engine.checkouts.throwaway import Throwaways
from goalgate.engine.goal_runner.branch import GoalBranch
from goalgate.engine.goal_runner.controller import GoalController
from goalgate.engine.goal_runner.driver import GoalDriver
from goalgate.engine.goal_runner.exams import Exams
from goalgate.engine.goal_runner.gate_runs import GateRuns
from goalgate.engine.goal_runner.inspector import Inspector
from goalgate.engine.goal_runner.link import WorkersGoal
from goalgate.engine.goal_runner.notifications import Notifier
from goalgate.engine.goal_runner.proofs import Proofs
from goalgate.engine.goal_runner.reference import Reference
from goalgate.engine.goal_runner.tries import Tries
from goalgate.engine.goal_runner.turns import GoalTurns
from goalgate.engine.goal_runner.verdicts import Verdicts
from goalgate.engine.goal_runner.waits import GoalWaits
from goalgate.engine.jobs.jobs import Jobs
from goalgate.engine.protect.guard import Guard
from goalgate.engine.sessions.heartbeat import Heartbeat
from goalgate.engine.sessions.reviews import Reviews
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.clients import ConnectedClients
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Attempt, Goal
from goalgate.engine.state.journal import Journal
from goalgate.engine.state.session_record import SessionRecord
from goalgate.engine.state.session_settings import Environment, SessionSettings
from goalgate.engine.util.progress import Kind, Progress
from goalgate.engine.workers.agent_factory import AgentFactory
from goalgate.engine.workers.delegation import Delegation
from goalgate.engine.workers.handoff import Handoff
from goalgate.engine.workers.model_factory import ModelFactory
from goalgate.engine.workers.tool_factory import ToolFactory
from goalgate.engine.workspace.buffers import Buffers


class SessionParts:
    def __init__(
        self,
        record: SessionRecord,
        goal: Goal | None,
        last_seq: int,
        environment: Environment,
        shared: SharedParts,
        stop: Callable[[], object],
        changed: Callable[[], None],
        message_waits: Callable[[], bool],
    ) -> None:
        self.record = record
        self.shared = shared
        self._stop = stop
        self.checkout = shared.checkouts.at(record.workspace)
        self.clients = ConnectedClients(shared.runtime.clock)
        self.journal = Journal(record, last_seq, self.clients, shared.store, shared.runtime.clock)
        self.settings = SessionSettings(shared.home.config_file, environment, record.choices)
        self.notifier = Notifier(record, shared.outbox, shared.store)
        current = CurrentGoal(record, goal, self.journal)
        self.goal = GoalController(current, self.journal, self.notifier, shared.groups, shared.runtime.clock)
        self.goal.watchers += [shared.goal_versions.advance, self._show_doubts]
        self._build_tools()
        self._build_worker()
        self._build_goal_runner(stop, changed, message_waits)
        self.reviews = Reviews(record, self.journal, self.models, self.tools, self.worker, shared.runtime)
        self.heartbeat = Heartbeat(record, self.journal, self.tools.shell, shared.runtime, changed)

    def showing_progress(self, title: str, kind: Kind = "command") -> AbstractContextManager[object]:
        """For what the inbox is serving. To cancel it stops the session."""
        work = Progress(self.checkout.folder, title, self._stop, kind=kind, session_id=self.record.id)
        return self.shared.progress.show(work)

    def _build_tools(self) -> None:
        record, journal, current, checkout = self.record, self.journal, self.goal.current, self.checkout
        home, runtime, editors = self.shared.home, self.shared.runtime, self.shared.editors
        self.approvals = Approvals(journal, self.settings, checkout, self.clients, runtime.clock)
        edited = record.conversation.edited_buffers
        self.buffers = Buffers(editors, edited, lambda: self.clients.editor_files(record.id))
        self.checkpoints = Checkpoints(current, checkout.folder, checkout.snapshots, journal, runtime.clock)
        self.guard = Guard(current, self.checkpoints, checkout.gate_results, editors, home, journal)
        logs = home.outputs / record.id
        self.jobs = Jobs(record.background, journal, logs, runtime, self.guard.activity.during)
        self.tools = ToolFactory(
            checkout,
            current,
            self.settings,
            journal,
            self.approvals,
            self.buffers,
            self.jobs,
            self.guard,
            self.checkpoints,
            home,
            runtime,
        )

    def _build_worker(self) -> None:
        shared, journal, tools, jobs = self.shared, self.journal, self.tools, self.jobs
        runtime, usage, account = shared.runtime, self.record.usage, self.goal.account
        models = self.models = ModelFactory(
            self.settings, shared.connections, journal, usage, shared.spending, account, runtime.clock
        )
        self.agents = AgentFactory(
            models, tools, self.goal.current, jobs, journal, runtime, shared.link_agent, self.showing_progress
        )
        self.worker = Worker(
            journal, self.record.conversation, self.agents.worker, self.agents.system_message
        )
        self.handoff = Handoff(models, self.agents, self.worker)
        tools.delegate = Delegation(models, tools, jobs, journal, self.clients, runtime.clock).start

    def _build_goal_runner(
        self, stop: Callable[[], object], changed: Callable[[], None], message_waits: Callable[[], bool]
    ) -> None:
        goal, journal, checkout, guard, shared = (
            self.goal,
            self.journal,
            self.checkout,
            self.guard,
            self.shared,
        )
        inspector = self.inspector = Inspector(
            goal, checkout, self.checkpoints, guard, shared.store, shared.runtime
        )
        self.gate_runs = GateRuns(
            goal, inspector, checkout, self.tools, guard, journal, shared.progress, stop
        )
        link = self.tools.goal = WorkersGoal(goal, self.gate_runs, guard.activity, self.buffers, journal)
        self.turns = GoalTurns(
            goal,
            self.worker,
            self.models,
            self.handoff,
            self.jobs,
            guard,
            self.buffers,
            checkout.folder,
            link,
        )
        self.waits = GoalWaits(goal, self.jobs, self.buffers, self.settings, shared.runtime, changed)
        verdicts = Verdicts(self.agents, self.tools, checkout.snapshots)
        reference = Reference(checkout, guard, shared.editors)
        branch = GoalBranch(goal.current, checkout, self.settings.environment, guard.activity, shared.groups)
        self.driver = GoalDriver(
            goal,
            self.turns,
            inspector,
            self.gate_runs,
            Exams(goal.current, checkout, self._throwaways, self.models, self.tools, shared.home),
            Proofs(goal.current, checkout, reference, self._throwaways, self.tools, shared.runtime.clock),
            Tries(
                goal.current,
                checkout,
                self.checkpoints,
                inspector,
                guard,
                self.jobs,
                self.tools.seen,
                branch,
                self._users_throwaways,
                shared.home.kept,
            ),
            verdicts,
            self.waits,
            branch,
            journal,
            shared.runtime,
            message_waits,
            partial(self.showing_progress, kind="stage"),
        )

    def _show_doubts(self) -> None:
        doubts = self.goal.unfinished.open_doubts if self.goal.unfinished else ()
        self.shared.gate_results.show_doubts(self.checkout.folder, self.record.id, doubts)

    def _throwaways(self, attempt: Attempt) -> Throwaways:
        top = self.checkout.top if attempt.sees_repository else self.checkout.folder
        variables, setup = self.settings.environment.variables, attempt.state.proof.setup
        return self.shared.throwaways(self.checkout, top, variables, self.settings.read(), setup)

    def _users_throwaways(self, attempt: Attempt) -> Throwaways:
        """These take packages and ignored files from the user's own folder, which no worker has touched."""
        source, isolation = self.shared.checkouts.at(self.checkout.users_folder), self.checkout.isolation
        variables, setup = self.settings.environment.variables, attempt.state.proof.setup
        top = isolation.source if isolation else source.folder
        return self.shared.throwaways(source, top, variables, self.settings.read(), setup)
