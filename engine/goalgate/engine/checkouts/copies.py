"""Copy ignored files into a worktree, so that no link in them leads back to the user's tree."""

import os
import sys
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.isolation import Isolation
from goalgate.engine.process.programs import run_program
from goalgate.protocol.errors import Refused

# Hard links would be faster, but a write through one would change the user's file.
_SHARING_BLOCKS = {"linux": ["--reflink=auto"], "darwin": ["-c"]}.get(sys.platform, [])


async def copy_over(path: str, isolation: Isolation) -> None:
    """If the path is itself a link, what it leads to is copied."""
    original, copy = (isolation.source / path).resolve(), isolation.top / path
    copy.parent.mkdir(parents=True, exist_ok=True)
    command = ["cp", "-pPR", *_SHARING_BLOCKS, str(original), str(copy)]
    if (ran := await run_program(command, isolation.source, {"PATH": os.defpath}, b"")).returncode:
        cause = ran.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Refused(f"{path} could not be copied into the worktree: {cause}")
    await run_sync(_redirect, original, copy, isolation)


def _redirect(original: Path, copy: Path, isolation: Isolation) -> None:
    for folder, folders, files in os.walk(copy):
        for name in (*folders, *files):
            if os.path.islink(entry := os.path.join(folder, name)):
                _redirect_link(Path(entry), original, copy, isolation)
            elif folder.endswith("/.bin") and name in files:
                _redirect_script(Path(entry), isolation)


def _redirect_link(link: Path, original: Path, copy: Path, isolation: Isolation) -> None:
    was = Path(os.path.normpath(original / link.parent.relative_to(copy) / link.readlink()))
    wanted = copy / was.relative_to(original) if was.is_relative_to(original) else isolation.moved(was) or was
    if Path(os.path.normpath(link.parent / link.readlink())) != wanted:
        link.unlink()
        link.symlink_to(wanted)


def _redirect_script(script: Path, isolation: Isolation) -> None:
    """pnpm starts each program through a script that names its folders in full."""
    content, old, new = (
        script.read_bytes(),
        *(os.fsencode(f"{p}/") for p in (isolation.source, isolation.top)),
    )
    if content.startswith(b"#!") and old in content:
        script.write_bytes(content.replace(old, new))
