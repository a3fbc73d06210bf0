"""Real VS Code, as code-server in a headless Chromium."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from support.client import PATIENCE
from support.rig import eventually

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / ".editors/code-server/bin"
SCREENSHOTS = ROOT / "build/screenshots"
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "comments.openView": "never",
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
}

expect.set_options(timeout=PATIENCE * 1000)


def code_server(folder, extensions, environment, *arguments, **options):
    folders = [
        "--user-data-dir",
        folder / "user",
        "--extensions-dir",
        extensions,
        "--config",
        folder / "config.yaml",
    ]
    environment = {**environment, "PATH": f"{PROGRAMS}:{environment['PATH']}", "EXTENSIONS_GALLERY": "{}"}
    return subprocess.Popen([PROGRAMS / "code-server", *folders, *arguments], env=environment, **options)


def install_extension(folder):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    vsix = ROOT / "clients/vscode/goalgate.vsix"
    assert code_server(folder, folder / "installed", environment, "--install-extension", vsix).wait() == 0
    return folder / "installed"


def launch_browser(playwright):
    assert shutil.which("chromium"), "install Chromium"
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)


class VsCode:
    def __init__(self, rig, browser, extensions):
        self.rig = rig
        self._extensions = extensions
        self._process = None
        self._context = browser.new_context(viewport={"width": 1280, "height": 800})
        self.page = self._context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.sidebar = self.page.frame_locator("iframe.webview[src*=webviewView]").frame_locator(
            "#active-frame"
        )
        self.panel = self.page.frame_locator("iframe.webview:not([src*=webviewView])").frame_locator(
            "#active-frame"
        )
        self.rows = self.page.locator(".quick-input-list .monaco-list-row")
        self.dialog = self.page.locator(".monaco-dialog-box")
        self.diff = self.page.locator(".multiDiffEditor")
        self.status = self.page.locator("[id='goalgate.goalgate.status']")
        self.problems = self.page.locator(".markers-panel")
        self.toasts = self.page.locator(".notifications-toasts")

    def start(self, settings=None, trust_all=True, folders=(), **environment):
        folder = self.rig.outside / "vscode"
        (folder / "user/User").mkdir(parents=True)
        (folder / "user/User/settings.json").write_text(json.dumps(QUIET | (settings or {})))
        log = folder / "log"
        flags = [
            "--disable-telemetry",
            "--disable-update-check",
            "--disable-getting-started-override",
            "--disable-proxy",
        ]
        flags += ["--bind-addr", "127.0.0.1:0", "--auth", "none", *["--disable-workspace-trust"] * trust_all]
        with log.open("w") as output:
            environment = self.rig.environment | environment
            # VS Code takes its PATH from a login shell.
            (self.rig.outside / ".profile").write_text(f"export PATH={shlex.quote(environment['PATH'])}\n")
            self._process = code_server(
                folder,
                self._extensions,
                environment,
                *flags,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        url = eventually(lambda: re.search(r"listening on (http\S+)", log.read_text()))[1]
        listed = folder / "several.code-workspace"
        listed.write_text(json.dumps({"folders": [{"path": str(one)} for one in folders]}))
        self.page.goto(f"{url}?workspace={listed}" if folders else f"{url}?folder={self.rig.workspace}")
        if trust_all:
            self.status.wait_for()
        return self

    def close(self, screenshot):
        self.screenshot(screenshot)
        self._context.close()
        if self._process:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")

    def widen_sidebar(self, width=430):
        box = self.page.locator(".part.sidebar").bounding_box()
        self.page.mouse.move(box["x"] + box["width"], 50)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + width, 50, steps=4)
        self.page.mouse.up()
        self.page.mouse.move(900, 400)
        self.page.wait_for_timeout(500)  # for the picture only

    def palette(self, title):
        self.quick_open(f">{title}", title)

    def quick_open(self, typed, row):
        box = self.page.locator(".quick-input-box input")

        def is_listed():  # the palette can open before the command is in it
            self.status.or_(self.page.locator("[id='status.problems']")).first.focus()
            self.page.keyboard.press("Escape")
            self.page.keyboard.press("F1")
            self.page.wait_for_timeout(300)
            if box.is_visible():
                box.fill(typed)
                self.page.wait_for_timeout(700)
            return self._row(row).is_visible()

        eventually(is_listed)
        self._row(row).click()

    def pick(self, text):
        self._row(text).click()

    def enter(self, title, text=None):
        expect(self.page.locator(".quick-input-title")).to_contain_text(title)
        if text is not None:
            self.page.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def set_goal(self, text):
        self.palette("Goalgate: Set Goal…")
        self.enter("Set Goal", text)
        self.enter("Start the Goal")

    def send(self, text):
        self.palette("Goalgate: Send Message…")
        self.enter("Send Message", text)

    def details(self):
        self.sidebar.get_by_role("tab", name="Details").click()
        return self.sidebar.locator(".goal")

    def press(self, name, within=None):
        """The pointer comes from elsewhere. A button ignores one that it has just come to stand under."""
        button = (within or self.sidebar).get_by_role("button", name=name, exact=True)
        button.wait_for()
        self.sidebar.get_by_role("tab").first.hover()
        button.click()

    def tree_item(self, text):
        return self.page.get_by_role("treeitem").filter(has_text=text).first

    def offered(self):
        """List the palette's commands for Goalgate."""
        self.status.focus()
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(">Goalgate: ")
        expect(self.rows.first).to_contain_text("Goalgate")
        self.page.wait_for_timeout(500)
        titles = set()
        for _ in range(6):
            titles |= {text.splitlines()[0] for text in self.rows.all_inner_texts()}
            self.page.keyboard.press("PageDown")
        self.page.keyboard.press("Escape")
        return {title.removeprefix("Goalgate: ") for title in titles if title.startswith("Goalgate: ")}

    def reload(self):
        with self.page.expect_navigation():
            self.palette("Developer: Reload Window")
        self.status.wait_for()

    def _row(self, text):
        return self.page.locator(".quick-input-list .monaco-list-row", has_text=text).first
