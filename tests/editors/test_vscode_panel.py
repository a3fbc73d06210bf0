"""The sidebar tells the truth, keeps what was typed, and acts only on what was meant."""

import json
import re
import sqlite3

import pytest
from playwright.sync_api import expect

from editors.invoice import CODE, FIX
from goalgate.server.demo.replies import Say, call
from support.rig import DONE, Hold, eventually, make_repository, write

AT_THE_END = "main => main.scrollHeight - main.scrollTop - main.clientHeight < 10"


@pytest.fixture
def rig(invoice):
    return invoice


def session_of(rig, interactive=False):
    return rig.connect(interactive).open(rig.connect().call("session/list")["sessions"][0]["sessionId"])


def test_a_message_that_waits_is_shown_and_a_draft_outlasts_a_reload(rig, vscode):
    rig.model.worker += [hold := Hold(Say("First.")), Say("Second.")]
    vscode.start()
    vscode.send("One")
    hold.reached()
    message, keys = vscode.sidebar.get_by_label("Message"), vscode.page.keyboard
    message.fill("Two")
    message.press("Enter")
    expect(vscode.sidebar.locator(".queued")).to_contain_text("Two")
    keys.type("Look at @TEST_inv")
    expect(vscode.sidebar.get_by_role("option")).to_have_text("test_invoice.py")
    keys.press("Enter")
    keys.type("first")
    vscode.reload()
    expect(message).to_have_value("Look at @test_invoice.py first")
    expect(vscode.sidebar.locator(".queued")).to_contain_text("Two")
    hold.release()
    expect(vscode.sidebar.get_by_role("log")).to_contain_text(re.compile("First.*Two.*Second"))
    expect(vscode.sidebar.locator(".queued")).to_have_count(0)


def test_a_double_click_acts_once_and_a_denial_has_a_reason(rig, vscode):
    long = "".join(f"line {number}\n" for number in range(80))
    rig.model.worker += [call("shell", command="touch one"), call("shell", command="touch two")]
    rig.model.worker += [write("long.txt", long), hold := Hold()]
    vscode.start(GOALGATE_MODE="ask")
    vscode.set_goal("Make the tests pass")
    card, mouse = vscode.sidebar.locator(".approval"), vscode.page.mouse

    def click_twice(button, between):
        """The second click comes once the first has had its effect, as with a quick server."""
        button.hover()
        mouse.down(), mouse.up()
        between()
        mouse.down(click_count=2), mouse.up(click_count=2)

    click_twice(card.get_by_role("button", name="Approve"), lambda: expect(card).to_contain_text("touch two"))
    card.get_by_label("Reason for denying").fill("Not that one")
    card.get_by_label("Reason for denying").press("Enter")
    expect(card).to_contain_text("long.txt")
    assert ("Not that one" in rig.last_told(), (rig.workspace / "two").exists()) == (True, False)
    vscode.press("Open Diff")
    expect(vscode.page.locator(".monaco-diff-editor")).to_contain_text(re.compile(r"line\s12"))
    vscode.screenshot("approval")
    vscode.press("Approve")
    hold.reached()
    header = vscode.sidebar.locator(".header")
    click_twice(header.get_by_role("button", name="Pause"), lambda: expect(header).to_contain_text("Resume"))
    expect(vscode.status).to_contain_text("Paused")
    expect(header).not_to_contain_text("Working")
    stop = vscode.sidebar.get_by_role("button", name="Stop")
    click_twice(stop, lambda: expect(stop).to_have_count(0))
    assert session_of(rig).state()["goal"]["status"] == "paused"
    hold.release()


def test_a_protected_change_is_shown_before_it_is_accepted(rig, vscode):
    rig.model.worker += [Say("Looking."), call("ask", question="Shall I?"), FIX, Say("Fixed.")]
    rig.model.judge += [DONE]
    rig.put("goalgate.toml", 'protect = ["test_*.py"]\n')
    vscode.start()
    vscode.set_goal("Make the tests pass")
    expect(vscode.sidebar.locator(".header")).to_contain_text("Shall I?")
    rig.put("test_invoice.py", (rig.workspace / "test_invoice.py").read_text() + "# By the user.\n")
    vscode.sidebar.get_by_label("Message").fill("Yes")
    vscode.sidebar.get_by_label("Message").press("Enter")
    vscode.press("See the Changes")
    expect(vscode.diff).to_contain_text(re.compile(r"By\sthe\suser"))
    assert session_of(rig).state()["goal"]["tampered"]
    vscode.pick("Keep These Changes")
    expect(vscode.status).to_contain_text("Done")


