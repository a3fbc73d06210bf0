"""What the user can do about an underline."""

from collections.abc import Sequence

from lsprotocol import types

from goalgate.engine.gates.results import DOUBTS
from goalgate.engine.goal.prompts import fix_goal
from goalgate.protocol.commands import DoubtAccept, GoalSet
from goalgate.protocol.describe import headline
from goalgate.server.lsp.commands import CHECK, SHOW_OUTPUT
from goalgate.server.lsp.diagnostics import Mark
from goalgate.server.lsp.prompts import PROTECTION_CHOICES


def code_actions(marks: Sequence[Mark]) -> list[types.CodeAction]:
    fixes, others = [], {}
    for mark in marks:
        if (session_id := mark.red.session_id) and mark.red.spec.command == DOUBTS and mark.finding:
            accepting = {"sessionId": session_id, "doubt": mark.finding.test}
            fixes.append(
                _action(mark, f"Accept the doubt {mark.finding.test}", DoubtAccept.lsp_command(), accepting)
            )
            continue
        if session_id:
            others[mark.red.workspace, mark.red.spec.command] = [
                _action(mark, title, command.lsp_command(), {"sessionId": session_id})
                for title, command in PROTECTION_CHOICES.items()
            ]
            continue
        spec, name = mark.red.spec, headline(mark.red.spec.command, 40)
        gate = {
            "cwd": str(mark.red.workspace),
            "gates": [spec.model_dump(mode="json", exclude_defaults=True)],
        }
        which = f": {headline(mark.diagnostic.message, 50)}" if len(marks) > 1 else ""
        finding = mark.finding and mark.finding.model_copy(
            update={"line": mark.diagnostic.range.start.line + 1}
        )
        goal = {**gate, "text": fix_goal(spec, finding), "orSubgoal": True}
        fixes.append(_action(mark, f"Fix this with Goalgate{which}", GoalSet.lsp_command(), goal))
        others[mark.red.workspace, spec.command] = [
            _action(mark, f"Rerun the gate: {name}", CHECK, {**gate, "only": True}),
            _action(
                mark,
                f"Show the full output of: {name}",
                SHOW_OUTPUT,
                {"cwd": gate["cwd"], "command": spec.command},
            ),
        ]
    return [*fixes, *(action for actions in others.values() for action in actions)]


def _action(mark: Mark, title: str, command: str, params: object) -> types.CodeAction:
    return types.CodeAction(
        title,
        kind=types.CodeActionKind.QuickFix,
        diagnostics=[mark.diagnostic],
        command=types.Command(title=title, command=command, arguments=[params]),
    )
