"""Find out now, and not after a turn, what would keep a goal from running."""

from goalgate.engine.goal.state import GoalState
from goalgate.engine.goal_runner.exams import examiner
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.usage import obstacle
from goalgate.protocol.errors import Refused


async def require_sandbox(session: Session) -> None:
    if sandbox := (await session.tools.isolated_shell()).sandbox:
        await sandbox.require()


def require_ready(session: Session, goal: GoalState | None) -> None:
    if conflict := session.conflicting_goal():
        raise Refused(conflict)
    exam = [examiner(session.models)] if goal and goal.exam_is_due else []
    for endpoint in (session.models.endpoint("worker"), session.models.endpoint("judge"), *exam):
        if goal and (reason := obstacle(endpoint, goal, session.settings.read(), session.shared.spending)):
            raise Refused(reason)
