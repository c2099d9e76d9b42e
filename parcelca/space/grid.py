"""A space of raster cells."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from rasterio.transform import Affine
from rasterio.warp import Resampling

from parcelca.errors import InputError, suggestion
from parcelca.space.cellspace import CellSpace, Window, check_mean_area, exact_areas
from parcelca.space.gaps import Groups, outline_gaps, pixel_gaps
from parcelca.space.geometry.coverage import pixel_coverage
from parcelca.space.geometry.outlines import build_outlines
from parcelca.space.geometry.parts import simple_parts, valid_polygons
from parcelca.space.graphs import positions_of
from parcelca.space.neighbourhood import Adjacency, Borders, Neighbourhood, reach
from parcelca.space.projection import Projection, world_width
from parcelca.space.raster import Raster, aligned, applied, check_position, in_pixels
from parcelca.space.shares import Shares

MOST_PIXELS = 500_000_000
MOST_LINKS = 20_000_000_000
MOST_CELLS_ACROSS = 201
LEAST_SHEAR = 0.01
"""Pixels whose corners have a smaller cosine than this are taken for rectangles."""


class GridSpace(CellSpace):
    """One cell for each pixel of a raster that holds a value.

    A cell's id is `row * columns + column`. Graphs may also name cells as `(row, column)`.

    Parameters
    ----------
    raster : Raster
        In any CRS. Its pixels may be oblong, flipped, rotated or sheared.

    Attributes
    ----------
    areas : numpy.ndarray
        True square metres of each cell.
    cell_width, cell_height : float
        Metres along the sides of a pixel in the middle of the cells.

    Examples
    --------
    >>> corner = Affine(30, 0, 500_000, 0, -30, 5_000_000)
    >>> grid = GridSpace(Raster(np.ones((3, 3)), corner, "EPSG:32631"))
    >>> sorted(grid.neighbourhood(window="von_neumann").to_networkx()[4])
    [1, 3, 5, 7]
    """

    local_radius = 0.0
    has_form = False

    def __init__(self, raster: Raster) -> None:
        self.shape: tuple[int, ...] = raster.values.shape
        self.transform, self.bounds, self.repairs = raster.transform, raster.bounds, []
        check_position(self.shape, self.transform, raster.crs)
        if not (valid := raster.valid).any():
            raise InputError("all of its pixels are no-data.")
        self.pixels = _from_north_west(valid, self.transform)
        row, column = (int(np.flatnonzero(valid.any(axis))[[0, -1]].mean()) for axis in (1, 0))
        middle = applied(self.transform, np.array(column + 0.5), np.array(row + 0.5))
        self.projection = Projection.around(raster.crs, *map(float, middle))
        corners = self._corners(np.array([row]), np.array([column]))[0]
        across, down = (corners[[1, 3]] - corners[0] + corners[2] - corners[[3, 1]]) / 2
        area = abs(across[0] * down[1] - across[1] * down[0])
        check_mean_area(area, self.projection)
        self.cell_width, self.cell_height = np.hypot(*np.transpose([across, down])).round(6)
        cosine = across @ down / (self.cell_width * self.cell_height)
        self._shear = cosine if abs(cosine) > LEAST_SHEAR else 0
        if self.projection.is_reprojected:
            by_row, by_column = (
                shapely.area(shapely.polygons(self._corners(*np.broadcast_arrays(*line))))
                for line in ((np.arange(self.shape[0]), column), (row, np.arange(self.shape[1])))
            )
            self.areas = exact_areas(np.outer(by_row, by_column / area).ravel()[self.pixels])
        else:
            area = abs(self.transform.determinant) * self.projection.metres_per_unit**2
            self.areas = np.full(len(self.pixels), exact_areas(area))

    def centres(self, cells: slice | np.ndarray = slice(None)) -> np.ndarray:
        row, column = np.divmod(self.pixels[cells], self.shape[1])
        return self.projection.points(*applied(self.transform, column + 0.5, row + 0.5))

    def shapes(self, cells: slice | np.ndarray = slice(None)) -> np.ndarray:
        return shapely.polygons(self._corners(*np.divmod(self.pixels[cells], self.shape[1])))

    def neighbourhood(
        self,
        radius: float | None = None,
        *,
        window: Window | None = None,
        size: int = 3,
        among: np.ndarray | None = None,
    ) -> Neighbourhood:
        down, across = self._offsets(radius, window, size)
        # One margin serves as the right side of a row and as the left side of the next.
        columns = self.shape[1] + int(across.max(initial=0))
        offset = (down * columns + across).astype(np.int32)
        margin = int(offset.max(initial=0))
        site = self.pixels + self.pixels // self.shape[1] * (columns - self.shape[1]) + margin
        cell_at = np.full(self.shape[0] * columns + 2 * margin, -1, np.int32)
        cell_at[site] = np.arange(self.size, dtype=np.int32)
        distance = self._edge_distances(down, across).astype(np.float32)
        row, start = np.zeros(self.size, np.int32), np.array([0, len(offset)], np.int64)
        return Neighbourhood(self, Adjacency(row, site, start, offset, distance, cell_at))

    def count_links(
        self, radius: float | None = None, *, window: Window | None = None, size: int = 3
    ) -> int:
        return self.size * len(self._offsets(radius, window, size)[0])

    def distances(self, cell: np.ndarray, other: np.ndarray) -> np.ndarray:
        a, b = (np.array(np.divmod(self.pixels[end], self.shape[1])) for end in (cell, other))
        down, across = a - b
        return self._edge_distances(down, across)

    def gaps(self, groups: Groups, targets: Groups, limit: float = np.inf) -> np.ndarray:
        if self._shear:
            cells = np.union1d(groups.cells, targets.cells)
            own, others = (Groups(cells.searchsorted(s.cells), s.group) for s in (groups, targets))
            outlines = build_outlines(*self.segments(cells), len(cells))
            return outline_gaps(outlines, own, others, limit)
        cell_size = self.cell_width, self.cell_height
        return pixel_gaps(self.pixels, self.shape, cell_size, groups, targets, limit)

    def borders(self, among: np.ndarray | None = None) -> Borders:
        down, across = window_offsets("moore", 3)
        on_grid = (abs(down) < self.shape[0]) & (abs(across) < self.shape[1])
        length = (down == 0) * self.cell_height + (across == 0) * self.cell_width
        return Borders(self.neighbourhood(window="moore").adjacency, length[on_grid])

    def named_cells(self) -> tuple[pd.Index, np.ndarray]:
        return pd.Index(self.pixels.astype(np.int64)), np.arange(self.size)

    def cells_named(self, ids: pd.Index) -> np.ndarray:
        rows, columns = self.shape
        as_pairs = len(ids) and isinstance(ids[0], tuple)
        pixels = (
            pd.MultiIndex.from_product([range(rows), range(columns)])
            if as_pairs
            else pd.RangeIndex(rows * columns)
        )
        return self._cell_of_pixel()[positions_of(ids, pixels)]

    def has_same_cells(self, other: object) -> bool:
        return (
            isinstance(other, GridSpace)
            and (other.shape, other.transform) == (self.shape, self.transform)
            and np.array_equal(other.pixels, self.pixels)
        )

    def form(self, measure: str) -> np.ndarray:
        raise InputError(f"the cells of a grid have no {measure} of their own.")

    def array_shares(self, values: Any) -> Shares:
        if np.shape(values) != self.shape:
            raise InputError(
                f"an array needs the grid's shape {self.shape}, but this one has "
                f"{np.shape(values)}. Give other grids as parcelca.Raster(values, transform, crs)."
            )
        return self.raster_shares(Raster(np.asanyarray(values), self.transform, None))

    def polygon_shares(self, polygons: gpd.GeoSeries, values: Any) -> Shares:
        placed = in_pixels(polygons, self.transform, self.projection.crs, self.shape)
        parts, owner = simple_parts(valid_polygons(placed)[0])
        batches = zip(*pixel_coverage(parts, self.shape), strict=True)
        part, pixel, share = map(np.concatenate, batches)
        cell = self._cell_of_pixel()[pixel]
        inside = cell >= 0
        value = pd.Series(values).iloc[owner[part[inside]]]
        return Shares.of_pieces(self.size, cell[inside], value, share[inside])

    def raster_shares(self, raster: Raster) -> Shares:
        values, valid = self._sampled(raster, Resampling.nearest)
        cell = np.arange(self.size, dtype=np.int32)[valid]
        return Shares.of_pieces(self.size, cell, values[valid], np.ones(len(cell), np.float32))

    def raster_mean(self, raster: Raster) -> np.ndarray:
        # GDAL averages between two corners of a cell, which must be those of an upright box.
        west, _, east, _ = raster.bounds
        seam = world_width(CRS(raster.crs or self.projection.crs)) / 2 or np.inf
        is_across = west < seam < east or west < -seam < east
        is_turned = self._shear or any(t.b or t.d for t in (self.transform, raster.transform))
        if raster.crs and raster.transform != self.transform and (is_turned or is_across):
            return super().raster_mean(raster)
        values, valid = self._sampled(raster, Resampling.average)
        return np.where(valid, values, np.float32(np.nan))

    def to_table(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """A row for each cell, by id, with its `row` and `column` on the grid."""
        row, column = np.divmod(self.pixels, self.shape[1])
        table = pd.DataFrame({"row": row, "column": column, **columns})
        return table.set_axis(pd.Index(self.pixels, name="cell"))

    def to_map(self, values: np.ndarray) -> Raster:
        """A raster on the input's grid, masked outside the cells."""
        layer = np.ma.masked_array(np.zeros(self.shape, values.dtype), mask=True)
        layer.reshape(-1)[self.pixels] = values
        return Raster(layer, self.transform, self.projection.crs)

    def _offsets(
        self, radius: float | None, window: Window | None, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if window is None:
            limit = reach(radius or 0)
            narrowest = min(self.cell_width, self.cell_height) * np.sqrt(1 - self._shear**2)
            down, across = _square(int(limit // narrowest) + 1)
            near = self._edge_distances(down, across) <= limit
            down, across = down[near], across[near]
        elif radius is None:
            down, across = window_offsets(window, size)
        else:
            raise InputError("give a neighbourhood a radius or a window, not both.")
        on_grid = (abs(down) < self.shape[0]) & (abs(across) < self.shape[1])
        if (links := self.size * int(on_grid.sum())) > MOST_LINKS:
            raise InputError(
                f"the neighbourhood gives {links:,} pairs of cells, and the limit is "
                f"{MOST_LINKS:,}. Lower its radius or size."
            )
        return down[on_grid], across[on_grid]

    def _edge_distances(self, down: np.ndarray, across: np.ndarray) -> np.ndarray:
        """Metres between the edges of two cells that are so many steps apart."""
        x, y = across * self.cell_width, down * self.cell_height
        sides = (x, self.cell_width, y, self.cell_height), (y, self.cell_height, x, self.cell_width)
        # It is as far as from one cell's centre to the sides of the other at twice its size.
        squared = np.full(len(x), np.inf)
        for a, half_a, b, half_b in sides:
            for to_side in (a - half_a, a + half_a):
                along = np.clip(-to_side * self._shear, b - half_b, b + half_b)
                gap = to_side**2 + along * (along + 2 * to_side * self._shear)
                squared = np.minimum(squared, gap)
        return np.where(np.maximum(abs(down), abs(across)) > 1, np.sqrt(squared), 0)

    def _sampled(self, raster: Raster, resampling: Resampling) -> tuple[np.ndarray, np.ndarray]:
        """The raster's value at each cell, and whether it has one."""
        raster = aligned(raster, self.shape, self.transform, self.projection.crs, resampling)
        return np.ma.getdata(raster.values).ravel()[self.pixels], raster.valid.ravel()[self.pixels]

    def _cell_of_pixel(self) -> np.ndarray:
        cells = np.full(self.shape[0] * self.shape[1], -1, np.int32)
        cells[self.pixels] = np.arange(self.size, dtype=np.int32)
        return cells

    def _corners(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Four corners in metres for each pixel, in order around it."""
        columns, rows = np.add.outer(column, [0, 1, 1, 0]), np.add.outer(row, [0, 0, 1, 1])
        xy = self.projection.points(*applied(self.transform, columns.ravel(), rows.ravel()))
        return xy.reshape(-1, 4, 2)

    def segments(self, cells: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corners = self._corners(*np.divmod(self.pixels[cells], self.shape[1]))
        segments = np.concatenate([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 4)
        return segments, np.arange(len(segments)) // 4

    def cells_holding(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = self.projection.layer(shapely.points(xy))
        placed = in_pixels(points, self.transform, self.projection.crs, self.shape)
        at = np.floor(shapely.get_coordinates(placed))
        point = np.flatnonzero(((at >= 0) & (at < self.shape[::-1])).all(axis=1))
        column, row = at[point].astype(int).T
        cells = self._cell_of_pixel()[row * self.shape[1] + column]
        return point[cells >= 0], cells[cells >= 0]


def _from_north_west(valid: np.ndarray, transform: Affine) -> np.ndarray:
    """The valid pixels, row by row as on a map, however the file is flipped or turned."""
    pixels, east, north = np.arange(valid.size, dtype=np.int32), transform.a, transform.e
    layers = pixels.reshape(valid.shape), valid
    if abs(transform.b * transform.d) > abs(east * north):
        layers, east, north = (layers[0].T, valid.T), transform.b, transform.d
    pixels, valid = (layer[:: -1 if north > 0 else 1, :: -1 if east < 0 else 1] for layer in layers)
    return pixels[valid]


def window_offsets(window: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A square (Moore), diamond (von Neumann) or circle that is `size` cells across."""
    norms = {"moore": np.inf, "von_neumann": 1, "circle": 2}
    if window not in norms:
        raise InputError(f"there is no window '{window}'. {suggestion(window, norms)}")
    if size < 3 or size % 2 == 0:
        raise InputError(f"a window is an odd number of cells across, 3 or more, not {size}.")
    down, across = _square(size // 2)
    near = np.linalg.norm([down, across], norms[window], axis=0) <= size // 2
    return down[near], across[near]


def _square(half: int) -> tuple[np.ndarray, np.ndarray]:
    if 2 * half + 1 > MOST_CELLS_ACROSS:
        raise InputError(
            f"the neighbourhood would be {2 * half + 1:,} cells across, and the limit is "
            f"{MOST_CELLS_ACROSS}. Lower its radius or size."
        )
    down, across = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1)
    others = (down != 0) | (across != 0)
    return down[others], across[others]
