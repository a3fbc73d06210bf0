"""A first snapshot that starts from the user's index is the same as one that reads every file."""

import errno
import os
import shutil

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workspace import snapshots as module
from goalgate.engine.workspace.rewind import files_of, rewind
from goalgate.engine.workspace.snapshots import Snapshots
from support.rig import git, make_repository

LONG_AGO = (1_600_000_000, 1_600_000_000)


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    """Or the files, whose times have only just been set back, would all be read."""
    monkeypatch.setattr("goalgate.engine.workspace.stamps.SETTLED_NS", 0)


@pytest.fixture
def repo(tmp_path):
    repo = make_repository(tmp_path.resolve() / "repo", file="one\n")
    (repo / "src").mkdir()
    commit(repo, **{f"src/{number}.txt": b"file %d\n" % number for number in range(20)})
    return repo


def settle(repo):
    """git then vouches for each file by its status alone, and has its content in a pack."""
    for path in filter(None, git(repo, "ls-files", "-z").split("\0")):
        os.utime(repo / path, LONG_AGO, follow_symlinks=False)
    git(repo, "add", "--update")
    git(repo, "gc", "--quiet")


@pytest.fixture
def open_store(tmp_path, monkeypatch):
    def opened(workspace, name="home", fewest=1):
        monkeypatch.setattr(module, "FEWEST_TO_TAKE_OVER", fewest)
        (home := Home(tmp_path.resolve() / name, tmp_path / name)).prepare()
        return Snapshots(workspace, home)

    return opened


def own_objects(tmp_path):
    """The files that take room of their own."""
    files = (tmp_path.glob(f"home/snapshots/*/objects/{kind}") for kind in ("pack/*.pack", "??/*"))
    return [file for kind in files for file in kind if file.stat().st_nlink == 1]


def commit(repo, **files):
    for name, content in files.items():
        (repo / name).write_bytes(content)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "-m", "More")
    settle(repo)


def hidden_by(bit):
    def arrange(repo):
        git(repo, "update-index", bit, "file")
        (repo / "file").write_text("two\n")

    return arrange


def converted_line_ends(repo):
    git(repo, "config", "core.autocrlf", "input")
    commit(repo, file=b"one\r\ntwo\r\n")
    git(repo, "config", "core.autocrlf", "false")


def filter_that_keeps_the_size(repo):
    git(repo, "config", "filter.upper.clean", "tr a-z A-Z")
    commit(repo, **{".gitattributes": b"file filter=upper\n", "file": b"two\n"})


def filter_whose_attribute_is_gone(repo):
    filter_that_keeps_the_size(repo)
    git(repo, "rm", "--quiet", ".gitattributes")


def damaged_object(repo):
    (repo / "file").write_text("three\n")
    os.utime(repo / "file", LONG_AGO)
    git(repo, "add", "file")
    blob = git(repo, "rev-parse", ":file").strip()
    (loose := repo / ".git/objects" / blob[:2] / blob[2:]).unlink()
    loose.touch()


def encoding_that_keeps_the_size(repo):
    commit(
        repo,
        **{".gitattributes": b"file working-tree-encoding=UTF-16LE\n", "file": "a\u4e00".encode("utf-16-le")},
    )


def expanded_ident(repo):
    commit(repo, **{".gitattributes": b"file ident\n", "file": b"$Id: 1234 $\n"})


def edit_within_the_second(repo):
    (repo / "file").write_text("two\n")
    git(repo, "add", "file")
    (repo / "file").write_text("six\n")


def conflict(repo):
    git(repo, "checkout", "--quiet", "-b", "other")
    commit(repo, file=b"theirs\n")
    git(repo, "checkout", "--quiet", "-")
    commit(repo, file=b"ours\n")
    with pytest.raises(Exception, match="merge"):
        git(repo, "merge", "other")


def intent_to_add(repo):
    (repo / "new").write_text("new\n")
    (repo / "empty").touch()
    git(repo, "add", "--intent-to-add", "new", "empty")


def modes_and_links(repo):
    git(repo, "config", "core.fileMode", "false")
    (repo / "file").chmod(0o755)
    (repo / "src/1.txt").chmod(0o600)
    (repo / "link").symlink_to("file")
    commit(repo, **{"\u00e9 \t\n.txt": b"odd name\n"})


def submodule(repo):
    git(repo, "submodule", "add", "-q", str(make_repository(repo.parent / "other", inner="one\n")), "sub")


def lost_objects(repo):
    commit(repo, file=b"two\n")
    shutil.rmtree(repo / ".git/objects/pack")
    git(repo, "hash-object", "-w", "src/1.txt")


def deleted_and_replaced(repo):
    (repo / "file").unlink()
    (repo / "src").rename(repo / "moved")
    (repo / "src").symlink_to("moved")


def running(*arguments):
    return lambda repo: git(repo, *arguments)


SITUATIONS = {
    "assume-unchanged": hidden_by("--assume-unchanged"),
    "skip-worktree": hidden_by("--skip-worktree"),
    "split index": running("update-index", "--split-index"),
    "index version 4": running("update-index", "--index-version", "4", "--untracked-cache"),
    "sparse index": running("sparse-checkout", "set", "--sparse-index", "none"),
    **{
        one.__name__: one
        for one in (
            converted_line_ends,
            filter_that_keeps_the_size,
            filter_whose_attribute_is_gone,
            damaged_object,
            encoding_that_keeps_the_size,
            expanded_ident,
            edit_within_the_second,
            conflict,
            intent_to_add,
            modes_and_links,
            submodule,
            lost_objects,
            deleted_and_replaced,
        )
    },
}


