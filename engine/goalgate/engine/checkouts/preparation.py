"""Give a fresh worktree what git does not: ignored files, packages, and an environment of its own."""

import glob
import os
import re
import secrets
import shlex
import shutil
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.commits import is_within
from goalgate.engine.checkouts.copies import copy_over
from goalgate.engine.checkouts.isolation import Gap, Isolation
from goalgate.engine.checkouts.python_layers import Interpreter, Layer
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.home import Home
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.text import last_bytes
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused

INCLUDE_FILE = ".worktreeinclude"
_SETUP_SECONDS = 1800.0
_PORTS = range(20_000, 30_000)  # below those that the system hands out by itself
_INSTALLS_NODE = re.compile(r"\b(npm (ci|install)|(pnpm|yarn|bun) install)\b")
_MAKES_A_VENV = re.compile(r"-m venv\b|\buv (venv|sync)\b|\bvirtualenv\b")
_WRITTEN_BY_INSTALL = re.compile(r"(.*/)?([^/]+\.egg-info/|_version\.py)")
_COMPILED = (".so", ".pyd", ".dylib")


async def prepare(
    git: UsersGit,
    top: Path,
    home: Home,
    environment: Mapping[str, str],
    setup: str,
    confinement: Sequence[str] = (),
    borrowed: Sequence[Path] = (),
) -> None:
    """`git` is in the top of the user's working tree. Raises NotIsolated."""
    repository = Path(os.path.realpath(git.cwd / await git.line("rev-parse", "--git-common-dir")))
    isolation = Isolation(
        source=git.cwd,
        top=top,
        port=_free_port(home),
        awaits_setup=bool(setup),
        borrowed=(repository, *borrowed),
        confinement=tuple(confinement),
    )
    isolation.save()  # at once, so that no other worktree takes its port
    untracked = await git.paths("ls-files", "--others", "--directory")
    lacking = sorted(path for path in untracked if not os.path.lexists(top / path.rstrip("/")))
    packages = [path.rstrip("/") for path in lacking if Path(path).name == "node_modules"]
    venvs = [path.rstrip("/") for path in lacking if (git.cwd / path / "pyvenv.cfg").is_file()]
    included = [path for path in await _included(git) if not is_within(path, [*packages, *venvs])]
    included = [path for path in included if not os.path.lexists(top / path) and (git.cwd / path).exists()]
    isolation.made = (*included, *packages, *venvs)
    if ".pnp.cjs" in lacking and ".pnp.cjs" not in included:
        isolation.note_gap(_lacks(top / ".pnp.cjs", "Yarn's .pnp.cjs is not committed", "yarn install"))
    for path in [*included, *([] if _INSTALLS_NODE.search(setup) else packages)]:
        original = (git.cwd / path).resolve()
        is_private = any(map(original.is_relative_to, (home.state, home.config_file.parent)))
        if original.is_relative_to(git.cwd) or not is_private:  # a link must not fetch what the sandbox hides
            await copy_over(path, isolation)
    for path in filter(lambda path: (top / path).is_dir(), packages):
        (top / path / ".gitignore").write_text("*\n")
    is_installed = await run_sync(_layer_own_venvs, isolation, venvs, environment, setup)
    is_installed |= await run_sync(layer_search_path, isolation, environment)
    if is_installed:
        await _follow_editable_install(isolation, [path for path in lacking if path not in included])
    isolation.save()


async def run_setup(command: str, shell: Shell) -> None:
    async with shell.load.shared():
        ran = await shell.run(command, _SETUP_SECONDS)
    if ran.exit_code != 0:
        how = ran.error or f"ended with exit code {ran.exit_code}"
        raise Refused(f"Set-up failed: `{headline(command)}` {how}.\n{last_bytes(ran.output, 2000)}".strip())


def refuse_paths_into(source: Path, commands: Iterable[str], environment: Mapping[str, str]) -> None:
    """A command that names the user's folder or environment in full would escape the worktree."""
    for command in commands:
        spelt = re.sub(
            r"(?<![\w/])(~|\$HOME|\$\{HOME\})(?=/)", lambda _: environment.get("HOME", "~"), command
        )
        with suppress(ValueError):
            for word in shlex.split(spelt):
                for path in map(Path, re.findall(r"(?:^|[=:])(/[^:;&|]*)", word)):
                    if path.resolve().is_relative_to(source) or _imports_from(path.parent.parent, source):
                        raise Refused(
                            f"`{headline(command)}` names {path}, so it would use your own checkout and not "
                            "the worktree. Write that path from the project's folder, or find it on the PATH."
                        )


