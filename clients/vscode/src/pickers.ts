/** Pickers over what the server stores: sessions, memory and skills. */

import * as vscode from "vscode";
import type { LearnedFile, State } from "./protocol";
import { withoutIcons } from "./questions";
import type { Server } from "./server";

const AGES: [Intl.RelativeTimeFormatUnit, number][] = [["day", 86_400], ["hour", 3600], ["minute", 60]];

/** What is typed is searched for in the sessions' whole text. */
export function pickSession(server: Server, current: State, title: string): Promise<string | undefined> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { id: string }>();
  const search = async (query: string) => {
    const { sessions } = await server.call("goalgate/session/list", { cwd: current.cwd, query });
    if (query === picker.value) {
      picker.items = sessions.map(({ sessionId, title: label, goal, updatedAt }) => ({
        id: sessionId,
        label: withoutIcons(label || "(empty)"),
        description: [age(updatedAt), goal && `goal ${goal.stale ? "stale" : goal.status}`, sessionId === current.sessionId && "this one"]
          .filter(Boolean)
          .join(" · "),
        alwaysShow: true,
      }));
    }
  };
  Object.assign(picker, { title, placeholder: "Search what was said" });
  picker.onDidChangeValue((query) => search(query).catch(() => undefined));
  picker.show();
  return new Promise<string | undefined>((resolve, reject) => {
    search("").catch(reject);
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.id));
    picker.onDidHide(() => resolve(undefined));
  }).finally(() => picker.dispose());
}

export async function pickLearned(server: Server, cwd: string, kind: LearnedFile["kind"]): Promise<LearnedFile | undefined> {
  const { files } = await server.call("goalgate/workspace/learned", { cwd });
  const items = files
    .filter((file) => file.kind === kind)
    .map((file) => ({ file, label: withoutIcons(file.name), detail: withoutIcons(file.description) }));
  if (items.length === 0) {
    throw new Error("There are no skills yet. Goalgate: Refine saves them, and .agents/skills can hold your own.");
  }
  return (await vscode.window.showQuickPick(items, { title: `Which ${kind}?`, matchOnDetail: true }))?.file;
}

/** From 1, as `/memory` counts. */
export async function pickFact(server: Server, cwd: string): Promise<number | undefined> {
  const listFacts = async () => (await server.call("goalgate/workspace/learned", { cwd })).facts;
  const items = (await listFacts()).map((fact) => ({ fact, label: withoutIcons(fact) }));
  if (items.length === 0) {
    throw new Error("Nothing is remembered yet.");
  }
  const picked = await vscode.window.showQuickPick(items, { title: "Forget which fact?" });
  // The worker may have remembered another meanwhile, which moves the numbers.
  return (picked && (await listFacts()).indexOf(picked.fact) + 1) || undefined;
}

export async function openLearned(server: Server, cwd: string, kind: LearnedFile["kind"]): Promise<void> {
  const picked = await pickLearned(server, cwd, kind);
  if (picked) {
    const file = vscode.Uri.file(picked.path);
    const creation = new vscode.WorkspaceEdit();
    creation.createFile(file, { ignoreIfExists: true });
    await vscode.workspace.applyEdit(creation);
    await vscode.window.showTextDocument(file);
  }
}

function age(time: number): string {
  const seconds = Date.now() / 1000 - time;
  const found = AGES.find(([, size]) => seconds >= size);
  return found ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / found[1]), found[0]) : "just now";
}
