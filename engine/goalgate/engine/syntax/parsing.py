"""Parse a file of code. A grammar is loaded when it is first needed."""

import functools
import importlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Language, Node, Parser

LARGEST_FILE = 2_000_000
_GRAMMARS = {
    ".py": ("python", "language"),
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".cts", ".mts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
    ".java": ("java", "language"),
}
COMMENTS = ("comment", "line_comment", "block_comment")


@dataclass
class Code:
    path: str
    content: bytes
    root: Node
    left_out: Collection[int] = ()  # the ids of nodes that `nodes` skips, with all that is in them

    @property
    def language(self) -> str:
        """TypeScript counts as JavaScript."""
        return _GRAMMARS[os.path.splitext(self.path)[1]][0].replace("typescript", "javascript")

    @functools.cached_property
    def nodes(self) -> list[Node]:
        found, waiting = [], [self.root]
        while waiting:
            if (node := waiting.pop()).id not in self.left_out:
                found.append(node)
                waiting += reversed(node.named_children)
        return found

    def of_type(self, types: Collection[str]) -> list[Node]:
        return [node for node in self.nodes if node.type in types]


def can_parse(path: str) -> bool:
    return os.path.splitext(path)[1] in _GRAMMARS


def parse(path: str, content: bytes) -> Code | None:
    if not can_parse(path) or len(content) > LARGEST_FILE:
        return None
    return Code(
        path, content, Parser(_language(*_GRAMMARS[os.path.splitext(path)[1]])).parse(content).root_node
    )


def walk(node: Node, not_into: Collection[str] = ()) -> Iterator[Node]:
    """Yield it and its named descendants, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (one := waiting.pop())
        if one == node or one.type not in not_into:
            waiting += reversed(one.named_children)


def above(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, *names: str) -> Node | None:
    """Grammars name the same part differently, so this takes the first that there is."""
    return next(filter(None, map(node.child_by_field_name, names)), None)


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


@functools.cache
def _language(name: str, function: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{name}"), function)())
