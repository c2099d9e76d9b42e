"""The exact share of each pixel that a polygon covers."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from parcelca.runtime.compiled import inner, kernel
from parcelca.space.geometry.parts import segments_of, split_by

PIXELS_PER_BATCH = 4_000_000
# Below this share of a pixel or of the polygon, an overlap is rounding noise on a common border.
NOISE = 1e-7


def pixel_coverage(
    polygons: np.ndarray, shape: tuple[int, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield batches of (polygon, flat pixel, covered share), for polygons in pixel coordinates."""
    rows, columns = shape
    bounds = np.nan_to_num(shapely.bounds(polygons), posinf=0, neginf=0)
    windows = np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])])
    windows = windows.clip(0, [columns, rows, columns, rows]).astype(np.int64)
    sizes = (windows[:, 2:] - windows[:, :2]).prod(axis=1)
    inside = np.flatnonzero(sizes)
    batch = np.cumsum(sizes[inside]) // PIXELS_PER_BATCH
    for members in split_by(inside, batch) or [inside]:
        segments, owner = segments_of(polygons[members])
        starts = np.searchsorted(owner, np.arange(len(members) + 1))
        least = NOISE * np.minimum(shapely.area(polygons[members]), 1)
        capacity = int(sizes[members].sum())
        polygon, pixel, share = _cover(segments, starts, windows[members], least, columns, capacity)
        yield members[polygon], pixel, share


@kernel
def _cover(
    segments: np.ndarray,
    starts: np.ndarray,
    windows: np.ndarray,
    least: np.ndarray,
    columns: int,
    capacity: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    polygon, pixel = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    share, found = np.empty(capacity), 0
    for p in range(len(windows)):
        left, top = windows[p, 0], windows[p, 1]
        steps = np.zeros((windows[p, 3] - top, windows[p, 2] - left + 1))
        for s in range(starts[p], starts[p + 1]):
            x0, y0, x1, y1 = segments[s, 0], segments[s, 1], segments[s, 2], segments[s, 3]
            _add_edge(steps, x0 - left, y0 - top, x1 - left, y1 - top)
        for row in range(steps.shape[0]):
            covered = 0.0
            for column in range(steps.shape[1] - 1):
                covered += steps[row, column]
                if covered > least[p]:
                    polygon[found], share[found] = p, covered
                    pixel[found] = (top + row) * columns + left + column
                    found += 1
    return polygon[:found], pixel[:found], share[:found]


@inner
def _add_edge(steps: np.ndarray, x0: float, y0: float, x1: float, y1: float) -> None:
    """Add the signed area to the right of an edge, as steps to be summed along each row."""
    if y0 == y1:
        return
    slope, sign = (x1 - x0) / (y1 - y0), 1.0 if y1 < y0 else -1.0
    low, high = min(y0, y1), max(y0, y1)
    for row in range(max(math.floor(low), 0), min(math.ceil(high), steps.shape[0])):
        ya, yb = max(low, row), min(high, row + 1)
        xa, xb = x0 + (ya - y0) * slope, x0 + (yb - y0) * slope
        west, east = min(xa, xb), max(xa, xb)
        last = min(max(math.floor(east), -1), steps.shape[1] - 2)
        for column in range(max(math.floor(west), -1), last + 1):
            # Column -1 stands for everything left of the window.
            a, b = west if column < 0 else max(west, column), min(east, column + 1)
            height = sign * (yb - ya) * ((b - a) / (east - west) if east > west else 1.0)
            left_part = 1.0 if column < 0 else (a + b) / 2 - column
            steps[row, max(column, 0)] += height * (1 - left_part)
            steps[row, column + 1] += height * left_part
