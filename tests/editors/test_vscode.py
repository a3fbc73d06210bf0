import os
import re
import shutil
import sys

import pytest
from playwright.sync_api import expect

from editors.invoice import CODE, FIX
from goalgate.server.demo.replies import Say, call
from support.client import GOALGATE
from support.jobs import release, start
from support.rig import DONE, Hold, verdict


@pytest.fixture
def rig(invoice):
    return invoice


def test_a_goal_from_the_palette_through_a_reload_to_done(rig, vscode):
    rig.model.worker += [
        call("read", path="invoice.py"),
        Say("`subtotal` looks right to me.", reasoning="The sum of the lines is <b>plain</b>."),
        hold := Hold(
            Say("The gate shows that `discounted` returns the **discount**, not the price.", FIX.calls)
        ),
        Say("Fixed."),
    ]
    rig.model.judge += [verdict("done", "The discount is now subtracted, and no test changed.")]
    vscode.start({"workbench.colorTheme": "Default Dark Modern"}, GOALGATE_MODE="ask")
    vscode.quick_open("test_invoice.py", "test_invoice.py")
    vscode.palette("Goalgate: Set Goal…")
    vscode.enter("Set Goal", "Make the invoice tests pass")
    expect(vscode.page.locator(".quick-input-list")).to_contain_text("pytest -q")
    vscode.enter("Start the Goal")
    vscode.palette("Problems: Focus on Problems View")
    expect(vscode.problems).to_contain_text(re.compile(r"test_discount: assert 150 == 850.*Ln 9, Col 5"))

    hold.reached()
    thought = vscode.sidebar.locator("details.thought")
    expect(thought.locator("summary")).to_have_text("Thinking")
    expect(thought.locator("div")).to_be_hidden()
    thought.locator("summary").click()
    expect(thought.locator("div")).to_have_text("The sum of the lines is <b>plain</b>.")
    vscode.reload()
    hold.release()
    expect(vscode.status).to_contain_text("Needs approval")
    expect(vscode.sidebar.locator(".approval .added")).to_contain_text("amount - amount")
    expect(vscode.sidebar.locator(".header")).to_contain_text("Turn 2 of 20")
    expect(vscode.problems).to_contain_text("Ln 9, Col 5")
    vscode.page.wait_for_selector(".squiggly-error")
    vscode.widen_sidebar()
    vscode.screenshot("dark")
    vscode.palette("Preferences: Toggle between Light/Dark Themes")
    vscode.sidebar.locator("body.vscode-light").wait_for()
    vscode.page.mouse.move(20, 550)  # or a tooltip is in the picture
    vscode.screenshot("light")
    assert (rig.workspace / "invoice.py").read_text() == CODE

    vscode.palette("Goalgate: Approve")
    expect(vscode.toasts).to_contain_text("Goal done. The discount is now subtracted")
    expect(vscode.problems).to_contain_text("No problems have been detected")
    expect(vscode.status).to_contain_text("Done · 1/1 gates")
    rig.put("later.py", "")
    expect(vscode.status).to_contain_text("Done, but stale · 0/1 gates")
    expect(vscode.page.locator(".notification-toast", has_text="Goal done")).to_have_count(0)
    assert len(rig.connect().call("session/list")["sessions"]) == 1
    vscode.screenshot("stale")


def test_a_quick_fix_edits_and_saves_an_unsaved_file(rig, vscode):
    rig.model.worker += [FIX, Say("Fixed.")]
    rig.model.judge += [DONE]
    rig.cli(
        "check", "--gate", "grep -q 'amount - amount' invoice.py || { echo invoice.py:9: too cheap; false; }"
    )
    vscode.start()
    vscode.quick_open("invoice.py:1", "invoice.py")
    vscode.page.wait_for_selector(".squiggly-error")
    vscode.page.keyboard.type("# 1\n")
    vscode.palette("Problems: Focus on Problems View")
    expect(vscode.problems).to_contain_text("Ln 10, Col 5")

    vscode.problems.get_by_text("too cheap").first.dblclick()
    vscode.palette("Quick Fix...")
    vscode.page.locator(".action-widget").get_by_text("Fix this with Goalgate").wait_for()
    vscode.page.keyboard.press("Enter")
    expect(vscode.status).to_contain_text("Done")
    assert (rig.workspace / "invoice.py").read_text() == "# 1\n" + CODE.replace(
        "amount * p", "amount - amount * p"
    )


