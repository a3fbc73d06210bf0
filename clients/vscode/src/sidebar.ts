/** The extension's side of the sidebar. */

import { randomBytes } from "node:crypto";
import * as path from "node:path";
import * as vscode from "vscode";
import { Mentions } from "./mentions";
import type { FromSidebar, ToSidebar } from "./messages";
import type { Server } from "./server";
import type { Sessions } from "./sessions";

const VIEW_ID = "goalgate.chat";

export class Sidebar implements vscode.WebviewViewProvider {
  readonly visibilityChanged = new vscode.EventEmitter<void>();

  private view: vscode.WebviewView | undefined;
  private isReady = false;
  private readonly early: ToSidebar[] = []; // a page that is still loading would drop these
  private readonly mentions = new Mentions();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly sessions: Sessions,
  ) {}

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.window.registerWebviewViewProvider(VIEW_ID, this, { webviewOptions: { retainContextWhenHidden: true } }),
      this.server.changed.event(() => this.postState()),
      this.sessions.stateChanged.event(() => this.postState()),
      this.sessions.replaced.event(() => this.postAll()),
      this.sessions.appended.event(({ session, entries }) => {
        if (session === this.sessions.current) {
          this.post({ kind: "append", entries });
        }
      }),
    );
  }

  async show(takeFocus: boolean): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW_ID}.focus`, { preserveFocus: !takeFocus });
    if (takeFocus) {
      this.postOnceReady({ kind: "focus" });
    }
  }

  /** Put a text that was refused back into the input. */
  giveBack(text: string): void {
    this.postOnceReady({ kind: "unsent", text });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const assets = vscode.Uri.joinPath(this.context.extensionUri, "dist");
    this.view = view;
    this.isReady = false;
    view.onDidDispose(() => (this.view = undefined));
    view.onDidChangeVisibility(() => this.visibilityChanged.fire());
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [assets] };
    view.webview.onDidReceiveMessage((message: FromSidebar) => this.receive(message));
    view.webview.html = page(view.webview, assets);
  }

  private async receive(message: FromSidebar): Promise<void> {
    if (message.kind === "draft") {
      return this.context.workspaceState.update(draftKey(message.folder), message.text || undefined);
    }
    if (message.kind !== "ready" && message.folder !== (this.sessions.folder ?? "")) {
      // The folder has changed since this was drawn.
      return message.kind === "send" ? this.giveBack(message.text) : undefined;
    }
    switch (message.kind) {
      case "ready":
        this.isReady = true;
        this.postAll();
        this.visibilityChanged.fire();
        return this.early.splice(0).forEach((waiting) => this.post(waiting));
      case "files":
        return this.post({ kind: "files", query: message.query, paths: await this.mentions.find(this.sessions.requireFolder(), message.query) });
      case "send":
        return vscode.commands.executeCommand("goalgate.send", { text: message.text });
      case "command":
        return vscode.commands.executeCommand(`goalgate.${message.name}`, message.params && { ...message.params });
      case "open": {
        const file = vscode.Uri.file(path.resolve(this.sessions.requireFolder(), message.path));
        const selection = new vscode.Range(message.line - 1, 0, message.line - 1, 0);
        return vscode.commands.executeCommand("vscode.open", file, { selection });
      }
    }
  }

  private postAll(): void {
    const folder = this.sessions.folder ?? "";
    const draft = this.context.workspaceState.get(draftKey(folder), "");
    this.post({ kind: "reset", entries: this.sessions.current?.entries ?? [], folder, draft });
    this.postState();
  }

  private postState(): void {
    const folder = this.sessions.folder;
    if (this.view) {
      this.view.description = folder && vscode.workspace.workspaceFolders?.length !== 1 ? path.basename(folder) : "";
    }
    this.post({ kind: "state", state: this.sessions.current?.state, problem: this.server.problem });
  }

  private postOnceReady(message: ToSidebar): void {
    if (this.view && this.isReady) {
      this.post(message);
    } else {
      this.early.push(message);
    }
  }

  private post(message: ToSidebar): void {
    void this.view?.webview.postMessage(message);
  }
}

function draftKey(folder: string | undefined): string {
  return `draft ${folder ?? ""}`;
}

function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const nonce = randomBytes(16).toString("hex");
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const policy = [
    "default-src 'none'",
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    `script-src 'nonce-${nonce}'`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="${asset("style.css")}">
</head>
<body><script nonce="${nonce}" src="${asset("webview.js")}"></script></body>
</html>`;
}
