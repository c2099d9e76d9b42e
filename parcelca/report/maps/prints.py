"""Maps for paper and slides: PDF, PNG, and a GIF of growth by year."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from PIL import Image

from parcelca.errors import InputError, suggestion
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.drawing import (
    INK,
    MUTED,
    ROADS,
    draw_cells,
    draw_land,
    draw_legend,
    plain_text,
    round_length,
)
from parcelca.report.maps.excerpt import Excerpt
from parcelca.report.maps.ground import Ground, ground_of
from parcelca.report.maps.layers import Categories, Layer
from parcelca.version import __version__

MM_PER_INCH = 25.4
PAPERS = {"a4": (297, 210), "a3": (420, 297), "a2": (594, 420), "a1": (841, 594), "a0": (1189, 841)}
# The layout, in millimetres on A3 from the bottom left. Other papers enlarge it.
WIDTH, HEIGHT = PAPERS["a3"]
MARGIN, SIDE, TOP = 14, 328, 257
PNG_DPI, GIF_DPI = 150, 80
POSTER_DETAIL, GIF_DETAIL = 4, 0.25
MOST_FRAMES = 50
MOST_LETTERS = 150


def write_prints(shown: Excerpt, ground: Ground, folder: Path) -> None:
    """All that the study's table `[output]` asks for."""
    result = shown.result
    asked = result.study.output
    for name in asked.maps:
        paths = {"a3": folder / f"{name}_a3.pdf", "png": folder / f"{name}.png"}
        if wanted := [path for kind, path in paths.items() if kind in asked.formats]:
            _save(shown, ground, name, "a3", wanted)
        if "a0" in asked.formats:
            print_map(result, folder / f"{name}_a0.pdf", name, "a0")
    if "gif" in asked.formats:
        animate(result, folder / "growth.gif")


def print_map(result: Reportable, path: Path, name: str, paper: str) -> None:
    paper = paper.lower()
    if paper not in PAPERS:
        raise InputError(f"there is no paper '{paper}'. {suggestion(paper, PAPERS)}")
    if path.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise InputError(f"{path.name} must end in .pdf, .png or .svg.")
    is_poster = PAPERS[paper][0] > WIDTH
    ground = ground_of(result.inputs, POSTER_DETAIL if is_poster else 1)
    _save(Excerpt(result, ground.cells), ground, name, paper, [path])


def animate(result: Reportable, path: Path) -> None:
    """The consensus, with each cell appearing in its likely year."""
    ground = ground_of(result.inputs, GIF_DETAIL)
    shown = Excerpt(result, ground.cells)
    growth = layers.consensus(shown)
    sentence = f"{growth.sentence} Each appears in its mean year over the runs."
    empty = replace(growth, codes=np.full_like(growth.codes, -1), sentence=sentence)
    span = shown.last - shown.first
    steps = np.linspace(0, span, min(span, MOST_FRAMES) + 1).round().astype(int)
    with plain_text():
        sheet = _Sheet(shown, ground, empty, "a3", GIF_DPI)
        canvas = FigureCanvasAgg(sheet.figure)
        canvas.draw()
        year = sheet.text(WIDTH - MARGIN, TOP + 9, "", 48, ha="right", va="baseline", weight="bold")
        frames = []
        for step, codes in enumerate(_new_by_step(growth, shown.years, steps)):
            cells = draw_cells(sheet.map, ground, codes, growth.categories)
            sheet.map.draw_artist(cells)
            cells.remove()
            without_year = canvas.copy_from_bbox(sheet.figure.bbox)
            year.set_text(str(shown.first + steps[step]))
            sheet.figure.draw_artist(year)
            frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
            canvas.restore_region(without_year)
    colours = frames[-1].quantize(method=Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames)
    milliseconds = [1000, *[400] * (len(rest) - 1), 3000]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


def _new_by_step(growth: Layer, years: np.ndarray, steps: np.ndarray) -> Iterator[np.ndarray]:
    step_of_cell = np.searchsorted(steps, years).clip(1)
    return (np.where(step_of_cell == step, growth.codes, -1) for step in range(len(steps)))


def _save(shown: Excerpt, ground: Ground, name: str, paper: str, paths: list[Path]) -> None:
    with plain_text():
        figure = _Sheet(shown, ground, layers.layer_named(name, shown), paper, PNG_DPI).figure
        for path in paths:
            if path.suffix.lower() == ".png":
                figure.savefig(path, dpi=PNG_DPI, pil_kwargs={"compress_level": 3})
            else:  # Without a date, the same result gives the same file.
                date = "Date" if path.suffix.lower() == ".svg" else "CreationDate"
                figure.savefig(path, dpi=PNG_DPI, metadata={date: None})


