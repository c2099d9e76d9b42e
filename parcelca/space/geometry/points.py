"""Finding the polygons that hold some points, without making a geometry of each point."""

import numpy as np

from parcelca.runtime.compiled import inner, kernel
from parcelca.space.geometry.outlines import STACK_DEPTH, Outlines


def polygons_holding(
    xy: np.ndarray, polygons: Outlines, boxes: Outlines, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a point and a polygon that it lies in or on.

    `boxes` and `order` are what `as_one_shape` makes of the polygons' bounding boxes.
    """
    xy, found = np.ascontiguousarray(xy, float), np.empty((2 * len(xy), 2), np.int64)
    while (count := _list_pairs(found, xy, polygons, boxes, order)) > len(found):
        found = np.empty((count, 2), np.int64)
    return found[:count, 0], found[:count, 1]


@kernel
def _list_pairs(
    found: np.ndarray, xy: np.ndarray, polygons: Outlines, boxes: Outlines, order: np.ndarray
) -> int:
    """Returns the number of pairs, even if `found` has no room for all."""
    nodes, below = np.empty(STACK_DEPTH, np.int32), np.empty(STACK_DEPTH, np.int32)
    return _descend(found, xy, polygons, boxes, order, nodes, below)


@inner
def _descend(
    found: np.ndarray,
    xy: np.ndarray,
    polygons: Outlines,
    boxes: Outlines,
    order: np.ndarray,
    nodes: np.ndarray,
    below: np.ndarray,
) -> int:
    count = 0
    for point in range(len(xy)):
        x, y, nodes[0], depth = xy[point, 0], xy[point, 1], 0, 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not _is_in_box(x, y, boxes.box, node):
                continue
            if boxes.child[node] > 0:
                nodes[depth], nodes[depth + 1] = boxes.child[node], boxes.child[node] + 1
                depth += 2
                continue
            for row in range(boxes.span[node, 0], boxes.span[node, 1]):
                below[0] = order[row]
                if _is_in_box(x, y, boxes.segments, row) and _holds(polygons, below, x, y):
                    if count < len(found):
                        found[count, 0], found[count, 1] = point, order[row]
                    count += 1
    return count


@inner
def _is_in_box(x: float, y: float, box: np.ndarray, row: int) -> bool:
    return bool(box[row, 0] <= x <= box[row, 2] and box[row, 1] <= y <= box[row, 3])


@inner
def _holds(polygons: Outlines, nodes: np.ndarray, x: float, y: float) -> bool:
    """A ray to the east crosses the outline under `nodes[0]` an odd number of times."""
    box, segments, is_inside, depth = polygons.box, polygons.segments, False, 1
    while depth > 0:
        depth -= 1
        node = nodes[depth]
        if box[node, 2] < x or y < box[node, 1] or box[node, 3] < y:
            continue
        if polygons.child[node] > 0:
            nodes[depth], nodes[depth + 1] = polygons.child[node], polygons.child[node] + 1
            depth += 2
            continue
        for s in range(polygons.span[node, 0], polygons.span[node, 1]):
            x0, y0 = segments[s, 0] - x, segments[s, 1] - y
            x1, y1 = segments[s, 2] - x, segments[s, 3] - y
            turn = x0 * y1 - y0 * x1
            if turn == 0 and x0 * x1 + y0 * y1 <= 0:
                return True
            if (y0 > 0) != (y1 > 0) and (turn > 0) == (y1 > 0):
                is_inside = not is_inside
    return is_inside
