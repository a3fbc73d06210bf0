"""Each goal has a name of its own in its project. It is also the end of its branch's name."""

import itertools
import re
import unicodedata
from collections.abc import Collection

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.project import working_tree
from goalgate.engine.storage.store import Store
from goalgate.protocol.errors import INVALID_PARAMS, Refused

BRANCH_PREFIX = "goalgate/"
_LONGEST = 60
# As `git check-ref-format` has it. A leading hyphen would also pass for an option.
_NO_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[./]$")
_SMALL_WORDS = {"a", "an", "the", "to", "of", "in", "for", "and", "please"}


async def names_in_use(checkout: Checkout, store: Store) -> set[str]:
    await store.writer.is_delayed()
    return await store.goal_names(working_tree(checkout.folder), checkout.project.root)


def attempt_name(goal_name: str, number: int) -> str:
    return f"{goal_name}.{number}"


def choose_name(given: str | None, text: str, taken: Collection[str], attempts: int = 1) -> str:
    """Letter case does not tell two names apart, since some disks would take their branches for one."""
    folded = [name.casefold() for name in taken]

    def is_free(name: str) -> bool:
        names = [name, *(attempt_name(name, number) for number in range(1, attempts + 1) if attempts > 1)]
        owns = [f"{one.casefold()}/" for one in names]
        return not any(
            own.startswith(f"{other}/") or other.startswith(own) for own in owns for other in folded
        )

    if given is None:
        words = re.findall(r"\w+", unicodedata.normalize("NFC", text[:200]).lower())
        stem = "-".join([word for word in words if word not in _SMALL_WORDS][:4])[:40].strip("-") or "goal"
        return next(filter(is_free, itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))))
    name = given.strip()
    if len(name) > _LONGEST or _NO_BRANCH.search(name):
        raise Refused(
            f"{name!r} cannot be part of a branch's name. Use up to {_LONGEST} letters, digits and hyphens.",
            INVALID_PARAMS,
        )
    if not is_free(name):
        raise Refused(f"The name {name} is taken by a goal or a branch of this project. Give another --name.")
    return name
