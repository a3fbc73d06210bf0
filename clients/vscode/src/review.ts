/** A goal's changes in the multi-file diff, with its doubts at their lines and comments for the worker. */

import * as vscode from "vscode";
import { address, showChanges, sourceOf } from "./documents";
import type { Project } from "./project";
import type { Doubt, FileChange, Goal, GoalChanges } from "./protocol";
import type { Server } from "./server";
import { doubtStanding, headline } from "./words";

const SHOWN_EVIDENCE = 6;
const NOTE = { line: 1, evidence: "", mayBeUsers: false, excusedBy: null, excuse: null };

interface Review {
  name: string;
  cwd: string;
  changes: GoalChanges;
  threads: Map<string, vscode.CommentThread>; // by the doubt's id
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
    const follow = this.project.changed.event(() => this.shown.forEach((review) => void this.follow(review).catch(() => undefined)));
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
    const review = { name, cwd, changes: { ...changes, files }, threads: new Map<string, vscode.CommentThread>() };
    this.shown.set(goal.id, review);
    files.sort((one, other) => Number(doubted.includes(other.path)) - Number(doubted.includes(one.path)));
    const modes = Object.entries(changes.modes).map(([path, text]) => ({ ...NOTE, id: `on ${path}`, kind: "mode", path, text }));
    for (const one of [...goal.doubts, ...goal.notes, ...modes]) {
      review.threads.set(one.id, this.threadFor(one, goal.doubts.includes(one), review));
    }
    await showChanges(`Review: ${name}`, files, side(review, changes.before), side(review, changes.after));
  }

  async compare(first: string, second: string, cwd: string): Promise<void> {
    const changesOf = async (name: string) => ({ name, cwd, changes: await this.server.call("goalgate/workspace/changes", { name, cwd }) });
    const [left, right] = await Promise.all([changesOf(first), changesOf(second)]);
    const paths = new Set([...left.changes.files, ...right.changes.files].map(({ path }) => path));
    const files = [...paths].sort().map((path): FileChange => ({ path, change: "changed" }));
    await showChanges(`${first} ↔ ${second}`, files, side(left, left.changes.after), side(right, right.changes.after));
  }

  async isOutdated({ id, name }: Goal, cwd: string): Promise<boolean> {
    const seen = this.shown.get(id)?.changes.after;
    return seen !== undefined && seen !== (await this.server.call("goalgate/workspace/changes", { name, cwd })).after;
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
    const { name, cwd, isOld } = source.review;
    const lines = [`A review comment on ${place}${isOld ? ", as it was before your change" : ""}:`, ...quoted.slice(0, 20).map((line) => `> ${headline(line, 200)}`), "", text];
    const earlier = thread.comments;
    const show = (label: string) => (thread.comments = [...earlier, comment("You", text, label)]);
    show("not sent");
    await send({ name, cwd, text: lines.join("\n") });
    show("sent to the worker");
  }

  /** Threads change in place, since the user may be typing in one. A new doubt is about other files than these. */
  private async follow({ changes, cwd, threads }: Review): Promise<void> {
    const [goal] = (await this.server.callGoals("goalgate/goals/show", { name: changes.name, cwd })).goals;
    for (const [id, thread] of [...threads].filter(([, kept]) => this.doubts.has(kept))) {
      const doubt = goal?.doubts.find((one) => one.id === id);
      if (doubt) {
        describe(thread, doubt, true);
      } else {
        Object.assign(thread, { label: `Doubt ${id}, which does not stand now`, contextValue: "", state: vscode.CommentThreadState.Resolved });
      }
    }
  }

  private threadFor(doubt: Doubt, isDoubt: boolean, review: Review): vscode.CommentThread {
    const { changes, cwd } = review;
    const file = changes.files.find(({ path }) => path === doubt.path);
    const { path, change } = file ?? changes.files[0] ?? { path: "", change: "changed" };
    const line = file ? Math.max(0, (doubt.line ?? 1) - 1) : 0;
    const uri = side(review, change === "deleted" ? changes.before : changes.after)(path);
    const thread = this.comments.createCommentThread(uri, new vscode.Range(line, 0, line, 0), []);
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    describe(thread, doubt, isDoubt);
    if (isDoubt) {
      this.doubts.set(thread, { name: changes.name, cwd, doubt: doubt.id });
    }
    return thread;
  }
}

function describe(thread: vscode.CommentThread, doubt: Doubt, isDoubt: boolean): void {
  const text = [doubt.text, doubtStanding(doubt)].filter(Boolean).join("\n");
  const body = new vscode.MarkdownString().appendText(text.replace(/:(?=\/\/)|www(?=\.)|@/g, "$&\u200b")); // or it would be a link
  const lines = doubt.evidence.split(/\r\n?|\n/).filter((line) => line.trim());
  const rest = lines.length > SHOWN_EVIDENCE + 1 ? [`… and ${lines.splice(SHOWN_EVIDENCE).length} more lines, which the report has`] : [];
  body.appendMarkdown(["\n", ...[...lines, ...rest].map((line) => `    ${line}`)].join("\n"));
  const isOpen = isDoubt && !doubt.excusedBy;
  const [first, ...replies] = thread.comments;
  if ((first?.body as vscode.MarkdownString | undefined)?.value !== body.value) {
    thread.comments = [comment("Goalgate", body, doubt.kind), ...replies];
  }
  thread.label = `${isDoubt ? "Doubt" : "Note"} ${doubt.id}`;
  thread.contextValue = isOpen ? "openDoubt" : "";
  thread.state = isOpen ? vscode.CommentThreadState.Unresolved : vscode.CommentThreadState.Resolved;
}

function side({ name, cwd, changes }: Pick<Review, "name" | "cwd" | "changes">, tree: string): (path: string) => vscode.Uri {
  return (path) => address(path, { kind: "tree", sessionId: changes.sessionId, tree, path, review: { name, cwd, isOld: tree === changes.before } });
}

function reviewOf(uri: vscode.Uri): unknown {
  const source = sourceOf(uri);
  return source?.kind === "tree" && source.review;
}

function comment(author: string, body: string | vscode.MarkdownString, label: string): vscode.Comment {
  return { author: { name: author }, body, label, mode: vscode.CommentMode.Preview };
}
