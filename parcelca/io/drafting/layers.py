"""What the layers seem to hold, by their geometry and their names."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import shapely

from parcelca.config.sources import Source
from parcelca.errors import InputError, Problems, listed, prefix_errors
from parcelca.io.reading.files import Files, column_of
from parcelca.io.reading.land_use import MOST_CLASSES
from parcelca.io.reading.vector_files import SeveralLayersError
from parcelca.io.reading.year_built import read_years

USE = r"(?<!ho)use|\blu|\blc|cover|class|\buso|usage|nutz"
YEAR_BUILT = r"(y(ea)?r|an+[oe]e?).?(bui?lt|blt|con)|bui?lt.?y|^built$|^ayb$|baujahr|bouwjaar"
DATE = r"(?<!\d)(?:(?:19|20)\d\d)?((?:18|19|20)\d\d)(?:[01]\d(?:[0-3]\d)?|[-_](\d\d))?(?!\d)"
MOST_LABELS = 1_000


@dataclass(frozen=True, eq=False)
class InputLayer:
    """One layer or raster."""

    source: dict[str, str]
    """Its `file` and perhaps its `layer`, as a study names them."""
    kind: Literal["points", "lines", "polygons", "codes", "numbers"]
    table: gpd.GeoDataFrame

    @property
    def name(self) -> str:
        return self.source.get("layer") or Path(self.source["file"]).stem

    @property
    def dated_name(self) -> str:
        """Its file's name too, if only that has a year."""
        stem = Path(self.source["file"]).stem
        return f"{stem} {self.name}" if year_in(stem) and not year_in(self.name) else self.name

    @property
    def columns(self) -> list[str]:
        return [name for name in self.table.columns if name != self.table.active_geometry_name]

    def columns_like(self, pattern: str) -> list[str]:
        """Those that have few enough values to be labels."""
        return [name for name in self.columns if is_like(name, pattern) and self.has_labels(name)]

    def column_like(self, pattern: str) -> str | None:
        return next(iter(self.columns_like(pattern)), None)

    def has_labels(self, column: str) -> bool:
        return 1 < column_of(self.table, column).nunique() <= MOST_LABELS


def is_like(name: str, pattern: str) -> bool:
    return re.search(pattern, name.replace("_", " "), re.IGNORECASE) is not None


def year_in(name: str) -> int | None:
    """The latest year in a name.

    >>> [year_in(n) for n in ("use_1990", "LU05", "dem30", "built_2005-20", "roads20200131")]
    [1990, 2005, None, 2020, 2020]
    """
    years = []
    for year, end in re.findall(DATE, name):
        years.append(int(year))
        if end > "12":  # The end of a range, and no month.
            years.append(int(year) + (int(end) - int(year)) % 100)
    if years:
        return max(years)
    short = re.fullmatch(r"(?:land_?use|use|lu|lc)_?(\d\d)", name, re.IGNORECASE)
    return (int(short[1]) - 50) % 100 + 1950 if short else None


def why_left_out(names: Sequence[str], start: int) -> list[str]:
    """Of names that differ only in their year, just the latest up to the start has no reason."""
    dated = [(_stem(name), year_in(name) or 0) for name in names]
    latest = {stem: year for stem, year in sorted(dated) if year <= start}
    return [
        "later than the start" if year > start else "outdated" if 0 < year < latest[stem] else ""
        for stem, year in dated
    ]


def inspect_layers(paths: Sequence[Path], files: Files) -> list[InputLayer]:
    layers, problems = [], Problems()
    for path in paths:
        with problems.collect(), prefix_errors(str(path)):
            source = {"file": _as_named_from(files.folder, path)}
            try:
                layers.append(_inspect(source, files))
            except SeveralLayersError as several:
                layers += [_inspect(source | {"layer": name}, files) for name in several.names]
    problems.raise_any()
    return layers


