"""Drawing a layer with matplotlib, without a display and without pyplot's global state."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.path import Path
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.excerpt import Excerpt
from parcelca.report.maps.ground import Ground, Outlines, ground_of
from parcelca.report.maps.layers import Categories, Layer

FIGURE_INCHES = (11, 7.2)
INK, MUTED, ROADS = "#1c2430", "#56606e", "#55524d"
WIDER_FONTS = ("Noto Sans CJK SC", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS")
"""For the scripts that matplotlib's own font lacks."""
PARCELS_PER_PATH = 500


@contextmanager
def plain_text() -> Iterator[None]:
    """A `$` in a user's label is no formula, and a letter that no font has is no warning."""
    style: Any = {"text.parse_math": False, "text.usetex": False, "font.family": _fonts()}
    with rc_context(style | {"text.color": INK, "pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def draw_map(ax: Axes, result: Reportable, name: str) -> None:
    """A map with its title, legend, scale bar, and a line on what it rests on."""
    ground = ground_of(result.inputs)
    shown = Excerpt(result, ground.cells)
    with plain_text():
        _draw_with_key(ax, ground, shown, layer := layers.layer_named(name, shown))
        ax.set_title(layer.title, loc="left", fontsize=14)
        caption = f"{wording.what_was_run(result)}\n{wording.what_it_rests_on(result)}"
        ax.text(0, -0.015, caption, transform=ax.transAxes, va="top", fontsize=9, color=MUTED)


def still_png(shown: Excerpt, ground: Ground) -> bytes:
    """The frequency map, for a browser that runs no script."""
    with plain_text():
        figure, image = Figure(figsize=FIGURE_INCHES), io.BytesIO()
        _draw_with_key(figure.add_axes((0, 0, 0.78, 1)), ground, shown, layers.frequency(shown))
        figure.savefig(image, format="png", dpi=120, pil_kwargs={"compress_level": 3})
    return image.getvalue()


def draw_land(ax: Axes, ground: Ground, codes: np.ndarray, categories: Categories) -> None:
    """Cells and roads, as large as the axes allow."""
    draw_cells(ax, ground, codes, categories)
    width, height = ground.size
    box = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    half = box * max(width / box[0], height / box[1]) * 0.51
    ax.set_xlim(width / 2 - half[0], width / 2 + half[0])
    ax.set_ylim(height / 2 + half[1], height / 2 - half[1])
    ax.set_aspect("equal")
    ax.set_axis_off()
    if len(ground.roads):
        xy = ground.roads.reshape(-1, 2)
        starts = np.arange(len(xy)) % 2 == 0
        keep = ~starts | (xy != np.roll(xy, 1, axis=0)).any(axis=1) | (np.arange(len(xy)) == 0)
        path = Path(xy[keep], np.where(starts[keep], Path.MOVETO, Path.LINETO))
        weight = 0.55 * np.sqrt(_points_across(ax) / 800)
        roads = PathCollection([path], facecolors="none", edgecolors=ROADS, linewidths=weight)
        ax.add_collection(roads, autolim=False)


def draw_cells(ax: Axes, ground: Ground, codes: np.ndarray, categories: Categories) -> Artist:
    """Cells with the code -1 are left out."""
    colours, shapes = to_rgba_array([*(c for _, c in categories), "#ffffff00"]), ground.shapes
    if not isinstance(shapes, Outlines):
        image = np.full(shapes.filled.shape, -1, np.int16)
        image[shapes.filled] = codes
        pixels = (colours * 255).round().astype(np.uint8)[image]
        return ax.imshow(pixels, extent=(0, *ground.size, 0), interpolation="none", origin="upper")
    # A path for each parcel takes many times as long, and so does one for a whole city.
    ring_of_point = np.repeat(np.arange(len(shapes.ring_sizes)), shapes.ring_sizes)
    moves = np.where(np.diff(ring_of_point, prepend=-1), Path.MOVETO, Path.LINETO)
    cell = shapes.ring_cells[ring_of_point]
    paths, faces = [], []
    for code in range(len(categories))[::-1]:
        points = np.flatnonzero(codes[cell] == code)
        batch = np.cumsum(np.diff(cell[points], prepend=-1) > 0) // PARCELS_PER_PATH
        for part in np.split(points, np.flatnonzero(np.diff(batch)) + 1) if len(points) else ():
            paths.append(Path(shapes.xy[part], moves[part]))
            faces.append(colours[code])
    weight = min(0.018 * _points_across(ax) / np.sqrt(len(codes)), 0.3)
    edges: Any = (0.25, 0.25, 0.25, 0.5)
    cells = PathCollection(paths, facecolors=faces, edgecolors=edges, linewidths=weight, snap=False)
    return ax.add_collection(cells, autolim=False)


def draw_legend(ax: Axes, title: str, categories: Categories, size: float, **where: Any) -> Legend:
    labelled = [(fill(label, 28, max_lines=3), colour) for label, colour in categories if label]
    legend = Legend(
        ax,
        [
            Patch(facecolor=colour, edgecolor="#8a8f98", linewidth=size / 30)
            for _, colour in labelled
        ],
        [label for label, _ in labelled],
        title=title,
        title_fontproperties={"size": size, "weight": "bold"},
        fontsize=size,
        alignment="left",
        loc="upper left",
        handleheight=1.2,
        borderpad=0,
        borderaxespad=0,
        frameon=False,
        **where,
    )
    ax.add_artist(legend).set_clip_on(False)
    return legend


def round_length(most: float) -> tuple[float, str]:
    """The longest round number of metres up to `most`, and its label.

    >>> round_length(2400.0)
    (2000.0, '2 km')
    """
    power = 10 ** np.floor(np.log10(most))
    metres = float(max(step * power for step in (1, 2, 5) if step * power <= most))
    return metres, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"


def _draw_with_key(ax: Axes, ground: Ground, shown: Excerpt, layer: Layer) -> None:
    codes, categories = layer.over(layers.backdrop(shown))
    draw_land(ax, ground, codes, categories)
    draw_legend(ax, layer.legend_title, categories, 10, bbox_to_anchor=(1.01, 0.99))
    metres, label = round_length(max(ground.size) / 5)
    thickness = max(ground.size) / 300
    ax.add_artist(
        AnchoredSizeBar(
            ax.transData, metres, label, "lower right", frameon=False, size_vertical=thickness
        )
    )


def _points_across(ax: Axes) -> float:
    return float(max(ax.bbox.size) / ax.figure.dpi * 72)


@cache
def _fonts() -> list[str]:
    installed = font_manager.get_font_names()
    return ["DejaVu Sans", *(name for name in WIDER_FONTS if name in installed)]
