"""The lot lines of a past year: from its own cadastre, or rebuilt from the years built.

On today's lines, a farm that became fifty house lots in 2006 shows as fifty empty lots in 2000,
which tells a model where houses will come. Later years serve here only to erase lines.
"""

from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from parcelca.config.schema import StudyFile
from parcelca.config.sources import DatedMap
from parcelca.factors.classes import ClassScheme
from parcelca.io.reading.layers import LayerReader
from parcelca.io.reading.year_built import BuildingYears
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.geometry.parts import valid_polygons
from parcelca.space.neighbourhood import TOUCHING, Neighbourhood
from parcelca.space.parcels import ParcelSpace
from parcelca.space.tracts import TractSpace, merged_outlines, split_groups

YEARS_OF_A_PLAN = 4
"""A lot had been cut already if one of like size beside it was built on so few years before."""
ACROSS_A_STREET = 20.0
LARGEST_HOUSE_LOT = 4.0 * SQUARE_METRES_PER_HA
FEW_LOTS = 4
"""Whether so few lots were all built on may be chance, so they are merged either way."""
MOST_REMAINDERS = 3
"""Of a farm, after a subdivision was cut from it."""
LEAST_OVERLAP = 0.02
"""Of the hulls of a notch and its parcel, as a share of the smaller."""
NOTCH_BORDER, REMAINDER_BORDER = 0.45, 0.15
"""The least shares of an outline: two sides of a lot, and one of a subdivision."""


@dataclass(frozen=True, eq=False)
class LotLines:
    """A study's cells as they were cut in each year. Without any dates, they are today's."""

    cells: CellSpace
    built: np.ndarray | None = None
    """For each cell its year built, or NaN."""
    before: int = 0
    """The class of land that is not yet built on."""
    rebuilt_years: frozenset[int] = frozenset()
    """The years whose maps come from `built`. So do all before them."""
    cadastres: dict[int, np.ndarray] = field(default_factory=dict)
    """By year, the true parcels."""
    largest_piece: float | None = None
    spaces: dict[int, TractSpace | None] = field(default_factory=dict)
    """By year, those that have been worked out."""
    graphs: dict[CellSpace, dict[float, Neighbourhood]] = field(default_factory=dict)
    """By space and radius."""

    @classmethod
    def read(cls, study: StudyFile, reader: LayerReader, scheme: ClassScheme) -> LotLines:
        cells, (lots, lot) = reader.space, reader.space.uncut()
        if not isinstance(lots, ParcelSpace):
            return cls(cells)
        above_ha, built, before = study.cells.split_above_ha, None, 0
        dated = {y: m for y, m in study.land_use.items() if m.year_built and reader.is_by_row(m)}
        if dated:
            on_lots = LayerReader(lots, reader.files, reader.cells)
            rows = BuildingYears.read(dated[min(dated)], on_lots, scheme, max(study.land_use))
            built = rows.first_built(lots.size)[lot]
            before = int(scheme.numbers_of([rows.before])[0])
        if study.cells.lot_lines == "today":
            return cls(cells, built, before)
        early = {year: m for year, m in study.land_use.items() if year <= study.run.simulate[0]}
        found = {year: _cadastre(source, reader, lots) for year, source in early.items()}
        cadastres = {year: parcels for year, parcels in found.items() if parcels is not None}
        largest = above_ha and above_ha * SQUARE_METRES_PER_HA
        return cls(cells, built, before, frozenset(dated), cadastres, largest)

    def earlier_map(self, land_use: np.ndarray, year: int, scheme: ClassScheme) -> np.ndarray:
        """A map turned back to an earlier year."""
        assert self.built is not None
        return np.where(
            (self.built > year) & scheme.takes[land_use], np.uint8(self.before), land_use
        )

    def tracts_in(self, year: int, land_use: np.ndarray, scheme: ClassScheme) -> TractSpace | None:
        """None if the lines were today's. `land_use` is that year's map."""
        if year not in self.spaces:
            self.spaces[year] = self._tracts(year, land_use, scheme)
        return self.spaces[year]

    def _tracts(self, year: int, land_use: np.ndarray, scheme: ClassScheme) -> TractSpace | None:
        is_rebuilt = year in self.rebuilt_years or year < min(self.rebuilt_years, default=0)
        if not (is_rebuilt or year in self.cadastres):
            return None
        lots, lot = self.cells.uncut()
        assert isinstance(lots, ParcelSpace) and isinstance(self.cells, ParcelSpace)
        classes, built = np.zeros(lots.size, np.uint8), np.full(lots.size, np.nan)
        classes[lot], built[lot] = land_use, np.nan if self.built is None else self.built
        is_land = scheme.visible[classes]
        if year in self.cadastres:
            group, outlines = _within(lots, self.cadastres[year], scheme.gives[classes])
        else:
            is_open = np.isin(classes, [self.before, *scheme.indistinct])
            group = rebuild_groups(lots, is_open, built, year)
            outlines = merged_outlines(lots, group, is_land)
        if not outlines:
            return None
        whole = TractSpace(lots, group, outlines)
        if self.largest_piece is None:
            return whole
        # The pieces of a parcel stay apart, and small lots are merged up to the size of a piece.
        tract, is_cut = whole.tract[lot], self.cells.areas < lots.areas[lot] - 1
        group = np.where(is_cut, whole.size + np.arange(len(tract)), tract)
        group = split_groups(self.cells, group, self.largest_piece)
        outlines = merged_outlines(self.cells, group, is_land[lot])
        return TractSpace(self.cells, group, outlines, (whole, tract))


