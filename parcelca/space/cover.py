"""The part of each cell under a layer, and under several layers that may overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely
from rasterio import features

from parcelca.space.cellspace import CellSpace
from parcelca.space.geometry.parts import clipped_to, polygon_parts
from parcelca.space.raster import Raster, in_pixels

NOISE = 1e-6
"""In a share of a cell."""


@dataclass(frozen=True, eq=False)
class Cover:
    """The cells that a layer reaches, in rising order, and the share of each that it covers."""

    cells: np.ndarray
    shares: np.ndarray
    source: np.ndarray | Raster | None = None
    """Polygons in metres, or a raster of 0 and 1. None if it was given cell by cell."""

    @classmethod
    def of_shares(cls, shares: np.ndarray, source: np.ndarray | Raster | None = None) -> Cover:
        cells = np.flatnonzero(shares > NOISE).astype(np.int32)
        return cls(cells, np.where(shares[cells] > 1 - NOISE, 1.0, shares[cells]), source)

    @classmethod
    def of_polygons(cls, space: CellSpace, polygons: np.ndarray) -> Cover:
        """They are in metres, and may overlap."""
        parts = polygon_parts(shapely.make_valid(polygons))
        shares = space.cover(space.projection.layer(parts)) if len(parts) else np.zeros(0)
        return cls.of_shares(shares, parts)

    @classmethod
    def of_pixels(cls, space: CellSpace, mask: Raster) -> Cover:
        numbers = replace(mask, values=mask.values.astype(np.float32))
        return cls.of_shares(np.nan_to_num(space.raster_mean(numbers)), mask)

    def on_all(self, size: int) -> np.ndarray:
        """The share of each of so many cells."""
        shares = np.zeros(size)
        shares[self.cells] = self.shares
        return shares

    def polygons_near(self, space: CellSpace, shapes: np.ndarray) -> np.ndarray:
        """In metres. Of a raster only the pixels that some shapes touch are traced."""
        if not isinstance(mask := self.source, Raster):
            return np.array([], object) if mask is None else mask
        crs = mask.crs or space.projection.crs
        placed = in_pixels(space.projection.layer(shapes), mask.transform, crs, mask.values.shape)
        is_near = features.rasterize(placed, mask.values.shape, all_touched=True, dtype=np.uint8)
        near = mask.values.astype(np.uint8) & is_near
        traced = features.shapes(near, near > 0, transform=mask.transform)
        layer = gpd.GeoSeries([shapely.geometry.shape(shape) for shape, _ in traced], crs=crs)
        return polygon_parts(shapely.make_valid(space.projection.shapes(layer)))


def covered_together(space: CellSpace, covers: Sequence[Cover]) -> np.ndarray:
    """The share of each cell under any of the layers. Land under several counts once."""
    shares, crossings = np.zeros(space.size), np.zeros(space.size, np.uint16)
    for cover in covers:
        shares[cover.cells] = np.maximum(shares[cover.cells], cover.shares)
        crossings[cover.cells] += 1
    # Only where the edges of two layers cross one cell does it matter how they lie.
    cells = np.flatnonzero((crossings > 1) & (shares < 1))
    if len(cells):
        shapes = space.shapes(cells)
        polygons = np.concatenate([cover.polygons_near(space, shapes) for cover in covers])
        exact = np.nan_to_num(shapely.area(clipped_to(shapely.STRtree(shapes), polygons)))
        exact /= shapely.area(shapes)
        shares[cells] = np.where(exact > 1 - NOISE, 1, np.maximum(exact, shares[cells]))
    return shares
