/** A goal's changes in the multi-file diff, with its doubts at their lines and comments for the worker. */

import * as vscode from "vscode";
import { address, showChanges, sourceOf } from "./documents";
import type { Project } from "./project";
import type { Doubt, FileChange, Goal, GoalChanges } from "./protocol";
import type { Server } from "./server";
import { doubtStanding, headline } from "./words";

interface Review {
  name: string;
  cwd: string;
  changes: GoalChanges;
  doubts: string; // as they were last drawn
  threads: vscode.CommentThread[];
}

export class Reviews {
  private readonly comments = vscode.comments.createCommentController("goalgate", "Goalgate");
  private readonly shown = new Map<string, Review>(); // by the goal's id
  private readonly doubts = new WeakMap<vscode.CommentThread, { name: string; cwd: string; doubt: string }>();

  constructor(
    private readonly server: Server,
    private readonly project: Project,
  ) {}

  register(): vscode.Disposable {
    this.comments.options = { prompt: "Tell the worker…", placeHolder: "What should change here?" };
    this.comments.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) => (reviewOf(uri) ? [new vscode.Range(0, 0, lineCount - 1, 0)] : []),
    };
    const follow = this.project.changed.event(() => this.project.goals.forEach((goal) => this.drawDoubts(goal)));
    return vscode.Disposable.from(this.comments, follow);
  }

  async open(goal: Goal, cwd: string): Promise<void> {
    const { name } = goal;
    const changes = await this.server.call("goalgate/workspace/changes", { name, cwd });
    const doubted = [...goal.doubts, ...goal.notes].flatMap(({ path }) => (path && !path.startsWith("/") ? [path] : []));
    const unchanged = [...new Set(doubted)].filter((path) => !changes.files.some((file) => file.path === path));
    const files = [...changes.files, ...unchanged.map((path): FileChange => ({ path, change: "changed" }))];
    if (files.length === 0) {
      throw new Error(`${name} has changed no file.`);
    }
    this.shown.get(goal.id)?.threads.forEach((thread) => thread.dispose());
    const review = { name, cwd, changes: { ...changes, files }, doubts: "", threads: [] };
    this.shown.set(goal.id, review);
    files.sort((one, other) => Number(doubted.includes(other.path)) - Number(doubted.includes(one.path)));
    this.drawDoubts(goal);
    await showChanges(`Review: ${name}`, files, side(review, changes.before), side(review, changes.after));
  }

  async compare(first: string, second: string, cwd: string): Promise<void> {
    const changesOf = async (name: string) => ({ name, cwd, changes: await this.server.call("goalgate/workspace/changes", { name, cwd }) });
    const [left, right] = await Promise.all([changesOf(first), changesOf(second)]);
    const paths = new Set([...left.changes.files, ...right.changes.files].map(({ path }) => path));
    const files = [...paths].sort().map((path): FileChange => ({ path, change: "changed" }));
    await showChanges(`${first} ↔ ${second}`, files, side(left, left.changes.after), side(right, right.changes.after));
  }

  doubtOf(thread: vscode.CommentThread): object | undefined {
    return this.doubts.get(thread);
  }

  /** The comment stays at its line whatever becomes of it, so nothing that was typed is lost. */
  async sendComment({ thread, text }: vscode.CommentReply, send: (reply: Record<string, unknown>) => Promise<unknown>): Promise<void> {
    const source = sourceOf(thread.uri);
    if (source?.kind !== "tree" || !source.review || !text.trim()) {
      return;
    }
    const { start, end } = thread.range;
    const document = await vscode.workspace.openTextDocument(thread.uri);
    const quoted = document.getText(new vscode.Range(start.line, 0, end.line, Number.MAX_SAFE_INTEGER)).split("\n");
    const place = `${source.path}:${start.line + 1}${end.line > start.line ? `-${end.line + 1}` : ""}`;
    const lines = [`A review comment on ${place}:`, ...quoted.slice(0, 20).map((line) => `> ${headline(line, 200)}`), "", text];
    const earlier = thread.comments;
    const show = (label: string) => (thread.comments = [...earlier, comment("You", text, label)]);
    show("not sent");
    await send({ ...source.review, text: lines.join("\n") });
    show("sent to the worker");
  }

  private drawDoubts(goal: Goal): void {
    const review = this.shown.get(goal.id);
    const doubts = JSON.stringify([goal.doubts, goal.notes]);
    if (!review || review.doubts === doubts) {
      return;
    }
    review.threads.filter(({ comments }) => comments.length === 1).forEach((thread) => thread.dispose());
    review.doubts = doubts;
    review.threads = [...goal.doubts, ...goal.notes].map((one) => this.threadFor(one, goal.doubts.includes(one), review));
  }

  private threadFor(doubt: Doubt, isDoubt: boolean, review: Review): vscode.CommentThread {
    const { changes, name, cwd } = review;
    const file = changes.files.find(({ path }) => path === doubt.path);
    const { path, change } = file ?? changes.files[0] ?? { path: "", change: "changed" };
    const line = file ? Math.max(0, (doubt.line ?? 1) - 1) : 0;
    const uri = side(review, change === "deleted" ? changes.before : changes.after)(path);
    const body = new vscode.MarkdownString().appendText([doubt.text, doubtStanding(doubt)].filter(Boolean).join("\n"));
    const evidence = doubt.evidence.split("\n").slice(0, 12).map((text) => `    ${text}`);
    body.appendMarkdown(doubt.evidence ? `\n\n${evidence.join("\n").replaceAll("\r", "")}` : "");
    const thread = this.comments.createCommentThread(uri, new vscode.Range(line, 0, line, 0), [comment("Goalgate", body, doubt.kind)]);
    const isOpen = isDoubt && !doubt.excusedBy;
    thread.label = `${isDoubt ? "Doubt" : "Note"} ${doubt.id}`;
    thread.contextValue = isOpen ? "openDoubt" : "";
    thread.state = isOpen ? vscode.CommentThreadState.Unresolved : vscode.CommentThreadState.Resolved;
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    this.doubts.set(thread, { name, cwd, doubt: doubt.id });
    return thread;
  }
}

function side({ name, cwd, changes }: Pick<Review, "name" | "cwd" | "changes">, tree: string): (path: string) => vscode.Uri {
  return (path) => address(path, { kind: "tree", sessionId: changes.sessionId, tree, path, review: { name, cwd } });
}

function reviewOf(uri: vscode.Uri): unknown {
  const source = sourceOf(uri);
  return source?.kind === "tree" && source.review;
}

function comment(author: string, body: string | vscode.MarkdownString, label: string): vscode.Comment {
  return { author: { name: author }, body, label, mode: vscode.CommentMode.Preview };
}
