"""Cutting large polygons along zone borders, and then into compact pieces. All is in metres."""

import math

import numpy as np
import shapely
from shapely import Geometry

from parcelca.space.geometry.parts import polygon_parts, segments_of

NARROWEST = 5.0
"""A piece whose mean width is below this many metres is a sliver."""
LEAST_SHARE = 0.02
"""So is one below this share of the largest size."""


def cut_up(parcel: Geometry, largest: float, zones: np.ndarray) -> list[Geometry]:
    """Pieces of at most `largest` square metres, from north to south. `zones` are polygons.

    >>> [piece.bounds[::2] for piece in cut_up(shapely.box(0, 0, 200, 100), 1e4, np.array([]))]
    [(0.0, 100.0), (100.0, 200.0)]
    """
    parcel = shapely.normalize(parcel)
    waiting, pieces = _without_slivers(_faces(parcel, zones), largest), []
    while waiting:
        shape = waiting.pop()
        count = math.ceil(shape.area / largest - 1e-6)
        if count <= 1:
            pieces.append(shape)
        else:
            waiting += _halves(shape, count // 2 / count, largest)
    return _in_order(np.array(pieces))


def _faces(parcel: Geometry, zones: np.ndarray) -> np.ndarray:
    """The parts of a parcel that no zone's border crosses. Zones may overlap, or leave gaps."""
    if not len(zones):
        return shapely.get_parts(parcel)
    borders = shapely.union_all(shapely.boundary([parcel, *_in_order(zones)]))
    faces = shapely.get_parts(shapely.polygonize([borders]))
    return faces[shapely.contains(parcel, shapely.point_on_surface(faces))]


def _halves(shape: Geometry, share: float, largest: float) -> list[Geometry]:
    """Cut off a share of the area, by the shorter of two lines that follow the shape's grain."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(shape))
    x, y = corners[1] - corners[0]
    angle = math.atan2(y, x) % (math.pi / 2)
    cuts = (_sides(shape, share, angle + turn) for turn in (0, math.pi / 2))
    sides = min(cuts, key=lambda sides: round(shapely.length(sides).sum(), 3))
    parts = _without_slivers(polygon_parts(sides), largest)
    if max(part.area for part in parts) < 0.9 * shape.area:
        return parts
    # In a thin strip every part is a sliver, and joining them would undo the cut.
    return [shapely.union_all(polygon_parts(side)) for side in sides[:, None]]


def _sides(shape: Geometry, share: float, angle: float) -> np.ndarray:
    """The shape before and behind a line, with `share` of its area before, seen along `angle`."""
    frame = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    segments, _ = segments_of(np.array([shape]))
    origin = segments[0, :2]
    (x0, y0), (x1, y1) = (frame @ (ends - origin).T for ends in np.hsplit(segments, 2))
    slope = np.divide(y1 - y0, x1 - x0, out=np.zeros(len(x0)), where=abs(x1 - x0) > 1e-9)
    low, high = x0.min(), x0.max()
    for _ in range(3):  # Each round narrows the line's place to a sixteenth.
        places = np.linspace(low, high, 17)
        a, b = np.minimum(x0, places[:, None]), np.minimum(x1, places[:, None])
        before = ((a - b) * (y0 + slope * ((a + b) / 2 - x0))).sum(axis=1)
        step = int(np.searchsorted(before, share * shape.area).clip(1, 16))
        low, high = places[step - 1 : step + 1]
    at = np.interp(share * shape.area, before, places)
    west, south, north = x0.min() - 1, y0.min() - 1, y0.max() + 1
    box = np.array([[west, south], [at, south], [at, north], [west, north]])
    half_plane = shapely.polygons(box @ frame + origin)
    return np.array([shape.intersection(half_plane), shape.difference(half_plane)])


def _without_slivers(faces: np.ndarray, largest: float) -> list[Geometry]:
    """Join each sliver to the face with which it shares most border, or else to the nearest."""
    faces = np.array(_in_order(faces))
    areas = shapely.area(faces)
    is_kept = (areas >= LEAST_SHARE * largest) & (2 * areas >= NARROWEST * shapely.length(faces))
    is_kept[areas.round(3).argmax()] = True
    hosts, slivers = faces[is_kept], faces[~is_kept]
    while len(slivers):
        sliver, host = shapely.STRtree(hosts).query(slivers, "intersects")
        if not len(sliver):
            sliver, host = shapely.STRtree(hosts).query_nearest(slivers)
        border = shapely.length(shapely.intersection(slivers[sliver], hosts[host])).round(3)
        longest_first = np.lexsort((host, -border))
        joined, first = np.unique(sliver[longest_first], return_index=True)
        host = host[longest_first[first]]
        for at in np.unique(host):
            hosts[at] = shapely.union_all([hosts[at], *slivers[joined[host == at]]])
        slivers = np.delete(slivers, joined)
    return list(hosts)


def _in_order(shapes: np.ndarray) -> list[Geometry]:
    """In a form and an order that do not depend on how the shapes were listed or drawn."""
    x, y = shapely.get_coordinates(shapely.centroid(shapes)).round(3).T
    return list(shapely.normalize(shapes[np.lexsort((shapely.area(shapes), x, -y))]))
