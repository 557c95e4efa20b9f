"""Lays out a queue's history as stacked bars. Positions are percentages, so the chart fits any width."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import count

from relevo.monitoring.history import HistorySpan, Period, QueueHistory

STACKED = ("successful", "retried", "abandoned", "failed")
GRID_LINES = 4
# How a step is named, how the axis names it, and how many steps share a name there.
_LABELS: dict[Period, tuple[str, str, int]] = {
    "hour": ("%H:%M", "%H:%M", 10),
    "day": ("%a %H:%M", "%H:%M", 3),
    "week": ("%a %d %b %H:%M", "%a %d", 4),
    "month": ("%a %d %b", "%d %b", 5),
}


@dataclass
class Block:
    status: str
    top: float
    height: float


@dataclass
class Column:
    span: HistorySpan
    label: str
    on_axis: str | None
    left: float
    blocks: list[Block]
    added_top: float


@dataclass
class HistoryChart:
    columns: list[Column]
    column_width: float
    grid: list[tuple[int, float]]  # A value, and how far down its line is.


def history_chart(history: QueueHistory, timezone: tzinfo) -> HistoryChart:
    series = history.series
    peak = max(max(span.new, sum(getattr(span, status) for status in STACKED)) for span in series)
    step = next(size * 10**power for power in count() for size in (1, 2, 3, 5) if size * 10**power * GRID_LINES >= peak)
    scale, width = 100 / (step * GRID_LINES), 100 / len(series)
    pattern, axis_pattern, every = _LABELS[history.period]
    zone = UTC if history.period == "month" else timezone  # Days are tallied in UTC.
    columns = [
        Column(
            span=span,
            label=(local := span.start.astimezone(zone)).strftime(pattern),
            on_axis=None if span.start.timestamp() // history.step_seconds % every else local.strftime(axis_pattern),
            left=place * width,
            blocks=_stack(span, scale),
            added_top=100 - span.new * scale,
        )
        for place, span in enumerate(series)
    ]
    return HistoryChart(columns, width, [(line * step, 100 - line * step * scale) for line in range(GRID_LINES + 1)])


def _stack(span: HistorySpan, scale: float) -> list[Block]:
    blocks, top = [], 100.0
    for status in STACKED:
        if height := getattr(span, status) * scale:
            top -= height
            blocks.append(Block(status, top, height))
    return blocks