def test_gates_and_tests_in_the_testing_view_until_a_rewind(rig, vscode):
    flag = rig.outside / "flag"
    rig.put(
        "test_more.py",
        "import invoice\n\n\ndef test_old():\n    assert False\n\n\n"
        "def test_sum():\n    assert invoice.subtotal([(1, 1)])\n\n\n"
        f"def test_luck():\n    import os\n    assert os.path.exists({str(flag)!r})\n",
    )
    rig.put("goalgate.toml", '[[gates]]\ncommand = "pytest -q"\nknown_failures = ["test_old"]\n')
    rig.cli("trust", stdin="y\n")
    breaks = call("edit", path="invoice.py", old="return sum(", new="return 0 * sum(")
    mends = call("edit", path="invoice.py", old="return 0 * sum(", new="return sum(")
    rig.model.worker += [call("shell", command=f"touch {flag}"), Say("Again."), breaks, Say("Oops.")]
    rig.model.worker += [hold := Hold(mends), FIX, Say("Fixed.")]
    rig.model.judge += [DONE]
    vscode.start()
    vscode.set_goal("Mend the discount")
    hold.reached()
    vscode.palette("Testing: Focus on Test Explorer View")
    gate = vscode.tree_item("pytest -q")
    expect(gate).to_contain_text("exit 1")
    gate.locator(".monaco-tl-twistie").click()
    kinds = {
        "test_old": "known failure",
        "test_luck": "flaky",
        "test_sum": "new failure",
        "test_discount": "before any work",
    }
    for test, kind in kinds.items():
        expect(vscode.tree_item(test)).to_contain_text(kind)
    vscode.widen_sidebar()
    gate.hover()
    gate.get_by_label("Show Log").click()
    expect(vscode.page.locator(".editor-instance")).to_contain_text("FAILURES")
    vscode.screenshot("testing")
    hold.release()
    expect(vscode.status).to_contain_text("Done · 1/1 gates")
    expect(gate).to_have_attribute("aria-label", re.compile("Passed"))
    vscode.palette("Goalgate: Rewind to Checkpoint…")
    vscode.pick("Before the goal")
    vscode.dialog.get_by_role("button", name="Rewind").click()
    expect(vscode.status).to_contain_text("Paused · 0/1 gates")
    expect(gate).to_contain_text("not run yet")
    expect(gate).not_to_have_attribute("aria-label", re.compile("Passed"))
    assert (rig.workspace / "invoice.py").read_text() == CODE


def test_a_long_session_opens_at_its_end_and_follows_until_the_user_scrolls(rig, vscode):
    holds = [Hold(Say("A long answer.\n\n" * 40)) for _ in range(2)]
    rig.model.worker += [Say("Hello."), call("shell", command="true"), *holds]
    vscode.start(GOALGATE_MODE="ask")
    vscode.send("Hi")
    log, main = vscode.sidebar.get_by_role("log"), vscode.sidebar.locator("main")
    expect(log).to_contain_text("Hello.")
    session_id = session_of(rig).state()["sessionId"]
    with sqlite3.connect(next(rig.home.glob("*.db"))) as database:
        for seq in range(1000, 3000):
            event = {
                "type": "message",
                "role": "assistant",
                "source": "worker",
                "text": f"**Note** {seq}",
                "seq": seq,
                "time": 0,
            }
            database.execute("INSERT INTO events VALUES (?, ?, ?)", (session_id, seq, json.dumps(event)))
    database.close()
    rig.crash_server()
    expect(log.locator(".reply")).to_have_count(2001)
    eventually(lambda: main.evaluate(AT_THE_END))
    vscode.send("Go on")
    vscode.press("Approve")
    vscode.widen_sidebar(200)
    vscode.details()
    holds[0].release()
    expect(vscode.sidebar.locator(".reply")).to_have_count(2002)
    vscode.sidebar.get_by_role("tab", name="Chat").click()
    eventually(lambda: main.evaluate(AT_THE_END))
    vscode.send("More")
    holds[1].reached()
    main.hover()
    vscode.page.mouse.wheel(0, -600)
    eventually(lambda: not main.evaluate(AT_THE_END))
    holds[1].release()
    expect(log.locator(".reply")).to_have_count(2003)
    assert not main.evaluate(AT_THE_END)


