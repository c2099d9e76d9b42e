"""Reading a layer or table whole, from a file, a zip or a folder, and in known formats only."""

import re
import shutil
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import geopandas as gpd
import pandas as pd
from pandas.api.types import infer_dtype
lazy import pyarrow.parquet
lazy import pyogrio

from parcelca.errors import InputError, listed, suggestion
from parcelca.io.reading.spreadsheet import SeveralSheetsError, read_roll
from parcelca.io.reading.vetting import (
    GML,
    JSON,
    PARQUET,
    SPREADSHEETS,
    TABLES,
    VECTOR_SUFFIXES,
    check_complete,
    json_header,
    parts_by_suffix,
    read_head,
    vetted_header,
)

GDAL_OPTIONS = {
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_USE_SCHEMA_IMPORT": "NO",
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "OGR_GEOJSON_DATE_AS_STRING": "YES",  # Or the lot 0012-03-04 becomes a date.
}


class SeveralLayersError(InputError):
    def __init__(self, names: list[str], missing: str | None = None) -> None:
        lack = f"no layer '{missing}', but " if missing else ""
        super().__init__(f'it has {lack}the layers {listed(names)}. Choose one with layer = "...".')
        self.names = names


@dataclass(frozen=True)
class _Request:
    layer: str | None
    encoding: str | None
    key: str | None
    scratch: Path


def read_layer(path: Path, layer: str | None, encoding: str | None, key: str | None = None) -> Any:
    """A layer of a file, of a zip archive or of a folder. Its name may be a pattern with *.

    With a `key`, a plain table will do. It is the name of one column, or "" if none is known.
    """
    try:
        # GDAL warns of what it mends or leaves out, such as open rings and measures.
        with _offline_scratch() as scratch, warnings.catch_warnings(action="ignore"):
            return _read_any(path, _Request(layer, encoding, key, scratch))
    except InputError:
        raise
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f'its text cannot be read ({error}). Name its encoding, as in encoding = "cp1252".'
        ) from None
    # pyogrio's errors are all RuntimeErrors.
    except (RuntimeError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).split("; It might help")[0].rstrip(".")
        remedy = "It may be incomplete: download or export it again."
        if re.search(r"Unrecognized number: -?\d{19}", cause):
            remedy = "That has too many digits for a number: store it as text."
        raise InputError(f"it cannot be read ({cause}). {remedy}") from None


def _read_any(path: Path, wanted: _Request) -> Any:
    suffix = path.suffix.lower()
    if path.is_dir() and suffix != ".gdb":
        return _read_folder(path, wanted)
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            if twice := [name for name, n in Counter(archive.namelist()).items() if n > 1]:
                raise InputError(f"it holds {listed(twice)} twice. Zip the right one anew.")
            archive.extractall(folder := mkdtemp(dir=wanted.scratch))
        return _read_folder(Path(folder), wanted)
    if suffix in SPREADSHEETS and wanted.key is not None:
        sheet = None if wanted.layer == path.stem else wanted.layer
        try:
            return read_roll(path, wanted.key, sheet, wanted.encoding)
        except SeveralSheetsError as several:
            raise SeveralLayersError(several.names) from None
    if suffix in PARQUET:
        is_plain = b"geo" not in (pyarrow.parquet.read_schema(path).metadata or {})
        table = pd.read_parquet(path) if is_plain else gpd.read_parquet(path)
        table = table.reset_index(drop=bool({None, *table.columns} & {*table.index.names}))
        return _with_exact_values(table, partial(pyarrow.parquet.read_table, path))
    driver, header = json_header(path) if suffix in JSON else ("", vetted_header(path))
    # pyogrio cuts a path at '!' and ';', and GDAL writes a file beside a GML.
    if suffix in GML or re.search("[!;]", str(path)):
        path = _copy_parts(path, Path(mkdtemp(dir=wanted.scratch)))
    table = _read_with_gdal(f"{driver}{path}", header, wanted)
    # Like GeoJSON, TopoJSON is in degrees unless it says otherwise.
    is_in_degrees = driver == "TopoJSON:" and not table.crs and abs(table.total_bounds).max() <= 180
    return table.set_crs("EPSG:4326") if is_in_degrees else table


def _read_folder(folder: Path, wanted: _Request) -> Any:
    """The layer is a file's name or path, and then perhaps a slash and a layer of that file."""
    paths = [
        p for p in sorted(folder.rglob("*")) if not re.search(r"/(\._|__MACOSX)", p.as_posix())
    ]
    spatial = [path for path in paths if _holds_layers(path)]
    found = spatial + [path for path in paths if wanted.key is not None and _is_table(path)]
    if not found:
        raise InputError(f"it holds no layer in any of the formats {listed(VECTOR_SUFFIXES, 20)}.")
    inner = {path: path.relative_to(folder) for path in found}
    names = {p: (f.stem, f.with_suffix("").as_posix(), f.as_posix()) for p, f in inner.items()}
    uses = Counter(name for own in names.values() for name in set(own))
    files = {name: path for path, own in names.items() for name in own if uses[name] == 1}
    shortest = [min(own, key=uses.__getitem__) for own in names.values()]
    first, slash, rest = (wanted.layer or "").replace("\\", "/").partition("/")
    layer = _matching(first, shortest) + slash + rest
    chosen = max((n for n in files if f"{layer}/".startswith(f"{n}/")), key=len, default="")
    if len(found) == 1 and chosen in ("", found[0].stem) and not (chosen and rest):
        return _read_any(found[0], wanted)
    if not chosen and layer and len(spatial) == 1 and spatial[0].suffix.lower() != ".shp":
        return _read_any(spatial[0], wanted)
    if not chosen:
        raise SeveralLayersError(shortest, wanted.layer)
    try:
        return _read_any(files[chosen], replace(wanted, layer=layer[len(chosen) + 1 :] or None))
    except SeveralLayersError as several:
        raise SeveralLayersError([f"{chosen}/{name}" for name in several.names]) from None


