"""Free the snapshots and blobs of a checkout that no kept goal can reach."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.protect.baseline import Baseline
from goalgate.engine.state.checkpoints import KEPT_DAYS
from goalgate.engine.state.goals import Attempt, Goal
from goalgate.engine.state.session_record import SessionRecord
from goalgate.engine.storage.store import Store
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workspace.ignored_files import IgnoredFiles
from goalgate.protocol.errors import Refused


async def prune_if_due(
    checkout: Checkout, store: Store, now: float, running: Attempt, its_tree: str | None
) -> None:
    """`running` is taken as it is in memory, since it may change while the others are read."""
    if not checkout.snapshots.claim_prune(now):
        return
    await store.writer.commit()
    sessions = await store.sessions(SessionRecord, checkout.folder)
    last_used = {session.goal_id: session.updated_at for session in sessions}
    rewound = {session.last_rewind.goal_id for session in sessions if session.last_rewind}
    kept = [running] + [
        attempt
        for goal in await store.goals_in(Goal, checkout.folder)
        for attempt in goal.attempts
        if (not goal.is_cleared and attempt.state.unfinished)
        or (
            (not goal.is_cleared or goal.id in rewound)
            and now - last_used.get(goal.id, goal.updated_at) < KEPT_DAYS * 86_400
        )
    ]
    checkout.snapshots.blobs.keep_only({blob for one in kept for blob in _blobs(one, checkout) if blob})
    trees = [its_tree, *(tree for attempt in kept for tree in _trees(attempt))]
    try:
        await checkout.snapshots.prune(set(filter(None, trees)))
    except GitFailed as error:  # it only frees room, so the goal goes on
        logging.getLogger(__name__).warning("the snapshots of %s were not pruned: %s", checkout.folder, error)


def _trees(attempt: Attempt) -> Iterator[str | None]:
    state = attempt.state
    yield from (state.baseline, state.left_by_gates.tree if state.left_by_gates else None)
    yield from state.same_trees
    yield from (one.tree for one in (state.metric.history if state.metric else ()))
    yield from (held.shown for held in attempt.held_folders.values())
    yield from (checkpoint.tree for checkpoint in attempt.checkpoints)


def _blobs(attempt: Attempt, checkout: Checkout) -> Iterator[str | None]:
    blobs = checkout.snapshots.blobs
    yield from (digest for gate in attempt.state.gates for digest in (gate.record, gate.baseline_record))
    yield from attempt.users_files.values()
    if start := attempt.work_start:
        yield start.ignored_code
        with suppress(Refused):
            yield from (
                state[1]
                for state in IgnoredFiles(checkout.folder, blobs).load(start.ignored_code).values()
                if state
            )
    for one in attempt.checkpoints:
        yield from (one.permissions, one.ignored, one.instructions, one.ignored_files)
        with suppress(Refused):
            states = IgnoredFiles(checkout.folder, blobs).load(one.ignored_files).values()
            yield from (state[1] for state in states if state)
    if attempt.protected_baseline:
        yield attempt.protected_baseline
        with suppress(Refused):
            baseline = Baseline.load(blobs, attempt.protected_baseline)
            yield from (entry[1] for entry in (*baseline.files.values(), *baseline.users.values()) if entry)
