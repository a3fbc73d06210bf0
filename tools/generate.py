"""`make generated`: write the files that follow from the code."""

from pathlib import Path

from public_names import public_names
from reference import command_line_page, reference_page, settings_page
from typescript import typescript_module

ROOT = Path(__file__).parents[1]
PUBLIC_NAMES = ROOT / "tests/fixtures/public_names.txt"


def generated_files() -> dict[Path, str]:
    promised = public_names().union(PUBLIC_NAMES.read_text().splitlines())  # a name is never taken back
    return {
        ROOT / "docs/reference/reference.md": reference_page(),
        ROOT / "docs/reference/settings.md": settings_page(),
        ROOT / "docs/reference/command-line.md": command_line_page(),
        ROOT / "clients/vscode/src/protocol.ts": typescript_module(),
        PUBLIC_NAMES: "".join(f"{name}\n" for name in sorted(promised)),
    }


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text)
