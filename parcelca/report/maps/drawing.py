"""Drawing a layer with matplotlib, without a display and without pyplot's global state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import Stroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from parcelca.io.writing.palette import INK, MUTED
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.maps.geometry import MapGeometry, Outlines
from parcelca.report.maps.landmarks import Labels, place_names
from parcelca.report.maps.layers import Categories, Layer, ResultMap, line_categories
from parcelca.report.maps.plan_layers import layer_named
from parcelca.report.maps.plan_lines import HATCH, NEW_ROAD, ROAD
from parcelca.report.verdict import warning
from parcelca.space.geometry.parts import split_by

WIDER_FONTS = ("Noto Sans CJK SC", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS")
"""For the scripts that matplotlib's own font lacks."""
INSTALLED = [name for name in WIDER_FONTS if name in font_manager.get_font_names()]
STYLE: Any = {
    **dict.fromkeys(("text.parse_math", "text.usetex"), False),  # A user's `$` is no formula.
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "font.family": ["DejaVu Sans", *INSTALLED, "sans-serif"],
    "text.color": INK,
    "hatch.linewidth": 0.45,
    "pdf.compression": 3,
    "pdf.fonttype": 42,  # So that a drawing program can edit the text.
    "svg.hashsalt": "parcelca",  # So that the same result gives the same file.
}
HATCHING: Any = {"hatch": "////", "fill": False, "edgecolor": HATCH}
PARCELS_PER_PATH = 500
OVER_CELLS = 1.7
"""The order in which roads and names are drawn."""
VEIL = "70"
"""How far the backdrop hides an aerial image, as the last digits of a colour."""


@contextmanager
def house_style(changes: dict[str, Any] | None = None) -> Iterator[None]:
    """The look of all maps and charts. A letter that no font has is no warning."""
    with rc_context(STYLE | (changes or {})), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


@house_style()
def draw_map(ax: Axes, result: Reportable, name: str) -> None:
    """A map with its title, legend, scale bar, and a line on what it rests on."""
    mapped = ResultMap(result)
    draw_land(ax, mapped, layer := layer_named(name, mapped))
    categories = layer.categories + mapped.backdrop_under(layer) + line_categories(mapped)
    draw_legend(ax, layer.legend_title, categories, 10, bbox_to_anchor=(1.01, 0.99))
    draw_scale_bar(ax)
    ax.set_title(layer.title, loc="left", fontsize=14)
    caption = f"{wording.what_was_run(result)} {mapped.geometry.coarsened}\n"
    caption += fill(f"{wording.what_it_rests_on(result)} {warning(result)}", 120)
    ax.text(0, -0.015, caption, transform=ax.transAxes, va="top", fontsize=9, color=MUTED)


def draw_land(ax: Axes, mapped: ResultMap, layer: Layer, name_points: float = 7) -> None:
    """A layer over its backdrop and under the roads, as large as the axes allow."""
    geometry, backdrop = mapped.geometry, mapped.backdrop
    codes = np.where(layer.codes < 0, backdrop.codes + len(layer.categories), layer.codes)
    quiet = backdrop.categories
    if geometry.aerial is not None:
        ax.imshow(geometry.aerial, extent=(0, *geometry.size, 0), zorder=-1, alpha=0.75)
        quiet = [(label, colour + VEIL) for label, colour in quiet]
    draw_cells(ax, geometry, codes, layer.categories + quiet)
    width, height = geometry.size
    box = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    half = box * max(width / box[0], height / box[1]) * 0.51
    ax.set_xlim(width / 2 - half[0], width / 2 + half[0])
    ax.set_ylim(height / 2 + half[1], height / 2 - half[1])
    ax.set_aspect("equal")
    ax.set_axis_off()
    if hatched := mapped.hatched:
        moves = np.full(len(hatched.xy), Path.LINETO)
        moves[hatched.ring_sizes.cumsum() - hatched.ring_sizes] = Path.MOVETO
        look = {**HATCHING, "zorder": OVER_CELLS, "linewidth": name_points / 20}
        ax.add_artist(PathPatch(Path(hatched.xy, moves), **look))
    if len(geometry.roads):
        xy = geometry.roads.reshape(-1, 2)
        starts = np.arange(len(xy)) % 2 == 0
        keep = ~starts | (xy != np.roll(xy, 1, axis=0)).any(axis=1) | (np.arange(len(xy)) == 0)
        path = Path(xy[keep], np.where(starts[keep], Path.MOVETO, Path.LINETO))
        weight = 0.55 * np.sqrt(_points_across(ax) / 800)
        roads = PathCollection([path], facecolors="none", edgecolors=ROAD, linewidths=weight)
        ax.add_collection(roads, autolim=False).set_zorder(OVER_CELLS)
    if len(mapped.new_roads):
        look = {"colors": NEW_ROAD, "linewidths": name_points / 3.5, "zorder": OVER_CELLS}
        ax.add_collection(
            LineCollection(list(mapped.new_roads), capstyle="round", **look), autolim=False
        )
    points_per_metre = _points_across(ax) / (2 * half.max())
    _write_names(ax, geometry.labels, name_points, name_points / points_per_metre)


