import type { ToSidebar } from "../messages";
import type { State } from "../protocol";
import { ApprovalCard } from "./approval";
import { Composer } from "./composer";
import { Conversation } from "./conversation";
import { el, post, redraw, setFolder } from "./dom";
import { details } from "./goal";
import { Header } from "./header";
import { watchPresses } from "./presses";

const goal = Object.assign(el("section", "goal scrolls"), { ariaLabel: "Details", role: "tabpanel", hidden: true });
const conversation = new Conversation();
const approval = new ApprovalCard();
const composer = new Composer(() => header.showTab("Chat"));
const header = new Header({ Chat: conversation.element, Details: goal });
document.body.append(header.element, conversation.element, goal, approval.element, composer.element);

function render(state: State | undefined, problem: string | undefined): void {
  header.render(state, problem);
  redraw(goal, ...details(state));
  conversation.settle(state);
  approval.render(problem ? null : (state?.approval ?? null));
  composer.render(state);
}

watchPresses((message) => {
  if (message.kind === "command" && message.name === "deny") {
    approval.deny();
  } else {
    post(message);
  }
});
window.addEventListener("message", ({ data: message }: MessageEvent<ToSidebar>) => {
  switch (message.kind) {
    case "reset":
      setFolder(message.folder);
      composer.reset(message.folder, message.draft);
      return conversation.reset(message.entries);
    case "append":
      if (message.entries.some(({ type }) => type === "answer") && !goal.contains(document.activeElement)) {
        header.showTab("Chat");
      }
      return conversation.append(message.entries);
    case "state":
      return render(message.state, message.problem);
    case "unsent":
      return composer.restore(message.text);
    case "files":
      return composer.offerFiles(message.query, message.paths);
    case "focus":
      return composer.focus();
  }
});
window.addEventListener("focus", () => {
  if (document.activeElement === document.body) {
    composer.focus();
  }
});
post({ kind: "ready" });
