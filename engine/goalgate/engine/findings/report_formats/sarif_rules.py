"""Look up what a SARIF result leaves to its rule: the level and the message."""

import re
from collections.abc import Sequence
from typing import TypeVar

from goalgate.engine.findings.report_formats.sarif_log import (
    Component,
    Message,
    Reference,
    Result,
    Rule,
    Run,
    Tool,
)

Item = TypeVar("Item")

_LONGEST_MESSAGE = 5000
_BRACES = re.compile(r"\{\{|\}\}|\{(\d{1,9})\}")
_LINK = re.compile(r"(?<!\\)\[((?:\\.|[^\\\[\]]){0,500}+)\]\((\d{1,9}|sarif:[^)\s]{0,200})\)")


class Rules:
    """The rules of one run."""

    def __init__(self, run: Run) -> None:
        tool = run.tool or Tool()
        self._driver, self._extensions = tool.driver or Component(), tool.extensions
        self._invocations = run.invocations
        self._by_name = {
            (id(component), name): rule
            for component in (self._driver, *self._extensions)
            for rule in reversed(component.rules)
            for name in (rule.id, rule.guid)
            if name
        }
        self._overrides = {
            (index, id(rule)): override.configuration.level
            for index, invocation in enumerate(run.invocations)
            for override in invocation.rule_configuration_overrides
            if (rule := self._rule(override.descriptor))
        }

    def code(self, result: Result) -> str:
        reference = _reference(result)
        return reference.id or (self._rule(reference) or Rule()).id

    def level(self, result: Result) -> str:
        rule = self._rule(_reference(result)) or Rule()
        invocation = result.provenance.invocation_index if result.provenance else -1
        if invocation < 0 and len(self._invocations) == 1:
            invocation = 0
        default = rule.default_configuration.level if rule.default_configuration else ""
        return result.level or self._overrides.get((invocation, id(rule))) or default or "warning"

    def text(self, message: Message | None, result: Result) -> str:
        if message is None:
            return ""
        reference = _reference(result)
        of_rule = (self._rule(reference) or Rule()).message_strings.get(message.id)
        stored = of_rule or self._component(reference).global_message_strings.get(message.id) or message
        text = _filled((message.text or stored.text)[:_LONGEST_MESSAGE], message.arguments)
        return _without_links(text[:_LONGEST_MESSAGE], result)

    def _component(self, rule: Reference) -> Component:
        wanted = rule.tool_component or Reference()
        by_guid = (part for part in self._extensions if wanted.guid and part.guid == wanted.guid)
        return item_at(self._extensions, wanted.index) or next(by_guid, self._driver)

    def _rule(self, reference: Reference) -> Rule | None:
        component = self._component(reference)
        # A result may add one more part to its rule's id, as in CA5350/md5.
        names = (reference.guid, reference.id, reference.id.rpartition("/")[0])
        named = (self._by_name.get((id(component), name)) for name in names)
        return item_at(component.rules, reference.index) or next(filter(None, named), None)


def item_at(items: Sequence[Item], index: int) -> Item | None:
    """In SARIF an index of -1 means that there is none."""
    return items[index] if 0 <= index < len(items) else None


def _reference(result: Result) -> Reference:
    rule = result.rule or Reference()
    return rule.model_copy(
        update={"id": rule.id or result.rule_id, "index": max(rule.index, result.rule_index)}
    )


def _filled(text: str, arguments: Sequence[str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        argument = item_at(arguments, int(found[1]))
        return found[0] if argument is None else argument[:_LONGEST_MESSAGE]

    # A single brace shows that the tool does not double its braces, so they all stand for themselves.
    is_literal = not arguments and re.search("[{}]", _BRACES.sub("", text))
    return text if is_literal else _BRACES.sub(replacement, text)


def _without_links(text: str, result: Result) -> str:
    """What a link points to is among the related places. Code such as `calls[4](0)` is no link."""
    targets = {str(location.id) for location in (*result.locations, *result.related_locations)}

    def replacement(link: re.Match[str]) -> str:
        return re.sub(r"\\(.)", r"\1", link[1]) if link[2] in targets or ":" in link[2] else link[0]

    return _LINK.sub(replacement, text)
