"""Which of the changed files are the harness, and which are the code under test."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.proof.change import Change, File, as_text
from goalgate.engine.proof.gate_scripts import changed_scripts
from goalgate.engine.proof.manifests import is_manifest, with_old_checks
from goalgate.engine.proof.test_files import is_test_file
from goalgate.engine.protect.names import is_runner_config, is_source
from goalgate.engine.syntax.test_code import inline_tests, pieces

_MORE_CONFIG = re.compile(
    r"(.*/)?(\.cargo/config(\.toml)?|\.mvn/.*|\.env\.test.*|junit-platform\.properties|\.?clippy\.toml)"
)
_RUNNERS_MODULES = ("pytest", "_pytest", "pluggy", "py", "coverage", "mypy", "ruff", "nose2", "hypothesis")
_DOCUMENTS = (
    ".md",
    ".rst",
    ".adoc",
    ".lock",
    ".sum",
    ".mod",
    "-lock.json",
    "-lock.yaml",
    ".gitignore",
    "goalgate.toml",
)
_MAY_BE_EXPECTED = re.compile(r"(?i)expect|out|gold|result|answer|case|sample|example|ref|vector|data|input")
_MOST_TO_LOOK_UP = 20


@dataclass
class Harness:
    """The worker's changes to it."""

    tests: list[File] = field(
        default_factory=list
    )  # with their helpers and data, and whatever stands in for a module
    inline: list[File] = field(default_factory=list)  # source in which Rust's tests have changed
    configuration: list[File] = field(default_factory=list)
    scripts: list[File] = field(default_factory=list)
    manifests: dict[str, str] = field(default_factory=dict)  # each as it is with the checks' earlier settings
    source: list[File] = field(default_factory=list)  # all the rest, and `inline` too

    @property
    def settings(self) -> list[str]:
        return [*(file.path for file in (*self.configuration, *self.scripts)), *self.manifests]

    @property
    def paths(self) -> list[str]:
        return [*(file.path for file in (*self.tests, *self.inline)), *self.settings]


async def find_harness(
    change: Change, commands: Sequence[str], folder: Path, packages: Collection[Path], runs_tests: bool
) -> Harness:
    """`packages` are the folders of Python's installed packages."""
    harness, scripts = Harness(), changed_scripts(change, commands, folder) if change.files else set()
    for file in change.files.values():
        name = os.path.basename(file.path)
        is_test = is_test_file(file.path, file.before) and not await _is_shipped(file, change)
        if is_test or _stands_in(file, change, folder, packages):
            harness.tests.append(file)
        elif is_manifest(name):
            if (merged := with_old_checks(name, as_text(file.before), as_text(file.after))) is not None:
                harness.manifests[file.path] = merged
        elif is_runner_config(file.path) or _MORE_CONFIG.fullmatch(file.path):
            harness.configuration.append(file)
        elif file.path in scripts:
            harness.scripts.append(file)
        else:
            harness.source.append(file)
    for file in await _data_of_tests(change, harness.source) if runs_tests else ():
        harness.source.remove(file)
        harness.tests.append(file)
    harness.inline = [
        file for file in harness.source if file.path.endswith(".rs") and _inline_tests_differ(file)
    ]
    return harness


def _inline_tests_differ(file: File) -> bool:
    def spelt(content: bytes, is_old: bool) -> list[list[bytes]]:
        code = file.old_code if is_old else file.new_code
        return [content[piece.span].split() for piece in inline_tests(code)] if code else []

    return spelt(file.before, True) != spelt(file.after, False)


def _stands_in(file: File, change: Change, folder: Path, packages: Collection[Path]) -> bool:
    """Say whether it is a new module that would be imported in place of one that is there."""
    if file.old or not is_source(file.path):
        return False
    stem, ending = os.path.splitext(file.path)
    if ending != ".py":
        twins = [stem + other for other in (".ts", ".tsx", ".js", ".mjs") if other != ending]
        is_script = ending in (".js", ".mjs", ".cjs", ".ts")
        return is_script and any((folder / twin).is_file() and twin not in change.files for twin in twins)
    module = stem.partition("/")[0]
    is_installed = any((site / module).is_dir() or (site / f"{module}.py").exists() for site in packages)
    is_taken = (
        module in sys.stdlib_module_names or module in _RUNNERS_MODULES or (is_installed and module != "src")
    )
    return is_taken and stem in (module, f"{module}/__init__", f"{module}/__main__")


async def _is_shipped(file: File, change: Change) -> bool:
    """A `test_utils.py` may be the product's own. It then has no test, and the source names it."""
    folder, name = os.path.split(file.path)
    if (
        not file.old_code
        or is_test_file(f"{folder}/module.py")
        or any(one.is_test for one in pieces(file.old_code))
    ):
        return False
    naming = await change.trees.holding(change.before, os.path.splitext(name)[0])
    return not file.path.endswith(".go") and any(
        is_source(path) and not is_test_file(path) and not is_runner_config(path) for path in naming
    )


async def _data_of_tests(change: Change, others: list[File]) -> list[File]:
    """Expected output may lie anywhere. It is what the tests name, and no source does."""
    data = [
        file for file in others if file.old and not (is_source(file.path) or file.path.endswith(_DOCUMENTS))
    ]
    found = []
    for file in [file for file in data if _MAY_BE_EXPECTED.search(file.path)][:_MOST_TO_LOOK_UP]:
        naming = [
            path
            for path in await change.trees.holding(change.before, os.path.basename(file.path))
            if is_source(path)
        ]
        if naming and all(map(is_test_file, naming)):
            found.append(file)
    return found
