"""Distances, common borders and common areas of outlines, by trees of bounding boxes."""

from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import inner, kernel
from parcelca.space.geometry.parts import segments_of

LEAF_SEGMENTS = 4
STACK_DEPTH = 256
CURVE_LEVELS = 16


class Outlines(NamedTuple):
    """Shapes as segments, each under a binary tree whose root has the shape's own number."""

    segments: np.ndarray  # x0, y0, x1, y1
    span: np.ndarray  # For each node, its first segment and one past its last.
    child: np.ndarray  # For each node, the first of its two children; 0 for a leaf.
    box: np.ndarray  # For each node, west, south, east and north.


def build_outlines(segments: np.ndarray, owner: np.ndarray, shapes: int) -> Outlines:
    """Index `segments`, which are sorted by the shape that owns them."""
    starts = np.searchsorted(owner, np.arange(shapes + 1, dtype=owner.dtype))
    segments = np.ascontiguousarray(segments, dtype=np.float64)
    return Outlines(segments, *_build_trees(segments, starts))


def outlines_of(shapes: np.ndarray) -> Outlines:
    return build_outlines(*segments_of(shapes), len(shapes))


def as_one_shape(segments: np.ndarray) -> tuple[Outlines, np.ndarray]:
    """Index loose segments as shape 0. Also returns the input row of each indexed segment."""
    x, y = (
        ((along - along.min()) * ((2**CURVE_LEVELS - 1) / (np.ptp(along) or 1))).astype(np.int64)
        for along in segments[:, :2].T
    )
    order = np.argsort(_along_hilbert_curve(x, y), kind="stable")
    return build_outlines(segments[order], np.zeros(len(order), int), 1), order


