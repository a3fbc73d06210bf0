/** The commands that act on a goal by its name: from the Goals view, a review, or the palette. */

import * as path from "node:path";
import * as vscode from "vscode";
import { titleOf } from "./cures";
import { explain, showError, showInformation } from "./notices";
import type { Params, Parts } from "./parts";
import type { Goal } from "./protocol";
import * as ask from "./questions";
import { request } from "./requests";
import { counted, headline, STANDINGS } from "./words";

type Action = Goal["actions"][number];

interface Target {
  goal: Goal;
  name: string;
  cwd: string;
}

interface GoalCommand {
  fits(goal: Goal): unknown;
  act(parts: Parts, target: Target, given: Params): Promise<unknown>;
}

const offers = (action: Action) => (goal: Goal) => goal.actions.includes(action);
const VERBS: Partial<Record<Action, string>> = { pause: "stop", protection: "accept", run: "runOne" };

const GOAL_COMMANDS: Record<string, GoalCommand> = {
  review: { fits: offers("review"), act: ({ reviews }, { goal, cwd }) => reviews.open(goal, cwd) },
  compare: { fits: ({ attempts }) => attempts.length, act: compare },
  plot: { fits: ({ metric }) => metric, act: ({ plots }, { goal }) => Promise.resolve(plots.open(goal)) },
  open: { fits: ({ worktree }) => worktree, act: (_, { goal }) => openWorktree(goal) },
  report: { fits: ({ turns }) => turns, act: ({ documents }, { name, cwd }) => documents.showReport(name, cwd) },
  reply: { fits: ({ sessionId, landed }) => sessionId && !landed, act: reply },
  accept: { fits: (goal) => offers("accept")(goal) || offers("protection")(goal), act: accept },
  exam: { fits: ({ gates }) => gates.some(({ exam }) => exam), act: decideOnExam },
  resume: { fits: offers("resume"), act: (parts, target, given) => tellAndGoOn(parts, target, "resume", given) },
  rework: { fits: offers("rework"), act: (parts, target) => tellAndGoOn(parts, target, "rework") },
  runOne: { fits: offers("run"), act: (parts, { name }) => runQueue(parts, name) },
  stop: { fits: offers("pause"), act: ({ server }, { name, cwd }) => server.callGoals("goalgate/goals/stop", { name, cwd }) },
  choose: { fits: ({ attempts, landed }) => attempts.length && !landed, act: choose },
  land: { fits: offers("land"), act: land },
  drop: { fits: offers("drop"), act: drop },
  act: { fits: () => true, act: chooseAction },
};

export function goalCommands(parts: Parts): Record<string, (given?: Params) => Promise<unknown>> {
  const handlers = Object.entries(GOAL_COMMANDS).map(([verb, command]) => {
    const handler = async (given?: Params) => {
      const { name: named, cwd: folder, ...rest } = given ?? {};
      if (typeof folder === "string") {
        await parts.sessions.select(folder);
      }
      const cwd = parts.sessions.requireFolder();
      const name = typeof named === "string" ? named : await pickGoal(parts, cwd, verb, command);
      // It is read again, since the view may be a moment old.
      const [goal] = name ? (await parts.server.callGoals("goalgate/goals/show", { name, cwd })).goals : [];
      return goal && command.act(parts, { goal, name: goal.name, cwd }, rest);
    };
    return [`goalgate.goals.${verb}`, handler] as const;
  });
  return {
    ...Object.fromEntries(handlers),
    "goalgate.goals.run": (given) => runQueue(parts, given?.name as string | undefined, given),
    "goalgate.goals.stopAll": () => parts.server.callGoals("goalgate/goals/stop", { cwd: parts.sessions.requireFolder() }),
  };
}

