/** What passes between the extension and its sidebar. */

import type { SessionEvent, State } from "./protocol";

/** A command's answer. It is shown in this window, and is not part of the stored session. */
export interface Answer {
  type: "answer";
  text: string;
}

export type Entry = SessionEvent | Answer;

export type ToSidebar =
  | { kind: "reset"; entries: Entry[]; folder: string; draft: string }
  | { kind: "append"; entries: Entry[] }
  | { kind: "state"; state: State | undefined; problem: string | undefined }
  | { kind: "unsent"; text: string }
  | { kind: "files"; query: string; paths: string[] }
  | { kind: "focus" };

/** Each names the folder that the sidebar was showing. */
export type FromSidebar = { folder?: string } & (
  | { kind: "ready" }
  | { kind: "send"; text: string }
  | { kind: "draft"; text: string }
  | { kind: "files"; query: string }
  | { kind: "command"; name: string; params?: object }
  | { kind: "open"; path: string; line: number }
);
