"""Accept clients until asked to stop, or until there has long been nothing to do."""

import contextlib
import logging
import os
import resource
import signal

import anyio
from anyio.abc import SocketListener

from goalgate.engine.api import Engine, open_engine
from goalgate.engine.config.home import Home
from goalgate.engine.process.marks import kill_marked, this_server
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.errors import first_failure
from goalgate.engine.workspace.partial_files import keep_ledger_in
from goalgate.protocol.errors import Refused
from goalgate.server.acp import link_agent
from goalgate.server.gateway.gateway import Gateway
from goalgate.server.host.crash_cleanup import cleanup_after_crash
from goalgate.server.host.daemon import ServerLock
from goalgate.server.host.greeting import meet, turn_away
from goalgate.server.host.logs import start_logging
from goalgate.server.rendezvous import socket_path

IDLE_SECONDS = 600.0
_OPEN_FILES = 10_240
_log = logging.getLogger(__name__)


def run_host(home: Home, server_lock: ServerLock, leaves_when_idle: bool) -> None:
    start_logging()
    _allow_many_files()
    keep_ledger_in(home.writes)
    host = Host(home, Clock())

    async def main() -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_stop_on_signal, host)
            await host.serve(server_lock, leaves_when_idle)
            tasks.cancel_scope.cancel()

    anyio.run(main)


def _allow_many_files() -> None:
    """A session at work holds about five, and macOS starts a process with room for 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


async def _stop_on_signal(host: "Host") -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async for _ in signals:
            host.stopping.set()


class Host:
    def __init__(self, home: Home, clock: Clock) -> None:
        self._home = home
        self._clock = clock
        self._until_exit = contextlib.ExitStack()
        self.stopping = anyio.Event()

    async def serve(self, server_lock: ServerLock, leaves_when_idle: bool) -> None:
        with (
            self._until_exit,
            server_lock.lock,
            cleanup_after_crash(this_server(self._home.key), self._home.writes),
        ):
            server_lock.lock.truncate(0)
            print(os.getpid(), file=server_lock.lock, flush=True)
            if server_lock.after_crash:  # in case the clean-up process died with it
                kill_marked(f"{self._home.key}:")
            async with await SocketListener.from_socket(server_lock.listener) as listener:
                try:
                    async with open_engine(self._home, self._clock, link_agent) as engine:
                        await self._accept(engine, listener, leaves_when_idle)
                except* Refused as refusals:
                    await turn_away(listener, first_failure(refusals))
                finally:
                    kill_marked(f"{self._home.key}:")  # children that left their job's process group
                    socket_path(self._home).unlink(missing_ok=True)

    async def _accept(self, engine: Engine, listener: SocketListener, leaves_when_idle: bool) -> None:
        gateway = Gateway(engine)
        gateway.follow_config()

        async def accept_clients() -> None:
            while True:
                try:
                    tasks.start_soon(meet, engine, await listener.accept(), self.stopping, self._until_exit)
                    gateway.follow_config()
                except OSError as error:  # out of file descriptors, most likely
                    _log.error("cannot accept a client: %s", error)
                    await self._clock.sleep(1)

        async def leave_when_idle() -> None:
            activity, standing = engine.runtime.activity, engine.runtime.standing_work
            await activity.wait_until_idle_for(IDLE_SECONDS, self._clock)
            while standing.count:
                await standing.wait_until_idle()
                await activity.wait_until_idle_for(IDLE_SECONDS, self._clock)
            self.stopping.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(accept_clients)
            if leaves_when_idle:
                tasks.start_soon(leave_when_idle)
            await self.stopping.wait()
            engine.pause_goals()
            tasks.cancel_scope.cancel()
        gateway.say_goodbye()
