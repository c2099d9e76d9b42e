"""Which layers or columns seem to be the maps of land use."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from parcelca.errors import InputError, listed, prefix_errors
from parcelca.io.drafting.cadastre import Cadastre
from parcelca.io.drafting.columns import USE, has_labels, is_like
from parcelca.io.drafting.layers import InputLayer, year_in
from parcelca.io.drafting.toml import Table
from parcelca.io.reading.columns import column_of
from parcelca.io.reading.dates import read_years


def find_cells_and_maps(
    layers: list[InputLayer], cadastre: Cadastre | None, use: str | None, year_built: str | None
) -> tuple[InputLayer, dict[int, Table]]:
    """The layer of the cells, and the table `[land_use]`."""
    rasters = _series((s.name, s.source) for s in layers if s.kind == "codes")
    polygons = [s for s in layers if s.kind == "polygons"]
    cells = cadastre.cells if cadastre else None
    maps = _maps_of(cadastre, polygons, use, year_built) if cadastre else {}
    if cells and (maps or (rasters and is_like(cells.name, "parcel|lot|cadast|plot"))):
        return cells, maps or rasters
    undated = [s.source for s in layers if s.kind == "codes" and is_like(s.name, USE)]
    if maps := rasters or {datetime.date.today().year: source for source in undated[:1]}:
        return next(s for s in layers if s.source == maps[max(maps)]), maps
    if cells:
        raise InputError(
            f"{cells.source['file']}: no column looks like land use. Name it with --use; there are "
            f"{listed(cells.columns, 40)}.",
            *(f"{s.name} has {listed(s.columns, 40)}." for s in layers if s.kind == "table"),
        )
    raise InputError(
        "no file looks like a map of land use. Give parcels with a column of their use, or "
        "rasters of classes with the year in their names, as in lu_2020.tif."
    )


def _maps_of(
    cadastre: Cadastre, polygons: list[InputLayer], use: str | None, year_built: str | None
) -> dict[int, Table]:
    cells = cadastre.cells
    with prefix_errors(str(cells.source["file"])):
        for named in filter(None, (use, year_built)):
            column_of(cells.table, named)
    dated = [name for name in cells.columns if year_in(name) and has_labels(cells.table, name)]
    if cells.column_like(USE):
        dated = [name for name in dated if is_like(name, USE)]
    by_column = _series((name, {"column": name}) for name in dated)
    if len(by_column) > 1 and not (use or year_built):
        return by_column
    if not (use := cadastre.use):
        return by_column
    with_use = [s for s in polygons if use in s.columns and s not in cadastre.parts[1:]]
    by_file = _series((s.name, s.source | {"column": use}) for s in with_use)
    if len(by_file) > 1 and not year_built:
        return by_file
    today = year_in(use) or cells.year or datetime.date.today().year
    year_built = cadastre.year_built
    years = read_years(column_of(cells.table, year_built)) if year_built else np.array([])
    if not len(years := np.sort(years[years <= today])):
        return {today: {"column": use}}
    # A slip of the pen may lie years after the roll was drawn up.
    last = int(years[years <= years[-1 - min(len(years) // 500, 3)] + 2].max())
    return {
        year: {"column": use, "year_built": year_built} for year in (last - 20, last - 10, last)
    }


def _series(named: Iterable[tuple[str, dict[str, str]]]) -> dict[int, Table]:
    """Of the names that differ only in their year, the set most likely to be land use."""
    series: dict[str, dict[int, Table]] = defaultdict(dict)
    for name, source in named:
        if year := year_in(name):
            series[re.sub(r"\d", "", name.lower())][year] = source
    best = max(series, key=lambda stem: (is_like(stem, USE), len(series[stem])), default="")
    return dict(sorted(series[best].items()))
