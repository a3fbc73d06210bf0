"""Each test's result, from the real `go test`."""

import re
import subprocess

import pytest

SUITE = """
    package cart

    import "testing"

    func TestOld(t *testing.T) {
        t.Run("bad one", func(t *testing.T) { t.Error("two is not three") })
        t.Run("good", func(t *testing.T) { t.Log("only logged") })
    }
    func TestSkipped(t *testing.T) { t.Skip() }
    func TestPasses(t *testing.T) { t.Parallel() }
"""
OUTCOMES = {
    "shop/cart::TestOld/bad_one": "failed",
    "shop/cart::TestOld/good": "passed",
    "shop/cart::TestSkipped": "skipped",
    "shop/cart::TestPasses": "passed",
    "shop/tax::TestTax": "passed",
}


def tax(code, imports=""):
    return {
        "tax/tax_test.go": f'package tax\nimport ("testing"; {imports})\nfunc TestTax(t *testing.T) {code}'
    }


@pytest.fixture(autouse=True)
def suite(project):
    project.needs("go")
    project.put({"go.mod": "module shop\ngo 1.18\n", "cart/cart_test.go": SUITE, **tax("{}")})


@pytest.mark.parametrize("options", ["", "-v", "-json", "-count=2 -cover"])
async def test_every_test_is_named(project, options):
    tests = await project.run(f"go vet ./... && go test {options} ./...")
    assert (tests.outcomes, tests.unexplained) == (OUTCOMES, "")
    assert "two is not three" in tests.details["shop/cart::TestOld/bad_one"]


async def test_the_output_is_as_it_would_have_been(project):
    command = "go test -count=1 ./..."
    await project.run(command)
    alone = subprocess.run(command.split(), cwd=project.folder, capture_output=True, text=True).stdout
    assert re.sub(r"[\d.]+s", "", project.output) == re.sub(r"[\d.]+s", "", alone)
    assert project.result.tests_run == 4


async def test_quiet_output_gives_the_failures(project):
    tests = await project.run("cd cart && GOFLAGS= go test")
    assert set(tests.outcomes) == {"shop/cart::TestOld/bad_one"}
    assert "whether TestOld failed by itself (add -v)" in tests.unexplained
    project.put(tax("{ t.Fail() }"))
    tests = await project.run("cd tax && GOFLAGS= go test")
    assert (tests.outcomes, tests.unexplained) == ({"shop/tax::TestTax": "failed"}, "")


@pytest.mark.parametrize("code", ['t.Error("own"); SUBTEST', 'SUBTEST; t.Fatal("own")'])
async def test_a_parent_that_fails_by_itself_is_named(project, code):
    subtest = 't.Run("old", func(t *testing.T) { t.Error("old") })'
    project.put(tax(f"{{ {code.replace('SUBTEST', subtest)} }}"))
    tests = await project.run("go test ./tax")
    assert set(tests.named("failed")) == {"shop/tax::TestTax", "shop/tax::TestTax/old"}


async def test_stored_flags_are_kept(project):
    project.put({"stored": "GOFLAGS=-run=TestTax\n"})
    tests = await project.run("go test ./...", GOENV=str(project.folder / "stored"))
    assert tests.outcomes == {"shop/tax::TestTax": "passed"}


@pytest.mark.parametrize("start", ["", "GOFLAGS= "])
@pytest.mark.parametrize(
    ("options", "files", "reason"),
    [
        ("-failfast", {}, "leave out -failfast"),
        ("", tax("{ missing() }"), "did not build"),
        ("", {"lib/lib.go": "package lib\nvar a = missing"}, "did not build"),
        ("", tax('{ panic("no") }'), "shop/tax crashed"),
        ("", tax("{ os.Exit(1) }", '"os"'), "shop/tax crashed"),
        ("", tax("{}\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(1) }", '"os"'), "shop/tax"),
    ],
)
async def test_a_run_that_did_not_end_well_is_unexplained(project, start, options, files, reason):
    project.put(files)
    assert reason in (await project.run(f"{start}go test {options} ./...")).unexplained


async def test_a_failure_after_an_unfinished_line_is_named(project):
    project.put(tax('{ print("no line end"); t.Fail() }'))
    assert (await project.run("go test ./tax")).outcomes == {"shop/tax::TestTax": "failed"}
