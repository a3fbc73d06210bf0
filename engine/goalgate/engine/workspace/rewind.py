"""Make the workspace's files those of an earlier snapshot. What no checkpoint holds is never touched."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.workspace.files import Content, place, remove_empty_parents
from goalgate.engine.workspace.snapshots import Snapshots

Files = dict[str, tuple[int, str]]  # each path's whole mode, and its blob


@dataclass
class Rewound:
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # an ignored file stands there, or the folder is read-only


async def files_of(snapshots: Snapshots, tree: str, permissions: dict[str, int]) -> Files:
    return {
        path: (stat.S_IFREG | permissions[path] if path in permissions and stat.S_ISREG(mode) else mode, blob)
        for path, (mode, blob) in (await snapshots.entries(tree)).items()
    }


async def rewind(
    workspace: Path, snapshots: Snapshots, present: Files, wanted: Files, among: Callable[[str], bool]
) -> Rewound:
    done = Rewound()
    differing = sorted(
        path for path in present.keys() | wanted if present.get(path) != wanted.get(path) and among(path)
    )

    await snapshots.require_blobs([wanted[path][1] for path in differing if path in wanted])

    def restore(contents: dict[str, Content]) -> None:
        for path, content in contents.items():
            if not workspace.is_dir():  # the user has deleted it meanwhile
                done.left.append(path)
                continue
            restore_file(workspace, path, wanted[path][0], content, path in present, done)

    async def change(paths: list[str]) -> None:
        await run_sync(remove_files, workspace, [path for path in paths if path not in wanted], done)
        async for batch in snapshots.in_batches({path: wanted[path][1] for path in paths if path in wanted}):
            await run_sync(restore, batch)

    # A file that the earlier rules ignored is missing from that snapshot, and yet may have been there.
    if rules := [path for path in differing if os.path.basename(path) == ".gitignore"]:
        await change(rules)
        visible = await snapshots.entries((await snapshots.take()).tree)
        differing = [path for path in differing if path not in rules and (path in wanted or path in visible)]
    await change(differing)
    return done


def remove_files(workspace: Path, paths: list[str], done: Rewound) -> None:
    for path in paths:
        try:
            (workspace / path).unlink(missing_ok=True)
        except OSError:
            done.left.append(path)
        else:
            remove_empty_parents(workspace / path, workspace)
            done.removed.append(path)


def restore_file(
    workspace: Path, path: str, mode: int, content: Content, is_saved: bool, done: Rewound
) -> None:
    file = workspace / path
    try:
        if file.is_dir() and not file.is_symlink():
            file.rmdir()
        if file.parent.resolve() != file.parent or (os.path.lexists(file) and not is_saved):
            raise FileExistsError
        place(file, mode, content)
    except OSError:
        done.left.append(path)
    else:
        done.restored.append(path)
