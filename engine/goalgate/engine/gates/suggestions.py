"""The gates and the set-up that a project's own files suggest. Nothing here runs a command."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from goalgate.engine.gates.inactive_environment import inactive_environment
from goalgate.engine.workspace.files import read_text

_CHECK_NAMES = ("test", "check", "lint", "typecheck", "build")
_PYTEST_SIGNS = ("pytest.ini", "conftest.py", "test_*.py", "test*/test_*.py", "test*/*/test_*.py")
_RUNNER_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_GATES_BY_FILE = {
    "Cargo.toml": ["cargo test"],
    "go.mod": ["go test ./...", "go vet ./..."],
    "pom.xml": ["mvn -B test"],
}
_SETUP_BY_LOCK_FILE = {
    "uv.lock": "uv sync --locked",
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install --frozen-lockfile",
}


def suggest_setup(workspace: Path) -> str:
    """With it, a worktree has the packages that its own lock file names, and not merely the user's."""
    return " && ".join(
        command for name, command in _SETUP_BY_LOCK_FILE.items() if (workspace / name).is_file()
    )


def suggest_gates(workspace: Path, environment: Mapping[str, str] | None = None) -> list[str]:
    """With the `environment` that they will run in, a virtual environment that is not active is named."""
    has_pytest = "pytest" in read_text(workspace / "pyproject.toml") or any(
        any(workspace.glob(sign)) for sign in _PYTEST_SIGNS
    )
    runs_python = "uv run " * (workspace / "uv.lock").is_file()
    inactive = None if environment is None else inactive_environment(workspace, environment)
    if inactive and not runs_python and (workspace / inactive / "bin/pytest").exists():
        runs_python = f"{inactive}/bin/"
    makefile = read_text(workspace / "Makefile")
    return [
        *([f"{runs_python}pytest -q"] if has_pytest else []),
        *_package_scripts(workspace),
        *(gate for name, gates in _GATES_BY_FILE.items() if (workspace / name).is_file() for gate in gates),
        *(f"make {name}" for name in _CHECK_NAMES if re.search(rf"^{name} *:(?!=)", makefile, re.MULTILINE)),
    ]


def _package_scripts(workspace: Path) -> Iterator[str]:
    try:
        scripts = dict(json.loads(read_text(workspace / "package.json"))["scripts"])
    except (ValueError, LookupError, TypeError):
        return
    runner = next((name for file, name in _RUNNER_BY_LOCK_FILE.items() if (workspace / file).exists()), "npm")
    for name in _CHECK_NAMES:
        if name in scripts and "no test specified" not in str(scripts[name]):  # what `npm init` writes
            yield f"{runner} run {name}"
