"""Durations and counts, as people type and read them."""

import math
import re
from decimal import Decimal

_SECONDS_IN = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
    **dict.fromkeys(["d", "day", "days"], 86400.0),
}
_NUMBER = r"\d{1,30}(?:\.\d{1,30})?"  # a longer one could overflow
SIGNED_NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_PART = rf"({_NUMBER})\s*({'|'.join(sorted(_SECONDS_IN, key=len, reverse=True))})(?![a-z])"
_ONE = "minute|hour|day"
DURATION_PATTERN = rf"(?i:{_PART}(?:\s*(?:and\s+)?{_PART})*|{_NUMBER}|{_ONE})"


def parse_duration(text: str) -> float:
    """Return the seconds in `90`, `90s`, `10 min` or `1h30m`."""
    typed = " ".join(text.lower().split())
    # Ignoring case, the pattern would take a dotless i or a long s for a unit's letter.
    if not re.fullmatch(DURATION_PATTERN, typed) or re.search("[\u0131\u017f]", typed):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 10m or 1h30m")
    parts = re.findall(_PART, typed) or [("1", typed) if typed in _SECONDS_IN else (typed, "s")]
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{round(seconds, 2 if seconds < 1 else 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(
        f"{amount}{unit}" for amount, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if amount
    )


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" if amount == 1 else f"{amount:,} {noun}s"


def parse_count(text: str) -> int:
    """Return the number in `200000`, `200,000`, `200k` or `1.5M`."""
    found = re.fullmatch(rf"(\d{{1,3}}(?:[,_]\d{{3}}){{1,9}}|{_NUMBER})\s*([km]?)", text.strip().lower())
    if not found or ("." in found[1] and not found[2]):
        raise ValueError(f"{text!r} is not a count; write it like 200000, 200k or 1.5M")
    return round(Decimal(found[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6}[found[2]])


def parse_dollars(text: str) -> float:
    if not (found := re.fullmatch(rf"\$?\s*({_NUMBER}|\.\d+)\s*(?:\$|usd)?", text.strip().lower())):
        raise ValueError(f"{text!r} is not an amount in US dollars; write it like 5 or 0.50")
    return float(found[1])


def format_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def parse_target(text: str) -> tuple[float, bool]:
    """Return the number in `90`, `200,000`, `1e-3` or `20%`, and whether it is a percentage."""
    found = re.fullmatch(rf"({SIGNED_NUMBER})\s*(%?)", text.strip())
    if not found or not math.isfinite(number := float(found[1].replace(",", ""))):
        raise ValueError(
            f"{text!r} is no target; write a number in the metric's own unit, like 90 or 0.5, or a "
            "gain, like 20%"
        )
    if found[2] and number <= 0:
        raise ValueError(f"{text!r} is no gain; write it like 20%, and let --minimize give the direction")
    return number, bool(found[2])


def format_number(value: float) -> str:
    """Whole numbers stay whole, since a size in bytes may differ in its last digit."""
    return f"{value:,.0f}" if 100_000 <= abs(value) < 1e15 else f"{value:,.6g}"


def format_size(size: float) -> str:
    for unit in ("kB", "MB", "GB"):
        if (size := size / 1000) < 999.5:
            return f"{size:.3g} {unit}"
    return f"{size / 1000:.3g} TB"
