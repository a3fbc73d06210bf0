"""Time snapshots of a repository of 50,000 small files, beside `git status`. Prints seconds as JSON."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import anyio

from goalgate.engine.home import Home
from goalgate.engine.workspace.snapshots import Snapshots

_FOLDERS, _FILES_EACH, _REPEATS = 500, 100, 5


def _make_repository(workspace: Path) -> None:
    for folder in range(_FOLDERS):
        (workspace / f"d{folder}").mkdir(parents=True)
        for file in range(_FILES_EACH):
            (workspace / f"d{folder}/f{file}.py").write_text(f"# {folder} {file}\n" + "x = 1\n" * 200)
    time.sleep(1)  # git reads files again while they are as new as its index
    for command in (["init", "--quiet"], ["add", "--all"]):
        subprocess.run(["git", *command], cwd=workspace, check=True)


async def _measure(root: Path) -> dict[str, float]:
    workspace, home = root / "work", Home(root / "home", root / "home")
    home.prepare()
    _make_repository(workspace)
    snapshots = Snapshots(workspace, home)
    times: dict[str, list[float]] = {}
    for case in ["first", *["unchanged", "oneEdit", "gitStatus"] * _REPEATS]:
        if case == "oneEdit":
            (workspace / "d1/f1.py").write_text(f"x = {time.time()}\n")
        started = time.perf_counter()
        if case == "gitStatus":
            subprocess.run(
                ["git", "--no-optional-locks", "status", "-s"], cwd=workspace, capture_output=True, check=True
            )
        else:
            await snapshots.take()
        times.setdefault(case, []).append(time.perf_counter() - started)
    return {case: round(statistics.median(seconds), 2) for case, seconds in times.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(anyio.run(_measure, Path(temporary).resolve())))
