"""Measuring and ordering polygons. All is in metres."""

from collections.abc import Callable

import numpy as np
import shapely
from shapely import area, length


def _width(polygons: np.ndarray) -> np.ndarray:
    """Metres across the largest circle that fits inside."""
    tolerance = np.sqrt(area(polygons)) / 100
    return 2 * length(shapely.maximum_inscribed_circle(polygons, tolerance))


MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "area": lambda polygons: area(polygons) / 10_000,  # Hectares.
    "perimeter": length,
    "compactness": lambda polygons: 4 * np.pi * area(polygons) / length(polygons) ** 2,
    "rectangularity": lambda polygons: area(polygons) / area(shapely.oriented_envelope(polygons)),
    "convexity": lambda polygons: area(polygons) / area(shapely.convex_hull(polygons)),
    "width": _width,
    "vertices": lambda polygons: shapely.get_num_coordinates(polygons).astype(float),
}


def places_of(polygons: np.ndarray) -> np.ndarray:
    """Rows that sort from north to south, then west to east, and are equal for stacked copies."""
    x, y = shapely.get_coordinates(shapely.centroid(polygons)).T
    measures = -y, x, area(polygons), *shapely.bounds(polygons).T
    return np.column_stack([_ranks(values) for values in measures])


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks that are shared by values which differ only by rounding noise."""
    order = np.argsort(values)
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.cumsum(np.diff(values[order], prepend=-np.inf) > 1e-4)
    return ranks
