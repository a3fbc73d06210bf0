"""`memory` and `skill`."""

from typing import Literal

from pydantic import Field

from goalgate.engine.agent.tools.base import Tool, ToolContext
from goalgate.engine.memory.library import Library, Scope, listing
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.own_files import read_own_text
from goalgate.protocol.errors import Refused

_MOST_FILES = 50


class Remember(Tool):
    """Keep one short, lasting fact for later sessions. No secrets, and no progress of the task in hand."""

    name = "memory"
    action: Literal["add", "replace", "remove"] = "add"
    scope: Scope = Field(default="workspace", description="user: only what holds in every project")
    text: str = ""
    old: str = Field(default="", description="Part of the fact to replace or remove")

    async def run(self, context: ToolContext) -> str:
        if self.action != "remove" and not self.text.strip():
            raise ToolFailed("`text` must hold the fact.")
        old = None if self.action == "add" else self.old or self.text
        try:
            return context.library.change_memory(
                self.scope, old, None if self.action == "remove" else self.text
            )
        except Refused as refusal:
            raise ToolFailed(str(refusal)) from None


class UseSkill(Tool):
    """List skills, read one or a file of its, or write one: a procedure that is worth reusing."""

    name = "skill"
    action: Literal["list", "read", "write"] = "read"
    skill: str = Field(default="", alias="name")
    file: str = ""
    description: str = Field(default="", description="When to use it")
    body: str = Field(default="", description="Markdown")
    old: str = Field(default="", description="The part that body replaces, if not all")

    async def run(self, context: ToolContext) -> str:
        library = context.library
        try:
            if self.action != "write":
                return (
                    self._read(library, context.result_limit)
                    if self.action == "read"
                    else listing(library.skills()[0]) or "There are none."
                )
            change = library.prepare_skill(self.skill, self.description, self.body, self.old)
        except Refused as refusal:
            raise ToolFailed(str(refusal)) from None
        if not change.file.is_relative_to(library.home.skills):
            real = await context.writable(str(change.file), change.before, change.after)
            if (inside := context.relative(real)) and real.exists():
                await context.checkpoints.note_tools_change(inside)
        try:
            return library.save_skill(change)
        except Refused as refusal:
            raise ToolFailed(str(refusal)) from None

    def _read(self, library: Library, limit: int) -> str:
        skill = library.skill(self.skill)
        folder = skill.file.parent.resolve()
        if (file := (folder / self.file).resolve()) not in (folder, skill.file.resolve()):
            if not (file.is_relative_to(folder) and file.is_file()):
                raise ToolFailed(f"The skill has no file {self.file}.")
            return read_own_text(file)
        others = sorted(
            str(path.relative_to(folder))
            for path in folder.rglob("*")
            if path.is_file() and path.name != skill.file.name
        )
        text = skill.text + (f"\n[Also in {folder}: {', '.join(others[:_MOST_FILES])}]" if others else "")
        if len(text) <= limit:
            library.read[skill.name] = skill.text
        return text
