"""Read a slash command as a person types it."""

import difflib
import re
from typing import get_origin

from pydantic import ValidationError

from goalgate.protocol.commands import COMMANDS, Command, GoalSet
from goalgate.protocol.errors import INVALID_PARAMS, Refused, explain_invalid
from goalgate.protocol.shell_form import read_shell_form
from goalgate.protocol.units import DURATION_PATTERN

_NEAR = 0.75  # two swapped letters in a word of four
_RUN_FLAG = re.compile(r"\s(--(?:gate|notify|protect|allow-new|max-(?:turns|tokens|cost|time)))\b")
_GOAL_FLAG = re.compile(
    r"\s(--(?:no-baseline|allow-existing|known-failure|passes|worktree|attempts|metric))\b"
)
_SOUND_LIKE_COMMANDS = {"abort", "cancel", "continue", "delete", "done", "end", "list", "reset", "start"}


def parse_slash(text: str) -> Command | None:
    """Return the command that `text` spells, or None if it is a message."""
    line = text.strip()
    if not re.match(r"/[A-Za-z][\w-]*(\s|$)", line):  # "/etc/hosts is wrong" is a message
        return None
    matches = [
        (form, command, rest)
        for command in COMMANDS
        for form in command.forms
        if (rest := _after(form, line[1:])) is not None
    ]
    if not matches:
        word = line.split()[0][1:]
        near = _nearest(word, parent="")
        guess = f" Did you mean /{near}?" if near else ""
        raise Refused(f"There is no command /{word}.{guess} /help lists the commands.")
    # The longest form wins, and among equals the one that fits what follows it.
    matches.sort(key=lambda match: (-len(match[0]), match[1].takes_text() != bool(match[2])))
    for form, command, rest in matches:
        if command.takes_text() or not rest or (command.options and _is_options(rest, command)):
            if command is GoalSet and form == command.name and rest:  # any text, so no options
                return _validated(command, {"text": rest}, rest)
            if not _starts_with_option(form, command, rest):
                _refuse_near_miss(form, rest)
            return _build(command, rest)
        if _subcommands(form):
            raise Refused(f"There is no /{form} {rest.split()[0]}. Use one of:\n{_usages(form)}")
        if len(form.split()) != 2:  # only "/goal clear the cache" and its like are text for the parent
            break
    raise Refused(f"/{form} takes nothing after it. Send /{form} alone.")


def _starts_with_option(form: str, command: type[Command], rest: str) -> bool:
    """After `/goal`, an unknown flag is more likely a slip or a text than an option."""
    flag = re.match(r"--([\w-]*)", rest) if command.options else None
    return bool(flag and (flag[1].lower() in command.options or not _verbatim_form(form)))


def _is_options(rest: str, command: type[Command]) -> bool:
    """ "/goal budget 500k" is a slip, and "/goal report errors to the log" is a goal."""
    first, *others = rest.lower().split()
    if first[0].isalpha() and not command.needs_session:  # no goal's text can follow these
        return False
    return not (others and first[0].isalpha()) or any(
        first in (flag, *flag.split("-")) for flag in command.options
    )


def _after(form: str, line: str) -> str | None:
    words = r"\s+".join(map(re.escape, form.split()))
    end = "" if form.endswith("@") else r"(?:\s+|$)"
    match = re.match(words + end, line, re.IGNORECASE)
    return line[match.end() :] if match else None


def _subcommands(parent: str) -> set[str]:
    depth = len(parent.split())
    forms = [form.split() for command in COMMANDS for form in command.forms]
    return {words[depth] for words in forms if len(words) > depth and words[:depth] == parent.split()}


def _usages(parent: str) -> str:
    return "\n".join(
        f"  {command.usage()}"
        for command in COMMANDS
        if any(form.startswith(f"{parent} ") for form in command.forms)
    )


def _nearest(word: str, parent: str) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), _subcommands(parent), n=1, cutoff=_NEAR)), None)


