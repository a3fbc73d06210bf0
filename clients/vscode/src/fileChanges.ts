/** Files change in ways that the server hears nothing of: in the Explorer, in a terminal, or through git. */

import * as vscode from "vscode";

const REST_MS = 500;
const NOT_THE_WORK = /[\\/](\.git|node_modules|__pycache__|\.\w+_cache)([\\/]|$)/;

/** `soon` is called at most twice a second. */
export function onFileChanges(soon: () => void): vscode.Disposable {
  const watcher = vscode.workspace.createFileSystemWatcher("**");
  let timer: NodeJS.Timeout | undefined;
  const note = ({ path }: vscode.Uri) => {
    if (!NOT_THE_WORK.test(path)) {
      timer ??= setTimeout(() => {
        timer = undefined;
        soon();
      }, REST_MS);
    }
  };
  return vscode.Disposable.from(watcher, watcher.onDidChange(note), watcher.onDidCreate(note), watcher.onDidDelete(note));
}
