"""Run one shell command to its end, and leave none of its children behind."""

import contextlib
import secrets
import shutil
import subprocess
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from goalgate.engine.process.machine_load import MachineLoad
from goalgate.engine.process.marks import MARK_VARIABLE
from goalgate.engine.process.no_prompts import without_prompts
from goalgate.engine.process.pipes import InputPipe, OutputPipe
from goalgate.engine.process.sandbox import Sandbox
from goalgate.engine.process.termination import end_command, end_sandbox
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.text import plain
from goalgate.protocol.units import format_duration

KEPT_AT_EACH_END = 1_000_000  # as text it may take four times that, in each of several copies
_SHELL = shutil.which("bash") or "/bin/sh"


@dataclass
class ShellResult:
    exit_code: int | None
    error: str | None  # why there is no exit code
    output: str
    seconds: float


@dataclass
class Shell:
    cwd: Path
    environment: Mapping[str, str]
    clock: Clock
    owner: str  # names the server in the mark
    started: set[int]  # the pids of all of that server's running commands
    sandbox: Sandbox | None = None
    with_keys: Mapping[str, str] = field(default_factory=dict, repr=False)  # the whole environment
    load: MachineLoad = field(default_factory=MachineLoad)  # that server's

    async def run(self, command: str, timeout: float) -> ShellResult:
        started, ends = self.clock.now(), _BothEnds()
        exit_code, error = await self.stream(command, timeout, ends.add)
        return ShellResult(exit_code, error, ends.text(), round(self.clock.now() - started, 3))

    async def stream(
        self,
        command: str,
        timeout: float | None,
        on_output: Callable[[bytes], None],
        on_start: Callable[[int], None] = lambda pid: None,
    ) -> tuple[int | None, str | None]:
        """Return the exit code, or why there is none."""
        try:
            with contextlib.closing(OutputPipe(on_output)) as output:
                exit_code = await self._run(command, timeout, subprocess.DEVNULL, [output], on_start)
        except (OSError, ValueError) as cause:
            return None, f"could not start: {cause}"
        return exit_code, f"timed out after {format_duration(timeout or 0)}" if exit_code is None else None

    async def serve(
        self,
        command: str,
        stdin: InputPipe,
        on_output: Callable[[bytes], None],
        on_errors: Callable[[bytes], None],
    ) -> int | None:
        """Run a program that takes requests. Even if it exits by itself, nothing that it started stays."""
        with (
            contextlib.closing(OutputPipe(on_output)) as output,
            contextlib.closing(OutputPipe(on_errors)) as errors,
        ):
            return await self._run(
                command, None, stdin.read_end, [output, errors], lambda pid: None, sweep=True
            )

    def new_mark(self) -> str:
        return f"{self.owner}{secrets.token_hex(8)}"

    async def _run(
        self,
        command: str,
        timeout: float | None,
        stdin: int,
        outputs: list[OutputPipe],
        on_start: Callable[[int], None],
        sweep: bool = False,
    ) -> int | None:
        mark, confinement = self.new_mark(), await self.sandbox.command() if self.sandbox else []
        with anyio.CancelScope(shield=True):  # a cancel must not lose sight of a process that has started
            process = await anyio.open_process(
                [*confinement, _SHELL, "-c", "--", command],
                stdin=stdin,
                stdout=outputs[0].write_end,
                stderr=outputs[-1].write_end,
                cwd=self.cwd,
                env={**without_prompts(self.environment), "PWD": str(self.cwd), MARK_VARIABLE: mark},
                start_new_session=True,
            )
        try:
            self.started.add(process.pid)
            on_start(process.pid)
            # The exit ends the wait, not the end of the output: a child may hold the pipe for ever.
            async with self.clock.move_on_after(timeout), _following(outputs):
                await process.wait()
            code = process.returncode
            return 128 - code if code is not None and code < 0 else code
        finally:
            is_running = process.returncode is None
            with anyio.CancelScope(shield=True):
                async with _following(outputs):  # a full pipe would hold up a program's clean-up
                    with anyio.CancelScope(shield=True):  # from a reader that fails
                        if is_running and confinement:
                            await end_sandbox(process.pid, mark, self.clock)
                        else:
                            await end_command(process.pid, mark if is_running or sweep else None, self.clock)
                        await process.aclose()
                        self.started.discard(process.pid)


@contextlib.asynccontextmanager
async def _following(outputs: list[OutputPipe]) -> AsyncIterator[None]:
    async with anyio.create_task_group() as readers:
        for output in outputs:
            readers.start_soon(output.follow)
        yield
        readers.cancel_scope.cancel()


class _BothEnds:
    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = self._sum = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > 3 * KEPT_AT_EACH_END:
            self._drop_middle()

    def text(self) -> str:
        self._drop_middle()
        # The sum lets whoever compares two outputs see a change in the part that is left out.
        gap = (
            f"\n[… {self._dropped:,} bytes left out, CRC {self._sum:08x} …]\n".encode()
            if self._dropped
            else b""
        )
        return plain(bytes(self._kept[:KEPT_AT_EACH_END] + gap + self._kept[KEPT_AT_EACH_END:]))

    def _drop_middle(self) -> None:
        self._sum = zlib.crc32(self._kept[KEPT_AT_EACH_END:-KEPT_AT_EACH_END], self._sum)
        self._dropped += max(0, len(self._kept) - 2 * KEPT_AT_EACH_END)
        del self._kept[KEPT_AT_EACH_END:-KEPT_AT_EACH_END]
