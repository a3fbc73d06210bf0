"""What makes a worktree's commands use the worktree, and not the user's own checkout."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from goalgate.engine.config.home import Home
from goalgate.engine.workspace.files import write_atomically
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Wire

PORT_VARIABLE = "GOALGATE_PORT"
_RECORD = "isolation.json"
_CODE_PATHS = ("PYTHONPATH", "NODE_PATH", "MYPYPATH", "CLASSPATH", "GOWORK")
# These would send git or an installer back to the user's own files.
_DROPPED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "OLDPWD", "VIRTUAL_ENV"),
    *("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_PYTHON", "UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON"),
)


class NotIsolated(Refused):
    def __init__(self, cause: str, setup: str) -> None:
        super().__init__(
            f"The gates could not be sure to test the worktree's code, because {cause}. "
            f'Pass --setup "{setup}", or put this line at the top of goalgate.toml: setup = "{setup}"'
        )


class Gap(Wire):
    """A reason why the gates could test the user's checkout, until a `setup` has dealt with it."""

    cause: str
    setup: str  # that would
    signs: tuple[str, ...] = ()  # globs from the root. A file that matches one shows that it is dealt with


class Isolation(Wire):
    """It is stored beside the worktree, so that every session and `check` in that folder gets it."""

    source: Path  # the top of the user's working tree
    top: Path
    port: int
    awaits_setup: bool = False
    gaps: tuple[Gap, ...] = ()
    made: tuple[str, ...] = ()  # paths that were copied or built here, and that are never committed
    layers: dict[Path, Path] = Field(default_factory=dict)  # our Python environment for a folder on the PATH
    borrowed: tuple[Path, ...] = ()  # what is read in place, such as the repository
    confinement: tuple[str, ...] = Field(default=(), exclude=True)  # in which a Python runs while it is made
    search_paths: tuple[str, ...] = ()  # the values of PATH that have their layers

    @classmethod
    def around(cls, folder: Path, home: Home) -> "Isolation | None":
        if home.worktrees not in folder.parents:
            return None
        try:
            record = home.worktrees / folder.relative_to(home.worktrees).parts[0] / _RECORD
            return cls.model_validate_json(record.read_bytes())
        except (OSError, ValueError):
            raise Refused(
                f"{folder} is not a whole worktree of a goal. `goalgate goals drop` frees it and "
                "keeps its work."
            ) from None

    @property
    def own_layers(self) -> Path:
        """The folder for layers over environments that lie outside the user's tree."""
        return self.top.with_name(f"{self.top.name}.python")

    def note_gap(self, gap: Gap) -> None:
        """Raises NotIsolated, unless a `setup` is still to run."""
        if not self.awaits_setup:
            raise NotIsolated(gap.cause, gap.setup)
        self.gaps += (gap,)

    def end_setup(self) -> None:
        """Raises NotIsolated."""
        for gap in self.gaps:
            if not any(map(glob.glob, gap.signs)):
                raise NotIsolated(f"{gap.cause}, and the set-up did not change that", gap.setup)
        self.awaits_setup, self.gaps = False, ()
        self.save()

    def save(self) -> None:
        write_atomically(self.top.with_name(_RECORD), self.model_dump_json().encode())

    def moved(self, path: str | Path) -> Path | None:
        """Return the worktree's counterpart of a path in the user's tree."""
        if not os.path.isabs(path):
            return None
        forms = (Path(os.path.normpath(path)), Path(os.path.realpath(path)))
        return next(
            (self.top / p.relative_to(self.source) for p in forms if p.is_relative_to(self.source)), None
        )

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        moved = {
            name: os.pathsep.join(self._moved_value(name, part) for part in value.split(os.pathsep))
            for name, value in environment.items()
            if name not in _DROPPED
        }
        folders = environment.get("PATH", os.defpath).split(os.pathsep)
        path = []
        for folder in folders:
            if layer := self.layers.get(Path(folder)):
                path.append(str(layer / "bin"))
                moved.setdefault("VIRTUAL_ENV", str(layer))
            if not (layer and Path(folder).with_name("pyvenv.cfg").exists()):
                path.append(self._moved_value("PATH", folder))
        return moved | {"PATH": os.pathsep.join(path), PORT_VARIABLE: str(self.port)}

    def _moved_value(self, name: str, value: str) -> str:
        """An ignored file that the worktree lacks, such as a tool or a key, is still found where it is."""
        moved = self.moved(value) if name != "HOME" else None
        return str(moved) if moved and (name in _CODE_PATHS or os.path.lexists(moved)) else value
