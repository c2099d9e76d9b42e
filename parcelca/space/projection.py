"""True metres and true places, whatever the unit, distortion or seam of the input's CRS."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS, Geod, Transformer
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion
from pyproj.exceptions import ProjError

from parcelca.errors import InputError

# A CRS that errs by less than this at the study area is taken at its word.
AREA_ERROR = 0.005
LENGTH_ERROR = 0.02
EARTH = Geod(ellps="WGS84")
NO_CRS = 'it has no CRS. Name it in the study, as in crs = "EPSG:26986".'
WRONG_CRS = (
    'Name the right CRS beside the file, as in crs = "EPSG:26986", or check that x and y are not '
    "swapped."
)


@dataclass(frozen=True)
class Projection:
    """The way from any layer to the plane, in metres, on which a space is measured."""

    crs: CRS
    """The CRS of the cells, in which results are written."""
    plane: CRS
    metres_per_unit: float
    middle: tuple[float, float]
    """A point among the cells, in their CRS."""

    @classmethod
    def around(cls, crs: Any, x: float, y: float) -> Projection:
        """Keep `crs` if it is true to scale at a point; otherwise centre an equal-area one."""
        if crs is None:
            raise InputError(NO_CRS)
        crs = CRS.from_user_input(crs)
        unit = crs.axis_info[0].unit_conversion_factor
        if crs.geodetic_crs is None:
            return cls(crs, crs, unit, (x, y))
        step = 100 / unit if crs.is_projected else 0
        lon, lat = transformer_to(crs, "EPSG:4326").transform([x, x + step, x], [y, y, y + step])
        is_on_earth = np.abs(lon).max() <= 360 and np.abs(lat).max() <= 90
        if not is_on_earth or _is_far_from_area_of_use(crs, lon[0], lat[0]):
            raise InputError(
                f"its coordinates, around ({x:.7g}, {y:.7g}), cannot be in its CRS '{crs.name}', "
                f"which is not made for that place. {WRONG_CRS}"
            )
        bearing, _, metres = EARTH.inv([lon[0]] * 2, [lat[0]] * 2, lon[1:], lat[1:])
        steps = np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * metres / 100
        scale = np.linalg.svdvals(steps)  # The most and the least in any direction.
        if abs(scale.prod() - 1) < AREA_ERROR and np.abs(scale - 1).max() < LENGTH_ERROR:
            return cls(crs, crs, unit, (x, y))
        # Rounded, so that the plane does not move when one parcel is added.
        centred = LambertAzimuthalEqualAreaConversion(round(lat[0], 1), round(lon[0], 1))
        return cls(crs, ProjectedCRS(centred, name="local equal-area"), 1.0, (x, y))

    @property
    def is_reprojected(self) -> bool:
        return self.plane is not self.crs

    def shapes(self, layer: gpd.GeoSeries) -> np.ndarray:
        """The layer's geometries on the plane."""
        try:
            on_plane = self.unwrapped(layer.to_crs(self.plane)).to_numpy()
        except ProjError:
            raise _unrelated(layer.crs) from None
        if np.isinf(shapely.bounds(on_plane)).any():
            raise _unrelated(layer.crs)
        if self.metres_per_unit == 1 and not shapely.has_z(on_plane).any():
            return on_plane  # A copy would double the memory of a large cadastre.
        return shapely.transform(on_plane, lambda xy: xy * self.metres_per_unit)

    def points(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Coordinates in the cells' CRS on the plane, as rows of (x, y)."""
        if self.is_reprojected:
            x, y = transformer_to(self.crs, self.plane).transform(x, y)
        return np.column_stack([x, y]) * self.metres_per_unit

    def layer(self, shapes: np.ndarray) -> gpd.GeoSeries:
        """Geometries on the plane as a layer that knows its CRS."""
        in_units = shapely.transform(shapes, lambda xy: xy / self.metres_per_unit)
        return gpd.GeoSeries(in_units, crs=self.plane)

    def unwrapped(self, layer: gpd.GeoSeries) -> gpd.GeoSeries:
        """The layer, with x running on across the antimeridian if the cells lie near it."""
        middle, _ = transformer_to(self.crs, layer.crs).transform(*self.middle)
        if not world_width(layer.crs):
            return layer
        ends = shapely.bounds(layer.to_numpy())[:, ::2]
        if np.array_equal(unwrap(ends, layer.crs, middle), ends, equal_nan=True):
            return layer
        return layer.transform(lambda xy: np.c_[unwrap(xy[:, 0], layer.crs, middle), xy[:, 1]])

    def ring_in(self, crs: Any, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points around `bounds` of the cells' CRS, as x and y in another."""
        ring = shapely.segmentize(shapely.box(*bounds), np.ptp(bounds[::2]) / 16)
        way = transformer_to(self.crs, crs)
        x, y = way.transform(*shapely.get_coordinates(ring).T)
        return unwrap(x, crs, way.transform(*self.middle)[0], world_width(CRS(crs))), y

    def datum_error(self, crs: Any) -> float:
        """Metres by which PROJ may misplace a layer here; infinite if it knows no datum shift."""
        place, error = _shifted(self.middle, self.crs, crs)
        if error < np.inf:
            return error
        # PROJ then assumes that the datums coincide. That holds if both coincide with WGS 84.
        own, own_error = _shifted(self.middle, self.crs, "EPSG:4326")
        other, other_error = _shifted(place, crs, "EPSG:4326")
        error = own_error + other_error
        return error if EARTH.inv(*own, *other)[2] <= error else np.inf


@cache
def world_width(crs: CRS) -> float:
    """By how much x jumps at the antimeridian, as in degrees or Mercator; otherwise 0."""
    if crs.geodetic_crs is None:
        return 0
    if crs.is_geographic:
        return round(2 * np.pi / crs.axis_info[0].unit_conversion_factor, 6)
    way = Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True, force_over=True)
    x, _ = way.transform([-90, 270, -90, 270], [0, 0, 45, 45])
    width = x[1] - x[0]
    return width if width > 1 and abs(x[3] - x[2] - width) < 1 else 0


def unwrap(x: Any, crs: Any, middle: float, span: float = 0) -> Any:
    """Move x by whole turns of the Earth where that brings it near a `span` around `middle`.

    >>> unwrap(np.array([179.5, -179.5, -70]), "EPSG:4326", 179).tolist()
    [179.5, 180.5, -70.0]
    """
    if not (width := world_width(CRS.from_user_input(crs))):
        return x
    with np.errstate(invalid="ignore"):
        moved = x - np.round((x - middle) / width) * width
    return np.where(abs(moved - middle) < span / 2 + width / 36, moved, x)


def transformer_to(own: Any, crs: Any) -> Transformer:
    """From the cells' CRS to another."""
    if CRS.from_user_input(own) == crs:  # PROJ has no way from a local CRS, even to itself.
        return Transformer.from_pipeline("+proj=noop")
    try:
        return Transformer.from_crs(own, crs, always_xy=True)
    except ProjError:
        raise _unrelated(crs) from None


def _shifted(xy: tuple[float, float], own: Any, crs: Any) -> tuple[tuple[float, float], float]:
    """A point in another CRS, and PROJ's rating of the way in metres: infinite for a ballpark."""
    way = transformer_to(own, crs)
    place = way.transform(*xy)
    if way.accuracy < 0 and way.name == "unknown":  # PROJ chooses among several, by place.
        way = way.get_last_used_operation()
    return place, np.inf if "ballpark geo" in way.description.lower() else max(way.accuracy, 0)


def _unrelated(crs: Any) -> InputError:
    name = CRS.from_user_input(crs).name
    return InputError(
        f"its coordinates cannot be taken from its CRS '{name}' to that of the cells. {WRONG_CRS}"
    )


def _is_far_from_area_of_use(crs: CRS, lon: float, lat: float) -> bool:
    """By more than the area's own size, or 300 to 1,000 km: whole countries use one UTM zone."""
    # A file's own description of a CRS seldom says where it is meant for.
    known = CRS.from_epsg(code) if not crs.area_of_use and (code := crs.to_epsg()) else crs
    if known.area_of_use is None:
        return False
    west, south, east, north = known.area_of_use.bounds
    if known.utm_zone:  # Landsat's scenes south of the equator are in the northern zones.
        south, north = -80, 84
    half = ((east - west) % 360 or 360) / 2
    nearest = west + half + np.clip((lon - west - half + 180) % 360 - 180, -half, half)
    outside = EARTH.inv(lon, lat, nearest, np.clip(lat, south, north))[2]
    return outside > np.clip(EARTH.inv(west, south, east, north)[2], 300_000, 1_000_000)
