"""A copy of the small example project, in a temporary folder."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from goalgate.protocol.errors import Refused

GATE = f"{os.path.basename(sys.executable)} -m unittest"


@contextlib.contextmanager
def inside_example() -> Iterator[Path]:
    """Work in it. The folder that this gives lies around it, and has room for a home."""
    with tempfile.TemporaryDirectory(prefix="goalgate-demo-") as name:
        workspace = Path(name).resolve() / "invoice"
        shutil.copytree(
            Path(__file__).with_name("example"), workspace, ignore=shutil.ignore_patterns("__pycache__")
        )
        (workspace / ".gitignore").write_text("__pycache__/\n")
        with contextlib.chdir(workspace):
            git("init", "--quiet")
            git("add", ".")
            yield workspace.parent


def with_our_python(environment: Mapping[str, str]) -> dict[str, str]:
    path = os.pathsep.join([os.path.dirname(sys.executable), environment.get("PATH", os.defpath)])
    return {**environment, "PATH": path}


def git(*arguments: str) -> str:
    # Without the user's GIT_DIR and its like, which would point these commands at their own repository.
    environment = {"PATH": os.environ.get("PATH", os.defpath)}
    try:
        return subprocess.check_output(["git", *arguments], env=environment, text=True, errors="replace")
    except (OSError, subprocess.CalledProcessError) as error:
        raise Refused(f"The demo needs git, which failed: {error}") from None
