"""git in the user's own repository, with their configuration and under their name."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workspace.git import Git

_PASSED_ON = ("HOME", "XDG_CONFIG_HOME", "PATH", "EMAIL", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_")
_NOBODY = ("-c", "user.name=Goalgate", "-c", "user.email=goalgate@localhost")


class UsersGit(Git):
    """No hook runs, as in every call that Goalgate makes."""

    @classmethod
    def of(cls, folder: Path, environment: Mapping[str, str]) -> "UsersGit":
        passed = {name: value for name, value in environment.items() if name.startswith(_PASSED_ON)}
        return cls(folder, {**Git.at(folder).environment, **passed, "GIT_LITERAL_PATHSPECS": "1"})

    def within(self, folder: Path, **variables: str) -> "UsersGit":
        return UsersGit(folder, {**self.environment, **variables})

    async def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.output(*arguments, stdin=stdin)).removesuffix("\n")

    async def resolve(self, name: str) -> str | None:
        found = await self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        return found.stdout.decode().strip() or None

    async def descends(self, commit: str, ancestor: str) -> bool:
        return not (await self.attempt("merge-base", "--is-ancestor", ancestor, commit)).returncode

    async def changed_paths(self, before: str, after: str) -> set[str]:
        return await self.paths("diff-tree", "-r", "--name-only", before, after)

    async def entries(self, tree: str) -> dict[str, str]:
        """Each file's mode, kind and object, as `update-index --index-info` takes them."""
        listed = (line.partition("\t") for line in await self.paths("ls-tree", "-r", "--full-tree", tree))
        return {path: entry for entry, _, path in listed}

    async def submodules(self, tree: str) -> dict[str, str]:
        """Each one's commit, by its path."""
        if not await self.resolve(f"{tree}:.gitmodules"):
            return {}
        entries = await self.entries(tree)
        return {path: entry.split()[2] for path, entry in entries.items() if entry.startswith("160000")}

    async def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        options = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        text = message.encode(errors="replace")
        try:
            return await self.line("-c", "user.useConfigOnly=true", "commit-tree", tree, *options, stdin=text)
        except GitFailed:  # the user has given git no name
            return await self.line(*_NOBODY, "commit-tree", tree, *options, stdin=text)
