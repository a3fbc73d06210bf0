/** Finds the files that an `@` in the sidebar may mean. */

import * as path from "node:path";
import * as vscode from "vscode";

const LEFT_OUT = "**/{.git,node_modules,.venv,venv,__pycache__,.pytest_cache,.mypy_cache,.ruff_cache,target,dist}/**";
const [MOST_FILES, MOST_OFFERED, FRESH_MS] = [100_000, 20, 10_000];

export class Mentions {
  private listing: { folder: string; at: number; paths: Thenable<string[]> } | undefined;

  /** Those whose own name starts with the query come first, and then the shorter paths. */
  async find(folder: string, query: string): Promise<string[]> {
    if (this.listing?.folder !== folder || Date.now() - this.listing.at > FRESH_MS) {
      const found = vscode.workspace.findFiles(new vscode.RelativePattern(folder, "**"), LEFT_OUT, MOST_FILES);
      this.listing = { folder, at: Date.now(), paths: found.then((uris) => uris.map(({ fsPath }) => path.relative(folder, fsPath))) };
    }
    const wanted = query.toLowerCase();
    const rank = (file: string) => file.length + (path.basename(file).toLowerCase().startsWith(wanted) ? 0 : 10_000);
    const matching = (await this.listing.paths).filter((file) => file.toLowerCase().includes(wanted));
    return matching.sort((one, other) => rank(one) - rank(other)).slice(0, MOST_OFFERED);
  }
}
