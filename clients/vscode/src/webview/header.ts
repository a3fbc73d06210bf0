/** What is always in view: where the goal stands, its next step, and the tabs. */

import { curesFor } from "../cures";
import type { Goal, State } from "../protocol";
import { gateTally, headline, NEXT_STEPS, standing } from "../words";
import { button, command, el, icon, redraw } from "./dom";
import type { Child } from "./dom";
import { withCode } from "./markdown";

const STALE = "Files have changed since it was judged. Resume it to have them checked and judged again.";

type Tab = "Chat" | "Details";

export class Header {
  private readonly summary = el("div", "summary");
  private readonly tally = el("span", "muted grow one-line tally");
  private readonly tabs: Record<Tab, HTMLButtonElement> = { Chat: this.tab("Chat"), Details: this.tab("Details") };
  readonly element = el(
    "header",
    "header",
    this.summary,
    el("div", "row", Object.assign(el("div", "tabs", ...Object.values(this.tabs)), { role: "tablist" }), this.tally),
  );

  constructor(private readonly panels: Record<Tab, HTMLElement>) {
    this.showTab("Chat");
  }

  showTab(wanted: Tab): void {
    for (const name of ["Chat", "Details"] as const) {
      this.panels[name].hidden = name !== wanted;
      this.tabs[name].ariaSelected = String(name === wanted);
    }
  }

  render(state: State | undefined, problem: string | undefined): void {
    redraw(this.summary, ...(problem ? disconnected(problem) : summary(state)));
    this.tally.textContent = this.tally.title = state && !problem ? tally(state) : "";
  }

  private tab(name: Tab): HTMLButtonElement {
    return Object.assign(el("button", "tab", name), { role: "tab", onclick: () => this.showTab(name) });
  }
}

function firstRow(mark: string, text: string, action: Child): HTMLElement {
  return el("div", "row first", icon(mark), Object.assign(el("strong", "grow", text), { role: "status" }), action);
}

function disconnected(problem: string): Child[] {
  return [firstRow("debug-disconnect", "Not connected", button("primary", "Reconnect", command("reconnect"))), el("p", "muted", problem)];
}

function summary(state: State | undefined): Child[] {
  const now = state && standing(state);
  if (state?.draft) {
    const { draft } = state;
    const accept = button("primary", "Accept and Start", command("goal.accept", { shown: draft }));
    return [firstRow("edit", "Draft", accept), goalText(draft.text), ...draft.gates.map((gate) => el("pre", "", gate))];
  }
  if (!state?.goal || !now) {
    return [firstRow(now?.icon ?? "target", now?.text ?? "No goal", button("primary", "Set Goal", command("goal.set")))];
  }
  const { goal } = state;
  const reason = goal.stale ? STALE : (goal.question ?? goal.reason);
  return [
    firstRow(now.icon, now.text, nextStep(goal)),
    goalText(goal.text),
    goal.status !== "active" && Object.assign(el("div", "muted reason clamped", ...withCode(reason)), { title: reason }),
    goal.status === "paused" && cures(goal),
  ];
}

function nextStep(goal: Goal): Child {
  const [action] = goal.actions;
  const step = action && NEXT_STEPS[action];
  return step && button(action === "pause" ? "secondary" : "primary", step.label, command(step.command, step.params(goal)));
}

function cures({ reason }: Goal): Child {
  const others = curesFor(reason).filter(({ name }) => !["goal.resume", "goal.clear"].includes(name));
  return others.length > 0 && el("div", "cures", ...others.map(({ title, name, params }) => button("link", title, command(name, params))));
}

function goalText(text: string): HTMLElement {
  return Object.assign(el("div", "one-line", headline(text.split("```")[0] || text, 300)), { title: text });
}

function tally({ goal, gates, heartbeat, jobs }: State): string {
  const running = jobs.filter(({ status }) => status === "running").length;
  const parts = [
    goal && `Turn ${goal.turns} of ${goal.turns + goal.turnsLeft}`,
    goal ? gateTally(goal) : gates.length && `${gates.length} staged`,
    running && `${running} running`,
    heartbeat?.status === "active" && "heartbeat",
  ];
  return parts.filter(Boolean).join(" · ");
}
