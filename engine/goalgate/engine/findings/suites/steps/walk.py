"""Follow a command through its shell code, scripts, recipes and package scripts."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tree_sitter import Node

from goalgate.engine.findings.suites.steps import programs
from goalgate.engine.findings.suites.steps.make_recipes import make_recipes
from goalgate.engine.findings.suites.steps.package_scripts import MANAGERS, package_scripts
from goalgate.engine.findings.suites.steps.plan import Plan, Step, Unreadable, text_in
from goalgate.engine.permissions.grammar import doubtful_places, parse, text_of
from goalgate.engine.permissions.launchers import Words
from goalgate.engine.permissions.patterns import UNKNOWN
from goalgate.engine.permissions.scripts import read_script

_MOST_SCRIPTS = 2000
_DEEPEST = 12
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_SHEBANG = re.compile(rf"#!.*\b({'|'.join(_SHELLS)})\b")
_PASSES_THE_CODE_ON = re.compile(r'exit( "?\$\?"?)?')
_OWN_FOLDER = re.compile(
    r'cd (?:-- )?"?\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)"?([\w./-]*)"?'
)
_MOVES = re.compile(r"-C|--(chdir|directory|cwd|prefix)\b.*")
_EACH_PACKAGE = re.compile(r"-(r|F|ws?)|--(recursive|filter|parallel|workspaces?)\b.*")


@dataclass
class _Place:
    """The state of the shell in which a step runs."""

    folder: Path | None
    script: Path | None = None
    has_pipefail: bool = False
    is_redirected: bool = False
    depth: int = 0


def read_plan(command: str, workspace: Path, environment: Mapping[str, str]) -> Plan:
    walk = _Walk(environment)
    steps = walk.steps(command, _Place(workspace))
    return Plan(steps, "\n".join(walk.texts))


class _Walk:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.texts: list[str] = []
        self._environment = environment

    def steps(self, code: str, place: _Place) -> list[Step]:
        try:
            return self._code(code, place)
        except (Unreadable, RecursionError, OSError, ValueError):
            return [Step(code, may_run_tests=True)]

    def _code(self, code: str, place: _Place) -> list[Step]:
        self.texts.append(code)
        root = parse(code)
        doubts = set(doubtful_places(root, code)) - {"quotes or a substitution inside ${…}"}
        if doubts or place.depth > _DEEPEST or len(self.texts) > _MOST_SCRIPTS:
            raise Unreadable
        return self._node(root, place)

    def _node(self, node: Node, place: _Place) -> list[Step]:
        parts = [child for child in node.named_children if child.type != "comment"]
        match node.type:
            case "program" | "list" | "compound_statement" | "subshell":
                return self._sequence(node, parts, replace(place) if node.type == "subshell" else place)
            case "redirected_statement" if all(part.type == "file_redirect" for part in parts[1:]):
                return self._redirected(node, parts, place)
            case "pipeline":
                return self._pipeline(parts, place)
            case "command":
                return self._command(node, text_of(node), place)
            case _:
                return self._compound(node, place)

    def _sequence(self, node: Node, parts: list[Node], place: _Place) -> list[Step]:
        last = text_of(parts[-1]) if parts[1:] else ""
        is_alternative = node.type == "list" and node.children[1].type == "||"
        if _PASSES_THE_CODE_ON.fullmatch(last) or (is_alternative and last == "exit 1"):
            parts = parts[:-1]
        steps = [step for part in parts for step in self._node(part, place)]
        in_background = any(child.type == "&" for child in node.children) and any(
            s.runner for s in steps[:-1]
        )
        return [Step(text_of(node), may_run_tests=True)] if in_background else steps

    def _redirected(self, node: Node, parts: list[Node], place: _Place) -> list[Step]:
        hides = any(not re.fullmatch(r"\d?>&[12]|<.*", text_of(part)) for part in parts[1:])
        is_simple = parts[0].type == "command"
        if any(len(part.children_by_field_name("destination")) > 1 for part in parts[1:]) and not is_simple:
            raise Unreadable
        steps = self._command(node, text_of(node), place) if is_simple else self._node(parts[0], place)
        return [replace(step, is_redirected=step.is_redirected or hides) for step in steps]

    def _pipeline(self, parts: list[Node], place: _Place) -> list[Step]:
        first, *others = (self._node(part, replace(place)) for part in parts)
        later = [step for steps in others for step in steps]
        if place.has_pipefail and all(
            step.words[:1] == ("tee",) and not step.is_redirected for step in later
        ):
            return first
        return [replace(step, is_redirected=True) for step in [*first, *later]]

    def _compound(self, node: Node, place: _Place) -> list[Step]:
        """A loop, a condition or a function runs what is in it any number of times."""
        folder, inner = place.folder, self._inside(node, place)
        place.folder = folder if place.folder == folder else None
        may_run_tests = any(step.runner or step.may_run_tests for step in inner)
        return [
            Step(text_of(node), may_run_tests=may_run_tests, is_opaque=any(step.is_opaque for step in inner))
        ]

    def _inside(self, node: Node, place: _Place) -> list[Step]:
        steps = []
        for child in node.named_children:
            own = replace(place) if child.type.endswith("_substitution") else place
            is_command = child.type == "command" and node.type != "command"
            steps += self._node(child, own) if is_command else self._inside(child, own)
        return steps

    def _command(self, node: Node, text: str, place: _Place) -> list[Step]:
        commands = read_script(text).commands
        substituted = self._inside(node if node.type == "command" else node.children[0], place)
        try:
            if not commands or any(step.runner or step.may_run_tests for step in substituted):
                raise Unreadable
            return self._words(commands[0].words or [":"], text, place)
        except Unreadable:
            return [Step(text, may_run_tests=True)]

    def _words(self, words: Words, text: str, place: _Place) -> list[Step]:
        name = programs.name_of(words)
        if name in ("cd", "pushd", "popd", "set", "trap", "source") or words[0] == ".":
            return self._builtin(words, text, place)
        if (script := _shell_script(words, place)) is not None:
            own = replace(place, script=script[0], has_pipefail="pipefail" in words, depth=place.depth + 1)
            return self._code(script[1], own)
        if runner := programs.runner_of(words):
            return [Step(text, runner, tuple(words), place.folder, is_redirected=place.is_redirected)]
        if inner := programs.inner_command(words):
            options = words[: -len(inner)]
            if name in (*MANAGERS, "npx") and any(map(_EACH_PACKAGE.fullmatch, options)):
                raise Unreadable
            moves = any(map(_MOVES.fullmatch, options))
            steps = self._words(inner, text, replace(place, folder=None) if moves else place)
            if programs.is_task_runner(words) and not any(step.runner for step in steps):
                raise Unreadable
            return steps
        if name in ("make", "gmake", *MANAGERS):
            return self._delegated([name, *words[1:]], place)
        is_unsure = programs.may_run_tests(words, place.folder)
        return [
            Step(text, words=tuple(words), may_run_tests=is_unsure, is_opaque=not programs.is_known(words))
        ]

    def _delegated(self, words: Words, place: _Place) -> list[Step]:
        if place.folder is None:
            raise Unreadable
        inner = _Place(place.folder, is_redirected=place.is_redirected, depth=place.depth + 1)
        if words[0] in MANAGERS:
            inner.folder, codes = package_scripts(words, place.folder)
            return [step for code in codes for step in self.steps(code, replace(inner))]
        inner.folder, lines, settings = make_recipes(words, place.folder, self._environment)
        self.texts += settings
        return [
            replace(step, targets=(*step.targets, target))
            for target, code in lines
            for step in self.steps(code, replace(inner))
        ]

    def _builtin(self, words: Words, text: str, place: _Place) -> list[Step]:
        name, *arguments = words
        if name == "set" and "pipefail" in arguments:
            place.has_pipefail = not any(word.startswith("+") for word in arguments)
        elif name == "trap":  # its code runs after the tests, and may set the exit code
            commands = read_script(arguments[0] if arguments else "").commands
            if not all(command.words[:1] in (["rm"], ["kill"], ["echo"]) for command in commands):
                raise Unreadable
        elif name in ("source", ".") and not text.rstrip("\"'").endswith("activate"):
            place.depth += 1
            return [*self._code(_file(arguments, place)[1], place), Step(text)]
        elif name in ("cd", "pushd", "popd"):
            place.folder = _folder_after(arguments, text, place)
        return [Step(text)]


def _folder_after(arguments: Words, text: str, place: _Place) -> Path | None:
    if place.script and (own := _OWN_FOLDER.fullmatch(text)):
        return Path(os.path.normpath(f"{place.script.parent}/{own[1]}"))
    if place.folder is None or len(arguments) != 1 or re.search(rf"^[-~]|[*?{UNKNOWN}]", arguments[0]):
        return None
    return Path(os.path.normpath(place.folder / arguments[0]))


def _shell_script(words: Words, place: _Place) -> tuple[Path | None, str] | None:
    """The file, if there is one, and the code that this command gives to a shell."""
    if programs.name_of(words) in _SHELLS:
        rest = [word for word in words[1:] if not re.fullmatch(r"-\w+|pipefail", word)]
        if rest and any(re.fullmatch(r"-\w*c", word) for word in words[: words.index(rest[0], 1)]):
            return None, rest[0]
        return _file(rest, place)
    # Installers wrap the runners themselves in shell scripts.
    if "/" not in words[0] or re.search(r"node_modules/|venv/|mvnw$", words[0]):
        return None
    if place.folder is None or not (path := place.folder / words[0]).is_relative_to(place.folder):
        return None
    code = text_in(path)
    is_shell = code and (_SHEBANG.match(code) or not (code.startswith("#!") or "\0" in code))
    return (path, code) if code and is_shell else None


def _file(arguments: Words, place: _Place) -> tuple[Path, str]:
    if not arguments or place.folder is None or (code := text_in(place.folder / arguments[0])) is None:
        raise Unreadable
    return place.folder / arguments[0], code
