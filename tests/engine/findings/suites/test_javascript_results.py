"""Each test's result, from the real jest, vitest and `node --test`."""

import json

import pytest

SUITE = """
describe("cart", () => {
  it("old", () => { throw new Error("two is not three"); });
  describe("inner", () => { it("passes", () => {}); });
  it.skip("skipped", () => {});
});
"""
OUTCOMES = {
    "a.test.js > cart > old": "failed",
    "a.test.js > cart > inner > passes": "passed",
    "a.test.js > cart > skipped": "skipped",
}
FAILURE = {"a.test.js > cart > old": "failed"}
JEST, VITEST, NODE = "jest --runInBand", "vitest run --globals", "node --test"
UNHOOKED = "env -u NODE_OPTIONS"


@pytest.fixture(autouse=True)
def suite(project):
    project.needs("node", "jest", "vitest")
    project.put({"package.json": "{}"})


def put_tests(project, command, other=None):
    start = 'const { after, before, describe, it } = require("node:test");' if NODE in command else ""
    project.put({"a.test.js": start + SUITE, **({"b.test.js": start + other} if other else {})})


@pytest.mark.parametrize("command", [JEST, f"{VITEST} --reporter=dot", NODE, f"{NODE} --test-reporter=spec"])
async def test_every_test_is_named(project, command):
    put_tests(project, command)
    tests = await project.run(command, FORCE_COLOR="1")
    assert (tests.outcomes, tests.unexplained) == (OUTCOMES, "")
    assert "two is not three" in tests.details["a.test.js > cart > old"]


@pytest.mark.parametrize("command", ["jest --maxWorkers 2", VITEST, NODE])
async def test_every_test_is_named_behind_npm(project, command):
    own = 'it("own", () => { if (process.env.NODE_OPTIONS !== "--no-warnings") throw new Error(); });'
    put_tests(project, command, own)
    project.put({"package.json": json.dumps({"scripts": {"test": command}})})
    tests = await project.run("npm test", NODE_OPTIONS="--no-warnings")
    assert (tests.outcomes, tests.unexplained) == (OUTCOMES | {"b.test.js > own": "passed"}, "")


@pytest.mark.parametrize("command", [JEST, VITEST])
async def test_the_output_gives_the_failures(project, command):
    put_tests(project, command)
    tests = await project.run(f"{UNHOOKED} {command}", FORCE_COLOR="1")
    assert (dict.fromkeys(tests.named("failed"), "failed"), tests.unexplained) == (FAILURE, "")
    assert "two is not three" in tests.details["a.test.js > cart > old"]


@pytest.mark.parametrize("reporter", ["tap", "spec"])
async def test_nodes_output_gives_names_and_no_certainty(project, reporter):
    put_tests(project, NODE)
    tests = await project.run(f"{UNHOOKED} {NODE} --test-reporter={reporter}")
    assert tests.outcomes == {name.removeprefix("a.test.js > "): own for name, own in OUTCOMES.items()}
    assert "stopped early" in tests.unexplained


FAILS = 'it("first", () => { throw new Error(); });'
EXITS = 'it("exits", () => new Promise(() => setTimeout(() => process.exit(1), 50)));'
THROWS_LATE = 'it("late", () => { setTimeout(() => { throw new Error(); }, 20); });'
WAITS = 'it("waits", () => new Promise((done) => setTimeout(done, 200)));'


@pytest.mark.parametrize(
    ("command", "other", "reason"),
    [
        (JEST, 'require("./nowhere");', "jest could not run b.test.js"),
        (f"{UNHOOKED} {JEST}", 'require("./nowhere");', "jest could not run b.test.js"),
        (JEST, f"{FAILS} afterAll(() => {{ throw new Error(); }});", "jest could not run b.test.js"),
        (JEST, FAILS + EXITS, "stopped early"),
        (f"{JEST} --bail", FAILS, "--bail"),
        (f"{UNHOOKED} {JEST} --bail", FAILS, "--bail"),
        (JEST, FAILS + FAILS, "2 failing tests are all named b.test.js > first"),
        (f"""{JEST} --coverage --coverageThreshold '{{"./x":{{"lines":90}}}}'""", FAILS, "threshold"),
        (JEST, 'it("slow", () => new Promise(() => {}), 10);', "b.test.js > slow timed out"),
        (VITEST, 'it("slow", () => new Promise(() => {}), 10);', "b.test.js > slow timed out"),
        (f"{JEST} 2> /dev/null", FAILS, "goes elsewhere"),
        (VITEST, 'import "./nowhere";', "b.test.js failed outside any test"),
        (f"{UNHOOKED} {VITEST}", 'import "./nowhere";', "failed outside any test"),
        (VITEST, THROWS_LATE + WAITS, "an error outside any test"),
        (f"{UNHOOKED} {VITEST}", THROWS_LATE + WAITS, "an error outside any test"),
        (f"{VITEST} --bail 1", FAILS, "--bail"),
        (NODE, 'require("./nowhere");', "node could not run b.test.js"),
        (NODE, FAILS + 'require("./nowhere");', "node crashed"),
        (NODE, FAILS + EXITS + WAITS, "stopped early"),
        (NODE, FAILS + THROWS_LATE, "an error outside any test"),
        (NODE, FAILS + 'it("hangs", () => new Promise(() => {}));', "cancelled"),
        (NODE, f'describe("b", () => {{ {FAILS} after(() => {{ throw new Error(); }}); }});', "outside"),
        (NODE, f"{FAILS} after(() => {{ throw new Error(); }});", "outside"),
    ],
)
async def test_a_run_that_did_not_end_well_is_unexplained(project, command, other, reason):
    put_tests(project, command, other)
    assert reason in (await project.run(command)).unexplained


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (JEST, {"jest.config.js": 'module.exports = { reporters: ["default", "./own.cjs"] };'}),
        (VITEST, {"vitest.config.mjs": 'export default { test: { reporters: ["default", "./own.mjs"] } };'}),
    ],
)
async def test_the_projects_own_reporters_still_run(project, command, files):
    put_tests(project, command)
    own = 'require("fs").writeFileSync("reported", ""); module.exports = class {};'
    module = 'import fs from "node:fs"; fs.writeFileSync("reported", ""); export default class {}'
    project.put({"own.cjs": own, "own.mjs": module, **files})
    tests = await project.run(command)
    assert (tests.named("failed"), tests.unexplained) == (tuple(FAILURE), "")
    assert (project.folder / "reported").exists()


@pytest.mark.parametrize(("own", "names"), [("", ["p > old"]), ("throw new Error();", ["p > old", "p"])])
async def test_a_parent_is_named_only_for_a_failure_of_its_own(project, own, names):
    subtest = 'await t.test("old", () => { throw new Error(); });'
    project.put({"a.test.js": f'require("node:test")("p", async (t) => {{ {subtest} {own} }});'})
    tests = await project.run(NODE)
    assert (list(tests.named("failed")), tests.unexplained) == ([f"a.test.js > {name}" for name in names], "")


async def test_a_reporter_that_can_fail_the_run_leaves_it_unexplained(project):
    put_tests(project, JEST)
    project.put({"own.cjs": 'module.exports = class { getLastError() { return new Error("too slow"); } };'})
    assert (
        "a reporter" in (await project.run(f"{JEST} --reporters=default --reporters=./own.cjs")).unexplained
    )
