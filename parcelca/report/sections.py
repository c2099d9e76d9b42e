"""Every page is a list of sections with text, a table and a chart. One template writes them all."""

import base64
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
lazy from jinja2 import Environment, PackageLoader, StrictUndefined
lazy from matplotlib.figure import Figure, FigureBase

from parcelca.report.maps.packing import map_script, map_style
from parcelca.version import __version__
lazy from parcelca.report.maps.drawing import house_style

WIDTH_INCHES = 11


type Draw = Callable[[FigureBase], None]
"""As a field's own annotation, it would import matplotlib at once."""


class Chart(NamedTuple):
    draw: Draw
    inches: float
    """Its height."""
    sets_margins: bool = False
    """Then it needs no layout engine, which takes longer than the drawing."""


class Bars(NamedTuple):
    """A table of numbers, each with a bar in its cell."""

    values: Mapping[str, float]
    form: str
    marks_first: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    """Of text."""
    chart: Chart | None = None
    bars: Bars | None = None
    subsections: Sequence[Section] = ()
    is_folded: bool = False
    link: str = ""
    """Its name in the page's header."""
    view: str = ""
    """The report's map that a button leads to, as "group: name"."""
    maps: Callable[[], dict[str, Any]] | None = None
    """Gives live maps, which a browser shows in place of the chart."""


class Page(NamedTuple):
    title: str
    finding: str
    what_was_run: str
    sections: list[Section]
    notes: list[str]


def write_page(page: Page, path: Path, viewer: dict[str, Any] | None = None) -> None:
    """One file that works offline, in which all text is escaped. `viewer` adds a live map."""
    loader = PackageLoader("parcelca.report")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"has_words": _has_words, "svg": _render_svg, "base64": _encode}
    templates.globals |= {"map_script": map_script, "map_style": map_style}
    text = templates.get_template("page.html").render(page=page, viewer=viewer, version=__version__)
    path.write_text(text, encoding="utf-8")


def draw_charts(figure: Figure, charts: Sequence[tuple[str, Chart]]) -> Figure:
    """Draw charts one below the other on an empty figure, each under its title if it has one."""
    heights = [chart.inches + (0.3 if title else 0) for title, chart in charts] or [1]
    figure.set_size_inches(WIDTH_INCHES, sum(heights))
    if not all(chart.sets_margins for _, chart in charts):
        figure.set_layout_engine("constrained")
    rows = figure.add_gridspec(len(heights), height_ratios=heights)
    with house_style():
        for row, (title, chart) in enumerate(charts):
            chart.draw(part := figure.add_subfigure(rows[row]))
            if title:
                part.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return figure


def _render_svg(chart: Chart) -> bytes:
    with house_style({"svg.fonttype": "none"}), io.BytesIO() as image:
        figure = draw_charts(Figure(), [("", chart)])
        figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
        return re.sub(rb"[\0-\x1f]\s*", b" ", image.getvalue())  # XML has no control characters.


def _encode(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")


def _has_words(column: Sequence[Any]) -> bool:
    number = r"[-+±\d]|$|n/a|inf|as needed|(under|over) \d"
    return not all(re.match(number, str(value)) for value in column)
