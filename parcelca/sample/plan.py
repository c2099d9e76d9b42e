"""The town's first plan: main roads with street grids between them, zones, and lots."""

import geopandas as gpd
import numpy as np
import shapely
from shapely import Geometry, Polygon, affinity
from shapely.ops import substring

from parcelca.sample import cutting
from parcelca.sample.cutting import Frame, cut, divisions, halve, local_rng, polygons
from parcelca.sample.landscape import (
    CENTRES,
    HILL_RESERVE,
    OUTLINE,
    RIVER,
    RIVERBANK,
    RIVERBANK_PLAN,
    curve,
    warp,
)

MAIN_KMH, STREET_KMH = 60, 30
MAIN_ROADS = [
    curve((-2500, 330), (-1300, 60), (0, 0), (1000, 430), (2130, 850), (3100, 1000)),
    curve((-250, 2000), (-220, 900), (0, 0), (170, -800), (-50, -2000)),
    curve((-2400, -1500), (-1000, -1180), (170, -800), (1300, -520), (2100, -480), (3100, -900)),
    curve((2050, 2000), (2130, 850), (1980, 150), (2100, -480), (2350, -1900)),
    curve((-1300, -2000), (-1270, -700), (-1300, 60), (-1800, 800), (-2000, 2000)),
]
LANES = [
    curve((-1800, 800), (-1000, 480), (-220, 900), (450, 820), (1050, 1150), (1150, 2000)),
    curve((-1270, -700), (-1900, -250), (-2500, -200)),
    curve((1000, 430), (1050, -150), (900, -1000), (1000, -2000)),
]
NAMES = (
    *("High Street", "Bridge Road", "South Road", "Village Road", "West Road"),
    *("Hill Lane", "Meadow Lane", "Mill Lane"),
)
"""Of the main roads and the lanes."""
TOWN = affinity.scale(CENTRES["Town centre"].buffer(1), 880, 700)
VILLAGE = CENTRES["East village"].buffer(220)
INDUSTRIAL_ESTATE = shapely.box(300, -1150, 1350, -250)
MIXED_USE = CENTRES["Town centre"].buffer(230) | CENTRES["East village"].buffer(110)
PARKS_AND_SCHOOLS = shapely.MultiPoint([(-130, 150), (320, 400), (-520, -200), (2230, 740)])


def _lot_scale(place: Polygon) -> float:
    """Return how much wider lots are here than in the town centre."""
    return 1 + 0.75 * min(1.0, float(place.centroid.distance(CENTRES["Town centre"])) / 1400) ** 2


def _street_grid(neighbourhood: Polygon, seed: int) -> list[Polygon]:
    rng, frame = local_rng(seed, neighbourhood), Frame(neighbourhood)
    depth, length = 88 * _lot_scale(neighbourhood) ** 0.6, rng.uniform(170, 250)
    if rng.random() < 0.4:
        depth, length = length, depth
    streets = [frame.along(share) for share in divisions(frame.width, depth, rng, 0.07)]
    streets += [frame.across(share) for share in divisions(frame.length, length, rng, 0.07)]
    blocks = np.array(cut(neighbourhood, streets))
    return list(cutting.absorb_slivers(blocks, np.zeros(len(blocks)), narrowest_m=55)[0])


def _planned_blocks(seed: int) -> list[Polygon]:
    """Grid more land than is needed and keep whole blocks, which leaves a ragged town edge."""
    settled = TOWN | VILLAGE
    site = settled.buffer(250, quad_segs=2) - RIVERBANK_PLAN
    allowed = OUTLINE.buffer(-120) - HILL_RESERVE
    return [
        block
        for bank in polygons(site)
        for sector in cut(bank, MAIN_ROADS + LANES)
        for neighbourhood in halve(sector, seed, above_m2=240_000, skew=0.3)
        for block in _street_grid(neighbourhood, seed)
        if settled.contains(block.centroid) and allowed.contains(block) and block.area > 4000
    ]


def lay_out_streets(seed: int) -> tuple[gpd.GeoDataFrame, list[Polygon]]:
    """Return the centrelines, from junction to junction, and the town blocks that they enclose."""
    plan = _planned_blocks(seed)
    main = shapely.MultiLineString(MAIN_ROADS)
    edges = cutting.noded([main, *LANES, *shapely.boundary(plan)])
    network = shapely.line_merge(shapely.multilinestrings(edges))
    links = shapely.get_parts(warp(network) & OUTLINE)
    clusters = polygons(shapely.union_all(shapely.buffer(links, 0.001, quad_segs=1)))
    links = links[shapely.intersects(max(clusters, key=lambda part: part.area), links)]
    middles = shapely.line_interpolate_point(links, 0.5, normalized=True)
    is_main = shapely.dwithin(warp(main), middles, 3)
    roads = gpd.GeoDataFrame({"speed_kmh": np.where(is_main, MAIN_KMH, STREET_KMH)}, geometry=links)
    planned = shapely.union_all([warp(block) for block in plan])
    faces = polygons(shapely.polygonize(links))
    return roads, [face for face in faces if (face & planned).area > 0.9 * face.area]


