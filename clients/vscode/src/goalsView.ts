/** The Goals view: the project's goals by where they stand, with their attempts and tries. */

import * as vscode from "vscode";
import type { Project } from "./project";
import type { Attempt, Goal, Try } from "./protocol";
import { counted, dollars, gateTally, headline, metricLine, number, STANDINGS } from "./words";

const GROUPS: [string, Goal["standing"][]][] = [
  ["Needs you", ["blocked", "paused", "refused", "stale"]],
  ["Done", ["done"]],
  ["Running", ["active", "waiting"]],
  ["Queued", ["queued"]],
  ["Landed", ["landed"]],
];
const COLOURS: Partial<Record<Goal["standing"], string>> = {
  done: "testing.iconPassed",
  blocked: "editorWarning.foreground",
  refused: "editorWarning.foreground",
};
const { Expanded, Collapsed, None } = vscode.TreeItemCollapsibleState;

class Row extends vscode.TreeItem {
  children: Row[] = [];
}

/** A goal, or one of its attempts. Its commands act on the name that it was drawn with. */
export class GoalRow extends Row {
  constructor(
    readonly name: string,
    readonly cwd: string,
  ) {
    super(name);
  }
}

export function goalsView(project: Project): vscode.Disposable {
  const view = vscode.window.createTreeView<Row>("goalgate.goals", {
    treeDataProvider: {
      onDidChangeTreeData: project.changed.event,
      getTreeItem: (row) => row,
      getChildren: (row) => row?.children ?? groups(project),
    },
  });
  const count = project.changed.event(() => {
    const value = project.goals.filter((goal) => groupOf(goal) === "Needs you").length;
    view.badge = { value, tooltip: `${counted(value, "goal")} ${value === 1 ? "needs" : "need"} you` };
  });
  return vscode.Disposable.from(view, count, view.onDidChangeVisibility(({ visible }) => visible && project.refresh()));
}

/** In the user's own folder, a done goal turns stale with their next edit, and that asks nothing of them. */
function groupOf(goal: Goal): string | undefined {
  const standing = goal.question ? "blocked" : goal.standing === "stale" && !goal.branch ? "done" : goal.standing;
  return GROUPS.find(([, standings]) => standings.includes(standing))?.[0];
}

function groups({ goals, cwd }: Project): Row[] {
  return GROUPS.map(([title]) => {
    const children = goals.filter((goal) => groupOf(goal) === title).map((goal) => goalRow(goal, cwd));
    return Object.assign(new Row(title, Expanded), { id: title, children, description: String(children.length) });
  }).filter(({ children }) => children.length > 0);
}

function goalRow(goal: Goal, cwd: string): GoalRow {
  const { icon, text } = STANDINGS[goal.standing];
  const row = new GoalRow(goal.name, cwd);
  const open = goal.doubts.filter(({ excusedBy }) => !excusedBy).length;
  const facts = [
    ["paused", "stale", "refused"].includes(goal.standing) && text.toLowerCase(),
    goal.status === "active" && goal.turns > 0 && `turn ${goal.turns}`,
    goal.doubts.length > 0 && (open ? counted(open, "doubt") : `${counted(goal.doubts.length, "doubt")} excused`),
    goal.metric && metricLine(goal.metric),
    goal.changes?.files && `+${goal.changes.added} −${goal.changes.removed}`,
    goal.turns > 0 && gateTally(goal),
    goal.usage.cost && dollars.format(goal.usage.cost),
  ];
  const kinds = [...goal.actions, goal.worktree && "worktree", goal.metric && "metric", goal.attempts.length && "attempts"];
  row.id = goal.id;
  row.description = headline(goal.question ?? (facts.filter(Boolean).join(" · ") || goal.text), 200);
  row.tooltip = [headline(goal.text, 400), `${text}. ${headline(goal.landingProblem ?? goal.reason, 600)}`, goal.choice].join("\n\n").trim();
  row.contextValue = `goal next.${goal.actions[0] ?? ""} ${kinds.filter(Boolean).join(" ")} `;
  const colour = COLOURS[goal.standing];
  row.iconPath = new vscode.ThemeIcon(goal.status === "active" ? "loading~spin" : icon, colour ? new vscode.ThemeColor(colour) : undefined);
  row.command = { title: "Choose an Action", command: "goalgate.goals.act", arguments: [{ name: goal.name, cwd }] };
  row.children = goal.attempts.length
    ? goal.attempts.filter(({ dropped }) => !dropped).map((attempt) => attemptRow(attempt, goal, cwd))
    : (goal.metric?.history.map(tryRow) ?? []);
  row.collapsibleState = row.children.length === 0 ? None : goal.attempts.length ? Expanded : Collapsed;
  return row;
}

function attemptRow({ name, model, status, stale, chosen, reason, changes, sessionId }: Attempt, goal: Goal, cwd: string): GoalRow {
  const { icon, text } = STANDINGS[stale ? "stale" : status];
  const row = new GoalRow(name, cwd);
  const mayChoose = status === "done" && !stale && !chosen && !goal.landed;
  row.id = `${goal.id}/${name}`;
  row.description = [chosen ? "chosen" : text.toLowerCase(), changes?.files && `+${changes.added} −${changes.removed}`, model].filter(Boolean).join(" · ");
  row.tooltip = headline(chosen ? goal.choice : reason, 600);
  row.contextValue = `attempt drop ${sessionId ? "review worktree " : ""}${mayChoose ? "choose " : ""}`;
  row.iconPath = new vscode.ThemeIcon(chosen ? "star-full" : icon);
  row.command = sessionId ? { title: "Review", command: "goalgate.goals.review", arguments: [{ name, cwd }] } : undefined;
  return row;
}

function tryRow({ turn, kept, value, reason, summary }: Try): Row {
  return Object.assign(new Row(`Try ${turn}`), {
    description: `${value === null ? "not measured" : number.format(value)} · ${kept ? "kept" : "not kept"}`,
    tooltip: `${summary}\n\n${reason}`,
    iconPath: new vscode.ThemeIcon(kept ? "check" : "discard"),
  });
}
