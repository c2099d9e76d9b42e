"""One sheet of paper: maps under a title, and beside or below them all that is needed to read them.

Lengths are millimetres from the bottom left, as on A3. Other papers enlarge or reduce the whole.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from textwrap import fill, shorten, wrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from parcelca.errors import InputError, suggestion
from parcelca.io.writing.palette import INK, MUTED
from parcelca.report import verdict, wording
from parcelca.report.maps import drawing
from parcelca.report.maps.layers import Layer, ResultMap, line_categories
from parcelca.version import __version__

MM_PER_INCH = 25.4
PAPERS = {
    **{"a4": (297, 210), "a3": (420, 297), "a2": (594, 420), "a1": (841, 594), "a0": (1189, 841)},
    **{"letter": (279.4, 215.9), "tabloid": (431.8, 279.4)},
}
MARGIN, HEADER, GAP = 14, 40, 8
KEY_WIDTH, KEY_HEIGHT, CAPTION_HEIGHT = 78, 84, 22
YEAR_WIDTH = 70
WARNING_LINE = 5.5
LETTER_WIDTH = 0.19
"""The millimetres that a letter takes in running text, for each point of its size."""
TURNS_FOR = 1.08
"""The sheet is upright if the maps are then so many times as wide."""
MOST_LETTERS = 150


class Panel(NamedTuple):
    mapped: ResultMap
    layer: Layer
    name: str = ""
    about: str = ""


class Plan(NamedTuple):
    width: float
    height: float
    has_key_below: bool
    across: int
    """Maps in a row."""

    def frames(self, count: int, above: float) -> list[Bbox]:
        """The room for each map, below its caption and what stands `above` them all."""
        right = self.width - MARGIN - (0 if self.has_key_below else KEY_WIDTH + GAP)
        bottom = MARGIN + (KEY_HEIGHT + GAP / 2 if self.has_key_below else 0)
        top, rows = self.height - HEADER - above, -(-count // self.across)
        wide, high = (right - MARGIN + GAP) / self.across, (top - bottom) / rows
        room = wide - GAP, max(high - (CAPTION_HEIGHT if count > 1 else 0), 1)
        places = (divmod(place, self.across) for place in range(count))
        return [Bbox.from_bounds(MARGIN + c * wide, top - (r + 1) * high, *room) for r, c in places]


def paper_size(name: str) -> tuple[float, float]:
    """Its long and its short side."""
    if (name := name.lower()) not in PAPERS:
        raise InputError(f"there is no paper '{name}'. {suggestion(name, PAPERS)}")
    return PAPERS[name]


def plan_sheet(
    long: float, short: float, size: tuple[float, float], count: int, above: float = 0
) -> Plan:
    """The orientation and the rows that make maps of `size` largest."""

    def scale(plan: Plan) -> float:
        fitted = min(np.divide(plan.frames(count, above)[0].size, size))
        return fitted / TURNS_FOR if plan.height > plan.width else fitted

    kinds = (long, short, False), (short, long, True), (short, long, False)
    return max((Plan(*kind, n) for kind, n in product(kinds, range(1, count + 1))), key=scale)


class Sheet:
    """All panels have one geometry. Slides are never upright.

    A `strip` of so many millimetres is left free above the maps.
    """

    def __init__(
        self,
        panels: Sequence[Panel],
        paper: str,
        dpi: int,
        *,
        is_slide: bool = False,
        strip: float = 0,
    ) -> None:
        mapped, layer, *_ = panels[0]
        self.enlarged = min(np.divide(paper_size(paper), PAPERS["a3"]))
        long, short = np.divide(paper_size(paper), self.enlarged)
        plan = plan_sheet(long, short, mapped.geometry.size, len(panels), strip)
        self.plan = plan = Plan(long, short, False, 1) if is_slide else plan
        size = np.array(plan[:2])
        self.figure = Figure(figsize=tuple(size * self.enlarged / MM_PER_INCH), dpi=dpi)
        warning = wrap(verdict.warning(mapped.result), letters_in(plan.width - 110, 12.5))
        frames = plan.frames(len(panels), above := WARNING_LINE * len(warning) + strip)
        spans_key = strip > 0 and plan.height > plan.width  # Beside it there is too little room.
        right = plan.width - MARGIN if spans_key else frames[plan.across - 1].x1
        bottom = plan.height - HEADER - above
        self._key_top = (bottom if spans_key else plan.height - HEADER) - 4
        self.strip = Bbox.from_extents(MARGIN, bottom, right, bottom + strip)
        self.maps = [self.figure.add_axes(tuple(f.bounds / np.tile(size, 2))) for f in frames]
        self.page = self.figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(0, size[1]))
        self.page.set_axis_off()
        for ax, frame, panel in zip(self.maps, frames, panels, strict=True):
            self._draw_panel(ax, frame, panel)
        self.top = plan.height - HEADER
        room = plan.width - 2 * MARGIN - (YEAR_WIDTH if is_slide else 0)
        self._write_header(mapped.result.study.title, layer.title, warning, room)
        self._draw_key(panels, self._draw_small_print(mapped))

    @cached_property
    def image(self) -> Image.Image:
        (canvas := FigureCanvasAgg(self.figure)).draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def save(self, path: Path) -> None:
        dpi = self.figure.dpi
        if path.suffix.lower() == ".png":
            self.image.save(path, compress_level=3, dpi=(dpi, dpi))
        else:  # Without a date, the same result gives the same file.
            date = "Date" if path.suffix.lower() == ".svg" else "CreationDate"
            self.figure.savefig(path, dpi=dpi, metadata={date: None})

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> Text:
        style = {"va": "top", "linespacing": 1.3, **style}
        return self.page.text(x, y, text, size=size * self.enlarged, **style)

    def _draw_panel(self, ax: Axes, frame: Bbox, panel: Panel) -> None:
        # Names grow less than the paper does, so that a poster has room for more of them.
        drawing.draw_land(ax, panel.mapped, panel.layer, 7 * math.sqrt(self.enlarged))
        if panel.name:
            y, name = frame.y1 + CAPTION_HEIGHT - 2, fill(panel.name, letters_in(frame.width, 16))
            self.write(frame.x0, y, name.partition("\n")[0], 14, weight="bold")
            about = fill(panel.about, letters_in(frame.width, 9.5), max_lines=3)
            self.write(frame.x0, y - 6.5, about, 9.5)

    def _write_header(self, title: str, subtitle: str, warning: list[str], room: float) -> None:
        top, right = self.top, self.plan.width - MARGIN
        title = " ".join(title.split())
        title = f"{title[:MOST_LETTERS]}..." if len(title) > MOST_LETTERS else title
        size = min(26, 3.7 * room / max(len(title), 1))
        self.write(MARGIN, top + 19, title, size, weight="bold", va="baseline")
        self.write(
            MARGIN, top + 9, shorten(subtitle, letters_in(room, 18)), 18, color=MUTED, va="baseline"
        )
        self.page.hlines(top + 3, MARGIN, right, color=INK, linewidth=0.8 * self.enlarged)
        self.write(MARGIN, top + 0.5, "\n".join(warning), 11, weight="bold")

    def _draw_key(self, panels: Sequence[Panel], small_print_top: float) -> None:
        (mapped, layer, *_), is_below = panels[0], self.plan.has_key_below
        x, y, width = self.plan.width - MARGIN - KEY_WIDTH, self._key_top, float(KEY_WIDTH)
        if is_below:
            x, y, width = MARGIN, MARGIN + KEY_HEIGHT, self.plan.width - 2 * MARGIN
        for text, weight in (
            (layer.sentence, "normal"),
            (verdict.judge(mapped.result).text, "bold"),
        ):
            lines = fill(text, letters_in(width, 12.5 if weight == "bold" else 11.5))
            y = self._extent(self.write(x, y, lines, 11, weight=weight)).y0 - 3
        quiet = [*dict.fromkeys(k for each, own, *_ in panels for k in each.backdrop_under(own))]
        over = line_categories(*(panel.mapped for panel in panels))
        legends = {
            **{own.legend_title: own.categories for _, own, *_ in panels},
            mapped.backdrop.legend_title: quiet + over,
        }
        rows = [sum(len(wrap(label, 28)) for label, _ in kinds) + 2 for kinds in legends.values()]
        room = (y - MARGIN) / max(rows) if is_below else (y - small_print_top) / sum(rows)
        size = np.clip(1.7 * room, 4, 12)
        y, step = y - 3, min(KEY_WIDTH + GAP, (width - KEY_WIDTH - 18) / len(legends))
        for (title, kinds), count in zip(legends.items(), rows, strict=True):
            if count > 2:
                key = drawing.draw_legend(
                    self.page, title, kinds, size * self.enlarged, **self._at(x, y)
                )
                x, y = (x + step, y) if is_below else (x, self._extent(key).y0 - 6)

    def _draw_small_print(self, mapped: ResultMap) -> float:
        """And above it the scale bar and the north arrow. Returns the top of these."""
        result, right = mapped.result, self.plan.width - MARGIN
        left = right - KEY_WIDTH - (18 if self.plan.has_key_below else 0)
        lines = [
            f"{wording.what_was_run(result)} {mapped.geometry.coarsened}",
            f"{wording.what_it_rests_on(result)} {wording.verdict(result)}",
            wording.frequency_or_probability(result),
            f"{wording.credit(result)} Made with parcelca {__version__}.",
        ]
        text = "\n".join(fill(line.strip(), letters_in(right - left, 7.5)) for line in lines)
        y = self._extent(self.write(left, MARGIN, text, 7.5, color=MUTED, va="bottom")).y1 + 11
        at = self._at(left, y)
        drawing.draw_scale_bar(self.maps[0], 10 * self.enlarged, "upper left", borderpad=0, **at)
        if mapped.geometry.north is not None:
            placed = Affine2D().rotate_deg(-mapped.geometry.north).translate(right - 5, y - 4)
            *dart, letter = placed.transform([(0, 6), (3, -4), (0, -2), (-3, -4), (0, 9)])
            self.page.add_patch(Polygon(dart, color=INK, linewidth=0))
            self.write(letter[0], letter[1], "N", 11, ha="center", va="center", weight="bold")
        return y + 4

    def _at(self, x: float, y: float) -> dict[str, Any]:
        return {"bbox_to_anchor": (x, y), "bbox_transform": self.page.transData}

    def _extent(self, artist: Artist) -> Bbox:
        return artist.get_window_extent().transformed(self.page.transData.inverted())


def letters_in(millimetres: float, points: float) -> int:
    return max(int(millimetres / (LETTER_WIDTH * points)), 12)
