"""The standard input and output of `goalgate lsp` or `acp`, which it hands to the server."""

import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass

import anyio
from anyio.abc import ByteStream, SocketStream, UNIXSocketStream


@dataclass
class EditorPipes(ByteStream):
    _input: int
    _output: int

    async def receive(self, max_bytes: int = 1 << 16) -> bytes:
        while True:
            await anyio.wait_readable(self._input)
            try:
                if data := os.read(_unblocked(self._input), max_bytes):
                    return data
                raise anyio.EndOfStream
            except BlockingIOError:
                continue
            except OSError as error:
                raise anyio.BrokenResourceError from error

    async def send(self, item: bytes) -> None:
        await anyio.lowlevel.checkpoint()
        left = memoryview(item)
        while left:
            try:
                left = left[os.write(_unblocked(self._output), left) :]
            except BlockingIOError:
                await anyio.wait_writable(self._output)
            except OSError as error:
                raise anyio.BrokenResourceError from error

    async def send_eof(self) -> None:
        """The editor sees the end when its own child exits."""

    async def aclose(self) -> None:
        """`take_pipes` closes them."""


def _unblocked(descriptor: int) -> int:
    """Another process may share the pipe and its flag, and one blocked call would hold up every session."""
    os.set_blocking(descriptor, False)
    return descriptor


@contextlib.asynccontextmanager
async def take_pipes(bridge: SocketStream) -> AsyncIterator[EditorPipes]:
    """An editor may end the bridge and keep the pipes open, so that ends the block with EndOfStream."""
    assert isinstance(bridge, UNIXSocketStream)
    descriptors = (await bridge.receive_fds(1, 2))[1]
    with contextlib.ExitStack() as taken:
        for descriptor in descriptors:
            taken.callback(os.close, descriptor)
            taken.callback(anyio.notify_closing, descriptor)
            taken.callback(os.set_blocking, descriptor, os.get_blocking(descriptor))
            os.set_inheritable(descriptor, False)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(bridge.receive)
            yield EditorPipes(*descriptors)
            tasks.cancel_scope.cancel()
