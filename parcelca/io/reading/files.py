"""The files that a study names, and opening each of them once."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Join, Sheet, Source
from parcelca.errors import InputError, Problems, prefix_errors, suggestion
from parcelca.io.reading.columns import column_of
from parcelca.io.reading.rasters import (
    RASTER_DRIVERS,
    is_any_of,
    open_raster,
    position_of,
    read_around,
    sentinels,
)
from parcelca.io.reading.spreadsheet import read_table
from parcelca.io.reading.vector_files import read_layer
from parcelca.settings import Settings
from parcelca.space.cellspace import CellSpace
from parcelca.space.projection import NO_CRS
from parcelca.space.raster import Raster

SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".dbf": (".cpg",),
    ".tab": (".dat", ".dbf", ".map", ".id", ".ind"),
    ".gml": (".xsd",),
    ".xml": (".xsd",),
    ".tif": (".tfw", ".tifw", ".wld", ".tab", ".aux"),
    ".tiff": (".tfw", ".tiffw", ".wld", ".tab", ".aux"),
    ".img": (".ige", ".igw", ".imgw", ".wld"),
    ".asc": (".prj",),
    ".rst": (".rdc", ".ref"),
    ".bil": (".hdr", ".prj", ".blw", ".bilw", ".wld"),
    ".sdat": (".sgrd", ".prj"),
}
"""By a file's suffix, those of the files beside it that GDAL reads with it."""
APPENDED_SIDECARS = (".aux.xml", ".msk", "-wal")
Codes = Mapping[float, str]
"""The numbers that classes list, and the role of each."""


class Files:
    """The inputs of a study, whose paths are relative to `folder`."""

    def __init__(self, folder: Path, crs: str | None) -> None:
        self.folder, self.default_crs = folder, crs
        self.repairs: list[str] = []
        self._unhashed: set[Path] = set()
        self._checksums: dict[Path, dict[str, tuple[object, str]]] = {}
        self._layers: dict[tuple[object, ...], tuple[object, gpd.GeoDataFrame]] = {}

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
            layer = self._read(source, None)
        has_geometry = isinstance(layer, gpd.GeoDataFrame) and layer.active_geometry_name
        if not has_geometry or (layer.geometry.isna() | layer.geometry.is_empty).all():
            raise InputError("it has no geometries.")
        crs = source.crs or _own_crs(layer) or self.default_crs
        if crs is None:
            raise InputError(NO_CRS)
        return layer if crs is layer.crs else layer.set_crs(crs, allow_override=True)

    def table(self, source: Source, key: str | None = None) -> pd.DataFrame:
        """Any rows, with or without geometries. In a spreadsheet `key` marks the header."""
        if self.is_raster(source) or not isinstance(source.data, Path | gpd.GeoDataFrame):
            raise InputError("a table is needed here, not a raster or an array.")
        table = self._read(source, key or "") if isinstance(source.data, Path) else source.data
        if table.empty:
            raise InputError("it has no rows.")
        return table

    def sheet(self, source: Sheet, key: str) -> pd.DataFrame:
        """The rows under the header that names the column `key`. Blanks are ""."""
        if not isinstance(frame := source.file, pd.DataFrame):
            return read_table(self.path(source.file), key, source.sheet, source.encoding)
        frame = frame.reset_index(drop=frame.index.names == [None])
        return frame.astype(object).fillna("").rename(columns=str)

    def _read(self, source: Source, key: str | None) -> Any:
        named = self.path(source.data), source.layer, source.encoding
        # A file may have only one layer with shapes, and yet several if its tables count.
        kept = *named, source.layer is None and key is None and (*named, False) not in self._layers
        stamps = self.stamps(source.data)
        if kept not in self._layers or self._layers[kept][0] != stamps:
            self._layers[kept] = stamps, read_layer(*named, key)
        return self._layers[kept][1]

    def raster(
        self,
        source: Source,
        around: CellSpace | None = None,
        *,
        holds_codes: bool = True,
        codes: Codes | None = None,
    ) -> Raster:
        """True values around some cells, with no-data masked. The raster may lack a CRS."""
        scale, offset = 1, 0
        if isinstance(given := source.data, Raster):
            where = given.values.shape, given.transform, source.crs or given.crs or self.default_crs
            raster = read_around(around, lambda *window: given.values[window], *where)
        else:
            with self.raster_file(source) as file:
                raster = self._read_band(file, source, around, codes or {})
                band = (source.band or 1) - 1
                scale, offset = file.scales[band], file.offsets[band]
        values, data = raster.values, np.ma.getdata(raster.values)
        if data.dtype.kind not in "iuf":
            return raster
        if gaps := self.no_data(source, data[raster.valid], are_codes=holds_codes, codes=codes):
            values = np.ma.masked_where(is_any_of(data, gaps), values)
        if (scale, offset) != (1, 0):
            values = values.astype(float) * scale + offset
            values = values.round(6) if holds_codes else values
        return replace(raster, values=values)

    def raster_file(self, source: Source) -> AbstractContextManager[Any]:
        return open_raster(self.path(source.data), source.band)

    def no_data(
        self, source: Source, values: np.ndarray, *, are_codes: bool, codes: Codes | None = None
    ) -> list[float]:
        """The numbers that stand for no value: those stated, or else those that look the part."""
        if source.nodata is not None:
            return source.nodata
        classes = {code for code, role in (codes or {}).items() if role != "ignored"}
        if found := [gap for gap in sentinels(values, are_codes=are_codes) if gap not in classes]:
            name = getattr(source, "column", None) or getattr(source.data, "name", "a raster")
            self.note(f"Taken for no-data in {name}: {', '.join(f'{gap:g}' for gap in found)}.")
        return found

    def note(self, repair: str) -> None:
        if repair not in self.repairs:
            self.repairs.append(repair)

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file and sidecar when it was last opened, by the study's name."""
        while self._unhashed:
            name = self._unhashed.pop()
            path, known = (self.folder / name).resolve(), self._checksums.get(name, {})
            found = {}
            for part in _parts_of(path):
                own = name / part.relative_to(path) if path.is_dir() else name.with_name(part.name)
                key = (name if part == path else own).as_posix()
                is_known = key in known and known[key][0] == _stamp(part)
                found[key] = known[key] if is_known else (_stamp(part), checksum(part))
            self._checksums[name] = found or known
        parts = (part for found in self._checksums.values() for part in found.items())
        return dict(sorted((key, digest) for key, (_, digest) in parts))

    def path(self, name: Path) -> Path:
        path = (self.folder / name).resolve()
        if not os.path.lexists(path):
            folder = path.parent.iterdir() if os.access(path.parent / os.curdir, os.R_OK) else ()
            beside = [file.name for file in folder if file.suffix == path.suffix]
            hint = suggestion(path.name, beside) if beside else "Paths start at the study's folder."
            raise InputError(f"the file {path} does not exist. {hint}")
        self._unhashed.add(name)
        return path

    def stamps(self, name: Path) -> list[tuple[str, int, int]]:
        """What differs once a file or any of its sidecars has changed."""
        return [_stamp(part) for part in _parts_of(self.path(name))]

    def _read_band(
        self, file: Any, source: Source, around: CellSpace | None, codes: Codes
    ) -> Raster:
        band, (transform, crs) = source.band or 1, position_of(file)

        def read(rows: slice, columns: slice) -> np.ndarray:
            return file.read(band, masked=True, window=Window.from_slices(rows, columns))

        crs = source.crs or crs or self.default_crs
        raster = read_around(around, read, file.shape, transform, crs)
        gap, flags = file.nodatavals[band - 1], file.mask_flag_enums[band - 1]
        if MaskFlags.nodata not in flags or not np.ma.is_masked(raster.values) or np.isnan(gap):
            return raster
        name = source.data.name
        if source.nodata is not None:
            if not is_any_of(np.array(gap, raster.values.dtype), source.nodata):
                self.note(f"{name} calls {gap:g} no-data; by the study's nodata it is a value.")
                return replace(raster, values=np.ma.getdata(raster.values))
        elif codes.get(gap) == "ignored":
            self.note(f"{name} calls {gap:g} no-data, so its ignored class has no cells there.")
        elif gap in codes:
            raise InputError(
                f"a class lists {gap:g}, which the file calls no-data. Beside the file, write "
                f"nodata = [] if those pixels are the class, or nodata = {gap:g} if they are gaps."
            )
        return raster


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


