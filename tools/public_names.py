"""Every name that a user's script, config or prompt may depend on."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import click
from pydantic import BaseModel

from goalgate.engine.agent.loop import TOOLS
from goalgate.engine.agent.tools.base import ToolSchema
from goalgate.engine.config.settings import FROM_VARIABLES
from goalgate.engine.judge.verdict import VerdictTool
from goalgate.protocol.commands import COMMANDS
from goalgate.protocol.methods import METHODS
from goalgate.protocol.types import EditorOptions
from goalgate.server.cli.app import app
from goalgate.server.lsp.commands import COMMAND_NAMES
from reference import SETTINGS, command_contexts, wire_types

_MANIFEST = Path(__file__).parents[1] / "clients/vscode/package.json"


def public_names() -> set[str]:
    names = {*_command_line(), *(f"lsp {name}" for name in COMMAND_NAMES), *_parameters("lsp", EditorOptions)}
    for command in COMMANDS:
        names |= {*_parameters(command.method(), command), *(f"/{form}" for form in command.forms)}
        names |= {f"/{command.forms[0]} --{flag}" for flag in command.options}
    for method in METHODS:
        names |= {*_parameters(method.name, method), f"{method.name} gives {method.result}"}
    tools: list[type[ToolSchema]] = [*TOOLS, VerdictTool]
    for tool in tools:
        names |= set(_parameters(f"tool {tool.name}", tool))
    for name, fields in wire_types().items():
        names |= {
            f"type {name}.{key} {part}"
            for key, kind in fields.items()
            for part in _alternatives(kind)
            if part != "null"
        }
    names |= {f"setting {title} {key}" for title, table in SETTINGS.items() for key in table.model_fields}
    names |= {f"variable GOALGATE_{name.upper()}" for name in FROM_VARIABLES}
    extension = json.loads(_MANIFEST.read_text())["contributes"]
    names |= {f"vscode {entry['command']}" for entry in extension["commands"]}
    return names | {f"vscode {name}" for name in extension["configuration"]["properties"]}


def is_kept(promised: str, names: set[str]) -> bool:
    """A required parameter may have become optional, and a result may have gained fields."""
    if promised in names:
        return True
    if call := re.fullmatch(r"([^(]*)\((.*)\)", promised):
        owner, given = call[1], set(call[2].split(", "))
        needed = [
            set(now[len(owner) + 1 : -1].split(", ")) - {""} for now in names if now.startswith(f"{owner}(")
        ]
        return any(one <= given and all(f"{owner} {key}" in names for key in given - one) for one in needed)
    is_a_result = " gives {" in promised
    return is_a_result and any(now.startswith(f"{promised.removesuffix('}')}, ") for now in names)


def _alternatives(kind: str) -> list[str]:
    """A list of several kinds gives a list of each."""
    if several := re.fullmatch(r"\((.*)\)\[\]", kind):
        return [f"{part}[]" for part in several[1].split(" | ")]
    return kind.split(" | ")


def _command_line() -> Iterator[str]:
    for context in command_contexts(click.Context(app, info_name="goalgate")):
        yield context.command_path
        for option in context.command.params:
            yield from (f"{context.command_path} {flag}" for flag in option.opts if flag.startswith("-"))


def _parameters(owner: str, model: type[BaseModel]) -> Iterator[str]:
    """To require one more breaks callers as a removal does, so those that are required make one name."""
    fields = {field.alias or name: field.is_required() for name, field in model.model_fields.items()}
    yield f"{owner}({', '.join(key for key, is_required in fields.items() if is_required)})"
    yield from (f"{owner} {key}" for key, is_required in fields.items() if not is_required)
