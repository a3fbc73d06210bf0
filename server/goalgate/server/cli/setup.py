"""`goalgate setup`: ask for a model and its key, try them, and store them. An ACP editor's login runs it."""

import sys
from collections.abc import Mapping
from urllib.parse import urlsplit

import click

from goalgate.engine.config.home import Home
from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.config.settings import Settings, load_settings
from goalgate.engine.config.stored_keys import variables_of, with_stored_keys
from goalgate.engine.models.endpoints import Endpoint, find_endpoint
from goalgate.protocol.errors import Refused
from goalgate.protocol.suggestions import SUGGESTED_MODELS
from goalgate.server.cli.doctor import examine
from goalgate.server.cli.setup_files import store_model, store_secrets
from goalgate.server.terminal.printable import printable


def set_up(home: Home, own: Mapping[str, str]) -> int:
    if not (sys.stdin and sys.stdin.isatty()):
        raise Refused(
            f'Set-up asks questions, so it needs a terminal. Or put `model = "..."` in {home.config_file}, '
            f"and its key in {home.secrets}."
        )
    settings = load_settings(home.config_file, own)
    stored = read_secrets(home.secrets)
    known = with_stored_keys(own, stored, settings)
    _say("Goalgate needs a model. Nothing is stored until it has been tried, and Ctrl-C leaves.")
    while True:
        settings.model = _ask_model(settings, known)
        secrets = _ask_keys(settings, known, stored)
        _say("\nTrying it with one short request.")
        works = not examine(home, {**known, **secrets, "GOALGATE_MODEL": settings.model})
        if works or click.confirm("\nA check failed. Store this all the same, and not start again?"):
            break
    _say("")
    if secrets:
        store_secrets(home.secrets, secrets)
        _say(f"Stored {' and '.join(secrets)} in {home.secrets}, which only you can read.")
    store_model(home.config_file, settings.model)
    _say(f"Stored the model {settings.model} in {home.config_file}.")
    for name, value in {**secrets, "GOALGATE_MODEL": settings.model}.items():
        if own.get(name, "").strip() not in ("", value):
            _say(f"{name} has another value in this environment, and that wins. Remove it where it is set.")
    _say("Goalgate is ready." if works else "Run the set-up again if it still fails.")
    return 0


def _ask_model(settings: Settings, environment: Mapping[str, str]) -> str:
    _say("")
    for number, suggestion in enumerate(SUGGESTED_MODELS, 1):
        _say(f"  {number}. {suggestion.label:<11} {suggestion.model}")
    _say("Or type another, as PROVIDER/NAME, or acp:COMMAND for another agent.\n")
    numbered = {str(number): one.model for number, one in enumerate(SUGGESTED_MODELS, 1)}
    while True:
        typed: str = click.prompt("Model", default=settings.model or None).strip()
        if (model := numbered.get(typed.rstrip("."), typed)).isdecimal() or not model:
            _say(f"Type a number from 1 to {len(numbered)}, or a model's name.")
            continue
        try:
            _address(model, settings, environment)
            return model
        except Refused as problem:
            _say(str(problem))


def _ask_keys(
    settings: Settings, environment: Mapping[str, str], stored: Mapping[str, str]
) -> dict[str, str]:
    """Return what is to be stored. A goal cannot start without the judge's key either."""
    secrets: dict[str, str] = {}
    models = {
        variables_of(model, settings): model for model in (settings.judge_model, settings.model) if model
    }
    for own, model in models.items():
        tried = {name: environment.get(name, "").strip() for name in (*own.addresses, *own.credentials)}
        if own.key:
            _say(f"The key for {model} goes to {_address(model, settings, environment)}.")
            tried[own.key] = _ask_key(own.key, tried[own.key], may_be_empty=any(tried.values()))
        # A key and its address are stored as they were tried, so neither is ever paired with an older one.
        if any(map(tried.get, own.credentials)) or not any(map(stored.get, own.credentials)):
            secrets |= {name: value for name, value in tried.items() if value or stored.get(name)}
    return secrets


def _ask_key(variable: str, present: str, may_be_empty: bool) -> str:
    way_out = "; Enter keeps the present one" if present else "; Enter for none" if may_be_empty else ""
    while True:
        typed: str = click.prompt(
            f"{variable} (not shown{way_out})", default="", show_default=False, hide_input=True
        )
        key = typed.strip().removeprefix("export ").removeprefix(f"{variable}=").strip("\"'") or present
        if not (key.isascii() and key.isprintable()) or " " in key:
            _say("That holds a character that no key has. Copy the key again.")
        elif key or may_be_empty:
            return key
        else:
            _say("This model needs a key. Paste it, and press Enter.")


def _address(model: str, settings: Settings, environment: Mapping[str, str]) -> str:
    """Raises Refused for a name that no key could make usable."""
    with_a_key = {**environment, variables_of(model, settings).key or "": "key"}
    found = find_endpoint("worker", settings.model_copy(update={"model": model}), with_a_key)
    return urlsplit(found.base_url).netloc.rpartition("@")[2] if isinstance(found, Endpoint) else ""


def _say(text: str) -> None:
    click.echo(printable(text))