def find_cells_and_maps(
    layers: list[InputLayer], use: str | None, year_built: str | None
) -> tuple[InputLayer, dict[int, dict[str, Any]]]:
    """The layer of the cells, and the table `[land_use]`."""
    rasters = _series((s.name, s.source) for s in layers if s.kind == "codes")
    polygons = [s for s in layers if s.kind == "polygons"]
    cells = max(polygons, key=lambda s: (len(s.table), year_in(s.name) or 0), default=None)
    maps = _maps_of(cells, polygons, use, year_built) if cells else {}
    if cells and (maps or (rasters and is_like(cells.name, "parcel|lot|cadast|plot"))):
        return cells, maps or rasters
    undated = [s.source for s in layers if s.kind == "codes" and is_like(s.name, USE)]
    if maps := rasters or {datetime.date.today().year: source for source in undated[:1]}:
        return next(s for s in layers if s.source == maps[max(maps)]), maps
    if cells:
        raise InputError(
            f"{cells.source['file']}: no column looks like land use. Name it with --use; there are "
            f"{listed(cells.columns, 40)}."
        )
    raise InputError(
        "no file looks like a map of land use. Give parcels with a column of their use, or "
        "rasters of classes with the year in their names, as in lu_2020.tif."
    )


def _maps_of(
    cells: InputLayer, polygons: list[InputLayer], use: str | None, year_built: str | None
) -> dict[int, dict[str, Any]]:
    with prefix_errors(cells.source["file"]):
        for named in filter(None, (use, year_built)):
            column_of(cells.table, named)
    dated = [name for name in cells.columns if year_in(name) and cells.has_labels(name)]
    if cells.column_like(USE):
        dated = [name for name in dated if is_like(name, USE)]
    by_column = _series((name, {"column": name}) for name in dated)
    if len(by_column) > 1 and not (use or year_built):
        return by_column
    if not (use := use or cells.column_like(USE)):
        return by_column
    by_file = _series(
        (s.dated_name, s.source | {"column": use}) for s in polygons if use in s.columns
    )
    if len(by_file) > 1 and not year_built:
        return by_file
    today = year_in(use) or year_in(cells.dated_name) or datetime.date.today().year
    years = np.array([])
    if year_built:
        years = read_years(column_of(cells.table, year_built))
    else:
        for year_built in (name for name in cells.columns if is_like(name, YEAR_BUILT)):
            with suppress(InputError):
                years = read_years(column_of(cells.table, year_built))
                break
    if not (years <= today).any():
        return {today: {"column": use}}
    last = int(years[years <= today].max())
    return {
        year: {"column": use, "year_built": year_built} for year in (last - 20, last - 10, last)
    }


def _series(named: Iterable[tuple[str, dict[str, str]]]) -> dict[int, dict[str, Any]]:
    """Of the names that differ only in their year, the set most likely to be land use."""
    series: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for name, source in named:
        if year := year_in(name):
            series[_stem(name)][year] = source
    best = max(series, key=lambda stem: (is_like(stem, USE), len(series[stem])), default="")
    return dict(sorted(series[best].items()))


def _stem(name: str) -> str:
    return re.sub(r"\d", "", name.lower())


def _inspect(source: dict[str, str], files: Files) -> InputLayer:
    named = Source.model_validate(source)
    if files.is_raster(named):
        with files.raster_file(named) as file:
            sample = file.read(1, masked=True, window=_middle(file.height, file.width)).compressed()
        values = np.unique(sample[np.isfinite(sample)])
        are_codes = len(values) <= MOST_CLASSES and (values % 1 == 0).all()
        return InputLayer(source, "codes" if are_codes else "numbers", gpd.GeoDataFrame())
    table = files.layer(named)
    dimensions = shapely.get_dimensions(table.geometry.to_numpy())
    # Exports of roads hold crossings and signs, often more of them than lines.
    share = np.bincount(dimensions[dimensions >= 0], minlength=3) * [1, 10, 10]
    return InputLayer(source, ("points", "lines", "polygons")[int(share.argmax())], table)


def _middle(*shape: int) -> tuple[tuple[int, int], ...]:
    return tuple((max(size // 2 - 1000, 0), min(size // 2 + 1000, size)) for size in shape)


def _as_named_from(folder: Path, path: Path) -> str:
    """Relative if the file is in the study's folder or near it, so that they can move together."""
    folder, path = folder.resolve(), path.resolve()
    is_near = path.is_relative_to(folder.parent) and folder.parent != folder.parent.parent
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()
