/** Wording that the status bar and the sidebar share. */

import type { Gate, Goal, Job, State } from "./protocol";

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

/** A codicon's name and a few words. */
export function standing({ approval, busy, goal }: State): { icon: string; text: string } | undefined {
  if (approval) {
    return { icon: "bell-dot", text: "Needs approval" };
  }
  if (busy) {
    return { icon: "loading~spin", text: "Working" };
  }
  if (goal?.stale) {
    return { icon: "history", text: "Done, but stale" };
  }
  const byStatus = {
    queued: { icon: "list-ordered", text: "Queued" },
    active: { icon: "target", text: "Active" },
    waiting: { icon: "watch", text: "Waiting" },
    paused: { icon: "debug-pause", text: "Paused" },
    blocked: { icon: "question", text: "Needs you" },
    done: { icon: "pass-filled", text: "Done" },
  };
  return goal ? byStatus[goal.status] : undefined;
}
