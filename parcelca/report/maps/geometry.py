"""Where the cells lie on a page: as outlines, or as the pixels of an image.

Coordinates are metres to the right of and below the map's top left corner.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS, Transformer
from rasterio.transform import Affine

from parcelca.config.schema import StudyFile
from parcelca.factors.roads import RoadNetwork
from parcelca.io.inputs import Inputs
from parcelca.report.maps.landmarks import Labels, aerial_on_page, lay_out_labels, segments_of
from parcelca.settings import is_same
from parcelca.space.cellspace import CellSpace
from parcelca.space.geometry.coverage import pixel_coverage
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.projection import Projection
from parcelca.space.raster import applied, in_pixels

MOST_OUTLINES = 250_000
MOST_PIXELS = 4_000_000
MOST_ROAD_SEGMENTS = 300_000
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
    on_grid: list[tuple[int, int]] | None = None
    """The first row of the input's grid that the image has, and the step; then the columns'."""


class PageFrame(NamedTuple):
    """The way between the page and the ground."""

    transform: Affine
    """From the page to `crs`."""
    crs: CRS
    size: tuple[float, float]
    projection: Projection

    def to_page(self, layer: gpd.GeoSeries) -> np.ndarray:
        """The geometries of a layer in any CRS, on the page."""
        return in_pixels(layer, self.transform, self.crs, self.size[::-1])

    def from_page(self, shapes: Any) -> gpd.GeoSeries:
        """Geometries on the page, as a layer in the CRS of the cells."""
        placed = shapely.transform(shapes, lambda xy: np.c_[applied(self.transform, *xy.T)])
        return gpd.GeoSeries(placed, crs=self.crs).to_crs(self.projection.crs)


@dataclass(frozen=True)
class MapGeometry:
    shapes: Outlines | Pixels
    cells: np.ndarray
    """The cell of each outline, or of each filled pixel."""
    size: tuple[float, float]
    coarsened: str
    """A sentence on what the map leaves out; empty if it shows every cell."""
    frame: PageFrame
    roads: np.ndarray
    """Rows of x0, y0, x1, y1."""
    north: float | None
    """Degrees clockwise from the top of the page; None if the CRS is not tied to the Earth."""
    labels: Labels
    aerial: np.ndarray | None
    """[row, column, colour], over the whole page."""
    network: RoadNetwork | None
    """That of the study which it was laid out for."""


Bearings = tuple[PageFrame, np.ndarray, float | None, Labels, np.ndarray | None, RoadNetwork | None]
"""The last fields of a `MapGeometry`."""


def lay_out(inputs: Inputs, detail: float = 1, space: CellSpace | None = None) -> MapGeometry:
    """The study's cells, or `space`. An image has up to `detail` times the usual pixels."""
    space, most_pixels = space or inputs.space, round(detail * MOST_PIXELS)
    if isinstance(space, GridSpace):
        return _of_grid(space, inputs, most_pixels)
    assert isinstance(space, ParcelSpace)
    return _of_parcels(space, inputs, most_pixels)


def _of_grid(space: GridSpace, inputs: Inputs, most_pixels: int) -> MapGeometry:
    stride = math.ceil(math.sqrt(math.prod(space.shape) / most_pixels))
    image = space.to_map(np.arange(space.size, dtype=np.int32)).values[::stride, ::stride]
    pixel = np.array([space.cell_width, space.cell_height])
    size = pixel * stride * image.shape[::-1]
    # East is to the right, and the map is never a mirror image.
    is_from_east = space.transform.a < 0
    flips = is_from_east, (space.transform.determinant > 0) != is_from_east
    across, down = (-1 if flip else 1 for flip in flips)
    image = np.ma.filled(image, -1)[::down, ::across]
    rows, columns = (range(0, length, stride) for length in space.shape)
    on_grid = [(axis.start, axis.step) for axis in (rows[::down], columns[::across])]

    x, y = applied(space.transform, *np.where(flips, size / pixel, 0))
    (a, b), (d, e) = np.reshape(space.transform, (3, 3))[:2, :2] * (across, down) / pixel
    frame = PageFrame(Affine(a, b, x, d, e, y), space.projection.crs, tuple(size), space.projection)

    def to_page(xy: np.ndarray) -> np.ndarray:
        return shapely.get_coordinates(frame.to_page(space.projection.layer(shapely.points(xy))))

    coarsened = f"The map shows one cell of every {stride} by {stride}." if stride > 1 else ""
    shapes, cells = Pixels(image >= 0, on_grid), image[image >= 0]
    return MapGeometry(
        shapes, cells, tuple(size), coarsened, *_bearings(space, inputs, frame, to_page)
    )


