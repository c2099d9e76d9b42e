"""From `[homes]` to the homes on each lot, the rules of each zone, and the streets."""

from dataclasses import dataclass, field, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.config.planning import HomesTable, ZoneRule, likely_homes_class
from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values
from parcelca.errors import InputError, listed, prefix_errors
from parcelca.factors.classes import ClassScheme
from parcelca.io.reading.cadastre import ROWS_OF_CLASS
from parcelca.io.reading.columns import amounts_in, match_rows
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.roads import read_parts
from parcelca.settings import is_same
from parcelca.space.cellspace import CellSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.raster import corners_of
from parcelca.space.streets import WIDEST

MOST_ON_A_CELL = 100_000


@dataclass(frozen=True, eq=False)
class Streets:
    """Features in metres that are streets."""

    shapes: np.ndarray
    are_all: bool
    """If not, the cadastre's ignored parcels and the gaps between the others are streets too."""
    frontages: dict[CellSpace, np.ndarray] = field(default_factory=dict)
    """By space, each cell's metres; NaN until it is measured."""

    def with_added(self, shapes: np.ndarray) -> Streets:
        """Only the frontage of the cells near the new streets has to be measured again."""
        known, tree = {}, shapely.STRtree(shapely.buffer(shapes, WIDEST))
        for space, metres in [*self.frontages.items()]:
            known[space] = metres.copy()
            known[space][tree.query(space.shapes(), "intersects")[0]] = np.nan
        return Streets(np.append(self.shapes, shapes), self.are_all, known)


@dataclass(frozen=True, eq=False)
class Homes:
    """What is known of homes, on today's cells."""

    table: HomesTable
    k: int
    counts: np.ndarray
    """Each cell's homes while it is of their class."""
    on_other_uses: np.ndarray
    """The same while it is of another built class."""
    built_classes: np.ndarray
    """For each class, whether its parcels may be redeveloped."""
    is_cheap: np.ndarray | bool
    """Whether its building is worth less than its land."""
    streets: Streets
    notes: list[str]
    """On the layers that were read."""
    rules: dict[str, ZoneRule] = field(default_factory=dict)

    def standing(self, land_use: np.ndarray) -> np.ndarray:
        """Each cell's homes on a map."""
        others = self.on_other_uses * self.built_classes[land_use]
        return np.where(land_use == self.k, self.counts, others)


def read_homes(
    study: StudyFile,
    reader: LayerReader,
    scheme: ClassScheme,
    before: Homes | None,
    notes: list[str],
) -> Homes:
    """Without the zones' rules. What was read `before` is kept if only these differ."""
    table = (study.homes or HomesTable()).without_rules()
    streets = _streets(study, table, reader, before.streets if before else None, notes)
    if before and is_same(before.table, table):
        notes += before.notes
        return replace(before, streets=streets)
    with prefix_errors("homes"):
        k = _homes_class(table, scheme)
        built_classes = scheme.by_class(dict.fromkeys(table.redevelop_from, 1), 0) > 0
        if (built_classes & ~scheme.having("urban", "fixed")).any():
            raise InputError("redevelop_from lists built classes, whose role is urban or fixed.")
    built_classes[k] = True
    stated, values, said = np.zeros(reader.space.size), [], len(notes)
    if table.existing:
        with reader.about("homes.existing", table.existing, notes, "geometry"):
            stated = np.nan_to_num(_totals(table.existing, reader))
            if not stated.any() or not 0 <= stated.min() <= stated.max() <= MOST_ON_A_CELL:
                raise InputError(
                    f"it has {stated.min():,.0f} to {stated.max():,.0f} for a cell, which are no "
                    "numbers of homes."
                )
    for name in ("building_value", "land_value"):
        if source := getattr(table, name):
            with reader.about(f"homes.{name}", source, notes, "geometry"):
                values.append(_totals(source, reader))
    counts = stated  # A grid's cell can well be of the class and hold none.
    if reader.space.has_form or not table.existing:
        counts = np.where(stated > 0, stated, _one_for_each_row(study, reader, scheme, k))
    is_cheap = values[0] < values[1] if values else True
    return Homes(table, k, counts, stated, built_classes, is_cheap, streets, notes[said:])


