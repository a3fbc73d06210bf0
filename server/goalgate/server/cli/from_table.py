"""Make a subcommand of the command line from a command in the protocol's table."""

from collections.abc import Callable, Mapping
from typing import TypeVar, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from goalgate.protocol.commands import Command
from goalgate.protocol.errors import Refused, explain_invalid
from goalgate.protocol.types import Wire

AnyRequest = TypeVar("AnyRequest", bound=Wire)


def as_click(command: type[Command], serve: Callable[[Command, bool], int], json_help: str) -> click.Command:
    """`serve` also gets whether JSON was asked for."""
    fields = command.model_fields
    parameters: list[click.Parameter] = [
        click.Argument([name], metavar=_metavar(fields[name]), required=fields[name].is_required())
        for name in (command.leading, command.argument)
        if name
    ]
    for flag, name in command.options.items():
        field = fields[name]
        is_flag = field.annotation is bool
        parameters.append(
            click.Option(
                [f"--{flag}", name],
                is_flag=is_flag,
                multiple=get_origin(field.annotation) is tuple,
                metavar=None if is_flag else (field.title or name.upper()).strip('"'),
                help=field.description,
            )
        )
    if "json" not in command.options:
        parameters.append(click.Option(["--json", "prints_json"], is_flag=True, help=json_help))

    def run(prints_json: bool = False, **given: object) -> int:
        return serve(validated(command, given), prints_json)

    return click.Command(command.name.split()[1], callback=run, params=parameters, help=command.__doc__)


def _metavar(field: FieldInfo) -> str | None:
    return field.title if field.is_required() else f"[{field.title}]"


def validated(command: type[AnyRequest], given: Mapping[str, object]) -> AnyRequest:
    try:
        return command.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise Refused(f"{explain_invalid(error)}.") from None
