/** The Details tab: the goal with its criteria, gates and timeline, and what runs in the background. */

import type { Criterion, Draft, Gate, Goal, State } from "../protocol";
import { compact, dollars, gateOutcome, metricLine } from "../words";
import { background } from "./background";
import { button, command, el, heading, icon } from "./dom";
import type { Child } from "./dom";
import { withCode } from "./markdown";
import { budget, proof, protection, timeline } from "./oversight";

const SHOWN_IN_HEADER = 60; // characters that fit there at any width
const GATE_ICONS = { pending: "circle-large-outline", passed: "pass", failed: "error" };

export function details(state: State | undefined): Child[] {
  const staged = state?.gates.length ? [heading("Gates for the next goal"), gateList(state.gates, {})] : [];
  const none = el("p", "muted", "There is no goal yet. Its gates, doubts and timeline will stand here.");
  const goal = state?.draft ? draftCard(state.draft) : state?.goal ? goalCard(state, state.goal) : [none];
  return [...goal, ...staged, ...(state ? background(state) : [])];
}

function goalCard(state: State, goal: Goal): Child[] {
  const isDone = goal.status === "done";
  const ofGoal = { goalId: goal.id };
  const tokens = compact.format(goal.usage.inputTokens + goal.usage.outputTokens);
  const cost = goal.usage.cost ? ` · ${dollars.format(goal.usage.cost)}` : "";
  const criteria = goal.criteria.filter((criterion) => criterion.kind !== "goal");
  return [
    el("div", "goal-text reason", ...withCode(goal.text)),
    el("p", "muted", `${tokens} tokens${cost}`),
    ...budget(goal),
    goal.metric && el("p", "", `Metric: ${metricLine(goal.metric)} `, button("link", "Plot", command("goals.plot", { name: goal.name }))),
    goal.status !== "active" && !goal.stale && goal.reason.length > SHOWN_IN_HEADER && el("div", "muted reason", ...withCode(goal.reason)),
    ...proof(goal),
    ...protection(goal),
    criteria.length > 0 && heading("Criteria"),
    el("ul", "plain", ...criteria.map((criterion) => criterionRow(criterion, goal))),
    heading("Gates", !isDone && button("tool", "Add Gate", command("goal.gate.add"), "add")),
    goal.gates.length ? gateList(goal.gates, isDone ? undefined : ofGoal) : el("p", "muted", "None, so only the judge decides."),
    ...timeline(state.checkpoints, goal.id),
    el("div", "actions", button("secondary", "Clear Goal", command("goal.clear", ofGoal))),
  ];
}

function draftCard(draft: Draft): Child[] {
  return [
    el("div", "reason", ...withCode(draft.text)),
    heading("Gates"),
    el("ul", "plain", ...draft.gates.map((gate) => el("li", "", el("code", "", gate)))),
    el("p", "muted", "Nothing has run."),
  ];
}

function criterionRow({ id, text }: Criterion, { status, stale, verdict }: Goal): HTMLElement {
  const mark = verdict?.unmet.includes(id)
    ? icon("error", "Unmet")
    : status === "done" && !stale
      ? icon("pass", "Met")
      : icon("circle-large-outline", "Open");
  const row = el("li", "row top", mark, el("span", "grow", text), el("span", "muted", id));
  return Object.assign(row, { title: verdict?.evidence[id] ?? "" });
}

/** `owner` names the goal from which one can be removed. */
function gateList(gates: Gate[], owner: object | undefined): HTMLElement {
  const rows = gates.map((gate, index) =>
    el(
      "li",
      "row top item gate",
      icon(GATE_ICONS[gate.status], gate.status),
      el("div", "grow", el("code", "", gate.command), el("div", "muted outcome", gateOutcome(gate))),
      gate.outputFile && button("tool", "Show Output", { kind: "open", path: gate.outputFile, line: 1 }, "output"),
      owner && button("tool", "Remove Gate", command("goal.gate.remove", { ...owner, number: index + 1, command: gate.command }), "trash"),
    ),
  );
  return el("ul", "plain", ...rows);
}
