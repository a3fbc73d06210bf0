"""The user's `config.toml`, with the client's environment laid over it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
)

from goalgate.engine.config.toml_errors import explain_mistakes, nearest
from goalgate.engine.util.text import not_utf8
from goalgate.protocol.errors import Refused, explain_invalid
from goalgate.protocol.types import (
    DEFAULT_MAX_TURNS,
    Budget,
    Count,
    Dollars,
    Effort,
    McpServer,
    Mode,
    Seconds,
    Text,
    fold_case,
)

DEFAULT_WAIT_TIMEOUT = 1800.0
FROM_VARIABLES = (
    "model",
    "judge_model",
    "review_model",
    "examiner_model",
    "effort",
    "mode",
    "sandbox",
    "sandbox_network",
)
Api = Literal["openai", "anthropic", "responses"]
Platform = Literal["telegram", "slack", "discord"]
Identifier = Annotated[str, BeforeValidator(lambda value: str(value).strip())]


def _listed(value: object) -> object:
    return value if isinstance(value, list) else str(value).replace(",", " ").split()


def _with_lower_provider(name: str) -> str:
    provider, slash, model = name.partition("/")
    return f"{provider.lower()}/{model}" if slash and ":" not in provider else name


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", defer_build=True, hide_input_in_errors=True, str_strip_whitespace=True
    )


class ModelLimits(Table):
    context_window: int = Field(default=128_000, gt=0)
    """In tokens. It sizes compaction, tool results and the judge's case. The default is for a model whose
    [window](models.md#windows-output-limits-and-prices) is not known"""
    max_output_tokens: int | None = Field(default=None, gt=0)
    """The most tokens in one reply, reasoning included. By default the model's own limit"""
    effort: Effort | None = None
    """How hard this model [thinks](models.md#effort)"""
    retries: int = Field(default=5, ge=0)
    """How many times a failed request is retried. With 0, a goal does not wait for an outage to end"""
    timeout: Seconds = 600
    """How long the model may be silent. A local one may read a long prompt for minutes"""
    images: bool = True
    """`false` leaves images out, for a model that refuses them"""
    input_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Dollars a million tokens of input, in place of the known price. Give both prices"""
    output_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Dollars a million tokens of output"""


class ProviderSettings(Table):
    base_url: str = ""
    """The address of its API. Without it, the table adds to the built-in provider of the same name"""
    api: Annotated[Api, BeforeValidator(fold_case)] = "openai"
    """The wire format. `openai` is Chat Completions"""
    api_key_env: str | None = None
    """The variable that holds its key, if it needs one"""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    """Sent with every request. `${NAME}` in a value stands for that variable"""


class PermissionSettings(Table):
    allow: tuple[Text, ...] = ()
    """Patterns of shell commands that need no approval, like `"pytest *"`"""
    deny: tuple[Text, ...] = ()
    """Patterns of shell commands that are refused in every mode"""


class ChannelSettings(Table):
    url: str = Field(default="", repr=False)
    """An Apprise URL to [deliver](delivery.md) to"""
    chat: Identifier = ""
    """The chat that `url` posts to, or else that the bot delivers to"""
    platform: Annotated[Platform, BeforeValidator(fold_case)] | None = None
    """The platform of its [bot](gateway.md), if neither the name nor `url` tells"""
    token: str = Field(default="", repr=False)
    """The bot's token"""
    app_token: str = Field(default="", repr=False)
    """Slack's token for Socket Mode"""
    allow: Annotated[tuple[Identifier, ...], BeforeValidator(_listed)] = ()
    """The ids of the users whom the bot serves"""
    workspace: str = ""
    """The folder that its chats work in"""
    api_url: str = ""
    """Another address for the platform's API"""


class Settings(Table):
    model: str = ""
    """The [model](models.md) that does the work"""
    judge_model: str = ""
    """The model that judges a goal. It is the worker's by default"""
    examiner_model: str = ""
    """The model that writes an [exam](../concepts/proof.md#an-exam). It is the judge's by default"""
    review_model: str = ""
    """The model for [reviews](../concepts/learning.md#reviews). It is the worker's by default"""
    effort: Effort | None = None
    """How hard models [think](models.md#effort). By default each does as its provider sets it"""
    escalate_to: str = ""
    """A stuck goal is [handed](../concepts/sessions.md#handoff) to this model once"""
    review_after_turns: int = Field(default=10, ge=0)
    """How many of your messages lead to an automatic review. With 0, they lead to none"""
    review_after_tool_iterations: int = Field(default=10, ge=0)
    """How many rounds of tool calls lead to an automatic review. With 0, they lead to none"""
    mode: Mode = "ask"
    """What needs your [approval](../concepts/worker.md#modes)"""
    max_turns: int = Field(default=DEFAULT_MAX_TURNS, ge=1)
    """A goal pauses after this many turns"""
    attempts_at_once: int = Field(default=3, ge=1, le=20)
    """How many [attempts](../concepts/attempts.md) at one goal run at the same time"""
    max_tokens: Count | None = None
    """Each goal's [budget](../concepts/budgets.md) in tokens, like `"500k"`"""
    max_cost: Dollars | None = None
    """Each goal's budget in dollars"""
    max_time: Seconds | None = None
    """Each goal's budget in time, like `"2h"`"""
    daily_max_tokens: Count | None = None
    """How many tokens all sessions together may use in a day"""
    daily_max_cost: Dollars | None = None
    """How many dollars all sessions together may spend in a day"""
    sandbox: bool = False
    """Run commands and gates in the [sandbox](../concepts/security.md#the-sandbox)"""
    sandbox_network: bool = False
    """Leave the network on in the sandbox"""
    sandbox_writable: tuple[str, ...] = ()
    """More folders that commands in the sandbox may write to"""
    pass_env: tuple[str, ...] = ()
    """[Key variables](../concepts/security.md#keys) that commands and gates may see"""
    wait_timeout: Seconds = DEFAULT_WAIT_TIMEOUT
    """How long a goal waits for a job before it goes on without it"""
    outage_timeout: Seconds = 3600
    """How long a goal keeps trying a model that is [out of service](models.md#outages)"""
    agent_timeout: Seconds = 900
    """How long an [outside agent](../concepts/agents.md) may be silent before it is stopped"""
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    mcp: dict[str, McpServer] = Field(default_factory=dict)
    models: dict[Annotated[str, AfterValidator(_with_lower_provider)], ModelLimits] = Field(
        default_factory=dict
    )
    permissions: PermissionSettings = Field(default_factory=PermissionSettings)
    providers: dict[str, ProviderSettings] = Field(default_factory=dict)
    _chosen_effort: Effort | None = PrivateAttr(default=None)

    @property
    def chosen_effort(self) -> Effort | None:
        """What a flag, a command or the variable chose, which wins over a model's own table."""
        return self._chosen_effort

    def choose_effort(self, effort: Effort | None) -> None:
        self._chosen_effort = effort or self._chosen_effort

    def budget(self) -> Budget:
        return Budget(max_tokens=self.max_tokens, max_cost=self.max_cost, max_time=self.max_time)


def load_settings(config_file: Path, environment: Mapping[str, str]) -> Settings:
    settings = read_toml(config_file, Settings)
    _refuse_misspelt(environment)
    for name in FROM_VARIABLES:
        variable = f"GOALGATE_{name.upper()}"
        if value := environment.get(variable, "").strip():
            try:
                setattr(settings, name, getattr(Settings.model_validate({name: value}), name))
            except ValidationError as error:
                raise Refused(f"{variable} is {value!r}, but {explain_invalid(error)}.") from None
            if name == "effort":
                settings.choose_effort(settings.effort)
    return settings


def _refuse_misspelt(environment: Mapping[str, str]) -> None:
    """A slip in GOALGATE_SANDBOX must not pass in silence. Names that are unlike ours may be the user's."""
    for variable, value in environment.items():
        prefix, _, name = variable.partition("_")
        if prefix != "GOALGATE" or not value.strip():
            continue
        if (near := nearest(name, FROM_VARIABLES, cutoff=0.8)) and name != near.upper():
            raise Refused(f"{variable} is no setting. Did you mean GOALGATE_{near.upper()}?")


AnyTable = TypeVar("AnyTable", bound=Table)


def read_toml(path: Path, table: type[AnyTable]) -> AnyTable:
    """A missing file reads as an empty one."""
    try:
        return table.model_validate(tomllib.loads(text := path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return table()
    except UnicodeDecodeError as error:
        raise Refused(not_utf8(path, error)) from None
    except ValidationError as error:
        raise Refused(
            f"{path}: {explain_mistakes(error, table, text)}. Correct the file and try again."
        ) from None
    except (ValueError, RecursionError, OSError) as error:
        raise Refused(f"{path}: {error}. Correct the file and try again.") from None
