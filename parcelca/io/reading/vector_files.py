"""Reading vector layers, in known formats only.

GDAL goes by a file's content, whatever its name, and some formats tell it to fetch a URL. So the
content is looked at first, and GDAL gets no file that could send it elsewhere.
"""

import json
import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd

from parcelca.errors import InputError, listed, suggestion

# How each format begins. A zero byte ends GDAL's search for the marks of the text formats.
BEGINNINGS = {
    ".gpkg": rb"SQLite format 3\x00",
    ".shp": rb"\x00\x00\x27\x0a",
    ".fgb": rb"fgb.fgb",
    ".gml": rb"[^<]{0,9}<.*opengis\.net/gml",
    ".xml": rb"[^<]{0,9}<.*opengis\.net/gml",
    ".kml": rb"[^<]{0,9}<.*kml",
    ".tab": rb"!table",
}
POINTS_ELSEWHERE = rb"<OGR\w+DataSource|_Capabilities"
JSON, PARQUET = (".geojson", ".json"), (".parquet", ".geoparquet")
VECTOR_SUFFIXES = (*BEGINNINGS, *JSON, *PARQUET, ".gdb", ".zip")
OFFLINE = {
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_USE_SCHEMA_IMPORT": "NO",
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}


class SeveralLayersError(InputError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f'it has the layers {listed(names)}. Choose one with layer = "...".')
        self.names = names


def read_layer(path: Path, layer: str | None, encoding: str | None) -> gpd.GeoDataFrame:
    """A layer of a file, of a zip archive or of a folder."""
    from pyogrio.errors import CRSError, DataLayerError, DataSourceError

    try:
        # GDAL warns of what it mends or leaves out, such as open rings and measures.
        with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as archive:
                    path = Path(scratch, "unzipped")
                    archive.extractall(path)
            if path.is_dir() and path.suffix.lower() != ".gdb":
                path, layer = _dataset_in(path, layer)
            if path.suffix.lower() in PARQUET:
                return gpd.read_parquet(path)
            if re.search(r"[!;]", str(path)):
                path = _copied_to(Path(scratch, "renamed"), path)
            with _offline(Path(scratch)):
                if path.suffix.lower() in JSON:
                    return _read_json(path, layer, encoding)
                return _read(_vetted(path, Path(scratch)), layer, encoding)
    except InputError:
        raise
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f'its text cannot be read ({error}). Name its encoding, as in encoding = "cp1252".'
        ) from None
    except (
        *(DataSourceError, DataLayerError, CRSError, OSError, ValueError),
        *(zipfile.BadZipFile, zlib.error, RuntimeError),
    ) as error:
        cause = str(error).split("; It might help")[0].rstrip(".")
        raise InputError(f"it cannot be read ({cause}). Export it again from a GIS.") from None


def _read(name: str, layer: str | None, encoding: str | None) -> gpd.GeoDataFrame:
    import pyogrio

    names = [found for found, geometry in pyogrio.list_layers(name) if geometry is not None]
    if layer is None and len(names) > 1:
        raise SeveralLayersError(names)
    if layer is not None and layer not in names:
        raise InputError(f"it has no layer '{layer}'. {suggestion(layer, names)}")
    chosen = layer or next(iter(names), None)
    table = pyogrio.read_dataframe(
        name, layer=chosen, encoding=encoding, on_invalid="fix", fid_as_index=True
    )
    # A GIS shows a database's row numbers as a column, so a user may take them for the id.
    if name.lower().endswith((".gpkg", ".gdb")):
        numbers = pyogrio.read_info(name, layer=chosen)["fid_column"]
        if numbers and numbers not in table.columns:
            table[numbers] = table.index
    return table.reset_index(drop=True)


def _dataset_in(folder: Path, layer: str | None) -> tuple[Path, str | None]:
    """The one file of a folder that holds the layer, and the layer's name inside that."""
    suffixes = set(VECTOR_SUFFIXES) - {".zip", ".xml", ".json"}
    found = {
        path.stem: path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes and not path.name.startswith("._")  # From macOS.
    }
    if not found:
        raise InputError(f"it holds no layer in any of the formats {listed(sorted(suffixes))}.")
    if len(found) == 1:
        return found.popitem()[1], layer
    if layer not in found:
        raise SeveralLayersError(list(found))
    return found[layer], None


