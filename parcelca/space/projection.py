"""True metres, whatever the unit or distortion of the input's CRS."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion
from pyproj.exceptions import ProjError

from parcelca.errors import InputError

# A CRS that errs by less than this at the study area is taken at its word.
AREA_ERROR = 0.005
LENGTH_ERROR = 0.02


@dataclass(frozen=True)
class Projection:
    """The way from any layer to the plane, in metres, on which a space is measured."""

    crs: CRS
    """The CRS of the cells, in which results are written."""
    plane: CRS
    metres_per_unit: float

    @classmethod
    def around(cls, crs: Any, bounds: np.ndarray) -> "Projection":
        """Keep `crs` if it is true to scale at `bounds`; otherwise centre an equal-area one."""
        if crs is None:
            raise InputError('it has no CRS. Name it in the study, as in crs = "EPSG:26986".')
        crs = CRS.from_user_input(crs)
        unit = crs.axis_info[0].unit_conversion_factor
        if crs.geodetic_crs is None:
            return cls(crs, crs, unit)
        x, y = (bounds[:2] + bounds[2:]) / 2
        to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        step = 100 / unit if crs.is_projected else 0
        lon, lat = to_degrees.transform([x, x + step, x], [y, y, y + step])
        if not (np.isfinite(lon).all() and np.abs(lat).max() <= 90):
            raise InputError(
                f"its coordinates, around ({x:.0f}, {y:.0f}), cannot be in its CRS '{crs.name}'. "
                'Name the right one beside the file, as in crs = "EPSG:26986".'
            )
        earth = CRS("EPSG:4326").get_geod()
        assert earth is not None
        scale = np.array([earth.inv(lon[0], lat[0], lon[i], lat[i])[2] for i in (1, 2)]) / 100
        if abs(scale.prod() - 1) < AREA_ERROR and np.abs(scale - 1).max() < LENGTH_ERROR:
            return cls(crs, crs, unit)
        # Rounded, so that the plane does not move when one parcel is added.
        centred = LambertAzimuthalEqualAreaConversion(round(lat[0], 1), round(lon[0], 1))
        return cls(crs, ProjectedCRS(centred, name="local equal-area"), 1.0)

    @property
    def is_reprojected(self) -> bool:
        return self.plane is not self.crs

    def shapes(self, layer: gpd.GeoSeries) -> np.ndarray:
        """The layer's geometries on the plane."""
        try:
            on_plane = layer.to_crs(self.plane).to_numpy()
        except ProjError:
            on_plane = None
        if on_plane is None or np.isinf(shapely.bounds(on_plane)).any():
            raise InputError(
                f"its coordinates cannot be taken from its CRS '{layer.crs.name}' to that of the "
                'cells. Name the right one beside the file, as in crs = "EPSG:26986".'
            )
        if self.metres_per_unit == 1 and not shapely.has_z(on_plane).any():
            return on_plane  # A copy would double the memory of a large cadastre.
        return shapely.transform(on_plane, lambda xy: xy * self.metres_per_unit)

    def points(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Coordinates in the cells' CRS on the plane, as rows of (x, y)."""
        if self.is_reprojected:
            x, y = Transformer.from_crs(self.crs, self.plane, always_xy=True).transform(x, y)
        return np.column_stack([x, y]) * self.metres_per_unit

    def layer(self, shapes: np.ndarray) -> gpd.GeoSeries:
        """Geometries on the plane as a layer that knows its CRS."""
        in_units = shapely.transform(shapes, lambda xy: xy / self.metres_per_unit)
        return gpd.GeoSeries(in_units, crs=self.plane)
