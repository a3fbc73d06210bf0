"""What a file is, as far as its path tells."""

import re
from pathlib import PurePosixPath

CACHE_FOLDERS = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}  # tools read them, so they go
_TRACES = re.compile(  # of tools and editors; no test runner loads them
    r"\.DS_Store|\.hypothesis|\.benchmarks|\.coverage(\..*)?|\.nyc_output"
    r"|\..*\.sw[a-p]|.*~|\.#.*|\.goalgate-\d+-\w+\.tmp"
)
_TEST_NAME = re.compile(r"test_.*|.*_(test|spec)\.\w+|.*[.-](test|spec)\.\w+|.*(Tests?|IT)\.\w+|tests?\.\w+")
_SOURCE_FILE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|c|cc|cpp|swift|sh)")
_TEST_FOLDERS = {"test", "tests", "spec", "specs", "__tests__", "testdata", "__snapshots__"}
_RUNNER_CONFIG = re.compile(
    r"""conftest\.py | \.?pytest\.(ini|toml|py) | tox\.(ini|toml) | noxfile\.py | .*\.pth
    | (site|user)customize\.py | unittest\.py | \.coveragerc | \.?mypy\.ini | \.?ruff\.toml | \.flake8
    | pyrightconfig\.json | \.npmrc | nextest\.toml
    | (jest|vitest|vite|karma|playwright|cypress|ava|babel|eslint)\.(config|conf|setup|workspace)\..*
    | \.(mocharc|babelrc|eslintrc|nycrc|c8rc|taprc).* | mocha\.opts | \.eslintignore | setupTests\..*
    | tsconfig.*\.json | phpunit\.xml.* | \.rspec | (spec|test)_helper\.rb | \.golangci\..*""",
    re.VERBOSE,
)
_PARTLY_CONFIG = {"pyproject.toml", "setup.cfg", "package.json", "Makefile", "Cargo.toml", "pom.xml"}
ENVIRONMENT_FOLDERS = ("lib", "lib64", "Lib", "bin", "Scripts", "include", "share")  # beside a pyvenv.cfg
_REPLACE_MODULES = {"node_modules", "__mocks__"}


def is_trace(name: str) -> bool:
    return bool(_TRACES.fullmatch(name))


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_TEST_NAME.fullmatch(name)) or not _TEST_FOLDERS.isdisjoint(folders)


def is_source(path: str) -> bool:
    return bool(_SOURCE_FILE.fullmatch(path))


def has_test_name(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(path.rpartition("/")[2])) and is_source(path)


def may_configure(path: str) -> bool:
    return is_runner_config(path) or path.rpartition("/")[2] in _PARTLY_CONFIG


def is_runner_config(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_RUNNER_CONFIG.fullmatch(name)) or "__mocks__" in folders


def may_be_added(path: str, is_empty: bool) -> bool:
    """Under `--allow-new`."""
    file = PurePosixPath(path)
    if may_configure(path) or _REPLACE_MODULES & set(file.parts):
        return False
    if file.suffix in (".pyc", ".pyd", ".so") or any(
        part.endswith((".dist-info", ".egg-info")) for part in file.parts
    ):
        return False
    # pytest puts a test's folder first on the import path, where a module would stand in for the real one.
    return (
        file.suffix != ".py"
        or bool(_TEST_NAME.fullmatch(file.name))
        or (file.stem == "__init__" and is_empty)
    )
