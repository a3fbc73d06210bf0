"""Contents by their SHA-256, for what a snapshot does not hold: ignored protected files, and permissions."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from goalgate.engine.workspace.files import Content, fill
from goalgate.protocol.errors import Refused


def digest_of(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class BlobStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if not (self._folder / digest).exists():
            (draft := self._draft()).write_bytes(content)
            draft.replace(self._folder / digest)
        return digest

    def put_file(self, path: Path, digest: str) -> str:
        """The digest is another if the file has changed meanwhile."""
        if not (self._folder / digest).exists():
            digest = digest_of(draft := shutil.copyfile(path, self._draft()))
            draft.replace(self._folder / digest)
        return digest

    def put_stream(self, content: Content) -> str:
        with (draft := self._draft()).open("wb") as file:
            fill(file, content)
        draft.replace(self._folder / (digest := digest_of(draft)))
        return digest

    def put_json(self, value: object) -> str:
        return self.put(json.dumps(value, sort_keys=True).encode())

    def get(self, digest: str) -> bytes:
        file = self._folder / digest
        if not file.is_file() or hashlib.sha256(content := file.read_bytes()).hexdigest() != digest:
            raise _damaged(file)
        return content

    def stream(self, digest: str) -> Content:
        """Raises Refused at once, and so before the file that it is to replace has been touched."""
        source = self._folder / digest
        if not source.is_file() or digest_of(source) != digest:
            raise _damaged(source)

        def write(file: BinaryIO) -> None:
            with source.open("rb") as opened:
                shutil.copyfileobj(opened, file)

        return write

    def get_json(self, digest: str) -> Any:
        return json.loads(self.get(digest))

    def keep_only(self, digests: Iterable[str]) -> None:
        kept = set(digests)
        for file in self._folder.glob("*"):
            if file.name not in kept:
                file.unlink()

    def _draft(self) -> Path:
        for folder in (self._folder.parent.parent, self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / f"draft-{secrets.token_hex(6)}"


def _damaged(file: Path) -> Refused:
    return Refused(
        f"Goalgate's own copy {file} is missing or damaged. /goal clear drops the goal that needs it."
    )
