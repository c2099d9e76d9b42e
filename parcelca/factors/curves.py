"""Neighbourhood effect curves: vNI and vEF (Barreira-González and others 2019).

Buffers are measured on a lattice of points around each cell, dense beside it and sparser farther
out. A point stands for the rectangle around it, and counts for the neighbour in which it lies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parcelca.factors.composition import with_neighbours
from parcelca.runtime.compiled import inner, kernel
from parcelca.runtime.threads import map_chunks
from parcelca.space.geometry.outlines import STACK_DEPTH, Outlines, build_outlines
from parcelca.space.neighbourhood import Adjacency, Neighbourhood, links, neighbour, reach

DISTANCES = (25, 50, 75, 100, 125, 150, 175, 200, 250, 300, 350, 400, 450, 500)
LEAST_ENRICHMENT = 0.01
MOST_REFERENCE_CELLS = 500
NARROWEST_BUFFER = 25.0
"""Metres. Distance 0 stands for the touching neighbours, each with its part in this buffer."""
CELLS_AT_UNIT_SPACING = 6_000
"""For so many cells, points would be as far apart as they are from the cell. Fewer get more."""
_TURN = np.exp(0.4j)


def distances_to_measure(neighbourhood: Neighbourhood) -> list[float]:
    """Metres from 0 up to the first that holds the whole neighbourhood."""
    distances = [0.0]
    while distances[-1] < neighbourhood.max_distance:
        later = (distance for distance in DISTANCES if distance > distances[-1])
        distances.append(float(next(later, round(distances[-1] * 1.25))))
    return distances


def neighbourhood_index(
    neighbourhood: Neighbourhood,
    references: np.ndarray,
    land_use: np.ndarray,
    visible: np.ndarray,
    distances: Sequence[float],
) -> np.ndarray:
    """vNI[distance, l]: class l's mean share of the buffers of that width around the references.

    A neighbour counts with its part inside the buffer. References with no neighbour so near are
    left out; where all are, the value is NaN.
    """
    count = min(len(references), MOST_REFERENCE_CELLS)
    sample = references[np.linspace(0, len(references), count, endpoint=False, dtype=int)]
    within = _areas_in_buffers(neighbourhood, sample, land_use, len(visible), distances)
    within[:, :, ~visible] = 0
    total = within.sum(axis=2, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.nansum(within / total, axis=0) / (total > 0).sum(axis=0)


def enrichment_factor(index: np.ndarray, class_areas: np.ndarray) -> np.ndarray:
    """vEF: a class's share nearby over its share of the study area; 1 if it has no land at all."""
    share = (class_areas / class_areas.sum()).astype(index.dtype)
    return np.divide(index, share, out=np.ones_like(index), where=share > 0)


def log_enrichment_factor(index: np.ndarray, class_areas: np.ndarray) -> np.ndarray:
    """ln vEF, with a floor where a class is absent nearby."""
    return np.log(np.maximum(enrichment_factor(index, class_areas), LEAST_ENRICHMENT))


def effect_by_metre(distances: Sequence[float], curve: np.ndarray, farthest: float) -> np.ndarray:
    """A curve at each whole metre up to `farthest`: straight between its points, level beyond.

    >>> effect_by_metre([1, 3], np.array([1.0, 0.0]), 4).tolist()
    [1.0, 1.0, 0.5, 0.0, 0.0]
    """
    metres, known = np.arange(np.ceil(farthest) + 1), ~np.isnan(curve)
    if not known.any():
        return np.zeros(len(metres))
    return np.interp(metres, np.asarray(distances)[known], curve[known])


class _Cells(NamedTuple):
    adjacency: Adjacency
    land_use: np.ndarray
    shape: np.ndarray  # For each cell, its number in `outlines`.
    outlines: Outlines


class _Buffers(NamedTuple):
    width: np.ndarray  # Metres from the cell's edge.
    reach: np.ndarray  # For each, the distance of the farthest neighbour that counts.
    spacing: float  # Between points, as a share of their distance from the cell.


class _Lattice(NamedTuple):
    """The points around one cell: their columns and rows, and the metres that each stands for."""

    x: np.ndarray
    dx: np.ndarray
    y: np.ndarray
    dy: np.ndarray
    squared: np.ndarray  # [row, column]: the squared distance to the cell.
    crossings: np.ndarray  # For each column, whether an outline crosses the row just before it.
    stack: np.ndarray  # For descending a tree of segments.


def _areas_in_buffers(
    neighbourhood: Neighbourhood,
    cells: np.ndarray,
    land_use: np.ndarray,
    classes: int,
    distances: Sequence[float],
) -> np.ndarray:
    """[cell, distance, class]: square metres of neighbours within each rising distance."""
    found = np.zeros((len(cells), len(distances), classes))
    if not len(cells):
        return found
    cells = cells.astype(np.int32)
    is_needed = np.zeros(len(land_use), bool)
    is_needed[cells] = True
    is_needed = with_neighbours(neighbourhood.adjacency, is_needed)
    segments, owner = neighbourhood.space.segments(np.flatnonzero(is_needed))
    # Turned, since a lot line that runs along a row of points would have all of them on one side.
    turned = (segments.view(complex) * _TURN).view(float)
    outlines = build_outlines(turned, owner, int(is_needed.sum()))
    town = _Cells(neighbourhood.adjacency, land_use, is_needed.cumsum(dtype=np.int32) - 1, outlines)
    buffers = _Buffers(
        np.array([distance or NARROWEST_BUFFER for distance in distances], float),
        np.array([reach(distance) for distance in distances], np.float32),
        max(len(cells) / CELLS_AT_UNIT_SPACING, 0.02**2) ** 0.5,
    )
    map_chunks(lambda part: _add_areas(cells[part], town, buffers, found[part]), len(cells), 50)
    return found.cumsum(axis=1)


