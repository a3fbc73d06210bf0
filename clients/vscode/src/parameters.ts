/** Asks for the parameters of a command that was chosen in the palette. */

import * as vscode from "vscode";
import { askCron } from "./cron";
import type { Params, Parts } from "./parts";
import { pickFact, pickLearned, pickSession } from "./pickers";
import { SUGGESTED_MODELS } from "./protocol";
import type { COMMANDS, State } from "./protocol";
import * as ask from "./questions";

export type CommandId = (typeof COMMANDS)[number]["id"];

/** Text is a slash command, for the server to read. */
export async function askParams(parts: Parts, id: CommandId, state: State): Promise<Params | string | undefined> {
  const inspect = () => parts.server.call("goalgate/workspace/inspect", { cwd: state.cwd });
  const goal = state.goal?.status === "done" ? undefined : state.goal;
  const named = (name: string, value: unknown) => (value === undefined ? undefined : { [name]: value });
  switch (id) {
    case "goalgate.goal.load":
      return named("file", await ask.askGoalFile());
    case "goalgate.goal.draft":
      return named("text", await ask.askText("Draft Goal", "The model proposes a contract and gates for it"));
    case "goalgate.goal.gate.add": {
      const typed = await ask.askGate(await inspect());
      return typed && `/goal gate add ${typed}`;
    }
    case "goalgate.goal.gate.remove": {
      const commands = (goal ?? state).gates.map((gate) => gate.command);
      const number = await ask.askNumber("gate", commands);
      return number ? { number, command: commands[number - 1] } : undefined;
    }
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
    case "goalgate.skills.remove": {
      const skill = (await pickLearned(parts.server, state.cwd, "skill"))?.name;
      const detail = "Its folder is moved to removed-skills in Goalgate's home.";
      return skill && (await ask.confirm(`Remove the skill ${skill}?`, detail, "Remove")) ? { skill } : undefined;
    }
    case "goalgate.memory.remove":
      return named("number", await pickFact(parts.server, state.cwd));
    case "goalgate.handoff":
    case "goalgate.model":
      return named("model", await ask.askText("Model for This Session", `${SUGGESTED_MODELS[0].model}, acp:opencode acp`));
    case "goalgate.goals.show":
    case "goalgate.goals.diff":
      return named("name", await ask.askText("Which Goal?", "Its name"));
    case "goalgate.approve":
      return { id: state.approval?.id };
    case "goalgate.deny": {
      const reason = await vscode.window.showInputBox({ title: "Deny", placeHolder: "A reason for the worker, if any" });
      return reason === undefined ? undefined : { id: state.approval?.id, reason };
    }
    default:
      return id.startsWith("goalgate.cron.") ? askCron(parts.server, id.split(".")[2] ?? "") : {};
  }
}
