"""The rules of a goal on a number. Each turn is a try, which is kept or else taken back."""

import math

from goalgate.engine.goal import doubts, gate_history
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.moves import ask
from goalgate.engine.goal.prompts import what_went_wrong
from goalgate.engine.goal.state import BestTree, GateState, GoalState, MetricState, TryState
from goalgate.protocol.describe import headline, some_names
from goalgate.protocol.metrics import metric_line, opening_line, shown, target_words, try_line
from goalgate.protocol.types import GateResult, Metric, Verdict

NO_GAIN = Verdict(verdict="continue")  # lets turns that change nothing count as a stall
_MOST_CONFIRMATIONS = 3
_TRY_AGAIN = "The best may meet the target already. If you end a turn with no change, it is measured again."


def meets_target(metric: Metric, value: float) -> bool:
    assert metric.target is not None
    return value <= metric.target if metric.direction == "minimize" else value >= metric.target


def may_confirm_again(metric: MetricState) -> bool:
    """A slow spell of the machine may have spoilt the fresh runs. Each further chance risks a false yes."""
    is_likely = metric.best is not None and meets_target(metric, metric.best)
    return is_likely and not metric.confirmation and metric.failed_confirmations < _MOST_CONFIRMATIONS


def record_baseline(goal: GoalState, measured: s.BaselineMeasured) -> str:
    """Return why the goal cannot begin, if so."""
    metric, value, problem = _metric(goal), measured.value, measured.problem
    target = metric.target
    if metric.gain and not problem:
        change = abs(value) * metric.gain / 100
        # Rounded, since 10% more than 50 is otherwise a hair above 55.
        target = float(f"{value - change if metric.direction == 'minimize' else value + change:.14g}")
        if not value or not math.isfinite(target) or target < 0 < value:
            problem = f"The metric is {shown(value)}, so a gain of {shown(metric.gain)}% means nothing."
    if problem:
        return (
            f"{problem}\nNo model was called. Put that right in your own folder, and commit it. Then "
            f"`goalgate goals drop {goal.name}`, and set the goal again."
        )
    assert goal.baseline is not None
    _change(goal, baseline=value, best=value, target=target, best_tree=BestTree(tree=goal.baseline))
    _change(goal, form=measured.form, name=measured.form and measured.form.name, is_exact=measured.is_exact)
    _change(goal, is_met=meets_target(_metric(goal), value))
    return ""


def opening_notices(goal: GoalState) -> list[s.Effect]:
    metric = _metric(goal)
    lines = [
        opening_line(metric) + " It is met already." * metric.is_met,
        "The goal has no gate, so nothing stops a try that is better and broken." * (not goal.gates),
    ]
    return [s.ShowNotice(line) for line in lines if line]


def note_baseline(goal: GoalState) -> None:
    if goal.metric and goal.baseline:
        _change(goal, best_tree=BestTree(tree=goal.baseline, results=_green_results(goal)))


def begin_round(goal: GoalState) -> None:
    if goal.metric:
        _change(goal, candidate=None, confirmed_tree=None)


def measuring(goal: GoalState) -> s.Measure:
    assert goal.baseline is not None
    assert goal.left_by_gates is not None
    return s.Measure(goal.baseline, goal.left_by_gates.tree)


def record_measured(goal: GoalState, measured: s.Measured) -> list[s.Effect]:
    tree = measuring(goal).tree
    _change(goal, is_exact=measured.is_exact, confirmed_tree=tree if measured.confirmation else None)
    shown = [s.ShowNotice(text) for text in doubts.add(goal, measured.doubts, measured.notes)]
    if measured.is_unchanged:
        metric = _metric(goal)
        _change(goal, confirmation=measured.confirmation, feedback=measured.objection)
        _change(goal, failed_confirmations=metric.failed_confirmations + bool(measured.shortfall))
        if measured.confirmation and measured.value is not None:
            _change(goal, is_met=True, best=measured.value)
    elif not measured.objection:
        candidate = _try_of(
            goal, f"{measured.finding} {measured.confirmation or measured.shortfall}".strip(), measured
        )
        _change(goal, candidate=candidate.model_copy(update={"confirmation": measured.confirmation}))
    return [*shown]


def is_confirmed(goal: GoalState) -> bool:
    return goal.left_by_gates is not None and _metric(goal).confirmed_tree == goal.left_by_gates.tree


def bound_by_target(goal: GoalState, verdict: Verdict) -> Verdict:
    """Before the target is met, the judge is asked only so that it can excuse a doubt."""
    if not goal.metric or is_confirmed(goal) or verdict.verdict not in ("done", "continue"):
        return verdict
    if question := doubts.question_for_user(goal):
        goal.is_held_by_doubts = True
        return verdict.model_copy(update={"verdict": "blocked", "reason": question})
    if verdict.verdict == "continue" and not goal.is_held_by_doubts:
        return verdict
    reason = f"The target of {target_words(goal.metric)} is not met yet."
    reason += " Nobody has excused the doubts." * bool(goal.open_doubts)
    return verdict.model_copy(update={"verdict": "continue", "reason": reason})


