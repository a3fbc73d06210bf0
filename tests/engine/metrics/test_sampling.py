"""Telling a gain from noise, in seeded simulations."""

import random

import pytest

from goalgate.engine.metrics import sampling

TRIES = 1000


class Machine:
    """Each run is its true value with noise, on a machine that may grow steadily slower."""

    def __init__(self, seed, noise, drift=0.0, outliers=0.0, step=0.0):
        self.random, self.runs = random.Random(seed), 0
        self._noise, self._drift, self._outliers, self._step = noise, drift, outliers, step

    def side(self, truth):
        async def run():
            self.runs += 1
            value = truth * self.random.gauss(1, self._noise) * (1 + self._drift * self.runs)
            value *= 3 if self.random.random() < self._outliers else 1
            return round(value / self._step) * self._step if self._step else value

        return run


async def share_kept(gain, tries=TRIES, **kind):
    """As a goal does it: the baseline says whether the metric is exact."""
    kept = runs = 0
    for seed in range(tries):
        machine = Machine(seed, **kind)
        first = await sampling.first_value(machine.side(100))
        exact = first.value if first.is_exact else None
        found = await sampling.is_better(machine.side(100 - gain), machine.side(100), exact)
        kept, runs = kept + found.holds, runs + found.runs
    return kept / tries, runs / tries


async def test_at_five_percent_noise_no_effect_is_seldom_kept_and_a_true_gain_nearly_always():
    assert (await share_kept(0, noise=0.05))[0] <= 0.05
    assert (await share_kept(15, noise=0.05))[0] >= 0.95


@pytest.mark.parametrize(
    "kind", [{"drift": 0.02}, {"drift": -0.01}, {"outliers": 0.1}, {"step": 10}], ids=str
)
async def test_drift_stray_runs_and_a_coarse_timer_make_no_gain(kind):
    assert (await share_kept(0, 300, noise=0.05, **kind))[0] <= 0.05


async def test_more_noise_takes_more_runs():
    runs = [(await share_kept(15, 50, noise=noise))[1] for noise in (0.01, 0.15)]
    assert runs[0] == 10
    assert runs[1] > 15


async def test_a_metric_with_no_noise_takes_the_fewest_runs():
    side = Machine(0, noise=0).side
    first = await sampling.first_value(side(100))
    shown = [
        first,
        await sampling.is_better(side(100), side(100), 100),
        await sampling.is_better(side(99.999), side(100), 100),
        await sampling.meets(side(90), 90, is_exact=True),
        await sampling.meets(side(91), 90, is_exact=True),
    ]
    assert all(one.is_exact for one in shown)
    assert [(one.holds, one.runs) for one in shown] == [
        (True, 2),
        (False, 1),
        (True, 3),
        (True, 2),
        (False, 1),
    ]


async def test_a_try_that_brings_noise_is_no_longer_taken_as_exact():
    values = iter([90, *[110, 95, 105] * 30])

    async def run():
        return next(values)

    found = await sampling.is_better(run, Machine(0, noise=0).side(100), 100)
    assert (found.holds, found.is_exact) == (False, False)


@pytest.mark.parametrize(("truth", "least", "most"), [(80, 0, 0.05), (84, 0, 0.01), (70, 0.95, 1)])
async def test_a_target_is_confirmed_only_if_it_is_really_met(truth, least, most):
    machines = [Machine(seed, noise=0.05) for seed in range(200)]
    for found in (
        [await sampling.meets(machine.side(truth), 80, is_exact=False) for machine in machines],
        [await sampling.gains(machine.side(truth), machine.side(100), 20) for machine in machines],
    ):
        assert least <= sum(one.holds for one in found) / len(found) <= most
