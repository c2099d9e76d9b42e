"""A raster in memory."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from rasterio.transform import Affine


@dataclass(frozen=True)
class Raster:
    """Pixel values and where they lie. No-data is masked, or NaN."""

    values: np.ndarray
    transform: Affine
    crs: Any

    @property
    def valid(self) -> np.ndarray:
        """Which pixels hold a value."""
        return ~np.ma.getmaskarray(self.values) & np.isfinite(np.ma.getdata(self.values))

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
