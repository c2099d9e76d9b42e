"""A workshop on paper: a sheet for each idea, and one that compares them."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill
from threading import Lock
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.patheffects import withStroke

from parcelca.errors import InputError
from parcelca.io.writing.palette import MUTED
from parcelca.report.maps import drawing, plan_layers
from parcelca.report.maps.geometry import MapGeometry
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.prints import PNG_DPI
from parcelca.report.maps.sheet import Panel, Sheet, letters_in
from parcelca.space.geometry.parts import simple_parts
from parcelca.workshop import summaries
from parcelca.workshop.ideas import MOST_IDEAS, Idea
from parcelca.workshop.runs import Outcome
from parcelca.workshop.session import Session
from parcelca.workshop.summaries import BASE, COLOURS, Figure

HEAD_MM, ROW_MM, NAME_MM = 11, 10, 48
"""The table's heading, each of its rows, and the width of its first column."""
MOST_COLUMNS, MOST_ROWS = 9, MOST_IDEAS + 1
"""More indicators go into further tables, while the rows of all fit."""
_drawing = Lock()  # matplotlib's style is global.


def print_ideas(session: Session, paper: str) -> bytes:
    """A PDF, once all runs are done."""
    (board, outcomes), file = session.finished(), io.BytesIO()
    if failed := [idea.name for number, idea in board.ideas.items() if number not in outcomes]:
        raise InputError(f"“{failed[0]}” cannot be simulated. Mend or delete it, and print again.")
    with _drawing, drawing.house_style(), PdfPages(file, metadata={"CreationDate": None}) as pages:
        for sheet in _sheets({0: Idea(BASE)} | board.ideas, outcomes, session.geometry, paper):
            pages.savefig(sheet.figure)
    return file.getvalue()


def _sheets(
    ideas: Mapping[int, Idea], outcomes: Mapping[int, Outcome], geometry: MapGeometry, paper: str
) -> Iterator[Sheet]:
    def make_sheet(panels: list[Panel], on_maps: list[int], names: list[str]) -> Sheet:
        results = [outcomes[number].result for number in dict.fromkeys([0, *on_maps])]
        columns = [*summaries.compare_indicators(outcomes[0].result, results).items()]
        tables = min(math.ceil(len(columns) / MOST_COLUMNS), MOST_ROWS // len(names))
        across, height = math.ceil(len(columns) / tables), HEAD_MM + ROW_MM * len(names) + 3
        sheet = Sheet(panels, paper, PNG_DPI, strip=tables * height)
        for nth in range(tables):
            own = dict(columns[nth * across :][:across])
            _write_table(sheet, sheet.strip.y1 - nth * height, names, own)
        for ax, number in zip(sheet.maps, on_maps, strict=True):
            _draw_idea(ax, ideas[number], geometry, sheet.enlarged)
        return sheet

    compared, shown = list[Panel](), summaries.offered_maps(outcomes[0].result)[0]
    for number, idea in ideas.items():
        mapped = ResultMap(result := outcomes[number].result, geometry)
        layer, about = plan_layers.layer_named(shown, mapped), summaries.describe_idea(idea, result)
        # A small map has room for only the first words of a name.
        name = f"{len(compared)}. {idea.name}" if number else idea.name
        compared.append(Panel(mapped, layer, name, about))
        if number:
            own = Panel(mapped, layer._replace(title=idea.name), layer.title, about)
            moved = summaries.what_moved(outcomes[0], outcomes[number], mapped, shown)
            both = [own, Panel(mapped, moved, moved.title, moved.sentence)]
            yield make_sheet(both, [number] * 2, [BASE, "This idea", "Change"])
    yield make_sheet(compared, [*ideas], [panel.name for panel in compared])


def _write_table(
    sheet: Sheet, top: float, names: list[str], columns: Mapping[str, Sequence[Figure]]
) -> None:
    left, right = sheet.strip.intervalx
    width = (right - left - NAME_MM) / len(columns)
    size, tops = min(11.5, width / 2.3), top - HEAD_MM - ROW_MM * np.arange(len(names) + 1)
    sheet.page.hlines(tops, left, right, color=MUTED, linewidth=0.3 * sheet.enlarged)
    corner = "The mean, and the range\nof 9 in 10 runs"
    sheet.write(left, tops[0] + 1, corner, 8.5, va="bottom", color=MUTED)
    for y, name in zip(tops, names, strict=False):
        text = fill(name, letters_in(NAME_MM, 10), max_lines=2)
        sheet.write(left, y - ROW_MM / 2, text, 9.5, weight="bold", va="center", linespacing=1.1)
    for nth, (label, figures) in enumerate(columns.items(), 1):
        x, heading = left + NAME_MM + nth * width, fill(label, letters_in(width, size), max_lines=2)
        sheet.write(x, tops[0] + 1, heading, 0.85 * size, ha="right", va="bottom")
        for y, figure in zip(tops[:-1], figures, strict=False):
            sheet.write(x, y - 1.2, figure.mean, size, ha="right", weight="bold")
            sheet.write(x, y - 5.8, figure.range, 0.78 * size, ha="right", color=MUTED)


def _draw_idea(ax: Axes, idea: Idea, geometry: MapGeometry, enlarged: float) -> None:
    shapes, owner = simple_parts(summaries.shapes_on_page(idea, geometry))
    purposes = [drawn.purpose for drawn in idea.drawings.values()]
    edge = [withStroke(linewidth=3.2 * enlarged, foreground="white")]
    over: Any = {"path_effects": edge, "zorder": drawing.OVER_CELLS}
    for shape, nth in zip(shapes, owner, strict=True):
        kind, label = purposes[nth].kind, summaries.label_on_map(purposes[nth])
        x, y = shapely.get_coordinates(shape.representative_point())[0]
        ax.text(x, y, label, size=9 * enlarged, weight="bold", ha="center", clip_on=True, **over)
        for line in shapely.get_rings(shape) if shape.area else [shape]:
            ax.plot(
                *shapely.get_coordinates(line).T,
                "o" if kind == "centre" else "-",
                color=COLOURS[kind],
                linewidth=(2.4 if kind == "road" else 1.6) * enlarged,
                markersize=10 * enlarged,
                **over,
            )
