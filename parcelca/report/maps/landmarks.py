"""Street names, place names and the aerial image, laid out on a page."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

from parcelca.io.reading.basemap import MOST_AERIAL_PIXELS, Aerial, Basemap, Named

STRAIGHT_WITHIN_METRES = 12
LONGEST_STRETCH_METRES = 150
MOST_LABELS = 60_000
# In heights of a letter, here and in templates/overlays.js.
LETTER_WIDTH, SQUARE, REPEATED_AFTER = 0.6, 1.6, 40


class Labels(NamedTuple):
    """Where names may stand, the most important first. A place is a stretch of no length."""

    names: np.ndarray
    stretches: np.ndarray
    """Rows of x0, y0, x1, y1."""
    room: np.ndarray
    """The metres that the street runs straight there."""


def lay_out_labels(
    basemap: Basemap, to_page: Callable[[np.ndarray], np.ndarray], size: tuple[float, float]
) -> Labels:
    """Places come first, and then the streets that run straight for longest."""
    points = shapely.get_coordinates(basemap.places.shapes)
    places = Labels(basemap.places.names, np.tile(points, 2), np.zeros(len(points)))
    names, ends, room = map(np.concatenate, zip(places, _stretches(basemap.streets), strict=True))
    ends = to_page(ends.reshape(-1, 2)).reshape(-1, 4) if len(ends) else ends
    middles = (ends[:, :2] + ends[:, 2:]) / 2
    kept = np.flatnonzero(((middles >= 0) & (middles <= size)).all(axis=1))[:MOST_LABELS]
    return Labels(names[kept], ends[kept], room[kept])


def place_names(labels: Labels, letter: float) -> Iterator[tuple[str, float, float, float, bool]]:
    """The names that fit with letters of so many metres: middle, angle, and if it is a place.

    Each takes the squares that it runs through and those around them, if all of its own are free.
    """
    taken: set[tuple[int, int]] = set()
    placed: dict[str, list[tuple[float, float]]] = {}
    for name, (x0, y0, x1, y1), room in zip(*(part.tolist() for part in labels), strict=True):
        width, middle = LETTER_WIDTH * letter * len(name), ((x0 + x1) / 2, (y0 + y1) / 2)
        others = placed.setdefault(name, [])
        if 0 < room < 0.7 * width or any(
            math.dist(middle, p) < REPEATED_AFTER * letter for p in others
        ):
            continue
        angle = math.atan((y1 - y0) / (x1 - x0 or 1e-9))
        along = np.linspace(-width / 2, width / 2, len(name) + 1)[:, None]
        points = (middle + along * (math.cos(angle), math.sin(angle))) // (SQUARE * letter)
        squares = set(map(tuple, points.astype(int).tolist()))
        if not squares & taken:
            taken |= {
                (x + dx, y + dy) for x, y in squares for dx in (-1, 0, 1) for dy in (-1, 0, 1)
            }
            others.append(middle)
            yield name, *middle, math.degrees(angle), room == 0


def segments_of(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x0, y0, x1, y1, and the line of each."""
    xy, line = shapely.get_coordinates(lines, return_index=True)
    is_joined = line[1:] == line[:-1]
    return np.hstack([xy[:-1], xy[1:]])[is_joined], line[1:][is_joined]


def _stretches(streets: Named) -> Labels:
    street, names = pd.factorize(streets.names[streets.names != ""])
    if not len(names):
        return Labels(names, np.zeros((0, 4)), np.zeros(0))
    order = np.argsort(street, kind="stable")
    lines = streets.shapes[streets.names != ""][order]
    merged = shapely.line_merge(shapely.multilinestrings(lines, indices=street[order]))
    parts, name = shapely.get_parts(merged, return_index=True)
    segments, part = segments_of(shapely.simplify(parts, STRAIGHT_WITHIN_METRES))
    straight = shapely.linestrings(segments.reshape(-1, 2, 2))
    stretches, segment = segments_of(shapely.segmentize(straight, LONGEST_STRETCH_METRES))
    room = shapely.length(straight)[segment].clip(1)
    middles = shapely.points((stretches[:, :2] + stretches[:, 2:]) / 2)
    off_centre = shapely.distance(middles, shapely.centroid(straight)[segment])
    first = np.lexsort((off_centre, -room))
    return Labels(names[name[part[segment]]][first], stretches[first], room[first])


def aerial_on_page(
    aerial: Aerial, transform: Affine, crs: object, size: tuple[float, float]
) -> np.ndarray:
    """[row, column, colour], over the whole page. `transform` leads from the page to `crs`."""
    metres = math.sqrt(math.prod(size) / min(aerial.colours[0].size, MOST_AERIAL_PIXELS))
    columns, rows = (math.ceil(side / metres) for side in size)
    image, t = np.full((3, rows, columns), 255, np.uint8), transform
    across, down = size[0] / columns, size[1] / rows
    reproject(
        np.ascontiguousarray(aerial.colours),
        image,
        src_transform=aerial.transform,
        src_crs=aerial.crs,
        dst_transform=Affine(t.a * across, t.b * down, t.c, t.d * across, t.e * down, t.f),
        dst_crs=crs,
        resampling=Resampling.bilinear,
        init_dest_nodata=False,
    )
    return image.transpose(1, 2, 0)