def layer_search_path(isolation: Isolation, environment: Mapping[str, str]) -> bool:
    """Cover the first Python on the PATH, and each virtual one. Say whether one held the user's code."""
    search_path, is_installed, is_first = environment.get("PATH", os.defpath), False, True
    for folder in filter(Path.is_absolute, map(Path, search_path.split(os.pathsep))):
        found = next(filter(None, (shutil.which(name, path=folder) for name in ("python", "python3"))), None)
        is_wanted, is_first = is_first or (folder.parent / "pyvenv.cfg").exists(), is_first and not found
        if not (found and is_wanted) or folder in isolation.layers or isolation.top.parent in folder.parents:
            continue
        if (moved := isolation.moved(folder.parent)) and str(
            moved.relative_to(isolation.top)
        ) in isolation.made:
            isolation.layers[folder] = moved
        elif base := Interpreter.ask(Path(found), isolation, environment):
            prefix = isolation.layers[folder] = isolation.own_layers / secrets.token_hex(3)
            is_installed |= _make_layer(Layer(base, prefix, isolation, "pip install -e ."))
    isolation.search_paths += (search_path,)
    return is_installed


def _layer_own_venvs(
    isolation: Isolation, venvs: list[str], environment: Mapping[str, str], setup: str
) -> bool:
    is_installed = False
    for path in [] if _MAKES_A_VENV.search(setup) else venvs:
        if base := Interpreter.ask(isolation.source / path / "bin/python", isolation, environment):
            line = f"{shlex.quote(f'{path}/bin/python')} -m pip install -e ."
            is_installed |= _make_layer(Layer(base, isolation.top / path, isolation, line))
    return is_installed


def _make_layer(layer: Layer) -> bool:
    layer.isolation.borrowed += (layer.base.prefix, *layer.base.sites)
    return layer.make()


async def _follow_editable_install(isolation: Isolation, lacking: list[str]) -> None:
    """Such an install also writes into the source folder."""
    for path in (path for path in lacking if path.endswith(_COMPILED)):
        built = (isolation.top / path).with_name(Path(path).name.partition(".")[0])  # for any Python
        gap = _lacks(built, f"{path} was compiled from your own checkout", "python -m pip install -e .")
        isolation.note_gap(
            gap.model_copy(update={"signs": tuple(f"{gap.signs[0]}*{end}" for end in _COMPILED)})
        )
    for path in (path.rstrip("/") for path in lacking if _WRITTEN_BY_INSTALL.fullmatch(path)):
        isolation.made += (path,)
        await copy_over(path, isolation)


def _lacks(file: Path, cause: str, setup: str) -> Gap:
    return Gap(cause=cause, setup=setup, signs=(glob.escape(str(file)),))


async def _included(git: UsersGit) -> list[str]:
    """The ignored files that the user's list names."""
    if not (git.cwd / INCLUDE_FILE).is_file():
        return []
    named = await git.paths("ls-files", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    return sorted(named - await git.paths("ls-files", "--others", "--exclude-standard"))


def _imports_from(prefix: Path, source: Path) -> bool:
    links = (
        file for name in ("*.pth", "*editable*.py") for file in prefix.glob(f"lib/*/site-packages/{name}")
    )
    return any(
        re.search(re.escape(os.fsencode(source)) + rb"(?![\w.-])", file.read_bytes()) for file in links
    )


def _free_port(home: Home) -> int:
    taken = set()
    for place in home.worktrees.iterdir():
        with suppress(Refused):
            taken.add(other.port if (other := Isolation.around(place, home)) else 0)
    for port in (secrets.choice(_PORTS) for _ in _PORTS):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            if port not in taken:
                return port
    raise Refused(f"No port from {_PORTS.start} to {_PORTS.stop - 1} is free. Stop whatever holds them.")
