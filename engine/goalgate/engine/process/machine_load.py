"""Keeps gates and measurements apart. Gates run side by side, and a measurement runs alone."""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

from goalgate.engine.util.waiting import Signal


@dataclass(eq=False)
class _Claim:
    is_alone: bool


class MachineLoad:
    """Each waits only for those that came before it, so neither kind can starve the other."""

    def __init__(self) -> None:
        self._claims = deque[_Claim]()
        self._ended = Signal()

    def shared(self) -> AbstractAsyncContextManager[None]:
        return self._holding(_Claim(is_alone=False), lambda: None)

    def alone(self, on_wait: Callable[[], None]) -> AbstractAsyncContextManager[None]:
        return self._holding(_Claim(is_alone=True), on_wait)

    @asynccontextmanager
    async def _holding(self, claim: _Claim, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        earlier = {other for other in self._claims if claim.is_alone or other.is_alone}
        self._claims.append(claim)
        try:
            while not earlier.isdisjoint(self._claims):
                on_wait()
                await self._ended.next().wait()
            yield
        finally:
            self._claims.remove(claim)
            self._ended.notify()