def _of_parcels(space: ParcelSpace, inputs: Inputs, most_pixels: int) -> MapGeometry:
    west, south, east, north = shapely.total_bounds(space.polygons)
    width, height = east - west, north - south

    def to_page(xy: np.ndarray) -> np.ndarray:
        return (xy - (west, north)) * (1, -1)

    def bearings(size: tuple[float, float]) -> Bearings:
        unit = 1 / space.projection.metres_per_unit
        transform = Affine(unit, 0, west * unit, 0, -unit, north * unit)
        frame = PageFrame(transform, space.projection.plane, size, space.projection)
        return _bearings(space, inputs, frame, to_page)

    size = width, height
    if space.size <= MOST_OUTLINES:
        outlines = outlines_of(space.polygons, to_page, max(width, height) / 100_000)
        return MapGeometry(outlines, np.arange(space.size), size, "", *bearings(size))
    metres = math.sqrt(width * height / most_pixels)
    shape = math.ceil(height / metres), math.ceil(width / metres)
    image = _largest_in_each_pixel(space.polygons, lambda xy: to_page(xy) / metres, shape)
    coarsened = f"The map is an image, with the largest parcel in each square of {metres:.3g} m."
    size = shape[1] * metres, shape[0] * metres
    return MapGeometry(Pixels(image >= 0), image[image >= 0], size, coarsened, *bearings(size))


def outlines_of(polygons: np.ndarray, to_page: ToPage, tolerance: float) -> Outlines:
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


def _bearings(space: CellSpace, inputs: Inputs, frame: PageFrame, to_page: ToPage) -> Bearings:
    """The roads are the basemap's streets and the network, or the fastest of a very large one."""
    basemap, network = inputs.basemap, inputs.conditions.roads
    roads = segments_of(basemap.streets.shapes)[0]
    if network and not _are_streets_the_roads(inputs.study):
        fastest = np.sort(np.argsort(-network.speeds, kind="stable")[:MOST_ROAD_SEGMENTS])
        roads = np.vstack([network.segments[fastest], network.cut_off, roads])
    if len(roads):
        roads = to_page(roads[:MOST_ROAD_SEGMENTS].reshape(-1, 2)).reshape(-1, 4)
    aerial = aerial_on_page(basemap.aerial, *frame[:3]) if basemap.aerial else None
    labels = lay_out_labels(basemap, to_page, frame.size)
    return frame, roads, _north(space, to_page), labels, aerial, network


def _are_streets_the_roads(study: StudyFile) -> bool:
    streets, roads = study.basemap.streets if study.basemap else None, study.roads
    return bool(
        streets and roads and is_same((streets.file, streets.layer), (roads.file, roads.layer))
    )


def _north(space: CellSpace, to_page: ToPage) -> float | None:
    projection = space.projection
    if projection.crs.geodetic_crs is None:
        return None
    to_degrees = Transformer.from_crs(projection.crs, "EPSG:4326", always_xy=True)
    lon, lat = to_degrees.transform(*(space.bounds[:2] + space.bounds[2:]) / 2)
    x, y = to_degrees.transform([lon, lon], [lat - 0.001, lat], direction="INVERSE")
    right, down = np.diff(to_page(projection.points(np.array(x), np.array(y))), axis=0)[0]
    return math.degrees(math.atan2(right, -down))
