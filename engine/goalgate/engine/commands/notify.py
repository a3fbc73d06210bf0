"""`/goal notify`."""

from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.config.home import Home
from goalgate.engine.delivery.destinations import destinations, read_channels, read_targets
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.protocol import commands as c
from goalgate.protocol.cron import LOCAL, ORIGIN, delivery_line


@handles(c.GoalNotify)
async def notify(session: Session, client: Client, command: c.GoalNotify) -> Answer:
    record, outbox = session.record, session.shared.outbox
    if command.targets:
        set_notify(session, notify_targets(session.shared.home, command.targets))
    places = ", ".join(map(str, destinations(record.notify, None, read_channels(session.shared.home))))
    said = (
        f"The end of this session's goals is sent to: {places}."
        if places
        else "Only this session hears of a goal's end."
    )
    if command.targets or not session.goal.state:
        return said
    subject = f"goal/{session.goal.state.id}"

    async def once_tried() -> str:
        await outbox.first_attempts(subject)
        return "\n".join([said, *map(delivery_line, outbox.about(subject))])

    return once_tried


def notify_targets(home: Home, typed: str) -> tuple[str, ...]:
    """The origin is this session, which hears of it anyway."""
    targets = read_targets(typed, read_channels(home), has_origin=True)
    return tuple(target for target in targets if target not in (LOCAL, ORIGIN))


def set_notify(session: Session, targets: tuple[str, ...]) -> None:
    session.notifier.set_targets(targets, session.goal.state)
    session.journal.save()
