"""The Goals view, and a morning's review."""

import re
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from editors.invoice import FIX
from goalgate.server.demo.replies import Say, call
from support.goals import Goals
from support.rig import DONE, Hold, eventually, verdict, write


@pytest.fixture
def rig(invoice):
    return invoice


@pytest.fixture
def goals(rig):
    goals = Goals(rig)
    goals.commit({"cost": "100\n", "README.md": "# Invoices\n"})
    goals.git("add", "--all")
    goals.git("commit", "-qm", "Add invoices")
    return goals


def act(vscode, name, title):
    row = vscode.tree_item(name)

    def is_clicked():  # a row's buttons show only under the mouse, and the row moves when its state changes
        with suppress(PlaywrightTimeout):
            row.hover()
            row.get_by_label(title).click(timeout=5000)
            return True

    eventually(is_clicked)


def test_a_goal_is_queued_run_answered_landed_and_dropped_from_the_view(rig, goals, vscode):
    text = goals.play("fix", hold := Hold(call("ask", question="Percent or <b>cents</b>?")), FIX)
    vscode.start(GOALGATE_MODE="ask")
    vscode.palette("Goalgate: Queue a Goal…")
    vscode.enter("Set Goal", text)
    expect(vscode.rows).to_contain_text(
        ["Add to the Queue", text, "pytest -q", "In a worktree, later", "20 turns", "1"]
    )
    vscode.enter("Start the Goal")
    vscode.enter("Nobody is there to approve")
    name = "work-on-fix"
    expect(vscode.tree_item("Queued")).to_be_visible()
    vscode.page.locator(".pane-header", has_text="Goals").hover()
    vscode.page.get_by_role("button", name="Run the Queue").click()
    expect(vscode.tree_item("Running")).to_be_visible()
    hold.release()
    expect(vscode.tree_item(name)).to_contain_text("Percent or <b>cents</b>?")
    expect(vscode.tree_item("Needs you")).to_be_visible()
    act(vscode, name, "Answer or Ask for a Change…")
    vscode.enter("Answer", "Percent")
    expect(vscode.tree_item("Done")).to_be_visible()
    with vscode.page.context.expect_page() as opened:
        vscode.tree_item(name).click()
        vscode.pick("Open Worktree")
    assert goals.folder(name).parent.name in opened.value.url
    opened.value.close()
    act(vscode, name, "Land on Your Branch")
    expect(vscode.tree_item("Landed")).to_be_visible()
    assert "amount - amount" in (rig.workspace / "invoice.py").read_text()
    vscode.palette("Goalgate: Drop a Goal…")
    vscode.pick(name)
    expect(vscode.page.get_by_role("treeitem")).to_have_count(0)


def test_a_review_shows_doubts_at_their_lines_and_sends_comments_back(rig, goals, vscode):
    rounding = call(
        "edit",
        path="invoice.py",
        old="amount * percent // 100",
        new="amount - round(amount * percent / 100, -2)",
    )
    edit = call("shell", command="sed -i 's/== 850/== 800/' test_invoice.py")
    excusing = verdict("done", excused={"W1": "The goal asks for whole dollars."})
    text = "Round discounts to whole dollars"
    rig.model.play(
        text,
        [rounding, edit, Say("Rounded."), write("README.md", "Discounts are rounded.\n"), Say("Noted.")],
        [excusing, DONE, DONE],
    )
    assert (
        rig.cli("run", text, "--worktree", "--name", "rounding", "--gate", "pytest -q", "--strict").returncode
        == 1
    )
    goals.finish("readme", {"README.md": "# Invoices\n\nTotals in cents.\n"})
    goals.cli("add", "Export invoices as CSV", "--name", "export")
    vscode.start({"workbench.colorTheme": "Default Dark Modern", "diffEditor.renderSideBySide": False})
    vscode.palette("Goalgate: Focus on Goals View")
    expect(vscode.tree_item("rounding")).to_contain_text("1 doubt")
    act(vscode, "rounding", "Review Changes")
    expect(vscode.diff).to_contain_text(re.compile(r"round\(amount"))
    doubt = vscode.diff.locator(".review-widget", has_text="Doubt W1")
    expect(doubt).to_contain_text(re.compile(r"The\sjudge\swould\sexcuse\sit"))
    vscode.page.locator(".pane-header", has_text="Session").click()
    vscode.widen_sidebar(340)
    vscode.screenshot("review")
    doubt.get_by_label("Accept This Doubt").click()
    expect(vscode.tree_item("rounding")).to_contain_text("1 doubt excused")
    eventually(lambda: goals.all()["rounding"]["status"] == "done")

    vscode.diff.locator(".editor.modified .view-line", has_text="round(amount").first.click()
    vscode.diff.locator(".editor.modified .comment-range-glyph.line-hover").last.click()
    vscode.page.get_by_role("button", name="Send to the Worker").wait_for()
    vscode.page.keyboard.type("Say so in the README")
    vscode.page.get_by_role("button", name="Send to the Worker").click()
    expect(vscode.diff).to_contain_text("sent to the worker")
    eventually(lambda: (goal := goals.all()["rounding"])["turns"] == 2 and goal["status"] == "done")
    told = [message["content"] for message in rig.requests()[-1]["messages"] if message["role"] == "user"][-1]
    expect(vscode.tree_item("rounding")).to_contain_text("+3")
    act(vscode, "rounding", "Land on Your Branch")
    expect(vscode.dialog).to_contain_text("rounding has changed since you reviewed it")
    assert re.match(r"A review comment on invoice.py:9:\n> .*round\(amount.*\n\nSay so in the README", told)


def test_attempts_are_compared_and_chosen_and_a_plot_follows_its_goal(rig, goals, vscode):
    for model, word in (("model-alpha", "short"), ("model-beta", "much\nlonger")):
        rig.model.play(model, [write("answer", f"{word}\n"), Say("Written.")], [])
    rig.model.judge += [DONE, DONE, Say("Either.")]
    flags = ("--attempt-model", "openai/model-alpha", "--attempt-model", "openai/model-beta")
    assert rig.cli("run", "Answer", "--name", "pick", *flags).returncode == 0
    steps = [
        write("cost", "80\n"),
        Say("<i>One</i>."),
        write("cost", "90\n"),
        Say("Two."),
        hold := Hold(write("cost", "40\n")),
    ]
    goals.add("cheap", *steps, options=["--metric", "cat cost", "--minimize", "--target", "50%"])
    vscode.start()
    vscode.palette("Goalgate: Compare Attempts…")
    vscode.pick("pick.2")
    expect(vscode.diff).to_contain_text(re.compile("short.*longer", re.DOTALL))
    vscode.palette("Goalgate: Focus on Goals View")
    vscode.page.locator(".pane-header", has_text="Session").click()
    expect(vscode.tree_item("pick.1")).to_contain_text("chosen")
    act(vscode, "pick.2", "Choose an Attempt")
    expect(vscode.tree_item("pick.2")).to_contain_text("chosen")
    assert goals.git("show", "goalgate/pick:answer") == "much\nlonger"

    act(vscode, "cheap", "Run This Goal")
    hold.reached()
    act(vscode, "cheap", "Show the Metric's Plot")
    expect(vscode.panel.locator("circle.discarded")).to_have_count(1)
    expect(vscode.panel.locator("table")).to_contain_text("<i>One</i>.")
    hold.release()
    expect(vscode.panel.locator("circle.kept")).to_have_count(3)
    vscode.screenshot("plot")
