/** Notifications whose text stays text. */

import * as vscode from "vscode";
import { ErrorCodes, ResponseError } from "vscode-languageclient/node";
import { curesFor } from "./cures";

const LOST_CONNECTION: number[] = [ErrorCodes.PendingResponseRejected, ErrorCodes.ConnectionInactive];

export function showInformation(text: string): Thenable<unknown> {
  return vscode.window.showInformationMessage(asText(text));
}

export function explain(error: Error): void {
  // The status bar tells of a lost connection, and the session is stored.
  if (!(error instanceof ResponseError && LOST_CONNECTION.includes(error.code))) {
    void showError(error.message);
  }
}

export async function showError(text: string, cures = curesFor(text)): Promise<void> {
  const cure = await vscode.window.showErrorMessage(asText(text), ...cures);
  if (cure) {
    await vscode.commands.executeCommand(`goalgate.${cure.name}`, cure.params);
  }
}

/**
 * It stays until `ended` resolves. Only a progress notification can be taken back, and that has links in place of buttons.
 */
export function showUntil(ended: Promise<void>, text: string, links: [string, string, object?][]): void {
  const shown = links.map(([label, command, params]) => {
    const query = params ? `?${encodeURIComponent(JSON.stringify([params])).replaceAll("(", "%28").replaceAll(")", "%29")}` : "";
    return `[${label}](command:${command}${query})`;
  });
  const title = `${shown.join(" · ")} — ${asText(text)}`;
  void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, (progress) => {
    progress.report({ increment: 100 }); // a bar that moves would say that something is at work
    return ended;
  });
}

/** A notification turns `[label](command:…)` into a link that runs the command. */
export function asText(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}