def name_streets() -> gpd.GeoDataFrame:
    lines = [warp(line) & OUTLINE for line in MAIN_ROADS + LANES]
    return gpd.GeoDataFrame({"name": NAMES}, geometry=lines)


def draw_zones() -> gpd.GeoDataFrame:
    """Return zones that tile the municipality; where two overlap, the earlier one wins."""
    claims = {
        "riverbank": RIVERBANK,
        "hill_reserve": HILL_RESERVE,
        "industrial": warp(INDUSTRIAL_ESTATE),
        "mixed": MIXED_USE,
        "residential": warp((TOWN | VILLAGE).buffer(450).simplify(40)),
        "rural": OUTLINE,
    }
    free, zones = OUTLINE, []
    for claim in claims.values():
        zones.append(shapely.MultiPolygon(polygons(free & claim)))
        free -= claim
    return gpd.GeoDataFrame({"zone": list(claims)}, geometry=zones)


def _town_lots(block: Polygon, seed: int) -> list[Polygon]:
    rng, frame = local_rng(seed, block), Frame(block)
    frontage = 18 * _lot_scale(block) * rng.uniform(0.9, 1.2)
    if block.centroid.within(INDUSTRIAL_ESTATE):
        frontage = 42
    if block.area < 45 * frame.length:
        return cut(block, [frame.across(at) for at in divisions(frame.length, frontage, rng, 0.2)])
    lines = [frame.along(0.5)]
    # Side borders overshoot the back border by a hair, to be sure of meeting it.
    for row in [(-0.1, 0.500001), (0.499999, 1.1)]:
        shares = divisions(frame.length, frontage, rng, 0.18)
        lines += [frame.across(at, *row) for at in shares if rng.random() > 0.1]
    return cut(block, lines)


def _country_lots(land: Geometry, roads: gpd.GeoDataFrame, seed: int) -> list[Polygon]:
    lots: list[Polygon] = []
    roadside = land - RIVERBANK - HILL_RESERVE
    for road in sorted(roads.geometry[roads.length > 250], key=lambda line: line.length):
        road, rng = road.normalize(), local_rng(seed, road)
        for side in (1, -1):
            for run in np.arange(20, road.length - 200, 200):
                if rng.random() < 0.85:
                    continue
                strip = substring(road, run, run + 200)
                strip = strip.buffer(side * rng.uniform(60, 105), single_sided=True)
                for part in polygons(strip & roadside):
                    if part.area > 8000:
                        frame = Frame(part)
                        shares = divisions(frame.length, rng.uniform(34, 60), rng, 0.25)
                        lots += cut(part, [frame.across(share) for share in shares])
                        land, roadside = land - part, roadside - part
    tracts = [tract for part in polygons(land) for tract in cut(part, [RIVERBANK.boundary])]
    for tract in tracts:
        for farm in halve(tract, seed, above_m2=220_000, skew=0.25):
            to_town = farm.centroid.distance(CENTRES["Town centre"])
            lots += halve(farm, seed, above_m2=45_000 + 0.015 * to_town**2, skew=0.05)
    return lots


def cut_parcels(roads: gpd.GeoDataFrame, blocks: list[Polygon], seed: int) -> gpd.GeoDataFrame:
    """Return parcels that tile the municipality, each with its first `use`."""
    is_main = roads["speed_kmh"] == MAIN_KMH
    half_width = np.where(is_main, 10, 6)
    right_of_way = shapely.union_all(shapely.buffer(roads.geometry, half_width, quad_segs=2))
    right_of_way &= OUTLINE
    channel = RIVER.buffer(21, quad_segs=4)
    # Every third junction gets a road parcel, so that no one parcel touches the whole town.
    junctions = shapely.multipoints(np.unique(roads.boundary.get_coordinates(), axis=0)[::3])
    midway = shapely.voronoi_polygons(junctions, extend_to=OUTLINE, only_edges=True)
    pieces = [(part, "road") for whole in polygons(right_of_way) for part in cut(whole, [midway])]
    pieces += [(part, "water") for part in polygons((channel & OUTLINE) - right_of_way)]

    town, country = shapely.union_all(blocks), []
    for land in polygons(OUTLINE - right_of_way - channel):
        if not town.contains(land.point_on_surface()):
            country.append(land)
        elif land.dwithin(PARKS_AND_SCHOOLS, 6):
            pieces.append((land, "public"))
        else:
            pieces += [(lot, "vacant") for lot in _town_lots(land, seed)]
    country_lots = _country_lots(shapely.MultiPolygon(country), roads[is_main], seed)
    pieces += [(lot, "vacant") for lot in country_lots]

    shapes, uses = cutting.tile([shape for shape, _ in pieces], [use for _, use in pieces])
    return gpd.GeoDataFrame({"use": uses}, geometry=shapes)
