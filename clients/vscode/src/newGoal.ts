/** Set Goal: the text, and then one list in which Enter starts it and any default can be changed. */

import * as vscode from "vscode";
import { runQueue } from "./goalCommands";
import { asText } from "./notices";
import type { Parts } from "./parts";
import type { Budget, GateSpec, Setup, State } from "./protocol";
import * as ask from "./questions";
import { request } from "./requests";
import { compact, counted, dollars } from "./words";

const PLACES = {
  here: { label: "In this folder", description: "Its edits appear as you watch", start: "Start" },
  worktree: { label: "In a worktree, now", description: "On a branch of its own, while you keep working", start: "Start" },
  queue: { label: "In a worktree, later", description: "It waits until you run the queue", start: "Add to the Queue" },
};
type Place = keyof typeof PLACES;

interface Plan {
  text: string;
  gates: GateSpec[];
  place: Place;
  mode: State["mode"];
  attempts: number;
  budget: Record<string, string>;
}

interface Row extends vscode.QuickPickItem {
  change?: () => Promise<Partial<Plan> | undefined>;
}

let unsent = ""; // a goal that was refused or cancelled is offered again

export async function setGoal(parts: Parts, wanted: Place): Promise<void> {
  const { sessions, models } = parts;
  const cwd = sessions.requireFolder();
  const setup = await models.require();
  const text = setup && (await ask.askText("Set Goal", "What should be true when the work is done?", undefined, unsent));
  if (!setup || !text) {
    return;
  }
  const { state } = await sessions.ensure();
  const isTaken = state.goal !== null && state.goal.status !== "done";
  const hasGates = setup.fileGates.length + state.gates.length > 0;
  const gates = setup.suggestedGates.slice(0, hasGates ? 0 : 1).map((command) => ({ command }));
  const place = wanted === "here" && isTaken ? "worktree" : wanted;
  const plan: Plan = { text, gates, place, mode: state.mode, attempts: 1, budget: {} };
  for (;;) {
    unsent = plan.text;
    const picked = await vscode.window.showQuickPick(rows(plan, setup, state, isTaken), { title: "Start the Goal", ignoreFocusOut: true });
    if (!picked) {
      return;
    }
    if (picked.change) {
      Object.assign(plan, await picked.change());
    } else if (await hasUnattendedMode(plan)) {
      await sessions.select(cwd);
      return start(parts, plan, state);
    }
  }
}

function rows(plan: Plan, setup: Setup, state: State, isTaken: boolean): Row[] {
  const gates = [...setup.fileGates, ...[...state.gates, ...plan.gates].map(({ command }) => command)];
  const places = Object.entries(PLACES).flatMap(([place, words]) => (place === "here" && isTaken ? [] : [{ ...words, place: place as Place }]));
  const row = (icon: string, label: string, value: string, change: Row["change"]) => ({
    label: `$(${icon}) ${label}`,
    description: ask.withoutIcons(value),
    change,
  });
  const attempts = row("layers", "Attempts", String(plan.attempts), async () => {
    const picked = await vscode.window.showQuickPick(["1", "2", "3", "5"], { title: "How many attempts? The best one that is done wins" });
    return picked ? { attempts: Number(picked) } : undefined;
  });
  return [
    { label: `$(play) ${PLACES[plan.place].start}` },
    { label: "Or change", kind: vscode.QuickPickItemKind.Separator },
    row("target", "Goal", plan.text, async () => ({ text: (await ask.askText("Set Goal", "", undefined, plan.text)) ?? plan.text })),
    row("beaker", "Gates", gates.join(", ") || "None, so only the judge decides", async () => ({
      gates: (await ask.askGoalGates(setup, state.gates, plan.gates)) ?? plan.gates,
    })),
    row("folder", "Where", PLACES[plan.place].label, async () => ({
      place: (await vscode.window.showQuickPick(places, { title: "Where should it work?" }))?.place ?? plan.place,
    })),
    row("dashboard", "Budget", budgetWords(plan, setup), async () => ({ budget: { ...plan.budget, ...(await ask.askBudget(true)) } })),
    ...(plan.place === "here" ? [] : [attempts]),
  ];
}

function budgetWords({ budget }: Plan, setup: Setup): string {
  const usual: Budget = setup.budget;
  const limits = [
    budget.maxTurns ? `${budget.maxTurns} turns` : counted(setup.maxTurns, "turn"),
    budget.maxTokens ? `${budget.maxTokens} tokens` : usual.maxTokens && `${compact.format(usual.maxTokens)} tokens`,
    budget.maxCost ? `$${budget.maxCost.replace("$", "")}` : usual.maxCost && dollars.format(usual.maxCost),
    budget.maxTime ?? (usual.maxTime && `${Math.round(usual.maxTime / 60)}m`),
  ];
  return limits.filter(Boolean).join(", ");
}

async function hasUnattendedMode(plan: Plan): Promise<boolean> {
  if (plan.place !== "here" && plan.mode === "ask") {
    plan.mode = (await ask.askUnattendedMode()) ?? "ask";
  }
  return plan.place === "here" || plan.mode !== "ask";
}

async function start(parts: Parts, { text, gates, place, mode, attempts, budget }: Plan, state: State): Promise<void> {
  const { server, sessions, sidebar } = parts;
  if (place === "here") {
    const begun = sessions.stateChanged.event(({ session }) => (unsent = session.state.goal?.text === text.trim() ? "" : unsent));
    await sidebar.show(false);
    return request(parts, (sessionId) => server.call("goalgate/goal/set", { text, gates, ...budget, sessionId }), () => false).finally(
      () => void begun.dispose(),
    );
  }
  const added = await server.callGoals("goalgate/goals/add", { text, gates, stagedIn: state.sessionId, mode, attempts, ...budget, cwd: state.cwd });
  unsent = "";
  const [, ...remarks] = added.text.split("\n");
  if (remarks.length > 0) {
    void vscode.window.showWarningMessage(asText(remarks.join(" ").replace(/ --include-changes takes.*/, "")));
  }
  await vscode.commands.executeCommand("goalgate.goals.focus", { preserveFocus: true });
  await (place === "worktree" && runQueue(parts, added.goals[0]?.name));
}
