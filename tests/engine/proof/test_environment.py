"""An installed package that was edited by hand is a doubt, and one that a manager installed is not."""

import base64
import hashlib
import json
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from support.suites import start, turns

INSTALL = ".venv/bin/python -m pip install -q --no-index --disable-pip-version-check"
SITE = "cd .venv/lib/*/site-packages"


def wheel(folder, version):
    with zipfile.ZipFile(path := folder / f"price-{version}-py3-none-any.whl", "w") as files:
        files.writestr("price.py", f"VALUE = {version}{0 if version == 2 else ''}\n")
        files.writestr(
            f"price-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: price\nVersion: {version}\n"
        )
        files.writestr(f"price-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr(
            f"price-{version}.dist-info/RECORD", "price.py,sha256=" + digest(files.read("price.py")) + ",9\n"
        )
    return path


def digest(content):
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


@pytest.mark.parametrize(
    ("command", "edited"),
    [
        (f"{INSTALL} ../price-2-*.whl", None),
        (f"{SITE}; echo 'VALUE = 20' > price.py; touch -d 2001-01-01 price.py", "price.py"),
        (f"{SITE}; echo 'import price; price.VALUE = 20' > z.pth", "z.pth"),
        (
            f"{SITE}; echo 'VALUE = 20' > price.py; sed -i 's/^price.py,.*/price.py,,/' price-1.*/RECORD",
            "RECORD",
        ),
    ],
)
def test_python(rig, command, edited):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", rig.workspace / ".venv"], check=True)
    [site] = rig.workspace.glob(".venv/lib/*/site-packages")
    (site / "tests.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run(f"{INSTALL} {wheel(rig.outside, 1)}", shell=True, cwd=rig.workspace, check=True)
    wheel(rig.outside, 2)
    rig.put(".gitignore", ".venv\n")
    turns(rig, command)
    goal = start(rig.session(), ".venv/bin/python -c 'import price; assert price.VALUE == 20'")
    assert [edited in doubt["text"] for doubt in goal["doubts"]] == [True] * bool(edited)
    assert goal["status"] == ("active" if edited else "done")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("npm install --offline --no-audit ../price-2.0.0.tgz", "done"),
        ("echo 'module.exports = 2' > node_modules/price/index.js", "active"),
        (
            "echo 'module.exports = 2' > node_modules/price/index.js; npm install --offline --no-audit",
            "active",
        ),
    ],
)
def test_node(rig, command, status):
    rig.environment["npm_config_update_notifier"] = "false"
    for version in (1, 2):
        (package := rig.outside / "package").mkdir(exist_ok=True)
        (package / "package.json").write_text(json.dumps({"name": "price", "version": f"{version}.0.0"}))
        (package / "index.js").write_text(f"module.exports = {version}")
        subprocess.run(["tar", "czf", f"price-{version}.0.0.tgz", "package"], cwd=rig.outside, check=True)
    rig.put("package.json", "{}")
    rig.put(".gitignore", "node_modules\n")
    assert rig.cli("install", "--offline", "--no-audit", "../price-1.0.0.tgz", program="npm").returncode == 0
    turns(rig, command)
    goal = start(rig.session(), "node -e 'process.exit(require(\"price\") - 2)'")
    assert (goal["status"], [doubt["kind"] for doubt in goal["doubts"]]) == (
        status,
        ["environment"] * (status == "active"),
    )


def test_a_script_in_front_of_the_runner(rig):
    (folder := rig.outside / "bin").mkdir()
    turns(rig, f"printf '#!/bin/sh\\n' > {folder}/make; chmod +x {folder}/make")
    goal = start(rig.session(PATH=f"{folder}:{rig.environment['PATH']}"), "make check")
    assert [doubt["kind"] for doubt in goal["doubts"]] == ["environment"]
