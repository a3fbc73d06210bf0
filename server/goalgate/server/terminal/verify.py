"""`goalgate verify`: the proof for any change, with no model."""

import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import click

from goalgate.engine.config.home import Home
from goalgate.protocol.describe import doubt_standing, doubts_in_full, gate_outcome, gate_report
from goalgate.protocol.methods import WorkspaceVerify
from goalgate.protocol.report import verification_markdown, verification_outcome
from goalgate.protocol.types import Verification
from goalgate.protocol.version import VERSION
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import link_with_progress

Json = dict[str, Any]


def verify_change(home: Home, request: WorkspaceVerify, style: str) -> int:
    with link_with_progress(home) as link:
        result = link.call(request.name, **request.model_dump(mode="json", exclude_unset=True))
    found = Verification.model_validate(result)
    if style in ("json", "sarif"):
        click.echo(json.dumps(result if style == "json" else _sarif(found)))
    else:
        click.echo(printable(verification_markdown(found).rstrip() if style == "markdown" else _text(found)))
    return int(not found.ok)


def _text(found: Verification) -> str:
    is_doubted = any(not doubt.excused_by for doubt in found.doubts)
    parts = [
        gate_report([gate for gate in found.gates if not gate.hidden]),
        # Whoever wrote the change may read this, as in a stop hook.
        *(f"A hidden gate: {gate.status}" for gate in found.gates if gate.hidden),
        found.doubts and f"Doubts:\n{doubts_in_full(found.doubts)}",
        found.notes and f"Notes:\n{doubts_in_full(found.notes)}",
        f"{verification_outcome(found)}." + " If the change calls for one, pass --accept ID." * is_doubted,
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str) and part)


def _sarif(found: Verification) -> Json:
    results = list(_results(found))
    rules = [{"id": rule} for rule in dict.fromkeys(result["ruleId"] for result in results)]
    tool = {"driver": {"name": "Goalgate", "version": VERSION, "rules": rules}}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": results}]}


def _results(found: Verification) -> Iterator[Json]:
    def result(rule: str, level: str, text: str, path: str | None, line: int | None) -> Json:
        """GitHub refuses a result that has no place."""
        uri = quote(os.path.normpath(os.path.join(found.folder, path or ".")))
        place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
        # A square bracket would start a link.
        spelt = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
        return {
            "ruleId": rule,
            "level": level,
            "message": {"text": spelt},
            "locations": [{"physicalLocation": place}],
        }

    for gate in (gate for gate in found.gates if gate.status == "failed"):
        if gate.hidden or not gate.findings:
            yield result(
                "gate",
                "error",
                f"{'A hidden gate' if gate.hidden else gate.command} {gate_outcome(gate)}.",
                None,
                None,
            )
        for finding in () if gate.hidden else gate.findings:
            yield result("gate", "error", finding.message, finding.path, finding.line)
    for level, each in (("error", found.doubts), ("note", found.notes)):
        for doubt in each:
            own = result(
                doubt.kind,
                level,
                f"{doubt.id}: {doubt.text}\n{doubt.evidence}".strip(),
                doubt.path,
                doubt.line,
            )
            own["partialFingerprints"] = {"goalgate/v1": doubt.id}
            yield own | (
                {"suppressions": [{"kind": "external", "justification": doubt_standing(doubt)}]}
                if doubt.excused_by
                else {}
            )
