"""`goalgate verify`."""

import secrets
import shutil
from collections.abc import Callable

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.hidden_files import keep_hidden_files, plan_hidden_gates
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.commands.table import Result
from goalgate.engine.config.project_file import FILE_NAME
from goalgate.engine.config.settings import load_settings
from goalgate.engine.goal.state import with_gates
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.clients import Client
from goalgate.engine.util.progress import Progress
from goalgate.engine.workspace.repository import repository_root
from goalgate.protocol.errors import Refused
from goalgate.protocol.events import NoticeEvent
from goalgate.protocol.methods import WorkspaceVerify


async def run_verify(
    request: WorkspaceVerify, client: Client, checkout: Checkout, shared: SharedParts
) -> Result:
    with (
        anyio.CancelScope() as scope,
        shared.progress.show(Progress(checkout.folder, "Verifying", scope.cancel)) as show,
    ):

        def report(doing: str) -> None:
            show(doing)
            client.deliver("", NoticeEvent(text=doing, time=shared.runtime.clock.now()).to_json())

        return await _verify(request, client, checkout, shared, report)
    raise Refused("It was cancelled from an editor.")


async def _verify(
    request: WorkspaceVerify,
    client: Client,
    checkout: Checkout,
    shared: SharedParts,
    report: Callable[[str], None],
) -> Result:
    from goalgate.engine.proof.verify import Verifier, find_base  # the grammars would slow the server's start

    top, environment = await repository_root(checkout.folder), client.environment
    if not (top and await UsersGit.of(top, environment).resolve("HEAD")):
        raise Refused(
            f"`verify` compares with a commit, and {checkout.folder} has none. Run it in a git repository."
        )
    file = checkout.trusted_project_file(request.trust)
    if not (gates := with_gates((), [*file.gates, *request.gates])) and not request.hidden_gates:
        raise Refused(f"There is no gate to run. Pass --gate COMMAND, or add [[gates]] to {FILE_NAME}.")
    base = await find_base(UsersGit.of(top, environment), request.base)
    await checkout.shell_without_goal(environment)  # a sandbox that cannot start is refused here
    settings, store = (
        load_settings(shared.home.config_file, environment),
        shared.home.hidden / secrets.token_hex(6),
    )
    slowest = max((gate.timeout for gate in gates), default=None)
    hidden, files = plan_hidden_gates(
        request.hidden_gates, request.hidden_files, checkout.folder, store, slowest
    )
    throwaways = shared.throwaways(checkout, top, environment, settings, request.setup or file.setup or "")
    try:
        if files:
            keep_hidden_files(files, store)
        mutate = request.mutate or file.mutate
        verifier = Verifier(throwaways, shared.runtime.clock, report, gates, hidden, mutate)
        return (await verifier.verify(base, request.accept)).to_json()
    finally:
        shutil.rmtree(store, ignore_errors=True)
