"""A model's text as text for a chat: it notifies nobody, formats nothing, and fits the platform's limit."""

import html
import re

from goalgate.engine.delivery.destinations import Form

LIMITS: dict[Form, int] = {"telegram": 4096, "slack": 3000, "discord": 2000}
# The group is a link such as npm's, whose `@` mentions nobody.
_MENTION = re.compile(
    r"(https?://[\w-]{1,63}\.[a-z][\w./~-]{1,200}/@)(?!everyone|here)|(?<![^\W_])@(?=\w)|@(?=everyone|here)"
)
# Where a sender cannot turn mentions off, a zero-width space breaks those that the platform would act on.
_BROKEN_AT: dict[Form, re.Pattern[str]] = {
    "slack": re.compile(r"(?<![\w/])@(?=(?:here|channel|everyone)\b)"),
    "discord": re.compile(r"@(?=everyone|here)|(?<=<)@(?=[!&]?\d)"),
}
# Telegram finds no mention in code. The group is a link, as above.
_TELEGRAM_NAME = re.compile(r"(https?://[\w-]{1,63}\.[a-z][\w./~-]{1,200}/@)|(?<![^\W_])@\w{1,64}")
# A link stays whole and as it is. An emoji stays with its joiners.
_UNIT = re.compile(
    r"https?://[\w./:?=&%#+~@,()\u200b-]{1,500}|@\u200b|@\w{1,64}"
    r"|.(?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d.){0,12}",
    re.DOTALL,
)
_DISCORD_MARKUP = frozenset("\\*_~|`>#-[<")


def pieces(text: str, form: Form, limit: int, is_bot: bool = False) -> list[str]:
    """Cut by the length after escaping, at a line's end where one is near. `escaped` finishes each."""
    if form == "webhook":
        return [text]
    done: list[str] = []
    units: list[tuple[str, int]] = []
    size = 0
    for unit in _UNIT.findall(text if is_bot else _without_mentions(text, form)):
        sent = escaped(unit, form)
        if form == "telegram":  # through Apprise, a line's end is an entity
            sent = sent.replace("\n", "&#10;")
        cost = len(sent.encode("utf-16-le")) // 2
        while units and size + cost > limit:
            ends = (index for index in range(len(units), len(units) // 2, -1) if units[index - 1][0] == "\n")
            end = next(ends, len(units))
            done.append("".join(unit for unit, _ in units[:end]))
            units = units[end:]
            size = sum(cost for _, cost in units)
        units.append((unit, cost))
        size += cost
    return [piece for piece in (*done, "".join(unit for unit, _ in units)) if piece.strip()]


def escaped(piece: str, form: Form) -> str:
    if form == "discord":
        return "".join(map(_for_discord, _UNIT.findall(piece)))
    if form == "telegram":
        as_html = html.escape(piece, quote=False)
        return _TELEGRAM_NAME.sub(lambda found: found[1] or f"<code>{found[0]}</code>", as_html)
    return html.escape(piece, quote=False) if form == "slack" else piece


def _for_discord(unit: str) -> str:
    return unit.replace("_", "\\_") if unit[0] == "@" else "\\" * (unit[0] in _DISCORD_MARKUP) + unit


def _without_mentions(text: str, form: Form) -> str:
    if form == "other":  # any name may be a mention there, and some read Slack's `<!channel>`
        return _MENTION.sub(lambda found: found[1] or "@\u200b", text).replace("<!", "<\u200b!")
    return _BROKEN_AT[form].sub("@\u200b", text) if form in _BROKEN_AT else text
