"""Memory while a file of 1 GB is kept and rewound, and the growth from 10 to 100 queued goals."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import psutil

from big_repository import git
from goalgate.engine.workspace.blob_store import digest_of
from goalgate.server.demo.replies import Say, call
from harness import open_bench, report, seconds

GOALS = 100
_NOISE_MIB = 2


def added_mib(server: psutil.Process, action: Callable[[], object]) -> float:
    """The most that the server and its git hold together beyond the server's start, sampled every 5 ms."""
    sizes, ended = [server.memory_info().rss], threading.Event()

    def sample() -> None:
        while not ended.wait(0.005):
            with contextlib.suppress(psutil.Error):
                children = (child for child in server.children(recursive=True) if child.name() == "git")
                sizes.append(sum(process.memory_info().rss for process in (server, *children)))

    (sampler := threading.Thread(target=sample)).start()
    try:
        action()
    finally:
        ended.set()
        sampler.join()
    return (max(sizes) - sizes[0]) / 2**20


def write_gigabyte(file: Path) -> None:
    with file.open("wb") as opened:
        for _ in range(1000):
            opened.write(os.urandom(10**6))


def large_file() -> bool:
    with open_bench() as bench, bench.link() as link:
        steps = [call("shell", command="echo more >> large"), Say("Changed.")]
        bench.model.worker += steps * 2
        bench.model.judge += [call("verdict", verdict="continue", reason="More.")] * 2
        bench.session(link, bench.workspace("small"))("/goal Warm up")
        write_gigabyte(file := bench.workspace("work") / "large")
        send, digest = bench.session(link, file.parent), digest_of(file)
        keeping = added_mib(bench.server(), lambda: send("/goal Change it"))
        assert digest_of(file) != digest, "the worker changed nothing"
        rewinding = added_mib(bench.server(), lambda: send("/goal rewind 0"))
        assert digest_of(file) == digest, "it was not put back"
    met = report("MiB added by a turn that changes a file of 1 GB", keeping, 100)
    return report("MiB added by its rewind", rewinding, 100) and met


def queue_cost(goals: int) -> tuple[float, float]:
    """Seconds to add, run and list them, and the MiB that this adds to a warm server's peak."""
    with open_bench() as bench, bench.link():
        bench.script(bench.edit_then_reply, lambda: call("verdict", verdict="done", reason="Yes."), 999)
        ((workspace := bench.workspace("work")) / "README").write_text("A project\n")
        identity = (["config", "user.name", "Bench"], ["config", "user.email", "bench@example.invalid"])
        for command in (["init", "-q"], *identity, ["add", "--all"], ["commit", "-qm", "Start"]):
            git(workspace, *command)

        def night(count: int) -> None:
            with bench.link() as link:
                send = bench.session(link, workspace)
                for number in range(count):
                    send(f'/goals add --gate "test -s notes" Write note {number} of {count}')
            variables = {**bench.environment, "GOALGATE_HOME": str(bench.home.state)}
            for verb in ("run", "list"):
                subprocess.run(
                    ["goalgate", "goals", verb], cwd=workspace, env=variables, check=True, capture_output=True
                )

        night(1)
        before = bench.peak_mib()
        return seconds(lambda: night(goals)), bench.peak_mib() - before


def queued_goals() -> bool:
    (time, memory), (time_at_ten, memory_at_ten) = queue_cost(GOALS // 10), queue_cost(GOALS)
    name = f"{GOALS // 10} to {GOALS} queued goals"
    met = report(f"{name}, time ({time:.1f} to {time_at_ten:.1f} s)", time_at_ten / time, 10)
    label = f"{name}, memory ({memory:.1f} to {memory_at_ten:.1f} MiB)"
    return report(label, memory_at_ten / max(memory, _NOISE_MIB), 10) and met


if __name__ == "__main__":
    sys.exit(not all([large_file(), queued_goals()]))