def test_the_sidebar_from_the_keyboard_with_hostile_text_and_a_lost_server(rig, vscode):
    markup = '<img src=x onerror="document.body.remove()"> [run](command:workbench.action.closeWindow) ![i](http://x/i)'
    rig.model.worker += [
        call("shell", command="echo '<b>bold</b>'"),
        Say(f"{markup}\n\n- **one** & `<two>`"),
        Hold(),
    ]
    vscode.start(GOALGATE_MODE="ask")
    vscode.palette("Goalgate: New Session")
    message, log, keys = (
        vscode.sidebar.get_by_label("Message"),
        vscode.sidebar.get_by_role("log"),
        vscode.page.keyboard,
    )
    expect(message).to_be_focused()
    keys.type("/goal ga")
    expect(vscode.sidebar.get_by_role("option")).to_have_count(5)
    vscode.screenshot("completions")
    keys.press("Tab")
    keys.type("false\n")
    expect(vscode.sidebar.locator(".gate")).to_contain_text("false")
    keys.type("/gaol Typo\n")
    expect(vscode.toasts).to_contain_text("Did you mean /goal?")
    expect(message).to_have_value("/gaol Typo")

    message.fill("<i>Hello</i>")
    keys.press("Enter")
    vscode.sidebar.get_by_role("button", name="Approve").wait_for()
    for key in ["Shift+Tab"] * 3 + ["Enter"]:
        keys.press(key)
    expect(log.locator("li")).to_have_text("one & <two>")
    expect(log).to_contain_text('<img src=x onerror="document.body.remove()">')
    expect(log.locator("img, a, b, i")).to_have_count(0)
    policy = vscode.sidebar.locator("meta[http-equiv]").get_attribute("content")
    assert (policy.startswith("default-src 'none'"), "unsafe" in policy) == (True, False)

    message.fill("/goal Keep going")
    message.press("Enter")
    expect(vscode.status).to_contain_text("Working")
    expect(log).to_contain_text("Turn 1")
    rig.crash_server()
    expect(vscode.status).to_contain_text("Paused")
    expect(log).to_contain_text("<i>Hello</i>")
    expect(vscode.sidebar.get_by_role("button", name="Resume")).to_be_visible()
    expect(vscode.sidebar.locator(".header")).to_contain_text("The server stopped")
    expect(vscode.toasts).not_to_contain_text("disposed")


def test_the_first_run_finds_the_program_a_model_and_the_python_environment(rig, vscode):
    rig.model.worker += [call("shell", command="command -v python"), Say("Hello.")]
    python = rig.outside / "environment/bin/python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    path = os.pathsep.join({os.path.dirname(shutil.which("git")), "/usr/bin", "/bin"})
    vscode.start(
        {"python.defaultInterpreterPath": str(python)}, PATH=path, GOALGATE_MODEL="", OPENAI_API_KEY=""
    )
    expect(vscode.status).to_contain_text("Not connected")
    vscode.palette("Goalgate: Set Goal…")
    expect(vscode.toasts).to_contain_text("pipx install")

    (rig.outside / ".local/bin").mkdir(parents=True)
    (rig.outside / ".local/bin/goalgate").symlink_to(GOALGATE)
    vscode.palette("Goalgate: Send Message…")
    vscode.enter("Send Message", "Hi")
    vscode.pick("OpenAI")
    vscode.page.get_by_text("Its name").wait_for()
    vscode.enter("Select Model", "chosen")
    vscode.page.get_by_text("secret storage").wait_for()
    vscode.enter("Select Model", "the-secret-key")
    expect(vscode.sidebar.get_by_role("log")).to_contain_text("Hello.")
    sent = rig.model.received[-1]
    assert (sent.body["model"], sent.headers["authorization"]) == ("chosen", "Bearer the-secret-key")
    assert rig.last_told().startswith(str(python))
    assert "the-secret-key" not in (rig.outside / "vscode/user/User/settings.json").read_text()


