/** The worker's request, in a place of its own above the input, where nothing scrolls it away. */

import type { Approval } from "../protocol";
import { button, command, el, fill, post } from "./dom";
import { diff } from "./entries";

export class ApprovalCard {
  readonly element = Object.assign(el("section", "approval"), { role: "group", ariaLabel: "Approval", hidden: true });

  private readonly reason = Object.assign(el("input", ""), { placeholder: "If you deny it: why?", ariaLabel: "Reason for denying" });
  private id: string | undefined;

  constructor() {
    this.reason.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing && !event.repeat) {
        this.deny();
      }
    };
  }

  render(approval: Approval | null): void {
    if (approval?.id === this.id) {
      return;
    }
    const hadFocus = this.element.contains(document.activeElement);
    [this.id, this.reason.value, this.element.hidden] = [approval?.id, "", !approval];
    fill(this.element, ...(approval ? this.content(approval) : []));
    if (hadFocus) {
      document.querySelector("textarea")?.focus();
    }
  }

  deny(): void {
    post(command("deny", { id: this.id, reason: this.reason.value }));
  }

  private content({ id, tool, subject, detail, diff: change }: Approval): HTMLElement[] {
    const all = detail.split("\n").filter((line, at) => at > 1 || !/^(---|\+\+\+) /.test(line));
    const lines = change ? all.slice(Math.max(0, all.findIndex((line) => /^[-+]/.test(line)) - 1)) : all; // the room is for the change
    return [
      el(
        "div",
        "row",
        el("strong", "grow", `Allow this ${tool === "shell" ? "command" : tool}?`),
        button("link", change ? "Open Diff" : "Open", command("showApproval", { id })),
      ),
      Object.assign(el("div", "request", el("pre", "subject", subject), detail && diff(lines)), { tabIndex: 0 }),
      this.reason,
      el(
        "div",
        "actions",
        button("primary", "Approve", command("approve", { id })),
        button("secondary", "Always", command("approve", { id, scope: "always" })),
        button("secondary", "Deny", command("deny", { id })),
      ),
    ];
  }
}
