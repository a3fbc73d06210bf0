"""The gates of a worktree test its code, and never the user's checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from goalgate.server.demo.replies import call

TEST = "import shop\n\n\ndef test_it():\n    assert shop.PRICE == 2\n"
FIX = {"src/shop/__init__.py": "PRICE = 2\n"}
FINDER = """import importlib.machinery, sys
MAPPING = {{'shop': {folder!r}}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.machinery.PathFinder.find_spec(name, [MAPPING[name].rpartition('/')[0]])
def install():
    sys.meta_path.append(Finder)
"""


def make_venv(prefix):
    """It has pytest and pip, through the environment of these tests."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    [site] = prefix.glob("lib/*/site-packages")
    (site / "tests.pth").write_text(sysconfig.get_path("purelib"))
    script = prefix / "bin/pytest"
    script.write_text(f"#!{prefix}/bin/python\nimport sys, pytest\nsys.exit(pytest.console_main())\n")
    script.chmod(0o755)
    return site


def install(site, source, kind):
    if kind == "path":
        (site / "__editable__.shop.pth").write_text(f"{source}\n")
    elif kind == "finder":
        (site / "__editable___shop_finder.py").write_text(FINDER.format(folder=f"{source}/shop"))
        (site / "__editable__.shop.pth").write_text("import __editable___shop_finder as f; f.install()")
    else:
        (site / "shop").symlink_to(source / "shop")


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file: file.read_bytes() for file in files if not file.is_symlink()}


@pytest.fixture
def shop(rig, goals):
    goals.commit({"src/shop/__init__.py": "PRICE = 1\n", "test_shop.py": TEST, ".gitignore": "__pycache__\n"})
    return rig.workspace / "src"


@pytest.mark.parametrize("kind", ["path", "finder", "link"])
def test_a_venv_in_the_project(rig, goals, shop, kind):
    install(make_venv(rig.workspace / ".venv"), shop, kind)
    goals.finish("fix", FIX, gate=".venv/bin/pytest -q")
    assert goals.git("diff", "--name-only", "main", "goalgate/fix") == "src/shop/__init__.py"
    goals.cli("land", "fix")


@pytest.mark.parametrize("place", ["work/.venv", "outside"])
@pytest.mark.parametrize("options", [[], ["--sandbox"]])
def test_an_active_environment_and_installing_into_it(rig, goals, shop, place, options):
    prefix = rig.outside / place
    install(make_venv(prefix), shop, "path")
    before, wheel = contents(prefix), "extra-1-py3-none-any.whl"
    with zipfile.ZipFile(rig.workspace / wheel, "w") as files:
        files.writestr("extra.py", "")
        files.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        files.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("extra-1.dist-info/RECORD", "")
    goals.git("add", wheel)
    goals.git("commit", "-qm", "A wheel")
    active = {"PATH": f"{prefix}/bin{os.pathsep}{rig.environment['PATH']}", "VIRTUAL_ENV": str(prefix)}
    pip = call("shell", command=f"python -m pip install --no-index --disable-pip-version-check {wheel}")
    goals.finish("fix", FIX, pip, gate="pytest -q && python -c 'import extra'", options=options, **active)
    assert contents(prefix) == before


def test_an_environment_that_is_activated_only_later(rig, goals, shop):
    install(make_venv(prefix := rig.outside / "later"), shop, "path")
    goals.add("fix", call("ask", question="Well?"), FIX, gate="pytest -q")
    goals.cli("run", code=1)
    goals.cli("reply", "fix", "Yes")
    goals.cli("run", PATH=f"{prefix}/bin{os.pathsep}{rig.environment['PATH']}")


def test_variables_that_name_the_users_folder(rig, goals, shop):
    goals.finish("fix", FIX, gate="pytest -q", PYTHONPATH=str(shop))


def test_what_cannot_be_ensured_is_refused_with_the_setup_that_would_do_it(rig, goals, shop):
    site = make_venv(rig.workspace / ".venv")
    (site / "shop-1.dist-info").mkdir()
    origin = {"url": rig.workspace.as_uri(), "dir_info": {}}
    (site / "shop-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    said = goals.finish("fix", gate=".venv/bin/pytest", code=2)
    assert 'setup = ".venv/bin/python -m pip install -e ."' in said
    said = goals.finish("fix", gate=".venv/bin/pytest", options=["--setup", "echo hi"], code=2)
    assert "the set-up did not change that" in said
    assert "your own checkout" in goals.finish("fix", gate=f"cd {rig.workspace} && pytest", code=2)
    install(make_venv(rig.outside / "env"), shop, "path")
    assert "your own checkout" in goals.finish("fix", gate="~/env/bin/pytest", code=2)
    assert (goals.all(), rig.requests()) == ({}, [])
    goals.add("later", FIX)
    goals.cli("run", code=1)
    rig.put("goalgate.toml", 'setup = "cd .venv/lib/*/site-packages && mkdir shop-1.dist-info"')
    rig.cli("trust")
    goals.cli("run")


@pytest.mark.parametrize("is_linked", [False, True])
def test_node_workspaces(rig, goals, is_linked):
    scripts = {"test": 'node -e \'process.exit(require("price") - require("whole") - require("dep"))\''}
    manifest = json.dumps({"workspaces": ["packages/*"], "scripts": scripts})
    own = {f"packages/{name}/index.js": "module.exports = 1" for name in ("price", "whole")}
    goals.commit({"package.json": manifest, ".gitignore": "node_modules\n", **own})
    packages = rig.outside / "shared" if is_linked else rig.workspace / "node_modules"
    (packages / "dep").mkdir(parents=True)
    (packages / "dep/index.js").write_text("module.exports = 1")
    (packages / "dep/README").write_text("")
    rig.environment["npm_config_update_notifier"] = "false"
    (packages / "price").symlink_to(os.path.relpath(rig.workspace / "packages/price", packages))
    (packages / "whole").symlink_to(rig.workspace / "packages/whole")
    if is_linked:
        (rig.workspace / "node_modules").symlink_to(packages)
    before = contents(packages)
    fix = {"packages/price/index.js": "module.exports = 3", "packages/whole/index.js": "module.exports = 2"}
    goals.finish("fix", fix, call("shell", command="echo >> node_modules/dep/README"), gate="npm test")
    assert contents(packages) == before
