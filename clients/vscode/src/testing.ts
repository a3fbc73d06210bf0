/** The current session's gates and their tests, in the Testing view. */

import * as path from "node:path";
import * as vscode from "vscode";
import { onFileChanges } from "./fileChanges";
import type { Parts } from "./parts";
import type { Gate, GateTests, State, TestState } from "./protocol";
import { withoutIcons } from "./questions";
import { gateOutcome } from "./words";

const SETTLING_MS = 1500;
const KINDS = { known: "known failure, excused", old: "failed before any work", new: "new failure", flaky: "flaky" };

export function gateTests({ server, sessions, documents }: Parts): vscode.Disposable {
  const controller = vscode.tests.createTestController("goalgate", "Goalgate gates");
  const gates = new WeakMap<vscode.TestItem, Gate>();
  let [shownFor, shownAt, updates, generation] = ["", 0, 0, 0];

  const update = async () => {
    const state = sessions.current?.state;
    const outline = JSON.stringify([sessions.folder, state && resultsOf(state), lastGateEvent()]);
    if (outline === shownFor || server.problem || !sessions.folder) {
      return;
    }
    shownFor = outline;
    const asked = ++updates;
    const listed = state ? (await server.call("goalgate/session/tests", { sessionId: state.sessionId })).gates : [];
    const unrun = state ? [] : (await server.call("goalgate/workspace/inspect", { cwd: sessions.folder })).fileGates;
    if (asked === updates) {
      show(listed, state?.cwd ?? "");
      unrun.forEach((command) => controller.items.add(controller.createTestItem(command, withoutIcons(command))));
    }
  };

  /** A run outside a goal may leave the session's state as it was. */
  const lastGateEvent = () => {
    const event = sessions.current?.entries.findLast((entry) => entry.type === "gate" && entry.gate.status !== "pending");
    return event?.type === "gate" && event.seq;
  };

  const show = (listed: GateTests[], cwd: string) => {
    // VS Code keeps a result for as long as its id, so a gate that has none any more gets a new one.
    generation += Number(listed.some(({ gate }) => gate.status === "pending"));
    const results: [vscode.TestItem, (run: vscode.TestRun) => void][] = [];
    const items = listed.map(({ gate, tests }) => {
      const item = controller.createTestItem(`${generation} ${idOf(gate.command)}`, withoutIcons(gate.command));
      item.description = [gate.hidden && "hidden", gateOutcome(gate)].filter(Boolean).join(" · ");
      gates.set(item, gate);
      for (const test of tests) {
        const child = testItem(controller, test, cwd);
        gates.set(child, gate);
        item.children.add(child);
        results.push([child, (run) => reportTest(run, child, test)]);
      }
      if (gate.status !== "pending") {
        results.push([item, (run) => reportGate(run, item, gate)]);
      }
      return item;
    });
    controller.items.replace(items);
    shownAt = Date.now();
    if (results.length > 0) {
      const run = controller.createTestRun(new vscode.TestRunRequest(undefined, undefined, undefined, false, true), "Gates", false);
      results.forEach(([, report]) => report(run));
      run.end();
    }
  };

  const refresh = () => void update().catch(() => (shownFor = ""));
  controller.createRunProfile("Run Gates", vscode.TestRunProfileKind.Run, () => vscode.commands.executeCommand("goalgate.goal.gate.run", {}), true);
  const showLog = vscode.commands.registerCommand("goalgate.showLog", (item: vscode.TestItem) => {
    const gate = gates.get(item);
    return gate?.outputFile
      ? vscode.window.showTextDocument(vscode.Uri.file(gate.outputFile))
      : documents.showText("Gate output.log", gate?.output || "There is no output.");
  });
  const watches = [sessions.stateChanged.event(refresh), sessions.replaced.event(refresh), server.changed.event(refresh)];
  // What the gates themselves write is no reason to doubt their result.
  const outdating = onFileChanges(() => Date.now() - shownAt > SETTLING_MS && controller.invalidateTestResults());
  return vscode.Disposable.from(controller, showLog, outdating, ...watches);
}

function resultsOf({ sessionId, goal, gates }: State): unknown {
  const all = [...(goal?.gates ?? []), ...gates];
  return [sessionId, goal?.id, all.map(({ command, status, seconds, tree }) => [command, status, seconds, tree])];
}

function testItem(controller: vscode.TestController, test: TestState, cwd: string): vscode.TestItem {
  const uri = test.path ? vscode.Uri.file(path.resolve(cwd, test.path)) : undefined;
  const item = controller.createTestItem(idOf(test.name), withoutIcons(test.name.replace(/^\S+\.\w+(::| > )/, "")), uri);
  item.description = test.kind ? KINDS[test.kind] : undefined;
  item.sortText = `${test.outcome === "failed" || test.kind ? 0 : 1}${test.name}`;
  item.tags = test.kind ? [new vscode.TestTag(test.kind)] : [];
  item.range = test.line ? new vscode.Range(test.line - 1, 0, test.line - 1, 0) : undefined;
  return item;
}

/** An excused failure must not turn its gate red, so it is shown as skipped. */
function reportTest(run: vscode.TestRun, item: vscode.TestItem, { outcome, kind, message }: TestState): void {
  if (outcome === "passed") {
    run.passed(item);
  } else if (outcome === "skipped" || kind === "known") {
    run.skipped(item);
  } else {
    run.failed(item, new vscode.TestMessage(message || "It failed. Show Log has the whole output."));
  }
}

function reportGate(run: vscode.TestRun, item: vscode.TestItem, gate: Gate): void {
  run.appendOutput(gate.output.replaceAll("\n", "\r\n"), undefined, item);
  if (gate.status === "passed") {
    run.passed(item, gate.seconds * 1000);
  } else {
    run.failed(item, new vscode.TestMessage(gate.output || gateOutcome(gate)), gate.seconds * 1000);
  }
}

/** VS Code joins ids with this character. */
function idOf(name: string): string {
  return name.replaceAll("\0", " ");
}
