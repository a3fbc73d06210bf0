/** The palette. A command given its parameters, as by a code action or the sidebar, asks for nothing. */

import * as vscode from "vscode";
import { ErrorCodes, ResponseError } from "vscode-languageclient/node";
import { askCron, JobItem } from "./cron";
import type { History } from "./history";
import { NotInstalled } from "./launch";
import { requireModel, selectModel } from "./models";
import { showError, showInformation } from "./notices";
import { openLearned, pickLearned, pickSession } from "./pickers";
import { askGoals } from "./goalQuestions";
import { COMMANDS, SUGGESTED_MODELS } from "./protocol";
import type { Gate, Reply, State } from "./protocol";
import * as ask from "./questions";
import type { Server } from "./server";
import type { Sessions } from "./sessions";
import type { Sidebar } from "./sidebar";

type CommandId = (typeof COMMANDS)[number]["id"];
type Params = Record<string, unknown>;

interface Parts {
  server: Server;
  sessions: Sessions;
  sidebar: Sidebar;
  history: History;
  secrets: vscode.SecretStorage;
}

const LOST_CONNECTION: number[] = [ErrorCodes.PendingResponseRejected, ErrorCodes.ConnectionInactive];
/** These call a model, and their turns speak for themselves. */
const TAKE_A_TURN = /^goalgate\.goal\.(set|load|accept|resume|step)$/;

export function registerCommands(parts: Parts): vscode.Disposable[] {
  const { server, sessions, sidebar, history, secrets } = parts;
  const inWorkspace = (id: string) => (given?: Params) =>
    server.execute(id, given ?? { cwd: sessions.requireFolder() });
  const handlers: Record<string, (given?: Params) => Promise<unknown>> = {
    ...Object.fromEntries(COMMANDS.map(({ id }) => [id, (given?: Params) => run(parts, id, given)])),
    "goalgate.approveAlways": () => run(parts, "goalgate.approve", { scope: "always" }),
    "goalgate.goal.report": async () => history.showReport((await sessions.ensure()).state),
    "goalgate.goal.diff": async (given) => {
      const { state } = await sessions.ensure();
      const changed = state.checkpoints.filter(({ files }) => files > 0);
      const number = given ? Number(given.number) : await ask.askCheckpoint("Show the changes of", changed);
      return number && history.showChanges(state, number);
    },
    "goalgate.send": async (given) => {
      const text = given ? String(given.text) : await ask.askText("Send Message", "A message, or a /command");
      return text && sidebar.show(false).then(() => send(parts, text));
    },
    "goalgate.check": async (given) => {
      const { gates } = (await inWorkspace("goalgate.check")(given)) as { gates: Gate[] };
      const passed = gates.filter((gate) => gate.status === "passed").length;
      vscode.window.setStatusBarMessage(`Goalgate: ${passed} of ${gates.length} gates passed`, 5000);
    },
    "goalgate.check.clear": inWorkspace("goalgate.check.clear"),
    "goalgate.showOutput": inWorkspace("goalgate.showOutput"),
    "goalgate.new": () => run(parts, "goalgate.new", {}).then(() => sidebar.show(true)),
    "goalgate.memory.list": () => openLearned(server, sessions.requireFolder(), "memory"),
    "goalgate.memory.remove": () => openLearned(server, sessions.requireFolder(), "memory"),
    "goalgate.skills.show": () => openLearned(server, sessions.requireFolder(), "skill"),
    "goalgate.sessions.export": async () => {
      const { sessionId } = (await sessions.ensure()).state;
      const { text } = await server.call("goalgate/sessions/export", { sessionId });
      return vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: "markdown", content: text }));
    },
    "goalgate.selectFolder": () => selectFolder(sessions),
    "goalgate.selectModel": () => selectModel(server, secrets),
    "goalgate.reconnect": () => server.reconnect(),
  };
  return Object.entries(handlers).map(([id, handler]) =>
    vscode.commands.registerCommand(id, async (given?: unknown) => {
      try {
        if (given instanceof JobItem) {
          const params = await askCron(server, id.split(".")[2] ?? "", given);
          return await (params && handler(params));
        }
        // A view's title bar passes its own context, which is no parameter.
        await handler(given && Object.getPrototypeOf(given) === Object.prototype ? (given as Params) : undefined);
      } catch (error) {
        void explain(error as Error);
      }
    }),
  );
}