def _write_names(ax: Axes, labels: Labels, points: float, letter_metres: float) -> None:
    for name, x, y, angle, is_place in place_names(labels, letter_metres):
        look: Any = {"size": points * (1.25 if is_place else 1), "ha": "center", "va": "center"}
        look |= {"weight": "bold" if is_place else "normal", "zorder": OVER_CELLS}
        look |= {"rotation": -angle, "rotation_mode": "anchor"}
        # The halo is a text of its own, so that the name stays text in a PDF.
        ax.text(x, y, name, path_effects=[Stroke(linewidth=points / 3.5, foreground="w")], **look)
        ax.text(x, y, name, **look)


def draw_cells(
    ax: Axes, geometry: MapGeometry, codes: np.ndarray, categories: Categories
) -> Artist:
    """Cells with the code -1 are left out."""
    colours, shapes = to_rgba_array([*(c for _, c in categories), "#ffffff00"]), geometry.shapes
    if not isinstance(shapes, Outlines):
        image = np.full(shapes.filled.shape, -1, np.int16)
        image[shapes.filled] = codes
        pixels, extent = (colours * 255).round().astype(np.uint8)[image], (0, *geometry.size, 0)
        return ax.imshow(pixels, extent=extent, interpolation="none", origin="upper")
    # A path for each parcel takes many times as long, and so does one for a whole city.
    ring_of_point = np.repeat(np.arange(len(shapes.ring_sizes)), shapes.ring_sizes)
    moves = np.where(np.diff(ring_of_point, prepend=-1), Path.MOVETO, Path.LINETO)
    cell = shapes.ring_cells[ring_of_point]
    paths, faces = [], []
    for code in range(len(categories))[::-1]:
        points = np.flatnonzero(codes[cell] == code)
        batch = np.cumsum(np.diff(cell[points], prepend=-1) > 0) // PARCELS_PER_PATH
        for part in split_by(points, batch):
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
        [_swatch(colour, size) for _, colour in labelled],
        [label for label, _ in labelled],
        title=title,
        title_fontproperties={"size": size, "weight": "bold"},
        fontsize=size,
        alignment="left",
        loc="upper left",
        handleheight=1.2,
        borderpad=0,
        borderaxespad=0,
        **where,
    )
    ax.add_artist(legend).set_clip_on(False)
    return legend


def _swatch(colour: str, size: float) -> Artist:
    if colour in (ROAD, NEW_ROAD):
        return Line2D([], [], color=colour, linewidth=size / (12 if colour == ROAD else 5))
    if colour == HATCH:
        return Patch(linewidth=size / 30, **HATCHING)
    return Patch(facecolor=colour, edgecolor="#8a8f98", linewidth=size / 30)


def draw_scale_bar(ax: Axes, size: float = 10, loc: str = "lower right", **where: Any) -> None:
    """A round length of up to a sixth of the map's width, with a label of `size` points."""
    most = np.ptp(ax.get_xlim()) / 6
    power = 10 ** np.floor(np.log10(most))
    metres = max(step * power for step in (1, 2, 5) if step * power <= most)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    look = {"frameon": False, "size_vertical": most / 50, "fontproperties": {"size": size}}
    ax.add_artist(
        AnchoredSizeBar(ax.transData, metres, label, loc, pad=0, sep=size / 3, **look, **where)
    )


def _points_across(ax: Axes) -> float:
    return float(max(ax.bbox.size) / ax.figure.dpi * 72)
