"""Maps as the script in templates/map.js takes them: JSON, with compressed arrays."""

import base64
import zlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from parcelca.report import wording
from parcelca.report.maps.geometry import MapGeometry, Outlines
from parcelca.report.maps.layers import Layer, ResultMap

STEPS_ACROSS = 2**18
"""Coordinates are whole steps, of which the map's longer side has so many."""
TEMPLATES = files("parcelca.report") / "templates"


def map_script() -> str:
    """Defines `loadGeometry`, `CellMap` and `showLegend`, and touches nothing on the page."""
    names = "geometry.js", "overlays.js", "gestures.js", "map.js"
    return "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)


def map_style() -> str:
    return (TEMPLATES / "map.css").read_text(encoding="utf-8")


def pack_geometry(geometry: MapGeometry) -> dict[str, Any]:
    size, step, shapes = geometry.size, max(geometry.size) / STEPS_ACROSS, geometry.shapes

    def pack_path(xy: np.ndarray) -> dict[str, Any]:
        """Each point as its way from the one before; odd numbers stand for negative ones."""
        moves = np.diff((xy / step).round().astype(np.int32), axis=0, prepend=0).ravel()
        return pack(np.where(moves < 0, -2 * moves - 1, 2 * moves))

    roads = pack_path(geometry.roads.reshape(-1, 2).clip(-max(size), 2 * max(size)))
    common = {"size": size, "step": step, "north": geometry.north, "roads": roads}
    if isinstance(shapes, Outlines):
        return common | {
            "points": pack_path(shapes.xy),
            "ringSizes": pack(shapes.ring_sizes),
            "ringCounts": pack(np.bincount(shapes.ring_cells, minlength=len(geometry.cells))),
        }
    filled = pack(shapes.filled.ravel())
    return common | {"shape": shapes.filled.shape, "filled": filled, "onGrid": shapes.on_grid}


def pack_layer(layer: Layer) -> dict[str, Any]:
    """Code 0 is no colour."""
    return {"codes": pack(layer.codes + 1), "colours": [c for _, c in layer.categories]}


def pack_legends(panes: Sequence[tuple[ResultMap, Layer]]) -> list[Any]:
    """Titles, each with rows of label, colour and amount. The panes share their categories."""
    mapped, first = panes[0]
    amounts = [""] * len(first.categories)
    if len(panes) == 1 and not mapped.geometry.coarsened:
        sums = np.bincount(first.codes + 1, mapped.hectares, len(amounts) + 1)[1:]
        amounts = [f"{wording.hectares(area)} ha" for area in sums]
    own = [(*kind, amount) for kind, amount in zip(first.categories, amounts, strict=True)]
    quiet = dict.fromkeys(kind for each, layer in panes for kind in each.backdrop_under(layer))
    roads = [("Road", None)] if len(mapped.geometry.roads) else []
    legends: Any = (first.legend_title, own), (mapped.backdrop.legend_title, [*quiet, *roads])
    return [[title, [row for row in rows if row[0]]] for title, rows in legends]


def pack(values: np.ndarray) -> dict[str, Any]:
    """Whole numbers from 0: all lowest bytes, then all second bytes, which deflate better so."""
    width = np.min_scalar_type(int(values.max(initial=0))).itemsize
    planes = values.astype(f"<u{width}").view(np.uint8).reshape(-1, width).T
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = deflater.compress(planes.tobytes()) + deflater.flush()
    return {"width": width, "deflated": base64.b64encode(deflated).decode("ascii")}
