/** The parts of the goal's details that let it be left alone: budget, protected files and the timeline. */

import type { Checkpoint, Doubt, Goal } from "../protocol";
import { compact, counted, dollars, doubtStanding } from "../words";
import { button, command, el, heading, icon } from "./dom";
import type { Child } from "./dom";
import { withCode } from "./markdown";

const MOST_TAMPERED = 5;

export function budget({ budget: limits, usage, seconds }: Goal): Child[] {
  return [
    meter("Tokens", usage.inputTokens + usage.outputTokens, limits.maxTokens, (count) => compact.format(count)),
    meter("Cost", usage.cost, limits.maxCost, (cost) => dollars.format(cost)),
    meter("Time", seconds, limits.maxTime, (time) => (time < 60 ? `${Math.round(time)}s` : `${Math.round(time / 60)}m`)),
  ];
}

export function protection({ id: goalId, protect, tampered }: Goal): Child[] {
  const rest = tampered.length - MOST_TAMPERED;
  return [
    protect.length + tampered.length > 0 && heading("Protected"),
    protect.length > 0 && el("div", "row", icon("lock"), el("code", "grow", protect.map(({ glob }) => glob).join("  "))),
    ...tampered
      .slice(0, MOST_TAMPERED)
      .map(({ path, change }) => el("div", "row top tampered", icon("error"), el("code", "grow", path), el("span", "muted", change))),
    rest > 0 && el("div", "muted", `and ${rest} more`),
    tampered.length > 0 &&
      el(
        "div",
        "actions",
        button("secondary", "Show Diff", command("goal.protect.diff")),
        button("secondary", "Restore", command("goal.protect.restore", { goalId })),
        button("secondary", "Accept…", command("goal.protect.accept", { goalId })),
      ),
  ];
}

export function proof({ id, doubts, notes, status }: Goal): Child[] {
  return [
    doubts.length > 0 && heading("Doubts"),
    ...doubts.map((doubt) => doubtRow(doubt, doubt.excusedBy ? "check" : "warning", status !== "done" && !doubt.excusedBy && id)),
    notes.length > 0 && heading("Notes"),
    ...notes.map((note) => doubtRow(note, "info", false)),
  ];
}

/** `goalId` is that of the goal in which it can be accepted. */
function doubtRow(doubt: Doubt, mark: string, goalId: string | false): Child {
  const { id, text, path, line } = doubt;
  return el(
    "div",
    "row top doubt",
    icon(mark),
    el(
      "div",
      "grow",
      el("div", "", `${id} `, ...withCode(text)),
      !!path && button("link place", line ? `${path}:${line}` : path, { kind: "open", path, line: line ?? 1 }),
      el("div", "muted", doubtStanding(doubt)),
      goalId && el("div", "actions", button("secondary", `Accept ${id}`, command("goal.doubt.accept", { goalId, doubt: id }))),
    ),
  );
}

export function timeline(checkpoints: Checkpoint[], goalId: string): Child[] {
  return [
    heading("Timeline", button("tool", "Show Report", command("goal.report"), "markdown")),
    el("ul", "plain", ...checkpoints.map((checkpoint) => checkpointRow(checkpoint, goalId))),
  ];
}

function checkpointRow({ number, label, files, outcome }: Checkpoint, goalId: string): HTMLElement {
  return el(
    "li",
    "row top item checkpoint",
    icon("git-commit"),
    el("div", "grow", label, outcome && Object.assign(el("div", "muted outcome clipped", outcome), { title: outcome })),
    files > 0 && button("link", counted(files, "file"), command("goal.diff", { number })),
    button("tool", `Rewind to Checkpoint ${number}`, command("goal.rewind", { goalId, number }), "discard"),
  );
}

function meter(name: string, spent: number, limit: number | null, format: (amount: number) => string): Child {
  if (limit === null) {
    return undefined;
  }
  const bar = Object.assign(el("progress", "grow"), { max: limit, value: spent, ariaLabel: name });
  return el("div", "row budget", el("span", "muted", name), bar, el("span", "muted", `${format(spent)} of ${format(limit)}`));
}
