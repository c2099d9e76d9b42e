"""Where parcels meet streets, which a cadastre shows as polygons of their own or as gaps."""

import numpy as np
import shapely

from parcelca.space.parcels import ParcelSpace

STEP = 15.0
"""The longest stretch of a border, in metres, for which one probe stands."""
NARROWEST, WIDEST = 3.0, 40.0
"""A narrower gap is a fault of the drawing. Beyond a wider one lies water or the next town."""


def street_edges(space: ParcelSpace, is_street: np.ndarray) -> tuple[np.ndarray, ...]:
    """The stretches of border that face a street: each one's cell, middle and length."""
    lots = np.flatnonzero(~is_street)
    outlines = shapely.segmentize(shapely.simplify(space.polygons[lots], 0.5), STEP)
    parts, lot = shapely.get_parts(shapely.orient_polygons(outlines), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    steps = np.diff(corners, axis=0)
    length = np.hypot(*steps.T)
    edges = np.flatnonzero((ring[1:] == ring[:-1]) & (length > 1))
    middle, length = corners[edges] + steps[edges] / 2, length[edges]
    outward = steps[edges, ::-1] * [1, -1] / length[:, None]

    def cells_at(metres: float, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probes = shapely.points(middle[among] + metres * outward[among])
        cell, probe = shapely.STRtree(probes).query(space.polygons, "intersects")
        return among[probe], cell

    edge, cell = cells_at(NARROWEST, np.arange(len(edges)))
    gaps = np.setdiff1d(np.arange(len(edges)), edge)
    facing = [edge[is_street[cell]], *(cells_at(m, gaps)[0] for m in (WIDEST / 2, WIDEST))]
    found = np.unique(np.concatenate(facing))
    return lots[lot[part[ring[edges[found]]]]], middle[found], length[found]


def distance_to_streets(space: ParcelSpace, is_street: np.ndarray) -> np.ndarray:
    """Metres from each cell's border, 0 for a cell on a street. NaN if there are no streets."""
    cell, middle, _ = street_edges(space, is_street)
    distance = np.full(space.size, 0.0 if len(cell) else np.nan)
    behind = np.setdiff1d(np.flatnonzero(~is_street), cell)
    tree = shapely.STRtree(shapely.points(middle))
    (at, _), metres = tree.query_nearest(space.polygons[behind], return_distance=True)
    distance[behind[at]] = metres
    return distance