def nearest_segments(
    shapes: Outlines, count: int, layer: Outlines
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` shapes, the distance to a one-shape layer and its nearest segment."""
    pairs = np.arange(count, dtype=np.int32), np.zeros(count, np.int32)
    return outline_distances(shapes, pairs[0], layer, pairs[1], np.inf)


@kernel
def _along_hilbert_curve(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As geopandas' `hilbert_distance`, which would need a geometry for each point."""
    steps = np.empty_like(columns)
    for point in range(len(steps)):
        x, y, step = columns[point], rows[point], 0
        for level in range(CURVE_LEVELS - 1, -1, -1):
            east, north = (x >> level) & 1, (y >> level) & 1
            step = 4 * step + ((3 * east) ^ north)
            if not north:
                x, y = y ^ -east, x ^ -east
        steps[point] = step
    return steps


@kernel
def _build_trees(
    segments: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    nodes = len(starts) - 1
    span = np.empty((nodes + len(segments), 2), np.int32)
    child = np.zeros(len(span), np.int32)
    for shape in range(nodes):
        span[shape, 0], span[shape, 1] = starts[shape], starts[shape + 1]
    node = 0
    while node < nodes:
        first, last = span[node, 0], span[node, 1]
        if last - first > LEAF_SEGMENTS:
            middle = (first + last) // 2
            child[node] = nodes
            span[nodes, 0], span[nodes, 1] = first, middle
            span[nodes + 1, 0], span[nodes + 1, 1] = middle, last
            nodes += 2
        node += 1
    box = np.empty((nodes, 4))
    for node in range(nodes - 1, -1, -1):
        # A box and a segment are both two corners, so one loop bounds either kind of row.
        rows, first, last = box, child[node], child[node] + 2
        if child[node] == 0:
            rows, first, last = segments, span[node, 0], span[node, 1]
        for axis in range(2):
            low, high = np.inf, -np.inf
            for row in range(first, last):
                low = min(low, rows[row, axis], rows[row, axis + 2])
                high = max(high, rows[row, axis], rows[row, axis + 2])
            box[node, axis], box[node, axis + 2] = low, high
    return span[:nodes], child[:nodes], box


@kernel
def outline_distances(
    a: Outlines, shapes_a: np.ndarray, b: Outlines, shapes_b: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The distance between each pair of shapes, and the nearest segment of `b`.

    Beyond `limit` they are infinite and -1. A shape inside another is not at distance 0 here.
    """
    distance = np.empty(len(shapes_a))
    nearest = np.empty(len(shapes_a), np.int32)
    stack = np.empty((STACK_DEPTH, 2), np.int32)
    for pair in range(len(shapes_a)):
        stack[0, 0], stack[0, 1] = shapes_a[pair], shapes_b[pair]
        squared, nearest[pair] = descend(a, b, stack, limit * limit)
        distance[pair] = np.sqrt(squared) if nearest[pair] >= 0 else np.inf
    return distance, nearest


@inner
def descend(a: Outlines, b: Outlines, stack: np.ndarray, best: float) -> tuple[float, int]:
    """The squared distance of the nodes in `stack[0]` if below `best`, and the segment of `b`."""
    nearest, depth = -1, 1
    while depth > 0:
        depth -= 1
        i, j = stack[depth, 0], stack[depth, 1]
        gap = box_gap(a.box, i, b.box, j)
        if gap >= best:
            continue
        if a.child[i] == 0 and b.child[j] == 0:
            for t in range(b.span[j, 0], b.span[j, 1]):
                for s in range(a.span[i, 0], a.span[i, 1]):
                    squared = _segment_gap(a.segments, s, b.segments, t, gap == 0)
                    if squared < best:
                        best, nearest = squared, t
            continue
        if b.child[j] == 0 or (a.child[i] != 0 and _girth(a.box, i) > _girth(b.box, j)):
            i, next_i, next_j = a.child[i], a.child[i] + 1, j
        else:
            j, next_i, next_j = b.child[j], i, b.child[j] + 1
        # The nearer pair goes on top: what it finds often rules out the other.
        swap = box_gap(a.box, i, b.box, j) < box_gap(a.box, next_i, b.box, next_j)
        stack[depth + swap, 0], stack[depth + swap, 1] = i, j
        stack[depth + 1 - swap, 0], stack[depth + 1 - swap, 1] = next_i, next_j
        depth += 2
    return best, nearest


@inner
def _girth(box: np.ndarray, node: int) -> float:
    return box[node, 2] - box[node, 0] + box[node, 3] - box[node, 1]


@inner
def box_gap(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """The squared distance between two boxes."""
    dx = max(a[i, 0] - b[j, 2], b[j, 0] - a[i, 2], 0.0)
    dy = max(a[i, 1] - b[j, 3], b[j, 1] - a[i, 3], 0.0)
    return dx * dx + dy * dy


@inner
def _segment_gap(a: np.ndarray, s: int, b: np.ndarray, t: int, may_cross: bool) -> float:
    """Squared distance from each segment's start to the other; their ends start other segments."""
    ax, ay = a[s, 2] - a[s, 0], a[s, 3] - a[s, 1]
    bx, by = b[t, 2] - b[t, 0], b[t, 3] - b[t, 1]
    x, y = b[t, 0] - a[s, 0], b[t, 1] - a[s, 1]
    if may_cross:
        turn = ax * by - ay * bx
        # Collinear segments have a turn of rounding noise, and touch at an end if at all.
        is_angled = abs(turn) > 1e-9 * abs(ax * bx + ay * by)
        if is_angled and 0 < (x * by - y * bx) / turn < 1 and 0 < (x * ay - y * ax) / turn < 1:
            return 0.0
    return min(_point_gap(x, y, ax, ay), _point_gap(-x, -y, bx, by))


@inner
def _point_gap(x: float, y: float, dx: float, dy: float) -> float:
    """Squared distance from (x, y) to the segment from the origin to (dx, dy)."""
    along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
    return (x - along * dx) ** 2 + (y - along * dy) ** 2


@kernel
def shared_lengths(
    outlines: Outlines, cell: np.ndarray, other: np.ndarray, gap: float
) -> np.ndarray:
    """For pairs of shapes, the metres over which their outlines are within `gap` of each other."""
    length, stack = np.zeros(len(cell)), np.empty((STACK_DEPTH, 2), np.int32)
    for pair in range(len(cell)):
        stack[0, 0], stack[0, 1] = min(cell[pair], other[pair]), max(cell[pair], other[pair])
        length[pair] = _length_below(outlines, stack, gap)
    return length


@inner
def _length_below(outlines: Outlines, stack: np.ndarray, gap: float) -> float:
    """Descend the trees of the two nodes in `stack[0]`, wherever their boxes touch."""
    span, child, length, depth = outlines.span, outlines.child, 0.0, 1
    while depth > 0:
        depth -= 1
        i, j = stack[depth, 0], stack[depth, 1]
        if box_gap(outlines.box, i, outlines.box, j) > gap**2:
            continue
        if span[i, 1] - span[i, 0] < span[j, 1] - span[j, 0]:
            i, j = j, i
        if child[i] > 0:
            stack[depth, 0], stack[depth, 1] = child[i], j
            stack[depth + 1, 0], stack[depth + 1, 1] = child[i] + 1, j
            depth += 2
            continue
        for s in range(span[i, 0], span[i, 1]):
            for t in range(span[j, 0], span[j, 1]):
                length += _length_alongside(outlines.segments, s, t, gap)
    return length


@inner
def _length_alongside(segments: np.ndarray, s: int, t: int, gap: float) -> float:
    """The stretch of s that t faces, if t touches it all the way."""
    dx, dy = segments[s, 2] - segments[s, 0], segments[s, 3] - segments[s, 1]
    x0, y0 = segments[t, 0] - segments[s, 0], segments[t, 1] - segments[s, 1]
    x1, y1 = segments[t, 2] - segments[s, 0], segments[t, 3] - segments[s, 1]
    # Both measures are in units of the length of s, which saves a root for most pairs.
    along0, along1, squared = x0 * dx + y0 * dy, x1 * dx + y1 * dy, dx * dx + dy * dy
    first, last = max(min(along0, along1), 0.0), min(max(along0, along1), squared)
    if last <= first:
        return 0.0
    aside0, aside1 = x0 * dy - y0 * dx, x1 * dy - y1 * dx
    slope, size = (aside1 - aside0) / (along1 - along0), np.sqrt(squared)
    widest = max(abs(aside0 + slope * (first - along0)), abs(aside0 + slope * (last - along0)))
    return (last - first) / size if widest <= gap * size else 0.0


@kernel
def shared_areas(outlines: Outlines, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For pairs of polygons, the area that both cover.

    A polygon is the signed sum of the strips below its segments. So the area that two share is a
    signed sum over pairs of segments, which needs no crossing to be found.
    """
    box, area, stack = outlines.box, np.zeros(len(one)), np.empty((STACK_DEPTH, 2), np.int32)
    for pair in range(len(one)):
        a, b = one[pair], other[pair]
        # Looking north from the more northerly of the two meets fewer segments.
        is_northerly = box[a, 1] + box[a, 3] > box[b, 1] + box[b, 3]
        stack[0, 0], stack[0, 1] = (a, b) if is_northerly else (b, a)
        area[pair] = _area_of_strips(outlines, stack)
    return area


@inner
def _area_of_strips(outlines: Outlines, stack: np.ndarray) -> float:
    """Descend the trees of the two nodes in `stack[0]`, wherever the second is above the first."""
    span, child, box, area, depth = outlines.span, outlines.child, outlines.box, 0.0, 1
    while depth > 0:
        depth -= 1
        i, j = stack[depth, 0], stack[depth, 1]
        if box[j, 0] >= box[i, 2] or box[j, 2] <= box[i, 0] or box[j, 3] <= box[i, 1]:
            continue
        if child[j] > 0 and (child[i] == 0 or box[j, 2] - box[j, 0] > box[i, 2] - box[i, 0]):
            stack[depth, 1], stack[depth + 1, 0], stack[depth + 1, 1] = child[j], i, child[j] + 1
            depth += 2
        elif child[i] > 0:
            stack[depth, 0], stack[depth + 1, 0], stack[depth + 1, 1] = child[i], child[i] + 1, j
            depth += 2
        else:
            for s in range(span[i, 0], span[i, 1]):
                for t in range(span[j, 0], span[j, 1]):
                    area -= _area_above(outlines.segments, s, t)
    return area


@inner
def _area_above(segments: np.ndarray, s: int, t: int) -> float:
    """From s up to t; negative if they run in opposite directions of x."""
    west = max(min(segments[s, 0], segments[s, 2]), min(segments[t, 0], segments[t, 2]))
    east = min(max(segments[s, 0], segments[s, 2]), max(segments[t, 0], segments[t, 2]))
    if east <= west:
        return 0.0
    a = _y_at(segments, t, west) - _y_at(segments, s, west)
    b = _y_at(segments, t, east) - _y_at(segments, s, east)
    height = max(a + b, 0.0) if a * b >= 0 else max(a, b) ** 2 / abs(a - b)
    is_same_way = (segments[s, 2] > segments[s, 0]) == (segments[t, 2] > segments[t, 0])
    return (east - west) * (height if is_same_way else -height) / 2


@inner
def _y_at(segments: np.ndarray, s: int, x: float) -> float:
    along = (x - segments[s, 0]) / (segments[s, 2] - segments[s, 0])
    return segments[s, 1] + along * (segments[s, 3] - segments[s, 1])
