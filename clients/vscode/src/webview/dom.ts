/** Building blocks. A string child is always a text node, so no text can become markup. */

import type { FromSidebar } from "../messages";

declare function acquireVsCodeApi(): { postMessage(message: FromSidebar): void };

const host = acquireVsCodeApi();

export type Child = Node | string | false | null | undefined;

export function post(message: FromSidebar): void {
  host.postMessage(message);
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

export function button(className: string, label: string, message: FromSidebar, iconName?: string): HTMLButtonElement {
  const element = el("button", className, iconName ? icon(iconName) : label);
  Object.assign(element, { ariaLabel: label, title: label, onclick: () => post(message) });
  return element;
}

export function command(name: string, params?: object): FromSidebar {
  return { kind: "command", name, params };
}

export function heading(text: string, action?: Child): HTMLElement {
  return el("div", "row", el("h3", "grow", text), action);
}
