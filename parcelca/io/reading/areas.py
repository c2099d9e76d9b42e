"""From a constraint, an indicator or a rezoned area to the part of each cell that it covers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from parcelca.config.planning import Area
from parcelca.config.sources import Values
from parcelca.errors import InputError, listed, suggestion
from parcelca.factors.classes import match_labels
from parcelca.io.reading.columns import as_amounts
from parcelca.io.reading.layers import LayerReader
from parcelca.space.cover import Cover
from parcelca.space.geometry.parts import is_polygon, simple_parts

ARC_SEGMENTS = 16
"""For a quarter circle. A buffer then misses 0.16% of a circle's area."""


def read_area(setting: str, area: Area, reader: LayerReader, notes: list[str]) -> Cover:
    given = area.model_dump(include=set(Values.model_fields) - {"file"})
    source = Values.model_construct(file=area.data, **given)
    with reader.about(setting, source, notes, "geometry" if area.distance else "polygon"):
        if reader.files.is_raster(source):
            return _of_raster(area, source, reader)
        if source.file is None or isinstance(source.file, np.ndarray):
            values = reader.column(source) if source.file is None else source.file
            shares = reader.space.array_shares(values)
            return Cover.of_shares(shares.covered(_passing(area, shares.values.to_numpy())) > 0)
        layer = reader.files.layer(source)
        shapes = reader.space.projection.shapes(layer.geometry)
        if area.column or area.codes or area.above is not None or area.below is not None:
            values = reader.column(source)
            shapes = shapes[_passing(area, values)]
            if not area.codes and (unknown := np.isnan(_as_numbers(values)).sum()):
                notes.append(f"Features of {setting} without a number, left out: {unknown:,}.")
        # Part by part, or the land where two parts of a feature overlap would become a hole.
        parts, _ = simple_parts(shapely.make_valid(simple_parts(shapes)[0]))
        if area.distance:
            parts = shapely.buffer(parts, area.distance, quad_segs=ARC_SEGMENTS)
        elif len(parts) and not is_polygon(parts).any():
            raise InputError(
                "it has no polygons. Give lines and points a buffer, as in buffer = 30."
            )
        cover = Cover.of_polygons(reader.space, parts)
        reader.check_place(source, len(cover.cells) > 0, layer.total_bounds, layer.crs)
        return cover


def _of_raster(area: Area, source: Values, reader: LayerReader) -> Cover:
    if area.distance:
        raise InputError("a raster takes no buffer or distance. Turn it into polygons first.")
    raster = reader.raster(source, holds_codes=area.above is None and area.below is None)
    mask = raster.valid.copy()
    mask[raster.valid] = _passing(area, np.ma.getdata(raster.values)[raster.valid])
    cover = Cover.of_pixels(reader.space, replace(raster, values=mask))
    # A threshold that no pixel passes is no fault, but a raster of another place is.
    reaches = len(cover.cells) or not np.isnan(reader.space.raster_mean(raster)).all()
    reader.check_place(source, bool(reaches), raster.bounds, raster.crs)
    return cover


def _as_numbers(values: Any) -> np.ndarray:
    are_flags = pd.api.types.infer_dtype(values) == "boolean"
    return as_amounts(pd.Series(values, dtype="Float64" if are_flags else None))


def _passing(area: Area, values: Any) -> np.ndarray:
    """Without a test, the values must be 0 and 1. With `above` over `below`, either will do."""
    position, distinct = pd.factorize(values)
    numbers = _as_numbers(distinct)
    passes = np.ones(len(distinct), bool)
    if area.codes:
        passes = match_labels(distinct, area.codes) >= 0
        if not passes.any():
            hint = suggestion(area.codes[0], distinct)
            raise InputError(f"it has none of the codes {listed(area.codes)}. {hint}")
    if area.above is not None or area.below is not None:
        if np.isnan(numbers).all():
            raise InputError("'above' and 'below' need numbers, and it has none.")
        low = -np.inf if area.above is None else area.above
        high = np.inf if area.below is None else area.below
        passes &= (np.logical_and if low < high else np.logical_or)(numbers > low, numbers < high)
    elif not area.codes:
        # Beside 1, a 255 may well be no-data.
        if not any(np.isin(numbers, (0, yes)).all() for yes in (1, 255)):
            raise InputError(
                f"it has the values {listed(distinct, 4)}. Say which count, with 'above', 'below' "
                "or 'codes'."
            )
        passes = numbers > 0
    return np.append(passes, False)[position]
