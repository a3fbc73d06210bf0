"""Run `goalgate verify` over real changes from one release of a package to the next, and print each doubt.

`fetch` has each package manager download them first. That alone uses the network.
"""

import itertools
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from goalgate.protocol.describe import doubts_in_full
from goalgate.protocol.types import Verification
from proof_cases import ENVIRONMENT, run

SAMPLES = Path(__file__).parents[1] / "build/samples/releases"
_PYTEST = "PYTHONPATH=src:$PYTHONPATH python -m pytest -q -W default"
_LOADS = "node -e \"require('./')\""  # npm's archives hold no tests
RELEASES = [
    ("pip", "cachetools", ("5.3.3", "5.4.0", "5.5.0"), _PYTEST),
    (
        "pip",
        "click",
        ("8.1.7", "8.1.8"),
        f"{_PYTEST} --deselect tests/test_imports.py -k 'not pager and not expand_args'",
    ),
    ("pip", "inflection", ("0.4.0", "0.5.0"), _PYTEST),
    ("pip", "packaging", ("23.2", "24.0"), f"{_PYTEST} tests/test_utils.py tests/test_markers.py"),
    ("pip", "schema", ("0.7.5", "0.7.7"), _PYTEST),
    ("pip", "sqlparse", ("0.5.0", "0.5.1", "0.5.2"), _PYTEST),
    ("pip", "toolz", ("0.12.1", "1.0.0"), _PYTEST),
    ("npm", "commander", ("11.1.0", "12.0.0"), _LOADS),
    ("npm", "semver", ("7.6.0", "7.7.0"), "node --check index.js"),
    ("npm", "yaml", ("2.4.0", "2.5.0"), _LOADS),
    ("npm", "ufo", ("1.4.0", "1.5.4"), _LOADS),
]


def folder_of(name: str, version: str) -> Path:
    return SAMPLES / f"{name}-{version}"


def fetch(manager: str, name: str, version: str) -> None:
    commands = {
        "pip": f"{sys.executable} -m pip download -q --no-deps --no-binary {name} {name}=={version}",
        "npm": f"npm pack --silent {name}@{version}",
    }
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(commands[manager], shell=True, cwd=work, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(Path(work).iterdir())) as files:
            files.extractall(unpacked := Path(work, "unpacked"), filter="data")
        shutil.copytree(next(unpacked.iterdir()), folder_of(name, version))


def verify(old: Path, new: Path, gate: str, home: str) -> Verification | str:
    commit = "git add -Af && git -c user.name=Bench -c user.email=bench@example.invalid commit -qm Release"
    with tempfile.TemporaryDirectory() as work:
        steps = (
            f"git init -q && cp -R '{old}/.' . && {commit} && git rm -qr . && cp -R '{new}/.' . && {commit}"
        )
        run(steps, Path(work), check=True)
        ran = subprocess.run(
            ["goalgate", "verify", "--base", "HEAD^", "--gate", gate, "--json"],
            cwd=work,
            env={**ENVIRONMENT, "GOALGATE_HOME": home},
            capture_output=True,
            text=True,
        )
    return Verification.model_validate(json.loads(ran.stdout)) if ran.stdout else ran.stderr


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        for manager, name, versions, gate in RELEASES:
            if words == ["fetch"]:
                for version in (one for one in versions if not folder_of(name, one).exists()):
                    fetch(manager, name, version)
                continue
            for old, new in itertools.pairwise(versions) if not words or name in words else ():
                found = verify(folder_of(name, old), folder_of(name, new), gate, home)
                if isinstance(found, str) or found.gates[0].status != "passed":
                    print(
                        f"{name} {old} to {new}: not green\n"
                        f"{found if isinstance(found, str) else found.gates[0].output[-600:]}"
                    )
                else:
                    print(f"{name} {old} to {new}: {len(found.doubts)} doubts, {len(found.notes)} notes")
                    print(doubts_in_full([*found.doubts, *found.notes]), flush=True)
        subprocess.run(
            ["goalgate", "server", "stop"], env={**ENVIRONMENT, "GOALGATE_HOME": home}, capture_output=True
        )


if __name__ == "__main__":
    main(sys.argv[1:])
