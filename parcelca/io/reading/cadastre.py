"""One layer of lots from a raw cadastre: several towns, with their rolls and buildings joined."""

from collections.abc import Callable
from itertools import chain, count
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Join, Source
from parcelca.errors import InputError, listed, prefix_errors
from parcelca.factors.classes import match_labels, spelling
from parcelca.io.reading.columns import amounts_in, column_of, has_shapes, is_blank, match_rows
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.files import Files, about
from parcelca.space.geometry.parts import valid_polygons

JOINED_ROWS = "joined_rows"
"""The column that counts each lot's rows. As with any name that is taken, later joins add _2."""
ROWS_OF_CLASS = "rows_of_its_class"
"""The same for the rows whose use is of the lot's own class. By default each is one home."""
BUILDING = "(building)"
"""The use of a lot whose buildings have none, so that it is not taken for open land."""
LEAST_MATCHED = 0.5
"""Of the lots or of the rows. Few rural lots have a building, and a roll may cover more towns."""
LEAST_COVERED = 0.2
"""A building also stands on each other lot of which it covers this share, as in a terrace."""


def read_cadastre(study: StudyFile, files: Files, notes: list[str]) -> gpd.GeoDataFrame:
    """The cells' layer: a row for each feature of each town, with the joined columns."""
    cells = study.cells
    lots, town = _stacked("cells", cells.parts(), files.layer, _columns_used(study))
    for at, join in enumerate(cells.join):
        setting = "cells.join" if len(cells.join) == 1 else f"cells.join.{at}"
        lots = _joined(lots, town, join, setting, study, files, notes)
    for name, other in cells.fill_blanks.items():
        with about("cells.fill_blanks", cells):
            own, instead = column_of(lots, name).astype(object), column_of(lots, other)
        lots = lots.assign(**{name: own.mask(is_blank(own), instead)})
    return lots


def shared_keys(of_lots: pd.Series, of_rows: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A number for each key of the lots, on both sides. It is -1 for blanks and other keys.

    >>> shared_keys(pd.Series(["007", "a1", " "]), pd.Series([7.0, " A1", "", 8]))
    (array([ 0,  1, -1]), array([ 0,  1, -1, -1]))
    """
    lot, lot_keys = pd.factorize(of_lots)
    number, known = pd.factorize(pd.Series([spelling(key) or None for key in lot_keys]))
    return np.append(number, -1)[lot], match_rows(of_rows, known)


def _columns_used(study: StudyFile) -> set[str]:
    tables = study.land_use, study.drivers, study.constraints, study.indicators
    sources = [*table.values() for table in tables] + [study.zoning, study.regions]
    own = [source for source in sources if source and source.data is None]
    names = {getattr(source, key, None) for source in own for key in ("column", "year_built")}
    address = study.basemap.address if study.basemap else []
    return {name for name in (*names, *address, study.cells.id) if name}


def _stacked(
    setting: str, sources: list[Source], read: Callable[[Source], Any], used: set[str]
) -> tuple[Any, np.ndarray]:
    """The tables under each other, and each row's table. Columns may differ in case."""
    tables: list[Any] = []
    names: dict[str, str] = {}
    for source in sources:
        with about(setting, source):
            table = read(source)
            for name in used.intersection(table.columns):
                column_of(table, name)
        table = table.loc[:, ~table.columns.duplicated()]
        if tables:
            known = {c: names.get(str(c).casefold(), c) for c in table.columns}
            table = table.rename(columns={c: n for c, n in known.items() if n not in table})
            if getattr(table, "crs", None) and getattr(tables[0], "crs", None):
                table = table.to_crs(tables[0].crs)
        names = {str(name).casefold(): name for name in table.columns} | names
        tables.append(table)
    for source, table in zip(sources, tables, strict=True):
        with about(setting, source):  # Or a whole town would be blank.
            for name in sorted(used.intersection(names.values())):
                column_of(table, name)
    whole = pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]
    return whole, np.repeat(np.arange(len(tables)), [len(table) for table in tables])


