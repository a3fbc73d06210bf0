"""Meet one client: read its first line, and hand it to its dialect or turn it away."""

import contextlib
import json
import logging
import os
from pathlib import Path
from typing import Any, Literal

import anyio
from anyio.abc import ByteStream, SocketAttribute, SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import Field

from goalgate.engine.api import NO_STEERING, Client, Engine
from goalgate.engine.config.stored_keys import environment_with_keys
from goalgate.engine.util.progress import ASKER
from goalgate.protocol.types import Wire
from goalgate.protocol.version import VERSION
from goalgate.server.host.dialects import dialect_named
from goalgate.server.host.editor_pipes import take_pipes
from goalgate.server.host.lineage import is_ours
from goalgate.server.rpc.connection import GONE, MAX_MESSAGE, Connection
from goalgate.server.rpc.progress import sending_progress

_log = logging.getLogger(__name__)


class Hello(Wire):
    dialect: Literal["rpc", "lsp", "acp"]
    cwd: Path
    environment: dict[str, Any] = Field(repr=False)  # Any, because its text need not be valid Unicode
    interactive: bool
    can_answer: bool
    drives_goals: bool = False
    shows_progress: bool = False
    hands_over_pipes: bool = False


async def meet(
    engine: Engine, stream: SocketStream, stopping: anyio.Event, until_exit: contextlib.ExitStack
) -> None:
    try:
        async with stream:
            incoming = BufferedByteReceiveStream(stream)
            hello = json.loads(await incoming.receive_until(b"\n", MAX_MESSAGE))
            ours = is_ours(stream.extra(SocketAttribute.raw_socket), hello.get("environment", {}), engine)
            if ours and hello["dialect"] not in ("rpc", "status"):
                await stream.send(json.dumps({"error": NO_STEERING}).encode() + b"\n")
                return
            welcome = _welcome(engine, hello)
            if hello["dialect"] == "stop":  # that client waits until this connection closes
                until_exit.enter_context(os.fdopen(os.dup(stream.extra(SocketAttribute.raw_socket).fileno())))
            with engine.runtime.activity.hold():
                await stream.send(json.dumps(welcome).encode() + b"\n")
                if "pid" in welcome and hello["dialect"] not in ("status", "stop"):
                    await _attach(engine, Hello.model_validate(hello), ours, stream, incoming)
                elif hello["dialect"] == "stop" or not welcome:
                    stopping.set()
    except* GONE:
        pass
    except* Exception as faults:
        _log.error("a connection ended in a fault", exc_info=faults)


def _welcome(engine: Engine, hello: dict[str, Any]) -> dict[str, object]:
    """An empty one tells the client to start its own server."""
    if hello["version"] == VERSION or hello["dialect"] in ("status", "stop"):
        return {"pid": os.getpid(), "version": VERSION, "idle": not engine.runtime.activity.count}
    if not engine.runtime.activity.count:
        return {}
    return {
        "error": f"This is Goalgate {hello['version']}, but a server of version {VERSION} is in use "
        f"(pid {os.getpid()}). Let it finish and close its clients, or run `goalgate server stop`, "
        "which pauses its goals."
    }


async def _attach(
    engine: Engine, hello: Hello, ours: bool, stream: SocketStream, incoming: BufferedByteReceiveStream
) -> None:
    if hello.hands_over_pipes:
        async with take_pipes(stream) as pipes:
            await _converse(engine, hello, ours, BufferedByteReceiveStream(pipes), pipes, stream)
    else:
        await _converse(engine, hello, ours, incoming, stream, stream)


async def _converse(
    engine: Engine,
    hello: Hello,
    ours: bool,
    incoming: BufferedByteReceiveStream,
    outgoing: ByteStream,
    control: SocketStream,
) -> None:
    engine.note_stored_secrets()
    dialect = dialect_named(hello.dialect)
    connection = Connection(outgoing, dialect.frame, engine.runtime.clock, control)
    # ACP reads the stored keys again at each prompt, since its editor may have run the set-up meanwhile.
    is_given = ours or hello.dialect == "acp"
    environment = hello.environment if is_given else environment_with_keys(engine.home, hello.environment)
    client = Client(hello.cwd, environment, hello.interactive, hello.can_answer, connection.deliver)
    client.is_ours, client.drives_goals = ours, hello.drives_goals
    ASKER.set(client)
    try:
        with (
            sending_progress(engine, client, connection) if hello.shows_progress else contextlib.nullcontext()
        ):
            await connection.run(dialect(engine, client, connection).serve(incoming))
    finally:
        engine.lose(client)


async def turn_away(listener: SocketListener, refusal: BaseException) -> None:
    """The server cannot run. Whoever started it needs to hear why."""
    _log.error("%s", refusal)
    with anyio.move_on_after(2), contextlib.suppress(*GONE):
        async with await listener.accept() as stream:
            await BufferedByteReceiveStream(stream).receive_until(b"\n", MAX_MESSAGE)
            await stream.send(json.dumps({"error": str(refusal)}).encode() + b"\n")
