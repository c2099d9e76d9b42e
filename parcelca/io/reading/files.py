"""Opening the files that a study names, each once."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from parcelca.config.sources import Source
from parcelca.errors import InputError, listed, suggestion
from parcelca.io.reading.vector_files import read_layer
from parcelca.runtime.memory import check_fits
from parcelca.space.cellspace import CellSpace
from parcelca.space.grid import MOST_PIXELS
from parcelca.space.raster import Raster, applied

# GDAL is told the format, so that a file cannot pass for one that points to a URL.
RASTER_DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".img": "HFA",
    ".asc": "AAIGrid",
    ".rst": "RST",
    ".bil": "EHdr",
    ".sdat": "SAGA",
}
BYTES_PER_PIXEL = 20
"""While a raster is brought onto the cells."""
SENTINELS = (-9999, -9999.9, -32767, -32768, -99999, -999999, -2147483647, -2147483648)
SENTINELS_IF_FAR = (-999, 255, 9999, 32767, 65535, 99999, 2147483647, 4294967295)
"""These may be true values, so they count only if they lie far outside all the others."""
HUGE = 1e30
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
NO_CRS = 'it has no CRS. Name it in the study, as in crs = "EPSG:26986".'


class Files:
    """The inputs of a study, whose paths are relative to `folder`."""

    def __init__(self, folder: Path, crs: str | None) -> None:
        self.folder, self.default_crs = folder, crs
        self.repairs: list[str] = []
        self._opened: set[Path] = set()
        self._layers: dict[tuple[object, ...], gpd.GeoDataFrame] = {}

    def is_raster(self, source: Source) -> bool:
        data = source.data
        is_raster_file = isinstance(data, Path) and data.suffix.lower() in RASTER_DRIVERS
        return is_raster_file or isinstance(data, Raster)

    def is_same(self, one: Source, other: Source) -> bool:
        if isinstance(one.data, Path) and isinstance(other.data, Path):
            return (self.folder / one.data).resolve() == (self.folder / other.data).resolve()
        return one.data is other.data

    def layer(self, source: Source) -> gpd.GeoDataFrame:
        """A vector layer with a CRS and at least one geometry."""
        layer = source.data
        if self.is_raster(source) or not isinstance(layer, Path | gpd.GeoDataFrame):
            raise InputError("a vector layer is needed here, not a raster or an array.")
        if isinstance(layer, Path):
            key = self.path(layer), source.layer, source.encoding
            if key not in self._layers:
                self._layers[key] = read_layer(*key)
            layer = self._layers[key]
        has_geometry = isinstance(layer, gpd.GeoDataFrame) and layer.active_geometry_name
        if not has_geometry or (layer.geometry.isna() | layer.geometry.is_empty).all():
            raise InputError("it has no geometries.")
        crs = source.crs or _own_crs(layer) or self.default_crs
        if crs is None:
            raise InputError(NO_CRS)
        return layer if crs is layer.crs else layer.set_crs(crs, allow_override=True)

    def raster(
        self, source: Source, around: CellSpace | None = None, *, holds_codes: bool = True
    ) -> Raster:
        """A raster, or the part of it around some cells, with no-data masked. It may lack a CRS."""
        if isinstance(given := source.data, Raster):
            raster = Raster(
                given.values, given.transform, source.crs or given.crs or self.default_crs
            )
        else:
            with self.raster_file(source) as file:
                raster = _read(file, source, source.crs or file.crs or self.default_crs, around)
        data = np.ma.getdata(raster.values)
        if data.dtype.kind not in "iuf":
            return raster
        if not (no_data := self.no_data(source, data[raster.valid], are_codes=holds_codes)):
            return raster
        is_gap = is_any_of(data, no_data)
        return Raster(np.ma.masked_where(is_gap, raster.values), raster.transform, raster.crs)

    @contextmanager
    def raster_file(self, source: Source) -> Iterator[Any]:
        path = self.path(source.data)
        try:
            _check_mask_beside(path)
            with (
                warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
                rasterio.Env(CPL_VSIL_CURL_ALLOWED_FILENAME="none"),
                rasterio.open(path, driver=RASTER_DRIVERS[path.suffix.lower()]) as file,
            ):
                if (source.band or file.count) > (file.count if source.band else 1):
                    raise InputError(f"it has {file.count} bands. Choose one, as in band = 1.")
                yield file
        except (RasterioError, CRSError, CPLE_BaseError, OSError) as error:
            raise InputError(
                f"it cannot be read as a raster ({error}). Export it again as a GeoTIFF."
            ) from None

    def no_data(self, source: Source, values: np.ndarray, *, are_codes: bool) -> list[float]:
        """The numbers that stand for no value: those stated, or else those that look the part."""
        if source.nodata is not None:
            return source.nodata
        if found := sentinels(values, are_codes=are_codes):
            name = getattr(source, "column", None) or getattr(source.data, "name", "a raster")
            note = f"Taken for no-data in {name}: {', '.join(f'{value:g}' for value in found)}."
            self.repairs += [note] * (note not in self.repairs)
        return found

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of all that was opened, by the name that the study gives it."""
        found = {}
        for name in sorted(self._opened):
            path = self.folder / name
            parts = [name / inside.name for inside in path.iterdir()] if path.is_dir() else [name]
            if name.suffix == ".shp":
                parts = [name.with_suffix(suffix) for suffix in SHAPEFILE_PARTS]
            for part in sorted(part for part in parts if (self.folder / part).is_file()):
                found[part.as_posix()] = checksum(self.folder / part)
        return found

    def path(self, name: Path) -> Path:
        path = (self.folder / name).resolve()
        if not os.path.lexists(path):
            folder = path.parent.iterdir() if os.access(path.parent / os.curdir, os.R_OK) else ()
            beside = [file.name for file in folder if file.suffix == path.suffix]
            hint = suggestion(path.name, beside) if beside else "Paths start at the study's folder."
            raise InputError(f"the file {path} does not exist. {hint}")
        self._opened.add(name)
        return path


