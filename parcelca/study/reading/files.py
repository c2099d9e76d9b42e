"""Opening the files that a study names, each once."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import rasterio
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from parcelca.errors import InputError, listed, suggestion
from parcelca.space.cellspace import CellSpace
from parcelca.space.raster import Raster, applied
from parcelca.study.source_tables import Source

RASTER_DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".img": "HFA",
    ".asc": "AAIGrid",
    ".rst": "RST",
    ".bil": "EHdr",
    ".sdat": "SAGA",
}
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
NO_CRS = 'it has no CRS. Name it in the study, as in crs = "EPSG:26986".'


class Files:
    """The inputs of a study, whose paths are relative to `folder`."""

    def __init__(self, folder: Path, crs: str | None) -> None:
        self.folder, self.default_crs = folder, crs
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
                self._layers[key] = _read_layer(*key)
            layer = self._layers[key]
        has_geometry = isinstance(layer, gpd.GeoDataFrame) and layer.active_geometry_name
        if not has_geometry or (layer.geometry.isna() | layer.geometry.is_empty).all():
            raise InputError("it has no geometries.")
        crs = source.crs or _defined(layer.crs) or self.default_crs
        if crs is None:
            raise InputError(NO_CRS)
        return layer if crs is layer.crs else layer.set_crs(crs, allow_override=True)

    def raster(self, source: Source, around: CellSpace | None = None) -> Raster:
        """A raster, or the part of it around some cells. Its CRS may be None."""
        if isinstance(source.data, Raster):
            given = source.data
            return Raster(
                given.values, given.transform, source.crs or given.crs or self.default_crs
            )
        path = self.path(source.data)
        try:
            with (
                warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
                rasterio.open(path, driver=RASTER_DRIVERS[path.suffix.lower()]) as file,
            ):
                if (source.band or file.count) > (file.count if source.band else 1):
                    raise InputError(f"it has {file.count} bands. Choose one, as in band = 1.")
                crs = source.crs or file.crs or self.default_crs
                window = _window_around(around, file, crs) if around and crs else None
                values = file.read(source.band or 1, masked=True, window=window)
                return Raster(
                    values, file.window_transform(window) if window else file.transform, crs
                )
        except RasterioError as error:
            raise InputError(f"it cannot be read as a raster ({error}).") from None

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of all that was opened, by the name that the study gives it."""
        found = {}
        for name in sorted(self._opened):
            path = self.folder / name
            parts = [name / inside.name for inside in path.iterdir()] if path.is_dir() else [name]
            if name.suffix == ".shp":
                parts = [name.with_suffix(suffix) for suffix in SHAPEFILE_PARTS]
            for part in sorted(part for part in parts if (self.folder / part).is_file()):
                with (self.folder / part).open("rb") as file:
                    found[part.as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
        return found

    def path(self, name: Path) -> Path:
        path = (self.folder / name).resolve()
        if not path.exists():
            beside = [file.name for file in path.parent.glob(f"*{path.suffix}")]
            hint = f" {suggestion(path.name, beside)}" if beside else ""
            raise InputError(f"the file {path} does not exist.{hint}")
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
    return layer[name]


def _read_layer(path: Path, layer: str | None, encoding: str | None) -> gpd.GeoDataFrame:
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            return gpd.read_parquet(path)
        names = [name for name, geometry in pyogrio.list_layers(path) if geometry is not None]
        if layer is None and len(names) > 1:
            raise InputError(f'it has the layers {listed(names)}. Choose one with layer = "...".')
        if layer is not None and layer not in names:
            raise InputError(f"it has no layer '{layer}'. {suggestion(layer, names)}")
        chosen = layer or next(iter(names), None)
        return pyogrio.read_dataframe(path, layer=chosen, encoding=encoding, on_invalid="fix")
    except InputError:
        raise
    except (UnicodeError, LookupError) as error:
        raise InputError(f'its text cannot be read ({error}). Give its encoding = "...".') from None
    except (DataSourceError, DataLayerError, OSError, ValueError) as error:
        raise InputError(f"it cannot be read as a vector layer ({error}).") from None


def _defined(crs: Any) -> Any:
    """A GeoPackage stores the lack of a CRS as one called 'Undefined ...'."""
    return None if crs is None or crs.name.lower().startswith("undefined") else crs


def _window_around(space: CellSpace, file: Any, crs: Any) -> Window | None:
    """The pixels under the cells and a margin; None for all, as when they do not overlap."""
    west, south, east, north = transform_bounds(space.projection.crs, crs, *space.bounds)
    corners = np.array([west, east, west, east]), np.array([south, south, north, north])
    at = np.nan_to_num(applied(~file.transform, *corners), posinf=0, neginf=0)
    size = [file.width, file.height]
    first, last = (
        np.floor(at.min(axis=1) - 2).clip(0, size),
        np.ceil(at.max(axis=1) + 2).clip(0, size),
    )
    return Window(*first.astype(int), *(last - first).astype(int)) if (last > first).all() else None