def _matching(pattern: str, names: list[str]) -> str:
    """The name that a pattern stands for, or else the pattern."""
    found = [name for name in names if "*" in pattern and fnmatch(name.lower(), pattern.lower())]
    if len(found) > 1:
        raise SeveralLayersError(found)
    return found[0] if found else pattern


def _holds_layers(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in (".json", ".xml") and path.is_file():  # Most of these are metadata.
        marks = rb'"(features|arcs)"\s*:\s*\[|FeatureCollection|featureMember'
        return bool(re.search(marks, read_head(path)))
    return suffix in VECTOR_SUFFIXES and path.is_dir() == (suffix == ".gdb")


def _is_table(path: Path) -> bool:
    suffix = path.suffix.lower()
    is_sidecar = suffix == ".dbf" and {".shp", ".tab"} & parts_by_suffix(path).keys()
    return suffix in TABLES and path.is_file() and not is_sidecar


def _read_with_gdal(name: str, header: dict[str, Any], wanted: _Request) -> Any:
    names = [n for n, shape in pyogrio.list_layers(name) if shape or wanted.key is not None]
    layer = wanted.layer and _matching(wanted.layer, names)
    if layer is None and len(names) > 1:
        raise SeveralLayersError(names)
    if layer is not None and layer not in names:
        raise InputError(f"it has no layer '{layer}'. {suggestion(layer, names)}")
    source = {"layer": layer or next(iter(names), None), "encoding": wanted.encoding}
    # Not through Arrow, which takes the readable part of a damaged file for the whole.
    table = pyogrio.read_dataframe(name, **source, on_invalid="fix", fid_as_index=True)
    check_complete(header, len(table) if len(names) == 1 else header.get("numberreturned", 0))
    # A GIS shows a database's row numbers as a column, so a user may take them for the id.
    if name.lower().endswith((".gpkg", ".gdb")):
        numbers = pyogrio.read_info(name, **source)["fid_column"]
        if numbers and numbers not in table.columns:
            table[numbers] = table.index
    # Without ADJUST_TYPE, a shapefile's integers of 19 digits are read as floats.
    # Arrow takes an encoding for shapefiles alone.
    options = (
        {"ADJUST_TYPE": "YES"} if name.lower().endswith((".shp", ".dbf")) else {"encoding": None}
    )
    again = partial(pyogrio.read_arrow, name, **source | options, read_geometry=False)
    table = table.reset_index(drop=True)
    return _with_exact_values(table, lambda columns: again(columns=columns)[1])


def _with_exact_values(table: Any, read_as_arrow: Callable[..., Any]) -> Any:
    """A null turns a column into floats, which round long integers and make 1 of true."""
    if columns := [name for name, column in table.items() if _may_be_inexact(column)]:
        exact = read_as_arrow(columns=columns).to_pandas(types_mapper=pd.ArrowDtype)
        for name in columns:
            if exact[name].dtype.kind in "iub":
                table[name] = exact[name].convert_dtypes().array
    return table


def _may_be_inexact(column: pd.Series) -> bool:
    if column.dtype.kind != "f":
        return column.dtype == object and infer_dtype(column) == "boolean"
    return column.abs().max() >= 2**53 or (column.hasnans and column.dropna().isin([0, 1]).all())


def _copy_parts(path: Path, folder: Path) -> Path:
    parts, stem = parts_by_suffix(path), re.sub("[!;]", "_", path.stem)
    if path.suffix.lower() in GML:  # GDAL would fetch whatever the schema includes.
        schema = parts.get(".xsd")
        is_local = schema and not re.search(rb"<(\w+:)?include\b", schema.read_bytes(), re.I)
        parts = {".gml": path, ".xsd": schema} if schema and is_local else {".gml": path}
    for part in parts.values():
        copy = shutil.copytree if part.is_dir() else shutil.copyfile
        copy(part, folder / f"{stem}{part.suffix}")
    return folder / f"{stem}{path.suffix}"


@contextmanager
def _offline_scratch() -> Iterator[Path]:
    """A temporary folder. While it lasts, GDAL downloads nothing."""
    with TemporaryDirectory() as scratch:
        # GDAL's own registry of GML schemas holds URLs.
        registry = Path(scratch, "no-schemas")
        registry.write_text("<gml_registry/>", encoding="utf-8")
        options = GDAL_OPTIONS | {"GML_REGISTRY": str(registry)}
        before = {name: pyogrio.get_gdal_config_option(name) for name in options}
        pyogrio.set_gdal_config_options(options)
        try:
            yield Path(scratch)
        finally:
            pyogrio.set_gdal_config_options(before)
