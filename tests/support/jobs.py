"""Background jobs that end when the test says so."""

import os

from goalgate.server.demo.replies import Say


def shell_job(rig, name, then="echo done", **options):
    """A call that starts a job, which waits for `release(rig, name)`."""
    os.mkfifo(rig.outside / name)
    return "shell", {"command": f"read _ < {rig.outside / name}; {then}", "background": True, **options}


def start(rig, *names, **options):
    return Say(calls=[shell_job(rig, name, f"echo {name} is done", **options) for name in names])


def release(rig, name):
    (rig.outside / name).write_text("\n")


def finish(rig, client, name, job_id):
    release(rig, name)
    return client.event("job", lambda e: e["job"]["id"] == job_id and e["job"]["status"] != "running")["job"]


def turns(client, source=None):
    """The prompts that began the session's turns."""
    began = [event for event in client.history() if event["type"] == "message" and event["role"] == "user"]
    return [event["text"] for event in began if source in (None, event["source"])]


def sources(client):
    return [e["source"] for e in client.history() if e["type"] == "message" and e["role"] == "user"]
