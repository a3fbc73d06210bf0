"""The goals and gates that are running now, for editors to show and to cancel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.waiting import Watchers


@dataclass(eq=False)
class Effort:
    workspace: Path
    title: str
    cancel: Callable[[], object]
    doing: str = ""


class Underway:
    def __init__(self) -> None:
        self.efforts: list[Effort] = []
        self.watchers = Watchers()

    @contextmanager
    def show(self, effort: Effort) -> Iterator[Callable[[str], None]]:
        """Yields a function that says what the effort is doing."""

        def report(doing: str) -> None:
            effort.doing = doing
            self.watchers.notify()

        self.efforts.append(effort)
        try:
            yield report
        finally:
            self.efforts.remove(effort)
            self.watchers.notify()
