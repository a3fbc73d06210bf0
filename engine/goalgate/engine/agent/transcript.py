"""A session's conversation. It only grows, so each request is a prefix of the next."""

from goalgate.engine.models.messages import Message
from goalgate.engine.store import Store

_NO_RESULT = "Error: The turn ended before this call finished. It may have run in part, or not at all."


class Transcript:
    def __init__(self, session_id: str, store: Store, messages: list[Message]) -> None:
        self._session_id = session_id
        self._store = store
        self.messages = messages

    @classmethod
    async def load(cls, session_id: str, store: Store) -> "Transcript":
        transcript = cls(
            session_id, store, list(map(Message.model_validate_json, await store.messages(session_id)))
        )
        transcript.answer_open_calls()
        return transcript

    def append(self, message: Message) -> None:
        self._store.add_message(
            self._session_id, len(self.messages), message.model_dump_json(exclude_defaults=True)
        )
        self.messages.append(message)

    def answer_open_calls(self) -> None:
        """Providers refuse a conversation in which a tool call has no result."""
        answered = set()
        for message in reversed(self.messages):
            if message.role != "tool":
                for call in message.tool_calls:
                    if call.id not in answered:
                        self.append(Message(role="tool", call_id=call.id, text=_NO_RESULT, failed=True))
                return
            answered.add(message.call_id)
