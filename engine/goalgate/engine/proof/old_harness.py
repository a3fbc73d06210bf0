"""Make the tree that has the worker's source and the harness from before the work."""

import os

from goalgate.engine.proof.change import Change, File
from goalgate.engine.proof.harness import Harness
from goalgate.engine.proof.renames import Renames, imports_what_moved, is_intact
from goalgate.engine.syntax.parsing import Code, parse
from goalgate.engine.syntax.shapes import FUNCTIONS, name_of
from goalgate.engine.syntax.test_code import inline_tests, pieces, without_inline_tests
from goalgate.engine.workspace.trees import Entry

_FILE = 0o100644
Files = dict[str, Entry | bytes | None]


async def tree_with_old_harness(change: Change, harness: Harness, renames: Renames, with_tests: bool) -> str:
    """To a linter or a type checker the tests are code like any other, so `with_tests` is false for those."""
    files: Files = {file.path: file.old for file in (*harness.configuration, *harness.scripts)}
    files |= {path: text.encode() for path, text in harness.manifests.items()}
    if with_tests:
        files |= _old_tests(harness, renames) | _old_inline_tests(harness, renames)
    if files:
        # The earlier settings and tests look for a module where it was.
        files |= {
            path: file.new
            for path, file in renames.moves.items()
            if path.endswith(".py") and file in harness.source
        }
    entries: dict[str, Entry | None] = {}
    for path, wanted in files.items():
        file = change.files[path]
        mode = (file.new or file.old or (_FILE, ""))[0]
        entries[path] = (mode, await change.trees.put(wanted)) if isinstance(wanted, bytes) else wanted
    return await change.trees.with_files(change.after, entries)


def _old_tests(harness: Harness, renames: Renames) -> Files:
    earlier = [file for file in harness.tests if file.old]
    files: Files = {file.path: file.old for file in harness.tests}
    if any(
        imports_what_moved(file, renames) or _package_moved(file, harness, renames) for file in earlier
    ) and all(is_intact(file, renames) for file in earlier):
        # They have only followed the source to its new place.
        for file in earlier:
            del files[file.path]
            files.pop((renames.successor(file) or file).path, None)
        return files
    for file in (file for file in earlier if file.old_code):
        if (followed := renames.in_code(file.path, _with_new_imports(file, renames))) != file.before:
            files[file.path] = followed
    return files


def _package_moved(file: File, harness: Harness, renames: Renames) -> bool:
    """A Go or Java test belongs to the package of the source that it tests, and imports nothing of it."""
    moved = (path for path, successor in renames.moves.items() if successor in harness.source)
    package = os.path.dirname(file.path).replace("src/test/", "src/main/")
    return not file.new and file.path.endswith((".go", ".java")) and package in map(os.path.dirname, moved)


def _with_new_imports(file: File, renames: Renames) -> bytes:
    """Go refuses an import that is not used, and Java's package must fit the file's place."""
    successor = renames.successor(file)
    if not (
        file.old_code and file.new and successor and successor.new_code and imports_what_moved(file, renames)
    ):
        return file.before
    old, new = (
        [piece for piece in pieces(code) if piece.is_import and not piece.groups]
        for code in (file.old_code, successor.new_code)
    )
    content = file.before
    for piece in reversed(old):
        heading = b"\n".join(successor.after[one.span] for one in new) if piece is old[0] else b""
        content = content[: piece.span.start] + heading + content[piece.span.stop :]
    return content


def _old_inline_tests(harness: Harness, renames: Renames) -> Files:
    files: Files = {
        file.path: without_inline_tests(file.new_code) for file in harness.inline if file.new_code
    }
    tests_now = {
        piece.unnamed
        for file in harness.inline
        if file.new_code
        for piece in pieces(file.new_code)
        if piece.is_test
    }
    for file in harness.inline:
        successor = renames.successor(file)
        if not (file.old_code and successor and successor.new_code):
            continue
        followed = parse(file.path, renames.in_code(file.path, file.before)) or file.old_code
        earlier = [piece.unnamed for piece in pieces(followed) if piece.is_test]
        if _functions(file.old_code) - _functions(
            successor.new_code
        ) - renames.names.keys() and tests_now.issuperset(earlier):
            return {}  # they have followed their functions to another file
        items = (renames.in_code(file.path, file.before[piece.span]) for piece in inline_tests(file.old_code))
        files[successor.path] = b"\n".join([without_inline_tests(successor.new_code), *items, b""])
    return files


def _functions(code: Code) -> set[str]:
    return {
        name_of(piece.node) for piece in pieces(code) if piece.node.type in FUNCTIONS and not piece.is_test
    }
