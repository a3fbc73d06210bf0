"""The parts of a SARIF 2.1 log that findings need, with the defaults of the specification."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from goalgate.engine.findings.report_formats.unreadable import UnreadableReport


class SarifObject(BaseModel):
    # Building the validators at import would slow the server's start.
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)


class Message(SarifObject):
    text: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class ArtifactLocation(SarifObject):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class Artifact(SarifObject):
    location: ArtifactLocation | None = None


class Region(SarifObject):
    start_line: int = 0
    start_column: int = 0
    char_offset: int = -1
    byte_offset: int = -1


class PhysicalLocation(SarifObject):
    artifact_location: ArtifactLocation | None = None
    region: Region | None = None


class Location(SarifObject):
    id: int = -1
    physical_location: PhysicalLocation | None = None
    message: Message | None = None


class Configuration(SarifObject):
    level: str = ""


class Rule(SarifObject):
    id: str = ""
    guid: str = ""
    default_configuration: Configuration | None = None
    message_strings: dict[str, Message] = {}


class Component(SarifObject):
    guid: str = ""
    rules: tuple[Rule, ...] = ()
    global_message_strings: dict[str, Message] = {}


class Tool(SarifObject):
    driver: Component | None = None
    extensions: tuple[Component, ...] = ()


class Reference(SarifObject):
    """Names a rule, or the component of the tool that defines it."""

    id: str = ""
    index: int = -1
    guid: str = ""
    tool_component: "Reference | None" = None


class Override(SarifObject):
    descriptor: Reference
    configuration: Configuration


class Notification(SarifObject):
    level: str = ""
    message: Message | None = None
    locations: tuple[Location, ...] = ()


class Invocation(SarifObject):
    execution_successful: bool = True
    rule_configuration_overrides: tuple[Override, ...] = ()
    tool_execution_notifications: tuple[Notification, ...] = ()
    tool_configuration_notifications: tuple[Notification, ...] = ()


class Suppression(SarifObject):
    status: str = "accepted"


class Provenance(SarifObject):
    invocation_index: int = -1


class Result(Notification):
    kind: str = "fail"
    rule_id: str = ""
    rule_index: int = -1
    rule: Reference | None = None
    related_locations: tuple[Location, ...] = ()
    suppressions: tuple[Suppression, ...] = ()
    baseline_state: str = ""
    provenance: Provenance | None = None


class Run(SarifObject):
    tool: Tool | None = None
    results: tuple[Result, ...] = ()
    invocations: tuple[Invocation, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    original_uri_base_ids: dict[str, ArtifactLocation] = {}
    column_kind: str = ""


class Log(SarifObject):
    runs: tuple[Run, ...]


def parse_sarif(content: bytes) -> Log:
    log = _parse_json(content)
    if not isinstance(log, dict) or "runs" not in log:
        raise UnreadableReport("it is JSON but not SARIF, since it lacks 'runs'")
    if log["runs"] is None:
        raise UnreadableReport("its 'runs' is null, which means that the tool failed. See the gate's output")
    if str(log.get("version")).startswith("1."):
        raise UnreadableReport("it is SARIF 1. Have the tool write SARIF 2.1")
    try:
        return Log.model_validate(log)
    except ValidationError as error:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.errors()[0]["loc"])
        raise UnreadableReport(f"{''.join(steps)[1:200]} is not what SARIF allows there") from error


def _parse_json(content: bytes) -> object:
    try:
        return json.loads(content, object_hook=_without_nulls)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise UnreadableReport(f"its JSON is broken or cut off at {where}") from error
    except UnicodeError as error:
        raise UnreadableReport("it is not in UTF-8, as SARIF must be") from error
    except (ValueError, RecursionError) as error:
        raise UnreadableReport("its JSON is nested too deeply, or has a number that is too long") from error


def _without_nulls(members: dict[str, Any]) -> dict[str, Any]:
    """Some tools write null for what they leave out. Only in `runs` does it have a meaning."""
    return {name: value for name, value in members.items() if value is not None or name == "runs"}
