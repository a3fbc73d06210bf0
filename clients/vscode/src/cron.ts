/** The view of scheduled jobs, and the questions that their commands ask. */

import * as vscode from "vscode";
import type { CronJob, CronRun } from "./protocol";
import { askText, askUnattendedMode, confirm, withoutIcons } from "./questions";
import type { Server } from "./server";

const RUN_ICONS = { running: "sync~spin", ok: "pass", silent: "mute", skipped: "debug-step-over", failed: "error" };
const SCHEDULES = "in 30m, every 2h, weekdays at 9am, 0 9 * * 1";
const TARGETS = "local, origin (this session), all, or channels' names";

export class JobItem extends vscode.TreeItem {
  constructor(readonly job: CronJob) {
    const { Collapsed, None } = vscode.TreeItemCollapsibleState;
    super(job.name, job.runs.length > 0 ? Collapsed : None);
    const last = job.runs.at(-1);
    const next = job.status === "active" && job.nextAt ? `next ${when(job.nextAt)}` : job.status;
    this.id = job.name;
    this.description = `${job.schedule} · ${next}`;
    this.tooltip = `${job.prompt}\n\nIn ${job.cwd}, to ${job.deliver.join(", ")}`;
    this.contextValue = `job.${job.status}`;
    const isTelling = last && (last.status === "running" || isTroubled(last));
    this.iconPath = isTelling ? runIcon(last) : new vscode.ThemeIcon(job.status === "paused" ? "debug-pause" : "clock");
  }
}

export function cronView(server: Server): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  let jobs: CronJob[] = [];
  let watches = 0;
  server.changed.event(() => {
    const watch = ++watches;
    const follow = async () => {
      let after: number | undefined;
      while (watch === watches && !server.problem) {
        ({ jobs, version: after } = await server.call("goalgate/cron/jobs", { after }));
        await vscode.commands.executeCommand("setContext", "goalgate.hasScheduledJobs", jobs.length > 0);
        changed.fire();
      }
    };
    follow().catch(() => undefined); // the next connection starts it again
  });
  return vscode.window.registerTreeDataProvider<vscode.TreeItem>("goalgate.cron", {
    onDidChangeTreeData: changed.event,
    getTreeItem: (item) => item,
    getChildren: (parent) =>
      parent instanceof JobItem ? parent.job.runs.map(runItem).reverse() : jobs.map((job) => new JobItem(job)),
  });
}

export async function askCron(server: Server, verb: string, item?: JobItem): Promise<Record<string, unknown> | undefined> {
  if (verb === "add" || verb === "next") {
    const schedule = await askText("Scheduled Job: When?", SCHEDULES);
    if (!schedule || verb === "next") {
      return schedule ? { schedule } : undefined;
    }
    const prompt = await askText("Scheduled Job: What Should It Do?", "Summarise yesterday's commits");
    const deliver = prompt && (await vscode.window.showInputBox({ title: "Scheduled Job: Who Gets It?", value: "origin", prompt: TARGETS }));
    const mode = deliver && (await askUnattendedMode());
    return mode ? { schedule, prompt, deliver, mode } : undefined;
  }
  if (["list", "review", "doctor"].includes(verb)) {
    return {};
  }
  const job = item?.job ?? (await pickJob(server));
  if (job && verb === "edit") {
    const present = { schedule: job.schedule, prompt: job.prompt, deliver: job.deliver.join(","), model: job.model };
    const fields = Object.entries(present).map(([label, value]) => ({ label, value, description: withoutIcons(value) }));
    const field = await vscode.window.showQuickPick(fields, { title: `Edit ${job.name}` });
    const value = field && (await vscode.window.showInputBox({ title: `Edit ${job.name}: ${field.label}`, value: field.value }));
    return field && value ? { job: job.name, [field.label]: value } : undefined;
  }
  if (job && verb === "remove" && !(await confirm(`Remove ${job.name}?`, "It will not run again.", "Remove"))) {
    return undefined;
  }
  return job && { job: job.name };
}

async function pickJob(server: Server): Promise<CronJob | undefined> {
  const { jobs } = await server.call("goalgate/cron/jobs", {});
  if (jobs.length === 0) {
    throw new Error("There are no scheduled jobs. Goalgate: Add Scheduled Job makes one.");
  }
  const items = jobs.map((job) => ({ job, label: job.name, description: job.schedule }));
  return (await vscode.window.showQuickPick(items, { title: "Which job?" }))?.job;
}

function runItem(run: CronRun): vscode.TreeItem {
  const item = new vscode.TreeItem(when(run.startedAt));
  const deliveries = run.deliveries.map(({ label, status, error }) => `${label}: ${status} ${error}`.trim());
  item.description = [run.status, ...deliveries].join(" · ");
  item.tooltip = [run.summary, ...deliveries].join("\n");
  item.iconPath = runIcon(run);
  if (run.outputFile) {
    item.command = { title: "Open Output", command: "vscode.open", arguments: [vscode.Uri.file(run.outputFile)] };
  }
  return item;
}

function isTroubled(run: CronRun): boolean {
  return run.status === "failed" || run.deliveries.some(({ status }) => status === "failed");
}

function runIcon(run: CronRun): vscode.ThemeIcon {
  return isTroubled(run)
    ? new vscode.ThemeIcon("error", new vscode.ThemeColor("errorForeground"))
    : new vscode.ThemeIcon(RUN_ICONS[run.status]);
}

function when(time: number): string {
  return new Date(time * 1000).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}
