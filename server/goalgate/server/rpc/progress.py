"""Tell one of our own terminals which of its work takes long."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from goalgate.engine.api import Client, Engine
from goalgate.engine.util.redaction import redacted
from goalgate.server.rendezvous import PROGRESS_NOTIFICATION
from goalgate.server.rpc.connection import Connection


@contextmanager
def sending_progress(engine: Engine, client: Client, connection: Connection) -> Iterator[None]:
    sent: list[tuple[str, str]] = []

    def send_if_changed() -> None:
        slow = (work for work in engine.slow_work_of(client) if work.kind != "stage")
        if (running := [(redacted(work.title), redacted(work.doing)) for work in slow]) != sent:
            sent[:] = running
            message = {"jsonrpc": "2.0", "method": PROGRESS_NOTIFICATION, "params": {"running": running}}
            connection.send(json.dumps(message).encode())

    engine.progress.watchers.append(send_if_changed)
    try:
        yield
    finally:
        engine.progress.watchers.remove(send_if_changed)