def _joined(
    lots: gpd.GeoDataFrame,
    town: np.ndarray,
    join: Join,
    setting: str,
    study: StudyFile,
    files: Files,
    notes: list[str],
) -> gpd.GeoDataFrame:
    sources, used = join.parts(study.cells.file), _columns_used(study)
    lot_key, row_key = join.on or (None, None)

    needed = {name for name in (row_key, join.main, *join.earliest, *join.sum) if name}
    needed |= used.difference(lots.columns)

    def read(source: Source) -> Any:
        table = files.table(source, row_key) if row_key else _footprints(source, files)
        spelt = {name.casefold(): name for name in needed if name not in table}
        return table.rename(columns=lambda name: spelt.get(str(name).casefold(), name))

    rows, table = _stacked(setting, sources, read, needed)
    rows, is_by_town = rows.reset_index(drop=True), 1 < len(sources) == town.max() + 1
    with about(setting, sources[0] if len(sources) == 1 else join):
        if lot_key is None:
            group, pairs = _by_position(lots, rows)
        else:
            with prefix_errors("the cells' layer"):
                keys = column_of(lots, lot_key)
            group, of_row = shared_keys(keys, column_of(rows, row_key))
            if is_by_town:  # Two towns may each have a lot 1-1.
                group = np.where(group < 0, -1, group * len(sources) + town)
                of_row = np.where(of_row < 0, -1, of_row * len(sources) + table)
            pairs = pd.DataFrame({"group": of_row, "is_home": True})
            pairs = pairs[(of_row >= 0) & np.isin(of_row, group)]
        merged = _merged(rows, pairs, join, study)
    has_rows, has_lot = np.isin(group, pairs["group"]), rows.index.isin(pairs.index)
    for at, source in enumerate(sources if is_by_town or len(sources) == 1 else [join]):
        own_lots, own_rows = (town == at) | (not is_by_town), (table == at) | (not is_by_town)
        if max(has_rows[own_lots].mean(), has_lot[own_rows].mean()) < LEAST_MATCHED:
            with about(setting, source):
                unmatched = lots[own_lots & ~has_rows], rows[own_rows & ~has_lot]
                raise _mismatch(join, has_rows[own_lots], has_lot[own_rows], *unmatched)
    notes.append(
        f"{setting}: lots without a row: {(~has_rows).sum():,} of {len(lots):,}; rows without a "
        f"lot: {(~has_lot).sum():,} of {len(rows):,}."
    )
    notes += _unlisted_uses(rows[has_lot], study)
    merged = merged.reindex(group).set_axis(lots.index)
    # A lot that is drawn in several parts has its homes once, on the largest.
    by_size = np.argsort(-shapely.area(lots.geometry.to_numpy()), kind="stable")
    is_copy = pd.Index(group[by_size]).duplicated()[np.argsort(by_size)]
    for name in (*join.sum, JOINED_ROWS, ROWS_OF_CLASS):
        merged[name] = merged[name].mask(is_copy & has_rows, 0)
    merged[JOINED_ROWS] = merged[JOINED_ROWS].fillna(0).astype(int)
    if row_key and row_key == lot_key:
        del merged[row_key]
    for name, column in merged.items():
        free = free_name(str(name), lots.columns)
        if free != name and name in used:
            notes.append(f"'{name}' is the lots' own column. That of {setting} is '{free}'.")
        lots = lots.assign(**{free: column})
    return lots


def _use_among(rows: pd.DataFrame, study: StudyFile) -> str | None:
    """The column of the latest map that the rows give."""
    maps = (m for _, m in sorted(study.land_use.items(), reverse=True) if m.data is None)
    return next((m.column for m in maps if m.column in rows.columns), None)


def _unlisted_uses(rows: pd.DataFrame, study: StudyFile) -> list[str]:
    """A misspelt use that is no lot's main one would pass unseen."""
    if not (study.classes and (use := _use_among(rows, study))):
        return []
    labels = column_of(rows, use).dropna().unique()
    codes = ["", *(code for c in study.declared.classes for code in c.codes)]
    unlisted = labels[match_labels(labels, codes) < 0]
    return (
        [f"Uses of joined rows that no class lists: {listed(unlisted)}."] if len(unlisted) else []
    )


def free_name(name: str, taken: Any) -> str:
    """
    >>> free_name("use", ["id"]), free_name("use", ["use", "use_2"])
    ('use', 'use_3')
    """
    return next(n for n in chain([name], (f"{name}_{k}" for k in count(2))) if n not in taken)


def _footprints(source: Source, files: Files) -> gpd.GeoDataFrame:
    if not has_shapes(table := files.table(source)):
        raise InputError(
            f'it has no shapes to join by. Name its key, as in on = "...", among '
            f"{listed(table.columns)}."
        )
    return files.layer(source)


def _by_position(lots: gpd.GeoDataFrame, rows: gpd.GeoDataFrame) -> tuple[np.ndarray, Any]:
    """Each lot's number, which stacked copies share; and by row, the lots that it stands on."""
    group = pd.factorize(shapely.to_wkb(shapely.normalize(lots.geometry.to_numpy())))[0]
    land = valid_polygons(lots.geometry.to_numpy())[0]
    shapes = shapely.make_valid(rows.geometry.to_crs(lots.crs).to_numpy())
    row, lot = shapely.STRtree(land).query(shapes, "intersects")
    inside = shapely.intersects(land[lot], shapely.point_on_surface(shapes)[row])
    area = shapely.area(land)[lot]
    covered = np.zeros(len(row))
    covered[~inside] = shapely.area(shapely.intersection(shapes[row[~inside]], land[lot[~inside]]))
    pairs = pd.DataFrame({"group": group[lot], "row": row, "inside": inside, "area": area})
    pairs = pairs[inside | (covered >= LEAST_COVERED * area)]
    # Of lots on top of each other, the land belongs to the smallest.
    pairs = pairs.sort_values(["inside", "area"], ascending=[False, True], kind="stable")
    pairs = pairs.assign(is_home=~pairs.duplicated("row")).drop_duplicates(["row", "group"])
    return group, pairs[pairs["is_home"] | ~pairs["inside"]].set_index("row")


