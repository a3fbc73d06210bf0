"""Terminal authentication: what a client is offered, and when it is sent there."""

import sys
from contextlib import suppress

from acp import RequestError, schema

from goalgate.engine.api import Client, Engine
from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.config.settings import load_settings
from goalgate.engine.config.stored_keys import with_stored_keys
from goalgate.engine.models.endpoints import HOW_TO_SET_A_MODEL, MissingKey, find_endpoint
from goalgate.engine.models.errors import ModelFailed
from goalgate.protocol.errors import INTERNAL_ERROR, REFUSED, Refused

_AUTH_REQUIRED = RequestError.auth_required().code
_NAME = "Set up a model and key"
_OLD_FORM = "terminal-auth"  # the registry's check declares only this
_PLACE_VARIABLES = ("GOALGATE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


class Auth:
    def __init__(self, engine: Engine, client: Client) -> None:
        self.methods: list[schema.TerminalAuthMethod] = []
        self._engine = engine
        self._own = client.environment
        client.environment = self._environment = dict(client.environment)

    def offer(self, capabilities: schema.ClientCapabilities) -> None:
        # The protocol adds `args` to the editor's command, and the registry puts them in place of its own.
        method = schema.TerminalAuthMethod(
            id="setup", name=_NAME, description="Choose a model, and enter its key.", args=["setup"]
        )
        if is_old := (capabilities.field_meta or {}).get(_OLD_FORM) is True:
            launch = {
                "label": _NAME,
                "command": sys.executable,
                "args": ["-P", "-m", "goalgate.server", "setup"],
                "env": {name: self._own[name] for name in _PLACE_VARIABLES if name in self._own},
            }
            method.field_meta = {_OLD_FORM: launch}
        self.methods = [method] if is_old or (capabilities.auth and capabilities.auth.terminal) else []

    def take_stored_keys(self) -> None:
        """Sessions hold this very mapping, so those that are open get a new key too."""
        with suppress(Refused):  # an editor with a key of its own does not need that file
            self._take_stored_keys()

    def require_model(self) -> None:
        """A client that cannot run the set-up still gets its session, in which `/model` works."""
        if not self.methods:
            return
        settings = load_settings(self._engine.home.config_file, self._environment)
        try:
            find_endpoint("worker", settings, self._environment)
        except Refused as problem:
            self._take_stored_keys()  # a mistake in that file may be the cause
            raise _NeedsSetup(str(problem)) from None

    def in_acp_terms(self, refusal: Refused) -> Refused:
        """In ACP, the code of our usual refusal asks for a login."""
        if self.methods and _is_mended_by_setup(refusal):
            cause = str(refusal).partition(". Set ")[0]
            return Refused(f'{cause.rstrip(".")}. Choose "{_NAME}", or run `goalgate setup`.', _AUTH_REQUIRED)
        return Refused(str(refusal), INTERNAL_ERROR) if refusal.code == REFUSED else refusal

    def _take_stored_keys(self) -> None:
        home = self._engine.home
        stored = read_secrets(home.secrets)
        settings = load_settings(home.config_file, self._own) if stored else None
        whole = with_stored_keys(self._own, stored, settings) if settings else self._own
        if whole != self._environment:
            self._engine.note_stored_secrets()
            self._environment.clear()
            self._environment.update(whole)


class _NeedsSetup(Refused):
    """There is no model that a session could call."""


def _is_mended_by_setup(refusal: Refused) -> bool:
    is_bad_key = isinstance(refusal, ModelFailed) and " refused the key (" in str(refusal)
    return is_bad_key or isinstance(refusal, _NeedsSetup | MissingKey) or str(refusal) == HOW_TO_SET_A_MODEL
