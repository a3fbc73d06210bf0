"""What a command is."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import ConfigDict

from goalgate.protocol.types import Wire

COMMANDS: list[type["Command"]] = []
_SHOWING = ("status", "show", "list", "diff", "report", "usage", "help", "next", "review", "doctor")
_STEERING = (
    "steer",
    "subgoal ",
    "goal gate ",
    "goal protect ",
    "goal doubt ",
    "goal exam ",
    "goal budget ",
    "goal notify",
    "cron ",
    "goals ",
    "handoff",
    "refine ",
    "compact",
)


class Command(Wire):
    """The docstring of a subclass is its help line, and its fields are its parameters."""

    model_config = ConfigDict(extra="forbid")

    name: ClassVar[str]
    forms: ClassVar[tuple[str, ...]]  # the words that start each slash form
    leading: ClassVar[str | None] = None  # the field that takes the first word, or a duration
    argument: ClassVar[str | None] = None  # the field that takes the rest of the line
    options: ClassVar[Mapping[str, str]] = {}  # the `--flags` before the argument, and their fields
    is_cron: ClassVar[bool] = False
    needs_session: ClassVar[bool] = True
    reads_as_shell: ClassVar[bool] = False  # so its options may stand anywhere, and quotes group words
    takes_turn: ClassVar[bool] = False  # so its events say all that its answer does
    steers: ClassVar[bool] = False  # it is meant for a goal that goes on
    only_shows: ClassVar[bool] = False  # so a process that Goalgate started may send it too

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        cls.forms = vars(cls).get("forms", (cls.name,))
        cls.only_shows = cls.name.split()[-1] in _SHOWING and "exam" not in cls.name.split()
        cls.steers = cls.only_shows or cls.name.startswith(_STEERING)
        cls.is_cron = cls.name.startswith("cron ")
        cls.needs_session = not cls.name.startswith(("cron ", "goals "))
        cls.reads_as_shell = vars(cls).get("reads_as_shell", not cls.needs_session)
        COMMANDS.append(cls)

    @classmethod
    def method(cls) -> str:
        return "/".join(["goalgate", *cls.name.split()])

    @classmethod
    def lsp_command(cls) -> str:
        return cls.method().replace("/", ".")

    @classmethod
    def takes_text(cls) -> bool:
        return bool(cls.leading or cls.argument)

    @classmethod
    def needs_argument(cls) -> bool:
        return cls.argument is not None and cls.model_fields[cls.argument].is_required()

    @classmethod
    def usage(cls) -> str:
        words = [f"/{cls.forms[0]}"]
        if cls.leading:
            words.append(cls.model_fields[cls.leading].title or cls.leading.upper())
        for flag, name in cls.options.items():
            field = cls.model_fields[name]
            words.append(
                f"[--{flag}]" if field.annotation is bool else f"[--{flag} {field.title or name.upper()}]"
            )
        if cls.argument:
            shown = cls.model_fields[cls.argument].title or cls.argument.upper()
            words.append(shown if cls.needs_argument() else f"[{shown}]")
        return " ".join(words).replace("@ ", "@")


def help_text() -> str:
    return "\n".join(f"{command.usage()}\n    {command.__doc__}" for command in COMMANDS)
