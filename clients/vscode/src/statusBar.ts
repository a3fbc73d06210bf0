import * as vscode from "vscode";
import type { Server } from "./server";
import type { Sessions } from "./sessions";
import { awaitsSave, headline, standing } from "./words";

export function statusBarItem(server: Server, sessions: Sessions): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "Goalgate";
  item.command = "goalgate.chat.focus";

  const update = () => {
    const state = sessions.current?.state;
    const now = server.problem ? { icon: "debug-disconnect", text: "Not connected" } : state && standing(state);
    const gates = server.problem ? [] : (state?.goal?.gates ?? []);
    const passed = gates.filter((gate) => gate.status === "passed").length;
    const tally = gates.length ? ` · ${passed}/${gates.length} gates` : "";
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
