"""The changed files that stand behind a gate's command, as opposed to the code that it tests."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from goalgate.engine.findings.suites.steps.plan import text_in
from goalgate.engine.findings.suites.steps.programs import NAMES_A_RUNNER
from goalgate.engine.proof.change import Change, as_text
from goalgate.engine.proof.manifests import package_scripts
from goalgate.engine.protect.names import is_source

_WORD = re.compile(r"[\w@+][\w./@+-]*|\.\.?/[\w./@+-]+|\.\w[\w./-]*")
_FILES_OF = {
    "make": r"GNUmakefile|[Mm]akefile|.*\.mk",
    "just": r"\.?[Jj]ustfile",
    "task": r"Taskfile\..*",
    "rake": r"Rakefile",
    "mvnw": r"mvnw",
    "gradlew": r"gradlew",
}
_CHECKS_BY_NAME = re.compile(
    r"(?i)(^|[/_.-])(tests?|runtests|checks?|checker|verify|validate|lint|ci|gate|smoke|e2e|grade|grader|eval|bench\w*|measure"
    r"|expected|golden|baseline|flaky|skips?|known|exclude|ignore|thresholds?)($|[/_.-])"
)
_INTERPRETERS = re.compile(
    r"(ba|z|da)?sh|python[\d.]*|node|ruby|perl|tsx|deno|source|\.|env|uv|run|npx|exec|time|if|!|then"
)
_ASSERTS = re.compile(r"\bassert|\bFAIL")
_USES_OUTPUT = re.compile(r"\|(?!\s*(tee|tail)\b)|\$\(|`|(?<!2)>(?!\s*/dev/null)")
_MEASURES_A_PROGRAM = re.compile(r"\b(time|hyperfine|perf|valgrind|date|wc|du|stat)\s")
_MEASURES = re.compile(
    r"METRIC|\A.*(?i:bench|measure|metric|perf|timing|eval|score)|perf_counter|timeit|performance\.now|hrtime|nanoTime"
)
_MOST_TEXTS = 200


def changed_scripts(change: Change, commands: Iterable[str], folder: Path) -> set[str]:
    """`folder` holds the files that have not changed."""
    texts, seen, found = list(commands), set[str](), set[str]()
    direct = {path for command in texts for path in _run_directly(command)}

    def read(path: str) -> str:
        file = change.files.get(path)
        return as_text(file.before if file.old else file.after) if file else text_in(folder / path) or ""

    for text in texts:  # it grows meanwhile
        words, run = set(_WORD.findall(text)) - seen, _run_directly(text, whatever_follows=True)
        seen |= words
        for word in sorted(words) if len(texts) < _MOST_TEXTS else ():
            if pattern := _FILES_OF.get(os.path.basename(word)):
                found |= {path for path in change.files if re.fullmatch(pattern, os.path.basename(path))}
                texts += [
                    read(name) for name in ("Makefile", "makefile", "justfile") if re.fullmatch(pattern, name)
                ]
            elif word in ("npm", "pnpm", "yarn", "bun"):
                scripts = package_scripts(read("package.json"), seen)
                direct |= {path for script in scripts for path in _run_directly(script)}
                texts += scripts
            for path in _paths_meant(word, change):
                is_run = any(f"/{path}".endswith(f"/{own.rpartition('/')[2]}") for own in run)
                if _is_script(path, content := read(path), is_run, path in direct):
                    found |= {path} & change.files.keys()
                    texts += [content] if _is_shell(path, content) else []
    return found


class MetricScripts(NamedTuple):
    paths: set[
        str
    ]  # the programs that come up with the number, changed or not. One that is only timed is none
    commands: str  # all that the metric is seen to run

    @property
    def is_coverage(self) -> bool:
        return bool(
            re.search(
                r"(?i)\bcov(er(age)?)?\b|-cov|\b(c8|nyc|jacoco|tarpaulin|mutmut|stryker)\b", self.commands
            )
        )

    @property
    def is_a_checker(self) -> bool:
        return bool(
            re.search(r"lint|\b(ruff|flake8|mypy|pyright|tsc|clippy|vet|biome|staticcheck)\b", self.commands)
        )


def scripts_of_metric(change: Change, command: str, folder: Path) -> MetricScripts:
    texts, found = [command], set[str]()

    def read(path: str) -> str:
        file = change.files.get(path)
        return as_text(file.before) if file else text_in(folder / path) or ""

    for text in texts:  # it grows meanwhile
        words = set(_WORD.findall(text))
        if words & {"npm", "pnpm", "yarn", "bun"}:
            texts += [one for one in package_scripts(read("package.json"), words) if one not in texts]
        if "make" in words and (makefile := read("Makefile")) not in texts:
            texts.append(makefile)
        is_own = text == command and not _MEASURES_A_PROGRAM.search(text)
        direct = _run_directly(text) if is_own else set()
        for own in _run_directly(text, whatever_follows=True) if len(texts) < _MOST_TEXTS else ():
            for path in _paths_meant(f"./{own}", change) - found:
                if (content := read(path)) and (own in direct or _MEASURES.search(f"{path}\n{content}")):
                    found.add(path)
                    texts += [content] if _is_shell(path, content) else []
    return MetricScripts(found, "\n".join([*texts, *found]))


def _paths_meant(word: str, change: Change) -> set[str]:
    """The command may have changed its folder, and Python names a module with dots."""
    if not ("/" in word or "." in word):
        return set()
    own = os.path.normpath(word).lstrip("/")
    return {own, f"{word.replace('.', '/')}.py", *(path for path in change.files if path.endswith(f"/{own}"))}


def _is_script(path: str, content: str, is_run: bool, is_run_directly: bool) -> bool:
    if not content:
        return False
    if _CHECKS_BY_NAME.search(path) and (is_run or not is_source(path)):
        return True
    if _is_shell(path, content):
        return is_run_directly or bool(NAMES_A_RUNNER.search(content))
    return is_run_directly and bool(_ASSERTS.search(content) or NAMES_A_RUNNER.search(content))


def _is_shell(path: str, content: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", content))


def _run_directly(command: str, whatever_follows: bool = False) -> set[str]:
    """A program whose output the command goes on to look at is the code under test."""
    found = set()
    for part in re.split(r"[&|;\n`]|\$\((?!\w+\))" if whatever_follows else r"&&|\|\||[;\n]", command):
        words = [
            word.strip("'\"()@") for word in part.split() if not re.match(r"-|\w+=|@?\$[({]?\w+[)}]?$", word)
        ]
        programs = [word for word in words if not _INTERPRETERS.fullmatch(os.path.basename(word))]
        if programs and (whatever_follows or not _USES_OUTPUT.search(part)):
            found |= {os.path.normpath(programs[0]), f"{programs[0].replace('.', '/')}.py"}
    return found
