"""A raster in memory."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

from parcelca.errors import InputError


@dataclass(frozen=True)
class Raster:
    """Pixel values and where they lie. No-data is masked, or NaN."""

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

    @property
    def valid(self) -> np.ndarray:
        """Which pixels hold a value."""
        data = np.ma.getdata(self.values)
        is_value = np.isfinite(data) if data.dtype.kind in "biuf" else pd.notna(data)
        return ~np.ma.getmaskarray(self.values) & is_value

    @property
    def bounds(self) -> np.ndarray:
        """West, south, east and north, in the raster's CRS."""
        return pixel_bounds(self.transform, self.values.shape)


def pixel_bounds(transform: Affine, shape: tuple[int, ...]) -> np.ndarray:
    """West, south, east and north of a grid of `shape` pixels."""
    rows, columns = shape
    x, y = applied(transform, np.array([0, columns, 0, columns]), np.array([0, 0, rows, rows]))
    return np.array([x.min(), y.min(), x.max(), y.max()])


def applied(transform: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An affine transform applied to arrays of coordinates."""
    t = transform
    return t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f


def in_pixels(layer: gpd.GeoSeries, transform: Affine, crs: Any) -> np.ndarray:
    """The layer's geometries with columns and rows of a grid as their coordinates."""
    shapes = layer.to_crs(crs).to_numpy()
    return shapely.transform(shapes, lambda xy: np.column_stack(applied(~transform, *xy.T)))


def aligned(
    raster: Raster, shape: tuple[int, ...], transform: Affine, crs: Any, resampling: Resampling
) -> Raster:
    """The raster on another grid. One without a CRS must lie on that grid already."""
    in_target_pixels = np.array(applied(~transform, *raster.bounds.reshape(2, 2).T))
    whole = np.allclose(np.sort(in_target_pixels), [[0, shape[1]], [0, shape[0]]], 0, 1e-3)
    same_way_up = raster.transform.e * transform.e > 0
    same_grid = raster.values.shape == shape and whole and same_way_up
    if same_grid and (raster.crs is None or CRS(raster.crs).equals(crs, ignore_axis_order=True)):
        return raster
    if raster.crs is None:
        raise InputError(
            "it has no CRS, and its grid is not that of the cells. "
            'Name its CRS in the study, as in crs = "EPSG:26986".'
        )
    if raster.values.dtype.kind not in "biuf":
        raise InputError("a raster on another grid must hold numbers. Give its classes codes.")
    source = np.where(raster.valid, np.ma.getdata(raster.values), np.float32(np.nan))
    target = np.full(shape, np.nan, source.dtype)
    reproject(
        source,
        target,
        src_transform=raster.transform,
        src_crs=raster.crs,
        src_nodata=np.nan,
        dst_transform=transform,
        dst_crs=crs,
        dst_nodata=np.nan,
        resampling=resampling,
    )
    return Raster(target, transform, crs)
