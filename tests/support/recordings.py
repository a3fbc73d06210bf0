"""The cases in fixtures/tools.toml."""

import tomllib
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = tomllib.loads((FIXTURES / "tools.toml").read_text())
WORKSPACE = "/workspace"  # stands for the project's folder in a recording


def recording(name):
    return FIXTURES / "tools" / f"{name}.txt"


def unpack_project(name, folder):
    files = tomllib.loads((FIXTURES / "projects" / f"{CASES[name]['project']}.toml").read_text())
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
