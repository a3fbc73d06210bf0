/** The goals of the current folder's project, as the server lists them, kept up to date. */

import * as vscode from "vscode";
import type { Goal } from "./protocol";
import type { Server } from "./server";
import type { Sessions } from "./sessions";

const REST_MS = 400; // between two listings, since each looks at the worktrees of the goals that are done

export class Project {
  goals: Goal[] = [];
  /** The folder that `goals` were listed for. */
  cwd = "";
  readonly changed = new vscode.EventEmitter<void>();

  private watches = 0;

  constructor(
    private readonly server: Server,
    private readonly sessions: Sessions,
  ) {}

  watch(): vscode.Disposable {
    return vscode.Disposable.from(
      this.server.changed.event(() => this.restart()),
      this.sessions.replaced.event(() => this.sessions.folder !== this.cwd && this.restart()),
      vscode.window.onDidChangeWindowState(({ focused }) => focused && this.refresh()),
    );
  }

  /** An edit in a worktree is noticed only when its goal is looked at. */
  refresh(): void {
    const { cwd } = this;
    if (cwd && !this.server.problem) {
      this.server.call("goalgate/workspace/watch", { cwd }).then(({ goals }) => cwd === this.cwd && this.show(goals), () => undefined);
    }
  }

  private restart(): void {
    const watch = ++this.watches;
    const cwd = this.sessions.folder ?? "";
    if (cwd !== this.cwd || this.server.problem) {
      this.cwd = cwd;
      this.show([]);
    }
    const follow = async () => {
      let after: number | undefined;
      while (cwd && watch === this.watches && !this.server.problem) {
        const listed = await this.server.call("goalgate/workspace/watch", { cwd, after }).catch(() => undefined);
        if (listed && watch === this.watches) {
          after = listed.version;
          this.show(listed.goals);
        }
        await new Promise((resolve) => setTimeout(resolve, listed ? REST_MS : 10 * REST_MS));
      }
    };
    void follow();
  }

  private show(goals: Goal[]): void {
    if (JSON.stringify(goals) !== JSON.stringify(this.goals)) {
      this.goals = goals;
      this.changed.fire();
    }
  }
}
