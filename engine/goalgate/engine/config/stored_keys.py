"""The models' keys in `secrets.env`, for a client that was started without them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from goalgate.engine.config.home import Home
from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.config.settings import ProviderSettings, Settings, load_settings
from goalgate.protocol.errors import Refused
from goalgate.protocol.suggestions import SUGGESTED_MODELS

_BUILT_IN_KEYS = {suggestion.model.partition("/")[0]: suggestion.key for suggestion in SUGGESTED_MODELS}


@dataclass(frozen=True)
class ProviderVariables:
    """The variables that say where one provider is, and who is calling."""

    key: str | None
    addresses: tuple[str, ...]
    credentials: tuple[str, ...]  # the key, and what may stand in for it
    headers: tuple[str, ...]


def variables_of(model: str, settings: Settings) -> ProviderVariables:
    prefix = model.partition("/")[0].lower()
    table = {name.lower(): one for name, one in settings.providers.items()}.get(prefix, ProviderSettings())
    is_built_in = prefix in _BUILT_IN_KEYS and not table.base_url
    key = table.api_key_env or (_BUILT_IN_KEYS[prefix] if is_built_in else None)
    addresses = (f"{prefix.upper()}_BASE_URL", *["OLLAMA_HOST"] * (prefix == "ollama")) if is_built_in else ()
    credentials = tuple(filter(None, [key, "ANTHROPIC_AUTH_TOKEN" * (prefix == "anthropic")]))
    in_headers = re.findall(r"\$\{(\w+)\}", " ".join(table.headers.values()))
    return ProviderVariables(key, addresses, credentials, (f"{prefix.upper()}_CUSTOM_HEADERS", *in_headers))


def with_stored_keys(
    environment: Mapping[str, str], stored: Mapping[str, str], settings: Settings
) -> dict[str, str]:
    """Nothing else of the file is taken, since a mode that is meant for jobs must not reach an editor."""
    whole = dict(environment)
    for provider in {*_BUILT_IN_KEYS, *settings.providers}:
        own = variables_of(provider, settings)
        names = (*own.credentials, *own.addresses, *own.headers)
        given = {name: value for name in names if (value := environment.get(name, "").strip())}
        # A key goes only to the address that it came with, so the two sources are never mixed.
        is_elsewhere = any(given[name] != stored.get(name) for name in own.addresses if name in given)
        if not (is_elsewhere or given.keys() & own.credentials):
            whole |= {name: stored[name] for name in names if name in stored and name not in given}
    return whole


def environment_with_keys(home: Home, environment: Mapping[str, str]) -> Mapping[str, str]:
    """Whoever needs a file that cannot be read is told what is wrong with it."""
    with suppress(Refused):
        if stored := read_secrets(home.secrets):
            return with_stored_keys(environment, stored, load_settings(home.config_file, environment))
    return environment
