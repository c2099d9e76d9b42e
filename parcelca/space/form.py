"""Measures of a parcel's size and shape, on polygons in metres."""

from collections.abc import Callable

import numpy as np
import shapely

from parcelca.space.cellspace import SQUARE_METRES_PER_HA


def area(polygons: np.ndarray) -> np.ndarray:
    """Hectares."""
    return shapely.area(polygons) / SQUARE_METRES_PER_HA


def perimeter(polygons: np.ndarray) -> np.ndarray:
    """Metres."""
    return shapely.length(polygons)


def compactness(polygons: np.ndarray) -> np.ndarray:
    """4 pi area / perimeter squared: 1 for a disc, near 0 for a strip."""
    return 4 * np.pi * shapely.area(polygons) / shapely.length(polygons) ** 2


def rectangularity(polygons: np.ndarray) -> np.ndarray:
    """The share of the smallest enclosing rectangle that the polygon fills."""
    return shapely.area(polygons) / shapely.area(shapely.oriented_envelope(polygons))


def convexity(polygons: np.ndarray) -> np.ndarray:
    """The share of the convex hull that the polygon fills."""
    return shapely.area(polygons) / shapely.area(shapely.convex_hull(polygons))


def width(polygons: np.ndarray) -> np.ndarray:
    """Metres across the largest circle that fits inside."""
    tolerance = np.sqrt(shapely.area(polygons)) / 100
    return 2 * shapely.length(shapely.maximum_inscribed_circle(polygons, tolerance))


def vertices(polygons: np.ndarray) -> np.ndarray:
    """The number of points in the outline."""
    return shapely.get_num_coordinates(polygons).astype(float)


MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    measure.__name__: measure
    for measure in (area, perimeter, compactness, rectangularity, convexity, width, vertices)
}
