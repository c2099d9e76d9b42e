"""Maps as the script in templates/map.js takes them: JSON, with compressed arrays."""

import base64
import io
import zlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from parcelca.report.maps import layers
from parcelca.report.maps.geometry import MapGeometry, Outlines
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.report.maps.plan_lines import HATCH, NEW_ROAD, ROAD

STEPS_ACROSS = 2**18
"""Coordinates are whole steps, of which the map's longer side has so many."""
IN_CSS = {
    HATCH: f"repeating-linear-gradient(135deg, {HATCH} 0 1px, white 1px 4px)",
    ROAD: f"{ROAD}; height: 0; border-color: {ROAD}",
    NEW_ROAD: f"{NEW_ROAD}; height: 2px; border-color: {NEW_ROAD}",
}
"""The background of their swatches in a legend."""
TEMPLATES = files("parcelca.report") / "templates"


def map_script() -> str:
    """Defines `loadGeometry`, `CellMap` and `showLegend`, and touches nothing on the page."""
    names = "geometry.js", "overlays.js", "gestures.js", "map.js", "search.js"
    return "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)


def shared_colours() -> str:
    """The CSS variables that the styles of all pages use."""
    return (TEMPLATES / "colours.css").read_text(encoding="utf-8")


def map_style() -> str:
    return (TEMPLATES / "map.css").read_text(encoding="utf-8")


def pack_geometry(geometry: MapGeometry) -> dict[str, Any]:
    size, shapes = geometry.size, geometry.shapes
    step = max(size) / STEPS_ACROSS
    roads = _pack_path(geometry.roads.reshape(-1, 2).clip(-max(size), 2 * max(size)), step)
    common = {"size": size, "step": step, "north": geometry.north, "roads": roads}
    name, names = pd.factorize(geometry.labels.names)
    rows = np.c_[name, geometry.labels.stretches, geometry.labels.room].round().astype(int)
    common |= {"names": names.tolist(), "labels": rows.tolist(), "aerial": _pack_aerial(geometry)}
    if isinstance(shapes, Outlines):
        return common | _pack_outlines(shapes, step)
    filled = pack(shapes.filled.ravel())
    return common | {"shape": shapes.filled.shape, "filled": filled, "onGrid": shapes.on_grid}


def pack_hatch(mapped: ResultMap) -> dict[str, Any] | None:
    """A pane's `hatch`: the outlines of its study's constraints and protected zones."""
    step = max(mapped.geometry.size) / STEPS_ACROSS
    return _pack_outlines(mapped.hatched, step) if mapped.hatched else None


def _pack_outlines(outlines: Outlines, step: float) -> dict[str, Any]:
    return {
        "step": step,
        "points": _pack_path(outlines.xy, step),
        "ringSizes": pack(outlines.ring_sizes),
        "ringCounts": pack(np.bincount(outlines.ring_cells)),
    }


def _pack_path(xy: np.ndarray, step: float) -> dict[str, Any]:
    """Each point as its way from the one before; odd numbers stand for negative ones."""
    moves = np.diff((xy / step).round().astype(np.int32), axis=0, prepend=0).ravel()
    return pack(np.where(moves < 0, -2 * moves - 1, 2 * moves))


def _pack_aerial(geometry: MapGeometry) -> str | None:
    if geometry.aerial is None:
        return None
    Image.fromarray(geometry.aerial).save(image := io.BytesIO(), "JPEG", quality=70)
    return f"data:image/jpeg;base64,{base64.b64encode(image.getvalue()).decode('ascii')}"


def pack_layer(layer: Layer) -> dict[str, Any]:
    """Code 0 is no colour."""
    return {"codes": pack(layer.codes + 1), "colours": [c for _, c in layer.categories]}


def pack_frames(layer: Layer) -> dict[str, Any]:
    """The codes in earlier years, of each cell that has a colour in the end, cell after cell."""
    frames = dict(layer.frames()) if layer.frames else None
    if frames is None:
        return {}
    codes = np.array([*frames.values()], np.int16).T.ravel() + 1
    return {"years": list(frames), "frames": pack(codes)}


def pack_legends(
    panes: Sequence[tuple[ResultMap, Layer]], *, amounts: bool = True, plans: bool = False
) -> list[Any]:
    """Titles, each with rows of label, colour and amount. The panes share their categories.

    `plans` says that the panes have their `hatch` and `newRoads`.
    """
    mapped, first = panes[0]
    own: list[Any] = first.categories
    is_summed = amounts and len(panes) == 1 and not mapped.geometry.coarsened
    if is_summed:
        own = layers.with_amounts(mapped, first)
    quiet = dict.fromkeys(kind for each, layer in panes for kind in each.backdrop_under(layer))
    over = layers.line_categories(*(each for each, _ in panes), plans=plans)
    lines = [(name, IN_CSS[colour]) for name, colour in over]
    legends: Any = [
        (first.legend_title, own, first.amount_title if is_summed else ""),
        (mapped.backdrop.legend_title, [*quiet, *lines], ""),
    ]
    return [[title, [row for row in rows if row[0]], heading] for title, rows, heading in legends]


def pack(values: np.ndarray) -> dict[str, Any]:
    """Whole numbers from 0: all lowest bytes, then all second bytes, which deflate better so."""
    width = np.min_scalar_type(int(values.max(initial=0))).itemsize
    planes = values.astype(f"<u{width}").view(np.uint8).reshape(-1, width).T
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = deflater.compress(planes.tobytes()) + deflater.flush()
    return {"width": width, "deflated": base64.b64encode(deflated).decode("ascii")}
