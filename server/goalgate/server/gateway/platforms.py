"""From a channel's settings to its platform's bot."""

import importlib

import anyio

from goalgate.engine.config.home import Home
from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.config.settings import ChannelSettings, Platform
from goalgate.engine.delivery.checks import NO_PLATFORM
from goalgate.engine.delivery.senders import keep_out_of_the_log, without_secrets
from goalgate.engine.util.clock import Clock
from goalgate.protocol.errors import Refused
from goalgate.server.gateway.bot import Bot

_LIBRARIES = ("telegram", "slack_sdk", "discord")
_LOG_IN_SECONDS = 20.0


async def new_bot(platform: Platform | None, channel: ChannelSettings, home: Home) -> Bot:
    from goalgate.engine.util.network import Route  # ssl is slow to import

    if not platform:
        raise Refused(NO_PLATFORM)
    for library in _LIBRARIES:
        keep_out_of_the_log(library)
    try:
        module = await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.{platform}")
    except ModuleNotFoundError:
        raise Refused(
            f"Its library is missing. Install Goalgate with the extra: goalgate[{platform}]"
        ) from None
    route = Route.to(channel.api_url or module.API_URL, read_secrets(home.secrets))
    bot: Bot = module.PlatformBot(channel, route)
    return bot


async def try_bot(platform: Platform | None, channel: ChannelSettings, home: Home, clock: Clock) -> str:
    """Return the bot's name. Raises Refused if it cannot log in."""
    bot, problem = await new_bot(platform, channel, home), "there was no answer"
    async with clock.move_on_after(_LOG_IN_SECONDS):
        try:
            return await bot.log_in()
        except Exception as error:
            problem = bot_problem(error, channel).rstrip(".")
    raise Refused(f"Its bot cannot log in: {problem}. Check its tokens in config.toml, and the network.")


def bot_problem(error: Exception, channel: ChannelSettings) -> str:
    return without_secrets(str(error) or type(error).__name__, channel)
