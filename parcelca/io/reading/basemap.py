"""What helps a reader find a place on the maps: names, addresses and an aerial image."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.windows import Window

from parcelca.config.sources import BasemapTable, NamedLayer, Source, Values
from parcelca.errors import InputError
from parcelca.io.reading.columns import column_of
from parcelca.io.reading.files import about
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.rasters import position_of
from parcelca.space.geometry.parts import simple_parts
from parcelca.space.projection import NO_CRS
from parcelca.space.raster import applied, check_position

MOST_AERIAL_PIXELS = 12_000_000


class Named(NamedTuple):
    """Geometries on the cells' plane. A name may be empty."""

    names: np.ndarray = np.zeros(0, object)
    shapes: np.ndarray = np.zeros(0, object)


class Aerial(NamedTuple):
    colours: np.ndarray
    """[red, green or blue, row, column], as bytes."""
    transform: Affine
    crs: Any


class Basemap(NamedTuple):
    streets: Named = Named()
    places: Named = Named()
    addresses: np.ndarray | None = None
    """For each row of the cells' file."""
    aerial: Aerial | None = None


def read_basemap(table: BasemapTable | None, reader: LayerReader) -> Basemap:
    found: dict[str, Any] = {}
    if table is None:
        return Basemap()
    if table.streets:
        with about("basemap.streets", table.streets):
            found["streets"] = _read_streets(table.streets, reader)
    if table.places:
        with about("basemap.places", table.places):
            names, shapes = _read_named(table.places, reader)
            kept = (names != "") & ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
            found["places"] = Named(names[kept], shapely.point_on_surface(shapes[kept]))
    if table.address:
        with about("basemap.address", reader.cells):
            parts = (
                _as_text(reader.column(Values.model_validate({"column": name})))
                for name in table.address
            )
            joined = [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]
            found["addresses"] = np.array(joined, object)
    if table.aerial:
        with about("basemap.aerial", table.aerial):
            found["aerial"] = _read_aerial(table.aerial, reader)
    return Basemap(**found)


def _read_named(source: NamedLayer, reader: LayerReader) -> Named:
    layer = reader.nearby(source)
    names = _as_text(column_of(layer, source.column))
    return Named(names, reader.space.projection.shapes(layer.geometry))


def _read_streets(source: NamedLayer, reader: LayerReader) -> Named:
    names, shapes = _read_named(source, reader)
    parts, row = simple_parts(shapes)
    is_line = shapely.get_dimensions(parts) == 1
    if not is_line.any():
        raise InputError("it has no lines. Name points and areas under basemap.places.")
    return Named(names[row[is_line]], parts[is_line])


def _as_text(column: pd.Series) -> np.ndarray:
    """A house number is 12, and not 12.0."""
    words = column.convert_dtypes().astype("string").fillna("").str.split()
    return words.str.join(" ").to_numpy(object)


def _read_aerial(source: Source, reader: LayerReader) -> Aerial:
    """The part under the cells, made coarser if need be. Gaps are white."""
    if not reader.files.is_raster(source):
        raise InputError("an aerial image is a raster file. Export it as a GeoTIFF.")
    with reader.files.raster_file(source.model_copy(update={"band": source.band or 1})) as file:
        transform, crs = position_of(file)
        crs = source.crs or crs or reader.files.default_crs
        check_position(file.shape, transform, crs)
        if crs is None:
            raise InputError(NO_CRS)
        ring = applied(~transform, *reader.space.projection.ring_in(crs, reader.space.bounds))
        (left, right), (top, bottom) = (
            np.clip([np.floor(along.min()), np.ceil(along.max())], 0, size)
            for along, size in zip(ring, file.shape[::-1], strict=True)
        )
        if not (left < right and top < bottom):
            raise InputError("it shows none of the cells. Check the file and its CRS.")
        extent = np.array([bottom - top, right - left])
        shape = np.ceil(extent / max(1, np.sqrt(extent.prod() / MOST_AERIAL_PIXELS))).astype(int)
        bands = [source.band or 1] if source.band or file.count < 3 else [1, 2, 3]
        has_palette = file.colorinterp[bands[0] - 1] == ColorInterp.palette
        values = file.read(
            bands,
            window=Window(left, top, *extent[::-1]),
            out_shape=(len(bands), *shape),
            resampling=Resampling.nearest if has_palette else Resampling.average,
            masked=True,
        )
        # A pixel is a gap only if all of its bands are: pure red has no green.
        is_gap, values = np.ma.getmaskarray(values).all(axis=0), np.ma.getdata(values)
        if has_palette:
            values = np.array([*file.colormap(bands[0]).values()], np.uint8).T[:3, values[0]]
    colours = np.where(is_gap, np.uint8(255), _as_bytes(values, is_gap))
    (down, across), t = extent / shape, transform
    x, y = applied(t, left, top)
    placed = Affine(t.a * across, t.b * down, x, t.d * across, t.e * down, y)
    return Aerial(np.broadcast_to(colours, (3, *shape)), placed, crs)


def _as_bytes(values: np.ndarray, is_gap: Any) -> np.ndarray:
    """Other numbers than bytes are stretched, as a GIS does it."""
    if values.dtype == np.uint8 or is_gap.all():
        return values.astype(np.uint8)
    ends = np.nanpercentile(values[:, ~is_gap][:, ::11], [2, 98])
    return np.array(
        [np.interp(np.nan_to_num(band), ends, [0, 255]).astype("u1") for band in values]
    )
