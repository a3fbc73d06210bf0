"""A virtual environment that reads the user's packages, imports the worktree, and installs into itself."""

import glob
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from goalgate.engine.checkouts.isolation import Gap, Isolation

_ASK_FOR_FOLDERS = """
import sys
sys.path = [entry for entry in sys.path if entry]
import json, site, sysconfig
user = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
scripts = [sysconfig.get_path("scripts"), *[site.getuserbase() + "/bin"] * len(user)]
print(json.dumps([sys.executable, sys.prefix, user + site.getsitepackages(), scripts]))
"""
_QUOTED_PATH = re.compile(r"""(["'])(/[^"'\n]*)\1""")
# The second form is how installers write a path that is too long for the first, or has a space.
_SHEBANG = re.compile(rb"""#!/bin/sh\n'{3}exec' ["']?(.+?)["']? "\$0" "\$@"\n' '{3}\n|#! ?(/\S+).*\n""")
_QUOTES = "'" * 3
_LONGEST_SHEBANG = 120
_PATIENCE = 60
LOWER_SITES = "!goalgate.pth"


@dataclass
class Interpreter:
    program: Path
    prefix: Path
    sites: list[Path]
    script_folders: list[Path]

    @classmethod
    def ask(cls, program: Path, isolation: Isolation, environment: Mapping[str, str]) -> "Interpreter | None":
        """Return None for one that does not work, and so can test nothing either."""
        kept = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
        try:
            said = _run(
                [*isolation.confinement, str(program), "-B", "-c", _ASK_FOR_FOLDERS], isolation.source, kept
            )
            found, prefix, sites, scripts = json.loads(said.splitlines()[-1])
        except (OSError, ValueError, IndexError, subprocess.SubprocessError):
            return None
        folders = dict.fromkeys(map(Path, [*scripts, os.path.dirname(found)]))
        return cls(Path(found), Path(prefix), [Path(s) for s in sites if os.path.isdir(s)], list(folders))

    @property
    def is_virtual(self) -> bool:
        return (self.prefix / "pyvenv.cfg").exists()


@dataclass
class Layer:
    base: Interpreter
    prefix: Path
    isolation: Isolation
    setup: str  # the line that would install the worktree's code here
    _links_to_source: bool = False

    def make(self) -> bool:
        """Say whether the base had the user's code installed. Raises NotIsolated."""
        try:
            _run(
                [
                    *self.isolation.confinement,
                    str(self.base.program),
                    "-IB",
                    "-m",
                    "venv",
                    "--without-pip",
                    str(self.prefix),
                ],
                Path("/"),
                {},
            )
        except (OSError, subprocess.SubprocessError):
            made_by_setup = f"{glob.escape(str(self.isolation.top))}/.*/pyvenv.cfg"
            self._refuse(f"{self.base.program} cannot make a virtual environment", made_by_setup)
            return False
        (self.prefix / ".gitignore").write_text("*\n")
        [site] = self.prefix.glob("lib/*/site-packages")
        # Python does not run the .pth files of a folder that is added in this way. This one sorts first.
        (site / LOWER_SITES).write_bytes(b"".join(os.fsencode(one) + b"\n" for one in self.base.sites))
        for entry in (entry for folder in reversed(self.base.sites) for entry in sorted(folder.iterdir())):
            self._carry_over(entry, site / entry.name)
        for folder in filter(Path.is_dir, self.base.script_folders):
            for script in folder.iterdir():
                with suppress(OSError):
                    self._carry_over_script(script)
        return self._links_to_source

    def _carry_over(self, entry: Path, own: Path) -> None:
        if entry.name == LOWER_SITES:  # the base is itself a layer
            own.write_bytes(own.read_bytes() + entry.read_bytes())
        elif entry.is_symlink() and (target := self._moved(os.path.realpath(entry))):
            own.unlink(missing_ok=True)
            own.symlink_to(target)
        elif entry.suffix == ".pth" and entry.is_file():
            lines = os.fsdecode(entry.read_bytes()).splitlines()
            own.write_bytes(os.fsencode("".join(f"{self._pth_line(line, entry.parent)}\n" for line in lines)))
        elif entry.suffix == ".py" and (entry.name.startswith("_") or "editable" in entry.name):
            if (moved := self._code(code := os.fsdecode(entry.read_bytes()))) != code:
                own.write_bytes(os.fsencode(moved))
        elif entry.suffix == ".dist-info" and self._is_a_copy_of_source(entry):
            self._refuse(
                f"{self.base.prefix} holds a copy of your code ({entry.stem}), made by `pip install .`",
                self._installed(entry.name.partition("-")[0]),
            )

    def _pth_line(self, line: str, site: Path) -> str:
        if line.startswith(("import ", "import\t", "#")) or not line.strip():
            return self._code(line)
        whole = os.path.join(site, line.rstrip())
        return self._moved(whole) or whole

    def _code(self, code: str) -> str:
        return _QUOTED_PATH.sub(lambda found: repr(to) if (to := self._moved(found[2])) else found[0], code)

    def _moved(self, path: str) -> str | None:
        moved = self.isolation.moved(path)
        if not moved or Path(os.path.realpath(path)).is_relative_to(self.base.prefix.resolve()):
            return None
        self._links_to_source = True
        is_there = moved.exists() or moved.with_suffix(".py").exists()
        if not is_there and os.path.exists(path):
            self._refuse(
                f"{self.base.prefix} imports from {path}, which is not committed",
                glob.escape(str(moved)),
                self._installed("*"),
            )
        return str(moved)

    def _is_a_copy_of_source(self, metadata: Path) -> bool:
        try:
            origin = json.loads((metadata / "direct_url.json").read_bytes())
            folder = unquote(origin["url"].removeprefix("file://"))
            return bool(self.isolation.moved(folder)) and not origin["dir_info"].get("editable")
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return False

    def _carry_over_script(self, script: Path) -> None:
        own = self.prefix / "bin" / script.name
        if os.path.lexists(own) or not script.is_file():
            return
        with script.open("rb") as file:
            shebang = _SHEBANG.match(file.read(2000))
        named = Path(os.fsdecode(shebang[1] or shebang[2])) if shebang else None
        if shebang and named and self._is_base(named):
            code = self._code(os.fsdecode(script.read_bytes()[shebang.end() :]))
            own.write_bytes(os.fsencode(_shebang(self.prefix / "bin/python") + code))
            shutil.copymode(script, own)
        elif self.base.is_virtual:  # the other programs of a system's Python are further along the PATH
            own.symlink_to(script)

    def _is_base(self, program: Path) -> bool:
        base = self.base.program
        is_beside = program.parent.resolve() == base.parent.resolve()
        return program.resolve() == base.resolve() and is_beside

    def _installed(self, package: str) -> str:
        return f"{glob.escape(str(self.prefix))}/lib/*/site-packages/{package}-*.dist-info"

    def _refuse(self, cause: str, *signs: str) -> None:
        self.isolation.note_gap(Gap(cause=cause, setup=self.setup, signs=signs))


def _shebang(python: Path) -> str:
    if len(str(python)) <= _LONGEST_SHEBANG and not re.search(r"\s", str(python)):
        return f"#!{python}\n"
    return f'#!/bin/sh\n{_QUOTES}exec\' {shlex.quote(str(python))} "$0" "$@"\n\' {_QUOTES}\n'


def _run(command: list[str], cwd: Path, environment: Mapping[str, str]) -> bytes:
    return subprocess.run(
        command, cwd=cwd, env=environment, input=b"", capture_output=True, timeout=_PATIENCE, check=True
    ).stdout