async function run(parts: Parts, id: CommandId, given: Params | undefined): Promise<void> {
  const { server, sessions, sidebar, secrets } = parts;
  const { cwd, ...own } = given ?? {};
  if (typeof cwd === "string") {
    await sessions.select(cwd);
  } else if (!given && /goal\.(set|load|draft)$/.test(id) && !(await selectFolder(sessions))) {
    return;
  }
  const needsModel = TAKE_A_TURN.test(id) || id === "goalgate.goal.draft";
  if (needsModel && !(await requireModel(server, secrets, sessions.requireFolder()))) {
    return;
  }
  const params = given ? own : await askParams(parts, id, (await sessions.ensure()).state);
  if (typeof params === "string") {
    await send(parts, params);
  } else if (params) {
    if (needsModel || /\.(show|help|list|log|usage)$|\.(cron|goals)\./.test(id)) {
      await sidebar.show(false);
    }
    const speaksForItself = TAKE_A_TURN.test(id) || /\.(approve|deny)$/.test(id);
    const inFolder = (sessionId: string) => server.execute(id, { ...params, sessionId }) as Promise<Reply>;
    await request(parts, inFolder, () => !speaksForItself);
  }
}

/** Text is a slash command, for the server to read. */
async function askParams(parts: Parts, id: CommandId, state: State): Promise<Params | string | undefined> {
  const inspect = () => parts.server.call("goalgate/workspace/inspect", { cwd: state.cwd });
  const goal = state.goal?.status === "done" ? undefined : state.goal;
  const named = (name: string, value: unknown) => (value === undefined ? undefined : { [name]: value });
  switch (id) {
    case "goalgate.goal.set": {
      if (goal) {
        throw new Error("This session already has a goal. Add a subgoal, or run Goalgate: Clear Goal first.");
      }
      const text = await ask.askText("Set Goal", "What should be true when the work is done?");
      const gates = text && (await ask.askGoalGates(await inspect(), state.gates));
      return gates ? { text, gates } : undefined;
    }
    case "goalgate.goal.load":
      return named("file", await ask.askGoalFile());
    case "goalgate.goal.draft":
      return named("text", await ask.askText("Draft Goal", "The model proposes a contract and gates for it"));
    case "goalgate.goal.gate.add": {
      const typed = await ask.askGate(await inspect());
      return typed && `/goal gate add ${typed}`;
    }
    case "goalgate.goal.gate.remove":
      return named("number", await ask.askNumber("gate", (goal ?? state).gates.map((gate) => gate.command)));
    case "goalgate.goal.protect.add":
      return named("glob", await ask.askText("Protect Files", "Patterns as in .gitignore: tests/ conftest.py"));
    case "goalgate.goal.protect.remove":
      return goal ? named("number", await ask.askNumber("glob", goal.protect.map(({ glob }) => glob))) : "/goal protect";
    case "goalgate.goal.budget.set":
      return ask.askBudget();
    case "goalgate.goal.rewind":
      return named("number", await ask.askCheckpoint("Rewind to", state.checkpoints));
    case "goalgate.steer":
      return named("text", await ask.askText("Steer the Worker", "What it should know at its next step"));
    case "goalgate.subgoal.add":
      return named("text", await ask.askText("Add Subgoal", "One more thing that must be true"));
    case "goalgate.subgoal.remove":
      return named("number", await ask.askNumber("subgoal", goal?.subgoals ?? []));
    case "goalgate.goal.wait": {
      const typed = await ask.askText("Wait for a Process", "Its pid, and a reason if you like");
      return typed && `/goal wait ${typed}`;
    }
    case "goalgate.heartbeat.every": {
      const interval = await ask.askText("Heartbeat: How Often?", "90s, 10m, 2h");
      const prompt = interval && (await ask.askText("Heartbeat: What Should It Do?", "Report progress"));
      return prompt ? { interval, prompt } : undefined;
    }
    case "goalgate.jobs.log":
      return named("id", await ask.askJob(state.jobs));
    case "goalgate.jobs.wait":
    case "goalgate.jobs.kill":
      return named("id", await ask.askJob(state.jobs.filter((job) => job.status === "running")));
    case "goalgate.mode":
      return named("mode", await ask.askMode(state.mode));
    case "goalgate.effort":
      return named("effort", await ask.askEffort(state.effort));
    case "goalgate.goal.notify":
      return named("targets", await ask.askText("Notify When the Goal Ends", "Channels' names, all, or local for none"));
    case "goalgate.resume":
      return named("id", await pickSession(parts.server, state, "Switch Session"));
    case "goalgate.sessions.delete":
      return named("id", await pickSession(parts.server, state, "Delete Session"));
    case "goalgate.sessions.rename":
      return named("title", await ask.askText("Rename Session", state.title));
    case "goalgate.skills.remove":
      return named("skill", (await pickLearned(parts.server, state.cwd, "skill"))?.name);
    case "goalgate.handoff":
    case "goalgate.model":
      return named("model", await ask.askText("Model for This Session", `${SUGGESTED_MODELS[0].model}, acp:opencode acp`));
    case "goalgate.approve":
      return { id: state.approval?.id };
    case "goalgate.deny": {
      const reason = await vscode.window.showInputBox({ title: "Deny", placeHolder: "A reason for the worker, if any" });
      return reason === undefined ? undefined : { id: state.approval?.id, reason };
    }
    default:
      if (id.startsWith("goalgate.goals.")) {
        return askGoals(parts.server, state, id.split(".")[2] ?? "");
      }
      return id.startsWith("goalgate.cron.") ? askCron(parts.server, id.split(".")[2] ?? "") : {};
  }
}