def _refuse_near_miss(form: str, rest: str) -> None:
    """A slip of the hand must not start a goal."""
    if not rest or not (verbatim := _verbatim_form(form)):
        return
    first, *others = rest.lower().split()
    near = _nearest(first, parent=form)
    if not others and first in _subcommands(""):
        advice = f"Did you mean /{first}?"
    elif near and (not others or others[0] in _subcommands(f"{form} {near}")):
        advice = f"Did you mean /{form} {near}?"
    elif first.startswith("--") or (not others and first in _SOUND_LIKE_COMMANDS):
        advice = f"There is no /{form} {first}. /help lists the commands."
    elif form == "goal" and (flag := _GOAL_FLAG.search(rest)):
        advice = f"{flag[1]} must stand before the goal's text."
    elif form == "goal" and (flag := _RUN_FLAG.search(rest)):
        advice = (
            f"{flag[1]} belongs to `goalgate run`. Here, send /goal gate, /goal protect or /goal budget "
            "first."
        )
    else:
        return
    raise Refused(f"{advice} To use it as the text: /{verbatim} {rest}")


def _verbatim_form(parent: str) -> str | None:
    """The longer form of the command that takes a parent's text, which no subcommand can shadow."""
    takers = [command for command in COMMANDS if command.needs_argument() and parent in command.forms[:-1]]
    return takers[0].forms[-1] if takers else None


def _read_options_first(command: type[Command], rest: str) -> dict[str, object]:
    values: dict[str, object] = {}
    given: dict[str, list[str]] = {}
    if command.leading and rest:
        values[command.leading], rest = _first_value(rest)
    while command.options and (flag := re.match(r"--([\w-]*)(?:=|\s*)", rest)):
        name, rest = command.options.get(flag[1].lower()), rest[flag.end() :]
        if not flag[1]:
            break
        if name is None:
            raise Refused(f"There is no option --{flag[1]}. Usage: {command.usage()}")
        if command.model_fields[name].annotation is bool and not flag[0].endswith("="):
            values[name] = True
        elif (command.model_fields[name].title or "").startswith('"') and re.match(r"\s*[\w-]+\s", rest):
            raise Refused(f"Put quotes around what follows --{flag[1]}. Usage: {command.usage()}")
        elif rest.strip():
            value, rest = _first_value(rest.lstrip())
            given.setdefault(name, []).append(value)
            values[name] = (
                given[name] if get_origin(command.model_fields[name].annotation) is tuple else value
            )
        elif not command.argument:
            raise Refused(f"A value must follow --{flag[1]}. Usage: {command.usage()}", INVALID_PARAMS)
    if rest and not command.argument:
        raise Refused(f"{rest.split()[0]!r} is no option. Usage: {command.usage()}", INVALID_PARAMS)
    if command.argument and rest:
        values[command.argument] = rest
    return values


def _build(command: type[Command], rest: str) -> Command:
    return _validated(
        command, (read_shell_form if command.reads_as_shell else _read_options_first)(command, rest), rest
    )


def _validated(command: type[Command], values: dict[str, object], rest: str) -> Command:
    try:
        return command.model_validate(values)
    except ValidationError as error:
        if command.needs_argument() and command.argument not in values:
            raise Refused(f"Something must follow it. Usage: {command.usage()}", INVALID_PARAMS) from None
        verbatim = _verbatim_form(command.name.rpartition(" ")[0])
        way_out = f" If you meant it as text: /{verbatim} TEXT" if verbatim and rest else ""
        raise Refused(
            f"{explain_invalid(error)}. Usage: {command.usage()}{way_out}", INVALID_PARAMS
        ) from None


def _first_value(text: str) -> tuple[str, str]:
    """Split off a quoted text, a duration or a word."""
    if quoted := re.match(r"""(?s)(?:"((?:\\.|[^"\\])*)"|'([^']*)'|\u201c(.*?)\u201d)(?:\s+|$)""", text):
        value = quoted[1].replace('\\"', '"') if quoted[1] else quoted[2] or quoted[3] or ""
        return value, text[quoted.end() :]
    if text.startswith(('"', "'")):
        raise Refused(f"A quotation is not closed, or no space follows it: {text[:60]}")
    plain = re.match(rf"(?:{DURATION_PATTERN}|\S+)[,:]?(?:\s+|$)", text)
    assert plain is not None
    return plain[0].strip().rstrip(",:"), text[plain.end() :]
