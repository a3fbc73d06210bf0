"""`goalgate goals`, as a user runs it."""

import json
from pathlib import Path

from goalgate.server.demo.replies import Say
from support.rig import DONE, git, write


class Goals:
    def __init__(self, rig):
        self.rig = rig

    def cli(self, *arguments, code=0, **environment):
        ran = self.rig.cli("goals", *arguments, **environment)
        assert ran.returncode == code, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    def play(self, name, *steps, verdicts=(DONE,)):
        """Return the goal's text. A step that is a dict writes those files."""
        calls = [
            one
            for step in steps
            for one in ([write(*file) for file in step.items()] if isinstance(step, dict) else [step])
        ]
        self.rig.model.play(text := f"Work on <{name}>", [*calls, Say("Finished.")], verdicts)
        return text

    def add(self, name, *steps, gate="true", options=(), **environment):
        return self.cli(
            "add", self.play(name, *steps), "--name", name, "--gate", gate, *options, **environment
        )

    def finish(self, name, *steps, gate="true", options=(), code=0, **environment):
        arguments = ("run", self.play(name, *steps), "--worktree", "--name", name, "--gate", gate, *options)
        ran = self.rig.cli(*arguments, **environment)
        assert ran.returncode == code, ran.stderr
        return ran.stderr

    def all(self):
        listed = json.loads(self.rig.cli("goals", "list", "--all", "--json").stdout)["goals"]
        return {goal["name"]: goal for goal in reversed(listed)}

    def folder(self, name):
        return Path(self.all()[name]["worktree"])

    def git(self, *arguments):
        return git(self.rig.workspace, *arguments).rstrip("\n")

    def commit(self, files):
        for name, content in files.items():
            self.rig.put(name, content)
        self.git("add", "--", *files)
        self.git("commit", "-qm", "By the user", "--", *files)

    def files(self, commit):
        return self.git("ls-tree", "-r", "--name-only", commit).splitlines()

    def users_state(self):
        """All that a goal in a worktree must leave as it is."""
        asked = (["rev-parse", "HEAD"], ["status", "--porcelain", "-uall"], ["diff"], ["diff", "--cached"])
        return [self.git(*arguments) for arguments in (*asked, ["stash", "list"])]

    def told(self, name, role="worker"):
        return json.dumps([body for body in self.rig.requests(role) if f"<{name}>" in json.dumps(body)][-1])
