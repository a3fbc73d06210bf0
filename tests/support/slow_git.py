"""The real git behind a wrapper that hangs when a test says so."""

import os
import shutil

from support.rig import eventually, is_gone

_WRAPPER = """#!/bin/sh
if [ -e {folder}/hold ]; then
    case " $* " in *"$(cat {folder}/hold)"*)
        # A child hangs, as a filter of git's would.
        sh -c 'echo $$ >> {folder}/pids; while [ -e {folder}/hold ]; do sleep 0.05; done';;
    esac
fi
exec {git} "$@"
"""


class SlowGit:
    """Make it before the rig's own server starts, since that finds git only once."""

    def __init__(self, rig):
        self._folder = rig.outside / "slow-git"
        self._folder.mkdir()
        (self._folder / "git").write_text(_WRAPPER.format(folder=self._folder, git=shutil.which("git")))
        (self._folder / "git").chmod(0o755)
        rig.environment["PATH"] = f"{self._folder}{os.pathsep}{rig.environment['PATH']}"

    def hold(self, words=""):
        """Every call with these words in its arguments hangs."""
        (self._folder / "pids").write_text("")
        (self._folder / "hold").write_text(words)

    def release(self):
        (self._folder / "hold").unlink(missing_ok=True)

    def reached(self):
        return eventually(lambda: list(map(int, (self._folder / "pids").read_text().split())))

    def was_ended(self):
        pids = self.reached()
        eventually(lambda: all(map(is_gone, pids)))
        self.release()
