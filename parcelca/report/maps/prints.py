"""Maps for paper and slides: PDF, PNG, and a GIF of growth by year."""

import io
from functools import cached_property
from pathlib import Path
from textwrap import fill, wrap
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from parcelca.errors import InputError, suggestion
from parcelca.io.writing.palette import INK, MUTED
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.maps import drawing, layers
from parcelca.report.maps.geometry import lay_out
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.version import __version__

MM_PER_INCH = 25.4
PAPERS = {"a4": (297, 210), "a3": (420, 297), "a2": (594, 420), "a1": (841, 594), "a0": (1189, 841)}
# The layout, in millimetres on A3 from the bottom left. Other papers enlarge it.
WIDTH, HEIGHT = PAPERS["a3"]
MARGIN, SIDE, TOP = 14, 328, 257
WARNING_LINE = 5.5
PNG_DPI, GIF_DPI = 150, 80
POSTER_DETAIL, GIF_DETAIL = 4, 0.25
MOST_FRAMES = 50
MOST_LETTERS = 150


@drawing.house_style()
def write_prints(mapped: ResultMap, folder: Path) -> bytes:
    """All that the study's table `[output]` asks for. Returns a small PNG of the frequency map."""
    asked, small = mapped.result.study.output, io.BytesIO()
    for name in dict.fromkeys(["frequency", *asked.maps]):
        layout = _PrintLayout(mapped, layers.layer_named(name, mapped), "a3", PNG_DPI)
        formats = asked.formats if name in asked.maps else ()
        if "a3" in formats:
            layout.save(folder / f"{name}_a3.pdf")
        if "png" in formats:
            layout.save(folder / f"{name}.png")
        if "a0" in formats:
            print_map(mapped.result, folder / f"{name}_a0.pdf", name, "a0")
        if name == "frequency":
            layout.image.reduce(2).save(small, "PNG", compress_level=3)
    if "gif" in asked.formats:
        animate(mapped.result, folder / "growth.gif")
    return small.getvalue()


@drawing.house_style()
def print_map(result: Reportable, path: Path, name: str, paper: str) -> None:
    paper = paper.lower()
    if paper not in PAPERS:
        raise InputError(f"there is no paper '{paper}'. {suggestion(paper, PAPERS)}")
    if path.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise InputError(f"{path.name} must end in .pdf, .png or .svg.")
    detail = POSTER_DETAIL if PAPERS[paper][0] > WIDTH else 1
    mapped = ResultMap(result, lay_out(result.inputs, detail))
    _PrintLayout(mapped, layers.layer_named(name, mapped), paper, PNG_DPI).save(path)


@drawing.house_style()
def animate(result: Reportable, path: Path) -> None:
    """The consensus, with each cell appearing in its likely year."""
    mapped = ResultMap(result, lay_out(result.inputs, GIF_DETAIL))
    growth, span = layers.consensus(mapped), mapped.last - mapped.first
    sentence = f"{growth.sentence} Each appears in its mean year over the runs."
    empty = growth._replace(codes=np.full_like(growth.codes, -1), sentence=sentence)
    steps = np.linspace(0, span, min(span, MOST_FRAMES) + 1).round().astype(int)
    step_of_cell = np.searchsorted(steps, mapped.years).clip(1)
    layout = _PrintLayout(mapped, empty, "a3", GIF_DPI)
    canvas, frames = FigureCanvasAgg(layout.figure), []
    canvas.draw()
    year = layout.write(WIDTH - MARGIN, TOP + 9, "", 48, ha="right", va="baseline", weight="bold")
    for step, years in enumerate(steps):
        codes = np.where(step_of_cell == step, growth.codes, -1)
        cells = drawing.draw_cells(layout.map, mapped.geometry, codes, growth.categories)
        layout.map.draw_artist(cells)
        cells.remove()
        without_year = canvas.copy_from_bbox(layout.figure.bbox)
        year.set_text(str(mapped.first + years))
        layout.figure.draw_artist(year)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
        canvas.restore_region(without_year)
    colours = frames[-1].quantize(method=Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames)
    milliseconds = [1000, *[400] * (len(rest) - 1), 3000]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


