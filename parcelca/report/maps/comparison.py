"""The maps of a comparison between spaces, whose first result is on the study's own cells."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
lazy from matplotlib.figure import FigureBase

from parcelca.analysis.metrics import agreement
from parcelca.io.writing import palette
from parcelca.io.writing.reportable import Reportable
from parcelca.report.maps import layers
from parcelca.report.maps.geometry import lay_out
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.report.maps.packing import pack_geometry, pack_layer, pack_legends
from parcelca.report.sections import WIDTH_INCHES
from parcelca.space.transfer import Transfer
lazy from parcelca.report.maps.drawing import draw_land, draw_legend, draw_scale_bar

PIXELS_ACROSS = 800
KEY_INCHES = 1.9
TALLEST_MAP_INCHES = 6

Panels = list[tuple[str, ResultMap, Layer]]


def inches_for_maps(own: Reportable, count: int) -> float:
    """The height that so many maps need, two in a row."""
    space = own.inputs.space
    sample = space.centres(slice(None, None, space.size // 10_000 + 1))
    width, height = np.ptp(sample, axis=0) + np.sqrt(space.areas.mean())
    each = (WIDTH_INCHES - KEY_INCHES) / min(count, 2) * height / width
    return max(-(-count // 2) * (min(each, TALLEST_MAP_INCHES) + 0.4), 3.4)


def frequency_panels(results: Mapping[str, Reportable]) -> Panels:
    """Each space's frequencies on its own cells, after the real change if that is known."""
    maps = {name: ResultMap(result) for name, result in results.items()}
    panels = [(name, mapped, layers.frequency(mapped)) for name, mapped in maps.items()]
    if "observed" in (own := panels[0][1]).result.columns:
        is_real = own.column("agreement").isin(["hit", "wrong_hit", "miss"])
        real = Layer(np.where(is_real, 0, -1), [("Really changed", palette.INK)], "")
        panels.insert(0, (f"Observed by {own.last}", own, real))
    return panels


def disagreement_panels(results: Mapping[str, Reportable]) -> Panels:
    """Each grid's consensus over that of the study's own cells, on an image of small pixels."""
    (_, own), *grids = results.items()
    space, scheme = own.inputs.space, own.inputs.scheme
    # Finer than usual where the land is a thin strip, or lies in places far apart.
    usual = max(lay_out(own.inputs).size) / PIXELS_ACROSS
    metres = float(np.clip(np.sqrt(space.areas.sum()) / 100, usual / 3, usual))
    to_image = Transfer.onto_grid(space, metres)
    image = lay_out(own.inputs, space=to_image.target)

    def cell_under_each_pixel(transfer: Transfer) -> np.ndarray:
        return transfer.classes(np.arange(transfer.source.size), unknown=-1)[image.cells]

    mapped = ResultMap(own, replace(image, cells=cell_under_each_pixel(to_image)))
    mine = "parcels" if space.has_form else "own grid"
    labels = "In both", "In both, classes differ", f"On the {mine} only", "On this grid only"
    categories = list(zip(labels, (c for _, c in palette.AGREEMENT_CLASSES.values()), strict=True))
    panels = []
    for name, grid in grids:
        cells = cell_under_each_pixel(Transfer.between(grid.inputs.space, to_image.target))
        before, after = (grid.columns[column].codes[cells] for column in ("start", "simulated"))
        counts = (cells >= 0) & (after != before) & scheme.convertible[mapped.start, after]
        end = np.where(counts, after, mapped.start)
        kinds = agreement(mapped.start, mapped.column("simulated").codes, end)
        panels.append((name, mapped, Layer(kinds.astype(np.int8) - 1, categories, "Changes")))
    return panels


def pack_panels(panels: Panels) -> dict[str, Any]:
    """For templates/comparison.js. Each geometry is laid over the first by its middle."""
    geometries = list({id(mapped.geometry): mapped.geometry for _, mapped, _ in panels}.values())
    packed = [pack_geometry(geometries[0])]
    for geometry in geometries[1:]:
        middle = np.divide(geometry.size, 2)
        (there,) = geometries[0].frame.to_page(geometry.frame.from_page([shapely.Point(middle)]))
        origin = (there.coords[0] - middle).tolist()
        packed.append(pack_geometry(replace(geometry, aerial=None)) | {"origin": origin})
    legends = pack_legends([(mapped, layer) for _, mapped, layer in panels[::-1]], amounts=False)
    if panels[0][2].categories != panels[-1][2].categories:
        legends[0][1] += panels[0][2].categories
    panes = [
        {
            "caption": f"{name} {mapped.geometry.coarsened}".strip(),
            "geometry": [*map(id, geometries)].index(id(mapped.geometry)),
            "backdrop": pack_layer(mapped.backdrop),
            **pack_layer(layer),
        }
        for name, mapped, layer in panels
    ]
    return {"geometries": packed, "panes": panes, "legends": legends}


def draw_panels(figure: FigureBase, panels: Panels) -> None:
    """Maps at one scale, with one key that opens with the last one's categories."""
    across, last = min(len(panels), 2), panels[-1][2]
    widths = [*[(WIDTH_INCHES - KEY_INCHES) / across] * across, KEY_INCHES]
    places = figure.add_gridspec(-(-len(panels) // 2), across + 1, width_ratios=widths)
    width, height = np.max([mapped.geometry.size for _, mapped, _ in panels], axis=0)
    categories = list(last.categories)
    for place, (name, mapped, layer) in enumerate(panels):
        ax = figure.add_subplot(places[divmod(place, across)])
        draw_land(ax, mapped, layer)
        ax.set(xlim=(0, width), ylim=(height * 1.07, 0), anchor="N", rasterization_zorder=2)
        ax.set_title(f"{name}\n{mapped.geometry.coarsened}".strip(), loc="left", size=11)
        categories += layer.categories + mapped.backdrop_under(layer)
    draw_scale_bar(ax)
    key = figure.add_subplot(places[:, -1])
    key.set_axis_off()
    draw_legend(key, last.legend_title, list(dict.fromkeys(categories)), 9).set_in_layout(False)
