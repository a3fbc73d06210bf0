/** Building blocks. A string child is always a text node, so no text can become markup. */

import type { FromSidebar } from "../messages";

declare function acquireVsCodeApi(): { postMessage(message: FromSidebar): void };

const host = acquireVsCodeApi();
let shownFolder = "";

export type Child = Node | string | false | null | undefined;

export function setFolder(folder: string): void {
  shownFolder = folder;
}

export function post(message: FromSidebar): void {
  host.postMessage({ ...message, folder: shownFolder });
}

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(element: HTMLElement, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** The focus stays on a button only if that still does the same. It never moves on to another. */
export function redraw(element: HTMLElement, ...children: Child[]): void {
  const fresh = element.cloneNode() as HTMLElement;
  fill(fresh, ...children);
  if (fresh.isEqualNode(element)) {
    return;
  }
  const focused = document.activeElement instanceof HTMLElement && element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...fresh.childNodes);
  if (focused && document.hasFocus()) {
    const same = [...element.querySelectorAll("button")].find(({ dataset }) => dataset.message === focused.dataset.message);
    element.tabIndex = -1;
    (same ?? element).focus({ preventScroll: true });
  }
}

/** `name` is a codicon's, as in the status bar. With a label it is read out, and otherwise it is decoration. */
export function icon(name: string, label?: string): HTMLElement {
  const element = el("span", `codicon codicon-${name.replace("~", " codicon-modifier-")}`);
  if (label) {
    Object.assign(element, { role: "img", ariaLabel: label, title: label });
  } else {
    element.ariaHidden = "true";
  }
  return element;
}

/** `presses.ts` sends its message. */
export function button(className: string, label: string, message: FromSidebar, iconName?: string): HTMLButtonElement {
  const element = el("button", className, iconName ? icon(iconName) : label);
  element.dataset.message = JSON.stringify(message);
  return Object.assign(element, { ariaLabel: label, title: label });
}

export function command(name: string, params?: object): FromSidebar {
  return { kind: "command", name, params };
}

export function heading(text: string, action?: Child): HTMLElement {
  return el("div", "row", el("h3", "grow", text), action);
}

/** Its body is built when it is first opened, so a long session opens quickly. */
export function folded(className: string, summary: Child[], body: () => Child, isOpen = false): HTMLDetailsElement {
  const element = el("details", className, el("summary", "row", ...summary));
  const build = () => element.childElementCount === 1 && element.append(body() || "");
  element.addEventListener("toggle", build);
  if (isOpen) {
    element.open = true;
    build();
  }
  return element;
}
