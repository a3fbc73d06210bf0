"""`/goal diff` and `/goal report`."""

import json

from goalgate.engine.commands.picking import NO_GOAL
from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.goal_runner.report import write_report
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.util.text import cut_middle
from goalgate.protocol import commands as c
from goalgate.protocol.errors import Refused

LONGEST_DIFF = 200_000


@handles(c.GoalDiff)
async def diff(session: Session, client: Client, command: c.GoalDiff) -> Answer:
    if not session.goal.state:
        raise Refused(NO_GOAL)
    checkpoints, number = session.checkpoints, command.number or 0
    after, before = checkpoints.find(number), checkpoints.find(max(0, number - 1))

    async def show() -> str:
        for checkpoint in (before, after):
            await checkpoints.require_kept(checkpoint.tree)
        trees = before.tree, after.tree
        if not number and (scope := session.inspector.scope):
            trees = scope.attempt.state.baseline or before.tree, (await scope.take()).tree
        patch = await checkpoints.snapshots.diff(*trees, "--patch", "--find-renames")
        return cut_middle(patch.rstrip("\n"), LONGEST_DIFF) or "No file has changed."

    return show


@handles(c.GoalReport)
async def report(session: Session, client: Client, command: c.GoalReport) -> Answer:
    session.goal.count_time()
    if not (scope := session.inspector.scope):
        raise Refused(NO_GOAL)

    async def write() -> str:
        written = await write_report(scope, session.checkpoints, session.guard)
        return (
            json.dumps(written.to_json(), indent=2, ensure_ascii=False)
            if command.as_json
            else written.markdown()
        )

    return write
