"""The memory and the skills that one workspace sees."""

import difflib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.memory.facts import LIMIT, Memory, as_fact
from goalgate.engine.memory.secrets import holds_secret
from goalgate.engine.memory.skills import FILE_NAME, Skill, find_skills, parse_skill, written
from goalgate.engine.state.saved_changes import Saved
from goalgate.engine.util.own_files import read_own_text
from goalgate.engine.util.text import BYTES_PER_TOKEN, cut_middle
from goalgate.engine.workspace.files import edit_text
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import LearnedFile

Scope = Literal["user", "workspace"]
SCOPES: dict[Scope, str] = {"user": "the user", "workspace": "this workspace"}
_LONGEST_DESCRIPTION = 1500  # the format allows 1,024, which published skills exceed
_SHORTEST_DESCRIPTION = 60
_LONGEST_LISTING = 24_000
_ALIKE = 0.85


@dataclass
class Library:
    home: Home
    workspace: Path
    environment: Mapping[str, str] = field(repr=False)
    read: dict[str, str] = field(default_factory=dict)  # each skill as this writer last saw it
    saved: list[Saved] = field(default_factory=list)
    remembered_as: Path | None = None  # a goal's worktree shares the facts of the user's own folder
    is_closed: bool = False  # to an attempt, since the other attempts would read what it wrote

    def memory(self, scope: Scope) -> Memory:
        folder = self.remembered_as or self.workspace
        name = re.sub(r"[^\w-]", "_", folder.name)[:40]
        file = "user.md" if scope == "user" else f"workspaces/{name}-{short_digest(folder)}.md"
        return Memory(self.home.memory / file)

    def skills(self) -> tuple[dict[str, Skill], list[str]]:
        return find_skills([self.home.skills, self.workspace / ".agents/skills"])

    def skill(self, name: str) -> Skill:
        skills, _ = self.skills()
        if not (found := skills.get(name.strip().lower())):
            raise Refused(f"There is no skill {name!r}. The skills are: {', '.join(skills) or 'none'}.")
        return found

    def for_prompt(self, window: int, with_files: bool = False) -> tuple[list[str], list[str]]:
        """Its sections, and what the user should hear of. An agent with no `skill` tool needs the files."""
        sections, (skills, problems) = [], self.skills()
        for scope, about in SCOPES.items():
            memory = self.memory(scope)
            try:
                text = memory.text().strip()
            except Refused as problem:
                problems.append(f"A memory was skipped. {problem}")
                continue
            if len(text) > 2 * LIMIT:
                problems.append(
                    f"{memory.file} is too long, so its middle is left out. Shorten it to {LIMIT:,} "
                    f"characters."
                )
            sections += [f"What you remember about {about}:\n{cut_middle(text, 2 * LIMIT)}"] if text else []
        if skills:
            room = min(_LONGEST_LISTING, window * BYTES_PER_TOKEN // 8)
            listed = listing(skills, max(_SHORTEST_DESCRIPTION, room // len(skills) - 40), with_files)
            listed = listed if with_files else cut_middle(listed, room, "; `skill` lists all")
            sections.append(
                f"Skills. Read one{'' if with_files else ' with `skill`'} before a task that it "
                f"fits:\n{listed}"
            )
        return sections, problems

    def files(self) -> list[LearnedFile]:
        return [
            *(
                LearnedFile(
                    kind="memory", name=scope, description=f"About {about}", path=str(self.memory(scope).file)
                )
                for scope, about in SCOPES.items()
            ),
            *(
                LearnedFile(
                    kind="skill", name=skill.name, description=skill.description, path=str(skill.file)
                )
                for skill in self.skills()[0].values()
            ),
        ]

    def change_memory(self, scope: Scope, old: str | None, new: str | None) -> str:
        self._require_open()
        self._refuse_secret(new or "")
        memory = self.memory(scope)
        old = None if old is None else memory.find(old)
        added = (
            as_fact(new)
            if new and as_fact(new).casefold() not in (f.casefold() for f in memory.facts() if f != old)
            else None
        )
        if not memory.change(old, new):
            return "That is remembered already."
        said = f"{'Remembered' if new else 'Forgot'} about {SCOPES[scope]}: {headline(new or old or '', 200)}"
        self.saved.append(Saved(kind="memory", said=said, file=memory.file, before=old, after=added))
        return said

    def prepare_skill(self, name: str, description: str, body: str, old: str = "") -> Saved:
        """Check a write, in which `body` takes the place of `old` or of all. `save_skill` makes it."""
        self._refuse_secret(f"{name}\n{description}\n{body}")
        skills, _ = self.skills()
        slug = "-".join(re.findall(r"[^\W_]+", name.lower()))[:64].strip("-")
        earlier = skills.get(name.strip().lower()) or skills.get(slug)
        if old:
            if not earlier or earlier.text.count(old) != 1:
                raise Refused("`old` must occur exactly once in the skill.")
            body = earlier.text.replace(old, body)
        elif earlier and self.read.get(earlier.name) != earlier.text:
            raise Refused(
                f"The skill {earlier.name} exists. Read it first, and keep what still holds. If it "
                "is too long to be read whole, change a part with `old`."
            )
        file = earlier.file if earlier else self.home.skills / slug / FILE_NAME
        if not earlier:
            if not (slug and description.strip() and body.strip()) or len(description) > 1024:
                raise Refused(
                    "A new skill needs a name, a body, and a description of at most 1,024 characters."
                )
            if twin := next(
                (skill for skill in skills.values() if _are_twins(skill, slug, description)), None
            ):
                raise Refused(f"The skill {twin.name} covers this. Read that one, and improve it.")
            if file.exists():
                raise Refused(f"{file} is taken. Choose another name.")
        text = written(slug, description, body, earlier)
        said = f"{'Improved' if earlier else 'Added'} the skill {parse_skill(file, text).name}"
        return Saved(kind="skill", said=said, file=file, before=earlier.text if earlier else None, after=text)

    def save_skill(self, change: Saved) -> str:
        if change.file.is_relative_to(self.home.skills):
            self._require_open()
        if read_own_text(change.file) != (change.before or ""):
            raise Refused("The skill has changed meanwhile. Read it again.")
        edit_text(change.file, change.after or "")
        self.read[parse_skill(change.file, change.after or "").name] = change.after or ""
        self.saved.append(change)
        return change.said

    def _require_open(self) -> None:
        if self.is_closed:
            raise Refused("Nothing is kept for later sessions during this goal. Go on without that.")

    def _refuse_secret(self, text: str) -> None:
        if holds_secret(text, self.environment):
            raise Refused(
                "That seems to hold a secret, so it was not saved. Say where the secret is kept instead."
            )


def listing(skills: Mapping[str, Skill], width: int = _LONGEST_DESCRIPTION, with_files: bool = False) -> str:
    width = min(width, _LONGEST_DESCRIPTION)
    return "\n".join(
        f"- {skill.file if with_files else skill.name}: {headline(skill.description, width)}"
        for skill in skills.values()
    )


def undo(change: Saved) -> bool:
    """What others have written since stays. Return False if that leaves no way back."""
    if change.kind == "memory":
        memory = Memory(change.file)
        return change.after in (None, *memory.facts()) and memory.change(
            change.after, change.before, limited=False
        )
    if read_own_text(change.file) != change.after:
        return False
    if change.before is None:
        change.file.unlink()
        with suppress(OSError):
            change.file.parent.rmdir()
    else:
        edit_text(change.file, change.before)
    return True


def _are_twins(skill: Skill, name: str, description: str) -> bool:
    if set(skill.name.lower().split("-")) == set(name.split("-")) or skill.name.rstrip("s") == re.sub(
        r"s$|-(v?\d+|new)$", "", name
    ):
        return True
    return (
        difflib.SequenceMatcher(None, skill.description.lower().split(), description.lower().split()).ratio()
        >= _ALIKE
    )
