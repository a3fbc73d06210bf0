"""One way to send: a channel's URL through Apprise, or a bot that the gateway keeps."""

import logging
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import anyio

from goalgate.engine.config.settings import ChannelSettings
from goalgate.engine.delivery.destinations import Form, url_form
from goalgate.engine.delivery.markup import LIMITS, escaped
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused

if TYPE_CHECKING:
    from apprise import NotifyBase

_NETWORK_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE")


class SendFailed(Refused):
    def __init__(self, message: str, retry_after: float | None = None, is_final: bool = False) -> None:
        super().__init__(message)
        self.retry_after, self.is_final = retry_after, is_final


@dataclass
class Sender:
    form: Form
    limit: int
    send: Callable[[str], Awaitable[None]]  # one piece; raises SendFailed
    is_bot: bool = False  # it can turn mentions off


def url_sender(name: str, channel: ChannelSettings, is_failure: bool, secrets: Mapping[str, str]) -> Sender:
    """Slow the first time, since Apprise loads."""
    import apprise

    service, form = url_service(name, channel), url_form(channel.url)
    kind = apprise.NotifyType.FAILURE if is_failure else apprise.NotifyType.INFO
    # Apprise can be given a proxy in no other way. Nothing else in the server reads these.
    os.environ.update({key: value for key, value in secrets.items() if key.upper() in _NETWORK_VARIABLES})

    def post(piece: str) -> None:
        text = escaped(piece, form) if form == "discord" else piece  # Apprise escapes for the others
        declared: str | None = "text"
        if form == "telegram":  # Apprise's conversion would drop indentation and empty lines
            text, declared = escaped(piece, form).replace("\n", "&#10;"), None
            service.notify_format = apprise.NotifyFormat.HTML
        result = apprise.Apprise(service).notify(
            text, notify_type=kind, body_format=declared, log_level=logging.WARNING
        )
        if not result:
            raise SendFailed(
                without_secrets(" ".join(entry.message for entry in result.logs()), channel)
                or "It was refused."
            )

    async def send(piece: str) -> None:
        await anyio.to_thread.run_sync(partial(post, piece), abandon_on_cancel=True)

    return Sender(form, LIMITS.get(form, service.body_maxlen), send)


def url_service(name: str, channel: ChannelSettings) -> "NotifyBase":
    import apprise

    keep_out_of_the_log("apprise")
    url, asset = (
        channel.url.strip(),
        apprise.AppriseAsset(app_id="Goalgate", app_desc="Goalgate", image_url_mask="", image_url_logo=""),
    )
    service = apprise.Apprise.instantiate(url, asset)
    if not service and re.match(r"(?i)https?://", url):
        address, _, query = url.partition("?")  # Apprise would take the query for its own options
        if service := apprise.Apprise.instantiate(f"json{address[4:]}", asset):
            vars(service).update(params=dict(parse_qsl(query, keep_blank_values=True)))
    if not service:
        raise SendFailed(
            f"The url of the channel {name} is not one that Apprise knows. Correct it in config.toml."
        )
    if root := channel.api_url.rstrip("/"):
        places = {
            "telegram": {"notify_url": f"{root}/bot"},
            "slack": {"api_url": f"{root}/{{}}", "webhook_url": f"{root}/services"},
            "discord": {"notify_url": f"{root}/webhooks"},
        }
        vars(service).update(places.get(url_form(url), {}))
    return service


def without_secrets(text: str, channel: ChannelSettings) -> str:
    parts = re.split(r"[/:@?&=]", f"{channel.url}/{channel.token}/{channel.app_token}")
    for secret in sorted((part for part in parts if len(part) >= 8), key=len, reverse=True):
        text = text.replace(secret, "…")
    return headline(text, 300)


def keep_out_of_the_log(library: str) -> None:
    """Its messages quote URLs and tokens."""
    (logger := logging.getLogger(library)).propagate = False
    logger.handlers = logger.handlers or [logging.NullHandler()]
