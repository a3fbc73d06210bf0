/** What the user is told while they are not looking at a session. A question leaves once it is answered. */

import * as vscode from "vscode";
import { showInformation, showUntil } from "./notices";
import type { State } from "./protocol";
import type { Session, Sessions } from "./sessions";
import type { Sidebar } from "./sidebar";
import { awaitsSave, headline, NEXT_STEPS } from "./words";

const DONE_MS = 30_000;

interface Question {
  key: string;
  text: string;
  links: [string, string, object?][];
}

export function showToasts(sessions: Sessions, sidebar: Sidebar): vscode.Disposable {
  const asked = new Map<string, () => void>();
  const seen = new Set<string>();
  const told = new WeakMap<Session, () => void>(); // takes back the news that its goal is done
  const isOnScreen = (session: Session) => sidebar.visible && session === sessions.current;

  const review = () => {
    const open = sessions.all.filter((session) => !isOnScreen(session)).flatMap(({ state }) => questionOf(state) ?? []);
    for (const [key, end] of [...asked].filter(([known]) => !open.some((question) => question.key === known))) {
      asked.delete(key);
      end();
    }
    for (const { key, text, links } of open.filter((question) => !asked.has(question.key) && !seen.has(question.key))) {
      showUntil(new Promise((end) => asked.set(key, end)), headline(text, 400), links);
    }
    // What the sidebar has shown does not come again when it is hidden.
    sessions.all.flatMap(({ state }) => questionOf(state)?.key ?? []).forEach((key) => seen.add(key));
  };

  const watchState = sessions.stateChanged.event(({ session, before }) => {
    const { goal } = session.state;
    const question = questionOf(session.state);
    const earlier = before && questionOf(before);
    if (earlier && earlier.key !== question?.key) {
      seen.delete(earlier.key);
    }
    if (question && !before && !session.state.approval) {
      seen.add(question.key); // it is no news that a goal is still paused
    }
    if (goal?.status === "done" && before && (before.goal?.status !== "done" || before.goal.id !== goal.id)) {
      const links: Question["links"] = [["Review", "goalgate.goals.review", { name: goal.name, cwd: session.state.cwd }]];
      const ended = new Promise<void>((end) => {
        told.set(session, end);
        setTimeout(end, DONE_MS);
      });
      showUntil(ended, headline(`Goal done. ${goal.reason}`, 400), links);
    } else if (goal?.standing !== "done") {
      told.get(session)?.();
    }
    review();
  });
  const watchNotices = sessions.appended.event(({ session, entries }) => {
    const notices = entries.flatMap((entry) => (entry.type === "notice" && !entry.minor ? [entry.text.split("\n")[0] ?? ""] : []));
    if (notices.length > 0 && !isOnScreen(session)) {
      void showInformation(headline(notices.join(" "), 600));
    }
  });
  return vscode.Disposable.from(watchState, watchNotices, sessions.replaced.event(review), sidebar.visibilityChanged.event(review));
}

function questionOf({ sessionId, cwd, approval, goal }: State): Question | undefined {
  const show: Question["links"][number] = ["Show", "goalgate.show", { cwd }];
  if (approval) {
    // A notification cuts a long command short, so it is approved only where all of it is seen.
    const text = `Goalgate asks to ${approval.tool === "shell" ? "run" : approval.tool}: ${approval.subject}`;
    return { key: approval.id, text, links: [["Review", "goalgate.show", { cwd }]] };
  }
  const needsUser = goal && (goal.status === "blocked" || awaitsSave(goal) || goal.status === "paused");
  if (!needsUser || /^(You (paused|stopped|rewound|left)|It is ready to go on|It was done, and then)/.test(goal.reason)) {
    return undefined;
  }
  const step = awaitsSave(goal) ? undefined : NEXT_STEPS[goal.actions[0] ?? "drop"];
  const links: Question["links"] = step ? [[step.label, `goalgate.${step.command}`, { cwd, ...step.params(goal) }], show] : [show];
  return { key: `${sessionId} ${goal.id} ${goal.turns} ${goal.reason}`, text: `Goal ${goal.status}. ${goal.reason}`, links };
}
