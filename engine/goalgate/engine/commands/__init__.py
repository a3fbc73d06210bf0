"""What each command in the protocol's table does. Importing these fills `table.HANDLERS`."""

from goalgate.engine.commands import (
    background,
    budget,
    checkpoints,
    conversation,
    gates,
    goals,
    learning,
    notify,
    proof,
    protect,
    rewind,
    sessions,
)

__all__ = [
    "background",
    "budget",
    "checkpoints",
    "conversation",
    "gates",
    "goals",
    "learning",
    "notify",
    "proof",
    "protect",
    "rewind",
    "sessions",
]
