"""Taking shapely geometries apart, and repairing polygons."""

import numpy as np
import shapely
from shapely import GeometryType

from parcelca.runtime.threads import map_chunks


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points, lines and polygons inside `shapes`, and the shape that each comes from."""
    owner = np.flatnonzero(~shapely.is_missing(shapes))
    parts = shapes[owner]
    while (shapely.get_type_id(parts) >= GeometryType.MULTIPOINT).any():
        parts, inner_owner = shapely.get_parts(parts, return_index=True)
        owner = owner[inner_owner]
    filled = ~shapely.is_empty(parts)
    return parts[filled], owner[filled]


def split_by(items: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """The items of each key in their own order, by rising key.

    >>> [part.tolist() for part in split_by(np.arange(4), np.array([7, 2, 7, 2]))]
    [[1, 3], [0, 2]]
    """
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def is_polygon(parts: np.ndarray) -> np.ndarray:
    return shapely.get_type_id(parts) == GeometryType.POLYGON


def polygon_parts(shapes: np.ndarray) -> np.ndarray:
    parts, _ = simple_parts(shapes)
    return parts[is_polygon(parts)]


def valid_polygons(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each shape's polygonal part, made valid (None if it has none), and which were repaired."""
    shapes = shapes.copy()
    is_valid = map_chunks(lambda chunk: shapely.is_valid(shapes[chunk]), len(shapes), 2_000)
    broken = ~np.concatenate(is_valid) & ~shapely.is_missing(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    for mixed in np.flatnonzero(shapely.get_type_id(shapes) == GeometryType.GEOMETRYCOLLECTION):
        shapes[mixed] = shapely.union_all(polygon_parts(shapes[[mixed]]))
    shapes[~(shapely.area(shapes) > 0)] = None
    return shapes, broken


def clipped_to(shapes: shapely.STRtree, polygons: np.ndarray) -> np.ndarray:
    """For each of the shapes, its part under any of the polygons; None where it has none."""
    polygon, shape = shapes.query(polygons, predicate="intersects")
    found, outlines = np.full(len(shapes.geometries), None), shapes.geometries
    shapely.prepare(polygons)
    inside = shape[shapely.contains_properly(polygons[polygon], outlines[shape])]
    found[inside] = outlines[inside]
    cut = np.flatnonzero(~np.isin(shape, inside))
    cut = cut[np.argsort(shape[cut], kind="stable")]

    def clip(chunk: slice) -> np.ndarray:
        return shapely.intersection(polygons[polygon[cut[chunk]]], outlines[shape[cut[chunk]]])

    pieces = np.concatenate(map_chunks(clip, len(cut), 500))
    owners, first, count = np.unique(shape[cut], return_index=True, return_counts=True)
    found[owners] = pieces[first]
    for many in np.unique(count[count > 1]).tolist():
        rows = pieces[first[count == many, None] + np.arange(many)]
        found[owners[count == many]] = shapely.union_all(rows, axis=1)
    return found


def segments_of(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outlines as rows of (x0, y0, x1, y1), and the shape of each row, in rising order.

    Every vertex begins a segment, so a point and the end of a line are segments of no length.
    A polygon lies to the left of its segments.
    """
    # Shapely copies every part and ring that it hands out, so do a few thousand at a time.
    batches = map_chunks(lambda chunk: _segments(shapes[chunk], chunk.start), len(shapes), 2_000)
    segments, owner = map(np.concatenate, zip(*batches, strict=True))
    return segments, owner


def _segments(shapes: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    parts, part_owner = simple_parts(shapes)
    polygon = is_polygon(parts)
    rings, ring_part = shapely.get_rings(parts[polygon], return_index=True)
    is_backwards = shapely.is_ccw(rings) != (np.diff(ring_part, prepend=-1) != 0)
    rings[is_backwards] = shapely.reverse(rings[is_backwards])
    paths = np.concatenate([rings, parts[~polygon]])
    path_owner = np.concatenate([part_owner[polygon][ring_part], part_owner[~polygon]])
    order = np.argsort(path_owner, kind="stable")
    xy, path = shapely.get_coordinates(paths[order], return_index=True)
    ends_path = np.diff(path, append=-1) != 0
    begin = np.flatnonzero(~(ends_path & (order < len(rings))[path]))
    end = begin + ~ends_path[begin]
    owner = (first + path_owner[order]).astype(np.int32)
    return np.hstack([xy[begin], xy[end]]), owner[path[begin]]
