/** The palette. A command given its parameters, as by a code action or the sidebar, asks for nothing. */

import * as vscode from "vscode";
import { askCron, JobItem } from "./cron";
import { goalCommands } from "./goalCommands";
import { GoalRow } from "./goalsView";
import { setGoal } from "./newGoal";
import { explain, showInformation } from "./notices";
import { askParams } from "./parameters";
import type { CommandId } from "./parameters";
import type { Params, Parts } from "./parts";
import { openLearned } from "./pickers";
import { COMMANDS } from "./protocol";
import type { Gate, Reply } from "./protocol";
import * as ask from "./questions";
import { request, send } from "./requests";
import type { Sessions } from "./sessions";

type Handler = (given?: Params) => Promise<unknown>;

/** These call a model, and their turns speak for themselves. */
const TAKE_A_TURN = /^goalgate\.goal\.(set|load|accept|resume|step)$/;

export function registerCommands(parts: Parts): vscode.Disposable[] {
  const ofGoals = goalCommands(parts);
  const handlers: Record<string, Handler> = {
    ...Object.fromEntries(COMMANDS.map(({ id }) => [id, (given?: Params) => run(parts, id, given)])),
    ...ownCommands(parts),
    ...ofGoals,
  };
  const handle = async (id: string, handler: Handler, given: unknown) => {
    if (given instanceof JobItem) {
      const params = await askCron(parts.server, id.split(".")[2] ?? "", given);
      return params && handler(params);
    }
    if (given instanceof GoalRow) {
      return handler({ name: given.name, cwd: given.cwd });
    }
    // A view's title bar passes its own context, which is no parameter.
    return handler(given && Object.getPrototypeOf(given) === Object.prototype ? (given as Params) : undefined);
  };
  const inReview = {
    "goalgate.review.accept": (thread: vscode.CommentThread) => ofGoals["goalgate.goals.accept"]?.({ ...parts.reviews.doubtOf(thread) }),
    "goalgate.review.comment": (reply: vscode.CommentReply) =>
      parts.reviews.sendComment(reply, async (params) => ofGoals["goalgate.goals.reply"]?.(params)),
  };
  return [
    ...Object.entries(handlers).map(([id, handler]) =>
      vscode.commands.registerCommand(id, (given?: unknown) => ask.keepingTyped(() => handle(id, handler, given)).catch(explain)),
    ),
    ...Object.entries(inReview).map(([id, handler]) =>
      vscode.commands.registerCommand(id, (given: never) => handler(given)?.then(() => undefined, explain)),
    ),
  ];
}

