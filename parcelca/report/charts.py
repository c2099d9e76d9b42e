"""The charts of all pages. Each draws on a figure that it is given, and so loads no matplotlib."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import FigureBase

from parcelca.io.writing.palette import DISTINCT, MUTED
from parcelca.report import wording
from parcelca.report.sections import Chart

ORANGE, BLUE, *_ = DISTINCT
GREY, FAINT = "#777777", "#e6e8eb"
PANELS_ACROSS = 3
PANEL_INCHES = 3.4
MOST_TICKS = 12


class Lines(NamedTuple):
    """One panel. Each axis has a label, and a format for its ticks if they are no plain numbers."""

    title: str
    curves: Mapping[str, tuple[Any, Any]]
    x: tuple[str, str]
    y: tuple[str, str]
    guide: tuple[Any, Any] = (), ()
    """A dashed line."""
    top: float | None = None
    """The y axis then runs from 0 to this."""
    x_ticks: Mapping[float, str] | None = None


def line_chart(panels: Sequence[Lines]) -> Chart | None:
    """Curves of one name look alike in all panels, and share a key."""
    names = list(dict.fromkeys(name for panel in panels for name in panel.curves if name))
    looks = {n: (DISTINCT[i % 6], ("-", "--", ":")[i // 6 % 3]) for i, n in enumerate(names)}
    key_inches = 0.25 * -(-len(names) // 4)
    inches = PANEL_INCHES * count_rows(len(panels)) + key_inches

    def draw(figure: FigureBase) -> None:
        margins = {"left": 0.075, "right": 0.97 if len(panels) > 1 else 0.5, "wspace": 0.32}
        margins |= {"top": 1 - 0.5 / inches, "bottom": (0.55 + key_inches) / inches, "hspace": 0.45}
        key = {}
        for ax, panel in zip(_add_panels(figure, len(panels), **margins), panels, strict=True):
            ax.plot(*panel.guide, color=MUTED, linewidth=0.9, linestyle="--")
            for name, (x, y) in panel.curves.items():
                colour, dashes = looks.get(name, (BLUE, "-"))
                marker = "o" if len(x) <= MOST_TICKS else ""
                (key[name],) = ax.plot(x, y, color=colour, ls=dashes, marker=marker, markersize=4)
            _label_axes(ax, panel)
        if names:
            figure.legend([key[name] for name in names], names, loc="lower left", ncols=4)

    return Chart(draw, inches, sets_margins=True) if panels else None


def interval_chart(
    table: pd.DataFrame,
    series: Sequence[tuple[str, Any, str | None]],
    change: str,
    labels: tuple[str, str],
    baseline: tuple[str, float] | None = None,
) -> Chart:
    """For each row, scores with their intervals, and beside them the column `change`.

    Each of `series` is a column, its colour or colours, and its name in the key.
    """

    def draw(figure: FigureBase) -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        shifts = 0.26 * (np.arange(len(series)) - (len(series) - 1) / 2)
        rows = [(left, shift, *one) for shift, one in zip(shifts, series, strict=True)]
        for ax, shift, column, colour, name in (*rows, (right, 0, change, BLUE, None)):
            y = np.arange(len(table)) + shift
            ax.hlines(y, table[f"{column}_low"], table[f"{column}_high"], colors=colour)
            ax.scatter(table[column], y, c=colour, s=22, label=name)
            ax.locator_params(axis="x", nbins=6)
            ax.grid(axis="y", color=FAINT)
            ax.set(axisbelow=True, xlabel=labels[ax is right])
        left.set_yticks(range(len(table)), table.index.str[:40])
        left.set_ylim(len(table) - 0.5, -0.5)
        right.axvline(0, color=GREY, linewidth=0.8)
        if baseline:
            left.axvline(baseline[1], color=GREY, linewidth=0.9, linestyle="--", label=baseline[0])
            left.set_xlim(left=0)
            figure.legend(loc="outside lower center", ncols=3)

    return Chart(draw, (1.2 if baseline else 0.9) + 0.25 * len(table) * len(series))


def panel_chart(draw: Callable[..., None], count: int, *arguments: Any) -> Chart:
    """`draw` takes so many axes, and then the arguments."""
    inches = PANEL_INCHES * count_rows(count)
    return Chart(lambda figure: draw(_add_panels(figure, count), *arguments), inches)


def count_rows(panels: int) -> int:
    return -(-panels // PANELS_ACROSS)


def _add_panels(figure: FigureBase, count: int, **margins: Any) -> list[Axes]:
    places = figure.add_gridspec(count_rows(count), min(count, PANELS_ACROSS), **margins)
    return [figure.add_subplot(places[place]) for place in range(count)]


def _label_axes(ax: Axes, panel: Lines) -> None:
    def word(form: str, tick: float, _: int) -> str:
        tick = round(tick, 12) + 0.0
        return format(tick, form) if form else wording.figure(tick, 5)

    ax.set_title(fill(panel.title, 48, max_lines=2), loc="left", y=1, size=10, weight="bold")
    ax.locator_params(nbins=4, steps=[1, 2, 5, 10])
    for axis, (label, form) in ((ax.xaxis, panel.x), (ax.yaxis, panel.y)):
        axis.set_label_text(label)
        axis.set_major_formatter(partial(word, form))
    ax.grid(axis="y", color=FAINT)
    if panel.top:
        ax.set_ylim(0, panel.top * 1.05)
    if panel.x_ticks:
        ax.set_xticks(list(panel.x_ticks), panel.x_ticks.values())
