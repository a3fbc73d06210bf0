/** The parts of the goal's card that let it be left alone: budget, protected files and the timeline. */

import type { Checkpoint, Doubt, Goal } from "../protocol";
import { button, command, el, heading, icon } from "./dom";
import type { Child } from "./dom";

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const MOST_TAMPERED = 5;

export function budget({ budget: limits, usage, seconds }: Goal): Child[] {
  return [
    meter("Tokens", usage.inputTokens + usage.outputTokens, limits.maxTokens, (count) => compact.format(count)),
    meter("Cost", usage.cost, limits.maxCost, (cost) => dollars.format(cost)),
    meter("Time", seconds, limits.maxTime, (time) => (time < 60 ? `${Math.round(time)}s` : `${Math.round(time / 60)}m`)),
  ];
}

export function protection({ protect, tampered }: Goal): Child[] {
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
        button("secondary", "Restore", command("goal.protect.restore")),
        button("secondary", "Accept", command("goal.protect.accept")),
      ),
  ];
}

export function proof({ doubts, notes, status }: Goal): Child[] {
  return [
    doubts.length > 0 && heading("Doubts"),
    ...doubts.map((doubt) => doubtRow(doubt, doubt.excusedBy ? "check" : "warning", status !== "done" && !doubt.excusedBy)),
    notes.length > 0 && heading("Notes"),
    ...notes.map((note) => doubtRow(note, "info", false)),
  ];
}

function doubtRow({ id, text, path, line, excusedBy, excuse }: Doubt, mark: string, isOpen: boolean): Child {
  const judges = `${excusedBy ? "Excused by the judge" : "The judge would excuse it"}: ${excuse ?? ""}`;
  const standing = excusedBy === "user" ? "Excused by you." : excuse ? judges : "";
  return el(
    "div",
    "row top",
    icon(mark),
    el(
      "div",
      "grow",
      el("div", "", `${id} ${text}`),
      !!path && el("code", "muted", line ? `${path}:${line}` : path),
      standing !== "" && el("div", "muted", standing),
      isOpen && el("div", "actions", button("secondary", `Accept ${id}`, command("goal.doubt.accept", { doubt: id }))),
    ),
  );
}

export function timeline(checkpoints: Checkpoint[]): Child[] {
  return [
    heading("Timeline", button("tool", "Show Report", command("goal.report"), "markdown")),
    el("ul", "plain", ...[...checkpoints].reverse().map(checkpointRow)),
  ];
}

function checkpointRow({ number, label, files, outcome }: Checkpoint): HTMLElement {
  return el(
    "li",
    "row top item checkpoint",
    icon("git-commit"),
    el("div", "grow", label, outcome && Object.assign(el("div", "muted outcome clipped", outcome), { title: outcome })),
    files > 0 && button("link", `${files} ${files === 1 ? "file" : "files"}`, command("goal.diff", { number })),
    button("tool", `Rewind to Checkpoint ${number}`, command("goal.rewind", { number }), "discard"),
  );
}

function meter(name: string, spent: number, limit: number | null, format: (amount: number) => string): Child {
  if (limit === null) {
    return undefined;
  }
  const bar = Object.assign(el("progress", "grow"), { max: limit, value: spent, ariaLabel: name });
  return el("div", "row budget", el("span", "muted", name), bar, el("span", "muted", `${format(spent)} of ${format(limit)}`));
}
