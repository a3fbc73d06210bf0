"""The VS Code extension's message types, from the Python ones."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from goalgate.protocol import cron, events, types
from goalgate.protocol.commands import COMMANDS, Command
from goalgate.protocol.methods import METHODS, SAVE_REQUEST
from goalgate.protocol.suggestions import SUGGESTED_MODELS

RESULTS: list[type[types.Wire]] = [
    types.Reply,
    types.Setup,
    types.GoalsAnswer,
    types.Verification,
    types.FileChange,
    types.LearnedFile,
    types.GoalChanges,
    types.GateTests,
    cron.CronJob,
]
_PRIMITIVES = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "null": "null",
}


def typescript_module() -> str:
    kinds = events.Event.__subclasses__()
    received = _interfaces([*RESULTS, *kinds], everything_required=True)
    sent = _interfaces([types.EditorOptions, *METHODS, *COMMANDS], everything_required=False)
    methods = [f'  "{method.name}": [{method.__name__}, {_result(method.result)}];' for method in METHODS]
    methods += [
        f'  "{command.method()}": [{command.__name__} & {{ sessionId: string }}, Reply];'
        for command in COMMANDS
    ]
    of_goals = [
        f'  "{command.method()}": {command.__name__};'
        for command in COMMANDS
        if command.name.startswith("goals ")
    ]
    commands = [f"  {json.dumps(_entry(command))}," for command in COMMANDS]
    suggestions = [f"  {json.dumps(suggestion._asdict())}," for suggestion in SUGGESTED_MODELS]
    parts = [
        "// `make generated` writes this file from protocol/. Do not edit it.",
        *(sent | received).values(),
        f"export type SessionEvent = {' | '.join(kind.__name__ for kind in kinds)};",
        "\n".join(["/** Each method's params and result. */", "export interface Methods {", *methods, "}"]),
        "\n".join(
            [
                "/** With `cwd` and no session, these answer with a GoalsAnswer. */",
                "export interface GoalsMethods {",
                *of_goals,
                "}",
            ]
        ),
        "\n".join(["export const COMMANDS = [", *commands, "] as const;"]),
        "\n".join(["export const SUGGESTED_MODELS = [", *suggestions, "] as const;"]),
        f'export const EVENTS_NOTIFICATION = "{events.EVENTS_NOTIFICATION}";',
        f'export const SAVE_REQUEST = "{SAVE_REQUEST}";',
    ]
    return "\n\n".join(parts) + "\n"


def _entry(command: type[Command]) -> dict[str, object]:
    return {
        "id": command.lsp_command(),
        "method": command.method(),
        "slash": f"/{command.forms[0]}",
        "usage": command.usage(),
        "summary": command.__doc__,
        "takesText": command.takes_text(),
    }


def _result(documented: str) -> str:
    listed = documented.replace("[", "").replace("]", "[]").replace("Event", "SessionEvent")
    return {"{text, state}": "Reply", "{}": "object"}.get(documented, listed)


def _interfaces(models: list[type[types.Wire]], everything_required: bool) -> dict[str, str]:
    """The server always sends every field, and a client may leave out those with a default."""
    _, schema = models_json_schema([(model, "validation") for model in models])
    interfaces = {}
    for name, model in schema["$defs"].items():
        required = model["properties"] if everything_required else model.get("required", [])
        fields = [
            f"  {key}{'' if key in required else '?'}: {type_name(value)};"
            for key, value in model["properties"].items()
        ]
        body = "\n".join([f"export interface {name} {{", *fields, "}"])
        interfaces[name] = body if fields else f"export type {name} = object;"
    return interfaces


def type_name(schema: dict[str, Any]) -> str:
    match schema:
        case {"$ref": reference}:
            return str(reference.rpartition("/")[2])
        case {"const": value}:
            return json.dumps(value)
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"anyOf": choices}:
            return " | ".join(map(type_name, choices))
        case {"type": "array", "items": items}:
            return f"({name})[]" if " | " in (name := type_name(items)) else f"{name}[]"
        case {"type": "object", "additionalProperties": values}:
            return f"Record<string, {type_name(values) if isinstance(values, dict) else 'unknown'}>"
        case _:
            return _PRIMITIVES[schema["type"]]
