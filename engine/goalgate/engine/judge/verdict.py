"""Find the verdict in a judge's reply, however it is wrapped."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, ValidationError

from goalgate.engine.agent.consult import json_objects, json_objects_with_places
from goalgate.engine.agent.tools.base import ToolSchema
from goalgate.engine.models.messages import Completion
from goalgate.engine.util.text import without_thinking
from goalgate.protocol.types import Verdict, fold_case
from goalgate.protocol.units import parse_duration

_LONGEST_WAIT = 24 * 3600.0
_DEEPEST = 40
_OTHER_THAN_DONE = re.compile(r"verdict\W{1,40}(continue|blocked|wait|not\W+done)\b", re.IGNORECASE)
_QUOTES = re.compile(
    r"\b(if|would|wrote|says|said|claims?|claimed|contains|holds|maybe|draft)\b", re.IGNORECASE
)
_REFUSES = re.compile(
    r"^\W*(no|none|null|true|false|n/a|\[\]|\{\})\W*$|^\W*(no[,.:]|false\b(?! (alarm|positive)))|\b(not"
    r"|un|never|cannot be|can't be) ?excus|\bno excuse|\bstands\W*$",
    re.IGNORECASE,
)
_RETRACTS = re.compile(
    r"\b(not?|but|however|false|wrong|untrue|wait|actually|still|unmet|ignore\w*|fail\w*|wrote)\b"
    r"|n['\u2019]t\b|\?",
    re.IGNORECASE,
)


class VerdictTool(ToolSchema):
    """Give your verdict."""

    name = "verdict"
    verdict: Literal["done", "continue", "wait", "blocked"]
    reason: str
    unmet: list[str] = Field(default_factory=list, description="Ids of the criteria that are not met")
    evidence: dict[str, str] = Field(default_factory=dict, description="Proof, by criterion id")
    excused: dict[str, str] = Field(
        default_factory=dict,
        description="Only for a doubt that you excuse: why the goal calls for it, by its id",
    )
    job: str = Field(default="", description="For wait: the id of the job whose end to wait for")
    watch: str = Field(default="", description="For wait: the id of the job whose watch must match")
    seconds: float = Field(default=0, description="For wait: how long")


def read_verdict(completion: Completion, claim: str) -> Verdict | None:
    """Read the one place where the judge gave its answer. A draft elsewhere must not stand in for it."""
    reply = completion.message
    calls = [call.arguments for call in reply.tool_calls if call.name == VerdictTool.name]
    said = "\n".join(calls) if calls else without_thinking(reply.text)
    # Some servers leave the whole reply in the reasoning.
    answer = said or ("" if completion.cut_off else f"{reply.reasoning}\n{reply.text}")
    found = [
        (verdict, place)
        for value, place in json_objects_with_places(answer)
        for verdict in _verdicts_in(value, 0)
    ]
    if not found or found[-1][0].verdict != "done":
        return found[-1][0] if found else None
    done, place = found[-1]
    before, after = _words(answer[: place.start]), _words(answer[place.stop :])
    is_contradicted = _OTHER_THAN_DONE.search(answer) or any(verdict.unmet for verdict, _ in found[:-1])
    is_draft = not calls and (reply.tool_calls or (after and not said))
    # A judge may quote a `done` that the worker wrote or that a file holds, only to disagree with it.
    is_quoted = _RETRACTS.search(after) or _QUOTES.search(re.split(r"[.!\n]\s", before)[-1])
    may_be_quoted = (before and (completion.cut_off or not done.reason)) or (
        (before or after) and done.reason and done.reason in claim
    )
    return None if is_contradicted or is_draft or is_quoted or may_be_quoted else done


def _words(text: str) -> str:
    """Return the text without the fences and tags in which a verdict may be wrapped."""
    return re.sub(r"```\w*|</?\w{1,20}>|[][]", "", text).strip()


def _verdicts(text: str, depth: int = 0) -> list[Verdict]:
    return list(_verdicts_in(list(json_objects(text)), depth))


def _verdicts_in(value: object, depth: int) -> Iterator[Verdict]:
    if depth > _DEEPEST:
        return
    if isinstance(value, dict):
        fields = {key.lower(): item for key, item in value.items()}
        if verdict := _as_verdict(fields):
            yield verdict
        elif "reason" not in fields:
            yield from _verdicts_in(list(fields.values()), depth)
    elif isinstance(value, list):
        for item in value:
            yield from _verdicts_in(item, depth + 1)
    elif isinstance(value, str) and value.lstrip().startswith("{"):
        yield from _verdicts(value, depth)


def _as_verdict(fields: dict[str, Any]) -> Verdict | None:
    unmet = [id_ for id_, _ in _by_id(fields.get("unmet"), text_is_id=True)]
    try:
        return Verdict.model_validate(
            {
                "verdict": fold_case(fields.get("verdict")),
                "reason": _as_text(fields.get("reason") or ""),
                "unmet": [id_ for id_ in unmet if id_.lower() not in ("", "none", "null", "n/a")],
                "evidence": dict(_by_id(fields.get("evidence"), text_is_id=False)),
                "excused": _excuses(fields.get("excused")),
                "job": _as_text(fields.get("job") or "") or None,
                "watch": _as_text(fields.get("watch") or "") or None,
                "seconds": _seconds(fields.get("seconds")),
            }
        )
    except ValidationError:
        return None


def _excuses(value: object) -> dict[str, str]:
    """An id with no reason, or with a refusal in the place of one, excuses nothing."""
    given = ((id_.strip("[] ").upper(), why.strip()) for id_, why in _by_id(value, text_is_id=False))
    return {id_: why for id_, why in given if re.fullmatch(r"W\d+", id_) and why and not _REFUSES.search(why)}


def _seconds(value: object) -> float | None:
    try:
        return min(parse_duration(str(value)), _LONGEST_WAIT) or None
    except ValueError:
        return None


def _by_id(value: object, text_is_id: bool) -> list[tuple[str, str]]:
    """Judges write these as a mapping, a list of objects, a list of strings or one string."""
    if isinstance(value, dict) and "id" in value:
        rest = [_as_text(item) for key, item in value.items() if key != "id"]
        return [(_as_text(value["id"]), " ".join(rest))]
    if isinstance(value, dict):
        return [(key, _as_text(item)) for key, item in value.items()]
    if isinstance(value, list) and (text_is_id or any(isinstance(item, dict) for item in value)):
        return [pair for item in value for pair in _by_id(item, text_is_id)]
    if not value:
        return []
    text = "\n".join(map(_as_text, value)) if isinstance(value, list) else _as_text(value)
    return [(text.strip("[] "), "")] if text_is_id else [("G", text)]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