class _Sheet:
    """A map under its title, and beside it all that is needed to read it."""

    def __init__(self, shown: Excerpt, ground: Ground, layer: Layer, paper: str, dpi: int) -> None:
        width, height = PAPERS[paper]
        self.enlarged = width / WIDTH
        self.figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH), dpi=dpi)
        frame = (
            MARGIN / WIDTH,
            MARGIN / HEIGHT,
            (SIDE - 8 - MARGIN) / WIDTH,
            (TOP - MARGIN) / HEIGHT,
        )
        self.map = self.figure.add_axes(frame)
        self.page: Axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, HEIGHT))
        self.page.set_axis_off()
        backdrop = layers.backdrop(shown)
        codes, categories = layer.over(backdrop)
        draw_land(self.map, ground, codes, categories)
        title = " ".join(shown.result.study.title.split())
        title = title[:MOST_LETTERS] + "..." * (len(title) > MOST_LETTERS)
        size = min(26, 1450 / max(len(title), 1))
        self.text(MARGIN, TOP + 19, title, size, weight="bold", va="baseline")
        self.text(MARGIN, TOP + 9, layer.title, 18, color=MUTED, va="baseline")
        self.page.hlines(TOP + 3, MARGIN, WIDTH - MARGIN, color=INK, linewidth=0.8 * self.enlarged)
        own = len(layer.categories)
        top = self._below(self.text(SIDE, TOP - 4, fill(layer.sentence, 34), 12))
        size = min(12, 200 / (sum(bool(label) for label, _ in categories) + 2))
        top = self._legend(top, layer.legend_title, categories[:own], size)
        top = self._legend(top, backdrop.legend_title, categories[own:], size)
        if len(ground.roads):
            self.page.hlines(top + 3, SIDE, SIDE + 8.5, color=ROADS, linewidth=self.enlarged)
            self.text(SIDE + size, top + 3, "Road", size, va="center")
        bottom = self._small_print(shown.result, ground)
        self._scale_bar(bottom + 12)
        if ground.north is not None:
            self._north_arrow(bottom + 14, ground.north)

    def text(self, x: float, y: float, text: str, size: float, **style: Any) -> Text:
        style = {"va": "top", "linespacing": 1.3, **style}
        return self.page.text(x, y, text, size=size * self.enlarged, **style)

    def _extent(self, artist: Artist) -> Any:
        return artist.get_window_extent().transformed(self.page.transData.inverted())

    def _below(self, artist: Artist) -> float:
        return self._extent(artist).y0 - 7

    def _legend(self, top: float, title: str, categories: Categories, size: float) -> float:
        if not any(label for label, _ in categories):
            return top
        where = {"bbox_to_anchor": (SIDE, top), "bbox_transform": self.page.transData}
        return self._below(draw_legend(self.page, title, categories, size * self.enlarged, **where))

    def _small_print(self, result: Reportable, ground: Ground) -> float:
        """Returns its top."""
        lines = [
            f"{wording.what_was_run(result)} {ground.coarsened}",
            f"{wording.what_it_rests_on(result)} {wording.verdict(result)}",
            wording.frequency_or_probability(result),
            f"{wording.credit(result)} Made with parcelca {__version__}.",
        ]
        text = "\n".join(fill(line.strip(), 48) for line in lines)
        return self._extent(self.text(SIDE, MARGIN, text, 8.5, color=MUTED, va="bottom")).y1

    def _scale_bar(self, y: float) -> None:
        metres_per_mm = np.ptp(self.map.get_xlim()) / (SIDE - 8 - MARGIN)
        metres, label = round_length(55 * metres_per_mm)
        length, parts = metres / metres_per_mm, 4 if label[0] == "2" else 5
        for part in range(parts):
            corner, face = (SIDE + length * part / parts, y), "white" if part % 2 else INK
            weight = 0.5 * self.enlarged
            self.page.add_patch(Rectangle(corner, length / parts, 1.6, fc=face, ec=INK, lw=weight))
        self.text(SIDE, y + 3, "0", 10, ha="center", va="baseline")
        self.text(SIDE + length, y + 3, label, 10, ha="center", va="baseline")

    def _north_arrow(self, y: float, degrees: float) -> None:
        placed = Affine2D().rotate_deg(-degrees).translate(WIDTH - MARGIN - 5, y)
        dart = placed.transform([(0, 6), (3, -4), (0, -2), (-3, -4)])
        self.page.add_patch(Polygon(dart, color=INK, linewidth=0))
        x, y = placed.transform((0, 9))
        self.text(x, y, "N", 11, ha="center", va="center", weight="bold")
