import * as vscode from "vscode";
import type { Server } from "./server";
import type { Sessions } from "./sessions";
import { awaitsSave, gateTally, headline, standing } from "./words";

export function statusBarItem(server: Server, sessions: Sessions): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "Goalgate";
  item.command = "goalgate.chat.focus";

  const update = () => {
    const state = sessions.current?.state;
    const now = server.problem ? { icon: "debug-disconnect", text: "Not connected" } : state && standing(state);
    const tally = !server.problem && state?.goal?.gates.length ? ` · ${gateTally(state.goal)}` : "";
    item.text = now ? `$(${now.icon}) Goalgate: ${now.text}${tally}` : "$(target) Goalgate";
    item.tooltip = server.problem ?? headline(state?.goal?.text ?? "Set a goal", 200);
    const needsUser = state?.approval ?? (state?.goal?.status === "blocked" || awaitsSave(state?.goal));
    item.backgroundColor = needsUser ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  };
  update();
  item.show();
  const watches = [server.changed.event(update), sessions.replaced.event(update), sessions.stateChanged.event(update)];
  return vscode.Disposable.from(item, ...watches);
}
