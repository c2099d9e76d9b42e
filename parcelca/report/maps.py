"""Drawing a layer with matplotlib, without a display and without pyplot's global state."""

from textwrap import fill
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from parcelca.report import wording
from parcelca.report.layers import Layer, layer_named
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.study.outcome import Outcome

FIGURE_INCHES = (11, 7.2)
MOST_PIXELS_ACROSS = 1_500


def map_figure(outcome: Outcome, name: str) -> Figure:
    figure = Figure(figsize=FIGURE_INCHES)
    draw_map(figure.add_axes((0.01, 0.07, 0.77, 0.86)), outcome, name)
    return figure


def draw_map(ax: Axes, outcome: Outcome, name: str) -> None:
    """A map with its title, legend, scale bar, and a line on what it rests on."""
    layer, space = layer_named(name, outcome), outcome.inputs.space
    if isinstance(space, GridSpace):
        _draw_grid(ax, space, layer)
    elif isinstance(space, ParcelSpace):
        _draw_parcels(ax, space, layer)
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.01)
    ax.set_axis_off()
    ax.set_title(layer.title, loc="left", fontsize=14)
    handles = [
        Patch(facecolor=colour, edgecolor="#999999", linewidth=0.4, label=fill(label, 22))
        for label, colour in layer.categories
        if label
    ]
    legend = ax.legend(
        handles=handles,
        title=layer.legend_title,
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # A dollar sign in a class name is just that.
    caption = f"{wording.what_was_run(outcome)}\n{wording.what_it_rests_on(outcome)}"
    ax.text(0, -0.015, caption, transform=ax.transAxes, va="top", fontsize=9, color="#555555")
    _draw_scale_bar(ax)


def _draw_parcels(ax: Axes, space: ParcelSpace, layer: Layer) -> None:
    # One path for each colour: a path for each parcel takes many times as long.
    paths, colours = [], []
    for code, (_, colour) in reversed(list(enumerate(layer.categories))):
        polygons = shapely.orient_polygons(space.polygons[layer.codes == code])
        if len(polygons):
            rings = shapely.get_rings(shapely.get_parts(polygons))
            xy, ring = shapely.get_coordinates(rings, return_index=True)
            paths.append(Path(xy, np.where(np.diff(ring, prepend=-1), Path.MOVETO, Path.LINETO)))
            colours.append(colour)
    width = float(np.clip(15 / np.sqrt(space.size), 0, 0.5))
    edges: Any = (0.3, 0.3, 0.3, 0.55)
    ax.add_collection(PathCollection(paths, facecolors=colours, edgecolors=edges, linewidths=width))
    ax.autoscale_view()


def _draw_grid(ax: Axes, space: GridSpace, layer: Layer) -> None:
    stride = -(-max(space.shape) // MOST_PIXELS_ACROSS)
    codes = np.ma.filled(space.to_map(layer.codes.astype(np.int8)).values, -1)[::stride, ::stride]
    colours = to_rgba_array([*(colour for _, colour in layer.categories), "none"])
    ax.imshow(
        (colours * 255).astype(np.uint8)[codes],
        extent=(0, space.shape[1] * space.cell_width, 0, space.shape[0] * space.cell_height),
        origin="upper" if space.transform.e < 0 else "lower",
    )


def _draw_scale_bar(ax: Axes) -> None:
    fifth = max(ax.dataLim.width, ax.dataLim.height) / 5
    power = 10 ** np.floor(np.log10(fifth))
    metres = max(step * power for step in (1, 2, 5) if step * power <= fifth)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    bar = AnchoredSizeBar(
        ax.transData, metres, label, "lower right", frameon=False, size_vertical=fifth / 60
    )
    ax.add_artist(bar)
