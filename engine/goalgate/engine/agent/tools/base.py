"""What every tool is, and how a model's call becomes a result."""

import functools
import inspect
import os
import secrets
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from pydantic import ConfigDict, ValidationError

from goalgate.engine.agent.tools.aliases import in_our_terms
from goalgate.engine.jobs.jobs import Jobs
from goalgate.engine.memory.library import Library
from goalgate.engine.models.messages import Message, ToolCall
from goalgate.engine.process.shell import Shell
from goalgate.engine.protect.guard import Guard
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.util.errors import GitFailed, ToolFailed
from goalgate.engine.util.redaction import LOSES_A_SECRET, MASK, redacted
from goalgate.engine.util.text import BYTES_PER_TOKEN, cut_middle
from goalgate.engine.workspace.buffers import Buffers
from goalgate.engine.workspace.files import make_output_folder
from goalgate.engine.workspace.seen import SeenFiles
from goalgate.protocol.errors import JobError, explain_invalid
from goalgate.protocol.events import ToolKind
from goalgate.protocol.types import FileDiff, Image, Wire

RESULT_LIMIT = 24_000
_LARGEST_SHOWN_DIFF = 400_000


class WithImages(NamedTuple):
    text: str
    images: tuple[Image, ...]


@dataclass
class PermissionRequest:
    """Something that a tool is about to do, and that the mode may want the user asked about."""

    action: Literal["read", "write", "shell", "call"]
    subject: str
    outside: bool = False
    detail: str = ""
    diff: FileDiff | None = None
    call_id: str | None = None

    def shown_diff(self) -> FileDiff | None:
        return self.diff if self.diff and is_small(self.diff) else None


def is_small(diff: FileDiff) -> bool:
    """Enough to go into an event, which is stored and sent to every client."""
    return len(diff.old or "") + len(diff.new) <= _LARGEST_SHOWN_DIFF


class McpTools(Protocol):
    def claims(self, name: str) -> bool: ...

    async def specifications(self) -> list[dict[str, Any]]: ...

    async def call(
        self, offered: str, arguments: dict[str, Any], permit: Callable[[PermissionRequest], Awaitable[None]]
    ) -> tuple[str, tuple[Image, ...]]: ...

    def close(self) -> None: ...


class GoalLink(Protocol):
    @property
    def has_steering(self) -> bool: ...

    def take_steering(self) -> Message | None: ...

    async def run_gates(self) -> str: ...


