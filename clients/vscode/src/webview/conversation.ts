/** The scrolling log. A later event about the same tool call or gate replaces the earlier one. */

import type { Entry } from "../messages";
import type { State, ToolEvent } from "../protocol";
import { el, redraw } from "./dom";
import * as view from "./entries";

const KEPT_ROWS = 5000;
const ENDS_A_THOUGHT = ["delta", "message", "tool", "notice"];
const AT_THE_END = 8;
const WELCOME = "Set a goal, and Goalgate works until your checks pass and an independent judge agrees. Or just write below.";

export class Conversation {
  private readonly rows = Object.assign(el("div", "conversation"), { role: "log", ariaLabel: "Conversation" });
  private readonly waiting = el("div", "waiting");
  private readonly content = el("div", "", this.rows, this.waiting);
  readonly element = Object.assign(el("main", "scrolls", this.content), { tabIndex: 0 });

  private readonly unsettled = new Map<string, HTMLElement>();
  private call: ToolEvent | undefined;
  private streamed = "";
  private thought: HTMLElement | undefined; // the text of the reasoning that is being written
  private turn = 0;
  private follows = true;

  /** It stops following only when the user scrolls up, whatever else changes size. */
  constructor() {
    const { element } = this;
    let [top, end] = [0, 0];
    const review = (mayMove: boolean) => {
      if (element.clientHeight === 0) {
        top = 0; // a hidden element forgets its place
        return;
      }
      const now = element.scrollHeight - element.clientHeight;
      // When the content shrinks, the browser moves up by as much.
      const wentUp = top - element.scrollTop > Math.max(0, end - now) + 1;
      this.follows = now - element.scrollTop < AT_THE_END || (this.follows && !wentUp);
      if (this.follows && mayMove) {
        element.scrollTop = now;
      }
      [top, end] = [element.scrollTop, now];
    };
    element.addEventListener("scroll", () => review(false));
    const observer = new ResizeObserver(() => review(true));
    [element, this.content].forEach((watched) => observer.observe(watched));
  }

  reset(entries: Entry[]): void {
    this.rows.replaceChildren();
    this.unsettled.clear();
    [this.streamed, this.thought, this.follows] = ["", undefined, true];
    this.append(entries);
    this.element.scrollTop = this.element.scrollHeight;
  }

  append(entries: Entry[]): void {
    entries.forEach((entry, index) => this.add(entry, entries[index + 1]));
    this.follows ||= entries.some((entry) => entry.type === "answer" || (entry.type === "message" && entry.source === "user" && entry.role === "user"));
    while (this.rows.childElementCount > KEPT_ROWS) {
      this.rows.firstElementChild?.remove();
    }
  }

  /** Work that was cancelled, or lost with the server, has no closing event. */
  settle(state: State | undefined): void {
    if (!state?.busy) {
      this.endOpenRows();
    }
    const isEmpty = this.rows.childElementCount === 0 && !state?.queued.length;
    redraw(this.waiting, isEmpty && el("p", "muted", WELCOME), ...(state?.queued.map(view.queued) ?? []));
  }

  private endOpenRows(): void {
    for (const [key, row] of this.unsettled) {
      this.place(key, key === "reply" ? row : view.note("Interrupted.", "circle-slash"), true);
    }
    this.streamed = "";
  }

  private add(entry: Entry, next: Entry | undefined): void {
    if (ENDS_A_THOUGHT.includes(entry.type)) {
      this.thought = undefined;
    }
    switch (entry.type) {
      case "thought":
        return this.think(entry.text);
      case "delta":
        this.streamed += entry.text;
        return next?.type === "delta" ? undefined : this.place("reply", view.reply(this.streamed), false);
      case "message":
        this.streamed = "";
        if (entry.role === "user") {
          this.endOpenRows();
        }
        return this.place("reply", view.message(entry, this.turn), true);
      case "tool":
        this.call = entry.status === "started" ? entry : this.call;
        return this.place("tool", view.tool(entry, this.call?.arguments ?? {}), entry.status !== "started");
      case "approval":
        return this.rows.append(view.approval(entry) || "");
      case "gate":
        return this.place("gate", view.gate(entry.gate), entry.gate.status !== "pending");
      case "verdict":
        return this.rows.append(view.verdict(entry));
      case "job":
        return entry.job.status === "running" ? undefined : this.rows.append(view.job(entry.job));
      case "goal":
        this.turn = entry.goal?.turns ?? 0;
        return;
      case "notice":
        this.streamed = ""; // a retried call starts its text again
        return this.place("reply", view.serversText(entry.text, "info"), true);
      case "answer":
        return this.rows.append(view.serversText(entry.text, "chevron-right"));
    }
  }

  /** The text grows in place, so that a block which the user has unfolded stays open. */
  private think(text: string): void {
    if (!this.thought) {
      this.thought = el("div", "");
      this.rows.append(view.thought(this.thought));
    }
    this.thought.append(text);
  }

  private place(key: string, row: HTMLElement, isFinal: boolean): void {
    const earlier = this.unsettled.get(key);
    const hadFocus = earlier?.contains(document.activeElement);
    if (earlier) {
      earlier.replaceWith(row);
    } else {
      this.rows.append(row);
    }
    if (hadFocus) {
      this.element.focus({ preventScroll: true });
    }
    if (isFinal) {
      this.unsettled.delete(key);
    } else {
      this.unsettled.set(key, row);
    }
  }
}
