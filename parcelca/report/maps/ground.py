"""Where the cells lie on a page: as outlines, or as the pixels of an image.

Coordinates are metres to the right of and below the map's top left corner.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import Transformer

from parcelca.io.inputs import Inputs
from parcelca.space.cellspace import CellSpace
from parcelca.space.geometry.coverage import pixel_coverage
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.raster import in_pixels

MOST_OUTLINES = 250_000
MOST_PIXELS = 4_000_000
MOST_ROAD_SEGMENTS = 300_000
CELLS_AT_ONCE = 1_000_000
PARCELS_AT_ONCE = 50_000

ToPage = Callable[[np.ndarray], np.ndarray]
"""Takes rows of (x, y) from the space's plane onto the page."""


class Outlines(NamedTuple):
    """Closed rings. Holes run the other way round."""

    xy: np.ndarray
    ring_sizes: np.ndarray
    ring_cells: np.ndarray


class Pixels(NamedTuple):
    filled: np.ndarray
    """[row, column]: whether the pixel shows a cell."""
    rows: range | None = None
    columns: range | None = None
    """Those of the input's grid that the image has."""


@dataclass(frozen=True)
class Ground:
    shapes: Outlines | Pixels
    cells: np.ndarray
    """The cell of each outline, or of each filled pixel."""
    size: tuple[float, float]
    roads: np.ndarray
    """Rows of x0, y0, x1, y1."""
    north: float | None
    """Degrees clockwise from the top of the page; None if the CRS is not tied to the Earth."""
    coarsened: str
    """A sentence on what the map leaves out; empty if it shows every cell."""


def ground_of(inputs: Inputs, detail: float = 1) -> Ground:
    """An image has at most `detail` times the usual number of pixels."""
    space, most_pixels = inputs.space, round(detail * MOST_PIXELS)
    shapes: Outlines | Pixels
    if isinstance(space, GridSpace):
        shapes, cells, size, to_page, coarsened = _of_grid(space, most_pixels)
    else:
        assert isinstance(space, ParcelSpace)
        shapes, cells, size, to_page, coarsened = _of_parcels(space, most_pixels)
    roads = to_page(_road_segments(inputs).reshape(-1, 2)).reshape(-1, 4)
    return Ground(shapes, cells, size, roads, _north(space, to_page), coarsened)


Laid = tuple[Outlines | Pixels, np.ndarray, tuple[float, float], ToPage, str]


def _of_grid(space: GridSpace, most_pixels: int) -> Laid:
    stride = math.ceil(math.sqrt(math.prod(space.shape) / most_pixels))
    rows, columns = (range(0, length, stride) for length in space.shape)
    image = np.full((len(rows), len(columns)), -1, np.int32)
    for first in range(0, space.size, CELLS_AT_ONCE):
        row, column = np.divmod(space.pixels[first : first + CELLS_AT_ONCE], space.shape[1])
        kept = np.flatnonzero((row % stride == 0) & (column % stride == 0))
        image[row[kept] // stride, column[kept] // stride] = first + kept
    pixel = np.array([space.cell_width, space.cell_height])
    width, height = pixel * stride * image.shape[::-1]
    is_upside_down = space.transform.e > 0
    if is_upside_down:
        image, rows = image[::-1], rows[::-1]

    def to_page(xy: np.ndarray) -> np.ndarray:
        points = space.projection.layer(shapely.points(xy))
        on_grid = in_pixels(points, space.transform, space.projection.crs)
        x, y = (shapely.get_coordinates(on_grid) * pixel).T
        return np.column_stack([x, height - y if is_upside_down else y])

    coarsened = f"The map shows one cell of every {stride} by {stride}." * (stride > 1)
    return Pixels(image >= 0, rows, columns), image[image >= 0], (width, height), to_page, coarsened


def _of_parcels(space: ParcelSpace, most_pixels: int) -> Laid:
    west, south, east, north = shapely.total_bounds(space.polygons)
    width, height = east - west, north - south

    def to_page(xy: np.ndarray) -> np.ndarray:
        return (xy - (west, north)) * (1, -1)

    if space.size <= MOST_OUTLINES:
        outlines = _outlines(space.polygons, to_page, max(width, height) / 100_000)
        return outlines, np.arange(space.size), (width, height), to_page, ""
    metres = math.sqrt(width * height / most_pixels)
    shape = math.ceil(height / metres), math.ceil(width / metres)
    image = _largest_in_each_pixel(space.polygons, lambda xy: to_page(xy) / metres, shape)
    coarsened = f"The map is an image, with the largest parcel in each square of {metres:.3g} m."
    size = shape[1] * metres, shape[0] * metres
    return Pixels(image >= 0), image[image >= 0], size, to_page, coarsened


def _outlines(polygons: np.ndarray, to_page: ToPage, tolerance: float) -> Outlines:
    simple = shapely.simplify(polygons, tolerance, preserve_topology=False)
    simple = shapely.orient_polygons(np.where(shapely.is_empty(simple), polygons, simple))
    parts, cell = shapely.get_parts(simple, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    xy = to_page(shapely.get_coordinates(rings))
    return Outlines(xy, shapely.get_num_coordinates(rings), cell[part])


def _largest_in_each_pixel(
    polygons: np.ndarray, to_pixels: ToPage, shape: tuple[int, int]
) -> np.ndarray:
    # The share stands in the high bits and the cell in the low ones, so one maximum finds both.
    best = np.full(math.prod(shape), -1, np.int64)
    for first in range(0, len(polygons), PARCELS_AT_ONCE):
        placed = shapely.transform(polygons[first : first + PARCELS_AT_ONCE], to_pixels)
        for cell, pixel, share in pixel_coverage(placed, shape):
            np.maximum.at(best, pixel, (share * 2**20).astype(np.int64) << 32 | (first + cell))
    return best.astype(np.int32).reshape(shape)


def _road_segments(inputs: Inputs) -> np.ndarray:
    """Of a very large network, the fastest roads."""
    network = inputs.conditions.roads
    if network is None:
        return np.zeros((0, 4))
    fastest = np.sort(np.argsort(-network.speeds, kind="stable")[:MOST_ROAD_SEGMENTS])
    return np.vstack([network.segments[fastest], network.cut_off])[:MOST_ROAD_SEGMENTS]


def _north(space: CellSpace, to_page: ToPage) -> float | None:
    projection = space.projection
    if projection.crs.geodetic_crs is None:
        return None
    to_degrees = Transformer.from_crs(projection.crs, "EPSG:4326", always_xy=True)
    lon, lat = to_degrees.transform(*(space.bounds[:2] + space.bounds[2:]) / 2)
    x, y = to_degrees.transform([lon, lon], [lat - 0.001, lat], direction="INVERSE")
    right, down = np.diff(to_page(projection.points(np.array(x), np.array(y))), axis=0)[0]
    return math.degrees(math.atan2(right, -down))