/** It runs in this window's session, so it goes on while the window is open or the session is detached. */
export async function runQueue(parts: Parts, name: string | undefined, given?: Params): Promise<void> {
  const { server, models } = parts;
  if (!(await models.require())) {
    return;
  }
  const run = (mode?: "edits" | "auto") =>
    request(parts, (sessionId) => server.call("goalgate/goals/run", { mode, ...given, name, sessionId }), ({ text }) => !text.startsWith("The queue runs"));
  try {
    await run();
  } catch (error) {
    if (!(error as Error).message.includes("--mode auto")) {
      throw error;
    }
    const mode = await ask.askUnattendedMode();
    await (mode && run(mode));
  }
}

async function pickGoal({ server }: Parts, cwd: string, verb: string, command: GoalCommand): Promise<string | undefined> {
  const goals = (await server.callGoals("goalgate/goals/list", { cwd })).goals.filter((goal) => command.fits(goal));
  if (goals.length === 0) {
    throw new Error("No goal of this project is ready for that. The Goals view shows where each stands.");
  }
  const items = goals.map(({ name, standing, question, text }) => ({
    name,
    label: ask.withoutIcons(name),
    description: STANDINGS[standing].text,
    detail: ask.withoutIcons(headline(question ?? text, 200)),
  }));
  const isPlain = goals.length === 1 && ["review", "report", "plot", "compare", "reply"].includes(verb);
  return (isPlain ? items[0] : await vscode.window.showQuickPick(items, { title: titleOf(`goals.${verb}`).replace("…", "") }))?.name;
}

async function chooseAction(_: Parts, { goal, name, cwd }: Target): Promise<unknown> {
  const first = goal.actions.filter((action) => action !== "drop").map((action) => VERBS[action] ?? action);
  const others = Object.keys(GOAL_COMMANDS).filter((verb) => verb !== "act" && GOAL_COMMANDS[verb]?.fits(goal));
  const items = [...new Set([...first, ...others])].map((verb) => ({ verb, label: titleOf(`goals.${verb}`) }));
  const placeHolder = headline(goal.question ?? goal.landingProblem ?? (goal.reason || goal.text), 200);
  const picked = await vscode.window.showQuickPick(items, { title: `${name}: ${STANDINGS[goal.standing].text}`, placeHolder });
  return picked && vscode.commands.executeCommand(`goalgate.goals.${picked.verb}`, { name, cwd });
}

async function reply(parts: Parts, target: Target, given: Params): Promise<unknown> {
  const { goal, name } = target;
  const text = given.text ?? (await ask.askText(`Answer ${name}`, "Your answer, or what the worker should change", goal.question ?? goal.reason));
  return text && tellAndGoOn(parts, target, "reply", { text });
}

async function accept(parts: Parts, target: Target, given: Params): Promise<unknown> {
  const { goal, name } = target;
  const open = goal.doubts.filter(({ excusedBy }) => !excusedBy);
  if (open.length === 0 && !given.doubt) {
    const shown = await parts.documents.confirmProtectedChanges(goal.sessionId ?? "");
    return shown && tellAndGoOn(parts, target, "accept", { shown });
  }
  const items = open.map(({ id, text }) => ({ label: id, detail: ask.withoutIcons(text) }));
  const picked = given.doubt ? [] : await vscode.window.showQuickPick(items, { title: `Accept which doubts of ${name}?`, canPickMany: true });
  const doubt = given.doubt ?? picked?.map(({ label }) => label).join(" ");
  return doubt && tellAndGoOn(parts, target, "accept", { doubt });
}

async function decideOnExam(parts: Parts, target: Target, given: Params): Promise<unknown> {
  const { name, cwd } = target;
  if (given.drop || given.adopt) {
    return tellAndGoOn(parts, target, "exam", given);
  }
  await parts.documents.showText(`Exam of ${name}.md`, (await parts.server.callGoals("goalgate/goals/exam", { name, cwd })).text);
  const choices = [
    { label: "Keep it hidden", params: undefined },
    { label: "Adopt it", description: "It becomes a gate that the worker sees", params: { adopt: true } },
    { label: "Drop it", description: "The goal goes on without it", params: { drop: true } },
  ];
  const picked = target.goal.status === "done" ? undefined : await vscode.window.showQuickPick(choices, { title: `The exam of ${name}`, ignoreFocusOut: true });
  return picked?.params && tellAndGoOn(parts, target, "exam", picked.params);
}

