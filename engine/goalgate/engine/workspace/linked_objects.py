"""Share the user's git objects through hard links, which take no room and outlast their `git gc`."""

import os
from contextlib import suppress
from pathlib import Path


def link_objects(users: Path, own: Path) -> bool:
    """Say whether anything could be linked. Nothing can from another disk, or from another user."""
    is_linked = link_packs(users, own)
    for folder in users.glob("[0-9a-f][0-9a-f]"):
        with suppress(OSError):
            (own / folder.name).mkdir(exist_ok=True)
            for name in os.listdir(folder):
                with suppress(FileExistsError, FileNotFoundError):
                    os.link(f"{folder}/{name}", f"{own}/{folder.name}/{name}")
                is_linked = True
    return is_linked


def link_packs(users: Path, own: Path) -> bool:
    """Each is marked as kept, so that a prune does not copy it."""
    is_linked = False
    for index in users.glob("pack/*.idx"):
        with suppress(OSError):  # the user's `git gc` may be at work
            (own / "pack").mkdir(exist_ok=True)
            for file in (index.with_suffix(".pack"), index):  # git finds a pack by its index
                with suppress(FileExistsError):
                    os.link(file, own / "pack" / file.name)
            (own / "pack" / index.name).with_suffix(".keep").touch()
            is_linked = True
    return is_linked


def follow_packs(users: Path | None, own: Path) -> None:
    """Before a prune: give up the packs that the user has dropped, and share those that replaced them."""
    if not (marks := list(own.glob("pack/*.keep"))):
        return
    for mark in marks:
        if not (users and (users / "pack" / mark.name).with_suffix(".pack").exists()):
            mark.unlink()
    if users:
        link_packs(users, own)