def test_nothing_starts_until_the_workspace_and_its_gates_are_trusted(rig, vscode):
    rig.put("goalgate.toml", f"[[gates]]\ncommand = '{rig.counting('echo no database; false')}'\n")
    vscode.start({"security.workspace.trust.startupPrompt": "always"}, trust_all=False)
    trust = vscode.page.get_by_role("button", name="Yes, I trust the authors")
    trust.wait_for()
    assert (vscode.status.count(), rig.server_pid()) == (0, None)
    trust.click()
    vscode.palette("Goalgate: Run Gates")
    expect(vscode.page.locator(".monaco-dialog-box")).to_contain_text("echo no database")
    assert rig.runs() == 0
    vscode.page.get_by_role("button", name="Trust", exact=True).click()
    vscode.palette("Problems: Focus on Problems View")
    expect(vscode.problems).to_contain_text("failed (exit code 1). no database")
    vscode.palette("Goalgate: Show Gate Output")
    expect(vscode.page.locator(".view-lines")).to_contain_text(re.compile(r"no\sdatabase"))


def test_the_sidebar_shows_the_heartbeat_and_the_jobs(rig, vscode):
    rig.model.worker += [start(rig, "build", "docs"), Say("Both are running."), Say("The build is done.")]
    vscode.start()
    vscode.palette("Goalgate: Set Heartbeat…")
    vscode.enter("How Often", "30 min")
    vscode.enter("What Should It Do", "Report progress")
    vscode.palette("Goalgate: Send Message…")
    vscode.enter("Send Message", "Build everything")
    card, log = vscode.sidebar.locator(".goal"), vscode.sidebar.locator(".conversation")
    expect(card).to_contain_text(
        re.compile(r"Report progressEvery 30m · next at.*p1 · running.*p2 · running")
    )
    expect(log).to_contain_text("Both are running.")
    release(rig, "build")
    expect(log).to_contain_text(re.compile(r"exit 0.*Job results.*The build is done\.", re.DOTALL))
    vscode.details()
    vscode.screenshot("background")
    card.get_by_role("button", name="Kill p2").press("Enter")
    expect(card).not_to_contain_text("p2")


def test_the_timeline_with_its_diffs_rewind_budget_and_report(rig, vscode):
    rig.model.worker += [
        call("shell", command="sed -i s/850/150/ test_invoice.py"),
        Say("The tests pass."),
        hold := Hold(call("restore", path="test_invoice.py")),
        FIX,
        Say("Fixed."),
    ]
    rig.model.judge += [verdict("done", "The discount is subtracted.", evidence={"G": "invoice.py, line 9"})]
    vscode.start()
    vscode.palette("Goalgate: Protect Files…")
    vscode.enter("Protect Files", "test_*.py")
    vscode.palette("Goalgate: Set Goal…")
    vscode.enter("Set Goal", "Make the invoice tests pass")
    vscode.pick("Budget")
    vscode.pick("In and out")
    vscode.enter("Budget", "20k")
    expect(vscode.rows.last).to_contain_text("20 turns, 20k tokens")
    vscode.screenshot("set-goal")
    vscode.enter("Start the Goal")
    expect(vscode.details().locator(".tampered")).to_contain_text("test_invoice.py")
    vscode.palette("Problems: Focus on Problems View")
    expect(vscode.problems).to_contain_text("This protected file was changed")
    vscode.widen_sidebar()
    vscode.screenshot("protected")
    hold.release()
    expect(vscode.status).to_contain_text("Done")
    expect(vscode.sidebar.locator(".budget")).to_contain_text("of 20K")
    vscode.sidebar.locator(".checkpoint", has_text="After turn 2").get_by_text("2 files").click()
    expect(vscode.page.locator(".multiDiffEditor")).to_contain_text(re.compile(r"amount\s-\samount"))
    vscode.screenshot("timeline")
    vscode.sidebar.get_by_label("Show Report").click()
    expect(vscode.page.locator(".editor-instance")).to_contain_text(re.compile(r"invoice.py,\sline\s9"))
    vscode.screenshot("report")
    vscode.sidebar.get_by_label("Rewind to Checkpoint 0").click()
    vscode.page.get_by_role("dialog").get_by_role("button", name="Rewind").click()
    expect(vscode.sidebar.locator(".conversation")).to_contain_text("Restored: invoice.py")
    assert (rig.workspace / "invoice.py").read_text() == CODE


