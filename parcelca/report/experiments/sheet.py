"""What an experiment has to say, for the terminal, the page and the figure alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd
from rich.console import Console

from parcelca.report.terminal import _table

if TYPE_CHECKING:
    from matplotlib.figure import Figure, FigureBase

WIDTH_INCHES = 11


@dataclass(frozen=True)
class Chart:
    draw: Callable[[FigureBase], None]
    inches: float
    """Its height."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: pd.DataFrame
    """Of text."""
    chart: Chart | None = None


@dataclass(frozen=True)
class Sheet:
    title: str
    what_was_run: str
    finding: str
    sections: list[Section]
    notes: list[str] = field(default_factory=list)


def print_sheet(sheet: Sheet) -> None:
    # The user's titles and labels are text, never markup.
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(sheet.title, style="bold", soft_wrap=True)
    console.print(sheet.what_was_run, soft_wrap=True)
    console.print(sheet.finding, soft_wrap=True, end="\n\n")
    for section in sheet.sections:
        console.print(section.title, style="bold", soft_wrap=True)
        console.print(_table(section.table))
    for note in sheet.notes:
        console.print(f"- {note}", soft_wrap=True)


def draw_sections(figure: Figure, sections: list[Section], *, titled: bool) -> Figure:
    """Draw the sections' charts one below the other on an empty figure."""
    from matplotlib import rc_context

    charts = [(section.title, section.chart) for section in sections if section.chart]
    heights = [chart.inches + 0.3 * titled for _, chart in charts]
    figure.set_size_inches(WIDTH_INCHES, sum(heights) or 1)
    figure.set_layout_engine("constrained")
    rows = figure.add_gridspec(len(charts) or 1, height_ratios=heights or None)
    # A `$` in a user's label is no formula.
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        for row, (title, chart) in enumerate(charts):
            part = figure.add_subfigure(rows[row])
            chart.draw(part)
            if titled:
                part.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return figure