def test_another_clients_changes_show_at_once_and_the_palette_follows(rig, vscode):
    rig.model.worker += [Say("Hello."), hold := Hold()]
    vscode.start()
    at_first = vscode.offered()
    assert {"Set Goal…", "Run Gates"} <= at_first
    assert (
        len(at_first) < 25,
        [title for title in at_first if re.search("Pause|Land|Approve|Check.*Gates", title)],
    ) == (True, [])
    vscode.send("Hi")
    expect(vscode.sidebar.get_by_role("log")).to_contain_text("Hello.")
    other = session_of(rig, interactive=True)
    other.send("/mode edits")
    expect(vscode.sidebar.locator(".composer")).to_contain_text("Mode: edits")
    other.send("/heartbeat every 1h Report")
    expect(vscode.sidebar.locator(".tally")).to_contain_text("heartbeat")
    other.call("session/close", sessionId=other.state()["sessionId"])
    vscode.palette("Goalgate: Set Mode…")
    expect(vscode.page.locator(".quick-input-list .monaco-list-row.focused")).to_contain_text("edits")
    vscode.page.keyboard.press("Escape")
    vscode.palette("Goalgate: New Session")
    expect(vscode.sidebar.get_by_role("log")).to_contain_text(
        "The heartbeat of the session that you left has stopped"
    )
    vscode.set_goal("Fix it")
    hold.reached()
    assert {"Pause Goal", "Stop", "Steer the Worker…"} <= vscode.offered() - at_first
    hold.release()


def test_a_folder_that_is_removed_takes_its_session_along(rig, vscode):
    second = make_repository(rig.outside / "second", notes="")
    rig.model.worker += [Say("In the second."), Say("In the first.")]
    vscode.start(folders=[rig.workspace, second])
    vscode.palette("Goalgate: Select Folder…")
    vscode.pick("second")
    vscode.send("Where?")
    log = vscode.sidebar.get_by_role("log")
    expect(log).to_contain_text("In the second.")
    vscode.palette("Workspaces: Remove Folder from Workspace...")
    vscode.pick("second")
    expect(log).not_to_contain_text("In the second.")
    vscode.send("And now?")
    expect(log).to_contain_text("In the first.")
    assert [
        state["cwd"]
        for state in rig.connect().call("session/list")["sessions"]
        if state["title"] == "And now?"
    ] == [str(rig.workspace)]


def test_select_model_reaches_a_goal_that_has_begun(rig, vscode):
    rig.model.worker += [call("ask", question="Which?"), FIX, Say("Fixed.")]
    rig.model.judge += [DONE]
    vscode.start()
    vscode.set_goal("Fix it")
    expect(vscode.status).to_contain_text("Needs you")
    vscode.palette("Goalgate: Select Model…")
    vscode.pick("OpenAI")
    vscode.page.get_by_text("Its name").wait_for()
    vscode.enter("Select Model", "newer")
    vscode.page.get_by_text("secret storage").wait_for()
    vscode.enter("Select Model", "")
    expect(vscode.sidebar.get_by_role("log")).to_contain_text("The model is openai/newer")
    vscode.press("Answer")
    vscode.enter("Answer", "The discount")
    expect(vscode.status).to_contain_text("Done")
    assert [body["model"] for body in rig.requests()] == ["scripted", "newer", "newer"]


