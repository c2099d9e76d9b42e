"""The maps and the chart of a comparison between spaces."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parcelca.analysis.metrics import agreement
from parcelca.experiments.comparison import Compared
from parcelca.io.writing import palette
from parcelca.report.experiments.charts import BLUE, GREY, ORANGE
from parcelca.report.experiments.sheet import WIDTH_INCHES
from parcelca.report.maps import layers
from parcelca.report.maps.excerpt import Excerpt
from parcelca.report.maps.ground import Ground, ground_of
from parcelca.report.maps.layers import Categories, Layer
from parcelca.space.transfer import Transfer

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

Panel = tuple[str, Ground, np.ndarray, Categories]
"""A title, where the cells lie, and each cell's position in the categories."""

PIXELS_ACROSS = 800
KEY_INCHES = 1.9
TALLEST_MAP_INCHES = 6


def maps_inches(found: Compared, panels: int) -> float:
    """The height that so many maps need."""
    space = found.own.inputs.space
    sample = space.centres(slice(None, None, space.size // 10_000 + 1))
    width, height = np.ptp(sample, axis=0) + np.sqrt(space.areas.mean())
    rows, columns = _rows_and_columns(panels)
    each = (WIDTH_INCHES - KEY_INCHES) / columns * height / width
    return max(rows * (min(each, TALLEST_MAP_INCHES) + 0.4), 3.4)


def frequency_maps(figure: FigureBase, found: Compared) -> None:
    """Each space's frequencies on its own cells, after the real change if that is known."""
    panels: list[Panel] = []
    for side in found.sides:
        ground = ground_of(side.outcome.inputs)
        shown = Excerpt(side.outcome, ground.cells)
        layer, backdrop = layers.frequency(shown), layers.backdrop(shown)
        if not panels and side.outcome.validation:
            codes = np.where((shown.observed != shown.start) & (shown.agreement > 0), 0, -1)
            real = Layer("", "", "", codes, [("Really changed", "#1c2430")])
            panels.append((f"Observed by {shown.last}", ground, *real.over(backdrop)))
        panels.append((side.name, ground, *layer.over(backdrop)))
    _draw(figure, panels, layer.legend_title, layer.categories)


def disagreement_maps(figure: FigureBase, found: Compared) -> None:
    """Each grid's consensus over that of the study's own cells, on an image of small pixels."""
    own, space = found.own, found.own.inputs.space
    whole = ground_of(own.inputs)
    onto_image = Transfer.onto_grid(space, _pixel_metres(whole, space.areas.sum()))
    ground, legend = ground_of(replace(own.inputs, space=onto_image.target)), own.inputs.scheme

    def on_image(values: np.ndarray, transfer: Transfer = onto_image) -> np.ndarray:
        return transfer.classes(values, unknown=legend.unknown)[ground.cells]

    start, nothing = on_image(own.start), np.full(space.size, legend.unknown, np.uint8)
    new = on_image(own.simulated.applied_to(nothing))
    own_end = np.where(legend.convertible[start, new], new, start)
    backdrop = layers.backdrop(Excerpt(own, np.arange(space.size)))
    backdrop = replace(backdrop, codes=on_image(backdrop.codes))
    mine = "parcels" if space.has_form else "own grid"
    labels = "In both", "In both, classes differ", f"On the {mine} only", "On this grid only"
    colours = (colour for _, colour in palette.AGREEMENT_CLASSES.values())
    categories, panels = list(zip(labels, colours, strict=True)), list[Panel]()
    for side in found.sides[1:]:
        grid = side.outcome
        nothing = np.full(len(grid.start), legend.unknown, np.uint8)
        from_grid = Transfer.between(grid.inputs.space, onto_image.target)
        new = on_image(grid.simulated.applied_to(nothing), from_grid)
        kinds = agreement(start, own_end, np.where(legend.convertible[start, new], new, start))
        layer = Layer("", "", "", kinds.astype(np.int8) - 1, categories)
        panels.append((side.name, ground, *layer.over(backdrop)))
    _draw(figure, panels, "Changes", categories)


def score_intervals(
    figure: FigureBase, table: pd.DataFrame, names: list[str], baseline: tuple[str, float]
) -> None:
    """The consensus and the single runs, and beside them the change from the first space."""
    left, right = figure.subplots(1, 2, sharey=True)
    for ax, column, shift, colour, label in (
        (left, "fom", -0.13, BLUE, "Consensus"),
        (left, "fom_of_runs", 0.13, ORANGE, "Single runs"),
        (right, "fom_change", 0, BLUE, None),
    ):
        rows = table.iloc[1:] if ax is right else table
        ax.hlines(rows.index + shift, rows[f"{column}_low"], rows[f"{column}_high"], colors=colour)
        ax.scatter(rows[column], rows.index + shift, c=colour, s=24, label=label)
        ax.grid(axis="y", color="#eeeeee")
        ax.set_axisbelow(True)
    left.axvline(baseline[1], color=GREY, linewidth=0.9, linestyle="--", label=baseline[0])
    left.set_yticks(table.index, names)
    left.set(xlim=(0, None), ylim=(len(table) - 0.5, -0.5), xlabel="Figure of merit")
    right.axvline(0, color=GREY, linewidth=0.8)
    right.set_xlabel(f"Difference of the consensus from {names[0].lower()}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _pixel_metres(ground: Ground, area: float) -> float:
    """Finer than usual where the land is a thin strip, or lies in places far apart."""
    usual = max(ground.size) / PIXELS_ACROSS
    return float(np.clip(np.sqrt(area) / 100, usual / 3, usual))


def _rows_and_columns(panels: int) -> tuple[int, int]:
    columns = min(panels, 2)
    return -(-panels // columns), columns


def _draw(figure: FigureBase, panels: list[Panel], title: str, first: Categories) -> None:
    """Maps at one scale, with one key that opens with the categories `first`."""
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    from parcelca.report.maps.drawing import draw_land, draw_legend, round_length

    rows, columns = _rows_and_columns(len(panels))
    widths = [(WIDTH_INCHES - KEY_INCHES) / columns] * columns
    places = figure.add_gridspec(rows, columns + 1, width_ratios=[*widths, KEY_INCHES])
    width, height = np.max([ground.size for _, ground, _, _ in panels], axis=0)
    for place, (name, ground, codes, categories) in enumerate(panels):
        ax = figure.add_subplot(places[divmod(place, columns)])
        draw_land(ax, ground, codes, categories)
        ax.set(xlim=(0, width), ylim=(height * 1.07, 0), anchor="N")
        ax.set_title(name, loc="left", size=11)
    metres, label = round_length(width / 4)
    ax.add_artist(AnchoredSizeBar(ax.transData, metres, label, "lower right", 0, frameon=False))
    key = figure.add_subplot(places[:, -1])
    key.set_axis_off()
    entries = dict.fromkeys([*first, *(entry for panel in panels for entry in panel[3])])
    draw_legend(key, title, list(entries), 9).set_in_layout(False)
