"""Files that hold both a project's dependencies, which are the worker's, and the settings of its checks."""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import tomli_w

Table = dict[str, Any]

_CHECKERS = re.compile(
    r"(tool:)?(pytest|tox|coverage|mypy|ruff|pyright|basedpyright|pylint|flake8|black|isort|poe|taskipy|ty)\b.*"
)
_PACKAGE_KEYS = (
    "jest",
    "mocha",
    "ava",
    "vitest",
    "c8",
    "nyc",
    "tap",
    "babel",
    "eslintConfig",
    "prettier",
    "config",
)
_CARGO_KEYS = (
    *(("test",), ("profile",), ("lints",), ("package", "autotests"), ("workspace", "default-members")),
    *(("lib", key) for key in ("test", "doctest", "harness")),
)
_POM_PROPERTY = re.compile(r"(?i).*(test|surefire|failsafe|skip|groups|argLine|jacoco).*")


def is_manifest(name: str) -> bool:
    return name in _MERGES


def with_old_checks(name: str, before: str, after: str) -> str | None:
    """Return `after` with the checks' settings of `before`, or None if those are the same."""
    try:
        return _MERGES[name](before, after)
    except (ValueError, TypeError, AttributeError, RecursionError, SyntaxError, configparser.Error):
        return before


def package_scripts(manifest: str, words: Collection[str]) -> list[str]:
    """Those that a command with these words may run, with the ones that they name in turn."""
    with suppress(ValueError, AttributeError, RecursionError):
        scripts, wanted = json.loads(manifest).get("scripts", {}), {*words, "test"}
        for _ in range(3):
            found = [
                str(code)
                for name, code in scripts.items()
                if {name, re.sub("^(pre|post)", "", name)} & wanted
            ]
            wanted |= {word for code in found for word in re.findall(r"[\w:-]+", code)}
        return found
    return []


def _put_back(old: Table, new: Table, keys: Collection[tuple[str, ...]]) -> bool:
    """Say whether any of these differed."""
    differs = False
    for *tables, key in keys:
        earlier, present = old, new
        for table in tables:
            earlier, present = earlier.get(table, {}), present.get(table, {})
        if earlier.get(key) != present.get(key):
            differs, present = True, new
            for table in tables:
                present = present.setdefault(table, {})
            present.pop(key, None)
            present |= {key: earlier[key]} if key in earlier else {}
    return differs


def _pyproject(before: str, after: str) -> str | None:
    old, new = tomllib.loads(before), tomllib.loads(after)
    keys = [("tool", tool) for one in (old, new) for tool in one.get("tool", {}) if _CHECKERS.fullmatch(tool)]
    keys_too = [
        *keys,
        ("tool", "hatch", "envs"),
        ("tool", "pdm", "scripts"),
        ("project", "entry-points", "pytest11"),
    ]
    return tomli_w.dumps(new) if _put_back(old, new, keys_too) else None


def _cargo(before: str, after: str) -> str | None:
    old, new = tomllib.loads(before), tomllib.loads(after)
    return tomli_w.dumps(new) if _put_back(old, new, _CARGO_KEYS) else None


def _package(before: str, after: str) -> str | None:
    old, new = json.loads(before or "{}"), json.loads(after or "{}")
    earlier = old.get("scripts", {})
    # A new script changes nothing, unless npm runs it by itself around an old one.
    names = {*earlier, *(f"{when}{name}" for name in (*earlier, "test") for when in ("pre", "post"))}
    keys = [*((key,) for key in _PACKAGE_KEYS), *(("scripts", name) for name in sorted(names))]
    return json.dumps(new, indent=2) if _put_back(old, new, keys) else None


def _setup_cfg(before: str, after: str) -> str | None:
    def read(text: str) -> Table:
        (parser := configparser.RawConfigParser()).read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}

    old, new = read(before), read(after)
    if not _put_back(old, new, [(section,) for section in (*old, *new) if _CHECKERS.fullmatch(section)]):
        return None
    (parser := configparser.RawConfigParser()).read_dict(new)
    parser.write(written := io.StringIO())
    return written.getvalue()


def _pom(before: str, after: str) -> str | None:
    if not (before and after):  # a module that comes or goes is the ledger's matter
        return None
    old, new = (
        ElementTree.fromstring(re.sub(r'\s(xmlns(:\w+)?|xsi:\w+)="[^"]*"', "", text))
        for text in (before, after)
    )

    def checks(project: ElementTree.Element) -> list[tuple[str, ElementTree.Element]]:
        own = [(".", one) for one in project if one.tag in ("build", "profiles")]
        return own + [
            ("properties", one)
            for one in project.iterfind("properties/*")
            if _POM_PROPERTY.fullmatch(one.tag)
        ]

    def spelt(project: ElementTree.Element) -> list[str]:
        return [
            ElementTree.canonicalize(ElementTree.tostring(one), strip_text=True) for _, one in checks(project)
        ]

    if spelt(old) == spelt(new):
        return None
    if new.find("properties") is None:
        ElementTree.SubElement(new, "properties")
    for place, one in checks(new):
        new.findall(place)[0].remove(one)
    for place, one in checks(old):
        new.findall(place)[0].append(one)
    return ElementTree.tostring(new, encoding="unicode")


_MERGES: dict[str, Callable[[str, str], str | None]] = {
    "pyproject.toml": _pyproject,
    "Cargo.toml": _cargo,
    "package.json": _package,
    "setup.cfg": _setup_cfg,
    "pom.xml": _pom,
}
