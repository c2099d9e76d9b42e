"""Inputs for the engine alone, with no study around them."""

import numpy as np
import shapely

from parcelca import GridSpace, ParcelSpace
from parcelca.engine.inputs import Land, Rule
from parcelca.planning.demand import Demand
from parcelca.planning.limits import limits_for
from tests.towns import parcels, raster


def grid(rows, columns, size=100.0):
    return GridSpace(raster(np.ones((rows, columns)), size))


def lots(count, seed=0):
    points = shapely.multipoints(np.random.default_rng(seed).random((count, 2)) * 1000)
    cells = shapely.get_parts(shapely.voronoi_polygons(points))
    return ParcelSpace(parcels(shapely.intersection(cells, shapely.box(0, 0, 1000, 1000))))


def land_of(space, start, classes, **changes):
    """Land on which any class may become any other, anywhere."""
    fields = {
        "start": np.asarray(start, np.uint8).ravel(),
        "areas": space.areas,
        "visible": np.ones(classes, bool),
        "convertible": ~np.eye(classes, dtype=bool),
        "zone": np.zeros(space.size, np.uint8),
        "admits": np.ones((1, classes), bool),
        "protected": np.zeros(1, bool),
        "protected_share": np.zeros(classes),
    }
    return Land(**fields | changes)


def rule_of(score, **fields):
    return Rule(lambda cells: np.asarray(score)[cells], **fields)


def demand_of(land, rule, hectares, years=1):
    request = (
        None if hectares is None else Demand.whole((2000, 2000 + years), np.array(hectares) * 1e4)
    )
    return limits_for(request, land, rule.ease(land), rule.years(2000, 2000 + years))


def net_hectares(land, changes):
    areas = land.areas[changes.cells] / 10_000
    gained = np.bincount(changes.classes, areas, land.classes)
    return gained - np.bincount(land.start[changes.cells], areas, land.classes)
