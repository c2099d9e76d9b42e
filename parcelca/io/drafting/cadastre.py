"""How the layers of a download fit together: the lots of each town, and the tables to join."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import validated
from parcelca.errors import InputError, listed
from parcelca.factors.classes import spelling
from parcelca.io.drafting.columns import (
    BUILDING_SIZE,
    BUILDING_VALUE,
    HOMES,
    ID,
    LAND_VALUE,
    amount_column,
    descriptions_beside,
    descriptions_in,
    has_labels,
    is_like,
    names_of,
    use_column,
    use_merit,
    year_column,
)
from parcelca.io.drafting.layers import InputLayer, year_in
from parcelca.io.drafting.toml import Table
from parcelca.io.drafting.words import group_of
from parcelca.io.reading.cadastre import JOINED_ROWS, free_name, read_cadastre
from parcelca.io.reading.columns import column_of, is_blank
from parcelca.io.reading.dates import read_years
from parcelca.io.reading.files import Files

BUILDINGS = r"build|bldg|struct|footprint|edific|constru|batiment|geba(e|u)|gebä|\bpand|address"
NO_KEY = r"^(object ?id|[fo]id|ogc fid|gml id)( ?\d)?$|own|addr|shape|area|sq|size|val|date|version"
NO_BUILDING = "no building"


@dataclass
class Cadastre:
    cells: InputLayer
    """Its source is the table `[cells]`, and it has the joined columns."""
    parts: list[InputLayer]
    """The layers that went into it."""
    use: str | None
    year_built: str | None
    use_from: InputLayer | None = None
    """The joined table that gives the use."""
    is_of_buildings: bool = False
    """Whether the use is that of buildings, so that a lot without one has none."""
    descriptions: dict[str, str] = field(default_factory=dict)
    """For every code of the roll. A blank if it has none."""
    town: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """Of each lot."""

    def is_only_for_built(self, column: str) -> bool:
        """Such a column, as from a table of buildings, shows which lots were built on later."""
        if self.year_built is None:
            return False
        is_dated = read_years(self.cells.table[self.year_built]) > 0
        blanks = pd.Series(is_blank(self.cells.table[column])).groupby(is_dated).mean()
        return bool(blanks.get(False, 0) - blanks.get(True, 0) > 0.3)


def least_study(**tables: Any) -> StudyFile:
    least = {"cells": "-", "land_use": {1: "-"}, "run": {"simulate": [1, 2]}}
    return validated(
        least | {"demand": {"source": "none"}} | {k: v for k, v in tables.items() if v}
    )


def find_cadastre(
    layers: list[InputLayer], files: Files, use: str | None, year_built: str | None
) -> Cadastre | None:
    """None if there are no polygons. `use` and `year_built` are columns that the user names."""
    polygons = [layer for layer in layers if layer.kind == "polygons"]
    if not polygons:
        return None
    lots = max(polygons, key=lambda s: (not are_buildings(s, polygons), len(s.table), s.year))
    towns = [lots]
    for other in polygons:
        if _has_layout_of(lots, other) and all(_share_on(other, town) < 0.2 for town in towns):
            towns.append(other)
    towns.sort(key=layers.index)
    cells = _assembled(replace(lots, source=_sources(towns)), files)
    found = Cadastre(cells, towns.copy(), *_use_and_year(cells.table, use, year_built))
    found.town = np.repeat(np.arange(len(towns)), [len(town.table) for town in towns])
    buildings = [s for s in layers if s not in towns and are_buildings(s, polygons)]
    rolls = [
        s for s in layers if s.kind == "table" or (s.kind == "points" and year_column(s.table))
    ]
    tables = list(dict.fromkeys([*rolls, *buildings]))
    has_maps = sum(bool(year_in(c)) and has_labels(cells.table, c) for c in cells.columns) > 1
    has_maps = (has_maps and bool(found.use)) or any(s.kind == "codes" and s.year for s in layers)
    codes = [] if has_maps else _join_tables(found, towns, tables, files, use, year_built)
    found.is_of_buildings = any(found.use_from is layer for layer in buildings)
    if found.use:
        _describe_codes(found, codes, [table for table in tables if table not in found.parts])
        _fill_blanks(found, lots)
    return found


def are_buildings(layer: InputLayer, polygons: list[InputLayer]) -> bool:
    """By their name, or by being many and small beside the parcels of another layer."""
    if layer.kind in ("points", "polygons") and is_like(layer.name, BUILDINGS):
        return True
    if layer.kind != "polygons" or layer.usual_m2 > 400 or len(layer.table) < 30:
        return False
    rivals = (other for other in polygons if 5 * len(other.table) > len(layer.table))
    return any(s.usual_m2 > 2 * layer.usual_m2 and _share_on(layer, s) > 0.5 for s in rivals)


def _use_and_year(table: Any, use: str | None, year: str | None) -> tuple[str | None, str | None]:
    return (
        use_column(table) if use is None else use if use in table else None,
        year_column(table) if year is None else year if year in table else None,
    )


def _join_tables(
    found: Cadastre,
    towns: list[InputLayer],
    tables: list[InputLayer],
    files: Files,
    use: str | None,
    year_built: str | None,
) -> list[Any]:
    """Join what gives the use or the year built that the lots lack. Returns the joined uses."""
    offers = {table: _use_and_year(table.table, use, year_built) for table in tables}
    tables = sorted(tables, key=lambda t: (t.kind != "table", -sum(map(bool, offers[t])), -t.year))
    codes, unjoined = [], []
    for table in tables:
        own_use, own_year = offers[table]
        gives_use, gives_year = own_use and not found.use, own_year and not found.year_built
        if own_use and found.use and not (use or found.use_from):
            gives_use = use_merit(table.table, own_use) > use_merit(found.cells.table, found.use)
        alike = [other for other in tables if _has_layout_of(table, other)]
        is_last_resort = not found.use and table.kind != "table" and not any(offers[table])
        if table in found.parts or not (gives_use or gives_year or is_last_resort):
            continue
        if is_last_resort and any(any(offers[t]) and t.kind != "table" for t in tables):
            continue
        if not (join := _join_of(found, towns, table, alike)):
            unjoined.append(table)
            continue
        taken, source = found.cells.columns, found.cells.source
        joins = [*source.get("join", []), join]
        found.cells = _assembled(replace(found.cells, source=source | {"join": joins}), files)
        found.parts += alike
        if gives_year:
            found.year_built = free_name(str(own_year), taken)
        if gives_use:
            found.use, found.use_from = free_name(str(own_use), taken), table
            codes = [c for t in alike if own_use in t.table for c in t.table[own_use].unique()]
        elif not found.use and not use and table.kind != "table":
            found.use = free_name(JOINED_ROWS, taken)
            counts = found.cells.table[found.use].unique()
            found.descriptions = {str(n): "built" if n else NO_BUILDING for n in counts}
    if unjoined and not found.use:
        table = max(unjoined, key=lambda table: len(table.table))
        raise InputError(
            f"{table.name} looks like the roll of {found.cells.name}, but they share no key. The "
            f"lots have {listed(towns[0].columns)}, and it has {listed(table.columns)}. Check that "
            "both are of the same place, and that each has the parcels' ids under the same name."
        )
    return codes


def _join_of(
    found: Cadastre, towns: list[InputLayer], table: InputLayer, alike: list[InputLayer]
) -> Table | None:
    """The entry of `join` for a table, or for those like it that belong to the several towns."""
    chosen: list[tuple[InputLayer, tuple[str, str] | None]] = []
    for at, town in enumerate(towns):
        lots = found.cells.table[found.town == at]
        near = [other for other in alike if other.source["file"] == town.source["file"]] or alike
        fits = {other: _best_key(lots, other.table) for other in near}
        for other, (share, _) in fits.items():
            if other.kind != "table" and share < 0.95:
                fits[other] = max(fits[other], (_share_on(other, town), None), key=lambda f: f[0])
        good = [other for other in near if fits[other][0] >= 0.5]
        if not good and not chosen:
            return None
        if not good:
            raise InputError(f"{town.source['file']}: no table like {table.name} fits its lots.")
        good.sort(key=lambda other: (other.year, other.stem == town.stem, fits[other][0]))
        best, rivals = good[-1], [other for other in good[:-1] if other.year == good[-1].year]
        if len(towns) == 1 and rivals and best.kind == "table":
            raise InputError(
                f"{listed(t.name for t in (*rivals, best))} could each be the roll of {town.name}. "
                "Give only one of them, or put its year in each name."
            )
        chosen.append((best, fits[best][1]))
    tables, key = list(dict.fromkeys(table for table, _ in chosen)), chosen[0][1]
    join = _sources(tables)
    if join["file"] == found.cells.source["file"]:
        del join["file"]
    values = [_common_amount(tables, value) for value in (BUILDING_VALUE, LAND_VALUE)]
    sums = [n for n in (_common_amount(tables, HOMES), *(values if all(values) else ())) if n]
    rules = {
        "on": key and (key[0] if key[0] == key[1] else list(key)),
        "main": table.kind != "polygons" and _common_amount(tables, BUILDING_SIZE),
        "sum": sums[0] if len(sums) == 1 else sums,
    }
    return join | {name: rule for name, rule in rules.items() if rule}


def _common_amount(tables: list[InputLayer], patterns: tuple[str, ...]) -> str | None:
    name = amount_column(tables[0].table, patterns)
    return name if all(name in table.columns for table in tables) else None


def _best_key(lots: pd.DataFrame, rows: pd.DataFrame) -> tuple[float, tuple[str, str] | None]:
    """The pair of columns that joins most, and the share of the lots or rows that it joins."""
    best: tuple[float, float, tuple[str, str] | None] = (0, 0, None)
    of_rows = _keys(rows, 0.1)
    for own, own_keys in _keys(lots, 0.2).items():
        # Any two columns of small numbers have much in common, unless these are sparse.
        is_plain = own_keys.index[:100].str.fullmatch(r"\d{1,6}").all()
        highest = pd.to_numeric(own_keys.index, errors="coerce").max() if is_plain else np.inf
        is_dense = highest < 5 * len(own_keys)
        for other, other_keys in of_rows.items():
            is_same = spelling(own) == spelling(other)
            are_ids = is_like(own, ID) + is_like(other, ID)
            if is_dense and not is_same and are_ids < 2:
                continue
            common = own_keys.index.intersection(other_keys.index)
            shares = own_keys[common].sum() / len(lots), other_keys[common].sum() / len(rows)
            merit = sum(shares) + 0.01 * (is_same + are_ids) - 0.5 * is_plain
            merit += len(own_keys) / len(lots)
            merit += 0.02 * is_like(own, "ref") * is_like(other, "ref")
            if max(shares) >= 0.5 and (best[2] is None or merit > best[0]):
                best = merit, max(shares), (own, other)
    return best[1:]


def _keys(table: pd.DataFrame, least_distinct: float) -> dict[str, pd.Series]:
    """For each column that could be a key, the number of rows with each of its values."""
    keys = {}
    for name in names_of(table):
        column = column_of(table, name).dropna()
        if is_like(name, NO_KEY) or column.nunique() <= least_distinct * len(table):
            continue
        text = column.astype(str).str.strip().str.lower()
        keys[name] = text.str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True).value_counts()
    return keys


def _describe_codes(found: Cadastre, joined: list[Any], lists: list[InputLayer]) -> None:
    """The roll's codes all count: which of them is a lot's main use depends on their roles."""
    table, use = found.cells.table, str(found.use)
    values = pd.Series([*column_of(table, use).unique(), *joined], dtype=object).dropna()
    written = {spelling(v): v.strip() if isinstance(v, str) else spelling(v) for v in values}
    codes = [code for code in written.values() if code]
    beside = found.descriptions or descriptions_beside(table, use)
    texts = {code: [beside[key]] if (key := spelling(code)) in beside else [] for code in codes}
    for other in lists:
        for code, own in descriptions_in(other.table, codes).items():
            texts[code] += own
    found.descriptions = {code: " / ".join(dict.fromkeys(own)) for code, own in texts.items()}


def _fill_blanks(found: Cadastre, lots: InputLayer) -> None:
    """Streets and water are on no roll, but a column of the lots may say what they are."""
    table, use = found.cells.table, str(found.use)
    blanks = table[is_blank(table[use])]
    for name in lots.columns if "join" in found.cells.source else ():
        kinds = column_of(blanks, name).dropna().unique()
        if len(kinds) < 20 and "road" in {group_of(str(kind)) for kind in kinds}:
            source = found.cells.source | {"fill_blanks": {use: name}}
            found.cells = replace(found.cells, source=source)
            return


def _assembled(cells: InputLayer, files: Files) -> InputLayer:
    return replace(cells, table=read_cadastre(least_study(cells=cells.source), files, []))


def _sources(layers: list[InputLayer]) -> Table:
    """`file` and `layer` for several layers: lists, but for what they have in common."""
    sources: Table = {}
    for key in ("file", "layer", "encoding"):
        values = [s.source.get(key, "*" if key == "layer" else None) for s in layers]
        if any(key in layer.source for layer in layers):
            sources[key] = values[0] if len(set(values)) == 1 else values
    return sources


def _has_layout_of(one: InputLayer, other: InputLayer) -> bool:
    own, others = ({name.casefold() for name in layer.columns} for layer in (one, other))
    return one.kind == other.kind and len(own & others) > 0.7 * len(own | others)


def _share_on(layer: InputLayer, land: InputLayer) -> float:
    """The share of a layer's features that lie on the polygons of another."""
    points = layer.sample.to_crs(land.table.crs).representative_point().to_numpy()
    hits = shapely.STRtree(land.table.geometry.to_numpy()).query(points, "intersects")[0]
    return len(set(hits)) / len(points)
