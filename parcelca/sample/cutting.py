"""Cut polygons along their own grain, and fit the pieces into an exact tiling."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely import Geometry, LineString, Polygon


def local_rng(seed: int, place: Geometry) -> np.random.Generator:
    """Key chance to a place, so that the order in which GEOS returns pieces has no effect."""
    centre = place.centroid
    return np.random.default_rng([seed, int(centre.x) % 2**16, int(centre.y) % 2**16])


def polygons(geometry: Geometry | np.ndarray) -> list[Polygon]:
    return [part for part in shapely.get_parts(geometry) if part.area > 0]


def noded(lines: Sequence[Geometry]) -> np.ndarray:
    """Break lines wherever they meet, to the centimetre, and drop duplicates."""
    together = shapely.multilinestrings(shapely.get_parts(lines))
    return shapely.get_parts(shapely.union_all([together], grid_size=0.01))


def cut(polygon: Polygon, lines: Sequence[Geometry]) -> list[Polygon]:
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([polygon.boundary, *lines])]))
    return list(faces[shapely.contains(polygon, shapely.point_on_surface(faces))])


class Frame:
    """The rectangle round a polygon that follows its edges, long side first."""

    def __init__(self, polygon: Polygon, *, turn: float = 0) -> None:
        ring = shapely.get_coordinates(polygon.exterior) @ np.array([1, 1j])
        edges = np.diff(ring)
        # Four times the angle makes edges at right angles agree.
        grain = np.angle(np.sum(abs(edges) * np.exp(4j * np.angle(edges)))) / 4
        self.axis = np.exp(1j * (grain + turn))
        if np.ptp((ring / self.axis).imag) > np.ptp((ring / self.axis).real):
            self.axis *= 1j
        upright = ring / self.axis
        self.corner = complex(upright.real.min(), upright.imag.min())
        self.length, self.width = np.ptp(upright.real), np.ptp(upright.imag)

    def across(self, share: float, start: float = -0.1, end: float = 1.1) -> LineString:
        return self._line((share, start), (share, end))

    def along(self, share: float) -> LineString:
        return self._line((-0.1, share), (1.1, share))

    def _line(self, *shares: tuple[float, float]) -> LineString:
        ends = [(self.corner + u * self.length + 1j * v * self.width) for u, v in shares]
        return LineString([((end * self.axis).real, (end * self.axis).imag) for end in ends])


def divisions(length: float, step: float, rng: np.random.Generator, jitter: float) -> np.ndarray:
    """Return the shares of a length at which to cut it into pieces of about one step."""
    count = max(1, round(length / step))
    return (np.arange(1, count) + rng.uniform(-jitter, jitter, count - 1)) / count


def halve(polygon: Polygon, seed: int, *, above_m2: float, skew: float) -> list[Polygon]:
    """Cut a polygon roughly in two, again and again, until the pieces are about the given size."""
    rng = local_rng(seed, polygon)
    if polygon.area < above_m2 * rng.uniform(0.6, 1.4):
        return [polygon]
    frame = Frame(polygon, turn=rng.uniform(-skew, skew))
    halves = cut(polygon, [frame.across(rng.uniform(0.36, 0.64))])
    return [piece for half in halves for piece in halve(half, seed, above_m2=above_m2, skew=skew)]


def absorb_slivers(
    faces: np.ndarray, kinds: np.ndarray, *, narrowest_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Join each narrow face to the neighbour that shares most border, of its own kind if any."""
    kept = ~shapely.is_empty(shapely.buffer(faces, -narrowest_m / 2, quad_segs=1))
    tree, faces = shapely.STRtree(faces), faces.copy()
    owner = np.arange(len(faces))
    for sliver in sorted(np.flatnonzero(~kept), key=lambda index: -faces[index].area):
        near = owner[tree.query(faces[sliver])]
        near = near[kept[near]]
        border = shapely.length(shapely.intersection(faces[near], faces[sliver]))
        if border.any():
            host = near[np.argmax(border * np.where(kinds[near] == kinds[sliver], 1000, 1))]
            faces[host], owner[sliver] = faces[host].union(faces[sliver]), host
        else:
            kept[sliver] = True
    return faces[kept], kinds[kept]


def tile(pieces: Sequence[Polygon], uses: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Give neighbours identical borders, and return the resulting faces with their uses."""
    faces = shapely.get_parts(shapely.polygonize(noded(list(shapely.boundary(pieces)))))
    inside = shapely.point_on_surface(faces)
    _, source = shapely.STRtree(pieces).query_nearest(inside, all_matches=False)
    return absorb_slivers(faces, np.array(uses, dtype=object)[source], narrowest_m=11)


def share_vertices(shapes: np.ndarray) -> np.ndarray:
    """Give each shape the vertices of others that lie on its edges, as at a T-junction."""
    vertices = np.unique(shapely.get_coordinates(shapes) @ np.array([1, 1j]))
    points = shapely.points(vertices.real, vertices.imag)
    shape, point = shapely.STRtree(points).query(shapes, "dwithin", 1e-6)
    return np.asarray(shapely.snap(shapes, shapely.multipoints(points[point], indices=shape), 1e-6))
