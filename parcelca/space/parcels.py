"""A space of cadastral parcels."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from parcelca.errors import InputError, listed, suggestion
from parcelca.runtime.memory import check_fits
from parcelca.runtime.threads import map_chunks
from parcelca.space.cellspace import CellSpace, Window, check_mean_area, exact_areas
from parcelca.space.gaps import Groups, outline_gaps
from parcelca.space.geometry.outlines import (
    Outlines,
    as_one_shape,
    build_outlines,
    outline_distances,
    outlines_of,
    shared_areas,
    shared_lengths,
)
from parcelca.space.geometry.parts import (
    clipped_to,
    polygon_parts,
    segments_of,
    simple_parts,
    valid_polygons,
)
from parcelca.space.geometry.points import polygons_holding
from parcelca.space.geometry.polygons import MEASURES, Measure, distinct_polygons, trim_overlaps
from parcelca.space.graphs import positions_of
from parcelca.space.neighbourhood import TOUCHING, Borders, Neighbourhood, mutual_rows, reach
from parcelca.space.projection import Projection
from parcelca.space.shares import Shares

MOST_PARCELS = 20_000_000
MOST_LINKS = 1_000_000_000
BYTES_PER_LINK = 16
"""While the neighbourhood is built."""


class ParcelSpace(CellSpace):
    """One cell for each distinct polygon of a layer.

    Invalid polygons are repaired, and rows without a polygon are set aside. Stacked copies of a
    plot are one cell. Where parcels overlap, the land belongs to the smaller.

    Parameters
    ----------
    parcels : geopandas.GeoDataFrame
        Polygons in any CRS. They are measured in true metres.
    id : str, optional
        The column that names parcels in graphs and results. By default the index does.

    Attributes
    ----------
    areas : numpy.ndarray
        Square metres of each cell. Cells run from north to south, not in the order of the rows.
    cell_of_row : numpy.ndarray
        The cell of each row of `parcels`, or -1 if it was set aside.

    Examples
    --------
    >>> lots = [shapely.box(x, 0, x + 20, 30) for x in (0, 20, 100)]
    >>> layer = gpd.GeoDataFrame({"lot": ["a", "b", "c"]}, geometry=lots, crs="EPSG:26986")
    >>> graph = ParcelSpace(layer.set_geometry(layer.translate(2e5, 9e5)), id="lot")
    >>> list(graph.neighbourhood(radius=60).to_networkx().edges(data="distance"))
    [('a', 'b', 0.0), ('b', 'c', 60.0)]
    """

    # Touching alone would leave many parcels without a neighbour across the street.
    local_radius = 100.0
    has_form = True

    def __init__(self, parcels: gpd.GeoDataFrame, *, id: str | None = None) -> None:
        if id is not None and id not in (columns := parcels.columns.drop(parcels.geometry.name)):
            raise InputError(f"it has no column '{id}'. {suggestion(id, columns)}")
        if not (shapely.get_dimensions(parcels.geometry.to_numpy()) == 2).any():
            raise InputError("it has no polygons. The cells must be polygons or a raster.")
        if len(parcels) > MOST_PARCELS:
            raise InputError(f"the limit is {MOST_PARCELS:,} parcels. Clip it to the study area.")
        self.id = id
        self.rows = parcels[[*([id] if id else []), parcels.geometry.name]].copy()
        if id and self.rows[id].dtype.kind == "f":  # Whole numbers are read so if one is missing.
            self.rows[id] = self.rows[id].convert_dtypes()
        # A median, since a stray parcel at (0, 0) would move the middle of the bounds.
        corners = shapely.bounds(parcels.geometry.to_numpy())[:, :2]
        usual = np.nanquantile(corners, 0.5, axis=0, method="lower")
        self.projection = Projection.around(parcels.crs, *usual)
        self.bounds = self.projection.unwrapped(parcels.geometry).total_bounds
        shapes, repaired = valid_polygons(self.projection.shapes(parcels.geometry))
        if (is_blank := shapely.is_missing(shapes)).all():
            raise InputError("none of its polygons has an area.")
        check_mean_area(np.nanmean(shapely.area(shapes)), self.projection)
        self.polygons, cell = distinct_polygons(shapes)
        trimmed, is_trimmed = trim_overlaps(self._tree, self._all_outlines)
        lost_land = is_trimmed[cell] & ~is_blank
        if not shapely.equals_identical(trimmed, self.polygons).all():
            del self._tree, self._all_outlines
            self.polygons, renumbered = distinct_polygons(trimmed)
            cell = np.where(is_blank, -1, renumbered[cell])
        self.cell_of_row, self.areas = cell, exact_areas(shapely.area(self.polygons))
        is_copy = pd.Index(cell).duplicated() & (cell >= 0)
        repairs = {
            "Invalid polygons repaired": repaired,
            "Rows without a polygon set aside": is_blank,
            "Stacked copies of a plot counted once": is_copy,
            "Parcels trimmed by the land of smaller ones on top": lost_land & (cell >= 0),
            "Parcels wholly under smaller ones set aside": lost_land & (cell < 0),
        }
        self.repaired_rows = {how: np.flatnonzero(rows) for how, rows in repairs.items()}
        self.repairs = [f"{how}: {len(r):,}." for how, r in self.repaired_rows.items() if len(r)]

    def centres(self, cells: slice | np.ndarray = slice(None)) -> np.ndarray:
        return self._centres[cells].copy()

    def neighbourhood(
        self,
        radius: float | None = None,
        *,
        window: Window | None = None,
        size: int = 3,
        among: np.ndarray | None = None,
    ) -> Neighbourhood:
        self.count_links(radius, window=window)
        limit = reach(self.local_radius if radius is None else radius)
        members = np.arange(self.size, dtype=np.int32)[slice(None) if among is None else among]
        tree = shapely.STRtree(self.polygons[members])
        boxes = _boxes_around(tree.geometries, limit)
        _ = self._all_outlines  # Built here, not once in each thread.

        def near_pairs(chunk: slice) -> tuple[np.ndarray, ...]:
            a, b = tree.query(boxes[chunk])
            once = a + chunk.start < b
            cell, other = members[chunk][a[once]], members[b[once]]
            distance = self.distances(cell, other, limit)
            near = np.flatnonzero(distance <= limit)
            near = near[np.argsort(cell[near].astype(np.int64) * self.size + other[near])]
            return cell[near], other[near], distance[near].astype(np.float32)

        batches = map_chunks(near_pairs, len(members), 500)
        return Neighbourhood(self, mutual_rows(self.size, batches))

    def count_links(
        self, radius: float | None = None, *, window: Window | None = None, size: int = 3
    ) -> int:
        if window is not None:
            raise InputError(f"a '{window}' window needs a grid. Give parcels a radius in metres.")
        limit = reach(self.local_radius if radius is None else radius)
        boxes = _boxes_around(self.polygons[:: self.size // 100 + 1], limit)
        links = round(np.mean([len(self._tree.query(box)) for box in boxes]) * self.size)
        what = f"a radius of {limit:,.0f} m gives about {links:,} pairs of parcels"
        if links > MOST_LINKS:
            raise InputError(f"{what}, and the limit is {MOST_LINKS:,}. Lower the radius.")
        check_fits(links * BYTES_PER_LINK, f"{what}, which", "Lower the radius.")
        return links

    def distances(self, cell: np.ndarray, other: np.ndarray, limit: float = np.inf) -> np.ndarray:
        low, high = np.minimum(cell, other), np.maximum(cell, other)
        return outline_distances(self._all_outlines, low, self._all_outlines, high, limit)[0]

    def gaps(self, groups: Groups, targets: Groups, limit: float = np.inf) -> np.ndarray:
        return outline_gaps(self._all_outlines, groups, targets, limit)

    def borders(self, among: np.ndarray | None = None) -> Borders:
        touching = self.neighbourhood(0, among=among)
        cell, other, _ = touching.pairs()
        length = shared_lengths(self._all_outlines, cell, other, TOUCHING)
        return Borders(touching.adjacency, length)

    def isolates(self, radius: float, among: np.ndarray) -> np.ndarray:
        """The cells of the mask `among` that have no other of it within `radius` metres."""
        members, limit = np.flatnonzero(among), reach(radius)
        polygons = self.polygons[members]
        middles = shapely.get_coordinates(shapely.point_on_surface(polygons))
        unsure = np.flatnonzero(KDTree(middles).query(middles, k=2)[0][:, 1] > limit)
        at, near = shapely.STRtree(polygons).query(_boxes_around(polygons[unsure], limit))
        cell, other = members[unsure[at]].astype(np.int32), members[near].astype(np.int32)
        has_neighbour = (cell != other) & (self.distances(cell, other, limit) <= limit)
        return np.setdiff1d(members[unsure], cell[has_neighbour])

    def named_cells(self) -> tuple[pd.Index, np.ndarray]:
        ids = pd.Index(self.rows[self.id]) if self.id else self.rows.index
        named = pd.DataFrame({"id": ids, "cell": self.cell_of_row}).drop_duplicates()
        unclear = named["id"][named["id"].duplicated() | named["id"].isna()]
        if len(unclear):
            raise InputError(
                f"a graph needs one id for each parcel, but {listed(unclear.unique(), 5)} repeat "
                "or are missing. Use another id column, or none to go by the row index."
            )
        return pd.Index(named["id"]), named["cell"].to_numpy()

    def cells_named(self, ids: pd.Index) -> np.ndarray:
        known, cells = self.named_cells()
        return cells[positions_of(ids, known)]

    def has_same_cells(self, other: object) -> bool:
        return (
            isinstance(other, ParcelSpace)
            and other.size == self.size
            and bool(shapely.equals_exact(other.polygons, self.polygons).all())
        )

    def form(self, measure: str) -> np.ndarray:
        return self.of_polygons(MEASURES[measure]).copy()

    def of_polygons(self, measure: Measure) -> np.ndarray:
        """What a function gives for each polygon. It is kept, so it must not be changed."""
        if measure not in self._measured:
            self._measured[measure] = self._measure(measure)
        return self._measured[measure]

    def _measure(self, measure: Measure) -> np.ndarray:
        parts = map_chunks(lambda chunk: measure(self.polygons[chunk]), self.size, 2_000)
        return np.concatenate(parts)

    def array_shares(self, values: Any) -> Shares:
        if np.shape(values) != self.cell_of_row.shape:
            raise InputError(
                f"an array needs one value for each of the {len(self.cell_of_row):,} rows, "
                f"but this one has the shape {np.shape(values)}."
            )
        return Shares.of_rows(self.size, self.cell_of_row, values)

    def polygon_shares(self, polygons: gpd.GeoSeries, values: Any) -> Shares:
        parts, owner = simple_parts(valid_polygons(self.projection.shapes(polygons))[0])
        part, cell = self._tree.query(parts, predicate="intersects")
        shapely.prepare(parts)
        cut = np.flatnonzero(~shapely.contains_properly(parts[part], self.polygons[cell]))
        share = np.ones(len(cell))
        share[cut] = self._shares_under(parts, part[cut], cell[cut])
        real = share > 1e-7
        value = pd.Series(values).iloc[owner[part[real]]]
        return Shares.of_pieces(self.size, cell[real], value, share[real])

    def _shares_under(
        self, polygons: np.ndarray, polygon: np.ndarray, cell: np.ndarray
    ) -> np.ndarray:
        """For pairs of a polygon and a cell, the share of the cell that both cover."""
        cells, place = np.unique(cell, return_inverse=True)
        (own, owner), (others, other) = self.segments(cells), segments_of(polygons)
        both = np.vstack([own, others]), np.append(owner, len(cells) + other)
        outlines = build_outlines(*both, len(cells) + len(polygons))

        def overlap(chunk: slice) -> np.ndarray:
            return shared_areas(outlines, place[chunk], len(cells) + polygon[chunk])

        common = np.concatenate(map_chunks(overlap, len(cell), 5_000))
        return (common / shapely.area(self.polygons[cell])).clip(0, 1)

    def cover(self, polygons: gpd.GeoSeries) -> np.ndarray:
        # Parcel by parcel, since the union of a river's buffers is one polygon as large as a town.
        parts = polygon_parts(valid_polygons(self.projection.shapes(polygons))[0])
        under = clipped_to(self._tree, parts)
        return (np.nan_to_num(shapely.area(under)) / shapely.area(self.polygons)).clip(0, 1)

    def to_table(self, columns: Mapping[str, Any]) -> gpd.GeoDataFrame:
        """A row for each input feature, in input order and CRS. Set-aside rows have no values."""
        table = pd.DataFrame(dict(columns)).reindex(self.cell_of_row)
        table.index = self.rows.index
        if self.id:
            taken = {name.casefold() for name in (*columns, "geometry")}
            name = f"{self.id}_id" if self.id.casefold() in taken else self.id
            table.insert(0, name, self.rows[self.id].array)
        return gpd.GeoDataFrame(table, geometry=self.rows.geometry.array)

    def shared_among_rows(self, amounts: Any) -> Any:
        return amounts / np.bincount(self.cell_of_row + 1)[self.cell_of_row + 1]

    def to_map(self, values: np.ndarray) -> gpd.GeoDataFrame:
        """The input's features with a column `value`."""
        return self.to_table({"value": values})

    def shapes(self, cells: slice | np.ndarray = slice(None)) -> np.ndarray:
        return self.polygons[cells]

    def segments(self, cells: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, end = self._all_outlines.span[: self.size][cells].T
        owner = np.repeat(np.arange(len(first)), end - first)
        rows = np.arange(len(owner)) + (end - np.cumsum(end - first))[owner]
        return self._all_outlines.segments.take(rows, axis=0), owner

    def cells_holding(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return polygons_holding(xy, self._all_outlines, *self._boxes)

    @cached_property
    def _measured(self) -> dict[Measure, np.ndarray]:
        return {}

    @cached_property
    def _centres(self) -> np.ndarray:
        return shapely.get_coordinates(shapely.centroid(self.polygons))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.polygons)

    @cached_property
    def _all_outlines(self) -> Outlines:
        return outlines_of(self.polygons)

    @cached_property
    def _boxes(self) -> tuple[Outlines, np.ndarray]:
        return as_one_shape(self._all_outlines.box[: self.size])


def _boxes_around(polygons: np.ndarray, margin: float) -> np.ndarray:
    return shapely.box(*(shapely.bounds(polygons) + margin * np.array([-1, -1, 1, 1])).T)