def test_with_the_sidebar_hidden_notices_appear_and_a_question_leaves_once_answered(rig, vscode):
    rig.model.worker += [hold := Hold(call("shell", command="echo '[x](command:evil)'")), Say("Done.")]
    vscode.start(GOALGATE_MODE="ask")
    vscode.send("Go")
    hold.reached()
    vscode.palette("View: Toggle Primary Side Bar Visibility")
    hold.release()
    expect(vscode.toasts).to_contain_text("Goalgate asks to run")
    expect(vscode.toasts.locator("a[href^='command:']")).to_have_text(["Review"])
    vscode.screenshot("toast")
    other = session_of(rig)
    other.send("/approve")
    expect(
        vscode.page.get_by_text("Goalgate asks to run").filter(visible=True).and_(vscode.toasts.locator("*"))
    ).to_have_count(0)
    other.send("/goal gate add no-such-program")
    other.send("/goal gate run")
    expect(vscode.toasts).to_contain_text("The shell could not run a command")


def test_what_was_learned_is_listed_and_confirmed_and_errors_offer_their_cure(rig, vscode):
    skill = call("skill", action="write", name="release", description="Cut a release", body="Run make tag.")
    rig.model.worker += [
        skill,
        call("memory", text="Use $(tabs)."),
        call("memory", text="Use spaces."),
        Say("Saved."),
    ]
    rig.model.worker += [call("ask", question="Like this?\n```\n<b>a</b>\n```")]
    vscode.start()
    vscode.send("Learn")
    log = vscode.sidebar.get_by_role("log")
    expect(log).to_contain_text("Saved.")
    vscode.palette("Goalgate: Forget a Fact…")
    expect(vscode.rows).to_contain_text(["Use $(tabs).", "Use spaces."])
    vscode.pick("Use spaces.")
    expect(log).to_contain_text("Use spaces")
    vscode.palette("Goalgate: Remove Skill…")
    vscode.pick("release")
    expect(vscode.dialog).to_contain_text("Remove the skill release?")
    vscode.dialog.get_by_role("button", name="Cancel").click()
    learned = rig.connect().call("workspace/learned")
    assert (learned["facts"], learned["files"][-1]["name"]) == (["Use $(tabs)."], "release")
    vscode.send("/goal First")
    expect(vscode.sidebar.locator(".header pre")).to_have_text("<b>a</b>")
    expect(vscode.sidebar.locator(".header")).not_to_contain_text("```")
    vscode.send("/goal Second")
    vscode.toasts.get_by_role("button", name="Clear Goal").click()
    expect(vscode.sidebar.locator(".header")).to_contain_text("No goal")


@pytest.mark.parametrize("theme", ["Default Light Modern", "Default High Contrast"])
def test_a_goal_with_the_keyboard_alone_in_a_narrow_sidebar(rig, vscode, theme):
    rig.model.worker += [call("ask", question="Percent or cents?"), FIX, Say("Fixed.")]
    rig.model.judge += [DONE]
    vscode.start({"workbench.colorTheme": theme}, GOALGATE_MODE="ask")
    keys = vscode.page.keyboard

    def command(title):
        keys.press("F1")
        vscode.page.locator(".quick-input-box input").wait_for()
        keys.type(f"Goalgate: {title}")
        expect(vscode.rows.first).to_contain_text(title)
        keys.press("Enter")

    vscode.offered()  # it returns once the commands are listed
    command("Set Goal…")
    vscode.enter("Set Goal", "Make the invoice tests pass, and keep every amount in whole cents")
    vscode.enter("Start the Goal")
    expect(vscode.status).to_contain_text("Needs you")
    vscode.widen_sidebar(200)
    command("Focus on Session View")
    expect(vscode.sidebar.get_by_label("Message")).to_be_focused()
    keys.type("Percent\n")
    vscode.sidebar.get_by_role("button", name="Approve").wait_for()
    vscode.screenshot(f"narrow {theme}")
    assert vscode.sidebar.locator("body").evaluate("body => body.scrollWidth <= body.clientWidth")
    for key in ["Shift+Tab"] * 3 + ["Enter"]:
        keys.press(key)
    expect(vscode.status).to_contain_text("Done")
    command("Review Changes")
    expect(vscode.diff).to_contain_text(re.compile(r"amount\s-\samount"))
