"""Lay out the main roads, and a street grid for each neighbourhood between them."""

import geopandas as gpd
import numpy as np
import shapely
from shapely import Polygon, affinity

from parcelca.sample.cutting import (
    Frame,
    absorb_slivers,
    cut,
    divisions,
    halve,
    local_rng,
    noded,
    polygons,
)
from parcelca.sample.landscape import CENTRES, HILL_RESERVE, OUTLINE, RIVERBANK_PLAN, curve, warp

MAIN_KMH, STREET_KMH = 60, 30
MAIN_ROADS = [
    curve((-2500, 330), (-1300, 60), (0, 0), (1000, 430), (2130, 850), (3100, 1000)),
    curve((-250, 2000), (-220, 900), (0, 0), (170, -800), (-50, -2000)),
    curve((-2400, -1500), (-1000, -1180), (170, -800), (1300, -520), (2100, -480), (3100, -900)),
    curve((2050, 2000), (2130, 850), (1980, 150), (2100, -480), (2350, -1900)),
    curve((-1300, -2000), (-1270, -700), (-1300, 60), (-1800, 800), (-2000, 2000)),
]
TOWN = affinity.scale(CENTRES["Town centre"].buffer(1), 1380, 1100)
VILLAGE = CENTRES["East village"].buffer(300)


def lot_scale(place: Polygon) -> float:
    """Return how much wider lots are here than in the town centre."""
    return 1 + 0.75 * min(1.0, float(place.centroid.distance(CENTRES["Town centre"])) / 1400) ** 2


def _street_grid(neighbourhood: Polygon, seed: int) -> list[Polygon]:
    rng, frame = local_rng(seed, neighbourhood), Frame(neighbourhood)
    depth, length = 88 * lot_scale(neighbourhood) ** 0.6, rng.uniform(170, 250)
    if rng.random() < 0.4:
        depth, length = length, depth
    streets = [frame.along(share) for share in divisions(frame.width, depth, rng, 0.07)]
    streets += [frame.across(share) for share in divisions(frame.length, length, rng, 0.07)]
    blocks = np.array(cut(neighbourhood, streets))
    return list(absorb_slivers(blocks, np.zeros(len(blocks)), narrowest_m=55)[0])


def _planned_blocks(seed: int) -> list[Polygon]:
    """Grid more land than is needed and keep whole blocks, which leaves a ragged town edge."""
    settled = TOWN | VILLAGE
    site = settled.buffer(250, quad_segs=2) - RIVERBANK_PLAN
    allowed = OUTLINE.buffer(-120) - HILL_RESERVE
    return [
        block
        for bank in polygons(site)
        for sector in cut(bank, MAIN_ROADS)
        for neighbourhood in halve(sector, seed, above_m2=240_000, skew=0.3)
        for block in _street_grid(neighbourhood, seed)
        if settled.contains(block.centroid) and allowed.contains(block) and block.area > 4000
    ]


def lay_out_streets(seed: int) -> tuple[gpd.GeoDataFrame, list[Polygon]]:
    """Return the centrelines, from junction to junction, and the town blocks that they enclose."""
    plan = _planned_blocks(seed)
    main = shapely.MultiLineString(MAIN_ROADS)
    edges = noded([main, *shapely.boundary(plan)])
    network = shapely.line_merge(shapely.multilinestrings(edges))
    links = shapely.get_parts(warp(network) & OUTLINE)
    clusters = polygons(shapely.union_all(shapely.buffer(links, 0.001, quad_segs=1)))
    links = links[shapely.intersects(max(clusters, key=lambda part: part.area), links)]
    is_main = shapely.dwithin(
        warp(main), shapely.line_interpolate_point(links, 0.5, normalized=True), 3
    )
    roads = gpd.GeoDataFrame({"speed_kmh": np.where(is_main, MAIN_KMH, STREET_KMH)}, geometry=links)
    planned = shapely.union_all([warp(block) for block in plan])
    faces = polygons(shapely.polygonize(links))
    return roads, [face for face in faces if (face & planned).area > 0.9 * face.area]
