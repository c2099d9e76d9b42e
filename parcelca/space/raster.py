"""A raster in memory, and the way from its pixels to other grids and layers."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

from parcelca.errors import InputError
from parcelca.space.projection import WRONG_CRS, transformer_to, unwrap, world_width

NEARLY_ON_GRID = 0.1
"""By so many pixels may the corners of a raster without a CRS miss the lines of a grid."""


@dataclass(frozen=True)
class Raster:
    """Pixel values and where they lie.

    Parameters
    ----------
    values : numpy.ndarray
        Rows and columns of numbers or labels. No-data is masked, or NaN.
    transform : affine.Affine
        From (column, row) to (x, y) in units of the CRS. It may flip, rotate or shear.
    crs : str or pyproj.CRS or None
        None stands for the study's `crs`, or else for that of the grid on which the raster lies.

    Examples
    --------
    >>> heights = Raster(np.ones((2, 3)), Affine(30, 0, 500_000, 0, -30, 5_000_000), "EPSG:32631")
    >>> heights.bounds.tolist()
    [500000.0, 4999940.0, 500090.0, 5000000.0]
    """

    values: np.ndarray
    transform: Affine
    crs: Any

    def __post_init__(self) -> None:
        if np.ndim(self.values) != 2:
            raise InputError(
                f"a raster has rows and columns, not the shape {np.shape(self.values)}."
            )
        if not isinstance(self.transform, Affine) or self.transform.is_degenerate:
            raise InputError("a raster needs an Affine transform that gives its pixels a size.")
        try:
            CRS(self.crs or 4326)
        except CRSError:
            raise InputError(
                f"'{self.crs}' is no known CRS. Write it like \"EPSG:26986\"."
            ) from None

    @property
    def valid(self) -> np.ndarray:
        """Which pixels hold a value."""
        data = np.ma.getdata(self.values)
        is_value = np.isfinite(data) if data.dtype.kind in "biuf" else pd.notna(data)
        return ~np.ma.getmaskarray(self.values) & is_value

    @property
    def bounds(self) -> np.ndarray:
        """West, south, east and north, in the raster's CRS."""
        x, y = corners_of(self.transform, self.values.shape)
        return np.array([x.min(), y.min(), x.max(), y.max()])


def check_position(shape: tuple[int, ...], transform: Affine, crs: Any) -> None:
    """Refuse a grid that has no place, or one that its CRS cannot have."""
    x, y = corners_of(transform, shape)
    known = CRS(crs) if crs else None
    counts_pixels = abs(transform.a) == abs(transform.e) == 1 and (np.hypot(x, y) < 1).any()
    if counts_pixels and (known is None or known.geodetic_crs):
        raise InputError(
            "it does not say where it lies: its coordinates only count its pixels. Put its world "
            "file beside it, or georeference it in a GIS."
        )
    if known and known.is_geographic and (abs(x.mean()) > 360 or abs(y.mean()) > 90):
        raise InputError(f"its coordinates cannot be degrees, as in '{known.name}'. {WRONG_CRS}")


def corners_of(transform: Affine, shape: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of the corners of a grid of `shape` pixels."""
    rows, columns = shape
    return applied(transform, np.array([0, columns, 0, columns]), np.array([0, 0, rows, rows]))


def applied(transform: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An affine transform applied to arrays of coordinates."""
    t = transform
    return t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f


def in_pixels(
    layer: gpd.GeoSeries, transform: Affine, crs: Any, shape: tuple[float, ...] = (0, 0)
) -> np.ndarray:
    """The layer's geometries with columns and rows of a grid as their coordinates."""
    x, _ = corners_of(transform, shape)

    def place(xy: np.ndarray) -> np.ndarray:
        near = unwrap(xy[:, 0], crs, x.mean(), np.ptp(x))
        return np.column_stack(applied(~transform, near, xy[:, 1]))

    return shapely.transform(layer.to_crs(crs).to_numpy(), place)


def aligned(
    raster: Raster, shape: tuple[int, ...], transform: Affine, crs: Any, resampling: Resampling
) -> Raster:
    """The raster on another grid. One without a CRS must have pixels of that grid already."""
    corners = np.array(applied(~transform, *corners_of(raster.transform, raster.values.shape)))
    miss = abs(corners - corners_of(Affine.identity(), shape)).max()
    if raster.crs is None:
        spans = sorted(np.ptp(corners.round(), axis=1))
        is_off = abs(corners - corners.round()).max() > NEARLY_ON_GRID
        if is_off or spans != sorted(raster.values.shape):
            raise InputError(
                "it has no CRS, and its grid is not that of the cells. "
                'Name its CRS in the study, as in crs = "EPSG:26986".'
            )
        is_same, resampling = miss <= NEARLY_ON_GRID, Resampling.nearest
    else:
        is_same = miss < 1e-3 and CRS(raster.crs).equals(crs, ignore_axis_order=True)
    if is_same and raster.values.shape == shape:
        return raster
    if raster.values.dtype.kind not in "biuf":
        raise InputError("a raster on another grid must hold numbers. Give its classes codes.")
    transformer_to(crs, raster.crs or crs)  # Refuses what GDAL would fail on.
    source = np.where(raster.valid, np.ma.getdata(raster.values), np.float32(np.nan))
    target, t = np.full(shape, np.nan, source.dtype), raster.transform
    # GDAL takes x as it comes, so pixels beyond the antimeridian are offered on both sides.
    width = world_width(CRS(raster.crs or crs))
    is_beyond = width and max(abs(raster.bounds[::2]).max(), abs(transform.c)) > 0.45 * width
    for shift in (-width, width, 0) if is_beyond else (0,):
        reproject(
            source,
            target,
            src_transform=Affine(t.a, t.b, t.c + shift, t.d, t.e, t.f),
            src_crs=raster.crs or crs,
            src_nodata=np.nan,
            dst_transform=transform,
            dst_crs=crs,
            dst_nodata=np.nan,
            resampling=resampling,
            init_dest_nodata=False,
        )
    return Raster(target, transform, crs)
