/** Sends a command or a message in the current session, and shows its answer. */

import { showInformation } from "./notices";
import type { Parts } from "./parts";
import type { Reply } from "./protocol";

export async function send(parts: Parts, text: string): Promise<void> {
  const { server, sessions, sidebar, models } = parts;
  const isCommand = /^\s*\/[a-z][\w-]*(\s|$)/i.test(text);
  let taken = false;
  const watches = [
    sessions.appended.event(({ entries }) => {
      taken ||= entries.some((entry) => entry.type === "message" && entry.role === "user" && (isCommand || entry.text === text));
    }),
    // The server has stored a message that waits, and serves it even after a restart.
    sessions.stateChanged.event(({ session }) => (taken ||= session.state.queued.includes(text))),
  ];
  try {
    if (isCommand || (await models.require())) {
      const sendIn = (sessionId: string) => server.call("goalgate/session/send", { sessionId, text });
      await request(parts, sendIn, (reply) => isCommand && !(taken && /^Goal \w+ after/m.test(reply.text)));
      taken = true;
    }
  } finally {
    watches.forEach((watch) => void watch.dispose());
    if (!taken) {
      sidebar.giveBack(text);
    }
  }
}

export async function request(
  { sessions, sidebar }: Parts,
  perform: (sessionId: string) => Promise<Reply>,
  isWorthShowing: (reply: Reply) => boolean,
): Promise<void> {
  const folder = sessions.requireFolder();
  let session = await sessions.ensure();
  const reply = await perform(session.state.sessionId);
  if (reply.state.sessionId !== session.state.sessionId) {
    session = await sessions.follow(reply.state, folder);
  }
  if (isWorthShowing(reply)) {
    sessions.append(session, [{ type: "answer", text: reply.text }]);
    if (!sidebar.visible) {
      void showInformation(reply.text);
    }
  }
  await sessions.refresh(session).catch(() => undefined);
}
