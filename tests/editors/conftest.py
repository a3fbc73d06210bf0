import pytest
from playwright.sync_api import sync_playwright

from editors.vscode import VsCode, install_extension, launch_browser


@pytest.fixture(scope="session")
def extensions(tmp_path_factory):
    return install_extension(tmp_path_factory.mktemp("extensions"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, launch_browser(playwright) as browser:
        yield browser


@pytest.fixture
def vscode(own_rig, browser, extensions, request):
    editor = VsCode(own_rig, browser, extensions)
    yield editor
    editor.close(screenshot=request.node.name)
