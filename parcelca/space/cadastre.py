"""What is odd in a layer of parcels, though no obstacle to a run."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from parcelca.space.neighbourhood import reach
from parcelca.space.parcels import ParcelSpace


def isolates(space: ParcelSpace, radius: float, among: np.ndarray) -> np.ndarray:
    """The cells of the mask `among` that have no other of it within `radius` metres."""
    members, limit = np.flatnonzero(among), reach(radius)
    polygons = space.polygons[members]
    middles = shapely.get_coordinates(shapely.point_on_surface(polygons))
    unsure = np.flatnonzero(KDTree(middles).query(middles, k=2)[0][:, 1] > limit)
    boxes = shapely.bounds(polygons[unsure]) + limit * np.array([-1, -1, 1, 1])
    at, near = shapely.STRtree(polygons).query(shapely.box(*boxes.T))
    cell, other = members[unsure[at]].astype(np.int32), members[near].astype(np.int32)
    has_neighbour = (cell != other) & (space.distances(cell, other, limit) <= limit)
    return np.setdiff1d(members[unsure], cell[has_neighbour])


def overlapping(space: ParcelSpace) -> np.ndarray:
    """The cells whose middle lies on a larger one, so that land is counted twice."""
    polygons = space.polygons
    larger, cell = shapely.STRtree(shapely.point_on_surface(polygons)).query(polygons, "contains")
    is_other = (cell != larger) & (space.areas[cell] <= space.areas[larger])
    return np.unique(cell[is_other])