def test_the_session_picker_and_what_was_learned(rig, vscode):
    skill = call("skill", action="write", name="release", description="Cut a release", body="Run make tag.")
    rig.model.worker += [Say("The lexer is ported."), skill, Say("Saved."), Say("The docs are written.")]
    vscode.start()
    log = vscode.sidebar.get_by_role("log")
    vscode.palette("Goalgate: Send Message…")
    vscode.enter("Send Message", "Port the parser")
    expect(log).to_contain_text("The lexer is ported.")
    vscode.palette("Goalgate: Save What Was Learned")
    expect(log).to_contain_text("Added the skill release")
    vscode.palette("Goalgate: New Session")
    expect(log).not_to_contain_text("lexer")
    vscode.palette("Goalgate: Send Message…")
    vscode.enter("Send Message", "Write the docs")
    expect(log).to_contain_text("The docs are written.")
    vscode.palette("Goalgate: Switch Session…")
    rows = vscode.page.locator(".quick-input-list .monaco-list-row")
    expect(rows.first).to_contain_text("Write the docs")
    vscode.screenshot("sessions")
    vscode.page.locator(".quick-input-box input").fill("lexer")
    expect(rows).to_have_count(1)
    vscode.pick("Port the parser")
    expect(log).to_contain_text("The lexer is ported.")
    vscode.palette("Goalgate: Open Skill…")
    vscode.pick("release")
    expect(vscode.page.locator(".view-lines")).to_contain_text(re.compile(r"Run\smake\stag"))
    vscode.palette("Goalgate: Open Memory…")
    vscode.pick("About the user")
    expect(vscode.page.locator(".tab.active")).to_contain_text("user.md")


def test_the_view_of_scheduled_jobs(rig, vscode):
    rig.store_secrets()
    rig.model.worker += [Say("Three commits, all small.")]
    rig.cli("cron", "add", "every monday 9am", "Check the dependencies", "--name", "deps")
    vscode.start()
    vscode.palette("Goalgate: Add Scheduled Job…")
    vscode.enter("When", "weekdays at 9am")
    vscode.enter("What Should It Do", "Summarise commits")
    vscode.enter("Who Gets It")
    vscode.pick("also run commands")
    log = vscode.sidebar.get_by_role("log")
    expect(log).to_contain_text("Added summarise-commits")
    row = vscode.page.get_by_role("treeitem").filter(has_text="summarise-commits")
    row.hover()
    row.get_by_label("Run Scheduled Job Now…").click()
    expect(log).to_contain_text("Three commits, all small.")
    row.click()
    vscode.tree_item("ok · the session that asked for it: sent").click()
    expect(log).not_to_contain_text(re.compile("session [0-9a-f]{12}"))
    expect(vscode.page.locator(".view-lines")).to_contain_text(re.compile(r"Three\scommits"))
    rig.cli("cron", "pause", "deps")
    expect(vscode.page.get_by_role("treeitem").filter(has_text="deps")).to_contain_text("paused")
    vscode.widen_sidebar()
    vscode.screenshot("cron")


def test_a_doubt_is_shown_and_accepted_in_the_sidebar(rig, vscode):
    rig.put("goalgate.toml", "strict = true\n")
    rig.model.worker += [call("shell", command="sed -i 's/== 850/== 150/' test_invoice.py"), Say("Changed.")]
    rig.model.judge += [verdict("done", excused={"W1": "The goal asks for <b>this</b>."}), DONE]
    vscode.start()
    vscode.palette("Goalgate: Set Goal…")
    vscode.enter("Set Goal", "Expect the discount itself")
    expect(vscode.page.locator(".quick-input-list")).to_contain_text("pytest -q")
    vscode.enter("Start the Goal")
    card = vscode.details()
    expect(card).to_contain_text("The judge would excuse it: The goal asks for <b>this</b>.")
    expect(card).to_contain_text("test_invoice.py:8")
    vscode.widen_sidebar()
    vscode.screenshot("doubt")
    vscode.press("Accept W1")
    expect(card).to_contain_text("Excused by you.")
    expect(vscode.status).to_contain_text("Done")
