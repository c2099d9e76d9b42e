"""The parts of the report below the map. The template draws their charts as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from parcelca.io.writing import palette
from parcelca.report import wording

WIDTH, HEIGHT = 400, 220
"""Of the plotting area, in the SVG's units."""
DASHES = ("", "7 3", "2 3")


class Bar(NamedTuple):
    label: str
    length: float
    """From 0 to 1."""
    text: str
    is_marked: bool


class Line(NamedTuple):
    name: str
    colour: str
    dashes: str
    points: list[list[float]]


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    reference: list[list[float]]


@dataclass(frozen=True)
class Part:
    title: str
    text: str = ""
    bars: Sequence[Bar] = ()
    charts: Sequence[Chart] = ()
    table: pd.DataFrame | None = None
    """Of text."""
    is_folded: bool = False
    view: str = ""
    """The scenario's map that a button leads to."""


def bars(values: Mapping[str, float], text: str, *, marked: int | None = None) -> list[Bar]:
    """The first `marked` stand out; all of them by default."""
    longest = max(values.values(), default=0) or 1
    return [
        Bar(label, max(value / longest, 0), text.format(value), marked is None or row < marked)
        for row, (label, value) in enumerate(values.items())
    ]


def line_chart(
    title: str,
    curves: Mapping[str, tuple[Any, Any]],
    *,
    x: tuple[str, str],
    y: tuple[str, str],
    reference: Sequence[tuple[float, float]] = (),
    y_spans: Sequence[float] = (),
    names: Sequence[str] = (),
) -> Chart:
    """`x` and `y` are a label and a format. Charts with the same `names` have the same colours."""
    points = {name: np.column_stack(xy).astype(float) for name, xy in curves.items()}
    points = {name: xy[np.isfinite(xy).all(axis=1)] for name, xy in points.items()}
    guide = np.reshape(reference, (-1, 2))
    everything = np.vstack([*points.values(), guide])
    everything = everything if len(everything) else np.eye(2)
    across, up = _ticks(everything[:, 0]), _ticks(np.append(everything[:, 1], y_spans))

    def placed(xy: np.ndarray) -> list[list[float]]:
        share = (xy - (across[0], up[0])) / (np.ptp(across), np.ptp(up))
        return (share * (WIDTH, -HEIGHT) + (0, HEIGHT)).round(1).tolist()

    def labelled(ticks: np.ndarray, form: str, start: int, end: int) -> list[tuple[float, str]]:
        labels = (format(t, form) if form else wording.figure(t, 5) for t in ticks.round(12) + 0.0)
        return list(zip(np.linspace(start, end, len(ticks)).round(1).tolist(), labels, strict=True))

    lines = []
    for name, xy in points.items():
        n = list(names or points).index(name)
        colour = palette.DISTINCT[n % 6] if len(names or points) > 1 else palette.DISTINCT[1]
        lines.append(Line(name, colour, DASHES[n // 6 % len(DASHES)], placed(xy)))
    ticks = labelled(across, x[1], 0, WIDTH), labelled(up, y[1], HEIGHT, 0)
    return Chart(title, x[0], y[0], *ticks, lines, placed(guide))


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Any table, as a reader wants it."""

    def shown(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if value is None or value is pd.NA or value != value:
            return ""
        if isinstance(value, float):
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else wording.figure(value)
        return f"{value:,}" if isinstance(value, int) and abs(value) > 9999 else str(value)

    return table.astype(object).map(shown).rename(columns=wording.plain)


def _ticks(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    high = high if high > low else low + 1
    return np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
