"""`shell`."""

from pydantic import Field

from goalgate.engine.agent.tools.base import Need, Tool, ToolContext, ToolFailed
from goalgate.protocol.types import Seconds, Text


class RunShell(Tool):
    """Run a command in the workspace root, with no input. What it leaves running is killed."""

    name = "shell"
    command: Text
    timeout: Seconds = Field(default=120, description="Seconds, 120 by default")

    async def run(self, context: ToolContext) -> str:
        await context.permit(Need("shell", self.command))
        result = await context.shell.run(self.command, self.timeout)
        if result.error:
            raise ToolFailed(f"The command {result.error}.\n{result.output}".strip())
        return f"{result.output.rstrip()}\n[exit code {result.exit_code}]".lstrip("\n")
