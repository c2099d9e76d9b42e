"""Measuring and ordering polygons, and counting their land once. All is in metres."""

from collections.abc import Callable

import numpy as np
import shapely
from shapely import area, length

from parcelca.runtime.threads import map_chunks
from parcelca.space.geometry.outlines import Outlines, shared_areas
from parcelca.space.geometry.parts import polygon_parts, split_by

SLIVER = 0.01
"""Land with fewer square metres than this for each metre of outline is a digitising error."""

Measure = Callable[[np.ndarray], np.ndarray]
"""Gives a value for each of some polygons."""


def _width(polygons: np.ndarray) -> np.ndarray:
    """Metres across the largest circle that fits inside."""
    tolerance = np.sqrt(area(polygons)) / 100
    return 2 * length(shapely.maximum_inscribed_circle(polygons, tolerance))


MEASURES: dict[str, Measure] = {
    "area": lambda polygons: area(polygons) / 10_000,  # Hectares.
    "perimeter": length,
    "compactness": lambda polygons: 4 * np.pi * area(polygons) / length(polygons) ** 2,
    "rectangularity": lambda polygons: area(polygons) / area(shapely.oriented_envelope(polygons)),
    "convexity": lambda polygons: area(polygons) / area(shapely.convex_hull(polygons)),
    "width": _width,
    "vertices": lambda polygons: shapely.get_num_coordinates(polygons).astype(float),
}


def distinct_polygons(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stacked copies once, from north to south and west to east; and each shape's number or -1."""
    kept = np.flatnonzero(~shapely.is_missing(shapes))
    places = places_of(shapes[kept])
    order = np.lexsort(places[::-1])
    is_new = np.diff(places[:, order], prepend=-1).any(axis=0)
    number = np.full(len(shapes), -1)
    number[kept[order]] = np.cumsum(is_new) - 1
    return shapes[kept[order[is_new]]], number


def trim_overlaps(tree: shapely.STRtree, outlines: Outlines) -> tuple[np.ndarray, np.ndarray]:
    """Each polygon less the smaller ones on top of it (None if that is all), and which lost land.

    One that differs from a smaller one by a mere sliver becomes a copy of it.
    """
    polygons, areas = tree.geometries, area(tree.geometries)
    noise = np.minimum(SLIVER * length(polygons), areas / 2)
    rank = _ranks(areas) * len(areas) + np.arange(len(areas))

    def overlaps(chunk: slice) -> tuple[np.ndarray, ...]:
        small, large = tree.query(polygons[chunk])
        is_smaller = rank[small + chunk.start] < rank[large]
        small, large = small[is_smaller] + chunk.start, large[is_smaller]
        common = shared_areas(outlines, small, large)
        real = common > np.minimum(noise[small], noise[large])
        return small[real], large[real], common[real]

    batches = zip(*map_chunks(overlaps, len(polygons), 5_000), strict=True)
    small, large, common = map(np.concatenate, batches)
    order = np.argsort(rank[small], kind="stable")
    trimmed, is_trimmed = polygons.copy(), np.zeros(len(polygons), bool)
    for pairs in split_by(order, rank[large[order]]):
        below, on_top = large[pairs[0]], small[pairs]
        if len(twins := on_top[areas[below] - common[pairs] < noise[below]]):
            trimmed[below] = trimmed[twins[0]]
            continue
        rest = polygon_parts(np.array([polygons[below] - shapely.union_all(polygons[on_top])]))
        rest = rest[area(rest) > SLIVER * length(rest)]
        trimmed[below], is_trimmed[below] = shapely.union_all(rest) if len(rest) else None, True
    return trimmed, is_trimmed


def places_of(polygons: np.ndarray) -> np.ndarray:
    """Keys that sort from north to south, then west to east, and are equal for stacked copies."""
    x, y = shapely.get_coordinates(shapely.centroid(polygons)).T
    measures = -y, x, area(polygons), *shapely.bounds(polygons).T
    return np.array([_ranks(values) for values in measures])


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks that are shared by values which differ only by rounding noise."""
    order = np.argsort(values)
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.cumsum(np.diff(values[order], prepend=-np.inf) > 1e-4)
    return ranks