def is_sidecar(name: str) -> bool:
    ends = {end for ends in SIDECARS.values() for end in ends} - {".tab"}
    return name.lower().endswith((*ends, *APPENDED_SIDECARS))


def _parts_of(path: Path) -> list[Path]:
    """The files that make up a dataset, as far as they exist."""
    if path.is_dir():
        return sorted(part for part in path.rglob("*") if part.is_file() and part.suffix != ".lock")
    names = [path.stem + suffix for suffix in SIDECARS.get(path.suffix.lower(), ())]
    wanted = {name.lower() for name in (*names, *(path.name + end for end in APPENDED_SIDECARS))}
    beside = [part for part in path.parent.glob("*") if part.name.lower() in wanted]
    # SQLite leaves an empty log beside a GeoPackage that is merely open.
    return [part for part in (path, *sorted(beside)) if part.is_file() and part.stat().st_size]


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns


def about(setting: str, source: Source | Sheet) -> AbstractContextManager[None]:
    """Name the setting and its file in any input error."""
    return prefix_errors(f"{setting} ({source.data})" if isinstance(source.data, Path) else setting)


def named_paths(study: StudyFile) -> list[Path]:
    return [study.folder / name for name in names_in(study)]


def names_in(table: Settings) -> list[Path]:
    """The files that some settings name, as they name them."""
    return [value for _, value in _settings(table) if isinstance(value, Path)]


def try_each_source(study: StudyFile, files: Files, problems: Problems) -> None:
    """Find the faults that show without any cells: missing files, layers, columns and CRSs."""
    tried = set()
    for setting, source in _settings(study):
        if not isinstance(source, Source) or isinstance(source, Join):
            continue
        own = study.cells if source.data is None else source
        if own is study.cells and study.cells.is_assembled:
            continue
        column = getattr(source, "column", None)
        key = own.data, own.layer, own.band, column
        if not isinstance(own.data, Path) or key in tried:
            continue
        tried.add(key)
        # A fault is told once: not again for a scenario, nor for each column of the cells' file.
        told = (f"{setting} (",) if own is source else (f"{setting} (", "cells")
        if any(found.replace(": ", ".").startswith(told) for found in problems.found):
            continue
        with problems.collect(), about(setting, own):
            if files.is_raster(own):
                with files.raster_file(own):
                    continue
            layer = files.layer(own)
            if column is not None:
                column_of(layer, column)


def _settings(table: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every table and value under its dotted key."""
    yield key, table
    if isinstance(table, Settings | dict | list):
        for name, inner in enumerate(table) if isinstance(table, list) else dict(table).items():
            yield from _settings(inner, f"{key}.{name}" if key else str(name))
