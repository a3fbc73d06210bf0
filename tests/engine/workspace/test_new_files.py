"""A large index reads only the folders that changed. It must find what a whole listing finds."""

import random
import shutil
import subprocess
from contextlib import suppress

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.workspace.snapshots import Snapshots
from support.rig import git, make_repository

FOLDERS = ["", "a/", "a/b/", "a/b/c/", "d/", "d/e*/", "build/", "build/x/"]


def change(folder, chance):
    place = folder / chance.choice(FOLDERS)
    file = place / chance.choice(["one", "two", "three.log", "b"])
    kind = chance.randrange(14)
    with suppress(OSError):
        if kind < 6:
            place.mkdir(parents=True, exist_ok=True)
        if kind < 4:
            file.write_text("x" * chance.randrange(1000))
        elif kind == 4:
            (place / ".gitignore").write_text(
                chance.choice(["*\n", "*.log\n", "one\n\n\n", "build/\nb/\n", ""])
            )
        elif kind == 6:
            file.unlink()
        elif kind == 7 and place != folder:
            shutil.rmtree(place)
        elif kind == 8 and place != folder:
            place.rename(folder / chance.choice(FOLDERS[1:]))
        elif kind == 9:
            file.symlink_to(folder / "d")
        elif kind == 10 and place != folder and place.resolve() == place and place.is_dir():
            git(place, "init", "-q")
        elif kind == 12:
            file.unlink()
            file.mkdir()
            (file / "inner").touch()


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    """Each git call takes longer than a tick of the file system's clock, so no stamp needs to settle."""
    monkeypatch.setattr("goalgate.engine.workspace.new_files.SETTLED_NS", 0)


@pytest.mark.parametrize(
    "steps",
    [
        ["rm file link; mkdir file link; echo >link/w", "echo >file/wanted"],
        ["git init -q tool; git init -q vendor/dep", "echo >vendor/wanted; echo >tool/wanted"],
        ["rm old/deep/one", "mkdir old/deep/sub; touch $(seq 210)", "echo >old/deep/sub/wanted"],
        ["echo >old/deep/wanted", "mv old moved; ln -s moved old", "rm old; mv moved old"],
        ["mkdir -p out/in; echo out >.gitignore; echo >out/in/wanted", "echo other >.gitignore"],
    ],
)
async def test_it_sees_into_a_folder_however_that_came_to_be(tmp_path, monkeypatch, steps):
    monkeypatch.setattr("goalgate.engine.workspace.private_index.FEWEST_FOR_A_SPLIT_INDEX", 1)
    root = make_repository(tmp_path.resolve() / "repo", file="x")
    (home := Home(tmp_path.resolve() / "home", tmp_path)).prepare()
    snapshots = Snapshots(root, home)
    for step in ["mkdir -p old/deep; echo >old/deep/one; ln -s file link", *steps]:
        subprocess.run(["sh", "-ec", step], cwd=root, check=True)
        await snapshots.take()
    held = await snapshots.entries((await snapshots.take()).tree)
    wanted = {str(file.relative_to(root)) for file in root.rglob("wanted")}
    assert wanted
    assert wanted <= held.keys()


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 8, 20, 22])
async def test_it_finds_what_a_whole_listing_finds(tmp_path, monkeypatch, seed):
    root = tmp_path.resolve() / "repo"
    (workspace := root / ("sub" * (seed % 2))).mkdir(parents=True)
    (workspace / "tracked").write_text("x")
    make_repository(root, **{".gitignore": "build/\n"})
    homes = (Home(tmp_path.resolve() / f"home{number}", tmp_path) for number in range(100))

    async def files(snapshots, fewest):
        monkeypatch.setattr("goalgate.engine.workspace.private_index.FEWEST_FOR_A_SPLIT_INDEX", fewest)
        return await snapshots.entries((await snapshots.take()).tree)

    def fresh():
        (home := next(homes)).prepare()
        return Snapshots(workspace, home)

    large, small, chance = fresh(), fresh(), random.Random(seed)
    for _ in range(25):
        for _ in range(chance.randrange(4)):
            change(workspace, chance)
        if chance.random() < 0.1:
            (root / ".gitignore").write_text(chance.choice(["", "build/\n", "*.log\n\n\n"]))
        assert await files(large, 1) == await files(small, 5000)
