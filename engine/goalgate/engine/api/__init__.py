"""The engine's front door. The server acts only through these names."""

from goalgate.engine.api.engine import Engine, open_engine
from goalgate.engine.api.requests import NO_STEERING, AwaitedTurn, followed_by
from goalgate.engine.api.session_handle import SessionHandle
from goalgate.engine.commands.table import Finish, Result
from goalgate.engine.state.clients import Client

__all__ = [
    "NO_STEERING",
    "AwaitedTurn",
    "Client",
    "Engine",
    "Finish",
    "Result",
    "SessionHandle",
    "followed_by",
    "open_engine",
]