function ownCommands(parts: Parts): Record<string, Handler> {
  const { server, sessions, sidebar, documents, models } = parts;
  const inWorkspace = (id: string) => (given?: Params) => server.execute(id, given ?? { cwd: sessions.requireFolder() });
  const stateFor = async (given?: Params) => {
    await (typeof given?.cwd === "string" && sessions.select(given.cwd));
    const { sessionId } = (await sessions.ensure()).state;
    return server.call("goalgate/session/state", { sessionId: (given?.sessionId as string | undefined) ?? sessionId });
  };
  const withFlow = (id: CommandId, place: Parameters<typeof setGoal>[1]) => async (given?: Params) =>
    given ? run(parts, id, given) : (await selectFolder(sessions)) && setGoal(parts, place);
  return {
    "goalgate.goal.set": withFlow("goalgate.goal.set", "here"),
    "goalgate.goals.add": withFlow("goalgate.goals.add", "queue"),
    "goalgate.goals.start": withFlow("goalgate.goals.start", "worktree"),
    "goalgate.approveAlways": async () => run(parts, "goalgate.approve", { id: (await stateFor()).approval?.id, scope: "always" }),
    "goalgate.showApproval": async (given) => {
      const { approval } = await stateFor();
      return approval && (!given || approval.id === given.id) && documents.showApproval(approval);
    },
    "goalgate.goal.report": async () => {
      const { sessionId } = await stateFor();
      return documents.showText("Goal report.md", (await server.call("goalgate/goal/report", { sessionId })).text);
    },
    "goalgate.goal.diff": async (given) => {
      const state = await stateFor();
      const changed = state.checkpoints.filter(({ files }) => files > 0);
      const number = given ? Number(given.number) : await ask.askCheckpoint("Show the changes of", changed);
      return number && documents.showCheckpoint(state, number);
    },
    "goalgate.goal.protect.diff": async () => {
      const { sessionId } = await stateFor();
      return documents.showProtectedChanges(sessionId, (await server.call("goalgate/session/tampered", { sessionId })).tampered);
    },
    "goalgate.goal.protect.accept": async (given) => {
      const shown = await documents.confirmProtectedChanges((await stateFor(given)).sessionId);
      return shown && run(parts, "goalgate.goal.protect.accept", { ...given, shown });
    },
    "goalgate.send": async (given) => {
      const text = given ? String(given.text) : await ask.askText("Send Message", "A message, or a /command");
      if (/^\s*\/resume\s*$/i.test(text ?? "")) {
        return run(parts, "goalgate.resume", undefined);
      }
      return text && sidebar.show(false).then(() => send(parts, text));
    },
    "goalgate.show": (given) => stateFor(given).then(() => sidebar.show(true)),
    "goalgate.check": async (given) => {
      const { gates } = (await inWorkspace("goalgate.check")(given)) as { gates: Gate[] };
      const passed = gates.filter((gate) => gate.status === "passed").length;
      vscode.window.setStatusBarMessage(`Goalgate: ${passed} of ${gates.length} gates passed`, 5000);
    },
    "goalgate.check.clear": inWorkspace("goalgate.check.clear"),
    "goalgate.showOutput": inWorkspace("goalgate.showOutput"),
    "goalgate.new": () => sidebar.show(true).then(() => run(parts, "goalgate.new", {})),
    "goalgate.memory.list": () => openLearned(server, sessions.requireFolder(), "memory"),
    "goalgate.skills.show": () => openLearned(server, sessions.requireFolder(), "skill"),
    "goalgate.sessions.export": async () => {
      const { text } = await server.call("goalgate/sessions/export", { sessionId: (await stateFor()).sessionId });
      return vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: "markdown", content: text }));
    },
    "goalgate.selectFolder": () => selectFolder(sessions),
    "goalgate.selectModel": () => models.select(),
    "goalgate.openSettings": async () => vscode.commands.executeCommand("workbench.action.openSettings", "goalgate.path"),
    "goalgate.reconnect": () => server.reconnect(),
  };
}

async function run(parts: Parts, id: CommandId, given: Params | undefined): Promise<void> {
  const { server, sessions, sidebar, models } = parts;
  const { cwd, ...own } = given ?? {};
  if (typeof own.sessionId === "string" && own.sessionId !== sessions.current?.state.sessionId) {
    // A code action may be about a goal that a terminal runs.
    return void showInformation(((await server.execute(id, own)) as Reply).text);
  }
  if (typeof cwd === "string") {
    await sessions.select(cwd);
  } else if (!given && /goal\.(load|draft)$/.test(id) && !(await selectFolder(sessions))) {
    return;
  }
  const needsModel = TAKE_A_TURN.test(id) || id === "goalgate.goal.draft";
  if (needsModel && !(await models.require())) {
    return;
  }
  const folder = sessions.requireFolder();
  const params = given ? own : await askParams(parts, id, (await sessions.ensure()).state);
  await sessions.select(folder); // the question may have been open for long
  if (typeof params === "string") {
    await send(parts, params);
  } else if (params) {
    if (needsModel || /\.(show|help|list|log|usage)$|\.(cron|goals)\./.test(id)) {
      await sidebar.show(false);
    }
    const speaksForItself = TAKE_A_TURN.test(id) || /\.(approve|deny|goal\.pause)$/.test(id);
    const inFolder = (sessionId: string) => server.execute(id, { ...params, sessionId }) as Promise<Reply>;
    await request(parts, inFolder, () => !speaksForItself);
  }
}

async function selectFolder(sessions: Sessions): Promise<boolean> {
  sessions.requireFolder();
  const folder = await ask.askFolder();
  await (folder && sessions.select(folder));
  return folder !== undefined;
}
