"""The goals and gates that are running now, for editors to show and to cancel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.waiting import Watchers


@dataclass(eq=False)
class Job:
    workspace: Path
    title: str
    cancel: Callable[[], object]
    doing: str = ""


class Underway:
    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self.watchers = Watchers()

    @contextmanager
    def show(self, job: Job) -> Iterator[Callable[[str], None]]:
        """Yields a function that says what the job is doing."""

        def report(doing: str) -> None:
            job.doing = doing
            self.watchers.notify()

        self.jobs.append(job)
        try:
            yield report
        finally:
            self.jobs.remove(job)
            self.watchers.notify()
