import type { ToSidebar } from "../messages";
import { Composer } from "./composer";
import { Conversation } from "./conversation";
import { post } from "./dom";
import { GoalCard } from "./goal";

const goal = new GoalCard();
const conversation = new Conversation();
const composer = new Composer();
document.body.append(goal.element, conversation.element, composer.element);

window.addEventListener("message", ({ data: message }: MessageEvent<ToSidebar>) => {
  switch (message.kind) {
    case "reset":
      return conversation.reset(message.entries);
    case "append":
      return conversation.append(message.entries);
    case "state":
      return conversation.keepingScroll(() => {
        goal.render(message.state, message.problem);
        conversation.settle(message.state);
        composer.render(message.state);
      });
    case "unsent":
      return composer.restore(message.text);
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
