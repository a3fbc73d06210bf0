"""Each command is declared once. These fail when something that follows from the table has drifted."""

import json

from generate import PUBLIC_NAMES, generated_files
from goalgate.engine.commands.table import HANDLERS
from goalgate.protocol.commands import COMMANDS
from goalgate.protocol.version import VERSION
from public_names import is_kept, public_names
from support.paths import ROOT


def test_every_command_has_a_handler():
    assert set(HANDLERS) == {command for command in COMMANDS if command.needs_session}


def test_the_generated_files_are_current():
    stale = [file.name for file, text in generated_files().items() if file.read_text() != text]
    assert stale == [], "run `make generated`"


def test_no_public_name_has_gone():
    names = public_names()
    assert [name for name in PUBLIC_NAMES.read_text().splitlines() if not is_kept(name, names)] == []


def test_a_name_counts_as_kept_only_if_its_callers_still_work():
    names = {"get(id)", "get size", "get gives {text: string, more: boolean}"}
    kept = ["get(id, size)", "get gives {text: string}"]
    broken = ["get()", "get(size)", "get(id, gone)", "put(id)", "get gives {text: number}", "get gone"]
    assert [name for name in [*kept, *broken] if is_kept(name, names)] == kept


def test_every_command_is_in_the_palette():
    manifest = json.loads((ROOT / "clients/vscode/package.json").read_text())
    assert {c.lsp_command() for c in COMMANDS} <= {
        entry["command"] for entry in manifest["contributes"]["commands"]
    }
    assert manifest["version"] == VERSION
