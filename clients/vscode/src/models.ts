/** Choosing a model. Its key is kept in SecretStorage. */

import * as vscode from "vscode";
import type { KEY_VARIABLES } from "./launch";
import { SUGGESTED_MODELS, type Setup } from "./protocol";
import type { Server } from "./server";
import type { Sessions } from "./sessions";

const PROVIDERS: { label: string; prefix: string; example: string; key?: (typeof KEY_VARIABLES)[number] }[] = [
  ...SUGGESTED_MODELS.map(({ label, model, key }) => {
    const prefix = model.slice(0, model.indexOf("/") + 1);
    return { label, prefix, example: model.slice(prefix.length), ...(key && { key }) };
  }),
  { label: "A provider from config.toml", prefix: "", example: "provider/model" },
];

export class Models {
  private isSelecting = false;

  constructor(
    private readonly server: Server,
    private readonly sessions: Sessions,
    private readonly secrets: vscode.SecretStorage,
  ) {}

  watchSetting(): vscode.Disposable {
    return vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("goalgate.model") && !this.isSelecting) {
        this.useSetting().catch(() => undefined); // a lost connection reports itself
      }
    });
  }

  /** Undefined if a model is needed and the user chose none. */
  async require(): Promise<Setup | undefined> {
    const setup = await this.server.call("goalgate/workspace/inspect", { cwd: this.sessions.requireFolder() });
    if (!setup.modelProblem) {
      return setup;
    }
    return (await this.select(setup.model ? setup.modelProblem : "Goalgate needs a model that can call tools")) ? setup : undefined;
  }

  async select(why?: string): Promise<boolean> {
    const common = { title: "Select Model", ignoreFocusOut: true };
    const provider = await vscode.window.showQuickPick(PROVIDERS, { ...common, placeHolder: why });
    const name = provider && (await vscode.window.showInputBox({ ...common, value: provider.example, prompt: "Its name" }));
    if (!provider || !name?.trim()) {
      return false;
    }
    if (provider.key) {
      const prompt = `${provider.key}, kept in VS Code's secret storage. Leave it empty to keep the present one.`;
      const key = await vscode.window.showInputBox({ ...common, prompt, password: true });
      if (key === undefined) {
        return false;
      }
      if (key.trim()) {
        await this.secrets.store(provider.key, key.trim());
      }
    }
    const model = name.trim().startsWith(provider.prefix) ? name.trim() : provider.prefix + name.trim();
    this.isSelecting = true;
    try {
      await vscode.workspace.getConfiguration("goalgate").update("model", model, vscode.ConfigurationTarget.Global);
      await this.useSetting();
    } finally {
      this.isSelecting = false;
    }
    return true;
  }

  /** A session would otherwise keep the model with which its goal began, or that `/model` gave it. */
  private async useSetting(): Promise<void> {
    await this.server.reconnect();
    const model = vscode.workspace.getConfiguration("goalgate").get("model", "").trim();
    for (const session of this.sessions.all) {
      const { sessionId, busy } = session.state;
      const text = await this.server.call("goalgate/model", { sessionId, model: model || undefined }).then(
        (reply) => reply.text + (busy ? " The turn that is running ends with the earlier one." : ""),
        (error: Error) => `This session keeps its model. ${error.message}`,
      );
      this.sessions.append(session, [{ type: "notice", text, minor: false, seq: 0, time: 0 }]);
    }
  }
}
