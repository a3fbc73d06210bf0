/** The input, which completes slash commands and `@` files, and keeps its draft. */

import { COMMANDS } from "../protocol";
import type { State } from "../protocol";
import { button, command, el, fill, icon, post, redraw } from "./dom";

interface Offer {
  label: string;
  about?: string;
  text: string; // takes the place of what was typed
}

const MENTION = /(?<=^|\s)@(\S*)$/;

export class Composer {
  private readonly input = Object.assign(el("textarea", ""), {
    rows: 2,
    ariaLabel: "Message",
    role: "combobox",
    ariaAutoComplete: "list",
  });
  private readonly list = Object.assign(el("ul", "plain completions"), { id: "completions", role: "listbox" });
  private readonly settings = el("span", "grow one-line");
  private readonly stop = el("span", "slot");
  private readonly submit = Object.assign(el("button", "tool", icon("send")), { ariaLabel: "Send", title: "Send" });
  readonly element = el(
    "footer",
    "composer",
    this.list,
    el("div", "box", this.input, el("div", "row", this.settings, this.stop, this.submit)),
  );

  private folder: string | undefined;
  private offered: Offer[] = [];
  private chosen = 0;

  constructor(private readonly onSend: () => void) {
    this.input.setAttribute("aria-controls", this.list.id);
    this.input.oninput = () => {
      this.keepDraft();
      this.offer();
    };
    this.input.onkeydown = (event) => this.onKey(event);
    this.input.onblur = () => this.showOffers([]);
    this.submit.onclick = () => this.send();
    this.showOffers([]);
  }

  /** Each folder has a draft of its own. What was typed before the first is known stays. */
  reset(folder: string, draft: string): void {
    if (folder !== this.folder) {
      this.input.value = this.folder === undefined ? draft + this.input.value : draft;
      this.folder = folder;
    }
  }

  render(state: State | undefined): void {
    const isAsked = state?.goal?.status === "blocked";
    this.input.placeholder = isAsked ? "Your answer" : "Message, / for commands, @ for files";
    redraw(this.settings, button("link muted", state ? `Mode: ${state.mode}` : "Mode", command("mode")));
    redraw(this.stop, state?.busy && button("tool", "Stop", command("stop", {}), "debug-stop"));
  }

  focus(): void {
    this.input.focus();
  }

  restore(text: string): void {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.keepDraft();
  }

  offerFiles(query: string, paths: string[]): void {
    if (this.mention() === query && document.activeElement === this.input) {
      this.showOffers(paths.map((path) => ({ label: path, text: /\s/.test(path) ? `@"${path}" ` : `@${path} ` })));
    }
  }

  private send(): void {
    if (this.input.value.trim()) {
      post({ kind: "send", text: this.input.value });
      this.input.value = "";
      this.keepDraft();
      this.showOffers([]);
      this.onSend();
    }
  }

  private keepDraft(): void {
    post({ kind: "draft", text: this.input.value });
  }

  private mention(): string | undefined {
    return MENTION.exec(this.input.value.slice(0, this.input.selectionStart))?.[1];
  }

  private offer(): void {
    const [typed, query] = [this.input.value.toLowerCase(), this.mention()];
    const commands = typed.startsWith("/") ? COMMANDS.filter(({ slash }) => slash.startsWith(typed)) : [];
    this.chosen = 0;
    this.showOffers(
      commands.map(({ slash, usage, summary, takesText }) => ({
        label: usage.replace(/(\[--[^\]]*\] ?)+/, "[OPTIONS] "),
        about: summary.replaceAll("`", ""),
        text: takesText && !slash.endsWith("@") ? `${slash} ` : slash,
      })),
    );
    if (query !== undefined) {
      post({ kind: "files", query });
    }
  }

  private complete({ text }: Offer): void {
    const { input } = this;
    const start = text.startsWith("@") ? input.selectionStart - (this.mention()?.length ?? 0) - 1 : 0;
    input.setRangeText(text, start, text.startsWith("@") ? input.selectionStart : input.value.length, "end");
    this.keepDraft();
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
    } else if (offer && ((event.key === "Tab" && !event.shiftKey) || (isEnter && !this.isWhole(offer)))) {
      this.complete(offer);
    } else if (isEnter) {
      this.send();
    } else {
      return;
    }
    event.preventDefault();
  }

  private isWhole({ text }: Offer): boolean {
    return text.startsWith("/") && text.trim() === this.input.value;
  }

  private showOffers(offered: Offer[]): void {
    this.offered = offered;
    const rows = offered.map((offer, index) =>
      Object.assign(el("li", "", el("code", "", offer.label), offer.about && el("div", "muted", offer.about)), {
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
