"""Moving values between two spaces by the exact area that their cells have in common."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import shapely
from rasterio.transform import Affine
from scipy import sparse

from parcelca.errors import InputError
from parcelca.space.cellspace import CellSpace
from parcelca.space.geometry.coverage import NOISE, pixel_coverage
from parcelca.space.grid import GridSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.projection import unwrap
from parcelca.space.raster import Raster, in_pixels
from parcelca.space.shares import Shares

MOST_PIXELS = 100_000_000


@dataclass(frozen=True)
class Transfer:
    """The way from one space's cells to another's. Make one with `between` or `onto_grid`.

    Attributes
    ----------
    source, target : ParcelSpace or GridSpace
        Values go in with one for each cell of `source`, and come out for the cells of `target`.
    overlap : scipy.sparse.csr_array
        Square metres that each target cell (row) has in common with each source cell (column).

    Examples
    --------
    >>> def grid(cells, size):
    ...     corner = Affine(size, 0, 500_000, 0, -size, 5_000_000)
    ...     return GridSpace(Raster(np.ones((1, cells)), corner, "EPSG:32631"))
    >>> Transfer.between(grid(3, 20), grid(2, 30)).numbers(np.array([3, 6, 9]))
    array([4., 8.])
    """

    source: CellSpace
    target: CellSpace
    overlap: sparse.csr_array

    @classmethod
    def between(cls, source: CellSpace, target: CellSpace) -> Transfer:
        """From any space to any other, in any CRS."""
        return cls(source, target, _overlap(source, target))

    @classmethod
    def onto_grid(cls, source: CellSpace, cell_size: float) -> Transfer:
        """To square cells of so many metres: those that the source covers by half or more."""
        too_large = (
            f"the study area fills no cell of {cell_size:g} m by half. Choose smaller cells."
        )
        if source.areas.sum() < 0.49 * cell_size**2:
            raise InputError(too_large)
        whole = _grid_over(source, cell_size)
        overlap = _overlap(source, whole)
        kept = (overlap.sum(axis=1) / whole.areas).round(6) >= 0.5
        if not kept.any():
            raise InputError(too_large)
        mask = np.ma.masked_equal(kept.reshape(whole.shape), False)
        grid = GridSpace(Raster(mask, whole.transform, whole.projection.crs))
        return cls(source, grid, overlap[np.flatnonzero(kept)])

    def reversed(self) -> Transfer:
        """The way back."""
        return Transfer(self.target, self.source, self.overlap.T.tocsr())

    def numbers(self, values: np.ndarray) -> np.ndarray:
        """The mean by area over the part of each cell that has a value; NaN if none has."""
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return self.overlap @ np.where(known, values, 0) / (self.overlap @ known)

    def frequencies(self, values: np.ndarray) -> np.ndarray:
        """The mean over the whole of each cell, with 0 outside the source.

        Frequency times area is thus kept, wherever the target reaches.
        """
        return self.overlap @ values / self.target.areas

    def shares(self, labels: np.ndarray | pd.Categorical) -> Shares:
        """How much of each cell lies under each label."""
        pieces = self.overlap.tocoo()
        share = pieces.data / self.target.areas[pieces.row]
        return Shares.of_pieces(self.target.size, pieces.row, pd.Series(labels[pieces.col]), share)

    def classes(self, numbers: np.ndarray, *, unknown: int) -> np.ndarray:
        """The class number that covers most of each cell; `unknown` where there is none."""
        winner = self.shares(numbers).largest(gaps_compete=False)
        return np.append(winner.categories, unknown).astype(numbers.dtype)[winner.codes]


def _grid_over(space: CellSpace, cell_size: float) -> GridSpace:
    """A full grid on the space's own plane, from the north-west corner of its extent."""
    projection = space.projection
    if isinstance(space, ParcelSpace):
        corners = shapely.total_bounds(space.polygons).reshape(2, 2)
    else:
        corners = projection.points(*projection.ring_in(projection.crs, space.bounds))
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    shape = np.ceil(np.array([north - south, east - west]) / cell_size - NOISE).clip(1)
    if shape.prod() > MOST_PIXELS:
        raise InputError(
            f"cells of {cell_size:g} m give a grid of {shape.prod():,.0f} pixels, and the limit is "
            f"{MOST_PIXELS:,}. Choose larger cells."
        )
    in_units = np.array([cell_size, 0, west, 0, -cell_size, north]) / projection.metres_per_unit
    return GridSpace(Raster(np.ones(shape.astype(int), bool), Affine(*in_units), projection.plane))


