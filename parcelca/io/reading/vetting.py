"""Whether a vector file is whole, and of the format that its suffix says.

GDAL goes by a file's content, whatever its name, and some formats tell it to fetch a URL. So the
content is looked at first, and GDAL gets no file that could send it elsewhere.
"""

import json
import re
import struct
from pathlib import Path
from typing import Any

from parcelca.errors import InputError, listed
from parcelca.io.reading.spreadsheet import WORKBOOKS

# How each format begins. A zero byte ends GDAL's search for the marks of the text formats.
BEGINNINGS = {
    ".gpkg": rb"SQLite format 3\x00",
    ".shp": rb"\x00\x00\x27\x0a",
    ".dbf": rb"[\x02-\x05\x30-\x32\x43\x83\x8b\xf5].{0,14}\x00",
    ".fgb": rb"fgb.fgb",
    ".gml": rb"[^<]{0,9}<.*opengis\.net/gml",
    ".xml": rb"[^<]{0,9}<.*opengis\.net/gml",
    ".kml": rb"[^<]{0,9}<.*kml",
    ".tab": rb"!table",
}
POINTS_ELSEWHERE = rb"<OGR\w+DataSource|_Capabilities"
GML, JSON = (".gml", ".xml"), (".geojson", ".json", ".topojson")
PARQUET, SPREADSHEETS = (".parquet", ".geoparquet"), (".csv", ".tsv", ".txt", *WORKBOOKS)
TABLES = (".dbf", *SPREADSHEETS)
VECTOR_SUFFIXES = (*(s for s in BEGINNINGS if s not in TABLES), *JSON, *PARQUET, ".gdb", ".zip")


def check_complete(header: dict[str, Any], rows: int) -> None:
    """Map servers send a page of features at a time, and say so in the file's header."""
    if rows < len(features := header.get("features") or ()):
        raise InputError(
            f"only {rows:,} of its {len(features):,} features can be read. Each needs "
            '"type": "Feature", spelt just so.'
        )
    matched = header.get("numbermatched", header.get("totalfeatures"))
    total = max(
        (n for n in (matched, header.get("numberreturned")) if isinstance(n, int)), default=0
    )
    is_paged = not isinstance(matched, int) and {"next", "prev", "previous"} & header.keys()
    if rows < total or is_paged or header.get("exceededtransferlimit"):
        raise InputError(
            f"the download is incomplete: the server sent only {rows:,} of "
            f"{f'{total:,}' if rows < total else 'its'} features. Fetch the whole layer, as a GIS "
            "does page by page. If this part is all you need, save it anew from a GIS."
        )


def json_header(path: Path) -> tuple[str, dict[str, Any]]:
    """GDAL's prefix for the format, and the collection's members by their names in lower case."""

    def outline(pairs: list[tuple[str, Any]]) -> dict[str, Any] | None:
        members = {key.lower(): value for key, value in pairs}
        kinds = (str(value).lower() for key, value in pairs if key.lower() == "type")
        # GeoJSON of 2008 may give its CRS as a link, which GDAL would follow.
        if "properties" in members and any(kind.startswith(("link", "url")) for kind in kinds):
            raise InputError("its CRS is a link, and parcelca opens none. Export it again.")
        return None if "geometry" in members and "features" not in members else members

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = json.load(file, object_pairs_hook=outline, parse_float=len, strict=False)
    if isinstance(header, dict) and header.get("type") == "Topology":
        return "TopoJSON:", {}
    if not isinstance(header, dict) or not isinstance(header.get("features"), list):
        return "GeoJSON:", {}
    if isinstance(header.get("properties"), dict):
        header = header["properties"] | header
    if isinstance(links := header.get("links"), list):
        header = {str(link.get("rel")): link for link in links if isinstance(link, dict)} | header
    header = {key: value for key, value in header.items() if value is not None}
    return "ESRIJSON:" if "geometrytype" in header else "GeoJSON:", header


def vetted_header(path: Path) -> dict[str, Any]:
    """Refuse a file that is not what its suffix says. Returns a WFS reply's attributes."""
    suffix = path.suffix.lower()
    if suffix == ".gdb" and (path / "a00000001.gdbtable").is_file():
        return {}
    if suffix not in BEGINNINGS:
        raise InputError(
            f"it cannot be read: its format is none of {listed(VECTOR_SUFFIXES, 20)}, nor a "
            "raster's. Save it as a GeoPackage or a GeoTIFF, or a table to join as CSV or xlsx."
        )
    head = read_head(path)
    is_elsewhere = re.search(POINTS_ELSEWHERE, head.partition(b"\0")[0])
    if is_elsewhere or not re.match(BEGINNINGS[suffix], head, re.DOTALL | re.IGNORECASE):
        raise InputError(
            f"it cannot be read: its content is not that of a {suffix} file. Export the data "
            "itself from a GIS."
        )
    if suffix == ".shp":
        _check_shapefile(path)
    rows, start, width = struct.unpack("<IHH", head[4:12].ljust(8))
    if suffix == ".dbf" and path.stat().st_size < start + rows * width:
        raise InputError("it is incomplete: the .dbf is cut short. Download or copy it again.")
    return _gml_header(path) if suffix in GML else {}


def _gml_header(path: Path) -> dict[str, Any]:
    """The root's attributes. Without a schema, GDAL reads a cut GML as far as it goes."""
    root = re.search(rb"<(\w[\w:.-]*)[^>]*", re.sub(rb"(?s)<!--.*?-->", b"", read_head(path)))
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 5_000, 0))
        tail = file.read()
    if not root or b"</" + root[1] not in tail or b"truncatedResponse" in tail:
        raise InputError("it is incomplete: the GML is cut short. Download or copy it again.")
    attributes = re.findall(rb"""\s(\w+)\s*=\s*["']([^"']+)""", root[0])
    return {key.decode().lower(): int(text) if text.isdigit() else text for key, text in attributes}


def _check_shapefile(path: Path) -> None:
    """GDAL reads the shapes of a cut file as empty, and stops at the end of the shorter part."""
    parts = parts_by_suffix(path)
    if missing := sorted({".shx", ".dbf"} - parts.keys()):
        raise InputError(f"the shapefile lacks its {listed(missing)}. Copy all its parts.")
    if path.stat().st_size < 2 * int.from_bytes(read_head(path)[24:28], "big"):
        raise InputError("it is incomplete: the .shp is cut short. Download or copy it again.")
    shapes = (parts[".shx"].stat().st_size - 100) // 8
    if shapes != (rows := int.from_bytes(read_head(parts[".dbf"])[4:8], "little")):
        raise InputError(
            f"it is incomplete: the .shx lists {shapes:,} shapes and the .dbf {rows:,} rows. "
            "Download or copy all its parts again."
        )


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(50_000)


def parts_by_suffix(path: Path) -> dict[str, Path]:
    """A file and its sidecars, by their suffixes in lower case."""
    return {part.suffix.lower(): part for part in path.parent.iterdir() if part.stem == path.stem}
