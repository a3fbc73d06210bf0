"""A live last line on standard error that says what takes long. A log or a pipe gets none."""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from goalgate.engine.config.home import Home
from goalgate.protocol.describe import headline
from goalgate.protocol.units import format_duration
from goalgate.server.client.connect import connect
from goalgate.server.client.link import Link, ShownWork
from goalgate.server.terminal.printable import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


@contextmanager
def link_with_progress(
    home: Home,
    can_answer: bool = True,
    environment: Mapping[str, str] = os.environ,
    drives_goals: bool = False,
) -> Iterator[Link]:
    """Ctrl-C closes the link, and the server then cancels what was asked over it."""
    connection = connect(home, "rpc", False, can_answer, environment, drives_goals, _is_terminal())
    with Link(connection) as link, ProgressLine().closing() as line:
        link.on_progress = line.show
        yield link


class ProgressLine:
    def __init__(self, way_out: str = "Ctrl-C cancels") -> None:
        self._way_out = way_out
        self._live: Live | None = None
        self._text = ""

    @contextmanager
    def closing(self) -> Iterator["ProgressLine"]:
        try:
            yield self
        finally:
            self.show(())

    def show(self, running: Sequence[ShownWork]) -> None:
        """With nothing running, the line goes."""
        self._text = printable("; ".join(headline(work.line(), 200) for work in running))
        if running and not self._live and _is_terminal():
            self._live = self._make_live()
            self._live.start(refresh=True)
        elif not running and self._live:
            self._live.stop()
            self._live = None

    def _make_live(self) -> "Live":
        from rich.console import Console  # most commands end too soon to need it
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console, spinner, began = Console(stderr=True), Spinner("dots"), time.monotonic()

        def render() -> "RenderableType":
            seconds = int(time.monotonic() - began) + 1
            ending, spinner.text = f" ({format_duration(seconds)}, {self._way_out})", Text(self._text, "dim")
            spinner.text.truncate(max(10, console.width - len(ending) - 3), overflow="ellipsis")
            spinner.text.append(ending)
            return spinner

        return Live(console=console, get_renderable=render, transient=True, redirect_stdout=False)


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
