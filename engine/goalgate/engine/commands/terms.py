"""The terms of a goal, from its command, its draft, goalgate.toml and the settings."""

import secrets
from collections.abc import Iterable

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.hidden_files import plan_hidden_gates
from goalgate.engine.commands.protect import rules_for
from goalgate.engine.config.home import Home
from goalgate.engine.config.project_file import ProjectFile
from goalgate.engine.config.settings import Settings
from goalgate.engine.goal.state import GateState, GoalState, MetricState, ProofPlan, with_gates
from goalgate.engine.protect.rules import read_glob, with_rules
from goalgate.engine.state.goals import Goal
from goalgate.protocol import commands as c
from goalgate.protocol.commands.goals import WorktreeTerms
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import GateResult, GateSpec, Protect
from goalgate.protocol.units import parse_target

_METRIC_TIMEOUT = 600.0
NEEDS_A_BASELINE = (
    "--allow-existing and --known-failure need the baseline, so they cannot go with --no-baseline. Leave "
    "one out."
)


def plan_goal(
    command: c.NewGoalTerms,
    draft: Goal,
    project_file: ProjectFile,
    settings: Settings,
    checkout: Checkout,
    home: Home,
) -> Goal:
    """The command's terms win over the draft's, and those over goalgate.toml and the settings."""
    workspace = checkout.folder
    gates = with_gates((), [*project_file.gates, *(gate.spec() for gate in draft.gates), *command.gates])
    gates = with_gates(gates, specs_for(command, gates))
    for gate in gates:  # with no baseline, only this can tell that fewer tests run after the first turn
        earlier: list[GateResult] = [old for old in draft.gates if old.command == gate.command]
        if red := checkout.gate_results.red.get((workspace, gate.command)):
            earlier.append(red.result)
        gate.most_tests_run = max((run.tests_run or 0 for run in earlier), default=0)
    from_file = [Protect(glob=read_glob(glob, workspace)) for glob in project_file.protect]
    goal_id, slowest = secrets.token_hex(6), max((gate.timeout for gate in gates), default=None)
    hidden, files = plan_hidden_gates(
        command.hidden_gates, command.hidden_files, workspace, home.hidden / goal_id, slowest
    )
    proof = ProofPlan(
        setup=command.setup or project_file.setup or "",
        examine=command.examine or project_file.examine,
        mutate=command.mutate or project_file.mutate,
        hidden_files=tuple((str(source), str(place)) for source, place in files),
    )
    return Goal(
        id=goal_id,
        strict=command.strict or project_file.strict,
        hidden_gates=hidden,
        proof=proof,
        metric=plan_metric(command),
        text=command.text.strip(),
        gates=gates,
        protect=rules_for(command, with_rules(from_file, draft.protect), workspace),
        budget=command.over(draft.budget.over(settings.budget())),
        max_turns=command.max_turns or settings.max_turns,
        skips_baseline=command.no_baseline,
        attachments=draft.attachments,
    )


def plan_metric(terms: WorktreeTerms) -> MetricState | None:
    if not terms.metric:
        if terms.minimize or terms.maximize or terms.target or terms.metric_timeout:
            raise Refused('--minimize, --maximize and --target are about a metric. Add --metric "COMMAND".')
        return None
    if terms.minimize == terms.maximize:
        raise Refused("Give --metric either --minimize or --maximize.")
    if not terms.target:
        raise Refused("Give --metric a --target: the number to reach, like 90, or a gain, like 20%.")
    number, is_gain = parse_target(terms.target)
    return MetricState(
        command=terms.metric,
        direction="minimize" if terms.minimize else "maximize",
        gain=number if is_gain else None,
        target=None if is_gain else number,
        timeout=terms.metric_timeout or _METRIC_TIMEOUT,
    )


def specs_for(terms: c.GoalTerms, gates: Iterable[GateState]) -> tuple[GateSpec, ...]:
    """Return what the terms change in each of these gates."""
    if not (terms.allow_existing or terms.known_failures or terms.passes):
        return ()
    specs = tuple(
        GateSpec(
            command=gate.command,
            allow_existing=terms.allow_existing or gate.allow_existing,
            known_failures=tuple(dict.fromkeys((*gate.known_failures, *terms.known_failures))),
            passes=terms.passes or gate.passes,
        )
        for gate in gates
    )
    if not specs:
        raise Refused(
            "--allow-existing, --known-failure and --passes are about gates, and there is none. Add one."
        )
    return specs


def require_baseline(goal: GoalState, added: Iterable[GateSpec] = ()) -> None:
    """Refuse an excuse that has no baseline to rest on."""
    gates = [gate for gate in with_gates(goal.gates, added) if gate.has_excuses]
    if gates and goal.skips_baseline:
        raise Refused(f"{NEEDS_A_BASELINE} The gate `{headline(gates[0].command)}` has such an excuse.")
    lacking = [gate for gate in gates if gate.allow_existing and not gate.baseline]
    if late := [gate for gate in lacking if not goal.baseline_is_due and gate not in goal.gates]:
        raise Refused(
            f"`{headline(late[0].command)}` did not run before the work began, so its old failures "
            "are not known. "
            "Name each with --known-failure TEST."
        )
