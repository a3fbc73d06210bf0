"""Counts one model's calls for the session, its goal and the day, and stops them at a limit."""

from dataclasses import dataclass, field
from typing import Protocol

from goalgate.engine.config.settings import Settings
from goalgate.engine.models.endpoints import AgentCommand, Endpoint
from goalgate.engine.models.errors import MustPause
from goalgate.engine.models.prices import has_price, priced
from goalgate.engine.state.journal import Journal
from goalgate.engine.storage.spending import Spending
from goalgate.protocol.describe import budget_line
from goalgate.protocol.types import Budget, Goal, Role, Usage

CAP_REACHED = "The run of the queue has reached its cap"


@dataclass
class SharedCap:
    """A limit on what several goals cost together."""

    max_cost: float | None
    spent: Usage = field(default_factory=Usage)

    @property
    def problem(self) -> str | None:
        if not self.max_cost or self.spent.cost < self.max_cost:
            return None
        line = budget_line(Budget(max_cost=self.max_cost), self.spent, 0)
        return f"{CAP_REACHED}: {line}. `goals run` carries on."


class Account(Protocol):
    """The goal that a call is made for."""

    @property
    def cap(self) -> SharedCap | None: ...

    def goal(self) -> Goal | None: ...

    def require_workspace(self) -> None: ...

    def charge(self, usage: Usage) -> None: ...

    def pause(self, reason: str) -> None: ...


@dataclass
class SessionMeter:
    endpoint: Endpoint | AgentCommand
    role: Role
    settings: Settings
    journal: Journal
    usage_by_role: dict[Role, Usage]
    spending: Spending
    account: Account | None
    may_pause: bool = True  # false for a call that the goal can do without

    def check(self) -> None:
        if self.account:
            self.account.require_workspace()
        goal = self.account.goal() if self.account else None
        cap = self.account.cap if self.account else None
        reason = obstacle(self.endpoint, goal, self.settings, self.spending)
        if cap and cap.max_cost and not reason:
            reason = price_problem(self.endpoint) or cap.problem
        if reason:
            if self.account and self.may_pause:
                self.account.pause(reason)
            raise MustPause(reason)

    def allowance(self) -> int | None:
        goal = self.account.goal() if self.account else None
        budgets = [(_daily_budget(self.settings), self.spending.today)]
        if cap := self.account.cap if self.account else None:
            budgets.append((Budget(max_cost=cap.max_cost), cap.spent))
        left: list[float] = []
        for budget, spent in budgets + ([(goal.budget, goal.usage)] if goal else []):
            if budget.max_tokens:
                left.append(budget.max_tokens - spent.tokens)
            if budget.max_cost and (price := priced(self.endpoint, Usage(output_tokens=1000)).cost):
                left.append((budget.max_cost - spent.cost) / price * 1000)
        return int(min(left)) if left else None

    def count(self, usage: Usage) -> None:
        usage = priced(self.endpoint, usage)
        self.usage_by_role[self.role] = self.usage_by_role.get(self.role, Usage()) + usage
        self.spending.add(usage)
        self.journal.save()
        if self.account:
            self.account.charge(usage)


def obstacle(
    endpoint: Endpoint | AgentCommand, goal: Goal | None, settings: Settings, spending: Spending
) -> str | None:
    """Why this model may not be called now."""
    limits_money = settings.daily_max_cost or (goal and goal.budget.max_cost)
    if limits_money and (problem := price_problem(endpoint)):
        return problem
    if goal and (reason := goal_limit(goal)):
        return reason
    daily = _daily_budget(settings)
    if is_reached(daily, spending.today, 0):
        return (
            f"Today's cap is reached: {budget_line(daily, spending.today, 0)}. "
            "Go on tomorrow, or raise daily_max_tokens or daily_max_cost in config.toml."
        )
    return None


def price_problem(endpoint: Endpoint | AgentCommand) -> str | None:
    if has_price(endpoint):
        return None
    return (
        f"No price is known for {endpoint.name}, so a limit on money cannot be kept. Limit tokens instead, "
        "or give its prices in dollars a million tokens, with a first line like this in config.toml: "
        f'models."{endpoint.name}" = {{ input_price = 3, output_price = 15 }}'
    )


def goal_limit(goal: Goal) -> str | None:
    if not is_reached(goal.budget, goal.usage, goal.seconds):
        return None
    return (
        f"The goal has reached its budget: {budget_line(goal.budget, goal.usage, goal.seconds)}. "
        f"Raise it with "
        "/goal budget and then /goal resume, or pass --max-tokens, --max-cost or --max-time to `run "
        "--resume`."
    )


def _daily_budget(settings: Settings) -> Budget:
    return Budget(max_tokens=settings.daily_max_tokens, max_cost=settings.daily_max_cost)


def is_reached(budget: Budget, usage: Usage, seconds: float) -> bool:
    pairs = ((usage.tokens, budget.max_tokens), (usage.cost, budget.max_cost), (seconds, budget.max_time))
    return any(limit is not None and spent >= limit for spent, limit in pairs)
