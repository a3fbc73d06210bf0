"""Each command is declared once. These fail when something that follows from the table has drifted."""

import json

from generate import PUBLIC_NAMES, generated_files
from goalgate.engine.commands.table import HANDLERS
from goalgate.protocol.commands import COMMANDS
from goalgate.protocol.version import VERSION
from public_names import public_names
from support.paths import ROOT


def test_every_command_has_a_handler():
    assert set(HANDLERS) == {command for command in COMMANDS if command.needs_session}


def test_the_generated_files_are_current():
    stale = [file.name for file, text in generated_files().items() if file.read_text() != text]
    assert stale == [], "run `make generated`"


def test_no_public_name_has_gone():
    assert set(PUBLIC_NAMES.read_text().splitlines()) - public_names() == set()


def test_every_command_is_in_the_palette():
    manifest = json.loads((ROOT / "clients/vscode/package.json").read_text())
    assert {c.lsp_command() for c in COMMANDS} <= {
        entry["command"] for entry in manifest["contributes"]["commands"]
    }
    assert manifest["version"] == VERSION
