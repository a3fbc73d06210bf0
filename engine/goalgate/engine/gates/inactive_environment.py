"""A project's virtual environment that is not on the PATH, so that its gates lack their packages."""

import os
from collections.abc import Mapping
from pathlib import Path

_USUAL_NAMES = (".venv", "venv")


def inactive_environment(folder: Path, environment: Mapping[str, str]) -> str | None:
    """Return its name."""
    on_path = set(map(os.path.realpath, environment.get("PATH", "").split(os.pathsep)))
    found = [name for name in _USUAL_NAMES if (folder / name / "pyvenv.cfg").is_file()]
    is_active = any(os.path.realpath(folder / name / "bin") in on_path for name in found)
    return found[0] if found and not is_active else None


def activation_hint(command: str, folder: Path, environment: Mapping[str, str]) -> str:
    """For a gate that lacks a module or a program. Empty if that is not the likely cause."""
    name = inactive_environment(folder, environment)
    if not name or f"{name}/" in command or "uv run" in command:
        return ""
    way_out = f"If the gate needs it, run `. {name}/bin/activate` and start again."
    return f"The project's {name} is not active. {way_out}"