/** From a terminal a second command sets the goal going again. Here that follows by itself. */
async function tellAndGoOn(parts: Parts, { name, cwd }: Target, verb: "reply" | "resume" | "accept" | "exam" | "rework", params: Params = {}): Promise<void> {
  const [goal] = (await parts.server.callGoals(`goalgate/goals/${verb as "resume"}`, { ...params, name, cwd })).goals;
  goOn(parts, goal).catch(explain); // the user's words are stored whatever comes of this
}

async function goOn(parts: Parts, goal: Goal | undefined): Promise<void> {
  const { server, sessions } = parts;
  if (goal?.branch && goal.actions.includes("run")) {
    await runQueue(parts, goal.name);
  } else if (goal?.sessionId && !goal.branch && goal.status === "paused") {
    const { state } = await sessions.ensure();
    if (state.sessionId !== goal.sessionId && state.busy) {
      throw new Error(`${goal.name} is ready to go on, but this window's session is at work. Resume it when that has ended.`);
    }
    if (state.sessionId !== goal.sessionId) {
      await request(parts, (sessionId) => server.call("goalgate/resume", { sessionId, id: goal.sessionId }), () => true);
    }
    void vscode.commands.executeCommand("goalgate.goal.resume", { goalId: goal.id });
  }
}

async function choose({ server }: Parts, { goal, name, cwd }: Target, given: Params): Promise<void> {
  const done = goal.attempts.filter(({ status, stale, dropped }) => status === "done" && !stale && !dropped);
  const attempt = (given.attempt as string | undefined) ?? (goal.attempts.length ? await ask.askAttempt("Choose which attempt?", done) : name);
  if (attempt) {
    await server.callGoals("goalgate/goals/choose", { name, attempt, cwd });
  }
}

async function compare({ reviews }: Parts, { goal, cwd }: Target): Promise<void> {
  const begun = goal.attempts.filter(({ sessionId, dropped }) => sessionId && !dropped);
  const first = begun.find(({ chosen }) => chosen)?.name ?? (await ask.askAttempt("Compare which attempt?", begun));
  const second = first && (await ask.askAttempt(`Compare ${first} with`, begun.filter(({ name }) => name !== first)));
  if (first && second) {
    await reviews.compare(first, second, cwd);
  }
}

async function openWorktree({ worktree }: Goal): Promise<void> {
  if (!worktree) {
    throw new Error("It has no worktree yet. It gets one when the queue starts it.");
  }
  await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(path.resolve(worktree)), { forceNewWindow: true });
}

async function land({ server, reviews }: Parts, { goal, name, cwd }: Target, given: Params): Promise<void> {
  if (await reviews.isOutdated(goal, cwd)) {
    const choice = await vscode.window.showWarningMessage(`${name} has changed since you reviewed it.`, { modal: true }, "Review Again", "Land Anyway");
    if (choice !== "Land Anyway") {
      return choice && reviews.open(goal, cwd);
    }
  }
  const { ok, text, mayRework } = await server.callGoals("goalgate/goals/land", { commit: goal.commit, ...given, name, cwd });
  const cures = mayRework ? [{ title: titleOf("goals.rework"), name: "goals.rework", params: { name: mayRework, cwd } }] : [];
  void (ok ? showInformation(text) : showError(text, cures));
}

async function drop({ server }: Parts, { goal, name, cwd }: Target): Promise<void> {
  const worktrees = counted(goal.attempts.filter(({ dropped }) => !dropped).length || 1, "worktree");
  if (goal.landed || (await ask.confirm(`Drop ${name}?`, `That frees ${worktrees}. Work that has not landed stays under a git ref.`, "Drop"))) {
    void showInformation((await server.callGoals("goalgate/goals/drop", { name, cwd })).text);
  }
}
