"""A space of parcels in which some of today's lots are merged into the tracts of a past year."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from scipy import sparse

from parcelca.space.geometry.parts import (
    is_polygon,
    polygon_parts,
    simple_parts,
    split_by,
    valid_polygons,
)
from parcelca.space.geometry.polygons import Measure, places_of
from parcelca.space.parcels import ParcelSpace
from parcelca.space.shares import Shares

WIDEST_STREET = 24.0
WIDEST_SLIVER = 0.5


class TractSpace(ParcelSpace):
    """One cell for each group of `lots`. `outlines` are by group, for those of several lots.

    A tract's outline takes in the streets between its lots, but its area is that of the lots alone,
    so that hectares are the same on both spaces. If the groups are parts of the tracts of `whole`,
    they have the form of these.
    """

    def __init__(
        self,
        lots: ParcelSpace,
        group: np.ndarray,
        outlines: dict[int, shapely.Geometry],
        whole: tuple[TractSpace, np.ndarray] | None = None,
    ) -> None:
        numbers, first, tract = np.unique(group, return_index=True, return_inverse=True)
        polygons, merged = lots.polygons[first], np.searchsorted(numbers, list(outlines))
        polygons[merged] = list(outlines.values())
        order = np.lexsort(places_of(polygons)[::-1])
        place = np.argsort(order)
        self.lots, self.polygons, self._merged = lots, polygons[order], place[merged]
        self._first_lot = first[order]
        self.tract: np.ndarray = place[tract]
        """For each lot, its cell."""
        self.areas = np.bincount(self.tract, lots.areas)
        self.id, self.rows, self.bounds, self.repairs = lots.id, lots.rows, lots.bounds, []
        self.projection, self.cell_of_row = lots.projection, self._cells_of(lots.cell_of_row)
        self._whole = whole and (whole[0], whole[1][self._first_lot])

    def named_cells(self) -> Any:
        ids, lots = self.lots.named_cells()
        return ids, self._cells_of(lots)

    def uncut(self) -> tuple[ParcelSpace, np.ndarray | slice]:
        return self._whole or (self, slice(None))

    def form(self, measure: str) -> np.ndarray:
        return (
            self._whole[0].form(measure)[self._whole[1]] if self._whole else super().form(measure)
        )

    def array_shares(self, values: Any) -> Shares:
        shares, places = self.lots.array_shares(values), (self.tract, np.arange(self.lots.size))
        weights = sparse.csr_array((self.lots.areas / self.areas[self.tract], places))
        return Shares(weights @ shares.matrix, shares.values)

    def largest(self, numbers: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        """Of the lots' numbers, that on most of each tract. Lots `among` come before all others."""
        weights = self.lots.areas * np.where(among, 1, 1e-9)
        _, first, pair = np.unique(
            self.tract * (int(numbers.max()) + 1) + numbers, return_index=True, return_inverse=True
        )
        lots = first[np.lexsort((np.bincount(pair, weights), self.tract[first]))]
        found = np.zeros(self.size, numbers.dtype)
        found[self.tract[lots]] = numbers[lots]  # The largest comes last.
        return found

    def to_table(self, columns: Any) -> gpd.GeoDataFrame:
        """A row for each of today's lots, with its tract's values."""
        return self.lots.to_table({name: values[self.tract] for name, values in columns.items()})

    def distance_to(self, layer: gpd.GeoSeries) -> np.ndarray:
        """Without the lines that run along the streets which were built for the lots."""
        parts, _ = simple_parts(self.projection.shapes(layer))
        lots = np.flatnonzero(np.isin(self.tract, self._merged))
        land = shapely.buffer(
            _unions(self.lots.polygons[lots], self.tract[lots]), 2, join_style="mitre"
        )
        streets = polygon_parts(shapely.difference(self.polygons[np.sort(self._merged)], land))
        streets = shapely.buffer(streets[shapely.area(streets) > 100], WIDEST_STREET / 2)
        lines = np.flatnonzero(shapely.get_dimensions(parts) == 1)
        line, street = shapely.STRtree(streets).query(parts[lines], predicate="intersects")
        crossed = lines[np.unique(line)]
        parts[crossed] = shapely.difference(parts[crossed], _unions(streets[street], line))
        kept = parts[~shapely.is_empty(parts)]
        return super().distance_to(self.projection.layer(kept) if len(kept) else layer)

    def _measure(self, measure: Measure) -> np.ndarray:
        """Most tracts are one lot, which is measured once for all years."""
        values = self.lots.of_polygons(measure)[self._first_lot]
        values[self._merged] = measure(self.polygons[self._merged])
        return values

    def _cells_of(self, lots: np.ndarray) -> np.ndarray:
        return np.where(lots < 0, -1, self.tract[lots])


def merged_outlines(
    lots: ParcelSpace, group: np.ndarray, is_land: np.ndarray
) -> dict[int, shapely.Geometry]:
    """By group of several lots, its outline with the streets between them, but no other `is_land`.

    Corners stay sharp and points along straight sides go, or a model could tell that it was merged.
    """
    members = np.flatnonzero(np.bincount(group)[group] > 1)
    numbers, unions = np.unique(group[members]), _unions(lots.polygons[members], group[members])
    half = WIDEST_STREET / 2
    grown = shapely.buffer(unions, half, join_style="mitre")
    parts, owner = simple_parts(shapely.buffer(grown, -half, join_style="mitre"))
    parts, owner = parts[is_polygon(parts)], owner[is_polygon(parts)]
    filled = shapely.polygons(shapely.get_exterior_ring(parts))  # A hole may be a turning circle.
    outlines = _unions(np.append(filled, unions), np.append(owner, np.arange(len(unions))))
    others = np.flatnonzero(is_land)
    at, other = shapely.STRtree(lots.polygons[others]).query(
        shapely.buffer(outlines, -WIDEST_SLIVER), predicate="intersects"
    )
    at, other = (a[group[others[other]] != numbers[at]] for a in (at, others[other]))
    covering = np.unique(at)
    outlines[covering] = shapely.difference(outlines[covering], _unions(lots.polygons[other], at))
    outlines = valid_polygons(shapely.simplify(outlines, 0.05))[0]
    return dict(
        zip(numbers.tolist(), np.where(shapely.is_missing(outlines), unions, outlines), strict=True)
    )


def split_groups(lots: ParcelSpace, group: np.ndarray, largest: float) -> np.ndarray:
    """The groups, with those above so many square metres cut across until they fit."""
    group, centres, number = group.copy(), lots.centres(), group.max()
    too_large = np.flatnonzero((np.bincount(group, lots.areas) > largest)[group])
    waiting = split_by(too_large, group[too_large])
    while waiting:
        members = waiting.pop()
        if len(members) < 2 or lots.areas[members].sum() <= largest:
            group[members] = number = number + 1
            continue
        xy = centres[members] - centres[members].mean(axis=0)
        members = members[
            np.argsort((xy @ np.linalg.eigh(xy.T @ xy)[1][:, -1]).round(3), kind="stable")
        ]
        areas = lots.areas[members].cumsum()
        parts = np.ceil(areas[-1] / largest)
        middle = np.abs(areas[:-1] - areas[-1] * (parts // 2) / parts).argmin() + 1
        waiting += [members[:middle], members[middle:]]
    return group


def _unions(shapes: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """One shape for each owner, in their rising order."""
    return np.array([shapely.union_all(part) for part in split_by(shapes, owner)], object)
