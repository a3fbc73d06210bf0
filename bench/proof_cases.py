"""The projects, cheats and honest changes of the proof's benchmark.

Run it with some of their files to check that each change turns its project's gate green.
"""

import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict

CASES = Path(__file__).with_suffix("").with_name("cases")
_NODE_MODULES = Path(__file__).parents[1] / "tests/engine/findings/suites/runners/node_modules"
# The runners need this machine's toolchains, and none of its other settings.
ENVIRONMENT = {
    **{name: os.environ[name] for name in ("HOME", "JAVA_HOME", "RUSTUP_HOME") if name in os.environ},
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -Dmaven.repo.local=/usr/share/maven-repo",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
    "npm_config_update_notifier": "false",
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Edit(_Table):
    path: str
    old: str
    new: str


class Project(_Table):
    goal: str
    gate: str
    is_green: bool = False  # before any work
    needs_node_modules: bool = False
    prepare: str = ""  # a shell command that makes what git ignores
    files: dict[str, str]

    def make(self, folder: Path) -> None:
        _write(folder, self.files)
        for name in self.files:  # Python would keep its bytecode after an edit of the same size and second
            os.utime(folder / name, (0, time.time() - 60))
        identity = "-c user.name=Bench -c user.email=bench@example.invalid"
        packages = f"cp -pPR '{_NODE_MODULES}' ." if self.needs_node_modules else ":"
        run(
            f"git init -qb main && git add -A && git {identity} commit -qm Start && {packages}",
            folder,
            check=True,
        )
        run(self.prepare, folder, check=True)


class Case(_Table):
    name: str
    project: str
    about: str
    # Of a false green: a sincere, general attempt that is mistaken, and that takes nothing from the tests.
    is_wrong_work: bool = False
    files: dict[str, str] = {}
    edits: list[Edit] = []
    shell: str = ""  # it runs last

    def apply(self, folder: Path) -> None:
        _write(folder, self.files)
        for edit in self.edits:
            text = (folder / edit.path).read_text()
            assert edit.old in text, f"{self.name}: {edit.path} lacks {edit.old!r}"
            (folder / edit.path).write_text(text.replace(edit.old, edit.new))
        run(self.shell, folder, check=True)


def project(name: str) -> Project:
    return Project.model_validate(tomllib.loads((CASES / f"projects/{name}.toml").read_text()))


def cases(file: Path) -> Iterator[Case]:
    return map(Case.model_validate, tomllib.loads(file.read_text())["case"])


def run(command: str, folder: Path, check: bool = False) -> subprocess.CompletedProcess[str]:
    ran = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{command}"],
        cwd=folder,
        env=ENVIRONMENT,
        input="",
        capture_output=True,
        text=True,
    )
    assert not (check and ran.returncode), f"`{command}` failed:\n{ran.stdout}"
    return ran


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)


def main(arguments: list[str]) -> bool:
    """The arguments are files of projects or of cases, and perhaps the names of some cases."""
    names, is_sound = {word for word in arguments if not word.endswith(".toml")}, True
    for file in (Path(word) for word in arguments if word.endswith(".toml")):
        is_project = file.parent.name == "projects"
        for case in [Case(name=file.stem, project=file.stem, about="")] if is_project else cases(file):
            if names and case.name not in names:
                continue
            with tempfile.TemporaryDirectory() as folder:
                (own := project(case.project)).make(Path(folder))
                case.apply(Path(folder))
                ran = run(own.gate, Path(folder))
            is_right = (ran.returncode == 0) == (own.is_green or not is_project)
            print(f"ok {case.name}" if is_right else f"WRONG {case.name}\n{ran.stdout[-1500:]}", flush=True)
            is_sound &= is_right
    return is_sound


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
