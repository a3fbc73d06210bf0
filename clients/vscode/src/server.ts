/** The connection to `goalgate lsp`, kept alive. */

import { spawn } from "node:child_process";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  RevealOutputChannelOn,
  ShowMessageNotification,
  ShowMessageRequest,
} from "vscode-languageclient/node";
import { findProgram, pythonApi, sessionEnvironment } from "./launch";
import { asText, showInformation } from "./notices";
import { EVENTS_NOTIFICATION, SAVE_REQUEST } from "./protocol";
import type { EditorOptions, GoalsAnswer, GoalsMethods, Methods, SessionEvent } from "./protocol";

const LONGEST_RETRY_MS = 30_000;

export type Call = <M extends keyof Methods>(method: M, params: Methods[M][0]) => Promise<Methods[M][1]>;

/** Its failures are shown in the sidebar and the status bar, and not as a notification at every retry. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  /** Why there is no connection, if there is none. */
  problem: string | undefined;
  /** Runs on each new connection, before any other request. */
  onConnect: (call: Call) => Promise<void> = () => Promise.resolve();
  readonly changed = new vscode.EventEmitter<void>();
  readonly events = new vscode.EventEmitter<{ sessionId: string; events: SessionEvent[] }>();

  private readonly log = vscode.window.createOutputChannel("Goalgate", { log: true });
  private connection: Promise<LanguageClient> | undefined;
  private retry: NodeJS.Timeout | undefined;
  private failures = 0;

  constructor(private readonly secrets: vscode.SecretStorage) {}

  readonly call: Call = async (method, params) => (await this.connect()).sendRequest(method, params);

  /** A `goals` command with no session, whose answer holds the goals themselves. */
  async callGoals<M extends keyof GoalsMethods>(method: M, params: GoalsMethods[M] & { cwd: string }): Promise<GoalsAnswer> {
    return (await this.connect()).sendRequest(method, params);
  }

  async execute(command: string, params: object): Promise<unknown> {
    return (await this.connect()).sendRequest("workspace/executeCommand", { command, arguments: [params] });
  }

  connect(): Promise<LanguageClient> {
    if (!this.connection) {
      clearTimeout(this.retry);
      const attempt: Promise<LanguageClient> = this.start(() => {
        this.lose(attempt, "The connection to the server was lost. Reconnecting…");
      });
      this.connection = attempt;
      attempt.then(
        () => this.report(undefined),
        (error: Error) => this.lose(attempt, error.message),
      );
    }
    return this.connection;
  }

  async disconnect(): Promise<void> {
    const connection = this.connection;
    this.connection = undefined;
    clearTimeout(this.retry);
    await connection?.then((client) => client.dispose()).catch(() => undefined);
  }

  async reconnect(): Promise<void> {
    await this.disconnect();
    await this.connect();
  }

  watchSettings(): vscode.Disposable[] {
    const restart = () => void this.reconnect().catch(() => undefined);
    const needRestart = ["goalgate.path", "python.defaultInterpreterPath"];
    void pythonApi().then((python) => python?.environments.onDidChangeActiveEnvironmentPath(restart));
    const settings = vscode.workspace.onDidChangeConfiguration((change) => {
      if (needRestart.some((name) => change.affectsConfiguration(name))) {
        restart();
      } else if (change.affectsConfiguration("goalgate.runOnSave")) {
        const params = { settings: { goalgate: editorOptions() } };
        void this.connection?.then((client) => client.sendNotification("workspace/didChangeConfiguration", params));
      }
    });
    return [settings, this.log];
  }

  private async start(onClosed: () => void): Promise<LanguageClient> {
    const program = findProgram();
    const options = { env: await sessionEnvironment(this.secrets), cwd: homedir() };
    const child = spawn(program, ["lsp", "--interactive"], options);
    let complaint = "";
    child.stderr.on("data", (text: Buffer) => (complaint += text.toString()));
    child.on("error", (error) => (complaint += error.message));
    const ended = new Promise((resolve) => child.on("close", resolve));
    let started = false;
    const client = new QuietClient("goalgate", "Goalgate", () => Promise.resolve(child), {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: editorOptions(),
      outputChannel: this.log,
      middleware: { handleWorkDoneProgress: (token, params, next) => next(token, asPlainProgress(params)) },
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          if (started) {
            onClosed();
          }
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    client.onNotification(EVENTS_NOTIFICATION, (batch: { sessionId: string; events: SessionEvent[] }) => {
      this.events.fire(batch);
    });
    // The library's own handlers would show a repository's text with its links live.
    client.onNotification(ShowMessageNotification.type, ({ message }) => void showInformation(message));
    client.onRequest(ShowMessageRequest.type, async ({ message, actions = [] }) => {
      const choices = actions.map((action) => ({ ...action, isCloseAffordance: action.title === "Cancel" }));
      return (await vscode.window.showWarningMessage("Goalgate", { modal: true, detail: message }, ...choices)) ?? null;
    });
    client.onRequest(SAVE_REQUEST, ({ uri }: { uri: string }) => save(vscode.Uri.parse(uri)));
    try {
      await Promise.race([client.start(), ended.then(() => Promise.reject(new Error("It ended at once.")))]);
      await this.onConnect((method, params) => client.sendRequest(method, params));
    } catch (error) {
      child.kill();
      await ended;
      throw new Error(complaint.trim() || `${program} did not start. ${(error as Error).message}`, { cause: error });
    }
    started = true;
    client.outputChannel.appendLine(`Connected to ${program}`);
    setTimeout(() => client.isRunning() && (this.failures = 0), LONGEST_RETRY_MS).unref();
    return client;
  }

  private lose(connection: Promise<LanguageClient>, problem: string): void {
    if (this.connection !== connection) {
      return; // it was closed on purpose
    }
    this.connection = undefined;
    void connection.then((client) => client.diagnostics?.dispose()).catch(() => undefined);
    this.report(problem);
    const wait = Math.min(500 * 2 ** this.failures++, LONGEST_RETRY_MS);
    this.retry = setTimeout(() => void this.connect().catch(() => undefined), wait);
  }

  private report(problem: string | undefined): void {
    this.problem = problem;
    this.changed.fire();
  }
}

/** It quotes goals and gates, in which VS Code would find icons and links. */
function asPlainProgress<Params extends { message?: string; title?: string }>(params: Params): Params {
  const plain = (text: string | undefined) => text && asText(text).replaceAll("$(", "$\u200b(");
  return { ...params, message: plain(params.message), title: plain(params.title) };
}

function editorOptions(): EditorOptions {
  return { ownInterface: true, runOnSave: vscode.workspace.getConfiguration("goalgate").get("runOnSave", false) };
}

async function save(uri: vscode.Uri): Promise<boolean> {
  const document = vscode.workspace.textDocuments.find((open) => open.uri.toString() === uri.toString());
  return (await document?.save()) ?? false;
}
