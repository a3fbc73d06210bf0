"""From a model's name, such as `openai/NAME`, to where and how it is called."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from goalgate.engine.config.settings import Api, ModelLimits, ProviderSettings, Settings
from goalgate.engine.models.facts import Format, ModelFacts
from goalgate.protocol.errors import Refused
from goalgate.protocol.suggestions import SUGGESTED_MODELS
from goalgate.protocol.types import Role

HOW_TO_SET_A_MODEL = "\n".join(
    [
        "No model is set. Set one in the environment, for example:",
        *(f"  {suggestion.export_line()}" for suggestion in SUGGESTED_MODELS),
        '  export GOALGATE_MODEL="acp:opencode acp"',
        'or put `model = "..."` in config.toml. `goalgate doctor` shows that file\'s place and checks the '
        "set-up.",
    ]
)

_BUILT_IN: dict[str, tuple[Api, str, str | None]] = {
    "openai": ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openrouter": ("openai", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": ("openai", "http://127.0.0.1:11434/v1", None),
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class MissingKey(Refused):
    def __init__(self, model: str, variable: str) -> None:
        super().__init__(
            f"{model} needs a key. Set {variable} where you start Goalgate, or store it in secrets.env "
            "with `goalgate setup`."
        )
        self._model, self._variable = model, variable

    def unattended(self, secrets: Path) -> str:
        return (
            f"{self._model} needs a key, and {self._variable} is missing from {secrets}. Add "
            f"{self._variable}=… there."
        )


@dataclass
class Endpoint:
    name: str
    model: str
    api: Api
    base_url: str
    limits: ModelLimits  # those in force: the user's, filled in from `facts`
    key: str = field(repr=False)
    environment: Mapping[str, str] = field(repr=False)  # for proxies and certificates
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # all that name the caller
    own_limits: ModelLimits = field(default_factory=ModelLimits)  # as the user wrote them
    facts: ModelFacts = field(default_factory=ModelFacts)

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0].lower()

    @property
    def format(self) -> Format:
        return self.facts.format or self.api

    @property
    def is_openrouter(self) -> bool:
        return self.provider == "openrouter" or "//openrouter.ai/" in self.base_url


@dataclass
class AgentCommand:
    """Another agent in a model's place."""

    name: str
    command: str
    limits: ModelLimits


def find_endpoint(role: Role, settings: Settings, environment: Mapping[str, str]) -> Endpoint | AgentCommand:
    examiner = settings.examiner_model.strip() or settings.judge_model
    own_model = {"judge": settings.judge_model, "review": settings.review_model, "examiner": examiner}.get(
        role, ""
    )
    if not (name := own_model.strip() or settings.model.strip()):
        raise Refused(HOW_TO_SET_A_MODEL)
    if name.lower().startswith("acp:"):
        return _agent_command(name, settings)
    prefix, _, model = name.partition("/")
    prefix = prefix.lower()
    configured = {key.lower(): provider for key, provider in settings.providers.items()}
    if not model or prefix not in configured.keys() | _BUILT_IN:
        known = ", ".join(f"{key}/NAME" for key in {**_BUILT_IN, **configured})
        raise Refused(
            f"The model {name!r} names no known provider and model. Write it as one of: {known}, acp:COMMAND."
        )
    table = configured.get(prefix) or ProviderSettings()
    provider = table if table.base_url else _built_in(prefix, table, environment)
    api_key = environment.get(provider.api_key_env or "", "").strip()
    token = environment.get("ANTHROPIC_AUTH_TOKEN", "").strip() if prefix == "anthropic" else ""
    key = api_key or token
    is_own_server = not table.base_url and provider.base_url != _BUILT_IN[prefix][1]
    if provider.api_key_env and not key and not is_own_server:
        raise MissingKey(name, provider.api_key_env)
    if not ((api_key + token).isascii() and (api_key + token).isprintable()):
        raise Refused(f"{provider.api_key_env} holds a character that no key has. Copy the key again.")
    # Gateways in front of Anthropic take a key in one header or the other. A token is never an API key.
    credentials = {"authorization": key and f"Bearer {token or key}"}
    credentials["x-api-key"] = api_key if provider.api == "anthropic" else ""
    headers = credentials | _own_headers(prefix, provider, environment)
    tables = {key.lower(): table for key, table in settings.models.items()}
    own_limits = tables.get(name.lower()) or ModelLimits()
    # What was chosen for this run is the worker's. A judge's own table is the more particular setting.
    chosen = None if role in ("judge", "review", "examiner") and own_limits.effort else settings.chosen_effort
    limits = own_limits.model_copy(update={"effort": chosen or own_limits.effort or settings.effort})
    base_url = _checked(provider.base_url, name)
    sent = {header: value for header, value in headers.items() if value}
    return Endpoint(name, model, provider.api, base_url, limits, key, environment, sent, own_limits)