class _PrintLayout:
    """A map under its title, and beside it all that is needed to read it."""

    def __init__(self, mapped: ResultMap, layer: Layer, paper: str, dpi: int) -> None:
        width, height = PAPERS[paper]
        self.enlarged = width / WIDTH
        self.figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH), dpi=dpi)
        warning = wrap(wording.scarcity(mapped.result.inputs), 125)
        top = TOP - WARNING_LINE * len(warning)
        frame = np.divide([MARGIN, MARGIN, SIDE - 8 - MARGIN, top - MARGIN], [WIDTH, HEIGHT] * 2)
        self.map = self.figure.add_axes(tuple(frame))
        self.page = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, HEIGHT))
        self.page.set_axis_off()
        drawing.draw_land(self.map, mapped, layer)
        title = " ".join(mapped.result.study.title.split())
        title = f"{title[:MOST_LETTERS]}..." if len(title) > MOST_LETTERS else title
        size = min(26, 1450 / max(len(title), 1))
        self.write(MARGIN, TOP + 19, title, size, weight="bold", va="baseline")
        self.write(MARGIN, TOP + 9, layer.title, 18, color=MUTED, va="baseline")
        self.page.hlines(TOP + 3, MARGIN, WIDTH - MARGIN, color=INK, linewidth=0.8 * self.enlarged)
        self.write(MARGIN, TOP + 0.5, "\n".join(warning), 11, weight="bold")
        self._draw_key(mapped, layer)
        y = self._extent(self._write_small_print(mapped)).y1 + 12
        drawing.draw_scale_bar(
            self.map, 10 * self.enlarged, "upper left", borderpad=0, **self._at(y)
        )
        if mapped.geometry.north is not None:
            placed = Affine2D().rotate_deg(-mapped.geometry.north).translate(WIDTH - MARGIN - 5, y)
            *dart, (x, y) = placed.transform([(0, 6), (3, -4), (0, -2), (-3, -4), (0, 9)])
            self.page.add_patch(Polygon(dart, color=INK, linewidth=0))
            self.write(x, y, "N", 11, ha="center", va="center", weight="bold")

    @cached_property
    def image(self) -> Image.Image:
        (canvas := FigureCanvasAgg(self.figure)).draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def save(self, path: Path) -> None:
        if path.suffix.lower() == ".png":
            self.image.save(path, compress_level=3, dpi=(PNG_DPI, PNG_DPI))
        else:  # Without a date, the same result gives the same file.
            date = "Date" if path.suffix.lower() == ".svg" else "CreationDate"
            self.figure.savefig(path, dpi=PNG_DPI, metadata={date: None})

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> Text:
        style = {"va": "top", "linespacing": 1.3, **style}
        return self.page.text(x, y, text, size=size * self.enlarged, **style)

    def _at(self, y: float) -> dict[str, Any]:
        """An anchor in the side panel."""
        return {"bbox_to_anchor": (SIDE, y), "bbox_transform": self.page.transData}

    def _extent(self, artist: Artist) -> Bbox:
        return artist.get_window_extent().transformed(self.page.transData.inverted())

    def _draw_key(self, mapped: ResultMap, layer: Layer) -> None:
        y = self._extent(self.write(SIDE, TOP - 4, fill(layer.sentence, 34), 12)).y0 - 7
        quiet = mapped.backdrop_under(layer)
        size = min(12, 200 / (sum(bool(label) for label, _ in layer.categories + quiet) + 2))
        legends = (layer.legend_title, layer.categories), (mapped.backdrop.legend_title, quiet)
        for title, kinds in legends:
            if any(label for label, _ in kinds):
                key = drawing.draw_legend(
                    self.page, title, kinds, size * self.enlarged, **self._at(y)
                )
                y = self._extent(key).y0 - 7
        if len(mapped.geometry.roads):
            self.page.hlines(y + 3, SIDE, SIDE + 8.5, color=drawing.ROADS, linewidth=self.enlarged)
            self.write(SIDE + size, y + 3, "Road", size, va="center")

    def _write_small_print(self, mapped: ResultMap) -> Text:
        result = mapped.result
        lines = [
            f"{wording.what_was_run(result)} {mapped.geometry.coarsened}",
            f"{wording.what_it_rests_on(result)} {wording.verdict(result)}",
            wording.frequency_or_probability(result),
            f"{wording.credit(result)} Made with parcelca {__version__}.",
        ]
        text = "\n".join(fill(line.strip(), 48) for line in lines)
        return self.write(SIDE, MARGIN, text, 8.5, color=MUTED, va="bottom")
