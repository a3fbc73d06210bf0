"""Tell from a command's words whether it is a test runner, or may start one."""

import re
from pathlib import Path, PurePath

from goalgate.engine.findings.suites.run import Runner
from goalgate.engine.findings.suites.steps.plan import text_in
from goalgate.engine.permissions.launchers import Words, launched_commands
from goalgate.engine.permissions.patterns import UNKNOWN

NAMES_A_RUNNER = re.compile(
    r"\b(py\.?test|unittest|jest|vitest|mvnw?|(go|cargo|npm|pnpm|yarn|make)\W+(run\W+)?test)\b|--test\b"
)
# These do not run tests, whatever their arguments say.
INERT = re.compile(r"\[+|:|cat|chmod|cp|echo|export|grep|kill|mkdir|mv|pip3?|printf|rm|test|touch|true|which")
_TASK_RUNNERS = re.compile(
    r"bazel|bunx?|c8|concurrently|ctest|docker.*|eval|gotestsum|gradlew?|hatch|inv|invoke|just|lerna|mage|mise"
    r"|nox|npm-run-all|nx|nyc|parallel|pdm|pipenv|pixi|podman|poe|pre-commit|rake|run-[ps]|task|tox|turbo|xargs"
)
# These run no test runner. What any other program does cannot be told for sure.
_CHECKERS = re.compile(
    r"bandit|biome|black|cc|clang|codespell|date|env|eslint|exit|false|flake8|g\+\+|gcc|git|go|gofmt|golangci-lint"
    r"|cargo|isort|javac|ln|ls|mypy|prettier|protoc|pwd|pylint|pyright|ruff|rustfmt|sed|shellcheck|sleep"
    r"|staticcheck|stylelint|tee|tsc|unset"
)
_CHANGES_THE_COMMAND = ("find", "git", "hatch", "parallel", "setsid", "watch", "xargs", "chroot")
_VALUED = re.compile(r"--(with.*|extra|group|python|package|from|project|directory|env-file|name|prefix)")
_BY_NAME: dict[str, Runner] = {
    "pytest": "pytest",
    "py.test": "pytest",
    "pytest-3": "pytest",
    "jest": "jest",
    "jest.js": "jest",
    "vitest": "vitest",
    "vitest.mjs": "vitest",
    "mvn": "maven",
    "mvnw": "maven",
}
_PYTHON = re.compile(rf"(python|pypy)[\d.]*|{UNKNOWN}")


def name_of(words: Words) -> str:
    return PurePath(words[0]).name


def runner_of(words: Words) -> Runner | None:
    name, arguments = name_of(words), words[1:]
    subcommand = next((word for word in arguments if not word.startswith(("-", "+"))), "")
    if words[0] == "unittest":
        return "unittest"
    if name in ("node", "tsx") and "--test" in arguments[: _script_at(arguments)]:
        return "node"
    if name in ("go", "cargo") and subcommand in ("test", "t"):
        return "go" if name == "go" else "cargo"
    if name in ("react-scripts", "craco") and subcommand == "test":
        return "jest"
    return _BY_NAME.get(name)


def inner_command(words: Words) -> Words | None:
    """What `uv run`, `npx`, `python -m` and the like run once, and whose exit code they pass on."""
    name, arguments = name_of(words), words[1:]
    if name in _CHANGES_THE_COMMAND:
        return None
    if _PYTHON.fullmatch(name) or (name == "coverage" and arguments[:1] == ["run"]):
        return _module_command(arguments[1:] if name == "coverage" else arguments)
    if name == "node" and (script := arguments[_script_at(arguments) :]) and "node_modules/" in script[0]:
        return script
    if name == "cross-env":
        words = ["env", *arguments]
    joined: Words = []
    for word in words:
        if joined and _VALUED.fullmatch(joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    command = next(launched_commands(joined), None)
    # The inner command's own options must stay as they were written.
    for at in range(1, len(words)) if command else ():
        if command and "=".join(words[at:]) == "=".join(command):
            return words[at:]
    return command


def is_task_runner(words: Words) -> bool:
    return bool(_TASK_RUNNERS.fullmatch(name_of(words)))


def is_known(words: Words) -> bool:
    name, subcommand = name_of(words), words[1:2]
    if name in ("go", "cargo") and subcommand in (["run"], ["generate"]):
        return False
    is_installer = "install" in words[1:3] or subcommand in (["add"], ["sync"], ["ci"])
    return bool(INERT.fullmatch(name) or _CHECKERS.fullmatch(name) or is_installer)


def may_run_tests(words: Words, folder: Path | None) -> bool:
    name = name_of(words)
    if INERT.fullmatch(name) or "install" in words[1:3] or "add" in words[1:2]:
        return False
    if is_task_runner(words) or UNKNOWN in name or words[:2] in (["cargo", "xtask"], ["cargo", "nextest"]):
        return True
    # A program of the project's own is judged by its text.
    is_interpreter = _PYTHON.fullmatch(name) or name in ("node", "tsx", "ruby", "perl")
    own = [*words[: 3 if is_interpreter else 1], f"{words[0].replace('.', '/')}.py"]
    texts = [text_in(folder / path) or "" for path in own] if folder else []
    if folder is None and (is_interpreter or "/" in words[0]):
        return True
    return any(map(NAMES_A_RUNNER.search, [" ".join(words), *texts]))


def _module_command(arguments: Words) -> Words | None:
    for at, word in enumerate(arguments):
        if re.fullmatch(r"-[bBdEIOPqsSu]*m", word):
            return arguments[at + 1 :] or None
        is_value = at > 0 and arguments[at - 1] in ("-W", "-X", "--source", "--rcfile", "--include", "--omit")
        if word == "-c" or not (word.startswith("-") or is_value):
            return None
    return None


def _script_at(arguments: Words) -> int:
    """Where node's own options end."""
    valued = ("-r", "--require", "--import", "--loader", "--test-reporter", "--test-reporter-destination")
    for at, word in enumerate(arguments):
        if not word.startswith("-") and not (at and arguments[at - 1] in valued):
            return at
    return len(arguments)
