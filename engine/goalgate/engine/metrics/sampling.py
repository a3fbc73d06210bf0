"""How often to run a metric, and what the runs show. Lower is better here, so callers negate a maximum."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from statistics import median

from scipy.stats import binomtest, mannwhitneyu

Run = Callable[[], Awaitable[float]]

# The test is made after so many runs of each side. Above the p-value beside it, more runs are not worth it.
_LOOKS = {5: 0.5, 8: 0.3, 12: 0.2, 20: 0.1, 30: 0.0}
_ALPHA = 0.04 / len(_LOOKS)  # each look is a chance of a false gain, so together they stay below 5%
_BASELINE_RUNS = 7


@dataclass
class Showing:
    value: float  # the median
    runs: int
    holds: bool = True
    against: float | None = None  # the other side's median
    is_exact: bool = False  # every run of a side gave the same number


async def first_value(run: Run) -> Showing:
    values = [await run(), await run()]
    if values[0] == values[1]:
        return Showing(values[0], 2, is_exact=True)
    values += [await run() for _ in range(_BASELINE_RUNS - 2)]
    return Showing(median(values), len(values))


async def is_better(run: Run, other: Run, others_exact_value: float | None) -> Showing:
    """A metric that has shown no noise is trusted only while each run gives the same number again."""
    spent = 0
    if (known := others_exact_value) is not None:
        if (value := await run()) >= known:
            return Showing(value, 1, False, known, is_exact=True)
        if (await other(), await run()) == (known, value):
            return Showing(value, 3, True, known, is_exact=True)
        spent = 3  # these led here by looking good, so the test must not count them
    return await _interleaved(run, other, lambda value: value, spent)


async def meets(run: Run, target: float, is_exact: bool) -> Showing:
    """The sign test says whether a typical run meets the target."""
    values: list[float] = []
    if is_exact and ((first := await _added(values, run)) > target or first == await _added(values, run)):
        return Showing(first, len(values), first <= target, is_exact=True)
    for count, hopeless in _LOOKS.items():
        while len(values) < count:
            await _added(values, run)
        chance = binomtest(sum(value <= target for value in values), count, alternative="greater").pvalue
        if not _ALPHA < chance <= hopeless:
            break
    return Showing(median(values), len(values), bool(chance <= _ALPHA))


async def gains(run: Run, baseline: Run, percent: float) -> Showing:
    """The baseline runs again beside it, since the machine may be faster or slower than it was."""
    return await _interleaved(run, baseline, lambda value: value - abs(value) * percent / 100, 0)


async def _interleaved(run: Run, other: Run, to_beat: Callable[[float], float], spent: int) -> Showing:
    """Mann-Whitney's test goes by ranks, so a cold start or a stray slow run counts for little."""
    own: list[float] = []
    others: list[float] = []
    for count, hopeless in _LOOKS.items():
        while len(own) < count:
            # The sides take turns at going first, so a steady drift favours neither.
            for values, side in [(own, run), (others, other)][:: -1 if len(own) % 2 else 1]:
                await _added(values, side)
        chance = mannwhitneyu(own, list(map(to_beat, others)), alternative="less").pvalue
        if not _ALPHA < chance <= hopeless:
            break
    return Showing(median(own), spent + 2 * len(own), bool(chance <= _ALPHA), median(others))


async def _added(values: list[float], run: Run) -> float:
    values.append(await run())
    return values[-1]
