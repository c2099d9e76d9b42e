"""Zone the land, and cut it into rights of way, town lots, roadside lots and fields."""

import geopandas as gpd
import numpy as np
import shapely
from shapely import Geometry, Point, Polygon
from shapely.ops import substring

from parcelca.sample.cutting import Frame, cut, divisions, halve, local_rng, polygons, tile
from parcelca.sample.landscape import CENTRES, HILL_RESERVE, OUTLINE, RIVER, RIVERBANK
from parcelca.sample.streets import MAIN_KMH, lot_scale

INDUSTRIAL_ESTATE = Point(720, -720).buffer(500)
MIXED_USE = CENTRES["Town centre"].buffer(230) | CENTRES["East village"].buffer(110)
PARKS_AND_SCHOOLS = shapely.MultiPoint(
    [(-130, 150), (-700, 420), (420, 560), (-820, -260), (-330, -780), (-60, 800), (2230, 740)]
)


def draw_zones(blocks: list[Polygon]) -> gpd.GeoDataFrame:
    """Return zones that tile the municipality; where two overlap, the earlier one wins."""
    claims = {
        "riverbank": RIVERBANK,
        "hill_reserve": HILL_RESERVE,
        "industrial": shapely.union_all(
            [b for b in blocks if b.centroid.within(INDUSTRIAL_ESTATE)]
        ),
        "mixed": shapely.union_all([b for b in blocks if b.centroid.within(MIXED_USE)]),
        "residential": shapely.union_all(blocks),
        "rural": OUTLINE,
    }
    free, zones = OUTLINE, []
    for claim in claims.values():
        zones.append(shapely.MultiPolygon(polygons(free & claim)))
        free -= claim
    return gpd.GeoDataFrame({"zone": list(claims)}, geometry=zones)


def _town_lots(block: Polygon, seed: int) -> list[Polygon]:
    rng, frame = local_rng(seed, block), Frame(block)
    frontage = 18 * lot_scale(block) * rng.uniform(0.9, 1.2)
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
                if rng.random() < 0.3:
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
            lots += halve(farm, seed, above_m2=9000 + 0.011 * to_town**2, skew=0.05)
    return lots


def cut_parcels(roads: gpd.GeoDataFrame, blocks: list[Polygon], seed: int) -> gpd.GeoDataFrame:
    """Return parcels that tile the municipality, north to south, each with its first `use`."""
    half_width = np.where(roads["speed_kmh"] == MAIN_KMH, 10, 6)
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
    main_roads = roads[roads["speed_kmh"] == MAIN_KMH]
    pieces += [
        (lot, "vacant") for lot in _country_lots(shapely.MultiPolygon(country), main_roads, seed)
    ]

    shapes, uses = tile([shape for shape, _ in pieces], [use for _, use in pieces])
    order = np.argsort(-shapely.get_y(shapely.centroid(shapes)), kind="stable")
    return gpd.GeoDataFrame({"use": uses[order]}, geometry=shapes[order])
