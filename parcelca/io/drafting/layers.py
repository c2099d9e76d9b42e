"""The layers, tables and rasters in a user's files, and the years in their names."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.config.sources import Source
from parcelca.errors import InputError, Problems, prefix_errors
from parcelca.io.drafting.columns import has_labels, is_like, names_of
from parcelca.io.reading.columns import has_shapes, is_blank
from parcelca.io.reading.files import SIDECARS, Files, is_sidecar
from parcelca.io.reading.land_use import MOST_CLASSES
from parcelca.io.reading.vector_files import SeveralLayersError

DATE = r"(?<!\d)((?:18|19|20)\d\d)(?:[01]\d(?:[0-3]\d)?)?(?!\d)"
RANGE = r"(?<!\d)((?:19|20)\d\d)(?:[-_]|19|20)(1[3-9]|[2-9]\d)(?![\da-z])"
"""With a short end, which is neither a month nor a pixel's size."""
ROADS = "road|street|way|calle|vial|stra(ss|ß)e|voie|wegen"


@dataclass(frozen=True, eq=False)
class InputLayer:
    """One layer or raster."""

    name: str
    year: int
    """The latest that its name or its file's name gives, or 0."""
    source: dict[str, Any]
    """Its `file` and perhaps its `layer`, as a study names them; or a `column` of the cells."""
    kind: Literal["points", "lines", "polygons", "table", "codes", "numbers"]
    table: Any

    @property
    def columns(self) -> list[str]:
        return names_of(self.table)

    @property
    def stem(self) -> str:
        return Path(self.source["file"]).stem

    @property
    def are_roads(self) -> bool:
        name = self.name
        return self.kind == "lines" and is_like(name, ROADS) and not is_like(name, "water")

    @cached_property
    def sample(self) -> gpd.GeoSeries:
        shapes = self.table.geometry[~self.table.geometry.is_empty].dropna()
        return shapes.iloc[:: len(shapes) // 300 + 1].make_valid()

    @cached_property
    def usual_m2(self) -> float:
        return float(self.sample.to_crs("EPSG:6933").area.median()) if self.is_placed else np.inf

    @property
    def is_placed(self) -> bool:
        """Whether its CRS is tied to the earth."""
        return self.table.crs.geodetic_crs is not None

    def column_like(self, pattern: str) -> str | None:
        """The first such column that has few enough values to be labels, and is mostly filled."""
        names = (c for c in self.columns if is_like(c, pattern) and has_labels(self.table, c))
        return next((c for c in names if is_blank(self.table[c]).mean() < 0.75), None)

    def versions_of(self, column: str | None, year: int) -> list[InputLayer]:
        """A column and those of other years, each as a layer. One without a year is of `year`."""
        names = [name for name in self.columns if column and _undated(name) == _undated(column)]
        return [
            replace(self, name=c, year=last_year_in(c) or year, source={"column": c}) for c in names
        ]


def year_in(name: str) -> int | None:
    """
    >>> year_in("use_1990_30m"), year_in("LU05"), year_in("roads20200131"), year_in("dem30")
    (1990, 2005, 2020, None)
    """
    if full := re.search(DATE, name):
        return int(full[1])
    short = re.fullmatch(r"(?:land_?use|use|lu|lc)_?(\d\d)", name, re.IGNORECASE)
    return (int(short[1]) - 50) % 100 + 1950 if short else None


def last_year_in(name: str) -> int:
    """
    >>> [last_year_in(n) for n in ("a_2005_2020", "a1995-20", "a20052020", "a_2010_30m", "a")]
    [2020, 2020, 2020, 2010, 0]
    """
    years = [year_in(name) or 0, *map(int, re.findall(DATE, name))]
    for first, last in re.findall(RANGE, name):
        years.append(int(first) + (int(last) - int(first)) % 100)
    return max(years)


def why_left_out(layer: InputLayer, layers: list[InputLayer], start: int) -> str:
    """Of layers whose names differ only in their year, just the latest up to the start is used."""
    if layer.year > start:
        return "later than the start"
    years = (other.year for other in layers if _undated(other.name) == _undated(layer.name))
    return "outdated" if any(0 < layer.year < year <= start for year in years) else ""


def inspect_layers(
    paths: Sequence[Path], files: Files, encoding: str | None
) -> tuple[list[InputLayer], list[str]]:
    """All that the files hold, and why any of their parts, such as a read-me, cannot be used."""
    layers: list[InputLayer] = []
    problems, unread = Problems(), Problems()

    def add(source: dict[str, str]) -> None:
        try:
            layers.append(_inspect(source, files))
        except SeveralLayersError as several:
            for name in several.names:
                with unread.collect(), prefix_errors(f"{source['file']}, {name}"):
                    add(source | {"layer": name})
        except InputError as error:
            if not encoding or "encoding" in source or "encoding =" not in str(error):
                raise
            add(source | {"encoding": encoding})

    # A shell's * also gives the parts of a shapefile.
    whole = tuple(
        f"{path.with_suffix('')}."
        for path in paths
        if path.suffix.lower() in SIDECARS.keys() - {".dbf"}
    )
    for path in dict.fromkeys(paths):
        if is_sidecar(path.name) and str(path).startswith(whole):
            continue
        count = len(layers)
        with problems.collect(), prefix_errors(str(path)):
            add({"file": _as_named_from(files.folder, path)})
        if len(layers) == count:
            problems.found += unread.found
    problems.raise_any()
    return layers, unread.found


def _undated(name: str) -> str:
    return re.sub(DATE, "", name.lower())


def _inspect(source: dict[str, str], files: Files) -> InputLayer:
    named, stem = Source.model_validate(source), Path(source["file"]).stem
    name = source.get("layer", stem)
    layer = partial(InputLayer, name, last_year_in(name) or last_year_in(stem), source)
    if files.is_raster(named):
        with files.raster_file(named) as file:
            sample = file.read(1, masked=True, window=_middle(file.height, file.width)).compressed()
        values = np.unique(sample[np.isfinite(sample)])
        are_codes = len(values) <= MOST_CLASSES and (values % 1 == 0).all()
        return layer("codes" if are_codes else "numbers", gpd.GeoDataFrame())
    if not has_shapes(table := files.table(named)):
        return layer("table", pd.DataFrame(table))
    table = files.layer(named)
    dimensions = shapely.get_dimensions(table.geometry.to_numpy())
    # Exports of roads hold crossings and signs, often more of them than lines.
    share = np.bincount(dimensions[dimensions >= 0], minlength=3) * [1, 10, 10]
    return layer(("points", "lines", "polygons")[int(share.argmax())], table)


def _middle(*shape: int) -> tuple[tuple[int, int], ...]:
    return tuple((max(size // 2 - 1000, 0), min(size // 2 + 1000, size)) for size in shape)


def _as_named_from(folder: Path, path: Path) -> str:
    """Relative if the file is in the study's folder or near it, so that they can move together."""
    folder, path = folder.resolve(), path.resolve()
    is_near = path.is_relative_to(folder.parent) and folder.parent != folder.parent.parent
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()
