"""The parts of which a server has one. A session hands each of its own parts only those that it needs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from goalgate.engine.checkouts.checkout import Checkout, Checkouts
from goalgate.engine.checkouts.throwaway import Throwaways
from goalgate.engine.checkouts.worktrees import Worktrees
from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import Settings
from goalgate.engine.delivery.outbox import Outbox
from goalgate.engine.external_agents.link import LinkAgent
from goalgate.engine.gates.results import GateResults
from goalgate.engine.models.addresses import AnsweredAddresses
from goalgate.engine.models.connections import ModelConnections
from goalgate.engine.process.shell_factory import ShellFactory
from goalgate.engine.state.attempt_groups import AttemptGroups
from goalgate.engine.storage.grants import Grants
from goalgate.engine.storage.spending import Spending
from goalgate.engine.storage.store import Store, open_store
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.folder_watch import FolderWatch
from goalgate.engine.util.progress import ProgressTracker
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.util.waiting import Versions
from goalgate.engine.workspace.buffers import Editors


@dataclass
class SharedParts:
    home: Home
    runtime: Runtime
    store: Store
    spending: Spending
    gate_results: GateResults
    shells: ShellFactory
    checkouts: Checkouts
    worktrees: Worktrees
    connections: ModelConnections
    outbox: Outbox
    link_agent: LinkAgent
    groups: AttemptGroups
    folders: FolderWatch
    progress: ProgressTracker
    editors: Editors = field(default_factory=Editors)
    goal_versions: Versions = field(default_factory=Versions)  # of all goals, queued or begun

    def throwaways(
        self, source: Checkout, top: Path, environment: Mapping[str, str], settings: Settings, setup: str
    ) -> Throwaways:
        return Throwaways(
            source, top, environment, settings, setup, self.home, self.checkouts, self.worktrees
        )


@asynccontextmanager
async def open_shared_parts(home: Home, clock: Clock, link_agent: LinkAgent) -> AsyncIterator[SharedParts]:
    """At the end, all work is cancelled first, so that what it stores as it stops is committed."""
    async with open_store(home.database, clock) as store:
        runtime, shells = Runtime(clock, anyio.create_task_group(), home.log_file), ShellFactory(home, clock)
        spending, gate_results = await Spending.load(store, clock), await GateResults.load(home, store)
        checkouts = Checkouts(home, gate_results, shells, await Grants.load(store))
        connections = ModelConnections(clock, await AnsweredAddresses.load(store))
        outbox = Outbox(home, store, runtime)
        async with aclosing(connections), runtime.tasks:
            yield SharedParts(
                home,
                runtime,
                store,
                spending,
                gate_results,
                shells,
                checkouts,
                Worktrees(home, checkouts),
                connections,
                outbox,
                link_agent,
                await AttemptGroups.load(store),
                FolderWatch(runtime.tasks),
                ProgressTracker(runtime),
            )
            runtime.tasks.cancel_scope.cancel()
