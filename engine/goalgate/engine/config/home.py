"""Where a server keeps its files. Thin clients import this, so it stays light."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from goalgate.protocol.errors import Refused


class Home:
    def __init__(self, state: Path, config: Path) -> None:
        self.state = state
        self.config_file = config / "config.toml"
        self.memory = config / "memory"
        self.skills = config / "skills"
        self.secrets = config / "secrets.env"
        self.cron_output = state / "cron/output"
        self.database = state / "goalgate.db"
        self.log_file = state / "server.log"
        self.lock_file = state / "server.lock"
        self.chat_history = state / "chat-history"
        self.snapshots = state / "snapshots"
        self.outputs = state / "outputs"
        self.worktrees = state / "worktrees"
        self.hidden = state / "hidden"
        self.kept = state / "kept"
        self.scratch = state / "scratch"
        self.trash = state / "trash"
        self.sweep_record = state / "sweep.json"
        self.writes = state / "writes"
        self.key = short_digest(state)

    def prepare(self) -> None:
        try:
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.lock_file.touch(mode=0o600)
            self.log_file.touch(mode=0o600)
        except OSError as error:
            raise Refused(
                f"{self.state} cannot be used: {error.strerror}. Set GOALGATE_HOME to a folder of yours."
            ) from None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Home":
        if chosen := environment.get("GOALGATE_HOME"):
            folder = Path(chosen).expanduser().resolve()
            return cls(folder, folder)
        import platformdirs

        return cls(
            platformdirs.user_state_path("goalgate").resolve(), platformdirs.user_config_path("goalgate")
        )


def short_digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
