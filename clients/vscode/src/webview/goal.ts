/** The card at the top: the goal, its criteria and gates, and its controls. */

import type { Criterion, Draft, Gate, Goal, State } from "../protocol";
import { gateOutcome, headline, standing } from "../words";
import { background } from "./background";
import { button, command, el, fill, heading, icon } from "./dom";
import type { Child } from "./dom";
import { budget, compact, dollars, proof, protection, timeline } from "./oversight";

const STALE = "Files have changed since it was judged. Resume it to have them checked and judged again.";
const GATE_ICONS = { pending: "circle-large-outline", passed: "pass", failed: "error" };

export class GoalCard {
  readonly element = Object.assign(el("section", "goal"), { ariaLabel: "Goal" });

  render(state: State | undefined, problem: string | undefined): void {
    const focused = this.element.contains(document.activeElement) && document.activeElement?.ariaLabel;
    fill(this.element, ...(problem ? disconnected(problem) : [...content(state), ...(state ? background(state) : [])]));
    if (focused) {
      const buttons = [...this.element.querySelectorAll("button")];
      (buttons.find(({ ariaLabel }) => ariaLabel === focused) ?? buttons[0])?.focus();
    }
  }
}

function disconnected(problem: string): Child[] {
  return [el("p", "", problem), button("primary wide", "Reconnect", command("reconnect"))];
}

function content(state: State | undefined): Child[] {
  const staged = state?.gates.length ? [heading("Gates for the next goal"), gateList(state.gates, true)] : [];
  if (state?.draft) {
    return draftCard(state.draft);
  }
  if (state?.goal) {
    return [...goalCard(state, state.goal), ...staged];
  }
  return [
    el("p", "", "Set a goal, and Goalgate works until your checks pass and an independent judge agrees."),
    button("primary wide", "Set Goal", command("goal.set")),
    ...staged,
  ];
}

function goalCard(state: State, goal: Goal): Child[] {
  const now = standing(state);
  const isGoing = goal.status === "active" || goal.status === "waiting";
  const isDone = goal.status === "done";
  const tokens = compact.format(goal.usage.inputTokens + goal.usage.outputTokens);
  const cost = goal.usage.cost ? ` · ${dollars.format(goal.usage.cost)}` : "";
  const criteria = goal.criteria.filter((criterion) => criterion.kind !== "goal");
  return [
    el(
      "header",
      "row",
      now && icon(now.icon),
      Object.assign(el("strong", "grow", now?.text), { role: "status" }),
      isGoing && button("tool", "Pause Goal", command("goal.pause"), "debug-pause"),
      !isGoing && (!isDone || goal.stale) && button("tool", "Resume Goal", command("goal.resume"), "debug-continue"),
      state.busy && button("tool", "Stop", command("stop"), "debug-stop"),
      !state.busy && button("tool", "Clear Goal", command("goal.clear"), "close"),
    ),
    Object.assign(el("p", "goal-text", goal.text), { title: goal.text }),
    el("p", "muted", `Turn ${goal.turns} of ${goal.turns + goal.turnsLeft} · ${tokens} tokens${cost}`),
    ...budget(goal),
    goal.status !== "active" && el("p", "muted reason", goal.stale ? STALE : goal.reason),
    ...state.queued.map((text) => el("p", "muted reason", `Waiting for the worker: ${headline(text, 200)}`)),
    criteria.length > 0 && heading("Criteria"),
    el("ul", "plain", ...criteria.map((criterion) => criterionRow(criterion, goal))),
    heading("Gates", !isDone && button("tool", "Add Gate", command("goal.gate.add"), "add")),
    goal.gates.length ? gateList(goal.gates, !isDone) : el("p", "muted", "None, so only the judge decides."),
    ...proof(goal),
    ...protection(goal),
    ...timeline(state.checkpoints),
  ];
}

function draftCard(draft: Draft): Child[] {
  return [
    el("header", "row", icon("edit"), el("strong", "", "Draft"), el("span", "muted", "Nothing has run")),
    el("p", "reason", draft.text),
    heading("Gates"),
    el("ul", "plain", ...draft.gates.map((gate) => el("li", "", el("code", "", gate)))),
    el("div", "actions", button("primary", "Accept and Start", command("goal.accept"))),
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

function gateList(gates: Gate[], removable: boolean): HTMLElement {
  const rows = gates.map((gate, index) =>
    el(
      "li",
      "row top item gate",
      icon(GATE_ICONS[gate.status], gate.status),
      el("div", "grow", el("code", "", gate.command), el("div", "muted outcome", gateOutcome(gate))),
      gate.outputFile && button("tool", "Show Output", { kind: "open", path: gate.outputFile, line: 1 }, "output"),
      removable && button("tool", "Remove Gate", command("goal.gate.remove", { number: index + 1 }), "trash"),
    ),
  );
  return el("ul", "plain", ...rows);
}
