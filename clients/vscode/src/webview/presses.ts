/** A button acts only on the thing that it was drawn for, and only if the user has had time to see it. */

import type { FromSidebar } from "../messages";

const SETTLING_MS = 400;

export function watchPresses(act: (message: FromSidebar) => void): void {
  let pointer: { x: number; y: number } | undefined;
  let hovered: string | undefined;
  let arrivedAt = -Infinity; // when a button came to stand under a pointer that had not moved
  let pressed: string | undefined;

  const noteLayout = () => {
    const now = pointer && buttonOf(document.elementFromPoint(pointer.x, pointer.y))?.dataset.message;
    if (now !== hovered) {
      [hovered, arrivedAt] = [now, performance.now()];
    }
  };
  const perform = (button: HTMLElement) => act(JSON.parse(button.dataset.message ?? "") as FromSidebar);

  new MutationObserver(noteLayout).observe(document.body, { childList: true, subtree: true });
  document.addEventListener("mousemove", ({ clientX: x, clientY: y, target }) => {
    if (x !== pointer?.x || y !== pointer.y) {
      const now = buttonOf(target)?.dataset.message;
      [pointer, arrivedAt, hovered] = [{ x, y }, now === hovered ? arrivedAt : -Infinity, now];
    }
  });
  document.documentElement.addEventListener("mouseleave", () => (pointer = undefined));
  // A redraw between the two would swallow a click, so they are paired here.
  document.addEventListener("mousedown", ({ target, detail, button }) => {
    noteLayout();
    const isMeant = button === 0 && detail <= 1 && performance.now() - arrivedAt > SETTLING_MS;
    pressed = isMeant ? buttonOf(target)?.dataset.message : undefined;
  });
  document.addEventListener("mouseup", ({ target }) => {
    const button = buttonOf(target);
    if (button && button.dataset.message === pressed) {
      perform(button);
    }
    pressed = undefined;
  });
  document.addEventListener("click", ({ target, detail }) => {
    const button = buttonOf(target);
    if (button && detail === 0) {
      perform(button); // by the keyboard
    }
  });
  document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && buttonOf(event.target) && event.preventDefault());
}

function buttonOf(target: EventTarget | null): HTMLElement | null {
  return target instanceof Element ? target.closest("button[data-message]") : null;
}
