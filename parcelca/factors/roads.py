"""A routable network from road lines."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from parcelca.errors import InputError
from parcelca.runtime.threads import map_chunks
from parcelca.space.geometry.outlines import as_one_shape, build_outlines, nearest_segments
from parcelca.space.geometry.parts import segments_of
from parcelca.space.neighbourhood import TOUCHING

SNAP = 2.0
"""A loose end this many metres from another road joins it."""
LEAST_PIECE = 0.05
"""Targets do not snap to a piece of the network shorter than this share of the longest."""


@dataclass(frozen=True)
class RoadNetwork:
    """The straight segments from which a target can be reached. Roads run both ways."""

    segments: np.ndarray
    """x0, y0, x1, y1 in metres."""
    ends: np.ndarray
    """The two vertices of each segment."""
    speeds: np.ndarray
    """Metres a second on each segment."""
    targets: np.ndarray
    """Vertices."""
    cut_off: np.ndarray
    """The segments that reach no target."""

    @classmethod
    def build(cls, lines: np.ndarray, speeds: np.ndarray, targets: np.ndarray) -> RoadNetwork:
        """Join shapely `lines` where they share a vertex or nearly end on each other.

        Lines that merely cross are a bridge and the road below.

        Parameters
        ----------
        lines : numpy.ndarray
            Centrelines in metres, such as `space.projection.shapes(roads.geometry)`.
        speeds : numpy.ndarray
            Metres a second on each line.
        targets : numpy.ndarray
            Rows of (x, y) in metres. Each is moved to the nearest spot on a road.

        Examples
        --------
        >>> roads = shapely.linestrings([[(0, 0), (100, 0)], [(50, -50), (50, 50)]])
        >>> RoadNetwork.build(roads, np.full(2, 10.0), np.zeros((1, 2))).cut_off.tolist()
        [[50.0, -50.0, 50.0, 50.0]]
        """
        segments, line = segments_of(lines)
        has_length = lengths(segments) > 0
        if not has_length.any():
            raise InputError("it has no lines. Roads must be centrelines.")
        segments, line = _join_loose_ends(lines, segments[has_length], line[has_length])
        piece = _pieces(_vertices(segments))
        piece_length = np.bincount(piece, lengths(segments))
        main = np.flatnonzero(piece_length[piece] >= LEAST_PIECE * piece_length.max())
        nearest, along = nearest_on(segments[main], targets)
        on_road = _point_at(segments[main[nearest]], along)
        segments, parent = _split(segments, main[nearest], along)
        ends, reached = _vertices(segments), np.isin(piece[parent], piece[main[nearest]])
        _, corner = KDTree(segments[reached].reshape(-1, 2), balanced_tree=False).query(on_road)
        return cls(
            segments=segments[reached],
            ends=ends[reached],
            speeds=speeds[line[parent[reached]]],
            targets=ends[reached].ravel()[corner],
            cut_off=segments[~reached],
        )

    def segment_costs(self, *, in_seconds: bool) -> np.ndarray:
        return lengths(self.segments) / (self.speeds if in_seconds else 1)

    def cost_to_target(self, *, in_seconds: bool) -> np.ndarray:
        """For each vertex, the metres or seconds to the nearest target."""
        costs = self.segment_costs(in_seconds=in_seconds)
        # Of roads drawn twice the cheaper counts; a sparse matrix would add them up.
        order = np.argsort(costs)
        pairs, first = _distinct(self.ends[order])
        graph = sparse.csr_array((costs[order[first]], pairs.T), shape=(self.ends.max() + 1,) * 2)
        return dijkstra(graph, directed=False, indices=self.targets, min_only=True)

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The junctions, dead ends and targets, as vertices and as rows of (x, y)."""
        distinct, _ = _distinct(self.ends[self.ends[:, 0] != self.ends[:, 1]])
        is_node = np.bincount(distinct.ravel(), minlength=self.ends.max() + 1) != 2
        is_node[self.targets] = True
        vertices, corner = np.unique(self.ends, return_index=True)
        chosen = is_node[vertices]
        return vertices[chosen], self.segments.reshape(-1, 2)[corner[chosen]]


