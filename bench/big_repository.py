"""A goal's own overhead among 50,000 files, beside git's, and how it grows from 5,000."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from goalgate.server.demo.replies import Say, call
from harness import Bench, open_bench, report, seconds

FILES, FILES_EACH, TURNS, STARTS = 50_000, 100, 15, 5
WORKTREES = 15  # the disk makes their times vary by half
_IDENTITY = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]

Send = Callable[[str], dict[str, Any]]


@dataclass
class Figures:
    """Seconds, bytes and MiB."""

    status: float
    start: float
    turn: float
    disk: float
    memory: float


def git(workspace: Path, *arguments: str) -> None:
    subprocess.run(["git", *_IDENTITY, *arguments], cwd=workspace, check=True, stdout=subprocess.PIPE)


def fill(workspace: Path, files: int) -> None:
    """Files of 2 KB that compress about as source does. One in 25 is a test. They are packed."""
    draw = random.Random(files)
    for number in range(files // FILES_EACH):
        (folder := workspace / (f"src/d{number}" if number % 25 else f"tests/t{number}")).mkdir(parents=True)
        for file in range(FILES_EACH):
            lines = (f"value_{line:02} = 0x{draw.getrandbits(72):018x}\n" for line in range(64))
            (folder / f"f{file}.py").write_text("".join(lines))
    time.sleep(2)  # git reads a file again while it is as new as the index
    for command in (["init", "-q"], ["add", "--all"], ["commit", "-qm", "Start"], ["gc", "-q"]):
        git(workspace, *command)
    os.sync()


def disk(folder: Path, counts: Callable[[os.stat_result], bool] = bool) -> int:
    statuses = (file.lstat() for file in folder.rglob("*") if not file.is_dir())
    return sum(512 * status.st_blocks for status in statuses if counts(status))


@contextmanager
def warm_server(workspace: Path) -> Iterator[tuple[Bench, Send, list[float]]]:
    """It has a fresh home, and has had one goal in another folder. The list gets each worker call's time."""
    with open_bench() as bench, bench.link() as link:
        calls: list[float] = []

        def worker() -> Say:
            calls.append(time.perf_counter())
            return bench.edit_then_reply()

        bench.script(worker, lambda: call("verdict", verdict="continue", reason="More."), 100)
        for folder in (bench.workspace("small"), workspace):
            send = bench.session(link, folder)
            send("/goal gate add true")
            if folder != workspace:
                send("/goal Warm up")
        calls.clear()
        yield bench, send, calls
    (workspace / "notes").unlink(missing_ok=True)


def until_the_model(send: Send, calls: list[float], text: str) -> float:
    started = time.perf_counter()
    send(text)
    return calls[0] - started


def measure(workspace: Path) -> Figures:
    starts = []
    for _ in range(STARTS):
        with warm_server(workspace) as (bench, send, calls):
            before = disk(bench.home.state), bench.peak_mib()
            starts.append(until_the_model(send, calls, "/goal Keep on editing"))
            added = disk(bench.home.state, lambda status: status.st_nlink == 1) - before[0]
            memory = bench.peak_mib() - before[1]
    turn, status = turn_and_status(workspace)
    return Figures(status, median(starts), turn, added, memory)


def turn_and_status(workspace: Path, protected: str = "") -> tuple[float, float]:
    turns, statuses = [], []
    with warm_server(workspace) as (_, send, _):
        if protected:
            send(f"/goal protect {protected}")
        send("/goal Keep on editing")
        for _ in range(TURNS):
            turns.append(seconds(lambda: send("/goal step")))
            statuses.append(seconds(lambda: git(workspace, "status", "--short")))
        assert send("/goal status")["state"]["goal"]["verdict"], "no turn was judged"
    return median(turns), median(statuses)


def worktree_starts(workspace: Path) -> tuple[float, float]:
    """Return Goalgate's time to its first model call, and that of git alone."""
    own, plain = [], []
    for number in range(WORKTREES):
        with warm_server(workspace) as (bench, send, calls):
            os.sync()
            top = str(bench.folder / "plain")
            plain.append(seconds(lambda: git(workspace, "worktree", "add", "-q", "--detach", top)))  # noqa: B023
            os.sync()
            own.append(until_the_model(send, calls, f"/goal --worktree --name g{number} Keep on editing"))
        git(workspace, "worktree", "prune")
    return median(own), median(plain)


def main() -> bool:
    with open_bench() as scratch:
        fill(tenth := scratch.workspace("tenth"), FILES // 10)
        fill(whole := scratch.workspace("whole"), FILES)
        small, large, of_git = measure(tenth), measure(whole), disk(whole / ".git")
        guarded, status = turn_and_status(whole, "tests/ conftest.py")
        own, plain = worktree_starts(whole)
    print(f"git status takes {1000 * large.status:.0f} ms, and .git {of_git / 2**20:.0f} MiB")
    results = [
        report(
            f"to the first model call, over git status ({large.start:.2f} s)", large.start / large.status, 8
        ),
        report(
            f"a judged turn, over git status ({1000 * large.turn:.0f} ms)", large.turn / large.status, 2.5
        ),
        report(
            f"disk that the home adds, over .git ({large.disk / 2**20:.1f} MiB)", large.disk / of_git, 0.2
        ),
        report(f"a worktree goal's start, over git's ({own:.2f} and {plain:.2f} s)", own / plain, 1.5),
        report(f"a turn with 2,000 files protected ({1000 * guarded:.0f} ms)", guarded / status, 2.5),
    ]
    for name in ("start", "turn", "memory"):
        less, more = getattr(small, name), getattr(large, name)
        results.append(report(f"{name} at ten times the files ({less:.3g} and {more:.3g})", more / less, 10))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
