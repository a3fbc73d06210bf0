/** The input boxes and quick picks that fill in a command's parameters. Each gives undefined if cancelled. */

import * as vscode from "vscode";
import { asText } from "./notices";
import type { Attempt, Checkpoint, Gate, GateSpec, Job, Setup, State } from "./protocol";
import { headline } from "./words";

const MODES = [
  { label: "ask", description: "Approve every write and shell command" },
  { label: "edits", description: "Approve shell commands, and files outside the workspace" },
  { label: "auto", description: "Approve nothing: commands run as you, with no sandbox" },
] as const;

const LIMITS = [
  { key: "maxTokens", label: "Tokens", description: "In and out, like 500k" },
  { key: "maxCost", label: "Cost", description: "In US dollars, like 5" },
  { key: "maxTime", label: "Time", description: "Like 2h" },
];
const TURNS = { key: "maxTurns", label: "Turns", description: "Like 40" };

const typed: [string, string][] = [];
const refused = new Map<string, string>();

export async function askText(title: string, placeHolder: string, about?: string, value?: string): Promise<string | undefined> {
  const prompt = about && asText(withoutIcons(headline(about, 600)));
  const text = await vscode.window.showInputBox({ title, placeHolder, prompt, value: value ?? refused.get(title), ignoreFocusOut: true });
  refused.delete(title);
  if (text?.trim()) {
    typed.push([title, text]);
  }
  return text?.trim() ? text : undefined;
}

/** If the command fails, what was typed for it is offered again the next time. */
export async function keepingTyped(command: () => Promise<unknown>): Promise<void> {
  const before = typed.length;
  try {
    await command();
  } catch (error) {
    typed.slice(before).forEach(([title, text]) => refused.set(title, text));
    throw error;
  }
}

export async function confirm(question: string, detail: string, yes: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, yes)) === yes;
}

export async function askFolder(): Promise<string | undefined> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const folder = folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0];
  return folder?.uri.fsPath;
}

export async function askMode(current: State["mode"]): Promise<State["mode"] | undefined> {
  return (await pickFrom(MODES, `Mode (now ${current})`, current))?.label;
}

export async function askUnattendedMode(): Promise<"edits" | "auto" | undefined> {
  const modes = [
    { label: "edits", description: "It may edit files. Shell commands are refused, except those that you allow in config.toml" },
    { label: "auto", description: "It may also run commands, as you" },
  ] as const;
  return (await vscode.window.showQuickPick(modes, { title: "Nobody is there to approve. What may the worker do?" }))?.label;
}

export async function askAttempt(title: string, attempts: Attempt[]): Promise<string | undefined> {
  if (attempts.length === 0) {
    throw new Error("No attempt is ready for that yet.");
  }
  const items = attempts.map(({ name, model, status }) => ({ name, label: withoutIcons(name), description: withoutIcons(`${status} · ${model}`) }));
  return (await vscode.window.showQuickPick(items, { title }))?.name;
}

/** The present choice is the one that Enter takes. */
function pickFrom<Item extends vscode.QuickPickItem>(items: readonly Item[], title: string, current: string): Promise<Item | undefined> {
  const picker = Object.assign(vscode.window.createQuickPick<Item>(), { title, items });
  picker.activeItems = items.filter(({ label }) => label === current);
  picker.show();
  return new Promise<Item | undefined>((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0]));
    picker.onDidHide(() => resolve(undefined));
  }).finally(() => picker.dispose());
}

export async function askEffort(current: State["effort"]): Promise<string | undefined> {
  const levels: (State["effort"] | "default")[] = ["default", "none", "minimal", "low", "medium", "high", "xhigh", "max"];
  const now = current ?? "default";
  return (await pickFrom(levels.map((level) => ({ label: String(level) })), `Effort (now ${now})`, now))?.label;
}