def lengths(segments: np.ndarray) -> np.ndarray:
    return np.hypot(*(segments[:, 2:] - segments[:, :2]).T)


def nearest_on(segments: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the nearest segment and how far along it (0 to 1) the nearest spot is."""
    layer, row = as_one_shape(segments)

    def find(chunk: slice) -> np.ndarray:
        count = chunk.stop - chunk.start
        points = build_outlines(np.tile(xy[chunk], 2), np.arange(count), count)
        return row[nearest_segments(points, count, layer)[1]]

    nearest = np.concatenate(map_chunks(find, len(xy), 50_000))
    return nearest, _along(segments[nearest], xy)


def _distinct(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of vertices once, the lower first, and the first row that has it."""
    pairs = np.sort(ends)
    _, first = np.unique(pairs @ np.array([2**32, 1]), return_index=True)
    return pairs[first], first


def _along(segments: np.ndarray, xy: np.ndarray) -> np.ndarray:
    direction = segments[:, 2:] - segments[:, :2]
    projected = ((xy - segments[:, :2]) * direction).sum(axis=1)
    return (projected / np.maximum((direction**2).sum(axis=1), 1e-300)).clip(0, 1)


def _point_at(segments: np.ndarray, along: np.ndarray) -> np.ndarray:
    return segments[:, :2] + along[:, None] * (segments[:, 2:] - segments[:, :2])


def _split(segments: np.ndarray, cut: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut some segments part of the way along. Also returns each piece's former segment."""
    parent, begin = np.append(np.arange(len(segments)), cut), np.append(np.zeros(len(segments)), at)
    order = np.lexsort((begin, parent))
    parent, begin = parent[order], begin[order]
    end = np.where(np.diff(parent, append=-1) == 0, np.roll(begin, -1), 1)
    parent, begin, end = parent[end > begin], begin[end > begin], end[end > begin]
    return np.hstack([_point_at(segments[parent], begin), _point_at(segments[parent], end)]), parent


def _vertices(segments: np.ndarray) -> np.ndarray:
    """Number the ends of the segments, the same number for ends that touch."""
    corners = segments.reshape(-1, 2)
    touching = KDTree(corners, balanced_tree=False).query_pairs(TOUCHING, output_type="ndarray")
    return _components(touching, len(corners)).reshape(-1, 2)


def _pieces(ends: np.ndarray) -> np.ndarray:
    """For each segment, the connected piece of the network that it is in."""
    return _components(ends, ends.max() + 1)[ends[:, 0]]


def _components(pairs: np.ndarray, count: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _join_loose_ends(
    lines: np.ndarray, segments: np.ndarray, line: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Link each dead end to the other lines within SNAP of it."""
    vertex = _vertices(segments).ravel()
    loose = np.flatnonzero(np.bincount(vertex)[vertex] == 1)
    xy, own_line = segments.reshape(-1, 2)[loose], line[loose // 2]
    points = shapely.points(xy)
    end, near_line = shapely.STRtree(lines).query(points, "dwithin", SNAP)
    some = np.flatnonzero(np.isin(line, near_line[near_line != own_line[end]]))
    tree = shapely.STRtree(shapely.linestrings(segments[some].reshape(-1, 2, 2)))
    end, near = tree.query(points, "dwithin", SNAP)
    is_other = own_line[end] != line[some[near]]
    end, near = end[is_other], some[near[is_other]]
    along = _along(segments[near], xy[end])
    connectors = np.hstack([xy[end], _point_at(segments[near], along)])
    pieces, parent = _split(segments, near, along)
    return np.vstack([pieces, connectors]), np.append(line[parent], own_line[end])
