/** The keys by which package.json shows only the commands that can act now. */

import * as vscode from "vscode";
import type { Project } from "./project";
import type { Server } from "./server";
import type { Sessions } from "./sessions";

export function keepContextKeys(server: Server, sessions: Sessions, project: Project): vscode.Disposable {
  const told = new Map<string, boolean>();
  const update = () => {
    const state = sessions.current?.state;
    const goal = state?.goal;
    const open = goal?.status === "done" ? undefined : goal;
    const some = (action: string) => project.goals.some(({ actions }) => (actions as string[]).includes(action));
    const keys = {
      disconnected: server.problem,
      session: state,
      busy: state?.busy,
      approval: state?.approval,
      draft: state?.draft,
      detached: state?.detached,
      goal,
      openGoal: open,
      going: goal?.actions.includes("pause"),
      resumable: goal?.actions.includes("resume"),
      waiting: goal?.status === "waiting",
      gates: (open ?? state)?.gates.length,
      subgoals: open?.subgoals.length,
      protects: open?.protect.length,
      tampered: open?.tampered.length,
      budget: Object.values(open?.budget ?? {}).some(Boolean),
      checkpoints: (state?.checkpoints.length ?? 0) > 1,
      heartbeat: state?.heartbeat,
      beating: state?.heartbeat?.status === "active",
      jobs: state?.jobs.length,
      runningJobs: state?.jobs.some(({ status }) => status === "running"),
      ...Object.fromEntries(["review", "reply", "accept", "exam", "run", "land", "rework", "drop"].map((action) => [`can.${action}`, some(action)])),
      "can.resume": project.goals.some(({ branch, actions }) => branch && actions.includes("resume")),
      "can.stop": project.goals.some(({ branch, actions }) => branch && actions.includes("pause")),
      "can.open": project.goals.some(({ worktree }) => worktree),
      "can.plot": project.goals.some(({ metric }) => metric),
      "can.compare": project.goals.some(({ attempts, landed }) => attempts.length && !landed),
    };
    for (const [key, value] of Object.entries(keys).filter(([name, now]) => told.get(name) !== Boolean(now))) {
      told.set(key, Boolean(value));
      void vscode.commands.executeCommand("setContext", `goalgate.${key}`, Boolean(value));
    }
  };
  return vscode.Disposable.from(
    server.changed.event(update),
    sessions.replaced.event(update),
    sessions.stateChanged.event(update),
    project.changed.event(update),
  );
}