def _agent_command(name: str, settings: Settings) -> AgentCommand:
    if not (command := name.partition(":")[2].strip()):
        raise Refused('A command must follow "acp:", as in "acp:opencode acp".')
    return AgentCommand(name, command, settings.models.get(name) or ModelLimits())


def _built_in(prefix: str, table: ProviderSettings, environment: Mapping[str, str]) -> ProviderSettings:
    """A table without `base_url` only adds to the built-in provider of its name."""
    if prefix not in _BUILT_IN:
        raise Refused(f"[providers.{prefix}] in config.toml needs a base_url, the address of its API.")
    api, base_url, key_variable = _BUILT_IN[prefix]
    if prefix == "ollama":
        base_url = _ollama_url(environment.get("OLLAMA_HOST", ""))
    own_url = environment.get(f"{prefix.upper()}_BASE_URL", "").strip()
    api, base_url = "responses" if prefix == "openai" and not own_url else api, own_url or base_url
    built_in = ProviderSettings(base_url=base_url, api=api, api_key_env=key_variable)
    return built_in.model_copy(update=table.model_dump(exclude_unset=True, exclude={"base_url"}))


def _ollama_url(setting: str) -> str:
    """Read OLLAMA_HOST as Ollama does. The server uses it too, so it may name no host or every host."""
    scheme, has_scheme, rest = setting.strip().strip("\"'").rpartition("://")
    place, _, path = rest.partition("/")
    place = f"[{place}]" if place.count(":") > 1 and "[" not in place else place
    host, port = with_port.groups() if (with_port := re.fullmatch(r"(.*):(\d*)", place)) else (place, "")
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    port = f":{port}" if port else "" if has_scheme else ":11434"
    return f"{scheme or 'http'}://{host}{port}/{path}".rstrip("/").removesuffix("/v1") + "/v1"


def _own_headers(prefix: str, provider: ProviderSettings, environment: Mapping[str, str]) -> dict[str, str]:
    variable, table = f"{prefix.upper()}_CUSTOM_HEADERS", f"[providers.{prefix}]"

    def value_of(reference: re.Match[str]) -> str:
        if reference[1] not in environment:
            raise Refused(f"A header of {table} needs the variable {reference[1]}, which is not set. Set it.")
        return environment[reference[1]]

    headers = [(name, re.sub(r"\$\{(\w+)\}", value_of, value)) for name, value in provider.headers.items()]
    for line in filter(str.strip, environment.get(variable, "").splitlines()):
        name, colon, value = line.partition(":")
        headers.append((name if colon else "", value))
    cleaned = {name.strip().lower(): value.strip() for name, value in headers}
    if not all(_HEADER_NAME.fullmatch(name) and re.fullmatch(r"[ -~]*", cleaned[name]) for name in cleaned):
        raise Refused(
            f"A header in {variable} or under {table} is not valid. Write each in ASCII, as a line "
            '`Name: value` in the variable, or as `headers = { Name = "value" }` in config.toml.'
        )
    return cleaned


def _checked(base_url: str, name: str) -> str:
    try:
        parts = urlsplit(base_url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return base_url.strip().rstrip("/")
    except ValueError:
        pass
    raise Refused(f"The base URL for {name} is not valid. Write it like http://127.0.0.1:8080/v1.")
