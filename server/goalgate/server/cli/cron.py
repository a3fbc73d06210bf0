"""`goalgate cron`, made from the command table."""

import json
import os
import time

import click

from goalgate.engine.config.home import Home
from goalgate.protocol import commands as c
from goalgate.protocol.cron import CronReply
from goalgate.server.cli.from_table import as_click
from goalgate.server.cli.service import service_file
from goalgate.server.client.connect import greet
from goalgate.server.client.link import ShownWork
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import ProgressLine, link_with_progress

_NOT_KEPT_UP = "`goalgate server install` keeps one running, after a restart of the machine too."


def cron_group() -> click.Group:
    commands = [
        as_click(command, _run, "Print {text, ok, jobs}.") for command in c.COMMANDS if command.is_cron
    ]
    return click.Group("cron", commands, help="Run prompts and goals on a schedule.")


def _run(command: c.Command, as_json: bool) -> int:
    reply = _serve(command, Home.from_environment(os.environ))
    click.echo(json.dumps(reply.to_json()) if as_json else printable(reply.text))
    return 0 if reply.ok else 1


def _serve(command: c.Command, home: Home) -> CronReply:
    if isinstance(command, c.CronNext):
        from goalgate.engine.cron.schedule import next_times

        return CronReply(text=next_times(command, os.environ, time.time()))
    if isinstance(command, c.CronDoctor):
        if not (greeted := greet(home, {"dialect": "status"})):
            return _examine_unserved(home)
        greeted[0].close()
    with link_with_progress(home) as link, ProgressLine("Ctrl-C leaves it running").closing() as line:
        if isinstance(command, c.CronRunNow):
            link.on_progress = lambda running: None
            line.show([ShownWork(f"Running {command.job}")])
        reply = CronReply.model_validate(link.call(command.method(), **command.to_json()))
    if isinstance(command, c.CronAdd) and not service_file(home).exists():
        reply.text += f"\nJobs run while the server does. {_NOT_KEPT_UP}"
    return reply


def _examine_unserved(home: Home) -> CronReply:
    """To start a server would mend, and so hide, what is being looked for."""
    import anyio

    from goalgate.engine.cron import checkup
    from goalgate.engine.cron.job import Job
    from goalgate.engine.delivery.outbox import Delivery
    from goalgate.engine.storage.store import open_store
    from goalgate.engine.util.clock import Clock
    from goalgate.engine.util.errors import first_failure

    async def read() -> tuple[list[Job], list[Delivery]]:
        try:
            async with open_store(home.database, Clock()) as store:
                return await store.documents(Job, "job"), await store.documents(Delivery, "delivery")
        except ExceptionGroup as failures:
            raise first_failure(failures) from None

    jobs, deliveries = anyio.run(read) if home.database.exists() else ([], [])
    found = checkup.problems(jobs, deliveries, home, time.time())
    found += [f"{job.name}: The server stopped during its last run." for job in jobs if job.claim]
    if any(job.status == "active" for job in jobs) and not service_file(home).exists():
        found.insert(0, f"No server is running and no service is installed, so no job runs. {_NOT_KEPT_UP}")
    return CronReply(text=checkup.diagnosis(found, len(jobs)), ok=not found)
