import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { keepContextKeys } from "./contextKeys";
import { cronView } from "./cron";
import { Documents } from "./documents";
import { onFileChanges } from "./fileChanges";
import { goalsView } from "./goalsView";
import { Models } from "./models";
import { Plots } from "./plots";
import { Project } from "./project";
import { Reviews } from "./review";
import { Server } from "./server";
import { Sessions } from "./sessions";
import { Sidebar } from "./sidebar";
import { statusBarItem } from "./statusBar";
import { gateTests } from "./testing";
import { showToasts } from "./toasts";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server(context.secrets);
  const sessions = new Sessions(server, context.workspaceState);
  const project = new Project(server, sessions);
  const sidebar = new Sidebar(context, server, sessions);
  const documents = new Documents(server);
  const reviews = new Reviews(server, project);
  const plots = new Plots(project);
  const models = new Models(server, sessions, context.secrets);
  const parts = { server, sessions, project, sidebar, documents, reviews, plots, models };
  context.subscriptions.push(
    documents.register(),
    sidebar.register(),
    reviews.register(),
    project.watch(),
    sessions.watchFolders(),
    goalsView(project),
    cronView(server),
    gateTests(parts),
    statusBarItem(server, sessions),
    showToasts(sessions, sidebar),
    keepContextKeys(server, sessions, project),
    models.watchSetting(),
    vscode.window.onDidChangeWindowState(({ focused }) => focused && sessions.refreshAll()),
    onFileChanges(() => {
      if (project.goals.some(({ standing, branch }) => standing === "done" && !branch)) {
        sessions.refreshAll();
        project.refresh();
      }
    }),
    ...registerCommands(parts),
    ...server.watchSettings(),
  );
  // Now, so that a reloaded window is back in time for its goal to go on. A failure shows in the status bar.
  server.connect().catch(() => undefined);
}

export function deactivate(): Promise<void> | undefined {
  return server?.disconnect();
}
