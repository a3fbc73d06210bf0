"""Asks the judge about a tree whose gates are green."""

from dataclasses import dataclass

from goalgate.engine.goal import signals as s
from goalgate.engine.goal.state import GoalState
from goalgate.engine.judge.judge import ask_judge
from goalgate.engine.workers.agent_factory import AgentFactory
from goalgate.engine.workers.tool_factory import ToolFactory
from goalgate.engine.workspace.trees import Trees


@dataclass
class Verdicts:
    _agents: AgentFactory
    _tools: ToolFactory
    _snapshots: Trees

    async def ask(self, goal: GoalState, trees: s.AskJudge) -> s.Outcome:
        judge, context = self._agents.consultant("judge"), self._tools.context()
        return await ask_judge(goal, trees, judge, self._snapshots, context)
