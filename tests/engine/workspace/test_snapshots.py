import hashlib
import os
import shutil

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.server.demo.replies import Say, call
from support.rig import DONE, git, make_repository


@pytest.fixture(autouse=True, params=["read", "taken over"])
def first_snapshot(request, monkeypatch):
    """Every test holds whether the first snapshot reads the files or starts from the user's index."""
    if request.param == "taken over":
        monkeypatch.setattr("goalgate.engine.workspace.snapshots.FEWEST_TO_TAKE_OVER", 1)


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path.resolve() / "repo", file="one\n", **{".gitignore": "*.log\n"})


def snapshots_of(workspace, state):
    home = Home(state.resolve(), state)
    home.prepare()
    return Snapshots(workspace, home)


@pytest.fixture
def changed_by(tmp_path):
    async def changed(workspace, change):
        snapshots = snapshots_of(workspace, tmp_path / "home")
        before = await snapshots.take()
        assert await snapshots.take() == before
        change()
        return (await snapshots.diff(before.tree, (await snapshots.take()).tree, "--name-only")).splitlines()

    return changed


def edit(path, content=b"two\n"):
    def change():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    return change


@pytest.mark.parametrize("bit", ["--assume-unchanged", "--skip-worktree"])
async def test_an_edit_that_git_was_told_to_overlook(repo, changed_by, bit):
    git(repo, "update-index", bit, "file")
    assert await changed_by(repo, edit(repo / "file")) == ["file"]


async def test_a_change_of_line_ends_alone(repo, changed_by):
    (repo / ".gitattributes").write_text("* text=auto\n")
    assert await changed_by(repo, edit(repo / "file", b"one\r\n")) == ["file"]


async def test_an_edit_in_a_submodule(repo, changed_by, tmp_path):
    git(repo, "submodule", "add", "-q", str(make_repository(tmp_path / "other", inner="one\n")), "sub")
    assert await changed_by(repo, edit(repo / "sub/inner")) == ["sub/inner"]


async def test_nested_repositories_with_no_commit(repo, changed_by):
    for folder in ("nested", "nested/deeper", "empty"):
        git(repo, "init", "-q", folder)
    assert await changed_by(repo, edit(repo / "nested/deeper/new")) == ["nested/deeper/new"]


async def test_ignored_files_count_only_if_tracked(repo, changed_by):
    edit(repo / "kept.log", b"one\n")()
    git(repo, "add", "-f", "kept.log")
    (repo / ".git/info/exclude").write_text("private\n")
    assert await changed_by(
        repo, lambda: [edit(repo / name)() for name in ("kept.log", "new.log", "private")]
    ) == ["kept.log"]


async def test_a_file_stops_counting_once_it_is_ignored(repo, tmp_path):
    snapshots = snapshots_of(repo, tmp_path / "home")
    edit(repo / "noise")()
    await snapshots.take()
    (repo / ".gitignore").write_text("noise\n")
    before = await snapshots.take()
    edit(repo / "noise", b"more noise\n")()
    assert await snapshots.take() == before


async def test_modes_links_and_a_file_that_becomes_a_folder(repo, changed_by):
    edit(repo / "script")()
    edit(repo / "folder/inner")()

    def change():
        (repo / "script").chmod(0o755)
        (repo / "file").unlink()
        edit(repo / "file/inner")()
        shutil.rmtree(repo / "folder")
        (repo / "folder").symlink_to("file")
        os.mkfifo(repo / "pipe")

    assert await changed_by(repo, change) == ["file", "file/inner", "folder", "folder/inner", "script"]


@pytest.mark.parametrize("name", ["sub [1]", "ignored.log"])
async def test_a_workspace_inside_a_larger_repository(repo, changed_by, name):
    (repo / name).mkdir()
    git(repo, "init", "-q", f"{name}/nested")
    edits = [edit(repo / name / "é new"), edit(repo / name / "nested/new"), edit(repo / "file")]
    assert await changed_by(repo / name, lambda: [change() for change in edits]) == ["nested/new", "é new"]


async def test_outside_git_with_the_home_in_the_workspace(tmp_path, changed_by):
    files = [f"many/{number:03}" for number in range(300)]
    assert (
        await changed_by(tmp_path.resolve(), lambda: [edit(tmp_path / f, f.encode())() for f in files])
        == files
    )


async def test_the_users_repository_is_not_written_run_or_relied_on(repo, tmp_path):
    def contents():
        return {path: hashlib.sha1(path.read_bytes()).digest() for path in repo.rglob("*") if path.is_file()}

    (repo / ".gitattributes").write_text("* filter=trap -diff\n")
    edit(repo / "staged", b"only ever staged\n")()
    git(repo, "add", "staged")
    for key in ("filter.trap.clean", "core.fsmonitor"):
        git(repo, "config", key, f"touch {repo}/trap; cat")
    snapshots, untouched = snapshots_of(repo, tmp_path / "home"), contents()
    before = await snapshots.take()
    assert contents() == untouched

    shutil.rmtree(repo / ".git/objects")
    (repo / "staged").unlink()
    assert "-only ever staged" in await snapshots.diff(before.tree, (await snapshots.take()).tree, "--patch")


async def test_a_failed_snapshot_is_never_unchanged(repo, tmp_path):
    snapshots = snapshots_of(repo, tmp_path / "home")
    await snapshots.take()
    shutil.rmtree(repo)
    with pytest.raises(GitFailed):
        await snapshots.take()


async def test_a_split_index_sees_every_change_and_outlasts_a_prune(repo, tmp_path, monkeypatch):
    monkeypatch.setattr("goalgate.engine.workspace.private_index.FEWEST_FOR_A_SPLIT_INDEX", 1)
    snapshots, trees = snapshots_of(repo, tmp_path / "home"), []
    for content in ("aaa\n", "bbb\n", "ccc\n"):  # of one size, and within one second
        (repo / "file").write_text(content)
        trees.append((await snapshots.take()).tree)
        await snapshots.prune(set(trees))
    assert [await snapshots.text(tree, "file") for tree in trees] == ["aaa\n", "bbb\n", "ccc\n"]
    assert list(tmp_path.glob("home/snapshots/*/sharedindex.*"))


def test_the_global_ignore_file_is_the_one_that_git_uses(own_rig):
    rig = own_rig
    (rig.outside / ".config/git").mkdir(parents=True)
    (rig.outside / ".config/git/ignore").write_text("by-default\n")
    (rig.outside / "chosen").write_text("by-choice\n")

    def seen():
        rig.model.worker += [
            call("shell", command="echo $RANDOM | tee -a by-default by-choice"),
            Say("Made."),
        ]
        rig.model.judge += [DONE]
        client = rig.session()
        client.send("/goal Make both")
        return [
            f["path"] for f in client.call("session/changes", sessionId=client.session_id, number=1)["files"]
        ]

    assert seen() == ["by-choice"]
    git(rig.workspace, "config", "core.excludesFile", str(rig.outside / "chosen"))
    assert seen() == ["by-default"]


async def test_edits_that_keep_the_size_and_set_the_time_back(repo, tmp_path):
    snapshots, seen = snapshots_of(repo, tmp_path / "home"), []
    for content in (contents := ["aaa\n", "bbb\n", "ccc\n", "ddd\n"]):
        (repo / "file").write_text(content)
        os.utime(repo / "file", (10**9, 10**9))
        git(repo, "add", "file")
        seen.append(await snapshots.text((await snapshots.take()).tree, "file"))
    assert seen == contents
