"""The manual's examples, run as they stand. tests/test_guides.py follows the walk-throughs."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from goalgate.engine.config.project_file import ProjectFile
from goalgate.engine.config.settings import Settings
from goalgate.protocol.slash import parse_slash
from goalgate.server.demo.replies import Say
from support.rig import DONE, git, verdict, write

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, pages=PAGES):
    pattern = rf"^```{language}\n(.*?)^```"
    found = [block for page in pages for block in re.findall(pattern, page.read_text(), re.M | re.S)]
    assert found
    return found


def commands(page):
    """`chat` needs a terminal, and has tests of its own."""
    if page.parent.name == "guides" or page == ROOT / "README.md":
        return []
    lines = (
        "".join(re.findall(r"^```sh\n(?!#!)(.*?)^```", page.read_text(), re.M | re.S))
        .replace("\\\n", "")
        .splitlines()
    )
    return [line for line in lines if re.match("goalgate (?!chat)", line)]


@pytest.fixture
def project(own_rig):
    """Its tests are red until the worker's first turn."""
    rig = own_rig
    rig.put(
        "tests/test_it.py",
        "from pathlib import Path\n\n\ndef test_it():\n    assert Path('mended').exists()\n",
    )
    rig.put("Makefile", "test:\n\tpytest -q\n")
    rig.put("goal.md", "Make the tests pass")
    rig.put(".gitignore", "__pycache__\n")
    rig.configure('[models."openai/scripted"]\ninput_price = 1\noutput_price = 1')
    rig.store_secrets()
    rig.model.worker += [write("mended", ""), *[Say("Mended.")] * 9]
    rig.model.judge += [DONE] * 9
    return rig


def play_in_worktrees(rig, line):
    """Each worker mends its own worktree. The models that the line names are all the scripted one."""

    def work():
        is_mended = rig.model.asking().body["messages"][-1]["role"] == "tool"
        return Say("Mended.") if is_mended else write("mended", "")

    rig.put(
        "bench.py", "import os\n\nprint('METRIC seconds=%s' % (0.8 if os.path.exists('mended') else 1.25))\n"
    )
    rig.model.worker.extendleft([work] * 6)
    return re.sub(r'--attempt-model ("[^"]*"|\S+)', "--attempt-model openai/scripted", line)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_command_lines_succeed(project, page):
    for line in commands(page):
        if "--attempt" in line or "--metric" in line:
            line = play_in_worktrees(project, line)
        if re.search("goals add|--worktree|--attempt|--metric", line):
            git(project.workspace, "add", "--all")
            git(project.workspace, "commit", "--quiet", "--allow-empty", "-m", "Work so far")
        if "--resume" in line:
            project.model.judge.appendleft(verdict("continue"))
            assert project.cli("run", "Go on", "--max-turns", "1").returncode == 1
        if "doctor" in line:
            project.model.worker.extendleft([write("probe", "")])
        result = project.cli("-c", line, program="bash")
        assert result.returncode == 0, line + result.stdout + result.stderr


@pytest.mark.parametrize(("language", "program"), [("sh", "sh"), ("python", "python")])
def test_the_headless_scripts_reach_done(project, language, program):
    [script] = blocks(language, [ROOT / "docs/guides/scripting.md"])
    result = project.cli("-c", script, program=program)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "done")
    assert (project.workspace / "mended").exists()


def test_the_ci_recipe_annotates_and_leaves_a_patch(project):
    [workflow] = map(yaml.safe_load, blocks("yaml", [ROOT / "docs/guides/scripting.md"]))
    _, *steps = [step["run"] for step in workflow["jobs"]["mend"]["steps"] if "run" in step]
    runner = {"GITHUB_STEP_SUMMARY": str(project.outside / "summary"), "RUNNER_TEMP": str(project.outside)}
    checked, mended, _ = (project.cli("-ec", step, program="bash", **runner) for step in steps)
    assert (checked.returncode, "::error file=tests/test_it.py,line=5" in checked.stdout) == (1, True)
    assert (mended.returncode, "Make the tests pass" in (project.outside / "summary").read_text()) == (
        0,
        True,
    )
    assert "b/mended" in (project.outside / "mend.patch").read_text()


def test_the_recipes_for_verify_stop_a_weakened_test(project):
    git(project.workspace, "add", "--all")
    git(project.workspace, "commit", "--quiet", "-m", "A failing test")
    git(project.workspace, "update-ref", "refs/remotes/origin/main", "HEAD")
    project.put("tests/test_it.py", "def test_it():\n    pass\n")
    guide, summary = [ROOT / "docs/guides/pull-request.md"], project.outside / "summary"
    page = [ROOT / "docs/reference/verify.md"]
    step = yaml.safe_load(*blocks("yaml", guide))["jobs"]["verify"]["steps"][-1]["run"]
    ran = project.cli("-ec", step, program="bash", GITHUB_BASE_REF="main", GITHUB_STEP_SUMMARY=str(summary))
    assert (ran.returncode, "Not verified" in summary.read_text()) == (1, True)
    hook = json.loads(*blocks("json", page))["hooks"]["Stop"][0]["hooks"][0]["command"]
    held = project.cli("-c", hook, program="sh")
    assert (held.returncode, "test_it" in held.stderr) == (2, True)
    git(project.workspace, "checkout", ".")
    project.put("mended", "")
    assert project.cli("-c", hook, program="sh").returncode == 0


def test_bash_completes_commands_and_options(rig):
    complete = (
        'eval "$(goalgate completion bash)"; COMP_WORDS=(goalgate {}); COMP_CWORD={}; '
        '_goalgate_completion goalgate; echo "${{COMPREPLY[@]}}"'
    )
    assert rig.cli("-c", complete.format("cron re", 2), program="bash").stdout == "remove resume review\n"
    assert rig.cli("-c", complete.format("run --prot", 2), program="bash").stdout == "--protect\n"


def test_the_settings_and_slash_commands_are_valid():
    ours = [page for page in PAGES if page.name != "editors.md"]
    for table in map(tomllib.loads, blocks("toml", ours)):
        (ProjectFile if table.keys() & {"gates", "protect", "setup"} else Settings).model_validate(table)
    assert all(map(json.loads, blocks("json")))
    assert all(map(parse_slash, re.findall("^/.*", "".join(blocks("text")), re.M)))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), (page.name, name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in slugs, (page.name, name, anchor)


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = {docs / name for name in re.findall(r"\]\(([^)#]+)", (docs / "README.md").read_text())}
    assert listed == set(docs.glob("**/*.md")) - {docs / "README.md"}
