"""A whole night on the source release of click."""

import subprocess
import sys
import sysconfig
import tarfile

from goalgate.server.demo.replies import call
from support.paths import ROOT
from support.rig import Hold, make_repository, write

GATE = ".venv/bin/python -m pytest -q -p no:cacheprovider -W ignore tests/test_utils.py tests/night"


def feature(name, code, check):
    test = f"def test_{name}():\n    from click.{name} import {name}\n\n    assert {check}\n"
    return {f"src/click/{name}.py": code, f"tests/night/test_{name}.py": test}


def test_six_goals_a_kill_and_the_morning(own_rig, own_goals):
    rig, goals = own_rig, own_goals
    with tarfile.open(ROOT / "build/samples/click-8.1.8.tar.gz") as release:
        release.extractall(rig.outside, filter="data")
    rig.workspace = rig.outside / "click-8.1.8"
    rig.put("tests/night/README", "")
    make_repository(rig.workspace, **{".gitignore": "__pycache__/\n.venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", rig.workspace / ".venv"], check=True)
    [site] = rig.workspace.glob(".venv/lib/*/site-packages")
    (site / "click.pth").write_text(f"{rig.workspace}/src\n{sysconfig.get_path('purelib')}\n")

    shout = feature("shout", "def shout(text):\n    return text.upper()\n", 'shout("a") == "A"')
    cheer = "from .shout import shout\n\n\ndef cheer(text):\n    return shout(text) + '!'\n"
    slug = "def slug(text):\n    from .utils import _posixify\n\n    return _posixify(text)\n"
    rename = call("edit", path="src/click/utils.py", old="_posixify", new="_as_posix_name", all=True)
    plans = {
        "shout": [shout],
        "whisper": [
            hold := Hold(write("lost", "")),
            feature("whisper", "whisper = str.lower\n", 'whisper("A") == "a"'),
        ],
        "cheer": [feature("cheer", cheer, 'cheer("a") == "A!"')],
        "margin": [call("ask", question="How wide?"), feature("margin", "margin = 4\n", "margin == 4")],
        "rename": [rename],
        "slug": [feature("slug", slug, 'slug("A B") == "a-b"')],
    }
    for name, steps in plans.items():
        goals.add(name, *steps, gate=GATE, options=["--after", "shout"] * (name == "cheer"))
    rig.put("src/click/termui.py", (rig.workspace / "src/click/termui.py").read_text() + "unfinished(\n")
    rig.put("ideas.md", "staged\n")
    goals.git("add", "ideas.md")
    before = goals.users_state()

    with rig.spawn("goals", "run") as night:
        hold.reached()
        rig.crash_server()
        night.communicate()
    hold.release()
    goals.cli("run", "--jobs", "2", code=1)
    assert next(iter(reversed(goals.all().values())))["question"] == "How wide?"
    goals.cli("reply", "margin", "Four")
    goals.cli("run")
    assert {name: goal["turns"] for name, goal in goals.all().items()} == dict.fromkeys(plans, 1) | {
        "whisper": 2,
        "margin": 2,
    }
    assert len(rig.requests("judge")) == 6

    for name in ("whisper", "cheer", "margin", "rename"):
        goals.cli("land", name)
    assert "tests/night/test_slug.py::test_slug" in goals.cli("land", "slug", code=1)
    assert {name for name, goal in goals.all().items() if not goal["landed"]} == {"slug"}
    assert goals.users_state()[1:] == before[1:]
    assert goals.git("rev-list", "--count", f"{before[0]}..main") == "5"


def test_the_demo_shows_a_night_with_no_key(rig):
    ran = rig.cli("demo", "--night", GOALGATE_MODEL="")
    assert (ran.returncode, ran.stdout.count("Landed "), "test_coupon" in ran.stdout) == (0, 4, True)
