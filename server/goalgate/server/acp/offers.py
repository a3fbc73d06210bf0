"""What an editor's menus list: commands, modes and models."""

from acp import schema

from goalgate.engine.api import SessionHandle
from goalgate.protocol.commands import COMMANDS, Command
from goalgate.protocol.describe import MODE_MEANINGS, headline

_FAMILIES = {
    "goal": "Work until the gates pass and the judge agrees, or steer that work.",
    "goals": "Queue goals in worktrees, run them, and land them.",
    "subgoal": "Add, list or remove the goal's further criteria.",
    "heartbeat": "Give the worker a recurring instruction.",
    "hb": "Short for /heartbeat.",
    "memory": "Show or forget what is remembered.",
    "skills": "List, show or remove skills.",
    "sessions": "List, search, rename, export or delete this workspace's sessions.",
    "cron": "Add, list, change or check scheduled jobs.",
    "jobs": "List, read, await or kill background jobs.",
}


def commands() -> schema.AvailableCommandsUpdate:
    """Editors know a command by its first word, so the words that may follow are its hint."""
    families: dict[str, dict[type[Command], str]] = {}
    for command in COMMANDS:
        for form in command.forms:
            word, _, rest = form.partition(" ")
            arguments = command.usage().removeprefix(f"/{command.forms[0]}")
            families.setdefault(word, {}).setdefault(command, (rest + arguments).strip())
    offered = []
    for word, usages in families.items():
        hint = " | ".join(filter(None, usages.values()))
        offered.append(
            schema.AvailableCommand(
                name=word,
                description=_FAMILIES.get(word) or next(iter(usages)).__doc__ or "",
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint))
                if hint
                else None,
            )
        )
    return schema.AvailableCommandsUpdate(available_commands=offered)


def modes(session: SessionHandle) -> schema.SessionModeState:
    available = [
        schema.SessionMode(id=mode, name=mode.capitalize(), description=f"{meaning[0].upper()}{meaning[1:]}.")
        for mode, meaning in MODE_MEANINGS.items()
    ]
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=available)


def config_options(
    session: SessionHandle,
) -> list[schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean]:
    """An editor that reads these ignores `modes`, so the mode is among them."""
    Choice = schema.SessionConfigSelectOption
    choices = {
        "mode": [
            Choice(value=m.id, name=m.name, description=m.description) for m in modes(session).available_modes
        ],
        "model": [Choice(value=name, name=headline(name, 60)) for name in session.model_names()],
    }
    return [
        schema.SessionConfigOptionSelect(
            id=name,
            name=name.capitalize(),
            category=name,
            current_value=session.mode if name == "mode" else options[0].value,
            options=options,
        )
        for name, options in choices.items()
        if options
    ]