/** From 1, as the commands count. */
export async function askNumber(noun: string, labels: string[]): Promise<number | undefined> {
  if (labels.length === 0) {
    throw new Error(`There is no ${noun} to remove.`);
  }
  const items = labels.map((label, index) => ({ label: withoutIcons(label), number: index + 1 }));
  return (await vscode.window.showQuickPick(items, { title: `Remove which ${noun}?` }))?.number;
}

export async function askJob(jobs: Job[]): Promise<string | undefined> {
  if (jobs.length === 0) {
    throw new Error("There is no such job. The worker starts jobs when it runs a command in the background.");
  }
  const items = jobs.map(({ id, command, status }) => ({ id, label: withoutIcons(command), description: status }));
  return (await vscode.window.showQuickPick(items.reverse(), { title: "Which job?" }))?.id;
}

export async function askCheckpoint(title: string, checkpoints: Checkpoint[]): Promise<number | undefined> {
  if (checkpoints.length === 0) {
    throw new Error("There is no such checkpoint. A goal takes one as it starts, and one after each turn.");
  }
  const items = checkpoints.map(({ number, label, outcome }) => ({ number, label, description: withoutIcons(outcome) }));
  return (await vscode.window.showQuickPick(items.reverse(), { title }))?.number;
}

export async function askBudget(withTurns = false): Promise<Record<string, string> | undefined> {
  const limit = await vscode.window.showQuickPick(withTurns ? [...LIMITS, TURNS] : LIMITS, { title: "Limit what?" });
  const typed = limit && (await askText(`Budget: ${limit.label}`, limit.description));
  return limit && typed ? { [limit.key]: typed } : undefined;
}

export async function askGoalFile(): Promise<string | undefined> {
  const files = await vscode.window.showOpenDialog({ title: "Set Goal from File", openLabel: "Set Goal" });
  return files?.[0]?.fsPath;
}

export async function askGoalGates(setup: Setup, staged: Gate[], chosen: GateSpec[]): Promise<GateSpec[] | undefined> {
  const included = [...setup.fileGates, ...staged.map((gate) => gate.command)];
  const now = chosen.map(({ command }) => command);
  const offered = [...new Set([...now, ...setup.suggestedGates])].filter((command) => !included.includes(command));
  const other = { command: "", label: "Another command…", picked: offered.length + included.length === 0 };
  const items = [...offered.map((command) => ({ command, label: withoutIcons(command), picked: now.includes(command) })), other];
  const picked = await vscode.window.showQuickPick(items, {
    title: "Gates: commands that must pass before the goal is done",
    placeHolder: included.length ? `Already included: ${included.join(", ")}` : "With none, only the judge decides",
    canPickMany: true,
    ignoreFocusOut: true,
  });
  const gates = picked?.filter((item) => item !== other).map(({ command }) => ({ command }));
  if (!gates || !picked?.includes(other)) {
    return gates;
  }
  const typed = await vscode.window.showInputBox({
    title: "Gate",
    placeHolder: "A shell command that must exit with 0. Leave it empty for none",
    ignoreFocusOut: true,
  });
  return typed === undefined ? undefined : [...gates, ...(typed.trim() ? [{ command: typed }] : [])];
}

/** One of the suggestions, or whatever is typed, options included. */
export function askGate(setup: Setup): Promise<string | undefined> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { command: string }>();
  const offer = (typed: string) => {
    const commands = new Set([typed.trim(), ...setup.suggestedGates].filter(Boolean));
    picker.items = [...commands].map((command) => ({
      command,
      label: withoutIcons(command),
      alwaysShow: command === typed.trim(),
    }));
  };
  picker.title = "Add Gate";
  picker.placeholder = "A shell command that must exit with 0, such as: --timeout 10m make test";
  picker.ignoreFocusOut = true;
  picker.onDidChangeValue(offer);
  offer("");
  picker.show();
  return new Promise<string | undefined>((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.command ?? (picker.value.trim() || undefined)));
    picker.onDidHide(() => resolve(undefined));
  }).finally(() => picker.dispose());
}

/** Labels show `$(name)` as an icon, and shell commands hold such text. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}
