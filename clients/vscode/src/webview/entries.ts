/** How each kind of event looks in the conversation. */

import type { ApprovalEvent, Gate, Job, MessageEvent, ToolEvent, VerdictEvent } from "../protocol";
import { gateOutcome, headline, jobOutcome } from "../words";
import { button, el, folded, icon } from "./dom";
import type { Child } from "./dom";
import { markdown, withCode } from "./markdown";

const SHOWN_FINDINGS = 5;
const SHOWN_DIFF_LINES = 400;
const OPEN_DIFF_LINES = 12;
const TOOL_ICONS: Record<string, string> = { read: "file", write: "new-file", edit: "edit", search: "search" };

export function message({ role, source, text }: MessageEvent, turn: number): HTMLElement {
  if (role === "assistant") {
    return reply(text);
  }
  const labels: Record<string, string> = { goal: `Turn ${turn || ""}`, job: "Job results", heartbeat: "Heartbeat" };
  const label = labels[source];
  return label ? folded("turn", [el("span", "", label)], () => el("div", "reason", ...withCode(text))) : el("div", "from-user", ...withCode(text));
}

export function reply(text: string): HTMLElement {
  return el("div", "reply", ...markdown(text));
}

export function thought(body: HTMLElement): HTMLElement {
  return folded("thought muted", [icon("lightbulb"), el("span", "", "Thinking")], () => body);
}

export function tool({ name, subject, status, output }: ToolEvent, given: Record<string, unknown>): HTMLElement {
  const mark = status === "started" ? "loading~spin" : status === "failed" ? "warning" : TOOL_ICONS[name];
  const change = status === "finished" && changeOf(name, given);
  const summary = [icon(mark ?? "terminal"), el("span", "muted", name), el("code", "grow", headline(subject, 200))];
  const body = () => (change ? diff(change) : el("pre", "", output || subject));
  return folded("tool-call", summary, body, name === "edit" && !!change && change.length <= OPEN_DIFF_LINES);
}

export function approval({ status }: ApprovalEvent): Child {
  return (status === "denied" || status === "withdrawn") && note(`The request was ${status}.`, "circle-slash");
}

export function queued(text: string): HTMLElement {
  return el("div", "from-user queued", ...withCode(text), el("div", "muted outcome", "Waiting for the worker"));
}

export function gate(ran: Gate): HTMLElement {
  const mark = { pending: "loading~spin", passed: "pass", failed: "error" }[ran.status];
  const outcome = ran.status === "pending" ? "running" : gateOutcome(ran);
  const summary = [icon(mark, ran.status), el("code", "", ran.command), el("span", "muted grow", outcome)];
  const findings = ran.findings.slice(0, ran.replayed ? 0 : SHOWN_FINDINGS).map(({ path, line, message: said }) => {
    const place = button("link", `${path}:${line}`, { kind: "open", path, line });
    return el("li", "finding", place, " ", el("span", "muted", headline(said, 120)));
  });
  return el("div", "", folded("", summary, () => el("pre", "", ran.output || "No output.")), el("ul", "plain", ...findings));
}

export function job(ended: Job): HTMLElement {
  const mark = ended.exitCode === 0 ? "pass" : ended.status === "killed" ? "circle-slash" : "error";
  return note(`Job ${ended.id}, ${jobOutcome(ended)}: ${headline(ended.command, 40)}`, mark);
}

export function verdict({ verdict: word, reason, unmet }: VerdictEvent): HTMLElement {
  const text = el("span", "grow", el("strong", "", `Judge: ${word}. `), ...withCode(reason));
  text.append(unmet.length ? ` Unmet: ${unmet.join(", ")}.` : "");
  return el("div", "row top verdict", icon("law"), text);
}

export function note(text: string, iconName: string): HTMLElement {
  return el("div", "row top note", icon(iconName), el("div", "grow muted", ...withCode(text)));
}

/** Lists, tables and logs keep their columns. */
export function serversText(text: string, iconName: string): HTMLElement {
  return text.trim().includes("\n") && / {2}\S|\t/.test(text) ? el("pre", "answer", text) : note(text, iconName);
}

function changeOf(name: string, given: Record<string, unknown>): string[] | undefined {
  const marked = (sign: string, text: unknown) =>
    typeof text === "string" && text ? text.replace(/\n$/, "").split("\n").map((line) => sign + line) : [];
  if (name === "edit") {
    return [...marked("-", given.old), ...marked("+", given.new)];
  }
  return name === "write" ? marked("+", given.content) : undefined;
}

export function diff(lines: string[]): HTMLElement {
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };
  const rows = lines.slice(0, SHOWN_DIFF_LINES).map((line) => el("div", kinds[line.charAt(0)] ?? "", line));
  const rest = lines.slice(SHOWN_DIFF_LINES);
  const more = rest.length > 0 && folded("", [`${rest.length} more lines`], () => el("div", "", rest.join("\n")));
  return el("pre", "diff", ...rows, more);
}
