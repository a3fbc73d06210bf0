/** Markdown as DOM nodes. The library only splits it into tokens: HTML in it stays text, and no image is loaded. */

import { Lexer } from "marked";
import type { MarkedToken, Token, Tokens } from "marked";
import { el } from "./dom";
import type { Child } from "./dom";

export function markdown(text: string): Child[] {
  return nodes(Lexer.lex(text, { gfm: true }));
}

/** For text that is not Markdown, and may quote code as it does. Nothing else in it is read as formatting. */
export function withCode(text: string): Child[] {
  const parts = [...text.matchAll(/\n?^(`{3,})[^`\n]*\n([^]*?)\n\1`*$\n?|`([^`\n]+)`|[^`\n]+|[^]/gm)];
  return parts.map(([whole, , block, span]) => (block !== undefined ? el("pre", "", block) : span ? el("code", "", span) : whole));
}

function nodes(tokens: Token[]): Child[] {
  return (tokens as MarkedToken[]).flatMap(node);
}

function node(token: MarkedToken): Child | Child[] {
  switch (token.type) {
    case "space":
    case "def":
      return [];
    case "paragraph":
      return el("p", "", ...nodes(token.tokens));
    case "heading":
      return el("h4", "", ...nodes(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return el(token.type, "", ...nodes(token.tokens));
    case "br":
    case "hr":
      return el(token.type, "");
    case "code":
      return el("pre", "", token.text);
    case "codespan":
      return el("code", "", token.text);
    case "list":
      return list(token);
    case "table":
      return el("table", "", row("th", token.header), ...token.rows.map((cells) => row("td", cells)));
    case "link":
      return link(token);
    case "text":
      return token.tokens ? nodes(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

function list(token: Tokens.List): HTMLElement {
  const items = token.items.map((item) => el("li", "", ...nodes(item.tokens)));
  return token.ordered ? Object.assign(el("ol", "", ...items), { start: token.start || 1 }) : el("ul", "", ...items);
}

function row(tag: "th" | "td", cells: Tokens.TableCell[]): HTMLElement {
  return el("tr", "", ...cells.map((cell) => el(tag, "", ...nodes(cell.tokens))));
}

function link(token: Tokens.Link): Child | Child[] {
  const label = nodes(token.tokens);
  const isWeb = /^https?:\/\//i.test(token.href);
  return isWeb ? Object.assign(el("a", "", ...label), { href: token.href, title: token.href }) : label;
}