def rebuild_groups(
    lots: ParcelSpace, is_open: np.ndarray, built: np.ndarray, year: int
) -> np.ndarray:
    """A number for each lot, shared by those that were one tract in a year.

    Where a few lots are merged, or one is put back into its farm, it does not count whether they
    were built on later. If it did, a merged tract would be the very mark of building to come.
    Lots that were built on soon after are merged too, for the same reason.
    """
    is_later, areas = is_open & (built > year), lots.areas
    if not is_later.any():
        return np.arange(lots.size)
    house_lot = min(1.25 * np.quantile(areas[built > year - 40], 0.9), LARGEST_HOUSE_LOT)
    is_small, is_recent = areas <= house_lot, (built > year - YEARS_OF_A_PLAN) & (built <= year)
    # Left out of its subdivision, a lot above the usual size would be sure to be built on.
    is_lot = is_small | (is_later & (areas <= LARGEST_HOUSE_LOT))
    a, b, gap = lots.neighbourhood(ACROSS_A_STREET, among=is_lot & (is_open | is_recent)).pairs()
    is_free = is_open & is_lot
    is_free[a[is_recent[b] & (abs(np.log(areas[a] / areas[b])) < np.log(2))]] = False
    borders = lots.borders(is_open)
    (one, other, _), metres = Neighbourhood(lots, borders.adjacency).pairs(), borders.length
    # Lots that meet only at a corner are neither side by side nor across a street.
    side_by_side = np.array([one, other])[:, metres > 1]
    near = np.hstack([side_by_side, np.array([a, b])[:, gap > TOUCHING]])
    cluster = _components(near, is_free)
    count, later = np.bincount(cluster)[cluster], np.bincount(cluster, is_later)[cluster]
    is_few, is_sold_off = is_free & is_small & (count <= FEW_LOTS), count > FEW_LOTS
    is_sold_off &= 2 * later >= count
    group = np.where(
        is_few,
        _components(side_by_side, is_few),
        lots.size + _subdivisions(near, is_sold_off, built),
    )
    # A tract far larger than the parcels that stayed whole is several that lie side by side.
    whole = areas[is_open & (np.bincount(group)[group] == 1)]
    group = split_groups(lots, group, 1.25 * np.quantile(whole, 0.98) if len(whole) else np.inf)
    rounds = [(is_few, NOTCH_BORDER), *[(is_sold_off, REMAINDER_BORDER)] * MOST_REMAINDERS]
    for is_cut_off, least_border in rounds:
        is_loose = np.bincount(group, is_cut_off)[group] > 0
        touching = is_loose[one] & ~is_loose[other] & ~is_small[other]
        pairs = group[one[touching]], group[other[touching]]
        shared = sparse.csr_array((metres[touching], pairs), (group.max() + 1,) * 2)
        group = _with_notches_filled(lots, group, shared.tocoo(), least_border)
    return group


