"""Write what `goalgate setup` has learned, and leave the user's other lines as they are."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

import tomlkit
from dotenv.parser import parse_stream

from goalgate.engine.util.own_files import read_own_text
from goalgate.engine.workspace.files import edit_text
from goalgate.protocol.errors import Refused


def store_model(config_file: Path, model: str) -> None:
    document = tomlkit.parse(text := read_own_text(config_file))
    if "model" in document:
        document["model"] = model
        text = tomlkit.dumps(document)
    else:  # further down, it could part a table from the comment above it
        text = tomlkit.dumps({"model": model}) + text
    _write(config_file, text)


def store_secrets(file: Path, values: Mapping[str, str]) -> None:
    text, missing = "", dict(values)
    for entry in parse_stream(io.StringIO(read_own_text(file))):
        line = entry.original.string
        if entry.key and entry.key in values:
            missing.pop(entry.key, None)
            start = re.split(r"\s*=", line, maxsplit=1)[0]
            comment = re.search(r"""[ \t]+#[^'"\n]*$""", line)
            line = f"{start}={_quoted(values[entry.key])}{comment[0] if comment else ''}\n"
        text += line
    text += "\n" if text and not text.endswith("\n") else ""
    _write(file, text + "".join(f"{name}={_quoted(value)}\n" for name, value in missing.items()), mode=0o600)


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w./:@+=-]+", value) else "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"


def _write(file: Path, text: str, mode: int | None = None) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if mode:  # the new file takes the old one's mode before it holds a byte
            file.touch(mode)
            file.chmod(mode)
        edit_text(file, text)
    except OSError as error:
        raise Refused(
            f"{file} cannot be written: {error.strerror or error}. Make it writable, and try again."
        ) from None
