"""Which failing tests do not count: those that the user named, or that failed before any work."""

import re
from collections.abc import Iterable

from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.state import GateState, Wording
from goalgate.protocol.types import Finding

_SEPARATOR = r"(?:::|\s[>\u203a]\s|[./#])"
_PARAMETERS = re.compile(r"(?s)(?<=\w)(?:\[.*\]|\(.*\)(?:\[.*\])?)$")
_FILE = re.compile(r"(\S+\.\w+)(?:::| > )")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]|\s|\d")


def excused_tests(gate: GateState, failing: Iterable[str], wording: Wording) -> tuple[str, ...]:
    """A test that the goal names is what the goal is about.

    A later remark may say to leave a test alone, so it ends no excuse that was given by name.
    """
    if not gate.has_excuses:
        return ()
    existing = set(gate.baseline.failing if gate.allow_existing and gate.baseline else ())
    known = [given for given in gate.known_failures if given not in gate.ended_excuses]
    return tuple(
        test
        for test in failing
        if (
            any(names(given, test) for given in known)
            or (test in existing and not is_named_in(wording.remarks, test))
        )
        and test not in gate.ended_excuses
        and not is_named_in(wording.criteria, test)
    )


def marked_as_excused(gate: GateState) -> tuple[Finding, ...]:
    """Return its findings, with those of excused tests last. A name that fits another failure is not one."""
    counted = set(gate.failing) - set(gate.excused)

    def is_excused(test: str) -> bool:
        return any(names(test, one) for one in gate.excused) and not any(names(test, one) for one in counted)

    tests = set(filter(is_excused, {one.test for one in gate.findings if one.test}))
    marked = (one.model_copy(update={"excused": one.test in tests}) for one in gate.findings)
    return tuple(sorted(marked, key=lambda one: one.excused))


def has_lost_an_excuse(gate: GateState, wording: Wording) -> bool:
    """Say whether the user has named one of its excused tests since it ran."""
    return excused_tests(gate, gate.excused, wording) != gate.excused


def excuses_ended_by(run: GateRun, gate: GateState) -> frozenset[str]:
    outcomes, existing = run.tests.outcomes, set(gate.baseline.failing if gate.baseline else ())
    if passed := run.tests.named("passed"):
        return frozenset(
            test
            for test in passed
            if test in existing or any(names(given, test) for given in gate.known_failures)
        )
    if not ran_to_its_end(run):
        return frozenset()
    # The runner lists only its failures, so a test that it leaves out has passed.
    unlisted = {given for given in gate.known_failures if not any(names(given, test) for test in outcomes)}
    return frozenset(unlisted | (existing - outcomes.keys()))


def ran_to_its_end(run: GateRun) -> bool:
    return run.result.exit_code == 0 or (run.result.exit_code is not None and not run.tests.unexplained)


def names(given: str, test: str) -> bool:
    """A test may be given by its full name or by the end of that, and with or without its parameters."""
    given = " ".join(given.split()).removeprefix("./")
    if not given or re.split(_SEPARATOR, given)[-1] not in test:
        return False
    ending = re.compile(f"(?:^|{_SEPARATOR}){_SEPARATOR.join(map(re.escape, re.split(_SEPARATOR, given)))}$")
    return any(ending.search(form) for form in (test, _PARAMETERS.sub("", test)))


def is_named_in(wording: str, test: str) -> bool:
    """By its own name, its class or its file. In doubt it is named, since that only takes an excuse away."""
    bare = _PARAMETERS.sub("", test)
    file = found[1] if (found := _FILE.match(bare)) else ""
    inner = bare[found.end() :] if found else bare.partition("::")[2] or bare
    *groups, own = inner.split(" > ") if " > " in bare else re.split(_SEPARATOR, inner)
    # A group's title such as "cart" is a word that any goal may use, and so is a module's name.
    words = [
        own,
        *(group for group in groups if re.match(r"Test\w|\w+Tests?$", group)),
        file.rpartition("/")[2],
    ]
    return any(_mentions(wording, word) for word in words if word)


def _mentions(wording: str, word: str) -> bool:
    """A file or class counts only where no single test of it follows."""
    pattern = r"\s+".join(map(re.escape, word.split()))
    flags = re.IGNORECASE if _LOOKS_LIKE_CODE.search(word) else re.NOFLAG
    return bool(re.search(rf"(?<!\w){pattern}(?!\w|::\w|[.#]test|\s>\s)", wording, flags))