def column_of(layer: gpd.GeoDataFrame, name: str | None) -> Any:
    columns = layer.columns.drop(layer.geometry.name)
    if name is None:
        raise InputError(
            f'say which column to use, as in column = "...". It has {listed(columns)}.'
        )
    if name not in columns:
        raise InputError(f"it has no column '{name}'. {suggestion(name, columns)}")
    if isinstance(column := layer[name], pd.DataFrame):
        raise InputError(f"it has several columns called '{name}'. Rename all but one.")
    # GeoJSON may hold lists, and Python anything.
    return column.map(_as_label, na_action="ignore") if column.dtype == object else column


def is_any_of(values: np.ndarray, numbers: list[float]) -> np.ndarray:
    """Compared in single precision where the values are, so that -3.4e38 matches."""
    with np.errstate(over="ignore"):
        return np.isin(
            values, np.array(numbers, values.dtype if values.dtype.kind == "f" else float)
        )


def _as_label(value: Any) -> Any:
    return value if isinstance(value, str | int | float | np.number) else str(value)


def _own_crs(layer: gpd.GeoDataFrame) -> Any:
    """A GeoPackage calls the lack of a CRS 'Undefined ...', and GeoJSON takes it for degrees."""
    crs = layer.crs
    if crs is None or crs.name.lower().startswith("undefined"):
        return None
    return None if crs.is_geographic and np.abs(layer.total_bounds).min() > 360 else crs


def checksum(path: Path) -> str:
    """The file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_mask_beside(path: Path) -> None:
    """GDAL opens a raster's mask file in whatever format it finds."""
    for mask in path.parent.iterdir():
        if mask.name.lower() == f"{path.name}.msk".lower():
            with mask.open("rb") as file:
                if b"\0" not in file.read(4):
                    raise InputError(f"its mask {mask.name} is no GeoTIFF. Remove that file.")


def _read(file: Any, source: Source, crs: Any, around: CellSpace | None) -> Raster:
    window = _window_around(around, file, crs) if around and crs else None
    pixels = int(window.width) * int(window.height) if window else file.width * file.height
    remedy = "Clip it to the study area, or resample it to larger pixels."
    if pixels > MOST_PIXELS:
        raise InputError(f"it has {pixels:,} pixels, and the limit is {MOST_PIXELS:,}. {remedy}")
    check_fits(pixels * BYTES_PER_PIXEL, f"its {pixels:,} pixels", remedy)
    values = file.read(source.band or 1, masked=True, window=window)
    return Raster(values, file.window_transform(window) if window else file.transform, crs)


def _window_around(space: CellSpace, file: Any, crs: Any) -> Window | None:
    """The pixels under the cells and a margin; None for all, as when they do not overlap."""
    west, south, east, north = transform_bounds(space.projection.crs, crs, *space.bounds)
    corners = np.array([west, east, west, east]), np.array([south, south, north, north])
    with np.errstate(invalid="ignore"):
        at = np.nan_to_num(applied(~file.transform, *corners), posinf=0, neginf=0)
    size = [file.width, file.height]
    first, last = (
        np.floor(at.min(axis=1) - 2).clip(0, size),
        np.ceil(at.max(axis=1) + 2).clip(0, size),
    )
    return Window(*first.astype(int), *(last - first).astype(int)) if (last > first).all() else None


def sentinels(values: np.ndarray, *, are_codes: bool) -> list[float]:
    """The sentinels among finite numbers. Any positive number can be a class's code.

    >>> sentinels(np.array([3, 255, -9999, 40]), are_codes=False)
    [-9999.0, 255.0]
    >>> sentinels(np.array([3, 255, 140]), are_codes=False)
    []
    """
    found: list[float] = []
    for extreme in (np.min, np.max):
        while len(values) and _is_sentinel(value := extreme(values), values, are_codes):
            found.append(float(value))
            values = values[values != value]
    return found


def _is_sentinel(value: float, values: np.ndarray, are_codes: bool) -> bool:
    if abs(float(value)) > HUGE or np.isclose(value, SENTINELS, rtol=0, atol=1e-3).any():
        return True
    if are_codes or float(value) not in SENTINELS_IF_FAR:
        return False
    rest = values[(values != value) & (abs(values.astype(float)) < HUGE)]
    low, high = (float(rest.min()), float(rest.max())) if len(rest) else (0, 0)
    return 0 < high - low < max(low - float(value), float(value) - high)
