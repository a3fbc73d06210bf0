"""The JSON-RPC methods that are not commands. Each class is a method's params."""

from typing import ClassVar

from pydantic import Field

from goalgate.protocol.types import GateSpec, Image, McpServer, Mode, Seconds, Text, Wire

SAVE_REQUEST = "goalgate/editor/save"  # from the server to an editor with its own interface
METHODS: list[type["Method"]] = []


class Method(Wire):
    name: ClassVar[str]
    result: ClassVar[str]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        METHODS.append(cls)


class InSession(Wire):
    session_id: str


class InWorkspace(Wire):
    cwd: Text | None = None  # the client's own by default


class SessionNew(Method, InWorkspace):
    """Make a session and subscribe to its events."""

    name = "goalgate/session/new"
    result = "State"
    mode: Mode | None = None
    mcp_servers: dict[str, McpServer] | None = None


class SessionOpen(Method, InSession):
    """Subscribe to a session's events. `adoptEnvironment` offers it this client's environment."""

    name = "goalgate/session/open"
    result = "State"
    adopt_environment: bool = False
    mcp_servers: dict[str, McpServer] | None = None


class SessionState(Method, InSession):
    """Read a session's state."""

    name = "goalgate/session/state"
    result = "State"


class SessionClose(Method, InSession):
    """Unsubscribe. The session stays stored."""

    name = "goalgate/session/close"
    result = "State"


class SessionList(Method, InWorkspace):
    """List the sessions of one workspace, or of all, latest first. `running` and `query` narrow it."""

    name = "goalgate/session/list"
    result = "{sessions: [State]}"
    running: bool = False
    query: str = ""


class SessionHistory(Method, InSession):
    """Read the stored events that follow the `seq` in `after`, oldest first."""

    name = "goalgate/session/history"
    result = "{events: [Event]}"
    after: int | None = Field(default=None, lt=2**63, ge=-1)
    limit: int | None = Field(default=None, lt=2**63, ge=0)


class SessionSend(Method, InSession):
    """Send a message or a slash command. It is answered when it, or the one turn it starts, has ended."""

    name = "goalgate/session/send"
    result = "{text, state}"
    text: Text
    images: tuple[Image, ...] = ()  # with a command, they go with the next turn
    context: str = ""  # attached text, for the worker's next turn


class SessionChanges(Method, InSession):
    """List the files in which a checkpoint differs from the one before."""

    name = "goalgate/session/changes"
    result = "{files: [FileChange]}"
    number: int


class SessionFile(Method, InSession):
    """Read a file as it was at a checkpoint, or in a tree of `GoalChanges`. It is empty if there was none."""

    name = "goalgate/session/file"
    result = "{text: string}"
    number: int = 0
    tree: str | None = Field(default=None, pattern="^[0-9a-f]{40}$")
    path: Text


class SessionProtected(Method, InSession):
    """Read a protected file as the goal expects it. It is empty if there was none."""

    name = "goalgate/session/protected"
    result = "{text: string}"
    path: Text


class SessionTampered(Method, InSession):
    """Look which protected files differ now. An acceptance with `digest` as `shown` covers no others."""

    name = "goalgate/session/tampered"
    result = "{tampered: [Tamper], digest: string}"


class SessionTests(Method, InSession):
    """List the session's gates, each with the tests of its last run."""

    name = "goalgate/session/tests"
    result = "{gates: [GateTests]}"


class CronJobs(Method):
    """List the scheduled jobs. With `after`, a `version` of an earlier answer, it waits for a change."""

    name = "goalgate/cron/jobs"
    result = "{jobs: [CronJob], version: number}"
    after: int | None = None


class WorkspaceCheck(Method, InWorkspace):
    """Run the gates of `goalgate.toml` and those given, once. With `only`, just those given."""

    name = "goalgate/workspace/check"
    result = "{gates: [Gate]}"
    gates: tuple[GateSpec, ...] = ()
    only: bool = False
    trust: bool = False


class WorkspaceVerify(Method, InWorkspace):
    """Prove the workspace's change since `base`, in throwaway checkouts and with no model."""

    name = "goalgate/workspace/verify"
    result = "Verification"
    base: Text | None = None
    gates: tuple[GateSpec, ...] = ()
    hidden_gates: tuple[Text, ...] = ()
    hidden_files: tuple[Text, ...] = ()
    mutate: Seconds | None = None
    setup: Text | None = None
    accept: tuple[Text, ...] = ()
    trust: bool = False


class WorkspaceClear(Method, InWorkspace):
    """Forget the workspace's gate results, which clears their diagnostics."""

    name = "goalgate/workspace/clear"
    result = "{}"


class WorkspaceGoals(Method, InWorkspace):
    """List the goals that were set in the workspace and not cleared, latest first."""

    name = "goalgate/workspace/goals"
    result = "{goals: [Goal]}"


class WorkspaceWatch(Method, InWorkspace):
    """List the project's goals. With `after`, a `version` of an earlier answer, it waits for a change."""

    name = "goalgate/workspace/watch"
    result = "{goals: [Goal], version: number}"
    after: int | None = None


class WorkspaceChanges(Method, InWorkspace):
    """List the files that a goal or an attempt has changed, by its name."""

    name = "goalgate/workspace/changes"
    result = "GoalChanges"
    goal_name: Text = Field(alias="name")


class WorkspaceInspect(Method, InWorkspace):
    """Say whether this client has a usable model, and which gates the project has or suggests."""

    name = "goalgate/workspace/inspect"
    result = "Setup"


class WorkspaceLearned(Method, InWorkspace):
    """List the files of memory and skills, and the facts, that a new session here would start with."""

    name = "goalgate/workspace/learned"
    result = "{files: [LearnedFile], facts: [string]}"


class WorkspaceTrust(Method, InWorkspace):
    """Trust the present content of the workspace's `goalgate.toml`."""

    name = "goalgate/workspace/trust"
    result = "{gates: [GateSpec]}"
    digest: str | None = None  # of the content that the user was shown
