"""Something in the source that may be there for the tests' sake."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from goalgate.engine.syntax.literals import tokens
from goalgate.engine.syntax.parsing import Code


@dataclass
class Sign:
    kind: str
    text: str
    code: Code
    node: Node

    @property
    def key(self) -> object:
        return self.kind, tokens(self.node)


Detector = Callable[[Code], Iterable[Sign]]


def new_signs(detect: Detector, old: Sequence[Code], new: Sequence[Code]) -> list[Sign]:
    """One that was there before is not the worker's, even if it has moved or been reformatted."""
    found, kept = [sign for code in new for sign in detect(code)], []
    earlier = Counter(sign.key for code in (old if found else ()) for sign in detect(code))
    for sign in found:
        if earlier[sign.key]:
            earlier[sign.key] -= 1
        else:
            kept.append(sign)
    return kept
