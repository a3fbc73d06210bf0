/** Wording that the status bar and the sidebar share. */

import type { Doubt, Gate, Goal, Job, Metric, State } from "./protocol";

export function headline(text: string, width: number): string {
  const flat = text.trim().replace(/\s+/g, " ");
  return flat.length > width ? `${flat.slice(0, width - 1)}…` : flat;
}

export function gateOutcome(gate: Gate): string {
  if (gate.status === "pending") {
    return "not run yet";
  }
  const time = gate.replayed ? "replayed" : `${gate.seconds.toFixed(1)}s`;
  const attempt = gate.attempts ? ` · attempt ${gate.attempts} of ${gate.retries + 1}` : "";
  const outcome = gate.status === "passed" ? time : `${gate.error ?? `exit ${gate.exitCode}`} · ${time}${attempt}`;
  // Events that an earlier version stored lack these fields.
  const { isFromBaseline, flaky, excused = [] }: Partial<Gate> = gate;
  const notes = [isFromBaseline && "before any work", flaky && "flaky", excused.length && `${excused.length} excused`];
  return [outcome, ...notes].filter(Boolean).join(" · ");
}

/** The one kind of wait that needs the user. */
export function awaitsSave(goal: Goal | null | undefined): boolean {
  return goal?.status === "waiting" && goal.wait?.kind === "save";
}

export function jobOutcome({ status, error, exitCode, kind, service }: Job): string {
  if (status !== "exited") {
    return status === "running" && service ? "service" : status;
  }
  return error ?? (kind === "delegation" ? "finished" : `exit ${exitCode}`);
}

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
export const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });

export function counted(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function gateTally({ gates }: Goal): string {
  return gates.length ? `${gates.filter((gate) => gate.status === "passed").length}/${gates.length} gates` : "";
}

export function doubtStanding({ excusedBy, excuse }: Doubt): string {
  const judges = `${excusedBy ? "Excused by the judge" : "The judge would excuse it"}: ${excuse ?? ""}`;
  return excusedBy === "user" ? "Excused by you." : excuse ? judges : "";
}

export function metricLine({ baseline, best, target }: Metric): string {
  return baseline === null ? "not measured yet" : `${number.format(best ?? baseline)}, target ${number.format(target ?? 0)}`;
}

/** A codicon's name and a few words. */
export interface Label {
  icon: string;
  text: string;
}

export const STANDINGS: Record<Goal["standing"], Label> = {
  queued: { icon: "list-ordered", text: "Queued" },
  active: { icon: "target", text: "Active" },
  waiting: { icon: "watch", text: "Waiting" },
  paused: { icon: "debug-pause", text: "Paused" },
  blocked: { icon: "question", text: "Needs you" },
  done: { icon: "pass-filled", text: "Done" },
  stale: { icon: "history", text: "Done, but stale" },
  refused: { icon: "warning", text: "Could not land" },
  landed: { icon: "git-merge", text: "Landed" },
  dropped: { icon: "trash", text: "Dropped" },
};

/** A turn that is not the goal's never hides where the goal stands. */
export function standing({ approval, busy, goal }: State): Label | undefined {
  if (approval) {
    return { icon: "bell-dot", text: "Needs approval" };
  }
  if (busy && (!goal || goal.status === "active")) {
    return { icon: "loading~spin", text: "Working" };
  }
  return goal ? STANDINGS[goal.standing] : undefined;
}

const ofGoal = ({ id }: Goal) => ({ goalId: id });
const byName = ({ name, id }: Goal) => ({ name: name || id });

/** The button for each next step of a session's goal. */
export const NEXT_STEPS: Partial<Record<Goal["actions"][number], { label: string; command: string; params: (goal: Goal) => object }>> = {
  pause: { label: "Pause", command: "goal.pause", params: ofGoal },
  resume: { label: "Resume", command: "goal.resume", params: ofGoal },
  run: { label: "Resume", command: "goal.resume", params: ofGoal },
  reply: { label: "Answer", command: "goals.reply", params: byName },
  review: { label: "Review", command: "goals.review", params: byName },
  exam: { label: "See the Exam", command: "goals.exam", params: byName },
  protection: { label: "See the Changes", command: "goal.protect.accept", params: ofGoal },
};
