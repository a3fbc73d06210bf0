"""Each test's result, from the real Maven, with the plugins that Debian packages."""

import tomllib
from pathlib import Path

import pytest

from support.recordings import FIXTURES

REPOSITORY = Path("/usr/share/maven-repo")
FILES = tomllib.loads((FIXTURES / "projects/java.toml").read_text())
OUTCOMES = {
    "shop.CartTest.adds": "failed",
    "shop.CartTest.takesFirst": "failed",
    "shop.CartTest.passes": "passed",
}
STALE = '<testsuite><testcase classname="shop.Gone" name="old"><failure/></testcase></testsuite>'
PARENT = """
    <project>
      <modelVersion>4.0.0</modelVersion><packaging>pom</packaging>
      <groupId>shop</groupId><artifactId>all</artifactId><version>1</version>
      <modules><module>first</module><module>second</module></modules>
    </project>
"""


@pytest.fixture
def mvn(project, tmp_path):
    project.needs("mvn")
    if not (REPOSITORY / "org/apache/maven/plugins/maven-surefire-plugin/2.22.3").exists():
        project.lacks("libsurefire-java")
    project.environment["MAVEN_OPTS"] = "-XX:TieredStopAtLevel=1"
    return f"mvn --offline -Dmaven.repo.local={REPOSITORY}"


async def test_every_test_of_this_run_is_named(project, mvn):
    project.put({**FILES, "target/surefire-reports/TEST-shop.Gone.xml": STALE})
    tests = await project.run(f"{mvn} -q test")
    assert (tests.outcomes, tests.unexplained) == (OUTCOMES, "")
    assert "expected:<3> but was:<2>" in tests.details["shop.CartTest.adds"]
    assert "skipped what comes after the tests" in (await project.run(f"{mvn} test test-compile")).unexplained


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("@org.junit.Test public void exits() { System.exit(1); }", "crashed"),
        (
            "@org.junit.BeforeClass public static void no() { throw new Error(); } "
            "@org.junit.Test public void a() {}",
            "outside any test",
        ),
    ],
)
async def test_a_run_that_did_not_end_well_is_unexplained(project, mvn, code, reason):
    project.put(
        {**FILES, "src/test/java/shop/TaxTest.java": f"package shop; public class TaxTest {{ {code} }}"}
    )
    assert reason in (await project.run(f"{mvn} -Dsurefire.runOrder=alphabetical test")).unexplained


async def test_skipped_modules_are_unexplained(project, mvn):
    second = FILES["pom.xml"].replace("<artifactId>shop<", "<artifactId>second<")
    project.put({f"first/{name}": text for name, text in FILES.items()})
    project.put({"pom.xml": PARENT, "second/pom.xml": second})
    assert "add --fail-at-end" in (await project.run(f"{mvn} test")).unexplained
    tests = await project.run(f"{mvn} --fail-at-end test")
    assert (tests.outcomes, tests.unexplained) == (OUTCOMES, "")


async def test_a_step_from_a_parent_outside_the_workspace_is_seen(project, mvn):
    inherited = "<parent><groupId>shop</groupId><artifactId>all</artifactId><version>1</version></parent>"
    project.put(
        {**FILES, "pom.xml": FILES["pom.xml"].replace("<modelVersion>", f"{inherited}<modelVersion>")}
    )
    modules = "<modules><module>first</module><module>second</module></modules>"
    project.put({"../pom.xml": PARENT.replace(modules, "")})
    assert (await project.run(f"{mvn} test")).unexplained == ""
    step = "<executions><execution><id>more</id><phase>test</phase></execution></executions>"
    plugin = f"<plugin><artifactId>maven-resources-plugin</artifactId>{step}</plugin>"
    project.put({"../pom.xml": PARENT.replace(modules, f"<build><plugins>{plugin}</plugins></build>")})
    assert "adds steps to the test phase" in (await project.run(f"{mvn} test")).unexplained