@kernel
def _add_areas(cells: np.ndarray, town: _Cells, buffers: _Buffers, found: np.ndarray) -> None:
    outlines, stack = town.outlines, np.empty(STACK_DEPTH, np.int32)
    for number, cell in enumerate(cells):
        west, south, east, north = outlines.box[town.shape[cell]]
        x, dx = _lattice_axis(west, east, buffers.width.max(), buffers.spacing)
        y, dy = _lattice_axis(south, north, buffers.width.max(), buffers.spacing)
        first, end = outlines.span[town.shape[cell]]
        squared = _squared_distances(outlines.segments[first:end], x, y)
        lattice = _Lattice(x, dx, y, dy, squared, np.zeros(len(x) + 1, np.bool_), stack)
        _add_points(cell, town, buffers, lattice, found[number])


@kernel
def _squared_distances(segments: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[row, column]: to the nearest segment. Whole rows at once are faster than a tree."""
    squared = np.full((len(y), len(x)), np.inf)
    for x0, y0, x1, y1 in segments:
        dx, dy = x1 - x0, y1 - y0
        scale = 1 / (dx * dx + dy * dy + 1e-300)
        for row in range(len(y)):
            north = y[row] - y0
            for column in range(len(x)):
                east = x[column] - x0
                along = min(max((east * dx + north * dy) * scale, 0.0), 1.0)
                gap = (east - along * dx) ** 2 + (north - along * dy) ** 2
                squared[row, column] = min(squared[row, column], gap)
    return squared


@kernel
def _lattice_axis(
    low: float, high: float, widest: float, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Positions across a cell's extent and `widest` beyond, and the metres that each stands for."""
    beyond = [0.0]
    while beyond[-1] < widest:
        beyond.append(beyond[-1] + spacing * max(beyond[-1], NARROWEST_BUFFER))
    steps = int(min((high - low) / NARROWEST_BUFFER, 20) / spacing) + 1
    outer = np.array(beyond[1:])
    edges = np.concatenate((low - outer[::-1], np.linspace(low, high, steps + 1), high + outer))
    # Rounded to a power of two, so that sums of areas are the same in any order.
    return (edges[:-1] + edges[1:]) / 2, np.rint((edges[1:] - edges[:-1]) * 1024) / 1024


@inner
def _add_points(
    cell: int, town: _Cells, buffers: _Buffers, lattice: _Lattice, areas: np.ndarray
) -> None:
    """Each point goes to the narrowest buffer that holds it."""
    outlines, width = town.outlines, buffers.width
    for link in links(town.adjacency, cell):
        other = neighbour(town.adjacency, cell, link)
        if other < 0:
            continue
        shape, k = town.shape[other], town.land_use[other]
        narrowest = np.searchsorted(buffers.reach, town.adjacency.distance[link])
        south, north = outlines.box[shape, 1], outlines.box[shape, 3]
        for row in range(np.searchsorted(lattice.y, south), np.searchsorted(lattice.y, north)):
            is_inside = False
            for column in _mark_crossings(outlines, shape, lattice, lattice.y[row]):
                is_inside, lattice.crossings[column] = is_inside != lattice.crossings[column], False
                if not is_inside:
                    continue
                squared, b = lattice.squared[row, column], narrowest
                while b < len(width) and squared >= width[b] ** 2:
                    b += 1
                if b < len(width):
                    areas[b, k] += lattice.dx[column] * lattice.dy[row]


@inner
def _mark_crossings(outlines: Outlines, shape: int, lattice: _Lattice, y: float) -> range:
    """Mark where a row enters or leaves a shape. Returns the columns from first mark to last."""
    first, last = len(lattice.x), -1
    lattice.stack[0], depth = shape, 1
    while depth > 0:
        depth -= 1
        node = lattice.stack[depth]
        if not outlines.box[node, 1] <= y <= outlines.box[node, 3]:
            continue
        if outlines.child[node] > 0:
            lattice.stack[depth] = outlines.child[node]
            lattice.stack[depth + 1] = outlines.child[node] + 1
            depth += 2
            continue
        for s in range(outlines.span[node, 0], outlines.span[node, 1]):
            y0, y1 = outlines.segments[s, 1], outlines.segments[s, 3]
            if (y0 > y) != (y1 > y):
                x0, x1 = outlines.segments[s, 0], outlines.segments[s, 2]
                column = np.searchsorted(lattice.x, x0 + (y - y0) / (y1 - y0) * (x1 - x0))
                lattice.crossings[column] = not lattice.crossings[column]
                first, last = min(first, column), max(last, column)
    return range(first, last + 1)
