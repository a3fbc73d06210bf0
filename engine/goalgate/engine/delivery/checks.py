"""What is wrong with a channel, as far as its settings show."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from goalgate.engine.config.home import Home
from goalgate.engine.config.secrets import unattended_environment
from goalgate.engine.config.settings import ChannelSettings, Platform
from goalgate.engine.delivery.destinations import platform_of
from goalgate.engine.delivery.senders import url_service
from goalgate.protocol.errors import Refused

NO_PLATFORM = 'Say whose token that is: platform = "telegram", "slack" or "discord".'
_FIND_THE_ID = "Write to the bot directly, and it answers with your id."
_USER_IDS: dict[Platform, str] = {"telegram": r"[0-9]+", "discord": r"[0-9]+", "slack": r"[A-Z0-9]+"}


def bot_workspace(channel: ChannelSettings) -> Path:
    folder = os.path.expanduser(channel.workspace)
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        found = f", and {channel.workspace} is not" if folder else ""
        raise Refused(f"This channel's `workspace` in config.toml must be the whole path of a folder{found}.")
    return Path(os.path.realpath(folder))


def bot_environment(home: Home) -> dict[str, str]:
    return unattended_environment(home, os.environ.get("PATH", os.defpath))


def settings_problems(name: str, channel: ChannelSettings) -> Iterator[str]:
    if channel.url.strip():
        try:
            url_service(name, channel)
        except Refused as unknown:
            yield str(unknown)
    if channel.token:
        yield from _of_bot(name, channel)
    elif channel.allow or channel.workspace or channel.app_token:
        yield "It has a bot's settings, but no `token`. Add that in config.toml."
    elif not channel.url.strip():
        yield "It has neither a `url` nor a bot's `token`. Add one in config.toml."


def _of_bot(name: str, channel: ChannelSettings) -> Iterator[str]:
    if not (platform := platform_of(name, channel)):
        yield NO_PLATFORM
    elif names := [user for user in channel.allow if not re.fullmatch(_USER_IDS[platform], user)]:
        yield f"`allow` takes user ids, so {', '.join(names)} matches nobody. {_FIND_THE_ID}"
    if not channel.allow:
        yield f"`allow` is empty, so its bot serves nobody. {_FIND_THE_ID}"
    try:
        bot_workspace(channel)
    except Refused as missing:
        yield str(missing)
