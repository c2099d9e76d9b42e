"""Where parcels meet streets, which a cadastre shows as polygons of their own or as gaps."""

from typing import NamedTuple

import numpy as np
import shapely

from parcelca.runtime.threads import map_chunks
from parcelca.space.parcels import ParcelSpace

STEP = 15.0
"""The longest stretch of a border, in metres, for which one probe stands."""
LOTS_AT_ONCE = 10_000
NARROWEST, WIDEST = 3.0, 40.0
"""A narrower gap is a fault of the drawing. Beyond a wider one lies water or the next town."""


def _straightened(polygons: np.ndarray) -> np.ndarray:
    return shapely.orient_polygons(shapely.simplify(polygons, 0.5))


class Stretches(NamedTuple):
    """Of some parcels' borders."""

    cell: np.ndarray
    middle: np.ndarray
    length: np.ndarray
    outward: np.ndarray

    @classmethod
    def of(cls, lots: np.ndarray, outlines: np.ndarray) -> Stretches:
        """`outlines` are the lots' own, as `_straightened` gives them."""
        parts, lot = shapely.get_parts(shapely.segmentize(outlines, STEP), return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        steps = np.diff(corners, axis=0)
        length = np.hypot(*steps.T)
        edges = np.flatnonzero((ring[1:] == ring[:-1]) & (length > 1))
        outward = steps[edges, ::-1] * [1, -1] / length[edges, None]
        middle = corners[edges] + steps[edges] / 2
        return cls(lots[lot[part[ring[edges]]]], middle, length[edges], outward)

    def beyond(self, metres: float | np.ndarray) -> np.ndarray:
        return self.middle + np.reshape(metres, (-1, 1)) * self.outward

    def facing(self, space: ParcelSpace, is_street: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each, whether it faces a street of the cadastre, and whether no parcel adjoins."""

        def cells_at(metres: float, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            probe, cell = space.cells_holding(self.beyond(metres)[among])
            return among[probe], cell

        is_facing, is_bare = np.zeros(len(self.cell), bool), np.ones(len(self.cell), bool)
        edge, cell = cells_at(NARROWEST, np.arange(len(self.cell)))
        is_facing[edge[is_street[cell]]], is_bare[edge] = True, False
        is_facing[edge[~is_street[cell]]] = False  # A past tract lies over its later streets.
        for metres in (WIDEST / 2, WIDEST):
            is_facing[cells_at(metres, np.flatnonzero(is_bare & ~is_facing))[0]] = True
        return is_facing, is_bare


def street_edges(space: ParcelSpace, is_street: np.ndarray) -> tuple[np.ndarray, ...]:
    """The stretches of border that face a street: each one's cell, middle and length."""
    lots, outlines = np.flatnonzero(~is_street), space.of_polygons(_straightened)

    def find(chunk: slice) -> tuple[np.ndarray, ...]:
        edges = Stretches.of(lots[chunk], outlines[lots[chunk]])
        found, _ = edges.facing(space, is_street)
        return edges.cell[found], edges.middle[found], edges.length[found]

    return tuple(map(np.concatenate, zip(*map_chunks(find, len(lots), LOTS_AT_ONCE), strict=True)))


def frontages(
    space: ParcelSpace,
    lots: np.ndarray,
    is_street: np.ndarray | None,
    streets: np.ndarray,
    least_if_touched: float,
) -> np.ndarray:
    """The metres along which some lots face a street.

    `streets` are lines or polygons in metres. Unless `is_street` is None, those of the cadastre
    count too. A lot that a street only ends at, or crosses, has `least_if_touched`.
    """
    tree = shapely.STRtree(streets)

    def measure(chunk: slice) -> np.ndarray:
        edges = Stretches.of(lots[chunk], _straightened(space.polygons[lots[chunk]]))
        no_street = np.zeros(space.size, bool)
        is_facing, is_bare = edges.facing(space, no_street if is_street is None else is_street)
        is_facing &= is_street is not None
        if len(streets) and len(rest := np.flatnonzero(~is_facing)):
            ends = edges.beyond(-NARROWEST), edges.beyond(np.where(is_bare, WIDEST / 2, NARROWEST))
            rays = shapely.linestrings(np.stack(ends, axis=1)[rest])
            is_facing[rest[shapely.STRtree(rays).query(streets, "intersects")[1]]] = True
        return np.bincount(edges.cell, edges.length * is_facing, space.size)[lots[chunk]]

    metres = np.concatenate(map_chunks(measure, len(lots), LOTS_AT_ONCE)).astype(float)
    behind = np.flatnonzero(metres == 0)
    is_line = shapely.get_dimensions(streets) == 1
    lot, street = tree.query(space.polygons[lots[behind]], "dwithin", NARROWEST)
    metres[behind[lot[is_line[street]]]] = least_if_touched
    return metres


def distance_to_streets(space: ParcelSpace, is_street: np.ndarray) -> np.ndarray:
    """Metres from each cell's border, 0 for a cell on a street. NaN if there are no streets."""
    cell, middle, _ = street_edges(space, is_street)
    distance = np.full(space.size, 0.0 if len(cell) else np.nan)
    behind = np.setdiff1d(np.flatnonzero(~is_street), cell)
    tree = shapely.STRtree(shapely.points(middle))
    (at, _), metres = tree.query_nearest(space.polygons[behind], return_distance=True)
    distance[behind[at]] = metres
    return distance
