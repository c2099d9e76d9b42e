"""What the layers seem to hold, by their geometry and names, and a role for each label."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Source
from parcelca.errors import InputError, Problems, listed, prefix_errors
from parcelca.factors.classes import Role, spelling
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.files import Files, column_of
from parcelca.io.reading.land_use import MOST_CLASSES
from parcelca.io.reading.layers import LayerReader, prevailing_label, spelt_alike
from parcelca.io.reading.vector_files import SeveralLayersError
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

USE = r"(?<!ho)use|\blu|\blc|cover|class|\buso|usage|nutz"
YEAR_BUILT = r"(y(ea)?r|an+[oe]e?).?(bui?lt|blt|con)|bui?lt.?y|^built$|^ayb$|baujahr|bouwjaar"
DATE = r"(?<!\d)((?:18|19|20)\d\d)(?:[01]\d(?:[0-3]\d)?)?(?!\d)"
RANGE = r"(?<!\d)((?:19|20)\d\d)(?:[-_]|19|20)(1[3-9]|[2-9]\d)(?![\da-z])"
"""With a short end, which is neither a month nor a pixel's size."""
MOST_LABELS = 1_000
# The first that matches counts, so "vacant residential land" is vacant.
WORDS: dict[str, tuple[Role, str]] = {
    "undevelopable": ("fixed", r"un.?(developable|buildable)|conserv|protected|wetland"),
    "vacant": ("open", r"vacant|undevel|developable|unbuilt|farm|agri|crop|pasture|forest|field"),
    "road": ("ignored", r"\broad|street|right.?of.?way|^row$|highway|\brail"),
    "water": ("fixed", r"\bwater\b|\blake|\briver|\bpond"),
    "public": ("fixed", r"public|school|church|cemeter|munici|govern|exempt|\bparks?\b|institut"),
    "residential": ("urban", r"resid|\bhous|famil|condo|apartm|dwelling"),
    "productive": ("urban", r"product|commerc|industr|retail|office|warehouse|factory|\bworks"),
    "built": ("urban", r"built|urban|developed|mixed"),
}
GROUP_OF_ROLE = {"open": "vacant", "urban": "built", "fixed": "other", "dynamic": "changing"}
NOISE = 0.03
MOST_KEPT_APART = 20
"""More labels than this are grouped into a few classes."""


@dataclass(frozen=True, eq=False)
class InputLayer:
    """One layer or raster."""

    name: str
    year: int
    """The latest that its name or its file's name gives, or 0."""
    source: dict[str, str]
    """Its `file` and perhaps its `layer`, as a study names them; or a `column` of the cells."""
    kind: Literal["points", "lines", "polygons", "codes", "numbers"]
    table: gpd.GeoDataFrame

    @property
    def columns(self) -> list[str]:
        return [name for name in self.table.columns if name != self.table.active_geometry_name]

    def column_like(self, pattern: str) -> str | None:
        """The first such column that has few enough values to be labels."""
        return next((c for c in self.columns if is_like(c, pattern) and self.has_labels(c)), None)

    def versions_of(self, column: str | None, year: int) -> list["InputLayer"]:
        """A column and those of other years, each as a layer. One without a year is of `year`."""
        names = [name for name in self.columns if column and _undated(name) == _undated(column)]
        return [
            replace(self, name=c, year=last_year_in(c) or year, source={"column": c}) for c in names
        ]

    def has_labels(self, column: str) -> bool:
        return 1 < column_of(self.table, column).nunique() <= MOST_LABELS


def is_like(name: str, pattern: str) -> bool:
    return re.search(pattern, name.replace("_", " "), re.IGNORECASE) is not None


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
    cells = max(polygons, key=lambda s: (len(s.table), s.year), default=None)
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
    with_use = [s for s in polygons if use in s.columns]
    by_file = _series((s.name, s.source | {"column": use}) for s in with_use)
    if len(by_file) > 1 and not year_built:
        return by_file
    today = year_in(use) or cells.year or datetime.date.today().year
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
            series[re.sub(r"\d", "", name.lower())][year] = source
    best = max(series, key=lambda stem: (is_like(stem, USE), len(series[stem])), default="")
    return dict(sorted(series[best].items()))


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


@dataclass
class GuessedClass:
    role: Role
    labels: list[str] = field(default_factory=list)
    hectares: float = 0


def guess_classes(study: StudyFile, reader: LayerReader) -> dict[str, GuessedClass]:
    """Roles follow the change seen up to the start; for a label that never changed, its words."""
    maps: dict[int, pd.Categorical] = {}
    for year, source in sorted(study.land_use.items()):
        with reader.about(f"land_use.{year}", source, []):
            known = {spelling(label): label for m in maps.values() for label in m.categories}
            maps[year] = prevailing_label(
                spelt_alike(reader.shares(source), known), gaps_compete=False
            )
    start, hectares = study.run.simulate[0], reader.space.areas / SQUARE_METRES_PER_HA
    labels = pd.Index(sorted({label for m in maps.values() for label in m.categories}))
    before, after = (maps[y].set_categories(labels).codes for y in study.train or (start, start))
    changed = (before != after) & (before >= 0) & (after >= 0)
    lost, gained = (
        np.bincount(m[changed], hectares[changed], len(labels)) for m in (before, after)
    )
    extent = np.bincount(after[after >= 0], hectares[after >= 0], len(labels))
    built_on = _share_built_on(study, reader)
    labels_by_start = {label for y, m in maps.items() if y <= start for label in m.categories}

    classes: dict[str, GuessedClass] = {}
    for at in np.argsort(-extent, kind="stable"):
        label = labels[at]
        group = next((name for name, (_, words) in WORDS.items() if is_like(label, words)), None)
        # A stray relabelling or demolition does not make a role.
        least = NOISE * max(lost[at], gained[at], min(extent[at], lost.sum()))
        gives, takes = bool(lost[at] > least), bool(gained[at] > least)
        role = _role(group, gives, takes, built_on.get(spelling(label)), study)
        name = f"class_{label}" if spelling(label).strip("-").isdigit() else label
        if len(labels_by_start) > MOST_KEPT_APART or (
            label not in labels_by_start and len(labels) > MOST_CLASSES
        ):
            name = group if group and WORDS[group][0] == role else GROUP_OF_ROLE[role]
        if spelling(name) == "change":
            name += " (class)"
        guessed = classes.setdefault(name, GuessedClass(role))
        guessed.labels.append(label)
        guessed.hectares += extent[at]
    return classes


def _role(
    group: str | None, gives: bool, takes: bool, built_on: float | None, study: StudyFile
) -> Role:
    if group and WORDS[group][0] == "ignored":
        return "ignored"
    if gives or takes:
        return "dynamic" if gives and takes else "open" if gives else "urban"
    if group:
        return WORDS[group][0]
    if built_on is not None:
        return "urban" if built_on > 0.5 else "open"
    return "fixed" if study.train else "dynamic"


def _share_built_on(study: StudyFile, reader: LayerReader) -> dict[str, float]:
    """By label, the share of its rows that have a year built, leaving out those after the start."""
    start = study.run.simulate[0]
    source = study.land_use[start]
    if source.year_built is None:
        return {}
    years = read_years(reader.column(source.model_copy(update={"column": source.year_built})))
    keys = reader.column(source).map(spelling).to_numpy()
    is_built = pd.Series(years <= start, dtype=float).mask(years > start)
    return is_built.groupby(keys).mean().fillna(1).to_dict()
