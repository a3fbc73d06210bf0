"""The number in a metric's output, and a target as it is typed."""

import pytest

from goalgate.engine.metrics.reading import NoNumber, read_number
from goalgate.protocol.units import parse_target


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("12\n", 12),
        ("\ufeff 0.5 \r\n\r\n", 0.5),
        ("3 files\n-1e-3", -0.001),
        ("METRIC seconds=1.5\nMETRIC memory=9\ndone in 3s", 1.5),
        ("\ufeffmetric  Top 1 = 91.5%\r\n", 91.5),
        ("METRIC loss=3\nMETRIC loss=2\n", 2),
        ("204,800 dist/app2.js", 204800),
        ("took 12.5ms.", 12.5),
        ('{"p95": 7}', 7),
        ("size: 1200 kB", 1200),
    ],
)
def test_it_is_a_metric_line_or_else_the_last(output, value):
    assert read_number(output, None)[0] == value


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        ("", "printed nothing"),
        ("1\nall done", "no number"),
        ("METRIC a=\n3", "no number"),
        ("TOTAL 120 12 90%", "several numbers"),
        ("0,52", "several numbers"),
        ("real 0m1.2s", "no number"),
        ("version 1.2.3", "no number"),
        ("nan", "not a finite"),
        ("METRIC a=-Infinity", "not a finite"),
        ("1e999", "not a finite"),
        ("9" * 100_000, "just one number"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused(output, problem):
    with pytest.raises(NoNumber, match=problem):
        read_number(output, None)


@pytest.mark.parametrize(
    ("first", "later", "outcome"),
    [
        ("METRIC a=5", "METRIC b=1\nMETRIC a=4", 4),
        ("5", "METRIC a=1\n4", 4),
        ("2 errors", "1 error", 1),
        ("METRIC a=5", "1", "no line `METRIC a="),
        ("METRIC a=5", "METRIC a=5\nMETRIC a=1", "more than once"),
        ("warming up\n5", "5\n0.001", "more than once"),
        ("900ms", "1.2s", "its unit was 'ms'"),
    ],
)
def test_a_later_run_must_print_it_as_the_first_did(first, later, outcome):
    form = read_number(first, None)[1]
    if isinstance(outcome, str):
        with pytest.raises(NoNumber, match=outcome):
            read_number(later, form)
    else:
        assert read_number(later, form)[0] == outcome


def test_a_target_is_a_number_or_a_gain():
    typed = ["90", " 20 % ", "200,000", "-1.5", "0", ".5%"]
    assert list(map(parse_target, typed)) == [
        (90, False),
        (20, True),
        (200_000, False),
        (-1.5, False),
        (0, False),
        (0.5, True),
    ]
    for wrong in ("", "200kB", "0,5", "nan", "1e999", "-20%", "0%"):
        with pytest.raises(ValueError, match="write"):
            parse_target(wrong)
