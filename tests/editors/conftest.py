import pytest
from playwright.sync_api import sync_playwright

from editors.invoice import CODE, TESTS
from editors.vscode import VsCode, install_extension, launch_browser


@pytest.fixture(scope="session")
def extensions(tmp_path_factory):
    return install_extension(tmp_path_factory.mktemp("extensions"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, launch_browser(playwright) as browser:
        yield browser


@pytest.fixture
def invoice(own_rig):
    own_rig.put("invoice.py", CODE)
    own_rig.put("test_invoice.py", TESTS)
    own_rig.put(".gitignore", "__pycache__\n")
    return own_rig


@pytest.fixture
def vscode(own_rig, browser, extensions, request):
    editor = VsCode(own_rig, browser, extensions)
    yield editor
    editor.close(screenshot=request.node.name)
