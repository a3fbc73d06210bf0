/** Wording that the status bar and the sidebar share. */

import type { Gate, State } from "./protocol";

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
  return gate.status === "passed" ? time : `${gate.error ?? `exit ${gate.exitCode}`} · ${time}${attempt}`;
}

/** A codicon's name and a few words. */
export function standing({ approval, busy, goal }: State): { icon: string; text: string } | undefined {
  if (approval) {
    return { icon: "bell-dot", text: "Needs approval" };
  }
  if (busy) {
    return { icon: "loading~spin", text: "Working" };
  }
  const byStatus = {
    active: { icon: "target", text: "Active" },
    waiting: { icon: "watch", text: "Waiting" },
    paused: { icon: "debug-pause", text: "Paused" },
    blocked: { icon: "question", text: "Needs you" },
    done: { icon: "pass-filled", text: "Done" },
  };
  return goal ? byStatus[goal.status] : undefined;
}