def _homes_class(table: HomesTable, scheme: ClassScheme) -> int:
    roles = {c.name: c.role for c in scheme.classes}
    if (name := table.land_class or likely_homes_class(roles)) is None:
        takers = listed(n for n in roles if scheme.takes[scheme.number(n)])
        raise InputError(f'say which of {takers} has the homes, as in class = "...".')
    if not scheme.takes[k := scheme.number(name)]:
        role = scheme.classes[k].role
        raise InputError(f"'{name}' cannot gain homes, as its role is '{role}'. Make it 'urban'.")
    return k


def _one_for_each_row(
    study: StudyFile, reader: LayerReader, scheme: ClassScheme, k: int
) -> np.ndarray:
    """The stacked or joined rows of class k, and at least one."""
    lots = reader.space.uncut()[0]
    if not isinstance(lots, ParcelSpace):
        return np.ones(reader.space.size)
    layer = reader.files.layer(reader.cells)
    joined = layer.filter(regex=f"^{ROWS_OF_CLASS}(_\\d+)?$").max(axis=1).fillna(1).to_numpy()
    if (latest := study.land_use[max(study.land_use)]).column and reader.is_by_row(latest):
        joined = np.where(match_rows(reader.column(latest), scheme.classes[k].codes) < 0, 0, joined)
    return _on_largest_piece(reader.space, _sums(lots.cell_of_row, joined, lots).clip(1))


def _totals(source: Values, reader: LayerReader) -> np.ndarray:
    """The sum over each cell's rows, pixels or features; NaN where it has none."""
    space, lots = reader.space, reader.space.uncut()[0]
    if reader.files.is_raster(source):
        raster = reader.raster(source, holds_codes=False)
        corners = shapely.multipoints(
            np.transpose(corners_of(raster.transform, raster.values.shape))
        )
        outline = gpd.GeoSeries([corners.convex_hull], crs=raster.crs or space.projection.crs)
        pixel = space.projection.shapes(outline)[0].area / raster.values.size
        return np.asarray(reader.numbers(source)) * space.areas / pixel
    if isinstance(source.file, np.ndarray | pd.Series):
        return np.asarray(reader.numbers(source))
    layer = reader.files.layer(reader.cells if source.file is None else source)
    amounts = amounts_in(layer, source.column) if source.column else np.ones(len(layer))
    amounts[
        np.isin(amounts, reader.files.no_data(source, amounts[amounts < 0], are_codes=False))
    ] = np.nan
    if reader.is_by_row(source) and isinstance(lots, ParcelSpace):
        return _on_largest_piece(space, _sums(lots.cell_of_row, amounts, lots))
    inside = shapely.point_on_surface(space.projection.shapes(layer.geometry))
    xy, row = shapely.get_coordinates(inside, return_index=True)
    points, cells = space.cells_holding(xy)
    points, first = np.unique(points, return_index=True)
    reader.check_place(source, len(points) > 0, layer.total_bounds, layer.crs)
    return _sums(cells[first], amounts[row[points]], space)


def _sums(cells: np.ndarray, amounts: np.ndarray, space: CellSpace) -> np.ndarray:
    sums = pd.Series(amounts, dtype=float).groupby(cells).sum(min_count=1)
    return sums.reindex(range(space.size)).to_numpy()


def _on_largest_piece(space: CellSpace, of_lots: np.ndarray) -> np.ndarray:
    if isinstance(lot := space.uncut()[1], slice):
        return of_lots
    is_largest = np.zeros(space.size, bool)
    is_largest[pd.Series(space.areas).groupby(lot).idxmax()] = True
    return of_lots[lot] * is_largest


def _streets(
    study: StudyFile,
    table: HomesTable,
    reader: LayerReader,
    before: Streets | None,
    notes: list[str],
) -> Streets:
    roads = [study.roads, *study.roads.add] if study.roads else []
    sources = [*([table.streets] if table.streets else roads), *table.add_streets]
    setting = "roads" if roads and not table.streets else "homes.streets"
    shapes = read_parts(setting, sources if reader.space.has_form else [], reader, notes)
    streets = Streets(shapes, table.streets is not None)
    if not before or before.are_all != streets.are_all or len(before.shapes) > len(shapes):
        return streets
    same, added = np.split(shapes, [len(before.shapes)])
    if not shapely.equals_exact(before.shapes, same).all():
        return streets
    return before.with_added(added) if len(added) else before
