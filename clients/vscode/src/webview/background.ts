/** The heartbeat and the running jobs, under the goal. */

import type { Heartbeat, Job, State } from "../protocol";
import { headline, jobOutcome } from "../words";
import { button, command, el, heading, icon } from "./dom";
import type { Child } from "./dom";

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

export function background({ heartbeat, jobs, detached }: State): Child[] {
  const running = jobs.filter((job) => job.status === "running");
  return [
    heartbeat && heading("Heartbeat"),
    heartbeat && heartbeatRow(heartbeat),
    running.length > 0 && heading("Jobs"),
    el("ul", "plain", ...running.map(jobRow)),
    detached &&
      el("p", "muted", "Detached: work goes on after you close this. ", button("link", "Attach", command("attach"))),
  ];
}

function heartbeatRow({ prompt, interval, status, reason, nextAt, condition }: Heartbeat): HTMLElement {
  const every = interval % 3600 === 0 ? `${interval / 3600}h` : interval % 60 === 0 ? `${interval / 60}m` : `${interval}s`;
  const when = status === "active" ? `next at ${timeOfDay.format(nextAt * 1000)}` : `paused. ${reason}`;
  const line = `Every ${every}${condition ? `, if ${condition} changes` : ""} · ${when}`;
  return el(
    "div",
    "row top item",
    icon("pulse"),
    el("div", "grow", headline(prompt, 200), el("div", "muted outcome", line)),
    status === "active"
      ? button("tool", "Pause Heartbeat", command("heartbeat.pause"), "debug-pause")
      : button("tool", "Resume Heartbeat", command("heartbeat.resume"), "debug-continue"),
    button("tool", "Clear Heartbeat", command("heartbeat.clear"), "trash"),
  );
}

function jobRow(job: Job): HTMLElement {
  const { id } = job;
  return el(
    "li",
    "row top item",
    icon(job.service ? "server-process" : "loading~spin"),
    el("div", "grow", Object.assign(el("code", "one-line", headline(job.command, 200)), { title: job.command }), el("div", "muted outcome", `${id} · ${jobOutcome(job)}`)),
    button("tool", `Show Output of ${id}`, command("jobs.log", { id }), "output"),
    button("tool", `Kill ${id}`, command("jobs.kill", { id }), "debug-stop"),
  );
}
