"""What parcels and grids have in common: all that the rest of the package may know of either."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import shapely

from parcelca.errors import InputError
from parcelca.runtime.threads import map_chunks
from parcelca.space.gaps import Groups
from parcelca.space.geometry.coverage import pixel_coverage
from parcelca.space.geometry.outlines import (
    as_one_shape,
    build_outlines,
    nearest_segments,
    outlines_of,
)
from parcelca.space.geometry.parts import (
    is_polygon,
    polygon_parts,
    segments_of,
    simple_parts,
    valid_polygons,
)
from parcelca.space.geometry.polygons import distinct_polygons, trim_overlaps
from parcelca.space.graphs import Nodes
from parcelca.space.neighbourhood import Borders, Neighbourhood
from parcelca.space.projection import EARTH, WRONG_CRS, Projection
from parcelca.space.raster import Raster, in_pixels
from parcelca.space.shares import Shares

Window = Literal["moore", "von_neumann", "circle"]
SQUARE_METRES_PER_HA = 10_000
SHAPES_AT_ONCE = 250_000
PLAUSIBLE_AREAS = 0.05, 1e10
"""The least and the most square metres that cells can have on average."""


def exact_areas(square_metres: np.ndarray) -> np.ndarray:
    """Round to a power of two, so that sums of areas are the same in any order."""
    return np.maximum(np.round(square_metres * 1024), 1) / 1024


def check_mean_area(square_metres: float, projection: Projection) -> None:
    """Refuse the sizes that come of degrees called metres, or metres called degrees."""
    if not PLAUSIBLE_AREAS[0] < square_metres < PLAUSIBLE_AREAS[1]:
        raise InputError(
            f"in its CRS '{projection.crs.name}' a cell has about {square_metres:.2g} square "
            f"metres, which cannot be true. {WRONG_CRS}"
        )


class CellSpace(Nodes):
    """Cells, numbered from north to south and then from west to east by their centres."""

    projection: Projection
    bounds: np.ndarray
    """West, south, east and north in the cells' own CRS. East may lie beyond the antimeridian."""
    local_radius: float
    """The radius of the default local neighbourhood."""
    repairs: list[str]
    """What was mended or set aside on the way in."""

    @abstractmethod
    def centres(self, cells: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Rows of (x, y) in metres."""

    @abstractmethod
    def shapes(self, cells: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Polygons in metres."""

    @abstractmethod
    def neighbourhood(
        self,
        radius: float | None = None,
        *,
        window: Window | None = None,
        size: int = 3,
        among: np.ndarray | None = None,
    ) -> Neighbourhood:
        """The cells at most `radius` metres from each cell, from edge to edge.

        Radius 0 means touching; without one, the space's local radius applies. A grid also takes
        a `window` that is `size` cells across. Cells outside the mask `among` may be left out.
        """

    @abstractmethod
    def count_links(
        self, radius: float | None = None, *, window: Window | None = None, size: int = 3
    ) -> int:
        """About how many pairs of neighbours there would be. Refuses too many, at once."""

    @abstractmethod
    def gaps(self, groups: Groups, targets: Groups, limit: float = np.inf) -> np.ndarray:
        """For each group, metres to the nearest target of another group; infinite from `limit`."""

    @abstractmethod
    def borders(self, among: np.ndarray | None = None) -> Borders:
        """Which cells touch, and over how many metres. Cells outside `among` may be left out."""

    @abstractmethod
    def form(self, measure: str) -> np.ndarray:
        """A measure of each cell's size or shape; see `geometry.polygons.MEASURES`."""

    @abstractmethod
    def array_shares(self, values: Any) -> Shares:
        """Bring values laid out like the input (one for each row, or each pixel) onto the cells."""

    @abstractmethod
    def polygon_shares(self, polygons: gpd.GeoSeries, values: Any) -> Shares:
        """How much of each cell lies under the polygons of each value."""

    @abstractmethod
    def to_table(self, columns: Mapping[str, Any]) -> Any:
        """Named values of the cells as a table that says where each row lies."""

    @abstractmethod
    def to_map(self, values: np.ndarray) -> Any:
        """A value for each cell, laid out like the input."""

    @abstractmethod
    def cells_holding(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a point, given in metres, and a cell in which it lies."""

    def uncut(self) -> tuple[CellSpace, np.ndarray | slice]:
        """The space before any cell was cut into pieces, and each cell's place in it."""
        return self, slice(None)

    def parents_of(self, cells: np.ndarray) -> np.ndarray:
        """The parcel that each of some cells was cut from, or the cell itself."""
        parent = self.uncut()[1]
        return cells if isinstance(parent, slice) else parent[cells]

    def shared_among_rows(self, amounts: Any) -> Any:
        """A column of `to_table`, divided so that it can be summed where rows lie on one cell."""
        return amounts

    def raster_shares(self, raster: Raster) -> Shares:
        """How much of each cell lies under each value of a categorical raster."""
        pieces = zip(*self._pixel_pieces(raster), strict=True)
        return Shares.of_pieces(self.size, *map(np.concatenate, pieces))

    def raster_mean(self, raster: Raster) -> np.ndarray:
        """The mean of a numeric raster over each cell; NaN where it has no value."""
        total, weight = np.zeros((2, self.size))
        for cell, value, share in self._pixel_pieces(raster):
            total += np.bincount(cell, value * share, self.size)
            weight += np.bincount(cell, share, self.size)
        with np.errstate(invalid="ignore"):
            return total / weight

    def land_shares(self, polygons: gpd.GeoSeries, values: Any) -> Shares:
        """As `polygon_shares`, with land counted once: for the smaller, or split among copies."""
        shapes = self.projection.unwrapped(polygons).to_numpy()
        ring = shapely.multipoints(np.transpose(self.projection.ring_in(polygons.crs, self.bounds)))
        is_near = shapely.intersects(shapely.envelope(shapes), ring.envelope)
        # Roughly metres will do, and a polygon of half the world has no place on the plane.
        unit = polygons.crs.axis_info[0].unit_conversion_factor
        unit *= EARTH.a if polygons.crs.is_geographic else 1
        shapes = shapely.transform(np.where(is_near, shapes, None), lambda xy: xy * unit)
        distinct, number = distinct_polygons(valid_polygons(shapes)[0])
        trimmed, _ = trim_overlaps(shapely.STRtree(distinct), outlines_of(distinct))
        land, renumbered = distinct_polygons(trimmed)
        layer = gpd.GeoSeries(shapely.transform(land, lambda xy: xy / unit), crs=polygons.crs)
        on_cells = self.polygon_shares(layer, np.arange(len(land)))
        of_land = Shares.of_rows(len(land), np.append(renumbered, -1)[number], values)
        matrix = on_cells.matrix @ of_land.matrix[on_cells.values.to_numpy(int)]
        return Shares(matrix, of_land.values).of_values(np.unique(matrix.indices))

    def cover(self, polygons: gpd.GeoSeries) -> np.ndarray:
        """The share of each cell under any of the polygons."""
        parts = polygon_parts(shapely.make_valid(self.projection.unwrapped(polygons).to_numpy()))
        merged = shapely.get_parts(shapely.union_all(parts))
        layer = gpd.GeoSeries(merged, crs=polygons.crs)
        return self.polygon_shares(layer, np.zeros(len(layer))).covered()

    def distance_to(self, layer: gpd.GeoSeries) -> np.ndarray:
        """Metres from each cell's edge to the nearest feature; 0 where they meet."""
        parts, _ = simple_parts(self.projection.shapes(layer))
        segments, part = segments_of(parts)
        features, _ = as_one_shape(segments)
        polygons = shapely.STRtree(parts[is_polygon(parts)])

        def measure(cells: slice) -> np.ndarray:
            count = cells.stop - cells.start
            outlines = build_outlines(*self.segments(cells), count)
            distance, _ = nearest_segments(outlines, count, features)
            if len(polygons):
                vertices = shapely.points(outlines.segments[outlines.span[:count, 0], :2])
                _, inside = shapely.STRtree(vertices).query(polygons.geometries, "intersects")
                distance[inside] = 0
            return distance

        distance = np.concatenate(map_chunks(measure, self.size, 50_000))
        # If outlines do not cross, any one vertex tells whether a part lies inside a cell.
        distance[self.cells_holding(segments[np.diff(part, prepend=-1) != 0, :2])[1]] = 0
        return distance

    def _pixel_pieces(self, raster: Raster) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Batches of (cell, pixel value, share of the cell)."""
        grid = raster.transform, raster.crs or self.projection.crs, raster.values.shape
        valid, values = raster.valid.ravel(), np.ma.getdata(raster.values).ravel()
        for first in range(0, self.size, SHAPES_AT_ONCE):
            layer = self.projection.layer(self.shapes(slice(first, first + SHAPES_AT_ONCE)))
            shapes = in_pixels(layer, *grid)
            pixels_per_cell = shapely.area(shapes)
            for cell, pixel, covered in pixel_coverage(shapes, raster.values.shape):
                known, share = valid[pixel], covered / pixels_per_cell[cell]
                yield first + cell[known], values[pixel[known]], share[known]
