/** Read-only documents: a file as it was, a report, or a text of the server's. And diffs of them. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { Approval, FileChange, State, Tamper } from "./protocol";
import type { Server } from "./server";
import { counted } from "./words";

const SCHEME = "goalgate";
const KEPT_TEXTS = 50;

/** What an address stands for. A tree names its content, so VS Code may keep what it has read. */
export type Source =
  | { kind: "tree"; sessionId: string; tree: string; path: string; review?: { name: string; cwd: string; isOld: boolean } }
  | { kind: "protected"; sessionId: string; path: string; at: number }
  | { kind: "text"; key: number };

export class Documents implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<number, string>();
  private lastKey = Date.now(); // a tab that outlives a reload must not show a newer text

  constructor(private readonly server: Server) {}

  register(): vscode.Disposable {
    return vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const source = sourceOf(uri);
    switch (source?.kind) {
      case "tree":
        return (await this.server.call("goalgate/session/file", { sessionId: source.sessionId, tree: source.tree, path: source.path })).text;
      case "protected":
        return (await this.server.call("goalgate/session/protected", { sessionId: source.sessionId, path: source.path })).text;
      default:
        return this.texts.get(source?.key ?? 0) ?? "This is no longer kept. Open it again from Goalgate.";
    }
  }

  async showText(name: string, text: string): Promise<void> {
    await vscode.window.showTextDocument(this.keep(name, text));
  }

  async showReport(name: string, cwd: string): Promise<void> {
    await this.showText(`Report of ${name}.md`, (await this.server.callGoals("goalgate/goals/report", { name, cwd })).text);
  }

  async showCheckpoint({ sessionId, checkpoints }: State, number: number): Promise<void> {
    const { files } = await this.server.call("goalgate/session/changes", { sessionId, number });
    const [before, after] = [checkpoints[number - 1], checkpoints[number]];
    if (files.length === 0 || !before || !after) {
      throw new Error(`No file changed on the way to checkpoint ${number}.`);
    }
    const inTree = (tree: string) => (file: string) => address(file, { kind: "tree", sessionId, tree, path: file });
    await showChanges(`Goalgate: ${after.label}`, files, inTree(before.tree), inTree(after.tree));
  }

  async showApproval({ diff, subject, detail }: Approval): Promise<void> {
    if (!diff) {
      return this.showText("Request.txt", `${subject}\n\n${detail}`);
    }
    const [before, after] = [diff.old ?? "", diff.new].map((text) => this.keep(path.basename(diff.path), text));
    await vscode.commands.executeCommand("vscode.diff", before, after, `${path.basename(diff.path)} (proposed)`, { preserveFocus: true });
  }

  /** Show those that accepting would keep: the user's own changes, or else all. Gives their digest if the user agrees. */
  async confirmProtectedChanges(sessionId: string): Promise<string | undefined> {
    const { tampered, digest } = await this.server.call("goalgate/session/tampered", { sessionId });
    const own = tampered.filter(({ byUser }) => byUser);
    await this.showProtectedChanges(sessionId, own.length ? own : tampered);
    const choices = ["Keep These Changes", "Cancel"];
    const title = `Accept the changes to ${counted(own.length || tampered.length, "protected file")}?`;
    return (await vscode.window.showQuickPick(choices, { title, ignoreFocusOut: true })) === choices[0] ? digest : undefined;
  }

  async showProtectedChanges(sessionId: string, tampered: Tamper[]): Promise<void> {
    if (tampered.length === 0) {
      throw new Error("No protected file differs.");
    }
    const { cwd } = await this.server.call("goalgate/session/state", { sessionId });
    const files = tampered.map(({ path: file, change }) => ({ path: file, change: change === "rewritten" ? "changed" : change }) as const);
    const expected = (file: string) => address(file, { kind: "protected", sessionId, path: file, at: Date.now() });
    await showChanges("Protected files", files, expected, (file) => vscode.Uri.file(path.resolve(cwd, file)));
  }

  private keep(name: string, text: string): vscode.Uri {
    this.texts.set(++this.lastKey, text);
    this.texts.delete(this.lastKey - KEPT_TEXTS);
    return address(name, { kind: "text", key: this.lastKey });
  }
}

type Side = (file: string) => vscode.Uri;

export async function showChanges(title: string, files: FileChange[], before: Side, after: Side): Promise<void> {
  const resources = files.map(({ path: file, change }) => [
    after(file),
    change === "added" ? undefined : before(file),
    change === "deleted" ? undefined : after(file),
  ]);
  await vscode.commands.executeCommand("vscode.changes", title, resources);
}

export function address(name: string, source: Source): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query: JSON.stringify(source) });
}

export function sourceOf(uri: vscode.Uri): Source | undefined {
  return uri.scheme === SCHEME ? (JSON.parse(uri.query) as Source) : undefined;
}