def keep(goal: GoalState, commit: str) -> list[s.Effect]:
    metric = _metric(goal)
    assert metric.candidate is not None
    kept = metric.candidate.model_copy(update={"kept": True, "commit": commit})
    best = BestTree(
        tree=kept.tree,
        checkpoint=kept.checkpoint or 0,
        results=_green_results(goal),
        doubts=goal.doubts,
        notes=goal.notes,
    )
    _change(goal, history=(*metric.history, kept), best=kept.value, best_tree=best, commit=commit)
    _change(goal, candidate=None, feedback="", confirmation=kept.confirmation, is_met=bool(kept.confirmation))
    _change(goal, failed_confirmations=1)
    _change(goal, feedback=_TRY_AGAIN * may_confirm_again(_metric(goal)))
    return [s.ShowNotice(try_line(kept))]


def take_back_false_gain(goal: GoalState, verdict: Verdict) -> list[s.Effect]:
    """The judge may name a kept try whose gain is not real. It goes, with all that were built on it."""
    metric, named = _metric(goal), {name.upper() for name in verdict.unmet}
    _change(goal, objection=verdict.reason if is_confirmed(goal) else metric.objection)
    first = next((one for one in metric.history if one.kept and f"T{one.turn}" in named), None)
    if not first:
        return []
    at, reason = (
        metric.history.index(first),
        f"The judge found that the gain of try {first.turn} is not real.",
    )
    later = [
        one.model_copy(update={"kept": False, "reason": reason}) if one.kept else one
        for one in metric.history[at:]
    ]
    *history, last = *metric.history[:at], *later
    goal.metric = _metric(goal).as_of([one for one in history if one.kept], goal.baseline)
    _change(goal, history=tuple(history))
    return _take_back(goal, last.model_copy(update={"tree": measuring(goal).tree}), "")


def discard(goal: GoalState, reason: str, measured: s.Measured | None = None) -> list[s.Effect]:
    return _take_back(
        goal, _try_of(goal, reason, measured or s.Measured()), measured.details if measured else ""
    )


def discard_for_doubts(goal: GoalState) -> list[s.Effect]:
    one, open_ = _metric(goal).candidate, goal.open_doubts
    assert one is not None
    reason = f"Nobody has excused {', '.join(doubt.id for doubt in open_)}. {headline(open_[0].text, 200)}"
    return _take_back(goal, one.model_copy(update={"reason": reason, "confirmation": ""}), "")


def record_revert(goal: GoalState, reverted: s.Reverted) -> list[s.Effect]:
    metric = _metric(goal)
    best = metric.best_tree
    assert metric.discarded is not None
    assert best is not None
    one = metric.discarded.model_copy(
        update={"checkpoint": metric.discarded.checkpoint or reverted.checkpoint}
    )
    _change(goal, history=(*metric.history, one), discarded=None)
    # Files that stayed make it another tree than the one that those results are about.
    results = {} if reverted.note else best.results
    goal.gates = tuple(_as_on_best(gate, results, gate.command in best.results) for gate in goal.gates)
    doubts.restore(goal, best.doubts, best.notes)
    goal.left_by_gates, goal.replayable, goal.tampered = None, False, reverted.tampered
    goal.reverted_to, goal.verdict_is_due = reverted.tree, False
    undone = f"These files are back at the best: {some_names(reverted.undone, 10)}." * bool(reverted.undone)
    _change(goal, feedback=f"{undone} {reverted.note}".strip() + f"\n\n{metric.feedback}".rstrip())
    lines = [try_line(one), undone, reverted.note, f"Checkpoint {one.checkpoint} holds the try."]
    return [s.ShowNotice(" ".join(filter(None, lines)))]


def standing(goal: GoalState) -> str:
    return metric_line(_metric(goal))


def _take_back(goal: GoalState, one: TryState, details: str) -> list[s.Effect]:
    feedback = "\n\n".join(filter(None, [what_went_wrong(goal), details]))
    _change(goal, discarded=one, feedback=feedback, candidate=None, confirmed_tree=None)
    goal.verdict, goal.is_held_by_doubts = None, False
    return ask(goal, "reverting", s.Revert())


def _as_on_best(gate: GateState, results: dict[str, GateResult], was_green: bool) -> GateState:
    """A gate that passes on the best tree is never stuck, so a try's failure spends none of its retries."""
    own = dict(results.get(gate.command, {})) | ({"attempts": 0} if was_green else {})
    return gate_history.not_run_on_tree(gate.without_result()).model_copy(update=own)


def _try_of(goal: GoalState, reason: str, measured: s.Measured) -> TryState:
    return TryState(
        turn=goal.turns,
        value=measured.value,
        against=measured.against,
        runs=measured.runs,
        reason=reason,
        summary=headline(goal.claim, 240),
        checkpoint=measured.checkpoint,
        tree=goal.left_by_gates.tree if goal.left_by_gates and not goal.tampered else "",
    )


def _green_results(goal: GoalState) -> dict[str, GateResult]:
    return {
        gate.command: GateResult(**{name: getattr(gate, name) for name in GateResult.model_fields})
        for gate in goal.gates
        if gate.status == "passed"
    }


def _metric(goal: GoalState) -> MetricState:
    assert goal.metric is not None
    return goal.metric


def _change(goal: GoalState, **fields: object) -> None:
    goal.metric = _metric(goal).model_copy(update=fields)
