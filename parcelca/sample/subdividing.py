"""How an owner cuts up a tract: one lot on the road, or new streets lined with lots."""

from typing import NamedTuple

import numpy as np
import shapely
from shapely import LineString, Point, Polygon

from parcelca.sample.cutting import absorb_slivers, cut, polygons

FRONTAGE_WITHIN_M = 13
STREET_HALF_WIDTH_M = 6


class Plat(NamedTuple):
    """The pieces of a tract, and the centrelines of its new streets."""

    lots: list[Polygon]
    remainders: list[Polygon]
    rights_of_way: list[Polygon]
    streets: list[LineString]


def _line(*points: complex) -> LineString:
    return LineString([(point.real, point.imag) for point in points])


def _complex(point: Point) -> complex:
    return complex(point.x, point.y)


def _entrance(tract: Polygon, roads: np.ndarray, along: float) -> tuple[complex, complex]:
    """Return a point on the tract's frontage, or nearest to a road, and the road's point there."""
    gap = shapely.STRtree(roads).query_nearest(tract, return_distance=True)[1].min()
    reach = max(FRONTAGE_WITHIN_M, gap + 7)
    near = shapely.multilinestrings(roads[shapely.dwithin(tract, roads, reach)])
    border = tract.exterior.normalize()
    points = shapely.line_interpolate_point(border, np.arange(0, border.length, 4))
    points = points[shapely.dwithin(near, points, reach + 1)]
    points = points[np.argsort(shapely.distance(points, tract.centroid))]
    gate, junction = shapely.shortest_line(points[int(along * len(points))], near).coords
    return complex(*gate), complex(*junction)


def cut_frontage_lot(tract: Polygon, roads: np.ndarray, rng: np.random.Generator) -> Plat:
    """Cut one lot out of a tract, square to the road."""
    gate, junction = _entrance(tract, roads, rng.random())
    inward = (gate - junction) / abs(gate - junction)
    axis = _line(junction, gate + inward * rng.uniform(40, 85))
    pieces = np.array(cut(tract, [axis.buffer(rng.uniform(14, 26), cap_style="flat").boundary]))
    pieces = absorb_slivers(pieces, np.zeros(len(pieces)), narrowest_m=16)[0]
    middle = axis.interpolate(0.5, normalized=True)
    lot, *remainders = sorted(pieces, key=middle.distance)
    return Plat([lot], remainders, [], [])


def _lay_streets(
    tract: Polygon, roads: np.ndarray, depth: float, rng: np.random.Generator
) -> list[LineString]:
    """Run a curving street into the tract, with side streets where there is room."""
    gate, junction = _entrance(tract, roads, 0.3 * rng.random())
    inward = _complex(tract.centroid) - gate
    reach = max(90, abs(inward) * rng.uniform(1.2, 3.2))
    steps = np.arange(int(reach / 20))
    turn = rng.uniform(-0.05, 0.05) * (steps - len(steps) / 3)
    headings = inward / abs(inward) * np.exp(1j * turn)
    # A street that runs on to the far border opens up the land behind.
    room = (
        tract if rng.random() < 0.7 else tract.buffer(-0.5 * depth) | _line(gate, gate).buffer(70)
    )

    def within(points: np.ndarray, land: Polygon) -> np.ndarray:
        return points[
            np.logical_and.accumulate(shapely.contains_xy(land, points.real, points.imag))
        ]

    spine = within(gate + np.cumsum(20 * headings), room & tract)
    if len(spine) < 3:
        return []
    streets, inner = [_line(junction, gate, *spine)], tract.buffer(-0.6 * depth)
    for step in range(4, len(spine) - 1, round(depth / 10) + 1):
        for side in (1j, -1j):
            offsets = 20 * np.arange(1, rng.integers(5, 11))
            branch = within(spine[step] + side * headings[step] * offsets, inner)
            if len(branch) > 2 and rng.random() < 0.7:
                streets.append(_line(spine[step], branch[-1]))
    return streets


def subdivide(tract: Polygon, roads: np.ndarray, width: float, rng: np.random.Generator) -> Plat:
    """Line new streets with lots of about a width in metres. Land out of their reach is left."""
    depth = 18 + width * rng.uniform(0.8, 1.2)
    streets = _lay_streets(tract, roads, depth, rng)
    if not streets:
        return cut_frontage_lot(tract, roads, rng)
    network = shapely.MultiLineString(streets)
    paved = network.buffer(STREET_HALF_WIDTH_M, quad_segs=1, cap_style="square")
    site = network.buffer(depth + STREET_HALF_WIDTH_M, cap_style="square", join_style="mitre")
    plat, land = Plat([], [], [], streets), []
    faces = np.array(cut(tract, [paved.boundary, site.boundary]))
    is_paved = shapely.contains(paved, shapely.point_on_surface(faces))
    for face, is_street in zip(*absorb_slivers(faces, is_paved, narrowest_m=9), strict=True):
        if is_street:
            plat.rights_of_way.append(face)
        elif site.contains(face.point_on_surface()) or face.buffer(-0.5 * depth).is_empty:
            land.append(face)
        else:
            plat.remainders.append(face)

    # Each lot is the land nearest to its house, so side lines stand square to the street.
    building_line = network.buffer(0.45 * depth, quad_segs=3).exterior.normalize()
    count = round(building_line.length / width)
    shares = (np.arange(count) + rng.uniform(0.3, 0.7, count)) / count
    houses = shapely.line_interpolate_point(building_line, shares, normalized=True)
    lines = shapely.voronoi_polygons(shapely.multipoints(houses), extend_to=tract, only_edges=True)
    for block in polygons(shapely.union_all(land)):
        lots = np.array(cut(block, [lines]))
        for lot in absorb_slivers(lots, np.zeros(len(lots)), narrowest_m=0.6 * width)[0]:
            (plat.lots if lot.area > 300 else plat.remainders).append(lot)
    return plat