def _overlap(source: CellSpace, target: CellSpace) -> sparse.csr_array:
    if isinstance(source, GridSpace) and isinstance(target, GridSpace):
        if _are_parallel(source, target):
            return _of_parallel_grids(source, target)
    elif isinstance(source, GridSpace):
        return _overlap(target, source).T.tocsr()
    layer = source.projection.layer(source.shapes())
    if not isinstance(target, GridSpace):
        shapes, others = shapely.make_valid(target.projection.shapes(layer)), target.shapes()
        cell, other = shapely.STRtree(others).query(shapes, predicate="intersects")
        area = shapely.area(shapely.intersection(shapes[cell], others[other]))
        real = area > NOISE * np.minimum(source.areas[cell], target.areas[other])
        return sparse.csr_array((area[real], (other[real], cell[real])), (target.size, source.size))
    shapes = in_pixels(layer, target.transform, target.projection.crs, target.shape)
    batches = zip(*pixel_coverage(shapes, target.shape), strict=True)
    cell, pixel, covered = map(np.concatenate, batches)
    area = covered * (source.areas / shapely.area(shapes))[cell]
    by_pixel = sparse.csr_array((area, (pixel, cell)), (np.prod(target.shape), source.size))
    return by_pixel[target.pixels]


def _are_parallel(one: GridSpace, other: GridSpace) -> bool:
    is_turned = any(grid.transform.b or grid.transform.d for grid in (one, other))
    return not is_turned and one.projection.crs == other.projection.crs


def _of_parallel_grids(source: GridSpace, target: GridSpace) -> sparse.csr_array:
    """Rows overlap rows and columns overlap columns, so no polygon is needed."""
    s, t = source.transform, target.transform
    down = _of_strips((s.f - t.f) / t.e, s.e / t.e, source.shape[0], target.shape[0])
    west = unwrap(s.c, source.projection.crs, t.c)
    across = _of_strips((west - t.c) / t.a, s.a / t.a, source.shape[1], target.shape[1])
    shares = sparse.kron(down, across, format="csr")[target.pixels][:, source.pixels]
    shares.data *= source.areas[shares.indices]
    return shares


def _of_strips(first: float, step: float, strips: int, targets: int) -> sparse.csr_array:
    """[target, strip]: the share of each strip in each target strip, which is 1 wide from 0."""
    edges = first + step * np.arange(strips + 1)
    cuts = np.union1d(edges, np.arange(targets + 1))
    middle, share = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts) / abs(step)
    target, strip = np.floor([middle, (middle - first) / step]).astype(np.int64)
    real = (share > NOISE) & (target >= 0) & (target < targets) & (strip >= 0) & (strip < strips)
    places = target[real].astype(np.int32), strip[real].astype(np.int32)
    return sparse.csr_array((share[real], places), (targets, strips))


def checked_cell_sizes(cell_sizes: float | Iterable[float]) -> list[float]:
    """Each size once, the smallest first."""
    is_many = isinstance(cell_sizes, Iterable) and not isinstance(cell_sizes, str)
    sizes: list[Any] = list(cell_sizes) if is_many else [cell_sizes]  # type: ignore[arg-type]
    if not sizes:
        raise InputError("give at least one cell size in metres, such as 100.")
    for size in sizes:
        if not isinstance(size, Real) or not 0 < float(size) < math.inf:
            raise InputError(f"a cell size is a number of metres above 0, not {size!r}.")
    return sorted({float(size) for size in sizes})
