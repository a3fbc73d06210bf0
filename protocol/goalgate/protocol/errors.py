"""The one error that users see."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
REQUEST_CANCELLED = -32800
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REFUSED = -32000
_PLAINER = {"extra_forbidden": "unknown key", "int_parsing": "must be a whole number"}


class Refused(Exception):
    """A request that cannot be served. Its message names the cause and the way out."""

    def __init__(self, message: str, code: int = REFUSED) -> None:
        super().__init__(message)
        self.code = code


class JobError(Refused):
    """A job cannot be found or started. To a model it is a tool's result, and its turn goes on."""


def explain_invalid(error: ValidationError) -> str:
    """Say on one line what is wrong with each field. Values are left out, since they may be secrets."""
    return "; ".join(map(explain_problem, error.errors()))


def explain_problem(problem: ErrorDetails) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    message = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    message = message.replace("Input should", "must")
    return f"{place}: {message}" if place else message
