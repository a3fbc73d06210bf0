"""The files of hidden gates and exams. They are kept in the home, and only throwaway checkouts get them."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from goalgate.engine.goal.state import GateState
from goalgate.protocol.errors import Refused

NEEDS_A_HIDDEN_GATE = "--hidden-files are for a hidden gate, and there is none. Add --hidden-gate CMD."
_TRACES = shutil.ignore_patterns("__pycache__", ".pytest_cache", ".git")


def read_hidden_files(typed: Sequence[str], folder: Path) -> list[tuple[Path, Path]]:
    """Return each source, and its place from the folder. A file goes into a folder that its place names."""
    found = []
    for text in map(str.strip, typed):
        given, colon, place = (text, "", "") if (folder / text).exists() else text.partition(":")
        source = (folder / os.path.expanduser(given)).resolve()
        if not (given and source.exists()):
            raise Refused(
                f"--hidden-files names {source}, which does not exist. Write it as SRC or SRC:DEST."
            )
        into_folder = source.is_file() and (place.endswith("/") or (folder / place).is_dir())
        destination = Path(os.path.normpath(Path(place) / source.name if into_folder or not colon else place))
        if destination.is_absolute() or destination.parts[:1] in (("..",), (".git",)):
            raise Refused(
                f"--hidden-files would go to {place}. Name a place inside the workspace, from its top."
            )
        found.append((source, destination))
    return found


def plan_hidden_gates(
    commands: Sequence[str], typed_files: Sequence[str], folder: Path, store: Path, timeout: float | None
) -> tuple[tuple[GateState, ...], list[tuple[Path, Path]]]:
    """Nothing is copied yet. They get the `timeout` of the slowest visible gate."""
    if typed_files and not commands:
        raise Refused(NEEDS_A_HIDDEN_GATE)
    files = read_hidden_files(typed_files, folder)
    gates = [
        GateState(command=one, hidden=True, hidden_store=str(store) if files else None)
        for one in dict.fromkeys(commands)
    ]
    for gate in gates:
        gate.timeout = max(gate.timeout, timeout or 0)
    return tuple(gates), files


def refuse_if_seen(source: Path, is_seen: bool) -> None:
    if is_seen:
        raise Refused(
            f"--hidden-files names {source}, which the worker would have in its workspace. Move it outside."
        )


def keep_hidden_files(files: Sequence[tuple[Path | str, Path | str]], store: Path) -> None:
    store.parent.mkdir(mode=0o700, exist_ok=True)
    store.mkdir(exist_ok=True)
    try:
        for source, destination in files:
            (store / destination).parent.mkdir(parents=True, exist_ok=True)
            if os.path.isdir(source):
                shutil.copytree(source, store / destination, ignore=_TRACES, dirs_exist_ok=True)
            else:
                shutil.copy(source, store / destination)
    except OSError as error:
        shutil.rmtree(store, ignore_errors=True)
        raise Refused(
            f"The hidden files could not be copied: {error}. Put that right, and try again."
        ) from None


def files_in(store: Path) -> list[Path]:
    if not store.is_dir():
        raise Refused(
            f"The hidden files were kept in {store}, which is gone. Remove the hidden gate, or set the "
            "goal anew."
        )
    return sorted(file.relative_to(store) for file in store.rglob("*") if file.is_file())


def place_hidden_files(store: Path, folder: Path) -> None:
    """A link of the worker's must not lead them back to where it can read them."""
    for path in files_in(store):
        for part in (folder / one for one in [*reversed(path.parents[:-1]), path]):
            if part.is_symlink() or part.is_file():
                part.unlink()
        shutil.rmtree(folder / path, ignore_errors=True)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(store / path, folder / path)