async function send(parts: Parts, text: string): Promise<void> {
  const { server, sessions, sidebar, secrets } = parts;
  if (/^\s*\/resume\s*$/i.test(text)) {
    return run(parts, "goalgate.resume", undefined);
  }
  const isCommand = /^\s*\/[a-z][\w-]*(\s|$)/i.test(text);
  let taken = false;
  const watch = sessions.appended.event(({ entries }) => {
    taken ||= entries.some((entry) => entry.type === "message" && entry.role === "user");
  });
  try {
    if (isCommand || (await requireModel(server, secrets, sessions.requireFolder()))) {
      const sendIn = (sessionId: string) => server.call("goalgate/session/send", { sessionId, text });
      await request(parts, sendIn, (reply) => isCommand && !(taken && /^Goal \w+ after/m.test(reply.text)));
      taken = true;
    }
  } finally {
    watch.dispose();
    if (!taken) {
      sidebar.giveBack(text);
    }
  }
}

async function request(
  { sessions, sidebar }: Parts,
  perform: (sessionId: string) => Promise<Reply>,
  isWorthShowing: (reply: Reply) => boolean,
): Promise<void> {
  let session = await sessions.ensure();
  const folder = sessions.requireFolder();
  const pending = perform(session.state.sessionId);
  try {
    const [reply] = await Promise.all([pending, sessions.refresh(session).catch(() => undefined)]);
    if (reply.state.sessionId !== session.state.sessionId) {
      session = await sessions.follow(reply.state, folder);
    }
    if (isWorthShowing(reply)) {
      sessions.append(session, [{ type: "answer", text: reply.text }]);
      if (!sidebar.visible) {
        void showInformation(reply.text);
      }
    }
  } finally {
    await sessions.refresh(session).catch(() => undefined);
  }
}

async function selectFolder(sessions: Sessions): Promise<boolean> {
  sessions.requireFolder();
  const folder = await ask.askFolder();
  if (folder && folder !== sessions.folder) {
    await sessions.select(folder);
  }
  return folder !== undefined;
}

async function explain(error: Error): Promise<void> {
  if (error instanceof ResponseError && LOST_CONNECTION.includes(error.code)) {
    return; // the status bar says so, and the session is stored
  }
  const actions = error instanceof NotInstalled ? ["Open Settings"] : [];
  if (await showError(error.message, ...actions)) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "goalgate.path");
  }
}