@dataclass
class ToolContext:
    shell: Shell
    outputs: Path  # holds the whole of each result that was cut
    permit: Callable[[PermissionRequest], Awaitable[None]]  # raises ToolFailed for a no
    buffers: Buffers
    jobs: Jobs | None
    delegate: Callable[[str], Awaitable[str]] | None
    mcp: McpTools | None
    guard: Guard
    library: Library
    checkpoints: Checkpoints
    seen: SeenFiles  # by the one agent that uses this context
    gate_logs: Path
    goal: GoalLink | None = None  # only in a goal's turn
    questions: list[str] = field(default_factory=list)  # for the user. One ends the turn
    sees_images: bool = False
    result_limit: int = RESULT_LIMIT

    def within(self, window: int) -> "ToolContext":
        """One result may take a quarter of a small window."""
        return replace(self, result_limit=min(RESULT_LIMIT, window * BYTES_PER_TOKEN // 4))

    @property
    def workspace(self) -> Path:
        return self.shell.cwd

    def keep(self, text: str, name: str) -> Path:
        """Put a text that is too long to send where `read` can reach it."""
        make_output_folder(self.outputs)
        (self.outputs / name).write_bytes(text.encode())
        return self.outputs / name

    def resolve(self, path: str) -> Path:
        whole, sandbox = self.workspace / os.path.expanduser(path), self.shell.sandbox
        return sandbox.resolve(whole) if sandbox else Path(os.path.realpath(whole))

    def meant_by(self, path: str) -> str | None:
        """Return the workspace's file that a missing absolute path ends in, as a miscopied one does."""
        parts = Path(path).parts if os.path.isabs(path) and not os.path.lexists(path) else ()
        endings = (str(Path(*parts[start:])) for start in range(1, len(parts)))
        return next((ending for ending in endings if os.path.isfile(self.workspace / ending)), None)

    def relative(self, real: Path) -> str | None:
        """Return the path within the workspace, or None for one outside it."""
        return str(real.relative_to(self.workspace)) if real.is_relative_to(self.workspace) else None

    async def readable(self, path: str) -> Path:
        real = self.resolve(path)
        if real.is_relative_to(self.outputs) or real.is_relative_to(self.gate_logs):
            return real
        if (sandbox := self.shell.sandbox) and (sandbox.hides(real) or real.is_relative_to("/proc")):
            raise ToolFailed(f"The sandbox hides {path}.")
        if self._is_outside(real):
            await self.permit(PermissionRequest("read", str(real), outside=True))
        return real

    async def writable(self, path: str, old: str | None, new: str | None) -> Path:
        real = self.refuse_unwritable(path)
        self.refuse_change(real, old, new)
        await self.ask_to_write(real, old, new)
        return real

    def refuse_unwritable(self, path: str) -> Path:
        """Return the real path, unless no tool may write there."""
        real = self.resolve(path)
        if ".git" in {part.lower() for part in (*Path(self.relative(real) or real).parts, *Path(path).parts)}:
            raise ToolFailed("File tools never write under .git.")
        if self.shell.sandbox and not self.shell.sandbox.lets_write(real):
            raise ToolFailed(
                f"{path} is outside the workspace, and the sandbox lets nothing be written there."
            )
        if self.relative(real) and not self.workspace.is_dir():
            raise ToolFailed(f"The workspace {self.workspace} is gone.")
        return real

    def refuse_change(self, real: Path, old: str | None, new: str | None) -> None:
        if (new or "").count(MASK) > (old or "").count(MASK):
            raise ToolFailed(LOSES_A_SECRET)
        if inside := self.relative(real):
            self.guard.refuse_change(inside, new)

    async def ask_to_write(self, real: Path, old: str | None, new: str | None) -> None:
        inside, outside = self.relative(real), self._is_outside(real)
        diff = None if new is None else FileDiff(path=str(real), old=old, new=new)
        await self.permit(PermissionRequest("write", inside or str(real), outside=outside, diff=diff))

    def _is_outside(self, real: Path) -> bool:
        """A home directory's dot-files count as outside, even where it is the workspace."""
        inside = self.relative(real)
        return inside is None or (inside != "." and inside.startswith(self.checkpoints.snapshots.skipped()))


class ToolSchema(Wire):
    """Something a model can call. The docstring is its description, and the fields are its parameters."""

    model_config = ConfigDict(alias_generator=None)

    name: ClassVar[str]

    @classmethod
    @functools.cache
    def specification(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        properties = {
            name: {key: value for key, value in about.items() if key not in ("title", "default", "minimum")}
            for name, about in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
        description = " ".join(inspect.cleandoc(cls.__doc__ or "").split())
        return {"name": cls.name, "description": description, "parameters": parameters}


class Tool(ToolSchema):
    kind: ClassVar[ToolKind] = "other"
    model_config = ConfigDict(
        extra="forbid"
    )  # to ignore a `cwd`, say, would run a command in the wrong place

    @classmethod
    def is_offered_to(cls, model: str) -> bool:
        return True

    def paths(self) -> list[str]:
        """Return the files that this call reads or changes, as the model named them."""
        return []

    @abstractmethod
    async def run(self, context: ToolContext) -> str | WithImages: ...


async def run_call(call: ToolCall, tools: Sequence[type[Tool]], context: ToolContext) -> Message:
    images: tuple[Image, ...] = ()
    failed = False
    try:
        name, arguments = in_our_terms(call, context.workspace)
        if context.mcp and context.mcp.claims(name):
            text, images = await context.mcp.call(name, _required(arguments), context.permit)
        else:
            result = await read_call(name, arguments, tools).run(context)
            text, images = (result, ()) if isinstance(result, str) else result
    except (ToolFailed, JobError, GitFailed, OSError, ValueError) as error:
        text, failed = f"Error: {error}", True
    text = redacted(text).encode(errors="backslashreplace").decode()  # file names need not be UTF-8
    return Message(role="tool", call_id=call.id, text=_fitted(text, context), images=images, failed=failed)


def read_call(name: str, arguments: dict[str, Any] | None, tools: Sequence[type[Tool]]) -> Tool:
    by_name = {tool.name: tool for tool in tools}
    if name not in by_name:
        raise ToolFailed(f"There is no tool {name!r}. The tools are: {', '.join(by_name)}.")
    try:
        return by_name[name].model_validate(
            {key: value for key, value in _required(arguments).items() if value is not None}
        )
    except ValidationError as error:
        parameters = ", ".join(by_name[name].specification()["parameters"]["properties"])
        raise ToolFailed(f"{explain_invalid(error)}. The parameters are: {parameters}.") from None


def _required(arguments: dict[str, Any] | None) -> dict[str, Any]:
    if arguments is None:
        raise ToolFailed("The arguments are not a JSON object. If they were cut off, work in smaller pieces.")
    return arguments


def _fitted(text: str, context: ToolContext) -> str:
    if len(text) <= context.result_limit:
        return text
    whole = context.keep(text, f"{secrets.token_hex(4)}.txt")
    return cut_middle(text, context.result_limit, f"; `read` finds the whole result in {whole}")
