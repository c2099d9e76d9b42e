"""A workshop on paper: a sheet for each idea, and one that compares them."""

import io
from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill
from threading import Lock

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.patheffects import withStroke

from parcelca.errors import InputError, suggestion
from parcelca.io.writing.palette import INK, MUTED
from parcelca.report.maps import drawing, plan_layers
from parcelca.report.maps.geometry import MapGeometry
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.prints import PNG_DPI
from parcelca.report.maps.sheet import PAPERS, Panel, Sheet, letters_in
from parcelca.space.geometry.parts import simple_parts
from parcelca.workshop import summaries
from parcelca.workshop.ideas import Idea
from parcelca.workshop.runs import Outcome
from parcelca.workshop.session import Session
from parcelca.workshop.summaries import BASE, COLOURS, Figure

HEAD_MM, ROW_MM, NAME_MM = 11, 9.5, 52
"""The table's heading, each of its rows, and the width of its first column."""
_drawing = Lock()  # matplotlib's style is global.


def print_ideas(session: Session, paper: str) -> bytes:
    """A PDF, once all runs are done."""
    if paper not in PAPERS:
        raise InputError(f"there is no paper '{paper}'. {suggestion(paper, PAPERS)}")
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
        sheet = Sheet(panels, paper, PNG_DPI, strip=HEAD_MM + ROW_MM * len(names) + 3)
        results = [outcomes[number].result for number in dict.fromkeys([0, *on_maps])]
        _write_table(sheet, names, summaries.compare_indicators(outcomes[0].result, results))
        for ax, number in zip(sheet.maps, on_maps, strict=True):
            _draw_idea(ax, ideas[number], geometry, sheet.enlarged)
        return sheet

    panels, shown = {}, summaries.offered_maps(outcomes[0].result)[0]
    for number, idea in ideas.items():
        mapped = ResultMap(outcomes[number].result, geometry)
        layer, about = (
            plan_layers.layer_named(shown, mapped),
            summaries.describe_idea(idea, outcomes[number].result),
        )
        panels[number] = Panel(mapped, layer, idea.name, about)
        if number:
            own = Panel(mapped, layer._replace(title=idea.name), layer.title, about)
            moved = summaries.what_moved(outcomes[0], outcomes[number], mapped, shown)
            both = [own, Panel(mapped, moved, moved.title, moved.sentence)]
            yield make_sheet(both, [number] * 2, [BASE, idea.name, "Change"])
    yield make_sheet([*panels.values()], [*ideas], [idea.name for idea in ideas.values()])


def _write_table(sheet: Sheet, names: list[str], columns: Mapping[str, Sequence[Figure]]) -> None:
    left, _, right, top = sheet.strip.extents
    width = (right - left - NAME_MM) / len(columns)
    size = min(11, width / 2.6)
    tops = top - HEAD_MM - ROW_MM * np.arange(len(names) + 1)
    sheet.page.hlines(tops, left, right, color="#b4bbc5", linewidth=0.5 * sheet.enlarged)
    sheet.write(
        left,
        tops[0] + 1,
        "The mean, and below it\nthe range of 9 in 10 futures",
        8,
        va="bottom",
        color=MUTED,
    )
    for y, name in zip(tops, names, strict=False):
        text = fill(name, letters_in(NAME_MM, 10), max_lines=2)
        sheet.write(left, y - ROW_MM / 2, text, 9.5, weight="bold", va="center", linespacing=1.1)
    for nth, (label, figures) in enumerate(columns.items(), 1):
        x, heading = (
            left + NAME_MM + nth * width,
            fill(label, letters_in(width - 2, size), max_lines=2),
        )
        sheet.write(x, tops[0] + 1, heading, size - 1, ha="right", va="bottom")
        for y, figure in zip(tops[:-1], figures, strict=False):
            sheet.write(x, y - 1.2, figure.mean, size, ha="right", weight="bold", color=INK)
            sheet.write(x, y - 5.8, figure.range, size - 3, ha="right", color=MUTED)


def _draw_idea(ax: Axes, idea: Idea, geometry: MapGeometry, enlarged: float) -> None:
    shapes, owner = simple_parts(summaries.shapes_on_page(idea, geometry))
    kinds = [drawn.purpose.kind for drawn in idea.drawings.values()]
    edge = [withStroke(linewidth=3.2 * enlarged, foreground="white")]
    for shape, kind in zip(shapes, np.take(kinds, owner), strict=True):
        for line in shapely.get_rings(shape) if shape.area else [shape]:
            ax.plot(
                *shapely.get_coordinates(line).T,
                "o" if kind == "centre" else "-",
                color=COLOURS[kind],
                linewidth=(2.4 if kind == "road" else 1.6) * enlarged,
                markersize=10 * enlarged,
                path_effects=edge,
                zorder=drawing.OVER_CELLS,
            )
