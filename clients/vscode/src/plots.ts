/** A metric's plot in a tab of its own, which follows the goal. The page runs no script. */

import { randomBytes } from "node:crypto";
import * as vscode from "vscode";
import type { Project } from "./project";
import type { Goal, Metric } from "./protocol";
import { metricLine, number } from "./words";

const [WIDTH, HEIGHT, LEFT, MARGIN] = [640, 260, 80, 28];
const STYLE = `
  body { max-width: 760px; line-height: 1.5; }
  svg { width: 100%; font-size: 11px; }
  text { fill: var(--vscode-descriptionForeground); }
  .target { stroke: var(--vscode-charts-orange); stroke-dasharray: 5 4; }
  .best { fill: none; stroke: var(--vscode-charts-blue); stroke-width: 2; }
  .kept { fill: var(--vscode-charts-blue); }
  .discarded { fill: none; stroke: var(--vscode-descriptionForeground); stroke-width: 1.5; }
  table { border-collapse: collapse; }
  th, td { padding: 3px 14px 3px 0; border-bottom: 1px solid var(--vscode-panel-border); text-align: left; vertical-align: top; }
  td:nth-child(-n + 3) { white-space: nowrap; }`;

export class Plots {
  private readonly panels = new Map<string, vscode.WebviewPanel>();

  constructor(project: Project) {
    project.changed.event(() => project.goals.forEach((goal) => this.draw(goal)));
  }

  open(goal: Goal): void {
    if (!this.panels.has(goal.id)) {
      const panel = vscode.window.createWebviewPanel("goalgate.plot", `Metric: ${goal.name}`, vscode.ViewColumn.Active);
      panel.onDidDispose(() => this.panels.delete(goal.id));
      this.panels.set(goal.id, panel);
    }
    this.panels.get(goal.id)?.reveal();
    this.draw(goal);
  }

  private draw({ id, name, metric }: Goal): void {
    const panel = this.panels.get(id);
    const body = panel && metric && page(name, metric);
    if (body && !panel.webview.html.endsWith(body)) {
      const nonce = randomBytes(16).toString("hex");
      const policy = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'nonce-${nonce}'">`;
      panel.webview.html = `<!DOCTYPE html><html lang="en"><meta charset="utf-8">${policy}<style nonce="${nonce}">${STYLE}</style>${body}`;
    }
  }
}

function page(name: string, metric: Metric): string {
  const rows = metric.history.map(({ turn, value, kept, summary, reason }) => {
    const cells = [String(turn), value === null ? "–" : number.format(value), kept ? "kept" : "not kept", summary, reason];
    return `<tr>${cells.map((cell) => `<td>${asText(cell)}</td>`).join("")}</tr>`;
  });
  const headings = ["Try", "Value", "Outcome", "The worker's words", "Why"].map((heading) => `<th>${heading}</th>`);
  return [
    `<h2>${asText(name)}: ${metricLine(metric)}</h2>`,
    `<p><code>${asText(metric.command)}</code> ${asText(metric.confirmation)}</p>`,
    plot(metric),
    `<table><tr>${headings.join("")}</tr>${rows.join("")}</table>`,
  ].join("");
}

function plot({ baseline, target, history }: Metric): string {
  if (baseline === null || target === null) {
    return "";
  }
  const points = [{ turn: 0, value: baseline, kept: true }, ...history];
  const values = [target, ...points.flatMap(({ value }) => value ?? [])];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (at: number) => LEFT + 10 + (at * (WIDTH - LEFT - MARGIN)) / Math.max(points.length - 1, 4);
  const y = (value: number) => HEIGHT - MARGIN - 8 - ((value - low) / (high - low || 1)) * (HEIGHT - 2 * MARGIN);
  const steps = points.map(({ kept, value }, at) => `H${x(at)}${kept && value !== null ? `V${y(value)}` : ""}`);
  const marks = points.map(({ turn, value, kept }, at) => {
    const mark = value === null ? "" : `<circle class="${kept ? "kept" : "discarded"}" cx="${x(at)}" cy="${y(value)}" r="4"/>`;
    return `${mark}<text x="${x(at)}" y="${HEIGHT - 8}" text-anchor="middle">${at ? turn : "start"}</text>`;
  });
  const scale = (value: number) => `<text x="${LEFT - 6}" y="${y(value) + 4}" text-anchor="end">${number.format(value)}</text>`;
  return [
    `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="The metric at each try">`,
    `<path class="target" d="M${LEFT} ${y(target)}H${WIDTH}"/><text x="${WIDTH}" y="${y(target) - 5}" text-anchor="end">target</text>`,
    ...[...new Set([baseline, target])].map(scale),
    `<path class="best" d="M${x(0)} ${y(baseline)}${steps.join("")}"/>${marks.join("")}</svg>`,
  ].join("");
}

function asText(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
