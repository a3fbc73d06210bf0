"""All that the gateway asks of a chat platform."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol


@dataclass
class Incoming:
    id: str  # the same each time that the platform sends it
    chat: str  # with its thread after a colon, if it is in one
    user: str
    text: str
    is_direct: bool


Receive = Callable[[Incoming], Awaitable[None]]


class Bot(Protocol):
    async def log_in(self) -> str:
        """Try its tokens, and return its name. It reads no message, so a running bot is not disturbed."""

    async def listen(self, receive: Receive, on_ready: Callable[[], None]) -> None:
        """Until it is cancelled or fails. A message is acknowledged once `receive` has returned."""

    async def send(self, chat: str, piece: str) -> None:
        """The piece is escaped, and fits. Raises SendFailed."""
