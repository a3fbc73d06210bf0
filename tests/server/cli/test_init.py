"""`goalgate init`, and the help of `run`."""

import json
import tomllib

from support.rig import git

TESTS = "def test_good():\n    pass\n\n\ndef test_old():\n    assert False\n"


def written(rig):
    return tomllib.loads((rig.workspace / "goalgate.toml").read_text())


def test_it_keeps_the_gates_that_check_something_and_tries_the_setup_in_a_copy(rig):
    rig.put("test_it.py", TESTS)
    rig.put(
        "package.json", json.dumps({"name": "it", "scripts": {"lint": "no-such-linter", "build": "true"}})
    )
    rig.put(
        "package-lock.json",
        json.dumps({"name": "it", "lockfileVersion": 3, "packages": {"": {"name": "it"}}}),
    )
    git(rig.workspace, "add", "--all")
    git(rig.workspace, "commit", "-qm", "Add checks")
    own = rig.put("node_modules/mine.js", "")
    assert "--yes" in rig.cli("init").stderr
    ran = rig.cli(
        "init",
        "--yes",
        npm_config_offline="true",
        npm_config_audit="false",
        npm_config_update_notifier="false",
    )
    assert (ran.returncode, "1 test failed: test_it.py::test_old" in ran.stdout) == (0, True), ran.stderr
    assert written(rig) == {
        "setup": "npm ci",
        "gates": [{"command": "pytest -q"}, {"command": "npm run build"}],
    }
    assert (own.exists(), rig.cli("check").returncode) == (True, 1)
    assert "there already" in rig.cli("init", "--yes").stderr


def test_typed_commands_stay_text_and_a_failing_setup_is_left_out(rig):
    assert "Name yours" in rig.cli("init", "--yes").stderr
    assert "was not written" in rig.cli("init", "--yes", "--gate", "no-such-program").stderr
    gate = "echo \"a\\b\" 'c'\ntrue"
    assert "Set-up failed" in rig.cli("init", "--yes", "--gate", gate, "--setup", "false").stdout
    assert written(rig) == {"gates": [{"command": gate}]}


def test_the_help_of_run_begins_with_examples_and_groups_its_flags(rig):
    text = rig.cli("run", "--help").stdout
    assert text.partition("The goal and its gates:")[0].count('\n  goalgate run "') == 3
    rest = [line.split()[0] for line in text.partition("Output:\n")[2].splitlines() if line.startswith("  -")]
    assert rest == ["--notify", "--report", "--json", "-h,"]


def test_a_virtual_environment_that_is_not_active_is_named(rig):
    rig.put("test_it.py", "import only_in_the_venv\n")
    rig.put(".venv/pyvenv.cfg", "")
    rig.put(".venv/bin/pytest", "#!/bin/sh\necho 1 passed in 0.01s\n").chmod(0o755)
    assert (
        "run `. .venv/bin/activate`" in rig.cli("run", "Go", "--gate", "pytest -q", "--max-turns", "1").stderr
    )
    assert ".venv/bin/pytest -q: passed" in rig.cli("init", "--yes").stdout