def _copied_to(folder: Path, path: Path) -> Path:
    """pyogrio takes a path for a URI, and cuts it at '!' and ';'."""
    folder.mkdir()
    stem = re.sub(r"[!;]", "_", path.stem)
    for part in path.parent.iterdir():
        if part.stem == path.stem:
            (shutil.copytree if part.is_dir() else shutil.copyfile)(
                part, folder / f"{stem}{part.suffix}"
            )
    return folder / f"{stem}{path.suffix}"


def _vetted(path: Path, scratch: Path) -> str:
    """The name under which GDAL may open the file."""
    suffix = path.suffix.lower()
    if suffix == ".gdb" and (path / "a00000001.gdbtable").is_file():
        return str(path)
    if suffix not in BEGINNINGS:
        raise InputError(
            f"it cannot be read: its format is none of {listed(VECTOR_SUFFIXES, 20)}, nor a "
            "raster's. Save it as a GeoPackage or a GeoTIFF."
        )
    with path.open("rb") as file:
        head = file.read(50_000)
    is_elsewhere = re.search(POINTS_ELSEWHERE, head.partition(b"\0")[0])
    if is_elsewhere or not re.match(BEGINNINGS[suffix], head, re.DOTALL | re.IGNORECASE):
        raise InputError(
            f"it cannot be read: its content is not that of a {suffix} file. Export the data "
            "itself from a GIS."
        )
    if suffix == ".shp":
        beside = {part.suffix.lower() for part in path.parent.iterdir() if part.stem == path.stem}
        if missing := sorted({".shx", ".dbf"} - beside):
            raise InputError(f"the shapefile lacks its {listed(missing)}. Copy all its parts.")
    return str(_copied_gml(path, scratch) if suffix in (".gml", ".xml") else path)


def _read_json(path: Path, layer: str | None, encoding: str | None) -> gpd.GeoDataFrame:
    """GeoJSON of 2008 may give its CRS as a link, which GDAL would follow."""

    def outline(pairs: list[tuple[str, Any]]) -> tuple[str, int] | None:
        """Of a collection, its driver and its number of features. Nothing else is kept."""
        keys = {key.lower(): value for key, value in pairs}
        kinds = (str(value).lower() for key, value in pairs if key.lower() == "type")
        if "properties" in keys and any(kind.startswith(("link", "url")) for kind in kinds):
            raise InputError("its CRS is a link, and parcelca opens none. Export it again.")
        if not isinstance(features := keys.get("features"), list):
            return None
        return "ESRIJSON" if "geometrytype" in keys else "GeoJSON", len(features)

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        found = json.load(file, object_pairs_hook=outline, parse_float=len, strict=False)
    driver, features = found if isinstance(found, tuple) else ("GeoJSON", 0)
    table = _read(f"{driver}:{path}", layer, encoding)
    if len(table) < features:
        raise InputError(
            f"only {len(table):,} of its {features:,} features can be read. Each needs "
            '"type": "Feature", spelt just so.'
        )
    return table


def _copied_gml(path: Path, scratch: Path) -> Path:
    """GDAL writes a file beside a GML, and fetches whatever its schema includes."""
    schema = path.with_suffix(".xsd")
    if schema.is_file() and not re.search(rb"<(\w+:)?include\b", schema.read_bytes(), re.I):
        shutil.copyfile(schema, scratch / schema.name)
    return shutil.copyfile(path, scratch / path.name)


@contextmanager
def _offline(scratch: Path) -> Iterator[None]:
    import pyogrio

    # GDAL's own registry of GML schemas holds URLs.
    registry = scratch / "no-schemas"
    registry.write_text("<gml_registry/>", encoding="utf-8")
    options = OFFLINE | {"GML_REGISTRY": str(registry)}
    before = {name: pyogrio.get_gdal_config_option(name) for name in options}
    pyogrio.set_gdal_config_options(options)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)
