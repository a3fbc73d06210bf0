"""Bring a session's questions and news to an editor that has no interface of its own for them."""

from functools import partial
from typing import Any

from lsprotocol import types

from goalgate.engine.api import Client, Engine
from goalgate.engine.util.text import cut_middle
from goalgate.protocol.commands import Approve, Command, Deny, ProtectAccept, ProtectRestore
from goalgate.protocol.describe import goal_outcome
from goalgate.protocol.types import Approval, Goal
from goalgate.server.lsp.peer import Peer

PROTECTION_CHOICES: dict[str, type[Command]] = {
    "Accept the changes to protected files": ProtectAccept,
    "Restore the protected files": ProtectRestore,
}
_ANSWERS: dict[str, tuple[str, dict[str, str]]] = {
    "Approve": (Approve.method(), {}),
    "Approve always": (Approve.method(), {"scope": "always"}),
    "Deny": (Deny.method(), {}),
}


class Prompts:
    def __init__(self, peer: Peer, engine: Engine, client: Client) -> None:
        self._peer = peer
        self._engine = engine
        self._client = client
        self._asked: set[str] = set()  # ids of approvals that are still open
        self._announced: dict[str, object] = {}  # how each session's goal stood at its last event
        self._deliver, client.deliver = client.deliver, self._on_event

    async def confirm(self, session_id: str, question: str, yes: str) -> bool:
        return await self._peer.choose(question, yes, "Cancel") == yes

    def ask_approval(self, session_id: str, approval: dict[str, Any]) -> None:
        if not self._peer.options.own_interface and approval["id"] not in self._asked:
            self._asked.add(approval["id"])
            self._peer.soon(partial(self._ask, session_id, Approval.model_validate(approval)))

    def _on_event(self, session_id: str, event: dict[str, Any]) -> None:
        self._deliver(session_id, event)
        if event["type"] == "goal" and (goal := event["goal"]):
            standing = [goal[key] for key in ("id", "status", "reason", "stale", "tampered")]
            if self._announced.get(session_id) == standing:
                return
            self._announced[session_id] = standing
        match event:
            case {"type": "approval", "status": "pending"}:
                self.ask_approval(session_id, event)
            case {"type": "approval", "id": settled}:
                self._asked.discard(settled)
            case {"type": "goal", "goal": {"status": "paused", "tampered": tampered, "reason": reason}} if (
                any(tamper["byUser"] for tamper in tampered)
            ):
                if not self._peer.options.own_interface:
                    self._peer.soon(partial(self._ask_about_save, session_id, reason.partition(" /goal")[0]))
            case {"type": "goal", "goal": {"status": "done" | "paused" | "blocked" as status} as goal}:
                if not self._peer.options.own_interface:
                    is_good = status == "done" and not goal["stale"]
                    kind = types.MessageType.Info if is_good else types.MessageType.Warning
                    self._peer.tell(goal_outcome(Goal.model_validate(goal)), kind)
            case _:
                pass

    async def _ask_about_save(self, session_id: str, question: str) -> None:
        if chosen := await self._peer.choose(question, *PROTECTION_CHOICES):
            await self._engine.call(
                self._client, PROTECTION_CHOICES[chosen].method(), {"sessionId": session_id}
            )

    async def _ask(self, session_id: str, approval: Approval) -> None:
        question = f"Goalgate asks to {approval.tool.replace('shell', 'run')}: {approval.subject}"
        chosen = await self._peer.choose(
            f"{question}\n{cut_middle(approval.detail, 1500)}".strip(), *_ANSWERS
        )
        if approval.id not in self._asked:  # it was answered elsewhere, or withdrawn
            return
        if chosen in _ANSWERS:
            method, params = _ANSWERS[chosen]
            await self._engine.call(
                self._client, method, {"sessionId": session_id, "id": approval.id, **params}
            )
        else:
            self._peer.tell(
                "The worker is waiting. Answer with /approve or /deny, or end the turn with /stop."
            )
