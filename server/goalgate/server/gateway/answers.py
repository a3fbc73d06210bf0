"""What a person's words mean while an approval waits."""

import re

from goalgate.protocol import commands as c

_YES = re.compile(
    r"(?:(?:y|yes|yeah|yep|ok|okay|sure|approved?|allow|go|go ahead|do it|please|👍[\U0001f3fb-\U0001f3ff]?)"
    r"(?:[\s,.!]+|$))+",
    re.IGNORECASE,
)
_ALWAYS = re.compile(r"(?:(?:yes|approve|allow)[\s,]+)?always[.!]*", re.IGNORECASE)
# "No problem" and "no idea" are no refusals, so a reason follows a mark or a line's end.
_NO = re.compile(
    r"(?:n|no|nope|no thanks|deny|denied|don['\u2019]?t|👎[\U0001f3fb-\U0001f3ff]?)"
    r"(?:\s*[,.:;!\n\u2013\u2014]+|\s+-+|$)\s*(.*)",
    re.IGNORECASE | re.DOTALL,
)


def read_answer(text: str, approval_id: str) -> c.Approve | c.Deny | None:
    """A yes with a condition is no answer, because the call would run without the condition."""
    if _ALWAYS.fullmatch(text):
        return c.Approve(scope="always", id=approval_id)
    if _YES.fullmatch(text) and text.lower().rstrip(" ,.!") != "please":
        return c.Approve(scope="once", id=approval_id)
    if refusal := _NO.fullmatch(text):
        return c.Deny(reason=refusal[1], id=approval_id)
    return None
