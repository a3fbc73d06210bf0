"""A goal's metric in words, and as a plot in plain text."""

from goalgate.protocol.types import Metric, Try
from goalgate.protocol.units import format_number

_PLOT_WIDTH = 40


def target_words(metric: Metric) -> str:
    if metric.target is None:
        return f"a gain of {format_number(metric.gain or 0)}%"
    return f"{format_number(metric.target)} or {'less' if metric.direction == 'minimize' else 'more'}"


def opening_line(metric: Metric) -> str:
    """It says which number a percentage means, since 90% is easily typed for a coverage of 90."""
    subject = f"The metric {metric.name}" if metric.name else "The metric"
    gain = f", which is a gain of {format_number(metric.gain)}% over that" if metric.gain else ""
    return (
        f"{subject} is {shown(metric.baseline)} before any work. The target is {target_words(metric)}{gain}."
    )


def metric_line(metric: Metric) -> str:
    if metric.baseline is None:
        return f"The metric has not been measured yet. The target is {target_words(metric)}."
    best = (
        "No try has improved on"
        if metric.best == metric.baseline
        else f"The best is {shown(metric.best)}, from"
    )
    name = f" ({metric.name})" if metric.name else ""
    start = f"{shown(metric.baseline)}{name}"
    return (
        f"{best} {start} at the start. The target is {target_words(metric)}. {metric.confirmation}".rstrip()
    )


def try_line(one: Try) -> str:
    return f"Try {one.turn} is {'kept' if one.kept else 'not kept'}. {one.reason}"


def shown(value: float | None) -> str:
    return "-" if value is None else format_number(value)


def plot(metric: Metric) -> str:
    """Each try is a row, with its mark on a scale that the target crosses."""
    if metric.baseline is None or metric.target is None:
        return ""
    rows = [
        ("start", metric.baseline, "o", ""),
        *(
            (f"try {one.turn}", one.value, "*" if one.kept else "x", "kept" if one.kept else "not kept")
            for one in metric.history
        ),
        ("target", metric.target, "|", ""),
    ]
    values = [value for _, value, _, _ in rows if value is not None]
    low, span = min(values) / 2, max(values) / 2 - min(values) / 2  # halves, which cannot overflow

    def track(value: float | None, mark: str) -> str:
        cells = ["."] * (_PLOT_WIDTH + 1)
        for at, sign in ((metric.target, "|"), (value, mark)):
            if at is not None:
                cells[round((at / 2 - low) / (span or 1) * _PLOT_WIDTH)] = sign
        return "".join(cells)

    label_width, value_width = max(len(row[0]) for row in rows), max(len(shown(row[1])) for row in rows)
    return "\n".join(
        f"{label:<{label_width}}  {shown(value):>{value_width}}  {track(value, mark)}  {note}".rstrip()
        for label, value, mark, note in rows
    )
