"""The editor's open buffers, and which of them hold changes that are not on the disk."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types

from goalgate.engine.api import Engine
from goalgate.engine.util.waiting import Signal
from goalgate.engine.workspace.buffers import fingerprint
from goalgate.engine.workspace.files import read_text
from goalgate.protocol.methods import SAVE_REQUEST
from goalgate.server.lsp.peer import Peer, real_path
from goalgate.server.lsp.positions import offset_of, smallest_edit

_ANSWER_WAIT = 30.0
_SAVE_FOLLOWS_WITHIN = 0.5
_ECHO_WAIT = 2.0  # editors gather changes for a moment before they report them


@dataclass
class Document:
    uri: str
    version: int
    text: str
    # What the disk held when the buffer last agreed with it, and what the worker has written since. A buffer
    # that holds one of these is only behind the disk.
    clean: list[int] = field(default_factory=list)
    unsaved: bool = False
    before_reload: tuple[float, int] | None = (
        None  # when it last came to agree with the disk, and `clean[0]` till then
    )


class Documents:
    def __init__(self, peer: Peer, engine: Engine) -> None:
        self._peer = peer
        self._clock = engine.runtime.clock
        self._editors = engine.editors
        self._changed = Signal()
        self.open: dict[Path, Document] = {}
        self._editors.connected.append(self)

    def close(self) -> None:
        self._editors.connected.remove(self)
        self._editors.watchers.notify()

    def follow(self, params: object) -> Path | None:
        """Take in a didOpen, didChange, didSave or didClose, and return the file that it is about."""
        identifier = params.text_document  # type: ignore[attr-defined]
        if not (path := real_path(identifier.uri)):
            return None
        document = self.open.get(path)
        was_unsaved = document is not None and document.unsaved
        match params:
            case types.DidOpenTextDocumentParams():
                self.open[path] = document = Document(identifier.uri, identifier.version, identifier.text)
                _compare(
                    document, path, is_clean=_is_same_in_another_encoding(document.text, read_text(path))
                )
            case types.DidChangeTextDocumentParams(content_changes=changes) if document:
                document.version = identifier.version
                for change in changes:
                    document.text = self._changed_text(document.text, change)
                agreed = document.clean[:]
                _compare(document, path)
                if agreed and document.clean[0] not in agreed:
                    document.before_reload = self._clock.now(), agreed[0]
            case types.DidSaveTextDocumentParams() if document:
                over = self._edited_from(document)
                _compare(document, path, is_clean=True)
                with suppress(OSError):
                    self._editors.note_save(path, over)
            case _:
                self.open.pop(path, None)
        self._changed.notify()
        if was_unsaved and not (path in self.open and self.open[path].unsaved):
            self._editors.watchers.notify()
        return path

    def _edited_from(self, document: Document) -> int | None:
        """An editor may write the file before it sends its last change, which then looks like a reload."""
        reload, document.before_reload = document.before_reload, None
        if reload and self._clock.now() - reload[0] < _SAVE_FOLLOWS_WITHIN and not document.unsaved:
            return reload[1]
        return document.clean[0] if document.clean else None

    def unsaved(self) -> Mapping[Path, str]:
        for path, document in self.open.items():
            if document.unsaved:  # not every editor reports every save
                _compare(document, path)
        return {path: document.text for path, document in self.open.items() if document.unsaved}

    def expect_on_disk(self, path: Path, content: bytes) -> None:
        if document := self.open.get(path):
            document.clean.append(fingerprint(content.decode(errors="replace")))

    async def edit(self, path: Path, text: str) -> None:
        document = self.open[path]
        if (
            document.clean
            and document.clean[0] != fingerprint(on_disk := read_text(path))
            and "\ufffd" not in on_disk
        ):
            self._peer.tell(
                f"{path.name} has changed on the disk under your unsaved changes. Merge them, and save."
            )
            raise OSError(
                "The user's unsaved changes are to an older version than the one on the disk, so saving them "
                "would undo that. Leave the file until the user has merged and saved it."
            )
        if fingerprint(text) != fingerprint(document.text):
            if not self._peer.can("workspace.apply_edit"):
                self._peer.tell(f"Save {path.name}, so that Goalgate can edit it.")
                raise OSError(
                    "The file has unsaved changes, and the editor takes no edits. "
                    "Leave it until the user has saved it."
                )
            await self._apply(document, text)
        if self._peer.options.own_interface:
            async with self._clock.move_on_after(_ANSWER_WAIT):
                await self._peer.request(SAVE_REQUEST, {"uri": document.uri})
            _compare(document, path)
        elif document.unsaved:
            self._peer.tell(f"Goalgate edited {path.name}. Save it, so that the gates see the change.")

    async def _apply(self, document: Document, text: str) -> None:
        version, edits = document.version, [smallest_edit(document.text, text, self._peer.encoding)]
        edit = types.WorkspaceEdit(changes={document.uri: edits})
        if self._peer.can(
            "workspace.workspace_edit.document_changes"
        ):  # the version guards what is typed meanwhile
            target = types.OptionalVersionedTextDocumentIdentifier(uri=document.uri, version=version)
            edit = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(target, edits)])
        answer = None
        async with self._clock.move_on_after(_ANSWER_WAIT):
            answer = await self._peer.request(
                types.WORKSPACE_APPLY_EDIT, types.ApplyWorkspaceEditParams(edit, "Goalgate")
            )
        if not answer or not answer.applied:
            raise OSError(
                "The file has unsaved changes, and the editor did not take the edit. Read it again."
            )
        async with self._clock.move_on_after(_ECHO_WAIT):
            while document.version == version:
                await self._changed.next().wait()

    def _changed_text(self, text: str, change: types.TextDocumentContentChangeEvent) -> str:
        if not isinstance(change, types.TextDocumentContentChangePartial):
            return change.text
        start, end = (
            offset_of(text, at, self._peer.encoding) for at in (change.range.start, change.range.end)
        )
        return text[:start] + change.text + text[end:]


def _compare(document: Document, path: Path, is_clean: bool = False) -> None:
    now = fingerprint(document.text)
    if is_clean or now == fingerprint(read_text(path)):
        document.clean = [now]
    document.unsaved = now not in document.clean


def _is_same_in_another_encoding(buffer: str, on_disk: str) -> bool:
    in_buffer, in_file = (fingerprint(text.encode("ascii", "ignore").decode()) for text in (buffer, on_disk))
    return "\ufffd" in on_disk and (
        "\0" in on_disk or in_buffer == in_file
    )  # UTF-16 cannot be compared at all