def _subdivisions(pairs: np.ndarray, among: np.ndarray, built: np.ndarray) -> np.ndarray:
    """Like `_components`, but two that lie side by side and were built in turn stay apart."""
    pairs = pairs[:, among[pairs[0]] & among[pairs[1]]]
    years_apart = abs(built[pairs[0]] - built[pairs[1]])
    order = np.argsort(years_apart, kind="stable")
    (a, b), is_link = pairs[:, order], years_apart[order] <= YEARS_OF_A_PLAN
    while True:  # A few stragglers join the neighbour that is nearest in time.
        group = _components(np.array([a[is_link], b[is_link]]), among)
        loose = np.flatnonzero((np.bincount(group)[group[a]] <= FEW_LOTS) & (group[a] != group[b]))
        if not len(loose):
            return group
        is_link[loose[np.unique(group[a[loose]], return_index=True)[1]]] = True


def _with_notches_filled(
    lots: ParcelSpace, group: np.ndarray, shared: sparse.coo_array, least_border: float
) -> np.ndarray:
    """Put each group back into the one that it seems cut from. `shared` is their border.

    The hull of two such groups is smaller than their own hulls together, as these overlap.
    """
    numbers, pair = np.unique(np.column_stack(shared.coords), return_inverse=True)
    if not len(numbers):
        return group
    members = np.flatnonzero(np.isin(group, numbers))
    members = members[np.argsort(group[members], kind="stable")]
    owner = np.searchsorted(numbers, group[members])
    shapes = shapely.geometrycollections(lots.polygons[members], indices=owner)
    hulls = shapely.convex_hull(shapes)[pair]
    areas = shapely.area(hulls)
    together = shapely.area(shapely.convex_hull(shapely.geometrycollections(hulls)))
    overlap = ((areas.sum(axis=1) - together) / areas.min(axis=1)).round(6)
    is_long = shared.data > least_border * shapely.length(hulls).min(axis=1)
    fits = np.flatnonzero(is_long & (overlap > LEAST_OVERLAP))
    notch, parcel = numbers[pair[fits[np.argsort(overlap[fits], kind="stable")]]].T
    number = np.arange(shared.shape[0])
    number[notch] = parcel  # The best fit comes last.
    return number[group]


def _components(pairs: np.ndarray, among: np.ndarray) -> np.ndarray:
    """A number for each lot, shared by those `among` that the pairs connect."""
    a, b = pairs[:, among[pairs[0]] & among[pairs[1]]]
    links = sparse.coo_array((np.ones(len(a), bool), (a, b)), (len(among), len(among)))
    return connected_components(links, directed=False)[1]


def _cadastre(source: DatedMap, reader: LayerReader, lots: ParcelSpace) -> np.ndarray | None:
    """The parcels of a map that is another layer, if over a third are lots of today too."""
    if source.year_built or reader.files.is_raster(source) or reader.is_by_row(source):
        return None
    parcels = valid_polygons(lots.projection.shapes(reader.files.layer(source).geometry))[0]
    parcels = parcels[~shapely.is_missing(parcels)]
    sample = parcels[:: len(parcels) // 500 + 1]
    at, lot = shapely.STRtree(lots.polygons).query(shapely.point_on_surface(sample), "intersects")
    is_same = abs(np.log(shapely.area(sample[at]) / lots.areas[lot])) < 0.1
    return parcels if 3 * is_same.sum() > len(sample) else None


def _within(
    lots: ParcelSpace, parcels: np.ndarray, is_open: np.ndarray
) -> tuple[np.ndarray, dict[int, shapely.Geometry]]:
    """The open lots grouped by the past parcel that each lies in, and the outlines of these."""
    members = np.flatnonzero(is_open)
    inside = shapely.point_on_surface(lots.polygons[members])
    at, parcel = shapely.STRtree(parcels).query(inside, "intersects")
    is_part = lots.areas[members[at]] < 0.9 * shapely.area(parcels[parcel])
    group = len(parcels) + np.arange(lots.size)
    group[members[at[is_part]]] = parcel[is_part]
    return group, {g: parcels[g] for g in np.unique(parcel[is_part]).tolist()}
