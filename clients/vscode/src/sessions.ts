/** This window's sessions, one for each folder, which it returns to after a reload. */

import { existsSync, realpathSync } from "node:fs";
import * as vscode from "vscode";
import type { Entry } from "./messages";
import type { SessionEvent, State } from "./protocol";
import type { Call, Server } from "./server";

const KEPT_ENTRIES = 5000;
const IDS_KEY = "sessionIdByFolder";
const CURRENT_KEY = "currentFolder";

export interface Session {
  state: State;
  entries: Entry[];
}

export class Sessions {
  readonly replaced = new vscode.EventEmitter<void>();
  readonly appended = new vscode.EventEmitter<{ session: Session; entries: Entry[] }>();
  readonly stateChanged = new vscode.EventEmitter<{ session: Session; before: State | undefined }>();

  private readonly byFolder = new Map<string, Session>();
  private readonly creating = new Map<string, Promise<Session>>();
  private readonly early = new Map<string, SessionEvent[]>(); // events that come while a history is loading
  private readonly answered = new WeakMap<Session, number>();
  private refreshes = 0;

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {
    server.onConnect = (call) => this.reopen(call, () => true);
    server.events.event(({ sessionId, events }) => this.receive(sessionId, events));
  }

  get all(): Session[] {
    return [...this.byFolder.values()];
  }

  /** A folder that has left the window takes its session along, and one that joins brings its own back. */
  watchFolders(): vscode.Disposable {
    return vscode.workspace.onDidChangeWorkspaceFolders(() => {
      for (const [folder, { state }] of [...this.byFolder].filter(([kept]) => !isInWindow(kept))) {
        this.byFolder.delete(folder);
        this.server.call("goalgate/session/close", { sessionId: state.sessionId }).catch(() => undefined);
      }
      this.replaced.fire();
      this.reopen(this.server.call, (folder) => !this.byFolder.has(folder)).catch(() => undefined);
    });
  }

  get folder(): string | undefined {
    const chosen = this.memory.get<string>(CURRENT_KEY);
    return chosen && isInWindow(chosen) ? chosen : windowFolders()[0];
  }

  get current(): Session | undefined {
    return this.byFolder.get(this.folder ?? "");
  }

  requireFolder(): string {
    if (!this.folder) {
      throw new Error("Open a folder first: Goalgate works on a workspace.");
    }
    return this.folder;
  }

  async select(folder: string): Promise<void> {
    if (!isInWindow(realPath(folder))) {
      throw new Error(`${folder} is no longer in this window, so nothing was done.`);
    }
    if (realPath(folder) === this.folder) {
      return;
    }
    await this.memory.update(CURRENT_KEY, realPath(folder));
    this.replaced.fire();
  }

  async reveal(session: Session): Promise<void> {
    const [folder] = [...this.byFolder].find(([, kept]) => kept === session) ?? [];
    if (folder) {
      await this.select(folder);
    }
  }

  /** The current folder's session. Showing diagnostics needs none, so it is made at its first use. */
  async ensure(): Promise<Session> {
    const folder = this.requireFolder();
    await this.server.connect();
    const session = this.byFolder.get(folder) ?? this.creating.get(folder);
    if (session) {
      return session;
    }
    const created = this.create(folder).finally(() => this.creating.delete(folder));
    this.creating.set(folder, created);
    return created;
  }

  /** The server has moved this window to another session, as after /new or /resume. */
  async follow({ sessionId }: State, folder: string): Promise<Session> {
    const session = await this.open(this.server.call, sessionId);
    this.byFolder.set(folder, session);
    await this.memory.update(IDS_KEY, { ...this.storedIds(), [folder]: sessionId });
    this.replaced.fire();
    this.stateChanged.fire({ session, before: undefined });
    return session;
  }

  append(session: Session, entries: Entry[]): void {
    for (const entry of entries) {
      const last = session.entries.at(-1);
      if ((entry.type === "delta" || entry.type === "thought") && last?.type === entry.type) {
        session.entries.splice(-1, 1, { ...entry, text: last.text + entry.text });
      } else {
        session.entries.push(entry);
      }
    }
    session.entries.splice(0, session.entries.length - KEPT_ENTRIES);
    this.appended.fire({ session, entries });
  }

  /** Answers may come in any order, and an older one must not replace a newer. */
  async refresh(session: Session): Promise<void> {
    const asked = ++this.refreshes;
    const state = await this.server.call("goalgate/session/state", { sessionId: session.state.sessionId });
    if (asked > (this.answered.get(session) ?? 0)) {
      this.answered.set(session, asked);
      this.setState(session, state);
    }
  }

  /** A done goal turns stale through a change that no event tells of. */
  refreshAll(): void {
    this.all.forEach((session) => void this.refresh(session).catch(() => undefined));
  }

  private setState(session: Session, state: State): void {
    const before = session.state;
    session.state = state;
    this.stateChanged.fire({ session, before });
  }

  private async create(folder: string): Promise<Session> {
    const session = { state: await this.server.call("goalgate/session/new", { cwd: folder }), entries: [] };
    this.byFolder.set(folder, session);
    await this.memory.update(IDS_KEY, { ...this.storedIds(), [folder]: session.state.sessionId });
    this.replaced.fire();
    return session;
  }

  private async reopen(call: Call, isWanted: (folder: string) => boolean): Promise<void> {
    for (const [folder, sessionId] of Object.entries(this.storedIds()).filter(([kept]) => isInWindow(kept) && isWanted(kept))) {
      const { sessions } = await call("goalgate/session/list", { cwd: folder });
      const before = this.byFolder.get(folder)?.state;
      this.byFolder.delete(folder);
      if (!sessions.some((state) => state.sessionId === sessionId)) {
        continue;
      }
      const session = await this.open(call, sessionId);
      this.byFolder.set(folder, session);
      this.stateChanged.fire({ session, before });
    }
    this.replaced.fire();
  }

  private async open(call: Call, sessionId: string): Promise<Session> {
    const early: SessionEvent[] = [];
    this.early.set(sessionId, early);
    try {
      await call("goalgate/session/open", { sessionId, adoptEnvironment: true });
      const { events } = await call("goalgate/session/history", { sessionId });
      const state = await call("goalgate/session/state", { sessionId });
      const later = early.filter((event) => event.seq > (events.at(-1)?.seq ?? 0));
      return { state, entries: [...events, ...later].filter(({ type }) => type !== "state").slice(-KEPT_ENTRIES) };
    } finally {
      this.early.delete(sessionId);
    }
  }

  private receive(sessionId: string, events: SessionEvent[]): void {
    this.early.get(sessionId)?.push(...events);
    const session = [...this.byFolder.values()].find(({ state }) => state.sessionId === sessionId);
    if (session) {
      this.append(session, events.filter(({ type }) => type !== "state"));
      if (events.some(({ type }) => type !== "delta" && type !== "thought")) {
        this.refresh(session).catch(() => undefined); // a lost connection reports itself
      }
    }
  }

  private storedIds(): Record<string, string> {
    return this.memory.get(IDS_KEY, {});
  }
}

/** By real path, as the server names them. */
function windowFolders(): string[] {
  return vscode.workspace.workspaceFolders?.map((folder) => realPath(folder.uri.fsPath)) ?? [];
}

/** A gate may have run above or below a folder of the window, and its goal belongs where it ran. */
function isInWindow(folder: string): boolean {
  return windowFolders().some((open) => `${folder}/`.startsWith(`${open}/`) || open.startsWith(`${folder}/`));
}

function realPath(folder: string): string {
  return existsSync(folder) ? realpathSync(folder) : folder;
}