async def both_ways(open_store, workspace):
    found = []
    for name, fewest in (("home", 1), ("reading", 10**9)):
        store = open_store(workspace, name, fewest)
        tree = (await store.take()).tree
        entries = await store.entries(tree)
        contents = await store.contents([blob for _, blob in entries.values()])
        found.append((tree, dict(zip(entries, contents, strict=True)), await store.permissions()))
    return found


@pytest.mark.parametrize("situation", SITUATIONS)
async def test_it_holds_the_bytes_on_the_disk(repo, open_store, situation):
    SITUATIONS[situation](repo)
    taken_over, read = await both_ways(open_store, repo)
    assert taken_over == read


async def test_in_a_subfolder(repo, open_store, tmp_path):
    commit(repo, **{".gitattributes": b"1.txt filter=lfs\n"})
    git(repo, "config", "filter.lfs.clean", "tr a-z A-Z")
    commit(repo, **{"src/1.txt": b"lower\n"})
    taken_over, read = await both_ways(open_store, repo / "src")
    assert taken_over == read
    assert len(own_objects(tmp_path)) == 3  # that file, its folder and the root


async def test_in_a_repository_with_sha_256_names(tmp_path, open_store):
    git(tmp_path, "init", "--quiet", "--object-format=sha256", "new")
    commit(repo := tmp_path.resolve() / "new", file=b"one\n")
    taken_over, read = await both_ways(open_store, repo)
    assert taken_over == read


async def test_on_another_disk_it_reads_the_files(repo, open_store, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", refuse)
    taken_over, read = await both_ways(open_store, repo)
    assert taken_over == read


async def test_it_copies_nothing_even_when_pruned_and_outlasts_the_users_history(repo, open_store, tmp_path):
    store = open_store(repo)
    first = (await store.take()).tree
    await store.prune({first})
    assert sum(file.stat().st_size for file in own_objects(tmp_path)) < 50  # a pack of the empty tree

    git(repo, "checkout", "--quiet", "--orphan", "fresh")
    git(repo, "rm", "--quiet", "-rf", "src")
    commit(repo, file=b"three\n")
    git(repo, "branch", "-D", *git(repo, "branch", "--format=%(refname:short)", "--no-contains").split())
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")
    assert "src/1.txt" not in git(repo, "rev-list", "--all", "--objects")
    second = (await store.take()).tree
    await store.prune({first, second})
    done = await rewind(
        repo, store, await files_of(store, second, {}), await files_of(store, first, {}), bool
    )
    assert (len(done.restored), (repo / "src/1.txt").read_text()) == (21, "file 1\n")


async def test_a_prune_frees_the_history_that_the_user_has_dropped(repo, open_store, tmp_path):
    commit(repo, large=os.urandom(300_000))
    (repo / "large").unlink()
    commit(repo)
    store = open_store(repo)
    tree = (await store.take()).tree
    shutil.rmtree(repo / ".git")
    assert sum(file.stat().st_size for file in own_objects(tmp_path)) > 300_000
    await store.prune({tree})
    assert sum(file.stat().st_size for file in own_objects(tmp_path)) < 30_000
    assert await store.text(tree, "src/7.txt") == "file 7\n"


async def test_a_rewind_streams_large_files_and_batches_small_ones(repo, open_store, monkeypatch):
    monkeypatch.setattr("goalgate.engine.workspace.trees.LARGEST_IN_MEMORY", 20)
    (repo / "large").write_bytes(large := os.urandom(1000))
    (repo / "link").symlink_to("large")
    store = open_store(repo)
    first = (await store.take()).tree
    wanted = await files_of(store, first, {})
    batches = [batch async for batch in store.in_batches({path: blob for path, (_, blob) in wanted.items()})]
    loaded = [sum(len(one) for one in batch.values() if isinstance(one, bytes)) for batch in batches]
    assert (max(loaded) <= 20, sum(map(len, batches))) == (True, len(wanted))
    shutil.rmtree(repo / "src")
    (repo / "large").write_text("gone")
    (repo / "link").unlink()
    await rewind(repo, store, await files_of(store, (await store.take()).tree, {}), wanted, bool)
    assert ((await store.take()).tree, (repo / "large").read_bytes()) == (first, large)


async def test_a_rewind_that_lacks_a_content_changes_nothing(repo, open_store):
    (repo / "new").write_text("new\n")
    store = open_store(repo)
    present = await files_of(store, (await store.take()).tree, {})
    with pytest.raises(GitFailed, match="lost a file"):
        await rewind(repo, store, present, {"file": (0o100644, "1" * 40)}, bool)
    assert (repo / "new").exists()


async def test_a_prune_needs_no_snapshot_before_it_and_outlives_a_killed_one(repo, open_store, tmp_path):
    (repo / "new").write_text("new\n")
    tree = (await open_store(repo).take()).tree
    [folder] = (tmp_path / "home/snapshots").iterdir()
    for name in ("packed-refs.lock", "gc.pid.lock"):
        (folder / name).touch()
    await (store := open_store(repo)).prune(set())
    assert ((await store.take()).tree, await store.text(tree, "new")) == (tree, "new\n")
