/** The input, which completes slash commands. */

import { COMMANDS } from "../protocol";
import type { State } from "../protocol";
import { button, command, el, fill, post } from "./dom";

type Command = (typeof COMMANDS)[number];

export class Composer {
  private readonly input = Object.assign(el("textarea", ""), {
    rows: 2,
    placeholder: "Message, or / for commands",
    ariaLabel: "Message",
    role: "combobox",
    ariaAutoComplete: "list",
  });
  private readonly list = Object.assign(el("ul", "plain completions"), { id: "completions", role: "listbox" });
  private readonly mode = button("link muted", "Set Mode", command("mode"));
  private readonly stop = button("tool", "Stop", command("stop"), "debug-stop");
  private readonly submit = button("tool", "Send", { kind: "ready" }, "send");
  readonly element = el(
    "footer",
    "composer",
    this.list,
    el("div", "box", this.input, el("div", "row", this.mode, el("span", "grow"), this.stop, this.submit)),
  );

  private offered: Command[] = [];
  private chosen = 0;

  constructor() {
    this.input.setAttribute("aria-controls", this.list.id);
    this.input.oninput = () => this.offer();
    this.input.onkeydown = (event) => this.onKey(event);
    this.input.onblur = () => this.showOffers([]);
    this.submit.onclick = () => this.send();
    this.showOffers([]);
  }

  render(state: State | undefined): void {
    this.mode.textContent = state ? `Mode: ${state.mode}` : "Mode";
    this.stop.hidden = !state?.busy;
  }

  focus(): void {
    this.input.focus();
  }

  restore(text: string): void {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
  }

  private send(): void {
    if (this.input.value.trim()) {
      post({ kind: "send", text: this.input.value });
      this.input.value = "";
      this.showOffers([]);
    }
  }

  private offer(): void {
    const typed = this.input.value.toLowerCase();
    this.chosen = 0;
    this.showOffers(typed.startsWith("/") ? COMMANDS.filter(({ slash }) => slash.startsWith(typed)) : []);
  }

  private complete({ slash, takesText }: Command): void {
    this.input.value = takesText && !slash.endsWith("@") ? `${slash} ` : slash;
    this.showOffers([]);
  }

  private onKey(event: KeyboardEvent): void {
    const offer = this.offered[this.chosen];
    const isEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    if (offer && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
      this.chosen = (this.chosen + (event.key === "ArrowUp" ? this.offered.length - 1 : 1)) % this.offered.length;
      this.showOffers(this.offered);
    } else if (offer && event.key === "Escape") {
      this.showOffers([]);
    } else if (offer && ((event.key === "Tab" && !event.shiftKey) || (isEnter && offer.slash !== this.input.value))) {
      this.complete(offer);
    } else if (isEnter) {
      this.send();
    } else {
      return;
    }
    event.preventDefault();
  }

  private showOffers(offered: Command[]): void {
    this.offered = offered;
    const rows = offered.map((offer, index) =>
      Object.assign(el("li", "", el("code", "", shortUsage(offer)), el("div", "muted", offer.summary.replaceAll("`", ""))), {
        id: `completion-${index}`,
        role: "option",
        ariaSelected: String(index === this.chosen),
        onmousedown: (event: MouseEvent) => {
          event.preventDefault(); // the input keeps the focus
          this.complete(offer);
        },
      }),
    );
    fill(this.list, ...rows);
    this.list.hidden = rows.length === 0;
    this.input.ariaExpanded = String(rows.length > 0);
    this.input.setAttribute("aria-activedescendant", rows[this.chosen]?.id ?? "");
    rows[this.chosen]?.scrollIntoView({ block: "nearest" });
  }
}

function shortUsage({ usage }: Command): string {
  return usage.replace(/(\[--[^\]]*\] )+/, "[OPTIONS] ");
}
