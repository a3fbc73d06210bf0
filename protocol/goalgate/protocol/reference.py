"""Writes docs/reference.md from the command and method tables."""

from goalgate.protocol.commands import COMMANDS
from goalgate.protocol.methods import METHODS
from goalgate.protocol.types import Wire

_PAGE = """\
# Commands and methods

`make generated` writes this page from the tables in `protocol/`. [Protocol](protocol.md) has the results.

## Commands

Send the slash form as the `text` of `goalgate/session/send`, or call the method with `sessionId` and the
parameters. Both answer `{{text, state}}`. The LSP command is the method with dots for slashes.

| Slash form | Method | Parameters | What it does |
|---|---|---|---|
{commands}

## Other methods

| Method | Parameters | Result | What it does |
|---|---|---|---|
{methods}"""


def reference_page() -> str:
    commands = [_row(f"`{c.usage()}`", f"`{c.method()}`", _parameters(c), c.__doc__) for c in COMMANDS]
    methods = [_row(f"`{m.name}`", _parameters(m), f"`{m.result}`", m.__doc__) for m in METHODS]
    return _PAGE.format(commands="\n".join(commands), methods="\n".join(methods))


def _parameters(params: type[Wire]) -> str:
    fields = params.model_fields.values()
    return ", ".join(f"`{field.alias}{'' if field.is_required() else '?'}`" for field in fields)


def _row(*cells: str | None) -> str:
    return "| " + " | ".join((cell or "").replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(reference_page())