def _merged(rows: Any, pairs: pd.DataFrame, join: Join, study: StudyFile) -> pd.DataFrame:
    """A row for each group: the main building's values, the earliest years and the sums."""
    maps = [source for source in study.land_use.values() if source.data is None]
    built = sorted({str(m.year_built) for m in maps if m.year_built in rows.columns})
    dates = {*join.earliest, *built}
    use = _use_among(rows, study)
    years = pd.DataFrame({n: read_years(column_of(rows, n)) for n in sorted(map(str, dates))})
    amounts = pd.DataFrame({name: amounts_in(rows, name) for name in join.sum}, rows.index)

    rank = pd.DataFrame({"year": years.reindex(rows.index).min(axis=1), "size": 0.0, "use": ""})
    if use:
        position, labels = pd.factorize(column_of(rows, use))
        rank["use"] = np.array([*map(spelling, labels), ""])[position]
    if join.main:
        rank["size"] = amounts_in(rows, join.main)
    are_buildings = has_shapes(rows)
    if isinstance(rows, gpd.GeoDataFrame):
        if not join.main:
            rank["size"] = shapely.area(rows.geometry.to_numpy())
        rows = pd.DataFrame(rows.drop(columns=rows.geometry.name))
    scheme, (position, labels) = study.declared, pd.factorize(rank["use"])
    number = scheme.numbers_of(labels)[position]
    rank["is_open"] = scheme.having("open")[number] | (rank["use"] == "")
    # A use that no class lists is a class of its own.
    rank["class"] = np.where(number == scheme.unknown, scheme.size + position, number)
    # The year of a barn or a shed is not that in which the land was built on.
    on_open_land = scheme.having("open")[number] & (rank["use"] != "")
    for name in built:
        pairs = _without_later(pairs, years[name].mask(on_open_land), study.run.simulate[0])
    rank = rank.loc[pairs.index].assign(group=pairs["group"].to_numpy(), row=pairs.index)
    alike = rank.groupby(["group", "use"])["size"]
    # Twenty flats outweigh the one larger shop below them.
    rank = rank.assign(total=-alike.transform("sum"), rows=-alike.transform("size"))
    rank = rank.assign(size=-rank["size"], is_undated=rank["year"].isna())
    rank = rank.sort_values(["is_open", "is_undated", "total", "rows", "size", "year", "use"])

    merged = rows.convert_dtypes().loc[rank["row"]].groupby(rank["group"].to_numpy()).first()
    if use and are_buildings:
        merged[use] = merged[use].astype(object).mask(is_blank(merged[use]), BUILDING)
    for name in years:
        of_buildings, of_all = (
            dated[pairs.index].groupby(pairs["group"].to_numpy()).min()
            for dated in (years[name].mask(on_open_land), years[name])
        )
        merged[name] = of_buildings.fillna(of_all) if name in built else of_all
    homes = pairs[pairs["is_home"]]
    sums = amounts.assign(**{JOINED_ROWS: 1}).loc[homes.index].groupby(homes["group"].to_numpy())
    merged = merged.assign(**sums.sum(min_count=1).reindex(merged.index, fill_value=0))
    is_alike = rank["class"] == rank.groupby("group")["class"].transform("first")
    # Rows without any use, as of sheds, count as one.
    of_class = (is_alike & (rank["use"] != "")).groupby(rank["group"].to_numpy()).sum().clip(1)
    return merged.assign(**{ROWS_OF_CLASS: of_class})


def _without_later(pairs: pd.DataFrame, built: pd.Series, start: int) -> pd.DataFrame:
    """What was added to a built lot after the start must change neither its use nor its sums."""
    years = built[pairs.index].to_numpy(float)
    first = pd.Series(years).groupby(pairs["group"].to_numpy()).transform("min").to_numpy()
    return pairs[~((first <= start) & (years > start))]


def _mismatch(
    join: Join, has_rows: np.ndarray, has_lot: np.ndarray, lots: Any, rows: Any
) -> InputError:
    found = (
        f"only {has_rows.sum():,} of {len(has_rows):,} lots and {has_lot.sum():,} of "
        f"{len(has_lot):,} rows found a partner"
    )
    if join.on is None:
        return InputError(f"{found} by position. Check that it is of the same place, and its CRS.")
    own, other = (
        listed(table[key].dropna().unique()[:3]) or "only blanks"
        for table, key in zip((lots, rows), join.on, strict=True)
    )
    return InputError(
        f"{found}. The lots' '{join.on[0]}' has {own}, and the table's '{join.on[1]}' has {other}. "
        "Check that it is of the same town, and that 'on' names the same id on both sides."
    )
