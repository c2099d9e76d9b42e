"""What was there before the town, in metres east and north of its centre."""

from functools import cache

import numpy as np
import shapely
from rasterio.transform import Affine
from scipy.interpolate import CubicSpline
from shapely import Geometry, LineString, Point, Polygon

PIXEL_M = 20
CENTRES = {"Town centre": Point(0, 0), "East village": Point(2130, 850)}
# East, north, radius and height. The first two are reserves.
HILLS = [(-1250, 1050, 430, 95), (1650, -1130, 400, 70), (650, 1250, 330, 42), (-620, 560, 230, 24)]


def curve(*points: tuple[float, float]) -> LineString:
    spline = CubicSpline(np.arange(len(points)), points, bc_type="natural")
    return LineString(spline(np.linspace(0, len(points) - 1, 10 * len(points))))


def warp(geometry: Geometry) -> Geometry:
    """Bend the plane gently, so that no street is quite straight."""

    def shift(xy: np.ndarray) -> np.ndarray:
        x, y = xy.T
        east = 26 * np.sin(y / 260 + x / 610) + 7 * np.sin(y / 115 - x / 240)
        north = 26 * np.sin(x / 280 - y / 530 + 1) + 7 * np.sin(x / 125 + y / 210)
        return xy + np.column_stack([east, north])

    return shapely.transform(shapely.segmentize(geometry, 45), shift)


def _outline() -> Polygon:
    angle = np.linspace(0, 2 * np.pi, 46, endpoint=False)
    squarish = (np.cos(angle) ** 4 + np.sin(angle) ** 4) ** -0.22
    reach = squarish * (1 + 0.04 * np.sin(5 * angle + 4) + 0.03 * np.sin(7 * angle**2))
    x, y = 300 + 2450 * reach * np.cos(angle), 1680 * reach * np.sin(angle)
    return Polygon(np.column_stack([x, y]))


OUTLINE = _outline()
RIVER_PLAN = curve(
    *[(-2500, -1000), (-1950, -620), (-1500, -900), (-1050, -560), (-550, -620), (-100, -330)],
    *[(400, -420), (750, -60), (1200, 60), (1330, 560), (1600, 900), (1500, 1350), (1850, 2000)],
)
RIVER = warp(RIVER_PLAN)
RIVERBANK_PLAN = RIVER_PLAN.buffer(75).simplify(4)
RIVERBANK = warp(RIVERBANK_PLAN)
HILL_RESERVE = shapely.union_all([warp(Point(x, y).buffer(r)) for x, y, r, _ in HILLS[:2]])


def _elevation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return metres above sea level: a valley, with hills and ripples that fade at the river."""
    to_river = shapely.distance(shapely.points(x, y), RIVER.simplify(3))
    hills = sum(h * np.exp(-((x - e) ** 2 + (y - n) ** 2) / r**2) for e, n, r, h in HILLS)
    ripples = 4 * np.sin(x / 170 + np.sin(y / 230)) * np.sin(y / 140 + np.sin(x / 310))
    upland = 1 - np.exp(-((to_river / 300) ** 2))
    return 40 - 0.002 * x + upland * (10 + 0.008 * to_river + hills + ripples)


@cache
def terrain() -> tuple[np.ndarray, np.ndarray, Affine]:
    """Return elevation in metres, slope in degrees, and the grid that they share."""
    west, south, east, north = np.round(OUTLINE.buffer(100).bounds, -2)
    x, y = np.meshgrid(np.arange(west, east, PIXEL_M), np.arange(north, south, -PIXEL_M))
    height = _elevation(x + PIXEL_M / 2, y - PIXEL_M / 2)
    slope = np.degrees(np.arctan(np.hypot(*np.gradient(height, PIXEL_M))))
    return height.round(2), slope.round(2), Affine(PIXEL_M, 0, west, 0, -PIXEL_M, north)
