"""Taking shapely geometries apart, and repairing polygons."""

from collections.abc import Callable
from functools import wraps

import numpy as np
import shapely
from shapely import GeometryType

from parcelca.runtime.threads import map_chunks

TakeApart = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _in_batches(take_apart: TakeApart) -> TakeApart:
    """Shapely copies every part and ring that it hands out, so do a few thousand at a time."""

    @wraps(take_apart)
    def batched(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def batch(chunk: slice) -> tuple[np.ndarray, np.ndarray]:
            rows, owner = take_apart(shapes[chunk])
            return rows, (owner + chunk.start).astype(np.int32)

        rows, owners = zip(*map_chunks(batch, len(shapes), 2_000), strict=True)
        return np.concatenate(rows), np.concatenate(owners)

    return batched


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points, lines and polygons inside `shapes`, and the shape that each comes from."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= GeometryType.MULTIPOINT).any():
        parts, inner_owner = shapely.get_parts(parts, return_index=True)
        owner = owner[inner_owner]
    filled = ~shapely.is_empty(parts)
    return parts[filled], owner[filled]


def is_polygon(parts: np.ndarray) -> np.ndarray:
    return shapely.get_type_id(parts) == GeometryType.POLYGON


def valid_polygons(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each shape's polygonal part, made valid (None if it has none), and which were repaired."""
    shapes = shapes.copy()
    is_valid = map_chunks(lambda chunk: shapely.is_valid(shapes[chunk]), len(shapes), 2_000)
    broken = ~np.concatenate(is_valid) & ~shapely.is_missing(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    for mixed in np.flatnonzero(shapely.get_type_id(shapes) == GeometryType.GEOMETRYCOLLECTION):
        parts, _ = simple_parts(shapes[[mixed]])
        shapes[mixed] = shapely.union_all(parts[is_polygon(parts)])
    shapes[~(shapely.area(shapes) > 0)] = None
    return shapes, broken


@_in_batches
def segments_of(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outlines as rows of (x0, y0, x1, y1), and the shape of each row, in rising order.

    Every vertex begins a segment, so a point and the end of a line are segments of no length.
    """
    parts, part_owner = simple_parts(shapes)
    polygon = is_polygon(parts)
    rings, ring_part = shapely.get_rings(parts[polygon], return_index=True)
    paths = np.concatenate([rings, parts[~polygon]])
    path_owner = np.concatenate([part_owner[polygon][ring_part], part_owner[~polygon]])
    order = np.argsort(path_owner, kind="stable")
    xy, path = shapely.get_coordinates(paths[order], return_index=True)
    ends_path = np.diff(path, append=-1) != 0
    begin = np.flatnonzero(~(ends_path & (order < len(rings))[path]))
    end = begin + ~ends_path[begin]
    return np.hstack([xy[begin], xy[end]]), path_owner[order][path[begin]]


@_in_batches
def first_vertices(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One vertex of every part, and the shape that it belongs to.

    If two outlines do not cross, these tell whether one shape has a part inside the other.
    """
    parts, owner = simple_parts(shapes)
    counts = shapely.get_num_coordinates(parts)
    return shapely.get_coordinates(parts)[np.cumsum(counts) - counts], owner
