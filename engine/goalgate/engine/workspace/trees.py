"""Read, compare and combine the trees in a private git store."""

import hashlib
import io
import os
import re
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.redaction import redacted
from goalgate.engine.workspace.files import Content
from goalgate.engine.workspace.git import Git
from goalgate.protocol.types import FileChange

# A goal in a subfolder keeps the rest of its repository under this name and its own depth.
_OUTSIDE = ".goalgate-outside-"
_OUTSIDE_PATH = re.compile(re.escape(_OUTSIDE) + r"(\d+)/")
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
LARGEST_IN_MEMORY = 16 * 2**20  # git streams a larger file too, and a diff treats it as binary
_SMALL_WINDOWS = ("-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=16m")  # into a pack

Entry = tuple[int, str]  # a file's mode and blob


def outside_entry(depth: int) -> str:
    return f"{_OUTSIDE}{depth}"


class Trees:
    """Paths outside the workspace start with `../`, both in what it takes and in what it gives."""

    def __init__(self, workspace: Path, folder: Path, skipped: Callable[[], tuple[str, ...]]) -> None:
        self.skipped = skipped  # what the paths start with that no tree may hold
        self._folder = folder
        self._store = Git.at(workspace).with_environment(
            GIT_DIR=str(folder),
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_CONFIG_NOSYSTEM="1",
            MALLOC_TOP_PAD_="4000000",  # or glibc returns zlib's memory to the system after every file
        )

    async def holds(self, tree: str) -> bool:
        return not (await self._store.attempt("cat-file", "-e", tree)).returncode

    async def any_holds(self, trees: Iterable[str], path: str, content: bytes) -> bool:
        """Say whether one of the trees has this very content at this path."""
        blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
        asked = os.fsencode("\n".join(f"{tree}:{path}" for tree in trees))
        found = await self._store.output("cat-file", "--batch-check=%(objectname)", stdin=asked)
        return blob.encode() in found.splitlines()

    async def entries(self, tree: str) -> dict[str, tuple[int, str]]:
        """Each file's mode and blob, by its path as it is stored."""
        lines = os.fsdecode(await self._store.output("ls-tree", "-r", "-z", "--full-tree", tree)).split("\0")
        return {line[53:]: (int(line[:6], 8), line[12:52]) for line in lines if line}

    async def paths_named(self, tree: str, names: Iterable[str]) -> list[str]:
        """List the files that have one of these names, in any case and any folder."""
        listing = await self._store.output("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree)
        ends = tuple(f"/{name}".lower().encode() for name in names)
        return [os.fsdecode(path) for path in listing.split(b"\0") if (b"/" + path.lower()).endswith(ends)]

    async def contents(self, blobs: Sequence[str]) -> list[bytes]:
        if not blobs:
            return []
        stream = io.BytesIO(await self._store.output("cat-file", "--batch", stdin="\n".join(blobs).encode()))
        contents = []
        for _ in blobs:
            if (header := stream.readline().split())[1] != b"blob":
                raise GitFailed(f"{self._folder} has lost a file's content")
            contents.append(stream.read(int(header[2]) + 1)[:-1])
        return contents

    async def small_contents(self, blobs: Iterable[str], largest: int) -> dict[str, bytes]:
        small = [blob for blob, size in (await self._sizes(blobs)).items() if size <= largest]
        return dict(zip(small, await self.contents(small), strict=True))

    async def in_batches(self, blobs: Mapping[str, str]) -> AsyncIterator[dict[str, Content]]:
        """Yield the contents by the same keys, with little in memory at a time. A large one is streamed."""
        sizes, batch, room = await self.require_blobs(blobs.values()), list[str](), LARGEST_IN_MEMORY

        async def loaded() -> dict[str, Content]:
            return dict(zip(batch, await self.contents([blobs[key] for key in batch]), strict=True))

        for key, blob in blobs.items():
            if (size := sizes[blob]) > LARGEST_IN_MEMORY:
                yield {key: partial(self._write_blob, blob)}
                continue
            if size > room:
                yield await loaded()
                batch, room = [], LARGEST_IN_MEMORY
            batch.append(key)
            room -= size
        if batch:
            yield await loaded()

    async def require_blobs(self, blobs: Collection[str]) -> dict[str, int]:
        """Return their sizes. Raises GitFailed if one is gone."""
        sizes = await self._sizes(blobs)
        if not sizes.keys() >= set(blobs):
            raise GitFailed(f"{self._folder} has lost a file's content")
        return sizes

    async def _sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        asked = "\n".join(set(blobs)).encode()
        found = await self._store.output("cat-file", "--batch-check", stdin=asked) if asked else b""
        return {blob: int(size) for blob, size in re.findall(r"(\w+) blob (\d+)", found.decode())}

    def _write_blob(self, blob: str, file: BinaryIO) -> None:
        """Raises OSError, as any write to the file may."""
        git = self._store
        command = git.command(*_SMALL_WINDOWS, "cat-file", "blob", blob)
        ran = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, cwd=git.cwd, env=git.environment)
        if ran.returncode:
            raise OSError(ran.stderr.decode(errors="replace").strip())

    async def holding(self, tree: str, text: str) -> list[str]:
        """List the files in which the text occurs."""
        found = await self._store.attempt("grep", "-l", "-z", "-I", "-F", "-e", text, tree)
        return [as_seen(one.partition(":")[2]) for one in os.fsdecode(found.stdout).split("\0") if one]

    async def put(self, content: bytes) -> str:
        """Return its blob."""
        return (await self._store.output("hash-object", "-w", "--stdin", stdin=content)).decode().strip()

    async def with_files(self, tree: str, files: Mapping[str, Entry | None]) -> str:
        """Return a tree that has these files, and lacks those that are None."""
        if not files:
            return tree
        with tempfile.TemporaryDirectory(prefix="goalgate-index-") as folder:
            own = self._store.with_environment(GIT_INDEX_FILE=f"{folder}/index")
            await own.output("read-tree", tree)
            lines = ((entry or (0, "0" * 40), _as_stored(path)) for path, entry in files.items())
            await own.update_index(
                "--index-info", lines=(f"{mode:o} {blob}\t{path}" for (mode, blob), path in lines)
            )
            return (await own.output("write-tree")).decode().strip()

    async def check_out(self, tree: str, top: Path, subfolder: Path) -> None:
        """Write the tree's files into a copy of the repository that has none yet."""
        outside = outside_entry(len(subfolder.parts))
        whole = tree
        if subfolder.parts:
            own = await self.with_folder(tree, outside, None)
            whole = await self.with_folder(await self.folder_in(tree, outside), str(subfolder), own)
        with tempfile.TemporaryDirectory(prefix="goalgate-index-") as folder:
            git = Git(top, self._store.environment).with_environment(
                GIT_INDEX_FILE=f"{folder}/index", GIT_WORK_TREE=str(top)
            )
            await git.output("read-tree", whole)
            await git.output("checkout-index", "--all", "--force")
        (top / subfolder).mkdir(parents=True, exist_ok=True)

    async def seen_from(self, whole: str, subfolder: Path) -> str:
        """Turn the tree of a whole repository into that of a goal in this folder of it."""
        if not subfolder.parts:
            return whole
        own, outside = (
            await self.folder_in(whole, str(subfolder)),
            await self.with_folder(whole, str(subfolder), None),
        )
        return await self.with_folder(own, outside_entry(len(subfolder.parts)), outside)

    async def entries_changed(self, before: str, after: str) -> dict[str, tuple[Entry | None, Entry | None]]:
        """By each path as the disk spells it."""
        fields = os.fsdecode(await self._store.output("diff-tree", "-r", "-z", before, after)).split("\0")
        changed = {}
        for record, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = record[1:].split()
            entries = [
                (int(mode, 8), blob) if int(mode) else None
                for mode, blob in ((old_mode, old), (new_mode, new))
            ]
            changed[as_seen(path)] = entries[0], entries[1]
        return changed

    async def text(self, tree: str, path: str) -> str:
        """Empty if the tree has no such file."""
        found = await self._store.attempt("cat-file", "blob", f"{tree}:{_as_stored(path)}")
        return found.stdout.decode("utf-8-sig", "replace")

    async def diff(self, before: str, after: str, *options: str, paths: Sequence[str] = ()) -> str:
        arguments = ("diff-tree", "-r", "--no-ext-diff", *options, before, after, "--")
        named = [f":(literal){_as_stored(path)}" for path in paths]
        # A tree of version 0.1.0 may hold private files.
        patch = await self._store.output(
            *arguments, *named, *(f":(exclude){start}*" for start in self.skipped())
        )
        return redacted(
            _OUTSIDE_PATH.sub(lambda found: "../" * int(found[1]), patch.decode(errors="replace"))
        )

    async def paths_changed(self, before: str, after: str) -> set[str]:
        """As the disk spells them, and so not for showing."""
        paths = await self._store.paths("diff-tree", "-r", "--name-only", before, after)
        return set(map(as_seen, paths))

    async def folder_in(self, tree: str, folder: str) -> str | None:
        found = await self._store.output(
            "ls-tree", "-z", "-d", "--full-tree", tree, "--", f":(literal){folder}"
        )
        return found[12:52].decode() or None

    async def with_folder(self, tree: str | None, folder: str, content: str | None) -> str:
        """Return a tree that has `content` as that folder, or with None lacks the folder."""
        name, _, below = folder.partition("/")
        if below:
            content = await self.with_folder(await self.folder_in(tree or EMPTY_TREE, name), below, content)
        listing = await self._store.output("ls-tree", "-z", "--full-tree", tree or EMPTY_TREE)
        own = os.fsencode(name)
        entries = [line for line in listing.split(b"\0") if line and line.partition(b"\t")[2] != own]
        if content not in (None, EMPTY_TREE):
            entries.append(f"040000 tree {content}\t".encode() + own)
        made = await self._store.output("mktree", "-z", stdin=b"".join(line + b"\0" for line in entries))
        return made.decode().strip()

    async def files_changed(self, before: str, after: str) -> list[FileChange]:
        fields = (
            (await self.diff(before, after, "--name-status", "-z")).split("\0") if before != after else []
        )
        return [
            FileChange(path=path, change="added" if kind == "A" else "deleted" if kind == "D" else "changed")
            for kind, path in zip(fields[::2], fields[1::2], strict=False)
        ]


def as_seen(stored: str) -> str:
    return _OUTSIDE_PATH.sub(lambda found: "../" * int(found[1]), stored, count=1)


def _as_stored(path: str) -> str:
    depth = len(re.findall(r"\.\./", found[0])) if (found := re.match(r"(\.\./)+", path)) else 0
    return f"{outside_entry(depth)}/{path[3 * depth :]}" if depth else path
