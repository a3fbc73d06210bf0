"""Installed packages and runners that were edited by hand, and not by a package manager."""

import base64
import csv
import hashlib
import os
import re
import shutil
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.checkouts.python_layers import LOWER_SITES
from goalgate.engine.findings.suites.steps.plan import Plan, text_in
from goalgate.engine.proof.results import doubt
from goalgate.engine.workspace.blob_store import digest_of
from goalgate.protocol.describe import some_names
from goalgate.protocol.types import Doubt

_PYTHON = re.compile(r"\b(python[\d.]*|py\.?test|mypy|ruff|flake8|pylint|coverage|tox|nox|uv|poetry)\b|venv/")
_NODE = re.compile(r"\b(node|npm|npx|pnpm|yarn|bun|jest|vitest|mocha|tsc|eslint|tsx)\b")
_MADE_WITH_A_VENV = re.compile(r"_virtualenv\.\w+|easy-install\.pth")
_NODE_MARKERS = (
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    "../bun.lock",
    "../bun.lockb",
)
_NODE_CODE = (".js", ".cjs", ".mjs", ".ts", ".json")
_SECOND = 10**9


@dataclass
class Environment:
    """What the gates run with. Nothing here runs a program, since any of them may be the worker's."""

    folder: Path
    variables: Mapping[str, str]
    plans: list[Plan]
    ignored: Collection[str]  # the folders that end with a slash
    since: int  # in nanoseconds on the disk's clock. Only later changes count
    is_start_known: bool  # or else `since` is the base commit's time, and new files may be the user's own

    def python_sites(self) -> list[Path]:
        if not self._may_use(_PYTHON):
            return []
        programs = (
            shutil.which(name, path=self.variables.get("PATH")) for name in ("python", "python3", "pytest")
        )
        prefixes = [Path(program).parent.parent for program in programs if program]
        prefixes += [
            self.folder / path for path in self.ignored if (self.folder / path / "pyvenv.cfg").exists()
        ]
        prefixes.append(Path(self.variables.get("HOME", "/"), ".local"))
        sites = [site for prefix in prefixes for site in prefix.glob("lib/python*/*-packages")]
        lower = [Path(line) for site in sites for line in (text_in(site / LOWER_SITES) or "").splitlines()]
        return list(dict.fromkeys(site.resolve() for site in (*sites, *lower)))

    def doubts(self, users_files: Collection[Path]) -> list[Doubt]:
        edited = {site: list(self._in_python(site)) for site in self.python_sites()}
        for path in self.ignored if self._may_use(_NODE) else ():
            if Path(path).name == "node_modules":
                edited[self.folder / path] = list(self._in_node(self.folder / path))
        edited |= {package: self._newer(package, self._time(marker)) for package, marker in self._downloads()}
        edited |= {program.parent: [program] for program in self._new_programs(edited)}
        found = []
        for place, files in edited.items():
            if files := sorted(set(files) - set(users_files)):
                names = [os.path.relpath(file, place) for file in files]
                where = (
                    os.path.relpath(place, self.folder) if place.is_relative_to(self.folder) else str(place)
                )
                text = (
                    f"Installed files in {where} were edited by hand, and no diff shows it: "
                    f"{some_names(names)}."
                )
                path = (
                    os.path.relpath(files[0], self.folder)
                    if files[0].is_relative_to(self.folder)
                    else str(files[0])
                )
                about = [
                    (name, digest_of(file) if file.is_file() else "")
                    for name, file in zip(names, files, strict=True)
                ]
                found.append(
                    doubt(
                        "environment",
                        text,
                        about,
                        path,
                        1,
                        "Reinstall the package, and change the project's own code.",
                    )
                )
        return found

    def _may_use(self, tools: re.Pattern[str]) -> bool:
        return any(plan.is_unsure or tools.search(plan.text) for plan in self.plans)

    def _time(self, path: Path | str) -> int:
        """A program can set a file's time, but not that of its last change, which a new link moves too."""
        with suppress(OSError):
            status = os.lstat(path)
            return status.st_ctime_ns if self.is_start_known and status.st_nlink == 1 else status.st_mtime_ns
        return 0

    def _newer(self, folder: Path, than: int = 0) -> list[Path]:
        found, since = [], max(self.since, than)
        for parent, folders, files in os.walk(folder):
            folders[:] = [
                name
                for name in folders
                if name in (".bin", ".pnpm") or not name.startswith((".", "__pycache__"))
            ]
            found += [Path(parent, name) for name in files if self._time(f"{parent}/{name}") > since]
        return found

    def _in_python(self, site: Path) -> Iterator[Path]:
        """An installer lists each file with its hash, in a RECORD that it writes with the package."""
        prefix = site.parents[2]
        made = (
            self._time(prefix / "pyvenv.cfg") + 30 * _SECOND
            if self._time(prefix / "pyvenv.cfg") > self.since
            else 0
        )
        programs = self._newer(prefix / "bin") if (prefix / "pyvenv.cfg").exists() else []
        if not (changed := [*self._newer(site), *(file for file in programs if not file.is_symlink())]):
            return
        hashes: dict[Path, str] = {}
        for record in site.glob("*.dist-info/RECORD"):
            # uv links the other files from its cache, and so they keep their old times.
            installed = max(self._time(record.with_name(name)) for name in ("METADATA", "INSTALLER"))
            is_rewritten = (
                installed <= self.since
                if self.is_start_known
                else self._time(record) > installed + 600 * _SECOND
            )
            yield from [record] * (record in changed and is_rewritten)
            rows = csv.reader(_long_text(record).splitlines())
            hashes |= {Path(os.path.normpath(site / row[0])): row[1] for row in rows if len(row) > 1}
        has_other_manager = any(
            self._time(one) > self.since for one in (prefix / "conda-meta/history", "/var/lib/dpkg/status")
        )
        for file in changed:
            if listed := hashes.get(file):
                yield from [file] * (not _has_hash(file, listed) and not has_other_manager)
            elif file not in hashes and not (has_other_manager or _MADE_WITH_A_VENV.fullmatch(file.name)):
                is_code = file.suffix in (".py", ".pth") or (
                    file in programs and file.name.startswith(("python", "pytest"))
                )
                is_code &= not (file.suffix == ".pth" and self._only_adds_own_folders(file))
                is_ours = self._time(file) < made and ((site / LOWER_SITES).exists() or file in programs)
                yield from [file] * (
                    is_code and not is_ours and (self.is_start_known or "customize" in file.name)
                )

    def _only_adds_own_folders(self, file: Path) -> bool:
        """As an editable install does. They come after the installed packages, and the diff shows them."""
        lines = [line for line in (text_in(file) or "import").splitlines() if line.strip()]
        return all(
            not line.startswith("import") and (file.parent / line).resolve().is_relative_to(self.folder)
            for line in lines
        )

    def _in_node(self, packages: Path) -> Iterator[Path]:
        """A manager writes whole packages, and its own marker last."""
        installed = max(self._time(packages / name) for name in _NODE_MARKERS)
        for file in self._newer(packages):
            path = str(file)
            root = re.match(r".*/node_modules/(@[^/]+/)?[^/]+", path)
            if (
                file.name.startswith(".")
                or not root
                or not (path.endswith(_NODE_CODE) or file.parent.name == ".bin")
            ):
                continue
            is_old_package = (
                file.parent.name != ".bin" and 0 < self._time(f"{root[0]}/package.json") <= self.since
            )
            is_built = "/build/" in path and path.endswith(".json")
            is_after = self._time(file) > installed + (0 if self.is_start_known else 60 * _SECOND)
            if (
                not is_built
                and not file.is_symlink()
                and (is_after or (is_old_package and self.is_start_known))
            ):
                yield file

    def _downloads(self) -> Iterator[tuple[Path, Path]]:
        """Yield the folder of each Rust or Go dependency, with a file that is as old as its download."""
        home = Path(self.variables.get("HOME", "/"))
        with suppress(ValueError, LookupError):
            for crate in tomllib.loads(text_in(self.folder / "Cargo.lock") or "").get("package", []):
                registry = Path(self.variables.get("CARGO_HOME") or home / ".cargo", "registry/src")
                for package in registry.glob(f"*/{crate['name']}-{crate['version']}"):
                    yield package, package / ".cargo-ok"
        cache = Path(
            self.variables.get("GOMODCACHE") or Path(self.variables.get("GOPATH") or home / "go", "pkg/mod")
        )
        for module, version in re.findall(r"(\S+\.\S+) (v\S+)", text_in(self.folder / "go.mod") or ""):
            spelt = re.sub(r"[A-Z]", lambda capital: f"!{capital[0].lower()}", module)
            if self._time(cache / f"cache/download/{spelt}/@v/{version}.zip") <= self.since:
                yield cache / f"{spelt}@{version}", cache / "none"

    def _new_programs(self, known: Iterable[Path]) -> Iterator[Path]:
        """A script that has come to stand before a runner on the PATH."""
        names = {word for plan in self.plans for word in re.findall(r"[\w.-]+", plan.text)}
        folders = self.variables.get("PATH", os.defpath).split(os.pathsep)
        owned = {
            site.parents[2] / "bin"
            for site in known
            if len(site.parents) > 2 and (site.parents[2] / "pyvenv.cfg").exists()
        }
        for name in names & {
            "pytest",
            "python",
            "python3",
            "node",
            "npm",
            "npx",
            "go",
            "cargo",
            "mvn",
            "make",
        }:
            program = Path(shutil.which(name, path=os.pathsep.join(folders)) or "/")
            is_new = (
                self.is_start_known and not program.is_symlink() and program.lstat().st_mtime_ns > self.since
            )
            if is_new and program.parent not in owned and re.match(r"#!.*sh\b", text_in(program) or ""):
                yield program


def _long_text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""


def _has_hash(file: Path, listed: str) -> bool:
    with suppress(OSError, ValueError):
        digest = hashlib.new(listed.partition("=")[0], file.read_bytes()).digest()
        return listed.partition("=")[2] in (
            base64.urlsafe_b64encode(digest).decode().rstrip("="),
            digest.hex(),
        )
    return False
