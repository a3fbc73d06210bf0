/** Fills in the parameters of the `goals` commands. Gives undefined if cancelled. */

import * as vscode from "vscode";
import type { GoalsAnswer, State } from "./protocol";
import * as ask from "./questions";
import type { Server } from "./server";

export async function askGoals(server: Server, state: State, verb: string): Promise<Record<string, unknown> | undefined> {
  if (["list", "run", "step"].includes(verb)) {
    return {};
  }
  if (verb === "add" || verb === "start") {
    const text = await ask.askText("Goal in a Worktree", "What should be true when the work is done?");
    const gates = text && (await ask.askGoalGates(await server.call("goalgate/workspace/inspect", { cwd: state.cwd }), []));
    return gates ? { text, gates } : undefined;
  }
  // With no session, the answer holds the goals themselves.
  const { goals } = (await server.call("goalgate/goals/list", { cwd: state.cwd } as never)) as unknown as GoalsAnswer;
  if (goals.length === 0) {
    throw new Error("This project has no goal yet. Run Goalgate: Queue a Goal first.");
  }
  const items = goals.map(({ name, status, question, text }) => ({
    name,
    label: ask.withoutIcons(name),
    description: status,
    detail: ask.withoutIcons(question ?? text),
  }));
  const name = (await vscode.window.showQuickPick(items, { title: "Which goal?" }))?.name;
  if (!name || verb !== "reply") {
    return name ? { name } : undefined;
  }
  const text = await ask.askText(`Answer ${name}`, "Your answer, or what the worker should change");
  return text ? { name, text } : undefined;
}
