"""A space of parcels in which the large ones are cut into pieces."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from parcelca.errors import InputError, listed
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, exact_areas
from parcelca.space.geometry.parts import is_polygon, simple_parts, valid_polygons
from parcelca.space.geometry.polygons import places_of
from parcelca.space.geometry.subdivision import cut_up
from parcelca.space.parcels import ParcelSpace
from parcelca.space.shares import Shares

MOST_PIECES = 1_000_000


class PieceSpace(ParcelSpace):
    """One cell for each piece. A parcel that is not cut is its own only piece.

    Parcels above `above_ha`, within the mask `among`, are cut along the borders of `zones` and
    then into compact pieces. `zones` is indexed by zone: polygons of one zone count as one.
    Values by row, and measures of form, are those of a piece's parent.
    """

    parents: ParcelSpace
    parent: np.ndarray
    """For each cell, its cell among the parents."""

    def __init__(
        self,
        parents: ParcelSpace,
        above_ha: float,
        *,
        among: np.ndarray | None = None,
        zones: gpd.GeoSeries | None = None,
    ) -> None:
        largest = above_ha * SQUARE_METRES_PER_HA
        is_cut = (parents.areas > largest * (1 + 1e-6)) & (True if among is None else among)
        if parents.areas[is_cut].sum() > MOST_PIECES * largest:
            raise InputError(
                f"pieces of {above_ha:g} ha would number over {MOST_PIECES:,}, which is the limit. "
                "Raise split_above_ha."
            )
        large = parents.polygons[is_cut]
        cuts = [
            cut_up(parcel, largest, near)
            for parcel, near in zip(large, _zones_near(large, zones, parents), strict=True)
        ]
        count = np.ones(parents.size, int)
        count[is_cut] = [len(pieces) for pieces in cuts]
        parent = np.repeat(np.arange(parents.size), count)
        polygons = parents.polygons[parent]
        polygons[is_cut[parent]] = [*pieces for pieces in cuts]
        number = np.arange(len(parent)) - (np.cumsum(count) - count)[parent] + 1
        order = np.lexsort(places_of(polygons)[::-1])

        self.id, self.bounds, self.projection = parents.id, parents.bounds, parents.projection
        self.parents, self.parent, self.polygons = parents, parent[order], polygons[order]
        self.areas = exact_areas(shapely.area(self.polygons))
        self._number, self._is_cut = number[order], is_cut[self.parent]
        cells, first_row = np.unique(parents.cell_of_row, return_index=True)
        self._parent_row = first_row[cells >= 0][self.parent]
        self.cell_of_row = np.lexsort((self._number, self._parent_row))
        self.rows = self._rows()
        self.repairs = [
            *parents.repairs,
            f"Parcels above {above_ha:g} ha that can change: {len(large):,}, "
            f"cut into {self._is_cut.sum():,} pieces.",
        ]

    def named_cells(self) -> tuple[pd.Index, np.ndarray]:
        """Ids are text: the parent's, and then `/1`, `/2` and so on if it was cut."""
        ids, cells = self.parents.named_cells()
        pieces = pd.DataFrame({"parent": self.parent, "cell": np.arange(self.size)})
        named = pd.DataFrame({"id": ids.astype(str), "parent": cells}).merge(pieces, how="left")
        cell = named["cell"].fillna(-1).to_numpy(int)
        suffix = np.where(self._is_cut, np.char.add("/", self._number.astype(str)), "")
        return pd.Index(named["id"] + np.append(suffix, "")[cell]), cell

    def cells_named(self, ids: pd.Index) -> np.ndarray:
        ids = ids.astype(str)
        whole = self.parents.named_cells()[0].astype(str).difference(self.named_cells()[0])
        if len(cut := ids.intersection(whole)):
            raise InputError(
                f"the parcels {listed(cut, 5)} were cut into pieces. Build the graph on "
                "study.space, or leave out split_above_ha."
            )
        return super().cells_named(ids)

    def uncut(self) -> tuple[ParcelSpace, np.ndarray]:
        return self.parents, self.parent

    def form(self, measure: str) -> np.ndarray:
        return self.parents.form(measure)[self.parent]

    def array_shares(self, values: Any) -> Shares:
        shares = self.parents.array_shares(values)
        return Shares(shares.matrix[self.parent], shares.values)

    def to_table(self, columns: Mapping[str, Any]) -> gpd.GeoDataFrame:
        """A row for each piece, in the order of the parents' rows and in their CRS."""
        hectares = self.areas / SQUARE_METRES_PER_HA
        own = {"parent_row": self._parent_row, "piece": self._number, "area_ha": hectares}
        return super().to_table({**own, **columns})

    def _rows(self) -> gpd.GeoDataFrame:
        rows = self.parents.rows.iloc[self._parent_row[self.cell_of_row]].reset_index(drop=True)
        is_cut, shapes = self._is_cut[self.cell_of_row], rows.geometry.to_numpy().copy()
        pieces = self.projection.layer(self.polygons[self.cell_of_row[is_cut]])
        shapes[is_cut] = self.projection.unwrapped(pieces.to_crs(self.projection.crs)).to_numpy()
        return rows.assign(**{rows.geometry.name: gpd.GeoSeries(shapes, crs=rows.crs)})


def _zones_near(
    parcels: np.ndarray, zones: gpd.GeoSeries | None, space: ParcelSpace
) -> list[np.ndarray]:
    """For each parcel, the outline of each zone around it."""
    if zones is None:
        return [np.array([])] * len(parcels)
    parts, owner = simple_parts(valid_polygons(space.projection.shapes(zones))[0])
    zone, tree = pd.factorize(zones.index)[0][owner], shapely.STRtree(parts)

    def near(parcel: shapely.Geometry) -> np.ndarray:
        found = tree.query(parcel, "intersects")
        window = shapely.box(*(parcel.bounds + np.array([-1, -1, 1, 1])))
        clipped, of = simple_parts(shapely.intersection(parts[found], window))
        clipped, of = clipped[is_polygon(clipped)], zone[found][of[is_polygon(clipped)]]
        return np.array([shapely.union_all(clipped[of == one]) for one in np.unique(of)])

    return [near(parcel) for parcel in parcels]
