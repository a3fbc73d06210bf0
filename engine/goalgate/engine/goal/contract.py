"""Read the completion contract and the criteria from a goal's text."""

import re

from goalgate.protocol.describe import CONTRACT_LABELS
from goalgate.protocol.types import Contract, Criterion

_BULLET = r"(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?"
_FIELD_BY_LABEL = {label.lower(): field for field, label in CONTRACT_LABELS.items()}
_LABELS = "|".join(label.replace(" ", r"\s+") for label in _FIELD_BY_LABEL)
_LABELLED_LINE = re.compile(rf"\s*(?:{_BULLET}|#+\s+)?(\*\*|)({_LABELS})\s*(?:\1:|:\1)\s*(.*)", re.IGNORECASE)
_HEADING = re.compile(rf"\s*#+\s+()({_LABELS})\s*()", re.IGNORECASE)
_LIST_ITEM = re.compile(rf"\s*{_BULLET}(.*)")


def read_contract(text: str) -> Contract:
    """A label counts only at the start of a line, and takes the rest of it and the list below it."""
    fields: dict[str, list[str]] = {field: [] for field in CONTRACT_LABELS}
    items: list[str] | None = None  # of the label whose list may go on
    least_indent = 0
    in_code = False
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif in_code or not line.strip():
            continue
        elif label := _LABELLED_LINE.fullmatch(line) or _HEADING.fullmatch(line):
            items = fields[_FIELD_BY_LABEL[" ".join(label[2].lower().split())]]
            items.append(label[3])
            least_indent = indent + 1 if _LIST_ITEM.match(line) else 0  # a bullet's siblings are not its list
        elif items is not None and indent >= least_indent and (item := _LIST_ITEM.match(line)):
            items.append(item[1])
        elif items and (indent > least_indent or not items[-1]):
            items[-1] += f" {line.strip()}"
        else:
            items = None
    return Contract(**{field: tuple(filter(None, map(str.strip, found))) for field, found in fields.items()})


def first_criteria(text: str, contract: Contract) -> tuple[Criterion, ...]:
    return (
        Criterion(id="G", kind="goal", text=text),
        *(Criterion(id=f"V{n}", kind="verify", text=item) for n, item in enumerate(contract.verify, 1)),
        *(Criterion(id=f"D{n}", kind="done_when", text=item) for n, item in enumerate(contract.done_when, 1)),
    )
