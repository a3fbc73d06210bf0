"""A gate is explained only if its test runner is its last step. The runner here is the real unittest."""

import json

import pytest

RUN = "python -m unittest"
SUITE = """
    import unittest

    class Cart(unittest.TestCase):
        def test_old(self):
            self.fail()

        def test_new(self): ...
"""
GREEN = f"{RUN} -k new"


def makefile(text):
    return {"Makefile": text.replace("RUN", RUN)}


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def script(text):
    return {"run.sh": f"#!/bin/bash\n{text}\n"}


@pytest.fixture(autouse=True)
def suite(project):
    project.needs("make", "npm")
    project.put({"test_a.py": SUITE, "sub/test_a.py": SUITE, "generate.py": "print('made')"})


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (f"cd sub && {RUN}", {}),
        (f"ruff --version && mkdir -p build && A=1 timeout 60 {RUN} 2>&1", {}),
        (f"{GREEN} && {RUN}", {}),
        (f"false; (cd sub; env A=1 {RUN}) || exit $?", {}),
        (f"set -o pipefail; {RUN} | tee /dev/null", {}),
        (f"bash -ec 'true; {RUN}'", {}),
        ("make", makefile("test: build\n\t@RUN\nbuild:\n\techo built\nlint:\n\tfalse\n")),
        ("make -j2 test", makefile("test: build\n\tcd sub && \\\n\tRUN\nbuild: ; true\n")),
        ("make check", makefile("check: lint test\nlint:\n\ttrue\ntest:\n\t$(MAKE) -s inner\ninner:\n\tRUN")),
        ("make test", makefile("PY := $(shell which python)\nM ?= unittest\ntest:\n\t$(PY) -m $(M) $(ARGS)")),
        ("make", makefile("test: build\n\tRUN\nbuild:\n\t$(shell which true) built\n")),
        ("make -C sub", {"sub/Makefile": "include rules.mk", "sub/rules.mk": f"test:\n\t{RUN}"}),
        ("npm test", package(pretest="true", test=f"true && {RUN}")),
        ("npm run -s check -- -v", package(check="npm run unit --", unit=RUN)),
        ("./run.sh", script(f'set -euo pipefail\ncd "$(dirname "$0")/sub"\nexec {RUN} "$@"')),
        ("bash run.sh", script(f"trap 'rm -f a' EXIT\nif [ -f a ]; then echo a; fi\n{RUN}\n# The end.")),
    ],
)
async def test_earlier_steps_that_succeeded_leave_it_explained(project, command, files):
    project.put(files)
    tests = await project.run(command)
    assert (tests.named("failed"), tests.unexplained) == (("test_a.Cart.test_old",), "")


@pytest.mark.parametrize(
    ("command", "files", "reason"),
    [
        (f"{RUN} && ruff check .", {}, "`ruff check .` comes after the tests (make that a gate of its own)"),
        (f"{RUN}; false", {}, "`false` comes after"),
        (f"{RUN}; exit 1", {}, "`exit 1` comes after"),
        (f"{RUN} 2>&1 | grep OK", {}, "`grep OK` comes after"),
        (f"{RUN} && {GREEN}", {}, f"whether `{GREEN}` ran"),
        (f"{RUN}; false && {GREEN}", {}, f"whether `{GREEN}` ran"),
        (f"{RUN} && pytest", {}, "whether `pytest` ran"),
        (f"set -e; for k in new old; do {RUN} -k $k; done; {GREEN}", {}, "not known what `for"),
        (f"out=$({RUN}) && {GREEN}", {}, "not known what"),
        (f"echo $({RUN}) && false && {GREEN}", {}, "not known what"),
        (f"trap 'false || exit 1' EXIT; {RUN}", {}, "not known what `trap"),
        (
            f"python ci.py && {GREEN}",
            {"ci.py": f"import os; exit(bool(os.system('{RUN}')))"},
            "`python ci.py`",
        ),
        (
            f"python ci.py && {GREEN}",
            {"ci.py": "import steps", "steps.py": f"import os; exit(bool(os.system('{RUN}')))"},
            "`python ci.py`",
        ),
        (f"echo . sub | xargs -n 1 {RUN} discover", {}, "not known what `xargs"),
        ("make", makefile("test:\n\tRUN\n\truff check .\n"), "`ruff check .` comes after"),
        ("make", makefile("all: test lint\ntest:\n\tRUN\nlint:\n\truff check\n"), "`ruff check` comes after"),
        ("make", makefile("all: test\n\techo done\ntest:\n\tRUN\n"), "`echo done` comes after"),
        ("make", makefile("all: test a.o\ntest:\n\tRUN\n"), "`a.o` comes after"),
        ("make test lint", makefile("test:\n\tRUN\nlint:\n\truff check\n"), "`ruff check` comes after"),
        ("make", makefile(f"all: a.t z\n%.t:\n\tRUN\nz:\n\t{GREEN}\n"), "its exit code is not"),
        ("make -k", makefile("all: lint test\ntest:\n\tRUN\nlint:\n\tfalse\n"), "its exit code is not"),
        ("make -j2", makefile("all: lint test\ntest:\n\tRUN\nlint:\n\ttrue\n"), "in parallel"),
        ("make", makefile("test:\n\tRUN\nifndef A\n\tfalse\nendif\n"), "not known what `make`"),
        ("make", makefile("ifndef A\nB = && false\nendif\ntest:\n\tRUN $(B)\n"), "not known what `make`"),
        ("make", makefile("B = && false\ntest:\n\tRUN $(strip $(B))\n"), "not known what `make`"),
        ("make", makefile("test::\n\tRUN\ntest::\n\tfalse\n"), "not known what `make`"),
        ("make", makefile("define B\nRUN\nfalse\nendef\ntest:\n\t$(B)\n"), "not known what `make`"),
        ("npm test", package(test=f"{RUN} && eslint ."), "`eslint .` comes after"),
        ("npm test", package(test=RUN, posttest="eslint ."), "`eslint .` comes after"),
        ("./run.sh", script(f"set -e\n{RUN}\nruff check ."), "`ruff check .` comes after"),
        ("./run.sh && false", script(RUN), "`false` comes after"),
        ("./run.sh", script(f"true() {{ {RUN}; }}\ntrue && {GREEN}"), "not known what"),
    ],
)
async def test_a_step_that_may_have_failed_or_not_run_is_unexplained(project, command, files, reason):
    project.put(files)
    tests = await project.run(command)
    assert (project.result.status, tests.named("failed")) == ("failed", ("test_a.Cart.test_old",))
    assert reason in tests.unexplained


async def test_two_failures_of_one_name_are_unexplained(project):
    tests = await project.run(f"{RUN}; cd sub; {RUN}")
    assert tests.unexplained == "2 failing tests are all named test_a.Cart.test_old"


async def test_a_gate_with_no_runner_keeps_its_environment(project):
    tests = await project.run("env | grep -E '^(PYTHONPATH|NODE_OPTIONS|GOALGATE_REPORTS)=.*(hooks|tests-)'")
    assert (project.output, tests.outcomes, tests.unexplained) == ("", {}, "its output names no failing test")
