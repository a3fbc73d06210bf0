/** The server's errors name the command that cures them. Each of those gets a button. */

import { contributes } from "../package.json";
import { COMMANDS } from "./protocol";

export interface Cure {
  title: string;
  name: string; // of the command, without "goalgate."
  params?: object;
}

const BY_WORDS: [RegExp, string][] = [
  [/_API_KEY|GOALGATE_MODEL|no known provider/, "selectModel"],
  [/goalgate\.path/, "openSettings"],
  [/--max-tokens|\/goal budget/, "goal.budget.set"],
];
const LONGEST_FIRST = [...COMMANDS].sort((one, other) => other.slash.length - one.slash.length);
/** None of these excuses or approves anything without showing it first. */
const HARMLESS = /^\/(goal (resume|pause|clear|show|budget|gate (add|list|remove)|protect accept)|subgoal|model|mode|compact|goals run)$/;
const MOST_CURES = 3;

export function titleOf(name: string): string {
  return contributes.commands.find(({ command }) => command === `goalgate.${name}`)?.title ?? name;
}

/** Later lines may quote a gate or a model, so only the first is read. */
export function curesFor(whole: string): Cure[] {
  const [text = ""] = whole.split("\n");
  const cures = new Map<string, Cure>();
  const offer = (name: string, params?: object) => cures.set(name, { title: titleOf(name), name, params });
  for (const [, verb = "", name] of text.matchAll(/`(?:goalgate )?goals (run|resume|rework|choose|drop|show)(?: ([^\s`]+))?`/g)) {
    offer(`goals.${verb}`, name ? { name } : undefined);
  }
  for (const [mention] of text.matchAll(/(?<=^|[\s(])\/[a-z]+(?: [a-z]+){0,2}/g)) {
    const command = LONGEST_FIRST.find(({ slash }) => `${mention} `.startsWith(`${slash} `));
    if (command && HARMLESS.test(command.slash)) {
      offer(command.id.replace("goalgate.", ""));
    }
  }
  BY_WORDS.filter(([words]) => words.test(text)).forEach(([, name]) => offer(name));
  return [...cures.values()].slice(0, MOST_CURES);
}
