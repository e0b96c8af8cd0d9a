"""Lay out a small chart of values against dates, for a template to draw as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

WIDTH, HEIGHT = 360, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, WIDTH - 8, 12, HEIGHT - 26
_INSET = 34


@dataclass(frozen=True)
class Dot:
    """One value, placed in the chart's pixels."""

    x: float
    y: float
    is_signed: bool
    label: str
    has_changed: bool


@dataclass(frozen=True)
class Chart:
    """A chart that is ready to draw: its labelled lines and dates, and each series' dots."""

    title: str
    levels: list[tuple[float, str]]
    dates: list[tuple[float, date]]
    series: dict[str, list[Dot]]
    frame: tuple[int, int, int, int] = (WIDTH, HEIGHT, _LEFT, _RIGHT)


@dataclass(frozen=True)
class Value:
    """One value to plot, with the words that its tooltip shows."""

    day: date
    value: float
    is_signed: bool
    words: str
    has_changed: bool = False
    """Whether it differs from the value before it by more than noise."""


def chart(
    title: str, series: Mapping[str, Sequence[Value]], levels: Mapping[float, str], days: Sequence[date]
) -> Chart:
    """Lay out the series. `levels` are the labelled lines, from the bottom up. Charts with the same `days` line up."""
    first, last, (low, *_, high) = min(days), max(days), levels

    def x(day: date) -> float:
        share = (day - first) / (last - first) if last > first else 0.5
        return round(_LEFT + _INSET + share * (_RIGHT - _LEFT - 2 * _INSET), 1)

    def y(value: float) -> float:
        return round(_BOTTOM + (value - low) / (high - low) * (_TOP - _BOTTOM), 1)

    return Chart(
        title,
        [(y(level), name) for level, name in levels.items()],
        [(x(day), day) for day in sorted({first, last})],
        {
            name: [
                Dot(x(each.day), y(each.value), each.is_signed, f"{each.day}: {each.words}", each.has_changed)
                for each in values
            ]
            for name, values in series.items()
        },
    )
